//! No mistyped command and no signal costs a run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use crate::*;

fn contents(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match path.is_dir() {
        true => contents(&path),
        false => BTreeMap::from([(path.clone(), std::fs::read(path).unwrap())]),
    };
    entries.flat_map(read).collect()
}

/// Starts a command, and returns once the env has begun to stall in it.
fn stalled(sandbox: &Sandbox, args: &str) -> Child {
    sandbox.write("stall", "");
    let _ = std::fs::remove_file(sandbox.path("stalled"));
    let mut child = sandbox.command(args).stdout(Stdio::null()).spawn().unwrap();
    while !sandbox.path("stalled").exists() {
        assert!(child.try_wait().unwrap().is_none(), "rlg {args} ended");
        std::thread::sleep(Duration::from_millis(2));
    }
    child
}

/// The command must end as an interrupted one, although its env would stall for half an hour.
fn interrupt(sandbox: &Sandbox, mut child: Child) {
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    let sent = Instant::now();
    while child.try_wait().unwrap().is_none() && sent.elapsed().as_secs() < 120 {
        std::thread::sleep(Duration::from_millis(5));
    }
    let _ = child.kill();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    std::fs::remove_file(sandbox.path("stall")).unwrap();
}

#[test]
fn resuming_a_finished_run_changes_no_file() {
    let sandbox = Sandbox::new();
    let trained = sandbox
        .json(&format!("train --env cartpole {PPO} --steps 300 --validate-every 200 --out run"));
    let before = contents(&sandbox.path("run"));
    assert_eq!(sandbox.json("train --resume run"), trained);
    assert_eq!(sandbox.json("train --resume run --steps 60"), trained);
    assert!(contents(&sandbox.path("run")) == before);

    std::fs::remove_dir_all(sandbox.path("run/checkpoints")).unwrap();
    let before = contents(&sandbox.path("run"));
    for more in ["", "--steps 60", "--steps 600"] {
        sandbox.refuses(&format!("train --resume run {more}"), &["no checkpoint", "--init-from"]);
    }
    assert!(contents(&sandbox.path("run")) == before);
}

#[test]
fn a_status_of_a_later_version_is_refused() {
    let sandbox = Sandbox::new();
    sandbox
        .ok(&format!("bench --env cartpole {PPO} --steps 60 --seeds 1 --episodes 1 --out bench"));
    let run = "bench/cartpole/ppo/seed-0";
    let status = format!("{run}/status.json");
    sandbox.write(&status, sandbox.read(&status).replace("\"version\": 1", "\"version\": 2"));
    for command in [
        &format!("train --resume {run}"),
        &format!("eval {run}"),
        &format!("report {run}"),
        "bench bench",
    ] {
        sandbox.refuses(command, &["status.json", "version 2"]);
    }
}

#[test]
fn a_second_bench_or_sweep_is_kept_out_and_an_evaluation_can_be_interrupted() {
    let sandbox = tape();
    for (study, mode) in
        [("bench --baselines --out bench", 4), ("sweep --vary algo.gamma=0.9,0.99 --out sweep", 3)]
    {
        let command = format!("{study} {TAPE} {PPO} --steps 60 --seeds 1 --set env.mode={mode}");
        let first = stalled(&sandbox, &command);
        let second = sandbox.command(&command).output().unwrap();
        interrupt(&sandbox, first);
        assert_eq!(second.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&second.stderr).contains("another process"));
        sandbox.ok(&command);
    }
}

#[test]
fn a_validation_that_is_interrupted_is_made_up_for() {
    let sandbox = tape();
    // The first is under way when the signal comes, and so is the one that closes a run.
    for (every, run) in [(120, "early"), (1000, "late")] {
        let train =
            format!("train {TAPE} {PPO} --steps 300 --validate-every {every} --set env.mode=3");
        let whole = sandbox.json(&format!("{train} --out whole-{run}"));
        interrupt(&sandbox, stalled(&sandbox, &format!("{train} --out {run}")));
        assert!(sandbox.read(&format!("{run}/status.json")).contains("interrupted"));
        let resumed = sandbox.json(&format!("train --plugin tape.so --resume {run}"));
        assert_eq!(resumed["weights_sha256"], whole["weights_sha256"]);
        for log in ["validation.csv", "episodes.csv"] {
            assert_eq!(
                sandbox.read(&format!("{run}/{log}")),
                sandbox.read(&format!("whole-{run}/{log}"))
            );
        }
    }
}

#[test]
fn an_env_that_waits_for_ever_can_be_interrupted() {
    let sandbox = tape();
    interrupt(
        &sandbox,
        stalled(&sandbox, &format!("train {TAPE} {PPO} --set env.mode=2 --out run")),
    );
}

#[test]
fn a_resume_that_has_lost_an_observers_state_says_so() {
    let sandbox = tape();
    let resume = |more: &str, run: &str| {
        sandbox.ok(&format!("train {TAPE} {PPO} {more} --steps 60 --out {run}"));
        sandbox.exits(0, &format!("train --plugin tape.so --resume {run} --steps 120")).1
    };
    assert!(!resume("--reward wage", "stateless").contains("not exact"));
    assert!(resume("--obs counter", "forgetful").contains("not exact"));
    sandbox.ok("eval forgetful --plugin tape.so --out tested");
    assert_every_form_says(&sandbox, "tested", "differs from an unbroken run");
}

#[test]
fn a_picture_overwrites_only_a_picture() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "mine");
    sandbox.refuses(
        "rollout --env topology-case5 --policy do-nothing --steps 1 --render notes.txt",
        &["notes.txt"],
    );
    assert_eq!(sandbox.read("notes.txt"), "mine");
}
