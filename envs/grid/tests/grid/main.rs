//! The grid envs, through the registry.

use rlgrid_grid as _;

mod common;
mod control;
mod files;
mod library;
mod physics;
mod scenarios;
mod shaping;
