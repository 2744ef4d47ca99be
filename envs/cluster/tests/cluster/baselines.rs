//! The rivals, what they teach, and the costs that signals add up to.

use rlgrid_core::{Episode, Split, Status};
use serde_json::json;

use crate::support::{Setup, assert_near, metric, play, reference_file, script, signal};

#[test]
fn cheapest_hours_waits_only_where_that_pays() {
    // A job of two hours arrives in hour 1. Hour 4 is the cheapest, and 8 and 9 the cheapest pair.
    let price = |hour| match hour {
        4 => "30\n",
        8 | 9 => "50\n",
        _ => "100\n",
    };
    for (rule, start) in [
        (json!({}), 8.0),
        (json!({ "delay_cost": 0.05 }), 3.0),
        (json!({ "delay_cost": 0.3 }), 1.0),
        (json!({ "count": 2 }), 3.0),
        (json!({ "patience": 0 }), 1.0),
        (json!({ "horizon": 3 }), 3.0),
    ] {
        let settings = json!({ "price_start": 0, "episode_hours": 12, "cheapest_hours": rule });
        let prices: String = (0..48).map(price).collect();
        let setup = Setup::new(settings).file("prices", prices);
        let (mut task, mut started) =
            (setup.file("jobs", script(&[vec![[2, 1, 96]]])).start(), 0.0);
        play(&mut task, "cheapest-hours", |task| {
            started += signal(task, "launched") * signal(task, "hour");
        });
        assert_eq!(started, start, "{rule}");
    }
}

#[test]
fn cheapest_hours_keeps_to_its_mean_delay() {
    let wait = |hours: f64| {
        let rule = json!({ "delay_cost": 0, "mean_delay": hours });
        let mut task = Setup::new(json!({ "cheapest_hours": rule })).start();
        let record = play(&mut task, "cheapest-hours", |_| {});
        metric(&task, &record, "mean_wait_hours")
    };
    assert!(wait(100.0) > 6.0);
    assert_near(wait(3.0), 3.0, 0.1, "the mean wait");
}

#[test]
fn a_study_tunes_only_what_the_user_has_left_open() {
    let task = Setup::new(json!({ "cheapest_hours": { "count": 1 } })).start();
    let rule = task.spec().env.baselines.iter().find(|b| b.name == "cheapest-hours").unwrap();
    let keys: Vec<_> = rule.tunable.iter().map(|(key, _)| key.as_str()).collect();
    assert_eq!(
        keys,
        ["cheapest_hours.delay_cost", "cheapest_hours.patience", "cheapest_hours.horizon"]
    );
}

#[test]
fn following_a_baseline_s_suggestions_costs_what_it_does() {
    for (actions, baseline) in [
        ("share", "idle-off"),
        ("share", "cheapest-hours"),
        ("nodes", "always-on"),
        ("nodes", "sized"),
        ("nodes", "cheapest-hours"),
    ] {
        let mut task = Setup::new(json!({ "actions": actions, "episode_hours": 500 })).start();
        let played = play(&mut task, baseline, |_| {});
        task.reset(Episode::held_out(Split::Test, 0)).unwrap();
        let mut action = vec![0.0; task.spec().env.actions.width()];
        loop {
            task.suggest(baseline, &mut action).unwrap();
            if task.step(&action).unwrap().status != Status::Running {
                break;
            }
        }
        let followed = task.record().unwrap();
        let ratio = metric(&task, &followed, "cost") / metric(&task, &played, "cost");
        // Only a guess at the hour's arrivals says how many nodes to power for the whole queue.
        let exact = (actions, baseline) != ("nodes", "cheapest-hours");
        assert_near(
            ratio,
            1.0,
            if exact { 0.0 } else { 0.05 },
            format_args!("{actions}, {baseline}"),
        );
    }
}

#[test]
fn the_signals_of_a_metric_add_up_to_it() {
    let crowded =
        json!({ "generator": "poisson", "nodes": 60, "queue_slots": 50, "backlog_cap": 9 });
    let mut task = Setup::new(crowded).set(json!({ "episode_hours": 100 })).start();
    let summed = task.spec().metrics.iter().filter_map(|m| Some((m.name.clone(), m.sums.clone()?)));
    let mut summed: Vec<_> = summed.map(|(name, sums)| (name, sums, 0.0, 0.0)).collect();
    let record = play(&mut task, "sized", |task| {
        for (_, sums, above, below) in &mut summed {
            *above += signal(task, &sums.numerator);
            *below = sums.denominator.as_ref().map_or(1.0, |name| *below + signal(task, name));
        }
    });
    assert!(summed.len() > 10);
    for (name, _, above, below) in summed {
        assert_near(above / below, metric(&task, &record, &name), 1e-6, name);
    }
}

#[test]
#[ignore = "reads RLG_REFERENCE_DATA"]
fn reference_data_cheapest_hours_saves_on_real_prices() {
    let mut task = Setup::new(json!({ "prices": reference_file("prices_2023.csv") })).start();
    let record = play(&mut task, "cheapest-hours", |_| {});
    let got = |name| metric(&task, &record, name);
    assert!(got("savings_vs_idle_off") >= 0.28, "{}", got("savings_vs_idle_off"));
    assert!(got("mean_wait_hours") < 5.0 && got("completion_rate") >= 0.99);
}
