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

/// The run opens, plays and goes on to `steps`, all of which must change its weights.
fn assert_resumes(sandbox: &Sandbox, run: &str, steps: u64) -> Value {
    let status: Value = serde_json::from_str(&sandbox.read(&format!("{run}/status.json"))).unwrap();
    let finished = sandbox.json(&format!("train --resume {run}"));
    assert_eq!(finished["weights_sha256"], status["weights_sha256"], "{run}");
    assert_eq!(sandbox.lines(&format!("rollout --policy {run} --steps 2")).len(), 3, "{run}");
    let resumed = sandbox.json(&format!("train --resume {run} --steps {steps}"));
    assert_ne!(resumed["weights_sha256"], status["weights_sha256"], "{run}");
    resumed
}

#[test]
fn a_team_and_runs_with_a_lag_resume() {
    let sandbox = stored();
    assert_eq!(assert_resumes(&sandbox, "runs/team", 64)["steps"], 128);
    sandbox.ok("export runs/team/agents/0-upstream");
    for (run, steps) in [("runs/lag-ppo", 64), ("runs/lag-dqn", 600)] {
        assert_eq!(assert_resumes(&sandbox, run, steps)["steps"], steps);
        sandbox.ok(&format!("export {run}"));
    }
}

#[test]
#[cfg(feature = "flex")]
fn smaac_resumes() {
    assert_eq!(assert_resumes(&stored(), "runs/smaac", 128)["steps"], 128);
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
