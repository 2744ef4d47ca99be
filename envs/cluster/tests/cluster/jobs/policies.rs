//! What a policy sees, may do and earns.

use std::f64::consts::TAU;

use rlgrid_core::random::{self, RngExt};
use rlgrid_core::{Episode, Split, Task};
use serde_json::json;

use super::{drawn, job, metrics, starts, swf};
use crate::support::{Setup, assert_near, signal, signals};

const WAIT: usize = 128;

fn allowed(task: &Task) -> Vec<usize> {
    (0..=WAIT).filter(|&action| task.percept().mask[action]).collect()
}

fn play_at_random(task: &mut Task, seed: u64) -> Vec<usize> {
    let mut stream = random::stream(seed, "actions", 0);
    starts(task, |task| {
        let allowed = allowed(task);
        let action = allowed[stream.random_range(0..allowed.len() as u32) as usize];
        task.step(&[action as f64]).unwrap().status
    })
}

#[test]
fn each_reward_sums_to_its_metrics_whatever_the_policy_does() {
    for seed in 0..30 {
        let (machine, jobs, setup) = drawn(seed, 50, [1, 200][seed as usize % 2]);
        let mut task = setup.start();
        assert_eq!(play_at_random(&mut task, seed).len(), 50);
        let [total, slowdown] = metrics(&mut task, ["return", "bounded_slowdown"]);
        assert_near(total, 1.0 - slowdown, 1e-9 * slowdown, seed);

        let mut task = setup.reward("cost", json!({ "wait": 0.03 })).start();
        play_at_random(&mut task, seed);
        let [total, cost, wait] = metrics(&mut task, ["return", "cost", "mean_wait_hours"]);
        let busy_mwh = jobs.iter().map(|job| 15 * job.cores * job.run).sum::<i64>() as f64 / 3.6e9;
        let level = machine.prices.iter().map(|price| price.abs()).sum::<f64>() / 30.0;
        assert_near(total, 1.0 - cost / (busy_mwh * level) - 0.03 * wait, 1e-8, seed);
    }
}

#[test]
fn shaping_moves_a_training_return_by_the_same_amount_for_every_policy() {
    let (.., setup) = drawn(5, 40, 300);
    let totals = |setup: &Setup, split| {
        let mut task = setup.start();
        [0, 1, 2].map(|policy| {
            task.reset(Episode::held_out(split, 0)).unwrap();
            play_at_random(&mut task, policy);
            metrics(&mut task, ["return"])[0]
        })
    };
    let plain = setup.reward("cost", json!({}));
    let (training, test) = (totals(&plain, Split::Train), totals(&plain, Split::Test));
    let shaped = plain.set(json!({ "shaped_training": true }));
    assert_eq!(totals(&shaped, Split::Test), test);
    let moved = totals(&shaped, Split::Train);
    assert!((moved[0] - training[0]).abs() > 1e-3 && training[0] != training[1]);
    (1..3).for_each(|at| assert_near(moved[at] - training[at], moved[0] - training[0], 1e-9, at));
}

#[test]
fn the_features_are_those_of_a_calculation_by_hand() {
    // The mean price is 100. The first hours cost 160, 130, 40 and 70.
    let prices = format!("160\n130\n40\n70\n{}", "100\n".repeat(20));
    let jobs = [job(1800, 9000, 9000, 6), job(1800, 5, 7200, 4), job(2700, 9, 9, 8)];
    let setup = Setup::jobs(json!({ "cores": 8, "whole_log": true }));
    let mut task = setup.file("jobs", swf("", &jobs)).file("prices", prices).start();
    task.step(&[WAIT as f64]).unwrap();
    task.step(&[0.0]).unwrap();
    // Nothing else fits until the first job ends, at 11,700 s, in the hour that costs 70.
    assert_eq!((signal(&task, "time"), allowed(&task)), (11_700.0, vec![0, 1, WAIT]));
    let lg = |x: f64, unit: f64| x.ln_1p() / unit.ln_1p();
    let now = (0.75 * 70.0 + 1.25 * 100.0) / 200.0;
    let gain = now - (40.0 + 70.0) / 200.0;
    let slot = [
        lg(9900.0, 86400.0),
        lg(7200.0, 86400.0),
        lg(4.0, 8.0),
        0.5,
        1.0,
        now - 1.0,
        gain,
        f64::asinh(10.0 * gain),
    ];
    let (sine, cosine) = (TAU * 3.25 / 24.0).sin_cos();
    let observation = signals(&task, "observation");
    let machine = [1.0, 0.0, lg(2.0, 128.0), sine, cosine, 0.7, 1.0];
    let expected =
        (0..).zip(slot).chain((1024..).zip(machine)).chain([(16, 0.0), (1052, 0.4), (1053, 1.0)]);
    expected.for_each(|(at, value)| assert_near(observation[at], value, 1e-12, at));
}

#[test]
fn the_observation_does_not_show_a_true_run_time() {
    let seen = |run: i64| {
        let jobs = [job(0, 5000 + run, 9000, 3), job(10, run, 600, 2), job(4000, run, 60, 1)];
        let setup = Setup::jobs(json!({ "cores": 8, "whole_log": true }));
        let mut task = setup.file("jobs", swf("", &jobs)).start();
        [0.0, 128.0, 128.0].map(|action| {
            task.step(&[action]).unwrap();
            (task.percept().observation.to_vec(), allowed(&task))
        })
    };
    assert_eq!(seen(3), seen(50_000));
}

#[test]
fn a_policy_that_would_always_wait_holds_a_job_for_hold_hours() {
    let jobs = [job(100, 50, 60, 1), job(200, 50, 60, 1)];
    let setup = Setup::jobs(json!({ "cores": 2, "whole_log": true, "hold_hours": 5 }));
    let mut task = setup.file("jobs", swf("", &jobs)).start();
    starts(&mut task, |task| task.step(&[*allowed(task).last().unwrap() as f64]).unwrap().status);
    // The first event at which they have waited 5 hours is the start of hour 6.
    assert_eq!(metrics(&mut task, ["max_wait_hours"]), [6.0 - 100.0 / 3600.0]);
}

#[test]
fn no_policy_can_starve_a_job_that_is_overdue() {
    // Narrow jobs overlap for days, so the wide one never fits unless it gets a reservation.
    let mut jobs = vec![job(0, 3000, 3000, 1), job(1, 60, 60, 4)];
    jobs.extend((1..200).map(|nth| job(1800 * nth, 3000, 3000, 1)));
    let longest = |overdue_hours: Option<u32>| {
        let setup =
            Setup::jobs(json!({ "cores": 4, "whole_log": true, "overdue_hours": overdue_hours }));
        let mut task = setup.file("jobs", swf("", &jobs)).start();
        starts(&mut task, |task| {
            let youngest = allowed(task).into_iter().rfind(|&action| action != WAIT).unwrap();
            task.step(&[youngest as f64]).unwrap().status
        });
        metrics(&mut task, ["max_wait_hours"])[0]
    };
    assert!(longest(None) > 99.0);
    assert!((10.0..11.5).contains(&longest(Some(10))));
}

#[test]
fn a_teacher_suggests_what_it_would_play() {
    for (seed, rule) in (0..).zip(["fcfs", "easy", "sjf", "f1"]) {
        let (.., setup) = drawn(seed, 60, 1);
        let (mut taught, mut played) = (setup.start(), setup.start());
        let order = starts(&mut taught, |task| {
            let mut action = [0.0];
            task.suggest(rule, &mut action).unwrap();
            task.step(&action).unwrap().status
        });
        assert_eq!(order, starts(&mut played, |task| task.play(rule).unwrap().status), "{rule}");
    }
}

#[test]
fn a_restored_episode_goes_on_as_the_unbroken_one() {
    let (.., setup) = drawn(3, 80, 100);
    let (mut unbroken, mut restored) = (setup.start(), setup.blueprint().unwrap().task().unwrap());
    for _ in 0..40 {
        unbroken.step(&[*allowed(&unbroken).iter().rev().nth(1).unwrap_or(&0) as f64]).unwrap();
    }
    restored.restore(&unbroken.save().unwrap().unwrap()).unwrap();
    assert_eq!(play_at_random(&mut restored, 1), play_at_random(&mut unbroken, 1));
    let names = ["return", "cost", "bounded_slowdown"];
    assert_eq!(metrics(&mut restored, names), metrics(&mut unbroken, names));
}

#[test]
fn the_splits_play_their_own_jobs() {
    let mut jobs: Vec<_> = (0..105).map(|nth| job(1000 * nth, 10, 10, 1)).collect();
    jobs[100].cores = 9;
    let setup = Setup::jobs(json!({ "cores": 8, "episode_jobs": 20 })).file("jobs", swf("", &jobs));
    let mut task = setup.start();
    let mut played = |episode| {
        task.reset(episode).unwrap();
        let first = signal(&task, "time") / 1000.0;
        starts(&mut task, |task| task.play("easy").unwrap().status);
        (first, metrics(&mut task, ["jobs_completed", "jobs_rejected"]))
    };
    assert_eq!(played(Episode::held_out(Split::Validation, 0)), (73.0, [11.0, 0.0]));
    assert_eq!(played(Episode::held_out(Split::Test, 0)), (84.0, [20.0, 1.0]));
    let trained: Vec<_> =
        (0..300).map(|index| played(Episode::held_out(Split::Train, index))).collect();
    assert!(trained.iter().all(|(_, counts)| *counts == [20.0, 0.0]));
    let firsts = trained.iter().map(|(first, _)| *first as i64);
    assert_eq!((firsts.clone().min(), firsts.max()), (Some(0), Some(53)));
}
