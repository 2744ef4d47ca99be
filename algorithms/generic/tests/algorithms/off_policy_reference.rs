//! DQN against Stable-Baselines3, and its extensions and SAC-discrete against PyTorch's autograd.

use rlgrid_algorithms::dqn::Dqn;
use rlgrid_algorithms::sac_discrete::SacDiscrete;
use rlgrid_core::{Result, Setup};
use rlgrid_parts::{Batch, OffPolicyUpdate, UpdateContext};
use serde_json::{Value, json};

use crate::reference::*;

fn batch(case: &Value) -> Batch {
    let (given, gamma, mut batch) =
        (&case["batch"], float(&case["hyper"]["gamma"]), Batch::default());
    let lasting = floats(&given["k"]).into_iter().zip(flags(&given["terminated"]));
    batch.discounts = lasting.map(|(k, ended)| if ended { 0.0 } else { gamma.powf(k) }).collect();
    [batch.observations, batch.actions, batch.rewards, batch.next_observations, batch.weights] =
        ["obs", "actions", "rewards", "next_obs", "weights"].map(|key| floats(&given[key]));
    (batch.masks, batch.next_masks) = (flags(&given["masks"]), flags(&given["next_masks"]));
    batch.weights.resize(12, 1.0);
    batch
}

/// Updates on a batch, and gives the TD errors.
fn update(rule: &mut impl OffPolicyUpdate, batch: &Batch) -> Result<[f32; 12]> {
    let mut td_errors = [0.0; 12];
    rule.update(batch, UpdateContext::new(start(), 0), &mut td_errors).map(|()| td_errors)
}

fn dqn(case: &Value, online: &Value, target: &Value) -> Result<Dqn> {
    let mut dqn =
        Dqn::new(&configured(&case["hyper"], json!({})), &Setup::new(&task(case), "fused"))?;
    load(&mut *dqn.online.network, online);
    load(&mut *dqn.target, target);
    Ok(dqn)
}

#[test]
fn dqn_updates_match() -> Result<()> {
    for case in items(&file("dqn_update")["cases"]) {
        let mut dqn = dqn(case, &case["params"], &case["target_params"])?;
        for (step, want) in items(&case["steps"]).iter().enumerate() {
            let place = &format!("{} step {step}", case["name"]);
            let td_errors = update(&mut dqn, &batch(case))?;
            assert_close(&dqn.y, &want["targets"], place);
            assert_close(
                &[logged(&mut dqn).get("train/loss").unwrap() as f32],
                &want["loss"],
                place,
            );
            if !want["abs_td"].is_null() {
                assert_close(&td_errors, &want["abs_td"], place);
            }
            assert_gradients(&*dqn.online.network, &want["grads"], place);
            assert_weights(&*dqn.online.network, &want["params_after"], place);
        }
    }
    Ok(())
}

fn sac(case: &Value, extra: Value) -> Result<SacDiscrete> {
    let (config, params) = (configured(&case["hyper"], extra), &case["params"]);
    let mut sac = SacDiscrete::new(&config, &Setup::new(&task(case), "fused"))?;
    load(&mut *sac.actor.network, &params["actor"]);
    load_critics(&mut sac.critics, params);
    sac.temperature.log_alpha.values = floats(&params["log_alpha"]);
    Ok(sac)
}

#[test]
fn sac_updates_match() -> Result<()> {
    for case in items(&file("sac_discrete_update")["cases"]) {
        let mut sac = sac(case, json!({}))?;
        for (step, want) in items(&case["steps"]).iter().enumerate() {
            let place = &format!("{} step {step}", case["name"]);
            update(&mut sac, &batch(case))?;
            assert_close(&sac.y, &want["targets"], place);
            let log = logged(&mut sac);
            for (name, want) in [
                ("train/critic_loss", &json!([want["q1_loss"], want["q2_loss"]])),
                ("train/actor_loss", &want["actor_loss"]),
                ("train/ent_coef_loss", &want["alpha_loss"]),
                ("train/entropy", &want["entropy"]),
                ("train/target_entropy", &want["target_entropy"]),
            ] {
                let all = floats(want);
                let mean = all.iter().sum::<f32>() / all.len() as f32;
                assert_close(
                    &[log.get(name).unwrap() as f32],
                    &mean.into(),
                    &format!("{place} {name}"),
                );
            }
            let (grads, after) = (&want["grads"], &want["params_after"]);
            let [q1, q2] = &sac.critics.online;
            for (name, network) in [("actor", &sac.actor.network), ("q1", q1), ("q2", q2)] {
                assert_gradients(&**network, &grads[name], place);
                assert_weights(&**network, &after[name], place);
            }
            assert_weights(&*sac.critics.targets[0], &after["q1_target"], place);
            assert_weights(&*sac.critics.targets[1], &after["q2_target"], place);
            assert_close(&sac.temperature.log_alpha.gradients, &grads["log_alpha"], place);
            assert_close(&sac.temperature.log_alpha.values, &after["log_alpha"], place);
        }
    }
    Ok(())
}

/// Forbids the last choice in every row, and gives it this output in every network.
fn with_forbidden_output(case: &Value, output: f32) -> Value {
    let mut case = case.clone();
    let size = float(&case["nvec"][0]) as usize;
    let mask: Vec<bool> = (1..=size).map(|choice| choice < size).collect();
    case["batch"]["next_masks"] = vec![mask; 12].into();
    for (_, layers) in case["params"].as_object_mut().into_iter().flatten() {
        if layers.is_array() {
            layers[2]["b"][size - 1] = output.into();
        }
    }
    case
}

#[test]
fn a_forbidden_action_changes_no_target_whatever_its_value() -> Result<()> {
    let plain = &file("sac_discrete_update")["cases"][0];
    let targets = |output| -> Result<_> {
        let case = with_forbidden_output(plain, output);
        let q = &case["params"]["q1"];
        let (mut sac, mut dqn) = (sac(&case, json!({}))?, dqn(&case, q, q)?);
        update(&mut sac, &batch(&case))?;
        update(&mut dqn, &batch(&case))?;
        Ok((sac.y, dqn.y))
    };
    assert_eq!(targets(-3.0)?, targets(1e6)?);
    Ok(())
}

#[test]
fn sac_bootstraps_from_the_soft_value_unless_terminated() -> Result<()> {
    // A uniform policy over three actions, and target critics that give 2 and 4 for all of them.
    let mut case = file("sac_discrete_update")["cases"][0].clone();
    for (name, output) in [("actor", 0.0), ("q1_target", 2.0), ("q2_target", 4.0)] {
        case["params"][name][2] = json!({ "w": vec![0.0; 12], "b": vec![output; 3] });
    }
    let mut batch = batch(&case);
    (batch.rewards, batch.discounts) = (vec![1.0; 12], [0.5, 0.0].repeat(6));
    for (average, backup, value) in
        [(false, None, 2.0 + 0.25 * 3_f32.ln()), (false, Some(0.0), 2.0), (true, Some(0.0), 3.0)]
    {
        let with =
            json!({ "ent_coef": 0.25, "backup_ent_coef": backup, "average_critics": average });
        let mut sac = sac(&case, with)?;
        update(&mut sac, &batch)?;
        assert_close(&sac.y, &[1.0 + 0.5 * value, 1.0].repeat(6).into(), "targets");
    }
    Ok(())
}
