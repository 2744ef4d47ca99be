//! Building, storing and playing scenario libraries.

use std::path::Path;

use rlgrid_core::{Episode, Split};
use rlgrid_grid::internal::{Candidate, Library, Screener, Screening, Verdict};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::common::*;

/// Ten-minute episodes, under the OFO that screening uses.
fn brief(extra: Value) -> Value {
    merged(json!({ "episode_seconds": 600, "ofo": { "throughput_weight": 1e-4 } }), extra)
}

fn screen(
    env: &str,
    settings: Value,
    change: impl FnOnce(&mut Screening),
) -> (Vec<Candidate>, Library) {
    let mut rules = Screening::default();
    rules.candidates = 8;
    change(&mut rules);
    let screener = Screener::new(&blueprint(env, settings).unwrap().config().env, rules).unwrap();
    let candidates = screener.screen(|| {}).unwrap();
    let library = screener.library(&candidates).unwrap();
    (candidates, library)
}

fn save(folder: &Path, name: &str, library: &Library) -> String {
    write(folder, name, &library.to_text().unwrap())
}

#[test]
fn screening_accepts_what_needs_control_and_yields_to_it() {
    let (candidates, library) =
        screen("grid-ieee13", brief(json!({})), |rules| rules.candidates = 20);
    assert!((3..18).contains(&library.records().len()));
    for (candidate, number) in candidates.iter().zip(0..) {
        let (none, ofo) = (candidate.record.uncontrolled(), candidate.record.ofo());
        let floor = if none.overvoltage_seconds > 0.0 { 0.01 } else { 0.2 };
        let fit = none.integral >= floor && ofo.integral <= 0.3 * none.integral;
        assert_eq!(candidate.verdict == Verdict::Accepted, fit);
        assert_eq!(candidate.record.seed(), 1000 * number + 7);
    }
}

#[test]
fn only_a_few_scenarios_may_pin_ofo_to_the_smallest_batch() {
    let hopeless = brief(json!({ "voltage_limits": [1.2, 1.3], "episode_seconds": 30 }));
    let (candidates, library) =
        screen("grid-ieee13", hopeless, |rules| rules.recovery = [0.0, 1.0]);
    assert_eq!(library.records().len(), 5);
    assert!(candidates[5..].iter().all(|candidate| candidate.verdict == Verdict::Saturated));
}

#[test]
fn the_supplement_swaps_pure_overvoltage_in_for_the_heaviest_undervoltage() {
    let loaded = brief(json!({ "scenarios": { "pv_scale": [0.5, 0.6], "load_scale": [1.8, 2] } }));
    let (candidates, _) = screen("grid-ieee34", loaded, |rules| {
        (rules.supplement, rules.swap, rules.recovery) = (8, Some(1), [-1.0, 1.0]);
    });
    let with = |verdict, supplement| {
        let chosen =
            candidates.iter().filter(|c| c.verdict == verdict && c.supplement == supplement);
        chosen.map(|candidate| &candidate.record).collect::<Vec<_>>()
    };
    let ([incoming], [outgoing]) =
        (&with(Verdict::Accepted, true)[..], &with(Verdict::SwappedOut, false)[..])
    else {
        panic!("{:?}", candidates.iter().map(|c| c.verdict).collect::<Vec<_>>());
    };
    assert!(incoming.seed() >= 4_000_007 && incoming.pv_scale() >= 2.0);
    assert_eq!(incoming.uncontrolled().undervoltage_seconds, 0.0);
    let kept = with(Verdict::Accepted, false);
    let mut rivals = kept.iter().filter(|record| record.uncontrolled().overvoltage_seconds == 0.0);
    assert!(rivals.all(|record| record.load_scale() < outgoing.load_scale()));
}

#[test]
fn a_library_replays_as_it_was_screened_whatever_the_scenario_settings() {
    let folder = tempdir().unwrap();
    let (_, library) =
        screen("grid-ieee13", brief(json!({ "scenarios": { "random_shapes": true } })), |_| {});
    let file = save(folder.path(), "a.jsonl", &library);
    assert_eq!(Library::read(Path::new(&file)).unwrap(), library);

    let settings =
        brief(json!({ "library": file, "test_library": file, "overlay": { "gpus": 0 } }));
    let relative = json!({ "ofo_baseline": true, "voltage": 1000, "violation": 100 });
    let blueprint = shaped("grid-ieee13", settings, ("full-voltage", json!({})), relative).unwrap();
    let spec = &blueprint.spec().env;
    assert_eq!(spec.test_episodes, library.records().len() as u64);
    assert_mentions(spec.overlap.as_ref().unwrap(), &["`env.library` and `env.test_library`"]);
    assert_eq!(spec.portions.len(), 2 * library.records().len());
    let mut task = blueprint.task().unwrap();
    for (record, index) in library.records().iter().zip(0..) {
        for (baseline, trial) in [("none", record.uncontrolled()), ("ofo", record.ofo())] {
            task.reset(Episode::held_out(Split::Test, index)).unwrap();
            finish(&mut task, baseline);
            assert_eq!(metric(&mut task, "violation_integral"), trial.integral);
        }
        let terms = task.record().unwrap().terms;
        assert_close(&[terms[0], terms[6]], &[0.0; 2], 1e-3);
    }

    let windows: Vec<_> = library.records().iter().map(|record| record.window()).collect();
    assert!(windows.iter().any(|window| *window != [0, 600]));
    for index in 0..6 {
        task.reset(Episode::training(1, index)).unwrap();
        let start = signal(&task, "second")[0] as u32;
        finish(&mut task, "none");
        assert!(windows.contains(&[start, signal(&task, "second")[0] as u32 + 1]));
    }
}

#[test]
fn libraries_merge_by_seed_and_refuse_what_does_not_belong() {
    let all = |start, settings| {
        let lenient = |rules: &mut Screening| {
            (rules.candidates, rules.seed_start) = (3, start);
            (rules.min_integral, rules.min_overvoltage_integral, rules.recovery) =
                (0.0, 0.0, [-1e6, 1.0]);
        };
        screen("grid-ieee13", merged(json!({ "episode_seconds": 20 }), settings), lenient).1
    };
    let first = all(0, json!({}));
    let joined = first.clone().merge(all(2, json!({}))).unwrap();
    assert_eq!(
        joined.records().iter().map(|r| r.seed()).collect::<Vec<_>>(),
        [7, 1007, 2007, 3007, 4007]
    );
    for (settings, part) in [
        (json!({ "scenarios": { "pv_scale": [3, 4] } }), "seed 7"),
        (json!({ "source_pu": 1.01 }), "env.source_pu"),
        (json!({ "episode_seconds": 30 }), "30 s"),
    ] {
        assert_mentions(&first.clone().merge(all(0, settings)).unwrap_err().to_string(), &[part]);
    }
}

#[test]
fn a_stored_library_opens_and_a_damaged_one_says_why() {
    let folder = tempdir().unwrap();
    let text = include_str!("../data/library-v1.jsonl");
    let using = |text: &str| json!({ "episode_seconds": 60, "test_library": write(folder.path(), "l.jsonl", text) });
    let mut task = start("grid-ieee13", using(&format!("\u{feff}{}", text.replace('\n', "\r\n"))));
    assert_eq!(task.spec().env.warnings, [""; 0]);
    finish(&mut task, "none");
    let stored =
        Library::read(&folder.path().join("l.jsonl")).unwrap().records()[0].uncontrolled().integral;
    assert_close(&[metric(&mut task, "violation_integral")], &[stored], 0.01 * stored);

    for (text, part) in [
        (&text[..text.len() - 9], "checksum"),
        (text.lines().next().unwrap(), "but has 0"),
        (&text.replace("\"version\":1", "\"version\":2"), "version 2"),
        ("seed,integral\n", "not a scenario library"),
    ] {
        assert_mentions(
            &refusal("grid-ieee13", using(text)),
            &["env.test_library", "l.jsonl", part],
        );
    }
    assert_mentions(&refusal("grid-ieee34", using(text)), &["built for the models"]);
    let retapped = merged(using(text), json!({ "taps": { "reg1a": 0 } }));
    assert_mentions(&refusal("grid-ieee13", retapped), &["another `env.taps`"]);
    let narrowed = merged(using(text), json!({ "monitored_buses": [671] }));
    assert_mentions(&refusal("grid-ieee13", narrowed), &["another `env.monitored_buses`"]);
}

#[test]
fn a_library_follows_the_contents_of_its_systems_files() {
    let folder = tempdir().unwrap();
    let system = |name: &str, ohms: u32| {
        let script = format!(
            "New Circuit.c basekv=12.47\nNew Line.a bus1=sourcebus bus2=town r1={ohms} r0={ohms}\n\
             Set VoltageBases=[12.47]\nCalcVoltageBases\n"
        );
        let site =
            json!({ "bus": "town", "models": [{ "model": "Llama-3.1-8B", "replicas": 2000 }] });
        json!({ "feeder": write(folder.path(), name, &script), "sites": [site], "episode_seconds": 30 })
    };
    let (_, library) = screen("grid", system("a.dss", 10), |rules| rules.recovery = [-1e6, 1.0]);
    let using =
        |system| merged(system, json!({ "library": save(folder.path(), "l.jsonl", &library) }));
    assert!(blueprint("grid", using(system("renamed.dss", 10))).is_ok());
    assert_mentions(
        &refusal("grid", using(system("a.dss", 11))),
        &["other contents in `env.feeder`"],
    );
    assert_mentions(&refusal("grid", using(system("b.dss", 11))), &["another `env.feeder`"]);
}
