//! An env to start from: run a pump so that a water tank stays half full.

use rlgrid_plugin_sdk::random::{RngExt, Stream};
use rlgrid_plugin_sdk::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

fn register(registry: &mut Registry) -> Result<()> {
    registry.add(Entry::env("my-plugin", "Keep a water tank half full", Tank::new))
}

export_plugin!(register);

/// Users change these with `--set env.KEY=VALUE`, and `rlg describe` prints the comments.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// The share of the tank that the pump fills in a step.
    #[schemars(range(max = 1), extend("exclusiveMinimum" = 0))]
    pump: f64,
    /// The steps in an episode.
    #[schemars(range(min = 1))]
    steps: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self { pump: 0.1, steps: 200 }
    }
}

/// All that changes during an episode, so that a resumed run is exact.
#[derive(Serialize, Deserialize)]
struct State {
    level: f64,
    step: u32,
    pumped: f64,
    demand: Stream,
}

impl State {
    /// All randomness comes from the episode, so every policy is tested on the same ones.
    fn new(episode: &Episode) -> Self {
        let level = episode.stream("level").random_range(0.2..0.8);
        Self { level, step: 0, pumped: 0.0, demand: episode.stream("demand") }
    }
}

struct Tank {
    settings: Settings,
    schema: Schema,
    observation: Signal,
    reward: Signal,
    state: State,
}

impl Tank {
    fn new(settings: Settings) -> Result<Self> {
        // Signals with these two names reach the policy with no observer or reward of your own.
        let mut schema = Schema::new();
        let observation = schema.add(SignalInfo::scalar("observation").about("-1 empty, 1 full"));
        let reward = schema.add(SignalInfo::scalar("reward").about("1 at half full"));
        let state = State::new(&Episode::training(0, 0));
        Ok(Self { settings, schema, observation, reward, state })
    }

    fn float_is_down(&self) -> bool {
        self.state.level < 0.5
    }

    fn run(&mut self, pump_on: bool, frame: &mut Frame) -> Tick {
        let state = &mut self.state;
        let inflow = if pump_on { self.settings.pump } else { 0.0 };
        state.level += inflow - state.demand.random_range(0.0..0.1);
        state.pumped += inflow;
        state.step += 1;
        let excess = 2.0 * state.level - 1.0;
        frame.set(self.observation, excess);
        frame.set(self.reward, 1.0 - excess.abs());
        if excess.abs() > 1.0 {
            Tick::Terminated
        } else if state.step == self.settings.steps {
            Tick::Truncated
        } else {
            Tick::Decide
        }
    }
}

impl Env for Tank {
    fn spec(&self) -> EnvSpec {
        let mut spec = EnvSpec::new(Space::Discrete(2), self.schema.clone());
        spec.metrics = vec![Metric::new("pumped", Better::Neither).unit("tanks")];
        spec.baselines =
            vec![Baseline::new("float-switch", "Pumps when under half full").teaching()];
        spec
    }

    fn reset(&mut self, episode: &Episode, frame: &mut Frame) -> Result<()> {
        self.state = State::new(episode);
        frame.set(self.observation, 2.0 * self.state.level - 1.0);
        Ok(())
    }

    fn step(&mut self, action: Action, frame: &mut Frame) -> Result<Tick> {
        Ok(self.run(action.index() == 1, frame))
    }

    // The rest is optional.

    fn play(&mut self, _baseline: &str, frame: &mut Frame) -> Result<Tick> {
        Ok(self.run(self.float_is_down(), frame))
    }

    /// What the baseline would do, so that a learner can start by imitating it.
    fn suggest(&mut self, _baseline: &str, action: &mut [f64]) -> Result<()> {
        action[0] = f64::from(self.float_is_down());
        Ok(())
    }

    fn summarize(&mut self, summary: &mut Summary) -> Result<()> {
        summary.set("pumped", self.state.pumped);
        Ok(())
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        Snapshot::of(&self.state).map(Some)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.state = snapshot.read()?;
        Ok(())
    }
}
