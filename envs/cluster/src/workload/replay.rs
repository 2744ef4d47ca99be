//! A log of jobs, filed by the hour of their submission.

use std::ops::Range;

use rlgrid_core::Result;

use super::packing::{self, Shaped};
use crate::clocks::{self, Conversion};
use crate::log::{Clock, JobLog, JobRecord};
use crate::prices::Prices;
use crate::settings::{Replay, Settings};
use crate::simulator::Job;
use crate::{HOUR, Remarks, machine};

/// With no `env.replay`, short jobs are packed if playing each for an hour adds more work than this.
const TOLERATED_EXCESS: f64 = 1.02;

#[derive(Debug)]
pub(crate) struct Log {
    jobs: Vec<Job>,
    /// The true length of each job, where an hourly profile needs it.
    minutes: Vec<u32>,
    /// Where each hour's jobs start, and where the last hour's end.
    starts: Vec<usize>,
    /// The clock of the prices at hour 0, in hours since 1970.
    pub first_hour: i64,
    /// Whether the hours count from the start of an episode, and the sizes stand as written.
    pub is_script: bool,
    /// See [`JobLog::data_name`].
    pub data_name: String,
}

impl Log {
    /// Also settles the size of the machine in `settings`.
    pub fn new(
        mut log: JobLog,
        prices: &Prices,
        settings: &mut Settings,
        remarks: &mut Remarks,
    ) -> Result<Self> {
        let is_script = log.clock == Clock::Script;
        settings.validate_for_log(&log)?;
        let data_name = log.data_name();
        if settings.keep_unstarted {
            let unstarted = log.jobs.iter().filter(|job| job.run == 0);
            unstarted.for_each(|_| log.kept.add("that never started or ran for no time"));
        } else {
            log.skip_unless("that never started or ran for no time", |job| job.run > 0);
        }
        if !is_script {
            machine::size_for(&log, settings, remarks);
        }
        if !is_script || settings.skip_oversized {
            machine::require_room(&mut log, settings)?;
        }
        if !is_script {
            log.require_jobs()?;
        }
        count_in_hours(&mut log, prices, settings)?;
        count_changed_shapes(&mut log, settings, remarks);

        let first_hour = log.jobs.first().filter(|_| !is_script).map_or(0, |first| first.submit);
        let (jobs, minutes, starts) = (Vec::new(), Vec::new(), Vec::new());
        let mut filed = Self { jobs, minutes, starts, first_hour, is_script, data_name };
        let replay = settings.replay.unwrap_or_else(|| default_replay(&log, settings));
        filed.file(&log, replay, settings);
        filed.first_hour += i64::from(settings.jobs_shift_hours);
        log.report(&filed.describe(&log, replay), remarks);
        Ok(filed)
    }

    fn file(&mut self, log: &JobLog, replay: Replay, settings: &Settings) {
        for (hour, jobs) in shaped_hours(log, settings) {
            self.starts.resize((hour - self.first_hour) as usize + 1, self.jobs.len());
            let jobs = match replay {
                Replay::Packed => packing::packed(&jobs),
                Replay::Grouped => packing::grouped(&jobs, settings),
                Replay::Exact | Replay::Hourly => jobs,
            };
            self.jobs.extend(jobs.iter().map(|job| job.rounded_up()));
            if replay == Replay::Hourly {
                self.minutes.extend(jobs.iter().map(|job| job.minutes()));
            }
        }
        // A log ends with an empty hour, which parts it from its own repeat.
        let hours = self.starts.len().max(1) + usize::from(!self.is_script);
        self.starts.resize(hours + 1, self.jobs.len());
    }

    fn describe(&self, log: &JobLog, replay: Replay) -> String {
        let work = self.jobs.iter().fold(0.0, |sum, job| sum + job.core_hours() as f64);
        let (jobs, hours) = (self.jobs.len(), self.hours());
        let mut played = format!("{jobs} jobs with {work} core-hours over {hours} hours");
        if replay == Replay::Packed {
            played += &format!(", packed from {} (`env.replay`)", log.jobs.len());
        }
        let logged = log.jobs.iter().map(|job| f64::from(job.run) * f64::from(job.cpus) / 3600.0);
        let added = 100.0 * (work / logged.sum::<f64>() - 1.0);
        if added.is_finite() && added >= 0.05 && replay != Replay::Hourly {
            played += &format!("; rounding up to whole hours adds {added:.1}% to the logged work");
        }
        played
    }

    pub fn hours(&self) -> usize {
        self.starts.len() - 1
    }

    fn span(&self, hours: Range<usize>) -> Range<usize> {
        let start = |hour: usize| self.starts[hour.min(self.hours())];
        start(hours.start)..start(hours.end)
    }

    /// The jobs submitted in some hours; there are none past the log's end.
    pub fn jobs(&self, hours: Range<usize>) -> &[Job] {
        &self.jobs[self.span(hours)]
    }

    /// The lengths of those jobs, in hourly replay.
    pub(super) fn minutes(&self, hours: Range<usize>) -> &[u32] {
        &self.minutes[self.span(hours)]
    }

    /// The most jobs in any hour.
    pub(super) fn most_jobs(&self) -> usize {
        self.starts.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or_default()
    }
}

/// Turns each time of submission into its hour on the clock of the prices.
fn count_in_hours(log: &mut JobLog, prices: &Prices, settings: &Settings) -> Result<()> {
    let site = clocks::site_zone(settings.time_zone.as_deref())?;
    let conversion = if settings.jobs_shift_hours != 0 || settings.starts_with_the_log() {
        Conversion::to_own_clock(log, site)
    } else {
        Conversion::between(log, prices, site)?
    };
    for job in &mut log.jobs {
        job.submit = conversion.apply(job.submit).div_euclid(HOUR);
    }
    if !log.jobs.is_sorted_by_key(|job| job.submit) {
        log.jobs.sort_by_key(|job| job.submit);
    }
    Ok(())
}

fn count_changed_shapes(log: &mut JobLog, settings: &Settings, remarks: &mut Remarks) {
    let misfits = log.jobs.iter().filter(|job| job.nodes > 0);
    let misfits = misfits.filter(|job| machine::logged_shape(job, settings).is_none()).count();
    if log.clock != Clock::Script {
        (0..misfits).for_each(|_| log.kept.add("with all their cores on another number of nodes"));
    } else if misfits > 0 {
        remarks.warnings.push(format!(
            "{}: {misfits} jobs are too large ever to start, and will count as lost",
            log.name
        ));
    }
}

/// Each hour that has jobs, with those jobs.
fn shaped_hours(log: &JobLog, settings: &Settings) -> impl Iterator<Item = (i64, Vec<Shaped>)> {
    let shape = |job: &JobRecord| {
        let (nodes, cores) = match machine::logged_shape(job, settings) {
            Some(shape) => shape,
            None if log.clock == Clock::Script => (job.nodes, job.cpus / job.nodes),
            None => machine::spread(job.cpus, settings.cores_per_node()),
        };
        Shaped { seconds: job.run, nodes, cores }
    };
    let hours = log.jobs.chunk_by(|a, b| a.submit == b.submit);
    hours.map(move |jobs| (jobs[0].submit, jobs.iter().map(shape).collect()))
}

fn default_replay(log: &JobLog, settings: &Settings) -> Replay {
    let work =
        |jobs: &[Shaped]| jobs.iter().map(|j| j.rounded_up().core_hours() as f64).sum::<f64>();
    let (exact, packed) = shaped_hours(log, settings).fold((0.0, 0.0), |sums, (_, jobs)| {
        (sums.0 + work(&jobs), sums.1 + work(&packing::packed(&jobs)))
    });
    if exact > TOLERATED_EXCESS * packed { Replay::Packed } else { Replay::Exact }
}
