//! Two links with a motor at the elbow alone (Sutton, 1996), as Gymnasium's `Acrobot-v1`.

use std::array;
use std::f64::consts::PI;

use rlgrid_core::random::{RngExt, Stream};
use rlgrid_core::{Action, Space};

use crate::system::{System, wrap_angle};

const SECONDS: f64 = 0.2;
const TOP_SHOULDER_SPEED: f64 = 4.0 * PI;
const TOP_ELBOW_SPEED: f64 = 9.0 * PI;

pub struct Acrobot;

impl System for Acrobot {
    const NAME: &str = "acrobot";
    const DESCRIPTION: &str = "Swing a two-link arm above its shoulder by driving the elbow";
    const PRESETS: &str = include_str!("../presets/acrobot.toml");
    const TIME_LIMIT: u64 = 500;
    const STATE: &[(&str, f64, f64)] = &[
        ("shoulder_angle", -0.1, 0.1),
        ("elbow_angle", -0.1, 0.1),
        ("shoulder_velocity", -0.1, 0.1),
        ("elbow_velocity", -0.1, 0.1),
    ];
    const OBSERVATION: &[(&str, f64, f64)] = &[
        ("shoulder_cos", -1.0, 1.0),
        ("shoulder_sin", -1.0, 1.0),
        ("elbow_cos", -1.0, 1.0),
        ("elbow_sin", -1.0, 1.0),
        ("shoulder_velocity", -TOP_SHOULDER_SPEED, TOP_SHOULDER_SPEED),
        ("elbow_velocity", -TOP_ELBOW_SPEED, TOP_ELBOW_SPEED),
    ];

    fn actions() -> Space {
        Space::Discrete(3)
    }

    fn draw(stream: &mut Stream, low: f64, high: f64) -> f64 {
        f64::from(stream.random_range(low..=high) as f32)
    }

    fn step(state: &mut [f64], action: Action) -> (f64, bool) {
        let next = runge_kutta(array::from_fn(|i| state[i]), action.index() as f64 - 1.0);
        let (shoulder, elbow) = (wrap_angle(next[0]), wrap_angle(next[1]));
        state.copy_from_slice(&[
            shoulder,
            elbow,
            next[2].clamp(-TOP_SHOULDER_SPEED, TOP_SHOULDER_SPEED),
            next[3].clamp(-TOP_ELBOW_SPEED, TOP_ELBOW_SPEED),
        ]);
        let tip_height = -shoulder.cos() - (shoulder + elbow).cos();
        if tip_height > 1.0 { (0.0, true) } else { (-1.0, false) }
    }

    fn observe(state: &[f64], observation: &mut [f64]) {
        let (shoulder, elbow) = (state[0].sin_cos(), state[1].sin_cos());
        observation
            .copy_from_slice(&[shoulder.1, shoulder.0, elbow.1, elbow.0, state[2], state[3]]);
    }
}

fn runge_kutta(state: [f64; 4], torque: f64) -> [f64; 4] {
    let rates_after = |seconds: f64, slope: [f64; 4]| {
        rates(array::from_fn(|i| state[i] + seconds * slope[i]), torque)
    };
    let k1 = rates(state, torque);
    let k2 = rates_after(SECONDS / 2.0, k1);
    let k3 = rates_after(SECONDS / 2.0, k2);
    let k4 = rates_after(SECONDS, k3);
    array::from_fn(|i| state[i] + SECONDS / 6.0 * (k1[i] + 2.0 * k2[i] + 2.0 * k3[i] + k4[i]))
}

/// The equations of motion for unit masses, lengths and inertias, centres of mass at mid-link, and
/// a gravity of 9.8 m/s².
fn rates([shoulder, elbow, shoulder_speed, elbow_speed]: [f64; 4], torque: f64) -> [f64; 4] {
    let (sin, cos) = elbow.sin_cos();
    let (inertia, coupling) = (3.5 + cos, 1.25 + 0.5 * cos);
    let forearm_weight = 4.9 * (shoulder + elbow).sin();
    let load = -(0.5 * elbow_speed + shoulder_speed) * elbow_speed * sin
        + 14.7 * shoulder.sin()
        + forearm_weight;
    let centrifugal = 0.5 * shoulder_speed * shoulder_speed * sin;
    let elbow_rate = (torque + load * coupling / inertia - centrifugal - forearm_weight)
        / (1.25 - coupling * coupling / inertia);
    [shoulder_speed, elbow_speed, -(coupling * elbow_rate + load) / inertia, elbow_rate]
}
