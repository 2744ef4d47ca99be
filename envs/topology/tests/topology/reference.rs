//! Against Grid2Op's own results.

use std::path::{Path, PathBuf};

use rlgrid_core::{Outcome, Space, Status};
use serde_json::{Value, json};

use crate::common::{Play, assert_close, simulated};

fn data() -> PathBuf {
    Path::new(&std::env::var_os("RLG_REFERENCE_DATA").unwrap_or_default()).join("topology")
}

fn read(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&std::fs::read(data().join(path)).unwrap()).unwrap()
}

fn files(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let files = data().join(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|e| e == "json")).collect();
    assert!(!files.is_empty());
    files
}

fn numbers(list: &Value) -> Vec<f64> {
    let number = |value: &Value| value.as_f64().or(value.as_bool().map(f64::from)).unwrap();
    list.as_array().unwrap().iter().map(number).collect()
}

fn rules(name: &str) -> Value {
    let [allowed, hard, reconnection, cooldown] =
        if name == "default" { [2, 2, 10, 0] } else { [3, 200, 12, 3] };
    json!({
        "NB_TIMESTEP_OVERFLOW_ALLOWED": allowed, "HARD_OVERFLOW_THRESHOLD": hard,
        "NB_TIMESTEP_RECONNECTION": reconnection, "NB_TIMESTEP_COOLDOWN_LINE": cooldown,
        "NB_TIMESTEP_COOLDOWN_SUB": cooldown,
    })
}

fn settings(case: &Value) -> Value {
    json!({
        "data": data().join(case["env"].as_str().unwrap()), "chronic": case["chronic"],
        "rules": case["parameters"], "actions": "direct", "random_maintenance": false,
    })
}

/// An action is null, or one order.
fn action(play: &Play, orders: &Value) -> Vec<f64> {
    let (bus, line) = (&orders["set_bus"], &orders["set_line"]);
    if let Some(substation) = bus["substation"].as_u64() {
        let busbars: Vec<i64> = numbers(&bus["buses"]).iter().map(|&b| b as i64).collect();
        return play.action(&[(substation as usize, &busbars)], &[]);
    }
    let order = line["line"].as_u64().map(|id| (id as usize, line["status"].as_i64().unwrap()));
    play.action(&[], order.as_slice())
}

/// Compares every list that the reference has.
fn compare(signal: &dyn Fn(&str) -> Vec<f64>, expected: &Value, what: &str) {
    for (key, values) in expected.as_object().unwrap().iter().filter(|entry| entry.1.is_array()) {
        let (name, tolerance) = match key.as_str() {
            "line_cooldown" => ("time_before_cooldown_line", 0.0),
            "sub_cooldown" => ("time_before_cooldown_sub", 0.0),
            "rho" => ("rho", 1e-4),
            // Grid2Op has single precision, and some grids carry 100 kA.
            "a_or" | "a_ex" => {
                (key.as_str(), 1e-6 * numbers(values).into_iter().fold(2e4, f64::max))
            }
            other => (other, 2e-3),
        };
        assert_close(&signal(name), &numbers(values), tolerance, &format!("{what}: {key}"));
    }
}

fn replay(path: &Path) {
    let (case, name) = (read(path), path.display());
    let mut play = Play::new("topology", settings(&case));
    compare(&|signal| play.get(signal), &case["initial"], &format!("{name}, reset"));
    let steps = case["actions"].as_array().unwrap().iter().zip(case["steps"].as_array().unwrap());
    for (number, (orders, expected)) in steps.enumerate() {
        let what = format!("{name}, step {number}");
        let Outcome { status, .. } = play.0.step(&action(&play, orders)).unwrap();
        assert_eq!(status != Status::Running, expected["done"], "{what}: done");
        assert_eq!(play.one("illegal") == 1.0, expected["illegal"], "{what}: illegal");
        assert_eq!(
            play.one("ambiguous") == 1.0,
            expected["ambiguous"] == true,
            "{what}: ambiguous"
        );
        let blackout = numbers(&expected["topo_vect"]).iter().all(|&busbar| busbar == -1.0);
        if status == Status::Terminated {
            assert!(blackout, "{what}: Grid2Op has no blackout");
        } else {
            compare(&|signal| play.get(signal), expected, &what);
        }
    }
}

#[test]
#[ignore = "reads RLG_REFERENCE_DATA"]
fn reference_data_trajectories() {
    files("trajectories").iter().for_each(|path| replay(path));
}

#[test]
#[ignore = "reads RLG_REFERENCE_DATA"]
fn reference_data_power_flows_and_simulation() {
    for path in files("power_flow") {
        let (case, name) = (read(&path), path.display());
        let mut play = Play::new("topology", settings(&case));
        let schema = &play.0.spec().env.schema;
        for (signal, key) in [("rho", "name_line"), ("gen_p", "name_gen"), ("load_p", "name_load")]
        {
            assert_eq!(json!(schema.find(signal).unwrap().1.labels["name"]), case[key]);
        }
        assert_eq!(play.constant("line_or_position"), numbers(&case["line_or_pos_topo_vect"]));
        assert_close(
            &play.constant("thermal_limit"),
            &numbers(&case["thermal_limit"]),
            1e-3,
            "limits",
        );
        compare(&|signal| play.get(signal), &case["reset"], &format!("{name}, reset"));
        let action = action(&play, &case["action"]);
        compare(
            &simulated(&settings(&case), &action),
            &case["simulate"],
            &format!("{name}, simulate"),
        );
        play.0.step(&action).unwrap();
        compare(&|signal| play.get(signal), &case["step"], &format!("{name}, step"));
    }
}

#[test]
#[ignore = "reads RLG_REFERENCE_DATA"]
fn reference_data_do_nothing_survival() {
    let entries = |object: &Value| object.as_object().unwrap().clone();
    for (env, chronics) in entries(&read("do_nothing_survival.json")) {
        for (chronic, rule_sets) in entries(&chronics) {
            for (rule_set, expected) in entries(&rule_sets) {
                let case =
                    json!({ "env": env, "chronic": chronic, "parameters": rules(&rule_set) });
                let record = Play::new("topology", settings(&case)).finish("do-nothing", 0);
                let found =
                    json!({ "steps": record.length() as u64, "blackout": record.terminated });
                assert_eq!(found, expected, "{case}");
            }
        }
    }
}

fn case5(split: Value) -> Play {
    let data = data().join("rte_case5_example");
    Play::new("topology", json!({ "data": data, "rules": rules("competition"), "split": split }))
}

#[test]
#[ignore = "reads RLG_REFERENCE_DATA"]
fn reference_data_case5_windows() {
    let windows = read("case5_windows.json");
    let all = json!({ "test": (0..20).collect::<Vec<_>>() });
    let mut play = case5(all.clone());
    let mut unprotected = rules("competition");
    unprotected["NO_OVERFLOW_DISCONNECTION"] = true.into();
    let data = data().join("rte_case5_example");
    let mut off =
        Play::new("topology", json!({ "data": data, "rules": unprotected, "split": all }));
    assert_eq!(play.0.spec().env.test_episodes, 100);
    // The cost of an idle episode, and its load and losses over the rows before each step.
    let sums = |play: &mut Play, episode| {
        play.0.reset(rlgrid_core::Episode::held_out(rlgrid_core::Split::Test, episode)).unwrap();
        let mut sums = [0.0; 3];
        loop {
            sums[1] += play.one("total_load");
            sums[2] += play.one("total_generation") - play.one("total_load");
            let status = play.0.play("do-nothing").unwrap().status;
            sums[0] += play.one("cost");
            if status != Status::Running {
                return (sums, play.0.record().unwrap());
            }
        }
    };
    for episode in 0..100 {
        let (([cost, ..], record), ([off_cost, load, losses], _)) =
            (sums(&mut play, episode), sums(&mut off, episode));
        let name = record.scenario.clone().unwrap();
        assert_eq!(record.length(), windows[&name]["dn_steps"].as_f64().unwrap(), "{name}");
        assert_eq!(play.metric(&record, "score"), 0.0, "{name}");
        for (key, found) in
            [("dn_cost", cost), ("nodisc_cost", off_cost), ("sum_load", load), ("sum_loss", losses)]
        {
            assert_close(
                &[found / windows[&name][key].as_f64().unwrap()],
                &[1.0],
                2e-4,
                &format!("{name}: {key}"),
            );
        }
    }
}

#[test]
#[ignore = "reads RLG_REFERENCE_DATA"]
fn reference_data_greedy_scores() {
    let mut play = case5(Value::Null);
    assert_eq!(play.0.spec().env.actions, Space::Discrete(59));
    let scores = (0..5).map(|episode| {
        let record = play.finish("greedy", episode);
        play.metric(&record, "score")
    });
    assert_close(
        &scores.collect::<Vec<_>>(),
        &[97.22, 98.56, 98.24, 98.83, 97.15],
        0.006,
        "greedy",
    );
}

#[test]
#[ignore = "reads RLG_REFERENCE_DATA"]
fn reference_data_unitary_actions_of_wcci() {
    let data = data().join("l2rpn_wcci_2020");
    let play =
        Play::new("topology", json!({ "data": data, "max_actions_per_substation": 100_000 }));
    assert_eq!(play.0.spec().env.actions, Space::Discrete(66_811));
}

#[test]
#[ignore = "reads RLG_REFERENCE_DATA"]
fn reference_data_built_in_grids_are_the_real_ones() {
    for (env, real) in
        [("topology-case5", "rte_case5_example"), ("topology-case14", "l2rpn_case14_sandbox")]
    {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().join("env");
        rlgrid_topology::Topology::open(env, &Value::Null)
            .unwrap()
            .write_folder(&folder, &[])
            .unwrap();
        let case = read(format!("power_flow/{real}.json"));
        let chronic = Path::new("chronics").join(case["chronic"].as_str().unwrap());
        std::fs::create_dir_all(folder.join(&chronic)).unwrap();
        for file in data().join(real).join(&chronic).read_dir().unwrap().flatten() {
            std::fs::copy(file.path(), folder.join(&chronic).join(file.file_name())).unwrap();
        }
        let play = Play::new("topology", json!({ "data": folder }));
        compare(&|signal| play.get(signal), &case["reset"], env);
    }
}

#[test]
#[ignore = "reads RLG_REFERENCE_DATA"]
fn reference_data_competition_scores() {
    let list = tempfile::NamedTempFile::new().unwrap();
    let actions = json!([{}, { "redispatch": [[1, 2.0]] }, { "set_line_status": [[17, -1]] }]);
    std::fs::write(&list, actions.to_string()).unwrap();
    let mut play = Play::new(
        "topology",
        json!({
            "data": data().join("l2rpn_case14_sandbox"), "chronic": "0000", "gate": false,
            "actions": "listed", "action_list": list.path(),
        }),
    );
    // From Grid2Op's ScoreL2RPN2020, for agents that give one order at the first step.
    for (first, expected) in [(0.0, 0.0), (1.0, -0.136313), (2.0, -95.305558)] {
        play.0.reset(rlgrid_core::Episode::held_out(rlgrid_core::Split::Test, 0)).unwrap();
        let mut status = play.0.step(&[first]).unwrap().status;
        while status == Status::Running {
            status = play.0.step(&[0.0]).unwrap().status;
        }
        let record = play.0.record().unwrap();
        assert_close(&[play.metric(&record, "competition_score")], &[expected], 5e-5, "score");
    }
}
