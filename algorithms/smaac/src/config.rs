//! SMAAC's settings. The defaults are the paper's.

use rlgrid_core::{Algorithm, AlgorithmConfig, Archive, Policy, Result, Setup, require};
use rlgrid_parts::Schedule;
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
    #[schemars(range(min = 0, max = 1))]
    pub gamma: f64,
    /// How the steps between two goals add up.
    pub discounting: Discounting,
    /// The bounds on a transition's reward under `discounting = "transition"`.
    pub reward_range: [f64; 2],
    /// Adam's step size, for every network and the temperature; "lin_x" falls from x to 0.
    pub learning_rate: Schedule,
    /// Transitions per update.
    #[schemars(range(min = 1, max = 4096))]
    pub batch_size: usize,
    /// How many transitions replay holds.
    #[schemars(range(min = 1, max = 10_000_000))]
    pub buffer_size: usize,
    /// Updates start once replay holds more transitions than this.
    pub learning_starts: usize,
    /// Env steps per update. With 0, there is one update per transition, however long.
    #[schemars(range(min = 0, max = 1_000_000))]
    pub train_freq: u64,
    /// The actor, the temperature and the targets move once in this many updates.
    #[schemars(range(min = 1, max = 1000))]
    pub policy_delay: u64,
    /// The share by which the targets move.
    #[schemars(range(min = 1e-12, max = 1))]
    pub tau: f32,
    /// The logarithm of the first temperature.
    #[schemars(range(min = -20, max = 5))]
    pub log_ent_coef: f32,
    /// The entropy that the temperature aims for, per output of the actor. A goal lies within ±1,
    /// so that cannot pass ln 2.
    #[schemars(range(min = -10, max = 0.69))]
    pub target_entropy_scale: f32,
    /// Whether the actor's loss trains the encoder too, besides the critics' loss.
    pub actor_trains_encoder: bool,
    /// The width of a node's embedding.
    #[schemars(range(min = 2, max = 1024))]
    pub width: usize,
    /// Attention heads per block.
    #[schemars(range(min = 1, max = 32))]
    pub heads: usize,
    /// The width of each head.
    #[schemars(range(min = 1, max = 256))]
    pub head_size: usize,
    /// Blocks in the shared encoder.
    #[schemars(range(min = 0, max = 16))]
    pub encoder_blocks: usize,
    /// Blocks in the actor.
    #[schemars(range(min = 0, max = 16))]
    pub actor_blocks: usize,
    /// Blocks in each critic.
    #[schemars(range(min = 0, max = 16))]
    pub critic_blocks: usize,
    /// The width of each critic's last hidden layer. With 0, a quarter of its inputs.
    #[schemars(range(min = 0, max = 4096))]
    pub critic_hidden: usize,
    /// The width of a hidden layer before the actor's heads. With 0, there is none.
    #[schemars(range(max = 4096))]
    pub actor_hidden: usize,
    /// The fewest and the most elements of a substation that is controlled.
    pub substation_sizes: [usize; 2],
    /// An element goes to busbar 2 if its goal is above this.
    #[schemars(range(min = -0.99, max = 0.99))]
    pub threshold: f32,
    /// The order in which a plan visits its substations.
    pub rule: Rule,
    /// The most env steps that one plan may take.
    #[schemars(range(min = 1, max = 1000))]
    pub plan_steps: u32,
    /// Whether a goal that changes nothing starts a transition too.
    pub store_idle_goals: bool,
    /// Whether replay holds the busbars that a substation kept, where its goal was not carried out.
    #[schemars(extend("stored_default" = false))]
    pub store_reached_goals: bool,
    /// The chance that a goal in training gives one substation a layout at random.
    #[schemars(range(min = 0, max = 1))]
    pub exploration_eps: f64,
    /// How many layouts of a substation the critics compare, to draw the actor towards the best.
    /// With 0, the actor follows their gradient, as in the paper.
    #[schemars(range(max = 1024))]
    pub search_layouts: usize,
    /// The search favours a layout by a factor of e for each such step in its value.
    #[schemars(range(min = 1e-6, max = 1e6))]
    pub search_temperature: f32,
    /// After each such number of env steps, the networks and the replay start afresh; 0 is never.
    /// Only validation keeps what was learned before.
    pub restart_steps: u64,
}

impl Default for SmaacConfig {
    fn default() -> Self {
        Self {
            n_envs: 1,
            gamma: 0.995,
            discounting: Discounting::Transition,
            reward_range: [-2.0, 10.0],
            learning_rate: Schedule::Constant(5e-5),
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
            actor_hidden: 0,
            substation_sizes: [6, 18],
            threshold: 0.1,
            rule: Rule::Capa,
            plan_steps: 19,
            store_idle_goals: false,
            store_reached_goals: true,
            exploration_eps: 0.0,
            search_layouts: 0,
            search_temperature: 0.03,
            restart_steps: 0,
        }
    }
}

impl SmaacConfig {
    pub fn validate(&self) -> Result<()> {
        require!(
            self.learning_starts < self.buffer_size,
            "`algo.learning_starts` must be below `algo.buffer_size`"
        );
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
        rlgrid_parts::check::learning_rate("learning_rate", self.learning_rate, setup)?;
        Ok(Box::new(Smaac::new(self, setup)?))
    }

    fn policy(&self, setup: &Setup, weights: Archive) -> Result<Box<dyn Policy>> {
        Ok(Box::new(GoalPolicy::new(self, setup, weights)?))
    }
}
