//! Learners on envs as people write them, with limits and with teachers, through the real binary.

mod common;

use common::Sandbox;
use serde_json::Value;

const PPO: &str = "--set algo.n_envs=8 --set algo.n_steps=32 --set algo.n_epochs=4 \
    --set algo.hidden=[16] --set algo.learning_rate=lin_0.01 --set algo.gamma=0.5";
const REPLAY: &str = "--set algo.hidden=[16,16] --set algo.batch_size=32 --set algo.gamma=0.5 \
    --set algo.learning_rate=0.003 --set algo.learning_starts=200";

/// Trains, and gives the means of the metrics on test episodes.
fn train_and_test(sandbox: &Sandbox, args: &str) -> impl Fn(&str) -> f64 + use<> {
    let settings = if args.contains("--algo ppo") { PPO } else { REPLAY };
    let run = sandbox.json(&format!("train --threads 1 {settings} {args}"))["policy"].clone();
    let results = sandbox.json(&format!("eval {} --threads 1", run.as_str().unwrap()));
    move |metric| results["results"][0]["metrics"][metric]["mean"].as_f64().unwrap()
}

#[test]
fn continuous_learners_do_as_well_whatever_the_bounds() {
    let sandbox = Sandbox::new();
    for (algo, steps) in [("ppo", 8000), ("sac", 2500), ("td3", 1500)] {
        for bounds in ["[-1,1]", "[100,200]", "[-0.1,0.3]"] {
            let args = format!(
                "--env probe-range --algo {algo} --steps {steps} --set env.bounds={bounds}"
            );
            let score = train_and_test(&sandbox, &args)("return");
            assert!(score > 19.5, "{algo} within {bounds}: {score} of 20");
        }
    }
}

/// The env makes an action outside its bounds an error.
#[test]
fn no_action_lies_outside_the_declared_bounds() {
    let sandbox = Sandbox::new();
    for bounds in ["[-0.1,0.3]", "[0.7,0.701]", "[-1.23456789012,0.987654321098]"] {
        let env = format!("--env probe-range --set env.bounds={bounds}");
        sandbox.ok(&format!("eval {env} --policy random"));
        for wild in [
            "--algo ppo --set algo.log_std_init=3 --set algo.learning_rate=1",
            "--algo ppo --set algo.normalize_actions=false",
            "--algo td3 --set algo.action_noise=5 --set algo.learning_rate=1",
            "--algo sac",
        ] {
            train_and_test(&sandbox, &format!("{env} {wild} --steps 256"))("return");
        }
    }
}

#[test]
fn a_policy_keeps_the_units_that_it_was_trained_in() {
    let sandbox = Sandbox::new();
    let train =
        format!("train --env probe-range --algo ppo {PPO} --set env.bounds=[100,200] --steps 256");
    sandbox.ok(&format!("{train} --set algo.normalize_actions=false --out raw"));
    sandbox.ok(&format!("{train} --out normalised"));
    let [raw, normalised] = ["raw", "normalised"].map(|run| {
        sandbox.json(&format!("eval {run}"))["results"][0]["metrics"]["return"]["mean"]
            .as_f64()
            .unwrap()
    });
    // In the env's units, an actor that has hardly learned is stuck at the lower bound.
    assert!(raw < 0.0 && normalised > 10.0, "{raw} {normalised}");
    sandbox.refuses(&format!("{train} --init-from raw"), &["algo.normalize_actions"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_replay_buffer_that_will_not_fit_is_refused_with_its_size() {
    let sandbox = Sandbox::new();
    let train =
        "train --env cartpole --algo dqn --threads 1 --set algo.buffer_size=300000000 --out run";
    let mut limited = std::process::Command::new("sh");
    limited.arg("-c").arg(format!("ulimit -v 4000000; exec \"$0\" {train}"));
    let output =
        limited.arg(env!("CARGO_BIN_EXE_rlg")).current_dir(sandbox.path(".")).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{message}");
    assert!(message.contains("`algo.buffer_size` would need 8.94 GiB"), "{message}");
    assert!(!sandbox.path("run").exists());
}

#[test]
fn export_overwrites_a_model_and_nothing_else() {
    let sandbox = Sandbox::new();
    for algo in ["sac", "td3"] {
        sandbox.ok(&format!("train --env pendulum --algo {algo} --steps 8 --out {algo}"));
        sandbox.ok(&format!("export {algo} --out model"));
    }
    sandbox.write("thesis.onnx", "Chapter 1\n");
    sandbox.write("empty", "");
    for precious in ["thesis.onnx", "empty", "sac/config.toml", "td3/policy.safetensors"] {
        let before = std::fs::read(sandbox.path(precious)).unwrap();
        sandbox.refuses(&format!("export sac --out {precious}"), &[precious, "not an ONNX model"]);
        assert_eq!(std::fs::read(sandbox.path(precious)).unwrap(), before);
    }
}

#[test]
fn settings_that_cannot_work_are_refused_by_name() {
    let sandbox = Sandbox::new();
    for (args, words) in [
        ("cartpole --algo ppo --set algo.net_arch=[8,8]", ["net_arch", "`hidden`"]),
        ("cartpole --algo ppo-lagrangian --set algo.activation=rlu", ["algo.activation", "`relu`"]),
        ("cartpole --algo sac", ["needs continuous actions", "sac-discrete"]),
        ("pendulum --algo sac --set algo.target_update_interval=2", ["one round", "algo.tau"]),
        ("probe-limit --algo ppo-lagrangian", ["algo.limits", "empty"]),
        ("probe-limit --algo ppo-lagrangian --set algo.limits.takn=1", ["algo.limits", "`taken`"]),
        ("probe-limit --algo dqn --set algo.teacher=random", ["algo.teacher", "fussy"]),
    ] {
        sandbox.refuses(&format!("train --env {args}"), &words);
    }
}

#[test]
fn defaults_learn_whatever_the_scales() {
    let sandbox = Sandbox::new();
    for algo in ["ppo", "dqn", "sac-discrete"] {
        for scales in ["observation_scale=1e5 --set env.observation_offset=3e6", "reward_scale=1e4"]
        {
            let train = format!(
                "train --env probe-value --algo {algo} --threads 1 --steps 4096 --set env.{scales}"
            );
            let policy = sandbox.json(&train)["policy"].clone();
            let tested = sandbox.json(&format!("eval {}", policy.as_str().unwrap()));
            let best = if scales.starts_with("reward") { 1e4 } else { 1.0 };
            assert_eq!(tested["results"][0]["metrics"]["return"]["mean"], best, "{algo} {scales}");
        }
    }
}

#[test]
fn a_limit_holds_however_its_metric_pools() {
    let sandbox = Sandbox::new();
    // Taking the best 30% of the offers earns 2.55, and taking any 30% earns 1.5.
    for (metric, limit, least_return) in [
        ("taken", 3.0, 2.0),
        ("taken_share", 0.3, 2.0),
        ("taken_total", 150.0, 2.0),
        ("declined", 7.0, 2.0),
        ("taken_most", 6.0, 1.5),
    ] {
        let limits = format!("--set algo.limits.{metric}={limit} --steps 40k");
        let mean =
            train_and_test(&sandbox, &format!("--env probe-limit --algo ppo-lagrangian {limits}"));
        let (taken, earned) = (mean("taken"), mean("return"));
        assert!(taken < 3.6 && earned > least_return, "{metric}: took {taken}, earned {earned}");
    }
}

#[test]
fn every_learner_imitates_and_then_does_better() {
    let sandbox = Sandbox::new();
    // Each teacher is imperfect, and these are its return and the best.
    let (offers, range) =
        (("probe-limit", "fussy", 3.2, 5.0), ("probe-range", "biased", 19.2, 20.0));
    for (algo, steps, (env, teacher, taught, best)) in [
        ("ppo", 15_000, offers),
        ("dqn --set algo.target_update_interval=50", 8000, offers),
        ("sac-discrete --set algo.target_entropy_scale=0.1", 8000, offers),
        ("ppo", 8000, range),
        ("sac", 3000, range),
        ("td3", 3000, range),
    ] {
        let [imitated, soon, trained] = [0, steps / 30, steps].map(|steps| {
            let teaching = format!("--set algo.teacher={teacher} --set algo.teacher_steps=1500");
            train_and_test(
                &sandbox,
                &format!("--env {env} --algo {algo} {teaching} --steps {steps}"),
            )("return")
        });
        let place = format!("{algo} on {env}: {imitated}, {soon}, {trained}");
        assert!((imitated - taught).abs() < 0.35 && soon > taught - 0.35, "{place}");
        assert!(trained > taught + 0.4 * (best - taught), "{place}");
    }
}

#[test]
fn the_log_shows_values_gradients_actions_and_observations() {
    let sandbox = Sandbox::new();
    let env = "--env probe-value --set env.observation_scale=5 --set env.observation_offset=2";
    sandbox.ok(&format!(
        "train {env} --algo dqn {REPLAY} --set algo.norm_reward=false --steps 3000 --out run"
    ));
    let log = sandbox.read("run/progress.csv");
    let [names, cells] =
        [log.lines().next(), log.lines().last()].map(|line| line.unwrap().split(','));
    let row: Value = names.zip(cells.map(|cell| cell.parse::<f64>().ok())).collect();
    let number = |name: &str| row[name].as_f64().unwrap();
    assert_eq!(["obs/min", "obs/max_1", "obs/constant"].map(number), [2.0, 7.0, 0.0]);
    assert_eq!(number("actions/share_0") + number("actions/share_1"), 1.0);
    assert!((number("train/value_mean") - number("train/return_mean")).abs() < 0.05, "{row}");
    assert!(number("train/return_mean") > 0.5 && number("train/grad_norm") >= 0.0, "{row}");
}
