//! From rows of prices to one price for every hour.

use rlgrid_core::Result;
use rlgrid_tables::Time;

use super::file::Reading;
use super::instants::{self, HOUR, Quote};
use super::{Series, mean};
use crate::MAX_HOURS;

const HOW_TO_FILL: &str = "correct the file, or set `env.fill_gaps=true` to interpolate";

/// Rows with no dates, each taken for an hour.
pub(super) fn undated(rows: Vec<(usize, Option<f64>)>, reading: &mut Reading) -> Result<Series> {
    let gap = rows.iter().find(|(_, price)| price.is_none());
    if let Some((line, _)) = gap.filter(|_| !reading.fill_gaps) {
        return Err(reading.text.error(*line, format!("the price is missing; {HOW_TO_FILL}")));
    }
    reading.warn("the rows have no dates, so each is taken for one hour");
    let values = interpolate(rows.into_iter().map(|(_, price)| price).collect(), reading)?;
    Ok(Series { values, ..Series::default() })
}

/// Dated rows in any order, averaged over each hour.
pub(super) fn hourly(mut quotes: Vec<Quote>, reading: &mut Reading) -> Result<Series> {
    if quotes.len() > 1 && quotes.iter().all(|quote| quote.clock == quotes[0].clock) {
        return undated(quotes.iter().map(|quote| (quote.line, quote.price)).collect(), reading);
    }
    let utc = quotes.iter().all(|quote| quote.offset == Some(0));
    instants::settle(&mut quotes, reading);
    drop_repeats(&mut quotes, reading)?;
    while quotes.pop_if(|quote| quote.price.is_none()).is_some() {
        reading.skipped.add("rows at the end with no price yet");
    }
    let hour = |quote: &Quote| quote.instant().div_euclid(HOUR);
    let hours: Vec<&[Quote]> = quotes.chunk_by(|a, b| hour(a) == hour(b)).collect();
    let (mut prices, mut clock) = (Vec::new(), Vec::<i64>::new());
    let mut next_hour = None;
    for (at, rows) in hours.iter().enumerate() {
        let whole = rows.len() >= rows_expected(&hours, at);
        if !whole && (at == 0 || at + 1 == hours.len()) {
            rows.iter()
                .for_each(|_| reading.skipped.add("rows of an incomplete first or last hour"));
            continue;
        }
        let first = &rows[0];
        let missed = next_hour.map_or(0, |next| hour(first) - next);
        next_hour = Some(hour(first) + 1);
        let known: Vec<f64> = rows.iter().filter_map(|quote| quote.price).collect();
        if !reading.fill_gaps {
            refuse_gap(rows, missed, whole, reading)?;
        } else if !known.is_empty() && (!whole || known.len() < rows.len()) {
            reading.skipped.add("gaps within an hour, whose other prices stand for it");
        }
        if prices.len() + missed as usize > MAX_HOURS {
            let limit = format!("the dates span more than the limit of {MAX_HOURS} hours");
            return Err(reading.text.error(first.line, limit));
        }
        prices.extend((0..missed).map(|_| None).chain([(!known.is_empty()).then(|| mean(&known))]));
        clock.extend((-missed..=0).map(|before| first.clock.div_euclid(HOUR) + before));
    }
    Ok(Series { values: interpolate(prices, reading)?, clock, utc })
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
        let time = Time::from_clock_seconds(quote.clock);
        let cause =
            format!("{time} has another price on line {other_line}; keep one row for each time");
        Err(reading.text.error(quote.line, cause))
    })
}

/// How many rows an hour should have, judged by their spacing and by the hours beside it. A file
/// may change from hours to quarter-hours.
fn rows_expected(hours: &[&[Quote]], at: usize) -> usize {
    let rows = hours[at];
    let spacing = rows.windows(2).map(|pair| pair[1].instant() - pair[0].instant()).min();
    let on_the_hour = rows[0].instant().rem_euclid(HOUR) == 0;
    let before = at.checked_sub(1).map(|at| hours[at].len()).or(on_the_hour.then_some(1));
    let beside = before.into_iter().chain(hours.get(at + 1).map(|after| after.len())).min();
    ((HOUR / spacing.unwrap_or(HOUR)) as usize).max(beside.unwrap_or(1))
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
