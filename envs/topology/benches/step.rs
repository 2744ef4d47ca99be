//! Times whole steps on a Grid2Op folder: legality, power flow, protections, the folder's reward
//! and Grid2Op's full observation. `benchmarks/peers/grid2op_step.py` runs this beside Grid2Op.
//!
//! Usage: `step GAME.json`, a file that holds the env's `settings`, a list of direct `actions`,
//! and how many `repeats` of them to play. It prints JSON, with the process's CPU time.

use std::time::Duration;

use cpu_time::ProcessTime;
use rlgrid_core::{Choice, Episode, Error, Registry, Result, Split, TaskConfig};
use rlgrid_topology as _;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
struct Game {
    settings: Value,
    actions: Vec<Vec<f64>>,
    repeats: usize,
}

fn main() -> Result<()> {
    let Some(path) = std::env::args().skip(1).find(|argument| argument != "--bench") else {
        eprintln!("run this through benchmarks/peers/grid2op_step.py");
        return Ok(());
    };
    let text = std::fs::read(path).map_err(Error::input)?;
    let Game { settings, actions, repeats } =
        serde_json::from_slice(&text).map_err(Error::input)?;
    let mut config = TaskConfig::with("topology", settings);
    config.obs = Some(Choice::new("grid2op", Value::Null));
    let mut task = Registry::linked()?.blueprint(&config)?.task()?;

    let mut spent = Duration::ZERO;
    for _ in 0..repeats {
        task.reset(Episode::held_out(Split::Test, 0))?;
        let started = ProcessTime::now();
        for action in &actions {
            task.step(action)?;
        }
        spent += started.elapsed();
    }
    let microseconds = spent.as_secs_f64() * 1e6 / (repeats * actions.len()) as f64;
    let rho = &task.percept().signals[task.spec().env.schema.find("rho")?.0];
    println!("{}", json!({ "microseconds_per_step": microseconds, "last_rho": rho }));
    Ok(())
}
