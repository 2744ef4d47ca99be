//! Reads `grid.json`: a pandapower network, whose tables are JSON inside JSON strings.

use std::fmt::Display;

use num_complex::Complex64;
use rlgrid_core::{Error, Result, require};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::nameplate::{
    Generator, Line, Load, Nameplate, Physics, Shunt, Storage, Substation, Transformer,
};

/// Equipment that would change the power flow, if it is in service.
const UNMODELLED_TABLES: [&str; 18] = [
    "trafo3w",
    "impedance",
    "dcline",
    "ward",
    "xward",
    "motor",
    "asymmetric_load",
    "asymmetric_sgen",
    "svc",
    "tcsc",
    "ssc",
    "vsc",
    "vsc_stacked",
    "vsc_bipolar",
    "bus_dc",
    "line_dc",
    "source_dc",
    "load_dc",
];

/// Columns that are modelled only if they are empty or have this value.
const NEUTRAL_COLUMNS: [(&str, f64); 13] = [
    ("scaling", 1.0),
    ("const_z_percent", 0.0),
    ("const_i_percent", 0.0),
    ("const_z_p_percent", 0.0),
    ("const_i_p_percent", 0.0),
    ("const_z_q_percent", 0.0),
    ("const_i_q_percent", 0.0),
    ("tap_dependent_impedance", 0.0),
    ("tap_dependency_table", 0.0),
    ("tap2_dependency_table", 0.0),
    ("step_dependency_table", 0.0),
    ("leakage_resistance_ratio_hv", 0.5),
    ("leakage_reactance_ratio_hv", 0.5),
];

pub(super) fn read(root: &Value, physics: Physics) -> Result<Nameplate> {
    let net = root["_object"]
        .as_object()
        .ok_or_else(|| Error::input("it is not a pandapower network"))?;
    refuse_unmodelled(net)?;
    let scalar = |key: &str| {
        let value = net.get(key).and_then(Value::as_f64).filter(|value| *value > 0.0);
        value.ok_or_else(|| Error::input(format!("`{key}` must be a positive number")))
    };
    let substations = substations(&Table::read(net, "bus")?)?;
    let buses = &substations[..];
    let injection = |row: &Row, scale: f64| {
        let (mw, mvar) =
            (row.number_or("p_mw", 0.0)? * scale, row.number_or("q_mvar", 0.0)? * scale);
        Ok(Load { name: row.name(), substation: row.bus("bus", buses)?, mw, mvar })
    };
    let fixed = Table::read(net, "sgen")?;
    let fixed = fixed.rows().filter(Row::is_in_service);
    Ok(Nameplate {
        base_mva: scalar("sn_mva")?,
        frequency_hz: scalar("f_hz")?,
        lines: Table::read(net, "line")?.each(|row| line(row, buses))?,
        transformers: Table::read(net, "trafo")?.each(|row| transformer(row, buses, physics))?,
        generators: generators(net, buses, physics)?,
        loads: Table::read(net, "load")?.each(|row| injection(row, 1.0))?,
        static_generators: fixed
            .map(|row| injection(&row, row.number_or("scaling", 1.0)?))
            .collect::<Result<_>>()?,
        shunts: Table::read(net, "shunt")?.each(|row| shunt(row, buses))?,
        storage: Table::read(net, "storage")?.each(|row| {
            require!(
                row.number_or("q_mvar", 0.0)? == 0.0,
                "{}",
                row.error("q_mvar", "only 0 is modelled")
            );
            Ok(Storage {
                name: row.name(),
                substation: row.bus("bus", buses)?,
                ..Storage::default()
            })
        })?,
        substations,
        physics,
        ..Nameplate::default()
    })
}

fn refuse_unmodelled(net: &Map<String, Value>) -> Result<()> {
    for name in UNMODELLED_TABLES {
        let count = Table::read(net, name)?.rows().filter(Row::is_in_service).count();
        require!(count == 0, "table `{name}` has {count} rows, but such equipment is not modelled");
    }
    // A closed switch at a branch, and an open one between buses, change nothing.
    for row in Table::read(net, "switch")?.rows() {
        let acts = (row.number_or("closed", 1.0)? != 0.0) == (row.cell("et") == "b");
        require!(
            !acts,
            "{}",
            row.error("closed", "a switch that joins buses or opens a branch is not modelled")
        );
    }
    let options = net.get("user_pf_options").and_then(Value::as_object);
    match options.and_then(|options| options.keys().next()) {
        Some(option) => {
            Err(Error::input(format!("`user_pf_options` sets `{option}`, which is not modelled")))
        }
        None => Ok(()),
    }
}

/// Unless a generator is the slack, Grid2Op makes one more of the external grid.
fn generators(
    net: &Map<String, Value>,
    buses: &[Substation],
    physics: Physics,
) -> Result<Vec<Generator>> {
    let mut generators = Table::read(net, "gen")?.each(|row| generator(row, buses))?;
    for row in Table::read(net, "ext_grid")?.rows().filter(Row::is_in_service) {
        let external = Generator { slack: true, ..generator(&row, buses)? };
        let is_beside = |unit: &Generator| unit.substation == external.substation;
        match generators.iter().find(|unit| unit.slack) {
            // lightsim2grid drops it, where pandapower would share the slack's power with it.
            Some(slack) if is_beside(slack) && physics == Physics::Lightsim2grid => {}
            Some(_) => return Err(row.error("in_service", "a second slack is not modelled")),
            None if generators.iter().any(is_beside) => {
                return Err(
                    row.error("bus", "a generator is there too; mark that one as the slack")
                );
            }
            None => {
                generators.push(external);
                // The new one has no name, and names count only if every row has one.
                generators.iter_mut().for_each(|unit| unit.name = None);
            }
        }
    }
    Ok(generators)
}

/// Other tables name a bus by its label in `index`, which need not be its row.
fn substations(table: &Table) -> Result<Vec<Substation>> {
    let voltages = table.each(|row| row.positive("vn_kv"))?;
    let mut labelled: Vec<_> = table.index.iter().map(Value::as_u64).zip(voltages).collect();
    labelled.sort_by_key(|bus| bus.0);
    require!(
        labelled.iter().map(|bus| bus.0).eq((0..table.data.len() as u64).map(Some)),
        "the index of table `bus` must hold the numbers from 0, each once"
    );
    Ok(labelled.into_iter().map(|(_, kv)| Substation { kv, place: None }).collect())
}

fn line(row: &Row, buses: &[Substation]) -> Result<Line> {
    let (km, parallel) = (row.positive("length_km")?, row.number_or("parallel", 1.0)?);
    Ok(Line {
        name: row.name(),
        ends: [row.bus("from_bus", buses)?, row.bus("to_bus", buses)?],
        r_ohm: row.number("r_ohm_per_km")? * km / parallel,
        x_ohm: row.number("x_ohm_per_km")? * km / parallel,
        c_nf: row.number_or("c_nf_per_km", 0.0)? * km * parallel,
        g_us: row.number_or("g_us_per_km", 0.0)? * km * parallel,
        limit_a: 1000.0 * row.number_or("max_i_ka", f64::NAN)?,
        starts_open: !row.is_in_service(),
    })
}

fn transformer(row: &Row, buses: &[Substation], physics: Physics) -> Result<Transformer> {
    let (mva, parallel) = (row.positive("sn_mva")?, row.number_or("parallel", 1.0)?);
    let mut winding_kv = [row.positive("vn_hv_kv")?, row.positive("vn_lv_kv")?];
    let limit_a = 1000.0 * mva / (3f64.sqrt() * winding_kv[0]);
    let mut shift_degrees = row.number_or("shift_degree", 0.0)?;
    for (side, factor) in
        [tap(row, "tap", physics)?, tap(row, "tap2", physics)?].into_iter().flatten()
    {
        winding_kv[side] *= factor.norm();
        shift_degrees += [1.0, -1.0][side] * factor.arg().to_degrees();
    }
    Ok(Transformer {
        name: row.name(),
        ends: [row.bus("hv_bus", buses)?, row.bus("lv_bus", buses)?],
        mva: mva * parallel,
        winding_kv,
        impedance_percent: row.number("vk_percent")?,
        resistance_percent: row.number_or("vkr_percent", 0.0)?,
        magnetising_percent: row.number_or("i0_percent", 0.0)?,
        iron_loss_kw: row.number_or("pfe_kw", 0.0)? * parallel,
        shift_degrees,
        limit_a,
        starts_open: !row.is_in_service(),
    })
}

/// The side of the tap changer whose columns start with `prefix`, and what it multiplies that
/// side's voltage by, if it does anything.
fn tap(row: &Row, prefix: &str, physics: Physics) -> Result<Option<(usize, Complex64)>> {
    let column = |name: &str| format!("{prefix}_{name}");
    let side = ["hv", "lv"].iter().position(|side| row.cell(&column("side")) == side);
    let neutral = if physics == Physics::Lightsim2grid { 0.0 } else { f64::NAN };
    let steps =
        row.number_or(&column("pos"), f64::NAN)? - row.number_or(&column("neutral"), neutral)?;
    let Some(side) = side.filter(|_| !steps.is_nan()) else { return Ok(None) };
    let change = steps * row.number_or(&column("step_percent"), 0.0)? / 100.0;
    let angle = row.number_or(&column("step_degree"), 0.0)?.to_radians();
    // Before pandapower 3 every transformer had a tap changer, and a flag gave its kind.
    let (kind, flag) = (column("changer_type"), column("phase_shifter"));
    let is_ideal = match row.cell(&kind).as_str() {
        _ if !row.table.columns.contains(&kind) => row.number_or(&flag, 0.0)? != 0.0,
        None => return Ok(None),
        Some("Ratio" | "Symmetrical") => false,
        Some("Ideal") => true,
        Some(_) => return Err(row.error(&kind, "only Ratio, Symmetrical and Ideal are modelled")),
    };
    let factor = match is_ideal {
        false => 1.0 + Complex64::from_polar(change, angle),
        true if angle == 0.0 => Complex64::cis(2.0 * (change / 2.0).asin()),
        true if change == 0.0 => Complex64::cis(steps * angle),
        true => {
            return Err(
                row.error(&column("step_percent"), "an ideal shifter has a step in degrees too")
            );
        }
    };
    Ok(Some((side, factor)))
}

fn generator(row: &Row, buses: &[Substation]) -> Result<Generator> {
    let substation = row.bus("bus", buses)?;
    let range = row.cell("min_q_mvar").as_f64().zip(row.cell("max_q_mvar").as_f64());
    Ok(Generator {
        name: row.name(),
        substation,
        slack: row.number_or("slack", 0.0)? != 0.0,
        mw: row.number_or("p_mw", 0.0)?,
        kv: row.number_or("vm_pu", 1.0)? * buses[substation].kv,
        mvar_range: range.map(Into::into),
        ..Generator::default()
    })
}

fn shunt(row: &Row, buses: &[Substation]) -> Result<Shunt> {
    let substation = row.bus("bus", buses)?;
    let kv = buses[substation].kv;
    let scale = row.number_or("step", 1.0)? * (kv / row.number_or("vn_kv", kv)?).powi(2);
    require!(scale.is_finite(), "{}", row.error("vn_kv", "must be positive"));
    let (mw, mvar) = (row.number_or("p_mw", 0.0)? * scale, row.number("q_mvar")? * scale);
    Ok(Shunt { substation, mw, mvar, is_out: !row.is_in_service() })
}

#[derive(Default, Deserialize)]
struct Table {
    columns: Vec<String>,
    index: Vec<Value>,
    data: Vec<Vec<Value>>,
    #[serde(skip)]
    name: &'static str,
    /// Names count only if every row has one.
    #[serde(skip)]
    is_named: bool,
}

impl Table {
    /// A missing table is an empty one.
    fn read(net: &Map<String, Value>, name: &'static str) -> Result<Self> {
        const MAX_ROWS: usize = 20_000;
        let Some(frame) = net.get(name) else { return Ok(Self::default()) };
        let table = match &frame["_object"] {
            Value::String(inner) => serde_json::from_str(inner),
            other => Self::deserialize(other),
        };
        let table = Self {
            name,
            ..table.map_err(|cause| Error::input(format!("table `{name}`: {cause}")))?
        };
        require!(table.data.len() <= MAX_ROWS, "table `{name}` has over {MAX_ROWS} rows");
        let ragged = table.data.iter().position(|cells| cells.len() != table.columns.len());
        require!(
            ragged.is_none(),
            "table `{name}`, row {}: it needs a cell for each column",
            ragged.unwrap_or(0)
        );
        let is_named = table.rows().all(|row| !row.cell("name").is_null());
        Ok(Self { is_named, ..table })
    }

    fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.data.len()).map(|at| Row { table: self, at })
    }

    /// Reads every row, after refusing what is not modelled.
    fn each<T>(&self, read: impl Fn(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.rows().map(|row| row.check().and_then(|()| read(&row))).collect()
    }
}

struct Row<'a> {
    table: &'a Table,
    at: usize,
}

impl Row<'_> {
    fn cell(&self, column: &str) -> &Value {
        let found = self.table.columns.iter().position(|known| known == column);
        found.map_or(&Value::Null, |column| &self.table.data[self.at][column])
    }

    fn error(&self, column: &str, cause: impl Display) -> Error {
        let (table, row, value) = (self.table.name, self.at, self.cell(column).to_string());
        Error::input(format!("table `{table}`, row {row}: `{column}` is {value:.60}, but {cause}"))
    }

    fn is_in_service(&self) -> bool {
        !matches!(self.number("in_service"), Ok(0.0))
    }

    fn check(&self) -> Result<()> {
        require!(
            self.is_in_service() || ["line", "trafo", "shunt"].contains(&self.table.name),
            "{}",
            self.error(
                "in_service",
                "a bus, generator, load or storage unit that is out of service is not modelled"
            )
        );
        for (column, neutral) in NEUTRAL_COLUMNS {
            if self.number_or(column, neutral)? != neutral {
                return Err(self.error(column, format!("only {neutral} is modelled")));
            }
        }
        Ok(())
    }

    fn number(&self, column: &str) -> Result<f64> {
        let cell = self.cell(column);
        let number = cell.as_f64().or(cell.as_bool().map(f64::from));
        number.ok_or_else(|| self.error(column, "must be a number"))
    }

    fn number_or(&self, column: &str, default: f64) -> Result<f64> {
        if self.cell(column).is_null() { Ok(default) } else { self.number(column) }
    }

    fn positive(&self, column: &str) -> Result<f64> {
        let number = Some(self.number(column)?).filter(|number| *number > 0.0);
        number.ok_or_else(|| self.error(column, "must be positive"))
    }

    fn bus(&self, column: &str, buses: &[Substation]) -> Result<usize> {
        let number = self.number(column)?;
        let known = (0.0..buses.len() as f64).contains(&number) && number.fract() == 0.0;
        known.then_some(number as usize).ok_or_else(|| self.error(column, "there is no such bus"))
    }

    fn name(&self) -> Option<String> {
        let name = Some(self.cell("name")).filter(|_| self.table.is_named)?;
        Some(name.as_str().map_or_else(|| name.to_string(), str::to_owned))
    }
}
