//! SMAAC on the built-in grids.

use rlgrid_core::*;
use serde_json::{Value, json};
use {rlgrid_smaac as _, rlgrid_topology as _};

fn parts(env: &str, changes: Value) -> (Blueprint, Box<dyn AlgorithmConfig>) {
    let registry = Registry::linked().unwrap();
    let mut task = TaskConfig::with(env, json!({ "actions": "direct" }));
    task.obs = Some(Choice::new("graph", json!({ "history": 1 })));
    let mut tiny = json!({
        "width": 4, "heads": 1, "head_size": 2, "encoder_blocks": 1, "actor_blocks": 0, "critic_blocks": 0,
        "batch_size": 2, "learning_starts": 2, "buffer_size": 8, "train_freq": 16, "learning_rate": 0.01,
    });
    settings::merge(&mut tiny, &changes);
    let config = registry.get::<AlgorithmEntry>("smaac").unwrap().build(&tiny).unwrap();
    let blueprint = registry.blueprint(&task).unwrap().with_signals(config.signals()).unwrap();
    (blueprint.with_signals(["illegal", "ambiguous"]).unwrap(), config)
}

fn train(learner: &mut dyn Algorithm, envs: &mut VecEnv, until: u64) {
    while envs.steps() < until {
        learner
            .iterate(envs, Budget::new(envs.steps(), Some(until)), &mut Scalars::default())
            .unwrap();
    }
}

#[test]
fn a_restored_learner_ends_with_the_same_weights() {
    restores_exactly(json!({}));
}

#[test]
fn a_restored_learner_that_searches_ends_with_the_same_weights() {
    restores_exactly(json!({
        "search_layouts": 8, "exploration_eps": 0.5, "actor_hidden": 3, "restart_steps": 120,
    }));
}

fn restores_exactly(mut changes: Value) {
    settings::merge(
        &mut changes,
        &json!({ "rule": "opti", "n_envs": 2, "store_idle_goals": true }),
    );
    let (blueprint, config) = parts("topology-case14", changes);
    let start = || {
        let learner = config.build(&Setup::new(blueprint.spec(), "flex")).unwrap();
        (learner, VecEnv::new(&blueprint, 2, 0, config.gamma(), 0).unwrap())
    };
    let ((mut whole, mut envs), (mut resumed, mut resumed_envs)) = (start(), start());
    train(&mut *whole, &mut envs, 102);
    let halfway = whole.weights().unwrap();
    resumed.restore(whole.save().unwrap()).unwrap();
    resumed_envs.restore(envs.save().unwrap()).unwrap();
    train(&mut *whole, &mut envs, 200);
    train(&mut *resumed, &mut resumed_envs, 200);
    assert_ne!(whole.weights().unwrap(), halfway);
    assert_eq!(whole.save().unwrap(), resumed.save().unwrap());
}

#[test]
fn its_actions_are_always_legal() {
    let (blueprint, config) = parts("topology-case14", json!({ "threshold": 0.0 }));
    let flags =
        ["illegal", "ambiguous"].map(|name| blueprint.spec().env.schema.find(name).unwrap().0);
    let (mut task, mut switched) = (blueprint.task().unwrap(), 0);
    for seed in 0..12 {
        let mut setup = Setup::new(blueprint.spec(), "flex");
        setup.seed = seed;
        let mut policy =
            config.policy(&setup, config.build(&setup).unwrap().weights().unwrap()).unwrap();
        task.reset(Episode::held_out(Split::Validation, seed)).unwrap();
        let mut action = vec![0.0; blueprint.spec().env.actions.width()];
        for _ in 0..40 {
            policy.act(task.percept(), &mut action).unwrap();
            switched += usize::from(action.contains(&2.0));
            let status = task.step(&action).unwrap().status;
            assert_eq!(flags.map(|flag| task.percept().signals.get(flag)), [0.0; 2]);
            if status != Status::Running {
                break;
            }
        }
    }
    assert!(switched > 12, "{switched}");
}

#[test]
fn it_names_the_backend_that_runs_it_and_a_run_too_short_to_learn() {
    let (_, config) = parts("topology-case5", json!({ "learning_starts": 7, "train_freq": 4 }));
    assert_eq!(config.backend("fused").unwrap(), "flex");
    assert!(config.learns_within(7).unwrap_err().to_string().contains("algo.learning_starts"));
    assert!(config.learns_within(8).is_ok());
}

#[test]
fn a_task_that_does_not_fit_says_what_to_change() {
    let (_, config) = parts("topology-case5", json!({}));
    let gated = Registry::linked().unwrap().blueprint(&TaskConfig::new("topology-case5")).unwrap();
    let error = config.build(&Setup::new(gated.spec(), "flex")).err().unwrap();
    assert!(error.to_string().contains("env.actions=direct"), "{error}");
}

#[test]
fn a_restart_forgets_the_weights_but_not_near_the_end_of_a_run() {
    let weights = |restart_steps: u64, steps: u64| {
        let idle = json!({ "restart_steps": restart_steps, "train_freq": 1000 });
        let (blueprint, config) = parts("topology-case5", idle);
        let mut learner = config.build(&Setup::new(blueprint.spec(), "flex")).unwrap();
        train(&mut *learner, &mut VecEnv::new(&blueprint, 1, 0, config.gamma(), 0).unwrap(), steps);
        learner.weights().unwrap()
    };
    assert_eq!(weights(10, 15), weights(0, 15));
    assert_ne!(weights(10, 16), weights(0, 16));
}
