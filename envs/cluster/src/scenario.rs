//! The prices and jobs that an episode plays, and its place in them.

use rlgrid_core::random::{RngExt, Stream};
use rlgrid_core::{Episode, Result, Split, require};
use serde::{Deserialize, Serialize};

use crate::prices::Prices;
use crate::settings::Settings;
use crate::simulator::Job;
use crate::splits::{Alignment, Part, Splits};
use crate::workload::{Load, Workload};
use crate::{DAY, Remarks, WEEK, YEAR};

/// How many episodes an evaluation plays on the same hours if the jobs are random.
const RANDOM_REPEATS: u64 = 3;

/// All that copies of the env share.
#[derive(Debug)]
pub(crate) struct Scenarios {
    pub settings: Settings,
    pub prices: Prices,
    pub remarks: Remarks,
    workload: Workload,
    splits: Splits,
}

/// Where an episode is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Cursor {
    /// The row of the prices that was billed last.
    pub row: usize,
    /// The hour of the log that was played last.
    log_hour: usize,
    part: Part,
    stream: Stream,
    /// The episode's length.
    pub hours: usize,
    pub elapsed: usize,
}

impl Scenarios {
    pub fn load(settings: Settings) -> Result<Self> {
        settings.validate()?;
        let mut remarks = Remarks::default();
        let prices = Prices::load(&settings, &mut remarks)?;
        require!(
            settings.price_start.is_none_or(|row| (row as usize) < prices.len()),
            "`env.price_start` must be less than the {} hours of prices",
            prices.len()
        );
        let mut workload = Workload::load(&settings, &mut remarks)?;
        let splits = Splits::new(&prices, workload.log(), &settings, &mut remarks);
        workload.divide(&splits.log);
        let mut scenarios = Self { settings, prices, remarks, workload, splits };
        scenarios.remark_on_load();
        Ok(scenarios)
    }

    fn remark_on_load(&mut self) {
        let Load { jobs, core_hours } = self.workload.load_in(0..usize::MAX);
        let cores = f64::from(self.settings.nodes) * f64::from(self.settings.cores_per_node);
        let percent = 100.0 * core_hours / cores;
        let load = format!("offered load: {percent:.1}% of the cores, from {jobs:.1} jobs an hour");
        if percent > 100.0 {
            self.remarks.warnings.push(format!("{load}; no policy can finish the work"));
        } else {
            self.remarks.notes.push(load);
        }
        let (hours, known) = (self.hours(Split::Test), self.prices.len());
        if hours > known {
            let repeat = format!("a test of {hours} hours repeats the {known} hours of prices");
            self.remarks.warnings.push(repeat);
        }
    }

    /// The load that sets the scale of observations and rewards. It is never zero.
    pub fn typical_load(&self) -> Load {
        let spans = [self.splits.log[Part::Train as usize].clone(), 0..usize::MAX];
        let mut loads = spans.into_iter().map(|hours| self.workload.load_in(hours));
        let one_node = Load { jobs: 1.0, core_hours: self.settings.cores_per_node.into() };
        loads.find(|load| load.jobs > 1e-9).unwrap_or(one_node)
    }

    /// The level and spread of the prices that training sees.
    pub fn typical_prices(&self) -> (f64, f64) {
        self.prices.level_and_spread(self.splits.rows[Part::Train as usize].clone())
    }

    fn part(&self, split: Split) -> Part {
        match split {
            Split::Train => Part::Train,
            Split::Validation => Part::Validation,
            Split::Test if self.settings.eval_months.is_some() => Part::Whole,
            Split::Test => Part::Test,
        }
    }

    fn hours(&self, split: Split) -> usize {
        let Settings { episode_hours, eval_months, .. } = self.settings;
        match (self.part(split), episode_hours, eval_months) {
            (Part::Train, ..) | (_, Some(_), _) => self.settings.training_hours(),
            (Part::Whole, _, Some(months)) => months as usize * YEAR / 12,
            (Part::Test, ..) if self.settings.price_start.is_some() => YEAR,
            (part, ..) => self.splits.rows[part as usize].len().max(2 * WEEK),
        }
    }

    /// How many episodes of a held-out split fit end to end in its prices.
    fn spans(&self, split: Split) -> usize {
        let fitting = self.splits.rows[self.part(split) as usize].len() / self.hours(split);
        let single = self.settings.price_start.is_some() || self.part(split) == Part::Whole;
        if single { 1 } else { fitting.max(1) }
    }

    /// How many episodes cover a held-out split.
    pub fn episodes(&self, split: Split) -> u64 {
        (self.spans(split) as u64).max(if self.workload.is_random() { RANDOM_REPEATS } else { 1 })
    }

    /// Whether a year's evaluation would show more than the test does.
    pub fn test_falls_short_of_a_year(&self) -> bool {
        let Settings { episode_hours, eval_months, price_start, .. } = self.settings;
        let [.., test, whole] = &self.splits.log;
        episode_hours.or(eval_months).or(price_start).is_none()
            && (self.hours(Split::Test) < YEAR
                || (test != whole && self.splits.alignment != Alignment::Dated))
    }

    /// The start of an episode.
    pub fn start(&self, episode: &Episode) -> Cursor {
        let (part, hours) = (self.part(episode.split), self.hours(episode.split));
        let rows = &self.splits.rows[part as usize];
        let mut draws = episode.stream("start");
        let mut draw_below = |limit: usize| draws.random_range(0..limit.max(1) as u32) as usize;
        let before = match part {
            // A day at either end keeps other splits out of the windows of past and coming prices.
            Part::Train if rows.len() >= hours + 2 * DAY => {
                DAY + draw_below(rows.len() - hours - 2 * DAY)
            }
            Part::Train => draw_below(rows.len()),
            Part::Whole => rows.len().saturating_sub(hours),
            _ => (episode.index % self.spans(episode.split) as u64) as usize * hours,
        };
        let count = self.prices.len();
        let row = self
            .settings
            .price_start
            .map_or((rows.start + before + count - 1) % count, |row| row as usize);
        let log_hours = &self.splits.log[part as usize];
        let first_hour = self.workload.log().map_or(0, |log| log.first_hour);
        let by_clock = self.prices.clock((row + 1) % count) - first_hour - log_hours.start as i64;
        let into_log = match (self.splits.alignment, part) {
            (Alignment::FromStart, _) | (Alignment::Script, Part::Whole) => 0,
            (Alignment::Script, Part::Train) => draw_below(log_hours.len()) as i64,
            (Alignment::Script, _) => before as i64,
            (Alignment::Weekly, Part::Train) => {
                by_clock + (WEEK * draw_below(log_hours.len() / WEEK)) as i64
            }
            _ => by_clock,
        };
        let offset = (i128::from(into_log) - 1).rem_euclid(log_hours.len() as i128) as usize;
        let (log_hour, stream) = (log_hours.start + offset, episode.stream("arrivals"));
        Cursor { row, log_hour, part, stream, hours, elapsed: 0 }
    }

    /// A training episode that goes on from `last`, or starts afresh where training's prices end.
    pub fn resume(&self, last: &Cursor, episode: &Episode) -> Cursor {
        let (fresh, rows) = (self.start(episode), &self.splits.rows[Part::Train as usize]);
        let unsplit = self.settings.price_start.is_some() || rows.len() == self.prices.len();
        if unsplit || last.row + fresh.hours + DAY <= rows.end {
            Cursor { row: last.row, log_hour: last.log_hour, ..fresh }
        } else {
            fresh
        }
    }

    /// Moves on an hour, and replaces `arrivals` with its jobs.
    pub fn advance(&self, cursor: &mut Cursor, arrivals: &mut Vec<Job>) {
        let last_row = cursor.row;
        cursor.row = (last_row + 1) % self.prices.len();
        cursor.elapsed += 1;
        // The log follows the local clock as it repeats or skips an hour.
        let by_clock = matches!(self.splits.alignment, Alignment::Weekly | Alignment::Dated);
        let log_hours = match self.prices.clock(cursor.row) - self.prices.clock(last_row) {
            change @ (0 | 2) if by_clock && cursor.elapsed > 1 => change,
            _ => 1,
        };
        let part = &self.splits.log[cursor.part as usize];
        arrivals.clear();
        for _ in 0..log_hours {
            cursor.log_hour =
                if cursor.log_hour + 1 < part.end { cursor.log_hour + 1 } else { part.start };
            self.workload.arrivals(cursor.part, cursor.log_hour, &mut cursor.stream, arrivals);
        }
    }

    /// Whether training or validation uses the prices or the logged jobs of the present hour.
    pub fn has_seen(&self, cursor: &Cursor) -> bool {
        let pinned = self.settings.price_start.is_some();
        let seen_jobs = self.splits.has_seen_log_hour(cursor.log_hour)
            || (self.workload.is_resampled() && cursor.part == Part::Whole);
        self.splits.has_seen_row(cursor.row)
            || (pinned && cursor.elapsed <= self.hours(Split::Validation))
            || (self.workload.log().is_some() && seen_jobs)
    }
}
