//! Grid studies, from the user's feeder to the comparison of controllers.

mod common;

use std::process::Stdio;
use std::time::Duration;

use common::Sandbox;
use serde_json::Value;

const FEEDER: &str = "\
New Circuit.own basekv=12.47 pu=1.0
New Line.main bus1=sourcebus bus2=town r1=3 x1=5 r0=3 x0=5
New Line.spur bus1=town.2 bus2=farm.2 phases=1 r1=1 x1=1
Set VoltageBases=[12.47]
CalcVoltageBases
";

const STUDY: &str = r#"
[env]
name = "grid"
feeder = "own.dss"
episode_seconds = 60
loads = [{ bus = "farm", peak_kw = 150 }]
sites = [{ bus = "town", base_kw = 200, models = [{ model = "Llama-3.1-70B", replicas = 200 }] }]
"#;

const BRIEF: &str = "--env grid-ieee13 --set env.episode_seconds=120";
const TINY_PPO: &str = "--algo ppo --steps 128 --set algo.n_envs=2 --set algo.n_steps=64 \
                        --set algo.batch_size=64 --set algo.hidden=[8]";

fn own_study() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("study/own.dss", FEEDER);
    sandbox.write("study/own.toml", STUDY);
    sandbox
}

fn mean(results: &Value, policy: &str, metric: &str) -> f64 {
    let rows = results["results"].as_array().unwrap();
    let row = rows.iter().find(|row| row["policy"] == policy).unwrap();
    row["metrics"][metric]["mean"].as_f64().unwrap()
}

fn scenarios(sandbox: &Sandbox, library: &str) -> Vec<Value> {
    sandbox.json(&format!("scenarios list {library}"))["scenarios"].as_array().unwrap().clone()
}

#[test]
fn a_few_lines_of_toml_give_a_whole_study() {
    let sandbox = own_study();
    let results = sandbox
        .json(&format!("bench --config study/own.toml {TINY_PPO} --seeds 1 --episodes 3 --out b"));
    let integral = |policy| mean(&results, policy, "violation_integral");
    assert!(integral("min-batch") < integral("none") && integral("none") < integral("max-batch"));
    assert!(integral("ofo") < integral("none") && integral("ppo").is_finite());

    let policies =
        ["random", "none", "min-batch", "max-batch", "droop", "ofo", "ofo-tuned", "search", "ppo"];
    let episodes = sandbox.read("b/episodes.csv");
    for policy in policies {
        assert_eq!(
            episodes.lines().filter(|row| row.starts_with(&format!("grid,{policy},"))).count(),
            3
        );
    }
    for plot in
        ["training-ppo", "voltage-envelope-ofo", "batch-sizes-ppo", "controllers", "trade-off"]
    {
        assert!(sandbox.read(&format!("b/plots/grid-{plot}.svg")).contains("<svg"));
    }
}

#[test]
fn a_policy_trains_with_every_device_under_the_presets() {
    let devices = "--env grid-ieee34 --preset shifting --set env.episode_seconds=60 \
                   --set env.batteries=[{bus=834}] --set env.timed_controls=true";
    let sandbox = Sandbox::new();
    let results = sandbox.json(&format!(
        "bench {devices} {TINY_PPO} --seeds 1 --episodes 2 --baselines none,rules --out b"
    ));
    assert!(mean(&results, "none", "tap_changes") > 0.0);
    for metric in ["battery_throughput", "replicas_shifted"] {
        assert_eq!(mean(&results, "none", metric), 0.0);
        assert!(mean(&results, "ppo", metric) > 0.0, "{metric}");
    }
    assert!(sandbox.read("b/plots/grid-ieee34-batch-sizes-ppo.svg").contains("<svg"));
}

#[test]
fn a_described_system_is_the_built_in_one() {
    let sandbox = Sandbox::new();
    for system in ["grid-ieee13", "grid-ieee34", "grid-ieee123"] {
        sandbox.write("mine.toml", sandbox.ok(&format!("describe {system} --toml")));
        let play = |env| sandbox.ok(&format!("rollout {env} --policy ofo --steps 3"));
        assert_eq!(
            play("--config mine.toml --env grid".to_owned()),
            play(format!("--env {system}"))
        );
    }
}

#[test]
fn a_site_that_cannot_connect_is_named() {
    let sandbox = own_study();
    for (bus, words) in [("twon", ["env.sites[0]", "`twon`"]), ("farm", ["`farm`", "phase 1"])] {
        sandbox.write("study/own.toml", STUDY.replace("\"town\"", &format!("\"{bus}\"")));
        sandbox.refuses("eval --config study/own.toml --policy none", &words);
    }
    sandbox.refuses("eval --env grid --policy none", &["env.feeder"]);
}

#[test]
fn a_diverged_power_flow_is_a_named_outcome() {
    let sandbox = own_study();
    let overload = "--config study/own.toml --set env.scenarios.load_scale=[1e3,1e3]";
    let results =
        sandbox.json(&format!("eval {overload} --policy ofo --episodes 1 --baselines --out e"));
    assert_eq!(mean(&results, "ofo", "diverged"), 1.0);
    assert!(sandbox.read("e/episodes.csv").contains(",true,diverged,"));
}

#[test]
fn libraries_are_built_listed_and_merged() {
    let sandbox = Sandbox::new();
    let build = |flags: &str| {
        sandbox.json(&format!(
            "scenarios build {BRIEF} --min-integral 0.01 --min-recovery 0.2 {flags}"
        ))
    };
    let built = build("--candidates 12 --plots 1 --threads 2 --out a");
    let accepted = scenarios(&sandbox, "a");
    assert!((1..12).contains(&accepted.len()) && built["scenarios"] == accepted.len());
    let candidates = sandbox.read("a/candidates.csv");
    assert_eq!(candidates.lines().count(), 1 + 12);
    assert_eq!(candidates.matches(",accepted").count(), accepted.len());
    for plot in ["recovery", "envelopes", "batches"] {
        assert!(sandbox.read(&format!("a/plots/{plot}.svg")).contains("<svg"));
    }

    build("--candidates 6 --plots 0 --threads 1 --out head");
    build("--candidates 9 --seed-start 3 --plots 0 --out tail");
    sandbox.ok("scenarios merge head tail/library.jsonl --out joined");
    assert_eq!(sandbox.read("joined/library.jsonl"), sandbox.read("a/library.jsonl"));

    sandbox.refuses("scenarios merge head tail --out a", &["exists"]);
    sandbox.refuses("scenarios list a/candidates.csv", &["not a scenario library"]);
    sandbox.refuses("scenarios build --env cartpole --out b", &["cartpole"]);
    let strict = "--candidates 2 --min-integral 1e6 --min-overvoltage-integral 1e6";
    sandbox.refuses(&format!("scenarios build {BRIEF} {strict} --out b"), &["candidates.csv"]);
}

#[test]
fn a_library_build_has_its_folder_to_itself_and_survives_a_kill() {
    let sandbox = Sandbox::new();
    let build = |flags: &str| {
        format!(
            "scenarios build {BRIEF} --min-integral 0.01 --min-recovery 0.2 --plots 1 --threads 1 {flags}"
        )
    };
    let mut slow = sandbox.command(&build("--candidates 20000 --out a"));
    let mut slow = slow.stderr(Stdio::null()).spawn().unwrap();
    while !sandbox.path("a/.lock").exists() {
        assert!(slow.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    let second = sandbox.command(&build("--candidates 6 --out a")).output().unwrap();
    slow.kill().unwrap();
    slow.wait().unwrap();
    assert!(String::from_utf8_lossy(&second.stderr).contains("another process is working in a"));

    sandbox.ok(&build("--candidates 6 --out a"));
    let whole = || {
        ["library.jsonl", "candidates.csv", "plots/batches.svg"]
            .map(|f| sandbox.read(&format!("a/{f}")))
    };
    let finished = whole();
    for lost in ["plots/batches.svg", "library.jsonl"] {
        std::fs::remove_file(sandbox.path("a").join(lost)).unwrap();
        sandbox.ok(&build("--candidates 6 --out a"));
        assert_eq!(whole(), finished);
    }
    for other in [
        "--candidates 6 --seed-start 50",
        "--candidates 12",
        "--candidates 6 --set env.source_pu=0.99",
    ] {
        sandbox.refuses(&build(&format!("{other} --out a")), &["library.jsonl exists"]);
    }
    assert_eq!(whole(), finished);

    sandbox.write("mine/candidates.csv", "name,votes\n");
    sandbox.refuses(&build("--candidates 6 --out mine"), &["candidates.csv exists"]);
    let elsewhere = "--policy ofo --set env.library=a --set env.source_pu=0.97";
    sandbox.refuses(&format!("eval {BRIEF} {elsewhere}"), &["env.library", "env.source_pu"]);
}

#[test]
fn a_policy_trains_on_one_library_and_is_tested_on_another() {
    let sandbox = Sandbox::new();
    let build = format!(
        "scenarios build {BRIEF} --min-integral 0.01 --min-recovery 0.2 --candidates 8 --plots 0"
    );
    sandbox.ok(&format!("{build} --out train"));
    sandbox.ok(&format!("{build} --seed-start 100 --out test"));
    let library = "--set env.library=train --set reward.ofo_baseline=true";
    sandbox.ok(&format!("train {BRIEF} {TINY_PPO} {library} --out run"));

    let eval = |library| {
        sandbox
            .exits(0, &format!("eval run --set env.test_library={library} --baselines none --json"))
    };
    sandbox.refuses("eval run --set env.test_library=train", &["overlap", "in_sample"]);
    let (results, log) = eval("test");
    assert!(!log.contains("overlap"), "{log}");
    let held = scenarios(&sandbox, "test");
    let screened: f64 = held.iter().map(|row| row["none_integral"].as_f64().unwrap()).sum();
    let played = mean(&serde_json::from_str(&results).unwrap(), "none", "violation_integral");
    assert!((played - screened / held.len() as f64).abs() < 1e-9);
}

#[test]
fn policies_trained_site_by_site_act_together() {
    let sandbox = Sandbox::new();
    let env = "--env grid-ieee34 --set env.per_site=true --set env.episode_seconds=60";
    assert_eq!(sandbox.json(&format!("train {env} {TINY_PPO} --out run"))["steps"], 2 * 128);
    let steps = sandbox.lines("rollout --policy run");
    let moved = |models: std::ops::Range<usize>| {
        let batch = |step: &Value, model: usize| step["signals"]["batch"][model].clone();
        models
            .into_iter()
            .any(|at| steps.iter().any(|step| batch(step, at) != batch(&steps[0], at)))
    };
    assert!(moved(0..3) && moved(3..5));
}
