//! From what the clock showed to when it was: offsets from UTC and changes of the clock.

use std::collections::HashSet;

use rlgrid_tables::Time;

use super::file::Reading;

pub(super) const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

/// One row of a price file.
#[derive(Clone, Copy, Debug)]
pub(super) struct Quote {
    pub line: usize,
    pub clock: i64,
    /// From UTC if the file gives it; after [`settle`], from some steady clock.
    pub offset: Option<i64>,
    pub price: Option<f64>,
}

impl Quote {
    pub fn new(line: usize, clock: i64, offset: Option<i64>, price: Option<f64>) -> Self {
        Self { line, clock, offset, price }
    }

    pub fn instant(&self) -> i64 {
        self.clock - self.offset.unwrap_or_default()
    }
}

/// Gives every quote an offset, and sorts them by time.
pub(super) fn settle(quotes: &mut Vec<Quote>, reading: &mut Reading) {
    if quotes.first().zip(quotes.last()).is_some_and(|(first, last)| first.clock > last.clock) {
        quotes.reverse();
    }
    if quotes.iter().all(|quote| quote.clock.rem_euclid(DAY) == 0) && spread_over_days(quotes) {
        return;
    }
    if quotes.iter().all(|quote| quote.offset.is_some()) {
        mend_offsets(quotes, reading);
    } else {
        follow_clock_changes(quotes, reading);
    }
    quotes.sort_by_key(Quote::instant);
}

/// Spaces rows that have only a date evenly over it, if their number fits a day of hours or
/// quarter-hours with or without a change of the clock.
fn spread_over_days(quotes: &mut [Quote]) -> bool {
    let same_day = |a: &Quote, b: &Quote| a.clock == b.clock;
    let per_hour = |day: &[Quote]| (day.len() as i64 + 12) / 24;
    let fits = |day: &[Quote]| {
        let lengths = [23, 24, 25].map(|hours| hours * per_hour(day));
        let hours = lengths.iter().position(|&rows| rows == day.len() as i64);
        let change = clock_change(day[0].clock + 2 * HOUR);
        [1, 2, 4].contains(&per_hour(day))
            && hours.is_some_and(|at| {
                [Some(Change::Spring), change, Some(Change::Autumn)][at] == change
            })
    };
    if !quotes.chunk_by(same_day).all(fits) {
        return false;
    }
    let mut offset = 0;
    for day in quotes.chunk_by_mut(same_day) {
        let step = HOUR / per_hour(day);
        let gained = DAY - step * day.len() as i64;
        for (nth, quote) in (0..).zip(day) {
            let change = if nth * step >= 2 * HOUR + (-gained).max(0) { gained } else { 0 };
            quote.clock += nth * step + change;
            quote.offset = Some(offset + change);
        }
        offset += gained;
    }
    true
}

/// Corrects offsets that stray for less than a day while the clock runs on evenly.
fn mend_offsets(quotes: &mut [Quote], reading: &mut Reading) {
    let runs_on = |pair: &[Quote]| (1..=HOUR).contains(&(pair[1].clock - pair[0].clock));
    let mut lines = Vec::new();
    for at in 1..quotes.len() {
        let usual = quotes[at - 1].offset;
        let stray = quotes[at..].iter().take(24).position(|quote| quote.offset == usual);
        if let Some(count @ 1..) = stray
            && quotes[at - 1..=at + count].windows(2).all(runs_on)
        {
            for quote in &mut quotes[at..at + count] {
                quote.offset = usual;
                lines.push(quote.line.to_string());
            }
        }
    }
    if !lines.is_empty() {
        let (count, first) = (lines.len(), lines[..lines.len().min(10)].join(", "));
        reading.warn(format!(
            "{count} offsets from UTC disagree with the rows around them (line {first}); the \
             order of the rows is trusted"
        ));
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    Spring,
    Autumn,
}

/// The change of the clock, in Europe or North America, that may skip or repeat this time.
fn clock_change(clock: i64) -> Option<Change> {
    const SUNDAY_NIGHT: std::ops::RangeInclusive<u32> = 145..=147;
    let time = Time::from_clock_seconds(clock);
    match (time.month(), time.day()) {
        _ if !SUNDAY_NIGHT.contains(&time.hour_of_week()) => None,
        (3, 8..=14 | 25..) => Some(Change::Spring),
        (10, 25..) | (11, ..=7) => Some(Change::Autumn),
        _ => None,
    }
}

/// Finds the skipped and the repeated hours of local times. Of a repeated time, the first row is
/// summer time.
fn follow_clock_changes(quotes: &mut Vec<Quote>, reading: &mut Reading) {
    const LONGEST_SUMMER_HOURS: i64 = 35 * 7 * 24;
    let hour = |quote: &Quote| quote.clock.div_euclid(HOUR);
    quotes.retain(|quote| {
        let placeholder =
            quote.price.is_none() && clock_change(quote.clock) == Some(Change::Spring);
        if placeholder {
            reading.skipped.add("empty rows for the hour that clocks skip");
        }
        !placeholder
    });
    quotes.sort_by_key(|quote| quote.clock);
    let (mut offset, mut last_hour, mut last_change) = (0, None, i64::MIN / 2);
    let mut summer = false;
    for rows in quotes.chunk_by_mut(|a, b| hour(a) == hour(b)) {
        let (start, this_hour) = (hour(&rows[0]) * HOUR, hour(&rows[0]));
        let may_change = this_hour - last_change > 24 * 30;
        let skipped = last_hour.replace(this_hour) == Some(this_hour - 2);
        if may_change && skipped && clock_change(start - HOUR) == Some(Change::Spring) {
            (offset, last_change, summer) = (offset + HOUR, this_hour, true);
        }
        let may_repeat = may_change && clock_change(start) == Some(Change::Autumn);
        let mut seen = HashSet::new();
        for quote in rows {
            let again = may_repeat && !seen.insert(quote.clock);
            quote.offset = Some(if again { offset - HOUR } else { offset });
            last_change = if again { this_hour } else { last_change };
        }
        if may_repeat && last_change == this_hour {
            (offset, summer) = (offset - HOUR, false);
        }
        if summer && this_hour - last_change > LONGEST_SUMMER_HOURS {
            summer = false;
            reading
                .warn("clocks skip an hour in spring, but the hour repeated in autumn is missing");
        }
    }
}
