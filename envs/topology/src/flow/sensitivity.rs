//! How the loadings of a solved power flow change with the injections.

use num_complex::Complex64;

use super::Solver;
use super::network::Role;
use crate::grid::Grid;

impl Solver {
    /// For each of `positions`, how much the loading of each of `lines` rises for a MW that is
    /// injected there and balanced by the slack. All must be connected, and the lines loaded.
    pub fn sensitivities(
        &mut self,
        grid: &Grid,
        positions: impl Iterator<Item = usize>,
        lines: &[usize],
    ) -> Vec<Vec<f64>> {
        self.factorise_jacobian();
        let of_position = |position: usize| {
            let node = self.network.node_of[position];
            self.steps.fill([0.0; 2]);
            if self.network.roles[node] != Role::Slack {
                self.steps[node][0] = 1.0 / grid.plate.base_mva;
            }
            self.network.layout.solve(&self.jacobian, &mut self.steps);
            let of_line = |&line: &usize| {
                let line = &grid.lines[line];
                let [near, far] = line.positions.map(|end| {
                    let [angle, stretch] = self.steps[self.network.node_of[end]];
                    self.voltage(end) * Complex64::new(stretch, angle)
                });
                let change = line.admittance.own[0] * near + line.admittance.mutual[0] * far;
                let current = self.current(line, 0);
                (change * current.conj()).re / current.norm() * line.base_amps[0] / line.limit_a
            };
            lines.iter().map(of_line).collect()
        };
        positions.map(of_position).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Topology;
    use crate::chronic::Injections;

    #[test]
    fn they_are_the_slopes_of_the_power_flow() {
        let settings = json!({ "generator": { "chronics": 1, "days": 1 } });
        let world = Topology::open("topology-case14", &settings).unwrap().world;
        let (grid, chronic) = (&world.grid, world.chronic(0).unwrap());
        let (row, mut topology) = (chronic.injections(100), vec![1; grid.elements.len()]);
        topology[grid.substations[1].clone()].copy_from_slice(&[1, 2, 1, 2, 2, 1]);
        let loadings = |generator: usize, mw: f32| -> Vec<f64> {
            let (mut solver, mut gen_p) = (Solver::default(), row.gen_p.to_vec());
            gen_p[generator] += mw;
            solver.solve(grid, &topology, Injections { gen_p: &gen_p, ..row }).unwrap();
            let amps = grid.lines.iter().map(|l| solver.current(l, 0).norm() * l.base_amps[0]);
            amps.zip(&grid.lines).map(|(amps, line)| amps / line.limit_a).collect()
        };
        let (mut solver, lines) = (Solver::default(), Vec::from_iter(0..grid.lines.len()));
        solver.solve(grid, &topology, row).unwrap();
        let found = solver.sensitivities(grid, grid.generator_positions.iter().copied(), &lines);
        assert!(found.concat().iter().any(|slope| slope.abs() > 0.01));
        for (generator, slopes) in found.iter().enumerate() {
            let (above, below) = (loadings(generator, 0.0625), loadings(generator, -0.0625));
            for (line, slope) in slopes.iter().enumerate() {
                let measured = (above[line] - below[line]) / 0.125;
                assert!((slope - measured).abs() < 1e-5, "{generator} {line}: {slope} {measured}");
            }
        }
    }
}
