//! What the targets share.

use std::path::Path;
use std::sync::LazyLock;

use rlgrid_core::{Episode, Registry, Result, Split, Status, TaskConfig};
use serde_json::Value;
use tempfile::NamedTempFile;
use {rlgrid_algorithms as _, rlgrid_classic as _, rlgrid_cluster as _};
use {rlgrid_fused as _, rlgrid_grid as _, rlgrid_topology as _};

pub static REGISTRY: LazyLock<Registry> = LazyLock::new(|| Registry::linked().unwrap());

/// Writes the process's one scratch file.
pub fn scratch_file(bytes: &[u8]) -> &'static Path {
    static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());
    std::fs::write(FILE.path(), bytes).unwrap();
    FILE.path()
}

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
