//! Times whole steps of any env under random actions: simulator, metrics, reward, observation and
//! resets. `benchmarks/peers/opendss.py` runs this beside OpenDSS.
//!
//! Usage: `env_step [ENV [STEPS [KEY=VALUE...]]]`. It prints JSON, with the process's CPU time.

use cpu_time::ProcessTime;
use rlgrid::harness::Request;
use rlgrid::{Episode, Error, Policy, RandomPolicy, Result, Status};
use serde_json::json;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let env = arguments.next().unwrap_or_else(|| "grid-ieee34".to_owned());
    let steps: u64 = arguments.next().map_or(Ok(200_000), |n| n.parse().map_err(Error::input))?;
    let request = Request::new().with("env", env.as_str());
    let request = arguments.try_fold(request, |request, setting| request.set(&setting))?;
    let mut task = request.blueprint(&rlgrid::registry()?)?.task()?;
    let mut policy = RandomPolicy::new(task.spec().env.actions.clone());
    let mut action = vec![0.0; task.spec().env.actions.width()];

    let started = ProcessTime::now();
    task.reset(Episode::training(0, 0))?;
    for step in 1..=steps {
        policy.act(task.percept(), &mut action)?;
        if task.step(&action)?.status != Status::Running {
            task.record()?;
            task.reset(Episode::training(0, step))?;
        }
    }
    let microseconds = started.elapsed().as_secs_f64() * 1e6 / steps as f64;
    println!("{}", json!({ "env": env, "steps": steps, "microseconds_per_step": microseconds }));
    Ok(())
}
