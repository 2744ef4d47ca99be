//! A bill for training that moves as jobs wait, where the true one comes when they start.
//!
//! Each waiting job is valued at what it would cost if it began now. That is a potential (Ng, Harada
//! and Russell, 1999), so an episode's bill changes only by a constant: the cost of starting every
//! job at its submission, which is left out because it is most of the noise.

use super::WATT_SECONDS_PER_MWH;
use super::scenario::Scenario;
use super::simulator::{ANY_JOB, Simulator};
use super::workload::Job;

#[derive(Clone, Copy, Default)]
pub(super) struct Shaping {
    /// What the waiting jobs would cost if they all began now.
    potential: f64,
    submitted: usize,
}

impl Shaping {
    pub fn of(scenario: &Scenario, simulator: &Simulator) -> Self {
        let (jobs, mut potential) = (simulator.jobs(scenario), 0.0);
        simulator.queue.for_each(&ANY_JOB, |job| {
            potential += cost_from(scenario, &jobs[job], simulator.now);
        });
        Self { potential, submitted: simulator.submitted() }
    }

    /// What to take off the bill of the tick that has just run.
    pub fn credit(&mut self, scenario: &Scenario, simulator: &Simulator) -> f64 {
        let before = std::mem::replace(self, Self::of(scenario, simulator));
        let arrivals = &simulator.jobs(scenario)[before.submitted..self.submitted];
        let at_once: f64 = arrivals.iter().map(|job| cost_from(scenario, job, job.submit)).sum();
        at_once + before.potential - self.potential
    }
}

fn cost_from(scenario: &Scenario, job: &Job, begin: i64) -> f64 {
    let watts = f64::from(job.cores) * scenario.settings.core_busy_watts;
    watts / WATT_SECONDS_PER_MWH * scenario.objective().integral(begin, begin + i64::from(job.run))
}
