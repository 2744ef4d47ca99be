//! The sizes of files and streams, nesting, and folders that cannot be written.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use crate::common::Sandbox;
use crate::{MIB, TRAIN, sparse};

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
    let sandbox = Sandbox::with_memory(1024);
    for (command, mib, limit) in READERS {
        sparse(&sandbox, "huge", mib * MIB + 1);
        sandbox.refuses(&format!("{command}huge"), &["huge", limit]);
    }
    sparse(&sandbox, "huge.so", (4 << 10) * MIB + 1);
    sandbox.refuses("list --plugin huge.so", &["huge.so", "4 GiB"]);
    sparse(&sandbox, "results.json", (8 << 10) * MIB + 1);
    sandbox.refuses("report . --out report", &["results.json", "8 GiB"]);
}

#[test]
fn an_endless_stream_is_refused() {
    let sandbox = Sandbox::with_memory(1024);
    for (command, ..) in READERS {
        let cause = match command {
            "powerflow " => "not a file",
            "eval " => "not an rlg policy",
            _ => "over the limit",
        };
        sandbox.refuses(&format!("{command}/dev/zero"), &["/dev/zero", cause]);
    }
}

#[test]
fn a_file_within_its_limit_but_past_the_memory_is_refused() {
    let sandbox = Sandbox::with_memory(1024);
    sparse(&sandbox, "jobs.txt", 1500 * MIB);
    sandbox.refuses("check --env cluster --set env.jobs=jobs.txt", &["jobs.txt", "memory"]);
    sparse(&sandbox, "results.json", (8 << 10) * MIB);
    sandbox.refuses("report . --out report", &["results.json", "memory"]);
    sandbox.write("policy", b"\x02\0\0\0\0\0\0\0{}");
    sparse(&sandbox, "policy", (64 << 10) * MIB);
    sandbox.refuses("eval policy", &["policy", "memory"]);
}

#[test]
fn a_grid2op_folder_is_held_to_its_limits() {
    let sandbox = Sandbox::with_memory(1024);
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
    sandbox.refuses(check, &["load_p.csv.bz2", "128 MiB"]);

    for (file, mib) in [(&loads[..], 128), ("env/grid.json", 32), ("env/config.py", 4)] {
        let original = fs::read(sandbox.path(file)).unwrap_or_default();
        sparse(&sandbox, file, mib * MIB + 1);
        sandbox.refuses(check, &[file, &format!("{mib} MiB")]);
        sandbox.write(file, original);
    }
}

#[test]
fn deep_nesting_is_refused() {
    let sandbox = Sandbox::with_memory(1024);
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    sandbox.write("deep.toml", format!("seed = {}", nested(100_000)));
    sandbox.refuses("train --config deep.toml", &["deep.toml"]);
    sandbox.write("deep.toml", format!("{}b = 1", "a.".repeat(100_000)));
    sandbox.refuses("train --config deep.toml", &["deep.toml"]);
    sandbox.refuses(
        &format!("{TRAIN} --algo ppo --set algo.hidden={}", nested(30_000)),
        &["algo.hidden"],
    );
    sandbox
        .refuses(&format!("{TRAIN} --algo ppo --set algo.{}b=1", "a.".repeat(30_000)), &["algo.a"]);
    sandbox.write("deep.json", nested(100_000));
    sandbox.refuses("check --env cluster --set env.prices=deep.json", &["deep.json"]);
    sandbox.refuses("rollout --env cartpole --actions deep.json", &["deep.json"]);
    for depth in 0..40 {
        sandbox.write(&format!("{depth}.dss"), format!("redirect {}.dss", depth + 1));
    }
    sandbox.refuses("powerflow 0.dss", &["32"]);
}

#[test]
#[ignore = "slow"]
fn at_the_limit_of_a_configuration_file() {
    let sandbox = Sandbox::with_memory(4096);
    let start = "env = 'cartpole'\nalgo = 'dqn'\nsteps = 10\n";
    sandbox.write("run.toml", start.to_owned() + &"#".repeat(16 * MIB as usize - start.len()));
    sandbox.ok("train --config run.toml");
    // Short values take the most memory for their bytes.
    let values = "0,".repeat(8 * MIB as usize - start.len());
    sandbox.write("run.toml", format!("{start}unknown = [{values}]"));
    sandbox.refuses("train --config run.toml", &["unknown"]);
}

#[test]
#[ignore = "slow"]
fn at_the_limit_of_a_file_of_actions_and_of_a_pipe() {
    let sandbox = Sandbox::with_memory(1024);
    // So many lines would not fit if they were all kept.
    sandbox.write("actions", "1      \n".repeat(32 * MIB as usize));
    let steps = sandbox.lines("rollout --env cartpole --actions actions");
    assert_eq!(steps.last().unwrap()["terminated"], true);

    let mut rollout = sandbox.command("rollout --env cartpole --actions /dev/stdin");
    let mut child = rollout.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let padded = format!("{:127}\n", "1").repeat(2 * MIB as usize);
    child.stdin.take().unwrap().write_all(padded.as_bytes()).unwrap();
    let printed = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(printed.lines().count(), steps.len());
}

#[test]
#[ignore = "slow"]
fn at_the_limit_of_a_study_s_results() {
    let sandbox = Sandbox::with_memory(9 << 10);
    sandbox.ok("eval --env cartpole --policy random --episodes 2 --out study");
    let file = File::options().append(true).open(sandbox.path("study/results.json")).unwrap();
    let mut blanks = io::repeat(b' ').take((8 << 10) * MIB - file.metadata().unwrap().len());
    io::copy(&mut blanks, &mut BufWriter::with_capacity(MIB as usize, file)).unwrap();
    sandbox.ok("report study --out report");
    assert_eq!(sandbox.read("report/results.csv"), sandbox.read("study/results.csv"));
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
