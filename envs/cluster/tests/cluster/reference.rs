//! Agreement with PowerSched's simulator.

use rlgrid_core::{Episode, Split, Status, Task};
use serde_json::{Value, json};

use crate::support::*;

const TERMS: [(&str, &str); 5] = [
    ("r_efficiency", "efficiency"),
    ("r_price", "price"),
    ("r_idle", "idle"),
    ("r_age", "job_age"),
    ("r_lost", "drop"),
];

#[track_caller]
fn check(got: f64, expected: &Value, what: impl std::fmt::Display) {
    let value = expected.as_f64().unwrap();
    assert_near(got, value, if expected.is_f64() { 1e-4 + 1e-6 * value.abs() } else { 0.0 }, what);
}

fn setup(episode: &Value, weights: Value) -> Setup {
    let arrivals: Vec<Vec<[u32; 3]>> = serde_json::from_value(episode["arrivals"].clone()).unwrap();
    let setup = Setup::new(episode["config"].clone())
        .set(json!({ "actions": "nodes", "price_start": episode["price_start"] }))
        .set(json!({ "builtin_prices": "sine", "carry_over": true }))
        .file("jobs", script(&arrivals))
        .powersched(weights);
    match episode["prices"].as_array() {
        Some(prices) => {
            setup.file("prices", prices.iter().map(|p| format!("{p}\n")).collect::<String>())
        }
        None => setup,
    }
}

/// Plays the recorded actions as PowerSched does, with a reset that carries everything over.
fn replay(setup: &Setup, episode: &Value, mut watch: impl FnMut(usize, &Task, f64)) -> Task {
    let actions: Vec<Vec<f64>> = serde_json::from_value(episode["actions"].clone()).unwrap();
    let mut actions = actions.iter().enumerate();
    let mut task = setup.blueprint().unwrap().task().unwrap();
    for (index, totals) in (0..).zip(episode["episodes"].as_array().unwrap()) {
        task.reset(Episode::training(0, index)).unwrap();
        for (step, action) in actions.by_ref().take(totals["steps"].as_u64().unwrap() as usize) {
            let outcome = task.step(action).unwrap();
            assert_eq!(outcome.status == Status::Truncated, step == 335);
            watch(step, &task, outcome.reward);
        }
        let record = task.record().unwrap();
        for (ours, theirs) in [
            ("jobs_submitted", "submitted"),
            ("jobs_completed", "completed"),
            ("jobs_lost", "lost"),
            ("jobs_rejected", "rejected"),
            ("max_queue", "max_queue"),
            ("cost", "cost"),
            ("energy_mwh", "energy_mwh"),
            ("baseline_jobs_completed", "baseline_completed"),
            ("baseline_jobs_lost", "baseline_lost"),
            ("baseline_max_queue", "baseline_max_queue"),
            ("always_on_cost", "baseline_cost"),
            ("idle_off_cost", "baseline_off_cost"),
            ("always_on_energy_mwh", "baseline_energy_mwh"),
            ("idle_off_energy_mwh", "baseline_off_energy_mwh"),
        ] {
            check(metric(&task, &record, ours), &totals[theirs], ours);
        }
        for whose in ["", "baseline_"] {
            let [wait, launched] = ["wait_sum_launched", "launched"]
                .map(|name| totals[format!("{whose}{name}")].as_f64().unwrap());
            assert_eq!(metric(&task, &record, &format!("{whose}mean_wait_hours")), wait / launched);
        }
    }
    assert!(actions.next().is_none());
    task
}

fn check_episode(text: &str) {
    let episode: Value = serde_json::from_str(text).unwrap();
    let columns = episode["steps"].as_object().unwrap();
    let mut weights = episode["weights"].clone();
    weights["drop"] = json!(1);
    let task = replay(&setup(&episode, weights), &episode, |step, task, reward| {
        for (name, values) in columns.iter().filter(|(name, _)| !name.starts_with("r_")) {
            let got = if name == "reward" { reward } else { signal(task, name) };
            check(got, &values[step], format_args!("{name} at step {step}"));
        }
    });
    for name in ["price_lo", "price_hi"] {
        check(task.spec().env.schema.constant(name).unwrap()[0], &episode[name], name);
    }

    let (last, seen) = (&episode["final"], task.percept().observation);
    let nodes = last["nodes"].as_array().unwrap();
    let slots = episode["config"]["queue_slots"].as_u64().unwrap() as usize;
    assert_eq!(seen.len(), nodes.len() + 4 * slots + 24 + 5);
    let queue = last["queue_head"].as_array().unwrap().iter().flat_map(|s| s.as_array().unwrap());
    for (at, expected) in nodes.iter().chain(queue).enumerate() {
        check(seen[at].into(), expected, format_args!("observation {at}"));
    }
    let scalars = "pending_job_count pending_core_hours pending_avg_duration pending_max_nodes \
                   backlog_size";
    for (name, &got) in scalars.split(' ').zip(&seen[seen.len() - 5..]) {
        check(got.into(), &last[name], name);
    }

    let unweighted = TERMS.map(|(_, term)| (term, 1)).into_iter().collect();
    replay(&setup(&episode, unweighted), &episode, |step, task, _| {
        for (&got, (column, _)) in task.terms().iter().zip(TERMS) {
            check(got, &columns[column][step], format_args!("{column} at step {step}"));
        }
    });
}

#[test]
fn an_episode_with_a_backlog_and_expiry_is_reproduced() {
    check_episode(include_str!("../data/episode-2-backlog-expiry.json"));
}

#[test]
fn an_episode_on_a_small_cluster_is_reproduced() {
    check_episode(include_str!("../data/episode-3-small-cluster.json"));
}

#[test]
#[ignore = "reads RLG_REFERENCE_DATA"]
fn reference_data_episode_with_real_prices_is_reproduced() {
    check_episode(&std::fs::read_to_string(reference_file("episode-1-real-prices.json")).unwrap());
}

/// All on in the cheaper half of the coming day, and otherwise all off.
fn simple(task: &Task) -> [f64; 3] {
    let mut window = signals(task, "predicted_prices").to_vec();
    let next = window[1];
    window.sort_by(f64::total_cmp);
    [if next <= (window[11] + window[12]) / 2.0 { 2.0 } else { 0.0 }, 334.0, 1.0]
}

#[test]
#[ignore = "reads RLG_REFERENCE_DATA"]
fn reference_data_control_figures_are_reproduced() {
    let log = json!({ "jobs": reference_file("allusers-gpu-30.log"), "keep_unstarted": true });
    let tiny = json!({
        "job_count": { "mean": 150 }, "job_hours": { "mean": 1 },
        "job_nodes": { "mean": 1 }, "job_cores": { "mean": 2 },
    });
    // The cost, the percentage completed, the mean wait and the reward per fortnight.
    #[rustfmt::skip]
    let table = [
        (log, [[46601.6, 99.94, 0.0, 0.0], [10476.5, 99.94, 0.0, 0.0], [23677.3, 99.90, 2.44, -17.7], [10418.2, 99.90, 3.23, 208.2]]),
        (tiny, [[40408.4, 99.99, 0.0, 0.0], [1213.7, 99.99, 0.0, 0.0], [15219.3, 99.79, 2.79, -249.3], [1040.1, 99.78, 3.37, -104.2]]),
        (json!({}), [[58614.4, 99.95, 0.0, 0.0], [28419.2, 99.95, 0.0, 0.0], [31785.5, 99.79, 2.94, -54.8], [23738.0, 99.78, 3.54, 62.2]]),
    ];
    for (workload, rows) in table {
        let mut task = Setup::new(workload)
            .set(json!({ "prices": reference_file("prices_2023.csv"), "price_start": 0 }))
            .set(json!({ "episode_hours": 24 * 336, "actions": "nodes" }))
            .powersched(Value::Null)
            .start();
        for (policy, [cost, completed, wait, reward]) in
            ["always-on", "idle-off", "simple", "sized"].into_iter().zip(rows)
        {
            task.reset(Episode::held_out(Split::Test, 0)).unwrap();
            let record = if policy == "simple" {
                while task.step(&simple(&task)).unwrap().status == Status::Running {}
                task.record().unwrap()
            } else {
                play(&mut task, policy, |_| {})
            };
            // Each is held to the last digit that is given.
            let got = |name| metric(&task, &record, name);
            assert_near(got("cost"), cost, 0.051, policy);
            assert_near(100.0 * got("completion_rate"), completed, 0.0051, policy);
            assert_near(got("mean_wait_hours"), wait, 0.0051, policy);
            if reward != 0.0 {
                assert_near(got("return") / 24.0, reward, 0.051, policy);
            }
        }
    }
}

#[test]
#[ignore = "reads RLG_REFERENCE_DATA"]
fn reference_data_files_load() {
    let prices = json!({ "prices": reference_file("prices_2023.csv"), "price_start": 0 });
    let task = Setup::new(prices).start();
    assert!(remarks(&task).contains("(line 1349, 6508, 6509)"), "{}", remarks(&task));
    for (name, value) in [("price_lo", -5.2356), ("price_hi", 207.9815)] {
        assert_near(task.spec().env.schema.constant(name).unwrap()[0], value, 1e-3, name);
    }
    for (settings, note) in [
        (json!({ "keep_unstarted": true }), "3319 jobs with 2266172 core-hours over 789 hours"),
        (json!({ "keep_unstarted": true, "replay": "grouped" }), "1058 jobs with 2258066 core-"),
        (json!({}), "skipped 24 that never started"),
    ] {
        let log = json!({ "jobs": reference_file("allusers-gpu-30.log") });
        let said = remarks(&Setup::new(log).set(settings).start());
        assert!(said.contains(note), "{said}");
    }
    let task =
        Setup::new(json!({ "durations": reference_file("jobs_default_cleaned.txt") })).start();
    let work = task.spec().env.schema.constant("typical_core_hours_per_hour").unwrap()[0];
    assert_near(work / (20.0 * 96.0), 2.742, 0.1, "the mean duration");
}
