//! A Rust plugin, through the SDK's side of the boundary and the host's.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::sync::LazyLock;

use rlgrid_core::{
    Action, Choice, EnvEntry, Episode, EpisodeRecord, ErrorKind, Frame, Registry, Result, Status,
    TaskConfig,
};
use serde_json::{Value, json};

use crate::{assert_refused, load, signal};

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    // Cargo builds it beside this test, because it is a dev-dependency.
    let library = format!("{DLL_PREFIX}rlgrid_plugin_fixtures{DLL_SUFFIX}");
    load(&std::env::current_exe().unwrap().with_file_name(library)).unwrap()
});

fn play(config: &TaskConfig) -> Result<EpisodeRecord> {
    let mut task = REGISTRY.blueprint(config)?.task()?;
    task.reset(Episode::training(0, 0))?;
    task.suggest("first", &mut [0.0])?;
    task.simulate(&[0.0])?;
    while task.step(&[0.0])?.status == Status::Running {}
    task.save()?;
    task.record()
}

#[test]
fn everything_that_an_env_says_crosses_whole() {
    let record = play(&TaskConfig::new("counter")).unwrap();
    assert_eq!(record.total_reward(), 10.0);
    assert_eq!((record.metrics[2].parts(), record.metrics[3].value()), ((2.0, 3.0), f64::INFINITY));
    assert_eq!((record.cause.as_deref(), &*record.periods[0].label), (Some("ten"), "first"));

    let mut config = TaskConfig::new("counter");
    config.reward = Some(Choice::new("counter", Value::Null));
    let record = play(&config).unwrap();
    assert_eq!((record.total_reward(), record.metrics[2].parts().0), (55.0, 2.0));

    let blueprint = REGISTRY.blueprint(&TaskConfig::new("counter")).unwrap();
    let (mut task, mut restored) = (blueprint.task().unwrap(), blueprint.task().unwrap());
    task.reset(Episode::training(0, 3)).unwrap();
    assert_eq!(task.play("first").unwrap().reward, 5.0);
    restored.restore(&task.save().unwrap().unwrap()).unwrap();
    assert_eq!(restored.play("second").unwrap().reward, 6.0);
    assert_eq!(signal(&restored, "observation"), [2.0]);
    assert!(restored.render().unwrap().unwrap().contains("<text>2</text>"));
}

#[test]
fn a_wrapper_crosses_with_its_state_and_its_repeats() {
    let mut config = TaskConfig::new("counter");
    config.wrappers = vec![Choice::new("total", Value::Null)];
    let blueprint = REGISTRY.blueprint(&config).unwrap();
    assert_eq!(blueprint.handicaps(), ["sums"]);
    let (mut task, mut restored) = (blueprint.task().unwrap(), blueprint.task().unwrap());
    task.reset(Episode::training(0, 0)).unwrap();
    assert_eq!((task.step(&[0.0]).unwrap().ticks, task.percept().observation), (3, &[6.0][..]));
    restored.restore(&task.save().unwrap().unwrap()).unwrap();
    assert_eq!(
        (restored.step(&[0.0]).unwrap().ticks, restored.percept().observation),
        (1, &[10.0][..])
    );
}

#[test]
fn a_list_of_items_crosses() {
    let mut config = TaskConfig::new("loaded-probe-set");
    config.obs = Some(Choice::new("loaded-passthrough", Value::Null));
    let items = REGISTRY.blueprint(&config).unwrap().spec().items;
    assert_eq!(items, Some(rlgrid_core::Items::new(32, 2)));
}

#[test]
fn a_teacher_and_a_forecast_cross_and_play_nothing() {
    let mut task = REGISTRY.blueprint(&TaskConfig::new("counter")).unwrap().task().unwrap();
    assert!(task.spec().env.lookahead && task.spec().env.baselines[1].teaches);
    task.reset(Episode::training(0, 0)).unwrap();
    task.step(&[0.0]).unwrap();
    for (baseline, expected) in [("first", 0.0), ("second", 1.0)] {
        let mut action = [9.0];
        task.suggest(baseline, &mut action).unwrap();
        assert_eq!((action, task.simulate(&action).unwrap()), ([expected], 1.0 - expected));
    }
    assert_eq!(signal(&task, "observation"), [1.0]);
    assert_refused(task.suggest("third", &mut [0.0]), &["unknown baseline `third`"]);
    assert_refused(task.suggest("first", &mut []), &["the action is for another env"]);

    let plan = json!({ "fault": "nan", "place": "simulate", "episodes": [0] });
    assert_eq!(play(&TaskConfig::with("counter", plan)).unwrap_err().kind(), ErrorKind::NonFinite);
}

#[test]
fn a_panic_anywhere_is_a_failure_with_its_message_and_place() {
    for place in ["create", "request", "reset", "step", "suggest", "simulate", "summarize", "save"]
    {
        let plan = json!({ "fault": "panic", "place": place, "episodes": [0] });
        let outcome = play(&TaskConfig::with("counter", plan));
        assert_eq!(outcome.as_ref().unwrap_err().kind(), ErrorKind::Failure, "{place}");
        let plugin = "env `counter` of plugin `rlgrid-plugin-fixtures`";
        assert_refused(outcome, &[plugin, "lib.rs:", "the gears are jammed"]);
    }
    let plan = json!({ "fault": "panic", "place": "drop", "episodes": [0] });
    assert_eq!(play(&TaskConfig::with("counter", plan)).unwrap().length(), 10.0);
}

#[test]
fn buffers_of_another_shape_never_reach_the_plugin() {
    let mut env = REGISTRY.get::<EnvEntry>("counter").unwrap().build(&Value::Null).unwrap();
    let short_frame = env.step(Action::new(&[0.0]), &mut Frame::new(&mut [0.0], &mut []));
    assert_refused(short_frame, &["the frame is for another env"]);
    let no_action = env.step(Action::new(&[]), &mut Frame::new(&mut [0.0; 3], &mut []));
    assert_refused(no_action, &["the action is for another env"]);
}

#[test]
fn instances_come_and_go_on_threads_that_outlive_their_registry() {
    for _ in 0..20 {
        let blueprint = REGISTRY.clone().blueprint(&TaskConfig::new("loaded-cartpole")).unwrap();
        let made_here = blueprint.task().unwrap();
        let worker = std::thread::spawn(move || {
            let mut tasks = [made_here, blueprint.task().unwrap()];
            drop(blueprint);
            tasks.iter_mut().for_each(|task| task.reset(Episode::training(0, 0)).unwrap());
            // This leaves the plugin's thread-local destructors to run when the thread ends.
            let plan = json!({ "fault": "panic", "episodes": [0] });
            assert!(play(&TaskConfig::with("counter", plan)).is_err());
            tasks
        });
        let [first, second] = worker.join().unwrap();
        assert_eq!(first.percept().observation, second.percept().observation);
    }
}
