//! The algorithms on the fused backend: against reference vectors, on probe envs, and across saves.

use {rlgrid_classic as _, rlgrid_fused as _};

mod ppo_reference;
mod reference;
