//! An env's description of itself. It is plain data, JSON across the plugin boundary, which is how
//! one `bench` and one report serve every env.

use std::collections::HashSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::plot::Plot;
use crate::{Items, Metric, Portion, Preset, Result, Schema, Space, Split, passthrough, require};

/// Everything that the host knows of an env. Start from [`EnvSpec::new`] and set fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct EnvSpec {
    /// What the policy chooses from.
    pub actions: Space,
    /// Whether the env publishes an action mask.
    pub masked: bool,
    /// Its signals and constants.
    pub schema: Schema,
    /// The constants that it measures on its training data, such as the scales of observations. A
    /// saved policy keeps the values that it was trained with, whatever data it plays.
    pub statistics: Vec<String>,
    /// The settings that it has filled in from its training data. Runs store them as if the user
    /// had given them.
    pub chosen_settings: Map<String, Value>,
    /// The constants that decide what its actions mean, each with what to tell the user if it has
    /// changed. A saved policy is refused where one differs from its value in training.
    pub action_basis: Vec<(String, String)>,
    /// The list with which its `observation` signal begins, if it does. An observer of its own
    /// says this through [`Observer::items`](crate::Observer::items).
    pub items: Option<Items>,
    /// The name of its default observer.
    pub observer: String,
    /// The name of its default reward.
    pub reward: String,
    /// What it measures besides `return` and `length`.
    pub metrics: Vec<Metric>,
    /// The controllers that it can play itself, besides `random`.
    pub baselines: Vec<Baseline>,
    /// Settings that work well on it.
    pub presets: Vec<Preset>,
    /// What reports draw for it.
    pub plots: Vec<Plot>,
    /// How control divides among separately trained policies; empty for one shared policy.
    pub agents: Vec<Agent>,
    /// How many episodes a validation plays by default.
    pub validation_episodes: u64,
    /// How many episodes a test plays by default.
    pub test_episodes: u64,
    /// What `rlg eval` plays besides the test episodes.
    pub review: Option<Review>,
    /// Whether it has [`Env::simulate`](crate::Env::simulate).
    pub lookahead: bool,
    /// The host cuts an episode that has not ended after this many ticks, and results say so.
    pub max_episode_ticks: u64,
    /// Every file that it reads, now or later, besides those that its
    /// [`FilePath`](crate::FilePath) settings name. Their contents are part of a run's identity.
    pub files: Vec<PathBuf>,
    /// The data that each split draws on. An env that generates every episode has none.
    pub portions: Vec<Portion>,
    /// Why the test shares data with training or validation under these settings, if it does. It
    /// names the setting or the file at fault. The host then refuses to test what was trained or
    /// tuned, unless the user allows an in-sample result.
    pub overlap: Option<String>,
    /// Facts that the user should see once, such as the offered load.
    pub notes: Vec<String>,
    /// Doubts that the user should see once. They qualify a result, and never excuse a wrong one.
    pub warnings: Vec<String>,
}

impl Default for EnvSpec {
    fn default() -> Self {
        Self::new(Space::Discrete(0), Schema::new())
    }
}

impl EnvSpec {
    /// An env whose `observation` and `reward` signals pass straight through.
    pub fn new(actions: Space, schema: Schema) -> Self {
        Self {
            actions,
            masked: false,
            schema,
            statistics: Vec::new(),
            chosen_settings: Map::new(),
            action_basis: Vec::new(),
            items: None,
            observer: passthrough::NAME.to_owned(),
            reward: passthrough::NAME.to_owned(),
            metrics: Vec::new(),
            baselines: Vec::new(),
            presets: Vec::new(),
            plots: Vec::new(),
            agents: Vec::new(),
            validation_episodes: 10,
            test_episodes: 50,
            review: None,
            lookahead: false,
            max_episode_ticks: 1_000_000,
            files: Vec::new(),
            portions: Vec::new(),
            overlap: None,
            notes: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// How many episodes an evaluation on `split` plays by default.
    pub fn episodes(&self, split: Split) -> u64 {
        if split == Split::Test { self.test_episodes } else { self.validation_episodes }
    }

    /// The length of the mask that the env publishes: 0 if it has none.
    pub fn mask_len(&self) -> usize {
        if self.masked { self.actions.mask_len() } else { 0 }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        self.actions.validate().map_err(|error| error.context("its action space"))?;
        require!(!self.masked || self.mask_len() > 0, "only discrete actions can be masked");
        distinct("signal", self.schema.signals().map(|(_, info)| info.name.as_str()))?;
        let metrics = self.metrics.iter().map(|metric| metric.name.as_str());
        distinct("metric", metrics.chain(["return", "length"]))?;
        let baselines = self.baselines.iter().map(|baseline| baseline.name.as_str());
        distinct("baseline", baselines.chain([Baseline::RANDOM]))?;
        distinct("agent", self.agents.iter().map(|agent| agent.name.as_str()))?;
        for (signal, info) in self.schema.signals() {
            let whole = info.labels.values().all(|labels| labels.len() == signal.width());
            require!(whole, "signal `{}` needs one label per element", info.name);
        }
        for metric in &self.metrics {
            for signal in metric.sums.iter().flat_map(|sums| sums.signals()) {
                self.schema
                    .find(signal)
                    .map_err(|e| e.context(format!("metric `{}`", metric.name)))?;
            }
        }
        require!(self.max_episode_ticks > 0, "its `max_episode_ticks` must be at least 1");
        let mut driven: Vec<usize> = self.agents.iter().flat_map(|a| a.branches.clone()).collect();
        driven.sort_unstable();
        require!(
            self.agents.is_empty() || driven.into_iter().eq(0..self.actions.width()),
            "its agents must drive each action branch exactly once"
        );
        Ok(())
    }
}

pub(crate) fn distinct<'a>(what: &str, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let mut seen = HashSet::new();
    for name in names {
        require!(!name.is_empty(), "a {what} has no name");
        require!(seen.insert(name), "the {what} name `{name}` is taken");
    }
    Ok(())
}

/// A controller that an env plays itself, through [`Env::play`](crate::Env::play).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Baseline {
    /// What `--policy` calls it.
    pub name: String,
    /// One line for `rlg describe`.
    pub description: String,
    /// Whether [`Env::suggest`](crate::Env::suggest) gives its actions, so that it can teach.
    pub teaches: bool,
    /// The env settings that it alone reads, as keys or tables such as `ofo`. Other policies play
    /// the same task whatever these are.
    pub settings: Vec<String>,
    /// Keys of env settings, each with the values among which a study chooses on validation
    /// episodes. The env leaves out those that the user has set.
    pub tunable: Vec<(String, Vec<Value>)>,
    /// Whether its defaults were already tuned for these very env settings and the env's own
    /// reward. A study then tunes it only for another reward.
    pub tuned: bool,
}

impl Baseline {
    /// The baseline that the host supplies for every env.
    pub const RANDOM: &str = "random";

    /// Declares a baseline.
    pub fn new(name: impl Into<String>, description: impl Into<String>) -> Self {
        Self { name: name.into(), description: description.into(), ..Self::default() }
    }

    /// Declares that it [`teaches`](Self::teaches).
    #[must_use]
    pub fn teaching(self) -> Self {
        Self { teaches: true, ..self }
    }

    /// Adds to the [`settings`](Self::settings) that it alone reads.
    #[must_use]
    pub fn reading(mut self, key: impl Into<String>) -> Self {
        self.settings.push(key.into());
        self
    }

    /// Adds a [`tunable`](Self::tunable) setting.
    #[must_use]
    pub fn tuning(mut self, key: &str, values: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        self.tunable.push((key.to_owned(), values.into_iter().map(Into::into).collect()));
        self
    }
}

/// A second evaluation on data that need not be held out, such as a whole year of which training
/// saw a part. It is reported apart from the test.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Review {
    /// The heading of its results.
    pub title: String,
    /// A table of env settings under which the test episodes are the review's.
    pub settings: Value,
}

impl Review {
    /// Declares a review.
    pub fn new(title: impl Into<String>, settings: Value) -> Self {
        Self { title: title.into(), settings }
    }
}

/// One of several policies that share an env. The host trains them as a
/// [`Teamwork`](crate::Teamwork) says, and joins their actions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Agent {
    /// Names its part of the run.
    pub name: String,
    /// Tables `env`, `obs` and `reward` of settings that single it out. The `env` settings must
    /// leave only its own action branches, and no agents. In evaluation and in joint training its
    /// observer, with the `obs` settings, reads the signals of the unchanged env.
    pub config: Value,
    /// The branches of the whole action that it drives, in the order of its own.
    pub branches: Vec<usize>,
}

impl Agent {
    /// Declares an agent.
    pub fn new(name: impl Into<String>, config: Value, branches: Vec<usize>) -> Self {
        Self { name: name.into(), config, branches }
    }
}
