//! Burn for rlg: its devices as backends, its modules as networks, and its autodiff for new
//! algorithms.
//!
//! - Linking this crate registers the backends `flex`, `ndarray` and `wgpu`, each under the Cargo
//!   feature of its name.
//! - A module that implements [`Forward`] and is given to [`register_module!`] replaces the
//!   perceptron of any built-in algorithm but SMAAC under `--set algo.module=NAME`.
//! - An algorithm with a loss of its own takes a [`device`], builds its modules with [`seeded`],
//!   and trains each through a [`Learner`].

mod device;
mod learner;
mod module;
mod network;
mod parameters;
mod transfer;

pub use burn;
pub use device::{adapter, backend, device, seeded};
pub use learner::Learner;
pub use module::Forward;
pub use parameters::{blended, weights, with_weights};
pub use rlgrid_network::{AdamStep, NetworkSpec};
#[doc(hidden)]
pub use transfer::take_transfers;

#[doc(hidden)]
pub mod __private {
    pub use crate::module::Registration;
    pub use inventory;
}
