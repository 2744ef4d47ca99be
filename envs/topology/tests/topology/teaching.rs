//! What learners get besides steps: a teacher's actions, look-ahead and costs.

use rlgrid_core::{Episode, EpisodeRecord, Split, Status, TaskConfig};
use serde_json::json;

use crate::common::*;

fn follow(play: &mut Play, baseline: &str, episode: u64) -> EpisodeRecord {
    play.0.reset(Episode::held_out(Split::Test, episode)).unwrap();
    let mut action = vec![0.0; play.0.spec().env.actions.width()];
    loop {
        play.0.suggest(baseline, &mut action).unwrap();
        if play.0.step(&action).unwrap().status != Status::Running {
            return play.0.record().unwrap();
        }
    }
}

#[test]
fn following_the_suggestions_plays_the_baseline() {
    for (actions, gate, maintenance) in [("direct", false, 1), ("unitary", true, 0)] {
        let generator = json!({ "chronics": 60, "days": 1, "maintenance_chance": maintenance });
        let settings = json!({ "actions": actions, "gate": gate, "generator": generator });
        let mut play = Play::new(CASE14, settings);
        for baseline in ["do-nothing", "greedy"] {
            for episode in 0..3 {
                let played = play.finish(baseline, episode);
                let followed = follow(&mut play, baseline, episode);
                let metrics = |record| ["score", "switchings"].map(|m| play.metric(record, m));
                assert_eq!(metrics(&followed), metrics(&played), "{actions} {baseline}");
                assert_eq!(play.metric(&followed, "simulations"), 0.0);
            }
        }
    }
}

#[test]
fn a_unitary_action_stands_in_for_closing_a_line() {
    let folder = Folder::new();
    folder.series("maintenance", "2_3_5", |row| if row == 1 { "1" } else { "0" });
    let settings = json!({ "data": folder.path(""), "gate": false });
    let mut play = Play::new("topology", settings);
    let record = follow(&mut play, "reconnect", 0);
    assert_eq!(play.get("topo_vect"), [1.0; 21]);
    assert_eq!(play.metric(&record, "switchings"), 1.0);
}

#[test]
fn look_ahead_sees_the_forecast_and_not_the_future() {
    let folder = Folder::new();
    let mut play = folder.open().unwrap();
    let present = play.get("rho").into_iter().fold(0.0, f64::max);
    folder.series("load_p", Folder::LOADS, |row| if row == 0 { "8.0;7.0;6.5" } else { "9;9;9" });
    folder.series("load_p_forecasted", Folder::LOADS, |_| "8.0;7.0;6.5");
    folder.series("hazards", "2_3_5", |row| if row == 1 { "1" } else { "0" });
    play = folder.open().unwrap();
    let (idle, fatal) = (play.action(&[], &[]), play.action(&[(4, &[1, 1, -1])], &[]));
    assert_close(&[play.0.simulate(&idle).unwrap()], &[-present], 1e-7, "expected peak");
    assert!(play.0.simulate(&fatal).unwrap() < -1e6);
    let mut untried = folder.open().unwrap();
    assert_eq!(play.idle(), untried.idle());
    assert_eq!(play.get("rho"), untried.get("rho"));
    play.0.step(&fatal).unwrap();
    let record = play.0.record().unwrap();
    assert_eq!(play.metric(&record, "simulations"), 2.0);
}

#[test]
fn signals_add_up_to_the_metrics_that_name_them() {
    let mut play = Play::of(&TaskConfig::with(CASE5, json!({ "actions": "direct" }))).unwrap();
    let split = play.action(&[(0, &[1, 2, 2, 2, 1, 2])], &[]);
    let actions =
        [split.clone(), split, play.action(&[], &[]), play.action(&[(4, &[1, 1, -1])], &[])];
    let metrics = play.0.spec().env.metrics.clone();
    let summed: Vec<_> = metrics.iter().filter_map(|m| Some((&m.name, m.sums.as_ref()?))).collect();
    let mut totals = vec![[0.0; 2]; summed.len()];
    for action in actions {
        play.0.step(&action).unwrap();
        for ((_, sums), total) in summed.iter().zip(&mut totals) {
            total[0] += play.one(&sums.numerator);
            total[1] = sums.denominator.as_ref().map_or(1.0, |name| total[1] + play.one(name));
        }
    }
    let record = play.0.record().unwrap();
    assert_eq!(summed.len(), 4);
    for ((name, _), [above, below]) in summed.into_iter().zip(totals) {
        assert!(above > 0.0, "{name}");
        assert_eq!(play.metric(&record, name), above / below, "{name}");
    }
}
