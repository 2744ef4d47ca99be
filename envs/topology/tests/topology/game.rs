//! The rules of one step.

use rlgrid_core::random::{RngExt, stream};
use rlgrid_core::{Episode, Space, Split, Status};
use serde_json::json;

use crate::common::*;

fn light(env: &str) -> Play {
    Play::direct(env, json!({ "generator": { "load_scale": 0.5, "chronics": 3 } }))
}

#[test]
fn power_balances_at_every_busbar_under_random_orders() {
    let (mut play, mut rng) = (light(CASE14), stream(1, "orders", 0));
    let [places, kinds, ids] =
        ["position_substation", "position_kind", "position_element"].map(|c| play.constant(c));
    let mut solved = 0;
    for step in 0..1500 {
        let mut action = play.action(&[], &[]);
        let substation = rng.random_range(0..14) as f64;
        for at in (0..places.len()).filter(|&at| places[at] == substation) {
            action[at] = [1.0, 1.0, 2.0][rng.random_range(0..3)];
        }
        if play.0.step(&action).unwrap().status != Status::Running {
            assert!(play.0.percept().signals.buffer().iter().all(|value| value.is_finite()));
            play.0.reset(Episode::held_out(Split::Test, step)).unwrap();
            continue;
        }
        solved += 1;
        let topology = play.get("topo_vect");
        for (quantity, names) in
            [["p_or", "p_ex", "gen_p", "load_p"], ["q_or", "q_ex", "gen_q", "load_q"]]
                .iter()
                .enumerate()
        {
            let (powers, mut drawn) = (names.map(|name| play.get(name)), [[0.0; 2]; 14]);
            for at in (0..places.len()).filter(|&at| topology[at] > 0.0) {
                let sign = if kinds[at] == 2.0 { -1.0 } else { 1.0 };
                drawn[places[at] as usize][topology[at] as usize - 1] +=
                    sign * powers[kinds[at] as usize][ids[at] as usize];
            }
            if quantity == 1 {
                // The capacitor is there.
                assert!(std::mem::take(&mut drawn[8][0]) > 0.0);
            }
            assert_close(drawn.as_flattened(), &[0.0; 28], 1e-5, names[0]);
        }
    }
    assert!(solved > 1000, "{solved}");
}

#[test]
fn every_grid_failure_is_a_named_outcome() {
    let orders: [(usize, &[i64], &str); 5] = [
        (2, &[0, 0, 0, -1], "load_disconnected"),
        (2, &[0, 0, -1, 0], "generator_disconnected"),
        (2, &[1, 1, 1, 2], "islanded"),
        (7, &[-1, 0], "islanded"),
        (8, &[2, 2, 2, 2, 2], "islanded"),
    ];
    let mut play = light(CASE14);
    for (substation, busbars, cause) in orders {
        let outcome = play.act(&[(substation, busbars)], &[]);
        assert_eq!((outcome.status, outcome.reward), (Status::Terminated, -1.0));
        assert_eq!(play.0.record().unwrap().cause.as_deref(), Some(cause));
        assert_eq!((play.get("topo_vect"), play.get("rho")), (vec![-1.0; 57], vec![0.0; 20]));
        play.0.reset(Episode::held_out(Split::Test, 0)).unwrap();
        assert_eq!(play.idle().status, Status::Running);
    }
    let folder = Folder::new();
    folder.series("load_p", Folder::LOADS, |row| if row < 2 { "8;7;6" } else { "8;7000;6" });
    let record = folder.open().unwrap().finish("do-nothing", 0);
    assert_eq!((record.length(), record.cause.as_deref()), (2.0, Some("diverged")));
}

#[test]
fn cooldowns_allow_the_next_action_four_steps_later() {
    let mut play = light(CASE14);
    let flags = (0..6).map(|_| {
        play.act(&[(1, &[1])], &[]);
        play.one("illegal")
    });
    assert_eq!(flags.collect::<Vec<_>>(), [0.0, 1.0, 1.0, 1.0, 0.0, 1.0]);
}

#[test]
fn refused_orders_are_dropped_whole() {
    type Case = (&'static [(usize, &'static [i64])], &'static [(usize, i64)], &'static str);
    let cases: [Case; 4] = [
        (&[(1, &[2]), (3, &[2])], &[], "illegal"),
        (&[(1, &[2])], &[(5, -1), (6, -1)], "illegal"),
        (&[(0, &[2])], &[(0, -1)], "ambiguous"),
        (&[(0, &[2]), (1, &[-1])], &[], "ambiguous"),
    ];
    let mut play = light(CASE14);
    for (substations, lines, flag) in cases {
        assert_eq!(play.act(substations, lines).status, Status::Running);
        assert_eq!((play.one(flag), play.one("topology_distance")), (1.0, 0.0));
        assert_eq!(play.get("time_before_cooldown_sub"), [0.0; 14]);
    }
}

#[test]
fn a_line_closes_onto_its_last_busbars() {
    let free = json!({ "NB_TIMESTEP_COOLDOWN_LINE": 0, "NB_TIMESTEP_COOLDOWN_SUB": 0 });
    let mut play = Play::direct(CASE5, json!({ "rules": free }));
    play.act(&[(3, &[1, 2, 2, 1, 1])], &[]);
    let split = play.get("topo_vect");
    play.act(&[], &[(5, -1)]);
    assert_eq!((play.get("topo_vect")[11], play.get("topo_vect")[14]), (-1.0, -1.0));
    play.act(&[(2, &[0, 0, 1, 0])], &[]);
    assert_eq!(play.get("topo_vect"), split);
}

#[test]
fn an_overloaded_line_trips_after_its_allowance_or_at_once() {
    let folder = Folder::new();
    folder.series("load_p", Folder::LOADS, |row| if row == 0 { "8;7;6" } else { "8;7;20" });
    for (hard, expected) in [(200.0, [1.0, 1.0, 1.0, 0.0]), (1.1, [0.0; 4])] {
        let mut settings = folder.settings();
        settings["thermal_limits"] = json!([9e3, 9e3, 9e3, 100.0, 9e3, 9e3, 9e3, 9e3]);
        settings["rules"] = json!({ "HARD_OVERFLOW_THRESHOLD": hard });
        let mut play = Play::new("topology", settings);
        let mut cooldown: f64 = 0.0;
        let status = [(); 4].map(|()| {
            play.idle();
            cooldown = cooldown.max(play.get("time_before_cooldown_line")[3]);
            play.get("line_status")[3]
        });
        assert_eq!((status, cooldown), (expected, 12.0));
    }
}

#[test]
fn maintenance_is_announced_and_hazards_are_not() {
    let folder = Folder::new();
    folder.series("maintenance", "2_3_5", |row| if (2..5).contains(&row) { "1" } else { "0" });
    folder.series("hazards", "3_4_7", |row| if row == 1 { "1" } else { "0" });
    let mut play = folder.open().unwrap();
    assert_eq!(simulated(&folder.settings(), &play.action(&[], &[]))("line_status"), [1.0; 8]);
    let names = [
        "time_next_maintenance",
        "duration_next_maintenance",
        "line_status",
        "time_before_cooldown_line",
    ];
    let rows = [(); 6].map(|()| {
        play.idle();
        assert_eq!((play.get(names[0])[7], play.get("line_status")[7]), (-1.0, 0.0));
        names.map(|name| play.get(name)[5] as i32)
    });
    assert_eq!(
        rows,
        [[1, 3, 1, 0], [0, 3, 0, 3], [0, 2, 0, 2], [0, 1, 0, 1], [-1, 0, 0, 0], [-1, 0, 0, 0]]
    );
    play.0.play("reconnect").unwrap();
    assert_eq!((play.get("line_status")[5], play.get("line_status")[7]), (1.0, 0.0));
}

#[test]
fn simulation_sees_the_forecast_and_not_the_next_row() {
    let (forecast, real) = (Folder::new(), Folder::new());
    forecast.series("load_p_forecasted", Folder::LOADS, |_| "9;9;3");
    real.series("load_p", Folder::LOADS, |_| "9;9;3");
    let mut play = real.open().unwrap();
    let action = play.action(&[(0, &[1, 2, 2, 2, 1, 2])], &[]);
    play.0.step(&action).unwrap();
    assert_close(&simulated(&forecast.settings(), &action)("rho"), &play.get("rho"), 1e-9, "rho");
}

#[test]
fn unitary_actions_are_ordered_legal_and_masked() {
    assert_eq!(Play::new(CASE14, json!({})).0.spec().env.actions, Space::Discrete(179));
    let mut play = Play::new(CASE5, json!({ "gate": false }));
    assert_eq!(play.0.spec().env.actions, Space::Discrete(59));
    play.0.step(&[2.0]).unwrap();
    assert_eq!(play.get("topo_vect")[..6], [1.0, 1.0, 1.0, 2.0, 1.0, 1.0]);
    let allowed: Vec<usize> = (0..59).filter(|&action| play.0.percept().mask[action]).collect();
    assert_eq!(allowed, [0].into_iter().chain(30..59).collect::<Vec<_>>());

    let mut play =
        Play::new(CASE14, json!({ "gate": false, "generator": { "maintenance_chance": 1.0 } }));
    let mut rng = stream(2, "actions", 0);
    for episode in 0..3000 {
        let action = rng.random_range(0..179);
        let action = if play.0.percept().mask[action] { action } else { 0 };
        let status = play.0.step(&[action as f64]).unwrap().status;
        assert_eq!(play.one("illegal"), 0.0);
        if status != Status::Running {
            play.0.reset(Episode::held_out(Split::Test, episode % 3)).unwrap();
        }
    }
}

#[test]
fn a_capped_substation_keeps_the_actions_that_help() {
    let mut play = Play::new(CASE5, json!({ "gate": false, "max_actions_per_substation": 2 }));
    assert_eq!(play.0.spec().env.actions, Space::Discrete(11));
    let peak = |play: &Play| play.get("rho").into_iter().fold(0.0, f64::max);
    let mut episodes = 1..;
    while peak(&play) < 0.9 {
        if play.0.step(&[0.0]).unwrap().status != Status::Running {
            play.0.reset(Episode::held_out(Split::Test, episodes.next().unwrap())).unwrap();
        }
    }
    let before = peak(&play);
    play.0.step(&[2.0]).unwrap();
    assert!(peak(&play) < 0.7 * before, "{} after {before}", peak(&play));
}

#[test]
fn the_picture_shows_splits_and_keeps_names_as_text() {
    let folder = Folder::new();
    folder.replace("grid.json", "0_1_0", "<script>&");
    let mut play = folder.open().unwrap();
    let discs = |play: &Play| play.0.render().unwrap().unwrap().matches("<circle").count();
    let whole = discs(&play);
    play.act(&[(0, &[1, 2, 2, 2, 1, 2])], &[]);
    assert_eq!(discs(&play), whole + 1);
    let svg = play.0.render().unwrap().unwrap();
    assert!(svg.contains("&lt;script&gt;&amp;") && !svg.contains("<script"));
    assert!(svg.contains(&format!(">{:.0}%<", 100.0 * play.one("rho"))));
}
