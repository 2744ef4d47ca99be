//! Many runs at once: benches and sweeps, their statistics, and reports.

pub mod chart;
mod comparison;
mod config;
mod estimate;
mod files;
mod report;
mod results;
pub mod stats;
mod table;
pub mod text;

pub use estimate::Estimate;
pub use report::{Report, Row};
pub use results::{Failure, Results};
pub use table::Terminal;
