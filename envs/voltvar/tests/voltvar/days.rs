//! Where a day's load and sun come from, and which days each split plays.

use std::collections::BTreeSet;

use rlgrid_core::{Episode, Split, Task, TaskConfig};
use serde_json::json;

use crate::common::*;

/// A feeder whose load is `level` kW all through each day, in points of 6 hours.
fn with_days(property: &str, levels: impl IntoIterator<Item = u32>) -> Feeder {
    let values: Vec<_> = levels.into_iter().flat_map(|level| [level; 4]).collect();
    let shape = format!("New LoadShape.days npts={} interval=6 mult={values:?}", values.len());
    Feeder::new(&format!("{shape}\nLoad.l.kw=1 kvar=0 {property}=days"))
}

/// Every load that a split's steps play or announce.
fn levels_seen(task: &mut Task, split: Split) -> BTreeSet<u32> {
    let day = |index| {
        task.reset(Episode::held_out(split, index)).unwrap();
        let first = scalar(task, "next_load_kw");
        trace(task, "hold", "next_load_kw").into_iter().chain([first]).map(|kw| kw as u32)
    };
    (0..40).flat_map(day).collect()
}

#[test]
fn each_day_of_the_shapes_belongs_to_one_split_even_if_it_comes_twice() {
    for (property, levels) in [
        ("daily", (1..=10).collect::<Vec<_>>()),
        ("yearly", (1..=10).collect()),
        ("daily", [1, 1, 2, 3, 1, 4, 5, 3].into_iter().chain(1..=10).collect()),
    ] {
        let mut task = with_days(property, levels).start(json!({ "shapes": property }));
        assert_eq!(levels_seen(&mut task, Split::Test), [1, 6].into());
        assert_eq!(levels_seen(&mut task, Split::Validation), [3, 8].into());
        assert_eq!(levels_seen(&mut task, Split::Train), [2, 4, 5, 7, 9, 10].into());
        assert_eq!((task.spec().env.test_episodes, &task.spec().env.overlap), (2, &None));
    }
}

#[test]
fn the_days_end_where_the_shortest_data_does() {
    let shape = |name: &str, days: u32| {
        let values: Vec<_> = (1..=4 * days).collect();
        format!(
            "New LoadShape.{name} npts={} interval=6 mult={values:?} action=normalize\n",
            4 * days
        )
    };
    let shapes = shape("week", 7) + &shape("month", 30) + &shape("season", 90);
    let users = "Load.l.daily=month\nPVSystem.p.daily=season\nNew Load.shop bus1=end daily=week";
    let task = Feeder::new(&(shapes + users)).start(json!({}));
    assert_eq!(task.spec().env.portions.len(), 30);
}

#[test]
fn too_few_days_are_no_test_unless_each_episode_varies_them() {
    for (levels, cause) in [(vec![5; 30], "the same"), (vec![1, 2, 1, 2], "two different days")] {
        let feeder = with_days("daily", levels);
        assert!(feeder.start(json!({})).spec().env.overlap.as_ref().unwrap().contains(cause));
        for profiles in ["varied", "generated"] {
            let task = feeder.start(json!({ "profiles": profiles }));
            assert!(task.spec().env.overlap.is_none() && task.spec().env.portions.is_empty());
        }
    }
    let mut pinned = with_days("daily", 1..=10).start(json!({ "day": 7 }));
    assert_eq!(levels_seen(&mut pinned, Split::Train), [7].into());
    assert!(pinned.spec().env.overlap.as_ref().unwrap().contains("env.day"));
}

#[test]
fn random_days_have_the_means_of_their_formulas() {
    const DAYS: u64 = 600;
    // Each peak, averaged over the shift.
    let peak = |hour: f64, centre: f64, width: f64| {
        let apart = |k: i32| (hour - f64::from(k) / 100.0 - centre + 36.0) % 24.0 - 12.0;
        (-100..=100).map(|k| (-(apart(k) / width).powi(2) / 2.0).exp()).sum::<f64>() / 201.0
    };
    let usual = |hour: f64| {
        let home = 0.35 + 0.3 * peak(hour, 7.5, 1.5) + 0.65 * peak(hour, 19.0, 2.5);
        0.75 * home + 0.25 * (0.3 + 0.7 * peak(hour, 13.0, 4.0))
    };
    for (profiles, load, sun) in [
        ("generated", [6.0, 12.0, 18.0, 24.0].map(usual), [0.0, 1.0, 0.0, 0.0]),
        ("varied", [0.5, 0.8, 1.0, 0.4], [0.25, 1.0, 0.25, 0.0]),
    ] {
        let mut task = Feeder::new("").start(json!({ "profiles": profiles, "load_scale": 0.5 }));
        let mut means = [[0.0; 4]; 2];
        for (day, step) in (0..DAYS).flat_map(|day| (0..4).map(move |step| (day, step))) {
            if step == 0 {
                task.reset(Episode::training(0, day)).unwrap();
            }
            task.step(&REST).unwrap();
            means[0][step] += scalar(&task, "load_kw") / 1000.0 / DAYS as f64;
            means[1][step] += scalar(&task, "pv_kw") / 480.0 / DAYS as f64;
        }
        // The mean level is 0.95, and clouds take half of the mean cloudiness, a third.
        assert_close(&means[0], &load.map(|share| 0.95 * share), 0.025);
        assert_close(&means[1], &sun.map(|share| share * 5.0 / 6.0), 0.025);
    }
}

#[test]
fn a_generated_day_is_the_same_at_every_length_of_step() {
    let [fine, usual, hourly] = [450, 900, 3600].map(|seconds| {
        let config = TaskConfig::with("voltvar-ieee13", json!({ "step_seconds": seconds }));
        trace(&mut start(&config), "hold", "load_kw")
    });
    assert_eq!([fine.len(), usual.len(), hourly.len()], [192, 96, 24]);
    let between = (usual[2] + usual[3]) / 2.0;
    assert_close(&[fine[7], hourly[0], fine[6]], &[usual[3], usual[3], between], 1e-9);
}
