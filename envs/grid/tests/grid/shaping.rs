//! Observations and rewards, worked out by hand from the signals.

use rlgrid_core::{Episode, Split, Task};
use serde_json::{Value, json};

use crate::common::*;

const DEADLINES: [f64; 5] = [0.08, 0.10, 0.12, 0.06, 0.14];
/// A band that ieee34 leaves on both sides.
const BAND: [f64; 2] = [0.99, 1.02];

fn task(mode: &str, reward: Value) -> Task {
    let settings = fixed(json!({ "voltage_limits": BAND, "actions": "absolute" }));
    started(&shaped("grid-ieee34", settings, (mode, json!({})), reward).unwrap())
}

fn observation(task: &Task) -> Vec<f64> {
    task.percept().observation.iter().map(|&value| value.into()).collect()
}

fn term(task: &Task, name: &str) -> f64 {
    task.terms()[task.spec().terms.iter().position(|term| term == name).unwrap()]
}

fn distances(task: &Task) -> Vec<f64> {
    signal(task, "voltage_pu").iter().map(|v| (BAND[0] - v).max(v - BAND[1]).max(0.0)).collect()
}

#[test]
fn observations_have_openg2gs_sizes() {
    for (mode, sizes) in [
        ("full-voltage", [Some(60), Some(95), Some(278)]),
        ("per-bus-summary", [Some(54), Some(82), Some(279)]),
        ("per-zone-summary", [None, None, Some(37)]),
        ("system-summary-only", [Some(28); 3]),
    ] {
        let got = ["grid-ieee13", "grid-ieee34", "grid-ieee123"].map(|env| {
            let built = shaped(env, json!({}), (mode, json!({})), json!({}));
            built.ok().map(|blueprint| blueprint.spec().observations.width())
        });
        assert_eq!(got, sizes, "{mode}");
    }
}

#[test]
fn the_full_observation_is_voltages_then_a_summary_then_the_models() {
    let mut task = task("full-voltage", json!({}));
    let levels = [0.0, 4.0, 6.0, 5.0, 3.0];
    task.step(&levels).unwrap();
    let mut expected = signal(&task, "voltage_pu");
    let worst = |depth: fn(&f64) -> f64| expected.iter().map(depth).fold(0.0, f64::max);
    let outside = distances(&task).iter().filter(|&&d| d > 0.0).count() as f64 / 67.0;
    let summary = [worst(|v| BAND[0] - v), worst(|v| v - BAND[1]), outside];
    assert!(summary.iter().all(|&value| value > 0.0));
    expected.extend(summary);
    let megawatts = signal(&task, "site_kw").iter().sum::<f64>() / 1000.0;
    for ((level, latency), deadline) in levels.iter().zip(signal(&task, "latency")).zip(DEADLINES) {
        expected.extend([
            level / 6.0,
            (latency / deadline).min(3.0),
            1.0,
            megawatts,
            (level - 4.0) / 6.0,
        ]);
    }
    assert_close(&observation(&task), &expected, 1e-6);
}

#[test]
fn a_bus_shows_the_range_of_its_phases() {
    let task = task("per-bus-summary", json!({}));
    let voltages = signal(&task, "voltage_pu");
    let mut first_bus = [voltages[0], voltages[24], voltages[47]];
    first_bus.sort_by(f64::total_cmp);
    assert_close(&observation(&task)[..2], &[first_bus[0], first_bus[2]], 1e-6);
}

#[test]
fn each_term_follows_its_formula() {
    let weights = json!({
        "voltage": 1000, "violation": 10, "violation_knee": 0, "throughput": 0.3, "tokens": 2,
        "latency": 0.7, "miss": 0.2, "switch": 0.5, "safe": 0.1, "clip": 1,
    });
    let mut task = task("full-voltage", weights);
    let mut misses = 0;
    for step in 0..10 {
        let outcome = task.step(&[6.0; 5]).unwrap();
        let distances = distances(&task);
        let late: Vec<f64> =
            signal(&task, "latency").iter().zip(DEADLINES).map(|(l, d)| l / d - 1.0).collect();
        misses += late.iter().filter(|&&late| late > 0.0).count();
        let expected = [
            ("voltage", -distances.iter().map(|d| 1000.0 * d * d).sum::<f64>()),
            ("violation", -10.0 * distances.iter().sum::<f64>()),
            ("throughput", 0.3 * 5.0),
            ("tokens", 2.0),
            ("latency", -0.7 * late.iter().filter(|&&late| late > 0.0).sum::<f64>()),
            ("miss", -0.2 * late.iter().filter(|&&late| late > 0.0).count() as f64),
            ("switch", if step == 0 { -0.5 * 2.0 * 5.0 } else { 0.0 }),
            ("safe", 0.1 * distances.iter().filter(|&&d| d == 0.0).count() as f64 / 67.0),
        ];
        assert_close(&expected.map(|e| term(&task, e.0)), &expected.map(|e| e.1), 1e-9);
        assert_close(&[outcome.reward], &[-1.0], 1e-9);
    }
    assert!(misses > 0);
}

#[test]
fn the_knee_bends_the_cost_of_deep_violations() {
    let mut task =
        task("full-voltage", json!({ "voltage": 0, "violation": 10, "violation_knee": 0.1 }));
    task.step(&[4.0; 5]).unwrap();
    let sum: f64 = distances(&task).iter().sum();
    assert_close(&[term(&task, "violation")], &[-(1.0 + sum / 0.1).ln()], 1e-9);
}

#[test]
fn each_switch_mode_prices_a_change_its_own_way() {
    let fade = |seconds: f64| (-seconds / 30.0).exp();
    for (mode, expected) in [
        ("magnitude", [3.0, 0.0, 0.0, 1.0, 2.0]),
        ("binary", [1.0, 0.0, 0.0, 1.0, 1.0]),
        ("cooldown", [fade(999.0), 0.0, 0.0, fade(2.0), 1.0]),
    ] {
        let mut task = task("full-voltage", json!({ "switch": 1, "switch_mode": mode }));
        let costs = [1.0, 1.0, 1.0, 2.0, 0.0].map(|level| {
            task.step(&[level, 4.0, 4.0, 4.0, 4.0]).unwrap();
            -term(&task, "switch")
        });
        assert_close(&costs, &expected, 1e-12);
    }
}

#[test]
fn training_alone_is_excused_the_violation_that_the_smallest_batches_leave() {
    let settings = fixed(json!({
        "voltage_limits": [1.06, 1.2], "actions": "absolute", "training": { "avoidable_factor": 2 },
    }));
    let blueprint = blueprint("grid-ieee34", settings).unwrap();
    let after = |split, level| {
        let mut task = blueprint.task().unwrap();
        task.reset(Episode::held_out(split, 0)).unwrap();
        task.step(&[level; 5]).unwrap();
        (signal(&task, "violation")[0], -term(&task, "violation") / 400.0)
    };
    let [(least, at_least), (most, at_most)] = [0.0, 6.0].map(|level| after(Split::Train, level));
    assert!(least > 0.01 && most > least + 0.01, "{least} {most}");
    assert_close(&[at_least, at_most], &[0.0, 2.0 * (most - least)], 0.3 * (most - least));
    for split in [Split::Validation, Split::Test] {
        let (violation, charged) = after(split, 0.0);
        assert_close(&[charged], &[violation], 1e-12);
    }
}
