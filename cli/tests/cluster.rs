//! The cluster env through the binary.

mod common;

use common::Sandbox;

#[test]
fn a_sweep_flags_no_trial_that_does_its_work() {
    let sandbox = Sandbox::new();
    let trials = "--vary env.shares=[1.0],[1.0,1.0] --seeds 1 --steps 1";
    let small = "--set algo.n_envs=1 --set algo.n_steps=8 --set algo.batch_size=8";
    sandbox.ok(&format!("sweep --env cluster --algo ppo {trials} {small} --out s"));
    let table = sandbox.read("s/results.md");
    let rows: Vec<_> = table.lines().filter(|line| line.contains("trial ")).collect();
    assert!(!rows.is_empty() && rows.iter().all(|row| !row.contains('†')), "{table}");
}
