//! Times whole steps of a Volt-VAR env: profiles, power flow, metrics, reward, observation and
//! resets. `benchmarks/peers/opendss_daily.py` runs this beside OpenDSS.
//!
//! Usage: `voltvar_step [ENV_OR_FILE.dss [DAYS [TOLERANCE_PU]]]`. Given a file, it times the steps of
//! the daily power flow alone. It prints the CPU time of a step in microseconds, when no tap moves,
//! when one does and when all do.

use std::error::Error;

use cpu_time::ProcessTime;
use rlgrid_core::{Episode, Registry, TaskConfig};
use rlgrid_feeder::{Circuit, DeviceKind, Simulation};
use rlgrid_voltvar as _;
use serde_json::json;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const STEPS_A_DAY: usize = 96;
const TAP_STEP: f64 = 0.00625;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let subject = arguments.next().unwrap_or_else(|| "voltvar-ieee34".to_owned());
    let days: usize = arguments.next().map_or(Ok(100), |days| days.parse())?;
    let tolerance_pu: f64 = arguments.next().map_or(Ok(1e-5), |pu| pu.parse())?;
    let time = if subject.ends_with(".dss") { time_flow } else { time_env };
    let time = |moving| time(&subject, days * STEPS_A_DAY, tolerance_pu, moving);
    let (none, one, all) = (time(0)?, time(1)?, time(usize::MAX)?);
    println!("{}", json!({ "no tap": none, "one tap": one, "every tap": all }));
    Ok(())
}

/// The regulators take turns, `moving` at a time, to go down a step and up again.
fn moves(step: usize, regulators: usize, moving: usize) -> impl Iterator<Item = (usize, f64)> {
    let moving = moving.min(regulators);
    let turns = step * moving..(step + 1) * moving;
    turns.map(move |turn| (turn % regulators, [-1.0, 1.0][turn / regulators % 2]))
}

fn microseconds_each(steps: usize, step: impl FnMut(usize) -> Result<()>) -> Result<f64> {
    let started = ProcessTime::now();
    (0..steps).try_for_each(step)?;
    Ok(started.elapsed().as_secs_f64() * 1e6 / steps as f64)
}

fn time_env(env: &str, steps: usize, tolerance_pu: f64, moving: usize) -> Result<f64> {
    let config = TaskConfig::with(env, json!({ "tolerance_pu": tolerance_pu }));
    let mut task = Registry::linked()?.blueprint(&config)?.task()?;
    let regulators = task.spec().env.schema.find("taps")?.0.width();
    let mut hold = vec![0.0; task.spec().env.actions.width()];
    task.reset(Episode::training(0, 0))?;
    task.suggest("hold", &mut hold)?;
    let mut action = hold.clone();
    microseconds_each(steps, |step| {
        action.copy_from_slice(&hold);
        moves(step % STEPS_A_DAY, regulators, moving).for_each(|(k, by)| action[k] += by);
        task.step(&action)?;
        if (step + 1) % STEPS_A_DAY == 0 {
            task.record()?;
            task.reset(Episode::training(0, step as u64))?;
        }
        Ok(())
    })
}

fn time_flow(file: &str, steps: usize, tolerance_pu: f64, moving: usize) -> Result<f64> {
    let mut day = Simulation::daily(&Circuit::read(file)?, 900.0)?;
    day.set_controls_on(false);
    day.set_tolerance_pu(tolerance_pu);
    let regulators = day.devices(DeviceKind::Regulator);
    microseconds_each(steps, |step| {
        for (k, by) in moves(step, regulators.len(), moving) {
            day.set(regulators[k], day.setting(regulators[k]) + by * TAP_STEP)?;
        }
        if day.step()? { Ok(()) } else { Err("the power flow diverged".into()) }
    })
}
