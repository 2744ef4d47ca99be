//! Independent normal distributions over a batch: the means vary by row, the deviations do not.

use rand_distr::StandardNormal;
use rlgrid_core::random::{RngExt, Stream};

use crate::math::exp;

/// ½ ln 2π.
const HALF_LN_TAU: f32 = 0.918_938_5;

/// Draws an action around each mean.
pub fn sample(means: &[f32], log_std: &[f32], stream: &mut Stream, actions: &mut [f32]) {
    for ((action, mean), &log_std) in actions.iter_mut().zip(means).zip(log_std.iter().cycle()) {
        *action = mean + exp(log_std) * stream.sample::<f32, _>(StandardNormal);
    }
}

/// Each row's log-density of its action.
pub fn log_prob(means: &[f32], log_std: &[f32], actions: &[f32], log_probs: &mut [f32]) {
    log_probs.fill(0.0);
    for (element, &log_deviation) in log_std.iter().enumerate() {
        let precision = exp(-log_deviation);
        for (row, log_prob) in log_probs.iter_mut().enumerate() {
            let at = row * log_std.len() + element;
            let z = (actions[at] - means[at]) * precision;
            *log_prob -= 0.5 * z * z + log_deviation + HALF_LN_TAU;
        }
    }
}

/// The entropy, which is the same in every row.
pub fn entropy(log_std: &[f32]) -> f32 {
    log_std.iter().map(|log_deviation| 0.5 + HALF_LN_TAU + log_deviation).sum()
}

/// The gradients, at the means and at `log_std`, of
/// Σ `weights` · log π(action) + `entropy_weight` · entropy.
pub fn backward(
    (means, log_std): (&[f32], &[f32]),
    actions: &[f32],
    weights: &[f32],
    entropy_weight: f32,
    (mean_gradients, log_std_gradients): (&mut [f32], &mut [f32]),
) {
    for (element, &log_deviation) in log_std.iter().enumerate() {
        let (precision, mut sum) = (exp(-log_deviation), entropy_weight);
        for (row, weight) in weights.iter().enumerate() {
            let at = row * log_std.len() + element;
            let z = (actions[at] - means[at]) * precision;
            mean_gradients[at] = weight * z * precision;
            sum += weight * (z * z - 1.0);
        }
        log_std_gradients[element] = sum;
    }
}
