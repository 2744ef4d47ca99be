//! PPO, DQN and SAC-discrete, written once over any env and any network.
//!
//! Linking this crate registers `ppo`, `dqn` and `sac-discrete`; build them by name through the
//! [`Registry`]. Each algorithm's update rule is its `update.rs`. They learn through the
//! [`network`] interface.

pub mod network;

mod categorical;
mod config;
mod gaussian;
mod math;
mod off_policy;
mod optimize;
mod pair;
mod policy;
mod schedule;
mod trainer;

// No part of the API: public only so that tests can hold the update rules against references.
#[doc(hidden)]
pub mod collector;
#[doc(hidden)]
pub mod dqn;
#[doc(hidden)]
pub mod experience;
#[doc(hidden)]
pub mod layout;
#[doc(hidden)]
pub mod normalizer;
#[doc(hidden)]
pub mod ppo;
#[doc(hidden)]
pub mod replay;
#[doc(hidden)]
pub mod sac;

use rlgrid_core::{Entry, Registry, Result};

/// For the ONNX export, and no part of the API.
#[doc(hidden)]
pub mod internal {
    pub use crate::layout::Head;
    pub use crate::normalizer::Scaling;
    pub use crate::policy::GreedyPolicy;
}

rlgrid_core::register!(register);

fn register(registry: &mut Registry) -> Result<()> {
    registry.add(Entry::algorithm::<ppo::PpoConfig>("Proximal policy optimisation"))?;
    registry.add(Entry::algorithm::<dqn::DqnConfig>(
        "Deep Q-learning, with double, dueling, n-step and prioritised options",
    ))?;
    registry.add(Entry::algorithm::<sac::SacConfig>("Soft actor-critic for discrete actions"))
}
