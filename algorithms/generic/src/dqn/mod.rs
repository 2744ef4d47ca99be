//! Deep Q-learning (Mnih et al., 2015), with Stable-Baselines3's defaults and the usual extensions.

mod learner;
pub mod update;

use rlgrid_core::{Algorithm, AlgorithmConfig, Archive, Policy, Result, Setup, require};

use crate::collector::Epsilon;
use crate::config::{MultiDiscrete, positive, within};
use crate::layout::Layout;
use crate::network::Activation;
use crate::off_policy::{discrete_layout, off_policy_config};
use crate::policy::GreedyPolicy;
use crate::schedule::Schedule;
use learner::Dqn;

off_policy_config! {
    /// The settings of DQN.
    pub struct DqnConfig {
        /// The steps, over all envs, between updates of the target network.
        pub target_update_interval: u64,
        /// Whether the online network chooses the action that the target network values.
        pub double: bool,
        /// Whether the network gives a value and advantages in place of Q itself.
        pub dueling: bool,
        /// The largest norm of the gradient.
        pub max_grad_norm: f64,
        /// The chance of a random choice on each branch, at the start.
        pub exploration_initial_eps: f64,
        /// That chance once it has finished falling.
        pub exploration_final_eps: f64,
        /// The share of the run over which it falls.
        pub exploration_fraction: f64,
        /// The steps over which it falls, in place of `exploration_fraction`.
        pub exploration_steps: Option<u64>,
    }
}

impl Default for DqnConfig {
    fn default() -> Self {
        Self {
            n_envs: 1,
            gamma: 0.99,
            learning_rate: Schedule::Constant(1e-4),
            batch_size: 32,
            buffer_size: 1_000_000,
            learning_starts: 100,
            train_freq: 4,
            gradient_steps: 1,
            n_steps: 1,
            tau: 1.0,
            prioritized_replay: false,
            prioritized_replay_alpha: 0.6,
            prioritized_replay_beta0: 0.4,
            prioritized_replay_beta_final: 1.0,
            target_update_interval: 10_000,
            double: false,
            dueling: false,
            max_grad_norm: 10.0,
            exploration_initial_eps: 1.0,
            exploration_final_eps: 0.05,
            exploration_fraction: 0.1,
            exploration_steps: None,
            hidden: vec![64, 64],
            activation: Activation::Relu,
            module: None,
            adam_eps: 1e-8,
            norm_obs: false,
            norm_reward: false,
            clip_obs: 10.0,
            clip_reward: 10.0,
            multi_discrete: MultiDiscrete::Branch,
            actor_lag: 0,
        }
    }
}

impl DqnConfig {
    pub fn layout(&self, setup: &Setup) -> Result<Layout> {
        discrete_layout("dqn", &self.shared(), setup, self.dueling)
    }

    fn epsilon(&self, setup: &Setup) -> Result<Epsilon> {
        let (initial, last) = (self.exploration_initial_eps, self.exploration_final_eps);
        let (fraction, steps) = (self.exploration_fraction, self.exploration_steps);
        within("exploration_initial_eps", initial, 0.0..=1.0)?;
        within("exploration_final_eps", last, 0.0..=1.0)?;
        within("exploration_fraction", fraction, 0.0..=1.0)?;
        require!(
            setup.total_steps.is_some() || steps.is_some() || fraction == 0.0 || initial == last,
            "`algo.exploration_fraction` is a share of the run, but this run has no end; set \
             `algo.exploration_steps`"
        );
        Ok(Epsilon { initial, last, fraction, steps })
    }
}

#[typetag::serde(name = "dqn")]
impl AlgorithmConfig for DqnConfig {
    fn n_envs(&self) -> usize {
        self.n_envs
    }

    fn gamma(&self) -> f64 {
        self.gamma
    }

    fn build(&self, setup: &Setup) -> Result<Box<dyn Algorithm>> {
        let (shared, replaying, layout) = (self.shared(), self.replaying(), self.layout(setup)?);
        replaying.check(&shared, setup)?;
        within("target_update_interval", self.target_update_interval, 1..=1_000_000_000)?;
        positive("max_grad_norm", self.max_grad_norm)?;
        let epsilon = self.epsilon(setup)?;
        let rule = Box::new(Dqn::new(self, setup, &layout)?);
        replaying.train(rule, Some(epsilon), &shared, setup, layout)
    }

    fn policy(&self, setup: &Setup, weights: Archive) -> Result<Box<dyn Policy>> {
        Ok(Box::new(GreedyPolicy::load(self, setup, weights)?))
    }
}
