//! How actions are chosen in training.

use rlgrid_core::random::{RngExt, Stream};
use rlgrid_core::{Budget, Result, Scalars};

use crate::table::{branch_mask, row, row_mut};
use crate::{Actor, State};

/// One vector step's decisions, with a row for each env.
#[non_exhaustive]
pub struct Decision<'a> {
    /// The actor to ask.
    pub actor: &'a mut Actor,
    /// The observations, scaled for the actor.
    pub observations: &'a [f32],
    /// The masks, as the actor's layout has them.
    pub masks: &'a [bool],
    /// How far the run has come.
    pub budget: Budget,
    /// The stream to draw from, which the collector saves.
    pub stream: &'a mut Stream,
    /// Where the actions go, as the actor's layout has them.
    pub actions: &'a mut [f32],
    /// Where their log-probabilities go, if the learner needs them.
    pub log_probs: &'a mut [f32],
}

/// A way to choose actions in training.
pub trait Exploration: Send {
    /// Writes every env's action.
    fn choose(&mut self, decision: Decision) -> Result<()>;

    /// Logs its schedules.
    fn log(&self, _budget: Budget, _log: &mut Scalars) {}

    /// Names whatever it keeps from one step to the next.
    fn state(&mut self, _state: &mut State) -> Result<()> {
        Ok(())
    }
}

/// Draws from the actor's distribution.
#[derive(Clone, Copy, Debug)]
pub struct Sampling;

impl Exploration for Sampling {
    fn choose(&mut self, decision: Decision) -> Result<()> {
        let Decision { actor, observations, masks, stream, actions, log_probs, .. } = decision;
        actor.sample(observations, masks, stream, actions, log_probs)
    }
}

/// Takes the best allowed choice on each branch, or with a chance of ε a random allowed one.
#[derive(Clone, Copy, Debug)]
pub struct EpsilonGreedy {
    initial: f64,
    last: f64,
    steps: f64,
}

impl EpsilonGreedy {
    /// ε moves linearly from `initial` to `last` over the run's first `steps`, and stays there.
    pub fn new(initial: f64, last: f64, steps: f64) -> Self {
        Self { initial, last, steps }
    }

    fn epsilon(self, budget: Budget) -> f64 {
        let done = budget.steps as f64;
        if done < self.steps {
            self.initial + (self.last - self.initial) * done / self.steps
        } else {
            self.last
        }
    }
}

impl Exploration for EpsilonGreedy {
    fn choose(&mut self, decision: Decision) -> Result<()> {
        /// Stands for the best choice, until it is known that the network must be asked at all.
        const GREEDY: f32 = -1.0;
        let Decision { actor, observations, masks, budget, stream, actions, .. } = decision;
        let (epsilon, layout) = (self.epsilon(budget), &actor.layout);
        let n_envs = actions.len() / layout.action_len;
        for env in 0..n_envs {
            let mask = row(masks, env, layout.mask_len);
            let action = row_mut(actions, env, layout.action_len);
            for (choice, branch) in action.iter_mut().zip(&layout.branches) {
                *choice = match stream.random::<f64>() < epsilon {
                    true => random_choice(branch.len(), branch_mask(mask, branch), stream) as f32,
                    false => GREEDY,
                };
            }
        }
        if !actions.contains(&GREEDY) {
            return Ok(());
        }
        let (layout, outputs) = actor.infer(observations)?;
        for env in 0..n_envs {
            let (outputs, mask) =
                (row(outputs, env, layout.outputs), row(masks, env, layout.mask_len));
            let choices = row_mut(actions, env, layout.action_len).iter_mut().zip(&layout.branches);
            for (choice, branch) in choices.filter(|(choice, _)| **choice == GREEDY) {
                *choice = layout.best_choice(branch, outputs, mask) as f32;
            }
        }
        Ok(())
    }

    fn log(&self, budget: Budget, log: &mut Scalars) {
        log.set("rollout/exploration_rate", self.epsilon(budget));
    }
}

/// Chooses uniformly for the run's first `steps`.
pub(crate) struct WarmUp<E> {
    pub steps: u64,
    pub then: E,
}

impl<E: Exploration> Exploration for WarmUp<E> {
    fn choose(&mut self, decision: Decision) -> Result<()> {
        if decision.budget.steps >= self.steps {
            self.then.choose(decision)
        } else if decision.actor.layout.branches.is_empty() {
            decision.actions.fill_with(|| decision.stream.random_range(-1.0..=1.0));
            Ok(())
        } else {
            EpsilonGreedy::new(1.0, 1.0, 0.0).choose(decision)
        }
    }

    fn log(&self, budget: Budget, log: &mut Scalars) {
        self.then.log(budget, log);
    }

    fn state(&mut self, state: &mut State) -> Result<()> {
        self.then.state(state)
    }
}

/// Uniform among the allowed choices, of which a task always has one.
fn random_choice(size: usize, mask: &[bool], stream: &mut Stream) -> usize {
    if mask.is_empty() {
        return stream.random_range(0..size);
    }
    let mut allowed = (0..size).filter(|&choice| mask[choice]);
    allowed.nth(stream.random_range(0..allowed.clone().count().max(1))).unwrap_or(0)
}
