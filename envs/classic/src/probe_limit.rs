//! A probe for learners that keep limits or imitate a teacher.

use rlgrid_core::random::{self, RngExt, Stream};
use rlgrid_core::{
    Action, Baseline, Better, Env, EnvSpec, Episode, Frame, Metric, NoSettings, Pool, Preset,
    Result, Schema, Signal, SignalInfo, Snapshot, Space, Summary, Tick,
};
use serde::{Deserialize, Serialize};

const OFFERS: u32 = 10;
/// The least offer that the baseline takes.
const FUSSY: f64 = 0.6;

#[derive(Clone, Serialize, Deserialize)]
struct Progress {
    offer: f64,
    seen: u32,
    taken: u32,
    stream: Stream,
}

/// Each of ten offers is worth from 0 to 1, and action 1 takes it. Unlimited, the best policy takes
/// all and earns 5. Limited to a share p, it takes those above 1 - p and earns 10p - 5p².
#[derive(Clone)]
pub struct Offers {
    spec: EnvSpec,
    /// `observation`, `reward`, `taken` and `offered`.
    signals: [Signal; 4],
    now: Progress,
}

impl Offers {
    pub fn new(_: NoSettings) -> Result<Self> {
        let mut schema = Schema::new();
        let signals = [
            SignalInfo::vector("observation", 1).about("The present offer").bounds([(0.0, 1.0)]),
            SignalInfo::scalar("reward").about("The last offer, if it was taken"),
            SignalInfo::scalar("taken").about("1 if the last offer was taken"),
            SignalInfo::scalar("offered").about("1 after each offer"),
        ];
        let signals = signals.map(|signal| schema.add(signal));
        let mut spec = EnvSpec::new(Space::Discrete(2), schema);
        let lower = |name, about| Metric::new(name, Better::Lower).about(about);
        spec.metrics = vec![
            lower("taken", "Offers taken in an episode").sum_of("taken"),
            lower("taken_share", "Their share").pool(Pool::Ratio).ratio_of("taken", "offered"),
            lower("taken_total", "Offers taken in all episodes").pool(Pool::Sum).sum_of("taken"),
            lower("taken_most", "The most taken in one episode").pool(Pool::Max),
            Metric::new("declined", Better::Higher).about("Offers declined in an episode"),
        ];
        spec.baselines = vec![Baseline::new("fussy", "Takes the offers above 0.6").teaching()];
        spec.presets = Preset::parse(include_str!("../presets/probes.toml"))?;
        spec.validation_episodes = 50;
        let now = Progress { offer: 0.0, seen: 0, taken: 0, stream: random::stream(0, "probe", 0) };
        Ok(Self { spec, signals, now })
    }

    fn draw(&mut self, frame: &mut Frame) {
        self.now.offer = self.now.stream.random();
        frame.set(self.signals[0], self.now.offer);
    }
}

impl Env for Offers {
    fn spec(&self) -> EnvSpec {
        self.spec.clone()
    }

    fn reset(&mut self, episode: &Episode, frame: &mut Frame) -> Result<()> {
        self.now = Progress { offer: 0.0, seen: 0, taken: 0, stream: episode.stream("probe") };
        self.draw(frame);
        Ok(())
    }

    fn step(&mut self, action: Action, frame: &mut Frame) -> Result<Tick> {
        let ([_, reward, taken, offered], took) = (self.signals, action.values()[0]);
        frame.set(reward, took * self.now.offer);
        frame.set(taken, took);
        frame.set(offered, 1.0);
        self.now.taken += took as u32;
        self.now.seen += 1;
        self.draw(frame);
        Ok(if self.now.seen >= OFFERS { Tick::Terminated } else { Tick::Decide })
    }

    fn play(&mut self, baseline: &str, frame: &mut Frame) -> Result<Tick> {
        let mut action = [0.0];
        self.suggest(baseline, &mut action)?;
        self.step(Action::new(&action), frame)
    }

    fn suggest(&mut self, _: &str, action: &mut [f64]) -> Result<()> {
        action[0] = (self.now.offer > FUSSY).into();
        Ok(())
    }

    fn summarize(&mut self, summary: &mut Summary) -> Result<()> {
        let (taken, seen) = (f64::from(self.now.taken), f64::from(self.now.seen));
        for name in ["taken", "taken_total", "taken_most"] {
            summary.set(name, taken);
        }
        summary.ratio("taken_share", taken, seen);
        summary.set("declined", seen - taken);
        Ok(())
    }

    fn fork(&self) -> Option<Box<dyn Env>> {
        Some(Box::new(self.clone()))
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        Snapshot::of(&self.now).map(Some)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.now = snapshot.read()?;
        Ok(())
    }
}
