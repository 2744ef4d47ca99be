//! The scheduling rules that learners are compared with.

use rlgrid_core::{Baseline, Error, Result};
use serde::{Deserialize, Serialize};

use super::scenario::Scenario;
use super::simulator::Simulator;
use super::workload::Job;
use crate::{DAY, HOUR};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Rule {
    Fcfs,
    Easy,
    Sjf,
    F1,
    PriceAware,
    PriceAwareSjf,
}

const RULES: [(Rule, &str, &str); 6] = [
    (Rule::Fcfs, "fcfs", "The oldest job goes first, and no job passes one that does not fit."),
    (Rule::Easy, "easy", "The oldest job goes first, with EASY backfilling."),
    (Rule::Sjf, "sjf", "The job with the shortest request goes first, with backfilling."),
    (
        Rule::F1,
        "f1",
        "Jobs go in the order of the F1 score, which favours small, short and old jobs, with \
         backfilling.",
    ),
    (
        Rule::PriceAware,
        "price-aware",
        "This is `easy`, but each job is held until the start at which its cost and the charge for \
         holding it are least.",
    ),
    (Rule::PriceAwareSjf, "price-aware-sjf", "This is `sjf`, with the holds of `price-aware`."),
];

pub(super) fn declare() -> Vec<Baseline> {
    let declare = |(rule, name, description): (Rule, &str, &str)| {
        let mut baseline = Baseline::new(name, description).teaching();
        if !rule.holds_jobs() {
            return baseline;
        }
        // Tuned for slowdown, it would hold nothing and repeat `easy` or `sjf`.
        baseline.tuned = true;
        let penalty = if rule == Rule::PriceAware { "hold_penalty" } else { "sjf_hold_penalty" };
        baseline
            .reading(penalty)
            .tuning(penalty, [0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 1.0])
            .tuning("hold_hours", [3.0, 6.0, 9.0, 12.0, 18.0, 24.0])
    };
    RULES.map(declare).into()
}

impl Rule {
    pub fn named(name: &str) -> Result<Self> {
        let rule = RULES.iter().find(|(_, known, _)| *known == name).map(|(rule, ..)| *rule);
        rule.ok_or_else(|| Error::unknown("baseline", name, RULES.map(|(_, name, _)| name)))
    }

    fn holds_jobs(self) -> bool {
        matches!(self, Self::PriceAware | Self::PriceAwareSjf)
    }

    /// A pass takes the least first. `first` is the episode's first job.
    pub fn priority(self, job: &Job, first: &Job) -> f64 {
        match self {
            Self::Fcfs | Self::Easy | Self::PriceAware => 0.0,
            Self::Sjf | Self::PriceAwareSjf => job.request.into(),
            // Carastan-Santos and de Camargo, 2017.
            Self::F1 => {
                f64::from(job.request).log10() * f64::from(job.cores)
                    + 870.0 * ((job.submit - first.submit).max(1) as f64).log10()
            }
        }
    }

    /// When a job joins the queue.
    pub fn release(self, scenario: &Scenario, job: &Job) -> i64 {
        /// A later start must gain more than rounding can.
        const MIN_GAIN: f64 = 1e-11;
        if !self.holds_jobs() {
            return job.submit;
        }
        let (settings, forecast) = (&scenario.settings, scenario.objective().forecast(job.submit));
        let penalty = match self {
            Self::PriceAware => settings.hold_penalty,
            _ => settings.sjf_hold_penalty,
        };
        let machine_hours = scenario.machine_hours(job);
        let mean_from_hour = forecast.mean_from_hour(job.request);
        let (mut least, mut delay) = (machine_hours * forecast.mean_from_now(job.request), 0);
        // The forecast repeats daily, so no later start could be better.
        for hour in 1..=DAY {
            let hours = forecast.delay(hour) as f64 / HOUR as f64;
            let cost = machine_hours * mean_from_hour(hour) + penalty * hours;
            if hours <= settings.hold_hours && cost < least - MIN_GAIN {
                (least, delay) = (cost, forecast.delay(hour));
            }
        }
        job.submit + delay
    }

    /// Whether the pass ends at this job, where other rules would reserve for it.
    fn stops_at(self, job: &Job, free_cores: u32) -> bool {
        self == Self::Fcfs && job.cores > free_cores
    }

    /// Takes one decision, and gives the job that starts, if one does.
    pub fn decide(self, scenario: &Scenario, simulator: &mut Simulator) -> Option<usize> {
        if simulator.rule != Some(self) {
            simulator.adopt(scenario, self);
            simulator.run_to_decision(scenario);
        }
        let first = simulator.queue.first(&simulator.candidates(scenario))?;
        if self.stops_at(&simulator.jobs(scenario)[first], simulator.free_cores(scenario)) {
            simulator.end_pass(scenario, None);
            return None;
        }
        simulator.choose(scenario, first).then_some(first)
    }

    /// The slot that it would choose, or `None` if it would wait.
    pub fn suggest(
        self,
        scenario: &Scenario,
        simulator: &Simulator,
        slots: &[usize],
    ) -> Option<usize> {
        let jobs = simulator.jobs(scenario);
        let priority = |job: &Job| self.priority(job, &jobs[0]);
        let (slot, job) = (slots.iter().map(|&job| &jobs[job]).enumerate())
            .filter(|(_, job)| self.release(scenario, job) <= simulator.now)
            .min_by(|a, b| priority(a.1).total_cmp(&priority(b.1)))?;
        (!self.stops_at(job, simulator.free_cores(scenario))).then_some(slot)
    }
}
