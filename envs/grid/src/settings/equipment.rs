//! What stands on the feeder.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rlgrid_core::{FilePath, Result, require};
use schemars::{JsonSchema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};

use super::{MOST_KW, MOST_SECONDS, at_most, distinct, within};

pub(crate) const MOST_GPUS: u32 = 1_000_000;
const MOST_RAMPS: usize = 1000;

/// A bus. Many are called by a number, which users write without quotes.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(transparent)]
pub(crate) struct BusName(pub String);

impl<'de> Deserialize<'de> for BusName {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a bus name without phases, such as \"671\"")]
        enum Written {
            Text(String),
            Number(u64),
        }
        Ok(Self(match Written::deserialize(from)? {
            Written::Text(text) => text,
            Written::Number(number) => number.to_string(),
        }))
    }
}

impl JsonSchema for BusName {
    fn schema_name() -> Cow<'static, str> {
        "BusName".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
        json_schema!({ "type": ["string", "integer"] })
    }
}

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
    pub base_kw: f64,
    /// Its capacity; by default just enough for its models.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpus: Option<u32>,
    /// Draws the small differences between its servers.
    #[serde(default)]
    pub seed: u64,
    /// What it serves.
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
        within(&format!("{key}.base_kw"), self.base_kw, 0.0, MOST_KW)?;
        if let Some(gpus) = self.gpus {
            within(&format!("{key}.gpus"), gpus, 8, MOST_GPUS)?;
        }
        require!(!self.models.is_empty(), "`{key}.models` is empty");
        distinct(&format!("{key}.models"), self.models.iter().map(|served| &*served.model))?;
        let mut models = self.models.iter().enumerate();
        models.try_for_each(|(at, served)| served.validate(&format!("{key}.models[{at}]")))
    }

    pub fn most_gpus(&self) -> u32 {
        self.gpus.unwrap_or(MOST_GPUS)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ServedModel {
    /// A built-in model, or one in `gpu_curves`.
    pub model: String,
    /// How many copies run at the start.
    pub replicas: u32,
    /// Its batch size at the start. By default the scenario draws one, or else it is the level
    /// nearest to 128.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub initial_batch: Option<u32>,
    /// The inter-token latency that it should stay under; by default the model's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline_seconds: Option<f64>,
    /// Changes in the number of replicas, in order of time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ramps: Vec<Ramp>,
}

impl ServedModel {
    fn validate(&self, key: &str) -> Result<()> {
        within(&format!("{key}.replicas"), self.replicas, 0, MOST_GPUS)?;
        if let Some(deadline) = self.deadline_seconds {
            within(&format!("{key}.deadline_seconds"), deadline, 1e-6, 1e3)?;
        }
        at_most(&format!("entries in `{key}.ramps`"), self.ramps.len(), MOST_RAMPS)?;
        let mut free_from = 0.0;
        for (at, ramp) in self.ramps.iter().enumerate() {
            within(&format!("{key}.ramps[{at}].target"), ramp.target, 0, MOST_GPUS)?;
            within(
                &format!("{key}.ramps[{at}].start"),
                ramp.start,
                free_from,
                MOST_SECONDS.into(),
            )?;
            within(&format!("{key}.ramps[{at}].end"), ramp.end, ramp.start, MOST_SECONDS.into())?;
            free_from = ramp.end;
        }
        Ok(())
    }
}

/// A linear change to `target` replicas, between two seconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ramp {
    pub target: u32,
    pub start: f64,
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
        within(&format!("{key}.peak_kw"), self.peak_kw.unwrap_or(0.0), 0.0, MOST_KW)?;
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
    pub gpus: u32,
    /// The peak power of each.
    pub peak_watts: f64,
    /// The second at which the job starts, where the scenario draws none.
    pub start: f64,
    /// The second at which it ends.
    pub end: f64,
}

impl Default for Overlay {
    fn default() -> Self {
        Self { gpus: 0, peak_watts: 400.0, start: 1000.0, end: 2000.0 }
    }
}

impl Overlay {
    pub(super) fn validate(&self) -> Result<()> {
        within("env.overlay.gpus", self.gpus, 0, MOST_GPUS)?;
        within("env.overlay.peak_watts", self.peak_watts, 0.0, 1e5)?;
        within("env.overlay.start", self.start, 0.0, MOST_SECONDS.into())?;
        within("env.overlay.end", self.end, self.start, MOST_SECONDS.into())
    }
}
