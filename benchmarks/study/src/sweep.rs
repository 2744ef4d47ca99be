//! Searches over settings, judged on validation episodes.

mod manifest;
mod slurm;
mod space;
mod status;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use rlgrid_core::{Error, Registry, Result, Split, require};
use rlgrid_harness::internal::RunFolder;
use rlgrid_harness::{Plan, Player, Request, RunConfig, SavedPolicy};
use serde::{Deserialize, Serialize};

use self::manifest::{Draft, Manifest, settings_file, trial_folder};
pub use self::slurm::{Slurm, Submission};
pub use self::space::Space;
pub use self::status::{Run, State, SweepStatus};
use crate::files::{self, Format};
use crate::lineup::Lineup;
use crate::schedule::{self, Job};
use crate::text::count;
use crate::{Exam, Monitor, Results};

const MOST_RUNS: usize = 20_000;
/// How many of the best trials stand beside the baselines in the report.
const FINALISTS: usize = 4;

/// What a [`Sweep`] tries, and how it judges.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Search {
    /// Each is `KEY=` and then a list (`A,B,C`), steps (`LOW..HIGH:STEP`) or a distribution
    /// (`uniform:`, `log:`, `int:` or `log-int:`, then `LOW..HIGH`).
    pub vary: Vec<String>,
    /// Each is `KEY+KEY...=TOTAL`, and keeps only the combinations with that sum.
    pub sums: Vec<String>,
    /// How many trials to draw at random; by default, every combination is tried.
    pub samples: Option<u64>,
    /// How many consecutive seeds each trial trains with.
    pub seeds: u64,
    /// The metric that ranks. By default it is `validation_metric`, unless that is the return and
    /// the rewards differ: then it is the env's first metric.
    pub metric: Option<String>,
    /// How many validation episodes judge a run; by default, as many as the env suggests.
    pub episodes: Option<u64>,
}

impl Default for Search {
    fn default() -> Self {
        let (vary, sums) = Default::default();
        Self { vary, sums, samples: None, seeds: 3, metric: None, episodes: None }
    }
}

/// One run of a sweep, written `TRIAL/SEED`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RunId {
    trial: usize,
    seed: u64,
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.trial, self.seed)
    }
}

impl FromStr for RunId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text.split_once('/');
        let id =
            parts.and_then(|(t, s)| Some(Self { trial: t.parse().ok()?, seed: s.parse().ok()? }));
        id.ok_or_else(|| Error::input(format!("`{text}` is not TRIAL/SEED, like 1/0")))
    }
}

impl RunId {
    pub fn label(self) -> String {
        format!("trial {}, seed {}", self.trial, self.seed)
    }
}

/// How a run ended. It lies beside the run's folder, so that ranking needs no env.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Score {
    /// Pooled over the validation episodes; those that are undefined are left out.
    metrics: BTreeMap<String, f64>,
    error: Option<String>,
}

impl Score {
    const FORMAT: Format = Format { name: "rlg-score", version: 1 };
}

/// A folder of trials, each of which trains once for each seed.
///
/// Its runs are independent, so they give the same weights on local threads ([`train`](Self::train))
/// and on a cluster ([`submit`](Self::submit)).
pub struct Sweep {
    folder: PathBuf,
    manifest: Manifest,
}

impl Sweep {
    /// The name, in a sweep's folder, of the best trial's configuration file.
    pub const BEST: &str = "best.toml";

    /// Checks every trial of `search` over `request`, and writes them to `folder`: by default one
    /// under `runs/` that is named after them. A sweep that is there already may only grow.
    pub fn create(
        registry: &Registry,
        request: &Request,
        search: &Search,
        folder: Option<&Path>,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let draft = Draft::new(registry, request, search, monitor)?;
        let folder = folder.map_or_else(|| Path::new("runs").join(draft.folder_name()), Into::into);
        Ok(Self { manifest: draft.save(&folder)?, folder })
    }

    /// Opens the sweep in a folder.
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self { folder: folder.to_owned(), manifest: Manifest::read(folder)? })
    }

    /// Its folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The settings of its first trial, which name any plugins that it needs.
    pub fn request(&self) -> Result<Request> {
        Ok(Request::new().over(&self.settings(1)?))
    }

    /// The first seed that played no part in the ranking.
    pub fn unused_seed(&self) -> u64 {
        self.manifest.seeds.iter().max().map_or(0, |last| last.saturating_add(1))
    }

    /// Ranks by another metric, without changing the folder.
    pub fn rank_by(&mut self, metric: &str) -> Result<()> {
        self.manifest.check_metric(metric)?;
        metric.clone_into(&mut self.manifest.metric);
        Ok(())
    }

    /// Trains and judges every unfinished run on the threads of the surrounding `rayon` pool. A run
    /// that fails is noted in the [status](Self::status), and is tried again by the next call.
    pub fn train(&self, registry: &Registry, monitor: &dyn Monitor) -> Result<()> {
        let queued = slurm::Queue::or_empty(&self.folder).runs.len();
        require!(
            queued == 0,
            "Slurm still has {} of this sweep; see --status, and wait or cancel them",
            count(queued, "run")
        );
        let waiting = self.unfinished();
        let (all, folder) = (self.runs().count(), self.folder.display());
        match all - waiting.len() {
            0 => tracing::info!("training {} in {folder}", self.size()),
            done => tracing::info!("{done} of {} in {folder} are finished", count(all, "run")),
        }
        self.work(registry, &waiting, monitor).map(drop)
    }

    /// Trains and judges one run, and tells whether it is now finished.
    pub fn train_one(
        &self,
        registry: &Registry,
        run: RunId,
        monitor: &dyn Monitor,
    ) -> Result<bool> {
        require!(self.runs().any(|known| known == run), "the sweep has no {}", run.label());
        if !self.is_finished(run) {
            let steps = self.run_folder(run).status().map_or(0, |status| status.steps);
            tracing::info!("{}: training from step {steps}", run.label());
            self.work(registry, &[run], monitor)?.pop().map_or(Ok(()), Err)?;
        }
        Ok(self.is_finished(run))
    }

    /// Gives the errors of the runs that failed.
    fn work(
        &self,
        registry: &Registry,
        runs: &[RunId],
        monitor: &dyn Monitor,
    ) -> Result<Vec<Error>> {
        let Some(&first) = runs.first() else { return Ok(Vec::new()) };
        // What no run can do without, such as a plugin, is one error and not a failure of each.
        self.manifest.check_inputs()?;
        self.plan(registry, first)?;
        let job = |&run: &RunId| Job {
            label: run.label(),
            folder: self.run_folder(run),
            plan: Box::new(move || {
                // It holds the error of an earlier attempt, if it is there at all.
                let _ = std::fs::remove_file(self.score_file(run));
                self.plan(registry, run)
            }),
            afterwards: Some(Box::new(move |plan| self.judge(plan, run))),
        };
        let errors = schedule::train(&runs.iter().map(job).collect::<Vec<_>>(), monitor);
        for (&run, error) in runs.iter().zip(&errors) {
            // A run that another process has in hand has not failed.
            let ours = || !self.run_folder(run).is_locked() && !self.is_finished(run);
            if let Some(error) = error.as_ref().filter(|_| ours()) {
                self.write_score(
                    run,
                    &Score { error: Some(error.to_string()), ..Score::default() },
                )?;
            }
        }
        Ok(errors.into_iter().flatten().collect())
    }

    fn judge(&self, plan: &Plan, run: RunId) -> Result<()> {
        let player = Player::learned(plan, SavedPolicy::load(self.run_folder(run).path())?)?;
        let records = player.evaluate(Split::Validation, self.manifest.episodes)?;
        let pooled = plan.blueprint().spec().metrics.iter().enumerate().map(|(at, metric)| {
            (metric.name.clone(), metric.pool.over(records.iter().map(|r| r.metrics[at])))
        });
        let metrics = pooled.filter(|(_, value)| value.is_finite()).collect();
        self.write_score(run, &Score { metrics, error: None })
    }

    /// Ranks the runs that are finished, writes [`BEST`](Self::BEST), and plays the best trials beside
    /// the baselines on the validation episodes. It is `None` if the monitor stopped it.
    pub fn conclude(&self, registry: &Registry, monitor: &dyn Monitor) -> Result<Option<Results>> {
        let status = self.status();
        let (ranking, failures) = (status.ranking(), status.failures());
        let Some(best) = ranking.standings.first() else {
            return Err(Error::failure(match failures.first() {
                Some(first) => {
                    format!("no run has finished; {} failed: {}", first.run, first.error)
                }
                None => "no run has finished yet".to_owned(),
            }));
        };
        files::write(&self.folder.join(Self::BEST), self.settings(best.trial)?.to_toml()?)?;

        let episodes = Some(self.manifest.episodes);
        let mut lineup =
            Lineup::new(registry, Exam { split: Split::Validation, episodes, ..Exam::default() });
        lineup.failures = failures;
        for standing in ranking.standings.iter().take(FINALISTS) {
            let trial = standing.trial;
            let plan = self.plan(registry, RunId { trial, seed: standing.seeds[0] })?;
            if trial == best.trial {
                lineup.add_baselines(plan.blueprint())?;
            }
            for &seed in &standing.seeds {
                let folder = self.run_folder(RunId { trial, seed });
                lineup.add_run(&plan, &folder, Some(format!("trial {trial}")))?;
            }
        }
        Ok(lineup.play(monitor)?.map(|mut results| {
            results.origins.clone_from(&self.manifest.origins);
            results.rankings.push(ranking);
            results
        }))
    }

    /// Seed by seed, so that a sweep which is cut short has seen every trial.
    fn runs(&self) -> impl Iterator<Item = RunId> {
        let trials =
            |&seed| (1..=self.manifest.trials.len()).map(move |trial| RunId { trial, seed });
        self.manifest.seeds.iter().flat_map(trials)
    }

    fn unfinished(&self) -> Vec<RunId> {
        self.runs().filter(|&run| !self.is_finished(run)).collect()
    }

    pub fn size(&self) -> String {
        let Manifest { trials, seeds, .. } = &self.manifest;
        format!("{} × {}", count(trials.len(), "trial"), count(seeds.len(), "seed"))
    }

    fn settings(&self, trial: usize) -> Result<RunConfig> {
        RunConfig::read(&settings_file(&self.folder, trial))
    }

    fn plan(&self, registry: &Registry, run: RunId) -> Result<Plan> {
        Request::new().over(&self.settings(run.trial)?).with("seed", run.seed).plan(registry)
    }

    fn run_folder(&self, run: RunId) -> RunFolder {
        RunFolder::new(trial_folder(&self.folder, run.trial).join(format!("seed-{}", run.seed)))
    }

    fn score_file(&self, run: RunId) -> PathBuf {
        self.run_folder(run).path().with_added_extension("json")
    }

    /// One that cannot be read, or whose run was deleted, is made again.
    fn score(&self, run: RunId) -> Option<Score> {
        let score: Score = Score::FORMAT.read(&self.score_file(run)).ok()?;
        (score.error.is_some() || self.run_folder(run).holds_run()).then_some(score)
    }

    fn write_score(&self, run: RunId, score: &Score) -> Result<()> {
        files::write(&self.score_file(run), format!("{:#}\n", Score::FORMAT.encode(score)))
    }

    fn is_finished(&self, run: RunId) -> bool {
        self.score(run).is_some_and(|score| score.error.is_none())
    }
}
