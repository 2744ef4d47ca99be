//! What one call into a plugin costs. The env, observer and reward do next to nothing, and their
//! work is counted too, so each figure is an upper bound on the cost of the boundary.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::hint::black_box;
use std::time::Instant;

use rlgrid_core::{
    Action, EnvEntry, Frame, ObserverEntry, Registry, Result, RewardEntry, Signals, Tick, Wiring,
};
use serde_json::Value;

/// The median of many batches, each so short that the scheduler seldom interrupts it.
fn report<T>(name: &str, mut call: impl FnMut() -> Result<T>) -> Result<()> {
    const CALLS: u32 = 2000;
    let mut batches = Vec::new();
    for _ in 0..2001 {
        let start = Instant::now();
        (0..CALLS).try_for_each(|_| call().map(|value| drop(black_box(value))))?;
        batches.push(start.elapsed());
    }
    batches.sort_unstable();
    let nanoseconds = batches[batches.len() / 2].as_secs_f64() * 1e9 / f64::from(CALLS);
    println!("{name:20} {nanoseconds:5.1} ns");
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let library = format!("{DLL_PREFIX}rlgrid_plugin_fixtures{DLL_SUFFIX}");
    let mut registry = Registry::empty();
    rlgrid_plugin_host::load(&mut registry, std::env::current_exe()?.with_file_name(library))?;

    let mut env = registry.get::<EnvEntry>("counter")?.build(&Value::Null)?;
    let spec = env.spec();
    let wiring = &mut Wiring::new(&spec);
    let mut observer = registry.get::<ObserverEntry>("counter")?.build(&Value::Null, wiring)?;
    let mut reward = registry.get::<RewardEntry>("counter")?.build(&Value::Null, wiring)?;

    let mut buffer = vec![0.0; spec.schema.width()];
    report("Env::step", || env.step(Action::new(&[0.0]), &mut Frame::new(&mut buffer, &mut [])))?;
    let signals = Signals::new(&buffer);
    report("Observer::observe", || observer.observe(signals, Tick::Decide, &mut [0.0]))?;
    report("Reward::score", || reward.score(signals, Tick::Decide, &mut [0.0]))?;
    Ok(())
}
