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

#[cfg(target_os = "linux")]
#[test]
fn the_stated_limits_hold_in_a_gibibyte() {
    let sandbox = Sandbox::with_memory(1024);
    let eval = |settings: &str| {
        let flags: String = settings.split(' ').map(|set| format!(" --set env.{set}")).collect();
        format!("eval --env cluster --policy idle-off --episodes 1{flags}")
    };
    const HOURS: usize = 50 * 8760;
    sandbox.write("prices", "7\n".repeat(HOURS));
    sandbox.write("more-prices", "7\n".repeat(HOURS + 1));
    let job = |hour| format!("hour,duration,nodes,cores\n{hour},1,1,1\n");
    sandbox.write("jobs", job(HOURS - 1));
    sandbox.write("more-jobs", job(HOURS));
    let largest =
        "nodes=100000 cores_per_node=4096 queue_slots=250000 backlog_cap=10000000 episode_hours=2";
    for settings in [largest, "prices=prices jobs=jobs episode_hours=2 price_start=0"] {
        sandbox.ok(&eval(settings));
    }
    for (settings, limit) in [
        ("nodes=100001", "100000"),
        ("cores_per_node=4097", "4096"),
        ("queue_slots=250001", "250000"),
        ("backlog_cap=10000001", "10000000"),
        ("episode_hours=438001", "438000"),
        ("prices=more-prices", "438000"),
        ("jobs=more-jobs", "437999"),
    ] {
        sandbox.refuses(&eval(settings), &[limit]);
    }
}
