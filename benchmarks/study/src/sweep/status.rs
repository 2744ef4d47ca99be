//! Where each run of a sweep stands, read from the run folders and Slurm's queue.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::slurm::{Place, Queue};
use super::{RunId, Sweep};
use crate::Failure;
use crate::ranking::{Ranking, Standing};

/// In the order in which they are listed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Finished,
    Failed,
    Running,
    /// Slurm will run it.
    Queued,
    /// Begun, and in nobody's hands.
    Stopped,
    Waiting,
    /// Slurm, which may have it, does not answer.
    Unknown,
}

impl State {
    pub const ALL: [Self; 7] = [
        Self::Finished,
        Self::Failed,
        Self::Running,
        Self::Queued,
        Self::Stopped,
        Self::Waiting,
        Self::Unknown,
    ];

    pub fn name(self) -> &'static str {
        ["finished", "failed", "running", "queued", "stopped", "waiting", "unknown"][self as usize]
    }
}

impl Serialize for State {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.name())
    }
}

#[derive(Serialize)]
pub struct Run {
    #[serde(flatten)]
    pub id: RunId,
    pub state: State,
    pub steps: u64,
    pub total_steps: u64,
    weights_sha256: Option<String>,
    pub job: Option<String>,
    error: Option<String>,
    #[serde(serialize_with = "lossy")]
    folder: PathBuf,
    #[serde(skip)]
    metrics: BTreeMap<String, f64>,
}

fn lossy<S: serde::Serializer>(path: &std::path::Path, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(&path.display())
}

/// A sweep at one moment.
pub struct SweepStatus<'a> {
    pub sweep: &'a Sweep,
    pub runs: Vec<Run>,
}

impl Sweep {
    /// Looks at every run. It needs no env, and changes nothing.
    pub fn status(&self) -> SweepStatus<'_> {
        let queue = Queue::of(self);
        let queue = queue.inspect_err(|error| tracing::warn!("the queue is unknown: {error}")).ok();
        let look = |id: RunId| {
            let (folder, score) = (self.run_folder(id), self.score(id));
            let place = queue.as_ref().and_then(|queue| queue.place(id));
            let job = match place {
                Some(Place::Running(task) | Place::Queued(Some(task)) | Place::Ended(task)) => {
                    Some(task.clone())
                }
                _ => None,
            };
            let killed = match (&queue, place) {
                (Some(queue), Some(Place::Ended(task))) => queue.failure(self, task),
                _ => None,
            };
            let state = match (&score, place) {
                (Some(score), _) if score.error.is_none() => State::Finished,
                (_, Some(Place::Running(_))) => State::Running,
                _ if folder.is_locked() => State::Running,
                (_, Some(Place::Queued(_))) => State::Queued,
                _ if killed.is_some() => State::Failed,
                (Some(_), _) => State::Failed,
                _ if queue.is_none() => State::Unknown,
                _ if folder.holds_run() => State::Stopped,
                _ => State::Waiting,
            };
            let (status, score) = (folder.status().unwrap_or_default(), score.unwrap_or_default());
            Run {
                id,
                state,
                steps: status.steps,
                total_steps: self.manifest.trials[id.trial - 1].steps,
                weights_sha256: status.weights_sha256.filter(|_| state == State::Finished),
                job: job
                    .filter(|_| matches!(state, State::Running | State::Queued | State::Failed)),
                error: killed.or(score.error).filter(|_| state == State::Failed),
                folder: folder.path().to_owned(),
                metrics: score.metrics,
            }
        };
        SweepStatus { sweep: self, runs: self.runs().map(look).collect() }
    }
}

impl SweepStatus<'_> {
    pub fn in_state(&self, state: State) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(move |run| run.state == state)
    }

    pub fn failures(&self) -> Vec<Failure> {
        let failure = |run: &Run| Some(Failure { run: run.id.label(), error: run.error.clone()? });
        self.runs.iter().filter_map(failure).collect()
    }

    pub fn ranking(&self) -> Ranking {
        let manifest = &self.sweep.manifest;
        let mut by_trial: BTreeMap<usize, Vec<&Run>> = BTreeMap::new();
        self.in_state(State::Finished)
            .for_each(|r| by_trial.entry(r.id.trial).or_default().push(r));
        let standing = |(trial, runs): (usize, Vec<&Run>)| Standing {
            trial,
            values: manifest.trials[trial - 1].values.clone(),
            seeds: runs.iter().map(|run| run.id.seed).collect(),
            scores: runs.iter().map(|run| run.metrics.clone()).collect(),
        };
        let ranking = Ranking {
            env: manifest.env.clone(),
            policy: manifest.policy.clone(),
            baseline: manifest.baseline,
            keys: manifest.keys.clone(),
            trials: manifest.trials.len(),
            seeds: manifest.seeds.len(),
            episodes: manifest.episodes,
            metric: manifest.metric.clone(),
            metrics: manifest.metrics.clone(),
            rewards_differ: manifest.rewards_differ,
            standings: by_trial.into_iter().map(standing).collect(),
        };
        ranking.sorted()
    }

    /// The keys `sweep` (the folder), `metric`, `counts` (of runs, by state), `runs` and `ranking`.
    pub fn json(&self) -> Map<String, Value> {
        let counts = State::ALL.map(|state| (state.name(), self.in_state(state).count()));
        let entries = [
            ("sweep", self.sweep.folder.to_string_lossy().into()),
            ("metric", json!(self.sweep.manifest.metric)),
            ("counts", counts.into_iter().collect()),
            ("runs", json!(self.runs)),
            ("ranking", self.ranking().json()),
        ];
        entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }
}
