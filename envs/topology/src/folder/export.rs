//! Writes a grid, its rules and its chronics as a folder that Grid2Op opens.

use std::fmt::Write as _;
use std::fs;
use std::io::Write as _;
use std::path::Path;

use bzip2::Compression;
use bzip2::write::BzEncoder;
use chrono::{Datelike, Timelike};
use rlgrid_core::{Error, Result, require};
use serde_json::{Map, Value, json};

use super::chronics::STEMS;
use crate::chronic::{Chronic, Outages};
use crate::grid::Grid;
use crate::split::position_of;
use crate::world::{Origin, World};

/// The folder appears whole or not at all.
pub(crate) fn write(world: &World, folder: &Path, chronics: &[String]) -> Result<()> {
    require!(
        matches!(world.extras.origin, Origin::Builtin { .. }),
        "only a built-in grid can be written; this one is in a folder already"
    );
    let ids: Vec<usize> =
        chronics.iter().map(|name| position_of(name, world.names())).collect::<Result<_>>()?;
    let is_free =
        folder.read_dir().map_or(!folder.exists(), |mut entries| entries.next().is_none());
    require!(is_free, "{} exists already, and is not an empty folder", folder.display());
    let folder = &std::path::absolute(folder).map_err(|cause| Error::writing(folder, cause))?;
    let name = folder.file_name().unwrap_or_default().display();
    let draft = folder.with_file_name(format!(".{name}.{}.partial", std::process::id()));
    let written = write_all(world, &draft, &ids)
        .and_then(|()| fs::rename(&draft, folder).map_err(|cause| Error::writing(folder, cause)));
    if written.is_err() {
        // The first error is the one to report.
        let _ = fs::remove_dir_all(&draft);
    }
    written
}

fn write_all(world: &World, folder: &Path, ids: &[usize]) -> Result<()> {
    let grid = &world.grid;
    let places = grid.plate.substations.iter().enumerate();
    let layout: Map<_, _> = places.map(|(at, s)| (format!("sub_{at}"), json!(s.place))).collect();
    put(&folder.join("grid.json"), network(grid).to_string())?;
    put(&folder.join("grid_layout.json"), Value::from(layout).to_string())?;
    put(&folder.join("parameters.json"), format!("{:#}\n", json!(world.rules)))?;
    put(&folder.join("config.py"), config(grid))?;
    put(&folder.join("prods_charac.csv"), generators(grid))?;
    ids.iter().try_for_each(|&id| {
        write_chronic(grid, &*world.chronic(id)?, &folder.join("chronics").join(&world.names()[id]))
    })
}

fn put(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let made = path.parent().map_or(Ok(()), fs::create_dir_all);
    made.and_then(|()| fs::write(path, content)).map_err(|cause| Error::writing(path, cause))
}

fn config(grid: &Grid) -> String {
    let limits: Vec<f64> = grid.lines.iter().map(|line| line.limit_a).collect();
    format!(
        r#"from grid2op.Action import PlayableAction
from grid2op.Backend import PandaPowerBackend
from grid2op.Chronics import GridStateFromFileWithForecasts, Multifolder
from grid2op.Reward import L2RPNReward
from grid2op.Rules import DefaultRules

config = {{
    "backend": PandaPowerBackend,
    "action_class": PlayableAction,
    "reward_class": L2RPNReward,
    "gamerules_class": DefaultRules,
    "chronics_class": Multifolder,
    "grid_value_class": GridStateFromFileWithForecasts,
    "thermal_limits": {limits:?},
}}
"#
    )
}

fn generators(grid: &Grid) -> String {
    let header = "name,type,Pmax,Pmin,marginal_cost,max_ramp_up,max_ramp_down,min_up_time,\
                  min_down_time,start_cost,shut_down_cost\n";
    let rows = grid.plate.generators.iter().zip(&grid.generator_names).map(|(unit, name)| {
        let (source, mw, cost) = (&unit.source, unit.max_mw, unit.marginal_cost);
        let ramp = unit.ramp_up;
        format!("{name},{source},{mw},0,{cost},{ramp},{ramp},0,0,0,0\n")
    });
    [header.to_owned()].into_iter().chain(rows).collect()
}

fn network(grid: &Grid) -> Value {
    let plate = &grid.plate;
    let kv = |at: usize| plate.substations[at].kv;
    let buses = (0..plate.substations.len()).map(
        |at| json!({ "name": format!("sub_{at}"), "vn_kv": kv(at), "type": "b", "zone": null }),
    );
    let lines = plate.lines.iter().zip(&grid.line_names).map(|(line, name)| {
        json!({
            "name": name, "std_type": null, "from_bus": line.ends[0], "to_bus": line.ends[1],
            "length_km": 1.0, "r_ohm_per_km": line.r_ohm, "x_ohm_per_km": line.x_ohm,
            "c_nf_per_km": line.c_nf, "g_us_per_km": line.g_us, "max_i_ka": line.limit_a / 1000.0,
            "df": 1.0, "parallel": 1, "type": "ol",
        })
    });
    let transformers = plate.transformers.iter().zip(&grid.line_names[plate.lines.len()..]);
    let transformers = transformers.map(|(unit, name)| {
        // Not every backend takes a rated voltage that differs from the bus's, so that is a tap.
        // It has no range, which lightsim2grid cannot work out without a resistance.
        let tap = unit.winding_kv[0] / kv(unit.ends[0]) - 1.0;
        json!({
            "name": name, "std_type": null, "hv_bus": unit.ends[0], "lv_bus": unit.ends[1],
            "sn_mva": unit.mva, "vn_hv_kv": kv(unit.ends[0]), "vn_lv_kv": unit.winding_kv[1],
            "vk_percent": unit.impedance_percent, "vkr_percent": unit.resistance_percent,
            "pfe_kw": unit.iron_loss_kw, "i0_percent": unit.magnetising_percent,
            "shift_degree": 0.0, "tap_side": "hv", "tap_neutral": 0, "tap_min": null, "tap_max": null,
            "tap_step_percent": 100.0 * tap.abs(), "tap_step_degree": 0.0,
            "tap_pos": tap.signum() as i64, "tap_phase_shifter": false, "parallel": 1, "df": 1.0,
        })
    });
    let generators = plate.generators.iter().zip(&grid.generator_names).map(|(unit, name)| {
        let [low, high] = unit.mvar_range.unwrap_or([-9999.0, 9999.0]);
        json!({
            "name": name, "bus": unit.substation, "p_mw": unit.mw, "sn_mva": unit.max_mw,
            "vm_pu": unit.kv / kv(unit.substation), "min_q_mvar": low, "max_q_mvar": high,
            "scaling": 1.0, "slack": unit.slack, "slack_weight": f64::from(unit.slack), "type": null,
        })
    });
    let loads = plate.loads.iter().zip(&grid.load_names).map(|(load, name)| {
        json!({
            "name": name, "bus": load.substation, "p_mw": load.mw, "q_mvar": load.mvar,
            "const_z_percent": 0.0, "const_i_percent": 0.0, "sn_mva": null, "scaling": 1.0, "type": null,
        })
    });
    let shunts = plate.shunts.iter().map(|shunt| {
        json!({
            "name": null, "bus": shunt.substation, "p_mw": shunt.mw, "q_mvar": shunt.mvar,
            "vn_kv": kv(shunt.substation), "step": 1, "max_step": 1,
        })
    });
    let mut net = json!({ "version": "2.8.0", "name": "", "f_hz": plate.frequency_hz, "sn_mva": plate.base_mva });
    let tables: [(&str, Vec<Value>); 6] = [
        ("bus", buses.collect()),
        ("line", lines.collect()),
        ("trafo", transformers.collect()),
        ("gen", generators.collect()),
        ("load", loads.collect()),
        ("shunt", shunts.collect()),
    ];
    for (name, rows) in tables.into_iter().filter(|table| !table.1.is_empty()) {
        net[name] = data_frame(rows);
    }
    json!({ "_module": "pandapower.auxiliary", "_class": "pandapowerNet", "_object": net })
}

/// A table of objects with the same keys, all in service, as pandas stores it.
fn data_frame(mut rows: Vec<Value>) -> Value {
    rows.iter_mut().for_each(|row| row["in_service"] = true.into());
    let rows: Vec<_> = rows.iter().filter_map(Value::as_object).collect();
    let dtype = |cell: &Value| match cell {
        Value::Bool(_) => "bool",
        Value::Number(number) if number.is_f64() => "float64",
        Value::Number(_) => "int64",
        _ => "object",
    };
    let dtypes: Map<_, _> =
        rows[0].iter().map(|(key, cell)| (key.clone(), dtype(cell).into())).collect();
    let table = json!({
        "columns": rows[0].keys().collect::<Vec<_>>(),
        "index": (0..rows.len()).collect::<Vec<_>>(),
        "data": rows.iter().map(|row| row.values().collect()).collect::<Vec<Vec<_>>>(),
    });
    json!({
        "_module": "pandas.core.frame", "_class": "DataFrame", "_object": table.to_string(),
        "orient": "split", "dtype": dtypes,
    })
}

fn write_chronic(grid: &Grid, chronic: &Chronic, folder: &Path) -> Result<()> {
    let (start, minutes) = (chronic.start, chronic.interval_minutes);
    let date = format!("{}-{:02}-{:02}", start.year(), start.month(), start.day());
    put(
        &folder.join("start_datetime.info"),
        format!("{date} {:02}:{:02}\n", start.hour(), start.minute()),
    )?;
    put(&folder.join("time_interval.info"), format!("{:02}:{:02}\n", minutes / 60, minutes % 60))?;
    for (at, stem) in STEMS.iter().enumerate() {
        let names = if at < 2 { &grid.load_names } else { &grid.generator_names };
        let forecast = chronic.forecast[at].as_ref().map(|series| ("_forecasted", series));
        for (ending, series) in [("", &chronic.actual[at])].into_iter().chain(forecast) {
            let cell = |row, column: usize| series.row(row)[column];
            write_series(
                &folder.join(format!("{stem}{ending}.csv.bz2")),
                names,
                chronic.rows,
                &cell,
            )?;
        }
    }
    if chronic.maintenance != *Outages::NONE {
        let cell = |row, line| chronic.maintenance.present(row).any(|out| out.0 == line).into();
        write_series(&folder.join("maintenance.csv.bz2"), &grid.line_names, chronic.rows, &cell)?;
    }
    Ok(())
}

fn write_series(
    path: &Path,
    names: &[String],
    rows: usize,
    cell: &dyn Fn(usize, usize) -> f32,
) -> Result<()> {
    let mut text = names.join(";");
    for row in 0..rows {
        for column in 0..names.len() {
            let separator = if column == 0 { '\n' } else { ';' };
            write!(text, "{separator}{:?}", cell(row, column))
                .expect("writing to a string cannot fail");
        }
    }
    text.push('\n');
    let mut packer = BzEncoder::new(Vec::new(), Compression::fast());
    let packed = packer.write_all(text.as_bytes()).and_then(|()| packer.finish());
    put(path, packed.map_err(|cause| Error::writing(path, cause))?)
}
