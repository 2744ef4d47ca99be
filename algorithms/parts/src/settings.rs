//! The settings that every algorithm takes.

use rlgrid_core::random::stream;
use rlgrid_core::{Budget, Result, Setup, VecEnv, require, settings};
use rlgrid_network::{Activation, AdamStep, Init, Network, NetworkSpec};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Schedule, check};

/// Of all the activations in one pass through a network: 1 GiB.
const MAX_ACTIVATIONS: usize = 1 << 28;

/// How a network's outputs cover a MultiDiscrete space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum MultiDiscrete {
    /// An output per choice of each branch; the branches choose independently.
    Branch,
    /// An output per combination of choices.
    Flatten,
}

/// The settings that every algorithm takes. Embed them with `#[serde(flatten)]`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CommonConfig {
    /// How many envs are stepped together.
    #[schemars(range(min = 1, max = VecEnv::MAX_ENVS))]
    pub n_envs: usize,
    /// The discount per tick.
    #[schemars(range(min = 0, max = 1))]
    pub gamma: f64,
    /// Adam's step size; "lin_x" falls from x to 0 over the run.
    pub learning_rate: Schedule,
    /// The transitions in one gradient step.
    #[schemars(range(min = 1, max = 16_777_216))]
    pub batch_size: usize,
    /// The widths of each network's hidden layers.
    #[schemars(extend("known_as" = ["net_arch", "policy_kwargs"]))]
    pub hidden: Vec<usize>,
    /// The function after each hidden layer.
    pub activation: Activation,
    /// In place of the perceptron: `set` for a set network, or a registered Burn module.
    pub module: Option<String>,
    /// The term that keeps Adam's denominator from zero.
    #[schemars(range(min = 1e-37, max = 1e38))]
    pub adam_eps: f64,
    /// Whether to standardise observations by their running mean and variance. It is on for an env
    /// that has no preset for the algorithm.
    pub norm_obs: bool,
    /// Whether to divide rewards by the running deviation of the discounted return. It is on for an
    /// env that has no preset for the algorithm.
    pub norm_reward: bool,
    /// The largest size of a standardised observation.
    #[schemars(range(min = 1e-37, max = 1e38))]
    pub clip_obs: f64,
    /// The largest size of a scaled reward.
    #[schemars(range(min = 1e-37, max = 1e38))]
    pub clip_reward: f64,
    /// How the outputs cover MultiDiscrete actions.
    pub multi_discrete: MultiDiscrete,
    /// 1 collects with the last iteration's policy while the learner updates; 0 takes turns.
    #[schemars(range(max = 1))]
    pub actor_lag: u32,
    /// What to imitate before the run's own steps begin: one of the env's baselines, `lookahead`
    /// for its simulator, or `none`.
    pub teacher: Option<String>,
    /// The decisions for which it imitates the `teacher`, over all envs.
    #[schemars(range(min = 1, max = 1_000_000_000))]
    pub teacher_steps: u64,
    /// How many times, on average, each of the teacher's actions is learned from.
    #[schemars(range(min = 1, max = 10_000))]
    pub teacher_epochs: usize,
    /// Adam's step size as imitation starts; it falls to 0 as imitation ends.
    #[schemars(range(max = 1), extend("exclusiveMinimum" = 0))]
    pub teacher_learning_rate: f64,
    /// The teacher `lookahead` favours an action by a factor of e for each such step in its score.
    #[schemars(range(max = 1e6), extend("exclusiveMinimum" = 0))]
    pub teacher_temperature: f64,
}

impl Default for CommonConfig {
    fn default() -> Self {
        Self {
            n_envs: 1,
            gamma: 0.99,
            learning_rate: Schedule::Constant(3e-4),
            batch_size: 64,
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
            teacher: None,
            teacher_steps: 20_000,
            teacher_epochs: 40,
            teacher_learning_rate: 3e-3,
            teacher_temperature: 0.02,
        }
    }
}

impl CommonConfig {
    /// The teacher, if there is one. The name `none` takes back one that a preset gave.
    pub fn teacher(&self) -> Option<&String> {
        self.teacher.as_ref().filter(|name| *name != "none")
    }

    /// Refuses settings that cannot work.
    pub fn check(&self, setup: &Setup) -> Result<()> {
        settings::check("algo", self)?;
        check::learning_rate("learning_rate", self.learning_rate, setup)
    }

    /// A [`fallback_preset`](rlgrid_core::AlgorithmConfig::fallback_preset) with which the scales of
    /// an env's observations and rewards do not matter.
    pub fn fallback_preset() -> Value {
        json!({ "norm_obs": true, "norm_reward": true })
    }

    /// [`learns_within`](rlgrid_core::AlgorithmConfig::learns_within) for an on-policy algorithm.
    pub fn learns_within(&self, steps: u64) -> Result<()> {
        let learns = steps > 0 || self.teacher.is_some();
        require!(learns, "with `steps` = 0 and no `algo.teacher` it makes no update");
        Ok(())
    }

    /// A step of Adam, with the schedule read at this point of the run.
    pub fn adam(&self, budget: Budget) -> AdamStep {
        AdamStep::new(self.learning_rate.at(budget) as f32, self.adam_eps as f32)
    }

    /// A fresh network, whose weights come from the run's stream called `name`.
    pub fn network(
        &self,
        setup: &Setup,
        name: &str,
        inputs: usize,
        outputs: usize,
        init: Init,
    ) -> Result<Box<dyn Network>> {
        self.build(setup, name, self.spec(setup.task, inputs, outputs)?, init)
    }

    pub(crate) fn build(
        &self,
        setup: &Setup,
        name: &str,
        mut spec: NetworkSpec,
        init: Init,
    ) -> Result<Box<dyn Network>> {
        spec.parts.iter_mut().for_each(|part| part.spec.init = init);
        let network = spec.init(init).build(setup.backend, &mut stream(setup.seed, name, 0))?;
        let most = MAX_ACTIVATIONS / network.spec().activations();
        for (key, rows) in [("batch_size", self.batch_size), ("n_envs", self.n_envs)] {
            require!(rows <= most, "`algo.{key}` is {rows}; with this network the limit is {most}");
        }
        Ok(network)
    }
}
