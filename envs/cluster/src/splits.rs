//! Which weeks of the prices and of the log are for training, validation and test.

use std::ops::Range;

use crate::prices::Prices;
use crate::settings::{Replay, Settings};
use crate::workload::Log;
use crate::{DAY, Remarks, WEEK, YEAR};

/// The data that an episode draws on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Part {
    Train,
    Validation,
    Test,
    Whole,
}

/// Hours by [`Part`].
pub(crate) type Parts = [Range<usize>; 4];

impl Part {
    /// The parts that a policy has learned from, or was chosen on, before it plays this one.
    fn earlier(self, parts: &Parts) -> &[Range<usize>] {
        &parts[..if self == Self::Validation { 1 } else { 2 }]
    }
}

/// How the hours of the log are matched to those of the prices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Alignment {
    /// Every episode starts at the log's first hour.
    FromStart,
    /// A script: evaluation starts at the first hour of its part, and training anywhere in its own.
    Script,
    /// The same hour of the week.
    Weekly,
    /// The same date.
    Dated,
}

#[derive(Debug)]
pub(crate) struct Splits {
    pub rows: Parts,
    pub log: Parts,
    pub alignment: Alignment,
}

/// With fewer hours than this in common, prices and log are matched by the week and not by date.
const MIN_OVERLAP: usize = 12 * WEEK;
/// Shorter data is not split.
pub(crate) const MIN_PRICE_WEEKS: usize = 10;
pub(crate) const MIN_LOG_WEEKS: usize = 4;

impl Splits {
    pub fn new(
        prices: &Prices,
        log: Option<&Log>,
        settings: &Settings,
        remarks: &mut Remarks,
    ) -> Self {
        let pinned = settings.price_start.is_some();
        let resampled = settings.replay == Some(Replay::Hourly);
        let shared = log.filter(|_| !pinned).and_then(|log| shared_rows(prices, log));
        let rows = divide_rows(shared.clone().unwrap_or(0..prices.len()));
        let (log_parts, alignment) = match log {
            None => (same(0..1), Alignment::FromStart),
            Some(log)
                if log.is_script && !resampled && (pinned || settings.episode_hours.is_some()) =>
            {
                (same(0..usize::MAX), Alignment::FromStart)
            }
            // Resampled days must stay whole as the log repeats.
            Some(log) if pinned && resampled => {
                (same(0..log.hours().next_multiple_of(DAY)), Alignment::Weekly)
            }
            Some(log) if pinned => (same(0..log.hours()), Alignment::FromStart),
            Some(log) if log.is_script => (divide_log(log), Alignment::Script),
            Some(log) if shared.is_some() => {
                let hour = |row| (prices.clock(row) - log.first_hour).max(0) as usize;
                let mut parts = rows.clone().map(|rows| hour(rows.start)..hour(rows.end - 1) + 1);
                // An hour that the clock repeats belongs to one part.
                (parts[0].end, parts[1].end) = (parts[1].start, parts[2].start);
                parts[Part::Whole as usize] = 0..log.hours().next_multiple_of(WEEK);
                (parts, Alignment::Dated)
            }
            Some(log) => (divide_log(log), Alignment::Weekly),
        };
        let splits = Self { rows, log: log_parts, alignment };
        if !pinned {
            splits.explain(prices, log, settings, &mut remarks.notes);
        }
        splits
    }

    fn explain(
        &self,
        prices: &Prices,
        log: Option<&Log>,
        settings: &Settings,
        notes: &mut Vec<String>,
    ) {
        let [train, validation, test, _] = &self.rows;
        if train != test && settings.prices.is_some() {
            let [train, validation, test] =
                [train, validation, test].map(|rows| prices.describe(rows.start, rows.len()));
            notes.push(format!(
                "prices: training on {train}, validation on {validation}, test on {test}"
            ));
        }
        let [train, validation, test, _] = &self.log;
        let Some(log) = log.filter(|_| train != test) else { return };
        if self.alignment == Alignment::Dated {
            return notes.push("jobs and prices are matched by date".into());
        }
        let [train, validation, test] = [train, validation, test]
            .map(|hours| format!("{} to {}", hours.start / WEEK + 1, hours.end / WEEK));
        let matched =
            if log.is_script { "" } else { ", matched to the prices by hour of the week" };
        notes.push(format!(
            "jobs: training on weeks {train}, validation on {validation} and test on {test}, each \
             repeated{matched}"
        ));
    }

    /// Whether a row of the prices is used by training or, unless `part` is that, by validation.
    pub fn has_seen_row(&self, part: Part, row: usize) -> bool {
        part.earlier(&self.rows).iter().any(|rows| rows.contains(&row))
    }

    /// The same for an hour of the log.
    pub fn has_seen_log_hour(&self, part: Part, hour: usize) -> bool {
        part.earlier(&self.log).iter().any(|hours| hours.contains(&hour))
    }
}

fn same(hours: Range<usize>) -> Parts {
    std::array::from_fn(|_| hours.clone())
}

/// The rows whose dates the log covers, if they are enough to train and test on.
fn shared_rows(prices: &Prices, log: &Log) -> Option<Range<usize>> {
    let covered =
        |&row: &usize| (0..log.hours() as i64).contains(&(prices.clock(row) - log.first_hour));
    let rows = (0..prices.len()).find(covered)?..(0..prices.len()).rfind(covered)? + 1;
    (prices.is_dated() && !log.is_script && rows.len() >= MIN_OVERLAP).then_some(rows)
}

/// The test takes the later half, up to a year. Validation takes a sixth of the weeks before it.
fn divide_rows(rows: Range<usize>) -> Parts {
    if rows.len() < MIN_PRICE_WEEKS * WEEK {
        return same(rows);
    }
    let before_test = (rows.len() / 2 / WEEK * WEEK).max(rows.len().saturating_sub(YEAR));
    let test = rows.start + before_test;
    let validation = test - (before_test / WEEK / 6).max(2) * WEEK;
    [rows.start..validation, validation..test, test..rows.end, rows]
}

/// Whole weeks, so that a part can repeat and keep its weekdays. A log is tested on its later half
/// and a script, whose hour 0 is the first step, on its earlier half.
fn divide_log(log: &Log) -> Parts {
    let weeks = log.hours().div_ceil(WEEK);
    let hours = |weeks: Range<usize>| weeks.start * WEEK..weeks.end * WEEK;
    if weeks < MIN_LOG_WEEKS {
        return same(hours(0..weeks));
    }
    let (seen, test) = if log.is_script {
        (weeks.div_ceil(2)..weeks, 0..weeks.div_ceil(2))
    } else {
        (0..weeks / 2, weeks / 2..weeks)
    };
    // Where a sixth is less than a week, validation takes the test's nearest week.
    let (train, validation, test) = match seen.len() / 6 {
        0 if log.is_script => (seen, test.end - 1..test.end, 0..test.end - 1),
        0 => (seen, test.start..test.start + 1, test.start + 1..test.end),
        held => (seen.start..seen.end - held, seen.end - held..seen.end, test),
    };
    [train, validation, test, 0..weeks].map(hours)
}
