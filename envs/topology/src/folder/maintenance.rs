//! Reads `maintenance_meta.json`, which describes random maintenance.

use std::path::Path;

use rlgrid_core::{Error, Result, require};
use serde::Deserialize;

use super::read_object;
use crate::chronic::RandomMaintenance;
use crate::grid::Grid;

#[derive(Deserialize)]
struct Meta {
    maintenance_starting_hour: u32,
    maintenance_ending_hour: u32,
    line_to_maintenance: Vec<String>,
    daily_proba_per_month_maintenance: [f64; 12],
    max_daily_number_per_month_maintenance: [usize; 12],
    maintenance_day_of_week: Option<Vec<u32>>,
}

pub(super) fn read(path: &Path, grid: &Grid) -> Result<RandomMaintenance> {
    let meta = rlgrid_core::settings::parse("", &read_object(path)?.into());
    meta.and_then(|meta| resolve(meta, grid)).map_err(|error| error.context(path.display()))
}

fn resolve(meta: Meta, grid: &Grid) -> Result<RandomMaintenance> {
    let (hours, chance) = (
        meta.maintenance_starting_hour..meta.maintenance_ending_hour,
        meta.daily_proba_per_month_maintenance,
    );
    require!(
        hours.start <= hours.end && hours.end <= 24,
        "the maintenance hours must lie in order within a day"
    );
    require!(
        chance.iter().all(|p| (0.0..=1.0).contains(p)),
        "a probability is not between 0 and 1"
    );
    let line = |name: &String| {
        let id = grid.line_names.iter().position(|known| known == name);
        id.ok_or_else(|| Error::unknown("line", name, &grid.line_names))
    };
    let mut lines: Vec<usize> = meta.line_to_maintenance.iter().map(line).collect::<Result<_>>()?;
    lines.sort_unstable();
    lines.dedup();
    let weekdays = meta.maintenance_day_of_week.unwrap_or_else(|| (0..5).collect());
    Ok(RandomMaintenance {
        lines,
        hours,
        chance,
        most: meta.max_daily_number_per_month_maintenance,
        weekdays,
    })
}
