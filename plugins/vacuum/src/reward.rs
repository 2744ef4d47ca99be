//! The competition baseline's reward, with its bonus at the end.

use rlgrid_plugin_sdk::{Result, Reward, Signal, Signals, Snapshot, Tick, Wiring, tracing};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const NAME: &str = "vacuum";

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Weights {
    /// Paid for each cell cleaned.
    cleaned: f64,
    /// Charged for each step.
    step: f64,
    /// Paid for lasting to the last step, and again in proportion to the share of dirt cleaned.
    win: f64,
    /// Charged for a collision or a flat battery.
    fail: f64,
}

impl Default for Weights {
    fn default() -> Self {
        Self { cleaned: 0.1, step: 0.001, win: 5.0, fail: 2.0 }
    }
}

pub struct Cleaning {
    weights: Weights,
    cleaned: Signal,
    score: Signal,
    total_dirt: Signal,
    step: Signal,
    /// Of this episode, for the log.
    total: f64,
}

impl Cleaning {
    pub fn new(weights: Weights, wiring: &mut Wiring) -> Result<Self> {
        Ok(Self {
            weights,
            cleaned: wiring.signal("cleaned")?,
            score: wiring.signal("score")?,
            total_dirt: wiring.signal("total_dirt")?,
            step: wiring.signal("step")?,
            total: 0.0,
        })
    }
}

impl Reward for Cleaning {
    fn terms(&self) -> Vec<String> {
        ["cleaned", "step", "bonus"].map(String::from).into()
    }

    fn reset(&mut self, _: Signals) -> Result<()> {
        self.total = 0.0;
        Ok(())
    }

    fn score(&mut self, signals: Signals, tick: Tick, terms: &mut [f64]) -> Result<()> {
        let Weights { cleaned, step, win, fail } = self.weights;
        let (score, dirt) = (signals.get(self.score), signals.get(self.total_dirt));
        let (verdict, bonus) = match tick {
            Tick::Truncated => (Some("WIN"), win + win * score / dirt.max(1.0)),
            Tick::Terminated => (Some("FAIL"), -fail),
            _ => (None, 0.0),
        };
        terms.copy_from_slice(&[cleaned * signals.get(self.cleaned), -step, bonus]);
        self.total += terms.iter().sum::<f64>();
        if let Some(verdict) = verdict {
            let (steps, total) = (signals.get(self.step), self.total);
            tracing::debug!(
                "{verdict} after {steps} steps: bonus {bonus:.2}, reward {total:.2}, cleaned {score}/{dirt}"
            );
        }
        Ok(())
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        Snapshot::of(&self.total).map(Some)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.total = snapshot.read()?;
        Ok(())
    }
}
