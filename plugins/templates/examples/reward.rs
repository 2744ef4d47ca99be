//! A reward to start from: pay for staying alive, and charge for a signal's distance from zero.

use rlgrid_plugin_sdk::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

fn register(registry: &mut Registry) -> Result<()> {
    registry.add(Entry::reward("my-plugin", "Stay alive, with a signal near zero", Steady::new))
}

export_plugin!(register);

/// Users change these with `--set reward.KEY=VALUE`, and `rlg describe` prints the comments.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// The signal to keep near zero; by default the env's first. `rlg describe ENV` lists them.
    signal: Option<String>,
    /// Charged for each squared unit of it.
    weight: f64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { signal: None, weight: 0.1 }
    }
}

struct Steady {
    signal: Signal,
    weight: f64,
}

impl Steady {
    /// Looks names up once, so that a tick only indexes.
    fn new(settings: Settings, wiring: &mut Wiring) -> Result<Self> {
        let first = wiring.spec().schema.signals().next().map(|(_, info)| info.name.clone());
        let signal = wiring.signal(&settings.signal.or(first).unwrap_or_default())?;
        Ok(Self { signal, weight: settings.weight })
    }
}

// One that remembers anything between ticks also needs `reset`, `save` and `restore`.
impl Reward for Steady {
    fn terms(&self) -> Vec<String> {
        vec!["alive".into(), "deviation".into()]
    }

    fn score(&mut self, signals: Signals, tick: Tick, terms: &mut [f64]) -> Result<()> {
        terms[0] = if tick == Tick::Terminated { 0.0 } else { 1.0 };
        terms[1] = -self.weight * signals[self.signal].iter().map(|x| x * x).sum::<f64>();
        Ok(())
    }
}
