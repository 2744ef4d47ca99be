//! Fast reinforcement learning for infrastructure control.
//!
//! This is the one crate that a researcher's program depends on. It re-exports the traits
//! ([`Env`], [`Observer`], [`Reward`], [`Algorithm`], [`Policy`]), links every built-in env and
//! algorithm, and offers the whole command line as [`main`]. Whatever the program gives to
//! [`register!`] appears in every command:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     rlgrid::main()
//! }
//! ```
//!
//! A new algorithm is made from [`parts`] and a [`network`], as the built-in [`algorithms`] are.
//!
//! To train from code instead, go from a [`harness::Request`] to a [`harness::Run`]:
//!
//! ```no_run
//! use std::sync::atomic::AtomicBool;
//! use rlgrid::harness::{Player, Request, Run};
//!
//! let registry = rlgrid::registry()?;
//! let plan = Request::new().with("env", "cartpole").with("algo", "ppo").plan(&registry)?;
//! let trained = Run::create(&plan, "runs/first".as_ref())?.train(&AtomicBool::new(false), |_| {})?;
//! let player = Player::load(&registry, &trained.policy, &Request::new())?;
//! println!("{}", player.evaluate(rlgrid::Split::Test, 1)?[0].total_reward());
//! # Ok::<(), rlgrid::Error>(())
//! ```

mod app;
pub mod benchmarks;
mod commands;
mod interrupt;
mod options;
mod output;
mod player;
mod plugins;
mod progress;
mod study;

use std::path::PathBuf;

pub use app::{main, main_with};
pub use rlgrid_algorithms as algorithms;
#[cfg(any(feature = "flex", feature = "ndarray", feature = "wgpu"))]
pub use rlgrid_burn as autodiff;
pub use rlgrid_core::*;
pub use rlgrid_harness as harness;
pub use rlgrid_network as network;
pub use rlgrid_parts as parts;
pub use {schemars, serde, serde_json, typetag};

// These register themselves, and are linked only if they are named.
use rlgrid_classic as _;
use rlgrid_fused as _;
use rlgrid_grid as _;
#[cfg(any(feature = "flex", feature = "ndarray", feature = "wgpu"))]
use rlgrid_smaac as _;
use rlgrid_topology as _;
use rlgrid_voltvar as _;

/// Every built-in entry, and all that the program's other crates register.
pub fn registry() -> Result<Registry> {
    let mut registry = Registry::linked()?;
    registry.explain_absence::<AlgorithmEntry>(
        "smaac",
        "it needs Burn: add the Cargo feature `flex`, `ndarray` or `wgpu` (`cargo build --release --features flex`)",
    );
    Ok(registry)
}

/// The [`registry`] with the plugins in `plugins`, in `request` and in `RLG_PLUGIN_PATH`.
pub fn registry_with(plugins: &[PathBuf], request: &harness::Request) -> Result<Registry> {
    let mut registry = registry()?;
    plugins::load(&mut registry, plugins, request)?;
    Ok(registry)
}
