//! The building blocks of rlg's algorithms. The built-in ones use nothing else, so a third party's
//! can do whatever they do.
//!
//! An algorithm is a settings struct and an update rule. The settings embed a [`CommonConfig`], and
//! a [`ReplayConfig`] if it learns from replay. The rule is a [`Model`], which names its [`Actor`]
//! and its [`State`], with one of two traits:
//!
//! | it learns from | it implements | and this makes it an `Algorithm` |
//! |---|---|---|
//! | the latest [`RolloutBuffer`] | [`OnPolicyUpdate`] | [`on_policy`] |
//! | a [`Batch`] from a [`ReplayBuffer`] | [`OffPolicyUpdate`] | [`off_policy`] |
//!
//! Those two functions add the [`Collector`], the [`Normalizer`], imitation, `actor_lag` and exact
//! checkpoints. [`NetworkPolicy`] plays and exports what was learned.
//!
//! A batch is a flat, row-major slice; see [`table`]. There is no autodiff: a loss gives its own
//! gradient, and a [`Distribution`] and a [`Network`](rlgrid_network::Network) carry it back.

mod actor;
mod actor_critic;
mod advantage;
mod architecture;
pub mod check;
mod collector;
mod distribution;
mod exploration;
mod export;
mod imitation;
mod layout;
pub mod math;
mod memory;
mod monitor;
mod normalizer;
mod off_policy;
mod optimize;
mod policy;
mod replay;
mod rollout;
mod schedule;
mod settings;
mod state;
pub mod table;
mod temperature;
mod trainer;
mod twin_critics;

pub use actor::Actor;
pub use actor_critic::{ActorCritic, Losses};
pub use advantage::{Estimates, gae};
pub use collector::{Collector, Recording};
pub use distribution::{
    ActionNoise, BranchSlot, Categorical, Distribution, Gaussian, SquashedGaussian, for_each_branch,
};
pub use exploration::{Decision, EpsilonGreedy, Exploration, Sampling};
pub use layout::{ActionLayout, Head};
pub use memory::require_memory;
pub use normalizer::Normalizer;
pub use off_policy::{OffPolicyUpdate, ReplayConfig, UpdateContext, off_policy};
pub use optimize::{Means, Parameters, clip_factor, require_finite};
pub use policy::NetworkPolicy;
pub use replay::{Batch, ReplayBuffer, ReplayIndex};
pub use rollout::RolloutBuffer;
pub use schedule::Schedule;
pub use settings::{CommonConfig, MultiDiscrete};
pub use state::State;
pub use temperature::{EntropyCoefficient, Temperature};
pub use trainer::{Model, OnPolicyUpdate, UpdateInput, on_policy};
pub use twin_critics::TwinCritics;
