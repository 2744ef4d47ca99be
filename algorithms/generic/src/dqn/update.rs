//! DQN's update rule: one gradient step on one batch.
//!
//! ```text
//! a′ = the best allowed choice at s′ on each branch d, by Q_target, or by Q if `double`
//! y  = r + Γ · mean_d Q_target,d(s′, a′_d)
//! L  = mean over rows of weight · mean_d huber(Q_d(s, a_d) - y)
//! ```
//!
//! With one branch that is plain DQN, and with several it is action branching (Tavakoli et al.,
//! 2018). A dueling network's outputs are V and then advantages: Q_d = V + A_d - mean A_d.

use std::ops::Range;

use rlgrid_core::Result;

use crate::layout::{Layout, row, row_mut};
use crate::network::{AdamStep, Network};
use crate::optimize::{clip_factor, require_finite};
use crate::replay::Batch;

/// The Q-value of one choice on one branch, from one row of outputs.
#[inline]
pub fn q_value(layout: &Layout, outputs: &[f32], branch: &Range<usize>, choice: usize) -> f32 {
    let scores = &outputs[layout.skipped..][branch.clone()];
    if layout.skipped == 0 {
        return scores[choice];
    }
    outputs[0] + scores[choice] - scores.iter().sum::<f32>() / scores.len() as f32
}

/// Writes each row's `y`. The outputs in `choosing` pick the next action, and `valuing` value it.
pub fn targets(layout: &Layout, batch: &Batch, choosing: &[f32], valuing: &[f32], y: &mut [f32]) {
    for (index, y) in y.iter_mut().enumerate() {
        *y = batch.target(index, || {
            let [choosing, valuing] =
                [choosing, valuing].map(|all| row(all, index, layout.outputs));
            let mask = row(&batch.next_masks, index, layout.mask_len);
            let value = |d| q_value(layout, valuing, d, layout.best_choice(d, choosing, mask));
            layout.branches.iter().map(value).sum::<f32>() / layout.branches.len() as f32
        });
    }
}

/// The Huber loss. It writes its gradient at the outputs, and replaces each of `targets` by the
/// mean size of that row's errors.
pub fn loss(
    layout: &Layout,
    batch: &Batch,
    outputs: &[f32],
    targets: &mut [f32],
    gradients: &mut [f32],
) -> f32 {
    let per_branch = (layout.branches.len() as f32).recip();
    let (share, mut loss) = (per_branch / targets.len() as f32, 0.0);
    gradients.fill(0.0);
    for (index, slot) in targets.iter_mut().enumerate() {
        let (target, weight) = (std::mem::take(slot), share * batch.weights[index]);
        let outputs = row(outputs, index, layout.outputs);
        let (value, scores) =
            row_mut(gradients, index, layout.outputs).split_at_mut(layout.skipped);
        let choices = row(&batch.actions, index, layout.action_len);
        for (branch, &choice) in layout.branches.iter().zip(choices) {
            let error = q_value(layout, outputs, branch, choice as usize) - target;
            let slope = error.clamp(-1.0, 1.0);
            loss += weight * slope * (error - 0.5 * slope);
            *slot += per_branch * error.abs();
            let scores = &mut scores[branch.clone()];
            if let [value] = value {
                *value += weight * slope;
                scores.fill(-weight * slope / branch.len() as f32);
            }
            scores[choice as usize] += weight * slope;
        }
    }
    loss
}

pub struct Update {
    pub online: Box<dyn Network>,
    pub target: Box<dyn Network>,
    layout: Layout,
    double: bool,
    max_grad_norm: f64,
    scratch: [Vec<f32>; 2],
}

impl Update {
    pub fn new(
        layout: &Layout,
        [online, target]: [Box<dyn Network>; 2],
        double: bool,
        max_grad_norm: f64,
    ) -> Self {
        let (layout, scratch) = (layout.clone(), Default::default());
        Self { online, target, layout, double, max_grad_norm, scratch }
    }

    /// Takes one step, writes the size of each row's error, and gives the loss.
    pub fn step(&mut self, batch: &Batch, adam: AdamStep, errors: &mut [f32]) -> Result<f32> {
        let Self { online, target, layout, scratch, .. } = self;
        let [first, second] = scratch.each_mut().map(|outputs| {
            outputs.resize(errors.len() * layout.outputs, 0.0);
            outputs.as_mut_slice()
        });
        target.infer(&batch.next_observations, first);
        if self.double {
            online.infer(&batch.next_observations, second);
        }
        targets(layout, batch, if self.double { second } else { first }, first, errors);

        let (outputs, gradients) = (first, second);
        online.forward(&batch.observations, outputs);
        let loss = loss(layout, batch, outputs, errors, gradients);
        online.backward(gradients);
        let norm = online.gradient_norm_squared().sqrt();
        require_finite([("DQN's loss", loss.into()), ("DQN's gradient", norm)])?;
        online.step(adam.scaled(clip_factor(norm, self.max_grad_norm)));
        Ok(loss)
    }
}
