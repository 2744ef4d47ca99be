//! A test is on data that training did not see, and counts each episode once.

use crate::*;

#[test]
fn a_test_that_has_moved_onto_training_data_is_refused() {
    let sandbox = tape();
    sandbox.ok(&format!("train {TAPE} {PPO} --steps 60 --out run"));
    sandbox.write("more.txt", days(80));
    sandbox.ok("eval run --plugin tape.so --set env.days=more.txt");

    // Of 24 days the test takes those from 18 on, which the run trained and validated on.
    sandbox.write("days.txt", days(24));
    sandbox.refuses("eval run --plugin tape.so", &["the days", "in_sample=true"]);
    sandbox.ok(&format!("train {TAPE} {PPO} --steps 60 --init-from run --out heir"));
    sandbox.refuses("eval heir --plugin tape.so", &["the days", "in_sample=true"]);
    sandbox.ok("rollout --policy run --plugin tape.so");
}

#[test]
fn data_too_short_to_split_is_tested_only_in_sample() {
    let sandbox = tape();
    sandbox.write("days.txt", days(3));
    let bench = format!("bench {TAPE} {PPO} --steps 60 --seeds 2 --out bench");
    sandbox.refuses(&bench, &["too few days", "in_sample=true"]);
    assert!(!sandbox.path("bench").exists());
    sandbox.ok(&format!("{bench} --set in_sample=true"));
    assert_every_form_says(&sandbox, "bench", "in-sample");

    let untuned = sandbox.json(&format!("eval {TAPE} --policy rule")).to_string();
    assert!(untuned.contains("keeps its defaults") && !untuned.contains("is in-sample"));
}

#[test]
fn a_repeated_episode_adds_no_evidence() {
    let sandbox = tape();
    let eval = |episodes: u64| {
        sandbox.json(&format!("eval {TAPE} --policy rule --episodes {episodes} --out e{episodes}"))
    };
    let (once, often) = (eval(10), eval(47));
    assert_eq!(row(&often, "rule")["episodes"], 10);
    assert_eq!(row(&often, "rule")["metrics"], row(&once, "rule")["metrics"]);
    assert_every_form_says(&sandbox, "e47", "37 only repeated");

    // These are alike in their totals, but are no repeats.
    let drawn = sandbox.json("eval --env mountain-car --policy random --episodes 6");
    assert_eq!(row(&drawn, "random")["episodes"], 6);
}

#[test]
fn an_episode_that_never_ends_is_cut_and_the_result_says_so() {
    let sandbox = tape();
    for mode in [1, 2] {
        let eval =
            format!("eval {TAPE} --policy random --episodes 1 --baselines --set env.mode={mode}");
        let limited = sandbox.json(&format!("{eval} --set max_episode_ticks=50 --out cut-{mode}"));
        assert_eq!(mean(row(&limited, "random"), "length"), 50.0);
        assert_every_form_says(&sandbox, &format!("cut-{mode}"), "were cut");
    }
    let unlimited =
        sandbox.json(&format!("eval {TAPE} --policy random --episodes 1 --set env.mode=1"));
    assert_eq!(mean(row(&unlimited, "random"), "length"), 1e6);
}
