//! DQN's networks over a run: the target's updates, the log, and saving.

use rlgrid_core::{Archive, Budget, Result, Scalars, Setup};

use super::DqnConfig;
use super::update::Update;
use crate::collector::Behaviour;
use crate::layout::Layout;
use crate::network::{AdamStep, Init};
use crate::off_policy::{Moment, Rule};
use crate::optimize::Means;
use crate::policy::POLICY;
use crate::replay::Batch;
use crate::trainer::{Model, copy_of};

pub struct Dqn {
    config: DqnConfig,
    update: Update,
    /// In vector steps.
    target_period: u64,
    losses: Means<1>,
}

impl Dqn {
    pub fn new(config: &DqnConfig, setup: &Setup, layout: &Layout) -> Result<Self> {
        let online =
            config.shared().network(setup, POLICY, layout, layout.outputs, Init::Uniform)?;
        let target = copy_of(&*online, setup)?;
        Ok(Self {
            config: config.clone(),
            update: Update::new(layout, [online, target], config.double, config.max_grad_norm),
            target_period: (config.target_update_interval / config.n_envs as u64).max(1),
            losses: Means::default(),
        })
    }
}

impl Rule for Dqn {
    fn stepped(&mut self, vector_steps: u64) {
        if vector_steps.is_multiple_of(self.target_period) {
            self.update.target.blend_from(&*self.update.online, self.config.tau as f32);
        }
    }

    fn update(&mut self, batch: &Batch, moment: Moment, errors: &mut [f32]) -> Result<()> {
        let learning_rate = self.config.learning_rate.at(moment.budget);
        let adam = AdamStep::new(learning_rate as f32, self.config.adam_eps as f32);
        self.losses.add([self.update.step(batch, adam, errors)?]);
        Ok(())
    }
}

impl Model for Dqn {
    fn behaviour(&mut self) -> Behaviour<'_> {
        Behaviour { network: &mut *self.update.online, log_std: &[] }
    }

    fn log(&mut self, budget: Budget, log: &mut Scalars) {
        log.set("train/learning_rate", self.config.learning_rate.at(budget));
        self.losses.log(["train/loss"], log);
    }

    fn weights(&self) -> Archive {
        let mut weights = Archive::new();
        weights.nest(POLICY, self.update.online.weights());
        weights
    }

    fn set_weights(&mut self, mut weights: Archive) -> Result<()> {
        let weights = weights.take(POLICY);
        self.update.online.set_weights(&weights)?;
        self.update.target.set_weights(&weights)
    }

    fn save(&self) -> Result<Archive> {
        let mut state = Archive::new();
        state.nest(POLICY, self.update.online.save()?);
        state.nest("target", self.update.target.weights());
        Ok(state)
    }

    fn restore(&mut self, mut state: Archive) -> Result<()> {
        self.update.online.restore(state.take(POLICY))?;
        self.update.target.set_weights(&state.take("target"))
    }
}
