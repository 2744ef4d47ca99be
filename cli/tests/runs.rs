//! Runs that are stopped, killed, damaged and resumed, through the real binary.

#![cfg(unix)]

mod common;

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use common::Sandbox;

/// Small learners whose schedules, normalisers, replay and target networks all hold state.
const LEARNERS: [&str; 3] = [
    "--algo ppo --set algo.n_steps=64 --set algo.batch_size=64 --set algo.n_epochs=2 --set algo.learning_rate=lin_0.001",
    "--algo dqn --set algo.learning_starts=200 --set algo.buffer_size=3000 --set algo.train_freq=4 --set algo.gradient_steps=1 --set algo.batch_size=16",
    "--algo sac-discrete --set algo.learning_starts=200 --set algo.buffer_size=3000 --set algo.train_freq=8 --set algo.gradient_steps=1 --set algo.batch_size=16",
];
const SMALL: &str = "train --env cartpole --threads 1 --set algo.n_envs=2 --set algo.hidden=[16] --set algo.norm_obs=true --set algo.norm_reward=true --set validation_episodes=2";
/// A PPO with no schedule, so that its length changes nothing but where it ends.
const STEADY: &str = "--algo ppo --set algo.n_steps=64 --set algo.batch_size=64 --set algo.n_epochs=2 --set algo.learning_rate=0.001 --set algo.clip_range=0.2";

fn checkpoints(sandbox: &Sandbox, run: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(sandbox.path(run).join("checkpoints")).into_iter().flatten();
    let mut found: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    found.retain(|path| path.extension().unwrap() == "safetensors");
    found.sort();
    found
}

/// Starts a command, and returns once it has written a checkpoint of its own.
fn start(sandbox: &Sandbox, args: &str, run: &str) -> Child {
    let before = checkpoints(sandbox, run).pop();
    let mut child =
        sandbox.command(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let started = Instant::now();
    while checkpoints(sandbox, run).pop() == before {
        let running = child.try_wait().unwrap().is_none() && started.elapsed().as_secs() < 120;
        assert!(
            running || checkpoints(sandbox, run).pop() != before,
            "no checkpoint from rlg {args}"
        );
        std::thread::sleep(Duration::from_millis(1));
    }
    child
}

fn signal(mut child: Child, name: &str) -> Option<i32> {
    Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status().unwrap();
    child.wait().unwrap().code()
}

/// A log's rows, without the columns that read the clock.
fn rows(sandbox: &Sandbox, file: &str) -> Vec<Vec<(String, String)>> {
    let mut reader = csv::Reader::from_path(sandbox.path(file)).unwrap();
    let header = reader.headers().unwrap().clone();
    let cells = |record: csv::StringRecord| {
        let named =
            header.iter().zip(&record).map(|(name, cell)| (name.to_owned(), cell.to_owned()));
        named.filter(|(name, _)| name != "time/fps" && name != "time/time_elapsed").collect()
    };
    reader.records().map(|record| cells(record.unwrap())).collect()
}

fn column(sandbox: &Sandbox, file: &str, name: &str) -> Vec<f64> {
    let cell = |row: Vec<(String, String)>| {
        row.into_iter().find(|cell| cell.0 == name).unwrap().1.parse().unwrap()
    };
    rows(sandbox, file).into_iter().map(cell).collect()
}

fn assert_same_logs(sandbox: &Sandbox, first: &str, second: &str) {
    for log in ["episodes.csv", "progress.csv", "validation.csv"] {
        let expected = rows(sandbox, &format!("{first}/{log}"));
        assert!(!expected.is_empty());
        assert!(expected == rows(sandbox, &format!("{second}/{log}")), "{log} differs");
    }
}

#[test]
fn a_run_killed_or_interrupted_at_any_moment_ends_as_an_unbroken_one() {
    let mut delays = (0..).map(|at| Duration::from_micros(at * 4937 % 8000));
    for learner in LEARNERS {
        let sandbox = Sandbox::new();
        let train = format!("{SMALL} {learner} --steps 40k --validate-every 3k");
        let unbroken = sandbox.json(&format!("{train} --out whole"));

        let mut command = format!("{train} --out broken --checkpoint-every 2500");
        for name in ["KILL", "INT", "KILL"] {
            let child = start(&sandbox, &command, "broken");
            std::thread::sleep(delays.next().unwrap());
            signal(child, name);
            command = "train --resume broken".to_owned();
            if sandbox.read("broken/status.json").contains("finished")
                || checkpoints(&sandbox, "broken").pop().unwrap().file_name()
                    == checkpoints(&sandbox, "whole").pop().unwrap().file_name()
            {
                break;
            }
        }
        let resumed = sandbox.json(&command);
        assert_eq!(resumed["weights_sha256"], unbroken["weights_sha256"], "{learner}");
        assert_same_logs(&sandbox, "whole", "broken");
        assert_eq!(
            sandbox.json("eval whole --episodes 3"),
            sandbox.json("eval broken --episodes 3")
        );
    }
}

#[test]
fn an_extended_run_equals_one_that_never_stopped() {
    let sandbox = Sandbox::new();
    let train = format!("{SMALL} {STEADY} --validate-every 1500");
    let whole = sandbox.json(&format!("{train} --steps 5000 --out whole"));
    sandbox.ok(&format!("{train} --steps 2500 --out halves"));
    assert_eq!(
        sandbox.json("train --resume halves --steps 5000")["weights_sha256"],
        whole["weights_sha256"]
    );
    assert_same_logs(&sandbox, "whole", "halves");
}

#[test]
fn a_schedule_follows_the_global_step_and_stretches_with_the_budget() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{SMALL} {} --steps 512 --set log_every=1 --out run", LEARNERS[0]));
    sandbox.ok("train --resume run --steps 1024");
    let rates = column(&sandbox, "run/progress.csv", "train/learning_rate");
    let shares = [0.75, 0.5, 0.25, 0.0, 0.375, 0.25, 0.125, 0.0];
    assert_eq!(rates.len(), shares.len());
    assert!(
        rates.iter().zip(shares).all(|(rate, share)| (rate - 0.001 * share).abs() < 1e-9),
        "{rates:?}"
    );
}

#[test]
fn the_thread_count_changes_no_bit_and_the_seed_does() {
    let sandbox = Sandbox::new();
    for learner in LEARNERS {
        let train = format!(
            "train --env cartpole {learner} --steps 2000 --set algo.n_envs=4 --set algo.hidden=[64,64]"
        );
        let hash = |more: &str| sandbox.json(&format!("{train} {more}"))["weights_sha256"].clone();
        assert_eq!(hash("--threads 1"), hash("--threads 2"));
        assert_ne!(hash("--threads 1"), hash("--threads 1 --seed 1"));
    }
}

#[test]
fn a_fresh_process_reproduces_the_best_validation_score() {
    for learner in LEARNERS {
        let sandbox = Sandbox::new();
        sandbox.ok(&format!("{SMALL} {learner} --steps 4000 --validate-every 1000 --out run"));
        let logged = column(&sandbox, "run/validation.csv", "return");
        let score = |path: &str| {
            let results = sandbox.json(&format!("eval {path} --split validation --episodes 2"));
            results["results"][0]["metrics"]["return"]["mean"].as_f64().unwrap()
        };
        assert_eq!(score("run"), logged.iter().copied().fold(f64::MIN, f64::max));
        assert_eq!(score("run/policy.safetensors"), *logged.last().unwrap());
        assert_eq!(
            score(checkpoints(&sandbox, "run").pop().unwrap().to_str().unwrap()),
            *logged.last().unwrap()
        );
    }
}

#[test]
fn an_endless_run_saves_on_a_signal_and_keeps_others_out() {
    let sandbox = Sandbox::new();
    let mut command =
        format!("{SMALL} {STEADY} --steps endless --checkpoint-every 0.05s --out run");
    for name in ["INT", "TERM"] {
        let child = start(&sandbox, &command, "run");
        let second = sandbox.command("train --resume run --steps 1").output().unwrap();
        assert_eq!(signal(child, name), Some(130));
        assert_eq!(second.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&second.stderr).contains("another process"));
        let status: serde_json::Value =
            serde_json::from_str(&sandbox.read("run/status.json")).unwrap();
        let last = format!("{:012}.safetensors", status["steps"].as_u64().unwrap());
        assert_eq!(status["state"], "interrupted");
        assert!(checkpoints(&sandbox, "run").pop().unwrap().ends_with(last));
        command = "train --resume run".to_owned();
    }
    sandbox.refuses(
        &format!("{SMALL} {} --steps endless --out other", LEARNERS[0]),
        &["learning_rate"],
    );
    assert!(!sandbox.path("other").exists());
}

#[test]
fn resume_falls_back_past_a_damaged_checkpoint_and_says_so() {
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| *bytes.last_mut().unwrap() ^= 1,
        Vec::clear,
    ];
    for (learner, damage) in LEARNERS.into_iter().zip(damages) {
        let sandbox = Sandbox::new();
        let whole = sandbox
            .json(&format!("{SMALL} {learner} --steps 6000 --checkpoint-every 1000 --out run"));
        let kept = checkpoints(&sandbox, "run");
        assert_eq!(kept.len(), 3);
        let mut bytes = std::fs::read(&kept[2]).unwrap();
        damage(&mut bytes);
        std::fs::write(&kept[2], bytes).unwrap();
        let (stdout, stderr) = sandbox.exits(0, "train --resume run --json");
        assert!(
            stderr.contains("falling back to")
                && stderr.contains(kept[1].file_name().unwrap().to_str().unwrap())
        );
        assert!(stdout.contains(whole["weights_sha256"].as_str().unwrap()));
        assert_eq!(checkpoints(&sandbox, "run"), kept);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_loses_no_checkpoint() {
    let sandbox = Sandbox::new();
    let whole = sandbox.json(&format!("{SMALL} {STEADY} --steps 2560 --out whole"));
    sandbox.ok(&format!("{SMALL} {STEADY} --steps 1280 --set keep_checkpoints=1 --out run"));
    let kept = checkpoints(&sandbox, "run");
    let next = sandbox.path("run/checkpoints/000000002560.safetensors.partial");
    std::os::unix::fs::symlink("/dev/full", next).unwrap();
    let (_, stderr) = sandbox.exits(1, "train --resume run --steps 2560");
    assert!(stderr.contains("cannot write") && stderr.contains("No space left"), "{stderr}");
    assert_eq!(checkpoints(&sandbox, "run"), kept);
    assert_eq!(sandbox.json("train --resume run")["weights_sha256"], whole["weights_sha256"]);
}

#[test]
fn a_branch_continues_a_checkpoint_and_leaves_its_run_alone() {
    let sandbox = Sandbox::new();
    let whole =
        sandbox.json(&format!("{SMALL} {STEADY} --steps 2560 --checkpoint-every 1280 --out run"));
    let before = sandbox.read("run/episodes.csv");
    let branch = "train --resume run/checkpoints/000000001280.safetensors";
    assert_eq!(
        sandbox.json(&format!("{branch} --out same"))["weights_sha256"],
        whole["weights_sha256"]
    );
    let slower = sandbox.json(&format!("{branch} --out slower --set algo.learning_rate=1e-4"));
    assert_ne!(slower["weights_sha256"], whole["weights_sha256"]);
    assert_eq!(sandbox.read("run/episodes.csv"), before);
    sandbox.refuses(branch, &["--out"]);
    assert!(sandbox.exits(0, "train --resume run --out spent").1.contains("`--steps` above 2560"));
    sandbox.refuses(&format!("{branch} --out wider --set algo.hidden=[32]"), &["shape"]);
    sandbox.refuses(
        "train --resume run --set algo.learning_rate=1e-4",
        &["algo.learning_rate", "branch"],
    );
    sandbox.refuses("train --resume run --set algo.target_kl=0.01", &["algo.target_kl"]);
    sandbox.refuses(&format!("{SMALL} {STEADY} --out run"), &["already holds a run"]);
}

#[test]
fn a_warm_start_begins_where_the_policy_ended() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{SMALL} {STEADY} --steps 20k --out source"));
    sandbox.ok(&format!("{SMALL} {STEADY} --steps 1280 --seed 1 --out cold"));
    sandbox.ok(&format!("{SMALL} {STEADY} --steps 1280 --seed 1 --out warm --init-from source"));
    let episodes = |run: &str| rows(&sandbox, &format!("{run}/episodes.csv")).len();
    assert!(2 * episodes("warm") < episodes("cold"), "a trained policy balances for longer");
    sandbox.refuses(
        "train --env acrobot --algo ppo --init-from source",
        &["source", "Box(4)", "Box(6)"],
    );
    sandbox.refuses("train --env cartpole --algo dqn --init-from source", &["`ppo`"]);
}

#[test]
fn cut_foreign_and_newer_files_each_get_their_own_message() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{SMALL} {STEADY} --steps 128 --out run"));
    let sound = std::fs::read(&checkpoints(&sandbox, "run")[0]).unwrap();
    let edited = |from: &str, to: &str| {
        let at = sound.windows(from.len()).position(|window| window == from.as_bytes()).unwrap();
        [&sound[..at], to.as_bytes(), &sound[at + from.len()..]].concat()
    };
    for (bytes, cause) in [
        (sound[..sound.len() - 1].to_vec(), "cut short"),
        (b"PK\x03\x04 a zip, such as a pickled model".to_vec(), "not an rlg policy"),
        ([&2u64.to_le_bytes()[..], b"{}"].concat(), "a safetensors file, but not"),
        (edited(r#"{\"version\":1"#, r#"{\"version\":7"#), "format version 7"),
        (edited("cartpole", "cartpolf"), "checksum"),
    ] {
        sandbox.write("bad.safetensors", bytes);
        sandbox.refuses("eval bad.safetensors", &["bad.safetensors", cause]);
        sandbox.refuses("train --resume bad.safetensors --out new", &["bad.safetensors", cause]);
    }
    sandbox.refuses("train --resume run/policy.safetensors --out new", &["--init-from"]);
}
