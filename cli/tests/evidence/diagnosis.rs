//! `rlg diagnose` on runs that were each broken in a known way.

use crate::*;

/// Trains, and gives each finding's `what` and `try`.
fn findings(sandbox: &Sandbox, settings: &str) -> Vec<String> {
    let run = sandbox.json(&format!("train --plugin tape.so {settings}"))["run"]
        .as_str()
        .unwrap()
        .to_owned();
    let document = sandbox.json(&format!("diagnose {run} --plugin tape.so"));
    let findings = document["findings"].as_array().unwrap().iter();
    findings.map(|finding| format!("{}: {}", finding["what"], finding["try"])).collect()
}

#[test]
fn each_known_fault_is_named_with_a_setting_to_try() {
    let sandbox = tape();
    let raw = format!(
        "--env tape --set env.days=days.txt {PPO} --steps 120 --set algo.norm_obs=false --set algo.norm_reward=false"
    );
    let cartpole = format!("--env cartpole {PPO} --steps 600");
    let dqn = "--env cartpole --algo dqn --steps 600 --set algo.hidden=[8] --set algo.train_freq=1 \
        --set algo.gradient_steps=1 --set algo.batch_size=8 --set log_every=50";
    for (settings, words) in [
        (format!("{raw} --set env.fee=-5000"), ["observations are unscaled", "algo.norm_obs=true"]),
        (
            format!("{raw} --reward wage --set reward.rate=1e5"),
            ["rewards are unscaled", "algo.norm_reward=true"],
        ),
        (
            format!("{cartpole} --set obs.signals=[\"reward\"] --set wrappers.delay.steps=600"),
            ["constant", "--obs"],
        ),
        (
            format!("{cartpole} --reward passthrough+wage --set reward.wage.rate=500"),
            ["`wage.pay` swamps", "smaller"],
        ),
        (format!("{cartpole} --set algo.learning_rate=1"), ["collapsed", "algo.learning_rate"]),
        (format!("{cartpole} --set algo.learning_rate=1e-9"), ["too small", "algo.learning_rate"]),
        (
            format!(
                "{dqn} --set algo.learning_starts=20 --set algo.learning_rate=1 --set algo.gamma=1 --set algo.hidden=[32,32] --set algo.target_update_interval=1"
            ),
            ["diverging", "algo.learning_rate"],
        ),
        (format!("{dqn} --set algo.learning_starts=5000"), ["no update", "--steps"]),
        (format!("--env mountain-car {PPO} --steps 60"), ["no gain over `random`", "--steps"]),
    ] {
        let found = findings(&sandbox, &settings);
        assert!(
            found.iter().any(|finding| words.iter().all(|word| finding.contains(word))),
            "{settings}: {found:?}"
        );
    }
}

#[test]
fn a_sound_run_has_no_finding() {
    let sandbox = tape();
    let found = findings(
        &sandbox,
        &format!("--env tape --set env.days=days.txt {PPO} --steps 6000 --set algo.gamma=0.5"),
    );
    assert!(found.is_empty(), "{found:?}");
    let found = findings(&sandbox, &format!("--env probe-truncation {PPO} --steps 60"));
    assert!(found.is_empty(), "no action matters there, but: {found:?}");
}

#[test]
fn a_check_notes_a_bad_scale_and_still_passes() {
    let sandbox = tape();
    let scales = |fee: f64| {
        let document = sandbox.json(&format!("check {TAPE} --set env.fee={fee}"));
        document["checks"]
            .as_array()
            .unwrap()
            .iter()
            .find(|check| check["check"] == "scales")
            .unwrap()["verdict"]
            .clone()
    };
    assert_eq!([scales(0.0), scales(-5000.0)], ["passed", "noted"]);
}

#[test]
fn a_rollout_shows_each_action_with_its_probabilities() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("train --env cartpole {PPO} --steps 60 --out run"));
    let lines = sandbox.lines("rollout --policy run --steps 5");
    let moves: String = lines[1..].iter().map(|line| format!("{}\n", line["action"])).collect();
    sandbox.write("moves.jsonl", moves);
    let replayed = sandbox.lines("rollout --env cartpole --actions moves.jsonl");
    assert_eq!(replayed[5]["observation"], lines[5]["observation"]);
    for line in &lines[1..] {
        let chance = |action: u64| line["probabilities"][action as usize].as_f64().unwrap();
        assert!(
            (chance(0) + chance(1) - 1.0).abs() < 1e-6
                && chance(line["action"].as_u64().unwrap()) >= 0.5
        );
    }
}
