//! Bad settings, failing envs, overflows and allocation.

use rlgrid_core::*;
use serde_json::{Value, json};

use crate::support::*;

#[track_caller]
fn assert_refused(env: &str, algo: &str, with: Value, total: Option<u64>, naming: &str) {
    let error = Run::new(env, algo, with.clone(), total).err();
    let error = error.unwrap_or_else(|| panic!("{algo} took {with}"));
    assert!(
        error.kind() == ErrorKind::Input && error.to_string().contains(naming),
        "{with}: {error}"
    );
}

#[test]
fn every_numeric_setting_refuses_absurd_values_by_name() -> Result<()> {
    let discrete = ["ppo", "dqn", "sac-discrete", "ppo-lagrangian"].map(|algo| ("cartpole", algo));
    for (env, algo) in discrete.into_iter().chain([("pendulum", "sac"), ("pendulum", "td3")]) {
        for setting in Registry::linked()?.get::<AlgorithmEntry>(algo)?.catalog.list() {
            let key = setting.key.as_str();
            assert!(!setting.description.is_empty(), "{key}");
            let mut values = vec![json!(-1e9), json!(1e300), json!([0])];
            if key != "module" {
                values.extend(["lin_", "lin_nan", "auto_inf", "nan"].map(Value::from));
            }
            let whole = setting.default.is_u64() && key != "learning_starts";
            values.extend(whole.then_some(json!(u64::MAX)));
            for value in values {
                let naming = format!("algo.{key}");
                let mut with = json!({ key: value });
                if algo == "ppo-lagrangian" && key != "limits" {
                    with["limits"] = json!({ "length": 100 });
                }
                assert_refused(env, algo, with, Some(1000), &naming);
            }
        }
    }
    Ok(())
}

#[test]
fn settings_that_cannot_work_are_refused() {
    for (algo, with, naming) in [
        ("ppo", json!({ "n_envs": 4096, "n_steps": 1_000_000 }), "the limit is 2 GiB"),
        ("ppo", json!({ "n_steps": 0 }), "algo.n_steps"),
        ("ppo", json!({ "learning_rate": 0 }), "algo.learning_rate"),
        ("ppo", json!({ "hidden": [100_000] }), "algo.hidden"),
        ("dqn", json!({ "buffer_size": 8 }), "algo.batch_size"),
        ("dqn", json!({ "buffer_size": 10_000_000_000_u64 }), "the limit is 16 GiB"),
        ("dqn", json!({ "batch_size": 1_000_000, "hidden": [512] }), "algo.batch_size"),
        ("dqn", json!({ "gradient_steps": 0 }), "algo.gradient_steps"),
        ("sac-discrete", json!({ "target_entropy_scale": 1 }), "algo.target_entropy_scale"),
        ("sac-discrete", json!({ "ent_coef": "auto_50" }), "algo.ent_coef_max"),
    ] {
        assert_refused("cartpole", algo, with, Some(1000), naming);
    }
    assert_refused("pendulum", "dqn", json!({}), Some(1000), "needs discrete actions");
    assert_refused("pendulum", "sac-discrete", json!({}), Some(1000), "needs discrete actions");
}

#[test]
fn a_run_without_an_end_refuses_only_what_needs_one() -> Result<()> {
    for (algo, with, naming) in [
        ("ppo", json!({ "learning_rate": "lin_0.1" }), "algo.learning_rate"),
        ("ppo", json!({ "clip_range": "lin_0.1" }), "algo.clip_range"),
        ("ppo", json!({ "clip_range_vf": "lin_0.1" }), "algo.clip_range_vf"),
        ("ppo", json!({ "ent_coef": "lin_0.1" }), "algo.ent_coef"),
        ("dqn", json!({}), "algo.exploration_steps"),
        ("sac-discrete", json!({ "actor_learning_rate": "lin_0.1" }), "algo.actor_learning_rate"),
        ("sac-discrete", json!({ "prioritized_replay": true }), "algo.prioritized_replay_beta0"),
    ] {
        assert_refused("cartpole", algo, with, None, naming);
    }
    let mut run =
        Run::new("cartpole", "dqn", small("dqn", json!({ "exploration_steps": 99 })), None)?;
    run.train_on(1, 300)?;
    assert_eq!(run.log[0].1.get("rollout/exploration_rate"), Some(0.05));
    Ok(())
}

#[test]
fn failing_envs_leave_the_log_whole() -> Result<()> {
    let always = scripted(1, |_, tick, _| match tick {
        0 => Ok((0.0, Tick::Decide)),
        _ => Err(Error::failure("every step fails")),
    })?;
    for algo in ALGORITHMS {
        let with = small(algo, json!({ "norm_obs": true, "norm_reward": true }));
        let run = Run::on(counting()?, algo, with.clone(), Some(600))?.finished()?;
        let names = |log: &Scalars| log.entries().map(|entry| entry.0).collect::<Vec<_>>();
        assert!(run.envs.failures() > 50);
        for (_, log) in &run.log {
            assert!(log.entries().all(|(_, value)| value.is_finite()), "{log:?}");
            assert_eq!(names(log), names(&run.log[0].1));
        }

        let run = Run::on(always.clone(), algo, with, Some(100))?;
        let start = run.algorithm.weights()?.take("policy");
        assert!(run.finished()?.algorithm.weights()?.take("policy") == start);
    }
    Ok(())
}

#[test]
fn an_overflowing_loss_stops_the_run_before_it_reaches_the_weights() -> Result<()> {
    let huge = scripted(1, |_, _, _| Ok((1e300, Tick::Decide)))?;
    for algo in ALGORITHMS {
        let mut run = Run::on(huge.clone(), algo, small(algo, json!({})), Some(600))?;
        let start = run.algorithm.weights()?;
        let error = run.train_on(1, 600).unwrap_err();
        let message = error.to_string();
        assert_eq!(error.kind(), ErrorKind::NonFinite);
        assert!(message.contains("at step 3") && message.contains("loss is"), "{message}");
        assert!(run.algorithm.weights()? == start);
    }
    Ok(())
}

#[test]
fn steps_and_updates_allocate_nothing() -> Result<()> {
    let endless = scripted(3, |_, tick, observation| {
        observation.fill((tick % 7) as f64);
        Ok((1.0, Tick::Decide))
    })?;
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    for (algo, actor_lag) in ALGORITHMS.into_iter().flat_map(|algo| [(algo, 0), (algo, 1)]) {
        let mut with = json!({ "norm_obs": true, "norm_reward": true, "actor_lag": actor_lag });
        if algo != "ppo" {
            with["prioritized_replay"] = true.into();
        }
        let mut run = Run::on(endless.clone(), algo, small(algo, with), Some(9000))?;
        run.train_on(1, 512)?;
        let (Run { algorithm, envs, .. }, mut log) = (&mut run, Scalars::default());
        let mut iterate = || {
            let budget = Budget::new(envs.steps(), Some(9000));
            allocation_counter::measure(|| algorithm.iterate(envs, budget, &mut log).unwrap())
        };
        let counts = pool.install(|| [iterate(), iterate(), iterate()].map(|c| c.count_total));
        assert_eq!(counts[1..], [0, 0], "{algo} with a lag of {actor_lag}");
    }
    Ok(())
}
