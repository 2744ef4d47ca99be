//! What the targets that go through an env share.

use std::sync::LazyLock;

use rlgrid_core::{Episode, Registry, Result, Split, Status, TaskConfig};
use serde_json::Value;
use {rlgrid_cluster as _, rlgrid_grid as _, rlgrid_topology as _};

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| Registry::linked().unwrap());

/// Opens an env and plays a few steps of a baseline. Only a panic or a hang is a fault.
pub fn play(env: &str, settings: Value, baseline: &str) -> Result<()> {
    let mut task = REGISTRY.blueprint(&TaskConfig::with(env, settings))?.task()?;
    task.reset(Episode::held_out(Split::Test, 0))?;
    for _ in 0..3 {
        if task.play(baseline)?.status != Status::Running {
            break;
        }
    }
    Ok(())
}
