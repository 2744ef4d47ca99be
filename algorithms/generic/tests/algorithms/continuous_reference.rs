//! SAC and TD3 against Stable-Baselines3's own updates; see `tests/data/continuous_update.py`.

use rlgrid_algorithms::sac::Sac;
use rlgrid_algorithms::td3::Td3;
use rlgrid_core::{EnvSpec, Result, Schema, Setup, Space, TaskSpec};
use rlgrid_parts::{Batch, Model, TwinCritics};
use serde_json::{Value, json};

use crate::reference::*;

fn task() -> TaskSpec {
    let env = EnvSpec::new(Space::bounded(2, -1.0, 1.0), Schema::new());
    TaskSpec::new(env, Space::unbounded(3), Vec::new())
}

fn batch(case: &Value) -> Batch {
    let (given, mut batch) = (&case["batch"], Batch::default());
    batch.observations = floats(&given["observations"]);
    batch.next_observations = floats(&given["next_observations"]);
    (batch.actions, batch.rewards) = (floats(&given["actions"]), floats(&given["rewards"]));
    let gamma = float(&case["hyper"]["gamma"]);
    batch.discounts = floats(&given["dones"]).iter().map(|done| gamma * (1.0 - done)).collect();
    batch.weights = vec![1.0; 12];
    batch
}

#[track_caller]
fn assert_step(model: &mut impl Model, want: &Value) {
    let log = logged(model);
    for (name, loss) in want["losses"].as_object().unwrap() {
        assert_close(&[log.get(name).unwrap() as f32], loss, name);
    }
    assert_gradients(&*model.actor().network, &want["actor_grads"], "the actor's gradient");
    assert_weights(&*model.actor().network, &want["params_after"]["actor"], "the actor");
}

#[track_caller]
fn assert_critics(critics: &TwinCritics, want: &Value) {
    for (twin, name) in ["q1", "q2"].into_iter().enumerate() {
        assert_weights(&*critics.online[twin], &want[name], name);
        assert_weights(&*critics.targets[twin], &want[format!("{name}_target")], name);
    }
}

#[test]
fn sac_updates_match() -> Result<()> {
    let case = &file("continuous_update")["sac"];
    let config: rlgrid_algorithms::sac::SacConfig = configured(&case["hyper"], json!({}));
    let (mut sac, adam) =
        (Sac::new(&config, &Setup::new(&task(), "fused"))?, config.common.adam(start()));
    load(&mut *sac.actor.network, &case["params"]["actor"]);
    load_critics(&mut sac.critics, &case["params"]);
    for want in items(&case["steps"]) {
        sac.noise = floats(&want["target_noise"]);
        sac.update_critics(&batch(case), adam, &mut [0.0; 12])?;
        sac.noise = floats(&want["actor_noise"]);
        sac.update_actor(&batch(case), adam)?;
        sac.critics.update_targets(config.replay.tau as f32);
        assert_step(&mut sac, want);
        assert_critics(&sac.critics, &want["params_after"]);
        assert_close(
            &sac.temperature.log_alpha.values,
            &want["params_after"]["log_alpha"],
            "log α",
        );
    }
    Ok(())
}

#[test]
fn td3_updates_match() -> Result<()> {
    let case = &file("continuous_update")["td3"];
    let config: rlgrid_algorithms::td3::Td3Config = configured(&case["hyper"], json!({}));
    let (mut td3, adam) =
        (Td3::new(&config, &Setup::new(&task(), "fused"))?, config.common.adam(start()));
    load(&mut *td3.actor.network, &case["params"]["actor"]);
    load(&mut *td3.target_actor, &case["params"]["actor_target"]);
    load_critics(&mut td3.critics, &case["params"]);
    for want in items(&case["steps"]) {
        td3.noise = floats(&want["target_noise"]);
        td3.update_critics(&batch(case), adam, &mut [0.0; 12])?;
        td3.update_actor(&batch(case), adam)?;
        td3.update_targets();
        assert_step(&mut td3, want);
        assert_critics(&td3.critics, &want["params_after"]);
        assert_weights(&*td3.target_actor, &want["params_after"]["actor_target"], "its target");
    }
    Ok(())
}
