//! What actions do, and what is observed.

use rlgrid_core::{Episode, Space, Status, TaskConfig};
use rlgrid_feeder::{Circuit, Network, Solver};
use serde_json::json;

use crate::common::*;

#[test]
fn the_builtin_systems_have_their_stated_sizes() {
    for (name, base_kw, nodes, branches) in
        [("ieee13", 2716.0, 38, 9), ("ieee34", 1769.0, 92, 13), ("ieee123", 3490.0, 275, 17)]
    {
        let task = start(&TaskConfig::new(&format!("voltvar-{name}")));
        assert_close(task.spec().env.schema.constant("base_kw").unwrap(), &[base_kw], 1e-9);
        assert_eq!(signal(&task, "voltage_pu").len(), nodes);
        assert_eq!(task.spec().env.actions.width(), branches);
        assert_eq!(task.spec().observations.width(), nodes + branches + 4);
        assert!(signal(&task, "soc").iter().all(|&soc| soc == 0.5));
    }
}

#[test]
fn a_day_starts_with_banks_closed_and_batteries_as_declared_or_half_full() {
    for (edits, soc) in [("", 0.5), ("Storage.s.%stored=80 kw=200\nSet mode=daily\nSolve", 0.8)] {
        let task = Feeder::new(edits).start(json!({}));
        let found = ["capacitors", "soc", "battery_kw", "inverter_kvar"].map(|s| scalar(&task, s));
        assert_close(&found, &[3.0, soc, 0.0, 0.0], 1e-12);
    }
    let task = Feeder::new("RegControl.reg.vreg=125").start(json!({}));
    assert!((120.0 * scalar(&task, "voltage_pu") - 125.0).abs() <= 1.0);
}

#[test]
fn every_kind_of_action_gives_the_voltages_of_a_script_that_declares_it() {
    let edits = "Transformer.reg.taps=[1 0.9875]\nCapacitor.c.states=[1 0 0]\nStorage.s.kw=50\n\
                 PVSystem.p.irradiance=0.25 kvar=-150\nLoad.l.kw=1000 kvar=400";
    let declared = Circuit::parse(&format!("{FEEDER}{edits}")).unwrap();
    let solver = Solver::new(&Network::new(&declared).unwrap());
    for (settings, action) in [
        (json!({}), [0.0, 1.0, 5.0, 1.0]),
        (json!({ "taps": "absolute", "levels": 17 }), [14.0, 1.0, 10.0, 2.0]),
        (json!({ "actions": "continuous" }), [-7.0, -0.3, 0.25, -0.75]),
        (json!({ "actions": "continuous", "taps": "absolute" }), [-0.13, -0.6, 0.25, -0.75]),
    ] {
        let mut task = Feeder::new("").start(settings);
        task.step(&action).unwrap();
        let voltages = signal(&task, "voltage_pu");
        assert_close(&voltages, &solver.voltages_pu()[3..], 1e-8);
        let found = ["taps", "switches", "load_kw", "pv_kw"].map(|name| scalar(&task, name));
        assert_close(&found, &[-2.0, 4.0, 1000.0, 120.0], 1e-9);

        // Noon is next, with 0.8 of the load and all of the sun.
        let soc = 0.5 - 50.0 * 6.0 / 0.9 / 2000.0;
        let rest = [-2.0 / 16.0, 1.0 / 3.0, soc, -0.75, 0.0, -1.0, 0.8, 1.0];
        let expected: Vec<_> = voltages.iter().map(|v| (v - 1.0) / 0.05).chain(rest).collect();
        let observed: Vec<_> = task.percept().observation.iter().map(|&x| x.into()).collect();
        assert_close(&observed, &expected, 1e-6);
    }
}

#[test]
fn taps_batteries_and_inverters_stop_at_their_limits() {
    let mut task =
        Feeder::new("Transformer.reg.wdg=2 mintap=0.95 maxtap=1.01 numtaps=6").start(json!({}));
    task.step(&[4.0, 3.0, 8.0, 8.0]).unwrap();
    let found = ["taps", "switches", "battery_kw", "soc", "inverter_kvar"];
    assert_close(
        &found.map(|s| scalar(&task, s)),
        &[1.0, 1.0, 600.0 * 0.9 / 6.0, 0.2, 200.0],
        1e-9,
    );
    // At noon 480 kW leave 140 kvar of 500 kVA.
    task.step(&[4.0, 3.0, 8.0, 8.0]).unwrap();
    assert_close(&found.map(|s| scalar(&task, s)), &[1.0, 0.0, 0.0, 0.2, 140.0], 1e-6);
}

#[test]
fn only_what_can_be_switched_safely_is_a_device() {
    let series = "New Capacitor.series bus1=end bus2=far cuf=500\nNew Load.far bus1=far kw=10";
    let task = Feeder::new(series).start(json!({ "inverters": false }));
    assert_eq!(task.spec().env.actions, Space::MultiDiscrete(vec![5, 4, 9]));
}

#[test]
fn a_divergence_ends_the_day_and_is_charged_for_the_rest_of_it() {
    let surge = "New LoadShape.surge npts=4 interval=6 mult=[1 1e6 1 1]
                 New Load.big bus1=end kw=1 vminpu=0 vlowpu=0 daily=surge";
    let mut task = Feeder::new(surge).start(json!({}));
    for _ in 0..2 {
        task.step(&REST).unwrap();
        let outcome = task.step(&REST).unwrap();
        assert_eq!(outcome.status, Status::Terminated);
        assert_close(&[outcome.reward], &[-1000.0 * 0.1 * 18.0], 1e-9);
        assert_eq!(metric(&mut task, "diverged"), 1.0);
        task.reset(Episode::training(0, 0)).unwrap();
    }
}

#[test]
fn a_restored_day_goes_on_bit_for_bit() {
    let blueprint = blueprint(&TaskConfig::new("voltvar-ieee34")).unwrap().with_all_signals();
    let [mut first, mut second] = [(); 2].map(|()| blueprint.task().unwrap());
    first.reset(Episode::training(3, 1)).unwrap();
    for _ in 0..40 {
        first.play("local").unwrap();
    }
    second.restore(&first.save().unwrap().unwrap()).unwrap();
    assert_eq!(trace(&mut first, "local", "losses_kw"), trace(&mut second, "local", "losses_kw"));
    assert_eq!(first.record().unwrap(), second.record().unwrap());
}

#[test]
fn settings_that_cannot_work_are_refused_by_name() {
    let feeder = Feeder::new("");
    for (settings, words) in [
        (json!({ "step_seconds": 7000 }), &["env.step_seconds", "divide"][..]),
        (json!({ "levels": 4 }), &["env.levels", "odd"]),
        (json!({ "voltage_limits": [1.05, 0.95] }), &["env.voltage_limits"]),
        (json!({ "excluded_buses": ["ned"] }), &["env.excluded_buses", "`end`"]),
        (json!({ "excluded_buses": ["end", "head"] }), &["no node"]),
        (json!({ "day": 2 }), &["env.day", "at most 1"]),
    ] {
        assert_refused(&feeder.config(settings), words);
    }
    let bare = "Disable RegControl.reg\nDisable Capacitor.c\nDisable Storage.s\nDisable PVSystem.p";
    assert_refused(&Feeder::new(bare).config(json!({})), &["nothing to control"]);
    assert_refused(&Feeder::new("Load.l.daily=dya").config(json!({})), &["f.dss:13", "dya"]);
    assert_refused(&TaskConfig::new("voltvar"), &["env.feeder"]);
    assert_refused(
        &TaskConfig::with("voltvar-ieee13", json!({ "feeder": "f" })),
        &["--env voltvar"],
    );
}
