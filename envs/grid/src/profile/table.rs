//! Reads a power profile from a table of times and powers.

use std::path::Path;

use rlgrid_core::{Result, require};
use rlgrid_tables::{Column, Heading, Table, Text};

use super::{Clock, MAX_ROWS, Measured, Points, peak};
use crate::settings::{MAX_KW, ProfileSettings};
use crate::units::{self, unit_of};

/// Its seconds must fit in 32 bits.
const MAX_YEARS: f64 = 100.0;
const TIME: &str = "seconds|second|time_s|t_s|time_ms|t_ms|\
     minutes|minute|time_min|hours|hour|time_h|time|t|timestamp|datetime";
const POWER: &str = "kw|power_kw|power|p_kw|mw|power_mw|power_w";

/// At least two points in kW, and their clock. The `remedy` is for a power column that is in doubt.
pub(crate) fn read_points(
    path: &Path,
    column: Option<&str>,
    remedy: &str,
    rows_left: &mut usize,
) -> Result<(Points, Clock)> {
    let text = Text::read(path)?;
    // Split at spaces, `PV (kW)` would give a false column `(kW)`.
    let is_power = |heading: &Heading| {
        heading.is(column.unwrap_or(POWER)) && !heading.name().starts_with(['(', '['])
    };
    let table = text.table_by(|headings| {
        let has_time = headings.len() > 1 && headings.iter().any(|heading| heading.is(TIME));
        usize::from(has_time) + usize::from(headings.iter().any(is_power))
    })?;
    let time = table.column(TIME)?;
    let power = match column {
        Some(name) => table.column(name)?,
        None => power_column(&table, time, remedy)?,
    };
    let (to_seconds, to_kw) =
        (unit_of(&table, time, units::SECONDS)?, unit_of(&table, power, units::KW)?);

    let (mut rows, mut clock) = (Vec::new(), None);
    for row in table.rows() {
        let row = row?;
        let over = || row.error(format!("the profiles are over the limit of {MAX_ROWS} rows"));
        *rows_left = rows_left.checked_sub(1).ok_or_else(over)?;
        let is_dated = clock.map_or(row.text(time).contains(':'), |clock| clock != Clock::Elapsed);
        let (second, own_clock) = if is_dated {
            let moment = row.time(time)?;
            let second = moment.clock_seconds() - moment.offset_seconds().unwrap_or(0);
            (second as f64, moment.offset_seconds().map_or(Clock::Local, |_| Clock::Utc))
        } else {
            (row.number(time)? * to_seconds, Clock::Elapsed)
        };
        if *clock.get_or_insert(own_clock) != own_clock {
            return Err(row.error("only some of the times have an offset from UTC"));
        }
        let kw = row.number(power)? * to_kw;
        if !(0.0..=MAX_KW).contains(&kw) {
            return Err(row.cell_error(power, format!("is not from 0 to {MAX_KW} kW")));
        }
        rows.push((second, kw, row.line()));
    }
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    if let Some([first, again]) = rows.array_windows().find(|[a, b]| a.0 == b.0) {
        return Err(text.error(again.2, format!("line {} has the same time", first.2)));
    }
    require!(rows.len() >= 2, "{} needs at least two rows", path.display());
    Ok((rows.iter().map(|row| (row.0, row.1)).collect(), clock.unwrap_or(Clock::Elapsed)))
}

/// A profile that covers at least an episode of `seconds`.
pub(super) fn read(
    path: &Path,
    settings: &ProfileSettings,
    seconds: u32,
    rows_left: &mut usize,
) -> Result<Measured> {
    let remedy = "call it `kw`, or name it in `column`";
    let (mut points, clock) = read_points(path, settings.column.as_deref(), remedy, rows_left)?;
    let origin = if clock == Clock::Elapsed { 0.0 } else { points[0].0 };
    let since_origin = |at: usize| points[at].0 - origin;
    let (first, last) = (since_origin(0), since_origin(points.len() - 1));
    // The last sample may stand for its own interval, as in a table with a row for each minute.
    let held_until = last + (last - since_origin(points.len() - 2));
    require!(
        first <= 0.0 && held_until >= f64::from(seconds - 1),
        "{} covers seconds {first} to {last}, but an episode runs from 0 to {}",
        path.display(),
        seconds - 1
    );
    require!(
        held_until <= MAX_YEARS * 365.25 * 86_400.0,
        "{} is over the limit of {MAX_YEARS} years",
        path.display()
    );
    if let Some(peak_kw) = settings.peak_kw {
        let peak = peak(&points);
        require!(peak > 0.0, "{} is 0 throughout, so `peak_kw` cannot rescale it", path.display());
        points.iter_mut().for_each(|point| point.1 *= peak_kw / peak);
    }
    Ok(Measured {
        file: path.to_owned(),
        clock,
        points,
        span: [origin as i64, (origin + held_until).round() as i64],
        is_long: last.round() > f64::from(seconds),
        origin: origin as i64,
    })
}

/// The column that is named as power, or else the only one besides the time.
fn power_column(table: &Table, time: Column, remedy: &str) -> Result<Column> {
    if let Some(named) = table.find(POWER)? {
        return Ok(named);
    }
    let mut others =
        table.columns().filter(|(column, heading)| *column != time && !heading.name().is_empty());
    match (others.next(), others.next()) {
        (Some((only, _)), None) => Ok(only),
        _ => Err(table.error(format!("it is not clear which column is the power; {remedy}"))),
    }
}
