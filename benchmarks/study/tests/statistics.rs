//! The statistics against figures that rliable and SciPy computed.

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

#[test]
fn aggregates_match() {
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
    // With this many runs, rliable's bootstrap and the score interval nearly agree.
    assert_near(&stats::improvement_interval(&x, &y), &numbers(&reference["prob_ci95"]), 0.04);
}

#[test]
fn performance_profiles_match() {
    let reference = reference();
    for policy in ["x", "y"] {
        let ours = stats::profile(&by_task(&reference[policy]), &numbers(&reference["taus"]));
        assert_near(&ours, &numbers(&reference["profile"][policy]), 1e-12);
    }
}

#[test]
fn intervals_over_seeds_match_scipy() {
    // `ttest_1samp(...).confidence_interval()`, and `ttest_ind(..., equal_var=False)` halved.
    let (a, b) = (vec![1.0, 2.0, 6.0], vec![3.0, 3.5, 4.5, 5.0]);
    assert_near(&stats::t_interval(&a).unwrap(), &[-3.572410608, 9.572410608], 1e-8);
    assert_near(&Aggregate::Mean.interval(&[a, b]).unwrap(), &[0.526405385, 6.473594615], 1e-8);
    assert_eq!(stats::t_interval(&[1.0]), None);
    // `binomtest(3, 3).proportion_ci(method="wilson")`
    assert_near(&stats::profile_band(&[vec![1.0; 3]], &[0.0])[0], &[0.438502968, 1.0], 1e-8);
}
