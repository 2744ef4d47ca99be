//! Nothing is reused, resumed or pooled across settings, files or plugins.

use serde_json::{Value, json};

use crate::*;

#[test]
fn a_bench_and_a_sweep_refuse_to_grow_once_a_file_or_plugin_has_changed() {
    let sandbox = tape();
    let bench = format!("bench {TAPE} {PPO} --steps 60 --baselines --out bench");
    let sweep = format!("sweep {TAPE} {PPO} --steps 60 --vary algo.gamma=0.9,0.99 --out sweep");
    sandbox.ok(&format!("{bench} --seeds 1"));
    sandbox.ok(&format!("{sweep} --seeds 1"));
    let all_refuse = |what: &str| {
        for command in [
            &format!("{bench} --seeds 2"),
            &format!("{sweep} --seeds 2"),
            "bench bench --plugin tape.so",
            "sweep sweep --plugin tape.so",
        ] {
            sandbox.refuses(command, &[what, "changed"]);
        }
    };
    for file in ["days.txt", "days.txt.notes"] {
        let original = sandbox.read(file);
        sandbox.write(file, original.replacen(['0', 'a'], "1", 1));
        all_refuse(file);
        sandbox.write(file, original);
    }
    build_tape(&sandbox, -100);
    all_refuse("plugin `tape`");
}

#[test]
fn a_resume_on_changed_inputs_is_refused_unless_it_is_asked_for() {
    let sandbox = tape();
    sandbox.ok(&format!("train {TAPE} {PPO} --steps 60 --out run"));
    sandbox.write("days.txt.notes", "other notes");
    let resume = "train --plugin tape.so --resume run --steps 120";
    sandbox.refuses(resume, &["days.txt.notes", "changed", "--allow-changed-inputs"]);
    sandbox.refuses(&format!("{resume} --out branch"), &["days.txt.notes", "changed"]);
    assert_eq!(sandbox.json(&format!("{resume} --allow-changed-inputs"))["steps"], 120);
    sandbox.ok("eval run --plugin tape.so --out tested");
    assert_every_form_says(&sandbox, "tested", "partly before and partly after");

    build_tape(&sandbox, -100);
    sandbox
        .refuses("train --plugin tape.so --resume run --steps 180", &["plugin `tape`", "changed"]);
}

#[test]
fn a_project_that_is_moved_works_where_it_lies() {
    let sandbox = tape();
    sandbox.write("ours/data/days.txt", days(40));
    sandbox.write("ours/study.toml", "[env]\nname = 'tape'\ndays = '../ours/data/days.txt'");
    let study = format!("--plugin tape.so --config ours/study.toml {PPO}");
    let whole = sandbox.json(&format!("train {study} --steps 120 --out whole"));
    sandbox.ok(&format!("train {study} --steps 60 --out ours/runs/a"));
    let bench = sandbox.json(&format!("bench {study} --steps 60 --seeds 1 --out ours/bench"));
    sandbox.ok(&format!(
        "sweep {study} --steps 60 --seeds 1 --vary algo.gamma=0.9,0.99 --out ours/sweep"
    ));
    let before = sandbox.json("eval ours/runs/a --plugin tape.so");

    std::fs::create_dir(sandbox.path("colleague")).unwrap();
    std::fs::rename(sandbox.path("ours"), sandbox.path("colleague/theirs")).unwrap();
    let (theirs, study) = (
        "colleague/theirs",
        study.replace("ours/study.toml", "colleague/theirs/bench/tape/ppo/seed-0/config.toml"),
    );
    assert_eq!(sandbox.json(&format!("eval {theirs}/runs/a --plugin tape.so")), before);
    assert_eq!(
        sandbox.json(&format!("bench {theirs}/bench --plugin tape.so"))["results"],
        bench["results"]
    );
    let grown = sandbox.json(&format!("bench {study} --seeds 2 --out {theirs}/bench"));
    assert_eq!(row(&grown, "ppo")["seeds"], json!([0, 1]));
    sandbox.ok(&format!("sweep {theirs}/sweep --plugin tape.so"));
    let resumed =
        sandbox.json(&format!("train --plugin tape.so --resume {theirs}/runs/a --steps 120"));
    assert_eq!(resumed["weights_sha256"], whole["weights_sha256"]);

    // A run that leaves its data behind still finds it.
    std::fs::rename(sandbox.path("colleague/theirs/runs/a"), sandbox.path("alone")).unwrap();
    sandbox.ok("eval alone --plugin tape.so");
}

#[test]
fn a_study_knows_itself_from_another_working_directory() {
    let sandbox = tape();
    sandbox.write("elsewhere/empty", "");
    for study in ["bench", "sweep --vary algo.gamma=0.9,0.99"] {
        let (command, out) =
            (format!("{study} {PPO} --steps 60 --seeds 1 --env tape"), &study[..5]);
        sandbox.ok(&format!("{command} --plugin tape.so --set env.days=days.txt --out {out}"));
        let again =
            format!("{command} --plugin ../tape.so --set env.days=../days.txt --out ../{out}");
        let output =
            sandbox.command(&again).current_dir(sandbox.path("elsewhere")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn a_run_and_its_report_name_every_input_with_its_hash() {
    let sandbox = tape();
    sandbox.write("days.txt.notes", "abc");
    sandbox.ok(&format!("bench {TAPE} {PPO} --steps 60 --seeds 1 --out bench"));
    let status: Value =
        serde_json::from_str(&sandbox.read("bench/tape/ppo/seed-0/status.json")).unwrap();
    // The test vector of FIPS 180.
    let abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(
        (&status["inputs"]["env.days: days.txt.notes"], &status["backend"]),
        (&json!(abc), &json!("fused"))
    );
    let (inputs, page) = (status["inputs"].as_object().unwrap(), sandbox.read("bench/report.html"));
    assert_eq!(
        inputs.keys().collect::<Vec<_>>(),
        ["env.days: days.txt", "env.days: days.txt.notes", "plugin tape 1.0.0"]
    );
    assert!(
        inputs
            .iter()
            .all(|(name, hash)| page.contains(name) && page.contains(hash.as_str().unwrap()))
    );
}

#[test]
fn a_report_pools_only_finished_runs_of_one_identity() {
    let sandbox = tape();
    let train = |seed: u64| {
        sandbox.ok(&format!("train {TAPE} {PPO} --steps 120 --seed {seed} --out run-{seed}"))
    };
    (0..3).for_each(|seed| drop(train(seed)));
    sandbox.write(
        "run-2/status.json",
        sandbox.read("run-2/status.json").replace("finished", "interrupted"),
    );
    sandbox.write("days.txt.notes", "other notes");
    train(3);
    let report =
        sandbox.json("report run-0 run-1 run-2 run-3 --plugin tape.so --baselines --out all");
    let seeds: Vec<_> = rows(&report).iter().map(|row| row["seeds"].clone()).collect();
    assert_eq!(seeds, [json!([0, 1]), json!([2]), json!([3])]);
    assert_every_form_says(&sandbox, "all", "has not finished");
}

#[test]
fn the_best_policy_is_never_left_over_from_other_terms() {
    let sandbox = tape();
    let train = format!("train {TAPE} {PPO} --steps 600 --validate-every 300");
    sandbox.ok(&format!("{train} --out parent"));
    // With this fee no return can reach the parent's.
    sandbox
        .ok("train --plugin tape.so --resume parent --out branch --steps 1200 --set env.fee=0.5");
    let step = |run: &str| {
        sandbox.ok(&format!("eval {run} --plugin tape.so --baselines --out {run}-tested"));
        let results: Value =
            serde_json::from_str(&sandbox.read(&format!("{run}-tested/results.json"))).unwrap();
        results["entrants"][0]["trials"][0]["training"]["policy_step"].as_u64().unwrap()
    };
    assert!(step("branch") > 600);

    sandbox.ok("train --plugin tape.so --resume parent --steps 1200 --validate-every never");
    assert_eq!(step("parent"), 1200);
    assert!(sandbox.path("parent/earlier-best-1.safetensors").exists());
}

#[test]
fn a_learner_that_made_no_update_is_not_tabled() {
    let sandbox = Sandbox::new();
    let idle = "--env cartpole --algo dqn --steps 200 --set algo.learning_starts=500";
    sandbox.refuses(&format!("bench {idle} --out bench"), &["learning_starts"]);
    sandbox.refuses(
        &format!("sweep {idle} --vary algo.gamma=0.9,0.99 --out sweep"),
        &["learning_starts"],
    );
    assert!(!sandbox.path("bench").exists() && !sandbox.path("sweep").exists());
    sandbox.ok(&format!("train {idle} --out run"));
    sandbox.refuses("report run", &["learning_starts"]);
}
