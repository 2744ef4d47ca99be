//! Soft actor-critic for discrete actions (Christodoulou, 2019).

mod learner;
mod temperature;
pub mod update;

use rlgrid_core::{Algorithm, AlgorithmConfig, Archive, Policy, Result, Setup, require};

use crate::config::{MultiDiscrete, learning_rate, positive, within};
use crate::layout::Layout;
use crate::network::Activation;
use crate::off_policy::{discrete_layout, off_policy_config};
use crate::policy::GreedyPolicy;
use crate::schedule::Schedule;
use learner::Sac;
use temperature::Temperature;

off_policy_config! {
    /// The settings of SAC-discrete.
    pub struct SacConfig {
        /// The gradient steps between updates of the target networks.
        pub target_update_interval: u64,
        /// The actor's step size, if not `learning_rate`; may be "lin_x".
        pub actor_learning_rate: Option<Schedule>,
        /// The weight of entropy, α: a fixed number, or "auto_x" to tune it from x ("auto" from 1).
        pub ent_coef: Temperature,
        /// The entropy that a tuned α aims for, as a share of the most that the mask allows.
        pub target_entropy_scale: f64,
        /// The least that a tuned α may become.
        pub ent_coef_min: f64,
        /// The most that a tuned α may become.
        pub ent_coef_max: f64,
        /// The weight of entropy in the critics' targets, if not α; 0 leaves it out.
        pub backup_ent_coef: Option<f64>,
        /// Whether to take the mean of the two critics in place of the lesser.
        pub average_critics: bool,
    }
}

impl Default for SacConfig {
    fn default() -> Self {
        Self {
            n_envs: 1,
            gamma: 0.99,
            learning_rate: Schedule::Constant(1e-3),
            batch_size: 64,
            buffer_size: 1_000_000,
            learning_starts: 1000,
            train_freq: 4,
            gradient_steps: 1,
            n_steps: 1,
            tau: 0.005,
            prioritized_replay: false,
            prioritized_replay_alpha: 0.6,
            prioritized_replay_beta0: 0.4,
            prioritized_replay_beta_final: 1.0,
            target_update_interval: 1,
            actor_learning_rate: None,
            ent_coef: Temperature { initial: 0.1, tuned: true },
            target_entropy_scale: 0.5,
            ent_coef_min: 1e-4,
            ent_coef_max: 10.0,
            backup_ent_coef: None,
            average_critics: false,
            hidden: vec![64, 64],
            activation: Activation::Relu,
            module: None,
            adam_eps: 1e-4,
            norm_obs: false,
            norm_reward: false,
            clip_obs: 10.0,
            clip_reward: 10.0,
            multi_discrete: MultiDiscrete::Branch,
            actor_lag: 0,
        }
    }
}

impl SacConfig {
    pub fn layout(&self, setup: &Setup) -> Result<Layout> {
        discrete_layout("sac-discrete", &self.shared(), setup, false)
    }

    fn check(&self, setup: &Setup) -> Result<()> {
        self.replaying().check(&self.shared(), setup)?;
        within("target_update_interval", self.target_update_interval, 1..=1_000_000_000)?;
        if let Some(schedule) = self.actor_learning_rate {
            learning_rate("actor_learning_rate", schedule, setup)?;
        }
        let scale = self.target_entropy_scale;
        require!(
            scale > 0.0 && scale < 1.0,
            "`algo.target_entropy_scale` must be above 0 and below 1, not {scale}"
        );
        positive("ent_coef_min", self.ent_coef_min)?;
        within("ent_coef_max", self.ent_coef_max, self.ent_coef_min..=1e6)?;
        let (Temperature { initial, tuned }, bounds) =
            (self.ent_coef, self.ent_coef_min..=self.ent_coef_max);
        within("ent_coef", initial, 0.0..=1e6)?;
        require!(
            !tuned || bounds.contains(&initial),
            "`algo.ent_coef` starts at {initial}, outside `algo.ent_coef_min` to \
             `algo.ent_coef_max` ({} to {})",
            bounds.start(),
            bounds.end()
        );
        within("backup_ent_coef", self.backup_ent_coef.unwrap_or(0.0), 0.0..=1e6)
    }
}

#[typetag::serde(name = "sac-discrete")]
impl AlgorithmConfig for SacConfig {
    fn n_envs(&self) -> usize {
        self.n_envs
    }

    fn gamma(&self) -> f64 {
        self.gamma
    }

    fn build(&self, setup: &Setup) -> Result<Box<dyn Algorithm>> {
        let layout = self.layout(setup)?;
        self.check(setup)?;
        let rule = Box::new(Sac::new(self, setup, &layout)?);
        self.replaying().train(rule, None, &self.shared(), setup, layout)
    }

    fn policy(&self, setup: &Setup, weights: Archive) -> Result<Box<dyn Policy>> {
        Ok(Box::new(GreedyPolicy::load(self, setup, weights)?))
    }
}
