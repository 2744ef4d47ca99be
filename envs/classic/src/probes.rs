//! Tiny envs with known answers. Each isolates one thing that a learner must get right.

use rlgrid_core::random::{RngExt, Stream};
use rlgrid_core::{
    Action, Baseline, Entry, Env, EnvEntry, EnvSpec, Episode, Error, Frame, NoSettings, Preset,
    Registry, Result, Schema, Signal, SignalInfo, Snapshot, Space, Tick, require,
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::probe_limit::Offers;
use crate::probe_set::Nearest;

pub fn register(registry: &mut Registry) -> Result<()> {
    registry
        .add(entry::<Value>("probe-value", "One decision: +1 for matching the cue, else -1"))?;
    registry.add(entry::<Discount>("probe-discount", "Take 0.5 now, or wait 3 ticks for 1"))?;
    registry.add(entry::<Mask>("probe-mask", "Take the highest allowed choice of each branch"))?;
    registry.add(entry::<Range>("probe-range", "Point at a target within any bounds"))?;
    registry.add(Entry::env(
        "probe-limit",
        "Take offers, as many as a limit allows",
        Offers::new,
    ))?;
    registry.add(entry::<Memory>("probe-memory", "Repeat a cue that was shown some steps ago"))?;
    registry.add(Entry::env("probe-set", "Pick the nearest of a list of points", Nearest::new))?;
    registry.add(entry::<Truncation>("probe-truncation", "1 per step until a time limit"))
}

/// The rules of one probe. The implementing type is its whole state.
trait Probe: Clone + Serialize + DeserializeOwned + Send + 'static {
    type Settings: rlgrid_core::settings::Settings;
    const MASKED: bool = false;
    /// The name and description of its one baseline, if it has one.
    const BASELINE: Option<(&str, &str)> = None;

    fn new(settings: Self::Settings) -> Result<Self>;

    fn actions(&self) -> Space {
        Space::Discrete(2)
    }

    fn observation_len(&self) -> usize;

    fn observation_bounds(&self) -> (f64, f64) {
        (0.0, 1.0)
    }

    /// The baseline's action, which is one number.
    fn baseline(&self) -> f64 {
        0.0
    }

    fn reset(&mut self, stream: Stream);

    /// Runs one tick, which has an action if a decision was due, and returns its reward.
    fn tick(&mut self, action: Option<Action>) -> Result<(f64, Tick)>;

    /// Writes the observation. A masked probe allows the choices whose elements are 1.
    fn observe(&self, observation: &mut [f64]);
}

fn entry<P: Probe>(name: &str, description: &str) -> EnvEntry {
    Entry::env(name, description, |settings| ProbeEnv::new(P::new(settings)?))
}

#[derive(Clone)]
struct ProbeEnv<P> {
    probe: P,
    spec: EnvSpec,
    observation: Signal,
    reward: Signal,
}

impl<P: Probe> ProbeEnv<P> {
    fn new(probe: P) -> Result<Self> {
        let (mut schema, len) = (Schema::new(), probe.observation_len());
        let observation = schema.add(
            SignalInfo::vector("observation", len).bounds(vec![probe.observation_bounds(); len]),
        );
        let reward = schema.add(SignalInfo::scalar("reward"));
        let mut spec = EnvSpec::new(probe.actions(), schema);
        spec.masked = P::MASKED;
        spec.baselines
            .extend(P::BASELINE.map(|(name, about)| Baseline::new(name, about).teaching()));
        spec.presets = Preset::parse(include_str!("../presets/probes.toml"))?;
        Ok(Self { probe, spec, observation, reward })
    }

    fn publish(&self, frame: &mut Frame) {
        let (signals, mask) = frame.buffers();
        let observation = &mut signals[self.observation.range()];
        self.probe.observe(observation);
        mask.iter_mut().zip(observation).for_each(|(allowed, shown)| *allowed = *shown == 1.0);
    }

    fn tick(&mut self, action: Option<Action>, frame: &mut Frame) -> Result<Tick> {
        let (reward, tick) = self.probe.tick(action)?;
        self.publish(frame);
        frame.set(self.reward, reward);
        Ok(tick)
    }
}

impl<P: Probe> Env for ProbeEnv<P> {
    fn spec(&self) -> EnvSpec {
        self.spec.clone()
    }

    fn reset(&mut self, episode: &Episode, frame: &mut Frame) -> Result<()> {
        self.probe.reset(episode.stream("probe"));
        self.publish(frame);
        Ok(())
    }

    fn step(&mut self, action: Action, frame: &mut Frame) -> Result<Tick> {
        self.tick(Some(action), frame)
    }

    fn advance(&mut self, frame: &mut Frame) -> Result<Tick> {
        self.tick(None, frame)
    }

    fn play(&mut self, _: &str, frame: &mut Frame) -> Result<Tick> {
        self.tick(Some(Action::new(&[self.probe.baseline()])), frame)
    }

    fn suggest(&mut self, _: &str, action: &mut [f64]) -> Result<()> {
        action[0] = self.probe.baseline();
        Ok(())
    }

    fn fork(&self) -> Option<Box<dyn Env>> {
        Some(Box::new(self.clone()))
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        Snapshot::of(&self.probe).map(Some)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        let saved: P = snapshot.read()?;
        require!(saved.actions() == self.spec.actions, "the saved state is another env's");
        self.probe = saved;
        Ok(())
    }
}

fn one_hot(index: usize, observation: &mut [f64]) {
    observation.fill(0.0);
    observation[index] = 1.0;
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Scales {
    /// Multiplies each element of the observation.
    #[schemars(range(min = 1e-12, max = 1e12))]
    observation_scale: f64,
    /// Is then added to each.
    #[schemars(range(min = -1e12, max = 1e12))]
    observation_offset: f64,
    /// Multiplies the reward.
    #[schemars(range(min = 1e-12, max = 1e12))]
    reward_scale: f64,
}

impl Default for Scales {
    fn default() -> Self {
        Self { observation_scale: 1.0, observation_offset: 0.0, reward_scale: 1.0 }
    }
}

/// Q(cue, action) is 1 if they match and -1 if not, before any scaling.
#[derive(Clone, Serialize, Deserialize)]
struct Value {
    cue: bool,
    #[serde(default)]
    scales: Scales,
}

impl Probe for Value {
    type Settings = Scales;

    fn new(scales: Scales) -> Result<Self> {
        Ok(Self { cue: false, scales })
    }

    fn observation_bounds(&self) -> (f64, f64) {
        let Scales { observation_scale, observation_offset, .. } = self.scales;
        (observation_offset, observation_offset + observation_scale)
    }

    fn observation_len(&self) -> usize {
        2
    }

    fn reset(&mut self, mut stream: Stream) {
        self.cue = stream.random();
    }

    fn tick(&mut self, action: Option<Action>) -> Result<(f64, Tick)> {
        let matched = action.map(Action::index) == Some(self.cue.into());
        Ok((self.scales.reward_scale * if matched { 1.0 } else { -1.0 }, Tick::Terminated))
    }

    fn observe(&self, observation: &mut [f64]) {
        let (off, on) = self.observation_bounds();
        observation.fill(off);
        observation[usize::from(self.cue)] = on;
    }
}

/// Action 0 pays 0.5 and ends. Action 1 lasts three ticks, after which any action pays 1 and ends,
/// so it is worth γ³.
#[derive(Clone, Serialize, Deserialize)]
struct Discount {
    waited: u8,
}

impl Discount {
    const DELAY: u8 = 3;
}

impl Probe for Discount {
    type Settings = NoSettings;

    fn new(_: NoSettings) -> Result<Self> {
        Ok(Self { waited: 0 })
    }

    fn observation_len(&self) -> usize {
        2
    }

    fn reset(&mut self, _: Stream) {
        self.waited = 0;
    }

    fn tick(&mut self, action: Option<Action>) -> Result<(f64, Tick)> {
        Ok(match (self.waited, action.map(Action::index)) {
            (0, Some(0)) => (0.5, Tick::Terminated),
            (Self::DELAY.., _) => (1.0, Tick::Terminated),
            _ => {
                self.waited += 1;
                (0.0, if self.waited == Self::DELAY { Tick::Decide } else { Tick::Wait })
            }
        })
    }

    fn observe(&self, observation: &mut [f64]) {
        one_hot((self.waited > 0).into(), observation);
    }
}

/// Every state is worth 1 / (1 - γ), since the limit is a truncation.
#[derive(Clone, Serialize, Deserialize)]
struct Truncation {
    ticks: u64,
}

impl Probe for Truncation {
    type Settings = NoSettings;

    fn new(_: NoSettings) -> Result<Self> {
        Ok(Self { ticks: 0 })
    }

    fn observation_len(&self) -> usize {
        1
    }

    fn reset(&mut self, _: Stream) {
        self.ticks = 0;
    }

    fn tick(&mut self, _: Option<Action>) -> Result<(f64, Tick)> {
        self.ticks += 1;
        Ok((1.0, if self.ticks >= 4 { Tick::Truncated } else { Tick::Decide }))
    }

    fn observe(&self, observation: &mut [f64]) {
        observation.fill(1.0);
    }
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MaskSettings {
    /// The number of choices on each action branch.
    branches: Vec<usize>,
    /// The most choices that a mask allows on a branch; it allows at least one.
    allowed: usize,
    /// Whether a forbidden choice is an error. Otherwise it earns nothing.
    strict: bool,
}

impl Default for MaskSettings {
    fn default() -> Self {
        Self { branches: vec![3, 5], allowed: 3, strict: false }
    }
}

/// Each of four steps draws a mask, and pays the share of branches on which the action is the
/// highest allowed choice.
#[derive(Clone, Serialize, Deserialize)]
struct Mask {
    settings: MaskSettings,
    mask: Vec<bool>,
    ticks: u64,
    stream: Stream,
}

impl Mask {
    const MOST: usize = 1000;

    fn draw(&mut self) {
        self.mask.fill(false);
        let mut start = 0;
        for &size in &self.settings.branches {
            for _ in 0..self.settings.allowed {
                self.mask[start + self.stream.random_range(0..size)] = true;
            }
            start += size;
        }
    }
}

impl Probe for Mask {
    type Settings = MaskSettings;
    const MASKED: bool = true;

    fn new(settings: MaskSettings) -> Result<Self> {
        let (most, fits) = (Self::MOST, |count: &usize| (1..=Self::MOST).contains(count));
        require!(
            fits(&settings.branches.len()) && settings.branches.iter().all(fits),
            "`env.branches` must list 1 to {most} sizes, each from 1 to {most}"
        );
        require!(fits(&settings.allowed), "`env.allowed` must be from 1 to {most}");
        let mask = vec![true; settings.branches.iter().sum()];
        Ok(Self { settings, mask, ticks: 0, stream: rlgrid_core::random::stream(0, "probe", 0) })
    }

    fn actions(&self) -> Space {
        match self.settings.branches[..] {
            [size] => Space::Discrete(size),
            _ => Space::MultiDiscrete(self.settings.branches.clone()),
        }
    }

    fn observation_len(&self) -> usize {
        self.mask.len()
    }

    fn reset(&mut self, stream: Stream) {
        (self.stream, self.ticks) = (stream, 0);
        self.draw();
    }

    fn tick(&mut self, action: Option<Action>) -> Result<(f64, Tick)> {
        let action = action.ok_or_else(|| Error::input("a decision is due"))?;
        let (mut rest, mut highest) = (self.mask.as_slice(), 0.0);
        for (branch, &size) in self.settings.branches.iter().enumerate() {
            let choice = action.branch(branch);
            require!(
                rest[choice] || !self.settings.strict,
                "the mask forbids choice {choice} on branch {branch}"
            );
            highest += f64::from(rest[choice] && !rest[choice + 1..size].contains(&true));
            rest = &rest[size..];
        }
        self.draw();
        self.ticks += 1;
        let tick = if self.ticks >= 4 { Tick::Terminated } else { Tick::Decide };
        Ok((highest / self.settings.branches.len() as f64, tick))
    }

    fn observe(&self, observation: &mut [f64]) {
        observation.iter_mut().zip(&self.mask).for_each(|(shown, &on)| *shown = on.into());
    }
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RangeSettings {
    /// The least and the greatest action. One outside them is an error.
    bounds: [f64; 2],
}

impl Default for RangeSettings {
    fn default() -> Self {
        Self { bounds: [-1.0, 1.0] }
    }
}

/// Each of twenty steps shows a target as a share of the action's range, and pays 1 less the square
/// of the action's distance from it, in halves of that range.
#[derive(Clone, Serialize, Deserialize)]
struct Range {
    bounds: [f64; 2],
    target: f64,
    ticks: u64,
    stream: Stream,
}

impl Range {
    fn draw(&mut self) {
        self.target = self.stream.random_range(0.15..0.85);
    }
}

impl Probe for Range {
    type Settings = RangeSettings;
    const BASELINE: Option<(&str, &str)> =
        Some(("biased", "Aims too high by a tenth of the range"));

    fn new(RangeSettings { bounds }: RangeSettings) -> Result<Self> {
        require!(
            -1e12 <= bounds[0] && bounds[0] < bounds[1] && bounds[1] <= 1e12,
            "`env.bounds` must be [low, high], each within ±1e12"
        );
        Ok(Self {
            bounds,
            target: 0.5,
            ticks: 0,
            stream: rlgrid_core::random::stream(0, "probe", 0),
        })
    }

    fn actions(&self) -> Space {
        Space::bounded(1, self.bounds[0] as f32, self.bounds[1] as f32)
    }

    fn observation_len(&self) -> usize {
        1
    }

    fn baseline(&self) -> f64 {
        self.bounds[0] + (self.target + 0.1) * (self.bounds[1] - self.bounds[0])
    }

    fn reset(&mut self, stream: Stream) {
        (self.stream, self.ticks) = (stream, 0);
        self.draw();
    }

    fn tick(&mut self, action: Option<Action>) -> Result<(f64, Tick)> {
        let action = action.ok_or_else(|| Error::input("a decision is due"))?.values()[0];
        let [low, high] = self.bounds;
        require!((low..=high).contains(&action), "the action {action} is outside [{low}, {high}]");
        let miss = 2.0 * ((action - low) / (high - low) - self.target);
        self.draw();
        self.ticks += 1;
        Ok((1.0 - miss * miss, if self.ticks >= 20 { Tick::Truncated } else { Tick::Decide }))
    }

    fn observe(&self, observation: &mut [f64]) {
        observation[0] = self.target;
    }
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Gap {
    /// How many steps after the cue the answer is due.
    #[schemars(range(min = 1, max = 1000))]
    gap: u32,
}

impl Default for Gap {
    fn default() -> Self {
        Self { gap: 4 }
    }
}

/// The cue shows on the first step alone, and matching it on the last pays 1. A policy without
/// memory earns a half.
#[derive(Clone, Serialize, Deserialize)]
struct Memory {
    gap: u32,
    cue: bool,
    step: u32,
}

impl Probe for Memory {
    type Settings = Gap;

    fn new(Gap { gap }: Gap) -> Result<Self> {
        Ok(Self { gap, cue: false, step: 0 })
    }

    fn observation_len(&self) -> usize {
        3
    }

    fn reset(&mut self, mut stream: Stream) {
        (self.cue, self.step) = (stream.random(), 0);
    }

    fn tick(&mut self, action: Option<Action>) -> Result<(f64, Tick)> {
        self.step += 1;
        if self.step <= self.gap {
            return Ok((0.0, Tick::Decide));
        }
        Ok(((action.map(Action::index) == Some(self.cue.into())).into(), Tick::Terminated))
    }

    fn observe(&self, observation: &mut [f64]) {
        one_hot(if self.step == 0 { self.cue.into() } else { 2 }, observation);
    }
}
