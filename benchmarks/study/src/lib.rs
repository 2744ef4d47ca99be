//! Many runs at once: benches and sweeps, and their statistics.
//!
//! A [`Bench`] trains runs, plays them beside the baselines and gives [`Results`]. Nothing here
//! knows any env or algorithm by name, or how results are drawn.

mod bench;
mod estimate;
mod monitor;
mod schedule;
mod tuning;

// For rlg's other crates, and no part of the API.
#[doc(hidden)]
pub mod evaluation;
#[doc(hidden)]
pub mod files;
#[doc(hidden)]
pub mod ranking;
#[doc(hidden)]
pub mod results;
#[doc(hidden)]
pub mod stats;
#[doc(hidden)]
pub mod sweep;
#[doc(hidden)]
pub mod text;
#[doc(hidden)]
pub mod thin;

pub use bench::Bench;
#[doc(hidden)]
pub use bench::manifest::Manifest as BenchManifest;
pub use estimate::Estimate;
pub use evaluation::Exam;
pub use monitor::Monitor;
pub use results::{Failure, Results};
