//! Many runs at once: benches and sweeps, their statistics, and reports.
//!
//! A [`Bench`] trains runs, plays them beside the baselines and gives [`Results`]. A [`Report`]
//! turns those into tables, figures and a web page. Nothing here knows any env or algorithm by name.
//!
//! ```no_run
//! use std::path::Path;
//! use std::sync::atomic::AtomicBool;
//! use rlgrid::benchmarks::{Bench, Exam, Report};
//! use rlgrid::harness::Request;
//!
//! let registry = rlgrid::registry()?;
//! let requests = ["ppo", "dqn"].map(|a| Request::new().with("env", "cartpole").with("algo", a));
//! let (folder, stop) = (Path::new("runs/study"), AtomicBool::new(false));
//! if let Some(results) = Bench::new(&registry, &requests, 5, Exam::default())?.run(folder, &stop)? {
//!     Report::new(&results).save(folder)?;
//! }
//! # Ok::<(), rlgrid::Error>(())
//! ```

pub use rlgrid_report::{Report, Row};
pub use rlgrid_study::{Bench, Estimate, Exam, Failure, Monitor, Results};
