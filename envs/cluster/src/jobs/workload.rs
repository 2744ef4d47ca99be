//! The jobs of a log, or synthetic ones.

use std::f64::consts::TAU;

use rand_distr::Exp1;
use rlgrid_core::random::{self, RngExt};

use super::queue::Shape;
use crate::log::{JobLog, JobRecord};
use crate::{DAY, HOUR};

/// A shorter job counts as this many seconds long, so that it cannot swamp the mean slowdown.
pub(super) const MIN_SLOWDOWN_RUN: i64 = 10;
const QUARTER_HOUR: u32 = 900;

/// In seconds. `submit` counts from the log's second 0.
#[derive(Clone, Copy, Debug)]
pub(super) struct Job {
    pub submit: i64,
    pub run: u32,
    pub request: u32,
    pub cores: u32,
}

impl Job {
    /// A missing request becomes what a user might have asked for.
    pub fn logged(record: &JobRecord, submit: i64) -> Self {
        let JobRecord { run, request, cpus: cores, .. } = *record;
        let usual = [QUARTER_HOUR, 3600, 4 * 3600, 12 * 3600].into_iter().find(|&it| it >= run);
        let guess = usual.unwrap_or_else(|| run.next_multiple_of(24 * 3600));
        Self { submit, run, request: if request > 0 { request } else { guess }, cores }
    }

    pub fn shape(&self) -> Shape {
        Shape { cores: self.cores, request: self.request }
    }

    pub fn bounded_slowdown(&self, begin: i64) -> f64 {
        let run = i64::from(self.run);
        ((begin - self.submit + run) as f64 / run.max(MIN_SLOWDOWN_RUN) as f64).max(1.0)
    }

    /// What a second's wait adds to its slowdown.
    pub fn slowdown_rate(&self) -> f64 {
        (i64::from(self.run).max(MIN_SLOWDOWN_RUN) as f64).recip()
    }
}

/// 20,000 jobs on 256 cores, which arrive more often by day than by night.
pub(super) fn synthetic() -> JobLog {
    const MEAN_GAP: f64 = 1350.0;
    const PEAK_RATE: f64 = 1.5;
    let (mut stream, mut time) = (random::stream(0, "synthetic jobs", 0), 0.0);
    let mut jobs = Vec::new();
    while jobs.len() < 20_000 {
        // A Poisson process at the peak rate, thinned to that of the hour.
        time += stream.sample::<f64, _>(Exp1) * MEAN_GAP / PEAK_RATE;
        let rate = 1.0 + 0.5 * (TAU * (time / HOUR as f64 - 8.0) / DAY as f64).sin();
        if stream.random_range(0.0..PEAK_RATE) >= rate {
            continue;
        }
        let mut job = JobRecord::default();
        (job.submit, job.cpus) = (time as i64, 1 << stream.random_range(0..8_u32));
        job.run = stream.random_range(30_f64.ln()..43_200_f64.ln()).exp().ceil() as u32;
        let request = f64::from(job.run) * stream.random_range(1.0..4.0);
        job.request = (request.ceil() as u32).next_multiple_of(QUARTER_HOUR);
        jobs.push(job);
    }
    let mut log = JobLog::default();
    (log.name, log.jobs, log.max_cpus) = ("the synthetic log".to_owned(), jobs, Some(256));
    log
}
