//! Times whole steps: profiles, power flow, metrics, reward, observation and resets.
//! `benchmarks/peers/opendss_daily.py` runs this beside OpenDSS.
//!
//! Usage: `voltvar_step [ENV [DAYS [SETTINGS]]]`, with the env's settings as JSON. It prints the CPU
//! time of a step in microseconds, when no tap moves, when one does and when all do.

use cpu_time::ProcessTime;
use rlgrid_core::{Episode, Error, Registry, Result, Status, Task, TaskConfig};
use rlgrid_voltvar as _;
use serde_json::{Value, json};

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let env = arguments.next().unwrap_or_else(|| "voltvar-ieee34".to_owned());
    let days = arguments.next().map_or(Ok(100), |days| days.parse()).map_err(Error::input)?;
    let settings = arguments.next().map_or(Ok(Value::Null), |text| text.parse());
    let config = TaskConfig::with(&env, settings.map_err(Error::input)?);
    let mut task = Registry::linked()?.blueprint(&config)?.task()?;

    let regulators = task.spec().env.schema.find("taps")?.0.width();
    let mut time = |moving| time_steps(&mut task, days, regulators, moving);
    let (none, one, all) = (time(0)?, time(regulators.min(1))?, time(regulators)?);
    println!("{}", json!({ "no tap": none, "one tap": one, "every tap": all }));
    Ok(())
}

/// The regulators take turns, `moving` at a time, to go down a step and up again.
fn time_steps(task: &mut Task, days: u64, regulators: usize, moving: usize) -> Result<f64> {
    task.reset(Episode::training(0, 0))?;
    let mut hold = vec![0.0; task.spec().env.actions.width()];
    task.suggest("hold", &mut hold)?;
    let (mut action, mut steps, started) = (hold.clone(), 0, ProcessTime::now());
    for day in 0..days {
        task.reset(Episode::training(0, day))?;
        for step in 0.. {
            action.copy_from_slice(&hold);
            for turn in step * moving..(step + 1) * moving {
                action[turn % regulators] += [-1.0, 1.0][turn / regulators % 2];
            }
            steps += 1;
            if task.step(&action)?.status != Status::Running {
                break;
            }
        }
        task.record()?;
    }
    Ok(started.elapsed().as_secs_f64() * 1e6 / f64::from(steps))
}
