//! What a result rests on, through the real binary: identities, held-out tests, rivals, arms,
//! wrappers and agents, and work that no slip may destroy.

#![cfg(unix)]

mod agents;
mod arms;
#[path = "../common/mod.rs"]
mod common;
mod diagnosis;
mod held_out;
mod identity;
mod nothing_lost;
mod rivals;
mod wrappers;

use common::Sandbox;
use serde_json::Value;

/// A PPO that is quick, and whose length changes nothing but where it ends.
const PPO: &str = "--algo ppo --set algo.n_envs=2 --set algo.n_steps=30 --set algo.batch_size=60 \
    --set algo.n_epochs=1 --set algo.hidden=[8] --set algo.learning_rate=0.01 --set algo.clip_range=0.2";
const TAPE: &str = "--plugin tape.so --env tape --set env.days=days.txt";

/// A sandbox with the plugin `tape.so`, and 40 days for it in `days.txt`.
fn tape() -> Sandbox {
    let sandbox = Sandbox::new();
    build_tape(&sandbox, 1);
    sandbox.write("days.txt", days(40));
    sandbox.write("days.txt.notes", "a file that only the env knows of");
    sandbox
}

fn build_tape(sandbox: &Sandbox, pay: i32) {
    sandbox.build_plugin("evidence/tape.c", &[&format!("-DPAY={pay}")]);
}

/// Distinct numbers between 0 and 1.
fn day(number: usize) -> f64 {
    (number * 37 % 101) as f64 / 101.0 + number as f64 * 1e-6
}

fn days(count: usize) -> String {
    (0..count).map(|number| format!("{}\n", day(number))).collect()
}

fn rows(document: &Value) -> &[Value] {
    document["results"].as_array().unwrap()
}

fn row<'a>(document: &'a Value, policy: &str) -> &'a Value {
    rows(document)
        .iter()
        .find(|row| row["policy"] == policy)
        .unwrap_or_else(|| panic!("no {policy}: {document}"))
}

fn mean(row: &Value, metric: &str) -> f64 {
    row["metrics"][metric]["mean"].as_f64().unwrap()
}

fn assert_close(got: f64, want: f64) {
    assert!((got - want).abs() < 1e-9, "{got} is not {want}");
}

/// Every form of the results in `folder` must hold `words`.
fn assert_every_form_says(sandbox: &Sandbox, folder: &str, words: &str) {
    for file in ["report.html", "results.md", "results.tex", "results.csv", "episodes.csv"] {
        assert!(
            sandbox.read(&format!("{folder}/{file}")).contains(words),
            "{file} lacks `{words}`"
        );
    }
    assert!(sandbox.ok(&format!("report {folder}")).contains(words));
    assert!(sandbox.json(&format!("report {folder}")).to_string().contains(words));
}
