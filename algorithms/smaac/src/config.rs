//! SMAAC's settings. The defaults are the paper's.

use rlgrid_core::{Algorithm, AlgorithmConfig, Archive, Policy, Result, Setup, require};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::learner::Smaac;
use crate::policy::GoalPolicy;
use crate::wiring;

/// The order in which a plan visits its substations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Rule {
    /// The most loaded first.
    Capa,
    /// The largest first.
    Desc,
    /// By substation id.
    Fixed,
    /// By priorities that the actor learns.
    Opti,
}

/// How the steps between two goals add up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Discounting {
    /// The plain sum clipped to `reward_range`, and one γ per transition, as in the authors' code.
    Transition,
    /// The discounted sum, and γ to the power of the duration, as in the paper's text.
    Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SmaacConfig {
    /// How many envs step together.
    pub n_envs: usize,
    /// The discount.
    pub gamma: f64,
    /// How the steps between two goals add up.
    pub discounting: Discounting,
    /// The bounds on a transition's reward under `discounting = "transition"`.
    pub reward_range: [f64; 2],
    /// Adam's step size, for every network and the temperature.
    pub learning_rate: f32,
    /// Transitions per update.
    pub batch_size: usize,
    /// How many transitions replay holds.
    pub buffer_size: usize,
    /// Updates start once replay holds more transitions than this.
    pub learning_starts: usize,
    /// Env steps per update. With 0, there is one update per transition, however long.
    pub train_freq: u64,
    /// The actor, the temperature and the targets move once in this many updates.
    pub policy_delay: u64,
    /// The share by which the targets move.
    pub tau: f32,
    /// The logarithm of the first temperature.
    pub log_ent_coef: f32,
    /// The entropy that the temperature aims for, per output of the actor.
    pub target_entropy_scale: f32,
    /// Whether the actor's loss trains the encoder too, besides the critics' loss.
    pub actor_trains_encoder: bool,
    /// The width of a node's embedding.
    pub width: usize,
    /// Attention heads per block.
    pub heads: usize,
    /// The width of each head.
    pub head_size: usize,
    /// Blocks in the shared encoder.
    pub encoder_blocks: usize,
    /// Blocks in the actor.
    pub actor_blocks: usize,
    /// Blocks in each critic.
    pub critic_blocks: usize,
    /// The width of each critic's last hidden layer. With 0, a quarter of its inputs.
    pub critic_hidden: usize,
    /// The fewest and the most elements of a substation that is controlled.
    pub substation_sizes: [usize; 2],
    /// An element goes to busbar 2 if its goal is above this.
    pub threshold: f32,
    /// The order in which a plan visits its substations.
    pub rule: Rule,
    /// The most env steps that one plan may take.
    pub plan_steps: u32,
    /// Whether a goal that changes nothing starts a transition too.
    pub store_idle_goals: bool,
}

impl Default for SmaacConfig {
    fn default() -> Self {
        Self {
            n_envs: 1,
            gamma: 0.995,
            discounting: Discounting::Transition,
            reward_range: [-2.0, 10.0],
            learning_rate: 5e-5,
            batch_size: 128,
            buffer_size: 50_000,
            learning_starts: 1024,
            train_freq: 0,
            policy_delay: 2,
            tau: 0.001,
            log_ent_coef: -3.0,
            target_entropy_scale: -3.0,
            actor_trains_encoder: true,
            width: 128,
            heads: 8,
            head_size: 32,
            encoder_blocks: 6,
            actor_blocks: 3,
            critic_blocks: 1,
            critic_hidden: 0,
            substation_sizes: [6, 18],
            threshold: 0.1,
            rule: Rule::Capa,
            plan_steps: 19,
            store_idle_goals: false,
        }
    }
}

impl SmaacConfig {
    pub fn validate(&self) -> Result<()> {
        for (key, value, range) in [
            ("batch_size", self.batch_size, 1..=4096),
            ("buffer_size", self.buffer_size, 1..=10_000_000),
            ("learning_starts", self.learning_starts, 0..=self.buffer_size.saturating_sub(1)),
            ("train_freq", self.train_freq as usize, 0..=1_000_000),
            ("policy_delay", self.policy_delay as usize, 1..=1000),
            ("width", self.width, 2..=1024),
            ("heads", self.heads, 1..=32),
            ("head_size", self.head_size, 1..=256),
            ("encoder_blocks", self.encoder_blocks, 0..=16),
            ("actor_blocks", self.actor_blocks, 0..=16),
            ("critic_blocks", self.critic_blocks, 0..=16),
            ("critic_hidden", self.critic_hidden, 0..=4096),
            ("plan_steps", self.plan_steps as usize, 1..=1000),
        ] {
            require!(
                range.contains(&value),
                "`algo.{key}` must be from {} to {}",
                range.start(),
                range.end()
            );
        }
        for (key, value, range) in [
            ("gamma", self.gamma as f32, 0.0..=1.0),
            ("learning_rate", self.learning_rate, 1e-12..=1.0),
            ("tau", self.tau, 1e-12..=1.0),
            ("log_ent_coef", self.log_ent_coef, -20.0..=5.0),
            // A goal lies within ±1, so its entropy cannot pass ln 2 per output.
            ("target_entropy_scale", self.target_entropy_scale, -10.0..=0.69),
            ("threshold", self.threshold, -0.99..=0.99),
        ] {
            require!(
                range.contains(&value),
                "`algo.{key}` must be from {} to {}",
                range.start(),
                range.end()
            );
        }
        require!(
            self.reward_range[0] < self.reward_range[1],
            "`algo.reward_range` must be [low, high]"
        );
        Ok(())
    }
}

#[typetag::serde(name = "smaac")]
impl AlgorithmConfig for SmaacConfig {
    fn n_envs(&self) -> usize {
        self.n_envs
    }

    fn gamma(&self) -> f64 {
        self.gamma
    }

    fn signals(&self) -> Vec<String> {
        wiring::SIGNALS.map(str::to_owned).into()
    }

    fn learns_within(&self, steps: u64) -> Result<()> {
        // A step completes one transition at most, but for the last of an episode.
        let (starts, period) = (self.learning_starts as u64, self.train_freq.max(1));
        require!(
            steps / period * period > starts,
            "the run ends at step {steps}, before `algo.learning_starts` ({starts} transitions) and \
             `algo.train_freq` allow its first update"
        );
        Ok(())
    }

    fn backend(&self, requested: &str) -> Result<String> {
        rlgrid_burn::backend(requested)
    }

    fn build(&self, setup: &Setup) -> Result<Box<dyn Algorithm>> {
        Ok(Box::new(Smaac::new(self, setup)?))
    }

    fn policy(&self, setup: &Setup, weights: Archive) -> Result<Box<dyn Policy>> {
        Ok(Box::new(GoalPolicy::new(self, setup, weights)?))
    }
}
