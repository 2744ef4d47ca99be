//! The grid envs, through the registry.

#![recursion_limit = "256"]

use rlgrid_grid as _;

mod baselines;
mod common;
mod control;
mod devices;
mod every_setting;
mod files;
mod library;
mod physics;
mod profiles;
mod scenarios;
mod shaping;
