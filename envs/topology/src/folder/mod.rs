//! Grid2Op environment folders.

mod actions;
mod characteristics;
mod chronics;
mod config;
mod export;
mod maintenance;
mod opponent;
mod pandapower;
mod parameters;
mod python;
mod series;

use std::path::Path;

use rlgrid_core::{Error, Result, require};
use rlgrid_tables::Text;
use serde_json::{Map, Value};

pub(crate) use self::actions::{Names, read_list as read_actions, write_action};
use self::chronics::ChronicFolders;
use self::config::Config;
pub(crate) use self::export::write;
use self::opponent::OpponentConfig;
use crate::competition::Competition;
use crate::grid::Grid;
use crate::library::Source;
use crate::lookalike::Lookalikes;
use crate::nameplate::Nameplate;
use crate::rules::Rules;
use crate::settings::{Chronics, FolderSettings, Switch};
use crate::signals;
use crate::synthetic::{GeneratorSettings, INTERVAL_MINUTES};
use crate::world::{Case, Extras, Origin, World};

/// The limit for grids and lists of actions, and for every other file but a chronic's series.
const MAX_LARGE_MIB: u64 = 32;
const MAX_SMALL_MIB: u64 = 4;
/// A value takes far more memory than text.
const MAX_JSON_VALUES: usize = 4_000_000;

/// What may be read besides the chronics.
const FILES: [&str; 10] = [
    "config.py",
    "config.json",
    "grid.json",
    "grid_forecast.json",
    "grid_layout.json",
    "parameters.json",
    "difficulty_levels.json",
    "prods_charac.csv",
    "storage_units_charac.csv",
    "alerts_info.json",
];

/// `settings.mix` must be one of its [`mixes`].
pub(crate) fn open(settings: FolderSettings) -> Result<World> {
    let mut folder = data(&settings)?.to_owned();
    folder.extend(&settings.mix);
    let folder = &folder;
    let mut extras = Extras::new(Origin::Folder, include_str!("../../presets-folder.toml"));
    extras.files =
        FILES.iter().map(|name| folder.join(name)).filter(|path| path.exists()).collect();
    let mut config = Config::read(folder)?;
    let mut grid = read_grid(folder, &settings, &mut config, &mut extras)?;
    let rules = Rules {
        checks: config.checks(&mut grid.areas)?,
        action_class: config.action_class(settings.action_class.as_deref())?,
        ..parameters::read(folder, settings.difficulty.as_deref(), &mut extras)?
    };
    extras.forecast_grid = read_forecast_grid(&folder.join("grid_forecast.json"), &grid)?;
    extras.reward = config.reward(&mut extras.notes);
    extras.observation_groups = config.observation_groups()?;
    let feed = config.feed()?;
    if !feed.forecasts {
        let note = "`grid_value_class` reads no forecasts, so simulations keep the present powers";
        extras.notes.push(note.to_owned());
    }
    let reads_initial_state =
        !rules.changed(settings.rules, "env.rules.")?.ignore_initial_state_time_serie;
    let chronics =
        ChronicFolders::find(folder, feed, settings.random_maintenance, reads_initial_state)?;
    let opponent = OpponentConfig::take(&mut config);
    extras.watch =
        opponent::read_watch(&folder.join("alerts_info.json"), &grid, &mut config, &opponent)?;
    if settings.opponent == Switch::On && settings.attacks.is_empty() {
        let step_minutes = match settings.chronics {
            Chronics::Folder => chronics.step_minutes()?,
            Chronics::Generated => INTERVAL_MINUTES,
        };
        let without = |error| Error::input(format!("{error}; `env.opponent=off` plays without it"));
        extras.opponent = opponent.build(&grid, step_minutes).map_err(without)?;
    }
    extras.competition = Some(competition(&extras));
    extras.notes.extend(config.leftovers());
    let source = choose_source(chronics, &grid, &settings, &mut extras)?;
    World::new(Case { grid, rules, source, extras }, settings.into())
}

fn data(settings: &FolderSettings) -> Result<&Path> {
    let unset = || Error::input("set `env.data` to a Grid2Op environment folder");
    settings.data.as_deref().ok_or_else(unset)
}

/// The subfolders that the settings ask to play, in name order; `None` is the folder itself.
pub(crate) fn mixes(settings: &FolderSettings) -> Result<Vec<Option<String>>> {
    let folder = data(settings)?;
    let is_environment = |path: &Path| path.join("grid.json").exists();
    if is_environment(folder) {
        let folder_name = folder.display();
        require!(settings.mix.is_none(), "`env.mix` is set, but {folder_name} is one environment");
        return Ok(vec![None]);
    }
    let entries = folder.read_dir().map_err(|cause| Error::reading(folder, cause))?;
    let inner = entries.flatten().filter(|entry| is_environment(&entry.path()));
    let mut mixes: Vec<_> = inner.map(|entry| entry.file_name().display().to_string()).collect();
    mixes.sort();
    require!(!mixes.is_empty(), "{} has no grid.json", folder.display());
    match &settings.mix {
        Some(mix) if mixes.contains(mix) => Ok(vec![Some(mix.clone())]),
        Some(mix) => Err(Error::unknown("mix", mix, &mixes).context("`env.mix`")),
        None => Ok(mixes.into_iter().map(Some).collect()),
    }
}

fn read_grid(
    folder: &Path,
    settings: &FolderSettings,
    config: &mut Config,
    extras: &mut Extras,
) -> Result<Grid> {
    let path = folder.join("grid.json");
    let in_grid = |error: Error| error.context(path.display());
    let mut plate =
        pandapower::read(&read_json(&path, MAX_LARGE_MIB)?, settings.physics).map_err(in_grid)?;
    if settings.thermal_limits.is_empty() {
        config.set_thermal_limits(&mut plate)?;
    } else {
        config.take("thermal_limits");
        set_thermal_limits(&mut plate, &settings.thermal_limits)
            .map_err(|error| error.context("`env.thermal_limits`"))?;
    }
    characteristics::read_generators(&folder.join("prods_charac.csv"), &mut plate)?;
    characteristics::read_storage(&folder.join("storage_units_charac.csv"), &mut plate)?;
    if !plate.has_ramps {
        let cause =
            "no prods_charac.csv gives each generator's type, Pmin, max_ramp_up and max_ramp_down";
        extras.no_dispatch = Some(cause.to_owned());
    }
    read_places(&folder.join("grid_layout.json"), &mut plate, &mut extras.notes);
    Grid::new(plate).map_err(in_grid)
}

/// The real grid with the electrical figures that simulations are to use, if there are others.
fn read_forecast_grid(path: &Path, real: &Grid) -> Result<Option<Grid>> {
    if !path.exists() {
        return Ok(None);
    }
    let root = read_json(path, MAX_LARGE_MIB)?;
    let read = || {
        let mut plate = pandapower::read(&root, real.plate.physics)?;
        let limits: Vec<f64> = real.lines.iter().map(|line| line.limit_a).collect();
        set_thermal_limits(&mut plate, &limits)?;
        let mut grid = Grid::new(plate)?;
        let is_alike = grid.elements == real.elements && grid.slack == real.slack;
        require!(is_alike, "its elements are not those of grid.json");
        grid.plate.generators.clone_from(&real.plate.generators);
        grid.plate.storage.clone_from(&real.plate.storage);
        grid.areas.clone_from(&real.areas);
        Ok(Some(grid))
    };
    read().map_err(|error: Error| error.context(path.display()))
}

fn choose_source(
    chronics: ChronicFolders,
    grid: &Grid,
    settings: &FolderSettings,
    extras: &mut Extras,
) -> Result<Box<dyn Source>> {
    if settings.chronics == Chronics::Folder {
        let is_unset = settings.generator == GeneratorSettings::FOR_FOLDERS;
        require!(is_unset, "`env.generator` needs `env.chronics=generated`");
        return Ok(Box::new(chronics));
    }
    require!(
        grid.plate.has_ramps,
        "`env.chronics=generated` needs each generator's type and limits, from prods_charac.csv"
    );
    let (files, model) = (chronics.files(0), chronics.names()[0].clone());
    extras.files.extend(files.all);
    extras.origin =
        Origin::Lookalikes { seed: settings.generator.seed, model, files: files.identifying };
    Ok(Box::new(Lookalikes::new(grid, chronics.load(grid, 0)?, settings.generator)?))
}

fn competition(extras: &Extras) -> Competition {
    if !extras.watch.alertable.is_empty() {
        Competition::Of2023
    } else if extras.watch.attention.is_some() {
        Competition::Of2021
    } else if extras.observation_groups == signals::GROUPS_OF_2022 {
        Competition::Of2022
    } else {
        Competition::Of2020
    }
}

fn read_json(path: &Path, limit_mib: u64) -> Result<Value> {
    let text = Text::read_at_most(path, limit_mib)?;
    let values = text.as_str().bytes().filter(|byte| matches!(byte, b',' | b'[' | b'{'));
    if values.count() > MAX_JSON_VALUES {
        return Err(Error::reading(
            path,
            format!("it is over the limit of {MAX_JSON_VALUES} values"),
        ));
    }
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

/// The layout serves only pictures, so a faulty one is no reason to stop.
fn read_places(path: &Path, plate: &mut Nameplate, notes: &mut Vec<String>) {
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
        Err(error) => notes.push(format!("{error}; pictures put the substations in a ring")),
    }
}
