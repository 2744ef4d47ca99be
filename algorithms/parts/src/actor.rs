//! The part of a learner that acts.

use rlgrid_core::random::Stream;
use rlgrid_core::{Error, Result, Scalars, Setup};
use rlgrid_network::{AdamStep, Init, Network};

use crate::math::{all_finite, exp};
use crate::table::sized;
use crate::{ActionLayout, CommonConfig, Distribution, State};

/// The name of the acting network in every algorithm's weights.
pub(crate) const POLICY: &str = "policy";

/// A network with a distribution over its outputs: all that the collector, a teacher and a saved
/// policy need of a learner.
pub struct Actor {
    /// From observations to the outputs that the layout's head describes.
    pub network: Box<dyn Network>,
    /// From those outputs to actions.
    pub distribution: Box<dyn Distribution>,
    /// How its outputs stand for the env's actions.
    pub layout: ActionLayout,
    /// The last batch's outputs, and then a loss's gradient there.
    outputs: Vec<f32>,
}

impl Actor {
    /// An actor with fresh weights.
    pub fn new(
        config: &CommonConfig,
        setup: &Setup,
        layout: ActionLayout,
        init: Init,
        distribution: Box<dyn Distribution>,
    ) -> Result<Self> {
        let network = config.build(setup, POLICY, config.actor_spec(setup.task, &layout)?, init)?;
        Ok(Self { network, distribution, layout, outputs: Vec::new() })
    }

    fn outputs_len(&self, observations: &[f32]) -> usize {
        observations.len() / self.layout.inputs * self.layout.outputs
    }

    /// The outputs for rows of scaled observations. A NaN or an infinity is an error.
    #[inline]
    pub fn infer(&mut self, observations: &[f32]) -> Result<(&ActionLayout, &[f32])> {
        let len = self.outputs_len(observations);
        self.network.infer(observations, sized(&mut self.outputs, len));
        if !all_finite(&self.outputs) {
            return Err(Error::non_finite("the policy gave a NaN or an infinity"));
        }
        Ok((&self.layout, &self.outputs))
    }

    /// Draws each row's action, and writes its log-probability.
    pub fn sample(
        &mut self,
        observations: &[f32],
        masks: &[bool],
        stream: &mut Stream,
        actions: &mut [f32],
        log_probs: &mut [f32],
    ) -> Result<()> {
        self.infer(observations)?;
        self.distribution.set(&self.outputs, masks);
        self.distribution.sample(stream, actions);
        self.distribution.log_prob(actions, log_probs);
        Ok(())
    }

    /// Writes each row's log-probability of its action and gives the mean entropy, keeping what
    /// [`backward`](Self::backward) needs.
    pub fn forward(
        &mut self,
        observations: &[f32],
        masks: &[bool],
        actions: &[f32],
        log_probs: &mut [f32],
    ) -> f32 {
        let len = self.outputs_len(observations);
        self.network.forward(observations, sized(&mut self.outputs, len));
        self.distribution.set(&self.outputs, masks);
        self.distribution.log_prob(actions, log_probs);
        self.distribution.entropy()
    }

    /// Differentiates Σ `weights` · log π(action) + `entropy_weight` · entropy for the batch of the
    /// last [`forward`](Self::forward), and gives the gradient's sum of squares.
    pub fn backward(&mut self, actions: &[f32], weights: &[f32], entropy_weight: f32) -> f64 {
        self.distribution.backward(actions, weights, entropy_weight, &mut self.outputs);
        self.network.backward(&self.outputs);
        let own = self.distribution.parameters().map_or(0.0, |own| own.gradient_norm_squared());
        self.network.gradient_norm_squared() + own
    }

    /// Takes a step of Adam along the last gradient.
    pub fn step(&mut self, step: AdamStep) {
        self.network.step(step);
        if let Some(parameters) = self.distribution.parameters() {
            parameters.step(step);
        }
    }

    /// Names its parameters as a saved policy expects them.
    pub fn state(&mut self, state: &mut State) -> Result<()> {
        state.network(POLICY, &mut *self.network)?;
        self.distribution.parameters().map_or(Ok(()), |own| state.parameters("log_std", own))
    }

    /// Logs the mean deviation of its actions, if it learns one apart from its network.
    pub fn log(&mut self, log: &mut Scalars) {
        if let log_std @ [_, ..] = &*self.free_parameters() {
            let sum: f32 = log_std.iter().copied().map(exp).sum();
            log.set("train/std", f64::from(sum) / log_std.len() as f64);
        }
    }

    pub(crate) fn duplicate(&self, setup: &Setup) -> Result<Self> {
        Ok(Self {
            network: self.network.duplicate(setup.backend)?,
            distribution: self.distribution.duplicate(),
            layout: self.layout.clone(),
            outputs: Vec::new(),
        })
    }

    /// The values of its distribution's parameters.
    pub(crate) fn free_parameters(&mut self) -> &mut [f32] {
        match self.distribution.parameters() {
            Some(own) => &mut own.values,
            None => &mut [],
        }
    }
}
