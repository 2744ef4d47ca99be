//! rlg's algorithms, each written once over any env and any network.
//!
//! Linking this crate registers them; build them by name through the [`Registry`]. Each module is a
//! settings struct and an update rule, made from [`rlgrid_parts`] and nothing else. To change PPO's
//! objective or its advantages, implement [`ppo::Variant`].

pub mod dqn;
pub mod ppo;
pub mod ppo_lagrangian;
pub mod sac;
pub mod sac_discrete;
pub mod td3;

use rlgrid_core::{Entry, Registry, Result};
#[doc(no_inline)]
pub use rlgrid_network as network;

rlgrid_core::register!(register);

fn register(registry: &mut Registry) -> Result<()> {
    registry.add(Entry::algorithm::<ppo::PpoConfig>("Proximal policy optimisation"))?;
    registry.add(Entry::algorithm::<ppo_lagrangian::PpoLagrangianConfig>(
        "PPO that keeps the env's metrics within stated limits",
    ))?;
    registry.add(Entry::algorithm::<dqn::DqnConfig>(
        "Deep Q-learning, with double, dueling, n-step and prioritised options",
    ))?;
    registry.add(Entry::algorithm::<sac_discrete::SacDiscreteConfig>(
        "Soft actor-critic for discrete actions",
    ))?;
    registry.add(Entry::algorithm::<sac::SacConfig>("Soft actor-critic for continuous actions"))?;
    registry.add(Entry::algorithm::<td3::Td3Config>("Twin delayed DDPG, for continuous actions"))
}
