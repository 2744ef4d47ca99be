//! How a deterministic actor explores.

use rlgrid_core::random::Stream;

use super::{Distribution, Gaussian};

/// The tanh of each output plus normal noise of a fixed deviation. Draws are clipped to ±1, which
/// the log-probability and the entropy leave out of account.
#[derive(Clone, Debug)]
pub struct ActionNoise(Gaussian);

impl ActionNoise {
    /// For actions of `action_len` elements. The `deviation` must be positive.
    pub fn new(action_len: usize, deviation: f32) -> Self {
        Self(Gaussian::new(vec![deviation.ln(); action_len]))
    }
}

impl Distribution for ActionNoise {
    fn set(&mut self, outputs: &[f32], masks: &[bool]) {
        self.0.set(outputs, masks);
        self.0.means_mut().iter_mut().for_each(|mean| *mean = mean.tanh());
    }

    fn sample(&self, stream: &mut Stream, actions: &mut [f32]) {
        self.0.sample(stream, actions);
        actions.iter_mut().for_each(|action| *action = action.clamp(-1.0, 1.0));
    }

    fn log_prob(&self, actions: &[f32], log_probs: &mut [f32]) {
        self.0.log_prob(actions, log_probs);
    }

    fn entropy(&self) -> f32 {
        self.0.entropy()
    }

    fn backward(&mut self, actions: &[f32], weights: &[f32], _: f32, gradients: &mut [f32]) {
        self.0.backward(actions, weights, 0.0, gradients);
        for (gradient, mean) in gradients.iter_mut().zip(self.0.means_mut()) {
            *gradient *= 1.0 - *mean * *mean;
        }
    }

    fn duplicate(&self) -> Box<dyn Distribution> {
        Box::new(self.clone())
    }
}
