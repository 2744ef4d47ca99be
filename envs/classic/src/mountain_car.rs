//! A weak car in a valley (Moore, 1990), as Gymnasium's `MountainCar-v0`.

use rlgrid_core::{Action, Space};

use crate::system::System;

const FORCE: f64 = 0.001;
const GRAVITY: f64 = 0.0025;
const TOP_SPEED: f64 = 0.07;
const LEFT_WALL: f64 = -1.2;
const RIGHT_END: f64 = 0.6;
const GOAL: f64 = 0.5;

pub struct MountainCar;

impl System for MountainCar {
    const NAME: &str = "mountain-car";
    const DESCRIPTION: &str = "Rock a weak car out of a valley";
    const PRESETS: &str = include_str!("../presets/mountain-car.toml");
    const TIME_LIMIT: u64 = 200;
    const STATE: &[(&str, f64, f64)] = &[("position", -0.6, -0.4), ("velocity", 0.0, 0.0)];
    const OBSERVATION: &[(&str, f64, f64)] =
        &[("position", LEFT_WALL, RIGHT_END), ("velocity", -TOP_SPEED, TOP_SPEED)];

    fn actions() -> Space {
        Space::Discrete(3)
    }

    fn step(state: &mut [f64], action: Action) -> (f64, bool) {
        let push = (action.index() as f64 - 1.0) * FORCE - GRAVITY * (3.0 * state[0]).cos();
        let velocity = (state[1] + push).clamp(-TOP_SPEED, TOP_SPEED);
        let position = (state[0] + velocity).clamp(LEFT_WALL, RIGHT_END);
        let velocity = if position == LEFT_WALL { velocity.max(0.0) } else { velocity };
        state.copy_from_slice(&[position, velocity]);
        (-1.0, position >= GOAL && velocity >= 0.0)
    }
}
