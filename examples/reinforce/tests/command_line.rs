//! An algorithm from outside rlg's crates gets the whole command line.

use std::path::Path;
use std::process::Command;

use rlgrid::serde_json::{Value, from_slice};

const TRAIN: &str = "--env cartpole --algo reinforce --set algo.n_envs=16 --set algo.n_steps=64";

fn json(folder: impl AsRef<Path>, arguments: &str) -> Value {
    let mut command = Command::new(env!("CARGO_BIN_EXE_reinforce"));
    command.args(arguments.split_whitespace()).arg("--json").current_dir(folder);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
    from_slice(&output.stdout).unwrap()
}

#[test]
fn it_is_listed_and_described() {
    assert!(json(".", "list")["algorithms"].as_array().unwrap().contains(&"reinforce".into()));
    assert!(json(".", "describe reinforce").to_string().contains("Adam's step size"));
}

#[test]
fn it_learns() {
    let folder = tempfile::tempdir().unwrap();
    json(&folder, &format!("train {TRAIN} --steps 20k --out run"));
    let report = json(&folder, "eval run --episodes 5");
    // Acting at random scores about 22.
    let score = report["results"][0]["metrics"]["return"]["mean"].as_f64().unwrap();
    assert!(score > 80.0, "{score}");
}

#[test]
fn it_resumes_exactly() {
    let folder = tempfile::tempdir().unwrap();
    let unbroken = json(&folder, &format!("train {TRAIN} --steps 2048 --out unbroken"));
    json(&folder, &format!("train {TRAIN} --steps 1024 --out run"));
    let resumed = json(&folder, "train --resume run --steps 2048");
    assert_eq!(resumed["weights_sha256"], unbroken["weights_sha256"]);
}
