//! Every setting of the envs, their observers and their rewards changes something.

use std::fmt::Write;

use rlgrid_core::settings::{Catalog, merge};
use rlgrid_core::*;
use serde_json::{Value, json};

use crate::common::*;

/// All that a task declares, and all that it shows a policy and the baselines over a few episodes.
fn behaviour(config: &TaskConfig) -> Result<String> {
    let mut task = blueprint(config)?.task()?;
    let EnvSpec { actions, portions, plots, schema, test_episodes, .. } = &task.spec().env;
    let mut seen = format!("{actions:?} {portions:?} {plots:?} {schema:?} {test_episodes}");
    let idle = vec![0.0; actions.width()];
    // The last unitary action splits a substation.
    let last = vec![actions.branches()[0] as f64 - 1.0];
    let has_opf = task.spec().env.baselines.iter().any(|baseline| baseline.name == "expert-opf");
    let players =
        ["", "split", "greedy", "expert"].into_iter().chain(has_opf.then_some("expert-opf"));
    let tests = players.map(|player| (player, Episode::held_out(Split::Test, 0)));
    for (player, episode) in tests.chain((0..6).map(|nth| ("", Episode::training(0, nth)))) {
        task.reset(episode)?;
        let mut total = 0.0;
        let may_split = idle.len() == 1 && task.percept().mask.last() == Some(&true);
        let mut script = (player == "split" && may_split).then_some(&last);
        loop {
            let outcome = match player {
                "" | "split" => task.step(script.take().unwrap_or(&idle))?,
                baseline => task.play(baseline)?,
            };
            let Percept { observation, signals, .. } = task.percept();
            total +=
                signals.buffer().iter().sum::<f64>() + f64::from(observation.iter().sum::<f32>());
            if outcome.status != Status::Running {
                break;
            }
        }
        write!(seen, "{total} {:?}", task.record()?).unwrap();
    }
    Ok(seen)
}

fn nested(key: &str, value: Value) -> Value {
    key.rsplit('.').fold(value, |inner, name| json!({ name: inner }))
}

fn keys(catalog: &Catalog) -> Vec<String> {
    catalog.list().into_iter().map(|setting| setting.key).collect()
}

/// A folder that has everything that a setting can be about.
fn rich_folder() -> Folder {
    let folder = Folder::new();
    folder.chronics(6, 340, |id, row| 8.5 + id as f64 / 20.0 + 5.0 * (row as f64 / 6.0).sin());
    folder.add_storage();
    folder.add_alarms();
    folder.replace("alerts_info.json", "{", r#"{"by_line": "opponent", "#);
    folder.add_opponent("RandomLineOpponent", "{'lines_attacked': ['2_3_5']}");
    folder.add_setting("'opponent_attack_cooldown': 20");
    folder.add_setting("'grid_value_class': GridStateFromFileWithForecastsWithMaintenance");
    let transformer = json!({
        "hv_bus": 1, "lv_bus": 4, "sn_mva": 1, "vn_hv_kv": 100, "vn_lv_kv": 100, "vk_percent": 20,
        "i0_percent": -1,
    });
    folder.add_table("trafo", transformer);
    folder.replace("config.py", "160.0]", "160.0, 20.0]");
    folder.write(
        "difficulty_levels.json",
        format!(r#"{{"0": {{}}, "1": {}}}"#, folder.read("parameters.json")),
    );
    let meta = json!({
        "maintenance_starting_hour": 1, "maintenance_ending_hour": 2, "line_to_maintenance": ["2_3_6"],
        "daily_proba_per_month_maintenance": vec![1; 12], "max_daily_number_per_month_maintenance": vec![1; 12],
    });
    // Storage can only discharge if a generator has power to give up.
    let schedule = format!("gen_0_0;gen_1_1{}", "\n0;25".repeat(340));
    for id in 0..6 {
        folder.write(&format!("chronics/{id:02}/prod_p.csv"), &schedule);
        folder.write(&format!("chronics/{id:02}/maintenance_meta.json"), meta.to_string());
        folder.write(
            &format!("chronics/{id:02}/init_state.json"),
            r#"{"set_line_status": [[6, -1]]}"#,
        );
    }
    folder.write("alarms.json", r#"[{"raise_alarm": [0]}]"#);
    folder.write("other.json", r#"[{}, {}]"#);
    folder
}

/// Another value for a setting, and the other settings under which it matters.
fn change(key: &str, folder: &Folder, other: &Folder) -> (Value, Value) {
    let alarms =
        json!({ "actions": "listed", "action_list": folder.path("alarms.json"), "gate": false });
    let mut doomed = alarms.clone();
    doomed["thermal_limits"] = json!([900, 900, 900, 1, 900, 900, 900, 1, 0.5]);
    let attacked = json!({ "attacks": [{ "step": 1, "line": 5, "duration": 2 }] });
    let value = match key {
        "action_list" => return (json!(folder.path("other.json")), alarms),
        "rules.ALARM_BEST_TIME" | "rules.ALARM_WINDOW_SIZE" => return (json!(10), doomed),
        "rules.MAX_LINE_STATUS_CHANGED" => return (json!(0), attacked),
        "reconnect" => return (json!(true), attacked),
        "restore_rho" => {
            return (json!(9), json!({ "shortlist": ["0:122212"], "reconnect": true }));
        }
        "expert.target_rho" => return (json!(0.1), json!({ "expert": { "act_rho": 0 } })),
        "shortlist" => json!(["0:122212"]),
        "danger.rho" => return (json!(0.1), json!({ "danger": { "small_line_amps": 0 } })),
        "action_class" => return (json!("DontAct"), json!({ "actions": "direct" })),
        "mix" => return (json!("other"), json!({ "data": other.path(".."), "mix": "env" })),
        "data" => json!(other.path("../other")),
        "chronic" => json!(null),
        "split.train" | "split.validation" | "split.test" => json!([2]),
        "actions" => json!("direct"),
        "attacks" => attacked["attacks"].clone(),
        "evaluation" => json!("hardest"),
        "sampling" => json!("uniform"),
        "physics" => json!("pandapower"),
        "opponent" => json!("off"),
        "difficulty" => json!("0"),
        "chronics" => json!("generated"),
        "thermal_limits" => json!(vec![500; 9]),
        "gate" | "random_maintenance" | "rules.ACTIVATE_STORAGE_LOSS" => json!(false),
        "rules.NO_OVERFLOW_DISCONNECTION" | "rules.IGNORE_INITIAL_STATE_TIME_SERIE" => json!(true),
        "expert.safe_rho" | "rules.MAX_SUB_CHANGED" => json!(0),
        "rules.HARD_OVERFLOW_THRESHOLD" => json!(1.2),
        "expert.act_rho" => json!(9),
        "generator.chronics" | "window_steps" => json!(9),
        "generator.days" | "max_actions_per_substation" => json!(3),
        "danger.small_line_rho" | "rules.SOFT_OVERFLOW_THRESHOLD" | "generator.load_scale" => {
            json!(0.5)
        }
        _ => json!(1),
    };
    (value, json!({}))
}

#[test]
fn every_setting_of_the_envs_changes_something() {
    let (registry, folder, other) = (Registry::linked().unwrap(), rich_folder(), Folder::new());
    std::fs::rename(other.path(""), other.path("../other")).unwrap();
    let plain = Folder::new();
    plain.series("load_p", Folder::LOADS, |_| "1;2;3");
    std::fs::rename(plain.path(""), other.path("")).unwrap();
    let catalog = |env| keys(&registry.get::<EnvEntry>(env).unwrap().catalog);
    assert_eq!(catalog(CASE5), catalog(CASE14));
    let generator = json!({ "chronics": 6, "days": 2, "load_scale": 1.25 });
    let mut unchanged = Vec::new();
    for (env, base, chronic) in [
        (CASE5, json!({ "generator": generator, "window_steps": 40 }), "0001"),
        ("topology", json!({ "data": folder.path(""), "window_steps": 40 }), "01"),
    ] {
        // The cache only holds memory, which a unit test watches.
        for key in catalog(env).into_iter().filter(|key| key != "cache_mib") {
            let is_for_folders = ["STORAGE", "ALARM", "ALERT", "INITIAL", "target_rho"]
                .iter()
                .any(|w| key.contains(w));
            let (mut value, mut context) = change(&key, &folder, &other);
            let mut before = base.clone();
            match (&*key, env) {
                ("chronic", _) => value = chronic.into(),
                ("action_list", CASE5) => {
                    folder.write("plain.json", "[{}]");
                    context["action_list"] = json!(folder.path("plain.json"));
                }
                (_, "topology") if key.starts_with("generator.") => {
                    merge(&mut before, &json!({ "chronics": "generated", "generator": generator }));
                }
                _ => {}
            }
            if !(is_for_folders && env == CASE5) {
                merge(&mut before, &context);
            }
            let mut after = before.clone();
            merge(&mut after, &nested(&key, value));
            let may_refuse = key.contains("SIMULATE") || (is_for_folders && env == CASE5);
            match [before, after].map(|settings| behaviour(&TaskConfig::with(env, settings))) {
                [Ok(before), Ok(after)] if before != after => {}
                [Ok(_), Err(error)]
                    if may_refuse
                        && error.to_string().contains(key.trim_start_matches("rules.")) => {}
                both => unchanged.push(format!("{env}: {key}: {:?}", both.map(Result::err))),
            }
        }
    }
    assert!(unchanged.is_empty(), "{unchanged:#?}");
}

#[test]
fn every_setting_of_the_observers_and_rewards_changes_something() {
    let (registry, folder) = (Registry::linked().unwrap(), rich_folder());
    let limits = json!([900, 900, 900, 1, 900, 900, 900, 1, 0.5]);
    let settings = json!({ "data": folder.path(""), "thermal_limits": limits, "opponent": "off" });
    let is_ours = |about: &str| about.starts_with("Topology");
    let observers = registry.all::<ObserverEntry>().filter(|entry| is_ours(&entry.description));
    let rewards = registry.all::<RewardEntry>().filter(|entry| is_ours(&entry.description));
    let entries = observers
        .map(|e| (true, &e.name, &e.catalog))
        .chain(rewards.map(|e| (false, &e.name, &e.catalog)));
    let mut tried = 0;
    for (is_observer, name, catalog) in entries {
        for key in keys(catalog) {
            let value = match &*key {
                "parts" => json!(["dispatch"]),
                "groups" => json!([1]),
                _ => json!(2),
            };
            let [before, after] = [Value::Null, nested(&key, value)].map(|chosen| {
                let mut config = TaskConfig::with("topology", settings.clone());
                *(if is_observer { &mut config.obs } else { &mut config.reward }) =
                    Some(Choice::new(name, chosen));
                behaviour(&config).unwrap()
            });
            assert!(before != after, "{name}: {key}");
            tried += 1;
        }
    }
    assert_eq!(tried, 9);
}
