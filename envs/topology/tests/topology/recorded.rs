//! Replays the random games that `record_games.py` played in Grid2Op.

use std::path::Path;

use rlgrid_core::{Choice, Status, TaskConfig};
use serde_json::{Value, json};

use crate::common::Play;

/// How far a signal may be from Grid2Op's, which has single precision. Once orders have moved power
/// it is further, as Grid2Op's optimiser stops early.
fn tolerance(name: &str, expected: &[f64], moves_power: bool) -> Option<f64> {
    let largest = expected.iter().fold(0f64, |largest, x| largest.max(x.abs()));
    let is_power = ["gen_", "p_", "q_", "_shunt_q"].iter().any(|start| name.starts_with(start));
    Some(match name {
        _ if moves_power && (is_power || name.ends_with("_dispatch")) => 2.5,
        "timestep_overflow" | "timestep_protection_engaged" if moves_power => return None,
        "a_or" | "a_ex" if moves_power => return None,
        "rho" if moves_power => 0.02,
        _ if moves_power
            && (name.contains("theta") || name.starts_with("v_") || name.ends_with("_v")) =>
        {
            0.3
        }
        "rho" => 1e-4,
        "a_or" | "a_ex" => 1e-6 * largest.max(2e4),
        _ => 2e-3,
    })
}

fn differences(play: &Play, observation: &Value, moves_power: bool) -> Vec<String> {
    let number = |value: &Value| value.as_f64().or(value.as_bool().map(f64::from)).unwrap();
    let mut found = Vec::new();
    for (name, values) in observation.as_object().unwrap() {
        let expected: Vec<f64> = values.as_array().unwrap().iter().map(number).collect();
        let (ours, Some(limit)) = (play.get(name), tolerance(name, &expected, moves_power)) else {
            continue;
        };
        assert_eq!(ours.len(), expected.len(), "{name}");
        if let Some(at) = (0..ours.len()).find(|&at| (ours[at] - expected[at]).abs() > limit) {
            found.push(format!("{name}[{at}] is {}, not {}", ours[at], expected[at]));
        }
    }
    found
}

/// The first step that differs, and how.
fn replay(path: &Path) -> Result<(), String> {
    let game: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let (steps, moves_power) = (game["steps"].as_array().unwrap(), game["moves_power"] == true);
    let list = tempfile::NamedTempFile::new().unwrap();
    let actions: Value = steps.iter().map(|step| step["action"].clone()).collect();
    std::fs::write(&list, actions.to_string()).unwrap();
    let settings = json!({
        "data": game["env"], "chronic": game["chronic"], "rules": game["parameters"],
        "physics": game["physics"], "actions": "listed", "action_list": list.path(), "gate": false,
        "action_class": "PlayableAction", "random_maintenance": false, "opponent": "off",
        "attacks": game["attacks"],
    });
    let mut config = TaskConfig::with("topology", settings);
    config.obs = Some(Choice::new("grid2op", Value::Null));
    if game["initial"].get("active_alert").is_some() {
        config.reward = Some(Choice::new("alert", Value::Null));
    }
    let mut play = Play::of(&config).map_err(|error| error.to_string())?;
    assert_eq!(game["vector_length"], play.0.percept().observation.len());
    let verdict = |at: &str, found: Vec<String>| match found.is_empty() {
        true => Ok(()),
        false => Err(format!("{at}: {}", found.join("; "))),
    };
    verdict("reset", differences(&play, &game["initial"], false))?;
    for (number, step) in steps.iter().enumerate() {
        let peak = -play.0.simulate(&[number as f64]).unwrap();
        let outcome = play.0.step(&[number as f64]).unwrap();
        let mut found = differences(&play, &step["observation"], moves_power);
        let flag = |name| play.one(name) == 1.0;
        let done = outcome.status != Status::Running;
        for (name, ours) in
            [("done", done), ("illegal", flag("illegal")), ("ambiguous", flag("ambiguous"))]
        {
            found.extend((step[name] != ours).then(|| format!("{name} is {ours}")));
        }
        let metrics = step["done"] == true && done;
        let record = metrics.then(|| play.0.record().unwrap());
        let scores = game["scores"].as_object().unwrap().iter();
        let scores =
            scores.filter_map(|(name, x)| Some((&**name, play.metric(record.as_ref()?, name), x)));
        let numbers =
            [("reward", outcome.reward, &step["reward"]), ("peak", peak, &step["simulated_peak"])];
        for (name, ours, expected) in numbers.into_iter().chain(scores) {
            let limit = if moves_power { 2e-2 } else { 2e-4 };
            let expected =
                expected.as_f64().filter(|x| (x - ours).abs() > limit * x.abs().max(1.0));
            found.extend(expected.map(|expected| format!("{name} is {ours}, not {expected}")));
        }
        verdict(&format!("action {number}, {} ({})", step["action"], step["why"]), found)?;
    }
    Ok(())
}

#[test]
#[ignore = "reads RLG_GRID2OP_GAMES, which .ci/topology records"]
fn games_recorded_in_grid2op() {
    let folder = std::env::var_os("RLG_GRID2OP_GAMES").expect("RLG_GRID2OP_GAMES");
    let games = Path::new(&folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let games: Vec<_> = games.filter(|path| path.is_file()).collect();
    let faults = games
        .iter()
        .filter_map(|path| Some(format!("{}: {}", path.display(), replay(path).err()?)));
    let faults: Vec<String> = faults.collect();
    assert!(
        !games.is_empty() && faults.is_empty(),
        "of {} games:\n{}",
        games.len(),
        faults.join("\n")
    );
}
