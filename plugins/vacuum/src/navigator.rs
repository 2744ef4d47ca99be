//! An observer that remembers what the player has seen, and says what each move would mean.
//!
//! It knows only what the competition tells a player. It takes whatever it has not seen for dirty
//! floor, so its route to a charger starts as a straight line and lengthens as walls come into view.
//! No feature depends on where in the flat the player is, so a policy carries over to new maps.

use rlgrid_plugin_sdk::{
    NoSettings, Observer, Result, Signal, Signals, Snapshot, Space, Tick, Wiring,
};
use serde::{Deserialize, Serialize};

use crate::grid::{Cell, DIRTY, Floor, MOVES, REACH, SIDE, VIEW};
use crate::routes::{DirtSearch, Distances};

pub const NAME: &str = "vacuum-navigator";

const PER_MOVE: usize = 6;
const OVERALL: usize = 6;
/// Measuring routes afresh costs as much as a hundred steps, so only this much of the route to a
/// charger is checked against new walls at every step...
const NEXT_MOVES: i32 = 3;
/// ...and all of it once in this many steps.
const FULL_CHECK_PERIOD: i32 = 24;

#[derive(Default, Serialize, Deserialize)]
struct Memory {
    floor: Floor,
    to_charger: Distances,
}

pub struct Navigator {
    view: Signal,
    position: Signal,
    chargers: Signal,
    robots: Signal,
    battery: Signal,
    step: Signal,
    battery_max: f64,
    max_step: f64,
    memory: Memory,
    dirt: DirtSearch,
}

impl Navigator {
    pub fn new(_: NoSettings, wiring: &mut Wiring) -> Result<Self> {
        Ok(Self {
            view: wiring.signal("view")?,
            position: wiring.signal("position")?,
            chargers: wiring.signal("chargers")?,
            robots: wiring.signal("robots")?,
            battery: wiring.signal("battery")?,
            step: wiring.signal("step")?,
            battery_max: wiring.scalar("battery_max")?,
            max_step: wiring.scalar("max_step")?,
            memory: Memory::default(),
            dirt: DirtSearch::default(),
        })
    }

    /// Copies the view into memory, and finds a new route to a charger if the old one is blocked.
    fn remember(&mut self, signals: Signals, player: Cell) {
        let Memory { floor, to_charger } = &mut self.memory;
        for (dz, seen) in (-REACH..).zip(signals[self.view].chunks_exact(VIEW)) {
            let row = floor.row_mut(player.offset(-REACH, dz), VIEW);
            row.iter_mut().zip(seen).for_each(|(slot, &code)| *slot = code as u8);
        }
        let step = signals.get(self.step) as i32;
        let checked = if step % FULL_CHECK_PERIOD == 0 { i32::MAX } else { NEXT_MOVES };
        if step == 0 || !to_charger.route_is_open(floor, player, checked) {
            let pads = Cell::from_pairs(&signals[self.chargers]).flat_map(|c| c.square(1));
            to_charger.measure(floor, pads);
        }
    }
}

impl Observer for Navigator {
    fn space(&self) -> Space {
        Space::bounded(MOVES.len() * PER_MOVE + OVERALL, -1.0, 1.0)
    }

    fn reset(&mut self, signals: Signals, observation: &mut [f32]) -> Result<()> {
        (0..SIDE)
            .for_each(|z| self.memory.floor.row_mut(Cell::at(0, z), SIDE as usize).fill(DIRTY));
        self.observe(signals, Tick::Decide, observation)
    }

    fn observe(&mut self, signals: Signals, _: Tick, observation: &mut [f32]) -> Result<()> {
        let player = Cell::from_pairs(&signals[self.position]).next().unwrap_or_default();
        self.remember(signals, player);
        let Memory { floor, to_charger } = &self.memory;
        let dirt = self.dirt.nearest(floor, player);
        let route = to_charger.from(player);

        let (per_move, overall) = observation.split_at_mut(MOVES.len() * PER_MOVE);
        for (action, features) in per_move.chunks_exact_mut(PER_MOVE).enumerate() {
            let target = floor.target(player, action);
            let to = target.unwrap_or(player);
            let clearance = to.clearance(Cell::from_pairs(&signals[self.robots]));
            let (dx, dz) = MOVES[action];
            let ahead = player.offset(3 * dx, 3 * dz).square(2).filter(|&c| floor[c] == DIRTY);
            features.copy_from_slice(&[
                f32::from(target.is_none()),
                f32::from(floor[to] == DIRTY),
                f32::from(dirt.begins_with(action)),
                ahead.count() as f32 / 25.0,
                (route - to_charger.from(to)).signum() as f32,
                (5 - clearance).clamp(0, 4).pow(2) as f32 / 16.0,
            ]);
        }

        let (battery, route) = (signals.get(self.battery), f64::from(route));
        let steps_left = self.max_step - signals.get(self.step);
        let features: [f64; OVERALL] = [
            battery / self.battery_max,
            route / 100.0,
            (battery - route) / 100.0,
            1.0 - (battery - route).max(0.0) / 40.0,
            f64::from(battery <= steps_left),
            f64::from(dirt.moves) / 10.0,
        ];
        overall.copy_from_slice(&features.map(|feature| feature.clamp(-1.0, 1.0) as f32));
        Ok(())
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        Snapshot::of(&self.memory).map(Some)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.memory = snapshot.read()?;
        Ok(())
    }
}
