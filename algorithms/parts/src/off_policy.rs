//! What learners from replay share: its settings, and when updates happen.

use std::ops::Range;

use rlgrid_core::random::{self, Stream};
use rlgrid_core::{Algorithm, Budget, Result, Scalars, Setup, require};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::exploration::WarmUp;
use crate::imitation::Imitation;
use crate::state::Pass;
use crate::trainer::{Learner, Trainer};
use crate::{
    Batch, Collector, CommonConfig, Exploration, Model, Recording, ReplayBuffer, ReplayIndex,
    State, UpdateInput, require_memory,
};

/// The decisions of one iteration, over all envs: few enough to stop and save promptly.
const ITERATION: usize = 256;

/// The settings of every algorithm that learns from replay. Embed them with `#[serde(flatten)]`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ReplayConfig {
    /// The transitions that replay holds.
    pub buffer_size: usize,
    /// The steps of uniformly random actions before learning starts.
    pub learning_starts: u64,
    /// The steps of each env between rounds of updates.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub train_freq: u32,
    /// The updates in a round; -1 is one for each transition since the last round.
    #[schemars(range(min = -1, max = 1_000_000))]
    pub gradient_steps: i32,
    /// The decisions whose rewards a target sums before it bootstraps.
    #[schemars(range(min = 1, max = 1000))]
    pub n_steps: usize,
    /// The share of the way that a target network moves at each of its updates.
    #[schemars(range(max = 1), extend("exclusiveMinimum" = 0))]
    pub tau: f64,
    /// Whether to replay transitions with large TD errors more often.
    pub prioritized_replay: bool,
    /// The power of the TD error in a priority.
    #[schemars(range(min = 0, max = 1))]
    pub prioritized_replay_alpha: f64,
    /// How fully the loss corrects for prioritised sampling at the start, from 0 to 1.
    #[schemars(range(min = 0, max = 1))]
    pub prioritized_replay_beta0: f64,
    /// How fully it corrects at the run's end.
    #[schemars(range(min = 0, max = 1))]
    pub prioritized_replay_beta_final: f64,
}

impl Default for ReplayConfig {
    fn default() -> Self {
        Self {
            buffer_size: 1_000_000,
            learning_starts: 100,
            train_freq: 1,
            gradient_steps: 1,
            n_steps: 1,
            tau: 0.005,
            prioritized_replay: false,
            prioritized_replay_alpha: 0.6,
            prioritized_replay_beta0: 0.4,
            prioritized_replay_beta_final: 1.0,
        }
    }
}

impl ReplayConfig {
    /// Refuses settings that cannot work, here or in `common`.
    pub fn check(&self, common: &CommonConfig, setup: &Setup) -> Result<()> {
        common.check(setup)?;
        rlgrid_core::settings::check("algo", self)?;
        require!(
            self.buffer_size >= common.batch_size.max(common.n_envs),
            "`algo.buffer_size` ({}) must be at least `algo.batch_size` and `algo.n_envs`",
            self.buffer_size
        );
        require!(self.gradient_steps != 0, "`algo.gradient_steps` must be -1 or at least 1, not 0");
        let (first, last) = (self.prioritized_replay_beta0, self.prioritized_replay_beta_final);
        require!(
            !self.prioritized_replay || first == last || setup.total_steps.is_some(),
            "`algo.prioritized_replay_beta_final` is reached at the run's end, but this run has \
             none; make it equal to `algo.prioritized_replay_beta0`"
        );
        if let Some(Err(error)) = setup.total_steps.map(|total| self.learns_within(common, total)) {
            tracing::warn!("{error}");
        }
        Ok(())
    }

    /// [`learns_within`](rlgrid_core::AlgorithmConfig::learns_within) for an off-policy algorithm.
    pub fn learns_within(&self, common: &CommonConfig, steps: u64) -> Result<()> {
        let (n_envs, starts) = (common.n_envs.max(1) as u64, self.learning_starts);
        let period = u64::from(self.train_freq.max(1));
        let first_round = (starts / n_envs / period).saturating_add(1).saturating_mul(period);
        let lag = u64::from(common.actor_lag) * (ITERATION as u64).div_ceil(n_envs);
        let first_update = first_round.saturating_add(lag);
        require!(
            steps.div_ceil(n_envs) >= first_update || common.teacher().is_some(),
            "the run ends at step {steps}, before `algo.learning_starts` ({starts}) and \
             `algo.train_freq` allow its first update, at step {}",
            first_update.saturating_mul(n_envs)
        );
        Ok(())
    }

    /// The updates in each round.
    pub fn round_len(&self, common: &CommonConfig) -> u64 {
        let transitions = u64::from(self.train_freq) * common.n_envs as u64;
        u64::try_from(self.gradient_steps).unwrap_or(transitions)
    }
}

/// When an off-policy update happens.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct UpdateContext {
    /// How far the run has come.
    pub budget: Budget,
    /// The updates before this one.
    pub updates: u64,
    /// How many of those are of the present round.
    pub gradient_step: u64,
    /// A teacher is training the actor, so only the critics are to learn.
    pub critics_only: bool,
}

impl UpdateContext {
    /// The context of the update that starts a round, after this many others.
    pub fn new(budget: Budget, updates: u64) -> Self {
        Self { budget, updates, gradient_step: 0, critics_only: false }
    }
}

/// An update rule that learns from replay.
pub trait OffPolicyUpdate: Model {
    /// Hears that every env has now taken this many steps, before any updates that follow them.
    fn stepped(&mut self, _vector_steps: u64) {}

    /// Learns from a batch, and writes the size of each row's TD error.
    fn update(
        &mut self,
        batch: &Batch,
        context: UpdateContext,
        td_errors: &mut [f32],
    ) -> Result<()>;
}

/// The whole algorithm around an off-policy rule.
pub fn off_policy(
    common: &CommonConfig,
    config: &ReplayConfig,
    setup: &Setup,
    exploration: impl Exploration + 'static,
    mut rule: impl OffPolicyUpdate,
) -> Result<Box<dyn Algorithm>> {
    let (layout, n_envs) = (&rule.actor().layout, common.n_envs);
    let exponent = config.prioritized_replay.then_some(config.prioritized_replay_alpha as f32);
    let replay = ReplayBuffer::new(layout, n_envs, config.buffer_size, exponent)?;
    let taught = common.teacher().map_or(0, |_| common.teacher_steps);
    let stored = setup.total_steps.map_or(f64::INFINITY, |total| total as f64 + taught as f64);
    let copies = 1.0 + (stored / config.buffer_size as f64).min(1.0);
    require_memory("`algo.buffer_size`, with a checkpoint's copy,", copies * replay.bytes())?;

    // An actor that has learned from a teacher has better to do than act at random.
    let steps = if taught > 0 { 0 } else { config.learning_starts };
    let exploration = WarmUp { steps, then: exploration };
    require!(layout.memory == 0, "a recurrent actor cannot learn from replay");
    let collector = Collector::new(common, layout, exploration, Recording::Raw, setup.seed);
    let learner = Box::new(OffPolicy {
        config: config.clone(),
        round_len: config.round_len(common),
        rule,
        replay,
        n_envs,
        stream: random::stream(setup.seed, "replay", 0),
        updates: 0,
        batch: Batch::default(),
        drawn: vec![(0, 0); common.batch_size],
        td_errors: vec![0.0; common.batch_size],
        sampled: [0.0; 2],
    });
    Trainer::boxed(common, setup, collector, ITERATION.div_ceil(n_envs), learner)
}

struct OffPolicy<R> {
    config: ReplayConfig,
    round_len: u64,
    rule: R,
    replay: ReplayBuffer,
    n_envs: usize,
    stream: Stream,
    updates: u64,
    batch: Batch,
    drawn: Vec<ReplayIndex>,
    td_errors: Vec<f32>,
    /// Σ r and Σ (1 - Γ) over each round's last batch, since the last log.
    sampled: [f64; 2],
}

impl<R: OffPolicyUpdate> Learner for OffPolicy<R> {
    fn model(&mut self) -> &mut dyn Model {
        &mut self.rule
    }

    fn learn(
        &mut self,
        input: UpdateInput,
        steps: Range<usize>,
        mut imitation: Option<&mut Imitation>,
    ) -> Result<()> {
        let Self { config, rule, replay, batch, drawn, td_errors, .. } = self;
        let UpdateInput { rollout, critics_only, normalizer, .. } = input;
        let taught = imitation.as_ref().filter(|_| !critics_only).map_or(0, |taught| taught.done);
        for step in steps {
            replay.push(rollout, step);
            let budget = Budget::new(rollout.run_steps(step + 1), input.budget.total);
            let vector_steps = budget.steps / self.n_envs as u64;
            rule.stepped(vector_steps);
            let is_due = vector_steps.is_multiple_of(config.train_freq.into())
                && taught + budget.steps > config.learning_starts;
            if !is_due || replay.is_empty() {
                continue;
            }
            let (first, last) =
                (config.prioritized_replay_beta0, config.prioritized_replay_beta_final);
            let beta = last + (first - last) * budget.remaining();
            for gradient_step in 0..self.round_len {
                drawn.fill_with(|| replay.draw(&mut self.stream));
                replay.read(drawn, config.n_steps, normalizer, batch);
                replay.weigh(drawn, beta as f32, &mut batch.weights);
                let context =
                    UpdateContext { budget, updates: self.updates, gradient_step, critics_only };
                self.updates += 1;
                rule.update(batch, context, td_errors).map_err(|error| {
                    error.context(format!("update {} at step {}", self.updates, budget.steps))
                })?;
                replay.prioritize(drawn, td_errors);
                if let Some(imitation) = &mut imitation {
                    imitation.hold(rule.actor(), normalizer, budget)?;
                }
            }
            self.sampled[0] += f64::from(batch.rewards.iter().sum::<f32>());
            self.sampled[1] += f64::from(batch.discounts.iter().map(|d| 1.0 - d).sum::<f32>());
        }
        Ok(())
    }

    fn cut_episodes(&mut self) {
        (0..self.n_envs).for_each(|env| self.replay.cut_episode(env));
    }

    fn state(&mut self, state: &mut State) -> Result<()> {
        match state.pass {
            Pass::Save => state.archive.nest("replay", self.replay.save()?),
            Pass::Restore => self.replay.restore(&state.archive.take("replay"))?,
            Pass::StoreWeights | Pass::LoadWeights => {}
        }
        state.value("stream", &mut self.stream)?;
        state.value("updates", &mut self.updates)?;
        self.rule.state(state)
    }

    fn log(&mut self, budget: Budget, log: &mut Scalars) {
        self.rule.log(budget, log);
        log.set("train/n_updates", self.updates as f64);
        // Q = r + Γ·Q′ on average, so this is about what the mean Q would be with no critic's error.
        let [rewards, decay] = std::mem::take(&mut self.sampled);
        if decay > 0.0 {
            log.set("train/return_mean", rewards / decay);
        }
    }
}
