//! The env, driven as a host drives it: by name, settings and signals.

mod reference;
mod support;

use rlgrid_cluster as _;
