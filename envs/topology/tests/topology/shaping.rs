//! Observers and rewards.

use rlgrid_core::{Choice, Status, TaskConfig};
use serde_json::{Value, json};

use crate::common::*;

fn shaped(env: &str, settings: Value, obs: &str, reward: &str) -> Play {
    let mut config = TaskConfig::with(env, settings);
    (config.obs, config.reward) =
        (Some(Choice::new(obs, Value::Null)), Some(Choice::new(reward, Value::Null)));
    Play::of(&config).unwrap()
}

fn observation(play: &Play) -> Vec<f64> {
    play.0.percept().observation.iter().map(|&value| value.into()).collect()
}

#[test]
fn rewards_follow_their_formulas() {
    let folder = Folder::new();
    for (name, at_blackout) in
        [("loss", -1.0), ("l2rpn", 0.0), ("cost", -1.0), ("redispatch", -10.0)]
    {
        let mut play = shaped("topology", folder.settings(), "flat", name);
        let reward = play.idle().reward;
        let (generation, load) = (play.get("gen_p").iter().sum::<f64>(), 21.5);
        let amps = play
            .get("a_or")
            .into_iter()
            .zip([600.0, 220.0, 160.0, 160.0, 600.0, 300.0, 300.0, 160.0]);
        let expected = match name {
            "loss" => load / generation - 0.9,
            "l2rpn" => amps.map(|(a, limit)| 1.0 - (a / (limit + 0.1)).powi(2)).sum(),
            "cost" => -(generation - load) * 70.0,
            _ => (5.05 * 40.0 * 70.0 - (generation - load) * 70.0) / (12.0 * load),
        };
        assert_close(&[reward], &[expected], 1e-9, name);
        let refused = play.act(&[], &[(0, -1), (1, -1)]).reward;
        assert_close(&[refused], &[if name == "redispatch" { 0.0 } else { expected }], 1e-5, name);
        assert_eq!(play.act(&[(4, &[1, 1, -1])], &[]).reward, at_blackout);
    }
    let mut play = shaped("topology", folder.settings(), "flat", "l2rpn");
    let last = (1..Folder::ROWS).map(|_| play.idle()).last().unwrap();
    assert_eq!((last.status, last.reward), (Status::Truncated, 0.0));
}

#[test]
fn the_graph_holds_each_positions_last_six_steps() {
    let mut play = shaped(CASE5, json!({ "actions": "direct" }), "graph", "loss");
    let [mean, std] = ["power_mean", "power_std"].map(|name| play.constant(name));
    // Position 9 is the extremity of line 1, and position 20 is load 2.
    let frames = |play: &Play| {
        let (rho, overflow) = (play.get("rho")[1], play.get("timestep_overflow")[1]);
        let line = [
            (play.get("p_ex")[1] - mean[9]) / std[9],
            rho,
            (rho >= 0.85).into(),
            overflow / 3.0,
            0.0,
        ];
        (line, [(play.get("load_p")[2] - mean[20]) / std[20], 0.0, 0.0, 0.0, 0.0])
    };
    let mut history = vec![frames(&play); 6];
    for step in 0..8 {
        let (lines, loads): (Vec<_>, Vec<_>) = history[step..].iter().copied().unzip();
        assert_close(&observation(&play)[9 * 30..10 * 30], lines.as_flattened(), 1e-5, "line end");
        assert_close(&observation(&play)[20 * 30..21 * 30], loads.as_flattened(), 1e-5, "load");
        play.act(&[(0, &[1, 2, 2, 2, 1, 2])], &[(6, -1)]);
        history.push(frames(&play));
    }
    let busbars = [0, 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, 0, -1, 0, 0, -1, 0, 0, 0, 0, 0].map(f64::from);
    assert_eq!(observation(&play)[21 * 30..], busbars);
}

#[test]
fn flat_observations_hold_the_signals_in_order() {
    let play = shaped(CASE5, json!({}), "grid2op", "loss");
    let expected =
        [vec![2019.0, 1.0, 7.0, 0.0, 0.0, 0.0], play.get("gen_p"), play.get("gen_q")].concat();
    assert_close(&observation(&play)[..10], &expected, 1e-4, "grid2op");
    assert_eq!(
        observation(&play).len(),
        6 + 3 * 2 + 3 * 3 + 14 * 8 + 21 + 5 + 10 * 2 + 4 + 3 + 3 * 8 + 3
    );
    let mut config = TaskConfig::with(CASE14, json!({}));
    for (groups, length) in [(json!([]), 550), (json!([0]), 408)] {
        config.obs = Some(Choice::new("grid2op", json!({ "groups": groups })));
        assert_eq!(observation(&Play::of(&config).unwrap()).len(), length);
    }
    let play = shaped(CASE5, json!({}), "flat", "loss");
    assert_close(&observation(&play)[..8], &play.get("rho"), 1e-6, "flat");
    assert!(observation(&play).iter().all(|value| value.abs() < 6.0));
}
