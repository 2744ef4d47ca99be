//! The prices and jobs that an episode plays, and its place in them.

use rlgrid_core::random::{RngExt, Stream};
use rlgrid_core::{Episode, Result, Review, Split, require};
use serde::{Deserialize, Serialize};
use serde_json::json;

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
    pub workload: Workload,
    pub splits: Splits,
    /// Training's load, which sets the scale of observations and rewards. It is never zero.
    pub typical_load: Load,
    /// The level and spread of the prices that training sees.
    pub typical_prices: (f64, f64),
}

/// Where an episode is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Cursor {
    /// The row of the prices that was billed last.
    pub row: usize,
    /// The hour of the log that was played last.
    log_hour: usize,
    pub part: Part,
    stream: Stream,
    /// The episode's length.
    pub hours: usize,
    pub elapsed: usize,
}

impl Scenarios {
    pub fn load(mut settings: Settings) -> Result<Self> {
        settings.validate()?;
        let mut remarks = Remarks::default();
        let prices = Prices::load(&settings.price_source()?, &mut remarks)?;
        require!(
            settings.price_start.is_none_or(|row| (row as usize) < prices.len()),
            "`env.price_start` must be less than the {} hours of prices",
            prices.len()
        );
        let mut workload = Workload::load(&prices, &mut settings, &mut remarks)?;
        let splits = Splits::new(&prices, workload.log(), &settings, &mut remarks);
        workload.divide(&splits.log);
        let cores = settings.cores_per_node().into();
        let typical_load = Some(workload.load_in(splits.log[Part::Train as usize].clone()))
            .filter(|load| load.jobs > 1e-9)
            .unwrap_or(Load { jobs: 1.0, cores, core_hours: cores });
        let typical_prices = prices.level_and_spread(splits.rows[Part::Train as usize].clone());
        let mut scenarios =
            Self { settings, prices, remarks, workload, splits, typical_load, typical_prices };
        scenarios.remark_on_load();
        Ok(scenarios)
    }

    fn remark_on_load(&mut self) {
        let Load { jobs, core_hours, .. } = self.workload.load_in(0..usize::MAX);
        let percent = 100.0 * core_hours / self.settings.cores() as f64;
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
        if self.settings.eval_months.is_some_and(|months| months as usize * YEAR / 12 > hours) {
            let short = format!("`env.eval_months` plays only the {hours} hours that there are");
            self.remarks.notes.push(short);
        }
    }

    /// The 1st and 99th percentiles of training's prices. With `price_start` nothing is held out,
    /// and they are those of all the prices, as in PowerSched.
    pub fn extreme_prices(&self) -> [f64; 2] {
        let part = if self.settings.price_start.is_some() { Part::Whole } else { Part::Train };
        self.prices.extremes(self.splits.rows[part as usize].clone())
    }

    pub fn part(&self, split: Split) -> Part {
        match split {
            Split::Train => Part::Train,
            Split::Validation => Part::Validation,
            Split::Test if self.settings.eval_months.is_some() => Part::Whole,
            Split::Test => Part::Test,
        }
    }

    /// The length of a split's episodes. Dated prices are repeated only at the user's word.
    pub fn hours(&self, split: Split) -> usize {
        let Settings { episode_hours, eval_months, price_start, .. } = self.settings;
        let rows = self.splits.rows[self.part(split) as usize].len();
        match (self.part(split), episode_hours, eval_months) {
            (Part::Train, ..) | (_, Some(_), _) => self.settings.training_hours(),
            (Part::Whole, _, Some(months)) => (months as usize * YEAR / 12).min(rows),
            (Part::Test, ..) if price_start.is_some() => self.prices.len().clamp(2 * WEEK, YEAR),
            _ if price_start.is_some() || !self.prices.is_dated() => rows.max(2 * WEEK),
            _ => rows,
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

    /// Up to a year of unbroken data, if that would show more than the test does.
    pub fn review(&self) -> Option<Review> {
        let Settings { episode_hours, eval_months, price_start, .. } = self.settings;
        let hours = self.splits.rows[Part::Whole as usize].len().min(YEAR);
        let [.., test, whole] = &self.splits.log;
        let shows_more = self.hours(Split::Test) < hours
            || (test != whole && self.splits.alignment != Alignment::Dated);
        let title = match hours {
            YEAR => "12 unbroken months".to_owned(),
            _ => format!("{} unbroken days", hours.div_ceil(DAY)),
        };
        (episode_hours.or(eval_months).or(price_start).is_none() && shows_more)
            .then(|| Review::new(title, json!({ "eval_months": 12 })))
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

    /// Whether an earlier split uses the prices or the logged jobs of the present hour.
    pub fn has_seen(&self, cursor: &Cursor) -> bool {
        let pinned = self.settings.price_start.is_some();
        let seen_jobs = self.splits.has_seen_log_hour(cursor.part, cursor.log_hour)
            || (self.workload.is_resampled() && cursor.part == Part::Whole);
        self.splits.has_seen_row(cursor.part, cursor.row)
            || (pinned && cursor.elapsed <= self.hours(Split::Validation))
            || (self.workload.log().is_some() && seen_jobs)
    }
}
