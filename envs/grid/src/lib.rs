//! Voltage control by datacenter batch size.
//!
//! Datacenters that serve language models stand on a distribution feeder. A larger batch serves
//! more tokens, draws more power and lowers the voltage; each second the policy moves the batch
//! sizes to hold every monitored node inside its band.
//!
//! Linking this crate registers the envs `grid`, `grid-ieee13`, `grid-ieee34` and `grid-ieee123`,
//! with their observers and reward.

mod actions;
mod avoidable;
mod baselines;
mod battery;
mod curves;
mod datacenter;
mod env;
mod episodes;
mod flow;
mod library;
mod metrics;
mod monitoring;
mod network;
mod observer;
mod orders;
mod overlay;
mod plots;
mod profile;
mod reward;
mod scenario;
mod screening;
mod sensitivities;
mod settings;
mod shape;
mod shifting;
mod signals;
mod simulator;
mod system;
mod timeline;
mod units;

use std::sync::LazyLock;

use rlgrid_core::{Entry, Error, Preset, Registry, Result};
use serde_json::Value;

/// Scenario libraries, for the command line and no part of the API.
#[doc(hidden)]
pub mod internal {
    pub use crate::library::{Library, Record, Trial};
    pub use crate::screening::{Candidate, Replay, Screener, Screening, Verdict};
}

use crate::env::Grid;
use crate::settings::GridSettings;

/// One registered env: the same simulator, with its own defaults.
#[derive(Clone, Copy)]
struct Builtin {
    name: &'static str,
    description: &'static str,
    settings: &'static str,
    /// Files that are laid in turn over the presets that all share.
    presets: &'static [&'static str],
}

const TUNED_PRESETS: &str = include_str!("../systems/presets.toml");

const SYSTEMS: [Builtin; 4] = [
    Builtin {
        name: "grid",
        description: "Voltage control by datacenter batch size, on your own OpenDSS feeder",
        settings: "",
        presets: &[],
    },
    Builtin {
        name: "grid-ieee13",
        description: "Voltage control: one datacenter with a training job on the IEEE 13-node feeder",
        settings: include_str!("../systems/ieee13.toml"),
        presets: &[TUNED_PRESETS, include_str!("../systems/ieee13.presets.toml")],
    },
    Builtin {
        name: "grid-ieee34",
        description: "Voltage control: two datacenters on the IEEE 34-node feeder",
        settings: include_str!("../systems/ieee34.toml"),
        presets: &[TUNED_PRESETS, include_str!("../systems/ieee34.presets.toml")],
    },
    Builtin {
        name: "grid-ieee123",
        description: "Voltage control: four datacenters in four zones of the IEEE 123-node feeder",
        settings: include_str!("../systems/ieee123.toml"),
        presets: &[],
    },
];

impl Builtin {
    fn defaults(&self) -> Result<GridSettings> {
        toml::from_str(self.settings).map_err(|error| Error::failure(error).context(self.name))
    }

    fn build(&self, settings: GridSettings) -> Result<Grid> {
        let mut presets = Preset::parse(include_str!("../presets.toml"))?;
        for file in self.presets {
            presets.extend(Preset::parse(file)?);
        }
        Grid::new(settings, presets)
    }
}

/// The default settings of each registered env, as tables.
fn all_defaults() -> Result<&'static [Value]> {
    static TABLES: LazyLock<Result<Vec<Value>, String>> = LazyLock::new(|| {
        let table =
            |system: &Builtin| serde_json::to_value(system.defaults()?).map_err(Error::failure);
        SYSTEMS.iter().map(table).collect::<Result<_>>().map_err(|error| error.to_string())
    });
    TABLES.as_deref().map_err(Error::failure)
}

fn register(registry: &mut Registry) -> Result<()> {
    for system in SYSTEMS {
        let entry =
            Entry::env(system.name, system.description, move |settings| system.build(settings));
        registry.add(entry.defaults(&system.defaults()?))?;
    }
    observer::register(registry)?;
    reward::register(registry)
}

rlgrid_core::register!(register);
