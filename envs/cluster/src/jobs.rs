//! The env `cluster-jobs`: an event-driven cluster, exact to the second, in which the policy
//! chooses the waiting job that starts next.

pub(crate) mod advice;
mod baselines;
mod env;
mod metrics;
mod plots;
mod power;
mod queue;
mod rewards;
mod running;
mod scenario;
mod settings;
mod shaping;
mod signals;
mod simulator;
mod squeue;
mod tariff;
mod timing;
mod workload;

use rlgrid_core::{Entry, Registry, Result};

const NAME: &str = "cluster-jobs";
/// How many waiting jobs a policy is shown. The action after the last slot waits.
const SLOTS: usize = 128;
const WATT_SECONDS_PER_MWH: f64 = 3.6e9;

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    registry.add(Entry::env(
        NAME,
        "Choose which of an HPC cluster's waiting jobs starts next, or wait for a cheaper hour",
        |settings| env::JobsEnv::new(scenario::Scenario::load(settings)?),
    ))?;
    registry.add(Entry::reward(
        rewards::SLOWDOWN,
        "Cluster jobs: minus the growth of the jobs' mean bounded slowdown",
        rewards::Slowdown::new,
    ))?;
    // The topology envs have another reward of this name.
    let about = "Cluster jobs: the share of the electricity bill saved, less a charge for waiting";
    registry.add_reward_for(NAME, Entry::reward(rewards::COST, about, rewards::Cost::new));
    Ok(())
}
