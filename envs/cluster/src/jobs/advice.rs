//! One pass of a trained policy over a real queue.

use std::path::Path;

use chrono::{NaiveDateTime, Utc};
use rlgrid_core::{
    Choice, Entry, Episode, Error, Policy, Registry, Result, Split, Status, TaskConfig, TaskSpec,
    require, settings,
};
use rlgrid_tables::Time;
use serde::Serialize;

use super::NAME;
use super::env::JobsEnv;
use super::running::Allocation;
use super::scenario::{Scenario, Splits};
use super::settings::Settings;
use super::simulator::Simulator;
use super::squeue::{self, ExpectedEnd, Listing, SiteClock};
use super::tariff::Tariff;
use super::workload::Job;
use crate::prices::{Prices, Quantity};
use crate::{DAY, HOUR, Remarks, clocks};

/// What to do with the waiting jobs of a real queue.
#[derive(Debug, Serialize)]
pub struct Advice {
    /// The jobs to start, in the order of the policy's choices, and then the others as they were listed.
    pub jobs: Vec<JobAdvice>,
    /// What was taken to be so, such as the time.
    #[serde(skip)]
    pub notes: Vec<String>,
    /// Why the advice may not hold.
    pub warnings: Vec<String>,
}

/// What to do with one waiting job.
#[derive(Debug, Serialize)]
pub struct JobAdvice {
    /// As `scontrol` takes it.
    pub id: String,
    /// Whether to start it now.
    pub start: bool,
    /// Why it cannot start whatever the policy thinks, if it cannot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked: Option<String>,
}

/// Asks policies of `cluster-jobs` about what `squeue` printed.
pub struct Adviser<'a> {
    /// The env's settings that the policy was trained with.
    pub trained_with: &'a Choice,
    /// The task that it was trained on.
    pub trained_on: &'a TaskSpec,
}

impl Adviser<'_> {
    fn constant(&self, name: &str) -> Result<f64> {
        Ok(self.trained_on.env.schema.constant(name)?[0])
    }

    /// The env's settings for the same machine, without the log, which need no longer exist.
    pub fn machine(&self) -> Result<Choice> {
        let name = self.trained_with.name();
        require!(name == NAME, "advice needs a policy of `{NAME}`, but this one is of `{name}`");
        let mut settings = self.trained_with.settings();
        if let Some(table) = settings.as_object_mut() {
            table.retain(|key, _| !["jobs", "price_start"].contains(&key.as_str()));
            table.insert("cores".to_owned(), (self.constant("cores")? as u32).into());
        }
        Ok(Choice::new(NAME, settings))
    }

    /// Has the policy make one pass over the queue in a file, with the settings of `task`. Unless
    /// `now` is given, it is the time that the file shows, or else the present.
    pub fn advise(
        &self,
        registry: &Registry,
        mut task: TaskConfig,
        policy: &mut dyn Policy,
        queue: &Path,
        now: Option<&str>,
    ) -> Result<Advice> {
        let settings: Settings = settings::parse("env", &task.env.settings())?;
        let clock = SiteClock(clocks::site_zone(settings.time_zone.as_deref())?);
        let listing = squeue::read(queue, clock)?;
        let now = match now {
            Some(written) => read_time(written)?,
            None => listing.taken_at.unwrap_or_else(|| clock.at(Utc::now().timestamp())),
        };
        let mut remarks = Remarks::default();
        let now = after_submissions(now, &listing, &mut remarks);
        let (scenario, listed) = self.scenario(settings, &listing, now, clock, remarks)?;
        let running = allocations(&listing, &scenario, now, queue)?;

        let Remarks { mut notes, warnings } = scenario.remarks.clone();
        let (cores, usable) = (scenario.cores, scenario.usable_cores);
        let held: u32 = running.iter().map(|allocation| allocation.cores).sum();
        notes.push(format!(
            "at {}, running jobs hold {held} of the {cores} cores",
            Time::from_clock_seconds(now)
        ));
        let pass = (!listed.is_empty()).then(|| Simulator::midway(&scenario, now, &running));
        let mut started = Vec::new();
        if let Some(pass) = pass.filter(|pass| pass.is_decision_due(&scenario)) {
            let (env, mut registry) = (JobsEnv::new(scenario)?.live(pass), registry.clone());
            registry.add(Entry::env("live-queue", "", move |_: Settings| Ok(env.clone())))?;
            (task.env, task.reward) = (Choice::new("live-queue", task.env.settings()), None);
            started = play(&registry, &task, policy)?.into_iter().map(|job| listed[job]).collect();
        }

        let mut jobs: Vec<Option<JobAdvice>> = (listing.pending.into_iter())
            .map(|job| {
                let too_wide = (job.cores > usable).then(|| format!("wider than {usable} cores"));
                Some(JobAdvice { id: job.id, start: false, blocked: job.blocked.or(too_wide) })
            })
            .collect();
        let starting = started.into_iter().filter_map(|at| jobs[at].take());
        let mut advised: Vec<_> = starting.map(|job| JobAdvice { start: true, ..job }).collect();
        advised.extend(jobs.into_iter().flatten());
        Ok(Advice { jobs: advised, notes, warnings })
    }

    /// The machine with the jobs that could start on it, and where each of them is in the listing.
    fn scenario(
        &self,
        settings: Settings,
        listing: &Listing,
        now: i64,
        clock: SiteClock,
        mut remarks: Remarks,
    ) -> Result<(Scenario, Vec<usize>)> {
        let cores = settings.cores.unwrap_or(self.constant("cores")? as u32);
        let usable_cores = settings.usable_cores(cores)?;
        let pending = &listing.pending;
        let can_start =
            |&at: &usize| pending[at].blocked.is_none() && pending[at].cores <= usable_cores;
        let mut listed: Vec<usize> = (0..pending.len()).filter(can_start).collect();
        listed.sort_by_key(|&at| pending[at].submit);
        let jobs = listed.iter().map(|&at| {
            let squeue::Pending { submit, request, cores, .. } = pending[at];
            Job { submit, run: request, request, cores }
        });

        let mut tariff = |quantity: Quantity, level: &str| -> Result<Tariff> {
            let key = quantity.key();
            let source = settings.source(quantity)?;
            let series = Prices::load(&source, &mut Remarks::default())?;
            let in_utc = series.is_in_utc() && source.site.is_none();
            let shown = if in_utc { now - (clock.at(now) - now) } else { now };
            let first = series.row_at(shown).unwrap_or_else(|| {
                if source.path.is_some() || quantity == Quantity::Price {
                    remarks.warnings.push(format!(
                        "`env.{key}` does not cover {}, so the advice rests on the {key} of another \
                         day; give today's with `--set env.{key}=FILE`",
                        Time::from_clock_seconds(now)
                    ));
                }
                series.row_like(shown)
            });
            // Tomorrow's prices may not be out yet, and then today's stand in.
            let known = |row: usize| match row.checked_sub(DAY) {
                Some(day_before) if row >= series.len() => day_before,
                _ => row % series.len(),
            };
            let rows = (first..first + DAY).map(known);
            let mut tariff = Tariff::new(&series, rows, shown.rem_euclid(HOUR) - now);
            // The policy knows prices as multiples of the level that it was trained on.
            if !self.trained_with.settings()[key].is_null() {
                tariff.level = self.constant(level)?;
            }
            Ok(tariff)
        };
        let prices = tariff(Quantity::Price, "price_level")?;
        let carbon = tariff(Quantity::Carbon, "carbon_level")?;
        let (jobs, currency, splits) = (jobs.collect(), String::new(), Splits::default());
        let scenario = Scenario {
            settings,
            cores,
            usable_cores,
            jobs,
            prices,
            carbon,
            currency,
            splits,
            remarks,
        };
        Ok((scenario, listed))
    }
}

/// The jobs that the policy starts, in order.
fn play(registry: &Registry, config: &TaskConfig, policy: &mut dyn Policy) -> Result<Vec<usize>> {
    let mut task = registry.blueprint(config)?.with_all_signals().task()?;
    let (started_job, _) = task.spec().env.schema.find("started_job")?;
    let episode = Episode::held_out(Split::Test, 0);
    task.reset(episode)?;
    policy.reset(&episode);
    let (mut action, mut started, mut status) = ([0.0], Vec::new(), Status::Running);
    while status == Status::Running {
        policy.act(task.percept(), &mut action)?;
        let outcome = task.step_watched(&action, |task| {
            let job = task.percept().signals.get(started_job);
            started.extend((job >= 0.0).then_some(job as usize));
        });
        status = outcome?.status;
    }
    Ok(started)
}

fn allocations(
    listing: &Listing,
    scenario: &Scenario,
    now: i64,
    queue: &Path,
) -> Result<Vec<Allocation>> {
    let held: u64 = listing.running.iter().map(|job| u64::from(job.cores)).sum();
    require!(
        held <= scenario.cores.into(),
        "{}: running jobs hold {held} cores, but the machine has {}; list one partition with \
         `squeue -p NAME`, or give the size with `--set env.cores=N`",
        queue.display(),
        scenario.cores
    );
    let allocation = |job: &squeue::Started| {
        let expected_end = match job.end {
            ExpectedEnd::At(time) => time.max(now + 1),
            ExpectedEnd::In(seconds) => now + seconds.max(1),
        };
        Allocation { end: expected_end, expected_end, cores: job.cores }
    };
    Ok(listing.running.iter().map(allocation).collect())
}

/// No job was submitted after the queue was listed.
fn after_submissions(now: i64, listing: &Listing, remarks: &mut Remarks) -> i64 {
    /// The time at which a listing was taken may be a little early.
    const TOLERANCE: i64 = 60;
    let latest = listing.pending.iter().map(|job| job.submit).fold(now, i64::max);
    if latest > now + TOLERANCE {
        remarks.warnings.push(format!(
            "a job was submitted at {}, after the present time, so that is taken to be the time; \
             check `--now` and `env.time_zone`",
            Time::from_clock_seconds(latest)
        ));
    }
    latest
}

fn read_time(written: &str) -> Result<i64> {
    let time = written.parse::<NaiveDateTime>().map(|time| time.and_utc().timestamp());
    let error = || Error::input("--now must be a time such as 2025-03-04T14:30:00");
    time.ok().filter(|&seconds| seconds >= 0).ok_or_else(error)
}
