//! Networks and buffers.

use crate::common::Sandbox;
use crate::plugins::sized;
use crate::{TINY, TRAIN, with_count};

#[test]
fn networks_and_buffers_are_refused_before_they_are_made() {
    let sandbox = Sandbox::with_memory(1024);
    for (algo, settings, key) in [
        ("ppo", "algo.hidden=[100000]", "algo.hidden"),
        ("ppo", "algo.hidden=[4096,4096,4096,4096,4096]", "algo.hidden"),
        ("ppo", "algo.n_envs=64 --set algo.n_steps=1000000", "algo.n_steps"),
        ("dqn", "algo.buffer_size=100000000000", "algo.buffer_size"),
        // These are within the limits, but not within the memory.
        ("sac-discrete", "algo.buffer_size=200000000", "algo.buffer_size"),
        ("ppo", "algo.n_envs=32 --set algo.n_steps=1000000", "algo.n_steps"),
    ] {
        sandbox.refuses(&format!("{TRAIN} --algo {algo} --set {settings}"), &[key]);
        assert!(!sandbox.path("run").exists(), "{settings}");
    }
}

#[test]
fn a_network_has_at_most_16_layers() {
    let sandbox = Sandbox::with_memory(1024);
    let train = |n| format!("train --env cartpole {TINY} --set algo.hidden=[{}]", "8,".repeat(n));
    sandbox.ok(&train(16));
    sandbox.refuses(&train(17), &["17 layers", "16"]);
}

#[test]
#[ignore = "slow"]
fn at_the_limit_of_a_network_s_weights() {
    let sandbox = Sandbox::with_memory(8192);
    // PPO would take minutes to draw orthogonal weights of this size.
    let train = "train --env cartpole --algo dqn --steps 4 --set algo.learning_starts=1 \
        --set algo.train_freq=4 --set algo.gradient_steps=1 --set algo.batch_size=4 \
        --validate-every never --set algo.hidden=[4096,4096,4096,{}]";
    sandbox.ok(&with_count(train, 4005));
    sandbox.refuses(&with_count(train, 4006), &["parameters", "50000000"]);
}

#[test]
#[ignore = "slow"]
fn at_the_limit_of_a_rollout() {
    let sandbox = Sandbox::with_memory(4096);
    // Each step keeps two observations of 16 KiB.
    let train = format!(
        "train --env cartpole {TINY} --set wrappers.stack.frames=1024 --set algo.batch_size=256 \
         --set algo.n_steps={{}}"
    );
    sandbox.ok(&with_count(&train, 65_280));
    sandbox.refuses(&with_count(&train, 65_536), &["algo.n_steps", "2 GiB"]);
}

#[test]
fn at_most_65536_actions_are_flattened() {
    let (sandbox, env) = sized(1024);
    let train = format!(
        "train {env} {TINY} --set algo.multi_discrete=flatten --set env.choices=256 \
         --set env.more_choices={{}} --validate-every never"
    );
    sandbox.ok(&with_count(&train, 256));
    sandbox.refuses(&with_count(&train, 257), &["65536", "algo.multi_discrete"]);
}

/// A task whose observations take 1 MiB each, and its learner.
const WIDE: &str = "--set env.signals=262144 --set algo.hidden=[1] --set algo.n_envs=1 \
    --set algo.batch_size=2 --set algo.norm_obs=false --validate-every never";

#[test]
#[ignore = "slow, and needs 18 GiB"]
fn at_the_limit_of_replay() {
    let (sandbox, env) = sized(18 << 10);
    let train = format!(
        "train {env} --algo dqn {WIDE} --steps 8 --set algo.learning_starts=4 \
         --set algo.train_freq=4 --set algo.gradient_steps=1 --set algo.buffer_size={{}}"
    );
    sandbox.ok(&with_count(&train, 16_382));
    sandbox.refuses(&with_count(&train, 16_383), &["algo.buffer_size", "16 GiB"]);
}

#[test]
#[ignore = "slow"]
fn at_the_limit_of_a_teacher_s_answers() {
    let (sandbox, env) = sized(34 << 10);
    let train = format!(
        "train {env} --algo ppo {WIDE} --steps 0 --set algo.n_steps=127 --set algo.teacher=first \
         --set algo.teacher_epochs=1 --set algo.teacher_steps={{}}"
    );
    let inside = sandbox.command(&with_count(&train, 16_383)).output().unwrap();
    let stderr = String::from_utf8_lossy(&inside.stderr);
    // A machine with less than twice the limit must say so before it trains.
    let lacks_memory = inside.status.code() == Some(2) && stderr.contains("checkpoint's copy");
    assert!(inside.status.success() || lacks_memory, "{stderr}");
    sandbox.refuses(&with_count(&train, 16_384), &["algo.teacher_steps", "16 GiB"]);
}
