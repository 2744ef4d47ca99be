//! From what the clock showed to when it was: offsets from UTC and changes of the clock.

use std::collections::HashSet;

use chrono::{DateTime, MappedLocalTime, Offset, TimeZone};
use chrono_tz::{America, Australia, Europe, Pacific, Tz};
use rlgrid_core::Result;
use rlgrid_tables::Time;

use super::file::Reading;
use crate::{HOUR, clocks};

pub(super) const DAY: i64 = 24 * HOUR;
/// One zone for each rule by which the clocks of electricity markets change.
pub(super) const ZONES: [Tz; 6] = [
    Europe::Berlin,
    Europe::London,
    Europe::Helsinki,
    America::New_York,
    Australia::Sydney,
    Pacific::Auckland,
];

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

/// What a file says of the clock of rows that have no offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Frame {
    Unknown,
    Fixed(i64),
    Zone(Tz),
}

/// The offsets that a zone can have when its clock shows a time: none in the hour that it skips,
/// and two in the hour that it repeats.
pub(super) fn offsets_shown(zone: Tz, clock: i64) -> MappedLocalTime<i64> {
    let shown = DateTime::from_timestamp(clock, 0).unwrap_or_default().naive_utc();
    zone.offset_from_local_datetime(&shown).map(|offset| offset.fix().local_minus_utc().into())
}

/// Moves each quote to the start of its interval, gives it an offset, and sorts them by time. Says
/// whether the offsets are known to be from UTC.
pub(super) fn settle(
    quotes: &mut Vec<Quote>,
    frame: Frame,
    ends: bool,
    reading: &mut Reading,
) -> Result<bool> {
    let steps = quotes.windows(2).map(|pair| (pair[1].clock - pair[0].clock).signum());
    if steps.sum::<i64>() < 0 {
        quotes.reverse();
    }
    if let Frame::Fixed(offset) = frame {
        quotes.iter_mut().for_each(|quote| quote.offset = quote.offset.or(Some(offset)));
    }
    let mut known = quotes.iter().all(|quote| quote.offset.is_some());
    if !known {
        quotes.iter_mut().for_each(|quote| quote.offset = None);
    }
    let lag = if ends || looks_like_ends(quotes) { move_to_starts(quotes, reading) } else { 0 };
    if known {
        mend_offsets(quotes, reading);
    } else {
        known = follow_clock_changes(quotes, frame, lag, reading)?;
    }
    if let Some(site) = reading.source.site {
        for quote in quotes.iter_mut().filter(|_| known) {
            let (instant, offset) = (quote.instant(), clocks::offset_at(site, quote.instant()));
            (quote.clock, quote.offset) = (instant + offset, Some(offset));
        }
    }
    quotes.sort_by_key(Quote::instant);
    Ok(known)
}

/// Whether rows of a few minutes run from one step past a midnight to another midnight.
fn looks_like_ends(quotes: &[Quote]) -> bool {
    let [first, second, .., last] = quotes else { return false };
    let step = second.clock - first.clock;
    (1..HOUR).contains(&step) && first.clock.rem_euclid(DAY) == step && last.clock % DAY == 0
}

/// An interval starts where the one before it ends, except after a gap. Returns the usual length.
fn move_to_starts(quotes: &mut [Quote], reading: &mut Reading) -> i64 {
    reading.note("each time is the end of its interval");
    // A day's last interval may end at `00:00` under that day's own date.
    for at in 1..quotes.len() {
        let back = quotes[at - 1].clock - quotes[at].clock;
        if quotes[at].clock % DAY == 0 && (DAY - HOUR..DAY).contains(&back) {
            quotes[at].clock += DAY;
        }
    }
    let mut ends: Vec<i64> = quotes.iter().map(Quote::instant).collect();
    ends.sort_unstable();
    ends.dedup();
    let since_last = |at: usize| Some(ends.get(at)? - ends.get(at.checked_sub(1)?)?);
    let length = |at: usize| {
        let beside = since_last(at.saturating_sub(1)).max(since_last(at + 1));
        since_last(at).into_iter().chain(beside).fold(HOUR, i64::min)
    };
    for quote in quotes {
        quote.clock -= length(ends.partition_point(|&end| end < quote.instant()));
    }
    length(ends.len() / 2)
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

/// A rule for the changes of the clock. Where times mark ends, a file may change its clock at the
/// end of an interval, `lag` after its start.
#[derive(Clone, Copy)]
struct Rule {
    zone: Tz,
    lag: i64,
}

impl Rule {
    fn offsets(self, clock: i64) -> MappedLocalTime<i64> {
        offsets_shown(self.zone, clock + self.lag)
    }

    fn skips(self, clock: i64) -> bool {
        self.offsets(clock) == MappedLocalTime::None
    }

    /// A row with a price for a time that does not exist under this rule.
    fn contradiction(self, quotes: &[Quote]) -> Option<&Quote> {
        quotes.iter().find(|quote| quote.price.is_some() && self.skips(quote.clock))
    }
}

/// The rule that explains most of the hours that the rows skip or repeat, if any does.
fn infer_rule(quotes: &[Quote], lags: &[i64]) -> Option<Rule> {
    let mut clocks: Vec<i64> =
        quotes.iter().filter(|q| q.price.is_some()).map(|q| q.clock).collect();
    clocks.sort_unstable();
    let pairs = || clocks.windows(2).map(|pair| (pair[1], pair[1] - pair[0]));
    let after_gap = pairs().filter(|(_, since)| (HOUR + 1..=2 * HOUR).contains(since));
    let after_gap: Vec<i64> = after_gap.map(|(clock, _)| clock).collect();
    let repeated: HashSet<i64> = pairs().filter(|(_, since)| *since == 0).map(|p| p.0).collect();
    let explained = |rule: Rule| {
        let skipped =
            after_gap.iter().filter(|&&clock| rule.skips(clock - HOUR) && !rule.skips(clock));
        // Where the hours around it are repeated too, two files have been joined.
        let alone = |clock: i64| [-HOUR, HOUR].iter().all(|by| !repeated.contains(&(clock + by)));
        let twice = |clock| matches!(rule.offsets(clock), MappedLocalTime::Ambiguous(..));
        skipped.count() + repeated.iter().filter(|&&clock| alone(clock) && twice(clock)).count()
    };
    let rules = lags.iter().flat_map(|&lag| ZONES.map(|zone| Rule { zone, lag }));
    let mut rules: Vec<(usize, Rule)> = rules.map(|rule| (explained(rule), rule)).collect();
    rules.sort_by_key(|(explained, _)| std::cmp::Reverse(*explained));
    let fits =
        |(explained, rule): &(usize, Rule)| *explained > 0 && rule.contradiction(quotes).is_none();
    rules.into_iter().find(fits).map(|(_, rule)| rule)
}

/// Gives local times their offsets. Of a time that is repeated, the first row is summer time. Says
/// whether the zone was named, and so gives true offsets, or was only inferred.
fn follow_clock_changes(
    quotes: &mut Vec<Quote>,
    frame: Frame,
    lag: i64,
    reading: &mut Reading,
) -> Result<bool> {
    let lags = &[0, lag][..if lag == 0 { 1 } else { 2 }];
    let site = reading.source.site;
    let named = if let Frame::Zone(zone) = frame { Some(zone) } else { site };
    let mut rules =
        named.into_iter().flat_map(|zone| lags.iter().map(move |&lag| Rule { zone, lag }));
    let named = rules.find(|rule| rule.contradiction(quotes).is_none());
    if let Some(zone) = site.filter(|_| named.is_none() && frame == Frame::Unknown)
        && let Some(quote) = (Rule { zone, lag: 0 }).contradiction(quotes)
    {
        let time = Time::from_clock_seconds(quote.clock);
        let cause = format!("the clocks of `env.time_zone` skip {time}; give the times offsets");
        return Err(reading.text.error(quote.line, cause));
    }
    let Some(rule) = named.or_else(|| infer_rule(quotes, lags)) else { return Ok(false) };
    let mut in_summer = HashSet::new();
    quotes.retain_mut(|quote| {
        quote.offset = match rule.offsets(quote.clock) {
            MappedLocalTime::Ambiguous(_, winter) if in_summer.remove(&quote.clock) => Some(winter),
            MappedLocalTime::Ambiguous(summer, _) => {
                in_summer.insert(quote.clock);
                Some(summer)
            }
            other => other.single(),
        };
        if quote.offset.is_none() {
            reading.skipped.add("empty rows for the hour that clocks skip");
        }
        quote.offset.is_some()
    });
    Ok(named.is_some())
}
