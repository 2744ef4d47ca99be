//! The narrow interface between the algorithms and the code that runs their networks.
//!
//! A [`NetworkSpec`] describes a network, and a [`Backend`], found by name, runs it. An algorithm
//! computes its own loss and the loss's gradient at the outputs, so it needs no autodiff:
//!
//! ```no_run
//! use rlgrid_network::{AdamStep, NetworkSpec};
//!
//! let mut stream = rlgrid_core::random::stream(0, "critic", 0);
//! let mut critic = NetworkSpec::new(2, &[64, 64], 1).build("fused", &mut stream)?;
//! let (mut value, target) = ([0.0], 3.0);
//! critic.forward(&[0.5, -1.0], &mut value);
//! critic.backward(&[2.0 * (value[0] - target)]);
//! critic.step(AdamStep::new(1e-3, 1e-8));
//! # Ok::<(), rlgrid_core::Error>(())
//! ```
//!
//! # Stored layout
//!
//! On every backend, layer `i` of a perceptron (from 0, the head last) is stored as `i.weight`, of
//! shape `[outputs, inputs]`, and `i.bias`, of shape `[outputs]`. See also [`TrainingState`].
//!
//! A larger network stores each of its perceptrons under a name. A recurrent one has `input` and
//! `hidden`, the linear maps of a GRU with their gates in PyTorch's order, and `head`.

mod backend;
mod components;
mod composite;
mod init;
mod spec;
mod state;

use std::any::Any;

use rlgrid_core::{Archive, Error, Result};

pub use backend::Backend;
#[doc(hidden)]
pub use components::Components;
#[doc(hidden)]
pub use composite::{Part, Route};
pub use init::Init;
pub use spec::{Activation, Layer, NetworkSpec};
pub use state::TrainingState;

/// A function from rows of inputs to rows of outputs, with its gradient and its Adam state.
///
/// Batches are row-major without padding, and may have any number of rows. Slices of the wrong
/// length are the caller's bug, and panic.
pub trait Network: Any + Send {
    /// What it was built from.
    fn spec(&self) -> &NetworkSpec;

    /// Computes outputs that will not be differentiated: for acting, targets and evaluation. It
    /// may come between a [`forward`](Network::forward) and its [`backward`](Network::backward).
    fn infer(&mut self, inputs: &[f32], outputs: &mut [f32]);

    /// Computes outputs, and keeps what [`backward`](Network::backward) needs.
    fn forward(&mut self, inputs: &[f32], outputs: &mut [f32]);

    /// Replaces the parameters' gradient, given the loss's gradient at the outputs of the last
    /// [`forward`](Network::forward). Call it at most once for each.
    fn backward(&mut self, output_gradients: &[f32]);

    /// In place of [`backward`](Network::backward), carries the loss's gradient from the outputs of
    /// the last [`forward`](Network::forward) to its inputs. The parameters' gradient stays as it is.
    fn input_gradients(&mut self, _at_outputs: &[f32], _at_inputs: &mut [f32]) -> Result<()> {
        Err(Error::input("this backend cannot give the gradient at a network's inputs"))
    }

    /// For a [recurrent](NetworkSpec::recurrent) network's next [`forward`](Network::forward): the
    /// rows that go on from the row before. Each takes that row's new state in place of the state
    /// among its inputs, and hands its gradient back to it.
    fn chain(&mut self, _continues: &[bool]) {}

    /// A recurrent network's new state after each row of the last [`infer`](Network::infer).
    fn states(&self) -> &[f32] {
        &[]
    }

    /// The gradient's sum of squares. Add these up to clip several networks by one norm.
    fn gradient_norm_squared(&self) -> f64;

    /// Moves the parameters by one step of Adam along the last gradient.
    fn step(&mut self, step: AdamStep);

    /// Moves each parameter `share` of the way to that of `source`; a share of 1 copies exactly.
    ///
    /// # Panics
    /// If `source` has another backend or shape.
    fn blend_from(&mut self, source: &dyn Network, share: f32);

    /// The parameters.
    fn weights(&self) -> Archive;

    /// Replaces the parameters, and leaves Adam's state as it is.
    fn set_weights(&mut self, weights: &Archive) -> Result<()>;

    /// The last gradient, unscaled, laid out like [`weights`](Network::weights).
    fn gradients(&self) -> Archive;

    /// The parameters and Adam's state.
    fn save(&self) -> Result<Archive>;

    /// Continues from what [`save`](Network::save) gave.
    fn restore(&mut self, state: Archive) -> Result<()>;

    /// The device that runs it, if that is not the processor.
    fn device(&self) -> Option<String> {
        None
    }
}

impl dyn Network {
    /// Another network with the same weights, such as a target network.
    pub fn duplicate(&self, backend: &str) -> Result<Box<dyn Network>> {
        self.spec().load(backend, &self.weights())
    }
}

/// The settings of one step of Adam.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct AdamStep {
    /// The step size.
    pub learning_rate: f32,
    /// Added to the root of the corrected second moment.
    pub epsilon: f32,
    /// Multiplies the gradient first, which is how it is clipped.
    pub gradient_scale: f32,
}

impl AdamStep {
    /// The decay of the first moment.
    pub const BETA_1: f64 = 0.9;
    /// The decay of the second moment.
    pub const BETA_2: f64 = 0.999;

    /// A step along the gradient as it is.
    pub fn new(learning_rate: f32, epsilon: f32) -> Self {
        Self { learning_rate, epsilon, gradient_scale: 1.0 }
    }

    /// The same step along the gradient times `gradient_scale`.
    #[must_use]
    pub fn scaled(self, gradient_scale: f32) -> Self {
        Self { gradient_scale, ..self }
    }

    /// Folds the bias corrections of step number `count` (from 1) into a `(rate, epsilon)` such
    /// that the parameter falls by `rate * m / (sqrt(v) + epsilon)`.
    pub fn corrected(self, count: u64) -> (f32, f32) {
        let first = 1.0 - Self::BETA_1.powf(count as f64);
        let second = (1.0 - Self::BETA_2.powf(count as f64)).sqrt();
        let rate = f64::from(self.learning_rate) * second / first;
        (rate as f32, (f64::from(self.epsilon) * second) as f32)
    }
}
