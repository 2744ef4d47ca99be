//! The policy that every algorithm made from these parts yields.

use rlgrid_core::{Archive, Episode, Error, Percept, Policy, Preferences, Result, Setup, require};
use rlgrid_network::Network;

use crate::actor::POLICY;
use crate::math::all_finite;
use crate::table::branch_mask;
use crate::{ActionLayout, Categorical, CommonConfig, Distribution, Head, Normalizer};

/// A trained [`Actor`](crate::Actor) with its normaliser. It takes the likeliest or most valuable
/// action that the mask allows, the first of equals.
pub struct NetworkPolicy {
    pub(crate) layout: ActionLayout,
    pub(crate) normalizer: Normalizer,
    pub(crate) network: Box<dyn Network>,
    /// The last observation, and the state with which a recurrent network meets the next.
    inputs: Vec<f32>,
    outputs: Vec<f32>,
    mask: Vec<bool>,
    action: Vec<f32>,
}

impl NetworkPolicy {
    /// What [`AlgorithmConfig::policy`](rlgrid_core::AlgorithmConfig::policy) gives, for an actor
    /// that was built with this `config` and `layout`.
    pub fn load(
        config: &CommonConfig,
        setup: &Setup,
        layout: ActionLayout,
        mut weights: Archive,
    ) -> Result<Box<dyn Policy>> {
        let mut normalizer = Normalizer::for_layout(config, &layout);
        normalizer.load(&weights)?;
        let layout = layout.as_stored(&weights);
        let spec = config.actor_spec(setup.task, &layout)?;
        Ok(Box::new(Self {
            normalizer,
            network: spec.load(setup.backend, &weights.take(POLICY))?,
            inputs: vec![0.0; layout.inputs],
            outputs: vec![0.0; layout.outputs],
            mask: Vec::new(),
            action: vec![0.0; layout.action_len],
            layout,
        }))
    }

    /// The `count` allowed actions whose scores, summed over the branches, are greatest. The best
    /// of the whole are among the best of each first few branches, so this is exact.
    fn best_actions(&self, count: usize) -> Vec<(f64, Vec<f32>)> {
        let mut best = vec![(0.0, Vec::new())];
        for branch in &self.layout.branches {
            let scores = &self.outputs[self.layout.skipped..][branch.clone()];
            let mask = branch_mask(&self.mask, branch);
            let mut choices: Vec<usize> =
                (0..branch.len()).filter(|&choice| mask.get(choice) != Some(&false)).collect();
            choices.sort_by(|&a, &b| (scores[b] + 0.0).total_cmp(&(scores[a] + 0.0)));
            choices.truncate(count);
            let extended = best.iter().flat_map(|(sum, action): &(f64, Vec<f32>)| {
                choices.iter().map(move |&choice| {
                    (sum + f64::from(scores[choice]), [&action[..], &[choice as f32]].concat())
                })
            });
            best = extended.collect();
            best.sort_by(|a, b| b.0.total_cmp(&a.0));
            best.truncate(count);
        }
        best
    }
}

impl Policy for NetworkPolicy {
    fn act(&mut self, percept: Percept, action: &mut [f64]) -> Result<()> {
        let Self { layout, inputs, outputs, mask, .. } = self;
        let is_masked = !percept.mask.is_empty();
        for (what, given, wanted) in [
            ("an observation", percept.observation.len(), layout.observed()),
            ("a mask", percept.mask.len(), if is_masked { layout.space.mask_len() } else { 0 }),
            ("an action", action.len(), layout.space.width()),
        ] {
            require!(given == wanted, "the policy takes {what} of {wanted} elements, not {given}");
        }
        let observation = &mut inputs[..layout.observed()];
        observation.copy_from_slice(percept.observation);
        self.normalizer.scale_observations(observation);
        self.network.infer(inputs, outputs);
        inputs[layout.observed()..].copy_from_slice(self.network.states());
        if !all_finite(outputs) {
            return Err(Error::non_finite("the policy's network gave a NaN or an infinity"));
        }
        if layout.branches.is_empty() {
            for (slot, &output) in self.action.iter_mut().zip(&*outputs) {
                *slot = if layout.is_squashed() { output.tanh() } else { output };
            }
        }
        mask.resize(if is_masked { layout.outputs - layout.skipped } else { 0 }, true);
        layout.read_mask(percept.mask, mask);
        for (choice, branch) in self.action.iter_mut().zip(&layout.branches) {
            let best = layout.best_choice(branch, outputs, mask);
            require!(mask.get(branch.start + best) != Some(&false), "the mask allows no action");
            *choice = best as f32;
        }
        layout.write_action(&self.action, action);
        Ok(())
    }

    fn rank(&mut self, percept: Percept, width: usize, actions: &mut [f64]) -> Result<usize> {
        self.act(percept, &mut actions[..width])?;
        if self.layout.branches.is_empty() {
            return Ok(1);
        }
        let best = self.best_actions(actions.len() / width);
        for ((_, action), row) in best.iter().zip(actions.chunks_exact_mut(width)) {
            self.layout.write_action(action, row);
        }
        Ok(best.len())
    }

    fn preferences(&self) -> Option<Preferences> {
        let Self { layout, outputs, .. } = self;
        if layout.branches.is_empty() {
            return None;
        }
        if layout.head == Head::Stochastic {
            let mut distribution = Categorical::new(layout);
            distribution.set(outputs, &self.mask);
            return Some(Preferences::Probabilities(distribution.probs));
        }
        let values = layout.branches.iter().flat_map(|branch| {
            (0..branch.len()).map(move |choice| layout.q_value(branch, outputs, choice))
        });
        Some(Preferences::Values(values.collect()))
    }

    fn reset(&mut self, _: &Episode) {
        self.inputs.fill(0.0);
    }

    fn to_onnx(&self) -> Result<Vec<u8>> {
        crate::export::to_onnx(self)
    }
}
