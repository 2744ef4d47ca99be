//! An observer to start from: show a signal, and how it has changed in the last tick.

use rlgrid_plugin_sdk::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

fn register(registry: &mut Registry) -> Result<()> {
    registry.add(Entry::observer("my-plugin", "A signal and its change", Trend::new))
}

export_plugin!(register);

/// Users change these with `--set obs.KEY=VALUE`, and `rlg describe` prints the comments.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// The signal to show; by default the env's first. `rlg describe ENV` lists them.
    signal: Option<String>,
}

struct Trend {
    signal: Signal,
    last: Vec<f64>,
}

impl Trend {
    /// Looks names up once, so that a tick only indexes.
    fn new(settings: Settings, wiring: &mut Wiring) -> Result<Self> {
        let first = wiring.spec().schema.signals().next().map(|(_, info)| info.name.clone());
        let signal = wiring.signal(&settings.signal.or(first).unwrap_or_default())?;
        Ok(Self { signal, last: vec![0.0; signal.width()] })
    }
}

impl Observer for Trend {
    fn space(&self) -> Space {
        Space::unbounded(2 * self.signal.width())
    }

    fn observe(&mut self, signals: Signals, _: Tick, observation: &mut [f32]) -> Result<()> {
        for (at, &now) in signals[self.signal].iter().enumerate() {
            observation[2 * at] = now as f32;
            observation[2 * at + 1] = (now - self.last[at]) as f32;
            self.last[at] = now;
        }
        Ok(())
    }

    // The rest is needed only because it remembers something.

    fn reset(&mut self, signals: Signals, observation: &mut [f32]) -> Result<()> {
        self.last.copy_from_slice(&signals[self.signal]);
        self.observe(signals, Tick::Decide, observation)
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        Snapshot::of(&self.last).map(Some)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.last = snapshot.read()?;
        Ok(())
    }
}
