//! Reads `grid.json`: a pandapower network, whose tables are JSON inside JSON strings.

use std::fmt::Display;

use rlgrid_core::{Error, Result, require};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::nameplate::{Generator, Line, Load, Nameplate, Shunt, Substation, Transformer};

/// Equipment that would change the power flow.
const UNMODELLED_TABLES: [&str; 16] = [
    "sgen",
    "switch",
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
    "bus_dc",
    "line_dc",
];

/// Columns that are modelled only if they are empty or have this value.
const NEUTRAL_COLUMNS: [(&str, f64); 15] = [
    ("scaling", 1.0),
    ("const_z_percent", 0.0),
    ("const_i_percent", 0.0),
    ("const_z_p_percent", 0.0),
    ("const_i_p_percent", 0.0),
    ("const_z_q_percent", 0.0),
    ("const_i_q_percent", 0.0),
    ("shift_degree", 0.0),
    ("tap_step_degree", 0.0),
    ("tap_phase_shifter", 0.0),
    ("tap_dependency_table", 0.0),
    ("step_dependency_table", 0.0),
    ("tap2_pos", 0.0),
    ("leakage_resistance_ratio_hv", 0.5),
    ("leakage_reactance_ratio_hv", 0.5),
];

pub(super) fn read(root: &Value) -> Result<Nameplate> {
    let net = root["_object"]
        .as_object()
        .ok_or_else(|| Error::input("it is not a pandapower network"))?;
    for name in UNMODELLED_TABLES {
        let count = Table::read(net, name)?.data.len();
        require!(count == 0, "table `{name}` has {count} rows, but such equipment is not modelled");
    }
    let scalar = |key: &str| {
        let value = net.get(key).and_then(Value::as_f64).filter(|value| *value > 0.0);
        value.ok_or_else(|| Error::input(format!("`{key}` must be a positive number")))
    };
    let substations = substations(&Table::read(net, "bus")?)?;
    let buses = &substations[..];
    let mut generators = Table::read(net, "gen")?.each(|row| generator(row, buses))?;
    // Grid2Op turns an external grid into one more generator, the slack.
    generators.extend(
        Table::read(net, "ext_grid")?
            .each(|row| Ok(Generator { slack: true, name: None, ..generator(row, buses)? }))?,
    );
    let shunts = Table::read(net, "shunt")?;
    let shunts = shunts.rows().filter(Row::is_in_service).map(|row| shunt(&row, buses));
    Ok(Nameplate {
        base_mva: scalar("sn_mva")?,
        frequency_hz: scalar("f_hz")?,
        lines: Table::read(net, "line")?.each(|row| line(row, buses))?,
        transformers: Table::read(net, "trafo")?.each(|row| transformer(row, buses))?,
        generators,
        loads: Table::read(net, "load")?.each(|row| {
            let (mw, mvar) = (row.number_or("p_mw", 0.0)?, row.number_or("q_mvar", 0.0)?);
            Ok(Load { name: row.name(), substation: row.bus("bus", buses)?, mw, mvar })
        })?,
        shunts: shunts.collect::<Result<_>>()?,
        storage: Table::read(net, "storage")?.each(|row| row.bus("bus", buses))?,
        substations,
    })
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
    })
}

fn transformer(row: &Row, buses: &[Substation]) -> Result<Transformer> {
    let (mva, parallel) = (row.positive("sn_mva")?, row.number_or("parallel", 1.0)?);
    let mut winding_kv = [row.positive("vn_hv_kv")?, row.positive("vn_lv_kv")?];
    let limit_a = 1000.0 * mva / (3f64.sqrt() * winding_kv[0]);
    if let Some(side) = ["hv", "lv"].iter().position(|side| row.cell("tap_side") == side) {
        let steps = row.number_or("tap_pos", f64::NAN)? - row.number_or("tap_neutral", f64::NAN)?;
        let change = steps * row.number_or("tap_step_percent", 0.0)? / 100.0;
        winding_kv[side] *= if change.is_nan() { 1.0 } else { 1.0 + change };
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
        limit_a,
    })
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
    row.check()?;
    let substation = row.bus("bus", buses)?;
    let kv = buses[substation].kv;
    let scale = row.number_or("step", 1.0)? * (kv / row.number_or("vn_kv", kv)?).powi(2);
    require!(scale.is_finite(), "{}", row.error("vn_kv", "must be positive"));
    let (mw, mvar) = (row.number_or("p_mw", 0.0)? * scale, row.number("q_mvar")? * scale);
    Ok(Shunt { substation, mw, mvar })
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
            self.is_in_service(),
            "{}",
            self.error("in_service", "only a shunt may be out of service")
        );
        for (column, neutral) in NEUTRAL_COLUMNS {
            if self.number_or(column, neutral)? != neutral {
                return Err(self.error(column, format!("only {neutral} is modelled")));
            }
        }
        match self.cell("tap_changer_type").as_str() {
            None | Some("Ratio") => Ok(()),
            Some(_) => Err(self.error("tap_changer_type", "only Ratio is modelled")),
        }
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
