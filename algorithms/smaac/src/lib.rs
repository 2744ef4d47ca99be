//! SMAAC: the semi-Markov afterstate actor-critic of Yoon, Hong, Lee and Kim (ICLR 2021).
//!
//! A soft actor-critic on graph attention chooses a goal topology, and a rule-based pilot reaches
//! it one substation at a time. Linking this crate registers `smaac`. It knows no env, only the
//! signals and constants that describe a grid, so any env that publishes them will do.

mod config;
mod graph;
mod learner;
mod networks;
mod pilot;
mod policy;
mod replay;
mod search;
mod transformer;
mod update;
mod wiring;

use rlgrid_core::Entry;

rlgrid_core::register!(|registry| {
    let about = "Goal topologies from graph attention, with afterstate critics; for topology envs";
    registry.add(Entry::algorithm::<config::SmaacConfig>(about))
});
