//! The default reward: money, in units of what a typical hour's work costs.

use rlgrid_core::{Result, Reward, Signal, Signals, Tick, Wiring};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) const NAME: &str = "bill";

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Weights {
    /// The penalty for each hour that a job waits, as a share of a typical job's cost.
    #[schemars(range(min = 0, max = 1e6))]
    waiting: f64,
    /// The penalty for a lost job, in typical jobs' costs.
    #[schemars(range(min = 0, max = 1e6))]
    lost: f64,
    /// Whether work done earns back its energy at the mean price of the coming day. Without that, a
    /// policy gains by putting work off beyond its horizon.
    credit_work: bool,
}

impl Default for Weights {
    fn default() -> Self {
        Self { waiting: 0.015, lost: 10.0, credit_work: true }
    }
}

pub(crate) struct Bill {
    weights: Weights,
    /// The cost of a typical hour's work, and its number of jobs.
    typical: (f64, f64),
    cost: Signal,
    work: Signal,
    fair_price: Signal,
    pending: Signal,
    lost: Signal,
}

impl Bill {
    pub fn new(weights: Weights, wiring: &mut Wiring) -> Result<Self> {
        let cost = wiring.scalar("typical_mwh_per_hour")? * wiring.scalar("typical_price")?;
        Ok(Self {
            weights,
            typical: (cost, wiring.scalar("typical_jobs_per_hour")?),
            cost: wiring.signal("cost")?,
            work: wiring.signal("work_mwh")?,
            fair_price: wiring.signal("mean_price_ahead")?,
            pending: wiring.signal("pending_job_count")?,
            lost: wiring.signal("lost")?,
        })
    }
}

impl Reward for Bill {
    fn terms(&self) -> Vec<String> {
        ["energy", "waiting", "lost"].map(String::from).into()
    }

    fn score(&mut self, signals: Signals, _: Tick, terms: &mut [f64]) -> Result<()> {
        let (Weights { waiting, lost, credit_work }, (cost, jobs)) = (self.weights, self.typical);
        let credit = f64::from(credit_work) * signals.get(self.work) * signals.get(self.fair_price);
        terms[0] = (credit - signals.get(self.cost)) / cost;
        terms[1] -= waiting * signals.get(self.pending) / jobs;
        terms[2] -= lost * signals.get(self.lost) / jobs;
        Ok(())
    }
}
