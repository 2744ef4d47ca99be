//! The two rewards, each of which sums over an episode to a figure that operators know.

use rlgrid_core::{NoSettings, Result, Reward, Signal, Signals, Tick, Wiring};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(super) const SLOWDOWN: &str = "slowdown";
pub(super) const COST: &str = "cost";

/// Sums to 1 less the mean bounded slowdown.
pub(super) struct Slowdown(Signal);

impl Slowdown {
    pub fn new(_: NoSettings, wiring: &mut Wiring) -> Result<Self> {
        wiring.signal("added_slowdown").map(Self)
    }
}

impl Reward for Slowdown {
    fn terms(&self) -> Vec<String> {
        vec![SLOWDOWN.to_owned()]
    }

    fn score(&mut self, signals: Signals, _: Tick, terms: &mut [f64]) -> Result<()> {
        terms[0] -= signals.get(self.0);
        Ok(())
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct CostSettings {
    /// The share of the electricity bill that an hour of mean wait is worth.
    #[schemars(range(min = 0, max = 1e6))]
    wait: f64,
}

impl Default for CostSettings {
    fn default() -> Self {
        Self { wait: 0.01 }
    }
}

/// Sums to the share by which the bill is below that of the jobs' energy at the mean price, less
/// the charge for the mean wait.
pub(super) struct Cost {
    settings: CostSettings,
    excess_cost: Signal,
    added_wait: Signal,
}

impl Cost {
    pub fn new(settings: CostSettings, wiring: &mut Wiring) -> Result<Self> {
        let added_wait = wiring.signal("added_wait_hours")?;
        Ok(Self { settings, excess_cost: wiring.signal("excess_cost")?, added_wait })
    }
}

impl Reward for Cost {
    fn terms(&self) -> Vec<String> {
        ["energy", "waiting"].map(String::from).into()
    }

    fn score(&mut self, signals: Signals, _: Tick, terms: &mut [f64]) -> Result<()> {
        terms[0] -= signals.get(self.excess_cost);
        terms[1] -= self.settings.wait * signals.get(self.added_wait);
        Ok(())
    }
}
