//! Files that version 1 of each format wrote. They are never written again: a change that breaks
//! these tests needs a migration.

mod common;

use std::process::Command;

use common::Sandbox;
use serde_json::Value;

fn stored() -> Sandbox {
    let sandbox = Sandbox::new();
    let data = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/v1/.");
    assert!(
        Command::new("cp").args(["-R", data]).arg(sandbox.path(".")).status().unwrap().success()
    );
    sandbox
}

#[test]
fn runs_play_export_and_resume() {
    let sandbox = stored();
    for name in ["grid", "cluster", "topology", "pendulum"] {
        let run = format!("runs/{name}");
        let status: Value =
            serde_json::from_str(&sandbox.read(&format!("{run}/status.json"))).unwrap();
        let finished = sandbox.json(&format!("train --resume {run}"));
        assert_eq!(finished["weights_sha256"], status["weights_sha256"], "{name}");

        let play = |file| sandbox.lines(&format!("rollout --policy {run}/{file} --steps 3"));
        assert_eq!(play("policy.safetensors"), play("checkpoints/000000000032.safetensors"));
        sandbox.ok(&format!("export {run}"));

        let resumed = sandbox.json(&format!("train --resume {run} --steps 64"));
        assert_eq!(resumed["steps"], 64, "{name}");
        assert_ne!(resumed["weights_sha256"], status["weights_sha256"], "{name}");
        assert_eq!(
            sandbox.json(&format!("train --config {run}/config.toml --steps 32"))["steps"],
            32
        );
    }
}

#[test]
fn a_bench_reports_and_grows() {
    let sandbox = stored();
    let earlier = sandbox.json("report bench");
    assert_eq!(earlier["results"][1]["policy"], "ppo");
    let bench = "bench --config bench/cartpole/ppo/seed-0/config.toml --episodes 2 --out bench";
    assert_eq!(sandbox.json(&format!("{bench} --seeds 1"))["results"], earlier["results"]);
    assert_eq!(sandbox.json(&format!("{bench} --seeds 2"))["results"][1]["seeds"][1], 1);
}

#[test]
fn a_sweep_keeps_its_ranking() {
    let sandbox = stored();
    let (status, report) = (sandbox.json("sweep sweep --status"), sandbox.json("report sweep"));
    assert_eq!(status["counts"]["finished"], 2);
    assert_eq!(status["ranking"], report["ranking"]);
    assert_eq!(sandbox.json("sweep sweep")["ranking"], report["ranking"]);
}
