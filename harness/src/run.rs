//! Starting, resuming and branching a run.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};
use std::{fs, io};

use rlgrid_core::{Agent, Error, ErrorKind, Registry, Result};
use serde::Serialize;

use crate::checkpoint::Checkpoint;
use crate::folder::{RunFolder, RunState, RunStatus, check_plugins};
use crate::lock::FolderLock;
use crate::resume::{self, Resumption};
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
    Team {
        members: Vec<(Agent, Plan)>,
        allow_changed_inputs: bool,
    },
    /// The run is finished, and nothing in its folder is to be touched.
    None(Box<RunStatus>),
}

impl Work {
    fn start(plan: &Plan, allow_changed_inputs: bool) -> Result<Self> {
        if plan.config.steps.0 == Some(0) {
            plan.learns_within(0)?;
        }
        let members = team::members(plan)?;
        if members.is_empty() {
            return Ok(Self::One(Box::new(Trainer::start(plan)?)));
        }
        plan.check()?;
        Ok(Self::Team { members, allow_changed_inputs })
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
        Self::settle(plan, Work::start(plan, false)?, RunFolder::new(folder))
    }

    /// Starts a run in a new folder inside `parent`, named after its env, algorithm and seed.
    #[doc(hidden)]
    pub fn create_under(plan: &Plan, parent: &Path) -> Result<Self> {
        let work = Work::start(plan, false)?;
        fs::create_dir_all(parent).map_err(|error| Error::writing(parent, error))?;
        let stem =
            format!("{}-{}-{}", plan.config.env.name(), plan.config.algo.name(), plan.config.seed);
        let (mut path, mut taken) = (parent.join(&stem), 1);
        while let Err(error) = fs::create_dir(&path) {
            if error.kind() != io::ErrorKind::AlreadyExists {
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

    /// Continues a run from its last sound checkpoint, or from the start if it has saved nothing.
    /// `changes` may extend it or alter its upkeep, but not what or how it learns. It is refused if
    /// a file or plugin has changed, unless `changes` sets `allow_changed_inputs`.
    pub fn resume(registry: &Registry, folder: &Path, changes: &Request) -> Result<Self> {
        let folder = RunFolder::new(folder);
        let stored = folder.config()?;
        check_plugins(registry, &folder.status_if_any()?.unwrap_or_default().plugins)?;
        let plan = changes.clone().over(&stored).plan(registry)?;
        let run = Self::open_allowing(&plan, folder, changes.allows_changed_inputs()?)?;
        if matches!(run.work, Work::None(_)) && plan.blueprint.spec().env.agents.is_empty() {
            resume::require_checkpoint(&run.folder)?;
        }
        Ok(run)
    }

    /// Continues the run of this plan in `folder`, or starts it if there is none yet.
    #[doc(hidden)]
    pub fn open(plan: &Plan, folder: &Path) -> Result<Self> {
        Self::open_allowing(plan, RunFolder::new(folder), false)
    }

    pub(crate) fn open_allowing(
        plan: &Plan,
        folder: RunFolder,
        allow_changed_inputs: bool,
    ) -> Result<Self> {
        if !folder.holds_run() {
            return Self::create(plan, folder.path());
        }
        let lock = folder.lock()?;
        let work = match resume::prepare(plan, &folder, allow_changed_inputs)? {
            Resumption::Finished(status) => Work::None(status),
            Resumption::FromCheckpoint(trainer) => Work::One(trainer),
            Resumption::FromStart => Work::start(plan, allow_changed_inputs)?,
        };
        if !matches!(work, Work::None(_)) {
            folder.write_config(&plan.config)?;
        }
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
        let checkpoint = Checkpoint::load(&file)?;
        check_plugins(registry, &checkpoint.policy.header.plugins)?;
        let plan = changes.clone().over(checkpoint.policy.config()).plan(registry)?;
        let trainer = resume::branch(&plan, checkpoint, changes.allows_changed_inputs()?);
        let trainer = trainer.map_err(|error| error.context(file.display()))?;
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
        let (plan, folder) = (&self.plan, &self.folder);
        let mut status = RunStatus {
            plugins: plan.origins(),
            inputs: plan.identity()?.hashes(),
            backend: plan.config.backend.clone(),
            device: if let Work::One(trainer) = &self.work { trainer.device() } else { None },
            ..RunStatus::default()
        };
        let mut written: Option<Instant> = None;
        let mut note = |progress: &Progress| {
            report(progress);
            (status.steps, status.seconds) = (progress.steps, progress.seconds);
            if written.is_some_and(|at| at.elapsed() < STATUS_PERIOD) {
                return Ok(());
            }
            written = Some(Instant::now());
            folder.write_status(&status)
        };
        let trained = match &mut self.work {
            Work::One(trainer) => {
                note(&trainer.progress(None)).and_then(|()| trainer.train(folder, stop, &mut note))
            }
            Work::Team { members, allow_changed_inputs } => {
                team::train(plan, members, folder, *allow_changed_inputs, stop, &mut note)
            }
            Work::None(status) => {
                let (steps, seconds) = (status.steps, status.seconds);
                report(&Progress { steps, total: Some(steps), seconds, mean_return: None });
                return Trained::of(status, folder);
            }
        };
        match trained.and_then(|done| done.0.save(&folder.policy_file()).map(|()| done)) {
            Ok((policy, finished)) => {
                status.state = if finished { RunState::Finished } else { RunState::Interrupted };
                status.weights_sha256 = Some(policy.weights_sha256());
                status.caveats = policy.caveats().to_vec();
                folder.write_status(&status)?;
                Trained::of(&status, folder)
            }
            // Its status is left as that of a killed run, whose last checkpoint stands.
            Err(error) if error.kind() == ErrorKind::Interrupted => Err(Error::new(
                error.kind(),
                "interrupted while the env was between decisions; the last checkpoint stands",
            )),
            Err(error) => {
                (status.state, status.error) = (RunState::Failed, Some(error.to_string()));
                // If the disk is the trouble, the first error is the one to tell.
                let _ = folder.write_status(&status);
                Err(error)
            }
        }
    }
}

impl Trained {
    fn of(status: &RunStatus, folder: &RunFolder) -> Result<Self> {
        let &RunStatus { steps, seconds, .. } = status;
        Ok(Self {
            steps,
            seconds,
            steps_per_second: if seconds > 0.0 { steps as f64 / seconds } else { 0.0 },
            weights_sha256: status.weights_sha256.clone().unwrap_or_default(),
            policy: folder.policy()?,
            run: folder.path().to_owned(),
            finished: status.state == RunState::Finished,
        })
    }
}
