//! Where each run of a sweep stands, read from the run folders and Slurm's queue.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::slurm::Queue;
use super::{RunId, Sweep};
use crate::Failure;
use crate::ranking::{Ranking, Standing};
use crate::table::{Cell, Table, Terminal};
use crate::text::{Digits, count, one_line};

const MOST_LISTED: usize = 20;

/// In the order in which they are listed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Finished,
    Failed,
    Running,
    /// Slurm will run it.
    Queued,
    /// Begun, and in nobody's hands.
    Stopped,
    Waiting,
}

impl State {
    const ALL: [Self; 6] =
        [Self::Finished, Self::Failed, Self::Running, Self::Queued, Self::Stopped, Self::Waiting];

    fn name(self) -> &'static str {
        ["finished", "failed", "running", "queued", "stopped", "waiting"][self as usize]
    }
}

impl Serialize for State {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.name())
    }
}

#[derive(Serialize)]
struct Run {
    #[serde(flatten)]
    id: RunId,
    state: State,
    steps: u64,
    total_steps: u64,
    weights_sha256: Option<String>,
    job: Option<String>,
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
    sweep: &'a Sweep,
    runs: Vec<Run>,
}

impl Sweep {
    /// Looks at every run. It needs no env, and changes nothing.
    pub fn status(&self) -> SweepStatus<'_> {
        let queue = Queue::or_empty(&self.folder);
        let look = |id: RunId| {
            let (folder, score, task) = (self.run_folder(id), self.score(id), queue.runs.get(&id));
            let state = match (&score, task) {
                (Some(score), _) if score.error.is_none() => State::Finished,
                (_, Some(task)) if task.running => State::Running,
                _ if folder.is_locked() => State::Running,
                (_, Some(_)) => State::Queued,
                (Some(_), None) => State::Failed,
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
                job: task.map(|task| task.name.clone()),
                error: score.error.filter(|_| state == State::Failed),
                folder: folder.path().to_owned(),
                metrics: score.metrics,
            }
        };
        SweepStatus { sweep: self, runs: self.runs().map(look).collect() }
    }
}

impl SweepStatus<'_> {
    fn in_state(&self, state: State) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(move |run| run.state == state)
    }

    pub(super) fn failures(&self) -> Vec<Failure> {
        let failure = |run: &Run| Some(Failure { run: run.id.label(), error: run.error.clone()? });
        self.runs.iter().filter_map(failure).collect()
    }

    pub(super) fn ranking(&self) -> Ranking {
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

    /// The counts, the runs that are under way or need attention, and the ranking so far.
    pub fn text(&self, terminal: Terminal) -> String {
        let counts = State::ALL.map(|state| (self.in_state(state).count(), state.name()));
        let counts =
            counts.iter().filter(|c| c.0 > 0).map(|(runs, state)| format!("{runs} {state}"));
        let mut text = format!(
            "{}: {}\n{}\n",
            terminal.bold(&self.sweep.folder.to_string_lossy()),
            self.sweep.size(),
            counts.collect::<Vec<_>>().join(", ")
        );
        let begun = |run: &&Run| run.state == State::Running || run.steps > 0;
        let mut listed: Vec<_> = self.runs.iter().filter(begun).collect();
        listed.retain(|run| run.state > State::Failed);
        listed.sort_by_key(|run| run.state);
        if !listed.is_empty() {
            let header = [Cell::text("run"), Cell::text("state")].into_iter();
            let header = header.chain(["steps", "done"].map(Cell::figure)).collect();
            let rows = listed.iter().take(MOST_LISTED).map(|run| run.row()).collect();
            text += &format!("\n{}", Table { header, rows, divider: None }.terminal(terminal));
        }
        let failures = self.failures();
        for (at, Failure { run, error }) in failures.iter().take(MOST_LISTED).enumerate() {
            text += if at == 0 { "\n" } else { "" };
            text += &format!("{run} failed: {}\n", one_line(error));
        }
        let hidden = [listed.len(), failures.len()].map(|all| all.saturating_sub(MOST_LISTED));
        if hidden != [0, 0] {
            text += &format!("--json lists {}.\n", count(hidden[0] + hidden[1], "more run"));
        }
        let ranking = self.ranking();
        if !ranking.standings.is_empty() {
            text += &format!("\n{}", ranking.terminal(terminal));
        }
        text
    }
}

impl Run {
    fn row(&self) -> Vec<Cell> {
        let job = self.job.as_ref().map(|job| format!("job {job}")).unwrap_or_default();
        let percent = (100 * u128::from(self.steps) / u128::from(self.total_steps.max(1))).min(100);
        vec![
            Cell::text(self.id.label()),
            Cell { aside: job, ..Cell::text(self.state.name()) },
            Cell::number(self.steps as f64, None, Digits::Fixed(0)),
            Cell::figure(format!("{percent}%")),
        ]
    }
}
