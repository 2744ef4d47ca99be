//! An hourly price series, which repeats past its end.

mod columns;
mod file;
mod instants;
mod synthetic;
mod timeline;

use std::ops::Range;

use rlgrid_core::Result;
use rlgrid_tables::Time;

use crate::settings::{BuiltinPrices, Settings};
use crate::{DAY, Remarks};

/// The clock of prices that have no dates starts on Monday, 1 January 2001.
const NOMINAL_START: i64 = 271_752;

/// Prices as a source gives them.
#[derive(Debug, Default)]
struct Series {
    values: Vec<f64>,
    /// The local clock of each value, in hours since 1970; empty if there are no dates.
    clock: Vec<i64>,
    /// Whether that clock is known to be UTC.
    utc: bool,
}

#[derive(Debug)]
pub(crate) struct Prices {
    /// The series with a day of its other end before and after it, so that windows are slices.
    padded: Vec<f64>,
    clock: Vec<i64>,
    pub utc: bool,
}

impl Prices {
    pub fn load(settings: &Settings, remarks: &mut Remarks) -> Result<Self> {
        let undated = |values| Series { values, ..Series::default() };
        let Series { values, clock, utc } = match (&settings.prices, settings.builtin_prices) {
            (Some(path), _) => file::read(path, settings, remarks)?,
            (None, BuiltinPrices::Year) => undated(synthetic::years()),
            (None, BuiltinPrices::Sine) => undated(synthetic::sine()),
        };
        let len = values.len();
        // Single precision, so that the policy is shown exactly what it is billed.
        let value = |at: usize| f64::from(values[(at + len * DAY - DAY) % len] as f32);
        Ok(Self { padded: (0..len + 2 * DAY).map(value).collect(), clock, utc })
    }

    pub fn len(&self) -> usize {
        self.padded.len() - 2 * DAY
    }

    pub fn values(&self, rows: Range<usize>) -> &[f64] {
        &self.padded[rows.start + DAY..rows.end + DAY]
    }

    /// The day that starts with `row`.
    pub fn window(&self, row: usize) -> &[f64] {
        self.values(row..row + DAY)
    }

    /// The day that ends with `row`.
    pub fn history(&self, row: usize) -> &[f64] {
        &self.padded[row + 1..][..DAY]
    }

    pub fn is_dated(&self) -> bool {
        !self.clock.is_empty()
    }

    /// The local clock at a row, in hours since 1970.
    pub fn clock(&self, row: usize) -> i64 {
        self.clock.get(row).copied().unwrap_or(NOMINAL_START + row as i64)
    }

    pub fn time(&self, row: usize) -> Time {
        Time::from_clock_seconds(3600 * self.clock(row))
    }

    /// The date of a row, as `2024-03-31`.
    pub fn date(&self, row: usize) -> String {
        self.time(row).to_string().split(' ').next().unwrap_or_default().to_owned()
    }

    /// A name for the `hours` from `row` on.
    pub fn describe(&self, row: usize, hours: usize) -> String {
        let last = (row + hours - 1) % self.len();
        if self.is_dated() {
            format!("{} to {}", self.date(row), self.date(last))
        } else {
            format!("hours {row} to {last}")
        }
    }

    /// The 1st and 99th percentiles, linearly interpolated.
    pub fn extremes(&self) -> [f64; 2] {
        let mut sorted = self.values(0..self.len()).to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        [0.01, 0.99].map(|share| {
            let rank = share * (sorted.len() - 1) as f64;
            let (below, above) = (sorted[rank as usize], sorted[rank.ceil() as usize]);
            below + rank.fract() * (above - below)
        })
    }

    /// The mean size of the prices in `rows`, and their standard deviation within a day. Both are
    /// positive, so that they can serve as scales.
    pub fn level_and_spread(&self, rows: Range<usize>) -> (f64, f64) {
        let count = rows.len() as f64;
        let level = self.values(rows.clone()).iter().map(|price| price.abs()).sum::<f64>() / count;
        let squares = self.values(rows).chunks(DAY).map(|day| {
            let mean = mean(day);
            day.iter().map(|price| (price - mean).powi(2)).sum::<f64>()
        });
        let level = if level > 1e-9 { level } else { 1.0 };
        (level, (squares.sum::<f64>() / count).sqrt().max(0.01 * level))
    }
}

pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
