//! Write an `rlg` plugin in Rust: implement [`Env`], [`Observer`], [`Reward`] or [`Wrapper`] as a
//! built-in would, and hand the function that registers them to [`export_plugin!`].
//!
//! This crate re-exports all of `rlgrid-core`. `rlg plugin new` writes a crate to start from. For
//! other languages, [`C_HEADER`] is the whole ABI.
//!
//! ```
//! use rlgrid_plugin_sdk::*;
//!
//! /// Pays 1 for every tick that the episode survives.
//! struct Alive;
//!
//! impl Reward for Alive {
//!     fn terms(&self) -> Vec<String> {
//!         vec!["alive".into()]
//!     }
//!
//!     fn score(&mut self, _: Signals, tick: Tick, terms: &mut [f64]) -> Result<()> {
//!         terms[0] = f64::from(tick != Tick::Terminated);
//!         Ok(())
//!     }
//! }
//!
//! fn register(registry: &mut Registry) -> Result<()> {
//!     registry.add(Entry::reward("alive", "1 per tick survived", |_: NoSettings, _| Ok(Alive)))
//! }
//! export_plugin!(register);
//! ```

#![allow(unsafe_code, reason = "this crate is the plugin's side of the boundary")]

#[doc(hidden)]
pub mod abi;
mod export;

pub use rlgrid_core::*;
/// Events that a plugin logs with this reach the host's log.
pub use tracing;

/// The text of `rlg.h`.
pub const C_HEADER: &str = include_str!("../include/rlg.h");

/// Makes this crate a plugin, given its `fn(&mut Registry) -> Result<()>`.
///
/// The crate needs `crate-type = ["cdylib"]`, and the plugin takes its package's name and version.
/// A panic is caught before it reaches the host, and counts as an [`ErrorKind::Failure`].
#[macro_export]
macro_rules! export_plugin {
    ($register:expr) => {
        const _: () = {
            #[cfg(panic = "abort")]
            ::core::compile_error!("with `panic = \"abort\"`, a panic here would kill the host");

            unsafe extern "C" fn rlg_start(call: *mut $crate::abi::Call) -> $crate::abi::Status {
                // SAFETY: the host calls `start` with a live call.
                unsafe { $crate::__sdk::start(call, $register) }
            }

            #[unsafe(no_mangle)]
            extern "C" fn rlg_plugin_entry() -> *const $crate::abi::Plugin {
                const {
                    &$crate::abi::Plugin {
                        abi_version: $crate::abi::VERSION,
                        name: concat!(env!("CARGO_PKG_NAME"), "\0").as_ptr().cast(),
                        version: concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
                        start: ::core::option::Option::Some(rlg_start),
                    }
                }
            }
        };
    };
}

#[doc(hidden)]
pub mod __sdk {
    pub use crate::export::start;

    /// This crate's own code, which `rlg plugin new` copies into the crates that it writes.
    pub const SOURCES: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/src");
    pub const MANIFEST: &str = include_str!("../Cargo.toml");
}
