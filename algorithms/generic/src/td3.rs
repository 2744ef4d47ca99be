//! Twin delayed DDPG (Fujimoto et al., 2018), with Stable-Baselines3's conventions.
//!
//! ```text
//! a′  = clamp(μ_target(s′) + clamp(σ·ε, ±c), ±1)
//! y   = r + Γ · min(Q1, Q2)(s′, a′), by the target critics
//! L_Q = Σ over critics of mean weight · (Q(s, a) - y)²
//! L_μ = -mean Q1(s, μ(s)), once in `policy_delay` updates, when the targets also move
//! ```

use rlgrid_core::random::{self, Stream};
use rlgrid_core::*;
use rlgrid_network::{AdamStep, Init, Network};
use rlgrid_parts::table::sized;
use rlgrid_parts::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The settings of TD3. Its noises are in units of half an action's range.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Td3Config {
    /// Those of every algorithm.
    #[serde(flatten)]
    pub common: CommonConfig,
    /// Those of replay.
    #[serde(flatten)]
    pub replay: ReplayConfig,
    /// The actor and the targets move once in this many updates.
    #[schemars(range(min = 1, max = 1000))]
    pub policy_delay: u64,
    /// The deviation of the normal noise with which it explores, in halves of an action's range.
    #[schemars(range(min = 1e-6, max = 10))]
    pub action_noise: f64,
    /// The deviation of the noise that smooths a target's action, in the same units.
    #[schemars(range(min = 0, max = 10))]
    pub target_policy_noise: f64,
    /// The largest size of that noise.
    #[schemars(range(min = 0, max = 10))]
    pub target_noise_clip: f64,
}

impl Default for Td3Config {
    fn default() -> Self {
        let mut common = CommonConfig::default();
        (common.batch_size, common.hidden) = (256, vec![400, 300]);
        common.learning_rate = Schedule::Constant(1e-3);
        Self {
            common,
            replay: ReplayConfig::default(),
            policy_delay: 2,
            action_noise: 0.1,
            target_policy_noise: 0.2,
            target_noise_clip: 0.5,
        }
    }
}

impl Td3Config {
    fn layout(&self, setup: &Setup) -> Result<ActionLayout> {
        ActionLayout::new(setup.task, self.common.multi_discrete, Head::Tanh)?
            .require_bounded("td3")
    }

    fn check(&self, setup: &Setup) -> Result<()> {
        settings::check("algo", self)?;
        self.replay.check(&self.common, setup)
    }
}

#[typetag::serde(name = "td3")]
impl AlgorithmConfig for Td3Config {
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
        off_policy(&self.common, &self.replay, setup, Sampling, Td3::new(self, setup)?)
    }

    fn policy(&self, setup: &Setup, weights: Archive) -> Result<Box<dyn Policy>> {
        NetworkPolicy::load(&self.common, setup, self.layout(setup)?, weights)
    }
}

/// Public only so that tests can take single steps, with noise of their own.
#[doc(hidden)]
pub struct Td3 {
    pub actor: Actor,
    pub target_actor: Box<dyn Network>,
    pub critics: TwinCritics,
    /// ε, for the latest targets.
    pub noise: Vec<f32>,
    config: Td3Config,
    stream: Stream,
    scratch: [Vec<f32>; 2],
    critic_means: Means<3>,
    actor_means: Means<1>,
}

impl Td3 {
    pub fn new(config: &Td3Config, setup: &Setup) -> Result<Self> {
        let layout = config.layout(setup)?;
        config.check(setup)?;
        let exploration = Box::new(ActionNoise::new(layout.action_len, config.action_noise as f32));
        let actor = Actor::new(&config.common, setup, layout, Init::Uniform, exploration)?;
        let (scratch, critic_means, actor_means) = Default::default();
        Ok(Self {
            target_actor: actor.network.duplicate(setup.backend)?,
            critics: TwinCritics::new(&config.common, setup, &actor.layout)?,
            noise: vec![0.0; config.common.batch_size * actor.layout.action_len],
            config: config.clone(),
            stream: random::stream(setup.seed, "update noise", 0),
            actor,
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
        let [actions, y] = &mut self.scratch;
        let (deviation, clip) =
            (self.config.target_policy_noise as f32, self.config.target_noise_clip as f32);
        self.target_actor.infer(&batch.next_observations, sized(actions, self.noise.len()));
        for (action, noise) in actions.iter_mut().zip(&self.noise) {
            *action = (action.tanh() + (deviation * noise).clamp(-clip, clip)).clamp(-1.0, 1.0);
        }
        let q = self.critics.target_values(&batch.next_observations, actions);
        for (row, y) in sized(y, q.len()).iter_mut().enumerate() {
            *y = batch.target(row, || q[row]);
        }
        self.critic_means.add(self.critics.fit(batch, y, 1.0, adam, td_errors)?);
        Ok(())
    }

    /// Follows [`update_critics`](Self::update_critics).
    pub fn update_actor(&mut self, batch: &Batch, adam: AdamStep) -> Result<()> {
        let ([actions, gradients], actor) = (&mut self.scratch, &mut self.actor.network);
        actor.forward(&batch.observations, actions);
        actions.iter_mut().for_each(|action| *action = action.tanh());
        let gradients = sized(gradients, actions.len());
        let loss = self.critics.action_loss(1, &batch.observations, actions, gradients)?;
        gradients
            .iter_mut()
            .zip(&*actions)
            .for_each(|(slope, action)| *slope *= 1.0 - action * action);
        actor.backward(gradients);
        let norm = actor.gradient_norm_squared();
        require_finite([("TD3's actor loss", loss.into()), ("TD3's actor gradient", norm)])?;
        actor.step(adam);
        self.actor_means.add([loss]);
        Ok(())
    }

    pub fn update_targets(&mut self) {
        let tau = self.config.replay.tau as f32;
        self.critics.update_targets(tau);
        self.target_actor.blend_from(&*self.actor.network, tau);
    }
}

impl OffPolicyUpdate for Td3 {
    fn update(
        &mut self,
        batch: &Batch,
        context: UpdateContext,
        td_errors: &mut [f32],
    ) -> Result<()> {
        let adam = self.config.common.adam(context.budget);
        math::fill_normal(&mut self.noise, &mut self.stream);
        self.update_critics(batch, adam, td_errors)?;
        if (context.updates + 1).is_multiple_of(self.config.policy_delay) {
            if !context.critics_only {
                self.update_actor(batch, adam)?;
            }
            self.update_targets();
        }
        Ok(())
    }
}

impl Model for Td3 {
    fn actor(&mut self) -> &mut Actor {
        &mut self.actor
    }

    fn state(&mut self, state: &mut State) -> Result<()> {
        self.actor.state(state)?;
        state.target("target_policy", &mut *self.target_actor, &*self.actor.network)?;
        self.critics.state(state)?;
        state.value("noise", &mut self.stream)
    }

    fn log(&mut self, budget: Budget, log: &mut Scalars) {
        log.set("train/learning_rate", self.config.common.learning_rate.at(budget));
        self.critic_means.log(["train/critic_loss", "train/value_mean", "train/grad_norm"], log);
        self.actor_means.log(["train/actor_loss"], log);
    }
}
