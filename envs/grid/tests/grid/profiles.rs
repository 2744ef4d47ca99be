//! Measured profiles that are longer than an episode.

use std::collections::BTreeSet;
use std::path::Path;

use rlgrid_core::{Blueprint, Episode, Split};
use rlgrid_grid::internal::{Screener, Screening};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::common::*;

/// A table whose power is the hour of the day.
fn hours(folder: &Path, name: &str, hours: std::ops::Range<u32>) -> Value {
    let rows: String = hours.map(|hour| format!("2025-06-21 {hour:02}:00,{hour}\n")).collect();
    json!([{ "bus": 675, "csv": write(folder, name, &format!("timestamp,kw\n{rows}")) }])
}

fn starts(blueprint: &Blueprint, split: Split, name: &str) -> Vec<u32> {
    let mut task = blueprint.task().unwrap();
    let start = |index| {
        task.reset(Episode::held_out(split, index)).unwrap();
        signal(&task, name)[0] as u32
    };
    (0..120).map(start).collect()
}

#[test]
fn the_splits_share_out_the_hours_of_a_day() {
    let folder = tempdir().unwrap();
    let day = fixed(json!({ "pv": hours(folder.path(), "sun.csv", 0..24) }));
    let whole = blueprint("grid-ieee13", day.clone()).unwrap();
    let played = |split| BTreeSet::from_iter(starts(&whole, split, "pv_kw"));
    assert_eq!(played(Split::Test), [1, 6, 11, 16, 21].into());
    assert_eq!(played(Split::Validation), [2, 7, 12, 17, 22].into());
    assert_eq!(
        played(Split::Train),
        (0..24).filter(|hour| ![1, 2].contains(&(hour % 5))).collect()
    );
    let spec = &whole.spec().env;
    assert_eq!((spec.portions.len(), &spec.overlap), (24, &None));
    assert_eq!(spec.portions[1].span, Some(1_750_467_600..1_750_471_200));

    let noon = blueprint("grid-ieee13", merged(day.clone(), json!({ "profile_start": 43_200 })));
    assert_eq!(starts(&noon.unwrap(), Split::Test, "pv_kw"), [12; 120]);
    let late = merged(day, json!({ "profile_start": 86_000 }));
    assert_mentions(&refusal("grid-ieee13", late), &["env.profile_start", "82800"]);
}

#[test]
fn sun_and_load_are_those_of_the_same_hour() {
    let folder = tempdir().unwrap();
    let with =
        |loads| fixed(json!({ "pv": hours(folder.path(), "sun.csv", 0..12), "loads": loads }));
    let both = blueprint("grid-ieee13", with(hours(folder.path(), "use.csv", 5..24))).unwrap();
    let sun = starts(&both, Split::Train, "pv_kw");
    assert_eq!(sun, starts(&both, Split::Train, "load_kw"));
    assert!(sun.iter().all(|hour| (5..12).contains(hour)));

    let apart = with(hours(folder.path(), "use.csv", 14..24));
    assert_mentions(&refusal("grid-ieee13", apart), &["sun.csv", "use.csv", "no whole episode"]);
    let undated =
        json!([{ "bus": 675, "csv": write(folder.path(), "use.csv", "hours,kw\n0,1\n9,2\n") }]);
    assert_mentions(&refusal("grid-ieee13", with(undated)), &["cannot be lined up"]);
}

#[test]
fn a_test_that_shares_its_data_says_so() {
    let folder = tempdir().unwrap();
    let overlap = |settings| blueprint("grid-ieee13", settings).unwrap().spec().env.overlap.clone();
    let profile =
        |rows| json!({ "pv": [{ "bus": 675, "csv": write(folder.path(), "sun.csv", rows) }] });
    assert_eq!(overlap(json!({})), None);
    assert_eq!(overlap(profile("minutes,kw\n0,1\n60,2\n")), None);
    let short = overlap(profile("minutes,kw\n0,1\n60,2\n100,3\n")).unwrap();
    assert_mentions(&short, &["sun.csv", "too short", "env.profile_start"]);
    assert_mentions(&overlap(fixed(json!({}))).unwrap(), &["env.scenarios.random"]);

    let long = merged(profile("seconds,kw\n0,1\n200,300\n"), json!({ "episode_seconds": 20 }));
    let library = |split| {
        let mut rules = Screening::default();
        (rules.candidates, rules.split, rules.recovery) = (2, split, [-1e6, 1.0]);
        (rules.min_integral, rules.min_overvoltage_integral) = (0.0, 0.0);
        let env = blueprint("grid-ieee13", long.clone()).unwrap().config().env;
        let screener = Screener::new(&env, rules).unwrap();
        let library = screener.library(&screener.screen(|| {}).unwrap()).unwrap();
        write(folder.path(), "library.jsonl", &library.to_text().unwrap())
    };
    let using = |key: &str, split| overlap(merged(long.clone(), json!({ key: library(split) })));
    assert_eq!(using("library", None), None);
    assert_eq!(using("test_library", Some(Split::Test)), None);
    assert_mentions(&using("test_library", None).unwrap(), &["--split test"]);
    assert_mentions(&using("library", Some(Split::Test)).unwrap(), &["--split train"]);
}
