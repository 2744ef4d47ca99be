//! Learning on envs whose answers are known.

use rlgrid_core::*;
use rlgrid_network::{Activation, NetworkSpec};
use serde_json::{Value, json};

use crate::support::*;

fn quick(algo: &str, extra: Value) -> Value {
    let mut with = small(algo, json!({ "learning_rate": "lin_0.02", "n_envs": 2 }));
    match algo {
        "dqn" => with["target_update_interval"] = 20.into(),
        "sac-discrete" => with["tau"] = 0.3.into(),
        _ => with["n_epochs"] = 4.into(),
    }
    settings::merge(&mut with, &extra);
    with
}

/// The outputs of the network that gives `algo` its values.
fn values(run: &Run, algo: &str, observation: &[f32]) -> Result<Vec<f32>> {
    let (name, outputs, activation) = match algo {
        "ppo" => ("critic", 1, Activation::Tanh),
        "dqn" => ("policy", 2, Activation::Relu),
        _ => ("critic_1", 2, Activation::Relu),
    };
    let spec = NetworkSpec::new(observation.len(), &[16], outputs).activation(activation);
    let mut values = vec![0.0; outputs];
    spec.load("fused", &run.algorithm.weights()?.take(name))?.infer(observation, &mut values);
    Ok(values)
}

#[track_caller]
fn assert_near(got: &[f32], want: &[f32], algo: &str) {
    let near = got.iter().zip(want).all(|(got, want)| (got - want).abs() < 0.03 * want.max(1.0));
    assert!(near, "{algo}: {got:?} is not {want:?}");
}

#[test]
fn every_algorithm_learns_the_cue_with_and_without_a_lag() -> Result<()> {
    for (algo, actor_lag) in ALGORITHMS.into_iter().flat_map(|algo| [(algo, 0), (algo, 1)]) {
        let with = quick(algo, json!({ "actor_lag": actor_lag }));
        let run = Run::new("probe-value", algo, with, Some(2000))?.finished()?;
        assert_eq!(run.score(20)?, 1.0, "{algo}");
        assert_near(&values(&run, algo, &[1.0, 0.0])?, &[1.0, -1.0], algo);
    }
    Ok(())
}

#[test]
fn a_time_limit_is_bootstrapped() -> Result<()> {
    for algo in ALGORITHMS {
        let (mut with, mut reward) = (quick(algo, json!({ "gamma": 0.8 })), 1.0);
        if algo == "sac-discrete" {
            with["ent_coef"] = 0.5.into();
            reward += 0.5 * 0.8 * 2_f32.ln();
        }
        let run = Run::new("probe-truncation", algo, with, Some(3000))?.finished()?;
        assert_near(&values(&run, algo, &[1.0])?, &[reward / 0.2; 2], algo);
    }
    Ok(())
}

#[test]
fn a_long_decision_is_discounted_by_its_ticks() -> Result<()> {
    for algo in ALGORITHMS {
        // Waiting is worth γ³: 0.729 or 0.216, against 0.5. Discounted once, it would always win.
        for (gamma, paid) in [(0.9_f32, 1.0), (0.6, 0.5)] {
            let mut with = quick(algo, json!({ "gamma": gamma }));
            if algo == "sac-discrete" {
                with["backup_ent_coef"] = 0.into();
            }
            let run = Run::new("probe-discount", algo, with, Some(3000))?.finished()?;
            assert_eq!(run.score(1)?, paid, "{algo}");
            let both = [0.5, gamma.powi(3)];
            let want = if algo == "ppo" { [both[0].max(both[1]); 2] } else { both };
            assert_near(&values(&run, algo, &[1.0, 0.0])?, &want, algo);
        }
    }
    Ok(())
}

/// The env makes a forbidden action an error, in warm-up, exploration and evaluation alike, and
/// the highest choices pay most.
#[test]
fn masks_hold_everywhere_branched_or_flattened() -> Result<()> {
    for algo in ALGORITHMS {
        for cover in ["branch", "flatten"] {
            let with = quick(algo, json!({ "multi_discrete": cover, "gamma": 0.3, "n_envs": 1 }));
            let strict = TaskConfig::with("probe-mask", json!({ "strict": true }));
            let run = Run::on(Registry::linked()?.blueprint(&strict)?, algo, with, Some(3000))?
                .finished()?;
            let score = run.score(50)?;
            assert!(score > 3.4, "{algo} {cover}: {score} of 4");
        }
    }
    Ok(())
}

#[test]
fn the_temperature_finds_a_reachable_entropy_and_keeps_its_bounds() -> Result<()> {
    let registry = Registry::linked()?;
    let sparse = TaskConfig::with("probe-mask", json!({ "branches": [30], "allowed": 2 }));
    for task in [TaskConfig::new("probe-value"), sparse] {
        let train = |with: Value| -> Result<Run> {
            let mut with = quick("sac-discrete", with);
            settings::merge(&mut with, &json!({ "learning_rate": 0.01, "gamma": 0.3 }));
            Run::on(registry.blueprint(&task)?, "sac-discrete", with, Some(8192))?.finished()
        };
        let logged = |run: &Run, name| run.log.last().unwrap().1.get(name).unwrap();
        let run = train(json!({}))?;
        let (entropy, target) =
            (logged(&run, "train/entropy"), logged(&run, "train/target_entropy"));
        assert!(
            target > 0.3 && target < 0.35 && (entropy - target).abs() < 0.1,
            "{entropy} {target}"
        );
        assert!(logged(&run, "train/ent_coef") < 2.0);

        let run = train(json!({ "target_entropy_scale": 0.999, "ent_coef_max": 0.2 }))?;
        assert!(run.log.iter().all(|(_, log)| log.get("train/ent_coef").unwrap() < 0.200_001));
        assert!(logged(&run, "train/ent_coef") > 0.199);
    }
    Ok(())
}

#[test]
fn ppo_learns_a_continuous_action() -> Result<()> {
    // One step from rest, in which the only cost is the torque's.
    let still = TaskConfig::with("pendulum", json!({ "start": [0, 0], "time_limit": 1 }));
    let with = quick("ppo", json!({ "norm_reward": true, "gamma": 0 }));
    let run =
        Run::on(Registry::linked()?.blueprint(&still)?, "ppo", with, Some(2000))?.finished()?;
    assert!(run.log.last().unwrap().1.get("train/std").unwrap() < 0.5 && run.score(1)? > -1e-5);
    Ok(())
}

#[test]
fn a_policy_ranks_the_allowed_actions_by_what_it_tells_of_them() -> Result<()> {
    for (algo, cover) in [("dqn", "flatten"), ("dqn", "branch"), ("ppo", "branch")] {
        let mut with = json!({ "norm_obs": true, "multi_discrete": cover });
        if algo == "dqn" {
            with["dueling"] = true.into();
        }
        let run = Run::new("probe-mask", algo, quick(algo, with), Some(300))?.finished()?;
        let (mut policy, mut task) = (run.policy()?, run.blueprint.task()?);
        for episode in 0..20 {
            task.reset(Episode::held_out(Split::Test, episode))?;
            let (mut best, mut ranked, mask) = ([0.0; 2], [0.0; 8], task.percept().mask);
            policy.act(task.percept(), &mut best)?;
            let count = policy.rank(task.percept(), 2, &mut ranked)?;
            let score = |&[a, b]: &[usize; 2]| match policy.preferences().unwrap() {
                Preferences::Values(all) if cover == "flatten" => all[5 * a + b],
                Preferences::Values(all) => all[a] + all[3 + b],
                Preferences::Probabilities(all) => {
                    assert!((all.iter().sum::<f32>() - 2.0).abs() < 1e-5);
                    all[a] * all[3 + b]
                }
                other => panic!("{other:?}"),
            };
            let mut allowed: Vec<_> = (0..15)
                .map(|at| [at / 5, at % 5])
                .filter(|&[a, b]| mask[a] && mask[3 + b])
                .collect();
            allowed.sort_by(|x, y| score(y).total_cmp(&score(x)));
            let want: Vec<f64> = allowed.iter().take(4).flatten().map(|&x| x as f64).collect();
            assert!(ranked[..2 * count] == want && best == want[..2], "{algo} {cover}");
        }
        let refusal = policy.act(Percept::new(&[0.0; 3], &[]), &mut [0.0; 2]).unwrap_err();
        assert!(refusal.to_string().contains("8 elements, not 3"), "{refusal}");
    }
    Ok(())
}

#[test]
fn learns_within_says_exactly_when_the_first_update_comes() -> Result<()> {
    for with in
        [json!({}), json!({ "n_envs": 3, "train_freq": 5 }), json!({ "n_envs": 3, "actor_lag": 1 })]
    {
        let with = small("dqn", with);
        let config = Registry::linked()?.get::<AlgorithmEntry>("dqn")?.build(&with)?;
        let first = (0..).find(|&steps| config.learns_within(steps).is_ok()).unwrap();
        for (steps, updates) in [(first - 1, 0.0), (first, 1.0)] {
            let run = Run::new("cartpole", "dqn", with.clone(), Some(steps))?.finished()?;
            assert_eq!(run.log.last().unwrap().1.get("train/n_updates"), Some(updates), "{with}");
        }
        assert!(config.learns_within(1).unwrap_err().to_string().contains("algo.learning_starts"));
    }
    Ok(())
}
