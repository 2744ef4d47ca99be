//! A pole hinged on a cart (Barto, Sutton and Anderson, 1983), as Gymnasium's `CartPole-v1`.

use rlgrid_core::{Action, Space};

use crate::system::System;

const GRAVITY: f64 = 9.8;
const POLE_MASS: f64 = 0.1;
const TOTAL_MASS: f64 = 1.1;
const HALF_POLE: f64 = 0.5;
const FORCE: f64 = 10.0;
const SECONDS: f64 = 0.02;
const TRACK_LIMIT: f64 = 2.4;
const ANGLE_LIMIT: f64 = 12_f64.to_radians();

pub struct CartPole;

impl System for CartPole {
    const NAME: &str = "cartpole";
    const DESCRIPTION: &str = "Balance a pole by pushing its cart left or right";
    const PRESETS: &str = include_str!("../presets/cartpole.toml");
    const TIME_LIMIT: u64 = 500;
    const STATE: &[(&str, f64, f64)] = &[
        ("position", -0.05, 0.05),
        ("velocity", -0.05, 0.05),
        ("angle", -0.05, 0.05),
        ("angular_velocity", -0.05, 0.05),
    ];
    // Twice the limits, so that the observation that ends an episode is inside too.
    const OBSERVATION: &[(&str, f64, f64)] = &[
        ("position", -2.0 * TRACK_LIMIT, 2.0 * TRACK_LIMIT),
        ("velocity", f64::NEG_INFINITY, f64::INFINITY),
        ("angle", -2.0 * ANGLE_LIMIT, 2.0 * ANGLE_LIMIT),
        ("angular_velocity", f64::NEG_INFINITY, f64::INFINITY),
    ];

    fn actions() -> Space {
        Space::Discrete(2)
    }

    fn step(state: &mut [f64], action: Action) -> (f64, bool) {
        let (velocity, angle, spin) = (state[1], state[2], state[3]);
        let force = if action.index() == 1 { FORCE } else { -FORCE };
        let (sin, cos) = angle.sin_cos();
        let thrust = (force + POLE_MASS * HALF_POLE * (spin * spin) * sin) / TOTAL_MASS;
        let spin_rate = (GRAVITY * sin - cos * thrust)
            / (HALF_POLE * (4.0 / 3.0 - POLE_MASS * (cos * cos) / TOTAL_MASS));
        let acceleration = thrust - POLE_MASS * HALF_POLE * spin_rate * cos / TOTAL_MASS;
        for (value, rate) in state.iter_mut().zip([velocity, acceleration, spin, spin_rate]) {
            *value += SECONDS * rate;
        }
        (1.0, state[0].abs() > TRACK_LIMIT || state[2].abs() > ANGLE_LIMIT)
    }
}
