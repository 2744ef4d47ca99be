//! Acts in the training envs and records what happens, for every algorithm.

use rlgrid_core::random::{self, Stream};
use rlgrid_core::{Archive, Budget, Result, Scalars, Status, VecEnv, require};

use crate::imitation::Imitation;
use crate::monitor::Monitor;
use crate::state::Pass;
use crate::table::{append_columns, grow, row, row_mut};
use crate::{
    ActionLayout, Actor, CommonConfig, Decision, Exploration, Normalizer, RolloutBuffer, State,
};

/// How observations and rewards are recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recording {
    /// As the normaliser scaled them at the time, which is what an on-policy learner needs.
    Scaled,
    /// As they came, so that replay can scale them by the statistics of a later time.
    Raw,
}

/// Steps the envs with an actor, keeps the normaliser up to date, and fills a [`RolloutBuffer`].
pub struct Collector {
    /// The running statistics of all that it has seen.
    pub normalizer: Normalizer,
    pub(crate) layout: ActionLayout,
    pub(crate) recording: Recording,
    exploration: Box<dyn Exploration>,
    monitor: Monitor,
    stream: Stream,
    /// Each env's discounted return so far; empty until the first observations have been merged.
    returns: Vec<f64>,
    live_returns: Vec<f64>,
    /// A recurrent actor's state in each env.
    states: Vec<f32>,
    inputs: Vec<f32>,
    env_actions: Vec<f64>,
}

impl Collector {
    /// A collector for the run with this seed.
    pub fn new(
        config: &CommonConfig,
        layout: &ActionLayout,
        exploration: impl Exploration + 'static,
        recording: Recording,
        seed: u64,
    ) -> Self {
        Self {
            normalizer: Normalizer::for_layout(config, layout),
            layout: layout.clone(),
            recording,
            exploration: Box::new(exploration),
            monitor: Monitor::new(layout),
            stream: random::stream(seed, "actions", 0),
            returns: Vec::new(),
            live_returns: Vec::with_capacity(config.n_envs),
            states: vec![0.0; config.n_envs * layout.memory],
            inputs: vec![0.0; config.n_envs * layout.inputs],
            env_actions: vec![0.0; config.n_envs * layout.space.width()],
        }
    }

    /// Appends `steps` vector steps to `rollout`, starting at `budget`.
    pub fn collect(
        &mut self,
        envs: &mut VecEnv,
        actor: &mut Actor,
        budget: Budget,
        steps: usize,
        rollout: &mut RolloutBuffer,
    ) -> Result<()> {
        self.collect_with(envs, actor, budget, steps, rollout, None)
    }

    pub(crate) fn collect_with(
        &mut self,
        envs: &mut VecEnv,
        actor: &mut Actor,
        mut budget: Budget,
        steps: usize,
        rollout: &mut RolloutBuffer,
        mut imitation: Option<&mut Imitation>,
    ) -> Result<()> {
        let n_envs = envs.n_envs();
        if self.returns.is_empty() {
            self.returns.resize(n_envs, 0.0);
            self.normalizer.merge(envs.observations(), &[]);
        }
        if rollout.statuses.is_empty() {
            rollout.first_step = budget.steps;
        }
        for _ in 0..steps {
            let Self { layout, stream, inputs, .. } = self;
            envs.observations().clone_into(inputs);
            self.normalizer.scale_observations(inputs);
            append_columns(inputs, 0, n_envs, &self.states);
            rollout.observations.extend_from_slice(match self.recording {
                Recording::Scaled => inputs,
                Recording::Raw => envs.observations(),
            });
            let masks = grow(&mut rollout.masks, n_envs * layout.mask_len);
            for (env, mask) in masks.chunks_exact_mut(layout.mask_len.max(1)).enumerate() {
                layout.read_mask(envs.percept(env).mask, mask);
            }

            let actions = grow(&mut rollout.actions, n_envs * layout.action_len);
            let (observations, log_probs) = (&inputs[..], grow(&mut rollout.log_probs, n_envs));
            self.exploration
                .choose(Decision { actor, observations, masks, budget, stream, actions, log_probs })
                .map_err(|error| error.context(format!("at step {}", budget.steps)))?;
            if layout.memory > 0 {
                self.states.copy_from_slice(actor.network.states());
            }
            if let Some(imitation) = &mut imitation {
                imitation.ask_teacher(envs, layout, masks, actions)?;
            }
            self.monitor.add(layout, envs.observations(), actions);
            for env in 0..n_envs {
                let env_action = row_mut(&mut self.env_actions, env, layout.space.width());
                layout.write_action(row(actions, env, layout.action_len), env_action);
            }

            envs.step(&self.env_actions)?;
            self.record(envs, rollout);
            budget.steps += n_envs as u64;
        }
        Ok(())
    }

    fn record(&mut self, envs: &VecEnv, rollout: &mut RolloutBuffer) {
        self.live_returns.clear();
        for (so_far, outcome) in self.returns.iter_mut().zip(envs.outcomes()) {
            let sum = outcome.discount * *so_far + outcome.discounted_reward;
            self.live_returns.extend((outcome.status != Status::Failed).then_some(sum));
            *so_far = if outcome.status == Status::Running { sum } else { 0.0 };
        }
        self.normalizer.merge(envs.observations(), &self.live_returns);

        let scaled = self.recording == Recording::Scaled;
        let start = rollout.next_observations.len();
        for (env, outcome) in envs.outcomes().iter().enumerate() {
            let (reached, reward) = (envs.reached(env), outcome.discounted_reward);
            let reward = if scaled { self.normalizer.scale_reward(reward) } else { reward as f32 };
            rollout.rewards.push(reward);
            rollout.discounts.push(outcome.discount as f32);
            rollout.statuses.push(outcome.status);
            rollout.next_observations.extend_from_slice(reached.observation);
            self.layout
                .read_mask(reached.mask, grow(&mut rollout.next_masks, self.layout.mask_len));
        }
        if !envs.costs(0).is_empty() {
            (0..envs.n_envs()).for_each(|env| rollout.costs.extend_from_slice(envs.costs(env)));
        }
        if scaled {
            self.normalizer.scale_observations(&mut rollout.next_observations[start..]);
        }
        append_columns(&mut rollout.next_observations, start, envs.n_envs(), &self.states);
        let states = self.states.chunks_mut(self.layout.memory.max(1)).zip(envs.outcomes());
        states
            .filter(|(_, to)| to.status != Status::Running)
            .for_each(|(state, _)| state.fill(0.0));
    }

    /// Logs the exploration's schedules, and the observations and actions since the last call.
    pub fn log(&mut self, budget: Budget, log: &mut Scalars) {
        self.exploration.log(budget, log);
        self.monitor.log(&self.layout, log);
    }

    /// Hears that every env has started a new episode.
    pub fn envs_restarted(&mut self) {
        self.returns.fill(0.0);
        self.states.fill(0.0);
    }

    /// Names what it holds. A policy file keeps the normaliser, at the top of its names.
    pub fn state(&mut self, state: &mut State) -> Result<()> {
        if matches!(state.pass, Pass::StoreWeights | Pass::Save) {
            self.store_scales(&mut state.archive)?;
        } else {
            self.normalizer.load(&state.archive)?;
            self.layout.check_stored(&state.archive)?;
        }
        state.value("stream", &mut self.stream)?;
        state.value("returns", &mut self.returns)?;
        let n_envs = self.inputs.len() / self.layout.inputs;
        if self.layout.memory > 0 {
            state.value("states", &mut self.states)?;
        }
        require!(
            [0, n_envs].contains(&self.returns.len())
                && self.states.len() == n_envs * self.layout.memory,
            "the saved `algo.n_envs` is another"
        );
        self.exploration.state(state)
    }

    fn store_scales(&self, archive: &mut Archive) -> Result<()> {
        self.normalizer.store(archive)?;
        self.layout.store(archive)
    }
}
