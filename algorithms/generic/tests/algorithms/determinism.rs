//! A run is a function of its settings alone: not of threads, saves or where a budget ended.

use rlgrid_core::*;
use serde_json::{Value, json};

use crate::support::*;

/// Each algorithm with everything that has state switched on, with and without a lag.
fn variants() -> Vec<(&'static str, &'static str, Value)> {
    let replay = json!({ "n_steps": 3, "prioritized_replay": true, "prioritized_replay_beta0": 1 });
    let dqn = json!({
        "double": true, "dueling": true, "exploration_steps": 500, "target_update_interval": 100,
        "multi_discrete": "flatten",
    });
    let limits = json!({ "limits": { "taken": 3, "declined": 6 } });
    let teacher = |name| json!({ "teacher": name, "teacher_steps": 400, "teacher_epochs": 2 });
    let (fussy, biased) = (teacher("fussy"), teacher("biased"));
    let (set, recurrent) =
        (json!({ "module": "set" }), json!({ "recurrent": 8, "sequence_length": 5 }));
    let dueling = json!({ "dueling": true, "exploration_steps": 500 });
    let mut all = Vec::new();
    for actor_lag in [0, 1] {
        for (env, algo, parts) in [
            ("probe-mask", "ppo", vec![]),
            ("pendulum", "ppo", vec![]),
            ("cartpole", "ppo", vec![&recurrent]),
            ("probe-set", "ppo", vec![&set]),
            ("probe-set", "dqn", vec![&set, &dueling]),
            ("probe-mask", "dqn", vec![&replay, &dqn]),
            ("cartpole", "sac-discrete", vec![&replay]),
            ("pendulum", "sac", vec![&replay]),
            ("probe-range", "td3", vec![&biased]),
            ("probe-limit", "ppo-lagrangian", vec![&limits, &fussy]),
        ] {
            let mut with = json!({ "n_envs": 3, "norm_obs": true, "norm_reward": true, "actor_lag": actor_lag });
            parts.into_iter().for_each(|part| settings::merge(&mut with, part));
            all.push((env, algo, small(algo, with)));
        }
    }
    all
}

#[test]
fn threads_saves_and_budgets_change_nothing() -> Result<()> {
    for (env, algo, with) in variants() {
        let fresh = |total| Run::new(env, algo, with.clone(), Some(total));
        let (mut start, whole) = (fresh(900)?.algorithm.weights()?, fresh(900)?.finished()?);
        let state = whole.algorithm.save()?;
        assert!(whole.algorithm.weights()?.take("policy") != start.take("policy"));

        let mut threaded = fresh(900)?;
        threaded.train_on(2, 900)?;
        assert!(threaded.algorithm.save()? == state && threaded.log == whole.log, "{algo} {with}");

        let mut broken = fresh(900)?;
        while broken.envs.steps() < 900 {
            broken = resumed(&broken, algo, &with, 900)?;
            broken.iterate()?;
        }
        assert!(broken.algorithm.save()? == state && broken.log == whole.log, "{algo} {with}");

        // As with a falling schedule, the teacher's hold on TD3 fades over a share of the run.
        if algo == "td3" {
            continue;
        }
        let mut extended = fresh(10)?.finished()?;
        for total in [301, 302, 700, 900] {
            extended = resumed(&extended, algo, &with, total)?.finished()?;
        }
        assert!(extended.algorithm.save()? == state, "{algo} {with}");
    }
    Ok(())
}

#[test]
fn schedules_follow_the_global_step_across_a_resume() -> Result<()> {
    for algo in ALGORITHMS {
        let mut with = small(algo, json!({ "learning_rate": "lin_0.01" }));
        if algo == "dqn" {
            with["exploration_fraction"] = 0.8.into();
        }
        let mut first = Run::new("cartpole", algo, with.clone(), Some(1000))?;
        first.train_on(1, 500)?;
        for (steps, scalars) in resumed(&first, algo, &with, 1000)?.finished()?.log {
            let done = (steps as f64 / 1000.0).min(1.0);
            let rate = scalars.get("train/learning_rate").unwrap();
            assert!((rate - 0.01 * (1.0 - done)).abs() < 1e-12, "{algo} at {steps}: {rate}");
            if algo == "dqn" {
                let epsilon = scalars.get("rollout/exploration_rate").unwrap();
                assert!((epsilon - (1.0 - 0.95 * (done / 0.8).min(1.0))).abs() < 1e-12);
            }
        }
    }
    Ok(())
}

#[test]
fn starting_from_weights_takes_all_of_them() -> Result<()> {
    for (env, algo, mut with) in variants() {
        let weights =
            Run::new(env, algo, with.clone(), Some(400))?.finished()?.algorithm.weights()?;
        let mut next = Run::new(env, algo, with.clone(), Some(400))?;
        next.algorithm.init_from(weights.clone())?;
        assert!(next.algorithm.weights()? == weights);

        with["norm_obs"] = false.into();
        let refusal = Run::new(env, algo, with, Some(400))?.algorithm.init_from(weights);
        assert!(refusal.unwrap_err().to_string().contains("algo.norm_obs"));
    }
    Ok(())
}
