//! Reads a power profile from a table of times and powers.

use std::path::Path;

use rlgrid_core::{Result, require};
use rlgrid_tables::{Column, Heading, Table, Text};

use crate::settings::{MOST_KW, ProfileSettings};
use crate::units::{self, unit_of};

const TIME: &str =
    "seconds|second|time_s|t_s|minutes|minute|time_min|hours|hour|time_h|time|t|timestamp|datetime";
const POWER: &str = "kw|power_kw|power|p_kw|mw|power_mw|power_w";

/// Points `(second, kW per phase)`, in order, that cover an episode of `seconds`.
pub(super) fn read(
    path: &Path,
    settings: &ProfileSettings,
    seconds: u32,
) -> Result<Vec<(f64, f64)>> {
    let text = Text::read(path)?;
    // Split at spaces, `PV (kW)` would give a false column `(kW)`.
    let is_power = |heading: &Heading| {
        heading.is(settings.column.as_deref().unwrap_or(POWER))
            && !heading.name().starts_with(['(', '['])
    };
    let table = text.table_by(|headings| {
        let has_time = headings.len() > 1 && headings.iter().any(|heading| heading.is(TIME));
        usize::from(has_time) + usize::from(headings.iter().any(is_power))
    })?;
    let time = table.column(TIME)?;
    let power = match &settings.column {
        Some(name) => table.column(name)?,
        None => power_column(&table, time)?,
    };
    let (to_seconds, to_kw) =
        (unit_of(&table, time, units::SECONDS)?, unit_of(&table, power, units::KW)?);

    let (mut rows, mut dated) = (Vec::new(), None);
    for row in table.rows() {
        let row = row?;
        let second = if *dated.get_or_insert_with(|| row.text(time).contains(':')) {
            let moment = row.time(time)?;
            (moment.clock_seconds() - moment.offset_seconds().unwrap_or(0)) as f64
        } else {
            row.number(time)? * to_seconds
        };
        let kw = row.number(power)? * to_kw;
        if !(0.0..=MOST_KW).contains(&kw) {
            return Err(row.cell_error(power, format!("is not from 0 to {MOST_KW} kW")));
        }
        rows.push((second, kw, row.line()));
    }
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    if let Some([first, again]) = rows.array_windows().find(|[a, b]| a.0 == b.0) {
        return Err(text.error(again.2, format!("line {} has the same time", first.2)));
    }
    require!(rows.len() >= 2, "{} needs at least two rows", path.display());

    let origin = if dated == Some(true) { rows[0].0 } else { 0.0 };
    let mut points: Vec<(f64, f64)> = rows.iter().map(|row| (row.0 - origin, row.1)).collect();
    let (first, last) = (points[0].0, points[points.len() - 1].0);
    // The last sample may stand for its own interval, as in a table with a row for each minute.
    let held_until = last + (last - points[points.len() - 2].0);
    require!(
        first <= 0.0 && held_until >= f64::from(seconds - 1),
        "{} covers seconds {first} to {last}, but an episode runs from 0 to {}",
        path.display(),
        seconds - 1
    );
    if let Some(peak_kw) = settings.peak_kw {
        let peak = points.iter().map(|point| point.1).fold(0.0, f64::max);
        require!(peak > 0.0, "{} is 0 throughout, so `peak_kw` cannot rescale it", path.display());
        points.iter_mut().for_each(|point| point.1 *= peak_kw / peak);
    }
    Ok(points)
}

/// The column that is named as power, or else the only one besides the time.
fn power_column(table: &Table, time: Column) -> Result<Column> {
    if let Some(named) = table.find(POWER)? {
        return Ok(named);
    }
    let mut others =
        table.columns().filter(|(column, heading)| *column != time && !heading.name().is_empty());
    match (others.next(), others.next()) {
        (Some((only, _)), None) => Ok(only),
        _ => Err(table.error("call the power column `kw`, or name it in `column`")),
    }
}
