//! The competitions' game: listed actions, dispatch, opponents, areas, warnings and the expert.

use rlgrid_core::{Choice, Episode, Split, Status, TaskConfig};
use serde_json::{Value, json};

use crate::common::*;

fn listed(folder: &Folder, actions: Value) -> Play {
    folder.play(folder.listing(actions))
}

fn step(play: &mut Play, action: usize) -> Status {
    play.0.step(&[action as f64]).unwrap().status
}

#[test]
fn storage_fills_and_drains_with_its_losses_and_the_generators_make_it_up() {
    let folder = Folder::new();
    folder.add_storage();
    let order = |mw: f64| json!({ "set_storage": [["storage_2_0", mw]] });
    let cut = json!({ "set_bus": { "storages_id": [[0, -1]] } });
    let mut play = listed(&folder, json!([order(6.0), order(-6.0), order(6.5), cut]));
    // At 6 MW, a step stores 0.4 MWh or takes 1, and 0.01 drains away.
    for (action, charge, mw) in [(0, 0.89, 6.0), (0, 0.99, 1.65), (1, 0.0, -5.94), (2, 0.0, 0.0)] {
        step(&mut play, action);
        let found =
            [play.one("storage_charge"), play.one("storage_power"), play.get("actual_dispatch")[1]];
        assert_close(&found, &[charge, mw, mw], 1e-5, "storage");
        assert_eq!(play.one("ambiguous"), f64::from(action == 2));
        let line_losses: f64 = [play.get("p_or"), play.get("p_ex")].concat().iter().sum();
        assert_close(&[play.one("losses")], &[line_losses + mw], 1e-5, "balance");
    }
    assert_eq!([step(&mut play, 3), step(&mut play, 0)], [Status::Running; 2]);
    assert_eq!(play.one("illegal"), 1.0);
}

#[test]
fn curtailment_holds_until_it_is_lifted_and_must_be_made_up() {
    let folder = Folder::new();
    let limit = |share: f64| json!({ "curtail": [["gen_0_0", share]] });
    let actions = json!([{}, limit(0.1), limit(1.0), { "curtail": [[1, 0.5]] }]);
    let mut play = listed(&folder, actions.clone());
    for (action, wind) in [(1, 1.0), (0, 1.0), (3, 1.0), (2, 4.0)] {
        step(&mut play, action);
        let found =
            [play.one("gen_p"), play.get("actual_dispatch")[1], play.one("gen_p_before_curtail")];
        assert_close(&found, &[wind, 4.0 - wind, 4.0], 1e-5, "curtailed");
    }
    folder.replace("prods_charac.csv", ",70,30,30,", ",70,2,2,");
    let mut play = listed(&folder, actions);
    assert_eq!(step(&mut play, 1), Status::Terminated);
    assert_eq!(play.0.record().unwrap().cause.unwrap(), "infeasible_dispatch");
}

#[test]
fn a_generator_follows_its_target_as_fast_as_the_ramps_allow() {
    let folder = Folder::new();
    let header = "name,type,Pmax,Pmin,marginal_cost,max_ramp_up,max_ramp_down";
    folder.write(
        "prods_charac.csv",
        format!("{header}\ngen_0_0,thermal,10,0,40,4,4\ngen_1_1,hydro,30,0,70,1,1"),
    );
    let order = |mw: f64| json!({ "redispatch": [[0, mw]] });
    let mut play = listed(&folder, json!([{}, order(2.5), order(4.0), order(4.5)]));
    let steps =
        [(1, 2.5, 1.0), (0, 2.5, 2.0), (0, 2.5, 2.5), (3, 2.5, 2.5), (2, 6.5, 3.5), (2, 6.5, 4.5)];
    for (nth, (action, target, actual)) in steps.into_iter().enumerate() {
        step(&mut play, action);
        assert_close(&play.get("actual_dispatch"), &[actual, -actual], 1e-5, "dispatch");
        assert_eq!(play.one("target_dispatch"), target);
        assert_eq!(
            [play.one("ambiguous"), play.one("illegal")],
            [nth == 3, nth == 5].map(f64::from)
        );
    }
}

#[test]
fn limits_apply_to_each_area() {
    let folder = Folder::new();
    folder.add_setting("'gamerules_class': RulesByArea([[0, 1], [2, 3, 4]])");
    let open = |lines: [usize; 2]| json!({ "change_line_status": lines });
    let mut play = listed(&folder, json!([open([1, 2]), open([2, 5])]));
    step(&mut play, 0);
    assert_eq!([play.one("illegal"), play.one("topology_distance")], [1.0, 0.0]);
    step(&mut play, 1);
    assert_eq!([play.one("illegal"), play.one("topology_distance")], [0.0, 2.0]);
}

#[test]
fn a_faulty_list_of_actions_is_refused_with_the_entry() {
    let folder = Folder::new();
    for (actions, words) in [
        (json!([]), "list of actions"),
        (
            json!([{}, { "set_line_status": [["2_3_9", 1]] }]),
            "action 1: `set_line_status`: unknown line",
        ),
        (json!([{ "set_bus": { "loads_id": [[0, 3]] } }]), "not 3"),
        (json!([{ "set_bus": { "substations_id": [[0, [1, 2]]] } }]), "needs 6 values"),
        (json!([{ "injection": {} }]), "`injection`: it is not modelled"),
        (json!([{ "raise_alarm": [0] }]), "is no zone"),
    ] {
        let error = Play::of(&TaskConfig::with("topology", folder.listing(actions))).err().unwrap();
        assert!(error.to_string().contains(words), "{error}");
    }
}

/// The lines attacked at each step, while `reconnect` plays.
fn attacks(play: &mut Play, episode: u64) -> Vec<Vec<usize>> {
    play.0.reset(Episode::held_out(Split::Test, episode)).unwrap();
    let mut steps = Vec::new();
    while play.0.play("reconnect").unwrap().status == Status::Running {
        let attacked: Vec<_> = (0..8).filter(|&line| play.get("attacked")[line] == 1.0).collect();
        assert!(attacked.iter().all(|&line| play.get("line_status")[line] == 0.0));
        steps.push(attacked);
    }
    steps
}

#[test]
fn the_folders_opponent_plays_unless_it_is_turned_off() {
    let folder = Folder::new();
    folder.add_opponent("RandomLineOpponent", "{'lines_attacked': ['2_3_5']}");
    folder.write("parameters.json", "{}");
    let mut play = folder.open().unwrap();
    let attacked: Vec<_> = attacks(&mut play, 0).iter().map(Vec::len).collect();
    assert_eq!(attacked, [1, 1, 1, 0, 1, 1, 1, 0, 0, 1]);
    assert!(attacks(&mut folder.play(json!({ "opponent": "off" })), 0).concat().is_empty());
    let mut scripted =
        folder.play(json!({ "attacks": [{ "step": 2, "line": "2_3_6", "duration": 2 }] }));
    assert_eq!(attacks(&mut scripted, 0)[..4], [vec![], vec![6], vec![6], vec![]]);
}

#[test]
fn geometric_attacks_have_the_stated_rate_and_length() {
    let hours = "'attack_every_xxx_hour': 10, 'average_attack_duration_hour': 1, 'minimum_attack_duration_hour': 0.5";
    for (class, lines, extra) in [
        ("GeometricOpponent", "['2_3_5', '0_3_2']", 0.0),
        ("GeometricOpponentMultiArea", "[['2_3_5', '0_3_2']]", 1.0),
    ] {
        let folder = Folder::new();
        folder.chronics(1, 20_000, |_, _| 3.0);
        folder.add_opponent(class, &format!("{{'lines_attacked': {lines}, {hours}}}"));
        folder.add_setting("'opponent_attack_duration': 99, 'opponent_attack_cooldown': 0");
        let rules = json!({ "NB_TIMESTEP_COOLDOWN_LINE": 0 });
        let mut play = folder.play(json!({ "chronic": "00", "rules": rules }));
        assert!(play.get("rho")[5] > play.get("rho")[2]);
        let steps = attacks(&mut play, 0);
        let runs: Vec<_> = steps.chunk_by(|a, b| a == b).filter(|run| !run[0].is_empty()).collect();
        let length = runs.iter().map(|run| run.len()).sum::<usize>() as f64 / runs.len() as f64;
        assert_close(&[length], &[12.0 + extra], 1.0, class);
        assert_close(&[runs.len() as f64], &[20_000.0 / 120.0], 30.0, class);
        // The more loaded line is four times as likely.
        let share = runs.iter().filter(|run| run[0] == [5]).count() as f64 / runs.len() as f64;
        assert_close(&[share], &[0.8], 0.1, class);
    }
}

#[test]
fn a_game_with_an_opponent_and_dispatch_is_restored_bit_for_bit() {
    let folder = Folder::new();
    folder.chronics(1, 80, |_, row| 3.0 + row as f64 / 80.0);
    folder.add_storage();
    folder.add_opponent(
        "WeightedRandomOpponent",
        "{'lines_attacked': ['2_3_5', '0_3_2'], 'attack_period': 4}",
    );
    folder.write("alerts_info.json", r#"{"by_line": "opponent"}"#);
    let mut settings =
        folder.listing(json!([{}, { "set_storage": [[0, 0.2]], "raise_alert": [1] }]));
    settings["reconnect"] = true.into();
    let mut first = folder.play(settings.clone());
    for nth in 0..70 {
        let mut second =
            blueprint(&TaskConfig::with("topology", settings.clone())).unwrap().task().unwrap();
        second.restore(&first.0.save().unwrap().unwrap()).unwrap();
        let action = [f64::from(nth % 3 == 0)];
        assert_eq!(first.0.step(&action).unwrap(), second.step(&action).unwrap());
        assert_eq!(first.0.percept().signals.buffer(), second.percept().signals.buffer());
    }
    assert!(first.get("time_since_last_attack").iter().all(|&steps| steps >= 0.0));
}

/// The rewards and a metric of an episode that starts with `actions`, and goes on with action 0.
fn judged(settings: Value, reward: &str, actions: &[usize], metric: &str) -> (Vec<f64>, f64) {
    let mut config = TaskConfig::with("topology", settings);
    config.reward = Some(Choice::new(reward, Value::Null));
    let (mut play, mut rewards) = (Play::of(&config).unwrap(), Vec::new());
    for &action in actions.iter().chain([&0].into_iter().cycle()) {
        let outcome = play.0.step(&[action as f64]).unwrap();
        rewards.push(outcome.reward);
        if outcome.status != Status::Running {
            break;
        }
    }
    let record = play.0.record().unwrap();
    (rewards, play.metric(&record, metric))
}

#[test]
fn an_alarm_earns_by_its_lead_and_its_zone() {
    let folder = Folder::new();
    folder.add_alarms();
    let mut settings = folder.listing(json!([{}, { "raise_alarm": [0] }, { "raise_alarm": [1] }]));
    // Both lines to substation 4 trip at step 4.
    settings["thermal_limits"] = json!([900, 900, 900, 1, 900, 900, 900, 1]);
    settings["rules"] = json!({ "ALARM_BEST_TIME": 2, "ALARM_WINDOW_SIZE": 2 });
    for (actions, reward, score) in
        [(&[1][..], 0.75, 75.0), (&[0, 2], 0.5, 200.0 / 3.0), (&[], -1.0, -200.0)]
    {
        let (rewards, found) = judged(settings.clone(), "alarm", actions, "alarm_score");
        assert_eq!(rewards, [0.0, 0.0, 0.0, reward]);
        assert_close(&[found], &[score], 1e-9, "score");
    }
}

#[test]
fn an_alert_is_judged_by_whether_a_blackout_follows_the_attack() {
    let folder = Folder::new();
    folder.add_opponent("BaseOpponent", "{'lines_attacked': ['2_3_5']}");
    folder.write("alerts_info.json", r#"{"by_line": "opponent"}"#);
    let fatal = json!({ "set_bus": { "loads_id": [[0, -1]] } });
    let mut settings = folder.listing(json!([{}, { "raise_alert": [0] }, fatal]));
    settings["attacks"] = json!([{ "step": 1, "line": 5, "duration": 2 }]);
    settings["rules"] = json!({ "ALERT_TIME_WINDOW": 2 });
    for (actions, third, score) in [
        ([0, 0, 0], 1.0, 100.0),
        ([1, 0, 0], -1.0, -300.0),
        ([1, 0, 2], 2.0, 100.0),
        ([0, 1, 2], -10.0, -300.0),
    ] {
        let (rewards, found) = judged(settings.clone(), "alert", &actions, "alert_score");
        assert_eq!((&rewards[..3], found), (&[0.0, 0.0, third][..], score));
    }
}

#[test]
fn the_expert_undoes_a_split_once_that_is_safe() {
    let mut play = Folder::new().open().unwrap();
    play.act(&[(0, &[1, 2, 2, 2, 1, 2])], &[(6, -1)]);
    let distances: Vec<f64> = (0..5)
        .map(|_| play.0.play("expert").map(|_| play.one("topology_distance")).unwrap())
        .collect();
    assert_eq!(distances, [5.0, 5.0, 5.0, 4.0, 0.0]);
}

#[test]
fn generated_chronics_vary_around_the_folders_own() {
    let folder = Folder::new();
    let mut play = folder.play(json!({ "chronics": "generated", "generator": { "days": 1 } }));
    let totals: Vec<[f64; 2]> = (0..50)
        .map(|episode| {
            play.0.reset(Episode::held_out(Split::Test, episode)).unwrap();
            [play.one("total_load"), play.get("gen_p_delta")[1] - play.one("losses")]
        })
        .collect();
    let mean = totals.iter().map(|total| total[0]).sum::<f64>() / 50.0;
    let spread = (totals.iter().map(|total| (total[0] - mean).powi(2)).sum::<f64>() / 50.0).sqrt();
    assert_close(&[mean, spread], &[21.5, 1.1], 0.5, "load");
    // The schedule covers the load and 0.5 MW more, as the folder's does.
    assert!(totals.iter().all(|total| (total[1] + 0.5).abs() < 1e-4), "{totals:?}");
}
