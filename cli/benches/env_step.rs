//! Times whole steps of any env under random actions: simulator, metrics, reward, observation and
//! resets. `benchmarks/peers/opendss.py` runs this beside OpenDSS.
//!
//! Usage: `env_step [ENV [STEPS [KEY=VALUE...]]]`. With `envs=N`, that many copies take turns, as
//! they do in training. It prints JSON, with the process's CPU time.

use cpu_time::ProcessTime;
use rlgrid::harness::Request;
use rlgrid::{Episode, Error, Policy, RandomPolicy, Result, Status};
use serde_json::json;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
    let env = arguments.next().unwrap_or_else(|| "grid-ieee34".to_owned());
    let steps: u64 = arguments.next().map_or(Ok(200_000), |n| n.parse().map_err(Error::input))?;
    let (mut request, mut envs) = (Request::new().with("env", env.as_str()), 1);
    for argument in arguments {
        match argument.strip_prefix("envs=") {
            Some(count) => envs = count.parse::<u64>().map_err(Error::input)?.max(1),
            None => request = request.set(&argument)?,
        }
    }
    let blueprint = request.blueprint(&rlgrid::registry()?)?;
    let mut tasks = (0..envs).map(|_| blueprint.task()).collect::<Result<Vec<_>>>()?;
    let mut policy = RandomPolicy::new(blueprint.spec().env.actions.clone());
    let mut action = vec![0.0; blueprint.spec().env.actions.width()];

    let started = ProcessTime::now();
    for (task, index) in tasks.iter_mut().zip(0..) {
        task.reset(Episode::training(0, index))?;
    }
    for step in envs..envs + steps {
        let task = &mut tasks[(step % envs) as usize];
        policy.act(task.percept(), &mut action)?;
        if task.step(&action)?.status != Status::Running {
            task.record()?;
            task.reset(Episode::training(0, step))?;
        }
    }
    let microseconds = started.elapsed().as_secs_f64() * 1e6 / steps as f64;
    let result =
        json!({ "env": env, "envs": envs, "steps": steps, "microseconds_per_step": microseconds });
    println!("{result}");
    Ok(())
}
