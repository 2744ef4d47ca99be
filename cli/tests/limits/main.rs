//! Under a memory cap, input just inside each stated limit works, and input past it is refused.
//! `.ci/extra/limits` runs the slow tests, whose names start with `at_the_limit`.

#![cfg(target_os = "linux")]

mod cluster;
#[path = "../common/mod.rs"]
mod common;
mod counts;
mod feeder;
mod files;
mod grid;
mod learners;
mod plugins;
mod topology;

use std::fs::File;

use common::Sandbox;

const MIB: u64 = 1 << 20;
const TRAIN: &str = "train --env cartpole --steps 100 --out run";

/// One update of a small network.
const TINY: &str = "--algo ppo --steps 4 --set algo.n_envs=1 --set algo.n_steps=4 \
    --set algo.batch_size=4 --set algo.n_epochs=1 --set algo.hidden=[4]";

fn with_count(command: &str, count: u64) -> String {
    command.replace("TINY", TINY).replace("{}", &count.to_string())
}

/// Makes or lengthens a file, with zeros that take no room on the disk.
fn sparse(sandbox: &Sandbox, name: &str, bytes: u64) {
    File::options()
        .create(true)
        .append(true)
        .open(sandbox.path(name))
        .unwrap()
        .set_len(bytes)
        .unwrap();
}
