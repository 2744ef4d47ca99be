//! Searches over settings, judged on validation episodes.

mod manifest;
mod slurm;
mod space;
mod status;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use rayon::prelude::*;
use rlgrid_core::{Blueprint, Error, ErrorKind, Registry, Result, Split, require};
use rlgrid_harness::internal::{FolderLock, Identity, RunFolder, read_table, write_table};
use rlgrid_harness::{Plan, Player, Request, RunConfig, SavedPolicy};
use serde::{Deserialize, Serialize};

use self::manifest::{Draft, Manifest, settings_file, trial_folder};
pub use self::slurm::{Slurm, SlurmOptions, Submission};
pub use self::space::Space;
pub use self::status::{Run, State, SweepStatus};
use crate::evaluation::{Evaluation, Role};
use crate::files::Format;
use crate::schedule::{self, Job};
use crate::text::count;
use crate::{Exam, Monitor, Results};

const MAX_RUNS: usize = 20_000;
/// How many of the best trials stand beside the baselines in the report.
const FINALISTS: usize = 4;
/// How many do if each has an env of its own, beside the baselines on that env.
const MAX_ENV_VARIANTS: usize = 32;

/// What a [`Sweep`] tries, and how it judges.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Search {
    /// The baseline whose settings vary, in place of an algorithm.
    pub baseline: Option<String>,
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
        Self { baseline: None, vary, sums, samples: None, seeds: 3, metric: None, episodes: None }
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
    lock: Option<FolderLock>,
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
        let (manifest, lock) = draft.save(registry, &folder)?;
        Ok(Self { manifest, folder, lock: Some(lock) })
    }

    /// Opens the sweep in a folder.
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self { folder: folder.to_owned(), manifest: Manifest::read(folder)?, lock: None })
    }

    /// Whether a folder holds a sweep.
    pub fn is_in(folder: &Path) -> bool {
        folder.join(Manifest::FILE).is_file()
    }

    /// Keeps other processes from training or reporting the whole sweep, until it is dropped or
    /// [released](Self::release). One that was just created is claimed already.
    pub fn claim(&mut self) -> Result<()> {
        if self.lock.is_none() {
            self.lock = Some(FolderLock::take(&self.folder)?);
        }
        Ok(())
    }

    /// Lets others in again.
    pub fn release(&mut self) {
        self.lock = None;
    }

    /// The baseline whose settings vary, if it is not an algorithm's that do.
    pub fn baseline(&self) -> Option<&str> {
        self.manifest.baseline.then_some(&self.manifest.policy)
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

    /// Refuses at once what every run would: a plugin that is not loaded, or a file that has changed.
    pub fn check_inputs(&self, registry: &Registry) -> Result<()> {
        self.task(registry, 1).map(drop)
    }

    /// Trains and judges every unfinished run on the threads of the surrounding `rayon` pool. A run
    /// that fails is noted in the [status](Self::status), and is tried again by the next call.
    pub fn train(&self, registry: &Registry, monitor: &dyn Monitor) -> Result<()> {
        self.require_nothing_queued()?;
        let waiting = self.unfinished();
        let (all, folder) = (self.runs().count(), self.folder.display());
        match all - waiting.len() {
            0 => tracing::info!("training {} in {folder}", self.size()),
            done => tracing::info!("{done} of {} in {folder} are finished", count(all, "run")),
        }
        self.work(registry, &waiting, monitor).map(drop)
    }

    /// Trains and judges one run, and tells whether it is now finished.
    fn train_one(&self, registry: &Registry, run: RunId, monitor: &dyn Monitor) -> Result<bool> {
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
        if self.manifest.baseline {
            self.baseline_player(registry, first.trial)?;
            let counted = monitor.counting("trials", runs.len() as u64);
            let judge = |&run: &RunId| {
                let player = self.baseline_player(registry, run.trial);
                let judged = player.and_then(|player| self.judge(&player, run, monitor));
                counted();
                judged.err().filter(|error| error.kind() != ErrorKind::Interrupted)
            };
            return self.note_failures(runs, runs.par_iter().map(judge).collect());
        }
        self.plan(registry, first)?;
        let job = |&run: &RunId| Job {
            label: run.label(),
            folder: self.run_folder(run),
            plan: Box::new(move || {
                // It holds the error of an earlier attempt, if it is there at all.
                let _ = std::fs::remove_file(self.score_file(run));
                self.plan(registry, run)
            }),
            afterwards: Some(Box::new(move |plan| {
                let saved = SavedPolicy::load(self.run_folder(run).path())?;
                self.judge(&Player::learned(plan, saved)?, run, monitor)
            })),
        };
        self.note_failures(
            runs,
            schedule::train(&runs.iter().map(job).collect::<Vec<_>>(), monitor),
        )
    }

    fn note_failures(&self, runs: &[RunId], errors: Vec<Option<Error>>) -> Result<Vec<Error>> {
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

    fn judge(&self, player: &Player, run: RunId, monitor: &dyn Monitor) -> Result<()> {
        let played =
            player.play(Split::Validation, self.manifest.episodes, monitor.stop(), || {})?;
        let records: Vec<_> = played.into_iter().map(|played| played.record).collect();
        let pooled = player.blueprint().spec().pooled(&records);
        let pooled = pooled.map(|(metric, value)| (metric.name.clone(), value));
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
        write_table(
            &self.folder.join(Self::BEST),
            read_table(&settings_file(&self.folder, best.trial))?,
        )?;

        let episodes = Some(self.manifest.episodes);
        let mut evaluation = Evaluation::new(
            registry,
            Exam { split: Split::Validation, episodes, ..Exam::default() },
        );
        evaluation.failures = failures;
        let mut envs = Vec::new();
        let env_varies =
            self.manifest.keys.iter().any(|key| key.starts_with("env.") || key == "env");
        let candidates =
            ranking.standings.iter().take(if env_varies { MAX_ENV_VARIANTS } else { FINALISTS });
        for (rank, standing) in candidates.enumerate() {
            let (trial, task) = (standing.trial, self.task(registry, standing.trial)?);
            let env = Identity::of_task(registry, &task)?.env_sha256(&task);
            let is_new_env = !envs.contains(&env);
            if rank >= FINALISTS && !is_new_env {
                continue;
            }
            let role = Role { variant: Some(format!("trial {trial}")), ..Role::default() };
            if let Some(name) = self.baseline() {
                // The swept baseline stands beside the others, and not beside a tuned copy of itself.
                for other in Player::baselines(&task)
                    .into_iter()
                    .filter(|other| is_new_env && *other != name)
                {
                    evaluation.add_baseline(
                        Player::baseline(&task, other)?,
                        &Role::default(),
                        Some(&task),
                    )?;
                }
                evaluation.add_baseline(Player::baseline(&task, name)?, &role, None)?;
            } else {
                if is_new_env || env_varies && !self.manifest.rewards_differ {
                    evaluation.add_baselines(&task)?;
                }
                let plan = self.plan(registry, RunId { trial, seed: standing.seeds[0] })?;
                for &seed in &standing.seeds {
                    evaluation.add_run(&plan, &self.run_folder(RunId { trial, seed }), &role)?;
                }
            }
            envs.push(env);
        }
        Ok(evaluation.play(monitor)?.map(|mut results| {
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
        if self.manifest.baseline {
            return count(trials.len(), "trial");
        }
        format!("{} × {}", count(trials.len(), "trial"), count(seeds.len(), "seed"))
    }

    fn settings(&self, trial: usize) -> Result<RunConfig> {
        RunConfig::read(&settings_file(&self.folder, trial))
    }

    fn plan(&self, registry: &Registry, run: RunId) -> Result<Plan> {
        let request = Request::new().over(&self.settings(run.trial)?).with("seed", run.seed);
        let plan = request.plan(registry)?;
        self.manifest.check_inputs(run.trial, plan.identity()?)?;
        Ok(plan)
    }

    fn task(&self, registry: &Registry, trial: usize) -> Result<Blueprint> {
        if !self.manifest.baseline {
            let run = RunId { trial, seed: self.manifest.seeds[0] };
            return Ok(self.plan(registry, run)?.blueprint().clone());
        }
        let task = Request::new().over(&self.settings(trial)?).blueprint(registry)?;
        self.manifest.check_inputs(trial, &Identity::of_task(registry, &task)?)?;
        Ok(task)
    }

    fn baseline_player(&self, registry: &Registry, trial: usize) -> Result<Player> {
        Player::baseline(&self.task(registry, trial)?, &self.manifest.policy)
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
        let stands = self.manifest.baseline || self.run_folder(run).holds_run();
        (score.error.is_some() || stands).then_some(score)
    }

    fn write_score(&self, run: RunId, score: &Score) -> Result<()> {
        Score::FORMAT.write(&self.score_file(run), score)
    }

    fn is_finished(&self, run: RunId) -> bool {
        self.score(run).is_some_and(|score| score.error.is_none())
    }
}
