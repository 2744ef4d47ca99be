//! Set networks and memory.

use rand::seq::SliceRandom;
use rlgrid_core::random::RngExt;
use rlgrid_core::*;
use rlgrid_network::Init;
use rlgrid_parts::CommonConfig;
use serde_json::json;

use crate::support::*;

fn points(items: usize) -> Result<Blueprint> {
    Registry::linked()?.blueprint(&TaskConfig::with("probe-set", json!({ "items": items })))
}

#[test]
fn a_set_networks_output_permutes_with_its_items() -> Result<()> {
    let with = small("ppo", json!({ "module": "set", "norm_obs": true }));
    let run = Run::on(points(9)?, "ppo", with, Some(128))?.finished()?;
    let (mut policy, mut task) = (run.policy()?, run.blueprint.task()?);
    let mut chances = |observation: &[f32], mask: &[bool]| {
        policy.act(Percept::new(observation, mask), &mut [0.0]).unwrap();
        let Some(Preferences::Probabilities(chances)) = policy.preferences() else { panic!() };
        chances
    };
    for index in 0..20 {
        task.reset(Episode::held_out(Split::Validation, index))?;
        let Percept { observation, mask, .. } = task.percept();
        let mut order: Vec<usize> = (0..9).collect();
        order.shuffle(&mut random::stream(0, "order", index));
        let items = order.iter().flat_map(|&at| &observation[2 * at..][..2]);
        let moved: Vec<f32> = items.chain(&observation[18..]).copied().collect();
        let moved_mask: Vec<bool> = order.iter().map(|&at| mask[at]).collect();
        let (before, after) = (chances(observation, mask), chances(&moved, &moved_mask));
        assert!(order.iter().zip(after).all(|(&at, chance)| (before[at] - chance).abs() < 1e-6));
    }
    Ok(())
}

#[test]
fn a_set_network_has_the_gradient_of_finite_differences() -> Result<()> {
    let mut env = EnvSpec::new(Space::Discrete(5), Schema::new());
    env.masked = true;
    let mut task = TaskSpec::new(env, Space::unbounded(4 * 2 + 3), Vec::new());
    task.items = Some(Items::new(4, 2));
    let mut config = CommonConfig::default();
    (config.module, config.hidden) = (Some("set".into()), vec![5]);
    config.activation = rlgrid_network::Activation::Tanh;
    let stream = &mut random::stream(0, "test", 0);
    let mut draw = |len| (0..len).map(|_| stream.random_range(-1.0..1.0)).collect::<Vec<f32>>();
    // The scores with an action for waiting, the same after a dueling value, and a value alone.
    for outputs in [5, 6, 1] {
        let mut network =
            config.network(&Setup::new(&task, "fused"), "n", 11, outputs, Init::Uniform)?;
        let (mut inputs, seeds, mut found) =
            (draw(3 * 11), draw(3 * outputs), vec![0.0; 3 * outputs]);
        inputs[2..4].fill(0.0);
        inputs[11..19].fill(0.0);
        network.forward(&inputs, &mut found);
        network.backward(&seeds);
        let weights = network.weights();
        for (name, gradient) in network.gradients().entries() {
            let Tensor::F32(shape, gradient) = gradient else { unreachable!() };
            for (at, slope) in gradient.iter().enumerate() {
                let [above, below] = [0.01, -0.01].map(|shift| {
                    let (mut shifted, mut own) =
                        (weights.clone(), weights.f32(name, shape).unwrap().to_vec());
                    own[at] += shift;
                    shifted.put_f32(name, shape, own);
                    network.set_weights(&shifted).unwrap();
                    network.infer(&inputs, &mut found);
                    found.iter().zip(&seeds).map(|(output, seed)| output * seed).sum::<f32>()
                });
                assert!(((above - below) / 0.02 - slope).abs() < 1e-3, "{name}[{at}] of {outputs}");
            }
        }
    }
    Ok(())
}

#[test]
fn a_set_network_beats_a_perceptron_when_items_come_in_any_order() -> Result<()> {
    let [perceptron, set] = [None, Some("set")].map(|module| {
        let with = json!({
            "module": module, "n_envs": 8, "n_steps": 32, "n_epochs": 4, "batch_size": 64,
            "hidden": [16, 16], "learning_rate": 0.005, "gamma": 0.0, "norm_obs": true,
        });
        Run::on(points(12)?, "ppo", with, Some(12_000))?.finished()?.score(40)
    });
    let (perceptron, set) = (perceptron?, set?);
    assert!(set > 6.0 && set > 1.5 * perceptron, "{set} against {perceptron}");
    Ok(())
}

#[test]
fn only_a_recurrent_policy_remembers_a_cue() -> Result<()> {
    let [plain, recurrent] = [0, 8].map(|units| {
        let with = json!({
            "recurrent": units, "n_envs": 8, "n_steps": 32, "n_epochs": 4, "batch_size": 64,
            "hidden": [8], "learning_rate": 0.01,
        });
        Run::new("probe-memory", "ppo", with, Some(5000))?.finished()?.score(100)
    });
    assert!((plain? - 0.5).abs() < 0.15);
    assert_eq!(recurrent?, 1.0);
    Ok(())
}

#[test]
fn a_recurrent_state_is_reset_at_every_kind_of_ending() -> Result<()> {
    use rlgrid_parts::*;
    let blueprint = counting()?;
    let (setup, mut config) = (Setup::new(blueprint.spec(), "fused"), CommonConfig::default());
    config.n_envs = 3;
    let layout =
        ActionLayout::new(setup.task, MultiDiscrete::Branch, Head::Stochastic)?.recurrent(4);
    let mut actor =
        Actor::new(&config, &setup, layout.clone(), Init::Uniform, layout.distribution(0.0))?;
    let (mut envs, mut rollout) =
        (VecEnv::new(&blueprint, 3, 0, 1.0, 99)?, RolloutBuffer::new(&layout, 3, 12)?);
    let mut collector = Collector::new(&config, &layout, Sampling, Recording::Scaled, 0);
    collector.collect(&mut envs, &mut actor, Budget::new(0, None), 12, &mut rollout)?;
    for (at, row) in rollout.observations.chunks(6).enumerate() {
        assert_eq!(row[1] == 0.0, row[2..] == [0.0; 4], "{row:?}");
        if row[1] > 0.0 {
            assert_eq!(row, table::row(&rollout.next_observations, at - 3, 6));
        }
    }

    let mut estimates = Estimates::default();
    estimates.shuffle(&rollout, 3, &mut random::stream(0, "test", 0));
    assert!(estimates.rows.windows(2).any(|pair| rollout.continues(pair[0], pair[1])));
    estimates.rows.sort_unstable();
    assert!(estimates.rows.into_iter().eq(rollout.transitions()));
    Ok(())
}

#[test]
fn what_does_not_fit_is_refused_by_name() {
    for (env, with, words) in [
        ("cartpole", json!({ "module": "set" }), "list of items"),
        (
            "probe-set",
            json!({ "module": "set", "recurrent": 4 }),
            "does not work with `algo.module`",
        ),
        (
            "probe-limit",
            json!({ "teacher": "fussy", "recurrent": 4 }),
            "does not work with `algo.teacher`",
        ),
        ("cartpole", json!({ "recurrent": 1025 }), "`algo.recurrent` must be from 0 to 1024"),
    ] {
        let refusal = Run::new(env, "ppo", with, Some(100)).err().unwrap().to_string();
        assert!(refusal.contains(words), "{refusal}");
    }
}
