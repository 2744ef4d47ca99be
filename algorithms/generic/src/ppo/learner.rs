//! From a rollout to its minibatches: values, advantages, epochs and the log.

use rand::seq::SliceRandom;
use rlgrid_core::random::{self, Stream};
use rlgrid_core::{Archive, Budget, Result, Scalars, Setup, Status};

use super::update::{Report, Samples, Settings, Update};
use super::{PpoConfig, advantage};
use crate::collector::Behaviour;
use crate::config::Shared;
use crate::experience::Experience;
use crate::layout::{Layout, gather};
use crate::math::exp;
use crate::network::{AdamStep, Init};
use crate::optimize::Means;
use crate::policy::POLICY;
use crate::trainer::{Learner, Lesson, Model};

/// Rows valued at once: enough to fill the kernels, few enough to stay in cache.
const VALUE_CHUNK: usize = 128;

pub struct Ppo {
    config: PpoConfig,
    update: Update,
    stream: Stream,
    epochs_done: u64,
    scalars: Scalars,
    values: Vec<f32>,
    next_values: Vec<f32>,
    advantages: Vec<f32>,
    returns: Vec<f32>,
    rows: Vec<u32>,
    inputs: Vec<f32>,
}

impl Ppo {
    pub fn new(config: &PpoConfig, setup: &Setup, layout: &Layout) -> Result<Self> {
        let batch_size = config.batch_size.min(config.n_steps * config.n_envs);
        let shared = Shared { batch_size, ..config.shared() };
        let actor =
            shared.network(setup, POLICY, layout, layout.outputs, Init::Orthogonal(0.01))?;
        let critic = shared.network(setup, "critic", layout, 1, Init::Orthogonal(1.0))?;
        let deviations = if layout.branches.is_empty() { layout.outputs } else { 0 };
        Ok(Self {
            config: config.clone(),
            update: Update::new(
                layout,
                actor,
                vec![config.log_std_init as f32; deviations],
                critic,
            ),
            stream: random::stream(setup.seed, "minibatches", 0),
            epochs_done: 0,
            scalars: Scalars::default(),
            values: Vec::new(),
            next_values: Vec::new(),
            advantages: Vec::new(),
            returns: Vec::new(),
            rows: Vec::new(),
            inputs: Vec::new(),
        })
    }

    /// Values the whole rollout in large batches, which costs far less than doing so step by step.
    fn estimate(&mut self, rollout: &Experience) {
        let Self { values, next_values, advantages, returns, rows, inputs, .. } = self;
        let critic = &mut self.update.critic.network;
        let (len, width) = (rollout.statuses.len(), critic.spec().inputs);
        for table in [&mut *values, next_values, advantages] {
            table.resize(len, 0.0);
        }
        let chunks = rollout.observations.chunks(VALUE_CHUNK * width);
        chunks.zip(values.chunks_mut(VALUE_CHUNK)).for_each(|(from, to)| critic.infer(from, to));

        // Most rows reached the next row's observation, which has just been valued.
        let last_step = len - rollout.n_envs;
        next_values[..last_step].copy_from_slice(&values[rollout.n_envs..]);
        rows.clear();
        rows.reserve(len);
        rows.extend((0..len as u32).filter(|&row| match rollout.statuses[row as usize] {
            Status::Running => row as usize >= last_step,
            status => status == Status::Truncated,
        }));
        inputs.reserve_exact((VALUE_CHUNK * width).saturating_sub(inputs.len()));
        for rows in rows.chunks(VALUE_CHUNK) {
            let reached = &mut [0.0; VALUE_CHUNK][..rows.len()];
            gather(&rollout.next_observations, rows, width, inputs);
            critic.infer(inputs, reached);
            rows.iter().zip(reached).for_each(|(&row, value)| next_values[row as usize] = *value);
        }

        advantage::estimate(
            rollout,
            values,
            next_values,
            self.config.gae_lambda as f32,
            advantages,
        );
        returns.clear();
        returns.extend(advantages.iter().zip(&*values).map(|(advantage, value)| advantage + value));
        rows.clear();
        rows.extend(
            (0..len as u32).filter(|&row| rollout.statuses[row as usize] != Status::Failed),
        );
    }

    /// Reads the schedules, and logs them.
    fn settings(&mut self, budget: Budget) -> Settings {
        let Self { config, scalars, .. } = self;
        let mut logged = |name, value: f64| {
            scalars.set(name, value);
            value as f32
        };
        let learning_rate = logged("train/learning_rate", config.learning_rate.at(budget));
        Settings {
            adam: AdamStep::new(learning_rate, config.adam_eps as f32),
            clip_range: logged("train/clip_range", config.clip_range.at(budget)),
            clip_range_vf: config
                .clip_range_vf
                .map(|c| logged("train/clip_range_vf", c.at(budget))),
            normalize_advantage: config.normalize_advantage,
            ent_coef: config.ent_coef.at(budget) as f32,
            vf_coef: config.vf_coef as f32,
            max_grad_norm: config.max_grad_norm,
            target_kl: config.target_kl.map(|target| target as f32),
        }
    }
}

impl Learner for Ppo {
    fn learn(&mut self, lesson: Lesson) -> Result<()> {
        let rollout = lesson.experience;
        let budget = Budget::new(rollout.run_steps(rollout.steps()), lesson.total_steps);
        let settings = self.settings(budget);
        self.estimate(rollout);
        let Self { values, advantages, returns, rows, scalars, update, .. } = self;
        let explained = advantage::explained_variance(values, returns, rows);
        let samples = Samples { rollout, values, advantages, returns };

        let (mut all, mut this_epoch) = (Means::default(), Means::default());
        let mut last = Report::default();
        'epochs: for epoch in 1..=self.config.n_epochs {
            self.epochs_done += 1;
            this_epoch = Means::default();
            rows.shuffle(&mut self.stream);
            for rows in rows.chunks(self.config.batch_size) {
                last = update.minibatch(samples, rows, &settings).map_err(|error| {
                    error.context(format!("PPO's update at step {}, epoch {epoch}", budget.steps))
                })?;
                let Report { surrogate, value_loss, entropy, .. } = last;
                all.add([surrogate.loss, value_loss, -entropy, surrogate.clip_fraction]);
                this_epoch.add([surrogate.approx_kl]);
                if last.stopped {
                    break 'epochs;
                }
            }
        }
        update.finish();

        let names = [
            "train/policy_gradient_loss",
            "train/value_loss",
            "train/entropy_loss",
            "train/clip_fraction",
        ];
        all.log(names, scalars);
        this_epoch.log(["train/approx_kl"], scalars);
        scalars.set("train/loss", last.loss.into());
        scalars.set("train/explained_variance", explained);
        scalars.set("train/n_updates", self.epochs_done as f64);
        let log_std = &update.actor.log_std.values;
        if !log_std.is_empty() {
            let sum: f32 = log_std.iter().copied().map(exp).sum();
            scalars.set("train/std", f64::from(sum) / log_std.len() as f64);
        }
        Ok(())
    }
}

impl Model for Ppo {
    fn behaviour(&mut self) -> Behaviour<'_> {
        let actor = &mut self.update.actor;
        Behaviour { network: &mut *actor.network, log_std: &actor.log_std.values }
    }

    fn log(&mut self, _: Budget, log: &mut Scalars) {
        self.scalars.entries().for_each(|(name, value)| log.set(name, value));
        self.scalars.clear();
    }

    fn weights(&self) -> Archive {
        let mut weights = Archive::new();
        weights.nest(POLICY, self.update.actor.network.weights());
        weights.nest("critic", self.update.critic.network.weights());
        self.update.actor.log_std.store(&mut weights, "log_std");
        weights
    }

    fn set_weights(&mut self, mut weights: Archive) -> Result<()> {
        self.update.actor.network.set_weights(&weights.take(POLICY))?;
        self.update.critic.network.set_weights(&weights.take("critic"))?;
        self.update.actor.log_std.load(&weights, "log_std")
    }

    fn save(&self) -> Result<Archive> {
        let mut state = Archive::new();
        state.nest(POLICY, self.update.actor.network.save()?);
        state.nest("critic", self.update.critic.network.save()?);
        state.nest("log_std", self.update.actor.log_std.save()?);
        state.put("stream", &self.stream)?;
        state.put("epochs", &self.epochs_done)?;
        Ok(state)
    }

    fn restore(&mut self, mut state: Archive) -> Result<()> {
        self.update.actor.network.restore(state.take(POLICY))?;
        self.update.critic.network.restore(state.take("critic"))?;
        self.update.actor.log_std.restore(&state.take("log_std"))?;
        (self.stream, self.epochs_done) = (state.get("stream")?, state.get("epochs")?);
        Ok(())
    }
}
