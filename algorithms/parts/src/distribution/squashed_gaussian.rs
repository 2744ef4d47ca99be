//! SAC's distribution over bounded actions.

use rand_distr::StandardNormal;
use rlgrid_core::random::{RngExt, Stream};

use super::{Distribution, HALF_LN_TAU};
use crate::math::{exp, ln};

const MIN_LOG_STD: f32 = -20.0;
const MAX_LOG_STD: f32 = 2.0;
/// Keeps the logarithm of tanh's slope finite.
const EPSILON: f32 = 1e-6;
/// A given action is taken to be this far inside its bounds, at which tanh has no inverse.
const MAX_ACTION: f32 = 0.999;

/// a = tanh(μ + σ·ε). A row of outputs holds every μ, and then every log σ, which is clamped to
/// [-20, 2]. The entropy is that of the normal distribution before tanh.
#[derive(Clone, Debug)]
pub struct SquashedGaussian {
    action_len: usize,
    outputs: Vec<f32>,
}

/// One element of one row.
struct Normal {
    row: usize,
    mean: f32,
    log_std: f32,
    /// Where the mean lies among the outputs.
    mean_at: usize,
    /// 0 if log σ was clamped, and otherwise 1.
    log_std_slope: f32,
}

impl SquashedGaussian {
    /// For actions of `action_len` elements.
    pub fn new(action_len: usize) -> Self {
        Self { action_len, outputs: Vec::new() }
    }

    /// In the order of a table of actions.
    fn normals(&self) -> impl Iterator<Item = Normal> {
        let width = self.action_len;
        self.outputs.chunks_exact(2 * width).enumerate().flat_map(move |(row, outputs)| {
            (0..width).map(move |element| {
                let unclamped = outputs[width + element];
                let log_std = unclamped.clamp(MIN_LOG_STD, MAX_LOG_STD);
                let (mean, mean_at) = (outputs[element], 2 * width * row + element);
                Normal { row, mean, log_std, mean_at, log_std_slope: (log_std == unclamped).into() }
            })
        })
    }

    /// The reparameterised draw: writes the actions that standard normal `noise` leads to, and each
    /// row's log-probability.
    pub fn rsample(&self, noise: &[f32], actions: &mut [f32], log_probs: &mut [f32]) {
        log_probs.fill(0.0);
        for ((normal, &noise), action) in self.normals().zip(noise).zip(actions) {
            *action = (normal.mean + exp(normal.log_std) * noise).tanh();
            log_probs[normal.row] += log_density(noise, normal.log_std, *action);
        }
    }

    /// Carries a loss's gradient back through [`rsample`](Self::rsample) to the outputs, given its
    /// gradient at each action and, the same for every row, at the log-probability.
    pub fn rsample_backward(
        &self,
        noise: &[f32],
        actions: &[f32],
        action_gradients: &[f32],
        log_prob_gradient: f32,
        gradients: &mut [f32],
    ) {
        for (at, normal) in self.normals().enumerate() {
            let tanh_slope = 1.0 - actions[at] * actions[at];
            let through_log_prob = log_prob_gradient * 2.0 * actions[at] / (tanh_slope + EPSILON);
            let at_mean = (action_gradients[at] + through_log_prob) * tanh_slope;
            let at_log_std = at_mean * exp(normal.log_std) * noise[at] - log_prob_gradient;
            gradients[normal.mean_at] = at_mean;
            gradients[normal.mean_at + self.action_len] = normal.log_std_slope * at_log_std;
        }
    }
}

impl Normal {
    /// The noise that leads to an action.
    fn noise(&self, action: f32) -> f32 {
        (action.clamp(-MAX_ACTION, MAX_ACTION).atanh() - self.mean) * exp(-self.log_std)
    }
}

fn log_density(noise: f32, log_std: f32, action: f32) -> f32 {
    -0.5 * noise * noise - log_std - HALF_LN_TAU - ln(1.0 - action * action + EPSILON)
}

impl Distribution for SquashedGaussian {
    fn set(&mut self, outputs: &[f32], _: &[bool]) {
        outputs.clone_into(&mut self.outputs);
    }

    fn sample(&self, stream: &mut Stream, actions: &mut [f32]) {
        for (normal, action) in self.normals().zip(actions) {
            let noise: f32 = stream.sample(StandardNormal);
            *action = (normal.mean + exp(normal.log_std) * noise).tanh();
        }
    }

    fn log_prob(&self, actions: &[f32], log_probs: &mut [f32]) {
        log_probs.fill(0.0);
        for (normal, action) in self.normals().zip(actions) {
            let action = action.clamp(-MAX_ACTION, MAX_ACTION);
            log_probs[normal.row] += log_density(normal.noise(action), normal.log_std, action);
        }
    }

    fn entropy(&self) -> f32 {
        let sum: f32 = self.normals().map(|normal| 0.5 + HALF_LN_TAU + normal.log_std).sum();
        sum * (2 * self.action_len) as f32 / self.outputs.len() as f32
    }

    fn backward(
        &mut self,
        actions: &[f32],
        weights: &[f32],
        entropy_weight: f32,
        gradients: &mut [f32],
    ) {
        let entropy_weight = entropy_weight / weights.len() as f32;
        for (normal, &action) in self.normals().zip(actions) {
            let (weight, z) = (weights[normal.row], normal.noise(action));
            gradients[normal.mean_at] = weight * z * exp(-normal.log_std);
            gradients[normal.mean_at + self.action_len] =
                normal.log_std_slope * (weight * (z * z - 1.0) + entropy_weight);
        }
    }

    fn duplicate(&self) -> Box<dyn Distribution> {
        Box::new(self.clone())
    }
}
