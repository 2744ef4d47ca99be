use std::path::Path;

use rlgrid_core::{
    Blueprint, Choice, Episode, Registry, Result, Split, Status, Task, TaskConfig, settings,
};
use serde_json::{Value, json};

pub fn shaped(env: &str, settings: Value, obs: (&str, Value), reward: Value) -> Result<Blueprint> {
    let mut config = TaskConfig::with(env, settings);
    config.obs = Some(Choice::new(obs.0, obs.1));
    config.reward = Some(Choice::new("grid", reward));
    Registry::linked()?.blueprint(&config).map(Blueprint::with_all_signals)
}

pub fn blueprint(env: &str, settings: Value) -> Result<Blueprint> {
    Registry::linked()?.blueprint(&TaskConfig::with(env, settings)).map(Blueprint::with_all_signals)
}

pub fn refusal(env: &str, settings: Value) -> String {
    let error = blueprint(env, settings).err().expect("the settings were accepted");
    assert_eq!(error.kind(), rlgrid_core::ErrorKind::Input, "{error}");
    error.to_string()
}

/// A task at the start of its first test episode.
pub fn started(blueprint: &Blueprint) -> Task {
    let mut task = blueprint.task().unwrap();
    task.reset(Episode::held_out(Split::Test, 0)).unwrap();
    task
}

pub fn start(env: &str, settings: Value) -> Task {
    started(&blueprint(env, settings).unwrap())
}

pub fn signal(task: &Task, name: &str) -> Vec<f64> {
    task.percept().signals[task.spec().env.schema.find(name).unwrap().0].to_vec()
}

/// Plays a baseline to the episode's end.
pub fn finish(task: &mut Task, baseline: &str) {
    while task.play(baseline).unwrap().status == Status::Running {}
}

pub fn metric(task: &mut Task, name: &str) -> f64 {
    let at = task.spec().metrics.iter().position(|metric| metric.name == name).unwrap();
    task.record().unwrap().metrics[at].value()
}

pub fn merged(mut base: Value, overrides: Value) -> Value {
    settings::merge(&mut base, &overrides);
    base
}

/// The system just as configured, with no random scenario.
pub fn fixed(settings: Value) -> Value {
    merged(json!({ "scenarios": { "random": false } }), settings)
}

pub fn write(folder: &Path, name: &str, text: &str) -> String {
    std::fs::write(folder.join(name), text).unwrap();
    folder.join(name).to_str().unwrap().to_owned()
}

#[track_caller]
pub fn assert_close(got: &[f64], expected: &[f64], tolerance: f64) {
    let close = got.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(close && got.len() == expected.len(), "got {got:?}, expected {expected:?}");
}

#[track_caller]
pub fn assert_mentions(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "`{message}` lacks one of {parts:?}");
}
