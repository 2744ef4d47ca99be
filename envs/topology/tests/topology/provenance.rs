//! What the env declares of its data, and how training moves through many chronics.

use std::collections::BTreeSet;

use rlgrid_core::{EnvSpec, Episode, TaskConfig};
use serde_json::{Value, json};

use crate::common::*;

fn spec(folder: &Folder, settings: Value) -> EnvSpec {
    folder.play(settings).0.spec().env.clone()
}

#[test]
fn every_file_and_every_chronic_is_declared() {
    let folder = Folder::new();
    folder.chronics(4, 3, |id, _| id as f64);
    folder.write("chronics/03/start_datetime.info", "2020-01-01");
    folder.write("chronics/03/notes.txt", "");
    let spec = spec(&folder, json!({}));
    let name = |path: &std::path::PathBuf| {
        path.strip_prefix(folder.path("")).unwrap().display().to_string()
    };
    let files: BTreeSet<String> = spec.files.iter().map(name).collect();
    let expected = "config.py grid.json grid_layout.json parameters.json prods_charac.csv \
        chronics/00/load_p.csv chronics/01/load_p.csv chronics/02/load_p.csv chronics/03/load_p.csv \
        chronics/03/start_datetime.info";
    assert_eq!(files, expected.split_whitespace().map(str::to_owned).collect());
    let mut portions =
        spec.portions.iter().map(|p| format!("{} {} {}", p.split, p.name, name(&p.files[0])));
    assert_eq!(portions.clone().count(), 4);
    assert_eq!(portions.next_back().unwrap(), "test chronic 03 chronics/03/load_p.csv");
    assert_eq!(spec.overlap, None);
}

#[test]
fn an_overlap_names_its_cause() {
    let folder = Folder::new();
    assert!(spec(&folder, json!({})).overlap.unwrap().contains("only one chronic"));
    folder.chronics(4, 3, |id, _| id as f64);
    for (settings, words) in [
        (json!({ "chronic": "02" }), "`env.chronic`"),
        (
            json!({ "split": { "train": [0, 1], "test": [1] } }),
            "`env.split` puts test chronic `01` in the train",
        ),
        (json!({ "split": { "validation": [2], "test": [2] } }), "`02` in the validation"),
        (json!({ "split": { "validation": [0, 1], "test": [2, 3] } }), "in the train"),
    ] {
        assert!(spec(&folder, settings).overlap.unwrap().contains(words), "{words}");
    }
}

#[test]
fn held_out_chronics_change_neither_scales_nor_actions() {
    let trace = |held_out_mw: f64| {
        let folder = Folder::new();
        folder.chronics(
            4,
            30,
            |id, row| if id % 2 == 0 { 5.0 + row as f64 / 9.0 } else { held_out_mw },
        );
        let mut play = folder
            .play(json!({ "actions": "unitary", "gate": false, "max_actions_per_substation": 3 }));
        play.0.reset(Episode::training(0, 0)).unwrap();
        play.0.step(&[2.0]).unwrap();
        play.0.percept().observation.to_vec()
    };
    assert_eq!(trace(1.0), trace(9.0));
}

#[test]
fn only_a_true_repeat_has_the_same_scenario() {
    let names = |lines: &str| {
        let folder = Folder::new();
        folder.add_opponent("RandomLineOpponent", &format!("{{'lines_attacked': {lines}}}"));
        let mut play = folder.open().unwrap();
        [("do-nothing", 0), ("greedy", 0), ("do-nothing", 1)]
            .map(|(by, nth)| play.finish(by, nth).scenario.unwrap())
    };
    assert_eq!(names("['2_3_5']"), ["00/0"; 3]);
    let [first, paired, second] = names("['2_3_5', '2_3_6']");
    assert!(first == paired && first != second && second.starts_with("00/0/"), "{first} {second}");
}

#[test]
fn training_reads_a_large_folder_a_few_chronics_at_a_time() {
    let folder = Folder::new();
    folder.chronics(40, 3, |id, _| id as f64 / 4.0);
    for sampling in ["prioritised", "uniform"] {
        let settings = json!({ "data": folder.path(""), "pool": 4, "sampling": sampling });
        let mut play = Play::of(&TaskConfig::with("topology", settings)).unwrap();
        let mut seen = BTreeSet::new();
        for index in 0..500 {
            play.0.reset(Episode::training(1, index)).unwrap();
            seen.insert(play.one("load_p").to_bits());
            assert!(seen.len() as u64 <= 4 + index / 2);
        }
        assert_eq!(seen.len(), 36);
    }
}
