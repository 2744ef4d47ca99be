//! Grid2Op environment folders.

mod chronics;
mod config;
mod export;
mod maintenance;
mod pandapower;
mod python;
mod series;

use std::path::Path;

use rlgrid_core::{Error, Result, require};
use rlgrid_tables::Text;
use serde_json::{Map, Value};

use self::chronics::ChronicFolders;
use self::config::Config;
pub(crate) use self::export::write;
use crate::grid::Grid;
use crate::nameplate::Nameplate;
use crate::rules::{RuleChanges, Rules};
use crate::settings::FolderSettings;
use crate::world::{Case, World};

/// The limit for `grid.json`, and for every other file but a chronic's series.
const MAX_GRID_MIB: u64 = 32;
const MAX_SMALL_MIB: u64 = 4;

/// Parameters that matter only to redispatching, storage, alarms and other absent features.
const IDLE_PARAMETERS: [&str; 12] = [
    "IGNORE_MIN_UP_DOWN_TIME",
    "ALLOW_DISPATCH_GEN_SWITCH_OFF",
    "LIMIT_INFEASIBLE_CURTAILMENT_STORAGE_ACTION",
    "ENV_DOES_REDISPATCHING",
    "INIT_STORAGE_CAPACITY",
    "ACTIVATE_STORAGE_LOSS",
    "ALARM_BEST_TIME",
    "ALARM_WINDOW_SIZE",
    "ALERT_TIME_WINDOW",
    "MAX_SIMULATE_PER_STEP",
    "MAX_SIMULATE_PER_EPISODE",
    "IGNORE_INITIAL_STATE_TIME_SERIE",
];

pub(crate) fn open(settings: FolderSettings) -> Result<World> {
    let unset = || Error::input("set `env.data` to a Grid2Op environment folder");
    let folder = &**settings.data.as_ref().ok_or_else(unset)?;
    let grid_file = folder.join("grid.json");
    if !grid_file.exists() {
        return Err(no_environment(folder));
    }
    let mut warnings = Vec::new();
    let config = Config::read(folder, &mut warnings)?;
    let in_grid = |error: Error| error.context(grid_file.display());
    let mut plate = pandapower::read(&read_json(&grid_file, MAX_GRID_MIB)?).map_err(in_grid)?;
    if !plate.storage.is_empty() {
        let count = plate.storage.len();
        warnings.push(format!("storage is not modelled: the {count} units of grid.json stay idle"));
    }
    if folder.join("grid_forecast.json").exists() {
        warnings.push("grid_forecast.json is not modelled: simulation uses grid.json".to_owned());
    }
    if settings.thermal_limits.is_empty() {
        config.set_thermal_limits(&mut plate)?;
    } else {
        set_thermal_limits(&mut plate, &settings.thermal_limits)
            .map_err(|error| error.context("`env.thermal_limits`"))?;
    }
    read_generators(&folder.join("prods_charac.csv"), &mut plate, &mut warnings)?;
    read_places(&folder.join("grid_layout.json"), &mut plate, &mut warnings);
    let grid = Grid::new(plate).map_err(in_grid)?;
    let rules = read_rules(folder, settings.difficulty.as_deref(), &mut warnings)?;
    let case = Case {
        grid,
        rules: Rules { always_legal: config.always_legal, ..rules },
        reward: config.reward,
        source: Box::new(ChronicFolders::find(folder, config.feed, settings.random_maintenance)?),
        presets: include_str!("../../presets-folder.toml"),
        warnings,
        is_builtin: false,
    };
    World::new(case, settings.into())
}

/// Says why `folder` is no environment, and points to one inside it if there is one.
fn no_environment(folder: &Path) -> Error {
    let entries = match folder.read_dir() {
        Ok(entries) => entries.flatten().map(|entry| entry.path()),
        Err(cause) => return Error::reading(folder, cause),
    };
    let inner = entries.filter(|path| path.join("grid.json").exists()).min();
    let hint = inner.map(|path| format!("; choose one environment, such as {}", path.display()));
    Error::input(format!("{} has no grid.json{}", folder.display(), hint.unwrap_or_default()))
}

fn read_json(path: &Path, limit_mib: u64) -> Result<Value> {
    let text = Text::read_at_most(path, limit_mib)?;
    serde_json::from_str(text.as_str()).map_err(|cause| Error::reading(path, cause))
}

fn read_object(path: &Path) -> Result<Map<String, Value>> {
    match read_json(path, MAX_SMALL_MIB)? {
        Value::Object(object) => Ok(object),
        _ => Err(Error::reading(path, "it must hold a JSON object")),
    }
}

fn set_thermal_limits(plate: &mut Nameplate, limits: &[f64]) -> Result<()> {
    let (given, lines) = (limits.len(), plate.limits_mut().count());
    require!(given == lines, "there are {given} limits for {lines} lines");
    for (line, (slot, &limit)) in plate.limits_mut().zip(limits).enumerate() {
        require!(limit > 0.0, "the limit of line {line} is {limit}, but must be positive");
        *slot = limit;
    }
    Ok(())
}

fn read_generators(path: &Path, plate: &mut Nameplate, warnings: &mut Vec<String>) -> Result<()> {
    if !path.exists() {
        warnings.push("there is no prods_charac.csv, so the score prices every MW at 1".to_owned());
        plate.generators.iter_mut().for_each(|unit| unit.marginal_cost = 1.0);
        return Ok(());
    }
    let text = Text::read_at_most(path, MAX_SMALL_MIB)?;
    let table = text.table(&["name", "Pmax", "marginal_cost"])?;
    let (name, max_mw) = (table.column("name")?, table.column("Pmax")?);
    let (cost, source) = (table.column("marginal_cost")?, table.find("type")?);
    let names = plate.generator_names();
    let mut seen = vec![false; names.len()];
    for row in table.rows() {
        let row = row?;
        // A grid cut from a larger one keeps the larger one's table.
        let Some(id) = names.iter().position(|known| known == row.text(name)) else { continue };
        if std::mem::replace(&mut seen[id], true) {
            return Err(row.cell_error(name, "is listed twice"));
        }
        let amount = |column| match row.optional_number(column)?.unwrap_or(0.0) {
            amount @ -1e9..=1e9 => Ok(amount),
            _ => Err(row.cell_error(column, "is beyond the limit of 1e9")),
        };
        let unit = &mut plate.generators[id];
        (unit.max_mw, unit.marginal_cost) = (amount(max_mw)?, amount(cost)?);
        unit.source = source.map_or("", |source| row.text(source)).to_owned();
    }
    match seen.iter().position(|seen| !seen) {
        Some(id) => {
            Err(Error::reading(path, format!("it has no row for generator `{}`", names[id])))
        }
        None => Ok(()),
    }
}

/// The layout serves only pictures, so a faulty one is no reason to stop.
fn read_places(path: &Path, plate: &mut Nameplate, warnings: &mut Vec<String>) {
    if !path.exists() {
        return;
    }
    match read_object(path) {
        Ok(layout) => {
            for (at, substation) in plate.substations.iter_mut().enumerate() {
                let place = layout.get(&format!("sub_{at}"));
                substation.place = place.and_then(|xy| Some([xy[0].as_f64()?, xy[1].as_f64()?]));
            }
        }
        Err(error) => warnings.push(format!("{error}; pictures put the substations in a ring")),
    }
}

fn read_rules(folder: &Path, level: Option<&str>, warnings: &mut Vec<String>) -> Result<Rules> {
    let (levels_file, single_file) =
        (folder.join("difficulty_levels.json"), folder.join("parameters.json"));
    let (path, parameters) = if levels_file.exists() || level.is_some() {
        let levels = read_object(&levels_file)?;
        let highest =
            levels.keys().max_by_key(|name| (*name == "competition", name.parse::<i64>().ok()));
        let level = level.or(highest.map(String::as_str)).unwrap_or("competition");
        let unknown =
            || Error::unknown("level", level, levels.keys()).context(levels_file.display());
        let parameters = levels.get(level).and_then(Value::as_object).ok_or_else(unknown)?.clone();
        (levels_file, parameters)
    } else if single_file.exists() {
        let parameters = read_object(&single_file)?;
        (single_file, parameters)
    } else {
        return Ok(Rules::DEFAULT);
    };
    let known = serde_json::to_value(RuleChanges::default()).map_err(Error::failure)?;
    let mut changes = Map::new();
    for (key, value) in parameters {
        let neutral = match key.as_str() {
            "SOFT_OVERFLOW_THRESHOLD" => value.as_f64() == Some(1.0),
            "ENV_DC" | "FORECAST_DC" | "STOP_EP_IF_GEN_BREAK_CONSTRAINTS" => value == false,
            other => IDLE_PARAMETERS.contains(&other),
        };
        if known.get(&key).is_some() {
            // Python writes a whole number as 3.0 once it has been a float.
            let whole = value.as_f64().filter(|number| *number >= 0.0 && number.fract() == 0.0);
            changes.insert(key, whole.map_or(value, |number| (number as u64).into()));
        } else if !neutral {
            warnings.push(format!("{}: {key} = {value} is not modelled", path.display()));
        }
    }
    let changes = rlgrid_core::settings::parse("", &changes.into());
    changes.and_then(|c| Rules::DEFAULT.changed(c, "")).map_err(|e| e.context(path.display()))
}
