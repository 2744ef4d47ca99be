//! The env, driven as a host drives it: by name, settings and signals.

mod inputs;
mod reference;
mod rules;
mod support;

use rlgrid_cluster as _;
