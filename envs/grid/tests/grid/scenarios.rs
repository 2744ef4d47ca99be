//! Random scenarios and training episodes, seen through their signals.

use rlgrid_core::{Episode, Split, Status, Task};
use serde_json::{Value, json};

use crate::common::*;

const INITIAL_REPLICAS: f64 = 720.0;

/// Each second's values of some signals, in ieee13 episodes squeezed into 72 seconds.
fn traces<const N: usize>(scenarios: Value, names: [&str; N]) -> Vec<[Vec<f64>; N]> {
    let settings = json!({ "episode_seconds": 72, "scenarios": scenarios, "tolerance_pu": 1e-3 });
    let mut task = start("grid-ieee13", settings);
    let trace = |index| {
        task.reset(Episode::held_out(Split::Validation, index)).unwrap();
        let mut trace = names.map(|name| vec![signal(&task, name)[0]]);
        let mut status = Status::Running;
        while status == Status::Running {
            status = task.play("none").unwrap().status;
            trace
                .iter_mut()
                .zip(names)
                .for_each(|(values, name)| values.push(signal(&task, name)[0]));
        }
        trace
    };
    (0..40).map(trace).collect()
}

#[test]
fn broad_ramps_go_down_and_keep_clear_of_the_training_job() {
    let mut ramped = 0;
    for [replicas, kw] in traces(json!({}), ["replicas", "site_kw"]) {
        let factor = replicas[71] / INITIAL_REPLICAS;
        assert!(factor == 1.0 || (0.5..=0.86).contains(&factor), "{factor}");
        ramped += usize::from(factor < 1.0);
        assert_eq!((replicas[10], replicas[60]), (INITIAL_REPLICAS, replicas[71]));
        assert!(kw.iter().all(|kw| (2000.0..5500.0).contains(kw)));
    }
    assert!(ramped >= 30, "{ramped}");
}

#[test]
fn narrow_ramps_are_deep_and_upward_ramps_stay_within_the_site() {
    for [replicas] in
        traces(json!({ "profile": "narrow", "ramps": { "duration": [300, 400] } }), ["replicas"])
    {
        assert!((0.15..=0.31).contains(&(replicas[71] / INITIAL_REPLICAS)));
    }
    let upward = json!({ "overlay": { "probability": 0 }, "ramps": { "up_probability": 1, "up_factor": [1.05, 9], "counts": [1, 3] } });
    for [replicas] in traces(upward, ["replicas"]) {
        assert!((1.04..=7200.0 / 4800.0 + 0.01).contains(&(replicas[71] / INITIAL_REPLICAS)));
    }
}

#[test]
fn scales_cover_their_range() {
    let scales: Vec<f64> = traces(json!({}), ["load_kw"]).iter().map(|[kw]| kw[0] / 45.0).collect();
    assert!(scales.iter().all(|scale| (0.5..=2.0).contains(scale)));
    assert!(scales.iter().any(|&scale| scale < 0.8) && scales.iter().any(|&scale| scale > 1.7));
}

#[test]
fn shifts_and_warps_move_the_built_in_shapes_in_time() {
    let unit = json!({ "pv_scale": [1, 1], "load_scale": [1, 1] });
    let [pv, load] = &traces(unit.clone(), ["pv_kw", "load_kw"])[0];
    let moved = merged(unit, json!({ "pv_shift": [100, 100], "load_warp": [2, 2] }));
    let [shifted, warped] = &traces(moved, ["pv_kw", "load_kw"])[0];
    assert_close(&shifted[2..], &pv[..70], 1e-9);
    assert_close(&warped.iter().copied().step_by(2).collect::<Vec<_>>(), &load[..36], 1e-9);
}

#[test]
fn random_shapes_differ_and_stay_near_their_peak() {
    let shapes = json!({ "random_shapes": true, "pv_scale": [1, 1], "load_scale": [1, 1] });
    let traces = traces(shapes, ["pv_kw", "load_kw"]);
    assert!(traces.windows(2).all(|pair| pair[0][0] != pair[1][0] && pair[0][1] != pair[1][1]));
    for [pv, load] in traces {
        assert!(pv.iter().all(|kw| (0.15 * 0.94..=1.06).contains(&(kw / 300.0))));
        assert!(load.iter().all(|kw| (0.0..=1.2 * 1.06).contains(&(kw / 300.0))));
    }
}

#[test]
fn only_training_episodes_are_cut_short() {
    let mut task = start(
        "grid-ieee13",
        json!({ "episode_seconds": 100, "training": { "steps": 10, "scrambled_starts": 1 } }),
    );
    let play = |task: &mut Task, episode| {
        task.reset(episode).unwrap();
        let start = signal(task, "second")[0];
        finish(task, "none");
        (start, metric(task, "length"), signal(task, "batch")[0])
    };
    let (start, length, _) = play(&mut task, Episode::held_out(Split::Validation, 0));
    assert_eq!((start, length), (0.0, 99.0));
    let played: Vec<_> =
        (0..30).map(|index| play(&mut task, Episode::training(0, index))).collect();
    assert!(played.iter().all(|&(start, length, _)| start < 90.0 && length == 10.0));
    assert!(played.iter().any(|p| p.0 < 20.0) && played.iter().any(|p| p.0 > 70.0));
    assert!(played.iter().any(|p| p.2 < 32.0) && played.iter().any(|p| p.2 > 128.0));
}
