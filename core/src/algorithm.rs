//! Things that learn.

use std::any::Any;

use crate::{Archive, EpisodeRecord, Policy, Result, TaskSpec, VecEnv, require};

/// What an algorithm or a policy is built for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Setup<'a> {
    /// The spaces and signals.
    pub task: &'a TaskSpec,
    /// The name of the backend that runs its networks.
    pub backend: &'a str,
    /// The root of all its [streams](crate::random::stream).
    pub seed: u64,
    /// The run's length in steps, or `None` if it has no end.
    pub total_steps: Option<u64>,
}

impl<'a> Setup<'a> {
    /// A setup with seed 0 and no end.
    pub fn new(task: &'a TaskSpec, backend: &'a str) -> Self {
        Self { task, backend, seed: 0, total_steps: None }
    }
}

/// How far a run has come. Schedules follow this, so they carry on across a resume.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Budget {
    /// Decisions taken so far, over all envs.
    pub steps: u64,
    /// Where the run ends, if it does.
    pub total: Option<u64>,
}

impl Budget {
    /// `steps` of `total`.
    pub fn new(steps: u64, total: Option<u64>) -> Self {
        Self { steps, total }
    }

    /// The share of the run still to come, from 1 down to 0; always 1 without an end.
    pub fn remaining(self) -> f64 {
        self.total.map_or(1.0, |total| (1.0 - self.steps as f64 / total.max(1) as f64).max(0.0))
    }

    /// Whether the run has reached its end.
    pub fn is_spent(self) -> bool {
        self.total.is_some_and(|total| self.steps >= total)
    }
}

/// Numbers that an algorithm logs, under names such as `train/value_loss`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scalars(Vec<(&'static str, f64)>);

impl Scalars {
    /// Logs a number, replacing any of that name.
    pub fn set(&mut self, name: &'static str, value: f64) {
        match self.0.iter_mut().find(|entry| entry.0 == name) {
            Some(entry) => entry.1 = value,
            None => self.0.push((name, value)),
        }
    }

    /// The number called `name`.
    pub fn get(&self, name: &str) -> Option<f64> {
        self.entries().find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    /// Everything logged, in order of first mention.
    pub fn entries(&self) -> impl Iterator<Item = (&'static str, f64)> + '_ {
        self.0.iter().copied()
    }

    /// Forgets everything.
    pub fn clear(&mut self) {
        self.0.clear();
    }
}

/// An algorithm's settings, from which learners and policies are built.
///
/// Implement it under `#[typetag::serde(name = "my-algorithm")]` and register it with
/// [`Entry::algorithm`](crate::Entry::algorithm).
#[typetag::serde]
pub trait AlgorithmConfig: Any + Send + Sync {
    /// How many envs it steps together.
    fn n_envs(&self) -> usize;

    /// The discount per tick.
    fn gamma(&self) -> f64;

    /// The signals that it reads besides the observation.
    fn signals(&self) -> Vec<String> {
        Vec::new()
    }

    /// The algorithm that it is a variant of, and whose settings it takes. An env's presets for
    /// that algorithm apply beneath its presets for this one.
    fn parent(&self) -> Option<&str> {
        None
    }

    /// A table of settings that replace its defaults on an env that has no preset for it or for its
    /// [`parent`](Self::parent).
    fn fallback_preset(&self) -> serde_json::Value {
        serde_json::Value::Null
    }

    /// Metrics, each with a limit in its own unit: a floor if higher is better, and else a ceiling.
    /// [`VecEnv::costs`] follows this order, and validation prefers a policy that meets them all.
    fn limits(&self) -> Vec<(String, f64)> {
        Vec::new()
    }

    /// Refuses a run so short that it would make no update, and names the setting at fault.
    fn learns_within(&self, steps: u64) -> Result<()> {
        require!(steps > 0, "with `steps` = 0 it makes no update");
        Ok(())
    }

    /// The backend that really runs its networks when this one is asked for.
    fn backend(&self, requested: &str) -> Result<String> {
        Ok(requested.to_owned())
    }

    /// A fresh learner. This is where settings that cannot work are refused.
    fn build(&self, setup: &Setup) -> Result<Box<dyn Algorithm>>;

    /// The policy with the weights that [`Algorithm::weights`] gave.
    fn policy(&self, setup: &Setup, weights: Archive) -> Result<Box<dyn Policy>>;
}

/// A learner. The caller drives it, and saves, validates and stops between iterations.
pub trait Algorithm: Send {
    /// Steps `envs` at least once and learns: one rollout and its update, or a few steps of an
    /// off-policy loop. Threads come from the surrounding `rayon` pool, and must not change a bit
    /// of the result.
    fn iterate(&mut self, envs: &mut VecEnv, budget: Budget, log: &mut Scalars) -> Result<()>;

    /// Whether its next iteration comes before the run proper, as imitation does. Such steps do not
    /// count towards the budget, and their episodes are not logged.
    fn is_pretraining(&self) -> bool {
        false
    }

    /// Hears how the policy of its present [`weights`](Algorithm::weights) played the validation
    /// episodes. A learner with [`limits`](AlgorithmConfig::limits) steers by this.
    fn validated(&mut self, _episodes: &[EpisodeRecord]) {}

    /// The device that runs its networks, if that is not the processor.
    fn device(&self) -> Option<String> {
        None
    }

    /// All that [`AlgorithmConfig::policy`] needs to act, the normaliser included.
    fn weights(&self) -> Result<Archive>;

    /// Starts from another run's [`weights`](Algorithm::weights).
    fn init_from(&mut self, weights: Archive) -> Result<()>;

    /// Everything that changes in training: networks, optimisers, replay, streams and counters.
    fn save(&self) -> Result<Archive>;

    /// Continues from what [`save`](Algorithm::save) gave.
    fn restore(&mut self, state: Archive) -> Result<()>;

    /// Hears that a resume could not restore the envs, so their episodes start afresh and nothing
    /// stored may be continued by the next step.
    fn envs_restarted(&mut self) {}
}
