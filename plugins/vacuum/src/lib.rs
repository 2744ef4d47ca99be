//! A robot vacuum cleans a flat, recharges, and keeps clear of other robots. The rules are those of
//! the Tencent AI Arena's Robot Vacuum game; the maps are this crate's own.

#![forbid(unsafe_code)]

mod env;
mod features;
mod floor_plan;
mod game;
mod grid;
mod map;
mod navigator;
mod picture;
mod reward;
mod routes;
mod scripted;
mod settings;
#[cfg(test)]
mod tests;

use rlgrid_plugin_sdk::{Entry, Registry, Result, export_plugin};

fn register(registry: &mut Registry) -> Result<()> {
    registry.add(Entry::env(
        "vacuum",
        "Clean a flat, recharge in time and avoid other robots",
        env::Vacuum::new,
    ))?;
    registry.add(Entry::observer(
        navigator::NAME,
        "What each move means for dirt, chargers and robots, from a remembered map",
        navigator::Navigator::new,
    ))?;
    registry.add(Entry::observer(
        "vacuum-baseline",
        "The competition baseline's 69 features, blind to chargers and robots",
        features::Features::new,
    ))?;
    registry.add(Entry::reward(
        reward::NAME,
        "Cells cleaned, less a cost per step, with a bonus or a penalty at the end",
        reward::Cleaning::new,
    ))
}

export_plugin!(register);
