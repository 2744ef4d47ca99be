//! Every setting changes something, or is refused where it would not.

use rlgrid_core::{EnvEntry, Episode, ObserverEntry, Registry, RewardEntry, Split, settings};
use serde_json::{Value, json};

use crate::support::{Setup, hourly_prices, signal};

/// A table with one dotted key.
fn table(key: &str, value: Value) -> Value {
    key.rsplit('.').fold(value, |inner, name| json!({ name: inner }))
}

/// The plots, and every signal and reward of some hours of each split, under a rule and by hand.
fn behaviour(setup: &Setup) -> (Value, Vec<f64>) {
    let mut task = setup.blueprint().unwrap_or_else(|error| panic!("{error}")).task().unwrap();
    let (mut trace, mut action) = (Vec::new(), vec![0.0; task.spec().env.actions.width()]);
    let episodes =
        [Episode::training(0, 0), Episode::training(0, 1), Episode::held_out(Split::Test, 0)];
    for (nth, episode) in episodes.into_iter().enumerate() {
        task.reset(episode).unwrap();
        for hour in 0..72 {
            action[0] = f64::from(hour / 12 % 3);
            let outcome = if nth == 1 { task.step(&action) } else { task.play("cheapest-hours") };
            let Ok(outcome) = outcome else { break };
            trace.push(outcome.reward);
            trace.extend(task.percept().signals.buffer());
        }
    }
    (serde_json::to_value(&task.spec().env.plots).unwrap(), trace)
}

/// Some settings under which `key` matters, and another value for it.
fn trial(key: &str, default: &Value) -> (Setup, Value) {
    let small = |more: Value| {
        Setup::new(json!({ "nodes": 200, "queue_slots": 64, "job_count": { "mean": 9 } })).set(more)
    };
    let plain = || Setup::new(json!({ "queue_slots": 64 }));
    let log = |more: Value| {
        let row = |id, run, cpus| format!("{id}|2025-03-04T08:00:00|{run}|{cpus}|1\n");
        let rows = [row(1, 0, 4), row(2, 60, 8), row(3, 60, 8), row(4, 9000, 90)].concat();
        plain().set(more).file("jobs", format!("JobID|Submit|ElapsedRaw|NCPUS|NNodes\n{rows}"))
    };
    let prices = || {
        let file = hourly_prices("2025-01-06", 1, "Z", |hour| (hour * 7 % 31) as f64);
        let wide = file.replace("price\n", "price,other\n").replace("Z,", "Z,5,");
        plain().file("prices", wide)
    };
    let (group, field) = key.split_once('.').unwrap_or((key, ""));
    let more = || json!(default.as_u64().map_or(0, |number| number + 1));
    match (group, field) {
        ("job_count" | "job_hours" | "job_nodes" | "job_cores", "mean") => (plain(), json!(3)),
        ("job_count" | "job_hours" | "job_nodes" | "job_cores", "jitter") => (plain(), more()),
        ("job_count" | "job_hours" | "job_nodes" | "job_cores", _) => {
            (plain().set(json!({ "generator": "uniform", "backlog_cap": 0 })), json!(2))
        }
        ("small_bursts" | "heavy_bursts", "probability") => (small(json!({})), json!(0.5)),
        ("small_bursts" | "heavy_bursts", _) => {
            (small(json!({ group: { "probability": 0.2 } })), json!([3, 3]))
        }
        ("cheapest_hours", "delay_cost" | "mean_delay") => (small(json!({})), json!(0.1)),
        ("nodes" | "cores_per_node" | "idle_watts" | "dashboard_hours", _) => (plain(), json!(50)),
        ("full_watts", _) => (plain(), json!(900)),
        ("cheapest_hours" | "queue_slots" | "backlog_cap" | "max_age", _) => (plain(), json!(3)),
        ("episode_hours" | "eval_months" | "price_start" | "arrival_scale", _) => {
            (plain(), json!(3))
        }
        ("order", _) => (small(json!({ "generator": "poisson" })), json!("strict")),
        ("actions", _) => (plain(), json!("nodes")),
        ("shares", _) => (plain(), json!([0, 1, 1])),
        ("carry_over", _) => (plain(), json!(true)),
        ("builtin_prices", _) => (plain(), json!("sine")),
        ("generator", _) => (plain(), json!("poisson")),
        ("dashboard", _) => (plain(), json!(["price"])),
        ("price_column" | "price_zone", _) => (prices(), json!("other")),
        ("price_unit", _) => (prices(), json!("EUR/kWh")),
        ("time_zone", _) => (prices(), json!("Asia/Tokyo")),
        ("fill_gaps", _) => (plain().file("prices", "price\n1\nn/a\n3\n"), json!(true)),
        ("replay", _) => (log(json!({})), json!("grouped")),
        ("keep_unstarted", _) => (log(json!({})), json!(true)),
        ("jobs_shift_hours", _) => (log(json!({})), json!(-20)),
        ("skip_oversized", _) => (log(json!({ "nodes": 1, "cores_per_node": 8 })), json!(true)),
        ("prices", _) => (plain(), json!("price\n1\n2\n")),
        ("jobs", _) => (plain(), json!("hour,duration,nodes,cores\n0,1,1,1\n")),
        ("durations", _) => (plain(), json!("09:00:00\n")),
        _ => panic!("`env.{key}` has no trial"),
    }
}

#[test]
fn every_setting_of_the_env_changes_something() {
    let registry = Registry::linked().unwrap();
    for setting in registry.get::<EnvEntry>("cluster").unwrap().catalog.list() {
        let (setup, value) = trial(&setting.key, &setting.default);
        // A few settings turn a refusal into a result.
        let before = setup.blueprint().is_ok().then(|| behaviour(&setup));
        assert_eq!(before.is_none(), ["fill_gaps", "skip_oversized"].contains(&&*setting.key));
        let changed = match value.as_str().filter(|text| text.contains('\n')) {
            Some(contents) => setup.file(&setting.key, contents),
            None => setup.set(table(&setting.key, value)),
        };
        assert!(before != Some(behaviour(&changed)), "`env.{}` changes nothing", setting.key);
    }
}

#[test]
fn every_setting_of_the_rewards_and_observers_changes_something() {
    let registry = Registry::linked().unwrap();
    for name in ["outlook", "powersched"] {
        assert_eq!(registry.get::<ObserverEntry>(name).unwrap().catalog.list(), []);
    }
    // Prices of both signs, and a queue that overflows.
    let prices = hourly_prices("2025-01-06", 1, "", |hour| (hour * 7 % 31 - 12) as f64);
    let env = json!({ "actions": "nodes", "queue_slots": 64, "backlog_cap": 0, "shares": null });
    for (name, base) in [("bill", json!({})), ("powersched", json!({ "job_age": 1 }))] {
        let with = |weights: &Value| {
            behaviour(
                &Setup::new(env.clone()).file("prices", &prices).reward(name, weights.clone()),
            )
        };
        let before = with(&base);
        for setting in registry.get::<RewardEntry>(name).unwrap().catalog.list() {
            let value = match setting.default {
                Value::Bool(flag) => json!(!flag),
                _ if setting.key == "negative_floor" => json!(5),
                _ => json!(0.03),
            };
            let mut weights = base.clone();
            settings::merge(&mut weights, &table(&setting.key, value));
            assert!(with(&weights) != before, "`reward.{}` changes nothing", setting.key);
        }
    }
}

#[test]
fn a_setting_that_would_be_passed_over_is_refused_by_name() {
    let log = "JobID|Submit|ElapsedRaw|NCPUS|NNodes\n1|2025-03-04T08:00:00|60|40|20\n";
    for (has_log, settings, key) in [
        (true, json!({ "generator": "poisson" }), "generator"),
        (true, json!({ "job_count": { "mean": 5 } }), "job_count"),
        (true, json!({ "heavy_bursts": { "probability": 0.1 } }), "heavy_bursts"),
        (true, json!({ "job_nodes": { "max": 8 } }), "job_nodes.max"),
        (true, json!({ "price_start": 0, "jobs_shift_hours": 1 }), "jobs_shift_hours"),
        (false, json!({ "keep_unstarted": true }), "keep_unstarted"),
        (false, json!({ "price_zone": "DE" }), "price_zone"),
        (false, json!({ "job_nodes": { "mean": 32 } }), "job_nodes.max"),
        (false, json!({ "job_count": { "mean": 0.4 } }), "job_count.mean"),
        (
            false,
            json!({ "generator": "poisson", "job_hours": { "jitter": 2 } }),
            "job_hours.jitter",
        ),
        (false, json!({ "generator": "uniform", "job_hours": { "mean": 2 } }), "job_hours.mean"),
        (
            false,
            json!({ "heavy_bursts": { "probability": 1, "nodes": [20, 40] } }),
            "heavy_bursts.nodes",
        ),
        (false, json!({ "actions": "nodes", "shares": [0, 1] }), "shares"),
        (false, json!({ "nodes": 1 }), "nodes"),
    ] {
        let setup = Setup::new(settings);
        let refusal = if has_log { setup.file("jobs", log) } else { setup }.refusal();
        assert!(refusal.contains(&format!("`env.{key}`")), "{key}: {refusal}");
    }
}

#[test]
fn synthetic_jobs_keep_their_cores_and_follow_the_scale() {
    let settings = json!({ "generator": "flat", "arrival_scale": 2, "cores_per_node": 32 });
    let mut task = Setup::new(settings).set(json!({ "job_cores": { "mean": 64 } })).start();
    task.play("always-on").unwrap();
    assert_eq!(signal(&task, "used_cores"), 40.0 * 2.0 * 64.0);
}
