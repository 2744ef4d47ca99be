//! An inverted pendulum with a weak motor, as Gymnasium's `Pendulum-v1`.

use std::f64::consts::PI;

use rlgrid_core::{Action, Space};

use crate::system::{System, wrap_angle};

const TOP_TORQUE: f64 = 2.0;
const TOP_SPEED: f64 = 8.0;
const SECONDS: f64 = 0.05;

pub struct Pendulum;

impl System for Pendulum {
    const NAME: &str = "pendulum";
    const DESCRIPTION: &str = "Swing a pendulum up and hold it there, with a continuous torque";
    const PRESETS: &str = include_str!("../presets/pendulum.toml");
    const TIME_LIMIT: u64 = 200;
    const STATE: &[(&str, f64, f64)] = &[("angle", -PI, PI), ("angular_velocity", -1.0, 1.0)];
    const OBSERVATION: &[(&str, f64, f64)] =
        &[("cos", -1.0, 1.0), ("sin", -1.0, 1.0), ("angular_velocity", -TOP_SPEED, TOP_SPEED)];

    fn actions() -> Space {
        Space::bounded(1, -TOP_TORQUE as f32, TOP_TORQUE as f32)
    }

    fn step(state: &mut [f64], action: Action) -> (f64, bool) {
        let (angle, spin) = (state[0], state[1]);
        let torque = action.values()[0].clamp(-TOP_TORQUE, TOP_TORQUE);
        let cost = wrap_angle(angle).powi(2) + 0.1 * spin.powi(2) + 0.001 * torque.powi(2);
        // A uniform rod of 1 kg and 1 m, under a gravity of 10 m/s².
        let spin_rate = 15.0 * angle.sin() + 3.0 * torque;
        let spin = (spin + SECONDS * spin_rate).clamp(-TOP_SPEED, TOP_SPEED);
        state.copy_from_slice(&[angle + SECONDS * spin, spin]);
        (-cost, false)
    }

    fn observe(state: &[f64], observation: &mut [f64]) {
        let (sin, cos) = state[0].sin_cos();
        observation.copy_from_slice(&[cos, sin, state[1]]);
    }
}
