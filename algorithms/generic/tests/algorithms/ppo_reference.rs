//! PPO's mathematics against Stable-Baselines3 and sb3-contrib 2.9.2.

use rlgrid_algorithms::experience::Experience;
use rlgrid_algorithms::network::{Activation, AdamStep};
use rlgrid_algorithms::ppo::update::{Samples, Settings, Update};
use rlgrid_algorithms::ppo::{PpoConfig, advantage};
use rlgrid_core::{Result, Setup, Status};

use crate::reference::*;

#[test]
fn advantages_match() {
    for case in items(&file("gae")["cases"]) {
        let endings = flags(&case["terminated"]).into_iter().zip(flags(&case["truncated"]));
        let rollout = Experience {
            n_envs: 4,
            rewards: floats(&case["rewards"]),
            discounts: vec![float(&case["gamma"]); 48],
            statuses: endings.map(status).collect(),
            ..Experience::default()
        };
        let (values, next_values) = (floats(&case["values"]), floats(&case["next_values"]));
        let mut got = [f32::NAN; 48];
        advantage::estimate(&rollout, &values, &next_values, float(&case["gae_lambda"]), &mut got);
        assert_close(&got, &case["advantages"], "advantages");
    }
}

#[test]
fn a_failed_step_truncates_the_one_before() {
    let rollout = Experience {
        n_envs: 1,
        rewards: vec![1.0, f32::NAN, 5.0],
        discounts: vec![0.5; 3],
        statuses: vec![Status::Running, Status::Failed, Status::Terminated],
        ..Experience::default()
    };
    let mut got = [f32::NAN; 3];
    advantage::estimate(&rollout, &[1.0, 4.0, 2.0], &[4.0, 2.0, f32::NAN], 1.0, &mut got);
    assert_eq!(got, [1.0 + 0.5 * 4.0 - 1.0, 0.0, 3.0]);
}

#[test]
fn losses_gradients_and_steps_match() -> Result<()> {
    for case in items(&file("ppo_update")["cases"]) {
        let (hyper, params, batch) = (&case["hyper"], &case["params"], &case["batch"]);
        let layout = PpoConfig::default().layout(&Setup::new(&task(case), "fused"))?;
        let [actor, critic] = ["pi", "vf"].map(|name| network(&params[name], Activation::Tanh));
        let mut update = Update::new(&layout, actor, floats(&params["log_std"]), critic);
        let rollout = Experience {
            observations: floats(&batch["obs"]),
            masks: flags(&batch["masks"]),
            actions: floats(&batch["actions"]),
            log_probs: floats(&batch["old_log_prob"]),
            ..Experience::default()
        };
        let [values, advantages, returns] =
            &["old_values", "advantages", "returns"].map(|key| floats(&batch[key]));
        let samples = Samples { rollout: &rollout, values, advantages, returns };
        let settings = Settings {
            adam: AdamStep::new(float(&hyper["learning_rate"]), float(&hyper["adam_eps"])),
            clip_range: float(&hyper["clip_range"]),
            clip_range_vf: floats(&hyper["clip_range_vf"]).pop(),
            normalize_advantage: hyper["normalize_advantage"] == true,
            ent_coef: float(&hyper["ent_coef"]),
            vf_coef: float(&hyper["vf_coef"]),
            max_grad_norm: float(&hyper["max_grad_norm"]).into(),
            target_kl: None,
        };
        let rows: Vec<u32> = (0..12).rev().collect();
        let explained = advantage::explained_variance(values, returns, &rows) as f32;
        assert_close(&[explained], &case["explained_variance"], "explained variance");

        for (step, want) in items(&case["steps"]).iter().enumerate() {
            let place = &format!("{} step {step}", case["name"]);
            let report = update.minibatch(samples, &rows, &settings)?;
            for (key, got) in [
                ("loss", report.loss),
                ("policy_gradient_loss", report.surrogate.loss),
                ("value_loss", report.value_loss),
                ("entropy_loss", -report.entropy),
                ("approx_kl", report.surrogate.approx_kl),
                ("clip_fraction", report.surrogate.clip_fraction),
                ("grad_norm", report.gradient_norm as f32),
            ] {
                assert_close(&[got], &want[key], &format!("{place} {key}"));
            }
            assert_layers(&update.actor.network.gradients(), &want["grads"]["pi"], place);
            assert_layers(&update.critic.network.gradients(), &want["grads"]["vf"], place);
            assert_close(&update.actor.log_std.gradients, &want["grads"]["log_std"], place);
            // The first step is left for the next minibatch to take, as in training.
            if step > 0 {
                update.finish();
                let after = &want["params_after"];
                assert_layers(&update.actor.network.weights(), &after["pi"], place);
                assert_layers(&update.critic.network.weights(), &after["vf"], place);
                assert_close(&update.actor.log_std.values, &after["log_std"], place);
            }
        }
    }
    Ok(())
}
