//! What a plugin may describe, and the vacuum's files.

use std::fs;

use crate::common::{Sandbox, built_plugin};
use crate::{MIB, sparse, with_count};

/// A sandbox with this much memory and the plugin of `sized.c`, and the flags that choose its env.
pub fn sized(mib: u64) -> (Sandbox, &'static str) {
    let sandbox = Sandbox::with_memory(mib);
    sandbox.build_plugin("limits/sized.c", &[]);
    (sandbox, "--plugin sized.so --env sized")
}

#[test]
#[ignore = "slow"]
fn at_the_limit_of_a_plugin_s_buffers() {
    const LEN: u64 = 1 << 24;
    let (sandbox, env) = sized(2048);
    // The reward is one more signal, and the second branch has one choice.
    for (setting, limit) in [
        ("--set env.signals", LEN - 1),
        ("--set env.choices", LEN - 1),
        ("--obs zeros --set obs.len", LEN),
    ] {
        let eval = format!("eval {env} --policy random --episodes 1 {setting}={{}}");
        sandbox.ok(&with_count(&eval, limit));
        sandbox.refuses(&with_count(&eval, limit + 1), &["sized", "16777216"]);
    }
}

#[test]
#[ignore = "slow"]
fn at_the_limit_of_a_plugin_library() {
    let sandbox = Sandbox::with_memory(1024);
    fs::copy(built_plugin("vacuum"), sandbox.path("large.so")).unwrap();
    sparse(&sandbox, "large.so", (4 << 10) * MIB);
    assert!(sandbox.ok("list --plugin large.so").contains("vacuum"));
}

/// A sandbox with the vacuum's plugin, and a command that plays a step of it.
fn vacuum() -> (Sandbox, &'static str) {
    let sandbox = Sandbox::with_memory(1024);
    fs::copy(built_plugin("vacuum"), sandbox.path("vacuum.so")).unwrap();
    (sandbox, "rollout --plugin vacuum.so --env vacuum --policy random --steps 1 --set")
}

/// An empty room with four chargers.
fn room(side: usize) -> String {
    let chargers = format!("{:.<side$}\n", "..C....C....C....C");
    (0..side).map(|row| if row == 2 { chargers.clone() } else { ".".repeat(side) + "\n" }).collect()
}

#[test]
fn the_vacuum_s_files_are_held_to_their_limits() {
    let (sandbox, play) = vacuum();
    let padded = |text: &str, len: u64| text.to_owned() + &" ".repeat(len as usize - text.len());
    for (setting, text) in [("map_files=['file']", &room(128)[..]), ("conf=file", "[env_conf]\n")] {
        sandbox.write("file", padded(text, MIB));
        sandbox.ok(&format!("{play} env.{setting}"));
        sandbox.write("file", padded(text, MIB + 1));
        sandbox.refuses(&format!("{play} env.{setting}"), &["file", "1 MiB"]);
    }
    sandbox.write("file", room(129));
    sandbox.refuses(&format!("{play} env.map_files=['file']"), &["128x128"]);
    sandbox.refuses(&format!("{play} env.map_files=[{}]", "'file',".repeat(1001)), &["1000"]);
}

#[test]
#[ignore = "slow"]
fn at_the_limit_of_the_vacuum_s_maps() {
    let (sandbox, play) = vacuum();
    sandbox.write("file", room(48));
    sandbox.ok(&format!("{play} env.map_files=[{}]", "'file',".repeat(1000)));
}
