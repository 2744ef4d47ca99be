//! Soft actor-critic for discrete actions (Christodoulou, 2019): a step for the critics, then the
//! actor, then the temperature.
//!
//! ```text
//! V(s) = Σ_a π(a|s) · min(Q1, Q2)(s, a) + α · H(π(·|s))
//! y    = r + Γ · V(s′), by the target critics
//! L_Q  = mean weight · (Q(s, a) - y)², for each critic
//! L_π  = -mean V(s), by the critics just updated
//! L_α  = mean log α · (H - κ · Σ_d ln(allowed choices on branch d))
//! ```
//!
//! With several branches the policy is their product, and a critic's Q is the mean of its branches.
//! The lesser critic is then chosen after the expectation, since a branch's offset is arbitrary.

use rlgrid_core::*;
use rlgrid_network::Init;
use rlgrid_parts::table::{branch_mask, row, row_mut, sized};
use rlgrid_parts::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The settings of SAC-discrete.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SacDiscreteConfig {
    /// Those of every algorithm.
    #[serde(flatten)]
    pub common: CommonConfig,
    /// Those of replay.
    #[serde(flatten)]
    pub replay: ReplayConfig,
    /// The gradient steps between updates of the target networks, counted across rounds.
    #[schemars(range(min = 1, max = 1_000_000_000))]
    pub target_update_interval: u64,
    /// The actor's step size, if not `learning_rate`; may be "lin_x".
    pub actor_learning_rate: Option<Schedule>,
    /// The weight of entropy, α: a fixed number, or "auto_x" to tune it from x ("auto" from 1).
    pub ent_coef: EntropyCoefficient,
    /// The entropy that a tuned α aims for, as a share of the most that the mask allows.
    #[schemars(extend("exclusiveMinimum" = 0, "exclusiveMaximum" = 1))]
    pub target_entropy_scale: f64,
    /// The least that a tuned α may become.
    pub ent_coef_min: f64,
    /// The most that a tuned α may become.
    pub ent_coef_max: f64,
    /// The weight of entropy in the critics' targets, if not α; 0 leaves it out.
    #[schemars(range(min = 0, max = 1e6))]
    pub backup_ent_coef: Option<f64>,
    /// Whether to take the mean of the two critics in place of the lesser.
    pub average_critics: bool,
}

impl Default for SacDiscreteConfig {
    fn default() -> Self {
        let (mut common, mut replay) = (CommonConfig::default(), ReplayConfig::default());
        (common.learning_rate, common.adam_eps) = (Schedule::Constant(1e-3), 1e-4);
        (replay.learning_starts, replay.train_freq) = (1000, 4);
        Self {
            common,
            replay,
            target_update_interval: 1,
            actor_learning_rate: None,
            ent_coef: EntropyCoefficient::tuned(0.1),
            target_entropy_scale: 0.5,
            ent_coef_min: 1e-4,
            ent_coef_max: 10.0,
            backup_ent_coef: None,
            average_critics: false,
        }
    }
}

impl SacDiscreteConfig {
    fn layout(&self, setup: &Setup) -> Result<ActionLayout> {
        ActionLayout::new(setup.task, self.common.multi_discrete, Head::Stochastic)?
            .require_discrete("sac-discrete")
    }

    fn check(&self, setup: &Setup) -> Result<()> {
        self.replay.check(&self.common, setup)?;
        settings::check("algo", self)?;
        let rate = self.actor_learning_rate;
        rate.map_or(Ok(()), |rate| check::learning_rate("actor_learning_rate", rate, setup))
    }
}

#[typetag::serde(name = "sac-discrete")]
impl AlgorithmConfig for SacDiscreteConfig {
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
        self.replay.learns_within(&self.common, steps)
    }

    fn build(&self, setup: &Setup) -> Result<Box<dyn Algorithm>> {
        off_policy(&self.common, &self.replay, setup, Sampling, SacDiscrete::new(self, setup)?)
    }

    fn policy(&self, setup: &Setup, weights: Archive) -> Result<Box<dyn Policy>> {
        NetworkPolicy::load(&self.common, setup, self.layout(setup)?, weights)
    }
}

/// Replaces the first critic's outputs by the `q` of each choice in V = Σ π·q + α·H.
fn combine(layout: &ActionLayout, probs: &[f32], [q1, q2]: &mut [Vec<f32>; 2], average: bool) {
    let per_branch = (layout.branches.len() as f32).recip();
    if average {
        q1.iter_mut().zip(q2).for_each(|(q1, q2)| *q1 = 0.5 * (*q1 + *q2) * per_branch);
    } else if layout.branches.len() == 1 {
        q1.iter_mut().zip(q2).for_each(|(q1, q2)| *q1 = math::min(*q1, *q2));
    } else {
        for (index, probs) in probs.chunks_exact(layout.outputs).enumerate() {
            let (q1, q2) = (row_mut(q1, index, probs.len()), row(q2, index, probs.len()));
            if dot(probs, q2) < dot(probs, q1) {
                q1.copy_from_slice(q2);
            }
            q1.iter_mut().for_each(|q| *q *= per_branch);
        }
    }
}

#[inline(always)]
fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Writes each row's `y`, given the policy and each choice's `q` at the next observations.
fn targets(batch: &Batch, policy: &Categorical, q: &[f32], alpha: f32, y: &mut [f32]) {
    let (width, branches) = (q.len() / y.len(), policy.entropies.len() / y.len());
    for (index, y) in y.iter_mut().enumerate() {
        *y = batch.target(index, || {
            let entropy: f32 = row(&policy.entropies, index, branches).iter().sum();
            dot(row(&policy.probs, index, width), row(q, index, width)) + alpha * entropy
        });
    }
}

/// One critic's loss and its mean Q. It replaces `outputs` by the loss's gradient there, and adds
/// half the size of each row's TD error to `td_errors`.
fn critic_loss(
    layout: &ActionLayout,
    batch: &Batch,
    targets: &[f32],
    outputs: &mut [f32],
    td_errors: &mut [f32],
) -> (f32, f32) {
    let per_branch = (layout.branches.len() as f32).recip();
    let (share, mut loss, mut q_sum) = ((targets.len() as f32).recip(), 0.0, 0.0);
    for (index, outputs) in outputs.chunks_exact_mut(layout.outputs).enumerate() {
        let choices = layout.branches.iter().zip(row(&batch.actions, index, layout.action_len));
        let taken = choices.map(|(branch, &choice)| branch.start + choice as u32 as usize);
        let q = per_branch * taken.clone().map(|at| outputs[at]).sum::<f32>();
        let (td_error, weight) = (q - targets[index], share * batch.weights[index]);
        q_sum += q;
        loss += weight * td_error * td_error;
        td_errors[index] += 0.5 * td_error.abs();
        outputs.fill(0.0);
        taken.for_each(|at| outputs[at] = 2.0 * weight * td_error * per_branch);
    }
    (loss, share * q_sum)
}

/// The actor's loss. It replaces `q` by its gradient at the logits.
fn actor_loss(layout: &ActionLayout, policy: &Categorical, q: &mut [f32], alpha: f32) -> f32 {
    let rows = q.len() / layout.outputs;
    let (share, mut loss) = ((rows as f32).recip(), 0.0);
    for_each_branch(
        &layout.branches,
        rows,
        #[inline(always)]
        |BranchSlot { branch, choices, .. }| {
            let (probs, log_probs) =
                (&policy.probs[choices.clone()], &policy.log_probs[choices.clone()]);
            let q = &mut q[choices];
            let value = dot(probs, q) + alpha * policy.entropies[branch];
            loss -= share * value;
            for ((slot, prob), log_prob) in q.iter_mut().zip(probs).zip(log_probs) {
                *slot = share * prob * (value - *slot + alpha * log_prob);
            }
        },
    );
    loss
}

/// The mean over rows of the greatest entropy that the mask allows, so that a target which is a
/// share of it can always be reached.
fn max_entropy(layout: &ActionLayout, masks: &[bool]) -> f32 {
    if masks.is_empty() {
        return layout.branches.iter().map(|branch| math::ln(branch.len() as f32)).sum();
    }
    let mut sum = 0.0;
    for mask in masks.chunks_exact(layout.mask_len) {
        for branch in &layout.branches {
            sum += math::ln(
                branch_mask(mask, branch).iter().filter(|&&allowed| allowed).count() as f32
            );
        }
    }
    sum / (masks.len() / layout.mask_len) as f32
}

/// Public only so that tests can take single steps.
#[doc(hidden)]
pub struct SacDiscrete {
    pub actor: Actor,
    pub critics: TwinCritics,
    pub temperature: Temperature,
    pub y: Vec<f32>,
    config: SacDiscreteConfig,
    policy: Categorical,
    logits: Vec<f32>,
    q: [Vec<f32>; 2],
    critic_means: Means<3>,
    actor_means: Means<4>,
}

impl SacDiscrete {
    pub fn new(config: &SacDiscreteConfig, setup: &Setup) -> Result<Self> {
        let layout = config.layout(setup)?;
        config.check(setup)?;
        let policy = Categorical::new(&layout);
        let (y, logits, q, critic_means, actor_means) = Default::default();
        Ok(Self {
            temperature: Temperature::new(
                config.ent_coef,
                config.ent_coef_min..=config.ent_coef_max,
            )?,
            critics: TwinCritics::new(&config.common, setup, &layout)?,
            actor: Actor::new(
                &config.common,
                setup,
                layout,
                Init::Uniform,
                Box::new(policy.clone()),
            )?,
            config: config.clone(),
            policy,
            y,
            logits,
            q,
            critic_means,
            actor_means,
        })
    }

    fn update_critics(
        &mut self,
        batch: &Batch,
        budget: Budget,
        td_errors: &mut [f32],
    ) -> Result<()> {
        let Self { actor: Actor { network: actor, layout, .. }, config, policy, logits, q, .. } =
            self;
        let (len, y) = (td_errors.len() * layout.outputs, sized(&mut self.y, td_errors.len()));
        actor.infer(&batch.next_observations, sized(logits, len));
        policy.set(logits, &batch.next_masks);
        for (target, q) in self.critics.targets.iter_mut().zip(&mut *q) {
            target.infer(&batch.next_observations, sized(q, len));
        }
        combine(layout, &policy.probs, q, config.average_critics);
        let alpha = config.backup_ent_coef.map_or(self.temperature.alpha(), |alpha| alpha as f32);
        targets(batch, policy, &q[0], alpha, y);

        td_errors.fill(0.0);
        for (critic, q) in self.critics.online.iter_mut().zip(q) {
            critic.forward(&batch.observations, q);
            let (loss, q_mean) = critic_loss(layout, batch, y, q, td_errors);
            critic.backward(q);
            let norm = critic.gradient_norm_squared().sqrt();
            require_finite([("SAC's critic loss", loss.into()), ("SAC's critic gradient", norm)])?;
            critic.step(config.common.adam(budget));
            self.critic_means.add([loss, q_mean, norm as f32]);
        }
        Ok(())
    }

    fn update_actor(&mut self, batch: &Batch, budget: Budget) -> Result<()> {
        let Self { actor: Actor { network: actor, layout, .. }, config, policy, logits, q, .. } =
            self;
        for (critic, q) in self.critics.online.iter_mut().zip(&mut *q) {
            critic.infer(&batch.observations, q);
        }
        actor.forward(&batch.observations, logits);
        policy.set(logits, &batch.masks);
        combine(layout, &policy.probs, q, config.average_critics);
        let loss = actor_loss(layout, policy, &mut q[0], self.temperature.alpha());
        actor.backward(&q[0]);
        let norm = actor.gradient_norm_squared();
        require_finite([("SAC's actor loss", loss.into()), ("SAC's actor gradient", norm)])?;
        let (adam, mut actor_adam) = (config.common.adam(budget), config.common.adam(budget));
        if let Some(schedule) = config.actor_learning_rate {
            actor_adam.learning_rate = schedule.at(budget) as f32;
        }
        actor.step(actor_adam);

        let entropy = policy.entropy();
        let target = config.target_entropy_scale as f32 * max_entropy(layout, &batch.masks);
        let alpha_loss = self.temperature.step(entropy - target, adam);
        self.actor_means.add([loss, alpha_loss, entropy, target]);
        Ok(())
    }
}

impl OffPolicyUpdate for SacDiscrete {
    fn update(
        &mut self,
        batch: &Batch,
        context: UpdateContext,
        td_errors: &mut [f32],
    ) -> Result<()> {
        self.update_critics(batch, context.budget, td_errors)?;
        if !context.critics_only {
            self.update_actor(batch, context.budget)?;
        }
        if (context.updates + 1).is_multiple_of(self.config.target_update_interval) {
            self.critics.update_targets(self.config.replay.tau as f32);
        }
        Ok(())
    }
}

impl Model for SacDiscrete {
    fn actor(&mut self) -> &mut Actor {
        &mut self.actor
    }

    fn state(&mut self, state: &mut State) -> Result<()> {
        self.actor.state(state)?;
        self.critics.state(state)?;
        self.temperature.state(state)
    }

    fn log(&mut self, budget: Budget, log: &mut Scalars) {
        log.set("train/learning_rate", self.config.common.learning_rate.at(budget));
        log.set("train/ent_coef", self.temperature.alpha().into());
        self.critic_means.log(["train/critic_loss", "train/value_mean", "train/grad_norm"], log);
        let names =
            ["train/actor_loss", "train/ent_coef_loss", "train/entropy", "train/target_entropy"];
        self.actor_means.log(names, log);
    }
}
