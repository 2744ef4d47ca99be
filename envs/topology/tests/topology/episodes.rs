//! Windows, the gate, the score and saved state.

use std::collections::BTreeSet;

use rlgrid_core::random::stream;
use rlgrid_core::{Episode, RandomPolicy, Split, Status, Task, TaskConfig};
use serde_json::json;

use crate::common::*;

#[test]
fn the_gate_asks_only_in_danger_and_sums_what_lies_between() {
    let (mut gated, mut every) =
        (Play::new(CASE5, json!({})), Play::new(CASE5, json!({ "gate": false })));
    let mut longest = 0;
    loop {
        let outcome = gated.0.step(&[0.0]).unwrap();
        let mut sum = 0.0;
        for tick in 1..=outcome.ticks {
            sum += every.0.step(&[0.0]).unwrap().reward;
            let limits = every.constant("thermal_limit");
            let danger = every
                .get("rho")
                .iter()
                .zip(limits)
                .any(|(&rho, a)| rho >= 0.9 || (rho >= 0.85 && a < 400.0));
            assert_eq!(
                danger,
                tick == outcome.ticks && (danger || outcome.status == Status::Running)
            );
        }
        assert_eq!(outcome.reward, sum);
        longest = longest.max(outcome.ticks);
        if outcome.status != Status::Running {
            break;
        }
    }
    assert!(longest > 10);
}

#[test]
fn later_windows_start_ten_minutes_before_midnight() {
    let mut play = Play::new(CASE5, json!({}));
    let clock = |play: &Play| ["day", "hour_of_day", "minute_of_hour"].map(|name| play.one(name));
    assert_eq!(clock(&play), [7.0, 0.0, 0.0]);
    play.0.reset(Episode::held_out(Split::Test, 2)).unwrap();
    assert_eq!(clock(&play), [8.0, 23.0, 50.0]);
    let record = play.finish("greedy", 2);
    assert_eq!((record.length(), record.terminated), (864.0, false));
    assert_eq!(record.scenario.unwrap(), "0019/2");
}

#[test]
fn the_hardest_window_is_the_one_that_kills_soonest_but_not_at_once() {
    let mut all = Play::new(CASE5, json!({}));
    let mut hardest = Play::new(CASE5, json!({ "evaluation": "hardest" }));
    for chronic in 0..4 {
        let records = (0..5).map(|day| all.finish("do-nothing", 5 * chronic + day));
        let expected = records.filter(|r| r.length() >= 10.0).min_by_key(|r| r.length() as u64);
        assert_eq!(hardest.finish("do-nothing", chronic).scenario, expected.unwrap().scenario);
    }
}

#[test]
fn scores_run_from_a_blackout_through_doing_nothing_to_low_losses() {
    let mut play = Play::direct(CASE5, json!({}));
    let fatal = (0..20).find(|&episode| play.finish("do-nothing", episode).terminated).unwrap();
    let scores = |play: &mut Play, baseline| {
        let record = play.finish(baseline, fatal);
        ["score", "score_corrected"].map(|name| play.metric(&record, name))
    };
    assert_eq!(scores(&mut play, "do-nothing"), [0.0; 2]);
    let [published, corrected] = scores(&mut play, "greedy");
    assert!(published > 80.0 && published < corrected, "{published} {corrected}");
    play.0.reset(Episode::held_out(Split::Test, fatal)).unwrap();
    play.act(&[(4, &[1, 1, -1])], &[]);
    let record = play.0.record().unwrap();
    assert_close(&[play.metric(&record, "score")], &[-100.0], 0.5, "an immediate blackout");
}

#[test]
fn splits_share_no_chronic_and_training_favours_what_killed_the_agent() {
    let settings = json!({ "generator": { "chronics": 20, "days": 1 }, "window_steps": 20, "actions": "direct" });
    let mut play = Play::new(CASE5, settings);
    let kill = play.action(&[(4, &[1, 1, -1])], &[]);
    let (mut seen, mut hard) = (BTreeSet::new(), 0);
    for index in 0..1000 {
        play.0.reset(Episode::training(3, index)).unwrap();
        // One chronic in seven starts on a Monday.
        if play.one("day_of_week") == 0.0 {
            hard += 1;
            play.0.step(&kill).unwrap();
        } else {
            while play.0.play("do-nothing").unwrap().status == Status::Running {}
        }
        seen.insert(play.0.record().unwrap().scenario.unwrap());
    }
    assert!(seen.len() == 18 && !seen.contains("0017/0") && !seen.contains("0019/0"), "{seen:?}");
    // Three windows weigh 4.7 each and fifteen about 1, against 167 draws if all were equal.
    assert!((380..540).contains(&hard), "{hard}");
}

#[test]
fn a_restored_task_continues_bit_for_bit() {
    let mut config = TaskConfig::with(
        CASE14,
        json!({ "generator": { "chronics": 6, "maintenance_chance": 0.5 } }),
    );
    config.obs = Some(rlgrid_core::Choice::new("graph", json!({})));
    let run = |task: &mut Task, from: u64| {
        let (mut rng, mut trace) = (stream(from, "actions", 0), Vec::new());
        for step in from..from + 60 {
            let mut action = [0.0];
            if step % 5 == 0 {
                RandomPolicy::draw(
                    &task.spec().env.actions,
                    task.percept().mask,
                    &mut rng,
                    &mut action,
                )
                .unwrap();
            }
            if task.step(&action).unwrap().status != Status::Running {
                trace.extend(task.record().unwrap().metrics[..5].iter().map(|m| m.value()));
                task.reset(Episode::training(0, step)).unwrap();
            }
            trace.extend(task.percept().signals.buffer());
            trace.extend(task.percept().observation.iter().map(|&x| f64::from(x)));
        }
        trace
    };
    let mut first = Play::of(&config).unwrap().0;
    for from in [0, 61, 122] {
        let mut second = blueprint(&config).unwrap().task().unwrap();
        second.restore(&first.save().unwrap().unwrap()).unwrap();
        assert!(run(&mut first, from) == run(&mut second, from));
    }
}

#[test]
fn bad_settings_are_named() {
    for (settings, words) in [
        (json!({ "chronic": "019" }), "did you mean `0019`"),
        (json!({ "rules": { "MAX_SUB_CHANGE": 2 } }), "MAX_SUB_CHANGED"),
        (json!({ "rules": { "HARD_OVERFLOW_THRESHOLD": 0 } }), "env.rules.HARD_OVERFLOW_THRESHOLD"),
        (json!({ "split": { "test": 2.5 } }), "env.split.test"),
        (json!({ "split": { "test": [80] } }), "env.split.test"),
        (json!({ "split": { "test": "last" } }), "env.split.test"),
        (json!({ "generator": { "days": 0 } }), "env.generator.days"),
        (json!({ "window_steps": 0 }), "env.window_steps"),
        (json!({ "danger": { "rho": -1 } }), "env.danger.rho"),
    ] {
        let message = Play::of(&TaskConfig::with(CASE5, settings)).err().unwrap().to_string();
        assert!(message.contains(words), "{message}");
    }
}
