//! What keeps a savings figure honest.

use rlgrid_core::Status;
use serde_json::json;

use crate::support::{Setup, assert_near, metric, play, script, signal};

#[test]
fn a_policy_that_runs_nothing_is_flagged_beside_its_saving() {
    let mut task = Setup::new(json!({ "episode_hours": 400 })).start();
    while task.step(&[0.0]).unwrap().status == Status::Running {}
    let record = task.record().unwrap();
    let got = |name| metric(&task, &record, name);
    assert_eq!((got("savings_vs_idle_off"), got("completion_rate")), (1.0, 0.0));
    assert_eq!(got("jobs_lost"), 20.0 * (400.0 - 337.0));
    let work = task.spec().metrics.iter().find(|metric| metric.name == "work_kept_up").unwrap();
    assert!(work.caution.as_ref().unwrap().applies(got("work_kept_up")));
}

#[test]
fn the_shadow_cluster_is_what_the_two_baselines_do() {
    let bursty = json!({ "generator": "poisson", "episode_hours": 300, "nodes": 40 });
    for (baseline, bill) in [("always-on", "always_on_cost"), ("idle-off", "idle_off_cost")] {
        let mut task = Setup::new(bursty.clone()).start();
        let record = play(&mut task, baseline, |_| {});
        assert_near(metric(&task, &record, "cost"), metric(&task, &record, bill), 1e-9, baseline);
    }
}

#[test]
fn a_job_is_billed_for_its_hours_at_their_prices() {
    let settings = json!({ "episode_hours": 5, "price_start": 0, "builtin_prices": "sine" });
    let mut task = Setup::new(settings).file("jobs", script(&[vec![], vec![[2, 3, 48]]])).start();
    let record = play(&mut task, "idle-off", |_| {});
    let price = |hour: f64| 20.0 + 4.0 * (std::f64::consts::TAU * hour / 24.0).sin();
    let mwh = 3.0 * (150.0 + 300.0 / 2.0) * 1e-6;
    assert_near(metric(&task, &record, "cost"), mwh * (price(2.0) + price(3.0)), 1e-8, "the cost");
}

#[test]
fn the_policy_sees_no_job_before_it_arrives() {
    let settings = json!({ "episode_hours": 8, "price_start": 0 });
    let seen = |hour: usize| {
        let mut arrivals = vec![vec![[1, 1, 1]]; 8];
        arrivals[hour].push([9, 4, 96]);
        let mut task = Setup::new(settings.clone()).file("jobs", script(&arrivals)).start();
        let mut observe = || {
            task.step(&[0.0]).unwrap();
            (task.percept().observation.to_vec(), signal(&task, "pending_job_count"))
        };
        [(); 5].map(|()| observe())
    };
    let (sooner, later) = (seen(4), seen(7));
    assert_eq!(sooner[..4], later[..4]);
    assert_eq!(sooner[4].1, later[4].1 + 1.0);
}

#[test]
fn test_weeks_are_unseen_and_a_review_marks_the_others() {
    let mut task = Setup::new(json!({})).start();
    let record = play(&mut task, "sized", |_| {});
    assert_eq!(metric(&task, &record, "seen_in_training"), 0.0);

    let mut task = Setup::new(json!({ "eval_months": 24 })).start();
    let record = play(&mut task, "sized", |_| {});
    let months: Vec<_> = record.periods.iter().filter(|period| period.kind == "month").collect();
    assert_eq!(months.len(), 24);
    assert!(months[0].seen_in_training && !months[23].seen_in_training);
}
