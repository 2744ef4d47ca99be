//! `cluster-jobs`, against a simulator that plays every second and every core, and against sums by hand.

mod inputs;
mod policies;
mod slow;

use rlgrid_core::random::{self, RngExt};
use rlgrid_core::{Status, Task};
use serde_json::json;

use crate::support::{Setup, assert_near, metric, signal};
use slow::{Job, Machine};

fn swf(header: &str, jobs: &[Job]) -> String {
    let row = |Job { submit, run, request, cores }: &Job| {
        format!("1 {submit} -1 {run} {cores} -1 -1 {cores} {request} -1 1 -1 -1 -1 -1 -1 -1 -1\n")
    };
    format!("{header}\n{}", jobs.iter().map(row).collect::<String>())
}

fn job(submit: i64, run: i64, request: i64, cores: i64) -> Job {
    Job { submit, run, request, cores }
}

/// A small machine and its jobs, in steps of `grain` seconds so that events often coincide.
fn drawn(seed: u64, count: usize, grain: i64) -> (Machine, Vec<Job>, Setup) {
    let mut stream = random::stream(seed, "jobs", 0);
    let mut below = |limit: i64| stream.random_range(0..limit);
    let cores = 2 + below(11);
    let machine = Machine {
        cores,
        usable: cores - below(2),
        timeout: grain * below(3) * below(4),
        boot: grain * below(2) * below(4),
        prices: (0..30).map(|_| (below(120) - 10) as f64).collect(),
    };
    let (gap, mut submit) = (2 + below(9), 0);
    let draw = |_| {
        submit += grain * below(gap);
        let run = 1 + below(20);
        job(submit, grain * run, grain * (run - 3 + below(15)).max(1), 1 + below(machine.usable))
    };
    let jobs: Vec<Job> = (0..count).map(draw).collect();
    let settings = json!({
        "cores": cores, "whole_log": true, "core_off_watts": 1, "hold_hours": 3,
        "sjf_hold_penalty": 0.01,
        "power_cap_watts": 5 * cores + 10 * machine.usable,
        "idle_timeout_seconds": machine.timeout, "boot_seconds": machine.boot,
    });
    let prices: String = machine.prices.iter().map(|price| format!("{price}\n")).collect();
    let setup = Setup::jobs(settings).file("jobs", swf("", &jobs)).file("prices", prices);
    (machine, jobs, setup)
}

/// Plays to the end, and gives the jobs in the order of their starts.
fn starts(task: &mut Task, mut step: impl FnMut(&mut Task) -> Status) -> Vec<usize> {
    let mut order = Vec::new();
    loop {
        let status = step(task);
        order.extend(usize::try_from(signal(task, "started_job") as i64));
        if status != Status::Running {
            assert_eq!(status, Status::Terminated);
            return order;
        }
    }
}

fn metrics<const N: usize>(task: &mut Task, names: [&str; N]) -> [f64; N] {
    let record = task.record().unwrap();
    names.map(|name| metric(task, &record, name))
}

#[test]
fn every_baseline_matches_a_simulator_of_each_second_and_core() {
    for seed in 0..20 {
        let (count, grain) = [(150, 1), (25, 60)][seed as usize % 2];
        let (machine, jobs, setup) = drawn(seed, count, grain);
        for rule in ["fcfs", "easy", "sjf", "f1", "price-aware", "price-aware-sjf"] {
            if rule.starts_with("price") && grain == 1 {
                continue;
            }
            let (expected, mut task) = (machine.play(&jobs, rule), setup.start());
            let order = starts(&mut task, |task| task.play(rule).unwrap().status);
            assert_eq!(order, expected.order, "{rule}, seed {seed}");
            let got = metrics(&mut task, ["mean_wait_hours", "energy_mwh", "cost"]);
            for (got, expected) in
                got.into_iter().zip([expected.wait_hours, expected.mwh, expected.cost])
            {
                assert_near(
                    got,
                    expected,
                    1e-9 * expected.abs() + 1e-13,
                    format!("{rule}, seed {seed}"),
                );
            }
        }
    }
}

#[test]
fn always_choosing_slot_0_is_easy() {
    for seed in 0..30 {
        // The longer logs have more waiting jobs than there are slots.
        let (.., setup) =
            drawn(seed, if seed % 10 == 0 { 600 } else { 60 }, 1 + seed as i64 % 3 * 400);
        let setup = setup.set(json!({ "overdue_hours": (seed % 2 == 0).then_some(1) }));
        let (mut by_slot, mut easy) = (setup.start(), setup.start());
        assert_eq!(
            starts(&mut by_slot, |task| task.step(&[0.0]).unwrap().status),
            starts(&mut easy, |task| task.play("easy").unwrap().status),
        );
        let names = ["mean_wait_hours", "bounded_slowdown", "cost", "savings_vs_easy", "return"];
        assert_eq!(metrics(&mut by_slot, names), metrics(&mut easy, names), "seed {seed}");
    }
}
