//! Baselines are tuned as learners are.

use serde_json::{Value, json};

use crate::*;

/// What buying on the days whose value passes `threshold` earns a day.
fn earnings(days: std::ops::Range<usize>, threshold: f64, fee: f64) -> f64 {
    let values = days.clone().map(|number| day(number) - fee).filter(|value| *value > threshold);
    values.map(|value| 8.0 * (value - 0.5)).sum::<f64>() / days.len() as f64
}

#[test]
fn a_bench_tunes_a_baseline_on_validation_and_says_what_it_chose() {
    let sandbox = tape();
    let bench = sandbox.json(&format!("bench {TAPE} {PPO} --steps 60 --seeds 2 --out bench"));
    assert_close(mean(row(&bench, "rule"), "return"), earnings(30..40, 0.5, 0.0));
    assert_every_form_says(&sandbox, "bench", "0.5");
    let results: Value = serde_json::from_str(&sandbox.read("bench/results.json")).unwrap();
    assert_eq!(
        results["entrants"][0]["tuning"],
        json!({ "settings": { "env.threshold": 0.5 }, "trials": 4, "episodes": 10 })
    );
    let against_rule = |d: &&Value| d["against"] == "rule" && d["metric"] == "return";
    let difference = bench["differences"].as_array().unwrap().iter().find(against_rule).unwrap();
    assert_close(
        difference["mean"].as_f64().unwrap(),
        mean(row(&bench, "ppo"), "return") - earnings(30..40, 0.5, 0.0),
    );
}

#[test]
fn a_setting_that_the_user_gave_is_not_tuned_away() {
    let sandbox = tape();
    let given = sandbox.json(&format!("eval {TAPE} --policy rule --set env.threshold=0.7"));
    assert_close(mean(row(&given, "rule"), "return"), earnings(30..40, 0.7, 0.0));
}

#[test]
fn a_sweep_varies_a_baseline_on_validation_episodes() {
    let sandbox = tape();
    let sweep = format!("sweep {TAPE} --policy rule --out sweep --vary env.threshold=0.1,0.9");
    sandbox.ok(&sweep);
    let grown = sandbox.json(&format!("{sweep},0.5"));
    for standing in grown["ranking"].as_array().unwrap() {
        let threshold = standing["settings"]["env.threshold"].as_f64().unwrap();
        assert_close(standing["score"]["mean"].as_f64().unwrap(), earnings(20..30, threshold, 0.0));
    }
    assert_eq!(grown["ranking"][0]["trial"], 3);
    let tested = sandbox.json("eval --plugin tape.so --config sweep/best.toml --policy rule");
    assert_close(mean(row(&tested, "rule"), "return"), earnings(30..40, 0.5, 0.0));
    sandbox
        .refuses(&format!("sweep {TAPE} --policy rule --vary algo.gamma=0.9,1"), &["algo.gamma"]);
    sandbox.refuses(&format!("sweep {TAPE} --policy rul --vary env.threshold=0,1"), &["rule"]);
}

#[test]
fn each_trial_stands_beside_baselines_under_its_own_env_settings() {
    let sandbox = tape();
    let fees = [0.0, 0.05, 0.1, 0.15, 0.2, 0.25];
    let vary = fees.map(|fee| fee.to_string()).join(",");
    let sweep = sandbox.json(&format!(
        "sweep {TAPE} {PPO} --steps 60 --seeds 1 --vary env.fee={vary} --out sweep"
    ));
    let of = |policy: &'static str| rows(&sweep).iter().filter(move |row| row["policy"] == policy);
    assert_eq!(of("ppo").count(), fees.len());
    for trial in of("ppo") {
        assert_eq!(
            of("rule").filter(|rule| mean(rule, "value") == mean(trial, "value")).count(),
            1
        );
    }
}

#[test]
fn a_shifted_test_plays_learners_and_baselines_as_they_were_chosen() {
    let sandbox = tape();
    let bench = sandbox.json(&format!("bench {TAPE} {PPO} --steps 60 --seeds 2 --out bench"));
    let shifted = sandbox.json("eval bench --plugin tape.so --vary env.fee=0,0.2 --out shifted");
    let at = |policy: &str, fee: f64| {
        let is_it = |row: &&Value| {
            row["policy"] == policy && row["settings"]["env.fee"].as_f64() == Some(fee)
        };
        rows(&shifted).iter().find(is_it).unwrap()
    };
    assert_eq!(at("ppo", 0.0)["metrics"], row(&bench, "ppo")["metrics"]);
    assert_eq!(at("ppo", 0.2)["seeds"], json!([0, 1]));
    assert_close(mean(at("rule", 0.2), "return"), earnings(30..40, 0.5, 0.2));
    sandbox.refuses("eval bench --plugin tape.so --vary algo.gamma=0.5,1", &["algo.gamma"]);
}
