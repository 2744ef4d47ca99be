//! The scripted baseline, which knows the whole map.

use crate::game::Game;
use crate::routes::{DirtSearch, Distances};

/// Battery kept in hand for detours around other robots.
const RESERVE: i32 = 15;
/// A robot that is nearer than this after the player's move can touch the player with its own.
const SAFE_DISTANCE: i32 = 3;

#[derive(Default)]
pub struct Script {
    /// `None` until an episode needs it. It follows from the game, so it is never saved.
    to_charger: Option<Distances>,
    dirt: DirtSearch,
}

impl Script {
    pub fn forget(&mut self) {
        self.to_charger = None;
    }

    /// The move that is safest, then least short of charge, then nearest to dirt.
    pub fn choose(&mut self, game: &Game) -> usize {
        let to_charger = self.to_charger.get_or_insert_with(|| {
            let mut distances = Distances::default();
            distances.measure(&game.floor, game.chargers.iter().flat_map(|c| c.square(1)));
            distances
        });
        let dirt = self.dirt.nearest(&game.floor, game.player);
        let best = game.floor.moves(game.player).min_by_key(|&(action, to)| {
            let danger = (SAFE_DISTANCE - to.clearance(game.robots.iter().copied())).max(0);
            let shortfall = (to_charger.from(to) + RESERVE - game.battery).max(0);
            (danger, if game.needs_charge() { shortfall } else { 0 }, !dirt.begins_with(action))
        });
        best.map_or(0, |(action, _)| action)
    }
}
