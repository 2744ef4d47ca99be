//! The default observer: 32 numbers of about unit size, whatever the cluster, workload and market.

use rlgrid_core::{NoSettings, Observer, Result, Signal, Signals, Space, Tick, Wiring};

use crate::DAY;
use crate::prices::mean;

pub(crate) const NAME: &str = "outlook";

const AHEAD: usize = DAY - 1;
const SUMMARIES: usize = 9;
const LIMIT: f32 = 10.0;

pub(crate) struct Outlook {
    prices: Signal,
    /// Signals that may span orders of magnitude, each with its typical size.
    amounts: [(Signal, f64); 5],
    used_nodes: Signal,
    on_nodes: Signal,
    node_count: f64,
    price_level: f64,
    price_spread: f64,
}

impl Outlook {
    pub fn new(_: NoSettings, wiring: &mut Wiring) -> Result<Self> {
        let jobs = wiring.scalar("typical_jobs_per_hour")?;
        let work = wiring.scalar("typical_core_hours_per_hour")?;
        Ok(Self {
            prices: wiring.signal("predicted_prices")?,
            amounts: [
                (wiring.signal("pending_job_count")?, 4.0 * jobs),
                (wiring.signal("pending_core_hours")?, 4.0 * work),
                (wiring.signal("pending_avg_duration")?, 8.0),
                (wiring.signal("oldest_age")?, 8.0),
                (wiring.signal("used_cores")?, work),
            ],
            used_nodes: wiring.signal("used_nodes")?,
            node_count: wiring.scalar("node_count")?,
            price_level: wiring.scalar("typical_price")?,
            price_spread: wiring.scalar("typical_price_spread")?,
            on_nodes: wiring.signal("on_nodes")?,
        })
    }
}

impl Observer for Outlook {
    fn space(&self) -> Space {
        Space::bounded(AHEAD + SUMMARIES, -LIMIT, LIMIT)
    }

    fn observe(&mut self, signals: Signals, _: Tick, observation: &mut [f32]) -> Result<()> {
        let ahead = &signals[self.prices][1..];
        let level = mean(ahead);
        let shape = ahead.iter().map(|price| (price - level) / self.price_spread);
        let cheaper_hours = ahead.iter().filter(|&&price| price < ahead[0]).count();
        let used = signals.get(self.used_nodes);
        let state = [
            level / self.price_level - 1.0,
            2.0 * cheaper_hours as f64 / (AHEAD - 1) as f64 - 1.0,
            used / self.node_count,
            (signals.get(self.on_nodes) - used) / self.node_count,
        ];
        let amounts = self.amounts.map(|(signal, typical)| (signals.get(signal) / typical).ln_1p());
        for (slot, value) in observation.iter_mut().zip(shape.chain(state).chain(amounts)) {
            *slot = (value as f32).clamp(-LIMIT, LIMIT);
        }
        Ok(())
    }
}
