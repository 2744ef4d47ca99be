//! The generated chronics.

use rlgrid_core::{Episode, Split};
use rlgrid_topology::Topology;
use serde_json::json;

use crate::common::*;

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn covariance(values: &[f64], lag: usize) -> f64 {
    let centre = mean(values);
    mean(
        &values
            .iter()
            .zip(&values[lag..])
            .map(|(a, b)| (a - centre) * (b - centre))
            .collect::<Vec<_>>(),
    )
}

#[test]
fn case14_has_the_statistics_of_the_real_chronics() {
    let generator = json!({ "days": 70, "chronics": 1, "load_scale": 1 });
    let rules = json!({ "NO_OVERFLOW_DISCONNECTION": true });
    let mut play =
        Play::direct(CASE14, json!({ "chronic": "0000", "generator": generator, "rules": rules }));
    let (mut total, mut first, mut wind, mut sun, mut peak) =
        (vec![], vec![], vec![], vec![], vec![]);
    for _ in 0..70 * 288 {
        total.push(play.one("total_load"));
        first.push(play.one("load_p"));
        wind.push(play.get("gen_p")[2]);
        sun.push(play.get("gen_p")[3]);
        peak.push(play.get("rho").into_iter().fold(0.0, f64::max));
        play.0.play("do-nothing").unwrap();
    }
    let at_hour = |values: &[f64], hour: usize| {
        mean(&values[12 * hour..].iter().step_by(288).copied().collect::<Vec<_>>())
    };
    let daily: Vec<f64> = total.chunks(288).map(mean).collect();
    let moves: Vec<f64> = first.windows(2).map(|pair| pair[1] / pair[0]).collect();
    for (what, found, expected, tolerance) in [
        ("total load", mean(&total), 243.0, 5.0),
        ("load at 4:00", at_hour(&total, 4) / mean(&total), 0.87, 0.02),
        ("load at 20:00", at_hour(&total, 20) / mean(&total), 1.08, 0.02),
        ("daily means", covariance(&daily, 0).sqrt() / mean(&total), 0.054, 0.01),
        ("moves per step", covariance(&moves, 0).sqrt(), 0.015, 0.003),
        ("wind", mean(&wind), 26.0, 3.0),
        ("wind's deviation", covariance(&wind, 0).sqrt(), 14.0, 2.0),
        ("wind an hour later", covariance(&wind, 12) / covariance(&wind, 0), 0.97, 0.015),
        ("sun at 17:00", at_hour(&sun, 17), 0.0, 0.0),
        ("sun's peak", sun.iter().copied().fold(0.0, f64::max), 27.0, 1.0),
        ("peak loading", mean(&peak), 0.79, 0.04),
    ] {
        assert_close(&[found], &[expected], tolerance, what);
    }
}

#[test]
fn doing_nothing_lasts_about_500_steps_on_case14() {
    let mut play = Play::new(CASE14, json!({}));
    let episodes = 0..play.0.spec().env.test_episodes;
    let mut steps: Vec<_> =
        episodes.map(|episode| play.finish("do-nothing", episode).length() as u64).collect();
    steps.sort_unstable();
    assert!((400..600).contains(&steps[steps.len() / 2]), "{steps:?}");
}

#[test]
fn a_written_folder_plays_the_same_game() {
    let settings = json!({ "generator": { "days": 2, "maintenance_chance": 1.0, "load_scale": 0.8 }, "chronic": "0007", "gate": false });
    let scratch = tempfile::tempdir().unwrap();
    let env = Topology::open(CASE14, &settings).unwrap();
    env.write_folder(scratch.path(), &["0007".to_owned()]).unwrap();
    let refusal = env.write_folder(scratch.path(), &[]).unwrap_err().to_string();
    assert!(refusal.contains("exists already"), "{refusal}");
    let mut plays =
        [Play::new(CASE14, settings), Play::new("topology", json!({ "data": scratch.path() }))];
    let mut maintained = false;
    for _ in 0..220 {
        let [ours, written] = plays.each_mut().map(|play| {
            play.0.play("greedy").unwrap();
            [
                "rho",
                "gen_p",
                "gen_q",
                "load_v",
                "topo_vect",
                "time_next_maintenance",
                "day",
                "hour_of_day",
                "cost",
            ]
            .map(|s| play.get(s))
            .concat()
        });
        assert_close(&written, &ours, 1e-4, "signals");
        maintained |= plays[1].get("time_next_maintenance").contains(&0.0);
    }
    assert!(maintained);
}

#[test]
fn chronics_follow_their_own_seed_and_not_the_runs() {
    let loads = |seed, episode| {
        let mut play = Play::new(CASE5, json!({ "generator": { "seed": seed } }));
        play.0.reset(episode).unwrap();
        play.get("load_p")
    };
    assert_eq!(
        loads(0, Episode::new(Split::Test, 1, 5)),
        loads(0, Episode::new(Split::Test, 1, 6))
    );
    assert_ne!(
        loads(0, Episode::new(Split::Test, 1, 5)),
        loads(1, Episode::new(Split::Test, 1, 5))
    );
}
