//! The frozen plugin of ABI version 1, which every host must load and understand like this.

use std::sync::LazyLock;

use rlgrid_core::{
    Blueprint, Choice, EnvEntry, Episode, ErrorKind, Registry, Result, Space, Split, Status,
    TaskConfig,
};
use serde_json::{Value, json};

use crate::{assert_refused, build, load, signal};

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let (header, source) = (include_str!("../abi-v1/rlg.h"), include_str!("../abi-v1/plugin.c"));
    load(&build(folder.path(), "v1", header, source)).unwrap()
});

fn blueprint(settings: Value) -> Result<Blueprint> {
    REGISTRY.blueprint(&TaskConfig::with("v1-env", settings))
}

#[test]
fn it_declares_itself() {
    let entry = REGISTRY.get::<EnvEntry>("v1-env").unwrap();
    let origin = entry.origin.as_ref().unwrap();
    assert_eq!((&*origin.name, &*origin.version, origin.sha256.len()), ("frozen-v1", "1.0.0", 64));
    assert_eq!(entry.description, "Adds up its actions");
    let defaults =
        json!({ "length": 4, "gains": [0, 0.5], "deep": { "on": true }, "label": "plain" });
    assert_eq!(entry.catalog.defaults, defaults);
    assert_eq!(entry.catalog.list()[0].description, "Ticks");

    let blueprint = blueprint(Value::Null).unwrap();
    let spec = blueprint.spec();
    let (low, high) = (vec![0.0, f32::NEG_INFINITY], vec![f32::INFINITY, 9.0]);
    assert_eq!(spec.observations, Space::Box { low, high });
    assert_eq!(spec.terms, ["total", "ending"]);
    let env = serde_json::to_value(&spec.env).unwrap();
    for (pointer, value) in [
        ("/actions", json!({ "multi_discrete": [3, 2] })),
        ("/schema/signals/1/unit", json!("kg")),
        ("/schema/signals/4/bounds", json!([[0.0, 1.0]])),
        ("/schema/signals/5/labels/name", json!(["a", "b"])),
        ("/metrics/0/better", json!("higher")),
        ("/metrics/0/pool", json!("ratio")),
        ("/metrics/0/caution/message", json!("Odd")),
        ("/metrics/1/detail", json!(true)),
        ("/baselines/0/description", json!("Adds 0")),
        ("/presets/0/algorithm", json!("ppo")),
        ("/presets/0/config/steps", json!(64)),
        ("/plots/0/figure/trace/panels/0/series/0/reduce", json!("max")),
        ("/plots/6/figure/picture/tick", json!(2)),
        ("/agents/0/config/env/length", json!(2)),
        ("/review/settings/length", json!(8)),
        ("/validation_episodes", json!(2)),
        ("/test_episodes", json!(3)),
        ("/notes/0", json!("A note")),
        ("/warnings/0", json!("A warning")),
    ] {
        assert_eq!(env.pointer(pointer), Some(&value), "{pointer}");
    }
}

#[test]
fn it_plays_saves_and_reports() {
    let blueprint = blueprint(json!({ "label": "fancy" })).unwrap();
    let mut task = blueprint.task().unwrap();
    task.reset(Episode::new(Split::Test, 7, 0)).unwrap();
    assert_eq!([signal(&task, "split"), signal(&task, "index")], [[2.0], [7.0]]);
    // The first output of SplitMix64 from zero.
    assert_eq!(signal(&task, "noise"), [(0xe220_a839_7b1d_cdaf_u64 >> 11) as f64 / 2f64.powi(53)]);
    assert_eq!(task.percept().observation, [4.0, 4.0]);
    assert_eq!(task.percept().mask, [true, true, false, true, true]);
    assert_eq!(task.render().unwrap(), None);

    let outcome = task.step(&[1.0, 0.0]).unwrap();
    assert_eq!((outcome.ticks, outcome.reward, outcome.status), (2, 10.0, Status::Running));
    assert_eq!(task.percept().mask, [true; 5]);
    assert_eq!(signal(&task, "extra"), [0.0, 0.0]);
    assert_eq!(task.render().unwrap().unwrap(), "<svg>2</svg>");

    let mut restored = blueprint.with_all_signals().task().unwrap();
    restored.restore(&task.save().unwrap().unwrap()).unwrap();
    assert_eq!(restored.play("one").unwrap().status, Status::Truncated);
    assert_eq!(restored.percept().observation, [10.0, 3.0]);
    assert_eq!(signal(&restored, "extra"), [0.0, 4.0]);
    let record = restored.record().unwrap();
    assert_eq!((record.metrics[2].parts(), record.metrics[3].value()), ((10.0, 4.0), 1.0));
    assert_eq!((record.scenario.unwrap(), record.cause.unwrap()), ("fancy".into(), "done".into()));
    assert_eq!(record.periods[0].value("rate"), 0.25);

    assert_eq!(task.step(&[0.0, 1.0]).unwrap().status, Status::Terminated);
    assert_eq!(task.terms(), [5.0, -7.0]);
}

#[test]
fn it_lacks_the_functions_that_were_appended_since() {
    let mut task = blueprint(Value::Null).unwrap().task().unwrap();
    task.reset(Episode::training(0, 0)).unwrap();
    assert_refused(task.suggest("one", &mut [0.0; 2]), &["it has no `suggest`"]);
    assert_refused(task.simulate(&[0.0; 2]), &["it has no `simulate`"]);
}

#[test]
fn an_observer_needs_no_bounds_and_no_reset() {
    let mut config = TaskConfig::new("v1-env");
    config.obs = Some(Choice::new("v1-unbounded", Value::Null));
    let mut task = REGISTRY.blueprint(&config).unwrap().task().unwrap();
    task.reset(Episode::training(0, 0)).unwrap();
    assert_eq!(task.spec().observations, Space::unbounded(2));
    assert_eq!(task.percept().observation, [0.0, 0.0]);
}

#[test]
fn its_errors_keep_their_kind() {
    let mut task = blueprint(Value::Null).unwrap().task().unwrap();
    for (index, kind, message) in [
        (100, ErrorKind::Failure, "episode 100 is lost"),
        (101, ErrorKind::NonFinite, "it blew up"),
        (102, ErrorKind::Failure, "it failed without a message"),
    ] {
        let error = task.reset(Episode::training(0, index)).unwrap_err();
        let expected = format!("env `v1-env` of plugin `frozen-v1`: {message}");
        assert_eq!((error.kind(), error.to_string()), (kind, expected));
    }
}

#[test]
fn the_host_checks_its_settings() {
    for (settings, complaint) in [
        (json!({ "length": 9 }), "`env.length` must be from 2 to 8, not 9"),
        (json!({ "length": 1 }), "`env.length` must be from 2 to 8, not 1"),
        (json!({ "length": 2.5 }), "`env.length`: it must be a whole number"),
        (json!({ "length": "4" }), "`env.length`: it must be a whole number"),
        (json!({ "gains": [0, 0] }), "`env.gains[1]` must be above 0 and below 1, not 0"),
        (json!({ "gains": [0, 1] }), "`env.gains[1]` must be above 0 and below 1, not 1"),
        (json!({ "gains": [0] }), "`env.gains.1`: it must be set to a number"),
        (json!({ "deep": { "on": 1 } }), "`env.deep.on`: it must be true or false"),
        (json!({ "label": "fansy" }), "did you mean `fancy`?"),
        (json!({ "lenght": 4 }), "did you mean `length`?"),
        (json!({ "file": "a.csv" }), "cannot use a.csv"),
    ] {
        assert_eq!(blueprint(settings.clone()).err().unwrap().kind(), ErrorKind::Input);
        assert_refused(blueprint(settings), &["plugin `frozen-v1`", complaint]);
    }
}
