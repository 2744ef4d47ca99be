//! SAC-discrete's networks over a run: the targets' updates, the log, and saving.

use rlgrid_core::{Archive, Budget, Result, Scalars, Setup};

use super::SacConfig;
use super::update::{Report, Settings, Update};
use crate::collector::Behaviour;
use crate::layout::Layout;
use crate::network::{AdamStep, Init};
use crate::off_policy::{Moment, Rule};
use crate::optimize::Means;
use crate::policy::POLICY;
use crate::replay::Batch;
use crate::trainer::{Model, copy_of};

const CRITICS: [&str; 2] = ["critic_1", "critic_2"];
const TARGETS: [&str; 2] = ["target_1", "target_2"];
const LOG_ALPHA: &str = "log_alpha";

pub struct Sac {
    config: SacConfig,
    update: Update,
    means: Means<5>,
}

impl Sac {
    pub fn new(config: &SacConfig, setup: &Setup, layout: &Layout) -> Result<Self> {
        let network =
            |name| config.shared().network(setup, name, layout, layout.outputs, Init::Uniform);
        let critics = [network(CRITICS[0])?, network(CRITICS[1])?];
        let targets = [copy_of(&*critics[0], setup)?, copy_of(&*critics[1], setup)?];
        let log_alpha = config.ent_coef.initial.max(config.ent_coef_min).ln() as f32;
        let update = Update::new(layout, network(POLICY)?, [critics, targets], log_alpha);
        Ok(Self { config: config.clone(), update, means: Means::default() })
    }

    fn settings(&self, budget: Budget) -> Settings {
        let config = &self.config;
        let [adam, actor_adam] = [None, config.actor_learning_rate].map(|rate| {
            let rate = rate.unwrap_or(config.learning_rate).at(budget);
            AdamStep::new(rate as f32, config.adam_eps as f32)
        });
        Settings {
            adam,
            actor_adam,
            fixed_alpha: (!config.ent_coef.tuned).then_some(config.ent_coef.initial as f32),
            log_alpha_bounds: (config.ent_coef_min.ln() as f32, config.ent_coef_max.ln() as f32),
            target_entropy_scale: config.target_entropy_scale as f32,
            backup_alpha: config.backup_ent_coef.map(|alpha| alpha as f32),
            average_critics: config.average_critics,
        }
    }
}

impl Rule for Sac {
    fn update(&mut self, batch: &Batch, moment: Moment, errors: &mut [f32]) -> Result<()> {
        let Report {
            critic_losses: [first, second],
            actor_loss,
            alpha_loss,
            entropy,
            target_entropy,
        } = self.update.step(batch, &self.settings(moment.budget), errors)?;
        self.means.add([0.5 * (first + second), actor_loss, alpha_loss, entropy, target_entropy]);
        if (moment.updates + 1).is_multiple_of(self.config.target_update_interval) {
            self.update.follow_critics(self.config.tau as f32);
        }
        Ok(())
    }
}

impl Model for Sac {
    fn behaviour(&mut self) -> Behaviour<'_> {
        Behaviour { network: &mut *self.update.actor, log_std: &[] }
    }

    fn log(&mut self, budget: Budget, log: &mut Scalars) {
        log.set("train/learning_rate", self.config.learning_rate.at(budget));
        log.set("train/ent_coef", self.update.alpha(&self.settings(budget)).into());
        let names = [
            "train/critic_loss",
            "train/actor_loss",
            "train/ent_coef_loss",
            "train/entropy",
            "train/target_entropy",
        ];
        self.means.log(names, log);
    }

    fn weights(&self) -> Archive {
        let mut weights = Archive::new();
        weights.nest(POLICY, self.update.actor.weights());
        for (name, critic) in CRITICS.iter().zip(&self.update.critics) {
            weights.nest(name, critic.weights());
        }
        self.update.log_alpha.store(&mut weights, LOG_ALPHA);
        weights
    }

    fn set_weights(&mut self, mut weights: Archive) -> Result<()> {
        self.update.actor.set_weights(&weights.take(POLICY))?;
        for (name, critic) in CRITICS.iter().zip(&mut self.update.critics) {
            critic.set_weights(&weights.take(name))?;
        }
        self.update.follow_critics(1.0);
        self.update.log_alpha.load(&weights, LOG_ALPHA)
    }

    fn save(&self) -> Result<Archive> {
        let mut state = Archive::new();
        state.nest(POLICY, self.update.actor.save()?);
        for twin in 0..2 {
            state.nest(CRITICS[twin], self.update.critics[twin].save()?);
            state.nest(TARGETS[twin], self.update.target_critics[twin].weights());
        }
        state.nest(LOG_ALPHA, self.update.log_alpha.save()?);
        Ok(state)
    }

    fn restore(&mut self, mut state: Archive) -> Result<()> {
        self.update.actor.restore(state.take(POLICY))?;
        for twin in 0..2 {
            self.update.critics[twin].restore(state.take(CRITICS[twin]))?;
            self.update.target_critics[twin].set_weights(&state.take(TARGETS[twin]))?;
        }
        self.update.log_alpha.restore(&state.take(LOG_ALPHA))
    }
}
