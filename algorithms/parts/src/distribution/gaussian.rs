//! Independent normal distributions: the means vary by row, and the deviations do not.

use rand_distr::StandardNormal;
use rlgrid_core::random::{RngExt, Stream};

use super::{Distribution, HALF_LN_TAU};
use crate::Parameters;
use crate::math::exp;

/// A normal distribution around each output, whose log σ is a free parameter for each element.
#[derive(Clone, Debug)]
pub struct Gaussian {
    log_std: Parameters,
    means: Vec<f32>,
}

impl Gaussian {
    /// Starts with this log σ for each element of an action.
    pub fn new(log_std: Vec<f32>) -> Self {
        Self { log_std: Parameters::new(log_std), means: Vec::new() }
    }

    pub(super) fn means_mut(&mut self) -> &mut [f32] {
        &mut self.means
    }
}

impl Distribution for Gaussian {
    fn set(&mut self, outputs: &[f32], _: &[bool]) {
        outputs.clone_into(&mut self.means);
    }

    fn sample(&self, stream: &mut Stream, actions: &mut [f32]) {
        let normals = self.means.iter().zip(self.log_std.values.iter().cycle());
        for (action, (mean, &log_std)) in actions.iter_mut().zip(normals) {
            *action = mean + exp(log_std) * stream.sample::<f32, _>(StandardNormal);
        }
    }

    fn log_prob(&self, actions: &[f32], log_probs: &mut [f32]) {
        let width = self.log_std.values.len();
        log_probs.fill(0.0);
        for (element, &log_std) in self.log_std.values.iter().enumerate() {
            let precision = exp(-log_std);
            for (row, log_prob) in log_probs.iter_mut().enumerate() {
                let at = row * width + element;
                let z = (actions[at] - self.means[at]) * precision;
                *log_prob -= 0.5 * z * z + log_std + HALF_LN_TAU;
            }
        }
    }

    fn entropy(&self) -> f32 {
        self.log_std.values.iter().map(|log_std| 0.5 + HALF_LN_TAU + log_std).sum()
    }

    fn backward(
        &mut self,
        actions: &[f32],
        weights: &[f32],
        entropy_weight: f32,
        gradients: &mut [f32],
    ) {
        let width = self.log_std.values.len();
        for (element, &log_std) in self.log_std.values.iter().enumerate() {
            let (precision, mut sum) = (exp(-log_std), entropy_weight);
            for (row, weight) in weights.iter().enumerate() {
                let at = row * width + element;
                let z = (actions[at] - self.means[at]) * precision;
                gradients[at] = weight * z * precision;
                sum += weight * (z * z - 1.0);
            }
            self.log_std.gradients[element] = sum;
        }
    }

    fn parameters(&mut self) -> Option<&mut Parameters> {
        Some(&mut self.log_std)
    }

    fn duplicate(&self) -> Box<dyn Distribution> {
        Box::new(self.clone())
    }
}
