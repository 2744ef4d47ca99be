//! Reads `prods_charac.csv` and `storage_units_charac.csv`.

use std::path::Path;

use rlgrid_core::{Error, Result, require};
use rlgrid_tables::{Column, Row, Table, Text};

use super::MAX_SMALL_MIB;
use crate::nameplate::Nameplate;

/// Gives the generators their kinds, costs and ramps, if the file is there.
pub(super) fn read_generators(path: &Path, plate: &mut Nameplate) -> Result<()> {
    if !path.exists() {
        return Ok(());
    }
    let text = Text::read_at_most(path, MAX_SMALL_MIB)?;
    let table = text.table(&["name", "Pmax", "marginal_cost"])?;
    let (max_mw, cost) = (table.column("Pmax")?, table.column("marginal_cost")?);
    let (source, min_mw) = (table.find("type")?, table.find("Pmin")?);
    let (up, down) = (table.find("max_ramp_up")?, table.find("max_ramp_down")?);
    plate.has_costs = true;
    plate.has_ramps = [source, min_mw, up, down].iter().all(Option::is_some);
    each_row(&table, path, "generator", &plate.generator_names(), |id, row| {
        let unit = &mut plate.generators[id];
        (unit.max_mw, unit.marginal_cost) = (amount(row, max_mw)?, amount(row, cost)?);
        unit.min_mw = amount_or(row, min_mw, 0.0)?;
        (unit.ramp_up, unit.ramp_down) = (amount_or(row, up, 0.0)?, amount_or(row, down, 0.0)?);
        unit.source = source.map_or("", |source| row.text(source)).to_owned();
        require!(unit.ramp_up.min(unit.ramp_down) >= 0.0, "{}", row.error("a ramp is negative"));
        require!(unit.min_mw <= unit.max_mw, "{}", row.error("Pmin is above Pmax"));
        Ok(())
    })
}

pub(super) fn read_storage(path: &Path, plate: &mut Nameplate) -> Result<()> {
    if plate.storage.is_empty() {
        return Ok(());
    }
    let text = Text::read_at_most(path, MAX_SMALL_MIB)?;
    let table = text.table(&["name", "Emax", "Emin", "max_p_prod", "max_p_absorb"])?;
    let (most, least) = (table.column("Emax")?, table.column("Emin")?);
    let (out, into) = (table.column("max_p_prod")?, table.column("max_p_absorb")?);
    let (loss, charging) = (table.find("power_loss")?, table.find("charging_efficiency")?);
    let discharging = table.find("discharging_efficiency")?;
    each_row(&table, path, "storage unit", &plate.storage_names(), |id, row| {
        let unit = &mut plate.storage[id];
        (unit.min_mwh, unit.max_mwh) = (amount(row, least)?, amount(row, most)?);
        (unit.max_discharge_mw, unit.max_charge_mw) = (amount(row, out)?, amount(row, into)?);
        unit.loss_mw = amount_or(row, loss, 0.0)?;
        unit.charging_efficiency = amount_or(row, charging, 1.0)?;
        unit.discharging_efficiency = amount_or(row, discharging, 1.0)?;
        let amounts = [unit.min_mwh, unit.max_discharge_mw, unit.max_charge_mw, unit.loss_mw];
        require!(
            amounts.iter().all(|&amount| amount >= 0.0),
            "{}",
            row.error("an amount is negative")
        );
        require!(unit.min_mwh <= unit.max_mwh, "{}", row.error("Emin is above Emax"));
        let efficiencies = [unit.charging_efficiency, unit.discharging_efficiency];
        let is_share = efficiencies.iter().all(|share| (1e-6..=1.0).contains(share));
        require!(is_share, "{}", row.error("an efficiency must be above 0 and at most 1"));
        Ok(())
    })
}

/// Reads the row of each name. A grid cut from a larger one keeps the larger one's other rows.
fn each_row(
    table: &Table,
    path: &Path,
    kind: &str,
    names: &[String],
    mut read: impl FnMut(usize, &Row) -> Result<()>,
) -> Result<()> {
    let (name, mut seen) = (table.column("name")?, vec![false; names.len()]);
    for row in table.rows() {
        let row = row?;
        let Some(id) = names.iter().position(|known| known == row.text(name)) else { continue };
        if std::mem::replace(&mut seen[id], true) {
            return Err(row.cell_error(name, "is listed twice"));
        }
        read(id, &row)?;
    }
    match seen.iter().position(|seen| !seen) {
        Some(id) => Err(Error::reading(path, format!("it has no row for {kind} `{}`", names[id]))),
        None => Ok(()),
    }
}

fn amount(row: &Row, column: Column) -> Result<f64> {
    match row.number(column)? {
        amount @ -1e9..=1e9 => Ok(amount),
        _ => Err(row.cell_error(column, "is beyond the limit of 1e9")),
    }
}

fn amount_or(row: &Row, column: Option<Column>, default: f64) -> Result<f64> {
    column
        .filter(|&column| !row.is_missing(column))
        .map_or(Ok(default), |column| amount(row, column))
}
