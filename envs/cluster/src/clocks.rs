//! Brings the times of a log to the clock of the prices.

use chrono::{DateTime, Offset, TimeZone};
use chrono_tz::Tz;
use rlgrid_core::{Error, Result};

use crate::log::{Clock, JobLog};
use crate::prices::Prices;

/// The seconds by which a zone is ahead of UTC at an instant.
pub(crate) fn offset_at(zone: Tz, instant: i64) -> i64 {
    let utc = DateTime::from_timestamp(instant, 0).unwrap_or_default().naive_utc();
    zone.offset_from_utc_datetime(&utc).fix().local_minus_utc().into()
}

/// The setting `env.time_zone`.
pub(crate) fn site_zone(name: Option<&str>) -> Result<Option<Tz>> {
    let known = || chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name());
    let unknown = |name| Error::unknown("time zone", name, known()).context("`env.time_zone`");
    name.map(|name| name.parse().map_err(|_| unknown(name))).transpose()
}

/// What to add to a log's seconds.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Conversion<'a> {
    Fixed(i64),
    Zone(Tz),
    /// The offsets that the prices carry.
    Prices(&'a Prices),
}

impl<'a> Conversion<'a> {
    /// To the clock of the site that the log comes from, as far as that is known.
    pub fn to_own_clock(log: &JobLog, site: Option<Tz>) -> Self {
        let Clock::Utc { offset, zone } = log.clock else { return Self::Fixed(0) };
        site.or(zone).map_or(Self::Fixed(offset.unwrap_or_default()), Self::Zone)
    }

    /// To the clock of the prices, which is the site's if the user names that. If one of the two is
    /// in UTC and nothing says how far the other is from it, every job would meet a wrong price.
    pub fn between(log: &JobLog, prices: &'a Prices, site: Option<Tz>) -> Result<Self> {
        let own = Self::to_own_clock(log, site);
        let (utc, local) = match log.clock {
            _ if site.is_some() || !prices.is_dated() => return Ok(own),
            Clock::Local if prices.is_in_utc() => ("prices", "jobs"),
            Clock::Utc { offset, zone } => {
                let knows_site = offset.is_some() || zone.is_some();
                let same_dates = log.jobs.iter().any(|job| prices.covers(job.submit));
                match prices.has_offsets() {
                    true if !knows_site || same_dates || prices.is_in_utc() => {
                        return Ok(Self::Prices(prices));
                    }
                    _ if knows_site => return Ok(own),
                    _ => ("jobs", "prices"),
                }
            }
            _ => return Ok(own),
        };
        Err(Error::input(format!(
            "the {utc} are in UTC and the {local} in local time; name the site's clock, as in \
             `env.time_zone=Europe/Berlin` or `env.time_zone=UTC`, or set `env.jobs_shift_hours`"
        )))
    }

    pub fn apply(self, seconds: i64) -> i64 {
        seconds
            + match self {
                Self::Fixed(offset) => offset,
                Self::Zone(zone) => offset_at(zone, seconds),
                Self::Prices(prices) => prices.offset_at(seconds),
            }
    }
}
