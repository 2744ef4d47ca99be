//! The Volt-VAR envs, through the registry.

mod baselines;
mod common;
mod days;
mod devices;
mod rewards;

use rlgrid_voltvar as _;
