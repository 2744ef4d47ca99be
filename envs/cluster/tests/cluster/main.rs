//! The env, driven as a host drives it: by name, settings and signals.

mod baselines;
mod logs;
mod prices;
mod reference;
mod rules;
mod settings;
mod splits;
mod support;

use rlgrid_cluster as _;
