//! An hourly series of prices or carbon intensities on the jobs' clock, and its forecast.

use crate::prices::{Prices, mean};
use crate::{DAY, HOUR};

/// A series that repeats past its end. Times are the jobs' seconds.
#[derive(Debug)]
pub(super) struct Tariff {
    values: Vec<f64>,
    /// The sum of the values before each row, and of them all.
    sums: Vec<f64>,
    hours_of_day: Vec<u8>,
    /// How many seconds into the series the jobs' second 0 lies.
    origin: i64,
    /// The mean size of the values. It is positive, so that it can serve as a scale.
    pub level: f64,
}

impl Tariff {
    /// `rows` of a series, of which the first starts `origin` seconds before the jobs' second 0.
    pub fn new(series: &Prices, rows: impl Iterator<Item = usize>, origin: i64) -> Self {
        let row = |row: usize| (series.window(row)[0], series.clock(row).rem_euclid(24) as u8);
        let (values, hours_of_day): (Vec<f64>, Vec<u8>) = rows.map(row).unzip();
        let mut sums = vec![0.0];
        values.iter().for_each(|value| sums.push(sums[sums.len() - 1] + value));
        let (level, _) = series.level_and_spread(0..series.len());
        let origin = origin.rem_euclid(HOUR * values.len() as i64);
        Self { values, sums, hours_of_day, origin, level }
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// How often the series has repeated by a time, the row, and the seconds into that row.
    pub fn locate(&self, time: i64) -> (i64, usize, i64) {
        let (hour, rows) = ((time + self.origin) / HOUR, self.values.len() as i64);
        (hour / rows, (hour % rows) as usize, (time + self.origin) % HOUR)
    }

    pub fn at(&self, time: i64) -> f64 {
        self.values[self.locate(time).1]
    }

    pub fn hour_of_day(&self, row: usize) -> usize {
        self.hours_of_day[row].into()
    }

    /// The start of the first hour after a time.
    pub fn next_hour(&self, time: i64) -> i64 {
        time + HOUR - (time + self.origin) % HOUR
    }

    /// The sum of the series over each second from `start` until `end`.
    pub fn integral(&self, start: i64, end: i64) -> f64 {
        let ((first_cycle, first, before), (last_cycle, last, into)) =
            (self.locate(start), self.locate(end));
        let cycles = (last_cycle - first_cycle) as f64 * self.sums[self.values.len()];
        HOUR as f64 * (cycles + (self.sums[last] - self.sums[first]))
            + (into as f64 * self.values[last] - before as f64 * self.values[first])
    }

    pub fn forecast(&self, time: i64) -> Forecast {
        let (_, row, elapsed) = self.locate(time);
        let (mut values, mut sums) = ([0.0; 2 * DAY], [0.0; 2 * DAY + 1]);
        let coming = self.values[row..].iter().chain(self.values.iter().cycle());
        values[..DAY].iter_mut().zip(coming).for_each(|(slot, value)| *slot = value / self.level);
        values.copy_within(..DAY, DAY);
        (0..2 * DAY).for_each(|hour| sums[hour + 1] = sums[hour] + values[hour]);
        Forecast { values, sums, elapsed }
    }
}

/// The present hour's value and the next 23, over the series' level and repeated daily.
pub(super) struct Forecast {
    values: [f64; 2 * DAY],
    sums: [f64; 2 * DAY + 1],
    /// The seconds of the present hour that are gone.
    elapsed: i64,
}

impl Forecast {
    pub fn day(&self) -> &[f64] {
        &self.values[..DAY]
    }

    pub fn daily_mean(&self) -> f64 {
        mean(self.day())
    }

    /// The seconds until an hour starts, where the next is 1.
    pub fn delay(&self, hour: usize) -> i64 {
        hour as i64 * HOUR - self.elapsed
    }

    /// The mean over so many seconds from now.
    pub fn mean_from_now(&self, seconds: u32) -> f64 {
        let from_the_hour = self.sum_from(self.elapsed + i64::from(seconds))(0);
        (from_the_hour - self.elapsed as f64 * self.values[0]) / f64::from(seconds)
    }

    /// The mean over so many seconds from the start of any coming hour.
    pub fn mean_from_hour(&self, seconds: u32) -> impl Fn(usize) -> f64 {
        let (sum, per_second) = (self.sum_from(seconds.into()), f64::from(seconds).recip());
        move |hour| sum(hour % DAY) * per_second
    }

    fn sum_from(&self, seconds: i64) -> impl Fn(usize) -> f64 {
        let (hours, rest) = ((seconds / HOUR) as usize, (seconds % HOUR) as f64);
        let (whole_days, hours) = ((hours / DAY) as f64 * self.sums[DAY], hours % DAY);
        move |start| {
            HOUR as f64 * (whole_days + self.sums[start + hours] - self.sums[start])
                + rest * self.values[start + hours]
        }
    }
}
