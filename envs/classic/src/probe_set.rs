//! A probe for set networks.

use rlgrid_core::random::{self, RngExt, Stream};
use rlgrid_core::{
    Action, Baseline, Env, EnvSpec, Episode, Frame, Items, Preset, Publisher, Result, SignalInfo,
    Snapshot, Space, Tick,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const ROUNDS: u32 = 10;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// How many places the list has. Each but one is empty half of the time.
    #[schemars(range(min = 2, max = 1024))]
    items: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { items: 32 }
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Round {
    /// Each place's point in the unit square, if it has one.
    points: Vec<Option<[f64; 2]>>,
    target: [f64; 2],
    reward: f64,
    played: u32,
    stream: Stream,
}

impl Round {
    fn draw(&mut self, mask: &mut [bool]) {
        let (stream, places) = (&mut self.stream, self.points.len());
        let sure = stream.random_range(0..places);
        for (at, (point, allowed)) in self.points.iter_mut().zip(mask).enumerate() {
            *allowed = stream.random::<bool>() || at == sure;
            *point = allowed.then(|| stream.random());
        }
        self.target = stream.random();
    }

    fn distance(&self, at: usize) -> f64 {
        let [x, y] = self.target;
        self.points[at].map_or(f64::INFINITY, |point| (point[0] - x).hypot(point[1] - y))
    }

    fn nearest(&self) -> usize {
        let by_distance = |&a: &usize, &b: &usize| self.distance(a).total_cmp(&self.distance(b));
        (0..self.points.len()).min_by(by_distance).unwrap_or(0)
    }
}

/// In each of ten rounds, points come in random order and the nearest to a target pays 1.
#[derive(Clone)]
pub struct Nearest {
    signals: Publisher<Round>,
    spec: EnvSpec,
    now: Round,
}

impl Nearest {
    pub fn new(Settings { items }: Settings) -> Result<Self> {
        let mut signals = Publisher::<Round>::new();
        let observation = SignalInfo::vector("observation", 2 * items + 2)
            .about("Each place's point, or zeros, and then the target")
            .bounds(vec![(0.0, 1.0); 2 * items + 2]);
        signals.vector(observation, |round, at| {
            round.points.get(at / 2).map_or(round.target, |point| point.unwrap_or_default())[at % 2]
        });
        signals.scalar(SignalInfo::scalar("reward"), |round| round.reward);
        let mut spec = EnvSpec::new(Space::Discrete(items), signals.schema().clone());
        (spec.masked, spec.items) = (true, Some(Items::new(items, 2)));
        spec.baselines = vec![Baseline::new("nearest", "Always picks the nearest").teaching()];
        spec.presets = Preset::parse(include_str!("../presets/probes.toml"))?;
        let (points, stream) = (vec![None; items], random::stream(0, "probe", 0));
        let now = Round { points, target: [0.0; 2], reward: 0.0, played: 0, stream };
        Ok(Self { signals, spec, now })
    }
}

impl Env for Nearest {
    fn spec(&self) -> EnvSpec {
        self.spec.clone()
    }

    fn reset(&mut self, episode: &Episode, frame: &mut Frame) -> Result<()> {
        (self.now.reward, self.now.played, self.now.stream) = (0.0, 0, episode.stream("probe"));
        self.now.draw(frame.mask());
        self.signals.publish(&self.now, frame);
        Ok(())
    }

    fn step(&mut self, action: Action, frame: &mut Frame) -> Result<Tick> {
        self.now.reward = (action.index() == self.now.nearest()).into();
        self.now.played += 1;
        self.now.draw(frame.mask());
        self.signals.publish(&self.now, frame);
        Ok(if self.now.played >= ROUNDS { Tick::Terminated } else { Tick::Decide })
    }

    fn play(&mut self, _: &str, frame: &mut Frame) -> Result<Tick> {
        self.step(Action::new(&[self.now.nearest() as f64]), frame)
    }

    fn suggest(&mut self, _: &str, action: &mut [f64]) -> Result<()> {
        action[0] = self.now.nearest() as f64;
        Ok(())
    }

    fn fork(&self) -> Option<Box<dyn Env>> {
        Some(Box::new(self.clone()))
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        Snapshot::of(&self.now).map(Some)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        let saved: Round = snapshot.read()?;
        let fits = saved.points.len() == self.now.points.len();
        rlgrid_core::require!(fits, "the saved state has another `env.items`");
        self.now = saved;
        Ok(())
    }
}
