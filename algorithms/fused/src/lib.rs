//! The SIMD perceptron and GRU that rlg trains by default.
//!
//! Linking this crate registers the backend `fused`. Its backward pass is derived by hand, its
//! kernels are chosen for the processor at run time (see [`Level`]), and on one thread it allocates only when a
//! batch is larger than any before.

mod gru;
#[allow(unsafe_code)]
mod kernels;
mod layer;
mod level;
mod matrix;
mod mlp;
mod threads;

use rlgrid_network::Backend;

pub use level::Level;

inventory::submit! { Backend::new("fused", |spec, _| Level::chosen()?.network(spec)) }
