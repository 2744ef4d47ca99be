//! What stands between a network's outputs and its actions.

mod action_noise;
mod categorical;
mod gaussian;
mod squashed_gaussian;

use rlgrid_core::random::Stream;

use crate::Parameters;
pub use action_noise::ActionNoise;
pub use categorical::{BranchSlot, Categorical, for_each_branch};
pub use gaussian::Gaussian;
pub use squashed_gaussian::SquashedGaussian;

/// ½ ln 2π.
const HALF_LN_TAU: f32 = 0.918_938_5;

/// A batch of distributions over actions, one for each row of a network's outputs.
pub trait Distribution: Send {
    /// Becomes the distributions with these outputs. Empty `masks` allow everything.
    fn set(&mut self, outputs: &[f32], masks: &[bool]);

    /// Draws each row's action.
    fn sample(&self, stream: &mut Stream, actions: &mut [f32]);

    /// Writes each row's log-probability of its action.
    fn log_prob(&self, actions: &[f32], log_probs: &mut [f32]);

    /// The mean of the rows' entropies.
    fn entropy(&self) -> f32;

    /// Writes the gradient, at the outputs and in its own [`parameters`](Self::parameters), of
    /// Σ `weights` · log π(action) + `entropy_weight` · entropy.
    fn backward(
        &mut self,
        actions: &[f32],
        weights: &[f32],
        entropy_weight: f32,
        gradients: &mut [f32],
    );

    /// The log σ that it learns apart from the network, if it does.
    fn parameters(&mut self) -> Option<&mut Parameters> {
        None
    }

    /// A copy of it.
    fn duplicate(&self) -> Box<dyn Distribution>;
}
