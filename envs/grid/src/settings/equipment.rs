//! What stands on the feeder.

use std::collections::BTreeMap;

use rlgrid_core::{FilePath, Result, require};
use rlgrid_feeder::BusName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MAX_KW, MAX_SECONDS, distinct};

pub(crate) const MAX_GPUS: u32 = 1_000_000;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Zone {
    pub name: String,
    pub buses: Vec<BusName>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TapChange {
    /// The second from which the taps hold.
    pub at: u32,
    /// Steps by transformer; the others stay where they were.
    pub taps: BTreeMap<String, i32>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Connection {
    /// A branch from each phase to ground.
    #[default]
    Wye,
    /// A branch between each pair of phases.
    Delta,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SiteSettings {
    /// Its name; by default that of its bus.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Where it connects.
    pub bus: BusName,
    /// The phases that feed it.
    #[serde(default = "all_phases")]
    pub phases: Vec<u16>,
    #[serde(default)]
    pub connection: Connection,
    /// Lagging if positive, leading if negative.
    #[serde(default = "site_power_factor")]
    pub power_factor: f64,
    /// Power besides that of its GPUs, in kW per phase.
    #[serde(default)]
    #[schemars(range(min = 0, max = MAX_KW))]
    pub base_kw: f64,
    /// Its capacity; by default just enough for its models.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 8, max = MAX_GPUS))]
    pub gpus: Option<u32>,
    /// Draws the small differences between its servers.
    #[serde(default)]
    pub seed: u64,
    /// What it serves.
    #[schemars(length(min = 1))]
    pub models: Vec<ServedModel>,
}

fn all_phases() -> Vec<u16> {
    vec![1, 2, 3]
}

fn site_power_factor() -> f64 {
    0.95
}

impl SiteSettings {
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.bus.0)
    }

    pub(super) fn validate(&self, key: &str) -> Result<()> {
        check_phases(key, &self.phases)?;
        check_power_factor(key, self.power_factor)?;
        distinct(&format!("{key}.models"), self.models.iter().map(|served| &*served.model))?;
        for (at, served) in self.models.iter().enumerate() {
            require!(
                served.ramps.iter().flat_map(|ramp| [ramp.start, ramp.end]).is_sorted(),
                "each of `{key}.models[{at}].ramps` must end after it starts, and before the next"
            );
        }
        Ok(())
    }

    pub fn max_gpus(&self) -> u32 {
        self.gpus.unwrap_or(MAX_GPUS)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ServedModel {
    /// A built-in model, or one in `gpu_curves`.
    pub model: String,
    /// How many copies run at the start.
    #[schemars(range(min = 0, max = MAX_GPUS))]
    pub replicas: u32,
    /// Its batch size at the start. By default the scenario draws one, or else it is the level
    /// nearest to 128.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub initial_batch: Option<u32>,
    /// The inter-token latency that it should stay under; by default the model's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1e-6, max = 1e3))]
    pub deadline_seconds: Option<f64>,
    /// Changes in the number of replicas, in order of time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000))]
    pub ramps: Vec<Ramp>,
}

/// A linear change to `target` replicas, between two seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ramp {
    #[schemars(range(min = 0, max = MAX_GPUS))]
    pub target: u32,
    #[schemars(range(min = 0, max = MAX_SECONDS))]
    pub start: f64,
    #[schemars(range(min = 0, max = MAX_SECONDS))]
    pub end: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ProfileKind {
    /// A built-in shape, chosen by position in the list.
    Varying,
    /// Always `peak_kw`.
    Constant,
}

/// A solar plant or an extra load.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ProfileSettings {
    /// Where it connects.
    pub bus: BusName,
    /// Its size in kW per phase. With `csv` it is optional, and rescales the file to this peak.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = MAX_KW))]
    pub peak_kw: Option<f64>,
    /// How its power moves, without `csv`; by default `varying`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<ProfileKind>,
    /// A table of `seconds` and kW per phase.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub csv: Option<FilePath>,
    /// The table's power column, if it has several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<String>,
    /// The phases that it connects to; by default all that the bus has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phases: Option<Vec<u16>>,
    #[serde(default)]
    pub connection: Connection,
    /// By default 0.999999 for PV and 0.96 for a load. Negative reverses the reactive power.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub power_factor: Option<f64>,
}

impl ProfileSettings {
    pub(super) fn validate(&self, key: &str) -> Result<()> {
        if self.csv.is_some() {
            require!(self.profile.is_none(), "`{key}` has both `csv` and `profile`; keep one");
        } else {
            require!(self.peak_kw.is_some(), "`{key}` needs `peak_kw` or `csv`");
            require!(self.column.is_none(), "`{key}` has a `column` but no `csv`");
        }
        self.phases.as_ref().map_or(Ok(()), |phases| check_phases(key, phases))?;
        self.power_factor.map_or(Ok(()), |factor| check_power_factor(key, factor))
    }
}

pub(super) fn check_phases(key: &str, phases: &[u16]) -> Result<()> {
    let once = |phase: &u16| phases.iter().filter(|other| *other == phase).count() == 1;
    require!(
        (1..=3).contains(&phases.len()) && phases.iter().all(once),
        "`{key}.phases` must list one to three different phases"
    );
    Ok(())
}

fn check_power_factor(key: &str, factor: f64) -> Result<()> {
    require!(
        (0.1..=1.0).contains(&factor.abs()),
        "`{key}.power_factor` is {factor}, but its size must be from 0.1 to 1"
    );
    Ok(())
}

/// A training job at the first site, on top of its inference.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Overlay {
    /// The GPUs of a training job at the first site; 0 for none.
    #[schemars(range(min = 0, max = MAX_GPUS))]
    pub gpus: u32,
    /// The peak power of each.
    #[schemars(range(min = 0, max = 1e5))]
    pub peak_watts: f64,
    /// The second at which the job starts, where the scenario draws none.
    #[schemars(range(min = 0, max = MAX_SECONDS))]
    pub start: f64,
    /// The second at which it ends.
    #[schemars(range(min = 0, max = MAX_SECONDS))]
    pub end: f64,
}

impl Default for Overlay {
    fn default() -> Self {
        Self { gpus: 0, peak_watts: 400.0, start: 1000.0, end: 2000.0 }
    }
}
