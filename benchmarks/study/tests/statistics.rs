//! The statistics against figures that rliable computed.

use rlgrid_study::stats::{self, Aggregate};
use serde_json::Value;

fn reference() -> Value {
    serde_json::from_str(include_str!("data/rliable.json")).unwrap()
}

fn numbers(value: &Value) -> Vec<f64> {
    serde_json::from_value(value.clone()).unwrap()
}

/// The reference has a row for each run.
fn by_task(runs: &Value) -> Vec<Vec<f64>> {
    let runs: Vec<_> = runs.as_array().unwrap().iter().map(numbers).collect();
    (0..runs[0].len()).map(|task| runs.iter().map(|run| run[task]).collect()).collect()
}

#[track_caller]
fn assert_near(ours: &[f64], theirs: &[f64], tolerance: f64) {
    assert_eq!(ours.len(), theirs.len());
    let near = ours.iter().zip(theirs).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(near, "{ours:?} is not {theirs:?}");
}

/// Two bootstraps draw different resamples.
const RESAMPLING_NOISE: f64 = 0.02;

#[test]
fn aggregates_and_their_intervals_match() {
    let reference = reference();
    for policy in ["x", "y"] {
        let tasks = by_task(&reference[policy]);
        for (name, aggregate) in [
            ("iqm", Aggregate::Iqm),
            ("mean", Aggregate::Mean),
            ("median", Aggregate::Median),
            ("optimality_gap", Aggregate::OptimalityGap),
        ] {
            let point = reference["point"][policy][name].as_f64().unwrap();
            assert_near(&[aggregate.of(&tasks)], &[point], 1e-12);
            let interval = numbers(&reference["ci95"][policy][name]);
            assert_near(&aggregate.interval(&tasks), &interval, RESAMPLING_NOISE);
        }
    }
}

#[test]
fn probability_of_improvement_matches() {
    let reference = reference();
    let (x, y) = (by_task(&reference["x"]), by_task(&reference["y"]));
    let ours = [(&x, &y), (&y, &x)].map(|(a, b)| stats::probability_of_improvement(a, b));
    let theirs = ["prob_x_beats_y", "prob_y_beats_x"].map(|key| reference[key].as_f64().unwrap());
    assert_near(&ours, &theirs, 1e-12);
    let interval = numbers(&reference["prob_ci95"]);
    assert_near(&stats::improvement_interval(&x, &y), &interval, RESAMPLING_NOISE);
}

#[test]
fn performance_profiles_match() {
    let reference = reference();
    for policy in ["x", "y"] {
        let ours = stats::profile(&by_task(&reference[policy]), &numbers(&reference["taus"]));
        assert_near(&ours, &numbers(&reference["profile"][policy]), 1e-12);
    }
}
