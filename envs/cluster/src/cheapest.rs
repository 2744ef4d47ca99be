//! The baseline `cheapest-hours`: run the queue when no better hour for it is in sight.

use rlgrid_core::Baseline;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ledger::Ledger;
use crate::scenario::Scenarios;
use crate::simulator::Cluster;
use crate::{DAY, MAX_HOURS, WEEK};

pub(crate) const NAME: &str = "cheapest-hours";

/// The longest wait for which the price at its end is known.
const SIGHT: u32 = DAY as u32 - 2;
/// What `delay_cost` rises by for each hour that a week's jobs have waited beyond `mean_delay`.
const OVERDRAFT_COST: f64 = 0.05;

/// A study tunes those that are unset, but for `mean_delay`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Rule {
    /// The queue runs if starting now is among this many cheapest starts in sight; 1 unless tuned.
    #[schemars(range(min = 1, max = DAY - 1))]
    count: Option<u32>,
    /// What an hour's wait is worth, as a share of a typical job's cost; 0.02 unless tuned.
    #[schemars(range(min = 0, max = 1e6))]
    delay_cost: Option<f64>,
    /// The queue runs at any price once a job has waited this many hours; 24 unless tuned.
    #[schemars(range(min = 0, max = MAX_HOURS))]
    patience: Option<u32>,
    /// How many hours ahead it looks for a better start; 16 unless tuned.
    #[schemars(range(min = 0, max = SIGHT))]
    horizon: Option<u32>,
    /// The hours that it may add to the mean wait; 4.8 if unset. Beyond them, waiting costs more.
    #[schemars(range(min = 0, max = 1e6))]
    mean_delay: Option<f64>,
}

impl Rule {
    pub fn baseline(&self) -> Baseline {
        let about = "Runs the queue when no hour in sight is cheaper by enough to pay for the wait";
        let mut baseline = Baseline::new(NAME, about).teaching().reading("cheapest_hours");
        if self.delay_cost.is_none() {
            let costs = [0.0, 0.005, 0.01, 0.015, 0.02, 0.03, 0.05, 0.1, 0.3];
            baseline = baseline.tuning("cheapest_hours.delay_cost", costs);
        }
        if self.count.is_none() {
            baseline = baseline.tuning("cheapest_hours.count", [1, 2, 3, 4, 6, 9]);
        }
        if self.patience.is_none() {
            baseline = baseline.tuning("cheapest_hours.patience", [0, 6, 12, 24, 48]);
        }
        if self.horizon.is_none() {
            baseline = baseline.tuning("cheapest_hours.horizon", [4, 8, 12, 16, SIGHT]);
        }
        baseline
    }

    /// Whether to run the queue in the hour of `window[1]`. It knows the prices in sight, the totals
    /// of the waiting work, the waits `so_far`, and training's typical load and price.
    pub fn runs(
        &self,
        cluster: &Cluster,
        window: &[f64],
        so_far: &Ledger,
        scenarios: &Scenarios,
    ) -> bool {
        let (queue, typical) = (&cluster.queue, scenarios.typical_load);
        let (price_level, _) = scenarios.typical_prices;
        let hours_left = self.patience.unwrap_or(24).saturating_sub(queue.oldest_age());
        let longest_wait = hours_left.min(self.horizon.unwrap_or(16)) as usize;
        // The hour's arrivals share the decision, and are taken to be typical.
        let jobs = f64::from(queue.pending()) + typical.jobs;
        let cores = (queue.queued.cores + queue.backlogged.cores) as f64 + typical.cores;
        let work =
            (queue.queued.core_hours + queue.backlogged.core_hours) as f64 + typical.core_hours;
        let duration = ((work / cores).round() as usize).max(1);
        let relative_size = (work / jobs) / (typical.core_hours / typical.jobs);
        let allowed =
            so_far.shadow.wait_hours + self.mean_delay.unwrap_or(4.8) * so_far.policy.launched;
        let overdraft =
            (so_far.policy.wait_hours - allowed).max(0.0) / (typical.jobs * WEEK as f64);
        let delay_cost = self.delay_cost.unwrap_or(0.02) + OVERDRAFT_COST * overdraft;
        let delay = delay_cost * price_level / relative_size;

        // Past the prices in sight the day repeats, so whole days cost the same from any start.
        let cost = |wait: usize| {
            let prices = (0..duration % DAY).map(|hour| window[(1 + wait + hour) % DAY]);
            prices.sum::<f64>() / duration as f64 + delay * wait as f64
        };
        let now = cost(0);
        let cheaper = (1..=longest_wait).filter(|&wait| cost(wait) < now).count();
        cheaper < self.count.unwrap_or(1) as usize
    }
}
