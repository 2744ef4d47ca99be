//! DQN against Stable-Baselines3, and its extensions and SAC-discrete against PyTorch's autograd.

use rlgrid_algorithms::dqn::{self, DqnConfig};
use rlgrid_algorithms::network::{Activation, AdamStep, Network};
use rlgrid_algorithms::replay::Batch;
use rlgrid_algorithms::sac::{self, SacConfig};
use rlgrid_core::{Result, Setup};
use serde_json::Value;

use crate::reference::*;

fn batch(case: &Value) -> Batch {
    let (given, gamma) = (&case["batch"], float(&case["hyper"]["gamma"]));
    let lasting = floats(&given["k"]).into_iter().zip(flags(&given["terminated"]));
    let mut weights = floats(&given["weights"]);
    weights.resize(12, 1.0);
    Batch {
        observations: floats(&given["obs"]),
        masks: flags(&given["masks"]),
        actions: floats(&given["actions"]).iter().map(|&choice| choice as u32).collect(),
        rewards: floats(&given["rewards"]),
        discounts: lasting.map(|(k, ended)| if ended { 0.0 } else { gamma.powf(k) }).collect(),
        next_observations: floats(&given["next_obs"]),
        next_masks: flags(&given["next_masks"]),
        weights,
    }
}

fn adam(case: &Value) -> AdamStep {
    AdamStep::new(float(&case["hyper"]["learning_rate"]), float(&case["hyper"]["adam_eps"]))
}

fn relu(layers: &Value) -> Box<dyn Network> {
    network(layers, Activation::Relu)
}

#[test]
fn dqn_updates_match() -> Result<()> {
    for case in items(&file("dqn_update")["cases"]) {
        let (hyper, batch) = (&case["hyper"], batch(case));
        let config = DqnConfig { dueling: hyper["dueling"] == true, ..DqnConfig::default() };
        let layout = config.layout(&Setup::new(&task(case), "fused"))?;
        let (double, max_norm) = (hyper["double"] == true, float(&hyper["max_grad_norm"]));
        let networks = [relu(&case["params"]), relu(&case["target_params"])];
        let mut update = dqn::update::Update::new(&layout, networks, double, max_norm.into());
        for (step, want) in items(&case["steps"]).iter().enumerate() {
            let place = &format!("{} step {step}", case["name"]);
            let [choosing, valuing] = [&mut update.online, &mut update.target].map(|network| {
                let mut outputs = vec![0.0; 12 * layout.outputs];
                network.infer(&batch.next_observations, &mut outputs);
                outputs
            });
            let (choosing, mut rows) = (if double { &choosing } else { &valuing }, [0.0; 12]);
            dqn::update::targets(&layout, &batch, choosing, &valuing, &mut rows);
            assert_close(&rows, &want["targets"], place);

            assert_close(&[update.step(&batch, adam(case), &mut rows)?], &want["loss"], place);
            if !want["abs_td"].is_null() {
                assert_close(&rows, &want["abs_td"], place);
            }
            assert_layers(&update.online.gradients(), &want["grads"], place);
            assert_layers(&update.online.weights(), &want["params_after"], place);
        }
    }
    Ok(())
}

fn sac_case(case: &Value) -> Result<(sac::update::Update, sac::update::Settings)> {
    let params = &case["params"];
    let layout = SacConfig::default().layout(&Setup::new(&task(case), "fused"))?;
    let critics = [["q1", "q2"], ["q1_target", "q2_target"]].map(|p| p.map(|q| relu(&params[q])));
    let (actor, log_alpha) = (relu(&params["actor"]), float(&params["log_alpha"]));
    let settings = sac::update::Settings {
        adam: adam(case),
        actor_adam: adam(case),
        fixed_alpha: None,
        log_alpha_bounds: (-10.0, 10.0),
        target_entropy_scale: float(&case["hyper"]["target_entropy_scale"]),
        backup_alpha: None,
        average_critics: false,
    };
    Ok((sac::update::Update::new(&layout, actor, critics, log_alpha), settings))
}

#[test]
fn sac_updates_match() -> Result<()> {
    for case in items(&file("sac_discrete_update")["cases"]) {
        let (mut update, settings) = sac_case(case)?;
        for (step, want) in items(&case["steps"]).iter().enumerate() {
            let place = &format!("{} step {step}", case["name"]);
            let report = update.step(&batch(case), &settings, &mut [0.0; 12])?;
            update.follow_critics(float(&case["hyper"]["tau"]));
            assert_close(&update.targets, &want["targets"], place);
            for (key, got) in [
                ("q1_loss", report.critic_losses[0]),
                ("q2_loss", report.critic_losses[1]),
                ("actor_loss", report.actor_loss),
                ("alpha_loss", report.alpha_loss),
                ("entropy", report.entropy),
                ("target_entropy", report.target_entropy),
            ] {
                let all = floats(&want[key]);
                let mean = all.iter().sum::<f32>() / all.len() as f32;
                assert_close(&[got], &mean.into(), &format!("{place} {key}"));
            }
            let (grads, after) = (&want["grads"], &want["params_after"]);
            let [q1, q2] = &update.critics;
            for (name, network) in [("actor", &update.actor), ("q1", q1), ("q2", q2)] {
                assert_layers(&network.gradients(), &grads[name], place);
                assert_layers(&network.weights(), &after[name], place);
            }
            assert_layers(&update.target_critics[0].weights(), &after["q1_target"], place);
            assert_layers(&update.target_critics[1].weights(), &after["q2_target"], place);
            assert_close(&update.log_alpha.gradients, &grads["log_alpha"], place);
            assert_close(&update.log_alpha.values, &after["log_alpha"], place);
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
    let [low, high] = [-3.0, 1e6].map(|output| {
        let case = with_forbidden_output(plain, output);
        let (mut update, settings) = sac_case(&case).unwrap();
        update.step(&batch(&case), &settings, &mut [0.0; 12]).unwrap();

        let layout = DqnConfig::default().layout(&Setup::new(&task(&case), "fused")).unwrap();
        let (outputs, mut dqn_targets) = ([0.5, -0.5, output].repeat(12), [0.0; 12]);
        dqn::update::targets(&layout, &batch(&case), &outputs, &outputs, &mut dqn_targets);
        (update.targets, dqn_targets)
    });
    assert_eq!(low, high);
    Ok(())
}

#[test]
fn sac_bootstraps_from_the_soft_value_unless_terminated() -> Result<()> {
    // A uniform policy over three actions, and target critics that give 2 and 4 for all of them.
    let mut case = file("sac_discrete_update")["cases"][0].clone();
    for (name, output) in [("actor", 0.0), ("q1_target", 2.0), ("q2_target", 4.0)] {
        case["params"][name][2] = serde_json::json!({ "w": vec![0.0; 12], "b": vec![output; 3] });
    }
    let batch = Batch { rewards: vec![1.0; 12], discounts: [0.5, 0.0].repeat(6), ..batch(&case) };
    for (average_critics, backup_alpha, value) in
        [(false, None, 2.0 + 0.25 * 3_f32.ln()), (false, Some(0.0), 2.0), (true, Some(0.0), 3.0)]
    {
        let (mut update, mut settings) = sac_case(&case)?;
        (settings.fixed_alpha, settings.backup_alpha) = (Some(0.25), backup_alpha);
        settings.average_critics = average_critics;
        update.step(&batch, &settings, &mut [0.0; 12])?;
        assert_close(&update.targets, &[1.0 + 0.5 * value, 1.0].repeat(6).into(), "targets");
    }
    Ok(())
}
