//! Events, passes and backfilling, and what they cost.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::{AddAssign, Range};

use serde::{Deserialize, Serialize};

use super::WATT_SECONDS_PER_MWH;
use super::baselines::Rule;
use super::power::Standby;
use super::queue::{Queue, Room, Shape};
use super::running::{Allocation, Running};
use super::scenario::Scenario;
use super::workload::{Job, MIN_SLOWDOWN_RUN};

const ANY_REQUEST: u32 = u32::MAX;
pub(super) const ANY_JOB: Room = [Shape { cores: u32::MAX, request: ANY_REQUEST }; 3];
const NOT_STARTED: i64 = i64::MIN;

/// What has been charged. A job's run is charged when it starts, and all else as it accrues.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Ledger {
    pub energy_mwh: f64,
    /// The part of that on which jobs run.
    pub busy_mwh: f64,
    pub cost: f64,
    pub carbon_kg: f64,
    /// Summed over the jobs, as is the growth of their bounded slowdowns.
    pub wait_seconds: f64,
    pub slowdown: f64,
}

impl Ledger {
    /// Bills a steady draw, and gives its energy.
    fn bill(&mut self, scenario: &Scenario, watts: f64, span: Range<i64>) -> f64 {
        let mwh_per_second = watts / WATT_SECONDS_PER_MWH;
        self.cost += mwh_per_second * scenario.prices.integral(span.start, span.end);
        // Grams per kWh are kilograms per MWh.
        self.carbon_kg += mwh_per_second * scenario.carbon.integral(span.start, span.end);
        let energy = mwh_per_second * (span.end - span.start) as f64;
        self.energy_mwh += energy;
        energy
    }
}

impl AddAssign for Ledger {
    fn add_assign(&mut self, more: Self) {
        self.energy_mwh += more.energy_mwh;
        self.busy_mwh += more.busy_mwh;
        self.cost += more.cost;
        self.carbon_kg += more.carbon_kg;
        self.wait_seconds += more.wait_seconds;
        self.slowdown += more.slowdown;
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Reservation {
    shadow_time: i64,
    extra_cores: u32,
}

/// One episode. Its jobs are numbered from 0, the oldest first.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Simulator {
    /// Where its jobs lie among the scenario's.
    pub span: Range<usize>,
    pub now: i64,
    /// The baseline that plays it, if one does.
    pub rule: Option<Rule>,
    pub queue: Queue,
    /// When each job that has been submitted begins.
    begins: Vec<i64>,
    /// The jobs that a baseline keeps out of the queue, by their release.
    held: BinaryHeap<Reverse<(i64, usize)>>,
    /// How many jobs are queued or held, and by how much their slowdowns grow in a second.
    pub waiting: usize,
    slowdown_rate: f64,
    running: Running,
    standby: Standby,
    reservation: Option<Reservation>,
    /// What has been charged since [`Self::close_ledger`], and before it.
    ledger: Ledger,
    pub total: Ledger,
}

impl Simulator {
    /// An idle machine at the first submission of some jobs, of which there is at least one.
    pub fn new(scenario: &Scenario, span: Range<usize>) -> Self {
        let (now, jobs) = (scenario.jobs[span.start].submit, &scenario.jobs[span.clone()]);
        let mut simulator = Self {
            span,
            now,
            rule: None,
            queue: Queue::new(jobs, |_| 0.0),
            begins: Vec::with_capacity(jobs.len()),
            held: BinaryHeap::new(),
            waiting: 0,
            slowdown_rate: 0.0,
            running: Running::default(),
            standby: Standby::new(0),
            reservation: None,
            ledger: Ledger::default(),
            total: Ledger::default(),
        };
        simulator.standby.release(scenario.cores, now, &scenario.settings);
        simulator.apply_events(scenario);
        simulator
    }

    /// A pass at `now` over all of a scenario's jobs, on a machine that is running others.
    pub fn midway(scenario: &Scenario, now: i64, running: &[Allocation]) -> Self {
        let mut simulator = Self { now, ..Self::new(scenario, 0..scenario.jobs.len()) };
        simulator.apply_events(scenario);
        running.iter().for_each(|&allocation| simulator.running.add(allocation));
        simulator.standby = Standby::new(scenario.cores - simulator.running.cores);
        simulator
    }

    /// Has a baseline order the queue and hold jobs from now on.
    pub fn adopt(&mut self, scenario: &Scenario, rule: Rule) {
        let jobs = self.jobs(scenario);
        self.queue = Queue::new(jobs, |job| rule.priority(job, &jobs[0]));
        self.held.clear();
        self.rule = Some(rule);
        for job in 0..self.begins.len() {
            if self.begin(job).is_none() {
                self.enqueue(scenario, job);
            }
        }
    }

    pub fn jobs<'a>(&self, scenario: &'a Scenario) -> &'a [Job] {
        &scenario.jobs[self.span.clone()]
    }

    pub fn begin(&self, job: usize) -> Option<i64> {
        self.begins.get(job).copied().filter(|&begin| begin != NOT_STARTED)
    }

    /// How many of its jobs have been submitted.
    pub fn submitted(&self) -> usize {
        self.begins.len()
    }

    pub fn held_cores(&self) -> u32 {
        self.running.cores
    }

    pub fn free_cores(&self, scenario: &Scenario) -> u32 {
        scenario.usable_cores.saturating_sub(self.running.cores)
    }

    pub fn has_reservation(&self) -> bool {
        self.reservation.is_some()
    }

    /// The jobs that may start now.
    pub fn room(&self, scenario: &Scenario) -> Room {
        let free = self.free_cores(scenario);
        let Some(Reservation { shadow_time, extra_cores }) = self.reservation else {
            return [Shape { cores: free, request: ANY_REQUEST }; 3];
        };
        let ending_in_time = |cores: u32, boot: u32| {
            let slack = shadow_time - self.now - i64::from(boot);
            Shape { cores: cores.min(free), request: slack.clamp(0, ANY_REQUEST.into()) as u32 }
        };
        [
            ending_in_time(free, scenario.settings.boot_seconds),
            ending_in_time(self.standby.idle_cores(), 0),
            Shape { cores: extra_cores.min(free), request: ANY_REQUEST },
        ]
    }

    /// The jobs among which the pass chooses: all of them before the reservation.
    pub fn candidates(&self, scenario: &Scenario) -> Room {
        if self.has_reservation() { self.room(scenario) } else { ANY_JOB }
    }

    pub fn is_decision_due(&self, scenario: &Scenario) -> bool {
        self.queue.has_any_for(&self.room(scenario))
    }

    /// Starts one of the [candidates](Self::candidates), or reserves for it if it does not fit.
    /// Says whether it started.
    pub fn choose(&mut self, scenario: &Scenario, chosen: usize) -> bool {
        let (job, free) = (&self.jobs(scenario)[chosen], self.free_cores(scenario));
        if job.cores > free {
            let needed = self.running.cores + job.cores - scenario.usable_cores;
            let (shadow_time, returned) = self.running.shadow(self.now, needed);
            self.reservation = Some(Reservation { shadow_time, extra_cores: returned - needed });
            return false;
        }
        let begin = self.standby.take(job.cores, self.now, &scenario.settings);
        let (end, expected_end) = (begin + i64::from(job.run), begin + i64::from(job.request));
        if let Some(reservation) = &mut self.reservation
            && expected_end > reservation.shadow_time
        {
            reservation.extra_cores -= job.cores;
        }
        self.running.add(Allocation { end, expected_end, cores: job.cores });
        self.queue.remove(chosen);
        self.begins[chosen] = begin;
        self.waiting -= 1;
        self.slowdown_rate =
            if self.waiting > 0 { self.slowdown_rate - job.slowdown_rate() } else { 0.0 };

        let watts = f64::from(job.cores) * scenario.settings.core_busy_watts;
        self.ledger.busy_mwh += self.ledger.bill(scenario, watts, begin..end);
        self.ledger.wait_seconds += (begin - self.now) as f64;
        self.ledger.slowdown += job.bounded_slowdown(begin) - job.bounded_slowdown(self.now);
        true
    }

    /// Runs until a decision is due, and says whether one is: if not, the last job has ended.
    pub fn run_to_decision(&mut self, scenario: &Scenario) -> bool {
        while !self.is_decision_due(scenario) {
            if !self.end_pass(scenario, None) {
                return false;
            }
        }
        true
    }

    /// Moves on to the next event, which is at `wake` at the latest. Says whether there is one.
    pub fn end_pass(&mut self, scenario: &Scenario, wake: Option<i64>) -> bool {
        self.reservation = None;
        let submission = self.jobs(scenario).get(self.begins.len()).map(|job| job.submit);
        let release = self.held.peek().map(|first| first.0.0);
        let events = [submission, self.running.next_end(), release, wake];
        let Some(next) = events.into_iter().flatten().min() else { return false };
        self.charge_waiting(scenario, next);
        while self.now < next {
            let (watts, change) = self.standby.draw(self.now, &scenario.settings);
            if watts > 0.0 {
                self.ledger.bill(scenario, watts, self.now..change.min(next));
            }
            self.now = change.min(next);
        }
        self.apply_events(scenario);
        true
    }

    fn charge_waiting(&mut self, scenario: &Scenario, until: i64) {
        let seconds = (until - self.now) as f64;
        self.ledger.wait_seconds += self.waiting as f64 * seconds;
        self.ledger.slowdown += self.slowdown_rate * seconds;
        // The slowdown of a very short job stays at 1 for its first few seconds.
        let submitted = self.jobs(scenario).iter().zip(&self.begins).rev();
        let recent = submitted.take_while(|(job, _)| self.now - job.submit < MIN_SLOWDOWN_RUN);
        for (job, _) in recent.filter(|(_, begin)| **begin == NOT_STARTED) {
            let grace_end = job.submit + MIN_SLOWDOWN_RUN - i64::from(job.run);
            let in_grace = (grace_end.min(until) - self.now).max(0);
            self.ledger.slowdown -= in_grace as f64 * job.slowdown_rate();
        }
    }

    fn apply_events(&mut self, scenario: &Scenario) {
        while let Some(cores) = self.running.pop_ended(self.now) {
            self.standby.release(cores, self.now, &scenario.settings);
        }
        while let Some(job) = self.jobs(scenario).get(self.begins.len())
            && job.submit <= self.now
        {
            self.enqueue(scenario, self.begins.len());
            self.begins.push(NOT_STARTED);
            self.waiting += 1;
            self.slowdown_rate += job.slowdown_rate();
        }
        while let Some(&Reverse((release, job))) = self.held.peek()
            && release <= self.now
        {
            self.held.pop();
            self.queue.insert(job);
        }
    }

    fn enqueue(&mut self, scenario: &Scenario, job: usize) {
        match self.rule.map(|rule| rule.release(scenario, &self.jobs(scenario)[job])) {
            Some(release) if release > self.now => self.held.push(Reverse((release, job))),
            _ => self.queue.insert(job),
        }
    }

    /// What has been charged since the last call.
    pub fn close_ledger(&mut self) -> Ledger {
        self.total += self.ledger;
        std::mem::take(&mut self.ledger)
    }
}
