//! Plugins, `rlg check` and `rlg plugin new`, through the real binary.

mod common;

use std::process::Command;

use common::Sandbox;
use serde_json::{Value, json};

const PPO: &str = "--algo ppo --set algo.n_envs=2 --set algo.n_steps=32 --set algo.batch_size=32 \
    --set algo.n_epochs=1 --set algo.hidden=[16] --threads 1";
const FIXTURES: &str = "of plugin `rlgrid-plugin-fixtures`";

/// A sandbox that holds these plugins of ours as `NAME.so`.
fn sandbox_with(plugins: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for name in plugins {
        std::fs::copy(common::built_plugin(name), sandbox.path(format!("{name}.so"))).unwrap();
    }
    sandbox
}

/// Has `rlg plugin new` write a C plugin, changes its source, and builds it as told.
fn c_plugin(sandbox: &Sandbox, name: &str, kind: &str, edit: impl Fn(&str) -> String) -> String {
    let project = sandbox.json(&format!("plugin new {name} --kind {kind} --language c"));
    let source = format!("{name}/plugin.c");
    sandbox.write(&source, edit(&sandbox.read(&source)));
    let mut build = project["commands"][0].as_str().unwrap().split(' ');
    let mut cc = Command::new(build.next().unwrap());
    let strict =
        ["-O0", "-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wno-unused-function", "-Werror"];
    let output = cc.args(build).args(strict).current_dir(sandbox.path(name)).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    project["library"].as_str().unwrap().to_owned()
}

fn column(sandbox: &Sandbox, file: &str, name: &str) -> Vec<f64> {
    let mut reader = csv::Reader::from_path(sandbox.path(file)).unwrap();
    let at = reader.headers().unwrap().iter().position(|heading| heading == name).unwrap();
    reader.records().map(|row| row.unwrap()[at].parse().unwrap()).collect()
}

fn checkpoints(sandbox: &Sandbox, run: &str) -> Vec<Vec<u8>> {
    let folder = std::fs::read_dir(sandbox.path(run).join("checkpoints")).unwrap();
    let mut paths: Vec<_> = folder.map(|item| item.unwrap().path()).collect();
    paths.sort();
    paths.iter().map(|path| std::fs::read(path).unwrap()).collect()
}

fn mean(results: &Value, metric: &str) -> f64 {
    results["results"][0]["metrics"][metric]["mean"].as_f64().unwrap()
}

#[test]
fn the_same_env_linked_and_loaded_gives_identical_weights() {
    let sandbox = sandbox_with(&["fixtures"]);
    let weights =
        |args: &str| sandbox.json(&format!("train {PPO} {args}"))["weights_sha256"].clone();
    let loaded = "--plugin fixtures.so --obs loaded-passthrough --reward loaded-passthrough";
    // Discrete, continuous, masked, and with ticks between decisions.
    for env in ["cartpole", "pendulum", "probe-mask", "probe-discount"] {
        let linked = weights(&format!("--env {env} --steps 512"));
        assert_eq!(weights(&format!("--env loaded-{env} {loaded} --steps 512")), linked, "{env}");
        assert_ne!(weights(&format!("--env loaded-{env} {loaded} --steps 448")), linked, "{env}");
    }
}

#[test]
fn plugins_come_from_the_flag_the_variable_and_the_configuration() {
    let sandbox = sandbox_with(&["vacuum", "shaping"]);
    let origin = |list: &Value, name: &str| {
        let all = list["origins"].as_array().unwrap();
        all.iter().find(|entry| entry["name"] == name).unwrap()["plugin"].clone()
    };
    let by_flag = sandbox.json("list --plugin vacuum.so --plugin shaping.so --plugin ./vacuum.so");
    assert_eq!(origin(&by_flag, "vacuum")["name"], "rlgrid-plugin-vacuum");
    assert_eq!(origin(&by_flag, "carbon")["version"], env!("CARGO_PKG_VERSION"));

    let paths = std::env::join_paths(["vacuum.so", "", "shaping.so"]).unwrap();
    let output = sandbox.command("list --json").env("RLG_PLUGIN_PATH", paths).output().unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap(), by_flag);
    sandbox.write("study/run.toml", "plugins = ['../vacuum.so', '../shaping.so']");
    assert_eq!(sandbox.json("list --config study/run.toml"), by_flag);

    let described = sandbox.ok("describe vacuum --plugin vacuum.so");
    for words in
        ["of plugin `rlgrid-plugin-vacuum`", "env.battery_max", "a full battery", "scripted"]
    {
        assert!(described.contains(words), "{described}");
    }
}

#[test]
fn a_run_records_its_plugin_and_misses_it_or_sees_it_change() {
    let sandbox = Sandbox::new();
    let library = c_plugin(&sandbox, "battery", "env", str::to_owned);
    sandbox.write("run.toml", format!("plugins = ['{library}']"));
    sandbox.ok(&format!("train --config run.toml --env battery {PPO} --steps 64 --out run"));
    let status: Value = serde_json::from_str(&sandbox.read("run/status.json")).unwrap();
    let listed = sandbox.json(&format!("list --plugin {library}"));
    assert_eq!(status["plugins"], json!([listed["origins"][0]["plugin"]]));

    // The library is still where it was, but no file of a run may cause one to load.
    for command in ["eval run --episodes 1", "train --resume run --steps 128"] {
        sandbox.refuses(command, &["needs the plugin `battery` 0.1.0", "--plugin"]);
    }
    let (_, log) = sandbox.exits(0, &format!("eval run --episodes 1 --plugin {library}"));
    assert!(!log.contains("changed"), "{log}");
    std::fs::remove_dir_all(sandbox.path("battery")).unwrap();
    c_plugin(&sandbox, "battery", "env", |source| source.replace("0.1.0", "0.2.0"));
    let resume = format!("train --resume run --steps 128 --plugin {library}");
    sandbox.refuses(&resume, &["`battery` has changed", "--allow-changed-inputs"]);
    assert_eq!(sandbox.json(&format!("{resume} --allow-changed-inputs"))["steps"], 128);
}

#[test]
fn a_plugin_that_cannot_load_is_named_and_costs_no_checkpoint() {
    let sandbox = sandbox_with(&["shaping"]);
    sandbox.ok(&format!("train --env cartpole {PPO} --steps 64 --out run"));
    let saved = checkpoints(&sandbox, "run");
    sandbox.write("notes.so", "not code");
    let version = "#undef RLG_ABI_VERSION\n#define RLG_ABI_VERSION 99\nRLG_PLUGIN";
    let silent =
        c_plugin(&sandbox, "silent", "env", |s| s.split("RLG_PLUGIN").next().unwrap().into());
    let future = c_plugin(&sandbox, "future", "env", |s| s.replace("RLG_PLUGIN", version));
    let twin = c_plugin(&sandbox, "twin", "env", |s| s.replacen("\"twin\"", "\"cartpole\"", 1));
    for (library, complaint) in [
        ("absent.so", "cannot read it"),
        ("notes.so", "shared library"),
        (&silent, "no `rlg_plugin_entry` symbol"),
        (&future, "ABI version 99"),
        (&twin, "env `cartpole` of plugin `twin`: the name is taken"),
    ] {
        let resume = format!("train --resume run --steps 128 --plugin {library}");
        sandbox.refuses(&resume, &[&format!("plugin {library}"), complaint]);
    }
    sandbox.refuses(
        "train --resume run --steps 128 --plugin shaping.so --reward carbon",
        &["reward `carbon` of plugin `rlgrid-plugin-shaping`", "unknown signal `site_kw`"],
    );
    assert_eq!(checkpoints(&sandbox, "run"), saved);
    assert_eq!(sandbox.json("train --resume run --steps 128")["steps"], 128);
}

#[test]
fn an_error_or_a_panic_drops_the_episode_and_training_goes_on() {
    let sandbox = sandbox_with(&["fixtures"]);
    let dqn = "--algo dqn --set algo.learning_starts=32 --set algo.hidden=[16]";
    for (run, algo, part, fault, place, message) in [
        ("a", PPO, "env", "error", "step", "the simulator is offline"),
        ("b", PPO, "env", "panic", "step", "the gears are jammed"),
        ("c", dqn, "env", "panic", "reset", "the gears are jammed"),
        ("d", dqn, "obs", "panic", "step", "the gears are jammed"),
    ] {
        let (_, log) = sandbox.exits(0, &format!(
            "train --plugin fixtures.so --env counter --obs counter {algo} --steps 256 --out {run} \
             --set {part}.fault={fault} --set {part}.place={place} --set {part}.episodes=[2,5] \
             --set summary_every=128"
        ));
        for words in [FIXTURES, message, "failure 2 of 100", "2 env failures", "mean return 10"] {
            assert!(log.contains(words), "{run} lacks `{words}`: {log}");
        }
        let file = format!("{run}/episodes.csv");
        assert!(column(&sandbox, &file, "return").iter().all(|&total| total == 10.0));
        let episodes = column(&sandbox, &file, "episode");
        assert!(episodes.contains(&7.0) && !episodes.contains(&2.0) && !episodes.contains(&5.0));
    }
}

#[test]
fn a_nan_or_too_many_failures_stop_the_run_and_leave_its_checkpoints() {
    let sandbox = sandbox_with(&["fixtures"]);
    let train = format!("train --plugin fixtures.so --env counter {PPO} --checkpoint-every 64");
    for (run, settings, words) in [
        (
            "env",
            "--set env.fault='nan' --set env.episodes=[16]",
            "env `counter` PLUGIN: signal `reward` is NaN",
        ),
        (
            "obs",
            "--obs counter --set obs.fault='nan' --set obs.episodes=[16]",
            "observer `counter` PLUGIN: observation element 0 is NaN",
        ),
        (
            "reward",
            "--reward counter --set reward.fault='nan' --set reward.episodes=[16]",
            "reward `counter` PLUGIN: term `count` is NaN",
        ),
        (
            "limit",
            "--set env.fault=panic --set env.episodes=[16,17] --set max_env_failures=1",
            "(1) failures: env `counter` PLUGIN: caught a panic",
        ),
    ] {
        let (_, log) = sandbox.exits(1, &format!("{train} --steps 512 --out {run} {settings}"));
        assert!(log.contains(&words.replace("PLUGIN", FIXTURES)), "{log}");
        assert_eq!(log.contains("rebuilding"), run == "limit", "{log}");
        assert_eq!(checkpoints(&sandbox, run).len(), 2);
        let repaired = format!("--set {}.episodes=[]", run.replace("limit", "env"));
        let branch = format!("train --plugin fixtures.so --resume {run} --out {run}-2 {repaired}");
        assert_eq!(sandbox.json(&branch)["steps"], 512);
    }
}

#[test]
fn a_plugin_logs_through_the_host_at_its_level() {
    let sandbox = sandbox_with(&["fixtures"]);
    let eval = "eval --plugin fixtures.so --env counter --policy first --episodes 1";
    let line = "plugin `rlgrid-plugin-fixtures`: starting a test episode index=0";
    assert!(sandbox.exits(0, &format!("{eval} --verbose")).1.contains(line));
    assert!(!sandbox.exits(0, eval).1.contains(line));
}

#[test]
fn lagged_actors_on_the_vacuum_are_reproducible_across_threads_and_a_resume() {
    let sandbox = sandbox_with(&["vacuum"]);
    let weights = |args: &str| {
        sandbox.json(&format!("train --plugin vacuum.so {args}"))["weights_sha256"].clone()
    };
    let start = format!("--env vacuum {}", PPO.replace("--threads 1", ""));
    let lagged = format!("{start} --set algo.actor_lag=1");
    let whole = weights(&format!("{lagged} --steps 384 --threads 1"));
    assert_ne!(weights(&format!("{start} --steps 384")), whole);
    assert_eq!(weights(&format!("{lagged} --steps 384 --threads 3")), whole);
    // The budget is the same from the start, since the learning rate may follow it.
    weights(&format!("{lagged} --steps 384 --checkpoint-every 192 --out run"));
    let folder = std::fs::read_dir(sandbox.path("run/checkpoints")).unwrap();
    let earliest = folder.map(|item| item.unwrap().file_name()).min().unwrap();
    assert_eq!(
        weights(&format!("--resume run/checkpoints/{} --out branch", earliest.display())),
        whole
    );
}

#[test]
fn the_generated_c_plugins_pass_the_check_and_work_in_every_command() {
    let sandbox = Sandbox::new();
    let plugins = [("battery", "env"), ("steady", "reward"), ("squash", "observer")]
        .map(|(name, kind)| format!("--plugin {}", c_plugin(&sandbox, name, kind, str::to_owned)))
        .join(" ");
    for task in ["battery", "cartpole --reward steady --obs squash"] {
        assert_eq!(sandbox.json(&format!("check {plugins} --env {task}"))["passed"], true);
    }
    let play = |policy| sandbox.json(&format!("eval {plugins} --env battery --policy {policy}"));
    assert!(mean(&play("threshold"), "return") > 10.0 && mean(&play("random"), "return") < 0.0);

    // Buy, then sell at a loss of a tenth.
    sandbox.write("actions", "1\n2\n");
    let steps = sandbox.lines(&format!("rollout {plugins} --env battery --actions actions"));
    let price = |step: usize| 1.0 + steps[step]["signals"]["observation"][1].as_f64().unwrap();
    let reward = |step: usize| steps[step]["reward"].as_f64().unwrap();
    assert!((reward(1) + price(0)).abs() < 1e-12 && (reward(2) - 0.9 * price(1)).abs() < 1e-12);

    let bench = format!("bench {plugins} --env battery {PPO} --seeds 2 --steps 64 --episodes 2");
    let rows = sandbox.json(&bench)["results"].as_array().unwrap().clone();
    assert!(rows.iter().map(|row| &row["policy"]).eq(["random", "threshold", "ppo"].iter()));
    sandbox.refuses(
        &format!("check {plugins} --env battery --set env.capacity=0"),
        &["`env.capacity`"],
    );
}

#[test]
fn check_fails_an_env_that_breaks_the_contract() {
    let sandbox = Sandbox::new();
    let library = c_plugin(&sandbox, "leaky", "env", |source| {
        source.replace("episode->seed}", "episode->seed, .charge = b->now.hour > 0}")
    });
    let (report, log) = sandbox.exits(1, &format!("check --plugin {library} --env leaky"));
    assert!(
        report.contains("FAILED   reset") && log.contains("of plugin `leaky`"),
        "{report}{log}"
    );
}

#[test]
fn every_built_in_passes_the_check() {
    let sandbox = Sandbox::new();
    let list = sandbox.json("list");
    // These two have nothing to play until they are given the user's files.
    let envs = list["envs"].as_array().unwrap().iter().map(|name| name.as_str().unwrap());
    for env in envs.filter(|name| !["grid", "topology", "voltvar"].contains(name)) {
        sandbox.ok(&format!("check --env {env} --steps 20"));
    }
}

#[test]
fn the_example_plugins_pass_the_check() {
    let sandbox = sandbox_with(&["vacuum", "shaping"]);
    for task in [
        "vacuum --set env.max_step=60",
        "vacuum --set env.max_step=60 --set env.true_mask=true --obs vacuum-baseline",
        "grid-ieee13 --steps 20 --obs headroom --reward carbon",
        "probe-discount --obs history --reward linear",
    ] {
        sandbox.ok(&format!("check --plugin vacuum.so --plugin shaping.so --env {task}"));
    }
}

#[test]
fn the_example_rewards_and_observers_compute_what_they_say() {
    let sandbox = sandbox_with(&["shaping"]);
    let rollout = |task: &str| {
        sandbox.lines(&format!("rollout --plugin shaping.so --policy random --env {task}"))
    };
    let numbers = |value: &Value| serde_json::from_value::<Vec<f64>>(value.clone()).unwrap();
    let near = |value: &Value, expected: f64| (value.as_f64().unwrap() - expected).abs() < 1e-5;

    let steps = rollout(
        "grid-ieee13 --steps 1 --obs headroom --reward carbon --set reward.intensity=[0.5]",
    );
    let Value::Object(step) = &steps[1] else { panic!() };
    let kw: f64 = numbers(&step["signals"]["site_kw"]).iter().sum();
    assert!(kw > 0.0 && near(&step["terms"]["carbon"], -0.2 * 0.5 * kw / 3600.0));
    let lowest = numbers(&step["signals"]["voltage_pu"]).into_iter().fold(2.0, f64::min);
    let room = numbers(&step["observation"]);
    assert!(near(&room[0].min(room[2]).min(room[4]).into(), (lowest - 0.95) / 0.1));

    let steps = rollout(
        "cartpole --obs history --set obs.frames=2 --set obs.signals=['observation'] --reward linear \
         --set reward.termination=7 --set reward.terms=[{signal='observation',weight=2}]",
    );
    let [.., before, last] = &steps[..] else { panic!() };
    let states = [before, last].map(|step| numbers(&step["signals"]["observation"]));
    assert!(states.concat().iter().enumerate().all(|(at, &x)| near(&last["observation"][at], x)));
    assert!(near(&last["reward"], 1.0 - 7.0 + 2.0 * states[1].iter().sum::<f64>()));
}

#[test]
fn plugin_new_refuses_bad_names_and_overwrites_nothing() {
    let sandbox = Sandbox::new();
    sandbox.ok("plugin new tank --kind env");
    assert!(sandbox.read("tank/src/lib.rs").contains("Entry::env(\"tank\""));
    assert!(sandbox.read("tank/vendor/core/src/env.rs").contains("pub trait Env"));
    sandbox.write("tank/src/lib.rs", "my work");
    sandbox.refuses("plugin new tank --kind reward", &["tank exists"]);
    assert_eq!(sandbox.read("tank/src/lib.rs"), "my work");
    sandbox.refuses("plugin new cartpole --kind env", &["built in"]);
    for name in ["../up", "Tank", "9lives", "a\"b", "serde", &"a".repeat(65)] {
        sandbox.refuses(&format!("plugin new {name} --kind env"), &["cannot name a plugin"]);
    }
}
