//! Which hours of the prices and the log each split plays, and why the test's may not be its own.

use std::ops::Range;

use rlgrid_core::{Portion, Split};

use crate::scenario::Scenarios;
use crate::splits::{Alignment, MIN_LOG_WEEKS, MIN_PRICE_WEEKS, Part};
use crate::{DAY, WEEK};

const SPLITS: [Split; 3] = [Split::Train, Split::Validation, Split::Test];

impl Scenarios {
    /// The rows that a split's episodes are billed for, and that training's also see.
    fn rows_played(&self, split: Split) -> Range<usize> {
        let (all, hours) = (0..self.prices.len(), self.hours(split));
        let rows = &self.splits.rows[self.part(split) as usize];
        let played = match (self.settings.price_start, self.part(split)) {
            (Some(_), Part::Train) if self.settings.carry_over => return all,
            (Some(start), _) => start as usize..start as usize + hours + DAY,
            (None, Part::Train) if hours + 2 * DAY > rows.len() => return all,
            (None, Part::Whole) => rows.end - hours..rows.end,
            (None, _) => rows.start..rows.end.max(rows.start + hours),
        };
        if played.end > all.end { all } else { played }
    }

    /// The hours of the log that a split plays, on the log's own clock.
    fn log_played(&self, split: Split) -> Option<Range<i64>> {
        let log = self.workload.log()?;
        let Range { start, end } = self.splits.log[self.part(split) as usize];
        let by_date = self.splits.alignment == Alignment::Dated && !self.workload.is_resampled();
        let start = match self.part(split) {
            Part::Whole if by_date => self.prices.clock(self.rows_played(split).start),
            _ => log.first_hour + start as i64,
        };
        let shift = i64::from(self.settings.jobs_shift_hours);
        Some(start - shift..log.first_hour + end.min(log.hours()) as i64 - shift)
    }

    pub fn portions(&self) -> Vec<Portion> {
        let of_split = |split| {
            let hours = self.prices.lasting_hours(self.rows_played(split));
            let prices = Portion::new(split, &self.prices.data_name).span(hours);
            let jobs = self.workload.log().zip(self.log_played(split));
            let jobs = jobs.map(|(log, hours)| Portion::new(split, &log.data_name).span(hours));
            std::iter::once(prices).chain(jobs)
        };
        SPLITS.into_iter().flat_map(of_split).collect()
    }

    /// Why the test shares hours with training or validation, if it does.
    pub fn overlap(&self) -> Option<String> {
        fn shared<T: Ord + Copy>([train, validation, test]: [Range<T>; 3]) -> bool {
            [train, validation].iter().any(|seen| seen.start < test.end && test.start < seen.end)
        }
        let in_prices = shared(SPLITS.map(|split| self.rows_played(split)));
        let in_log = shared(SPLITS.map(|split| self.log_played(split).unwrap_or_default()));
        let (settings, price_hours) = (&self.settings, self.prices.len());
        let log_weeks = self.workload.log().map_or(0, |log| log.hours().div_ceil(WEEK));
        Some(if !in_prices && !in_log {
            return None;
        } else if settings.price_start.is_some() {
            "`env.price_start` gives training and the test the same hours".to_owned()
        } else if price_hours < MIN_PRICE_WEEKS * WEEK {
            format!(
                "`env.prices` has {price_hours} hours, and it takes {MIN_PRICE_WEEKS} weeks to \
                 hold some out for a test"
            )
        } else if in_log && log_weeks < MIN_LOG_WEEKS {
            format!(
                "`env.jobs` reaches into {log_weeks} weeks, and it takes {MIN_LOG_WEEKS} to hold \
                 some out for a test"
            )
        } else if settings.eval_months.is_some() {
            "`env.eval_months` takes in weeks of training or validation".to_owned()
        } else if in_prices {
            let [train, validation, test, _] = self.splits.rows.clone().map(|rows| rows.len());
            let most = validation.min(test).min(train.saturating_sub(2 * DAY));
            format!("`env.episode_hours` is over the {most} hours that keep the splits apart")
        } else {
            "with `env.episode_hours`, every episode plays `env.jobs` from its hour 0".to_owned()
        })
    }
}
