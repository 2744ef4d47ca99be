//! A reward for any env, put together from settings alone.

use rlgrid_plugin_sdk::{Result, Reward, Signal, Signals, Tick, Wiring};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Paid for every tick.
    alive: f64,
    /// Charged when the episode terminates, but not when it is cut short.
    termination: f64,
    /// Further terms, as in `[{ signal = "cost", weight = -0.1 }]`. A vector's elements are summed.
    terms: Vec<Term>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Term {
    signal: String,
    weight: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { alive: 1.0, termination: 0.0, terms: Vec::new() }
    }
}

pub struct Linear {
    settings: Settings,
    signals: Vec<Signal>,
}

impl Linear {
    pub fn new(settings: Settings, wiring: &mut Wiring) -> Result<Self> {
        let signals = settings.terms.iter().map(|term| wiring.signal(&term.signal));
        Ok(Self { signals: signals.collect::<Result<_>>()?, settings })
    }
}

impl Reward for Linear {
    fn terms(&self) -> Vec<String> {
        let chosen = self.settings.terms.iter().map(|term| term.signal.as_str());
        ["alive", "termination"].into_iter().chain(chosen).map(String::from).collect()
    }

    fn score(&mut self, signals: Signals, tick: Tick, terms: &mut [f64]) -> Result<()> {
        terms[0] = self.settings.alive;
        if tick == Tick::Terminated {
            terms[1] -= self.settings.termination;
        }
        let chosen = self.settings.terms.iter().zip(&self.signals);
        for (slot, (term, &signal)) in terms[2..].iter_mut().zip(chosen) {
            *slot = term.weight * signals[signal].iter().sum::<f64>();
        }
        Ok(())
    }
}
