//! The built-in wrappers.

use std::collections::VecDeque;

use rand_distr::StandardNormal;
use rlgrid_core::random::{self, RngExt, Stream};
use rlgrid_core::{Entry, Registry, Result, Snapshot, Space, Transform, Wrapper, require};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How many numbers a wrapper may remember.
const MAX_HISTORY: usize = 1 << 20;

fn register(registry: &mut Registry) -> Result<()> {
    registry.add(Entry::wrapper(
        "select",
        "Keeps some elements of the observation",
        Select::new,
    ))?;
    registry.add(Entry::wrapper(
        "stack",
        "Shows the latest observations, the oldest first",
        History::stack,
    ))?;
    registry.add(Entry::wrapper("noise", "Adds Gaussian noise to the observation", Noise::new))?;
    registry.add(Entry::wrapper(
        "delay",
        "Shows the observation of some decisions ago",
        History::delay,
    ))?;
    registry.add(Entry::wrapper("repeat", "Plays each action for several decisions", Repeat::new))
}

rlgrid_core::register!(register);

/// The space of these elements of `input`, in this order.
fn elements(input: &Space, positions: impl Iterator<Item = usize>) -> Space {
    let Space::Box { low, high } = input else { return input.clone() };
    let (low, high) = positions.map(|at| (low[at], high[at])).unzip();
    Space::Box { low, high }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SelectSettings {
    /// The positions to keep, counted from 0.
    keep: Vec<usize>,
}

struct Select {
    keep: Vec<usize>,
    space: Space,
}

impl Select {
    fn new(SelectSettings { keep }: SelectSettings, input: &Space) -> Result<Self> {
        require!(
            !keep.is_empty() && keep.iter().all(|&at| at < input.width()),
            "`keep` must list positions from 0 to {}",
            input.width() - 1
        );
        Ok(Self { space: elements(input, keep.iter().copied()), keep })
    }
}

impl Wrapper for Select {
    fn space(&self) -> Space {
        self.space.clone()
    }

    fn reset(&mut self, _: Stream, input: &[f32], output: &mut [f32]) -> Result<()> {
        self.observe(input, output)
    }

    fn observe(&mut self, input: &[f32], output: &mut [f32]) -> Result<()> {
        output.iter_mut().zip(&self.keep).for_each(|(kept, &at)| *kept = input[at]);
        Ok(())
    }

    fn transform(&self) -> Option<Transform> {
        Some(Transform::Window { frames: 1, columns: self.keep.clone() })
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StackSettings {
    /// How many observations to show. The first of an episode stands in for those before it.
    frames: usize,
}

impl Default for StackSettings {
    fn default() -> Self {
        Self { frames: 4 }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DelaySettings {
    /// How many decisions late it comes. The first of an episode stands in for those before it.
    steps: usize,
}

impl Default for DelaySettings {
    fn default() -> Self {
        Self { steps: 1 }
    }
}

/// Remembers the latest observations, and shows all of them or the oldest.
struct History {
    values: VecDeque<f32>,
    space: Space,
    frames: usize,
    delay: usize,
}

impl History {
    fn stack(StackSettings { frames }: StackSettings, input: &Space) -> Result<Self> {
        let (width, most) = (input.width(), MAX_HISTORY / input.width());
        require!((1..=most).contains(&frames), "`frames` must be from 1 to {most}");
        let space = elements(input, (0..width).cycle().take(frames * width));
        Ok(Self { values: vec![0.0; frames * width].into(), space, frames, delay: 0 })
    }

    fn delay(DelaySettings { steps }: DelaySettings, input: &Space) -> Result<Self> {
        let most = MAX_HISTORY / input.width();
        require!(steps <= most, "`steps` must be from 0 to {most}");
        let values = vec![0.0; (steps + 1) * input.width()].into();
        Ok(Self { values, space: input.clone(), frames: steps + 1, delay: steps })
    }
}

impl Wrapper for History {
    fn space(&self) -> Space {
        self.space.clone()
    }

    fn reset(&mut self, _: Stream, input: &[f32], output: &mut [f32]) -> Result<()> {
        self.values.iter_mut().zip(input.iter().cycle()).for_each(|(old, new)| *old = *new);
        self.observe(input, output)
    }

    fn observe(&mut self, input: &[f32], output: &mut [f32]) -> Result<()> {
        self.values.drain(..input.len());
        self.values.extend(input);
        output.iter_mut().zip(&self.values).for_each(|(shown, value)| *shown = *value);
        Ok(())
    }

    fn handicap(&self) -> Option<String> {
        let plural = if self.delay == 1 { "" } else { "s" };
        (self.delay > 0).then(|| format!("a delay of {} decision{plural}", self.delay))
    }

    fn transform(&self) -> Option<Transform> {
        Some(Transform::Window { frames: self.frames, columns: (0..self.space.width()).collect() })
    }

    fn save(&self) -> Result<Snapshot> {
        Snapshot::of(&self.values)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        let values: VecDeque<f32> = snapshot.read()?;
        require!(values.len() == self.values.len(), "the saved task has other `wrappers`");
        self.values = values;
        Ok(())
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NoiseSettings {
    /// The standard deviation, in the units of the observation.
    #[schemars(range(min = 0, max = 1e30))]
    sd: f32,
}

impl Default for NoiseSettings {
    fn default() -> Self {
        Self { sd: 0.01 }
    }
}

struct Noise {
    sd: f32,
    width: usize,
    stream: Stream,
}

impl Noise {
    fn new(NoiseSettings { sd }: NoiseSettings, input: &Space) -> Result<Self> {
        Ok(Self { sd, width: input.width(), stream: random::stream(0, "noise", 0) })
    }
}

impl Wrapper for Noise {
    fn space(&self) -> Space {
        Space::unbounded(self.width)
    }

    fn reset(&mut self, stream: Stream, input: &[f32], output: &mut [f32]) -> Result<()> {
        self.stream = stream;
        self.observe(input, output)
    }

    fn observe(&mut self, input: &[f32], output: &mut [f32]) -> Result<()> {
        for (noisy, value) in output.iter_mut().zip(input) {
            *noisy = value + self.sd * self.stream.sample::<f32, _>(StandardNormal);
        }
        Ok(())
    }

    fn handicap(&self) -> Option<String> {
        (self.sd > 0.0).then(|| format!("observation noise of standard deviation {}", self.sd))
    }

    fn transform(&self) -> Option<Transform> {
        Some(Transform::Unchanged)
    }

    fn save(&self) -> Result<Snapshot> {
        Snapshot::of(&self.stream)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        snapshot.read().map(|stream| self.stream = stream)
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RepeatSettings {
    /// For how many of the env's decisions an action stands, unless the mask forbids it sooner.
    #[schemars(range(min = 1, max = 1_000_000))]
    steps: u64,
}

impl Default for RepeatSettings {
    fn default() -> Self {
        Self { steps: 2 }
    }
}

/// Its count is 0 whenever a decision is due, so it has nothing to save.
struct Repeat {
    steps: u64,
    played: u64,
    space: Space,
}

impl Repeat {
    fn new(RepeatSettings { steps }: RepeatSettings, input: &Space) -> Result<Self> {
        Ok(Self { steps, played: 0, space: input.clone() })
    }
}

impl Wrapper for Repeat {
    fn space(&self) -> Space {
        self.space.clone()
    }

    fn reset(&mut self, _: Stream, input: &[f32], output: &mut [f32]) -> Result<()> {
        self.played = 0;
        self.observe(input, output)
    }

    fn observe(&mut self, input: &[f32], output: &mut [f32]) -> Result<()> {
        output.copy_from_slice(input);
        Ok(())
    }

    fn repeats(&mut self, can_repeat: bool) -> bool {
        self.played = if can_repeat { (self.played + 1) % self.steps } else { 0 };
        self.played > 0
    }

    fn handicap(&self) -> Option<String> {
        (self.steps > 1).then(|| format!("acting only once in {} decisions", self.steps))
    }

    fn transform(&self) -> Option<Transform> {
        Some(Transform::Repeat(self.steps))
    }
}
