//! Input past a limit, and places that cannot be written, are refused in little memory.

#![cfg(target_os = "linux")]

mod common;

use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use common::Sandbox;

const MIB: u64 = 1 << 20;
const TRAIN: &str = "train --env cartpole --steps 100 --out run";

/// With 1 GiB of address space, a command must be refused with each of `words`.
fn refuses(sandbox: &Sandbox, args: &str, words: &[&str]) {
    let output = Command::new("sh")
        .args(["-c", r#"ulimit -v 1048576 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_rlg")])
        .args(args.split_whitespace())
        .args(["--threads", "1"])
        .current_dir(sandbox.path("."))
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "rlg {args}\n{stderr}");
    assert!(words.iter().all(|word| stderr.contains(word)), "rlg {args}\n{words:?}: {stderr}");
}

/// A file that takes no room on the disk.
fn sparse(sandbox: &Sandbox, name: &str, bytes: u64) {
    File::create(sandbox.path(name)).unwrap().set_len(bytes).unwrap();
}

/// Commands that end in a file's name, with their limits.
const READERS: [(&str, u64, &str); 9] = [
    ("train --config=", 16, "16 MiB"),
    ("rollout --env cartpole --actions=", 256, "256 MiB"),
    ("check --env cluster --set env.prices=", 256, "256 MiB"),
    ("check --env cluster --set env.durations=", 256, "256 MiB"),
    ("check --env cluster --set env.jobs=", 2 << 10, "2 GiB"),
    ("check --env grid-ieee13 --set env.gpu_curves=", 256, "256 MiB"),
    ("check --env grid-ieee13 --set env.library=", 1 << 10, "1 GiB"),
    ("powerflow ", 64, "64 MiB"),
    ("eval ", 64 << 10, "64 GiB"),
];

#[test]
fn a_file_past_its_limit_is_not_read() {
    let sandbox = Sandbox::new();
    for (command, mib, limit) in READERS {
        sparse(&sandbox, "huge", mib * MIB + 1);
        refuses(&sandbox, &format!("{command}huge"), &["huge", limit]);
    }
    sparse(&sandbox, "huge.so", (4 << 10) * MIB + 1);
    refuses(&sandbox, "list --plugin huge.so", &["huge.so", "4 GiB"]);
    sparse(&sandbox, "results.json", (8 << 10) * MIB + 1);
    refuses(&sandbox, "report . --out report", &["results.json", "8 GiB"]);
}

#[test]
fn an_endless_stream_is_refused() {
    let sandbox = Sandbox::new();
    for (command, ..) in READERS {
        let cause = match command {
            "powerflow " => "not a file",
            "eval " => "not an rlg policy",
            _ => "over the limit",
        };
        refuses(&sandbox, &format!("{command}/dev/zero"), &["/dev/zero", cause]);
    }
}

#[test]
fn a_file_within_its_limit_but_past_the_memory_is_refused() {
    let sandbox = Sandbox::new();
    sparse(&sandbox, "jobs.txt", 1500 * MIB);
    refuses(&sandbox, "check --env cluster --set env.jobs=jobs.txt", &["jobs.txt", "memory"]);
}

#[test]
fn a_grid2op_folder_is_held_to_its_limits() {
    let sandbox = Sandbox::new();
    sandbox.ok("chronics --env topology-case5 --count 1 --set env.generator.days=1 --out env");
    let check = "check --env topology --set env.data=env";
    let chronic = fs::read_dir(sandbox.path("env/chronics")).unwrap().next().unwrap().unwrap();
    let loads = format!("env/chronics/{}/load_p.csv", chronic.file_name().display());

    let mut packed = Vec::new();
    let zeros = vec![b'0'; 32 * MIB as usize];
    let mut packer = bzip2::read::BzEncoder::new(&zeros[..], bzip2::Compression::fast());
    packer.read_to_end(&mut packed).unwrap();
    let _ = fs::remove_file(sandbox.path(&loads));
    sandbox.write(&format!("{loads}.bz2"), packed.repeat(1000));
    refuses(&sandbox, check, &["load_p.csv.bz2", "128 MiB"]);

    for (file, mib) in [(&loads[..], 128), ("env/grid.json", 32), ("env/config.py", 4)] {
        let original = fs::read(sandbox.path(file)).unwrap_or_default();
        sparse(&sandbox, file, mib * MIB + 1);
        refuses(&sandbox, check, &[file, &format!("{mib} MiB")]);
        sandbox.write(file, original);
    }
}

#[test]
fn deep_nesting_is_refused() {
    let sandbox = Sandbox::new();
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    sandbox.write("deep.toml", format!("seed = {}", nested(100_000)));
    refuses(&sandbox, "train --config deep.toml", &["deep.toml"]);
    sandbox.write("deep.toml", format!("{}b = 1", "a.".repeat(100_000)));
    refuses(&sandbox, "train --config deep.toml", &["deep.toml"]);
    refuses(
        &sandbox,
        &format!("{TRAIN} --algo ppo --set algo.hidden={}", nested(30_000)),
        &["algo.hidden"],
    );
    refuses(
        &sandbox,
        &format!("{TRAIN} --algo ppo --set algo.{}b=1", "a.".repeat(30_000)),
        &["algo.a"],
    );
    sandbox.write("deep.json", nested(100_000));
    refuses(&sandbox, "check --env cluster --set env.prices=deep.json", &["deep.json"]);
    refuses(&sandbox, "rollout --env cartpole --actions deep.json", &["deep.json"]);
    for depth in 0..40 {
        sandbox.write(&format!("{depth}.dss"), format!("redirect {}.dss", depth + 1));
    }
    refuses(&sandbox, "powerflow 0.dss", &["32"]);
}

#[test]
fn networks_and_buffers_are_refused_before_they_are_made() {
    let sandbox = Sandbox::new();
    for (algo, settings, key) in [
        ("ppo", "algo.hidden=[100000]", "algo.hidden"),
        ("ppo", "algo.hidden=[4096,4096,4096,4096,4096]", "algo.hidden"),
        ("ppo", "algo.n_envs=1000000", "algo.n_envs"),
        ("ppo", "algo.n_envs=64 --set algo.n_steps=1000000", "algo.n_steps"),
        ("dqn", "algo.buffer_size=100000000000", "algo.buffer_size"),
        // These are within the limits, but not within the memory.
        ("sac-discrete", "algo.buffer_size=200000000", "algo.buffer_size"),
        ("ppo", "algo.n_envs=32 --set algo.n_steps=1000000", "algo.n_steps"),
    ] {
        refuses(&sandbox, &format!("{TRAIN} --algo {algo} --set {settings}"), &[key]);
        assert!(!sandbox.path("run").exists(), "{settings}");
    }
}

#[test]
fn a_read_only_folder_is_named_in_one_line() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{TRAIN} --algo dqn"));
    let here = sandbox.path(".");
    // The superuser may write anywhere, so it hands the binary to a user who may not.
    let is_root = here.metadata().unwrap().uid() == 0;
    let copied = Command::new("cp").arg(env!("CARGO_BIN_EXE_rlg")).arg(&here).status();
    assert!(copied.unwrap().success());
    let set_modes = |mode| {
        for folder in [".", "run"] {
            fs::set_permissions(sandbox.path(folder), Permissions::from_mode(mode)).unwrap();
        }
    };
    let rlg = |args: &str| {
        let mut command = Command::new(sandbox.path("rlg"));
        if is_root {
            command.uid(65534);
        }
        let output = command.args(args.split(' ')).arg("-q").current_dir(&here).output().unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    };
    set_modes(0o555);
    for args in [
        "train --env cartpole --algo ppo",
        "train --resume run --steps 200",
        "bench --env cartpole --algo ppo",
        "sweep --env cartpole --algo ppo --vary algo.gamma=0.9,0.99",
        "export run",
        "scenarios build --env grid-ieee13 --candidates 2 --out library",
        "chronics --env topology-case5 --count 1 --out chronics",
        "plugin new room --kind env",
    ] {
        let (status, stderr) = rlg(args);
        assert_eq!((status, stderr.lines().count()), (Some(1), 1), "{args}: {stderr}");
        assert!(stderr.contains("Permission denied"), "{args}: {stderr}");
    }
    assert_eq!(rlg("eval run --episodes 2"), (Some(0), String::new()));
    set_modes(0o755);
}
