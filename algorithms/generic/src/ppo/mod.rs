//! Proximal policy optimisation (Schulman et al., 2017), with Stable-Baselines3's conventions.

pub mod advantage;
mod learner;
pub mod update;

use rlgrid_core::{Algorithm, AlgorithmConfig, Archive, Policy, Result, Setup};

use crate::collector::Exploration;
use crate::config::{MultiDiscrete, config, positive, scheduled, within};
use crate::layout::Layout;
use crate::network::Activation;
use crate::policy::GreedyPolicy;
use crate::schedule::Schedule;
use crate::trainer::Trainer;
use learner::Ppo;

config! {
    /// The settings of PPO.
    pub struct PpoConfig {
        /// The steps of each env in one rollout.
        pub n_steps: usize,
        /// The passes over each rollout.
        pub n_epochs: usize,
        /// How far advantages look ahead: 0 is one decision, 1 the rest of the episode.
        pub gae_lambda: f64,
        /// How far from 1 the probability ratio still earns anything; may be "lin_x".
        pub clip_range: Schedule,
        /// How far a value may move in one rollout's update; unlimited if unset; may be "lin_x".
        pub clip_range_vf: Option<Schedule>,
        /// Whether to standardise the advantages of each minibatch.
        pub normalize_advantage: bool,
        /// The weight of the entropy bonus; may be "lin_x".
        pub ent_coef: Schedule,
        /// The weight of the value loss.
        pub vf_coef: f64,
        /// The largest norm of the actor's and the critic's gradients together.
        pub max_grad_norm: f64,
        /// Ends an update once the approximate KL divergence exceeds 1.5 times this.
        pub target_kl: Option<f64>,
        /// The logarithm of a continuous action's deviation at the start.
        pub log_std_init: f64,
    }
}

impl Default for PpoConfig {
    fn default() -> Self {
        Self {
            n_envs: 1,
            gamma: 0.99,
            learning_rate: Schedule::Constant(3e-4),
            batch_size: 64,
            n_steps: 2048,
            n_epochs: 10,
            gae_lambda: 0.95,
            clip_range: Schedule::Constant(0.2),
            clip_range_vf: None,
            normalize_advantage: true,
            ent_coef: Schedule::Constant(0.0),
            vf_coef: 0.5,
            max_grad_norm: 0.5,
            target_kl: None,
            log_std_init: 0.0,
            hidden: vec![64, 64],
            activation: Activation::Tanh,
            module: None,
            adam_eps: 1e-5,
            norm_obs: false,
            norm_reward: false,
            clip_obs: 10.0,
            clip_reward: 10.0,
            multi_discrete: MultiDiscrete::Branch,
            actor_lag: 0,
        }
    }
}

impl PpoConfig {
    pub fn layout(&self, setup: &Setup) -> Result<Layout> {
        Layout::new(setup.task, self.multi_discrete, false)
    }

    fn check(&self, setup: &Setup) -> Result<()> {
        self.shared().check(setup)?;
        within("n_steps", self.n_steps, 1..=1 << 24)?;
        within("n_epochs", self.n_epochs, 1..=1000)?;
        within("gae_lambda", self.gae_lambda, 0.0..=1.0)?;
        positive("clip_range", scheduled("clip_range", self.clip_range, setup)?)?;
        if let Some(schedule) = self.clip_range_vf {
            positive("clip_range_vf", scheduled("clip_range_vf", schedule, setup)?)?;
        }
        within("ent_coef", scheduled("ent_coef", self.ent_coef, setup)?, 0.0..=1e6)?;
        within("vf_coef", self.vf_coef, 0.0..=1e6)?;
        positive("max_grad_norm", self.max_grad_norm)?;
        self.target_kl.map_or(Ok(()), |target| positive("target_kl", target))?;
        within("log_std_init", self.log_std_init, -20.0..=20.0)
    }
}

#[typetag::serde(name = "ppo")]
impl AlgorithmConfig for PpoConfig {
    fn n_envs(&self) -> usize {
        self.n_envs
    }

    fn gamma(&self) -> f64 {
        self.gamma
    }

    fn build(&self, setup: &Setup) -> Result<Box<dyn Algorithm>> {
        self.check(setup)?;
        let layout = self.layout(setup)?;
        let learner = Box::new(Ppo::new(self, setup, &layout)?);
        let pace = (Exploration::OnPolicy, self.n_steps);
        Ok(Box::new(Trainer::new(&self.shared(), setup, layout, pace, learner)?))
    }

    fn policy(&self, setup: &Setup, weights: Archive) -> Result<Box<dyn Policy>> {
        Ok(Box::new(GreedyPolicy::load(self, setup, weights)?))
    }
}
