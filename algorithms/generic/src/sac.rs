//! Soft actor-critic (Haarnoja et al., 2018), with Stable-Baselines3's conventions.
//!
//! ```text
//! y   = r + Γ · (min(Q1, Q2)(s′, a′) - α · log π(a′|s′)), by the target critics, with a′ ~ π(·|s′)
//! L_Q = ½ Σ over critics of mean weight · (Q(s, a) - y)²
//! L_π = mean (α · log π(ã|s) - min(Q1, Q2)(s, ã)), with ã = tanh(μ + σ·ε)
//! L_α = mean log α · (-log π(ã|s) - H*)
//! ```

use rlgrid_core::random::{self, Stream};
use rlgrid_core::*;
use rlgrid_network::{AdamStep, Init};
use rlgrid_parts::table::sized;
use rlgrid_parts::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The settings of SAC.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SacConfig {
    /// Those of every algorithm.
    #[serde(flatten)]
    pub common: CommonConfig,
    /// Those of replay.
    #[serde(flatten)]
    pub replay: ReplayConfig,
    /// The gradient steps between updates of the target networks, counted afresh in each round.
    pub target_update_interval: u64,
    /// The weight of entropy, α: a fixed number, or "auto_x" to tune it from x ("auto" from 1).
    pub ent_coef: EntropyCoefficient,
    /// The entropy that a tuned α aims for; if unset, -1 for each element of an action.
    pub target_entropy: Option<f64>,
    /// The least that a tuned α may become.
    pub ent_coef_min: f64,
    /// The most that a tuned α may become.
    pub ent_coef_max: f64,
}

impl Default for SacConfig {
    fn default() -> Self {
        let mut common = CommonConfig::default();
        (common.batch_size, common.hidden) = (256, vec![256, 256]);
        Self {
            common,
            replay: ReplayConfig::default(),
            target_update_interval: 1,
            ent_coef: EntropyCoefficient::tuned(1.0),
            target_entropy: None,
            ent_coef_min: 1e-8,
            ent_coef_max: 1e4,
        }
    }
}

impl SacConfig {
    fn layout(&self, setup: &Setup) -> Result<ActionLayout> {
        ActionLayout::new(setup.task, self.common.multi_discrete, Head::SquashedGaussian)?
            .require_bounded("sac")
    }

    fn check(&self, setup: &Setup, action_len: usize) -> Result<()> {
        self.replay.check(&self.common, setup)?;
        let round = self.replay.round_len(&self.common);
        require!(
            (1..=round).contains(&self.target_update_interval),
            "`algo.target_update_interval` counts the gradient steps of one round, so with this \
             `algo.gradient_steps` it must be from 1 to {round}; for slower targets, lower `algo.tau`"
        );
        // No distribution from -1 to 1 has more entropy than the uniform one.
        let reachable = -1e6..=action_len as f64 * std::f64::consts::LN_2;
        check::within("target_entropy", self.target_entropy.unwrap_or(0.0), reachable)
    }
}

#[typetag::serde(name = "sac")]
impl AlgorithmConfig for SacConfig {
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
        off_policy(&self.common, &self.replay, setup, Sampling, Sac::new(self, setup)?)
    }

    fn policy(&self, setup: &Setup, weights: Archive) -> Result<Box<dyn Policy>> {
        NetworkPolicy::load(&self.common, setup, self.layout(setup)?, weights)
    }
}

/// Public only so that tests can take single steps, with noise of their own.
#[doc(hidden)]
pub struct Sac {
    pub actor: Actor,
    pub critics: TwinCritics,
    pub temperature: Temperature,
    /// ε, for the latest draw of actions.
    pub noise: Vec<f32>,
    config: SacConfig,
    policy: SquashedGaussian,
    stream: Stream,
    scratch: [Vec<f32>; 4],
    critic_means: Means<3>,
    actor_means: Means<3>,
}

impl Sac {
    pub fn new(config: &SacConfig, setup: &Setup) -> Result<Self> {
        let layout = config.layout(setup)?;
        config.check(setup, layout.action_len)?;
        let (policy, rows) = (SquashedGaussian::new(layout.action_len), config.common.batch_size);
        let (scratch, critic_means, actor_means) = Default::default();
        Ok(Self {
            temperature: Temperature::new(
                config.ent_coef,
                config.ent_coef_min..=config.ent_coef_max,
            )?,
            critics: TwinCritics::new(&config.common, setup, &layout)?,
            noise: vec![0.0; rows * layout.action_len],
            actor: Actor::new(
                &config.common,
                setup,
                layout,
                Init::Uniform,
                Box::new(policy.clone()),
            )?,
            config: config.clone(),
            stream: random::stream(setup.seed, "update noise", 0),
            policy,
            scratch,
            critic_means,
            actor_means,
        })
    }

    pub fn update_critics(
        &mut self,
        batch: &Batch,
        adam: AdamStep,
        td_errors: &mut [f32],
    ) -> Result<()> {
        let ([outputs, actions, log_probs, y], rows) = (&mut self.scratch, batch.rewards.len());
        let outputs = sized(outputs, 2 * self.noise.len());
        self.actor.network.infer(&batch.next_observations, outputs);
        self.policy.set(outputs, &[]);
        self.policy.rsample(&self.noise, sized(actions, self.noise.len()), sized(log_probs, rows));
        let (q, alpha) = (
            self.critics.target_values(&batch.next_observations, actions),
            self.temperature.alpha(),
        );
        for (row, y) in sized(y, rows).iter_mut().enumerate() {
            *y = batch.target(row, || q[row] - alpha * log_probs[row]);
        }
        self.critic_means.add(self.critics.fit(batch, y, 0.5, adam, td_errors)?);
        Ok(())
    }

    /// Follows [`update_critics`](Self::update_critics).
    pub fn update_actor(&mut self, batch: &Batch, adam: AdamStep) -> Result<()> {
        let ([outputs, actions, log_probs, at_actions], actor) =
            (&mut self.scratch, &mut self.actor.network);
        let (alpha, share) = (self.temperature.alpha(), (log_probs.len() as f32).recip());
        actor.forward(&batch.observations, outputs);
        self.policy.set(outputs, &[]);
        self.policy.rsample(&self.noise, actions, log_probs);
        let entropy = -share * log_probs.iter().sum::<f32>();
        let at_actions = sized(at_actions, actions.len());
        let loss = self.critics.action_loss(2, &batch.observations, actions, at_actions)?
            - alpha * entropy;
        self.policy.rsample_backward(&self.noise, actions, at_actions, alpha * share, outputs);
        actor.backward(outputs);
        let norm = actor.gradient_norm_squared();
        require_finite([("SAC's actor loss", loss.into()), ("SAC's actor gradient", norm)])?;
        actor.step(adam);

        let target = self.config.target_entropy.unwrap_or(-(self.actor.layout.action_len as f64));
        let alpha_loss = self.temperature.step(entropy - target as f32, adam);
        self.actor_means.add([loss, alpha_loss, entropy]);
        Ok(())
    }
}

impl OffPolicyUpdate for Sac {
    fn update(
        &mut self,
        batch: &Batch,
        context: UpdateContext,
        td_errors: &mut [f32],
    ) -> Result<()> {
        let adam = self.config.common.adam(context.budget);
        math::fill_normal(&mut self.noise, &mut self.stream);
        self.update_critics(batch, adam, td_errors)?;
        if !context.critics_only {
            math::fill_normal(&mut self.noise, &mut self.stream);
            self.update_actor(batch, adam)?;
        }
        if context.gradient_step.is_multiple_of(self.config.target_update_interval) {
            self.critics.update_targets(self.config.replay.tau as f32);
        }
        Ok(())
    }
}

impl Model for Sac {
    fn actor(&mut self) -> &mut Actor {
        &mut self.actor
    }

    fn state(&mut self, state: &mut State) -> Result<()> {
        self.actor.state(state)?;
        self.critics.state(state)?;
        self.temperature.state(state)?;
        state.value("noise", &mut self.stream)
    }

    fn log(&mut self, budget: Budget, log: &mut Scalars) {
        log.set("train/learning_rate", self.config.common.learning_rate.at(budget));
        log.set("train/ent_coef", self.temperature.alpha().into());
        self.critic_means.log(["train/critic_loss", "train/value_mean", "train/grad_norm"], log);
        self.actor_means.log(["train/actor_loss", "train/ent_coef_loss", "train/entropy"], log);
    }
}
