//! Reads `difficulty_levels.json` or `parameters.json`.

use std::path::Path;

use rlgrid_core::{Error, Result, require};
use serde_json::{Map, Value};

use super::read_object;
use crate::rules::Rules;
use crate::world::Extras;

/// The names of early versions, which give way to the present ones.
const OLD_NAMES: [(&str, &str); 3] = [
    ("NB_TIMESTEP_POWERFLOW_ALLOWED", "NB_TIMESTEP_OVERFLOW_ALLOWED"),
    ("NB_TIMESTEP_TOPOLOGY_REMODIF", "NB_TIMESTEP_COOLDOWN_SUB"),
    ("NB_TIMESTEP_LINE_STATUS_REMODIF", "NB_TIMESTEP_COOLDOWN_LINE"),
];

/// Flags of which one value is modelled.
const FIXED: [(&str, bool); 4] = [
    ("ENV_DC", false),
    ("FORECAST_DC", false),
    ("STOP_EP_IF_GEN_BREAK_CONSTRAINTS", false),
    ("IGNORE_MIN_UP_DOWN_TIME", true),
];

/// The same, of those that matter only to orders that move power.
const FIXED_FOR_DISPATCH: [(&str, bool); 3] = [
    ("ALLOW_DISPATCH_GEN_SWITCH_OFF", true),
    ("LIMIT_INFEASIBLE_CURTAILMENT_STORAGE_ACTION", false),
    ("ENV_DOES_REDISPATCHING", true),
];

pub(super) fn read(folder: &Path, level: Option<&str>, extras: &mut Extras) -> Result<Rules> {
    let (levels, single) = (folder.join("difficulty_levels.json"), folder.join("parameters.json"));
    let (parameters, path) = if levels.exists() || level.is_some() {
        (read_level(&levels, level)?, levels)
    } else if single.exists() {
        (read_object(&single)?, single)
    } else {
        return Ok(Rules::DEFAULT);
    };
    rules(parameters, &path, extras).map_err(|error| error.context(path.display()))
}

fn read_level(path: &Path, level: Option<&str>) -> Result<Map<String, Value>> {
    let levels = read_object(path)?;
    let numbered =
        levels.keys().filter_map(|name| Some((name.parse::<i64>().ok()?, name.as_str())));
    let highest = numbered.max().filter(|_| !levels.contains_key("competition"));
    let level = level.or(highest.map(|level| level.1)).unwrap_or("competition");
    let unknown = || Error::unknown("level", level, levels.keys()).context(path.display());
    levels.get(level).and_then(Value::as_object).cloned().ok_or_else(unknown)
}

fn rules(mut parameters: Map<String, Value>, path: &Path, extras: &mut Extras) -> Result<Rules> {
    for (old, new) in OLD_NAMES {
        if let Some(value) = parameters.remove(old) {
            parameters.entry(new).or_insert(value);
        }
    }
    let mut departs = |(key, modelled): (&str, bool)| -> Result<bool> {
        parameters.remove(key).map_or(Ok(false), |value| Ok(flag(key, &value)? != modelled))
    };
    for (key, modelled) in FIXED {
        require!(!departs((key, modelled))?, "{key} is {}, which is not modelled", !modelled);
    }
    for (key, modelled) in FIXED_FOR_DISPATCH {
        if departs((key, modelled))? {
            let file = path.display();
            extras.no_dispatch =
                Some(format!("{key} is {} in {file}, which is not modelled", !modelled));
        }
    }
    let defaults = serde_json::to_value(Rules::DEFAULT).map_err(Error::failure)?;
    let mut changes = Map::new();
    for (key, value) in parameters {
        let value = match defaults.get(&key) {
            Some(Value::Bool(_)) => flag(&key, &value)?.into(),
            Some(_) => number(&key, &value)?,
            None => {
                let file = path.display();
                extras
                    .notes
                    .push(format!("{file}: Grid2Op has no parameter {key}, and passes over it"));
                continue;
            }
        };
        changes.insert(key, value);
    }
    Rules::DEFAULT.changed(rlgrid_core::settings::parse("", &changes.into())?, "")
}

/// In any of the spellings that Grid2Op takes.
fn flag(key: &str, value: &Value) -> Result<bool> {
    match value.as_str().map_or(value.to_string(), str::to_owned).trim_matches('"') {
        "True" | "true" | "T" | "t" | "1" => Ok(true),
        "False" | "false" | "F" | "f" | "0" => Ok(false),
        other => Err(Error::input(format!("{key} is {other:.60}, but must be true or false"))),
    }
}

fn number(key: &str, value: &Value) -> Result<Value> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    match number.filter(|number: &f64| !number.is_nan()) {
        // Python writes a whole number as 3.0 once it has been a float.
        Some(number) if number.fract() == 0.0 => Ok((number as i64).into()),
        Some(number) => Ok(number.clamp(f64::MIN, f64::MAX).into()),
        None => {
            Err(Error::input(format!("{key} is {:.60}, but must be a number", value.to_string())))
        }
    }
}
