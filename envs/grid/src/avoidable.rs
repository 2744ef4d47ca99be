//! The violation that other batch sizes could have mended.
//!
//! A deep violation costs a thousand times what a batch size earns, and nearly all of it comes with
//! the scenario. Charging only the rest in training leaves the best policy about the same,
//! and spares a learner most of its noise.

use rlgrid_feeder::Violation;

use crate::sensitivities::Sensitivities;
use crate::simulator::Simulator;

const PROBE_KW: f64 = 50.0;

/// A linear model of the feeder at typical power.
pub(crate) struct Avoidable {
    sensitivities: Sensitivities,
    /// For each model, the levels at which it draws least and most.
    extremes: Vec<[usize; 2]>,
}

impl Avoidable {
    /// It takes a simulator that has not been started.
    pub fn new(simulator: &Simulator) -> Self {
        let system = &*simulator.system;
        let mut sensitivities = Sensitivities::new(system);
        sensitivities.measure(simulator, PROBE_KW);
        let extremes = system.models.iter().map(|model| {
            let mut levels: Vec<usize> = (0..model.points.len()).collect();
            levels
                .sort_by(|&a, &b| model.points[a].gpu_watts.total_cmp(&model.points[b].gpu_watts));
            [levels[0], levels[system.top_level()]]
        });
        Self { sensitivities, extremes: extremes.collect() }
    }

    /// How much of the last tick's violation the least power, or the most, would have removed: of
    /// its sum, and of its sum of squares. `voltages` is room to work in.
    pub fn estimate(&self, simulator: &Simulator, voltages: &mut Vec<f64>) -> [f64; 2] {
        let (system, state) = (&*simulator.system, &simulator.state);
        if state.diverged {
            return [state.violation.sum, state.violation.squared_sum];
        }
        let mut least = state.violation;
        for (end, depth) in [state.violation.under, state.violation.over].into_iter().enumerate() {
            if depth == 0.0 {
                continue;
            }
            voltages.clone_from(&state.voltages);
            for (index, site) in system.sites.iter().enumerate() {
                let mut added_kw = [0.0; 3];
                for at in site.models.clone().filter(|at| system.controlled.contains(at)) {
                    let points = &system.models[at].points;
                    let (from, to) = (&points[state.levels[at]], &points[self.extremes[at][end]]);
                    for (kw, servers) in added_kw.iter_mut().zip(&state.placements[at].branches) {
                        *kw += servers.kw(to).0 - servers.kw(from).0;
                    }
                }
                for (kw, of_nodes) in added_kw.iter().zip(self.sensitivities.of_site(system, index))
                {
                    voltages
                        .iter_mut()
                        .zip(of_nodes)
                        .for_each(|(v, pu_per_kw)| *v += kw * pu_per_kw);
                }
            }
            let left = Violation::of(voltages.iter().copied(), system.settings.voltage_limits);
            if left.sum < least.sum {
                least = left;
            }
        }
        [
            state.violation.sum - least.sum,
            (state.violation.squared_sum - least.squared_sum).max(0.0),
        ]
    }
}
