//! The algorithms on the fused backend: against reference vectors, on probe envs, and across saves.

use {rlgrid_classic as _, rlgrid_fused as _};

mod architectures;
mod continuous_reference;
mod determinism;
mod distributions;
mod off_policy_reference;
mod ppo_reference;
mod probes;
mod reference;
mod robustness;
mod storage;
mod support;
