//! An hourly series of prices, or of carbon intensities, which repeats past its end.

mod columns;
mod file;
mod instants;
mod periods;
mod stamps;
mod synthetic;
mod timeline;
mod units;
mod zones;

use std::ops::Range;
use std::path::Path;

use chrono_tz::Tz;
use rlgrid_core::random::derive_seed;
use rlgrid_core::{Result, require};
use rlgrid_tables::Time;

use crate::settings::BuiltinPrices;
use crate::{DAY, HOUR, Remarks, WEEK};

/// The clock of prices that have no dates starts on Monday, 1 January 2001.
const NOMINAL_START: i64 = 271_752;

/// In g/kWh.
const BUILTIN_CARBON: f64 = 380.0;

/// What a series measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quantity {
    /// In money per MWh.
    Price,
    /// In grams per kWh.
    Carbon,
}

impl Quantity {
    /// The setting that names its file.
    pub fn key(self) -> &'static str {
        match self {
            Self::Price => "prices",
            Self::Carbon => "carbon",
        }
    }

    /// How its other settings begin, as in `price_zone`.
    fn prefix(self) -> &'static str {
        match self {
            Self::Price => "price",
            Self::Carbon => "carbon",
        }
    }
}

/// Where the prices come from, and what the user says of them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Source<'a> {
    pub quantity: Quantity,
    pub path: Option<&'a Path>,
    pub builtin: BuiltinPrices,
    pub column: Option<&'a str>,
    pub zone: Option<&'a str>,
    pub unit: Option<&'a str>,
    pub site: Option<Tz>,
    pub fill_gaps: bool,
}

/// Prices as a source gives them.
#[derive(Debug, Default)]
struct Series {
    values: Vec<f64>,
    /// The local clock of each value, in hours since 1970; empty if there are no dates.
    clock: Vec<i64>,
    /// The seconds by which that clock is ahead of UTC; empty if that is not known.
    offsets: Vec<i64>,
    currency: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Prices {
    /// The series with a day of its other end before and after it, so that windows are slices.
    padded: Vec<f64>,
    clock: Vec<i64>,
    offsets: Vec<i64>,
    /// The sign or code of their currency.
    pub currency: String,
    /// What a run calls this data. Dates tell dated files apart, and their first day the others.
    pub data_name: String,
}

impl Prices {
    pub fn load(source: &Source, remarks: &mut Remarks) -> Result<Self> {
        let (file, prefix) = (source.quantity.key(), source.quantity.prefix());
        for (key, value) in
            [("column", source.column), ("zone", source.zone), ("unit", source.unit)]
        {
            require!(
                value.is_none() || source.path.is_some(),
                "`env.{prefix}_{key}` needs `env.{file}`"
            );
        }
        let undated = |values| Series { values, ..Series::default() };
        let Series { values, clock, offsets, currency } = match (source.path, source.builtin) {
            (Some(path), _) => file::read(path, source, remarks)?,
            _ if source.quantity == Quantity::Carbon => undated(vec![BUILTIN_CARBON; DAY]),
            (None, BuiltinPrices::Year) => undated(synthetic::years()),
            (None, BuiltinPrices::Sine) => undated(synthetic::sine()),
        };
        let len = values.len();
        // Single precision, so that the policy is shown exactly what it is billed.
        let value = |at: usize| f64::from(values[(at + len * DAY - DAY) % len] as f32);
        let padded: Vec<f64> = (0..len + 2 * DAY).map(value).collect();
        let data_name = match (source.path, source.builtin) {
            (None, BuiltinPrices::Year) => "the built-in prices".to_owned(),
            (None, BuiltinPrices::Sine) => "the built-in sine of prices".to_owned(),
            _ if !clock.is_empty() => "the prices".to_owned(),
            _ => {
                let first_day = padded[DAY..2 * DAY].iter();
                let mark = first_day.fold(0, |mark, price| derive_seed(mark, "", price.to_bits()));
                format!("the undated prices {:08x}", mark as u32)
            }
        };
        let currency = currency.unwrap_or_else(|| "€".to_owned());
        Ok(Self { padded, clock, offsets, currency, data_name })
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

    /// The first row that is not before the hour in which the local clock shows these seconds.
    pub fn row_from(&self, shown: i64) -> usize {
        self.clock.partition_point(|&hour| hour < shown.div_euclid(HOUR))
    }

    /// The first row with that date and hour.
    pub fn row_at(&self, shown: i64) -> Option<usize> {
        Some(self.row_from(shown))
            .filter(|&row| self.clock.get(row) == Some(&shown.div_euclid(HOUR)))
    }

    /// The first row with that weekday and hour, or in a short series with that hour.
    pub fn row_like(&self, shown: i64) -> usize {
        let alike = |period: usize| {
            (0..self.len())
                .find(|&row| (self.clock(row) - shown.div_euclid(HOUR)) % period as i64 == 0)
        };
        alike(WEEK).or_else(|| alike(DAY)).unwrap_or(0)
    }

    pub fn has_offsets(&self) -> bool {
        !self.offsets.is_empty()
    }

    pub fn is_in_utc(&self) -> bool {
        self.has_offsets() && self.offsets.iter().all(|&offset| offset == 0)
    }

    /// When the first row starts, in seconds since 1970: in UTC, if the offsets are known.
    pub fn first_instant(&self) -> i64 {
        HOUR * self.clock(0) - self.offsets.first().unwrap_or(&0)
    }

    pub fn covers(&self, instant: i64) -> bool {
        (0..HOUR * self.len() as i64).contains(&(instant - self.first_instant()))
    }

    /// The offset from UTC at an instant, or else at that time of the first year.
    pub fn offset_at(&self, instant: i64) -> i64 {
        const MEAN_YEAR: i64 = 31_556_952;
        let since = instant - self.first_instant();
        let row = if self.covers(instant) { since } else { since.rem_euclid(MEAN_YEAR) } / HOUR;
        self.offsets.get(row as usize).or(self.offsets.first()).copied().unwrap_or_default()
    }

    /// Some rows, on a scale that stays put when the file grows.
    pub fn lasting_hours(&self, rows: Range<usize>) -> Range<i64> {
        let first = if self.is_dated() { self.first_instant().div_euclid(HOUR) } else { 0 };
        first + rows.start as i64..first + rows.end as i64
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

    /// The 1st and 99th percentiles of some rows, linearly interpolated.
    pub fn extremes(&self, rows: Range<usize>) -> [f64; 2] {
        let mut sorted = self.values(rows).to_vec();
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
