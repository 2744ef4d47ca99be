//! The machine, its jobs and their prices on one clock, and which jobs each split plays.

use std::ops::Range;

use rlgrid_core::random::RngExt;
use rlgrid_core::{Episode, Portion, Result, Split, require};

use super::settings::{Objective, Settings};
use super::tariff::Tariff;
use super::timing::Timing;
use super::workload::{self, Job};
use crate::log::{JobLog, JobRecord, Repairs};
use crate::prices::{Prices, Quantity};
use crate::{HOUR, Remarks, clocks};

const SPLITS: [Split; 3] = [Split::Train, Split::Validation, Split::Test];

/// All that copies of the env share.
pub(super) struct Scenario {
    pub settings: Settings,
    pub cores: u32,
    /// How many of them the power cap lets jobs hold.
    pub usable_cores: u32,
    /// The jobs that fit the machine, the oldest first.
    pub jobs: Vec<Job>,
    pub prices: Tariff,
    pub carbon: Tariff,
    pub currency: String,
    pub splits: Splits,
    pub remarks: Remarks,
}

/// A log is divided before wide jobs are rejected, so the machine does not move the splits.
#[derive(Default)]
pub(super) struct Splits {
    /// Of training, validation and the test: where their jobs lie, and how many were rejected.
    spans: [(Range<usize>, usize); 3],
    pub portions: Vec<Portion>,
    /// How many jobs were accepted before each that was rejected.
    rejections: Vec<usize>,
}

impl Scenario {
    pub fn load(settings: Settings) -> Result<Self> {
        settings.validate()?;
        let mut remarks = Remarks::default();
        let mut log = match settings.jobs.as_deref() {
            Some(path) => JobLog::read(path, Repairs::None)?,
            None => workload::synthetic(),
        };
        log.skip_unless("that never started or ran for no time", |job| job.run > 0);
        log.skip_unless("with no processors", |job| job.cpus > 0);
        log.require_jobs()?;
        let cores = machine_size(&log, &settings, &mut remarks);
        let usable_cores = settings.usable_cores(cores)?;
        let accepts = |record: &JobRecord| record.cpus <= usable_cores;
        require!(
            log.jobs.iter().any(accepts),
            "{}: every job is wider than the {usable_cores} usable cores; raise `env.cores` or \
             `env.power_cap_watts`",
            log.name
        );

        let site = clocks::site_zone(settings.time_zone.as_deref())?;
        let prices = Prices::load(&settings.source(Quantity::Price)?, &mut remarks)?;
        let carbon = Prices::load(&settings.source(Quantity::Carbon)?, &mut remarks)?;
        let timing = Timing::new(&log, &prices, site, settings.price_start);
        let price_origin = timing.origin(&prices, Quantity::Price, &mut remarks)?;
        let carbon_origin = match settings.carbon {
            Some(_) => timing.origin(&carbon, Quantity::Carbon, &mut remarks)?,
            None => 0,
        };
        let mut latest = 0;
        let jobs = log.jobs.iter().filter(|record| accepts(record)).map(|record| {
            latest = timing.elapsed(record.submit).max(latest);
            Job::logged(record, latest)
        });
        let mut scenario = Self {
            cores,
            usable_cores,
            jobs: jobs.collect(),
            prices: Tariff::new(&prices, 0..prices.len(), price_origin),
            carbon: Tariff::new(&carbon, 0..carbon.len(), carbon_origin),
            currency: prices.currency.clone(),
            splits: Splits::new(&log, accepts, settings.whole_log),
            remarks,
            settings,
        };
        scenario.remark_on(&log);
        Ok(scenario)
    }

    fn remark_on(&mut self, log: &JobLog) {
        let (jobs, Remarks { warnings, .. }) = (&self.jobs, &mut self.remarks);
        if let rejected @ 1.. = self.splits.rejections.len() {
            warnings.push(format!(
                "{}: rejected {rejected} of the jobs as too wide for the {} usable cores",
                log.name, self.usable_cores
            ));
        }
        if let missing @ 1.. = log.jobs.iter().filter(|job| job.request == 0).count() {
            warnings.push(format!(
                "{}: the requested time is missing for {missing} of the jobs, so their run time, \
                 rounded up, stands in for it",
                log.name
            ));
        }
        let work: f64 = jobs.iter().map(|job| f64::from(job.cores) * f64::from(job.run)).sum();
        let ends = jobs.iter().map(|job| job.submit + i64::from(job.run));
        let seconds = ends.max().unwrap_or_default() - jobs[0].submit;
        let load = 100.0 * work / (f64::from(self.usable_cores) * seconds as f64);
        let played = format!(
            "{} jobs on {} cores, at an offered load of {load:.0}%",
            jobs.len(),
            self.cores
        );
        log.report(&played, &mut self.remarks);
    }

    /// The series that policies try to save on.
    pub fn objective(&self) -> &Tariff {
        match self.settings.objective {
            Objective::Price => &self.prices,
            Objective::Carbon => &self.carbon,
        }
    }

    /// The work that a job asks for, in hours of the whole machine.
    pub fn machine_hours(&self, job: &Job) -> f64 {
        f64::from(job.cores) / f64::from(self.cores) * f64::from(job.request) / HOUR as f64
    }

    /// The jobs of an episode, and how many among them were rejected.
    pub fn episode(&self, episode: &Episode) -> Result<(Range<usize>, usize)> {
        let Splits { spans, rejections, .. } = &self.splits;
        let (span, rejected) = spans[episode.split as usize].clone();
        require!(
            !span.is_empty(),
            "the log is too short to give the {} split a job; set `env.whole_log=true`",
            episode.split
        );
        let length = self.settings.episode_jobs as usize;
        if episode.split != Split::Train || span.len() <= length {
            return Ok((span, rejected));
        }
        let start = episode.stream("start").random_range(0..=(span.len() - length) as u32) as usize;
        let before = |job: usize| rejections.partition_point(|&accepted| accepted <= job);
        Ok((start..start + length, before(start + length - 1) - before(start)))
    }
}

fn machine_size(log: &JobLog, settings: &Settings, remarks: &mut Remarks) -> u32 {
    let in_header = log.max_cpus.or(log.max_nodes).map(|size| size as u32);
    settings.cores.or(in_header).unwrap_or_else(|| {
        let widest = log.jobs.iter().map(|job| job.cpus).max().unwrap_or(1);
        remarks.warnings.push(format!(
            "{} does not give the size of the machine, so it has the {widest} cores of the widest \
             job; set `env.cores`",
            log.name
        ));
        widest
    })
}

impl Splits {
    fn new(log: &JobLog, accepts: impl Fn(&JobRecord) -> bool, whole_log: bool) -> Self {
        let (records, count) = (&log.jobs, log.jobs.len());
        let ranges = match (7 * count / 10, 8 * count / 10) {
            _ if whole_log => [0..count, 0..count, 0..count],
            (validation, test) => [0..validation, validation..test, test..count],
        };
        let rejected: Vec<usize> = (0..count).filter(|&at| !accepts(&records[at])).collect();
        let accepted_before = |at: usize| at - rejected.partition_point(|&other| other < at);
        let spans = ranges.clone().map(|range| {
            let span = accepted_before(range.start)..accepted_before(range.end);
            (span.clone(), range.len() - span.len())
        });
        // A job is known by its second and its place within that, which stay put as a log grows.
        let mark = |at: usize| {
            let submit = records[at].submit;
            let place = at - records.partition_point(|record| record.submit < submit);
            submit.saturating_mul(1 << 25).saturating_add(place as i64)
        };
        let portion = |(split, range): (Split, Range<usize>)| {
            let span = mark(range.start)..mark(range.end - 1).saturating_add(1);
            Portion::new(split, log.data_name()).span(span)
        };
        let portions = SPLITS.into_iter().zip(ranges).filter(|(_, range)| !range.is_empty());
        let rejections = rejected.iter().map(|&at| accepted_before(at)).collect();
        Self { spans, portions: portions.map(portion).collect(), rejections }
    }
}
