//! What a folder's `config.py`, or the same facts in `config.json`, asks for.
//!
//! Every key that Grid2Op reads is either modelled or refused.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::path::Path;

use rlgrid_core::{Error, Result, require};
use rlgrid_tables::Text;
use serde::Deserialize;
use serde_json::Value;

use super::actions::Names;
use super::{MAX_SMALL_MIB, python, read_object, set_thermal_limits};
use crate::nameplate::Nameplate;
use crate::rules::{ActionClass, Checks};
use crate::{rewards, signals};

/// Keys that may name only Grid2Op's usual machinery.
const MACHINERY: [(&str, &[&str]); 11] = [
    ("backend", &["PandaPowerBackend", "LightSimBackend"]),
    ("backend_class", &["PandaPowerBackend", "LightSimBackend"]),
    ("voltagecontroler_class", &["ControlVoltageFromFile"]),
    ("attention_budget_class", &["LinearAttentionBudget"]),
    ("redispatch_solver", &["DefaultRedispatchSolver"]),
    ("chronics_path", &["chronics"]),
    ("grid_path", &[""]),
    ("observation_backend_class", &["Backend"]),
    ("observation_backend_kwargs", &[]),
    ("opponent_space_type", &["OpponentSpace"]),
    ("param", &[]),
];

/// The entries that have not been asked for yet. One that is `None` in Python is absent.
pub(super) struct Config {
    entries: BTreeMap<String, Entry>,
    is_script: bool,
    file: String,
}

/// How the chronics are to be read.
#[derive(Default)]
pub(super) struct Feed {
    pub renames: Renames,
    /// Whether `chronics/` is itself the one chronic.
    pub is_single: bool,
    pub forecasts: bool,
    pub outages: OutageFeed,
    /// Whether the files have the names of the 2019 challenge.
    pub pypownet: bool,
    /// The minutes ahead of the rows that a forecast file has for each step. The first is used.
    pub horizons: Vec<f64>,
    pub max_rows: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum OutageFeed {
    #[default]
    Files,
    /// Maintenance is drawn, and hazards come from their file.
    Drawn,
    None,
}

/// From a name in the chronics to the name in the grid.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Renames {
    pub loads: HashMap<String, String>,
    pub prods: HashMap<String, String>,
    pub lines: HashMap<String, String>,
}

pub(super) struct Entry {
    key: String,
    /// Its file and line.
    place: String,
    /// `None` unless it is a literal.
    value: Option<Value>,
}

impl Entry {
    pub fn literal(&self) -> Result<&Value> {
        self.value.as_ref().ok_or_else(|| self.error("it is not a literal, and code is never run"))
    }

    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(self.literal()?).map_err(|cause| self.error(cause))
    }

    pub fn class(&self) -> Result<&str> {
        self.literal()?.as_str().ok_or_else(|| self.unmodelled())
    }

    pub fn count(&self) -> Result<u32> {
        let whole = |number: &f64| (0.0..=4e9).contains(number) && number.fract() == 0.0;
        let count = self.literal()?.as_f64().filter(whole);
        Ok(count.ok_or_else(|| self.error("it must be a whole number from 0"))? as u32)
    }

    pub fn error(&self, cause: impl Display) -> Error {
        Error::input(format!("{}: `{}`: {cause}", self.place, self.key))
    }

    pub fn unmodelled(&self) -> Error {
        match &self.value {
            Some(Value::String(name)) => self.error(format!("{name:.80} is not modelled")),
            _ => self.error("it is not modelled"),
        }
    }

    /// The entries of a dict.
    pub fn open(&self) -> Result<Config> {
        let inner = self.literal()?.as_object().ok_or_else(|| self.error("it must be a dict"))?;
        let entries = inner.iter().map(|(k, v)| (k.clone(), self.place.clone(), Some(v.clone())));
        Ok(Config::new(entries, format!("{}: `{}`", self.place, self.key), false))
    }
}

impl Config {
    fn new(
        entries: impl Iterator<Item = (String, String, Option<Value>)>,
        file: String,
        is_script: bool,
    ) -> Self {
        let entries = entries.map(|(key, place, value)| (key.clone(), Entry { key, place, value }));
        let mut entries: BTreeMap<_, _> = entries.collect();
        entries.retain(|_, entry| entry.value != Some(Value::Null));
        Self { entries, is_script, file }
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let (script, facts) = (folder.join("config.py"), folder.join("config.json"));
        let mut config = if script.exists() {
            let entries = python::dict(&Text::read_at_most(&script, MAX_SMALL_MIB)?, "config")?;
            let place = |line| format!("{}, line {line}", script.display());
            let entries = entries.into_iter().map(|(key, line, value)| (key, place(line), value));
            Self::new(entries, script.display().to_string(), true)
        } else {
            require!(facts.exists(), "{} has neither config.py nor config.json", folder.display());
            let file = facts.display().to_string();
            let entries = read_object(&facts)?.into_iter().map(|(k, v)| (k, file.clone(), Some(v)));
            Self::new(entries, file.clone(), false)
        };
        for (key, usual) in MACHINERY {
            if let Some(entry) = config.take(key) {
                require!(usual.contains(&entry.class()?), "{}", entry.unmodelled());
            }
        }
        // Grid2Op only reports them beside the reward.
        config.take("other_rewards");
        Ok(config)
    }

    pub fn take(&mut self, key: &str) -> Option<Entry> {
        self.entries.remove(key)
    }

    pub fn number_or(&mut self, key: &str, default: f64) -> Result<f64> {
        self.take(key).map_or(Ok(default), |entry| entry.parse())
    }

    pub fn count_or(&mut self, key: &str, default: u32) -> Result<u32> {
        self.take(key).map_or(Ok(default), |entry| entry.count())
    }

    pub fn error(&self, cause: impl Display) -> Error {
        Error::input(format!("{}: {cause}", self.file))
    }

    /// Names the keys that are left, which Grid2Op does not read either.
    pub fn leftovers(self) -> impl Iterator<Item = String> {
        let entries = self.entries.into_values();
        entries.map(|entry| entry.error("Grid2Op has no such key, and passes over it").to_string())
    }

    /// The name of the default reward. A class that is not modelled keeps its own name, so that
    /// the folder plays only with a reward that the user chooses.
    pub fn reward(&mut self, notes: &mut Vec<String>) -> String {
        let Some(entry) = self.take("reward_class") else { return rewards::L2RPN.to_owned() };
        match entry.class().unwrap_or("reward_class") {
            "L2RPNReward" => rewards::L2RPN,
            "RedispReward" => rewards::REDISPATCH,
            "AlarmReward" => rewards::ALARM,
            "AlertReward" => rewards::ALERT,
            other => {
                notes.push(format!("{}, so a reward must be chosen", entry.unmodelled()));
                other
            }
        }
        .to_owned()
    }

    pub fn action_class(&mut self, chosen: Option<&str>) -> Result<ActionClass> {
        match (self.take("action_class"), chosen) {
            (_, Some(name)) => {
                ActionClass::named(name).map_err(|e| e.context("`env.action_class`"))
            }
            (Some(entry), _) => ActionClass::named(entry.class()?).map_err(|e| entry.error(e)),
            _ => Ok(ActionClass::PLAYABLE),
        }
    }

    /// The groups of the observation vector.
    pub fn observation_groups(&mut self) -> Result<&'static [u8]> {
        let Some(entry) = self.take("observation_class") else { return Ok(signals::ALL_GROUPS) };
        Ok(match entry.class()? {
            "CompleteObservation" => signals::ALL_GROUPS,
            "ObservationNeurips2020" | "ObservationWCCI2020" => &[0, 1],
            "ObservationICAPS2021" => &[0, 1, 2, 4, 5],
            "ObservationWCCI2022" => signals::GROUPS_OF_2022,
            "ObservationIDF2023" => &[0, 1, 2, 3, 5, 6, 7],
            _ => return Err(entry.unmodelled()),
        })
    }

    /// What is illegal. With rules by area, `areas` gets each substation's.
    pub fn checks(&mut self, areas: &mut [usize]) -> Result<Checks> {
        let (current, old) = (self.take("gamerules_class"), self.take("rules_class"));
        let Some(entry) = current.or(old) else { return Ok(Checks::ALL) };
        if let Some(lists) = entry.literal()?.get(python::RULES_BY_AREA) {
            let lists: Vec<&Value> = match lists {
                Value::Object(named) => named.values().collect(),
                other => other.as_array().into_iter().flatten().collect(),
            };
            let mut placed = Vec::new();
            for (area, list) in lists.into_iter().enumerate() {
                let ids = Vec::<f64>::deserialize(list).map_err(|cause| entry.error(cause))?;
                placed.extend(ids.into_iter().map(|id| (id as i64, area)));
            }
            placed.sort_unstable();
            placed.dedup();
            let is_whole = placed.iter().map(|pair| pair.0).eq(0..areas.len() as i64);
            require!(is_whole, "{}", entry.error("each substation must be in exactly one area"));
            areas.iter_mut().zip(placed).for_each(|(slot, pair)| *slot = pair.1);
            return Ok(Checks::ALL);
        }
        Ok(match entry.class()? {
            "DefaultRules" => Checks::ALL,
            "AlwaysLegal" => Checks::NONE,
            "LookParam" => Checks { limits: true, ..Checks::NONE },
            "PreventReconnection" => Checks { cooldowns: true, ..Checks::NONE },
            "PreventDiscoStorageModif" => Checks { storage: true, ..Checks::NONE },
            _ => return Err(entry.unmodelled()),
        })
    }

    pub fn feed(&mut self) -> Result<Feed> {
        let mut feed = Feed { forecasts: !self.is_script, ..Feed::default() };
        if let Some(entry) = self.take("names_chronics_to_grid") {
            feed.renames = entry.parse()?;
        }
        let (mut outer, mut inner) = (self.take("chronics_class"), self.take("grid_value_class"));
        if let Some(entry) = self.take("data_feeding_kwargs") {
            let mut options = entry.open()?;
            outer = options.take("chronicsClass").or(outer);
            inner = options.take("gridvalueClass").or(inner);
            feed.read_options(options)?;
        }
        match outer {
            Some(entry) if !["Multifolder", "MultifolderWithCache"].contains(&entry.class()?) => {
                (feed.is_single, inner) = (true, Some(entry));
            }
            None if self.is_script => {
                return Err(self.error("without `chronics_class`, Grid2Op plays no chronics"));
            }
            _ => {}
        }
        inner.map_or(Ok(()), |entry| feed.read_class(&entry))?;
        Ok(feed)
    }

    /// The limits are a list in line order, or a dict by line name.
    pub fn set_thermal_limits(&mut self, plate: &mut Nameplate) -> Result<()> {
        let Some(entry) = self.take("thermal_limits") else { return Ok(()) };
        let cause = "it is not a literal number for each line, and code is never run; \
                     write the numbers out, or set `env.thermal_limits`";
        let number = |limit: &Value| limit.as_f64().ok_or_else(|| entry.error(cause));
        let limits: Vec<f64> = match &entry.value {
            Some(Value::Array(limits)) => limits.iter().map(number).collect::<Result<_>>()?,
            Some(Value::Object(named)) => {
                let names = plate.branch_names();
                let lines = Names::new("line", &names);
                let mut limits: Vec<f64> = plate.limits_mut().map(|limit| *limit).collect();
                for (name, limit) in named {
                    let id = lines.id(&name.as_str().into()).map_err(|e| entry.error(e))?;
                    limits[id] = number(limit)?;
                }
                limits
            }
            _ => return Err(entry.error(cause)),
        };
        set_thermal_limits(plate, &limits).map_err(|e| entry.error(e))
    }
}

impl Feed {
    fn read_class(&mut self, entry: &Entry) -> Result<()> {
        self.forecasts = true;
        match entry.class()? {
            "GridStateFromFile" => self.forecasts = false,
            "GridStateFromFileWithForecasts" => {}
            "GridStateFromFileWithForecastsWithMaintenance" => self.outages = OutageFeed::Drawn,
            "GridStateFromFileWithForecastsWithoutMaintenance" => self.outages = OutageFeed::None,
            "ReadPypowNetData" => self.pypownet = true,
            _ => return Err(entry.unmodelled()),
        }
        Ok(())
    }

    fn read_options(&mut self, mut options: Config) -> Result<()> {
        if let Some(entry) = options.take("h_forecast") {
            self.horizons = entry.parse()?;
            require!(!self.horizons.is_empty(), "{}", entry.error("it must list minutes"));
        }
        if let Some(entry) = options.take("max_iter")
            && entry.parse::<f64>()? > 0.0
        {
            self.max_rows = Some(entry.count()? as usize + 1);
        }
        // One only saves memory, and the other is seen in each file.
        options.take("chunk_size");
        options.take("sep");
        options.entries.values().next().map_or(Ok(()), |entry| Err(entry.unmodelled()))
    }
}
