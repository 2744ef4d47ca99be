//! The system that a library was screened on, and whether another is the same.

use std::path::Path;
use std::sync::Arc;

use rlgrid_core::{Error, Result, require};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Record, checksum};
use crate::episodes::own_noise;
use crate::settings::Control;
use crate::simulator::Simulator;
use crate::system::System;

/// The settings that decide what a scenario's stored results were.
const PHYSICAL_SETTINGS: [&str; 20] = [
    "feeder",
    "builtin_feeder",
    "source_pu",
    "settle_controls",
    "timed_controls",
    "taps",
    "tap_schedule",
    "voltage_limits",
    "monitored_buses",
    "monitored_kv",
    "excluded_buses",
    "sites",
    "pv",
    "loads",
    "profile_start",
    "batteries",
    "shifting",
    "overlay_trace",
    "gpu_curves",
    "batch_levels",
];
/// These may differ on the same system, as when a file is renamed, so a replay decides.
const INCONCLUSIVE: [&str; 3] = ["feeder", "settle_controls", "gpu_curves"];
/// How many scenarios are replayed, and how many seconds of each.
const REPLAYED: usize = 12;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Provenance {
    pub episode_seconds: u32,
    /// `site/model` for each model.
    models: Vec<String>,
    /// Its [`PHYSICAL_SETTINGS`], with files by their names alone, since folders move.
    settings: Map<String, Value>,
    /// Of every model's power and latency at every level. The first libraries have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    curves_sha256: Option<String>,
}

impl Provenance {
    pub fn of(system: &System) -> Result<Self> {
        let mut all = serde_json::to_value(&system.settings).map_err(Error::failure)?;
        drop_folders(&mut all);
        all["settle_controls"] = system.settled.into();
        all["timed_controls"] = system.settings.timed_controls.then_some(true).into();
        if system.settings.shifting.control == Control::Off {
            all["shifting"] = Value::Null;
        }
        let settings = PHYSICAL_SETTINGS.iter();
        let label = |at: usize| {
            let model = &system.models[at];
            format!("{}/{}", system.sites[model.site].name, model.name)
        };
        let curves = system.models.iter().flat_map(|model| {
            let points = model.points.iter();
            points.map(|at| format!("{} {} {};", at.gpu_watts, at.latency.mean, model.deadline))
        });
        Ok(Self {
            episode_seconds: system.settings.episode_seconds,
            models: (0..system.models.len()).map(label).collect(),
            settings: settings.map(|&key| (key.to_owned(), all[key].take())).collect(),
            curves_sha256: Some(checksum(std::iter::once(curves.collect::<String>().as_str()))),
        })
    }

    /// The settings in which two systems differ. It fails if their scenarios differ in shape.
    pub fn differences(&self, other: &Self) -> Result<Vec<&'static str>> {
        require!(
            self.models == other.models,
            "it was built for the models {}, not {}",
            self.models.join(", "),
            other.models.join(", ")
        );
        require!(
            self.episode_seconds == other.episode_seconds,
            "it was built with `env.episode_seconds` of {} s, not {} s",
            self.episode_seconds,
            other.episode_seconds
        );
        let differs = |key: &&str| self.setting(key) != other.setting(key);
        let keys: Vec<_> = PHYSICAL_SETTINGS.into_iter().filter(differs).collect();
        let hashes = self.curves_sha256.as_ref().zip(other.curves_sha256.as_ref());
        require!(
            hashes.is_none_or(|(a, b)| a == b) || keys.iter().any(|k| !INCONCLUSIVE.contains(k)),
            "it was screened with other figures in `env.gpu_curves`; build it again"
        );
        Ok(keys)
    }

    /// `None` if it is unset or empty, as is one that did not exist when the library was built.
    fn setting(&self, key: &str) -> Option<&Value> {
        let is_empty =
            |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
        self.settings.get(key).filter(|value| !is_empty(value))
    }

    /// Fails unless `records`, screened on this system, hold on `system`.
    pub fn check(&self, records: &[Record], system: &Arc<System>) -> Result<()> {
        let differences = self.differences(&Self::of(system)?)?;
        let refusal = |cause: String| {
            Error::input(format!(
                "it was screened with {cause}, so its windows and OFO's results do not hold here; \
                 build it again with these settings"
            ))
        };
        let another = |key: &&str| format!("another `env.{key}`");
        if let Some(key) = differences.iter().find(|key| !INCONCLUSIVE.contains(key)) {
            return Err(refusal(another(key)));
        }
        for record in records {
            record.scenario.check(system)?;
            let [start, end] = record.window;
            let inside = start < end.saturating_sub(1) && end <= self.episode_seconds;
            require!(inside, "the window of scenario {} is not within the episode", record.seed());
        }
        let mut simulator = Simulator::new(Arc::clone(system));
        // A system with memory has to play every second up to the one that is compared.
        let replayed = if system.has_memory() { 2 } else { REPLAYED };
        for record in records.iter().step_by(records.len().div_ceil(replayed)) {
            if !replays(record, &mut simulator)? {
                let contents = "other contents in `env.feeder`, `env.gpu_curves`, `env.overlay_trace` or a `csv` profile";
                return Err(refusal(differences.first().map_or(contents.to_owned(), another)));
            }
        }
        Ok(())
    }
}

/// Whether some seconds of a scenario violate as they did with no control. Unlike a hash, this
/// notices a change in any file, and passes a file that was only saved differently.
fn replays(record: &Record, simulator: &mut Simulator) -> Result<bool> {
    let system = Arc::clone(&simulator.system);
    let per_node = 2.0 * system.settings.tolerance_pu.max(1e-5);
    let [start, end] = record.window;
    let first = record.none.first_second;
    let during = first..end.min(first.saturating_add(record.none.violations.len() as u32));
    for seconds in [start..end, during] {
        let restart = |simulator: &mut Simulator, second| {
            simulator.start(record.scenario.clone(), own_noise(&record.scenario), second)
        };
        restart(simulator, 0)?;
        for second in seconds.clone().step_by(seconds.len().div_ceil(REPLAYED).max(1)) {
            if !system.has_memory() {
                restart(simulator, second)?;
            }
            while simulator.state.second < second {
                simulator.advance(|_, _| {})?;
            }
            let (now, stored) = (simulator.state.violation, record.none.violation_at(second)[0]);
            let nodes = 3.0 + now.fraction * system.monitored.len() as f64;
            if (now.sum - stored).abs() > nodes * per_node {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

fn drop_folders(settings: &mut Value) {
    match settings {
        Value::Array(items) => items.iter_mut().for_each(drop_folders),
        Value::Object(table) => {
            for (key, value) in table {
                match (key.as_str(), value.as_str().map(Path::new).and_then(Path::file_name)) {
                    ("feeder" | "gpu_curves" | "overlay_trace" | "csv", Some(name)) => {
                        *value = name.to_string_lossy().into()
                    }
                    _ => drop_folders(value),
                }
            }
        }
        _ => {}
    }
}
