//! Every setting of the grid envs, their observers and their reward changes something.

use std::collections::BTreeSet;
use std::path::Path;

use rlgrid_core::{
    Choice, EnvEntry, Episode, ObserverEntry, Registry, RewardEntry, Split, TaskConfig,
};
use rlgrid_grid::internal::{Screener, Screening};
use serde_json::{Value, json};

use crate::common::*;

const OBSERVERS: [&str; 4] =
    ["full-voltage", "per-bus-summary", "per-zone-summary", "system-summary-only"];

/// The dotted keys under a schema, with `0` for the first entry of a list of tables.
fn keys(prefix: &str, schema: &Value) -> Vec<String> {
    if schema["items"]["properties"].is_object() {
        return keys(&format!("{prefix}.0"), &schema["items"]);
    }
    match schema["properties"].as_object() {
        Some(table) => table.iter().flat_map(|(k, v)| keys(&format!("{prefix}.{k}"), v)).collect(),
        None => vec![prefix.to_owned()],
    }
}

fn set(config: &mut Value, key: &str, value: Value) {
    *key.split('.').fold(config, |at, part| match part.parse::<usize>() {
        Ok(index) => &mut at[index],
        Err(_) => &mut at[part],
    }) = value;
}

/// A small system in which as many settings act as can at once.
fn base() -> Value {
    let models = json!([
        { "model": "Llama-3.1-8B", "replicas": 400 },
        { "model": "Llama-3.1-405B", "replicas": 60, "deadline_seconds": 0.05 },
    ]);
    let ofo = json!({
        "throughput_weight": 0.03, "voltage_weight": 1e6, "switch_weight": 1, "primal_step": 0.5,
        "latency_step": 100, "latency_margin": 0,
    });
    json!({
        "env": {
            "builtin_feeder": "ieee13", "episode_seconds": 60, "voltage_limits": [0.99, 1.1],
            "taps": { "reg1a": 14, "reg1b": 6, "reg1c": 15 },
            "tap_schedule": [{ "at": 30, "taps": { "reg1a": 12 } }],
            "zones": [{ "name": "a", "buses": [671, 611] }, { "name": "b", "buses": [632] }],
            "sites": [
                { "bus": 671, "base_kw": 300, "gpus": 2400, "models": models },
                { "name": "small", "bus": 632, "models": [{ "model": "Qwen3-30B-A3B", "replicas": 200 }] },
            ],
            "pv": [{ "bus": 675, "peak_kw": 200 }], "loads": [{ "bus": 680, "peak_kw": 300 }],
            "overlay": { "gpus": 400 }, "training": { "steps": 40 },
            "droop": { "gain": 100 }, "ofo": ofo, "ofo_tuned": ofo,
        },
        "obs": { "name": "full-voltage" },
        "reward": { "name": "grid" },
    })
}

/// What a user would see: the agents and labels, and each split's first episode under a baseline.
fn outcome(registry: &Registry, config: &Value, baseline: &str) -> (String, Vec<f64>) {
    let choice = |table: &Value| serde_json::from_value::<Choice>(table.clone()).ok();
    let mut task = TaskConfig::with("grid", config["env"].clone());
    (task.obs, task.reward) = (choice(&config["obs"]), choice(&config["reward"]));
    let blueprint = registry.blueprint(&task).unwrap_or_else(|error| panic!("{error}\n{config}"));
    let (mut task, mut seen) = (blueprint.clone().with_all_signals().task().unwrap(), Vec::new());
    for split in [Split::Train, Split::Validation, Split::Test] {
        task.reset(Episode::held_out(split, 0)).unwrap();
        while let Ok(outcome) = task.play(baseline) {
            seen.push(outcome.reward);
            seen.extend(task.percept().signals.buffer());
            seen.extend(task.percept().observation.iter().map(|&value| f64::from(value)));
        }
    }
    let env = &blueprint.spec().env;
    let labels: Vec<_> = env.schema.signals().map(|(_, info)| &info.labels).collect();
    (format!("{:?} {:?} {labels:?}", env.actions, env.agents), seen)
}

/// Each setting with a new value, and the other settings that it needs in order to act.
fn changes(folder: &Path) -> Vec<(String, Value, Value)> {
    let file = |name, text: &str| json!(write(folder, name, text));
    let table = file("p.csv", "seconds,kw,other\n0,10,50\n60,200,20\n");
    let other_table = file("q.csv", "seconds,kw\n0,20\n60,100\n");
    let long = file("long.csv", "seconds,kw\n0,10\n600,200\n");
    let rows: String =
        (3..10).map(|x| format!("Llama-3.1-8B,1,{},{},0.01\n", 1 << x, 90 * x)).collect();
    let curves =
        file("c.csv", &format!("model,gpus_per_replica,batch,gpu_power_mean_w,itl_mean_s\n{rows}"));
    let script = "New Circuit.c basekv=4.16 bus1=632\nNew Line.a bus1=632 bus2=671\nNew Line.b bus1=671 bus2=675\n\
                  New Line.c bus1=671 bus2=680\nNew Line.d bus1=671 bus2=611\n\
                  New Transformer.reg1a buses=[611 x] kvs=[4.16 4.16]\nNew Transformer.reg1b buses=[611 y] kvs=[4.16 4.16]\n\
                  New Transformer.reg1c buses=[611 z] kvs=[4.16 4.16]\nSet VoltageBases=[4.16]\nCalcVoltageBases\n";
    let mut rules = Screening::default();
    (rules.candidates, rules.recovery) = (2, [-1e6, 1.0]);
    rules.min_integral = 0.0;
    let env = blueprint("grid", merged(base()["env"].clone(), json!({ "episode_seconds": 600 })));
    let screener = Screener::new(&env.unwrap().config().env, rules).unwrap();
    let library = screener.library(&screener.screen(|| {}).unwrap()).unwrap();
    let library = file("l.jsonl", &library.to_text().unwrap());
    let screened = json!({ "env.episode_seconds": 600 });
    let with_library =
        merged(screened.clone(), json!({ "env.library": library, "env.training.steps": 0 }));

    let ramps = json!({ "env.scenarios.ramps.random": true });
    let timed = json!({ "env.scenarios.overlay.random": false, "env.overlay.start": 5, "env.overlay.end": 20 });
    let ramped =
        json!({ "env.sites.0.models.0.ramps": [{ "target": 100, "start": 5, "end": 20 }] });
    let free_taps = json!({ "env.taps": {}, "env.tap_schedule": [] });
    let sourced = json!({
        "env.sites": [{ "bus": "sourcebus", "models": [{ "model": "Llama-3.1-8B", "replicas": 8 }] }],
        "env.zones": [], "env.pv": [], "env.loads": [],
    });
    let shared = json!({
        "env.sites.1.models.0.model": "Llama-3.1-8B", "env.voltage_limits": [1.2, 1.3],
    });
    let mut groups = vec![
        (
            json!({}),
            json!({
                       "env.feeder": file("f.dss", script), "env.source_pu": 1.01, "env.taps": { "reg1a": 3 },
                       "env.tap_schedule.0.at": 10, "env.tap_schedule.0.taps": { "reg1b": 1 },
                       "env.voltage_limits": [0.9, 1.1], "env.monitored_buses": ["6*"], "env.monitored_kv": [4.16],
                       "env.excluded_buses": ["65?"], "env.zones.0.name": "c", "env.zones.0.buses": [671],
                       "env.sites.0.name": "big", "env.sites.0.bus": 675, "env.sites.0.phases": [1, 2],
                       "env.sites.0.connection": "delta", "env.sites.0.power_factor": 0.8,
                       "env.sites.0.base_kw": 1, "env.sites.0.seed": 9,
                       "env.sites.0.models.0.model": "Llama-3.1-70B", "env.sites.0.models.0.replicas": 300,
                       "env.sites.0.models.0.initial_batch": 8, "env.sites.0.models.0.deadline_seconds": 0.001,
                       "env.overlay.gpus": 100, "env.overlay.peak_watts": 100, "env.gpu_curves": curves,
                       "env.batch_levels": [8, 32, 64, 128], "env.episode_seconds": 50, "env.actions": "coupled",
                       "env.per_site": true, "env.site": "small", "env.tolerance_pu": 1e-3,
                       "env.scenarios.random": false, "env.scenarios.profile": "narrow",
                       "env.scenarios.random_shapes": true, "env.scenarios.initial_batches": [8],
                       "env.scenarios.overlay.random": false, "env.scenarios.overlay.probability": 0,
                       "env.scenarios.overlay.duration": [10, 20], "env.scenarios.overlay.gpu_share": [0.1, 0.2],
                       "env.scenarios.overlay.intensity": [2, 3], "env.scenarios.ramps.random": true,
                       "env.training.steps": 5, "env.training.scrambled_starts": 1, "env.training.whole_totals": true,
            "env.training.avoidable_factor": 1,
                       "env.droop.gain": 1, "env.droop.deadband_pu": 0.5, "env.droop.zone_only": true,
                       "env.search.violation": 0, "env.search.tokens": 0, "env.search.miss": 0,
                       "env.search.switch": 10, "env.search.voltage_margin_pu": 0.02, "env.search.probe_kw": 3000,
                       "obs.site": "small",
                       "reward.voltage": 1, "reward.violation": 1, "reward.violation_knee": 1, "reward.throughput": 1,
                       "reward.tokens": 1, "reward.latency": 1, "reward.miss": 1, "reward.switch": 1,
                       "reward.switch_mode": "cooldown", "reward.safe": 1, "reward.clip": 0.01,
                   }),
        ),
        (
            ramps.clone(),
            json!({
                "env.scenarios.ramps.counts": [0], "env.scenarios.ramps.duration": [10, 20],
                "env.scenarios.ramps.down_factor": [0.1, 0.2], "env.scenarios.ramps.up_probability": 1,
            }),
        ),
        (
            merged(ramps, json!({ "env.scenarios.ramps.up_probability": 1 })),
            json!({
                "env.scenarios.ramps.up_factor": [2, 2.1], "env.sites.0.gpus": 1400,
            }),
        ),
        (timed, json!({ "env.overlay.start": 10, "env.overlay.end": 30 })),
        (
            ramped,
            json!({
                "env.sites.0.models.0.ramps.0.target": 0, "env.sites.0.models.0.ramps.0.start": 0,
                "env.sites.0.models.0.ramps.0.end": 40,
            }),
        ),
        (free_taps.clone(), json!({ "env.settle_controls": false })),
        (merged(free_taps, sourced), json!({ "env.builtin_feeder": "ieee34" })),
        (json!({ "env.voltage_limits": [0.5, 0.9] }), json!({ "env.droop.latency_guard": false })),
        (json!({ "env.search.probe_kw": 3000 }), json!({ "env.search.probe_seconds": 1 })),
        (json!({ "env.pv.0.csv": long }), json!({ "env.profile_start": 500 })),
        (
            screened,
            json!({
                "env.library": library, "env.validation_library": library, "env.test_library": library,
            }),
        ),
        (with_library, json!({ "env.training.truncate": false, "reward.ofo_baseline": true })),
        (json!({ "reward.switch_mode": "cooldown" }), json!({ "reward.cooldown_seconds": 1000 })),
        (json!({ "env.tap_schedule": [] }), json!({ "env.timed_controls": true })),
        (json!({}), json!({ "env.overlay_trace": other_table })),
        (
            json!({ "env.batteries": [{ "bus": 671 }] }),
            json!({
                "env.batteries.0.bus": 632, "env.batteries.0.kw": 9, "env.batteries.0.kva": 900,
                "env.batteries.0.initial_charge": 1, "env.batteries.0.phases": [1],
                "env.batteries.0.connection": "delta", "env.batteries.0.control": "off",
                "env.batteries.0.levels": 3, "env.batteries.0.rule_output": "real",
                "env.batteries.0.deadband_pu": 0, "env.batteries.0.saturation_pu": 0.5,
            }),
        ),
        (
            json!({ "env.batteries": [{ "bus": 671, "rule_output": "real" }] }),
            json!({ "env.batteries.0.kwh": 1 }),
        ),
        (shared.clone(), json!({ "env.shifting.control": "rule" })),
        (
            merged(shared, json!({ "env.shifting.control": "rule" })),
            json!({ "env.shifting.spare_share": 0 }),
        ),
    ];
    for (list, draw) in [("pv", "pv"), ("loads", "load")] {
        let (entry, drawn) =
            (|key| format!("env.{list}.0.{key}"), |key| format!("env.scenarios.{draw}_{key}"));
        groups.push((json!({}), json!({
            entry("bus"): 692, entry("peak_kw"): 5, entry("profile"): "constant", entry("csv"): other_table,
            entry("phases"): [1], entry("connection"): "delta", entry("power_factor"): 0.5,
            drawn("scale"): [0, 0.1], drawn("shift"): [300, 400], drawn("warp"): [2, 3],
        })));
        groups.push((json!({ entry("csv"): table }), json!({ entry("column"): "other" })));
    }
    for table in ["ofo", "ofo_tuned"] {
        let key = |key| format!("env.{table}.{key}");
        groups.push((
            json!({}),
            json!({
                key("throughput_weight"): 10, key("voltage_weight"): 0, key("switch_weight"): 0,
                key("primal_step"): 0, key("dual_step"): 0, key("latency_step"): 0,
                key("voltage_margin_pu"): 0.03, key("latency_margin"): 0.9, key("probe_kw"): 3000,
            }),
        ));
        groups.push((json!({ key("probe_kw"): 3000 }), json!({ key("probe_seconds"): 1 })));
    }
    let rows = |(needs, changes): (Value, Value)| {
        let changes = changes.as_object().unwrap().clone().into_iter();
        changes.map(move |(key, value)| (key, value, needs.clone()))
    };
    groups.into_iter().flat_map(rows).collect()
}

#[test]
fn every_setting_changes_what_a_user_sees() {
    let (folder, registry) = (tempfile::tempdir().unwrap(), Registry::linked().unwrap());
    let changes = changes(folder.path());
    let mut declared = keys("env", &registry.get::<EnvEntry>("grid").unwrap().catalog.schema);
    declared.extend(keys("reward", &registry.get::<RewardEntry>("grid").unwrap().catalog.schema));
    for name in OBSERVERS {
        declared.extend(keys("obs", &registry.get::<ObserverEntry>(name).unwrap().catalog.schema));
    }
    let (declared, tried) =
        (BTreeSet::from_iter(&declared), changes.iter().map(|c| &c.0).collect());
    let untried: Vec<_> = declared.symmetric_difference(&tried).collect();
    assert!(untried.is_empty(), "{untried:?}");

    let mut idle = Vec::new();
    for (key, value, needs) in changes {
        let baseline = match key.split('.').nth(1) {
            Some("ofo_tuned") => "ofo-tuned",
            Some(table @ ("droop" | "ofo")) => table,
            _ if key.starts_with("reward.") => "ofo",
            _ => "search",
        };
        for observer in &OBSERVERS[..if key.starts_with("obs.") { 4 } else { 1 }] {
            let mut config = merged(base(), json!({ "obs": { "name": observer } }));
            needs.as_object().unwrap().iter().for_each(|(k, v)| set(&mut config, k, v.clone()));
            let before = outcome(&registry, &config, baseline);
            set(&mut config, &key, value.clone());
            if outcome(&registry, &config, baseline) == before {
                idle.push(key.clone());
            }
        }
    }
    assert_eq!(idle, [""; 0]);
}

#[test]
fn a_setting_that_could_do_nothing_is_refused() {
    let own_ramp = json!([{ "bus": 671, "models": [
        { "model": "Llama-3.1-8B", "replicas": 8, "ramps": [{ "target": 4, "start": 1, "end": 2 }] },
    ] }]);
    for (env, settings, parts) in [
        (
            "grid-ieee34",
            json!({ "scenarios": { "ramps": { "counts": [2] } } }),
            ["ramps.counts", "ramps.random"],
        ),
        (
            "grid-ieee34",
            fixed(json!({ "scenarios": { "pv_scale": [2, 2] } })),
            ["pv_scale", "scenarios.random"],
        ),
        (
            "grid-ieee34",
            json!({ "overlay": { "peak_watts": 700 } }),
            ["peak_watts", "overlay.gpus"],
        ),
        ("grid-ieee34", json!({ "droop": { "zone_only": true } }), ["zone_only", "env.zones"]),
        ("grid-ieee34", json!({ "training": { "truncate": false } }), ["truncate", "env.library"]),
        ("grid-ieee34", json!({ "profile_start": 60 }), ["profile_start", "csv"]),
        (
            "grid-ieee34",
            json!({ "tap_schedule": [{ "at": 3600, "taps": {} }] }),
            ["tap_schedule", "3600"],
        ),
        ("grid-ieee13", json!({ "overlay": { "start": 5 } }), ["overlay.start", "overlay.random"]),
        ("grid-ieee13", json!({ "sites": own_ramp }), ["`ramps`", "ramps.random"]),
    ] {
        assert_mentions(&refusal(env, settings), &parts);
    }
}
