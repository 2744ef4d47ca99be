//! The numbers that commands and settings take.

use std::fs;

use crate::common::Sandbox;
use crate::with_count;

/// Commands with `{}` for a number, its limit, and a word of the refusal past it.
const COUNTS: [(&str, u64, &str); 11] = [
    ("eval --env probe-value --policy random --episodes {} --out out", 100_000, "episodes"),
    ("check --env cartpole --steps {}", 100_000, "steps"),
    ("bench --env probe-value TINY --episodes 2 --seeds {} --out out", 1000, "seeds"),
    (
        "sweep --env cartpole TINY --vary algo.gamma=0.9 --seeds {} --slurm --dry-run",
        20_000,
        "runs",
    ),
    ("eval --env probe-value --policy random --vary max_episode_ticks=1..{}:1", 200, "--vary"),
    (
        "bench --env topology-case5 TINY --seeds 1 --episodes 1 --baselines random --lookahead {}",
        10_000,
        "--lookahead",
    ),
    ("train --env cartpole TINY --set algo.n_envs={}", 16_384, "algo.n_envs"),
    ("train --env cartpole TINY --set algo.hidden=[{}]", 4096, "algo.hidden"),
    ("train --env cartpole TINY --set wrappers.stack.frames={}", (1 << 20) / 4, "frames"),
    ("train --env cartpole TINY --set wrappers.delay.steps={}", (1 << 20) / 4, "steps"),
    ("train --env cartpole TINY --set wrappers.repeat.steps={}", 1_000_000, "steps"),
];

#[test]
fn a_count_past_its_limit_is_refused() {
    for (command, limit, word) in COUNTS {
        let sandbox = Sandbox::with_memory(1024);
        sandbox.refuses(&with_count(command, limit + 1), &[word, &limit.to_string()]);
        assert_eq!(fs::read_dir(sandbox.path(".")).unwrap().count(), 0, "{command}");
    }
}

#[test]
#[ignore = "slow"]
fn at_the_limit_of_each_count() {
    for (command, limit, _) in COUNTS {
        Sandbox::with_memory(4096).ok(&with_count(command, limit));
    }
}
