//! The training loop of one learner, with its logs, validations and checkpoints.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rlgrid_core::{
    Algorithm, Archive, Better, Budget, Error, ErrorKind, Result, Scalars, Split, Tensor, VecEnv,
    require,
};
use serde::{Deserialize, Serialize};

use crate::checkpoint::Checkpoint;
use crate::folder::RunFolder;
use crate::logger::{Logger, LoggerState};
use crate::provenance::Provenance;
use crate::{Interval, Plan, Player, Progress, SavedPolicy};

const PROGRESS_PERIOD: Duration = Duration::from_millis(100);

/// The loop's own part of a checkpoint.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Counters {
    iterations: u64,
    seconds: f64,
    #[serde(rename = "journal")]
    logger: LoggerState,
    best: Option<Best>,
    /// Whether the last iteration has no row of progress yet.
    unlogged: bool,
    validation: Validation,
}

/// Where the weights of the last iteration stand with validation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Validation {
    #[default]
    NotDue,
    /// It is owed, since a stop may cut it short.
    Due,
    Done,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Best {
    /// The validation metric, negated if lower is better.
    merit: f64,
    /// By how much it passed the algorithm's limits, each as a share of that limit.
    #[serde(default)]
    excess: f64,
    steps: u64,
}

pub(crate) struct Trainer {
    plan: Plan,
    algorithm: Box<dyn Algorithm>,
    envs: VecEnv,
    counters: Counters,
    best_weights: Archive,
    scalars: Scalars,
    pub provenance: Provenance,
}

impl Trainer {
    pub fn start(plan: &Plan) -> Result<Self> {
        let mut trainer = Self::untrained(plan)?;
        if let Some(path) = &plan.config.init_from {
            let source = SavedPolicy::load(path)?;
            let in_source =
                |error: Error| error.context(format!("cannot start from {}", path.display()));
            let (theirs, ours) = (source.config().algo.name(), plan.config.algo.name());
            if theirs != ours {
                return Err(in_source(Error::input(format!(
                    "it was trained by `{theirs}`, not `{ours}`"
                ))));
            }
            source.check_fit(plan.blueprint.spec()).map_err(in_source)?;
            trainer.provenance.inherit(&source, plan)?;
            trainer.algorithm.init_from(source.weights).map_err(in_source)?;
        }
        Ok(trainer)
    }

    fn untrained(plan: &Plan) -> Result<Self> {
        let Plan { config, blueprint, algorithm: settings, .. } = plan;
        let (n_envs, gamma) = (settings.n_envs(), settings.gamma());
        Ok(Self {
            plan: plan.clone(),
            algorithm: plan.learner()?,
            envs: VecEnv::new(blueprint, n_envs, config.seed, gamma, config.max_env_failures)?,
            counters: Counters::default(),
            best_weights: Archive::new(),
            scalars: Scalars::default(),
            provenance: Provenance::of(plan)?,
        })
    }

    pub fn restore(plan: &Plan, Checkpoint { policy, mut state }: Checkpoint) -> Result<Self> {
        policy.check_action_basis(&plan.blueprint.spec().env)?;
        let mut trainer = Self::untrained(plan)?;
        trainer.provenance.inherit(&policy, plan)?;
        trainer.algorithm.restore(state.take("learner"))?;
        if !trainer.envs.restore(state.take("envs"))? {
            tracing::warn!(
                "the env, observer or reward cannot save its state, so this resume is not exact: episodes start afresh"
            );
            trainer.algorithm.envs_restarted();
            trainer.provenance.note(
                "It was resumed without the state of its env, observer or reward, so it differs from an unbroken run.".to_owned(),
            );
        }
        (trainer.counters, trainer.best_weights) = (state.get("run")?, state.take("best"));
        Ok(trainer)
    }

    /// Forgets the best policy so far, which was chosen on other terms than those that hold now.
    pub fn forget_best(&mut self) {
        (self.counters.best, self.best_weights) = Default::default();
        self.counters.validation = Validation::NotDue;
    }

    pub fn device(&self) -> Option<String> {
        self.algorithm.device()
    }

    /// Makes a restored trainer the start of a new run in `folder`.
    pub fn branch_into(&mut self, folder: &RunFolder) -> Result<()> {
        if self.budget().is_spent() {
            let steps = self.envs.steps();
            tracing::warn!("the branch has no steps left to train; give `--steps` above {steps}");
        }
        self.counters.logger.forget_files();
        self.forget_best();
        self.checkpoint(folder)
    }

    pub fn progress(&self, mean_return: Option<f64>) -> Progress {
        let (steps, seconds) = (self.envs.steps(), self.counters.seconds);
        Progress { steps, total: self.plan.config.steps.0, seconds, mean_return }
    }

    /// Trains until the budget is spent or `stop` is set, and gives the latest policy and whether
    /// the run is finished.
    pub fn train(
        &mut self,
        folder: &RunFolder,
        stop: &AtomicBool,
        report: &mut dyn FnMut(&Progress) -> Result<()>,
    ) -> Result<(SavedPolicy, bool)> {
        let config = self.plan.config.clone();
        let (task, state) = (self.plan.blueprint.spec(), self.counters.logger.clone());
        let mut logger = Logger::open(folder, task, state, self.envs.steps())?;
        self.write_best(folder)?;
        let (started, earlier_seconds) = (Instant::now(), self.counters.seconds);
        let (mut checkpointed, mut summarised, mut reported) = (started, started, started);
        let mut saved = true;

        if self.counters.validation == Validation::Due {
            self.validate(folder, &mut logger, stop)?;
            saved = false;
        }
        while self.algorithm.is_pretraining() && !stop.load(Ordering::Relaxed) {
            let budget = self.budget();
            self.algorithm.iterate(&mut self.envs, budget, &mut self.scalars)?;
            self.envs.restart_count();
            self.counters.seconds = earlier_seconds + started.elapsed().as_secs_f64();
            saved = false;
        }
        while !self.budget().is_spent() && !stop.load(Ordering::Relaxed) {
            let before = self.envs.steps();
            self.iterate(&mut logger)
                .map_err(|error| error.context(format!("after step {before}")))?;
            let (steps, now) = (self.envs.steps(), Instant::now());
            self.counters.seconds = earlier_seconds + (now - started).as_secs_f64();
            let due =
                |interval: Interval, last: Instant| interval.is_due(before, steps, now - last);

            (self.counters.unlogged, self.counters.validation) = (true, Validation::NotDue);
            if due(config.log_every, now) {
                self.log_progress(&mut logger)?;
            }
            if due(config.validate_every, now) {
                self.validate(folder, &mut logger, stop)?;
            }
            saved = due(config.checkpoint_every, checkpointed);
            if saved {
                self.counters.logger = logger.state()?;
                self.checkpoint(folder)?;
                checkpointed = Instant::now();
            }
            if due(config.summary_every, summarised) {
                self.summarise(&logger);
                summarised = now;
            }
            if now - reported >= PROGRESS_PERIOD {
                logger.flush()?;
                report(&self.progress(logger.recent_means().map(|means| means.0)))?;
                reported = now;
            }
        }

        if !saved {
            self.counters.logger = logger.state()?;
            self.checkpoint(folder)?;
        }
        // These come after the checkpoint, so that a run which is later extended forgets them and
        // equals one that never stopped here.
        let at_end = self.budget().is_spent() && !self.algorithm.is_pretraining();
        if at_end {
            if self.counters.unlogged {
                self.log_progress(&mut logger)?;
            }
            if config.validate_every != Interval::Never
                && self.counters.validation != Validation::Done
            {
                self.validate(folder, &mut logger, stop)?;
            }
        }
        logger.flush()?;
        report(&self.progress(logger.recent_means().map(|means| means.0)))?;
        Ok((self.policy()?, at_end && self.counters.validation != Validation::Due))
    }

    fn budget(&self) -> Budget {
        Budget::new(self.envs.steps(), self.plan.config.steps.0)
    }

    fn iterate(&mut self, logger: &mut Logger) -> Result<()> {
        let budget = self.budget();
        self.scalars.clear();
        self.algorithm.iterate(&mut self.envs, budget, &mut self.scalars)?;
        require!(self.envs.steps() > budget.steps, "the algorithm iterated without taking a step");
        self.counters.iterations += 1;
        let limit = self.plan.blueprint.spec().env.max_episode_ticks;
        for (step, record) in self.envs.drain_episodes() {
            if record.cut {
                let caveat =
                    format!("Training episodes were cut at `max_episode_ticks` = {limit}.");
                if !self.provenance.caveats.contains(&caveat) {
                    tracing::warn!("{caveat}");
                    self.provenance.note(caveat);
                }
            }
            logger.episode(step, record)?;
        }
        Ok(())
    }

    fn policy(&self) -> Result<SavedPolicy> {
        let (steps, weights) = (self.envs.steps(), self.algorithm.weights()?);
        let broken = |tensor: &Tensor| matches!(tensor, Tensor::F32(_, all) if all.iter().any(|v| v.is_nan()));
        if let Some((name, _)) = weights.entries().find(|(_, tensor)| broken(tensor)) {
            return Err(Error::non_finite(format!(
                "the weights `{name}` hold NaN at step {steps}"
            )));
        }
        Ok(SavedPolicy::new(&self.plan, &self.provenance, steps, weights))
    }

    fn checkpoint(&self, folder: &RunFolder) -> Result<()> {
        let mut state = Archive::new();
        state.nest("learner", self.algorithm.save()?);
        state.nest("envs", self.envs.save()?);
        state.nest("best", self.best_weights.clone());
        state.put("run", &self.counters)?;
        Checkpoint { policy: self.policy()?, state }.save(folder, self.plan.config.keep_checkpoints)
    }

    fn log_progress(&mut self, logger: &mut Logger) -> Result<()> {
        self.counters.unlogged = false;
        let Counters { iterations, seconds, .. } = self.counters;
        let counters = [
            ("time/iterations", iterations as f64),
            ("time/time_elapsed", seconds),
            ("time/fps", (self.envs.steps() as f64 / seconds).round()),
            ("rollout/env_failures", self.envs.failures() as f64),
        ];
        logger.progress(self.envs.steps(), &counters, &self.scalars)
    }

    fn summarise(&self, logger: &Logger) {
        let (steps, episodes, failures) =
            (self.envs.steps(), logger.episodes(), self.envs.failures());
        let recent = logger
            .recent_means()
            .map(|(total, length)| format!(", mean return {total:.4}, mean length {length:.1}"));
        tracing::info!(
            "step {steps}: {episodes} episodes{}, {failures} env failures",
            recent.unwrap_or_default()
        );
        let learner: Vec<String> =
            self.scalars.entries().map(|(name, value)| format!("{name} {value:.4}")).collect();
        if !learner.is_empty() {
            tracing::info!("step {steps}: {}", learner.join(", "));
        }
    }

    /// One that `stop` cuts short stays due.
    fn validate(
        &mut self,
        folder: &RunFolder,
        logger: &mut Logger,
        stop: &AtomicBool,
    ) -> Result<()> {
        let (config, task) = (&self.plan.config, self.plan.blueprint.spec());
        let policy = self.policy()?;
        let (steps, weights) = (policy.steps(), policy.weights.clone());
        let episodes = config.validation_episodes.unwrap_or(task.env.validation_episodes);
        let played =
            Player::learned(&self.plan, policy)?.play(Split::Validation, episodes, stop, || {});
        self.counters.validation = Validation::Done;
        let records: Vec<_> = match played {
            Ok(played) => played.into_iter().map(|played| played.record).collect(),
            Err(error) if error.kind() == ErrorKind::Interrupted => {
                self.counters.validation = Validation::Due;
                return Ok(());
            }
            Err(error) if error.kind() == ErrorKind::Failure => {
                tracing::warn!("skipping the validation at step {steps}: {error}");
                return Ok(());
            }
            Err(error) => return Err(error),
        };
        self.algorithm.validated(&records);
        let (limits, mut pooled) = (self.plan.limits(), Vec::new());
        let mut this = Best { merit: f64::NAN, excess: 0.0, steps };
        for (metric, value) in task.pooled(&records) {
            if metric.name == config.validation_metric {
                this.merit = if metric.better == Better::Lower { -value } else { value };
            }
            for &(_, limit) in limits.iter().filter(|limit| limit.0 == metric.name) {
                let past =
                    if metric.better == Better::Higher { limit - value } else { value - limit };
                this.excess += past.max(0.0) / if limit == 0.0 { 1.0 } else { limit.abs() };
            }
            pooled.push((metric.name.as_str(), value));
        }
        logger.validation(steps, &pooled)?;
        // Limits come first. On a tie the later policy wins: it has had longer to become robust.
        let beats = |best: Best| (-this.excess, this.merit) >= (-best.excess, best.merit);
        let has_learned = self.plan.learns_within(steps).is_ok();
        if has_learned && !this.merit.is_nan() && self.counters.best.is_none_or(beats) {
            (self.counters.best, self.best_weights) = (Some(this), weights);
            self.write_best(folder)?;
        }
        Ok(())
    }

    /// Makes the best policy's file agree with this trainer, which a resume may have wound back.
    fn write_best(&self, folder: &RunFolder) -> Result<()> {
        let path = folder.best_policy_file();
        match self.counters.best {
            Some(best) => SavedPolicy::new(
                &self.plan,
                &self.provenance,
                best.steps,
                self.best_weights.clone(),
            )
            .save(&path),
            None if path.exists() => {
                std::fs::remove_file(&path).map_err(|e| Error::writing(&path, e))
            }
            None => Ok(()),
        }
    }
}
