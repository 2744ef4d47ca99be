//! Rows that count the hours or periods of their day, where others give a time.

use std::collections::BTreeMap;

use rlgrid_core::Result;
use rlgrid_tables::Text;

use super::instants::{DAY, Quote, ZONES, offsets_shown};
use crate::{HOUR, clocks};

/// A row's place in its day.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Period {
    number: u16,
    /// Whether it is written as `02 - 03`, and so gives the hour on the clock.
    is_range: bool,
    pub minute: u8,
    /// Its part of the hour, counted from 1; 0 if there is none.
    pub interval: u8,
}

impl Period {
    /// Reads `14`, `14.0`, `02 - 03`, `HE14`, or `2B` for an hour that is repeated.
    pub fn read(cell: &str) -> Option<Self> {
        let cell = cell.trim_start_matches(['H', 'E', 'h', ' ']).trim_end_matches(".0");
        let end = cell.find(|c: char| !c.is_ascii_digit()).unwrap_or(cell.len());
        let (number, rest) =
            (cell[..end].parse().ok().filter(|number| *number <= 300)?, &cell[end..]);
        let last =
            rest.split_once(['-', '–', '\u{fffd}']).map(|(_, last)| last.trim_matches(not_digit));
        let is_range = last.is_some_and(|last| last.parse::<u16>().is_ok_and(|last| last <= 24));
        let is_marked = rest.trim().len() <= 1 && !rest.contains(['.', ',', ':']);
        (is_range || is_marked).then_some(Self { number, is_range, ..Self::default() })
    }
}

fn not_digit(c: char) -> bool {
    !c.is_ascii_digit()
}

/// Adds each row's period to its day. Numbers start at 1, unless a 0 shows otherwise; where they
/// mark `ends`, 1 is the first in any case.
pub(super) fn place(
    quotes: &mut [Quote],
    mut periods: Vec<Period>,
    ends: bool,
    text: &Text,
) -> Result<()> {
    // Some markets call the hour that is repeated 25, and list it after hour 2.
    for at in 1..periods.len() {
        if periods[at].number == 25 && periods[at - 1].number == 2 {
            periods[at].number = 2;
        }
    }
    let from_zero = periods.iter().any(|p| p.is_range || (p.number == 0 && !ends));
    let index = |period: &Period| i64::from(period.number) - i64::from(!from_zero);
    let intervals = periods.iter().map(|period| period.interval).max().unwrap_or_default();
    if intervals > 0 && periods.iter().any(|period| period.interval == 0) {
        return Err(text.error(quotes[0].line, "the intervals of an hour must count from 1"));
    }
    let mut counts = BTreeMap::<i64, i64>::new();
    for (quote, period) in quotes.iter().zip(&periods) {
        let count = counts.entry(quote.clock).or_default();
        *count = (index(period) + 1).max(*count);
    }
    // Markets move to shorter periods and never back, so a last day that is cut short keeps its own.
    let mut step = HOUR;
    let days = counts.into_iter().map(|(day, count)| {
        let fitting = [HOUR, 1800, 900].into_iter().find(|step| count * step <= 25 * HOUR);
        step = step.min(fitting.unwrap_or(300));
        (day, (step, count * step))
    });
    let days: BTreeMap<i64, (i64, i64)> = days.collect();
    for (quote, period) in quotes.iter_mut().zip(&periods) {
        let (step, length) = days[&quote.clock];
        let interval =
            i64::from(period.interval.saturating_sub(1)) * HOUR / i64::from(intervals.max(1));
        let elapsed = index(period) * step + interval + 60 * i64::from(period.minute);
        quote.clock = on_the_clock(quote.clock, elapsed, length).unwrap_or(quote.clock + elapsed);
    }
    Ok(())
}

/// What the clock shows so long after a midnight, if that day is `length` seconds long: a day of
/// 23 or 25 hours is one on which some market's clock changes.
fn on_the_clock(midnight: i64, elapsed: i64, length: i64) -> Option<i64> {
    if length == DAY {
        return Some(midnight + elapsed);
    }
    ZONES.into_iter().find_map(|zone| {
        let [offset, next] =
            [midnight, midnight + DAY].map(|day| offsets_shown(zone, day).earliest());
        let instant = midnight - offset? + elapsed;
        (DAY + offset? - next? == length).then(|| instant + clocks::offset_at(zone, instant))
    })
}

/// Spaces rows that have only a date evenly over it, if each date has a day's worth of hours, half
/// hours or quarter-hours. Says whether they do.
pub(super) fn spread_over_days(quotes: &mut [Quote]) -> bool {
    let same_day = |a: &Quote, b: &Quote| a.clock == b.clock;
    let step = |day: &[Quote]| HOUR / ((day.len() as i64 + 12) / 24).max(1);
    let place = |day: &[Quote], nth: i64| {
        on_the_clock(day[0].clock, nth * step(day), day.len() as i64 * step(day))
    };
    let fits = |day: &[Quote]| [HOUR, 1800, 900].contains(&step(day)) && place(day, 0).is_some();
    if !quotes.is_sorted_by_key(|quote| quote.clock) || !quotes.chunk_by(same_day).all(fits) {
        return false;
    }
    for day in quotes.chunk_by_mut(same_day) {
        // The first row, which names the day, keeps its time.
        for nth in 1..day.len() {
            day[nth].clock = place(day, nth as i64).unwrap_or(day[0].clock);
        }
    }
    true
}
