//! The quantities of one moment of a game, in the units of Grid2Op's observation.

use std::ops::Range;

use chrono::NaiveDateTime;
use num_complex::Complex64;

use crate::chronic::Injections;
use crate::game::{Game, Scene};
use crate::grid::{Branch, Grid, Kind};
use crate::nameplate::{Generator, Shunt};
use crate::orders::OPEN;
use crate::warnings::Warnings;
use crate::world::World;

/// All that signals are found from.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub world: &'a World,
    pub scene: Scene<'a>,
    pub game: &'a Game,
    /// As scheduled, before any curtailment or redispatch.
    pub row: Injections<'a>,
    pub warnings: &'a Warnings,
}

impl View<'_> {
    #[inline]
    pub fn grid(&self) -> &Grid {
        self.scene.grid
    }

    pub fn time(&self) -> NaiveDateTime {
        self.scene.chronic.time(self.game.state.row)
    }

    #[inline]
    pub fn lines(&self) -> impl Iterator<Item = &Branch> {
        self.grid().lines.iter()
    }

    #[inline]
    pub fn kv(&self, position: usize) -> f64 {
        self.game.solver.voltage(position).norm_sqr().sqrt() * self.grid().kv(position)
    }

    #[inline]
    pub fn degrees(&self, position: usize) -> f64 {
        self.game.solver.voltage(position).arg().to_degrees()
    }

    #[inline]
    pub fn amps(&self, line: &Branch, end: usize) -> f64 {
        self.game.solver.current(line, end).norm_sqr().sqrt() * line.base_amps[end]
    }

    /// Each line's present or next maintenance, in steps from now.
    pub fn maintenance(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let now = self.game.state.row;
        let upcoming = self.scene.maintenance.upcoming(now);
        upcoming.map(move |(line, rows)| (line, rows.start.saturating_sub(now)..rows.end - now))
    }

    pub fn topology_distance(&self) -> usize {
        let topology = &self.game.state.topology;
        topology.iter().filter(|&&busbar| busbar == 2).count()
            + self.lines().filter(|line| topology[line.positions[0]] == OPEN).count()
    }

    /// Each shunt, with the square of its per-unit voltage.
    pub fn shunts(&self) -> impl Iterator<Item = (&Shunt, f64)> {
        self.grid().plate.shunts.iter().map(|shunt| {
            let voltage = self.game.solver.busbar_voltage(shunt.substation);
            (shunt, if shunt.is_out { 0.0 } else { voltage.norm_sqr() })
        })
    }

    pub fn outputs(&self) -> impl Iterator<Item = Output<'_>> {
        let (plate, powers) = (&self.grid().plate, self.game.gen_p.iter().zip(self.row.gen_p));
        plate.generators.iter().zip(powers).map(|(unit, (&mw, &planned))| Output {
            plate: unit,
            is_renewable: plate.has_ramps.then(|| unit.is_renewable()),
            mw,
            planned: planned.into(),
        })
    }

    pub fn alarm_reward(&self) -> Option<f64> {
        self.warnings.alarms.reward(&self.world.extras.watch, self.scene.rules, self.game)
    }
}

/// What a generator gives, and what its schedule has.
pub(crate) struct Output<'a> {
    pub plate: &'a Generator,
    /// Unknown if the folder does not describe its generators.
    is_renewable: Option<bool>,
    pub mw: f64,
    pub planned: f64,
}

impl Output<'_> {
    pub fn before_curtailment(&self) -> f64 {
        self.is_renewable
            .map_or(self.mw, |is_renewable| if is_renewable { self.planned } else { 0.0 })
    }

    /// `mw` over its capacity, if it is being curtailed.
    pub fn share_if_cut(&self, mw: f64) -> Option<f64> {
        let is_cut = self.is_renewable == Some(true) && self.mw != self.planned;
        (is_cut && self.plate.max_mw > 0.0).then(|| mw / self.plate.max_mw)
    }

    pub fn margin(&self, room: f64, ramp: f64) -> f64 {
        if self.is_renewable == Some(false) { room.min(ramp).max(0.0) } else { 0.0 }
    }
}

/// MW and MVAr into a line at one end.
#[inline]
pub(crate) fn line_power(game: &Game, grid: &Grid, line: &Branch, end: usize) -> Complex64 {
    let current = game.solver.current(line, end);
    game.solver.voltage(line.positions[end]) * current.conj() * grid.plate.base_mva
}

/// The generators of one busbar sit at the same fraction of their reactive ranges.
pub(super) fn reactive_share(game: &Game, grid: &Grid, generator: usize) -> f64 {
    const UNLIMITED: [f64; 2] = [-1e9, 1e9];
    let (position, topology) = (grid.generator_positions[generator], &game.state.topology);
    let total = game.solver.unscheduled(position).im * grid.plate.base_mva;
    let range = |id: usize| grid.plate.generators[id].mvar_range.unwrap_or(UNLIMITED);
    let (mut count, mut floor, mut width) = (0.0, 0.0, 0.0);
    for other in grid.substations[grid.elements[position].substation].clone() {
        if grid.elements[other].kind == Kind::Generator && topology[other] == topology[position] {
            let [low, high] = range(grid.elements[other].id);
            (count, floor, width) = (count + 1.0, floor + low, width + high - low);
        }
    }
    let [low, high] = range(generator);
    if count == 1.0 || width == 0.0 {
        total / count
    } else {
        low + (total - floor) / width * (high - low)
    }
}
