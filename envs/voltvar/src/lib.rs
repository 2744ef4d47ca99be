//! Volt-VAR control: a day on a distribution feeder, in which the policy sets regulator taps,
//! capacitor banks, batteries and PV inverters to hold the voltages in their band at little cost.
//!
//! Linking this crate registers the envs `voltvar`, `voltvar-ieee13`, `voltvar-ieee34` and
//! `voltvar-ieee123`, their observer, and the rewards `voltvar` and `powergym`.

mod actions;
mod baselines;
mod calendar;
mod env;
mod metrics;
mod observer;
mod plots;
mod powergym;
mod profiles;
mod reward;
mod settings;
mod signals;
mod simulator;
mod system;

use rlgrid_core::{Entry, Registry, Result};

use crate::env::VoltVar;
use crate::settings::{Profiles, VoltVarSettings};
use crate::system::BUILTIN;

fn register(registry: &mut Registry) -> Result<()> {
    let description = "Volt-VAR control by taps, capacitors, batteries and inverters, on your own \
                       OpenDSS feeder";
    registry.add(Entry::env("voltvar", description, |settings| VoltVar::new(settings, None)))?;
    for system in &BUILTIN {
        let name = format!("voltvar-{}", system.feeder);
        let build = |settings| VoltVar::new(settings, Some(system));
        let (profiles, load_scale) = (Profiles::Generated, system.load_scale);
        let defaults = VoltVarSettings { profiles, load_scale, ..Default::default() };
        registry.add(Entry::env(&name, system.description, build).defaults(&defaults))?;
    }
    observer::register(registry)?;
    reward::register(registry)?;
    powergym::register(registry)
}

rlgrid_core::register!(register);
