//! A module in training.

use burn::module::Module;
use burn::tensor::{Gradients, Tensor};
use rlgrid_core::{Archive, Result};
use rlgrid_network::{AdamStep, TrainingState};

use crate::parameters::{self, Named};
use crate::transfer;

/// A module with its gradient and its Adam state, all of which fit in an [`Archive`].
///
/// Burn's own optimiser clips each tensor separately, and silently drops its state when weights
/// come back under new ids. This one takes a scale for the whole gradient, and stores its state
/// as the fused backend does.
#[derive(Clone, Debug)]
pub struct Learner<M> {
    module: M,
    gradients: Named,
    moments: [Named; 2],
    steps: u64,
}

impl<M: Module> Learner<M> {
    /// Starts to train a module that lies on a [`device`](crate::device).
    pub fn new(module: M) -> Self {
        let zeros = parameters::zeros_like(&parameters::of(&module));
        Self { module, gradients: Named::new(), moments: [zeros.clone(), zeros], steps: 0 }
    }

    /// The module, for computing a loss. To act or compute targets, use its `valid()` copy and
    /// inputs on `device.without_autodiff()`, which record no graph.
    pub fn module(&self) -> &M {
        &self.module
    }

    /// Keeps this module's part of a `loss.backward()`, in place of the last.
    pub fn set_gradients(&mut self, gradients: &Gradients) {
        self.gradients = parameters::gradients_of(&self.module, gradients);
    }

    pub(crate) fn clear_gradients(&mut self) {
        self.gradients.clear();
    }

    /// The gradient's sum of squares.
    pub fn gradient_norm_squared(&self) -> f64 {
        let sums = self.gradients.values().map(|g| (g.values.clone() * g.values.clone()).sum());
        sums.reduce(Tensor::add).map_or(0.0, |sum| transfer::read(sum)[0].into())
    }

    /// The gradient, laid out like the [`weights`](crate::weights).
    pub fn gradients(&self) -> Archive {
        let mut all = parameters::zeros_like(&self.moments[0]);
        all.extend(self.gradients.clone());
        parameters::archive_of(&all)
    }

    /// Takes one step of Adam. Parameters that the loss did not reach stay as they are.
    pub fn step(&mut self, step: AdamStep) {
        self.steps = self.steps.saturating_add(1);
        let (rate, epsilon) = step.corrected(self.steps);
        let mut values = parameters::of(&self.module);
        let [first, second] = &mut self.moments;
        for (((name, value), m), v) in
            values.iter_mut().zip(first.values_mut()).zip(second.values_mut())
        {
            let Some(gradient) = self.gradients.get(name) else { continue };
            let g = gradient.values.clone() * step.gradient_scale;
            m.values = m.values.clone() * AdamStep::BETA_1 + g.clone() * (1.0 - AdamStep::BETA_1);
            v.values =
                v.values.clone() * AdamStep::BETA_2 + g.clone() * g * (1.0 - AdamStep::BETA_2);
            let spread = v.values.clone().sqrt() + epsilon.max(f32::MIN_POSITIVE);
            value.values = value.values.clone() - m.values.clone() / spread * rate;
        }
        values.retain(|name, _| self.gradients.contains_key(name));
        self.module = parameters::replaced(self.module.clone(), values);
    }

    /// Moves each weight `share` of the way to that of `source`, as [`blended`](crate::blended) does.
    pub fn blend_from(&mut self, source: &M, share: f32) {
        self.module = parameters::blended(self.module.clone(), source, share);
    }

    /// Replaces the [`weights`](crate::weights), and leaves Adam's state as it is.
    pub fn set_weights(&mut self, weights: &Archive) -> Result<()> {
        self.module = parameters::with_weights(self.module.clone(), weights)?;
        Ok(())
    }

    /// The weights and Adam's state.
    pub fn save(&self) -> Result<Archive> {
        let moments = self.moments.each_ref().map(parameters::archive_of);
        TrainingState::new(parameters::weights(&self.module), moments, self.steps).join()
    }

    /// Continues from what [`save`](Learner::save) gave.
    pub fn restore(&mut self, state: Archive) -> Result<()> {
        let TrainingState { weights, moments: [first, second], steps, .. } =
            TrainingState::split(state)?;
        let like = &self.moments[0];
        let moments = [parameters::read(like, &first)?, parameters::read(like, &second)?];
        self.set_weights(&weights)?;
        (self.moments, self.steps) = (moments, steps);
        Ok(())
    }
}
