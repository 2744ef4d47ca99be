//! An observer for any env, which gives a policy a short memory.

use rlgrid_plugin_sdk::{Observer, Result, Signal, Signals, Snapshot, Space, Tick, Wiring};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The signals in a frame; all of the env's if empty.
    signals: Vec<String>,
    /// How many frames to show, oldest first. A reset fills them with the first.
    #[schemars(range(min = 1, max = 256))]
    frames: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { signals: Vec::new(), frames: 4 }
    }
}

pub struct History {
    signals: Vec<Signal>,
    frame_width: usize,
    frames: Vec<f32>,
}

impl History {
    pub fn new(Settings { mut signals, frames }: Settings, wiring: &mut Wiring) -> Result<Self> {
        if signals.is_empty() {
            signals.extend(wiring.spec().schema.signals().map(|(_, info)| info.name.clone()));
        }
        let signals = signals.iter().map(|name| wiring.signal(name)).collect::<Result<Vec<_>>>()?;
        let frame_width = signals.iter().map(|signal| signal.width()).sum();
        Ok(Self { signals, frame_width, frames: vec![0.0; frames * frame_width] })
    }

    fn push(&mut self, signals: Signals) {
        self.frames.copy_within(self.frame_width.., 0);
        let newest = self.frames.len() - self.frame_width;
        let values = self.signals.iter().flat_map(|&signal| &signals[signal]);
        self.frames[newest..].iter_mut().zip(values).for_each(|(slot, &v)| *slot = v as f32);
    }
}

impl Observer for History {
    fn space(&self) -> Space {
        Space::unbounded(self.frames.len())
    }

    fn reset(&mut self, signals: Signals, observation: &mut [f32]) -> Result<()> {
        (0..self.frames.len() / self.frame_width).for_each(|_| self.push(signals));
        observation.copy_from_slice(&self.frames);
        Ok(())
    }

    fn observe(&mut self, signals: Signals, tick: Tick, observation: &mut [f32]) -> Result<()> {
        if tick != Tick::Wait {
            self.push(signals);
            observation.copy_from_slice(&self.frames);
        }
        Ok(())
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        Snapshot::of(&self.frames).map(Some)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.frames = snapshot.read()?;
        Ok(())
    }
}
