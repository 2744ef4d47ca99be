//! Where jobs come from: a generator or a log.

mod durations;
mod generator;
mod hourly;
mod packing;
mod replay;

use std::ops::Range;

use rlgrid_core::random::{self, RngExt, Stream};
use rlgrid_core::{Result, require};

use self::generator::Generator;
pub(crate) use self::generator::{Burst, Distribution, Quantity};
use self::hourly::Profile;
pub(crate) use self::replay::Log;
use crate::log::{JobLog, Repairs};
use crate::prices::Prices;
use crate::settings::{MAX_JOBS_PER_HOUR, Replay, Settings};
use crate::simulator::Job;
use crate::splits::Part;
use crate::{DAY, Remarks};

#[derive(Debug)]
pub(crate) struct Workload {
    source: Source,
    scale: f64,
}

#[derive(Debug)]
enum Source {
    Synthetic(Box<Generator>),
    Replayed(Log),
    /// With a profile for each [`Part`].
    Resampled(Log, Vec<Profile>),
}

/// Mean arrivals in an hour.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Load {
    pub jobs: f64,
    pub cores: f64,
    pub core_hours: f64,
}

impl Workload {
    /// A log also settles the size of the machine in `settings`.
    pub fn load(prices: &Prices, settings: &mut Settings, remarks: &mut Remarks) -> Result<Self> {
        let log =
            settings.jobs.as_deref().map(|path| JobLog::read(path, Repairs::All)).transpose()?;
        let log = log.map(|log| Log::new(log, prices, settings, remarks)).transpose()?;
        let scale = settings.arrival_scale;
        let source = match log {
            Some(log) if settings.replay == Some(Replay::Hourly) => {
                Source::Resampled(log, Vec::new())
            }
            Some(log) => Source::Replayed(log),
            None => Source::Synthetic(Box::new(Generator::new(settings, remarks)?)),
        };
        let busiest = match &source {
            Source::Synthetic(generator) => generator.most_jobs(),
            Source::Replayed(log) | Source::Resampled(log, _) => log.most_jobs(),
        };
        require!(
            scale <= 1.0 || scale * busiest as f64 <= 10.0 * f64::from(MAX_JOBS_PER_HOUR),
            "`env.arrival_scale` gives more than the limit of {} jobs in an hour",
            10 * MAX_JOBS_PER_HOUR
        );
        Ok(Self { source, scale })
    }

    pub fn log(&self) -> Option<&Log> {
        match &self.source {
            Source::Synthetic(_) => None,
            Source::Replayed(log) | Source::Resampled(log, _) => Some(log),
        }
    }

    /// Says which hours of the log belong to each [`Part`].
    pub fn divide(&mut self, parts: &[Range<usize>]) {
        if let Source::Resampled(log, profiles) = &mut self.source {
            *profiles = parts.iter().map(|hours| Profile::of(log, hours.clone())).collect();
        }
    }

    pub fn is_resampled(&self) -> bool {
        matches!(self.source, Source::Resampled(..))
    }

    /// Whether two episodes over the same hours have different jobs.
    pub fn is_random(&self) -> bool {
        self.scale.fract() != 0.0
            || self.is_resampled()
            || matches!(&self.source, Source::Synthetic(generator) if generator.is_random())
    }

    /// Appends the arrivals in one hour of the log, or of a generator.
    pub fn arrivals(&self, part: Part, hour: usize, stream: &mut Stream, jobs: &mut Vec<Job>) {
        let start = jobs.len();
        match &self.source {
            Source::Synthetic(generator) => generator.draw(stream, jobs),
            Source::Replayed(log) => jobs.extend_from_slice(log.jobs(hour..hour + 1)),
            Source::Resampled(log, profiles) => {
                let hour_of_day = (log.first_hour + hour as i64).rem_euclid(DAY as i64) as usize;
                return profiles[part as usize].draw(hour_of_day, self.scale, stream, jobs);
            }
        }
        if self.scale != 1.0 {
            let unscaled = start..jobs.len();
            (0..self.scale as usize).for_each(|_| jobs.extend_from_within(unscaled.clone()));
            for at in unscaled.clone() {
                if stream.random_bool(self.scale.fract()) {
                    jobs.push(jobs[at]);
                }
            }
            jobs.drain(unscaled);
        }
    }

    /// The load in some hours of the log, or in a sample of the generator's.
    pub fn load_in(&self, hours: Range<usize>) -> Load {
        const SAMPLE_HOURS: usize = 4000;
        const SAMPLE_JOBS: usize = 200_000;
        let mut sample = Vec::new();
        let (jobs, hours) = match &self.source {
            Source::Replayed(log) | Source::Resampled(log, _) => {
                (log.jobs(hours.clone()), hours.end.min(log.hours()).saturating_sub(hours.start))
            }
            Source::Synthetic(generator) => {
                let (mut stream, mut hours) = (random::stream(0, "offered load", 0), 0);
                while hours < SAMPLE_HOURS && sample.len() < SAMPLE_JOBS {
                    generator.draw(&mut stream, &mut sample);
                    hours += 1;
                }
                (&sample[..], hours)
            }
        };
        let per_hour = |total: f64| self.scale * total / hours.max(1) as f64;
        let total = |of: fn(Job) -> u64| per_hour(jobs.iter().map(|&job| of(job) as f64).sum());
        Load {
            jobs: total(|_| 1),
            cores: total(Job::total_cores),
            core_hours: total(Job::core_hours),
        }
    }
}
