//! PPO's mathematics against Stable-Baselines3 and sb3-contrib 2.9.2.

use rlgrid_algorithms::ppo::Ppo;
use rlgrid_core::{Result, Setup, Status};
use rlgrid_parts::{RolloutBuffer, gae};
use serde_json::json;

use crate::reference::*;

#[test]
fn advantages_match() {
    for case in items(&file("gae")["cases"]) {
        let endings = flags(&case["terminated"]).into_iter().zip(flags(&case["truncated"]));
        let mut rollout = RolloutBuffer::default();
        (rollout.n_envs, rollout.rewards) = (4, floats(&case["rewards"]));
        rollout.discounts = vec![float(&case["gamma"]); 48];
        rollout.statuses = endings.map(status).collect();
        let (values, next_values) = (floats(&case["values"]), floats(&case["next_values"]));
        let mut got = [f32::NAN; 48];
        gae(&rollout, &values, &next_values, float(&case["gae_lambda"]), &mut got);
        assert_close(&got, &case["advantages"], "advantages");
    }
}

#[test]
fn a_failed_step_truncates_the_one_before() {
    let mut rollout = RolloutBuffer::default();
    (rollout.n_envs, rollout.discounts) = (1, vec![0.5; 3]);
    rollout.rewards = vec![1.0, f32::NAN, 5.0];
    rollout.statuses = vec![Status::Running, Status::Failed, Status::Terminated];
    let mut got = [f32::NAN; 3];
    gae(&rollout, &[1.0, 4.0, 2.0], &[4.0, 2.0, f32::NAN], 1.0, &mut got);
    assert_eq!(got, [1.0 + 0.5 * 4.0 - 1.0, 0.0, 3.0]);
}

#[test]
fn losses_gradients_and_steps_match() -> Result<()> {
    for case in items(&file("ppo_update")["cases"]) {
        let (params, batch) = (&case["params"], &case["batch"]);
        let config = configured(&case["hyper"], json!({}));
        let mut ppo = Ppo::new(&config, &Setup::new(&task(case), "fused"), ())?;
        load(&mut *ppo.networks.actor().network, &params["pi"]);
        load(ppo.networks.critic(), &params["vf"]);
        if let Some(log_std) = ppo.networks.actor().distribution.parameters() {
            log_std.values = floats(&params["log_std"]);
        }
        let mut rollout = RolloutBuffer::default();
        (rollout.observations, rollout.masks) = (floats(&batch["obs"]), flags(&batch["masks"]));
        rollout.actions = floats(&batch["actions"]);
        rollout.log_probs = floats(&batch["old_log_prob"]);
        [ppo.estimates.values, ppo.estimates.advantages, ppo.estimates.returns] =
            ["old_values", "advantages", "returns"].map(|key| floats(&batch[key]));
        ppo.estimates.rows = (0..12).rev().collect();

        for (step, want) in items(&case["steps"]).iter().enumerate() {
            let place = &format!("{} step {step}", case["name"]);
            assert!(ppo.minibatch(&rollout, 0..12, start())?);
            let log = logged(&mut ppo);
            let got = |key| [log.get(&format!("train/{key}")).unwrap() as f32];
            assert_close(&got("explained_variance"), &case["explained_variance"], place);
            for key in [
                "loss",
                "policy_gradient_loss",
                "value_loss",
                "entropy_loss",
                "approx_kl",
                "clip_fraction",
                "grad_norm",
            ] {
                assert_close(&got(key), &want[key], &format!("{place} {key}"));
            }
            let (grads, after) = (&want["grads"], &want["params_after"]);
            assert_gradients(&*ppo.networks.actor().network, &grads["pi"], place);
            assert_gradients(ppo.networks.critic(), &grads["vf"], place);
            assert_weights(&*ppo.networks.actor().network, &after["pi"], place);
            assert_weights(ppo.networks.critic(), &after["vf"], place);
            if let Some(log_std) = ppo.networks.actor().distribution.parameters() {
                assert_close(&log_std.gradients, &grads["log_std"], place);
                assert_close(&log_std.values, &after["log_std"], place);
            }
        }
    }
    Ok(())
}
