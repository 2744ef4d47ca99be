//! What the base topology does on a sample of the training data.

use std::sync::Arc;

use rlgrid_core::Result;

use crate::chronic::{Chronic, Outages};
use crate::game::{Game, Scene};
use crate::grid::{Grid, Kind};
use crate::orders::Orders;
use crate::rules::{Checks, Rules};
use crate::signals::line_power;

/// Chronics are taken until either is reached.
const ROWS: usize = 4000;
const CHRONICS: usize = 5;
/// Neighbouring rows say little that is new.
const STRIDE: usize = 5;
const PEAKS: usize = 4;

/// Rules under which any orders are carried out and nothing trips.
const UNHINDERED: Rules =
    Rules { no_overflow_disconnection: true, checks: Checks::NONE, ..Rules::DEFAULT };

#[derive(Clone)]
pub(crate) struct Survey {
    /// Of each position's active power, in MW.
    pub mean: Vec<f64>,
    pub deviation: Vec<f64>,
    /// The rows at which the most loaded lines peak.
    pub peaks: Vec<(Arc<Chronic>, usize)>,
    /// How many chronics it took.
    pub chronics: usize,
}

/// A chronic with no outages and no protections.
pub(crate) fn unhindered<'a>(grid: &'a Grid, chronic: &'a Chronic) -> Scene<'a> {
    Scene { maintenance: Outages::NONE, ..Scene::new(grid, &UNHINDERED, chronic) }
}

impl Survey {
    pub fn new(grid: &Grid, chronics: impl Iterator<Item = Result<Arc<Chronic>>>) -> Result<Self> {
        let mut game = Game::new(grid);
        let mut mean = vec![0.0; grid.elements.len()];
        let mut squares = mean.clone();
        let mut peaks = vec![(0.0, None); grid.lines.len()];
        let (mut rows, mut samples, mut taken) = (0, 0.0, 0);
        for chronic in chronics.take(CHRONICS) {
            let chronic = chronic?;
            let scene = unhindered(grid, &chronic);
            for row in (0..chronic.rows.min(ROWS) - 1).step_by(STRIDE) {
                if row == 0 || game.state.blackout.is_some() || game.state.topology.contains(&-1) {
                    game.start(scene, row);
                } else {
                    game.step_to(scene, Orders::NOTHING, row);
                }
                if game.state.blackout.is_some() {
                    continue;
                }
                samples += 1.0;
                for (position, power) in powers(&game, scene).enumerate() {
                    let change = power - mean[position];
                    mean[position] += change / samples;
                    squares[position] += change * (power - mean[position]);
                }
                for (peak, &rho) in peaks.iter_mut().zip(&game.state.rho).filter(|(p, r)| **r > p.0)
                {
                    *peak = (rho, Some((Arc::clone(&chronic), row)));
                }
            }
            (rows, taken) = (rows + chronic.rows, taken + 1);
            if rows >= ROWS {
                break;
            }
        }
        peaks.sort_by(|a, b| b.0.total_cmp(&a.0));
        let deviation = squares.iter().map(|sum| (sum / samples).sqrt());
        Ok(Self {
            mean,
            chronics: taken,
            deviation: deviation.map(|value| if value >= 1e-5 { value } else { 1.0 }).collect(),
            peaks: peaks.into_iter().filter_map(|peak| peak.1).take(PEAKS).collect(),
        })
    }
}

fn powers(game: &Game, scene: Scene) -> impl Iterator<Item = f64> {
    let loads = scene.chronic.injections(game.state.row).load_p;
    scene.grid.elements.iter().map(move |element| match element.kind {
        Kind::Origin | Kind::Extremity => {
            line_power(game, scene.grid, &scene.grid.lines[element.id], element.kind as usize).re
        }
        Kind::Generator => game.gen_p[element.id],
        Kind::Load => loads[element.id].into(),
        Kind::Storage => 0.0,
    })
}
