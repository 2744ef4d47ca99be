//! The envs, driven as a host drives them: by name, settings and signals.

mod baselines;
mod jobs;
mod logs;
mod prices;
mod reference;
mod rules;
mod settings;
mod splits;
mod support;

use rlgrid_cluster as _;
