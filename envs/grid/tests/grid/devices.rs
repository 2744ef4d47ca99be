//! Batteries, load shifting, the user's training trace, and controls that act on the clock.

use rlgrid_core::{Episode, Space, Split, Task};
use rlgrid_grid::internal::{Screener, Screening};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::common::*;

const DATA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data");
const SMALL: &str = "Llama-3.1-8B";
const LARGE: &str = "Llama-3.1-70B";

/// What `oracle/opendss.py` recorded.
fn opendss(key: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(format!("{DATA}/opendss.json")).unwrap();
    serde_json::from_str::<Value>(&text).unwrap()[key].as_array().unwrap().clone()
}

fn numbers(list: &Value) -> Vec<f64> {
    serde_json::from_value(list.clone()).unwrap()
}

fn site(bus: &str, models: &[(&str, u32)]) -> Value {
    let served = |&(model, replicas): &(&str, u32)| json!({ "model": model, "replicas": replicas });
    json!({ "bus": bus, "models": models.iter().map(served).collect::<Value>() })
}

/// The oracle's feeder as declared, with an idle site in the town, which alone is monitored.
fn town(extra: Value) -> Value {
    let settings = json!({
        "feeder": format!("{DATA}/regulated.dss"), "settle_controls": false, "tolerance_pu": 1e-9,
        "monitored_buses": ["town"], "sites": [site("town", &[(SMALL, 0)])],
    });
    fixed(merged(settings, extra))
}

fn with_battery(battery: Value) -> Value {
    town(json!({ "batteries": [merged(json!({ "bus": "town", "kw": 400, "kva": 500 }), battery)] }))
}

fn output(task: &Task) -> [f64; 2] {
    ["battery_kw", "battery_kvar"].map(|name| signal(task, name)[0])
}

#[test]
fn a_battery_moves_the_voltages_as_opendss_storage_does() {
    let mut task = start("grid", with_battery(json!({})));
    assert_eq!(task.spec().env.actions, Space::MultiDiscrete(vec![3, 5, 5]));
    // The last asks for 500 kvar, of which the inverter has room for 300.
    let choices = [[4.0, 2.0], [1.0, 3.0], [2.0, 0.0], [4.0, 4.0]];
    for (case, [real, reactive]) in opendss("battery").iter().zip(choices) {
        task.step(&[1.0, real, reactive]).unwrap();
        assert_close(&output(&task), &numbers(&json!([case["kw"], case["kvar"]])), 1e-9);
        assert_close(&signal(&task, "voltage_pu"), &numbers(&case["voltages"]), 1e-6);
    }
    assert_eq!(task.percept().observation.last_chunk::<2>(), Some(&[0.8, 0.6]));
}

#[test]
fn a_battery_stops_when_empty_or_full() {
    // At 400 kW a second takes a ninth of a kWh, so half a kWh lasts four and a half seconds.
    let mut task = start("grid", with_battery(json!({ "kwh": 1 })));
    let mut run = |choice: f64, seconds| {
        let step = |_| task.step(&[1.0, choice, 2.0]).map(|_| output(&task)[0]).unwrap();
        (0..seconds).map(step).collect::<Vec<_>>()
    };
    assert_close(&run(4.0, 6), &[400.0, 400.0, 400.0, 400.0, 200.0, 0.0], 1e-9);
    assert_close(&run(0.0, 10)[8..], &[-400.0, 0.0], 1e-9);
    assert_close(&signal(&task, "battery_charge"), &[1.0], 1e-12);
    assert_close(&[metric(&mut task, "battery_throughput")], &[1.5], 1e-12);
}

#[test]
fn a_battery_has_a_fifth_of_its_sites_power_for_two_hours() {
    let sites = [merged(site("town", &[(SMALL, 0)]), json!({ "base_kw": 500 }))];
    let mut task = start("grid", town(json!({ "sites": sites, "batteries": [{ "bus": "town" }] })));
    task.step(&[1.0, 4.0, 4.0]).unwrap();
    assert_close(&output(&task), &[300.0, 0.0], 1e-9);
    assert_close(&signal(&task, "battery_charge"), &[0.5 - 1.0 / 7200.0], 1e-12);
}

#[test]
fn the_battery_rule_droops_on_the_last_least_voltage() {
    let mut seen = Vec::new();
    for source_pu in [0.9, 0.96, 0.985, 1.01, 1.08] {
        for (battery, policy, ratings) in [
            (json!({}), "rules", [0.0, 500.0]),
            (json!({ "rule_output": "real" }), "ofo", [400.0, 0.0]),
            (json!({ "control": "rule" }), "none", [0.0, 500.0]),
            (json!({}), "none", [0.0, 0.0]),
        ] {
            let settings = merged(with_battery(battery), json!({ "source_pu": source_pu }));
            let mut task = start("grid", settings);
            let error = 1.0 - signal(&task, "voltage_pu").into_iter().fold(2.0, f64::min);
            let share = error.signum() * ((error.abs() - 0.005) / 0.045).clamp(0.0, 1.0);
            assert_eq!(output(&task), [0.0; 2]);
            task.play(policy).unwrap();
            assert_close(&output(&task), &ratings.map(|rating| share * rating), 1e-9);
            seen.push((2.0 * share).trunc());
        }
    }
    seen.dedup();
    assert!(seen.len() >= 4 && seen[0] == 2.0 && seen.last() == Some(&-2.0), "{seen:?}");
}

#[test]
fn a_teacher_suggests_the_nearest_battery_level_and_an_agent_drives_its_own() {
    let mut task = start("grid", merged(with_battery(json!({})), json!({ "source_pu": 0.9 })));
    let mut action = [0.0; 3];
    task.suggest("rules", &mut action).unwrap();
    assert_eq!(action, [1.0, 2.0, 4.0]);

    let whole = fixed(json!({ "per_site": true, "batteries": [{ "bus": 834 }] }));
    let agents = blueprint("grid-ieee34", whole.clone()).unwrap().spec().env.agents.clone();
    assert_eq!([&agents[0].branches[..], &agents[1].branches], [&[0, 1, 2][..], &[3, 4, 5, 6]]);
    for (agent, width) in agents.iter().zip([85, 83]) {
        let alone = merged(whole.clone(), agent.config["env"].clone());
        let obs = ("full-voltage", agent.config["obs"].clone());
        let alone = started(&shaped("grid-ieee34", alone, obs, json!({})).unwrap());
        assert_eq!(alone.spec().env.actions.width(), agent.branches.len());
        assert_eq!(alone.percept().observation.len(), width);
    }
}

/// Two sites that share both models, with 20 servers and 6 spare each.
fn two_sites(extra: Value) -> Value {
    let sites = ["town", "mid"].map(|bus| site(bus, &[(SMALL, 128), (LARGE, 8)]));
    let settings =
        json!({ "sites": sites, "actions": "absolute", "shifting": { "control": "policy" } });
    town(merged(settings, extra))
}

#[test]
fn shifting_moves_a_server_of_the_largest_model_until_the_spares_are_full() {
    let mut task = start("grid", two_sites(json!({})));
    let mut shift = |choices: [f64; 2], seconds| {
        for _ in 0..seconds {
            task.step(&[&[0.0; 4][..], &choices].concat()).unwrap();
        }
        signal(&task, "replicas")
    };
    assert_eq!(shift([0.0, 1.0], 1), [128.0, 6.0, 128.0, 10.0]);
    assert_eq!(shift([1.0, 2.0], 4), [120.0, 0.0, 136.0, 16.0]);
    assert_eq!(shift([0.0, 2.0], 5), [112.0, 0.0, 144.0, 16.0]);
    assert_eq!(shift([2.0, 1.0], 1), [112.0, 2.0, 144.0, 14.0]);
    assert_eq!(signal(&task, "shifted_replicas"), [-16.0, -6.0, 16.0, 6.0]);
    assert_eq!(metric(&mut task, "replicas_shifted"), 8.0 + 16.0 + 2.0);
    let [sender, taker] = signal(&task, "site_kw")[..] else { panic!() };
    assert!(sender < 0.7 * taker, "{sender} {taker}");
}

#[test]
fn the_shifting_rule_waits_for_the_batches_and_picks_the_healthiest_site() {
    // The town's load makes the voltage fall from the source through `mid` to `town`.
    let mut sites = ["town", "mid", "sourcebus"].map(|bus| site(bus, &[(SMALL, 400)]));
    sites[0]["base_kw"] = 600.into();
    let system = |limits: [f64; 2]| two_sites(json!({ "sites": sites, "voltage_limits": limits }));
    let probe = merged(system([0.5, 1.5]), json!({ "monitored_buses": ["mid"] }));
    let mid = signal(&start("grid", probe), "voltage_pu");
    let town_is_low = [mid.iter().copied().fold(2.0, f64::min) - 1e-4, 1.5];
    let source_is_high = [0.5, mid.iter().copied().fold(0.0, f64::max) + 1e-4];
    for (limits, baseline, expected) in [
        (town_is_low, "min-batch", [392.0, 400.0, 408.0]),
        (town_is_low, "rules", [400.0; 3]),
        (town_is_low, "max-batch", [400.0; 3]),
        (source_is_high, "max-batch", [392.0, 400.0, 408.0]),
        (source_is_high, "min-batch", [400.0; 3]),
    ] {
        let mut task = start("grid", system(limits));
        task.play(baseline).unwrap();
        assert_eq!(signal(&task, "replicas"), expected, "{limits:?} {baseline}");
    }
}

#[test]
fn shifted_replicas_come_home_when_a_ramp_needs_them_or_their_servers() {
    for (ramped, target, expected) in [(0, 16, [0.0, 176.0]), (1, 200, [152.0, 208.0])] {
        let mut sites = ["town", "mid"].map(|bus| site(bus, &[(SMALL, 160)]));
        sites[ramped]["models"][0]["ramps"] = json!([{ "target": target, "start": 9, "end": 9 }]);
        sites[1]["gpus"] = 200.into();
        let shifting = json!({ "spare_share": 0.04 });
        let mut task = start("grid", two_sites(json!({ "sites": sites, "shifting": shifting })));
        for second in 1..10 {
            task.step(&[0.0, 0.0, f64::from(second > 5), 1.0]).unwrap();
            assert!(second != 8 || signal(&task, "replicas") == [120.0, 200.0]);
        }
        assert_eq!(signal(&task, "replicas"), expected);
    }
}

#[test]
fn a_training_trace_is_scaled_by_its_peak_interpolated_and_repeated() {
    let folder = tempdir().unwrap();
    for text in [
        "t_s,power_W\n0,100\n2,300\n2.5,50\n5,100\n",
        "\u{feff}Time (ms);GPU 0 (kW)\r\n7000;0,1\r\n9000;0,3\r\n9500;0,05\r\n12000;0,1\r\n",
    ] {
        let job = json!({ "gpus": 10, "peak_watts": 600, "start": 2, "end": 9 });
        let trace = write(folder.path(), "gpu.csv", text);
        let mut task = start("grid", town(json!({ "overlay": job, "overlay_trace": trace })));
        let step = |_| task.play("none").map(|_| signal(&task, "site_kw")[0]).unwrap();
        let expected = [0.0, 2.0, 4.0, 6.0, 1.2, 1.6, 2.0, 4.0, 6.0, 0.0];
        assert_close(&(0..10).map(step).collect::<Vec<_>>(), &expected, 1e-9);
    }
}

fn timed(folder: &std::path::Path, case: &Value) -> Value {
    let kw = numbers(&case["kw"]);
    let rows: String = kw.iter().enumerate().map(|(t, kw)| format!("{t},{kw}\n")).collect();
    let csv = write(folder, "load.csv", &format!("seconds,kw\n{rows}"));
    town(json!({
        "timed_controls": true, "episode_seconds": kw.len(), "loads": [{ "bus": "town", "csv": csv }],
    }))
}

#[test]
fn taps_and_banks_move_in_the_seconds_that_they_do_in_opendss() {
    let folder = tempdir().unwrap();
    for case in opendss("timed") {
        let mut task = start("grid", timed(folder.path(), &case));
        let changes = case["changes"].as_array().unwrap();
        let (mut expected, mut totals) = (numbers(&changes[0]["positions"]), [0.0; 2]);
        for second in 1..numbers(&case["kw"]).len() {
            task.play("none").unwrap();
            if let Some(change) = changes.iter().find(|change| change["second"] == second) {
                let before = std::mem::replace(&mut expected, numbers(&change["positions"]));
                (0..4).for_each(|at| totals[at / 2] += (expected[at] - before[at]).abs());
                assert_close(&signal(&task, "voltage_pu"), &numbers(&change["voltages"]), 1e-6);
            }
            assert_eq!(signal(&task, "control_position"), expected, "at second {second}");
        }
        assert!(totals[0] > 10.0 && totals[1] > 2.0, "{totals:?}");
        assert_eq!(["tap_changes", "capacitor_changes"].map(|m| metric(&mut task, m)), totals);
    }
}

#[test]
fn a_training_piece_starts_with_the_controls_at_rest() {
    let constant = json!([{ "bus": "town", "peak_kw": 800, "profile": "constant" }]);
    let settings =
        json!({ "timed_controls": true, "loads": constant, "training": { "steps": 60 } });
    let blueprint = blueprint("grid", town(settings)).unwrap();
    let (mut piece, mut whole) = (blueprint.task().unwrap(), started(&blueprint));
    piece.reset(Episode::new(Split::Train, 0, 1)).unwrap();
    assert!(signal(&piece, "second")[0] > 300.0);
    finish(&mut whole, "none");
    finish(&mut piece, "none");
    assert_eq!(signal(&piece, "control_position"), signal(&whole, "control_position"));
    assert_eq!(metric(&mut piece, "tap_changes"), 0.0);
    assert!(metric(&mut whole, "tap_changes") > 0.0);
}

#[test]
fn a_restored_task_continues_bit_for_bit_with_every_device() {
    let folder = tempdir().unwrap();
    let devices = json!({
        "batteries": [{ "bus": "town", "kw": 50, "rule_output": "real" }], "episode_seconds": 400,
        "voltage_limits": [1.0, 1.1], "profile_start": 0, "tolerance_pu": 1e-5,
    });
    let settings = merged(timed(folder.path(), &opendss("timed")[0]), two_sites(devices));
    let blueprint = blueprint("grid", settings).unwrap();
    let mut unbroken = started(&blueprint);
    let mut restored = blueprint.task().unwrap();
    for second in 0..399 {
        if second % 7 == 0 {
            restored.restore(&unbroken.save().unwrap().unwrap()).unwrap();
        }
        assert_eq!(restored.play("min-batch").unwrap(), unbroken.play("min-batch").unwrap());
        assert_eq!(restored.percept().signals.buffer(), unbroken.percept().signals.buffer());
    }
    assert_eq!(restored.record().unwrap(), unbroken.record().unwrap());
    for name in ["battery_throughput", "replicas_shifted", "tap_changes", "capacitor_changes"] {
        assert!(metric(&mut restored, name) > 0.0, "{name}");
    }
}

#[test]
fn a_device_that_cannot_work_is_refused() {
    let folder = tempdir().unwrap();
    let file = |name, text| write(folder.path(), name, text);
    let job = |trace| json!({ "overlay": { "gpus": 8 }, "overlay_trace": trace });
    let battery = |battery| json!({ "batteries": [battery] });
    let plain = "New Circuit.c basekv=12.47 bus1=town\nSet VoltageBases=[12.47]\nCalcVoltageBases";
    for (settings, parts) in [
        (battery(json!({ "bus": "city", "kw": 1 })), ["env.batteries[0]", "city"]),
        (battery(json!({ "bus": "mid" })), ["env.batteries[0]", "needs `kw`"]),
        (battery(json!({ "bus": "mid", "kw": 9, "kva": 8 })), ["`kva`", "9 kW"]),
        (battery(json!({ "bus": "mid", "kw": 9, "levels": 4 })), ["levels", "odd"]),
        (battery(json!({ "bus": "mid", "kwh": 0 })), ["env.batteries[0].kwh", "not 0"]),
        (battery(json!({ "bus": "mid", "deadband_pu": 0.05 })), ["deadband_pu", "saturation_pu"]),
        (json!({ "shifting": { "control": "rule" } }), ["env.shifting.control", "same model"]),
        (json!({ "shifting": { "spare_share": 1 } }), ["spare_share", "do nothing"]),
        (two_sites(json!({ "per_site": true })), ["env.shifting.control", "`rule`"]),
        (job(file("a.csv", "seconds,power\n0,0\n1,0\n")), ["env.overlay_trace", "0 throughout"]),
        (job(file("b.csv", "seconds,power\n0,1\n1,-1\n")), ["b.csv", "-1"]),
        (job(file("c.csv", "seconds,gpu0,gpu1\n0,1,1\n1,1,1\n")), ["c.csv", "`power`"]),
        (json!({ "overlay_trace": "a.csv" }), ["overlay_trace", "overlay.gpus"]),
        (
            json!({ "timed_controls": true, "feeder": file("f.dss", plain) }),
            ["timed", "RegControl"],
        ),
        (
            json!({ "timed_controls": true, "tap_schedule": [{ "at": 5, "taps": {} }] }),
            ["timed_controls", "tap_schedule"],
        ),
    ] {
        assert_mentions(&refusal("grid", town(settings)), &parts);
    }
}

#[test]
fn a_library_holds_only_with_the_devices_that_it_was_screened_with() {
    let folder = tempdir().unwrap();
    let system = json!({
        "episode_seconds": 120, "timed_controls": true, "voltage_limits": [1.0, 1.1],
        "batteries": [{ "bus": 671, "control": "rule" }],
    });
    let mut rules = Screening::default();
    (rules.candidates, rules.recovery, rules.min_integral) = (2, [-1e6, 1.0], 0.0);
    let env = blueprint("grid-ieee13", system.clone()).unwrap().config().env.clone();
    let screener = Screener::new(&env, rules).unwrap();
    let library = screener.library(&screener.screen(|| {}).unwrap()).unwrap();
    assert!(library.records()[0].uncontrolled().integral > 0.0);
    let file = write(folder.path(), "library.jsonl", &library.to_text().unwrap());
    let with = |change| merged(merged(system.clone(), json!({ "library": file })), change);
    blueprint("grid-ieee13", with(json!({}))).unwrap();
    for (key, value) in [("timed_controls", json!(false)), ("batteries", json!([]))] {
        assert_mentions(&refusal("grid-ieee13", with(json!({ key: value }))), &[key, "screened"]);
    }
}
