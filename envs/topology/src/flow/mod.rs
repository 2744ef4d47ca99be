//! AC power flow by Newton-Raphson in polar form.
//!
//! A new topology is solved as Grid2Op solves every step: from a DC solution, in at most ten full
//! iterations. While the topology stays, the last solution is the start and one factorisation serves
//! all iterations. If that does not converge quickly, the first procedure decides, so that a power
//! flow diverges where Grid2Op's does.

mod network;
mod sensitivity;
mod sparse;

use num_complex::Complex64;

use self::network::{NO_NODE, Network, Role, refill};
use self::sparse::Block;
use crate::chronic::Injections;
use crate::grid::{Branch, Grid};
use crate::nameplate::Admittance;

const TOLERANCE_PU: f64 = 1e-8;
const MAX_ITERATIONS: usize = 10;

/// Why there is no solution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unsolved {
    Islanded,
    Diverged,
}

#[derive(Clone, Copy, PartialEq)]
enum Start {
    Cold,
    Warm,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Solver {
    network: Network,
    /// Whether `voltages` solve `network` for some injections.
    solved: bool,
    voltages: Vec<Complex64>,
    /// What generators and loads put into each node, but for what the solver decides.
    scheduled: Vec<Complex64>,
    /// What each node gives the network at `voltages`.
    powers: Vec<Complex64>,
    /// What flows into the line at each position; zero at other positions.
    currents: Vec<Complex64>,
    /// The mismatches, and then the corrections to angle and relative magnitude.
    steps: Vec<[f64; 2]>,
    jacobian: Vec<Block>,
    /// The DC power flow's matrix, and its solution.
    susceptances: Vec<f64>,
    angles: Vec<f64>,
}

impl Solver {
    /// Makes the next solution independent of all earlier ones.
    pub fn forget(&mut self) {
        self.solved = false;
    }

    /// All that the next solution depends on: the last one, as pairs of real and imaginary parts.
    pub fn memory(&self) -> Vec<[f64; 2]> {
        self.voltages.iter().filter(|_| self.solved).map(|v| [v.re, v.im]).collect()
    }

    /// Continues from the [`memory`](Self::memory) of a solver that last solved `topology`.
    pub fn recall(&mut self, grid: &Grid, topology: &[i8], memory: impl Iterator<Item = [f64; 2]>) {
        self.adopt(grid, topology);
        self.voltages.clear();
        self.voltages.extend(memory.map(|[re, im]| Complex64::new(re, im)));
        self.solved = self.voltages.len() == self.network.roles.len();
    }

    /// Makes the next solution, which must be for `topology`, the one that `other` would find.
    pub fn follow(&mut self, other: &Self, grid: &Grid, topology: &[i8]) {
        self.solved = false;
        if other.solved && other.network.topology == topology {
            self.recall(grid, topology, other.voltages.iter().map(|v| [v.re, v.im]));
        }
    }

    fn adopt(&mut self, grid: &Grid, topology: &[i8]) {
        if self.network.topology != topology {
            self.network.rewire(grid, topology);
            self.solved = false;
        }
    }

    /// `topology` must connect every generator and load, and both ends of a line or neither.
    pub fn solve(&mut self, grid: &Grid, topology: &[i8], row: Injections) -> Result<(), Unsolved> {
        self.adopt(grid, topology);
        if !self.network.whole {
            return Err(Unsolved::Islanded);
        }
        self.schedule(grid, row);
        self.solved = (self.solved && self.iterate(grid, row, Start::Warm))
            || self.iterate(grid, row, Start::Cold);
        self.find_currents(grid);
        if self.solved { Ok(()) } else { Err(Unsolved::Diverged) }
    }

    fn find_currents(&mut self, grid: &Grid) {
        refill(&mut self.currents, grid.elements.len(), Complex64::ZERO);
        for link in &self.network.links {
            let Branch { positions, admittance: Admittance { own, mutual, .. }, .. } =
                &grid.lines[link.line];
            let (near, far) = (self.voltages[link.nodes[0]], self.voltages[link.nodes[1]]);
            self.currents[positions[0]] = own[0] * near + mutual[0] * far;
            self.currents[positions[1]] = own[1] * far + mutual[1] * near;
        }
    }

    fn schedule(&mut self, grid: &Grid, row: Injections) {
        let Network { node_of, roles, busbar_nodes, .. } = &self.network;
        let per_unit = 1.0 / grid.plate.base_mva;
        refill(&mut self.scheduled, roles.len(), Complex64::ZERO);
        self.powers.resize(roles.len(), Complex64::ZERO);
        self.steps.resize(roles.len(), [0.0; 2]);
        for ((&position, &p), &q) in grid.load_positions.iter().zip(row.load_p).zip(row.load_q) {
            self.scheduled[node_of[position]] -= Complex64::new(p.into(), q.into()) * per_unit;
        }
        for (&position, &p) in grid.storage_positions.iter().zip(row.storage_p) {
            if let Some(scheduled) = self.scheduled.get_mut(node_of[position]) {
                scheduled.re -= f64::from(p) * per_unit;
            }
        }
        for unit in &grid.plate.static_generators {
            if let Some(scheduled) = self.scheduled.get_mut(busbar_nodes[unit.substation][0]) {
                *scheduled += Complex64::new(unit.mw, unit.mvar) * per_unit;
            }
        }
        for (id, (&position, &p)) in grid.generator_positions.iter().zip(row.gen_p).enumerate() {
            if id != grid.slack {
                self.scheduled[node_of[position]].re += f64::from(p) * per_unit;
            }
        }
    }

    fn iterate(&mut self, grid: &Grid, row: Injections, start: Start) -> bool {
        if start == Start::Cold {
            self.start_from_dc(grid);
        }
        for (&position, &kv) in grid.generator_positions.iter().zip(row.gen_v) {
            let voltage = &mut self.voltages[self.network.node_of[position]];
            *voltage *= f64::from(kv) / (grid.kv(position) * voltage.norm_sqr().sqrt());
        }
        for iteration in 0..MAX_ITERATIONS {
            if self.is_balanced() {
                return true;
            }
            if start == Start::Cold || iteration == 0 {
                self.factorise_jacobian();
            }
            self.network.layout.solve(&self.jacobian, &mut self.steps);
            for (voltage, &[angle, stretch]) in self.voltages.iter_mut().zip(&self.steps) {
                *voltage *= rotation(angle) * (1.0 + stretch);
            }
        }
        start == Start::Cold && self.is_balanced()
    }

    fn start_from_dc(&mut self, grid: &Grid) {
        let Network { roles, links, layout, .. } = &self.network;
        refill(&mut self.susceptances, layout.entries(), 0.0);
        self.angles.clear();
        self.angles.extend(self.scheduled.iter().map(|power| power.re));
        let (matrix, angles) = (&mut self.susceptances[..], &mut self.angles[..]);
        for link in links {
            let Admittance { susceptance, shift, .. } = grid.lines[link.line].admittance;
            angles[link.nodes[0]] += susceptance * shift;
            angles[link.nodes[1]] -= susceptance * shift;
            for (node, place) in link.nodes.into_iter().zip(link.places) {
                if roles[node] != Role::Slack {
                    matrix[node] += susceptance;
                    matrix[place] -= susceptance;
                }
            }
        }
        let slack = self.network.node_of[grid.generator_positions[grid.slack]];
        (matrix[slack], angles[slack]) = (1.0, 0.0);
        layout.factorise(matrix);
        layout.solve(matrix, angles);
        // A line without reactance has no DC model, and leaves a flat start.
        let usable = |angle: f64| if angle.is_finite() { angle } else { 0.0 };
        self.voltages.clear();
        self.voltages.extend(angles.iter().map(|&angle| rotation(usable(angle))));
    }

    /// Finds `powers` and the mismatches, and says whether those are within the tolerance.
    fn is_balanced(&mut self) -> bool {
        let Network { roles, own, links, .. } = &self.network;
        let (currents, voltages) = (&mut self.powers[..], &self.voltages[..]);
        for ((current, own), voltage) in currents.iter_mut().zip(own).zip(voltages) {
            *current = own * voltage;
        }
        for link in links {
            let [from, to] = link.nodes;
            currents[from] += link.mutual[0] * voltages[to];
            currents[to] += link.mutual[1] * voltages[from];
        }
        let mut balanced = true;
        let nodes = currents.iter_mut().zip(voltages).zip(&self.scheduled).zip(roles);
        for ((((power, voltage), scheduled), role), step) in nodes.zip(&mut self.steps) {
            *power = voltage * power.conj();
            let lack = scheduled - *power;
            *step = match role {
                Role::Load => [lack.re, lack.im],
                Role::Generator => [lack.re, 0.0],
                Role::Slack => [0.0; 2],
            };
            balanced &= (step[0].abs() < TOLERANCE_PU) & (step[1].abs() < TOLERANCE_PU);
        }
        balanced
    }

    /// Each block is ∂(P, Q)/∂(θ, ln V). A balance that need not be met has a row of the identity.
    fn factorise_jacobian(&mut self) {
        let Network { roles, own, links, layout, .. } = &self.network;
        self.jacobian.resize(layout.entries(), [0.0; 4]);
        let (blocks, voltages) = (&mut self.jacobian[..], &self.voltages[..]);
        blocks[roles.len()..].fill([0.0; 4]);
        for (node, (&role, own)) in roles.iter().zip(own).enumerate() {
            let (total, own) = (self.powers[node], own.conj() * voltages[node].norm_sqr());
            let (others, by_magnitude) = (total - own, total + own);
            blocks[node] = match role {
                Role::Load => [-others.im, by_magnitude.re, others.re, by_magnitude.im],
                Role::Generator => [-others.im, by_magnitude.re, 0.0, 1.0],
                Role::Slack => [1.0, 0.0, 0.0, 1.0],
            };
        }
        for link in links {
            let across = voltages[link.nodes[0]] * voltages[link.nodes[1]].conj();
            for (end, across) in [across, across.conj()].into_iter().enumerate() {
                let term = across * link.mutual[end].conj();
                let (role, block) = (roles[link.nodes[end]], &mut blocks[link.places[end]]);
                if role != Role::Slack {
                    block[0] += term.im;
                    block[1] += term.re;
                }
                if role == Role::Load {
                    block[2] -= term.re;
                    block[3] += term.im;
                }
            }
        }
        layout.factorise(blocks);
    }

    /// The per-unit voltage at a position; zero if it is disconnected.
    #[inline]
    pub fn voltage(&self, position: usize) -> Complex64 {
        match self.network.node_of[position] {
            NO_NODE => Complex64::ZERO,
            node => self.voltages[node],
        }
    }

    /// The per-unit voltage of a substation's busbar 1; zero if that is not in use.
    pub fn busbar_voltage(&self, substation: usize) -> Complex64 {
        self.voltages.get(self.network.busbar_nodes[substation][0]).copied().unwrap_or_default()
    }

    /// The per-unit current into a line at its origin (0) or extremity (1).
    #[inline]
    pub fn current(&self, line: &Branch, end: usize) -> Complex64 {
        self.currents[line.positions[end]]
    }

    /// The per-unit power that the generators on a position's busbar give beyond their schedule.
    pub fn unscheduled(&self, position: usize) -> Complex64 {
        let node = self.network.node_of[position];
        self.powers[node] - self.scheduled[node]
    }
}

/// e^(j·angle). Most angles here are corrections, small enough for a short series to be exact.
#[inline]
fn rotation(angle: f64) -> Complex64 {
    if angle.abs() > 0.03 {
        return Complex64::cis(angle);
    }
    let square = angle * angle;
    let cos = 1.0 - square * (0.5 - square * (1.0 / 24.0 - square * (1.0 / 720.0)));
    let sinc = 1.0 - square * (1.0 / 6.0 - square * (1.0 / 120.0 - square * (1.0 / 5040.0)));
    Complex64::new(cos, angle * sinc)
}

#[cfg(test)]
mod tests {
    use rlgrid_core::random::{RngExt, stream};
    use serde_json::json;

    use super::*;
    use crate::Topology;
    use crate::orders::OPEN;

    #[test]
    fn a_new_topology_is_solved_the_same_whatever_came_before() {
        let settings = json!({ "generator": { "chronics": 1, "days": 1 } });
        let world = Topology::open("topology-case14", &settings).unwrap().world;
        let (grid, chronic) = (&world.grid, world.chronic(0).unwrap());
        let (mut rng, mut used, mut solved) = (stream(0, "topologies", 0), Solver::default(), 0);
        for trial in 0..300 {
            let mut topology = vec![1; grid.elements.len()];
            // Runs of one substation, as in a search.
            for position in grid.substations[trial / 20 % grid.substations.len()].clone() {
                topology[position] = rng.random_range(1..=2);
            }
            let line = &grid.lines[trial % grid.lines.len()];
            line.positions.iter().for_each(|&end| topology[end] = OPEN);
            let (mut fresh, row) = (Solver::default(), chronic.injections(100));
            let outcome = fresh.solve(grid, &topology, row);
            assert_eq!(used.solve(grid, &topology, row), outcome, "trial {trial}");
            if outcome.is_ok() {
                assert_eq!((&used.voltages, &used.currents), (&fresh.voltages, &fresh.currents));
                assert_eq!(used.current(line, 0), Complex64::ZERO);
                solved += 1;
            }
        }
        assert!(solved > 100, "{solved}");
    }
}
