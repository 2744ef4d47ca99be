//! The tuned rivals, teaching, and metrics as costs.

use rlgrid_core::{Baseline, EnvEntry, Episode, Measure, Registry, Split, Status};
use serde_json::{Value, json};

use crate::common::*;

fn declared(env: &str, settings: Value, name: &str) -> Baseline {
    let baselines = blueprint(env, settings).unwrap().spec().env.baselines.clone();
    baselines.into_iter().find(|baseline| baseline.name == name).unwrap()
}

fn defaults(env: &str) -> Value {
    Registry::linked().unwrap().get::<EnvEntry>(env).unwrap().catalog.defaults.clone()
}

#[test]
fn ofo_tuned_is_ofo_with_its_own_table() {
    let play = |baseline, settings| {
        let mut task = start("grid-ieee34", merged(json!({ "episode_seconds": 300 }), settings));
        finish(&mut task, baseline);
        task.record().unwrap()
    };
    let tuned = defaults("grid-ieee34")["ofo_tuned"].clone();
    assert_eq!(play("ofo-tuned", json!({})), play("ofo", json!({ "ofo": tuned })));
    assert_ne!(play("ofo-tuned", json!({})), play("ofo", json!({})));
}

#[test]
fn a_study_tunes_what_the_user_left_alone_unless_the_system_is_built_in() {
    for (name, table) in [("ofo-tuned", "ofo_tuned"), ("search", "search")] {
        let untouched = declared("grid-ieee34", json!({ "training": { "steps": 9 } }), name);
        assert!(untouched.tuned && untouched.settings == [table]);
        let changed = declared("grid-ieee34", json!({ "source_pu": 1.08 }), name);
        let copied =
            declared("grid", merged(defaults("grid-ieee13"), json!({ "source_pu": 1.01 })), name);
        assert!(!changed.tuned && changed.tunable == untouched.tunable);
        assert!(!copied.tuned && copied.tunable == untouched.tunable);

        let set = declared("grid-ieee34", json!({ table: { "voltage_margin_pu": 0.0123 } }), name);
        assert_eq!(set.tunable.len() + 1, untouched.tunable.len());
        assert!(set.tunable.iter().all(|(key, _)| !key.ends_with("voltage_margin_pu")));
    }
}

#[test]
fn search_picks_the_best_level_that_the_true_power_flow_allows() {
    let site = json!([{ "bus": 834, "models": [{ "model": "Llama-3.1-8B", "replicas": 3000 }] }]);
    let steady = json!({
        "sites": site, "pv": [], "loads": [], "actions": "absolute", "episode_seconds": 20,
        "search": { "violation": 1e6, "voltage_margin_pu": 0 },
    });
    let lowest_at = |level: u32| {
        let mut task = start("grid-ieee34", fixed(steady.clone()));
        task.step(&[level.into()]).unwrap();
        signal(&task, "voltage_pu").into_iter().fold(2.0, f64::min)
    };
    for level in 0..3 {
        let limit = lowest_at(level).midpoint(lowest_at(level + 1));
        let settings = merged(steady.clone(), json!({ "voltage_limits": [limit, 1.5] }));
        let mut task = start("grid-ieee34", fixed(settings));
        finish(&mut task, "search");
        assert_eq!(signal(&task, "batch"), [f64::from(8 << level)]);
    }

    // With voltage to spare, each model takes its fastest level among those that seldom miss.
    let mut free = start("grid-ieee34", fixed(json!({ "voltage_limits": [0.5, 1.5] })));
    (0..3).for_each(|_| _ = free.play("search").unwrap());
    assert_eq!(signal(&free, "batch")[..1], [512.0]);
    assert!(signal(&free, "batch")[2] <= 128.0);
}

#[test]
fn search_does_not_see_a_surge_coming() {
    let folder = tempfile::tempdir().unwrap();
    let batches = |surge: u32| {
        let csv = write(
            folder.path(),
            "l.csv",
            &format!("seconds,kw\n0,0\n9,0\n10,{surge}\n12,{surge}\n"),
        );
        let settings = json!({ "episode_seconds": 12, "loads": [{ "bus": 840, "csv": csv }] });
        let mut task = start("grid-ieee34", fixed(settings));
        (1..12)
            .map(|_| task.play("search").map(|_| signal(&task, "batch")).unwrap())
            .collect::<Vec<_>>()
    };
    let (calm, surging) = (batches(0), batches(500));
    assert_eq!(calm[..10], surging[..10]);
    assert_ne!(calm[10], surging[10]);
}

#[test]
fn following_a_teachers_absolute_actions_is_playing_it() {
    let settings = json!({ "actions": "absolute", "episode_seconds": 200 });
    let blueprint = blueprint("grid-ieee13", settings).unwrap();
    for Baseline { name, teaches, .. } in &blueprint.spec().env.baselines {
        let [mut played, mut taught] = [started(&blueprint), started(&blueprint)];
        finish(&mut played, name);
        let mut action = [0.0; 5];
        for second in 1..200 {
            taught.suggest(name, &mut action).unwrap();
            taught.step(&action).unwrap();
            if second == 100 {
                let saved = taught.save().unwrap().unwrap();
                taught = blueprint.task().unwrap();
                taught.restore(&saved).unwrap();
            }
        }
        assert!(teaches);
        assert_eq!(taught.record().unwrap(), played.record().unwrap(), "{name}");
    }
}

#[test]
fn a_teacher_gives_the_nearest_action_in_every_mode() {
    for (settings, [down, hold, up]) in [
        (json!({}), [vec![0.0; 5], vec![1.0; 5], vec![2.0; 5]]),
        (json!({ "site": "downstream" }), [vec![0.0; 2], vec![1.0; 2], vec![2.0; 2]]),
        (json!({ "actions": "coupled" }), [vec![2.0], vec![6.0], vec![8.0]]),
        (
            json!({ "actions": "coupled", "per_site": true }),
            [vec![2.0; 2], vec![6.0; 2], vec![8.0; 2]],
        ),
    ] {
        let mut task = start("grid-ieee34", fixed(settings));
        for (baseline, expected) in [("min-batch", down), ("none", hold), ("max-batch", up)] {
            let mut action = vec![9.0; expected.len()];
            task.suggest(baseline, &mut action).unwrap();
            assert_eq!(action, expected, "{baseline}");
        }
    }
}

#[test]
fn the_costs_of_an_episodes_steps_add_up_to_its_metrics() {
    let tight = json!({ "episode_seconds": 60, "voltage_limits": [0.99, 1.02] });
    let piece = json!({ "training": { "steps": 9, "whole_totals": true } });
    let blackout = json!({ "scenarios": { "load_scale": [1e4, 1e4] } });
    for extra in [json!({}), piece, blackout] {
        let blueprint = blueprint("grid-ieee34", merged(tight.clone(), extra)).unwrap();
        let metrics = blueprint.spec().metrics.iter().filter(|metric| metric.sums.is_some());
        let names: Vec<String> = metrics.map(|metric| metric.name.clone()).collect();
        assert_eq!(names.len(), 11);
        let mut task = blueprint.with_costs(&names).unwrap().task().unwrap();
        task.reset(Episode::new(Split::Train, 0, 3)).unwrap();
        let (mut totals, mut status) = (vec![(0.0, 0.0); names.len()], Status::Running);
        while status == Status::Running {
            status = task.play("max-batch").unwrap().status;
            if status != Status::Running {
                task.record().unwrap();
            }
            for (total, (above, below)) in
                totals.iter_mut().zip(task.costs().iter().map(|c| c.parts()))
            {
                *total = (total.0 + above, total.1 + below);
            }
        }
        for (name, (above, below)) in names.iter().zip(totals) {
            let reported = metric(&mut task, name);
            assert_close(&[Measure::ratio(above, below).value()], &[reported], 1e-9 * reported);
        }
        assert_close(&[metric(&mut task, "violation_seconds")], &[60.0], 1e-9);
    }
}
