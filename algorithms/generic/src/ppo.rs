//! Proximal policy optimisation (Schulman et al., 2017), with Stable-Baselines3's conventions.
//!
//! ```text
//! ρ = π(a|s) / π_old(a|s)
//! L = -mean min(ρ·Â, clamp(ρ, 1-c, 1+c)·Â) - ent_coef · mean H + vf_coef · mean (G - V)²
//! ```

use std::ops::Range;

use rlgrid_core::random::{self, Stream};
use rlgrid_core::*;
use rlgrid_network::{Activation, Init};
use rlgrid_parts::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The settings of PPO.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PpoConfig {
    /// Those of every algorithm.
    #[serde(flatten)]
    pub common: CommonConfig,
    /// The steps of each env in one rollout.
    #[schemars(range(min = 1, max = 16_777_216))]
    pub n_steps: usize,
    /// The passes over each rollout.
    #[schemars(range(min = 1, max = 1000))]
    pub n_epochs: usize,
    /// How far advantages look ahead: 0 is one decision, 1 the rest of the episode.
    #[schemars(range(min = 0, max = 1))]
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
    #[schemars(range(min = 0, max = 1e6))]
    pub vf_coef: f64,
    /// The largest norm of the actor's and the critic's gradients together.
    #[schemars(range(min = 1e-37, max = 1e38))]
    pub max_grad_norm: f64,
    /// Ends an update once the approximate KL divergence exceeds 1.5 times this.
    #[schemars(range(min = 1e-37, max = 1e38))]
    pub target_kl: Option<f64>,
    /// The logarithm of a continuous action's deviation at the start.
    #[schemars(range(min = -20, max = 20))]
    pub log_std_init: f64,
    /// Whether continuous actions are learned from -1 to 1 and mapped onto their bounds.
    #[schemars(extend("stored_default" = false, "continuous" = true))]
    pub normalize_actions: bool,
    /// The units of a GRU that gives the policy a memory; 0 for none.
    #[schemars(range(max = 1024))]
    pub recurrent: usize,
    /// How many steps of an episode a GRU's gradient is carried back through.
    #[schemars(range(min = 1, max = 16_777_216))]
    pub sequence_length: usize,
}

impl Default for PpoConfig {
    fn default() -> Self {
        let mut common = CommonConfig::default();
        (common.activation, common.adam_eps) = (Activation::Tanh, 1e-5);
        common.teacher_steps = 200_000;
        Self {
            common,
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
            normalize_actions: true,
            recurrent: 0,
            sequence_length: 16,
        }
    }
}

impl PpoConfig {
    /// Refuses settings that cannot work.
    pub fn check(&self, setup: &Setup) -> Result<()> {
        use check::{positive, scheduled, within};
        self.common.check(setup)?;
        settings::check("algo", self)?;
        positive("clip_range", scheduled("clip_range", self.clip_range, setup)?)?;
        if let Some(schedule) = self.clip_range_vf {
            positive("clip_range_vf", scheduled("clip_range_vf", schedule, setup)?)?;
        }
        within("ent_coef", scheduled("ent_coef", self.ent_coef, setup)?, 0.0..=1e6)
    }

    /// A learner with these settings, changed by a [`Variant`].
    pub fn build_variant(
        &self,
        setup: &Setup,
        variant: impl Variant,
    ) -> Result<Box<dyn Algorithm>> {
        on_policy(&self.common, setup, self.n_steps, Ppo::new(self, setup, variant)?)
    }

    fn layout(&self, setup: &Setup) -> Result<ActionLayout> {
        let layout = ActionLayout::new(setup.task, self.common.multi_discrete, Head::Stochastic)?;
        Ok(layout.normalize_actions(self.normalize_actions).recurrent(self.recurrent))
    }
}

#[typetag::serde(name = "ppo")]
impl AlgorithmConfig for PpoConfig {
    fn n_envs(&self) -> usize {
        self.common.n_envs
    }

    fn gamma(&self) -> f64 {
        self.common.gamma
    }

    fn fallback_preset(&self) -> serde_json::Value {
        CommonConfig::fallback_preset()
    }

    fn learns_within(&self, steps: u64) -> Result<()> {
        self.common.learns_within(steps)
    }

    fn build(&self, setup: &Setup) -> Result<Box<dyn Algorithm>> {
        self.build_variant(setup, ())
    }

    fn policy(&self, setup: &Setup, weights: Archive) -> Result<Box<dyn Policy>> {
        NetworkPolicy::load(&self.common, setup, self.layout(setup)?, weights)
    }
}

/// What a variant of PPO may change. Every method's default leaves PPO as it is.
pub trait Variant: Send + 'static {
    /// One row's objective, which is maximised, and its slope with respect to the `ratio`.
    #[inline]
    fn objective(&self, ratio: f32, advantage: f32, clip_range: f32) -> (f32, f32) {
        clipped_objective(ratio, advantage, clip_range)
    }

    /// Changes a rollout's advantages before its epochs. The critic's targets are already made.
    fn adjust_advantages(&mut self, _input: UpdateInput, _advantages: &mut [f32]) -> Result<()> {
        Ok(())
    }

    /// As [`Model::state`].
    fn state(&mut self, _state: &mut State) -> Result<()> {
        Ok(())
    }

    /// As [`Model::log`].
    fn log(&mut self, _log: &mut Scalars) {}

    /// As [`Model::validated`].
    fn validated(&mut self, _episodes: &[EpisodeRecord]) {}
}

impl Variant for () {}

/// min(ρ·Â, clamp(ρ, 1-c, 1+c)·Â), and its slope with respect to ρ.
#[inline]
pub fn clipped_objective(ratio: f32, advantage: f32, clip_range: f32) -> (f32, f32) {
    let clipped = ratio.clamp(1.0 - clip_range, 1.0 + clip_range) * advantage;
    if clipped < ratio * advantage { (clipped, 0.0) } else { (ratio * advantage, advantage) }
}

/// The policy loss, the approximate KL divergence and the share of clipped rows. It replaces each
/// of `log_ratios` by the loss's gradient there.
fn policy_loss(
    variant: &impl Variant,
    log_ratios: &mut [f32],
    advantages: &[f32],
    clip: f32,
) -> [f32; 3] {
    let share = (advantages.len() as f32).recip();
    let sums = math::sum_rows(log_ratios, advantages, |log_ratio, advantage| {
        let ratio = math::exp(*log_ratio);
        let (objective, slope) = variant.objective(ratio, advantage, clip);
        let terms = [-objective, ratio - 1.0 - *log_ratio, ((ratio - 1.0).abs() > clip).into()];
        *log_ratio = -(ratio * slope) * share;
        terms
    });
    sums.map(|sum| sum * share)
}

/// One row's squared error, and its slope with respect to the `value`.
#[inline]
fn value_loss(value: f32, old_value: f32, target: f32, clip: Option<f32>) -> (f32, f32) {
    match clip {
        Some(clip) if (value - old_value).abs() > clip => {
            ((old_value + clip.copysign(value - old_value) - target).powi(2), 0.0)
        }
        _ => ((value - target).powi(2), 2.0 * (value - target)),
    }
}

/// Public only so that tests and benchmarks can take single steps.
#[doc(hidden)]
pub struct Ppo<V> {
    pub networks: ActorCritic,
    pub estimates: Estimates,
    config: PpoConfig,
    variant: V,
    stream: Stream,
    epochs: u64,
    means: Means<5>,
    last_epoch_kl: Means<1>,
    last_loss: f32,
}

impl<V: Variant> Ppo<V> {
    pub fn new(config: &PpoConfig, setup: &Setup, variant: V) -> Result<Self> {
        config.check(setup)?;
        let (layout, mut common) = (config.layout(setup)?, config.common.clone());
        common.batch_size = common.batch_size.min(config.n_steps * common.n_envs);
        let distribution = layout.distribution(config.log_std_init as f32);
        let critic = common.network(setup, "critic", layout.inputs, 1, Init::Orthogonal(1.0))?;
        let actor = Actor::new(&common, setup, layout, Init::Orthogonal(0.01), distribution)?;
        Ok(Self {
            networks: ActorCritic::new(actor, critic),
            estimates: Estimates::default(),
            config: config.clone(),
            variant,
            stream: random::stream(setup.seed, "minibatches", 0),
            epochs: 0,
            means: Means::default(),
            last_epoch_kl: Means::default(),
            last_loss: 0.0,
        })
    }

    /// One gradient step on some of the estimates' rows. If the policy has already moved past
    /// `target_kl`, there is no step and the answer is `false`.
    pub fn minibatch(
        &mut self,
        rollout: &RolloutBuffer,
        rows: Range<usize>,
        budget: Budget,
    ) -> Result<bool> {
        let Self { config, variant, estimates, .. } = self;
        let (rows, normalize, vf_coef) =
            (&estimates.rows[rows], config.normalize_advantage, config.vf_coef as f32);
        let [clip, ent_coef] = [config.clip_range, config.ent_coef].map(|c| c.at(budget) as f32);
        let clip_vf = config.clip_range_vf.map(|clip| clip.at(budget) as f32);

        let of_policy = move |log_ratios: &mut [f32], advantages: &mut [f32]| {
            if normalize {
                math::standardize(advantages);
            }
            policy_loss(variant, log_ratios, advantages, clip)
        };
        let of_values = |values: &mut [f32]| {
            let (share, mut sum) = ((rows.len() as f32).recip(), 0.0);
            for (value, row) in values.iter_mut().zip(rows.iter().map(|&row| row as usize)) {
                let (loss, slope) =
                    value_loss(*value, estimates.values[row], estimates.returns[row], clip_vf);
                (sum, *value) = (sum + loss, vf_coef * share * slope);
            }
            sum * share
        };
        let Losses {
            policy: [policy, approx_kl, clip_fraction],
            value,
            entropy,
            gradient_norm,
            ..
        } = self.networks.backward(
            rollout,
            &estimates.advantages,
            rows,
            ent_coef,
            of_policy,
            of_values,
        );
        let loss = policy - ent_coef * entropy + vf_coef * value;
        require_finite([
            ("the value loss", value.into()),
            ("the loss", loss.into()),
            ("the gradient", gradient_norm),
        ])?;
        self.means.add([policy, value, -entropy, clip_fraction, gradient_norm as f32]);
        self.last_epoch_kl.add([approx_kl]);
        self.last_loss = loss;

        if config.target_kl.is_some_and(|target| approx_kl > 1.5 * target as f32) {
            return Ok(false);
        }
        let scale = clip_factor(gradient_norm, config.max_grad_norm);
        self.networks.step(config.common.adam(budget).scaled(scale));
        Ok(true)
    }
}

impl<V: Variant> OnPolicyUpdate for Ppo<V> {
    fn update(&mut self, input: UpdateInput) -> Result<()> {
        let UpdateInput { rollout, budget, .. } = input;
        self.estimates.evaluate(self.networks.critic(), rollout);
        self.estimates.estimate(rollout, self.config.gae_lambda as f32);
        self.variant.adjust_advantages(input, &mut self.estimates.advantages)?;

        let (len, batch_size) = (self.estimates.rows.len(), self.config.common.batch_size);
        let sequence_length =
            if self.config.recurrent > 0 { self.config.sequence_length } else { 1 };
        for epoch in 1..=self.config.n_epochs {
            if input.critics_only {
                let (critic, adam) = (self.networks.critic(), self.config.common.adam(budget));
                self.estimates.fit(critic, rollout, batch_size, adam, &mut self.stream)?;
                continue;
            }
            (self.epochs, self.last_epoch_kl) = (self.epochs + 1, Means::default());
            self.estimates.shuffle(rollout, sequence_length, &mut self.stream);
            for start in (0..len).step_by(batch_size) {
                let stepped = self.minibatch(rollout, start..len.min(start + batch_size), budget);
                let place = || format!("PPO's update at step {}, epoch {epoch}", budget.steps);
                if !stepped.map_err(|error| error.context(place()))? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

impl<V: Variant> Model for Ppo<V> {
    fn actor(&mut self) -> &mut Actor {
        self.networks.actor()
    }

    fn state(&mut self, state: &mut State) -> Result<()> {
        self.networks.state(state)?;
        state.value("stream", &mut self.stream)?;
        state.value("epochs", &mut self.epochs)?;
        self.variant.state(state)
    }

    fn log(&mut self, budget: Budget, log: &mut Scalars) {
        log.set("train/learning_rate", self.config.common.learning_rate.at(budget));
        log.set("train/clip_range", self.config.clip_range.at(budget));
        if let Some(clip) = self.config.clip_range_vf {
            log.set("train/clip_range_vf", clip.at(budget));
        }
        self.means.log(MEANS, log);
        self.last_epoch_kl.log(["train/approx_kl"], log);
        log.set("train/loss", self.last_loss.into());
        log.set("train/n_updates", self.epochs as f64);
        self.estimates.log(log);
        self.networks.actor().log(log);
        self.variant.log(log);
    }

    fn validated(&mut self, episodes: &[EpisodeRecord]) {
        self.variant.validated(episodes);
    }
}

const MEANS: [&str; 5] = [
    "train/policy_gradient_loss",
    "train/value_loss",
    "train/entropy_loss",
    "train/clip_fraction",
    "train/grad_norm",
];
