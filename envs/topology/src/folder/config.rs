//! What a folder's `config.py`, or the same facts in `config.json`, asks for.

use std::collections::HashMap;
use std::path::Path;

use rlgrid_core::{Error, Result, require};
use rlgrid_tables::Text;
use serde::Deserialize;
use serde_json::Value;

use super::{MAX_SMALL_MIB, python, read_object, set_thermal_limits};
use crate::nameplate::Nameplate;
use crate::rewards;

/// Keys that choose Grid2Op's own machinery, and change nothing in the game played here.
const MACHINERY: [&str; 4] = ["backend", "backend_class", "action_class", "observation_class"];

pub(super) struct Config {
    pub reward: &'static str,
    pub always_legal: bool,
    pub feed: Feed,
    /// Judged only if no setting replaces it.
    thermal_limits: Option<Entry>,
}

/// How the chronics are to be read.
#[derive(Default)]
pub(super) struct Feed {
    pub renames: Renames,
    pub random_maintenance: bool,
    /// Whether the files have the names of the 2019 challenge.
    pub pypownet: bool,
    /// How many rows of a forecast file belong to one step, if several. The first is used.
    pub horizons: Option<usize>,
}

/// From a name in the chronics to the name in the grid.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Renames {
    pub loads: HashMap<String, String>,
    pub prods: HashMap<String, String>,
    pub lines: HashMap<String, String>,
}

struct Entry {
    key: String,
    /// Its file and line.
    place: String,
    /// `None` unless it is a literal.
    value: Option<Value>,
}

impl Entry {
    fn literal(&self) -> Result<&Value> {
        self.value.as_ref().ok_or_else(|| self.error("it is not a literal, and code is never run"))
    }

    fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::input(format!("{}: `{}`: {cause}", self.place, self.key))
    }

    /// Says that the entry is passed over, and what happens `instead`.
    fn unmodelled(&self, instead: &str) -> String {
        let what = match &self.value {
            Some(Value::String(name)) => format!("({name}) is not modelled"),
            Some(_) => "is not modelled".to_owned(),
            None => "is not a literal".to_owned(),
        };
        format!("{}: `{}` {what}{instead}", self.place, self.key)
    }
}

impl Config {
    pub fn read(folder: &Path, warnings: &mut Vec<String>) -> Result<Self> {
        let feed = Feed::default();
        let mut config =
            Self { reward: rewards::L2RPN, always_legal: false, feed, thermal_limits: None };
        let mut opponent = None;
        for entry in entries(folder)? {
            if entry.key.contains("opponent") && entry.value != Some(Value::Null) {
                opponent.get_or_insert(entry.place);
            } else if entry.value != Some(Value::Null) && !MACHINERY.contains(&&*entry.key) {
                config.take(entry, warnings)?;
            }
        }
        warnings.extend(
            opponent.map(|at| format!("{at}: the opponent is not modelled; no line is attacked")),
        );
        Ok(config)
    }

    fn take(&mut self, entry: Entry, warnings: &mut Vec<String>) -> Result<()> {
        let class = entry.value.as_ref().and_then(Value::as_str).unwrap_or_default();
        match (entry.key.as_str(), class) {
            ("thermal_limits", _) => self.thermal_limits = Some(entry),
            ("names_chronics_to_grid", _) => {
                self.feed.renames =
                    Renames::deserialize(entry.literal()?).map_err(|e| entry.error(e))?;
            }
            ("reward_class", "L2RPNReward") | ("gamerules_class", "DefaultRules") => {}
            ("chronics_class", "Multifolder" | "MultifolderWithCache") => {}
            ("reward_class", "RedispReward") => self.reward = rewards::REDISPATCH,
            ("reward_class", _) => {
                warnings.push(entry.unmodelled("; the default reward is `l2rpn`"))
            }
            ("gamerules_class", "AlwaysLegal") => self.always_legal = true,
            ("gamerules_class", _) => {
                warnings.push(entry.unmodelled("; the limits per step hold for the whole grid"))
            }
            (
                "grid_value_class" | "gridvalueClass",
                "GridStateFromFile" | "GridStateFromFileWithForecasts",
            ) => {}
            ("grid_value_class" | "gridvalueClass", "ReadPypowNetData") => {
                self.feed.pypownet = true
            }
            ("grid_value_class" | "gridvalueClass", _) if class.ends_with("WithMaintenance") => {
                self.feed.random_maintenance = true;
            }
            ("h_forecast", _) => {
                let horizons = entry.literal()?.as_array().map(Vec::len).filter(|&count| count > 0);
                self.feed.horizons =
                    Some(horizons.ok_or_else(|| entry.error("it must list minutes"))?);
            }
            ("data_feeding_kwargs", _) => {
                let inner =
                    entry.literal()?.as_object().ok_or_else(|| entry.error("it must be a dict"))?;
                for (key, value) in inner {
                    let (key, place, value) =
                        (key.clone(), entry.place.clone(), Some(value.clone()));
                    self.take(Entry { key, place, value }, warnings)?;
                }
            }
            _ => warnings.push(entry.unmodelled("")),
        }
        Ok(())
    }

    /// The limits are a list in line order, or a dict by line name.
    pub fn set_thermal_limits(&self, plate: &mut Nameplate) -> Result<()> {
        let Some(entry) = &self.thermal_limits else { return Ok(()) };
        let limits = entry.value.as_ref().and_then(|value| match value {
            Value::Array(limits) => limits.iter().map(Value::as_f64).collect::<Option<Vec<_>>>(),
            Value::Object(limits) => {
                plate.branch_names().iter().map(|n| limits.get(n)?.as_f64()).collect()
            }
            _ => None,
        });
        let cause = "it is not a literal number for each line, and code is never run; \
                     write the numbers out, or set `env.thermal_limits`";
        set_thermal_limits(plate, &limits.ok_or_else(|| entry.error(cause))?)
            .map_err(|e| entry.error(e))
    }
}

fn entries(folder: &Path) -> Result<Vec<Entry>> {
    let (script, facts) = (folder.join("config.py"), folder.join("config.json"));
    if script.exists() {
        let entries = python::dict(&Text::read_at_most(&script, MAX_SMALL_MIB)?, "config")?;
        let place = |line| format!("{}, line {line}", script.display());
        let entry = |(key, line, value)| Entry { key, place: place(line), value };
        return Ok(entries.into_iter().map(entry).collect());
    }
    require!(facts.exists(), "{} has neither config.py nor config.json", folder.display());
    let entry =
        |(key, value)| Entry { key, place: facts.display().to_string(), value: Some(value) };
    Ok(read_object(&facts)?.into_iter().map(entry).collect())
}
