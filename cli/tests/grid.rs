//! Grid studies, from the user's feeder to the comparison of controllers.

mod common;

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

    let policies = ["random", "none", "min-batch", "max-batch", "droop", "ofo", "ppo"];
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
    assert!(eval("train").1.contains("overlap"));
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
