//! Actions, baselines, agents and saved state.

use rlgrid_core::{Episode, Space, Split, Task};
use serde_json::json;

use crate::common::*;

fn batches_after(task: &mut Task, action: &[f64]) -> Vec<f64> {
    task.step(action).unwrap();
    signal(task, "batch")
}

#[test]
fn each_action_mode_moves_levels_and_stops_at_the_ends() {
    let mut delta = start("grid-ieee34", fixed(json!({})));
    assert_eq!(delta.spec().env.actions, Space::MultiDiscrete(vec![3; 5]));
    assert_eq!(
        batches_after(&mut delta, &[0.0, 1.0, 2.0, 2.0, 0.0]),
        [64.0, 128.0, 256.0, 256.0, 64.0]
    );
    for _ in 0..5 {
        delta.step(&[0.0, 1.0, 2.0, 1.0, 1.0]).unwrap();
    }
    assert_eq!(signal(&delta, "batch"), [8.0, 128.0, 512.0, 256.0, 64.0]);

    let mut coupled = start("grid-ieee34", fixed(json!({ "actions": "coupled" })));
    assert_eq!(coupled.spec().env.actions, Space::Discrete(13));
    for (action, batch) in [(6.0, 128.0), (4.0, 32.0), (12.0, 512.0), (0.0, 8.0), (5.0, 8.0)] {
        assert_eq!(batches_after(&mut coupled, &[action]), [batch; 5]);
    }

    let mut absolute = start("grid-ieee34", fixed(json!({ "actions": "absolute" })));
    assert_eq!(
        batches_after(&mut absolute, &[0.0, 6.0, 3.0, 4.0, 1.0]),
        [8.0, 512.0, 64.0, 128.0, 16.0]
    );
    assert_eq!(metric(&mut absolute, "batch_changes"), 4.0);
}

#[test]
fn holding_keeps_the_batches_that_the_scenario_drew() {
    let mut task = start("grid-ieee34", json!({ "scenarios": { "initial_batches": [16, 32] } }));
    let drawn = signal(&task, "batch");
    assert!(drawn.iter().all(|batch| [16.0, 32.0].contains(batch)));
    assert_eq!(batches_after(&mut task, &[1.0; 5]), drawn);
}

#[test]
fn the_fixed_baselines_jump_to_their_level() {
    for (baseline, batch) in [("none", 128.0), ("min-batch", 8.0), ("max-batch", 512.0)] {
        let mut task = start("grid-ieee13", fixed(json!({})));
        task.play(baseline).unwrap();
        assert_eq!(signal(&task, "batch"), [batch; 5]);
    }
}

#[test]
fn zone_local_droop_leaves_a_healthy_zone_alone() {
    let after = |zone_only: bool| {
        let zones =
            json!([{ "name": "near", "buses": [850] }, { "name": "far", "buses": [834, 852] }]);
        let droop = json!({ "zone_only": zone_only, "gain": 1000 });
        let settings = json!({ "zones": zones, "droop": droop, "voltage_limits": [1.0, 1.2] });
        let mut task = start("grid-ieee34", fixed(settings));
        task.play("droop").unwrap();
        signal(&task, "batch")
    };
    assert_eq!(after(false), [8.0; 5]);
    assert_eq!(after(true), [128.0, 128.0, 128.0, 8.0, 8.0]);
}

#[test]
fn each_agent_drives_and_sees_its_own_site() {
    for (env, widths) in [("grid-ieee34", vec![85, 80]), ("grid-ieee123", vec![39, 71, 116, 40])] {
        let whole = fixed(json!({ "per_site": true }));
        let agents = blueprint(env, whole.clone()).unwrap().spec().env.agents.clone();
        assert_eq!(agents.len(), widths.len());
        for (agent, width) in agents.iter().zip(widths) {
            let obs = ("full-voltage", agent.config["obs"].clone());
            let alone = merged(whole.clone(), agent.config["env"].clone());
            let mut alone = started(&shaped(env, alone, obs.clone(), json!({})).unwrap());
            let joined = started(&shaped(env, whole.clone(), obs, json!({})).unwrap());
            assert_eq!(alone.percept().observation.len(), width);
            assert_eq!(alone.percept().observation, joined.percept().observation);

            let expected = (0..5).map(|at| if agent.branches.contains(&at) { 64.0 } else { 128.0 });
            let lowered = batches_after(&mut alone, &vec![0.0; agent.branches.len()]);
            assert_eq!(lowered, expected.collect::<Vec<_>>());
        }
    }
}

#[test]
fn every_policy_meets_the_same_noise() {
    let blueprint = blueprint("grid-ieee13", fixed(json!({ "actions": "absolute" }))).unwrap();
    let [mut steady, mut restless] = [started(&blueprint), started(&blueprint)];
    for level in [0.0, 6.0, 2.0, 4.0] {
        steady.step(&[4.0; 5]).unwrap();
        restless.step(&[level; 5]).unwrap();
    }
    assert_eq!(signal(&steady, "site_kw"), signal(&restless, "site_kw"));
    assert_eq!(signal(&steady, "latency"), signal(&restless, "latency"));
}

#[test]
fn a_restored_task_continues_bit_for_bit() {
    let settings = json!({
        "episode_seconds": 120, "scenarios": { "random_shapes": true },
        "tap_schedule": [{ "at": 30, "taps": { "reg1a": 10 } }],
    });
    let reward = json!({ "switch_mode": "cooldown" });
    let blueprint = shaped("grid-ieee13", settings, ("full-voltage", json!({})), reward).unwrap();
    let mut unbroken = blueprint.task().unwrap();
    blueprint.task().unwrap().restore(&unbroken.save().unwrap().unwrap()).unwrap();
    unbroken.reset(Episode::new(Split::Train, 0, 5)).unwrap();
    for _ in 0..50 {
        unbroken.play("ofo").unwrap();
    }
    let mut restored = blueprint.task().unwrap();
    restored.restore(&unbroken.save().unwrap().unwrap()).unwrap();
    finish(&mut unbroken, "ofo");
    finish(&mut restored, "ofo");
    assert_eq!(restored.record().unwrap(), unbroken.record().unwrap());
    assert_eq!(restored.percept().signals.buffer(), unbroken.percept().signals.buffer());
}
