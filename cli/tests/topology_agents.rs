//! Reduced actions, imitation, multi-mix folders and exported agents, through the real binary.

mod common;

use common::Sandbox;
use serde_json::{Value, json};

/// Short, heavily loaded windows, so that most have an overload.
const CASE5: &str = "--env topology-case5 --set env.generator.chronics=20 --set env.generator.days=1 \
                     --set env.generator.load_scale=1.3 --set env.window_steps=48 --set env.split.test=0.3";

fn mean(results: &Value, metric: &str) -> f64 {
    results["results"][0]["metrics"][metric]["mean"].as_f64().unwrap()
}

fn write_folder(sandbox: &Sandbox, out: &str, more: &str) {
    sandbox.ok(&format!(
        "chronics --env topology-case5 --count 3 --set env.generator.days=1 {more} --out {out}"
    ));
}

#[test]
fn a_few_reduced_actions_do_the_work_of_all() {
    let sandbox = Sandbox::new();
    let reduce = format!("actions {CASE5} --keep 4 --overloads 20 --out");
    let printed = sandbox.json(&format!("{reduce} best.json"));
    assert_eq!([&printed["kept"], &printed["among"]], [4, 58]);
    sandbox.ok(&format!("{reduce} best.toml"));
    sandbox.refuses(&format!("{reduce} best.toml"), &["overwrite", "best.toml"]);
    sandbox.refuses(&format!("{reduce} other.json --set env.actions=direct"), &["direct"]);
    sandbox.refuses("actions --env cartpole --out other.json", &["cartpole", "topology"]);

    let play = |more: &str| sandbox.json(&format!("eval {CASE5} {more}"));
    let (idle, all) = (play("--policy do-nothing"), play("--policy greedy"));
    assert!(mean(&idle, "steps_survived") < mean(&all, "steps_survived"));
    for few in ["--config best.toml", "--set env.actions=listed --set env.action_list=best.json"] {
        let few = play(&format!("--policy greedy {few}"));
        assert!(mean(&few, "steps_survived") >= mean(&all, "steps_survived"));
        assert!(mean(&few, "simulations") < mean(&all, "simulations") / 4.0);
    }
}

#[test]
fn a_run_stores_the_shortlist_that_its_env_chose() {
    let sandbox = Sandbox::new();
    sandbox
        .ok(&format!("train {CASE5} --algo ppo --steps 512 --set env.shortlist_size=3 --out run"));
    let config = sandbox.read("run/config.toml");
    let shortlist = config.split("shortlist = [").nth(1).unwrap().split(']').next().unwrap();
    assert_eq!(shortlist.matches(':').count(), 3, "{config}");
    // On data that would give another shortlist, it is not chosen again.
    let (_, log) = sandbox.exits(0, "eval run --set env.generator.seed=5");
    assert!(!log.contains("choosing"), "{log}");
    for wrong in ["0:12", "9:121", "0:122213", "first"] {
        let check = format!("check {CASE5} --set env.shortlist=[\"{wrong}\"]");
        sandbox.refuses(&check, &["env.shortlist", wrong]);
    }
}

#[test]
fn imitating_the_simulator_averts_blackouts() {
    let sandbox = Sandbox::new();
    let teacher = "--set algo.teacher=lookahead --set algo.teacher_steps=1024";
    let few = "--set env.shortlist_size=8 --set algo.teacher_epochs=20";
    sandbox.ok(&format!("train {CASE5} --algo ppo --steps 0 {teacher} {few} --out run"));
    let idle = sandbox.json(&format!("eval {CASE5} --policy do-nothing"));
    let taught = sandbox.json("eval run");
    assert!(mean(&taught, "blackout_rate") < mean(&idle, "blackout_rate") / 2.0, "{taught}");
    assert_eq!(mean(&taught, "simulations"), 0.0);
    let direct = format!("train {CASE5} --algo ppo {teacher} --set env.actions=direct --out other");
    sandbox.refuses(&direct, &["lookahead", "Discrete"]);
}

#[test]
fn a_policy_keeps_the_scales_that_it_was_trained_with() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("train {CASE5} --algo ppo --steps 512 --out run"));
    let first = |who: &str, split: &str| {
        let split = format!(
            "--set env.split.train=[{split}] --set env.split.validation=[9] --set env.split.test=[19]"
        );
        sandbox.lines(&format!("rollout {who} --steps 1 {split}"))[0]["observation"].clone()
    };
    assert_eq!(first("--policy run", "1"), first("--policy run", "2"));
    let baseline = format!("{CASE5} --policy do-nothing");
    assert_ne!(first(&baseline, "1"), first(&baseline, "2"));
}

#[test]
fn the_mixes_of_a_folder_take_turns() {
    let sandbox = Sandbox::new();
    write_folder(&sandbox, "mixes/a", "");
    write_folder(&sandbox, "mixes/b", "--set env.generator.seed=1");
    let env = "--env topology --set env.data=mixes --set env.window_steps=200";
    let loads = |more: &str| {
        let lines = sandbox.lines(&format!("rollout {env} --policy do-nothing --steps 1 {more}"));
        lines[0]["signals"]["load_p"].clone()
    };
    assert_eq!(loads("--episode 0"), loads("--set env.mix=a"));
    assert_eq!(loads("--episode 1"), loads("--set env.mix=b"));
    assert_ne!(loads("--episode 0"), loads("--episode 1"));

    let train =
        format!("train {env} --algo ppo --set algo.learning_rate=0.001 --set algo.n_envs=2");
    let whole = sandbox.json(&format!("{train} --steps 128 --out whole"));
    sandbox.ok(&format!("{train} --steps 64 --out halves"));
    let resumed = sandbox.json("train --resume halves --steps 128");
    assert_eq!(whole["weights_sha256"], resumed["weights_sha256"]);

    sandbox.ok("chronics --env topology-case14 --count 1 --set env.generator.days=1 --out mixes/c");
    sandbox.refuses(&format!("check {env}"), &["`a` and `c`", "env.mix"]);
}

#[test]
fn an_export_for_grid2op_is_a_package_that_overwrites_no_edits() {
    let sandbox = Sandbox::new();
    let shortlist = r#"--set env.shortlist=["0:122212","2:1122"]"#;
    sandbox.ok(&format!("train {CASE5} --algo ppo --steps 512 {shortlist} --out run"));
    let export = "export run --format grid2op --out agent";
    sandbox.ok(export);
    let description: Value = serde_json::from_str(&sandbox.read("agent/agent.json")).unwrap();
    assert_eq!(description["actions"], json!([null, "0:122212", "2:1122"]));
    assert!(sandbox.read("agent/__init__.py").contains("def make_agent("));
    sandbox.ok(export);
    sandbox.write("agent/__init__.py", "# edited");
    sandbox.refuses(export, &["overwrite", "__init__.py"]);

    sandbox.ok("train --env cartpole --algo ppo --steps 256 --out pole");
    sandbox.refuses("export pole --format grid2op", &["topology", "cartpole"]);
}

#[test]
fn an_algorithm_that_does_not_fit_one_env_stops_the_bench_before_any_training() {
    let sandbox = Sandbox::new();
    let bench = "bench --env pendulum,topology-case5 --algo td3 --steps 2000 --out study";
    sandbox.refuses(bench, &["td3", "topology-case5"]);
    assert!(!sandbox.path("study").exists());
}

#[test]
fn a_policy_is_refused_where_its_actions_would_mean_other_things() {
    let sandbox = Sandbox::new();
    let train =
        format!("train {CASE5} --algo ppo --steps 512 --set env.max_actions_per_substation=4");
    let other_data = "--set env.generator.seed=5";
    sandbox.ok(&format!("{train} --out ranked"));
    sandbox.ok("eval ranked --set env.window_steps=24");
    let causes = ["mean other things", "env.max_actions_per_substation", "env.shortlist_size"];
    sandbox.refuses(&format!("eval ranked {other_data}"), &causes);
    sandbox.refuses(&format!("{train} {other_data} --init-from ranked --out next"), &causes);

    let hashes = ["--set env.shortlist_size=99 --out kept", "--out again"]
        .map(|more| sandbox.json(&format!("{train} {more}"))["weights_sha256"].clone());
    assert_eq!(hashes[0], hashes[1]);
    sandbox.ok(&format!("eval kept {other_data}"));

    sandbox.ok(&format!(r#"{train} --set env.shortlist=["0:122212"] --out listed"#));
    sandbox.refuses(r#"eval listed --set env.shortlist=["2:1122"]"#, &["env.shortlist"]);
}
