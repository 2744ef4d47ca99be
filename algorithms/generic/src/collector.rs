//! Acts in the training envs and records what happens, for every algorithm.

use rlgrid_core::random::{self, RngExt, Stream};
use rlgrid_core::{Archive, Budget, Error, Result, Status, VecEnv, require};

use crate::categorical::Categorical;
use crate::config::Shared;
use crate::experience::Experience;
use crate::gaussian;
use crate::layout::{Layout, part, row, row_mut};
use crate::math::all_finite;
use crate::network::Network;
use crate::normalizer::Normalizer;

/// The parameters that act.
pub struct Behaviour<'a> {
    pub network: &'a mut dyn Network,
    /// Empty unless actions are continuous.
    pub log_std: &'a [f32],
}

/// A chance of a random choice that moves linearly from `initial` to `last`, and stays there.
#[derive(Clone, Copy, Debug)]
pub struct Epsilon {
    pub initial: f64,
    pub last: f64,
    /// The share of the run that the move takes, unless `steps` is set.
    pub fraction: f64,
    pub steps: Option<u64>,
}

impl Epsilon {
    pub fn at(self, budget: Budget) -> f64 {
        let share_of_run = || self.fraction * budget.total.unwrap_or(0) as f64;
        let span = self.steps.map_or_else(share_of_run, |steps| steps as f64);
        let steps = budget.steps as f64;
        if steps < span {
            self.initial + (self.last - self.initial) * steps / span
        } else {
            self.last
        }
    }
}

/// How an algorithm explores, and what it wants recorded.
#[derive(Clone, Copy, Debug)]
pub enum Exploration {
    /// Draws from the policy. Observations and rewards are recorded as scaled at the time.
    OnPolicy,
    /// Chooses uniformly for `warm_up` steps. Then it is greedy but for `epsilon`, or without one
    /// draws from the policy. Observations and rewards are recorded raw.
    OffPolicy { warm_up: u64, epsilon: Option<Epsilon> },
}

pub struct Collector {
    pub layout: Layout,
    pub normalizer: Normalizer,
    pub exploration: Exploration,
    stream: Stream,
    /// Each env's discounted return so far; empty until the first observations have been merged.
    returns: Vec<f64>,
    live_returns: Vec<f64>,
    distribution: Categorical,
    inputs: Vec<f32>,
    outputs: Vec<f32>,
    env_actions: Vec<f64>,
}

impl Collector {
    pub fn new(config: &Shared, layout: Layout, exploration: Exploration, seed: u64) -> Self {
        Self {
            normalizer: Normalizer::new(config, layout.inputs),
            exploration,
            stream: random::stream(seed, "actions", 0),
            returns: Vec::new(),
            live_returns: Vec::with_capacity(config.n_envs),
            distribution: Categorical::new(&layout.branches),
            inputs: vec![0.0; config.n_envs * layout.inputs],
            outputs: vec![0.0; config.n_envs * layout.outputs],
            env_actions: Vec::new(),
            layout,
        }
    }

    /// Appends `steps` vector steps to `experience`, starting at `budget`.
    pub fn collect(
        &mut self,
        envs: &mut VecEnv,
        mut behaviour: Behaviour,
        mut budget: Budget,
        steps: usize,
        experience: &mut Experience,
    ) -> Result<()> {
        if self.returns.is_empty() {
            self.returns.resize(envs.n_envs(), 0.0);
            self.normalizer.merge(envs.observations(), &[]);
        }
        if experience.statuses.is_empty() {
            experience.first_step = budget.steps;
        }
        for _ in 0..steps {
            self.act(envs, &mut behaviour, budget, experience)?;
            envs.step(&self.env_actions)?;
            self.record(envs, experience);
            budget.steps += envs.n_envs() as u64;
        }
        Ok(())
    }

    fn act(
        &mut self,
        envs: &VecEnv,
        behaviour: &mut Behaviour,
        budget: Budget,
        experience: &mut Experience,
    ) -> Result<()> {
        let Self { layout, stream, distribution, inputs, outputs, .. } = self;
        let n_envs = envs.n_envs();
        inputs.copy_from_slice(envs.observations());
        self.normalizer.scale_observations(inputs);
        let (recorded, epsilon) = match self.exploration {
            Exploration::OnPolicy => (&inputs[..], None),
            Exploration::OffPolicy { warm_up, .. } if budget.steps < warm_up => {
                (envs.observations(), Some(1.0))
            }
            Exploration::OffPolicy { epsilon, .. } => {
                (envs.observations(), epsilon.map(|epsilon| epsilon.at(budget)))
            }
        };
        experience.observations.extend_from_slice(recorded);
        let masks = grow(&mut experience.masks, n_envs * layout.mask_len);
        let actions = grow(&mut experience.actions, n_envs * layout.action_len);
        let log_probs = grow(&mut experience.log_probs, n_envs);
        for (env, mask) in masks.chunks_exact_mut(layout.mask_len.max(1)).enumerate() {
            layout.read_mask(envs.percept(env).mask, mask);
        }

        let mut infer = |outputs: &mut [f32]| {
            behaviour.network.infer(inputs, outputs);
            all_finite(outputs).then_some(()).ok_or_else(|| {
                let step = budget.steps;
                Error::non_finite(format!("the policy gave a NaN or an infinity at step {step}"))
            })
        };
        if let Some(epsilon) = epsilon {
            let mut inferred = false;
            for env in 0..n_envs {
                let mask = row(masks, env, layout.mask_len);
                let action = row_mut(actions, env, layout.action_len);
                for (choice, branch) in action.iter_mut().zip(&layout.branches) {
                    if stream.random::<f64>() < epsilon {
                        *choice = random_choice(branch.len(), part(mask, branch), stream) as f32;
                        continue;
                    }
                    if !std::mem::replace(&mut inferred, true) {
                        infer(outputs)?;
                    }
                    let outputs = row(outputs, env, layout.outputs);
                    *choice = layout.best_choice(branch, outputs, mask) as f32;
                }
            }
        } else if layout.branches.is_empty() {
            infer(outputs)?;
            gaussian::sample(outputs, behaviour.log_std, stream, actions);
            gaussian::log_prob(outputs, behaviour.log_std, actions, log_probs);
        } else {
            infer(outputs)?;
            distribution.set(outputs, masks);
            distribution.sample(stream, actions);
            distribution.log_prob(actions, log_probs);
        }

        let width = envs.spec().env.actions.width();
        self.env_actions.resize(n_envs * width, 0.0);
        for env in 0..n_envs {
            let env_action = row_mut(&mut self.env_actions, env, width);
            layout.write_action(row(actions, env, layout.action_len), env_action);
        }
        Ok(())
    }

    fn record(&mut self, envs: &VecEnv, experience: &mut Experience) {
        self.live_returns.clear();
        for (so_far, outcome) in self.returns.iter_mut().zip(envs.outcomes()) {
            let sum = outcome.discount * *so_far + outcome.discounted_reward;
            self.live_returns.extend((outcome.status != Status::Failed).then_some(sum));
            *so_far = if outcome.status == Status::Running { sum } else { 0.0 };
        }
        self.normalizer.merge(envs.observations(), &self.live_returns);

        let scaled = matches!(self.exploration, Exploration::OnPolicy);
        let start = experience.next_observations.len();
        for (env, outcome) in envs.outcomes().iter().enumerate() {
            let (reached, reward) = (envs.reached(env), outcome.discounted_reward);
            let reward = if scaled { self.normalizer.scale_reward(reward) } else { reward as f32 };
            experience.rewards.push(reward);
            experience.discounts.push(outcome.discount as f32);
            experience.statuses.push(outcome.status);
            experience.next_observations.extend_from_slice(reached.observation);
            let next_mask = grow(&mut experience.next_masks, self.layout.mask_len);
            self.layout.read_mask(reached.mask, next_mask);
        }
        if scaled {
            self.normalizer.scale_observations(&mut experience.next_observations[start..]);
        }
    }

    /// Hears that every env has started a new episode.
    pub fn forget_returns(&mut self) {
        self.returns.fill(0.0);
    }

    pub fn save(&self) -> Result<Archive> {
        let mut state = Archive::new();
        self.normalizer.store(&mut state)?;
        state.put("stream", &self.stream)?;
        state.put("returns", &self.returns)?;
        Ok(state)
    }

    pub fn restore(&mut self, state: &Archive) -> Result<()> {
        self.normalizer.load(state)?;
        (self.stream, self.returns) = (state.get("stream")?, state.get("returns")?);
        let n_envs = self.inputs.len() / self.layout.inputs;
        require!([0, n_envs].contains(&self.returns.len()), "the saved `algo.n_envs` is another");
        Ok(())
    }
}

/// Lengthens a table, and gives the new part.
#[inline]
fn grow<T: Copy + Default>(table: &mut Vec<T>, by: usize) -> &mut [T] {
    let start = table.len();
    table.resize(start + by, T::default());
    &mut table[start..]
}

/// Uniform among the allowed choices, of which a task always has one.
fn random_choice(size: usize, mask: &[bool], stream: &mut Stream) -> usize {
    if mask.is_empty() {
        return stream.random_range(0..size);
    }
    let mut allowed = (0..size).filter(|&choice| mask[choice]);
    allowed.nth(stream.random_range(0..allowed.clone().count().max(1))).unwrap_or(0)
}
