//! What a study measured: all that a report needs, so that one can be made again anywhere, without
//! the envs, their data or their plugins.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rlgrid_core::plot::Plot;
use rlgrid_core::{EpisodeRecord, Error, Measure, Metric, Pool, Result, Split};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::files::Format;
use crate::ranking::Ranking;
use crate::text::shell_word;

/// What comes before the name of a metric's curve over validations.
pub const VALIDATION: &str = "validation/";

/// Points of a line. Single precision is ample for drawing, and halves the file.
pub type Curve = Vec<[f32; 2]>;

pub fn curve(points: impl IntoIterator<Item = [f64; 2]>) -> Curve {
    let narrowed = points.into_iter().map(|point| point.map(|value| value as f32));
    narrowed.filter(|point| point.iter().all(|value| value.is_finite())).collect()
}

pub fn points(curve: &Curve) -> impl Iterator<Item = [f64; 2]> + '_ {
    curve.iter().map(|point| point.map(f64::from))
}

/// The evaluations of some policies, as `results.json` holds them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Results {
    #[doc(hidden)]
    pub origins: Vec<Origin>,
    #[doc(hidden)]
    #[serde(rename = "entrants")]
    pub candidates: Vec<Candidate>,
    #[doc(hidden)]
    pub failures: Vec<Failure>,
    #[doc(hidden)]
    pub rankings: Vec<Ranking>,
}

/// How some results came about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub version: String,
    pub command: String,
}

impl Origin {
    /// This version of the library, and this process's command line.
    pub fn of_this_process() -> Self {
        let mut words = std::env::args_os().map(PathBuf::from);
        let program = words.next().and_then(|path| path.file_name().map(PathBuf::from));
        let words = program.into_iter().chain(words);
        let words: Vec<_> =
            words.map(|word| shell_word(&word.to_string_lossy()).into_owned()).collect();
        Self { version: env!("CARGO_PKG_VERSION").to_owned(), command: words.join(" ") }
    }
}

/// A run or an evaluation that ended in an error, and is left out of the results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// Which one it was.
    pub run: String,
    /// What went wrong.
    pub error: String,
}

impl Failure {
    pub(crate) fn new(run: impl Into<String>, error: &Error) -> Self {
        Self { run: run.into(), error: error.to_string() }
    }
}

/// A baseline, or an algorithm with one configuration, on one env.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidate {
    pub env: String,
    pub policy: String,
    pub baseline: bool,
    pub description: String,
    pub split: Split,
    /// The title of the env's review, if this is one and not a test.
    #[serde(default)]
    pub review: Option<String>,
    /// What tells it from others with the same policy, such as `trial 3`.
    #[serde(default)]
    pub variant: Option<String>,
    /// The name of its arm, in a study that has arms.
    #[serde(default)]
    pub arm: Option<String>,
    /// Whether it was trained or tuned on data that it played here.
    #[serde(default)]
    pub in_sample: bool,
    /// Sentences without which its figures would mislead.
    #[serde(default)]
    pub qualifiers: Vec<String>,
    /// The SHA-256 of every file and plugin that it played with, by name.
    #[serde(default)]
    pub inputs: BTreeMap<String, String>,
    /// A hash of what decides its episodes; see [`shares_env`](Self::shares_env).
    #[serde(default)]
    pub env_sha256: Option<String>,
    /// For a learner, a hash of the identity that it was trained under.
    #[serde(default)]
    pub trained_sha256: Option<String>,
    /// For a baseline, what the study chose for it.
    #[serde(default)]
    pub tuning: Option<Tuning>,
    /// Metrics that it was trained to keep within a limit: a floor if higher is better, else a ceiling.
    #[serde(default)]
    pub limits: Vec<(String, f64)>,
    /// The settings that a shifted test changed, by dotted key.
    #[serde(default)]
    pub shift: Map<String, Value>,
    /// Laid out like a configuration file, with every default and without the seed.
    pub config: Value,
    pub metrics: Vec<Metric>,
    pub terms: Vec<String>,
    pub plots: Vec<Plot>,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// One for each seed; never empty.
    pub trials: Vec<Trial>,
    #[serde(rename = "showcase")]
    pub example: Example,
}

/// The search that chose a baseline's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    /// What it chose, by dotted key, such as `env.ofo_tuned.dual_step`.
    pub settings: Map<String, Value>,
    /// How many combinations it tried.
    pub trials: usize,
    /// How many validation episodes judged each, by their mean return.
    pub episodes: u64,
}

/// One policy's episodes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub episodes: Vec<EpisodeRecord>,
    pub training: Option<Training>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Training {
    pub seed: u64,
    pub source: String,
    pub steps: u64,
    pub seconds: Option<f64>,
    /// The step at which the evaluated policy was taken: the best by validation, or the last.
    pub policy_step: u64,
    pub weights_sha256: String,
    /// Columns of the training episodes' log against the step, averaged over stretches.
    pub curves: BTreeMap<String, Curve>,
}

/// What the env's plots need from one watched episode, by the plot's name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Example {
    /// Its position among the candidate's episodes.
    pub episode: u64,
    /// The named lines of each panel.
    pub traces: BTreeMap<String, Vec<Vec<(String, Curve)>>>,
    /// SVG documents.
    pub pictures: BTreeMap<String, String>,
    /// Cells of x, y and reward.
    pub reward_maps: BTreeMap<String, Vec<[f64; 3]>>,
}

impl Results {
    /// The file's name in a study's folder.
    #[doc(hidden)]
    pub const FILE: &str = "results.json";
    const FORMAT: Format = Format { name: "rlg-results", version: 1 };

    /// No results yet, from this process.
    pub(crate) fn of_this_process() -> Self {
        Self { origins: vec![Origin::of_this_process()], ..Self::default() }
    }

    /// Reads a `results.json`.
    pub fn read(path: &Path) -> Result<Self> {
        let results: Self = Self::FORMAT.read(path)?;
        if !results.rankings.iter().all(Ranking::is_whole) {
            return Err(Error::reading(path, "the ranking of its trials is incomplete"));
        }
        match results.candidates.iter().find(|candidate| !candidate.is_whole()) {
            Some(Candidate { policy, .. }) => {
                Err(Error::reading(path, format!("the episodes of `{policy}` are incomplete")))
            }
            None => Ok(results),
        }
    }

    #[doc(hidden)]
    pub fn write(&self, path: &Path) -> Result<()> {
        Self::FORMAT.write(path, self)
    }

    /// Adds other results. Seeds of one configuration join, and whatever is in both counts once.
    pub fn merge(&mut self, other: Self) {
        extend_distinct(&mut self.origins, other.origins);
        extend_distinct(&mut self.failures, other.failures);
        extend_distinct(&mut self.rankings, other.rankings);
        other.candidates.into_iter().for_each(|candidate| self.add(candidate));
    }

    pub(crate) fn add(&mut self, mut new: Candidate) {
        for old in &mut self.candidates {
            if old.role() != new.role() {
                continue;
            }
            if new.baseline {
                if old.shares_env(&new) || old.env_sha256.is_none() {
                    new.trials.retain(|trial| !old.trials[0].played_like(trial));
                }
            } else if old.identity() == new.identity() {
                let twin = |trial: &Trial| old.trials.iter().find(|t| t.seed() == trial.seed());
                new.trials.retain(|trial| !twin(trial).is_some_and(|t| t.played_like(trial)));
                let joining: Vec<_> = new.trials.extract_if(.., |t| twin(t).is_none()).collect();
                if !joining.is_empty() {
                    extend_distinct(&mut old.qualifiers, new.qualifiers.iter().cloned());
                }
                old.trials.extend(joining);
            }
            if new.trials.is_empty() {
                return;
            }
        }
        self.candidates.push(new);
    }

    /// Marks them as an env's [`Review`](rlgrid_core::Review), which reports keep apart from tests.
    #[must_use]
    #[doc(hidden)]
    pub fn into_review(mut self, title: &str) -> Self {
        self.candidates.iter_mut().for_each(|candidate| candidate.review = Some(title.to_owned()));
        self
    }

    /// Whether the two have the same policies with the same scores.
    #[doc(hidden)]
    pub fn agrees_with(&self, other: &Self) -> bool {
        let contains = |all: &Self, part: &Self| {
            let mut joined = all.clone();
            joined.merge(part.clone());
            joined.trial_count() == all.trial_count()
        };
        contains(self, other) && contains(other, self)
    }

    fn trial_count(&self) -> usize {
        self.candidates.iter().map(|candidate| candidate.trials.len()).sum()
    }

    /// What is left out because it failed.
    pub fn failures(&self) -> &[Failure] {
        &self.failures
    }
}

pub fn extend_distinct<T: PartialEq>(all: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
    for item in more {
        if !all.contains(&item) {
            all.push(item);
        }
    }
}

impl Candidate {
    /// Which episodes it played. Candidates that played the same ones share a table.
    pub fn episode_set(&self) -> (&str, Split, usize, Option<&str>) {
        (&self.env, self.split, self.trials[0].episodes.len(), self.review.as_deref())
    }

    /// What a row of a table stands for.
    pub(crate) fn role(&self) -> impl PartialEq {
        (self.episode_set(), &self.policy, self.baseline, &self.variant, &self.arm, &self.shift)
    }

    /// What seeds must share to be pooled.
    pub(crate) fn identity(&self) -> impl PartialEq {
        let hashes: BTreeSet<&String> = self.inputs.values().collect();
        // Without a hash, the settings are all that is known.
        let settings = self.trained_sha256.is_none().then_some(&self.config);
        let played = ["obs", "reward", "wrappers", "lookahead"].map(|key| &self.config[key]);
        let task = (&self.env_sha256, played, hashes, &self.metrics, &self.terms);
        (&self.trained_sha256, settings, task, self.in_sample)
    }

    /// Whether the two played under the same env settings and data, so that their episodes pair.
    pub fn shares_env(&self, other: &Self) -> bool {
        self.episode_set() == other.episode_set()
            && self.shift == other.shift
            && match (&self.env_sha256, &other.env_sha256) {
                (Some(ours), Some(theirs)) => ours == theirs,
                _ => self.config["env"] == other.config["env"],
            }
    }

    /// For each trial, a metric in each episode; `None` if there is no such metric.
    pub fn measures(&self, metric: &str) -> Option<(&Metric, Vec<Vec<Measure>>)> {
        let at = self.metrics.iter().position(|known| known.name == metric)?;
        let of = |trial: &Trial| trial.episodes.iter().map(|record| record.metrics[at]).collect();
        Some((&self.metrics[at], self.trials.iter().map(of).collect()))
    }

    /// A metric pooled over the episodes, for each trial that defines it.
    pub fn scores(&self, metric: &str) -> Vec<f64> {
        let Some((metric, trials)) = self.measures(metric) else { return Vec::new() };
        let pooled = trials.into_iter().map(|measures| metric.pool.over(measures));
        pooled.filter(|score| score.is_finite()).collect()
    }

    /// A metric in each episode, averaged over the trials that define it.
    pub fn by_episode(&self, metric: &str) -> Vec<f64> {
        let Some((_, trials)) = self.measures(metric) else { return Vec::new() };
        let mean = |at| Pool::Mean.over(trials.iter().map(|t: &Vec<_>| t[at]));
        (0..self.episode_set().2).map(mean).collect()
    }

    /// The first trial's record of the episode that the plots show.
    pub fn example_record(&self) -> Option<&EpisodeRecord> {
        self.trials[0].episodes.get(self.example.episode as usize)
    }

    fn is_whole(&self) -> bool {
        let fits = |record: &EpisodeRecord| {
            (record.metrics.len(), record.terms.len()) == (self.metrics.len(), self.terms.len())
        };
        let whole =
            |t: &Trial| t.episodes.len() == self.episode_set().2 && t.episodes.iter().all(fits);
        !self.trials.is_empty() && self.episode_set().2 > 0 && self.trials.iter().all(whole)
    }
}

impl Trial {
    pub fn seed(&self) -> Option<u64> {
        self.training.as_ref().map(|training| training.seed)
    }

    fn played_like(&self, other: &Self) -> bool {
        // In JSON, unlike in Rust, one undefined metric equals another.
        let json = |trial: &Self| serde_json::to_string(&trial.episodes).ok();
        json(self) == json(other)
    }
}
