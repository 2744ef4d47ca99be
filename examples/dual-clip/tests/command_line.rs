//! A variant from outside rlg's crates gets the whole command line.

use std::path::Path;
use std::process::Command;

use rlgrid::serde_json::{Value, from_slice};

/// Constant rates, so that a run can be extended and still match an unbroken one.
const TRAIN: &str = "--env cartpole --threads 1 --set algo.learning_rate=0.003 \
    --set algo.clip_range=0.2 --validate-every never";

fn json(folder: impl AsRef<Path>, arguments: &str) -> Value {
    let mut command = Command::new(env!("CARGO_BIN_EXE_dual-clip"));
    command.args(arguments.split_whitespace()).arg("--json").current_dir(folder);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
    from_slice(&output.stdout).unwrap()
}

#[test]
fn it_is_ppo_with_its_presets_until_the_second_clip_bites() {
    let folder = tempfile::tempdir().unwrap();
    let train = |with| json(&folder, &format!("train {TRAIN} --steps 1024 {with}"));
    let ppo = &train("--algo ppo")["weights_sha256"];
    assert_eq!(&train("--algo dual-clip --set algo.dual_clip=1000")["weights_sha256"], ppo);
    assert_ne!(&train("--algo dual-clip --set algo.dual_clip=1.1")["weights_sha256"], ppo);
}

#[test]
fn it_resumes_exactly_and_exports() {
    let folder = tempfile::tempdir().unwrap();
    let train = format!("train {TRAIN} --algo dual-clip --set algo.dual_clip=1.1");
    let unbroken = json(&folder, &format!("{train} --steps 1024 --out unbroken"));
    json(&folder, &format!("{train} --steps 512 --out run"));
    let resumed = json(&folder, "train --resume run --steps 1024");
    assert_eq!(resumed["weights_sha256"], unbroken["weights_sha256"]);
    assert_eq!(json(&folder, "export run")["onnx"], "run/policy.onnx");
}

#[test]
fn it_learns_in_a_bench() {
    let folder = tempfile::tempdir().unwrap();
    let bench = "bench --env cartpole --algo dual-clip --steps 10k --seeds 1 --episodes 5";
    let results = &json(&folder, bench)["results"];
    let row = results.as_array().unwrap().iter().find(|row| row["policy"] == "dual-clip").unwrap();
    // Acting at random scores about 22.
    assert!(row["metrics"]["return"]["mean"].as_f64().unwrap() > 100.0, "{row}");
}
