//! What the four control problems share: a small state vector, a time limit, and their signals.

use std::marker::PhantomData;

use rlgrid_core::plot::{Figure, Panel, Plot, Series, Trace};
use rlgrid_core::random::{RngExt, Stream};
use rlgrid_core::{
    Action, Entry, Env, EnvEntry, EnvSpec, Episode, Frame, Preset, Result, Schema, Signal,
    SignalInfo, Snapshot, Space, Tick, require,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The dynamics of one control problem.
pub trait System: Send + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;
    const PRESETS: &str;
    const TIME_LIMIT: u64;
    /// Each state variable's name, and the range from which an episode draws it.
    const STATE: &[(&str, f64, f64)];
    /// Each observation element's name and bounds.
    const OBSERVATION: &[(&str, f64, f64)];

    fn actions() -> Space;

    fn draw(stream: &mut Stream, low: f64, high: f64) -> f64 {
        stream.random_range(low..=high)
    }

    /// Advances `state`, and returns the reward and whether the episode has terminated.
    fn step(state: &mut [f64], action: Action) -> (f64, bool);

    fn observe(state: &[f64], observation: &mut [f64]) {
        observation.copy_from_slice(state);
    }
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// The step at which an episode is truncated.
    #[schemars(range(min = 1))]
    time_limit: u64,
    /// The state in which every episode starts, ordered as the `state` signal; random if unset.
    #[schemars(inner(range(min = -1000, max = 1000)))]
    start: Option<Vec<f64>>,
}

pub fn entry<S: System>() -> EnvEntry {
    Entry::env(S::NAME, S::DESCRIPTION, Classic::<S>::new)
        .defaults(&Settings { time_limit: S::TIME_LIMIT, start: None })
}

#[derive(Clone, Serialize, Deserialize)]
struct Progress {
    state: Vec<f64>,
    ticks: u64,
}

struct Classic<S> {
    settings: Settings,
    spec: EnvSpec,
    observation: Signal,
    reward: Signal,
    state: Signal,
    now: Progress,
    system: PhantomData<S>,
}

impl<S: System> Classic<S> {
    fn new(settings: Settings) -> Result<Self> {
        let state_names: Vec<&str> = S::STATE.iter().map(|variable| variable.0).collect();
        if let Some(start) = &settings.start {
            let names = state_names.join(", ");
            require!(start.len() == state_names.len(), "`env.start` must be [{names}]");
        }
        let mut schema = Schema::new();
        let observation = schema.add(
            SignalInfo::vector("observation", S::OBSERVATION.len())
                .about("Gymnasium's observation")
                .labels("name", S::OBSERVATION.iter().map(|element| element.0))
                .bounds(S::OBSERVATION.iter().map(|element| (element.1, element.2))),
        );
        let reward = schema.add(SignalInfo::scalar("reward").about("Gymnasium's reward"));
        let state = schema.add(
            SignalInfo::vector("state", state_names.len())
                .about("The simulator's state, in SI units")
                .labels("name", state_names),
        );
        let mut spec = EnvSpec::new(S::actions(), schema);
        spec.presets = Preset::parse(S::PRESETS)?;
        let trace = Trace::new("step", vec![Panel::new("state", vec![Series::new("state")])]);
        spec.plots.push(Plot::new("state", "The state in one test episode", Figure::Trace(trace)));
        let now = Progress { state: vec![0.0; S::STATE.len()], ticks: 0 };
        Ok(Self { settings, spec, observation, reward, state, now, system: PhantomData })
    }

    fn publish(&self, frame: &mut Frame) {
        S::observe(&self.now.state, &mut frame[self.observation]);
        frame[self.state].copy_from_slice(&self.now.state);
    }
}

impl<S: System> Env for Classic<S> {
    fn spec(&self) -> EnvSpec {
        self.spec.clone()
    }

    fn reset(&mut self, episode: &Episode, frame: &mut Frame) -> Result<()> {
        self.now.ticks = 0;
        if let Some(start) = &self.settings.start {
            self.now.state.copy_from_slice(start);
        } else {
            let mut stream = episode.stream("start");
            for (value, &(_, low, high)) in self.now.state.iter_mut().zip(S::STATE) {
                *value = S::draw(&mut stream, low, high);
            }
        }
        self.publish(frame);
        Ok(())
    }

    fn step(&mut self, action: Action, frame: &mut Frame) -> Result<Tick> {
        let (reward, terminated) = S::step(&mut self.now.state, action);
        self.now.ticks += 1;
        self.publish(frame);
        frame.set(self.reward, reward);
        Ok(if terminated {
            Tick::Terminated
        } else if self.now.ticks >= self.settings.time_limit {
            Tick::Truncated
        } else {
            Tick::Decide
        })
    }

    fn fork(&self) -> Option<Box<dyn Env>> {
        let (settings, spec, now) = (self.settings.clone(), self.spec.clone(), self.now.clone());
        Some(Box::new(Self { settings, spec, now, ..*self }))
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        Snapshot::of(&self.now).map(Some)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        let saved: Progress = snapshot.read()?;
        require!(saved.state.len() == S::STATE.len(), "the saved state is another env's");
        self.now = saved;
        Ok(())
    }
}

/// The same angle within [-π, π).
pub fn wrap_angle(angle: f64) -> f64 {
    use std::f64::consts::{PI, TAU};
    if (-PI..PI).contains(&angle) { angle } else { (angle + PI).rem_euclid(TAU) - PI }
}
