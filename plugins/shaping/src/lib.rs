//! Rewards and observers that reshape envs which know nothing of them: `carbon` and `headroom` for
//! the grid envs, `linear` and `history` for any env.

#![forbid(unsafe_code)]

mod carbon;
mod headroom;
mod history;
mod linear;

use rlgrid_plugin_sdk::{Entry, Registry, Result, export_plugin};

fn register(registry: &mut Registry) -> Result<()> {
    registry.add(Entry::reward(
        "carbon",
        "Grid: throughput, less voltage violations and the datacenters' emissions",
        carbon::Carbon::new,
    ))?;
    registry.add(Entry::observer(
        "headroom",
        "Grid: each phase's room to the voltage limits, and each model's batch and latency",
        headroom::Headroom::new,
    ))?;
    registry.add(Entry::reward(
        "linear",
        "Any env: a payment per tick, a penalty for termination, and weighted signals",
        linear::Linear::new,
    ))?;
    registry.add(Entry::observer(
        "history",
        "Any env: signals at the last few decisions",
        history::History::new,
    ))
}

export_plugin!(register);
