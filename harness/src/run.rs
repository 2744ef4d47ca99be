//! Starting, resuming and branching a run.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use rlgrid_core::{Agent, Error, Registry, Result};
use serde::Serialize;

use crate::checkpoint::Checkpoint;
use crate::folder::{RunFolder, RunState, RunStatus, check_plugins};
use crate::lock::FolderLock;
use crate::trainer::Trainer;
use crate::{Plan, Request, team};

const STATUS_PERIOD: Duration = Duration::from_secs(5);

/// How far training has come. It is reported about ten times a second.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// Decisions taken.
    pub steps: u64,
    /// Where the run ends, if it does.
    pub total: Option<u64>,
    /// The wall time of training so far.
    pub seconds: f64,
    /// The mean raw return of the last 100 episodes.
    pub mean_return: Option<f64>,
}

/// What training left behind.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Trained {
    /// Decisions taken, from the run's very start.
    pub steps: u64,
    /// The wall time of training them.
    pub seconds: f64,
    /// Their ratio.
    pub steps_per_second: f64,
    /// The hash of the final weights alone.
    pub weights_sha256: String,
    /// The policy file to use: the best if the run validates, else the final one.
    pub policy: PathBuf,
    /// The run's folder.
    pub run: PathBuf,
    /// Whether it reached its last step, rather than being stopped.
    pub finished: bool,
}

enum Work {
    One(Box<Trainer>),
    Team(Vec<(Agent, Plan)>),
}

impl Work {
    fn start(plan: &Plan) -> Result<Self> {
        let members = team::members(plan)?;
        if members.is_empty() {
            return Ok(Self::One(Box::new(Trainer::start(plan)?)));
        }
        plan.check()?;
        Ok(Self::Team(members))
    }
}

/// A run that is ready to train. While it lives, no other process can train in its folder.
pub struct Run {
    plan: Plan,
    folder: RunFolder,
    work: Work,
    _lock: FolderLock,
}

impl Run {
    /// Starts a run in a folder that is empty or not there. Nothing is written if the settings
    /// cannot work.
    pub fn create(plan: &Plan, folder: &Path) -> Result<Self> {
        Self::settle(plan, Work::start(plan)?, RunFolder::new(folder))
    }

    /// Starts a run in a new folder inside `parent`, named after its env, algorithm and seed.
    #[doc(hidden)]
    pub fn create_under(plan: &Plan, parent: &Path) -> Result<Self> {
        let work = Work::start(plan)?;
        fs::create_dir_all(parent).map_err(|error| Error::writing(parent, error))?;
        let stem =
            format!("{}-{}-{}", plan.config.env.name(), plan.config.algo.name(), plan.config.seed);
        let (mut path, mut taken) = (parent.join(&stem), 1);
        while let Err(error) = fs::create_dir(&path) {
            if error.kind() != ErrorKind::AlreadyExists {
                return Err(Error::writing(&path, error));
            }
            taken += 1;
            path = parent.join(format!("{stem}.{taken}"));
        }
        Self::settle(plan, work, RunFolder::new(path))
    }

    fn settle(plan: &Plan, work: Work, folder: RunFolder) -> Result<Self> {
        let lock = folder.claim()?;
        folder.write_config(&plan.config)?;
        Ok(Self { plan: plan.clone(), folder, work, _lock: lock })
    }

    /// Continues a run from its last sound checkpoint, or from the start if it has none. `changes`
    /// may extend it or alter its upkeep, but not what or how it learns.
    pub fn resume(registry: &Registry, folder: &Path, changes: &Request) -> Result<Self> {
        let folder = RunFolder::new(folder);
        let stored = folder.config()?;
        check_plugins(registry, &folder.status().map(|status| status.plugins).unwrap_or_default())?;
        Self::reopen(&changes.clone().over(&stored).plan(registry)?, folder)
    }

    /// Continues the run of this plan in `folder`, or starts it if there is none yet.
    #[doc(hidden)]
    pub fn open(plan: &Plan, folder: &Path) -> Result<Self> {
        let folder = RunFolder::new(folder);
        if !folder.holds_run() {
            return Self::create(plan, folder.path());
        }
        check_plugins(
            &plan.registry,
            &folder.status().map(|status| status.plugins).unwrap_or_default(),
        )?;
        Self::reopen(plan, folder)
    }

    fn reopen(plan: &Plan, folder: RunFolder) -> Result<Self> {
        let lock = folder.lock()?;
        let stored = folder.config()?;
        let latest = Checkpoint::latest(&folder)?;
        // The checkpoint is asked too, in case config.toml was edited.
        let earlier = [Some(&stored), latest.as_ref().map(|checkpoint| checkpoint.policy.config())];
        let as_stored = Request::new().over(&stored).with("steps", plan.config.steps);
        let conflict =
            earlier.into_iter().flatten().find_map(|config| config.first_conflict(&plan.config));
        let conflict = match conflict {
            // A setting that was unset shows only from the other side.
            None if stored.to_table() != plan.config.to_table() => {
                plan.config.first_conflict(&as_stored.plan(&plan.registry)?.config)
            }
            conflict => conflict,
        };
        if let Some(key) = conflict {
            return Err(Error::input(format!(
                "the run in {} has another `{key}`; to change that, branch with --resume CHECKPOINT --out DIR",
                folder.path().display()
            )));
        }
        let work = match latest {
            Some(checkpoint) => Work::One(Box::new(Trainer::restore(plan, checkpoint.state)?)),
            None => Work::start(plan)?,
        };
        folder.write_config(&plan.config)?;
        Ok(Self { plan: plan.clone(), folder, work, _lock: lock })
    }

    /// Starts a new run in `folder` from a checkpoint file, or from a run's last one. `changes` may
    /// alter any setting that leaves the saved state's shape alone.
    pub fn branch(
        registry: &Registry,
        source: &Path,
        folder: &Path,
        changes: &Request,
    ) -> Result<Self> {
        let latest =
            source.is_dir().then(|| crate::checkpoint::list(&RunFolder::new(source)).pop());
        let file = latest.unwrap_or(Some(source.to_owned()));
        let file =
            file.ok_or_else(|| Error::input(format!("{} holds no checkpoint", source.display())))?;
        let Checkpoint { policy, state } = Checkpoint::load(&file)?;
        check_plugins(registry, &policy.header.plugins)?;
        let plan = changes.clone().over(policy.config()).plan(registry)?;
        let trainer =
            Trainer::restore(&plan, state).map_err(|error| error.context(file.display()))?;
        let mut run = Self::settle(&plan, Work::One(Box::new(trainer)), RunFolder::new(folder))?;
        if let Work::One(trainer) = &mut run.work {
            trainer.branch_into(&run.folder)?;
        }
        Ok(run)
    }

    /// What it trains.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Where it trains.
    #[doc(hidden)]
    pub fn folder(&self) -> &RunFolder {
        &self.folder
    }

    /// Trains to the last step, or until `stop` is set; either way it saves. It takes its threads
    /// from the surrounding `rayon` pool, and is quickest when called on one of them.
    pub fn train(self, stop: &AtomicBool, mut report: impl FnMut(&Progress)) -> Result<Trained> {
        self.train_reporting(stop, &mut report)
    }

    pub(crate) fn train_reporting(
        mut self,
        stop: &AtomicBool,
        report: &mut dyn FnMut(&Progress),
    ) -> Result<Trained> {
        let folder = &self.folder;
        let mut status = RunStatus { plugins: self.plan.origins(), ..RunStatus::default() };
        let mut last = match &self.work {
            Work::One(trainer) => trainer.progress(None),
            Work::Team(_) => Progress::default(),
        };
        let mut written: Option<Instant> = None;
        let mut note = |progress: &Progress| {
            last = *progress;
            report(progress);
            (status.steps, status.seconds) = (progress.steps, progress.seconds);
            if written.is_some_and(|at| at.elapsed() < STATUS_PERIOD) {
                return Ok(());
            }
            written = Some(Instant::now());
            folder.write_status(&status)
        };
        let policy = match &mut self.work {
            Work::One(trainer) => note(&trainer.progress(None))
                .and_then(|()| trainer.train(folder, stop, &mut note))
                .and_then(|policy| {
                    policy.save(&folder.policy_file()).map(|()| policy.weights_sha256())
                }),
            Work::Team(members) => team::train(&self.plan, members, folder, stop, &mut note),
        };
        let weights_sha256 = match policy {
            Ok(hash) => hash,
            Err(error) => {
                (status.state, status.error) = (RunState::Failed, Some(error.to_string()));
                // If the disk is the trouble, the first error is the one to tell.
                let _ = folder.write_status(&status);
                return Err(error);
            }
        };
        let finished = last.total.is_some_and(|total| last.steps >= total);
        status.state = if finished { RunState::Finished } else { RunState::Interrupted };
        status.weights_sha256 = Some(weights_sha256.clone());
        folder.write_status(&status)?;
        Ok(Trained {
            steps: last.steps,
            seconds: last.seconds,
            steps_per_second: if last.seconds > 0.0 {
                last.steps as f64 / last.seconds
            } else {
                0.0
            },
            weights_sha256,
            policy: folder.policy()?,
            run: folder.path().to_owned(),
            finished,
        })
    }
}
