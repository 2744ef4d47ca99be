//! The policy that PPO, DQN and SAC-discrete all yield.

use std::any::Any;

use rlgrid_core::{AlgorithmConfig, Archive, Error, Percept, Policy, Result, Setup, require};

use crate::config::Shared;
use crate::dqn::DqnConfig;
use crate::layout::{Head, Layout};
use crate::math::all_finite;
use crate::network::Network;
use crate::normalizer::{Normalizer, Scaling};
use crate::ppo::PpoConfig;
use crate::sac::SacConfig;

/// The prefix of the acting network in every algorithm's weights.
pub(crate) const POLICY: &str = "policy";

/// A learned policy: a [`Scaling`] if it has one, then a [`Network`], then a [`Head`].
///
/// Those three describe it fully, so an exporter needs nothing else.
pub struct GreedyPolicy {
    layout: Layout,
    normalizer: Normalizer,
    network: Box<dyn Network>,
    inputs: Vec<f32>,
    outputs: Vec<f32>,
    mask: Vec<bool>,
    action: Vec<f32>,
}

impl GreedyPolicy {
    /// What [`AlgorithmConfig::policy`] gives for PPO, DQN and SAC-discrete, with its parts in
    /// view. Any other algorithm is an error.
    pub fn load(config: &dyn AlgorithmConfig, setup: &Setup, mut weights: Archive) -> Result<Self> {
        let (shared, layout) = describe(config, setup)?;
        shared.check_scaling()?;
        let mut normalizer = Normalizer::new(&shared, layout.inputs);
        normalizer.load(&weights)?;
        let spec = shared.spec(&layout, layout.outputs);
        Ok(Self {
            normalizer,
            network: spec.load(setup.backend, &weights.take(POLICY))?,
            inputs: vec![0.0; layout.inputs],
            outputs: vec![0.0; layout.outputs],
            mask: Vec::new(),
            action: vec![0.0; layout.action_len],
            layout,
        })
    }

    /// What it does to an observation first, if it was trained with `norm_obs`.
    pub fn scaling(&self) -> Option<&Scaling> {
        self.normalizer.observations.as_ref().map(|(_, scaling)| scaling)
    }

    /// Its network, whose [`spec`](Network::spec) and [`weights`](Network::weights) give the layers.
    pub fn network(&self) -> &dyn Network {
        &*self.network
    }

    /// How the network's outputs become an action.
    pub fn head(&self) -> &Head {
        &self.layout.head
    }
}

fn describe<'a>(config: &'a dyn AlgorithmConfig, setup: &Setup) -> Result<(Shared<'a>, Layout)> {
    let any: &dyn Any = config;
    if let Some(ppo) = any.downcast_ref::<PpoConfig>() {
        Ok((ppo.shared(), ppo.layout(setup)?))
    } else if let Some(dqn) = any.downcast_ref::<DqnConfig>() {
        Ok((dqn.shared(), dqn.layout(setup)?))
    } else if let Some(sac) = any.downcast_ref::<SacConfig>() {
        Ok((sac.shared(), sac.layout(setup)?))
    } else {
        let name = config.typetag_name();
        Err(Error::input(format!("`{name}` is not PPO, DQN or SAC-discrete")))
    }
}

impl Policy for GreedyPolicy {
    fn act(&mut self, percept: Percept, action: &mut [f64]) -> Result<()> {
        let Self { layout, inputs, outputs, mask, .. } = self;
        let (env_mask_len, env_action_len) = match &layout.head {
            Head::Branched { sizes, .. } | Head::Flattened { sizes, .. } => {
                (sizes.iter().sum(), sizes.len())
            }
            Head::Clipped { low, .. } => (0, low.len()),
        };
        for (what, given, wanted) in [
            ("an observation", percept.observation.len(), inputs.len()),
            ("a mask", percept.mask.len(), if percept.mask.is_empty() { 0 } else { env_mask_len }),
            ("an action", action.len(), env_action_len),
        ] {
            require!(given == wanted, "the policy takes {what} of {wanted} elements, not {given}");
        }
        inputs.copy_from_slice(percept.observation);
        self.normalizer.scale_observations(inputs);
        self.network.infer(inputs, outputs);
        if !all_finite(outputs) {
            return Err(Error::non_finite("the policy's network gave a NaN or an infinity"));
        }
        if layout.branches.is_empty() {
            layout.write_action(outputs, action);
            return Ok(());
        }
        mask.resize(
            if percept.mask.is_empty() { 0 } else { layout.outputs - layout.skipped },
            true,
        );
        layout.read_mask(percept.mask, mask);
        for (choice, branch) in self.action.iter_mut().zip(&layout.branches) {
            let best = layout.best_choice(branch, outputs, mask);
            require!(mask.get(branch.start + best) != Some(&false), "the mask allows no action");
            *choice = best as f32;
        }
        layout.write_action(&self.action, action);
        Ok(())
    }
}
