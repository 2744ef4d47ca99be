//! Plays episodes repeatably, and says where two playings part.

use std::hash::{DefaultHasher, Hasher};

use rlgrid_core::random::Stream;
use rlgrid_core::{
    Episode, EpisodeRecord, Error, Outcome, RandomPolicy, Result, Snapshot, Status, Task, require,
};

use super::name;

/// What a trace hashes after each decision, before the signals.
const PARTS: [&str; 4] =
    ["the decision's length or ending", "the observation", "the reward", "the mask"];

/// A task, played by random actions that depend only on the episode and the masks.
pub(super) struct Replay {
    pub task: Task,
    episode: Episode,
    actions: Stream,
    status: Status,
    baseline: Option<String>,
}

impl Replay {
    pub fn new(task: Task) -> Self {
        let episode = Episode::training(0, 0);
        Self { task, episode, actions: episode.stream(""), status: Status::Running, baseline: None }
    }

    pub fn with_baseline(self, name: &str) -> Self {
        Self { baseline: Some(name.to_owned()), ..self }
    }

    /// Takes the actions from here on that `other` will.
    pub fn follow(&mut self, other: &Self) {
        (self.episode, self.status) = (other.episode, other.status);
        self.actions.clone_from(&other.actions);
    }

    pub fn is_running(&self) -> bool {
        self.status == Status::Running
    }

    pub fn play(&mut self, episode: Episode, steps: u64) -> Result<Trace> {
        self.play_inspecting(episode, steps, |_| {})
    }

    /// Starts an episode, and shows `inspect` the task whenever a policy would see it.
    pub fn play_inspecting(
        &mut self,
        episode: Episode,
        steps: u64,
        inspect: impl FnMut(&Task),
    ) -> Result<Trace> {
        (self.episode, self.actions) = (episode, episode.stream("check"));
        self.status = Status::Running;
        self.task.reset(episode).map_err(|error| error.context(name(episode)))?;
        self.run(steps, inspect)
    }

    pub fn carry_on(&mut self, steps: u64) -> Result<Trace> {
        self.run(steps, |_| {})
    }

    fn run(&mut self, steps: u64, mut inspect: impl FnMut(&Task)) -> Result<Trace> {
        let episode = self.episode;
        let signals = self.task.spec().env.schema.signals().map(|(_, info)| info.name.clone());
        let mut trace =
            Trace { episode, signals: signals.collect(), moments: vec![], record: None };
        finite(&self.task).map_err(|error| error.context(name(episode)))?;
        inspect(&self.task);
        trace.moments.push(hashes(&self.task, Outcome::default(), &[]));
        for decision in 1..=steps {
            let place = || format!("decision {decision} of {}", name(episode));
            let outcome = self.decide().map_err(|error| error.context(place()))?;
            inspect(&self.task);
            trace.moments.push(hashes(&self.task, outcome, self.task.terms()));
            self.status = outcome.status;
            if !self.is_running() {
                trace.record = Some(self.task.record()?);
                break;
            }
        }
        Ok(trace)
    }

    fn decide(&mut self) -> Result<Outcome> {
        let mut all_finite = Ok(());
        let watch = |task: &Task| {
            if all_finite.is_ok() {
                all_finite = finite(task);
            }
        };
        let outcome = match &self.baseline {
            Some(baseline) => self.task.play_watched(baseline, watch),
            None => {
                let (space, mask) = (&self.task.spec().env.actions, self.task.percept().mask);
                let mut action = vec![0.0; space.width()];
                RandomPolicy::draw(space, mask, &mut self.actions, &mut action)?;
                self.task.step_watched(&action, watch)
            }
        };
        all_finite.and(outcome)
    }
}

/// A task itself checks only what reaches the observation or the reward.
fn finite(task: &Task) -> Result<()> {
    let signals = task.percept().signals;
    task.spec().env.schema.signals().try_for_each(|(signal, info)| {
        match signals[signal].iter().find(|value| !value.is_finite()) {
            Some(value) => Err(Error::non_finite(format!("signal `{}` is {value}", info.name))),
            None => Ok(()),
        }
    })
}

/// A hash for each of [`PARTS`], and then for each signal.
fn hashes(task: &Task, outcome: Outcome, terms: &[f64]) -> Vec<u64> {
    fn hash<T: bytemuck::NoUninit>(values: &[T]) -> u64 {
        let mut hasher = DefaultHasher::new();
        hasher.write(bytemuck::cast_slice(values));
        hasher.finish()
    }
    let (percept, ending) = (task.percept(), [outcome.ticks, outcome.status as u64]);
    let signals = task.spec().env.schema.signals().map(|(at, _)| hash(&percept.signals[at]));
    let parts = [hash(&ending), hash(percept.observation), hash(terms), hash(percept.mask)];
    parts.into_iter().chain(signals).collect()
}

/// The fingerprint of one playing.
pub(super) struct Trace {
    pub episode: Episode,
    signals: Vec<String>,
    /// At its start, and after each decision.
    moments: Vec<Vec<u64>>,
    record: Option<EpisodeRecord>,
}

impl Trace {
    pub fn decisions(&self) -> usize {
        self.moments.len() - 1
    }

    /// The totals, if the episode ended.
    pub fn record(&self) -> Option<&EpisodeRecord> {
        self.record.as_ref()
    }

    pub fn matches(&self, expected: &Self) -> Result<()> {
        self.compare(expected, &self.signals)
    }

    pub fn matches_but_for_signals(&self, expected: &Self) -> Result<()> {
        self.compare(expected, &[])
    }

    fn compare(&self, expected: &Self, signals: &[String]) -> Result<()> {
        let episode = name(self.episode);
        for (decisions, (ours, theirs)) in self.moments.iter().zip(&expected.moments).enumerate() {
            let differs = |at: &usize| ours[*at] != theirs[*at];
            // A signal that differs is nearer the cause than what was made from it.
            let signal = (PARTS.len()..).zip(signals).find(|(at, _)| differs(at));
            let signal = signal.map(|(_, name)| format!("signal `{name}`"));
            if let Some(what) =
                signal.or_else(|| Some(PARTS[(0..PARTS.len()).find(differs)?].into()))
            {
                let message = format!("{what} differs after {decisions} decisions in {episode}");
                return Err(Error::failure(message));
            }
        }
        // As bytes, because an undefined metric is a NaN and so equals nothing.
        let same = Snapshot::of(&self.record)? == Snapshot::of(&expected.record)?;
        require!(same, "the metrics of {episode} differ");
        Ok(())
    }
}
