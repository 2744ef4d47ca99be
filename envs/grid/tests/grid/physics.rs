//! Against OpenDSS's voltages, and OpenG2G's profiles and episodes.

use rlgrid_core::{EnvEntry, Registry, Status};
use serde_json::{Value, json};

use crate::common::*;

const SYSTEMS: [&str; 3] = ["ieee13", "ieee34", "ieee123"];

fn reference(system: &str) -> Value {
    let path = format!("{}/tests/data/{system}.json", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn numbers(list: &Value) -> Vec<f64> {
    items(list).map(|number| number.as_f64().unwrap()).collect()
}

/// A case's operating point, with each phase of a datacenter as an idle site of its own.
fn operating_point(case: &Value) -> Value {
    let sites: Vec<Value> = items(&case["dc"])
        .flat_map(|dc| {
            items(&dc["kw"]).zip(1..).map(move |(kw, phase)| {
                json!({
                    "name": format!("{}.{phase}", dc["bus"]), "bus": dc["bus"], "phases": [phase],
                    "base_kw": kw, "models": [{ "model": "Llama-3.1-8B", "replicas": 0 }],
                })
            })
        })
        .collect();
    let constant = |list: &Value| -> Value {
        items(list)
            .map(
                |p| json!({ "bus": p["bus"], "peak_kw": p["kw_per_phase"], "profile": "constant" }),
            )
            .collect()
    };
    let step = |ratio: &Value| ((ratio.as_f64().unwrap() - 1.0) / 0.00625).round() as i64;
    let taps: Value =
        case["taps"].as_object().unwrap().iter().map(|(name, r)| (name, step(r))).collect();
    fixed(json!({
        "source_pu": case["source_pu"], "taps": taps, "sites": sites, "pv": constant(&case["pv"]),
        "loads": constant(&case["loads"]), "overlay": { "gpus": 0 }, "tolerance_pu": 1e-9,
    }))
}

fn check_cases(system: &str, feeder: Value) {
    let reference = reference(system);
    for case in items(&reference["cases"]) {
        let task = start(&format!("grid-{system}"), merged(operating_point(case), feeder.clone()));
        let names = &task.spec().env.schema.find("voltage_pu").unwrap().1.labels["name"];
        assert_eq!(json!(names), reference["monitored"]);
        assert_close(&signal(&task, "voltage_pu"), &numbers(&case["voltages_pu"]), 1e-6);
        assert_close(&signal(&task, "violation"), &[case["sum_violation"].as_f64().unwrap()], 1e-4);
        assert_close(
            &signal(&task, "squared_violation"),
            &[case["sum_sq_violation"].as_f64().unwrap()],
            1e-5,
        );
        let outside = case["n_violating"].as_f64().unwrap() / names.len() as f64;
        assert_close(&signal(&task, "violating_fraction"), &[outside], 1e-12);
    }
}

#[test]
fn voltages_match_opendss() {
    SYSTEMS.iter().for_each(|system| check_cases(system, json!({})));
}

#[test]
#[ignore = "reads RLG_REFERENCE_DATA"]
fn voltages_match_opendss_on_the_feeder_files_of_the_reference_data() {
    let data = std::env::var("RLG_REFERENCE_DATA").unwrap();
    for system in SYSTEMS {
        let file = format!("{data}/grid-voltage/{system}/{}Bus.dss", system.to_uppercase());
        check_cases(system, json!({ "feeder": file }));
    }
}

#[test]
fn profiles_match_openg2g() {
    for system in SYSTEMS {
        let profiles = &reference(system)["profiles"];
        let mut task = start(&format!("grid-{system}"), fixed(json!({ "tolerance_pu": 1e-3 })));
        for (at, t) in numbers(&profiles["t"]).into_iter().enumerate() {
            while signal(&task, "second")[0] < t {
                task.play("none").unwrap();
            }
            for (name, key) in [("pv_kw", "pv"), ("load_kw", "loads")] {
                let expected: Vec<f64> =
                    items(&profiles[key]).map(|p| numbers(&p["kw"])[at]).collect();
                assert_close(&signal(&task, name), &expected, 1e-5);
            }
        }
    }
}

/// The settings under which every episode is this recorded one.
fn recorded_scenario(env: &str, episode: &Value) -> Value {
    let registry = Registry::linked().unwrap();
    let mut sites = registry.get::<EnvEntry>(env).unwrap().catalog.defaults["sites"].clone();
    for site in sites.as_array_mut().unwrap() {
        for served in site["models"].as_array_mut().unwrap() {
            let recorded = &episode["models"][served["model"].as_str().unwrap()];
            assert_eq!(served["replicas"], recorded["replicas"]);
            served["initial_batch"] = recorded["initial_batch"].clone();
            served["ramps"] = items(&recorded["ramps"])
                .map(|r| json!({ "target": r["target"], "start": r["t_start"], "end": r["t_end"] }))
                .collect();
        }
    }
    let (job, pv, load) = (&episode["training"], &episode["pv_scale"], &episode["load_scale"]);
    json!({
        "sites": sites,
        "overlay": { "gpus": job["n_gpus"], "start": job["t_start"], "end": job["t_end"] },
        "scenarios": {
            "pv_scale": [pv, pv], "load_scale": [load, load], "initial_batches": [],
            "overlay": { "random": false }, "ramps": { "random": false },
        },
    })
}

#[test]
fn baselines_match_the_episodes_recorded_from_openg2g() {
    // One brush with a limit can move a controller's batches for the rest of an hour, so throughput
    // and misses are compared over all episodes.
    let mut totals = std::collections::BTreeMap::new();
    for system in SYSTEMS {
        let env = format!("grid-{system}");
        for episode in items(&reference(system)["episodes"]) {
            let blueprint = blueprint(&env, recorded_scenario(&env, episode)).unwrap();
            for baseline in ["none", "droop", "ofo"] {
                let mut task = started(&blueprint);
                finish(&mut task, baseline);
                assert_eq!(metric(&mut task, "length"), 3599.0);
                let mut both = |ours, theirs| {
                    [
                        metric(&mut task, ours),
                        episode["results"][baseline][theirs].as_f64().unwrap(),
                    ]
                };
                let integrals = both("violation_integral", "integral_pu_s");
                let powers = both("mean_power", "mean_power_kw");
                let tokens = both("throughput", "mean_throughput_tok_s");
                let misses = both("deadline_miss_rate", "itl_miss_rate");
                println!(
                    "{system} {} {baseline}: {integrals:.2?} {tokens:.0?} {misses:.3?}",
                    episode["name"]
                );
                assert_close(&integrals[..1], &integrals[1..], f64::max(0.1 * integrals[1], 0.3));
                assert_close(&powers[..1], &powers[1..], 0.015 * powers[1]);
                let total: &mut [f64; 4] = totals.entry(baseline).or_default();
                total
                    .iter_mut()
                    .zip([tokens, misses].concat())
                    .for_each(|(sum, value)| *sum += value);
            }
        }
    }
    for [tokens, their_tokens, misses, their_misses] in totals.into_values() {
        assert_close(&[tokens], &[their_tokens], 0.04 * their_tokens);
        assert_close(&[misses], &[their_misses], 0.25 * their_misses + 0.002);
    }
}

#[test]
fn scheduled_taps_act_from_their_second_and_not_in_the_next_episode() {
    let raised = json!({ "reg2a": 10, "reg2b": 12 });
    let settings = |extra| fixed(merged(json!({ "tolerance_pu": 1e-9 }), extra));
    let mut scheduled =
        start("grid-ieee34", settings(json!({ "tap_schedule": [{ "at": 2, "taps": raised }] })));
    let mut never = start("grid-ieee34", settings(json!({})));
    let mut always = start("grid-ieee34", settings(json!({ "taps": raised })));
    let at_start = signal(&scheduled, "voltage_pu");
    for second in 1..4 {
        for task in [&mut scheduled, &mut never, &mut always] {
            task.play("none").unwrap();
        }
        let expected = signal(if second < 2 { &never } else { &always }, "voltage_pu");
        assert_close(&signal(&scheduled, "voltage_pu"), &expected, 1e-7);
    }
    let episode = scheduled.record().unwrap().episode;
    scheduled.reset(episode).unwrap();
    assert_eq!(signal(&scheduled, "voltage_pu"), at_start);
}

#[test]
fn an_overload_ends_the_episode_as_a_named_blackout() {
    let folder = tempfile::tempdir().unwrap();
    for (from, steps) in [(0, 1), (5, 5)] {
        let rows: String =
            (0..10).map(|t| format!("{t},{}\n", if t < from { 0 } else { 100 })).collect();
        let surge = write(folder.path(), "surge.csv", &format!("seconds,kw\n{rows}"));
        let settings = json!({
            "episode_seconds": 10, "loads": [{ "bus": 840, "csv": surge }],
            "scenarios": { "load_scale": [1e4, 1e4] },
        });
        let blueprint = blueprint("grid-ieee34", settings).unwrap();
        let mut task = started(&blueprint);
        let first = task.percept().observation.to_vec();
        let outcomes: Vec<_> = (0..steps).map(|_| task.play("ofo").unwrap()).collect();
        assert_eq!(outcomes[steps - 1].status, Status::Terminated);
        let blackout = -400.0 * 67.0 * 0.95 * (10 - steps) as f64;
        assert_close(&[outcomes[steps - 1].reward], &[blackout], 10.0);
        assert_eq!(signal(&task, "diverged"), [1.0]);
        let record = task.record().unwrap();
        assert_eq!(record.cause.as_deref(), Some("diverged"));
        assert!(metric(&mut task, "violation_integral") >= f64::from(10 - from) * 67.0 * 0.949);
        task.reset(record.episode).unwrap();
        assert_eq!(task.percept().observation, first);
    }
}
