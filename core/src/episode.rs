//! Which episode to play, and what is known of it afterwards.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::random::{self, Stream};
use crate::{Error, Measure, Period};

/// A part of an env's scenarios. The parts are disjoint, unless the env declares an
/// [`overlap`](crate::EnvSpec::overlap).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    /// For learning.
    Train,
    /// For choosing settings and checkpoints.
    Validation,
    /// For reported results.
    Test,
}

impl Split {
    const ALL: [Self; 3] = [Self::Train, Self::Validation, Self::Test];

    /// Its name on the command line and in files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Train => "train",
            Self::Validation => "validation",
            Self::Test => "test",
        }
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Split {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let split = Self::ALL.into_iter().find(|split| split.name() == name);
        split.ok_or_else(|| Error::unknown("split", name, Self::ALL.map(Self::name)))
    }
}

/// The identity of one episode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Episode {
    /// Where its scenario comes from.
    pub split: Split,
    /// Its position in the split. An env with a finite list of scenarios wraps around.
    pub index: u64,
    /// The root of all its randomness.
    pub seed: u64,
}

impl Episode {
    /// An episode with a seed of the caller's choosing.
    pub fn new(split: Split, index: u64, seed: u64) -> Self {
        Self { split, index, seed }
    }

    /// Episode `index` of a split: the same scenario and noise for every policy and training seed.
    pub fn held_out(split: Split, index: u64) -> Self {
        Self::new(split, index, random::derive_seed(0, split.name(), index))
    }

    /// Episode `index` of the training run with this seed.
    pub fn training(run_seed: u64, index: u64) -> Self {
        Self::new(Split::Train, index, random::derive_seed(run_seed, "episode", index))
    }

    /// The episode's stream for one purpose. Separate purposes keep, say, the scenario the same
    /// whatever noise the policy's actions consume.
    pub fn stream(&self, purpose: &str) -> Stream {
        random::stream(self.seed, purpose, 0)
    }
}

/// The totals of one finished episode.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct EpisodeRecord {
    /// Which episode it was.
    pub episode: Episode,
    /// Whether it ended by termination rather than truncation.
    pub terminated: bool,
    /// How many decisions it took.
    pub decisions: u64,
    /// The sum of each reward term, in the order of [`TaskSpec::terms`](crate::TaskSpec::terms).
    pub terms: Vec<f64>,
    /// In the order of [`TaskSpec::metrics`](crate::TaskSpec::metrics).
    pub metrics: Vec<Measure>,
    /// The env's name for the scenario, if it has one.
    pub scenario: Option<String>,
    /// The env's name for why the episode ended, if it has one.
    pub cause: Option<String>,
    /// Whether the host cut it at [`EnvSpec::max_episode_ticks`](crate::EnvSpec::max_episode_ticks).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cut: bool,
    /// The env's metrics over parts of the episode, if it reports any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub periods: Vec<Period>,
}

impl EpisodeRecord {
    /// The plain sum of raw rewards.
    pub fn total_reward(&self) -> f64 {
        self.metrics[0].value()
    }

    /// The number of ticks.
    pub fn length(&self) -> f64 {
        self.metrics[1].value()
    }
}
