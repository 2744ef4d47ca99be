//! The observation and reward of PowerSched, for comparison with its results.

use rlgrid_core::{NoSettings, Observer, Result, Reward, Signal, Signals, Space, Tick, Wiring};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::DAY;
use crate::prices::mean;

pub(crate) const NAME: &str = "powersched";

const OBSERVED: [&str; 8] = [
    "nodes",
    "job_queue",
    "predicted_prices",
    "pending_job_count",
    "pending_core_hours",
    "pending_avg_duration",
    "pending_max_nodes",
    "backlog_len",
];

/// The [`OBSERVED`] signals end to end, unscaled.
pub(crate) struct RawState(Vec<Signal>);

impl RawState {
    pub fn new(_: NoSettings, wiring: &mut Wiring) -> Result<Self> {
        OBSERVED.iter().map(|name| wiring.signal(name)).collect::<Result<_>>().map(Self)
    }
}

impl Observer for RawState {
    fn space(&self) -> Space {
        Space::unbounded(self.0.iter().map(|signal| signal.width()).sum())
    }

    fn observe(&mut self, signals: Signals, _: Tick, observation: &mut [f32]) -> Result<()> {
        let mut slots = observation.iter_mut();
        for &signal in &self.0 {
            signals[signal].iter().zip(&mut slots).for_each(|(&value, slot)| *slot = value as f32);
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Weights {
    /// The weight of the share of energy that goes into work.
    #[schemars(range(min = 0, max = 1e6))]
    efficiency: f64,
    /// The weight of working in cheap hours.
    #[schemars(range(min = 0, max = 1e6))]
    price: f64,
    /// The weight of idle nodes.
    #[schemars(range(min = 0, max = 1e6))]
    idle: f64,
    /// The weight of old jobs that wait while nodes are off.
    #[schemars(range(min = 0, max = 1e6))]
    job_age: f64,
    /// The weight of lost jobs. PowerSched ignores its own and uses 1.
    #[schemars(range(min = 0, max = 1e6))]
    drop: f64,
    /// Whether the price is compared with past prices too. PowerSched's "history" is the far end of
    /// the forecast.
    true_history: bool,
    /// The share of energy in work at which the efficiency term is 0.
    #[schemars(range(min = 0, max = 1e6))]
    efficiency_target: f64,
    /// The slope of the efficiency term there.
    #[schemars(range(min = 0, max = 1e6))]
    efficiency_gain: f64,
    /// With every node off, the number of waiting jobs over which that term falls towards -1.
    #[schemars(range(min = 1e-6, max = 1e6))]
    stalled_jobs: f64,
    /// The slope of the price term in the price's advantage over the day.
    #[schemars(range(min = 0, max = 1e6))]
    price_gain: f64,
    /// The busy nodes over which the price term saturates in a cheap hour.
    #[schemars(range(min = 1e-6, max = 1e6))]
    cheap_nodes: f64,
    /// The same in a dear hour.
    #[schemars(range(min = 1e-6, max = 1e6))]
    dear_nodes: f64,
    /// The busy nodes over which the bonus for negative prices saturates.
    #[schemars(range(min = 1e-6, max = 1e6))]
    negative_nodes: f64,
    /// The depth of a negative price over which that bonus saturates.
    #[schemars(range(min = 1e-6, max = 1e6))]
    negative_price: f64,
    /// The size of that bonus.
    #[schemars(range(min = 0, max = 1e6))]
    negative_gain: f64,
    /// The most that the price term can be with it.
    #[schemars(range(min = 0, max = 1e6))]
    negative_cap: f64,
    /// The least that the price term can be with it, as a share of its saturation.
    #[schemars(range(min = 0, max = 1e6))]
    negative_floor: f64,
    /// The age over which the age term saturates, in hours. It reaches -1 at twice this.
    #[schemars(range(min = 1e-6, max = 1e6))]
    age_hours: f64,
    /// The penalty for each lost job after an hour's first.
    #[schemars(range(min = 0, max = 1e6))]
    further_loss: f64,
    /// How many of those are counted.
    #[schemars(range(min = 0, max = 1e6))]
    further_loss_cap: f64,
}

impl Default for Weights {
    fn default() -> Self {
        Self {
            efficiency: 0.7,
            price: 0.2,
            idle: 0.1,
            job_age: 0.0,
            drop: 1.0,
            true_history: false,
            efficiency_target: 0.7,
            efficiency_gain: 5.0,
            stalled_jobs: 5.0,
            price_gain: 4.0,
            cheap_nodes: 70.0,
            dear_nodes: 40.0,
            negative_nodes: 14.0,
            negative_price: 8.0,
            negative_gain: 2.5,
            negative_cap: 1.5,
            negative_floor: 0.35,
            age_hours: 84.0,
            further_loss: 0.25,
            further_loss_cap: 1000.0,
        }
    }
}

pub(crate) struct Weighted {
    weights: Weights,
    node_count: f64,
    cores_per_node: f64,
    price_range: f64,
    hour: Signal,
    price: Signal,
    mean_ahead: Signal,
    history: Signal,
    on_nodes: Signal,
    used_nodes: Signal,
    used_cores: Signal,
    energy: Signal,
    work: Signal,
    pending: Signal,
    oldest_age: Signal,
    lost: Signal,
}

/// Rises from 0 towards 1 as `amount` passes `scale`.
fn saturation(amount: f64, scale: f64) -> f64 {
    1.0 - (-amount / scale).exp()
}

impl Weighted {
    pub fn new(weights: Weights, wiring: &mut Wiring) -> Result<Self> {
        Ok(Self {
            weights,
            node_count: wiring.scalar("node_count")?,
            cores_per_node: wiring.scalar("cores_per_node")?,
            price_range: (wiring.scalar("price_hi")? - wiring.scalar("price_lo")?).max(1e-6),
            hour: wiring.signal("hour")?,
            price: wiring.signal("price")?,
            mean_ahead: wiring.signal("mean_price_ahead")?,
            history: wiring.signal(if weights.true_history {
                "past_prices"
            } else {
                "predicted_prices"
            })?,
            on_nodes: wiring.signal("on_nodes")?,
            used_nodes: wiring.signal("used_nodes")?,
            used_cores: wiring.signal("used_cores")?,
            energy: wiring.signal("energy_mwh")?,
            work: wiring.signal("work_mwh")?,
            pending: wiring.signal("pending_job_count")?,
            oldest_age: wiring.signal("oldest_age")?,
            lost: wiring.signal("lost")?,
        })
    }

    fn efficiency(&self, signals: Signals) -> f64 {
        let Weights { efficiency_gain, efficiency_target, stalled_jobs, .. } = self.weights;
        let pending = signals.get(self.pending);
        if signals.get(self.on_nodes) > 0.0 {
            let useful = signals.get(self.work) / signals.get(self.energy).max(f64::MIN_POSITIVE);
            (efficiency_gain * (useful - efficiency_target)).tanh()
        } else if pending > 0.0 {
            -saturation(pending, stalled_jobs)
        } else {
            1.0
        }
    }

    fn timing(&self, signals: Signals) -> f64 {
        let w = &self.weights;
        let (price, busy) =
            (signals.get(self.price), signals.get(self.used_cores) / self.cores_per_node);
        let remembered = (signals.get(self.hour) as usize).clamp(1, DAY);
        let history = mean(&signals[self.history][DAY - remembered..]);
        let context = (signals.get(self.mean_ahead) + history) / 2.0;
        let advantage = w.price_gain * (context - price) / self.price_range;
        let load = saturation(busy, if advantage >= 0.0 { w.cheap_nodes } else { w.dear_nodes });
        let timing = (advantage * load).tanh();
        if price >= 0.0 {
            return timing;
        }
        let bonus = saturation(busy, w.negative_nodes) * saturation(-price, w.negative_price);
        (timing + w.negative_gain * bonus).min(w.negative_cap).max(w.negative_floor * bonus)
    }
}

impl Reward for Weighted {
    fn terms(&self) -> Vec<String> {
        ["efficiency", "price", "idle", "job_age", "drop"].map(String::from).into()
    }

    fn score(&mut self, signals: Signals, _: Tick, terms: &mut [f64]) -> Result<()> {
        let w = &self.weights;
        let (on, lost) = (signals.get(self.on_nodes), signals.get(self.lost));
        terms[0] = w.efficiency * self.efficiency(signals);
        terms[1] = w.price * self.timing(signals);
        terms[2] -= w.idle * (on - signals.get(self.used_nodes)) / self.node_count;
        if on < self.node_count {
            let staleness =
                saturation(signals.get(self.oldest_age), w.age_hours) / saturation(2.0, 1.0);
            terms[3] -= w.job_age * staleness.min(1.0);
        }
        if lost > 0.0 {
            terms[4] -= w.drop * (1.0 + w.further_loss * (lost - 1.0).min(w.further_loss_cap));
        }
        Ok(())
    }
}
