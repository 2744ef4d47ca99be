//! `cluster-jobs` and `rlg advise`, through the binary. `.ci/slurm` gives the advice to a real Slurm.

mod common;

use std::fs;
use std::path::Path;

use common::Sandbox;
use serde_json::{Value, json};

/// Plays the cases that need the reference data, or else the others.
fn play_cases(data: Option<&str>) -> usize {
    let (sandbox, mut played) = (Sandbox::new(), 0);
    for folder in
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/jobs")).unwrap()
    {
        let folder = folder.unwrap().path();
        let case: Value = fs::read_to_string(folder.join("case.json")).unwrap().parse().unwrap();
        let args = case["args"].as_str().unwrap();
        if args.contains("$DATA") != data.is_some() {
            continue;
        }
        let args = args.split(' ').map(|word| word.replace("$DATA", data.unwrap_or_default()));
        let mut command = sandbox.command("eval --env cluster-jobs --json");
        let output = command.args(args).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let result: Value = serde_json::from_slice(&output.stdout).unwrap();
        for (name, expected) in case["metrics"].as_object().unwrap() {
            let got = result["results"][0]["metrics"][name]["mean"].as_f64().unwrap();
            let expected = expected.as_f64().unwrap();
            assert!((got - expected).abs() <= 1e-7 * expected.abs(), "{folder:?}: {name} is {got}");
        }
        played += 1;
    }
    played
}

#[test]
fn small_logs_give_their_known_schedules() {
    assert_eq!(play_cases(None), 5);
}

#[test]
#[ignore = "needs logs and prices that may not be distributed; set RLG_REFERENCE_DATA"]
fn reference_data_real_logs_give_their_known_schedules() {
    assert_eq!(play_cases(Some(&std::env::var("RLG_REFERENCE_DATA").unwrap())), 3);
}

const TINY: &str = "--set algo.teacher_steps=16 --set algo.n_envs=2 --set algo.n_steps=16 --set algo.batch_size=16";

fn swf(jobs: usize) -> String {
    let row = |job: usize| {
        let (submit, run, cores) = (700 * job, 300 + job * 977 % 3000, 1 + job % 7);
        format!("{job} {submit} -1 {run} {cores} -1 -1 {cores} 3600 -1 1 -1 -1 -1 -1 -1 -1 -1\n")
    };
    format!("; MaxProcs: 8\n{}", (0..jobs).map(row).collect::<String>())
}

#[test]
fn a_bench_tunes_the_rival_for_its_reward_and_draws_the_plots() {
    let sandbox = Sandbox::new();
    sandbox.write("jobs.swf", swf(150));
    let env = "--env cluster-jobs --set env.jobs=jobs.swf --reward cost";
    sandbox.ok(&format!("check {env}"));
    let bench =
        sandbox.json(&format!("bench {env} --algo ppo --seeds 1 --steps 32 {TINY} --out b"));
    let against =
        |name: &str| bench["differences"].as_array().unwrap().iter().any(|d| d["against"] == name);
    assert!(["easy", "sjf", "price-aware"].into_iter().all(against), "{bench}");
    let help = sandbox.ok("describe cost");
    assert!(help.contains("reward.wait") && help.matches("reward `cost`").count() == 2, "{help}");
    let page = sandbox.read("b/report.html");
    for words in
        ["Load against the price", "Waits by job size", "Savings against waiting", "hold_penalty"]
    {
        assert!(page.contains(words), "{words}");
    }
}

/// A run on 8 cores that may hold no job, and must take the oldest first. It so advises as `easy`.
fn trained(sandbox: Sandbox) -> Sandbox {
    sandbox.write("jobs.swf", swf(30));
    let env = "--set env.jobs=jobs.swf --set env.hold_hours=0 --set env.overdue_hours=0 --set env.time_zone=Asia/Tokyo";
    sandbox.ok(&format!("train --env cluster-jobs --algo ppo {env} --steps 32 {TINY} --out run"));
    fs::remove_file(sandbox.path("jobs.swf")).unwrap();
    sandbox
}

const ADVISE: &str = "advise run --queue queue --now 2025-03-04T12:00:00";
/// Job 1 leaves 3 cores free for another 50 minutes, and job 2 then needs all. Only the tasks of
/// job 4 end in time.
const QUEUE: &str = "\
JOBID|STATE|CPUS|TIME_LIMIT|TIME|SUBMIT_TIME|REASON
4_1|PENDING|1|50:00|0:00|2025-03-04T11:30:00|JobHeldAdmin
3|PENDING|1|51:00|0:00|2025-03-04T11:20:00|Priority
2|PENDING|8|UNLIMITED|0:00|2025-03-04T11:10:00|Resources
5|PENDING|1|1:00|0:00|2025-03-04T11:00:00|Dependency
6|PENDING|9|1:00|0:00|2025-03-04T11:00:00|None
1|RUNNING|5|1-00:00:00|23:10:00|2025-03-03T10:00:00|None
7|COMPLETED|8|1:00|0:10|2025-03-03T10:00:00|None
";
const ADVICE: &str =
    "start 4_1\nhold 3\nhold 2\nleave 5 (Dependency)\nleave 6 (wider than 8 cores)\n";

#[test]
fn advice_backfills_around_the_running_jobs_however_the_queue_is_printed() {
    let sandbox = trained(Sandbox::new());
    let (header, rows) = QUEUE.split_once('\n').unwrap();
    let padded =
        |line: &str| line.split('|').map(|cell| format!("{cell:<22}")).collect::<String>() + "\n";
    let short = QUEUE.replace("STATE", "ST").replace("PENDING", "PD").replace("RUNNING", "R");
    for queue in [
        QUEUE.to_owned(),
        rows.to_owned(),
        format!("\u{feff}CLUSTER: east\n{}", QUEUE.replace('\n', "\r\n")),
        format!("Tue Mar 04 12:00:00 2025\n{}", QUEUE.lines().map(padded).collect::<String>()),
        short.replace("4_1", "4_[1%2]").replace('|', ","),
        QUEUE.replace("|TIME|", "|TIME_LEFT|").replace("23:10:00", "50:00"),
        format!("{QUEUE}{rows}"),
    ] {
        sandbox.write("queue", &queue);
        assert_eq!(sandbox.ok(ADVISE), ADVICE, "{queue}");
    }
    let advice = sandbox.json(ADVISE);
    assert_eq!(advice["jobs"][0], json!({ "id": "4_1", "start": true }));
    assert_eq!(advice["jobs"][3], json!({ "id": "5", "start": false, "blocked": "Dependency" }));

    sandbox.write("queue", QUEUE.replace("4_1", "4_[1-7:2]"));
    let advice = sandbox.ok(ADVISE);
    assert_eq!((advice.matches("start 4_").count(), advice.matches("hold 4_").count()), (3, 1));
    assert!(sandbox.ok(&format!("{ADVISE} --set env.cores=100")).contains("start 6"));
    sandbox.write("queue", header);
    assert_eq!(sandbox.json(ADVISE)["jobs"], json!([]));
}

#[test]
fn advice_reads_the_json_of_older_and_newer_slurms() {
    let sandbox = trained(Sandbox::new());
    const NOON: u32 = 1_741_057_200;
    for is_new in [false, true] {
        let number = |value: u32| match is_new {
            true => json!({ "set": true, "infinite": false, "number": value }),
            false => json!(value),
        };
        let job = |id: u32, state: &str, cpus, minutes, age: u32| {
            json!({
                "job_id": id, "job_state": if is_new { json!([state]) } else { json!(state) },
                "cpus": number(cpus), "time_limit": number(minutes), "state_reason": "None",
                "submit_time": number(NOON - age), "start_time": number(NOON - age),
                "array_job_id": number(0), "array_task_string": "",
            })
        };
        let mut jobs = [
            job(1, "RUNNING", 5, 60, 600),
            job(2, "PENDING", 8, 60, 500),
            job(3, "PENDING", 1, 51, 400),
            job(4, "PENDING", 1, 50, 300),
        ];
        (jobs[3]["array_job_id"], jobs[3]["array_task_string"]) = (number(4), json!("1"));
        sandbox.write("queue", json!({ "jobs": jobs, "errors": [] }).to_string());
        assert_eq!(sandbox.ok(ADVISE), "start 4_1\nhold 2\nhold 3\n");
    }
}

#[test]
fn a_queue_that_could_be_misread_is_refused() {
    let sandbox = trained(Sandbox::new());
    let plain =
        "JOBID PARTITION NAME USER ST TIME NODES NODELIST(REASON)\n1 all a root PD 0:00 1 (None)\n";
    for (queue, words) in [
        (plain.to_owned(), ["CPUS", "squeue -a -r -o"]),
        (String::new(), ["empty", "squeue -a -r -o"]),
        (QUEUE.replace("4_1", "4_[1,3,..."), ["line 2", "job ID"]),
        (QUEUE.replace("4_1", "4 shutdown"), ["line 2", "job ID"]),
        (QUEUE.replace("RUNNING", "RUNN"), ["line 7", "state"]),
        (QUEUE.replace("51:00", "51"), ["line 3", "TIME_LIMIT"]),
        (QUEUE.replace("RUNNING|5", "RUNNING|50"), ["50 cores", "env.cores"]),
        (r#"{"jobs": [], "errors": ["timed out"]}"#.to_owned(), ["queue", "timed out"]),
    ] {
        sandbox.write("queue", queue);
        sandbox.refuses(ADVISE, &words);
    }
    sandbox.write("queue", QUEUE);
    sandbox.refuses("advise run --queue queue --now noon", &["--now"]);
    let (_, stderr) = sandbox.exits(0, ADVISE);
    assert!(stderr.contains("env.prices"), "{stderr}");
    sandbox.ok(&format!("train --env cartpole --algo ppo --steps 32 {TINY} --out pole"));
    sandbox.refuses("advise pole --queue queue", &["cluster-jobs", "cartpole"]);
}

#[cfg(target_os = "linux")]
mod limits {
    use super::*;

    fn holds(sandbox: &Sandbox, args: &str, refusal: Option<&str>) {
        match refusal {
            Some(limit) => sandbox.refuses(args, &[limit]),
            None => drop(sandbox.ok(args)),
        }
    }

    const EASY: &str =
        "eval --env cluster-jobs --policy easy --set env.whole_log=true --set env.jobs=jobs";

    #[test]
    fn the_widest_longest_and_latest_jobs_play() {
        let sandbox = Sandbox::with_memory(1024);
        let (cores, run, last) = (1_000_000_000_u64, 360_000_000_u64, 438_000 * 3600_u64 - 1);
        for ([submit, run, cores], refusal) in [
            ([last, run, cores], None),
            ([last + 1, run, cores], Some("438000 hours")),
            ([last, run + 1, cores], Some("100000 hours")),
            ([last, run, cores + 1], Some("1000000000")),
        ] {
            let row = |submit| {
                format!("1 {submit} -1 {run} {cores} -1 -1 1 {run} -1 1 -1 -1 -1 -1 -1 -1 -1\n")
            };
            sandbox.write("jobs", [0, 0, 0, 0, 0, submit].map(row).concat());
            holds(&sandbox, EASY, refusal);
        }
    }

    #[test]
    #[ignore = "slow"]
    fn at_the_limit_of_a_queue() {
        let sandbox = trained(Sandbox::with_memory(1024));
        for (tasks, refusal) in [(1_000_000, None), (1_000_001, Some("limit of 1000000"))] {
            sandbox.write(
                "queue",
                format!("4_[1-{tasks}]|PD|1|50:00|0:00|2025-03-04T11:30:00|None\n"),
            );
            holds(&sandbox, ADVISE, refusal);
        }
    }

    #[test]
    #[ignore = "slow"]
    fn at_the_limit_of_a_log() {
        let sandbox = Sandbox::with_memory(4096);
        for (jobs, refusal) in [(20_000_000, None), (20_000_001, Some("limit of 20000000"))] {
            let row = |job| format!("1 {job} 0 1 1 0 0 1 1 0 1 0 0 0 0 0 0 0\n");
            sandbox.write("jobs", (0..jobs).map(row).collect::<String>());
            holds(&sandbox, &EASY.replace("whole_log=true", "cores=1"), refusal);
        }
    }
}
