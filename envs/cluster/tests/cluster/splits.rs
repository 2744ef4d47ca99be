//! What is held out stays held out.

use rlgrid_core::{EnvSpec, Episode, Split, Status};
use serde_json::{Value, json};

use crate::support::{Setup, hourly_jobs, hourly_prices, metric, play, wave};

const MONDAY: &str = "2025-01-06";

fn priced(weeks: i64, settings: Value) -> Setup {
    Setup::new(settings).file("prices", hourly_prices(MONDAY, weeks, "", wave))
}

fn spec(setup: &Setup) -> EnvSpec {
    setup.blueprint().unwrap().spec().env.clone()
}

/// Whether the test of `later` has data that `earlier` trained or validated on.
fn leaks(earlier: &EnvSpec, later: &EnvSpec) -> bool {
    let mut seen = earlier.portions.iter().filter(|portion| portion.split != Split::Test);
    seen.any(|seen| {
        later.portions.iter().filter(|test| test.split == Split::Test).any(|test| {
            let (a, b) = (seen.span.as_ref().unwrap(), test.span.as_ref().unwrap());
            seen.name == test.name && a.start < b.end && b.start < a.end
        })
    })
}

#[test]
fn portions_stay_put_when_a_file_grows() {
    let trained = spec(&priced(12, json!({})));
    let on = |day, weeks| {
        spec(&Setup::new(json!({})).file("prices", hourly_prices(day, weeks, "", wave)))
    };
    assert!(!leaks(&trained, &trained) && !leaks(&trained, &on(MONDAY, 30)));
    assert!(leaks(&trained, &on("2024-09-02", 30)));
    assert!(!leaks(&trained, &on("2023-01-02", 12)));
    assert!(!leaks(&spec(&Setup::new(json!({}))), &trained));

    let logged =
        |day, weeks| spec(&Setup::new(json!({})).file("jobs", hourly_jobs(day, weeks, |_| 8)));
    assert!(!leaks(&logged(MONDAY, 4), &logged(MONDAY, 9)));
    assert!(leaks(&logged(MONDAY, 4), &logged("2024-12-02", 9)));
}

#[test]
fn an_overlap_names_its_cause() {
    let jobs = |weeks| hourly_jobs(MONDAY, weeks, |_| 8);
    let script = "hour,duration,nodes,cores\n0,1,1,1\n999,1,1,1\n";
    for (setup, cause) in [
        (priced(12, json!({})), None),
        (priced(12, json!({})).file("jobs", jobs(4)), None),
        (priced(14, json!({})).file("jobs", jobs(13)), None),
        (priced(12, json!({ "eval_months": 1 })), None),
        (priced(12, json!({ "episode_hours": 336 })), None),
        (priced(9, json!({})), Some("env.prices")),
        (priced(12, json!({})).file("jobs", jobs(3)), Some("env.jobs")),
        (priced(12, json!({ "price_start": 5 })), Some("env.price_start")),
        (priced(12, json!({ "episode_hours": 337 })), Some("env.episode_hours")),
        (
            priced(12, json!({ "episode_hours": 48 })).file("jobs", script),
            Some("env.episode_hours"),
        ),
        (priced(12, json!({ "eval_months": 2 })), Some("env.eval_months")),
    ] {
        let spec = spec(&setup);
        assert_eq!(leaks(&spec, &spec), cause.is_some(), "{cause:?}");
        assert_eq!(spec.overlap.is_some(), cause.is_some(), "{:?}", spec.overlap);
        assert!(
            spec.overlap.zip(cause).is_none_or(|(said, cause)| said.contains(cause)),
            "{cause:?}"
        );
    }
}

#[test]
fn training_is_the_same_whatever_the_later_weeks_hold() {
    for (log_weeks, replay) in [(5, "exact"), (5, "hourly"), (14, "exact")] {
        let trace = |spike: u32, reward: &str| {
            // Training has the first 5 of 14 weeks, and the first 2 of 5.
            let after = |hour, weeks: i64| if hour >= 168 * weeks { spike } else { 1 };
            let prices =
                hourly_prices(MONDAY, 14, "", |hour| wave(hour) * f64::from(after(hour, 5)));
            let jobs = hourly_jobs(MONDAY, log_weeks, |hour| 4 * after(hour, log_weeks * 2 / 5));
            let setup = Setup::new(json!({ "replay": replay, "carry_over": true }));
            let setup = setup.file("prices", prices).file("jobs", jobs).reward(reward, Value::Null);
            let (mut task, mut trace) = (setup.blueprint().unwrap().task().unwrap(), Vec::new());
            for index in 0..6 {
                task.reset(Episode::training(1, index)).unwrap();
                play(&mut task, "cheapest-hours", |task| {
                    trace.push((task.percept().observation.to_vec(), task.tick_terms().to_vec()));
                });
            }
            trace
        };
        for reward in ["bill", "powersched"] {
            assert!(trace(1, reward) == trace(20, reward), "{log_weeks} weeks, {replay}, {reward}");
        }
    }
}

#[test]
fn an_evaluation_plays_no_hour_twice() {
    for (weeks, settings) in [(12, json!({ "eval_months": 12 })), (1, json!({}))] {
        let mut task = priced(weeks, settings).start();
        assert_eq!(play(&mut task, "sized", |_| {}).length(), 168.0 * weeks as f64);
    }
    assert_eq!(spec(&priced(12, json!({}))).review.unwrap().title, "84 unbroken days");
}

#[test]
fn validation_flags_only_a_policy_that_leaves_its_work_undone() {
    let mut task = priced(12, json!({})).start();
    let flags = |task: &mut rlgrid_core::Task| {
        let record = task.record().unwrap();
        let metrics = task.spec().metrics.iter();
        let cautions =
            metrics.filter_map(|m| Some((m.caution.as_ref()?, metric(task, &record, &m.name))));
        cautions.filter(|(caution, value)| caution.applies(*value)).count()
    };
    // The episode has 336 hours, and nothing starts after the one given.
    for (last_hour, expected) in [(326, 0), (300, 2)] {
        task.reset(Episode::held_out(Split::Validation, 0)).unwrap();
        let mut shares = (0..).map(|hour| [if hour < last_hour { 3.0 } else { 0.0 }]);
        while task.step(&shares.next().unwrap()).unwrap().status == Status::Running {}
        assert_eq!(flags(&mut task), expected);
    }
}
