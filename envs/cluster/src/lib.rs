//! Price-aware cluster scheduling, as two `rlg` environments.
//!
//! In `cluster`, a policy decides each hour how many nodes of an HPC cluster are powered, a fixed
//! dispatcher starts jobs on them, and the energy is billed at that hour's price. In `cluster-jobs`,
//! which is exact to the second, a policy chooses the waiting job that starts next. Each measures
//! its savings against a scheduler that never defers a job, on the same jobs and prices.
//!
//! Linking the crate registers both envs, with their observers and rewards.
//!
//! ```
//! use rlgrid_cluster as _;
//! use rlgrid_core::{Episode, Registry, Split, TaskConfig};
//!
//! let mut task = Registry::linked()?.blueprint(&TaskConfig::new("cluster"))?.task()?;
//! task.reset(Episode::held_out(Split::Test, 0))?;
//! task.play("sized")?;
//! # Ok::<(), rlgrid_core::Error>(())
//! ```

mod bill;
mod cheapest;
mod clocks;
mod control;
mod env;
mod jobs;
mod ledger;
mod log;
mod machine;
mod metrics;
mod outlook;
mod plots;
mod portions;
mod powersched;
mod prices;
mod scenario;
mod settings;
mod signals;
mod simulator;
mod slurm;
mod splits;
mod workload;

#[doc(hidden)]
pub use jobs::advice::{Advice, Adviser, JobAdvice};
use rlgrid_core::{Entry, Registry, Result};

/// In seconds. The other lengths are in hours.
const HOUR: i64 = 3600;
const DAY: usize = 24;
const WEEK: usize = 7 * DAY;
const YEAR: usize = 365 * DAY;
/// The longest price series, log or episode.
const MAX_HOURS: usize = 50 * YEAR;

/// What the user is told once about the inputs.
#[derive(Clone, Debug, Default)]
struct Remarks {
    notes: Vec<String>,
    warnings: Vec<String>,
}

fn register(registry: &mut Registry) -> Result<()> {
    jobs::register(registry)?;
    registry.add(Entry::env(
        "cluster",
        "Power an HPC cluster's nodes so that its jobs run when electricity is cheap",
        env::ClusterEnv::new,
    ))?;
    registry.add(Entry::observer(
        outlook::NAME,
        "Cluster: the coming prices and a summary of the waiting work, scaled",
        outlook::Outlook::new,
    ))?;
    registry.add(Entry::observer(
        powersched::NAME,
        "Cluster: PowerSched's raw view of every node and queue slot",
        powersched::RawState::new,
    ))?;
    registry.add(Entry::reward(
        bill::NAME,
        "Cluster: the cost of energy, with penalties for waiting and lost jobs",
        bill::Bill::new,
    ))?;
    registry.add(Entry::reward(
        powersched::NAME,
        "Cluster: PowerSched's weighted efficiency, price, idle, age and loss terms",
        powersched::Weighted::new,
    ))
}

rlgrid_core::register!(register);
