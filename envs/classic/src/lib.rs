//! Classic control and probe environments for rlg.
//!
//! Linking this crate registers `cartpole`, `acrobot`, `mountain-car` and `pendulum`, which follow
//! Gymnasium's dynamics, and the `probe-*` envs, whose true values are known.

mod acrobot;
mod cartpole;
mod mountain_car;
mod pendulum;
mod probe_limit;
mod probe_set;
mod probes;
mod system;

use rlgrid_core::{Registry, Result};

rlgrid_core::register!(register);

fn register(registry: &mut Registry) -> Result<()> {
    registry.add(system::entry::<cartpole::CartPole>())?;
    registry.add(system::entry::<acrobot::Acrobot>())?;
    registry.add(system::entry::<mountain_car::MountainCar>())?;
    registry.add(system::entry::<pendulum::Pendulum>())?;
    probes::register(registry)
}
