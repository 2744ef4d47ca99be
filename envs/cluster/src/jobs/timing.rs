//! How a log's times become seconds since its start, and where that start lies in a series.

use chrono_tz::Tz;
use rlgrid_core::{Result, require};

use crate::clocks::offset_at;
use crate::log::{Clock, JobLog};
use crate::prices::{Prices, Quantity};
use crate::{HOUR, Remarks};

pub(super) struct Timing<'a> {
    log: &'a JobLog,
    prices: &'a Prices,
    site: Option<Tz>,
    /// The row at whose start the log starts, unless its date decides.
    first_row: Option<usize>,
    /// The log's second 0, on its own clock.
    start: i64,
}

impl<'a> Timing<'a> {
    pub fn new(
        log: &'a JobLog,
        prices: &'a Prices,
        site: Option<Tz>,
        price_start: Option<u32>,
    ) -> Self {
        let (first_row, start) = match log.clock {
            Clock::Script | Clock::Undated => (price_start.or(Some(0)), 0),
            _ => (price_start, log.origin.unwrap_or(log.jobs[0].submit)),
        };
        Self { log, prices, site, first_row: first_row.map(|row| row as usize), start }
    }

    /// How many seconds into a series the log starts; negative if it starts before it.
    pub fn origin(
        &self,
        series: &Prices,
        quantity: Quantity,
        remarks: &mut Remarks,
    ) -> Result<i64> {
        let key = quantity.key();
        if let Some(row) = self.first_row {
            let hours = series.len();
            require!(
                row < hours,
                "`env.price_start` must be less than the {hours} hours of `env.{key}`"
            );
            return Ok(HOUR * row as i64);
        }
        let offset = self.offset(series, key, remarks)?;
        let into = |row: usize, time: i64| HOUR * row as i64 + (time + offset).rem_euclid(HOUR);
        // `sacct -S DAY` also lists a few jobs that were submitted before that day. They must not
        // move all the others off their own dates.
        let few = if self.log.origin.is_some() { 0 } else { self.log.jobs.len() / 10 + 1 };
        let mut times = self.log.jobs[..few].iter().map(|job| job.submit).chain([self.start]);
        let by_date = |time| Some(into(series.row_at(time + offset)?, time) - self.elapsed(time));
        Ok(times.find_map(by_date).unwrap_or_else(|| {
            let row = series.row_like(self.start + offset);
            if series.is_dated() {
                remarks.notes.push(format!(
                    "`env.{key}` lacks the log's first hour, so the log starts at {}",
                    series.time(row)
                ));
            }
            into(row, self.start)
        }))
    }

    /// The seconds by which the clock of a series is ahead of the log's, at the log's start.
    fn offset(&self, series: &Prices, key: &str, remarks: &mut Remarks) -> Result<i64> {
        let in_utc = series.is_in_utc() && self.site.is_none();
        let Clock::Utc { offset, zone } = self.log.clock else {
            require!(
                !in_utc,
                "`env.{key}` is in UTC and the jobs are in local time; name the site's clock, as in \
                 `env.time_zone=Europe/Berlin` or `env.time_zone=UTC`"
            );
            return Ok(0);
        };
        if in_utc {
            return Ok(0);
        }
        let in_zone = |zone: Option<Tz>| zone.map(|zone| offset_at(zone, self.start));
        let of_series = series.has_offsets() && self.log.origin.is_none();
        let known = (in_zone(self.site).or(offset).or(in_zone(zone)))
            .or(of_series.then(|| series.offset_at(self.start)));
        if known.is_none() && series.is_dated() {
            remarks.warnings.push(format!(
                "the log names no time zone, so `env.{key}` is matched to it as if the site's clock \
                 showed UTC; `env.time_zone` names another"
            ));
        }
        Ok(known.unwrap_or_default())
    }

    /// The seconds from the log's start to one of its times. The local times of a dump skip and
    /// repeat an hour where the prices of the same dates do.
    pub fn elapsed(&self, time: i64) -> i64 {
        let Self { log, prices, start, .. } = *self;
        if log.clock != Clock::Local || log.origin.is_some() || !prices.is_dated() {
            return time - start;
        }
        let shift = |time: i64| {
            let row = prices.row_from(time).min(prices.len() - 1);
            HOUR * (row as i64 - prices.clock(row))
        };
        time - start + shift(time) - shift(start)
    }
}
