//! From rows of prices to one price for every hour.

use rlgrid_core::Result;
use rlgrid_tables::Time;

use super::file::Reading;
use super::instants::Quote;
use super::{Series, mean};
use crate::{HOUR, MAX_HOURS};

const HOW_TO_FILL: &str = "correct the file, or set `env.fill_gaps=true` to interpolate";

/// Rows with no dates, each taken for an hour.
pub(super) fn undated(rows: &[Quote], reading: &mut Reading) -> Result<Series> {
    let gap = rows.iter().find(|row| row.price.is_none());
    if let Some(row) = gap.filter(|_| !reading.source.fill_gaps) {
        return Err(reading.text.error(row.line, format!("the price is missing; {HOW_TO_FILL}")));
    }
    reading.note("the rows have no dates, so they are taken for hours from a Monday at 00:00");
    let values = interpolate(rows.iter().map(|row| row.price).collect(), reading)?;
    Ok(Series { values, ..Series::default() })
}

/// Rows in order of time, averaged over each hour of their clock.
pub(super) fn hourly(
    mut quotes: Vec<Quote>,
    has_offsets: bool,
    reading: &mut Reading,
) -> Result<Series> {
    drop_repeats(&mut quotes, reading)?;
    while quotes.pop_if(|quote| quote.price.is_none()).is_some() {
        reading.skipped.add("rows at the end with no price yet");
    }
    let hour = |quote: &Quote| (quote.instant() - quote.clock.rem_euclid(HOUR)).div_euclid(HOUR);
    let hours: Vec<&[Quote]> = quotes.chunk_by(|a, b| hour(a) == hour(b)).collect();
    let (mut prices, mut clock, mut offsets) = (Vec::new(), Vec::new(), Vec::new());
    let mut next_hour = None;
    for (at, rows) in hours.iter().enumerate() {
        let whole = rows.len() >= rows_expected(&hours, at);
        if !whole && (at == 0 || at + 1 == hours.len()) {
            rows.iter()
                .for_each(|_| reading.skipped.add("rows of an incomplete first or last hour"));
            continue;
        }
        let first = &rows[0];
        let missed = next_hour.map_or(0, |next| i64::max(hour(first) - next, 0));
        next_hour = Some(hour(first) + 1);
        let known: Vec<f64> = rows.iter().filter_map(|quote| quote.price).collect();
        if !reading.source.fill_gaps {
            refuse_gap(rows, missed, whole, reading)?;
        } else if !known.is_empty() && (!whole || known.len() < rows.len()) {
            reading.skipped.add("gaps within an hour, whose other prices stand for it");
        }
        if prices.len() + missed as usize > MAX_HOURS {
            let limit = format!("the dates span more than the limit of {MAX_HOURS} hours");
            return Err(reading.text.error(first.line, limit));
        }
        let price = match known.len() {
            0 => None,
            count if whole && count == rows.len() => Some(mean_over_time(rows)),
            _ => Some(mean(&known)),
        };
        prices.extend((0..missed).map(|_| None).chain([price]));
        offsets.resize(if has_offsets { prices.len() } else { 0 }, first.offset.unwrap_or(0));
        clock.extend((-missed..=0).map(|before| first.clock.div_euclid(HOUR) + before));
    }
    Ok(Series { values: interpolate(prices, reading)?, clock, offsets, currency: None })
}

/// The mean of a whole hour's prices, each for as long as it holds.
fn mean_over_time(rows: &[Quote]) -> f64 {
    let ends = rows[1..].iter().map(Quote::instant).chain([rows[0].instant() + HOUR]);
    let share = |row: &Quote, end: i64| (end - row.instant()) as f64 / HOUR as f64;
    rows.iter().zip(ends).map(|(row, end)| share(row, end) * row.price.unwrap_or_default()).sum()
}

fn drop_repeats(quotes: &mut Vec<Quote>, reading: &mut Reading) -> Result<()> {
    let mut conflict = None;
    quotes.dedup_by(|later, kept| {
        let repeated = later.instant() == kept.instant();
        if repeated {
            reading.skipped.add("repeated rows");
            if later.price.zip(kept.price).is_some_and(|(a, b)| a != b) {
                conflict.get_or_insert((*later, kept.line));
            }
            kept.price = kept.price.or(later.price);
        }
        repeated
    });
    conflict.map_or(Ok(()), |(quote, other_line)| {
        reading.conflict = Some([other_line, quote.line]);
        let time = Time::from_clock_seconds(quote.clock);
        let cause =
            format!("{time} has another price on line {other_line}; keep one row for each time");
        Err(reading.text.error(quote.line, cause))
    })
}

/// How many rows an hour should have, judged by their spacing and by the hours beside it. A file
/// may change from hours to quarter-hours.
fn rows_expected(hours: &[&[Quote]], at: usize) -> usize {
    let by_spacing = |rows: &[Quote]| {
        let mut spacings: Vec<i64> =
            rows.windows(2).map(|p| p[1].instant() - p[0].instant()).collect();
        spacings.sort_unstable();
        let median = spacings.get(spacings.len().saturating_sub(1) / 2);
        (HOUR / median.unwrap_or(&HOUR)) as usize
    };
    let on_the_hour = hours[at][0].clock.rem_euclid(HOUR) == 0;
    let before = at.checked_sub(1).map(|at| by_spacing(hours[at])).or(on_the_hour.then_some(1));
    let beside = before.into_iter().chain(hours.get(at + 1).map(|after| by_spacing(after))).min();
    by_spacing(hours[at]).max(beside.unwrap_or(1))
}

fn refuse_gap(rows: &[Quote], missed: i64, whole: bool, reading: &Reading) -> Result<()> {
    let empty = rows.iter().find(|quote| quote.price.is_none());
    let quote = empty.filter(|_| missed == 0).unwrap_or(&rows[0]);
    let time = Time::from_clock_seconds(quote.clock);
    let gap = match (missed, empty) {
        (1.., _) => format!("there is a gap of {missed} h before {time}"),
        (_, Some(_)) => format!("the price for {time} is missing"),
        _ if !whole => format!("the hour of {time} has a gap"),
        _ => return Ok(()),
    };
    Err(reading.text.error(quote.line, format!("{gap}; {HOW_TO_FILL}")))
}

/// Fills gaps with straight lines, and at either end with the nearest price.
fn interpolate(prices: Vec<Option<f64>>, reading: &mut Reading) -> Result<Vec<f64>> {
    let mut filled: Vec<f64> = Vec::with_capacity(prices.len());
    for (at, price) in prices.iter().enumerate().filter_map(|(at, price)| Some((at, (*price)?))) {
        let (from, steps) = (filled.last().copied().unwrap_or(price), at + 1 - filled.len());
        filled.extend((1..steps).map(|step| from + (price - from) * step as f64 / steps as f64));
        filled.push(price);
    }
    let last = *filled.last().ok_or_else(|| reading.no_prices())?;
    filled.resize(prices.len(), last);
    if let gaps @ 1.. = prices.iter().filter(|price| price.is_none()).count() {
        reading.warn(format!("interpolated {gaps} missing hours"));
    }
    Ok(filled)
}
