//! The example learns through the command line, and its policy stays on Burn.

use std::process::Command;

use rlgrid::serde_json::{Value, from_slice};

#[test]
fn ppo_learns_with_the_residual_network() {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_custom-network"));
        command.args(arguments.split_whitespace()).current_dir(&folder).output().unwrap()
    };
    let trained =
        run("train --env probe-value --algo ppo --backend flex --set algo.module=residual \
        --set algo.hidden=[16] --set algo.n_steps=256 --set algo.learning_rate=0.001 \
        --steps 2048 --out run");
    assert!(trained.status.success(), "{}", String::from_utf8_lossy(&trained.stderr));

    let report: Value = from_slice(&run("eval run --episodes 30 --json").stdout).unwrap();
    // Acting at random scores 0, and always matching the cue 1.
    let score = report["results"][0]["metrics"]["return"]["mean"].as_f64().unwrap();
    assert_eq!(score, 1.0);

    let refused = run("eval run --backend fused");
    assert_eq!(refused.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("needs a Burn backend"));
}
