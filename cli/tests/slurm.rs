//! Sweeps on a mock of Slurm that times out, refuses and has several clusters. `.ci/slurm` tries the
//! real one.

#![cfg(unix)]

mod common;

use std::process::{Child, Command, Output, Stdio};

use common::Sandbox;
use serde_json::{Value, json};

const SWEEP: &str = "sweep --env cartpole --algo ppo --steps 64 --episodes 1 --out s \
    --set algo.n_steps=32 --set algo.n_envs=1 --set algo.batch_size=32 --set algo.n_epochs=1 \
    --set algo.hidden=[8] --vary algo.gamma=0.9,0.99 --seeds 3";

struct Site(Sandbox);

impl Site {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("queue", "");
        sandbox.write("calls", "");
        let mock = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/mock-slurm");
        std::fs::create_dir(sandbox.path("bin")).unwrap();
        for program in ["sbatch", "squeue", "scontrol", "sacct"] {
            std::os::unix::fs::symlink(mock, sandbox.path("bin").join(program)).unwrap();
        }
        Self(sandbox)
    }

    /// `rlg`, after any `NAME=VALUE` words for its environment.
    fn run(&self, line: &str) -> Output {
        let (variables, args) = line.split_at(line.find("sweep").unwrap());
        let path = format!("{}:{}", self.0.path("bin").display(), std::env::var("PATH").unwrap());
        let variables = variables.split_whitespace().map(|pair| pair.split_once('=').unwrap());
        self.0.command(args).env("PATH", path).envs(variables).output().unwrap()
    }

    fn json(&self, line: &str) -> Value {
        let output = self.run(&format!("{line} --json"));
        assert!(output.status.success(), "{line}\n{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    fn fails(&self, line: &str, words: &str) {
        let output = self.run(line);
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && error.contains(words), "{line}\n{error}");
    }

    fn calls(&self, program: &str) -> Vec<String> {
        self.0.read("calls").lines().filter(|l| l.starts_with(program)).map(Into::into).collect()
    }

    fn queued(&self) -> usize {
        self.0.read("queue").lines().count()
    }

    /// Starts a task with nothing in its environment, as `--export=NONE` does.
    fn start(&self, job: u64, index: usize) -> Child {
        let log = self.0.path(format!("s/slurm/logs/{job}_{index}.log"));
        let log = std::fs::File::options().create(true).append(true).open(log).unwrap();
        let mut task = Command::new("bash");
        task.arg(format!("job-{job}")).current_dir(self.0.path(".")).env_clear();
        task.env("PATH", "/usr/bin:/bin").env("SLURM_ARRAY_JOB_ID", job.to_string());
        task.env("SLURM_ARRAY_TASK_ID", index.to_string());
        task.stdout(Stdio::null()).stderr(log).spawn().unwrap()
    }

    /// Runs these tasks side by side, and empties the queue.
    fn work(&self, tasks: &[(u64, usize)]) {
        let started: Vec<_> = tasks.iter().map(|&(job, index)| self.start(job, index)).collect();
        for mut task in started {
            assert!(task.wait().unwrap().success(), "{}", self.logs());
        }
        self.0.write("queue", "");
    }

    fn logs(&self) -> String {
        let logs = std::fs::read_dir(self.0.path("s/slurm/logs")).unwrap();
        logs.map(|log| std::fs::read_to_string(log.unwrap().path()).unwrap()).collect()
    }

    fn count(&self, state: &str) -> Value {
        self.json("sweep s --status")["counts"][state].clone()
    }
}

#[test]
fn a_resubmission_remembers_the_options_and_they_win_over_variables() {
    let site = Site::new();
    let options =
        "--partition short --time 2h --memory 1G --sbatch=--account=grid --sbatch=--qos=a";
    site.json(&format!("SBATCH_ARRAY_INX=0-50 {SWEEP} --slurm {options}"));
    assert_eq!(site.queued(), 7);
    site.0.write("queue", "");
    site.fails("sweep s --slurm --partition typo", "invalid partition");
    site.json("sweep s --slurm --sbatch=--mem=2G --sbatch=--qos=b");
    for call in &site.calls("sbatch")[3..] {
        let all = "--partition=short --time=120 --cpus-per-task=1 --mem=2G --account=grid --qos=b";
        assert!(call.contains(all), "{call}");
    }
    site.0.write("queue", "");
    site.json("sweep s --slurm --reset-options");
    assert!(!site.calls("sbatch")[5].contains("--account"));
}

#[test]
fn a_submission_that_times_out_goes_in_once() {
    let site = Site::new();
    assert_eq!(site.json(&format!("SLOW_SBATCH=queue {SWEEP} --slurm"))["jobs"], json!([100, 101]));
    assert_eq!(site.json("sweep s --slurm")["jobs"], json!([]));

    // This time the controller gets to the job only after rlg has given up.
    site.0.write("queue", "");
    site.fails("SLOW_SBATCH=late sweep s --slurm", "may still take the array");
    site.0.write("queue", site.0.read("late"));
    let again = site.json("sweep s --slurm");
    assert_eq!((&again["queued"], &again["jobs"], site.queued()), (&json!(6), &json!([103]), 7));
}

#[test]
fn jobs_are_found_on_their_cluster_whatever_the_variables_say() {
    for submit in [
        format!("{SWEEP} --slurm --sbatch=--clusters=east,west"),
        format!("SBATCH_CLUSTERS=east,west {SWEEP} --slurm"),
    ] {
        let site = Site::new();
        site.json(&submit);
        assert!(site.calls("sbatch")[1].contains("afterany:100 --clusters=west "));
        let again = site.json("SQUEUE_PARTITION=other SLURM_CLUSTERS=east sweep s --slurm");
        assert_eq!((&again["queued"], &again["jobs"]), (&json!(6), &json!([])));
        site.fails("sweep s", "Slurm still has 6 runs");
    }
}

#[test]
fn a_queue_that_does_not_answer_is_not_an_empty_one() {
    let site = Site::new();
    site.json(&format!("{SWEEP} --slurm"));
    site.fails("SLOW_SQUEUE=1 sweep s", "cannot tell whether Slurm still has runs");
    site.fails("SLOW_SQUEUE=1 sweep s --slurm", "timed out");
    assert_eq!(site.json("SLOW_SQUEUE=1 sweep s --status")["counts"]["unknown"], 6);
    assert!(!site.0.path("s/trial-1/seed-0").exists() && site.queued() == 7);
    // As on a machine that it was copied to.
    site.json("PATH=/nowhere sweep s");
    assert_eq!(site.count("finished"), 6);
}

#[test]
fn a_sweep_past_the_submission_limit_trains_each_run_once() {
    // The first has room for the report's job, and in the others the last task writes the report.
    for (limits, tasks, jobs) in [
        ("LIMIT=2", &[(100, 0)][..], 2),
        ("LIMIT=3", &[(100, 0), (100, 1), (100, 2)], 1),
        ("LIMIT=4 ARRAY_SIZE=2", &[(100, 0), (100, 1), (101, 0), (101, 1)], 2),
    ] {
        let site = Site::new();
        let done = site.json(&format!("{limits} {SWEEP} --slurm"));
        assert_eq!((&done["runs"], &done["tasks"]), (&json!(6), &json!(tasks.len())));
        assert_eq!(
            (done["jobs"].as_array().unwrap().len(), site.count("queued")),
            (jobs, json!(6))
        );
        assert_eq!(site.json(&format!("{limits} sweep s --slurm"))["runs"], 0);
        site.work(tasks);
        assert_eq!(site.logs().matches("training from step 0").count(), 6, "{limits}");
        assert_eq!(site.count("finished"), 6);
        // A report that was never written is submitted again.
        let written = site.0.path("s/report.html").exists();
        assert_eq!(written, limits != "LIMIT=2");
        assert_eq!(site.json("sweep s --slurm")["jobs"] == json!([]), written);
    }
    Site::new().fails(&format!("LIMIT=0 {SWEEP} --slurm"), "AssocMaxSubmitJobLimit");
}

#[test]
fn a_task_keeps_its_plugins_without_the_environment() {
    let site = Site::new();
    std::os::unix::fs::symlink(common::built_plugin("fixtures"), site.0.path("own.so")).unwrap();
    let sweep = SWEEP.replace("cartpole", "counter");
    site.json(&format!("LIMIT=2 RLG_PLUGIN_PATH=own.so {sweep} --slurm"));
    site.0.write("queue", "");
    site.fails("sweep s --slurm", "`counter`");
    site.work(&[(100, 0)]);
    assert_eq!(site.count("finished"), 6);
}

#[test]
fn the_status_gives_the_cause_of_each_failed_task() {
    let site = Site::new();
    site.json(&format!("{SWEEP} --slurm"));
    let killed = "slurmstepd: error: Detected 1 oom_kill event in StepId=100.batch.";
    site.0.write("s/slurm/logs/100_0.log", killed);
    site.0.write("s/slurm/logs/100_1.log", "slurm_script: line 9: /opt/rlg: No such file\n");
    site.0.write("queue", "local 100 2 TIMEOUT\nlocal 100 5 RUNNING\n");
    site.0.write("accounts", "100_3|NODE_FAIL\n100_4|CANCELLED by 1000\n");
    let status = site.json("sweep s --status");
    for (at, cause) in ["larger --memory", "No such file", "time limit", "node"].iter().enumerate()
    {
        let run = &status["runs"][at];
        assert_eq!((&run["state"], &run["job"]), (&json!("failed"), &json!(format!("100_{at}"))));
        assert!(run["error"].as_str().unwrap().contains(cause), "{run}");
    }
    assert_eq!([&status["runs"][4]["state"], &status["runs"][5]["state"]], ["waiting", "running"]);
    let text = String::from_utf8(site.run("sweep s --status").stdout).unwrap();
    assert!(text.contains("trial 1, seed 0 failed: job 100_0 ran out of memory"), "{text}");
    assert_eq!(site.json("sweep s --slurm")["runs"], 5);
}

#[test]
fn a_time_limit_within_the_grace_is_refused() {
    let site = Site::new();
    for (variable, flags) in [
        ("", "--time 2m"),
        ("", "--time 0-00:05 --grace 300"),
        ("", "--sbatch=--time=1:30"),
        ("SBATCH_TIMELIMIT=2", ""),
    ] {
        site.fails(&format!("{variable} {SWEEP} --slurm {flags}"), "shorter --grace");
    }
    assert_eq!(site.queued(), 0);
    site.json("SBATCH_TIMELIMIT=2 sweep s --slurm --time 3m");
}

#[test]
fn a_run_that_another_node_holds_is_left_alone() {
    let site = Site::new();
    site.json(&format!("{SWEEP} --slurm --dry-run"));
    // Its lease, without the system's lock, is all that a node sees under Lustre's `localflock`.
    site.0.write("s/trial-1/seed-0/.lock", "\n0 4242 another-node\n");
    let lease = std::fs::File::options().append(true).open(site.0.path("s/trial-1/seed-0/.lock"));
    let mut task = site.0.command("sweep s --task 1/0").stderr(Stdio::piped()).spawn().unwrap();
    while task.try_wait().unwrap().is_none() {
        std::io::Write::write_all(&mut lease.as_ref().unwrap(), b"\n").unwrap();
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    let error = String::from_utf8(task.wait_with_output().unwrap().stderr).unwrap();
    assert!(error.contains("another process (4242 on another-node)"), "{error}");
    assert!(!site.0.path("s/trial-1/seed-0/config.toml").exists());
    assert_eq!(site.json("sweep s --slurm")["runs"], 5);
}

#[test]
fn a_job_list_of_version_1_still_tells_what_is_queued() {
    let site = Site::new();
    site.json(&format!("{SWEEP} --slurm --dry-run"));
    site.0.write("s/slurm/jobs.json", include_str!("data/slurm-jobs-v1.json"));
    site.0.write("queue", "local 100 1 RUNNING\nlocal 101 0 PENDING\n");
    site.0.write("job-100", "");
    site.0.write("job-101", "");
    let status = site.json("sweep s --status");
    assert_eq!([&status["runs"][1]["job"], &status["runs"][4]["job"]], ["100_1", "101_0"]);
    assert_eq!(site.json("sweep s --slurm")["runs"], 4);
    assert_eq!(site.count("queued"), 5);
}
