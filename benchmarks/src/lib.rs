//! Many runs at once: benches and sweeps, their statistics, and reports.
//!
//! A [`Bench`] trains runs, plays them beside the baselines and gives [`Results`]. A [`Report`]
//! turns those into tables, figures and a web page. Nothing here knows any env or algorithm by name.
//!
//! ```no_run
//! use std::path::Path;
//! use std::sync::atomic::AtomicBool;
//! use rlgrid_benchmarks::{Bench, Exam, Report};
//! use rlgrid_harness::Request;
//!
//! let registry = rlgrid_core::Registry::linked()?;
//! let requests = ["ppo", "dqn"].map(|a| Request::new().with("env", "cartpole").with("algo", a));
//! let (folder, stop) = (Path::new("runs/study"), AtomicBool::new(false));
//! if let Some(results) = Bench::new(&registry, &requests, 5, Exam::default())?.run(folder, &stop)? {
//!     Report::new(&results).save(folder)?;
//! }
//! # Ok::<(), rlgrid_core::Error>(())
//! ```

mod bench;
mod chart;
mod comparison;
mod config;
mod estimate;
mod files;
mod lineup;
mod monitor;
mod ranking;
mod report;
mod results;
mod schedule;
mod stats;
mod sweep;
mod table;
mod text;

pub use bench::Bench;
pub use estimate::Estimate;
pub use lineup::Exam;
pub use monitor::Monitor;
pub use report::{Report, Row};
pub use results::{Failure, Results};

/// For the command line, tests and fuzzing, and no part of the API.
#[doc(hidden)]
pub mod internal {
    pub use crate::chart::{Axes, Chart, Mark};
    pub use crate::lineup::Lineup;
    pub use crate::stats::{
        Aggregate, improvement_interval, iqm, probability_of_improvement, profile,
    };
    pub use crate::sweep::{RunId, Search, Slurm, Space, Submission, Sweep, SweepStatus};
    pub use crate::table::Terminal;
    pub use crate::text::{count, shell_word};
}
