//! A greedy search for the batch levels that would have served the last second best.
//!
//! It knows what an operator could: the last voltages, where each model runs, the GPU curves, and
//! the sensitivities that OFO measures too. It sees neither the scenario nor the coming noise.

use serde::{Deserialize, Serialize};

use crate::datacenter::GPUS_PER_SERVER;
use crate::sensitivities::Sensitivities;
use crate::simulator::Simulator;
use crate::system::System;

/// The most moves in one second. The search goes on from there in the next.
const MAX_MOVES: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Search {
    sensitivities: Sensitivities,
    ticks: u32,
    /// The replicas for which `service` and `responses` hold.
    replicas: Vec<u32>,
    /// By model and level: the value of its tokens, less the expected cost of its misses.
    service: Vec<Vec<f64>>,
    /// By model and node: the change in voltage for a watt more on each of the model's GPUs.
    responses: Vec<Vec<f64>>,
    /// The voltages expected under the levels chosen so far.
    voltages: Vec<f64>,
}

/// Two models, each with the level that it goes to. A move of one model holds the other's level.
type Move = [(usize, usize); 2];

impl Search {
    pub fn new(system: &System) -> Self {
        let (models, nodes) = (system.models.len(), system.monitored.len());
        Self {
            sensitivities: Sensitivities::new(system),
            ticks: 0,
            replicas: vec![0; models],
            service: vec![vec![0.0; system.top_level() + 1]; models],
            responses: vec![vec![0.0; nodes]; models],
            voltages: vec![0.0; nodes],
        }
    }

    pub fn decide(&mut self, simulator: &Simulator, levels: &mut [usize]) {
        let (system, state) = (&*simulator.system, &simulator.state);
        let probes = self.ticks.is_multiple_of(system.settings.search.probe_seconds);
        if probes {
            self.sensitivities.measure(simulator, system.settings.search.probe_kw);
        }
        self.ticks += 1;
        let replicas = state.placements.iter().map(|placement| placement.replicas);
        if probes || !replicas.eq(self.replicas.iter().copied()) {
            self.update_model(simulator);
        }

        self.voltages.copy_from_slice(&state.voltages);
        for _ in 0..MAX_MOVES {
            let Some(best) = self.best_move(simulator, levels) else { break };
            let changes = best.map(|(model, to)| (model, watts_added(system, levels, model, to)));
            for (model, watts) in changes {
                let nodes = self.voltages.iter_mut().zip(&self.responses[model]);
                nodes.for_each(|(voltage, response)| *voltage += watts * response);
            }
            best.into_iter().rev().for_each(|(model, to)| levels[model] = to);
        }
    }

    fn update_model(&mut self, Simulator { system, state, .. }: &Simulator) {
        let weights = system.settings.search;
        let controlled = &system.models[system.controlled.clone()];
        let top_throughput = controlled.iter().map(|m| m.max_throughput()).sum::<f64>().max(1.0);
        for (at, (model, placement)) in system.models.iter().zip(&state.placements).enumerate() {
            let replicas = placement.replicas;
            self.replicas[at] = replicas;
            for (service, point) in self.service[at].iter_mut().zip(&model.points) {
                *service = weights.tokens * point.throughput() * f64::from(replicas)
                    / top_throughput
                    - weights.miss * point.latency.chance_over(model.deadline, replicas);
            }
            let [a, b, c] = self.sensitivities.of_site(system, model.site);
            let kw_per_watt =
                placement.branches.map(|s| f64::from(s.count * GPUS_PER_SERVER) / 1e3);
            for (node, response) in self.responses[at].iter_mut().enumerate() {
                *response =
                    a[node] * kw_per_watt[0] + b[node] * kw_per_watt[1] + c[node] * kw_per_watt[2];
            }
        }
    }

    /// The move that gains most, if any gains. One model may go to any level; or the model whose
    /// turn it is rises by a level while another falls by one, which trades power between them.
    fn best_move(&self, simulator: &Simulator, levels: &[usize]) -> Option<Move> {
        let (system, before) = (&*simulator.system, &simulator.state.levels);
        let (models, top) = (system.controlled.clone(), system.top_level());
        let hold = |model: usize| (model, levels[model]);
        let singles = models.clone().flat_map(|m| (0..=top).map(move |to| [(m, to), hold(m)]));
        let rising = models.start + self.ticks as usize % models.len();
        let falling = models.filter(|&m| m != rising && levels[m] > 0 && levels[rising] < top);
        let trades = falling.map(|m| [(rising, levels[rising] + 1), (m, levels[m] - 1)]);

        let value = |model: usize, level: usize| {
            let moved = (system.log2_batches[level] - system.log2_batches[before[model]]).abs();
            self.service[model][level] - system.settings.search.switch * moved
        };
        let present_cost = self.voltage_cost(system, levels, [hold(rising); 2]);
        let (mut best, mut best_gain) = (None, 0.0);
        for candidate in singles.chain(trades) {
            let gains = candidate.map(|(model, to)| value(model, to) - value(model, levels[model]));
            // Even mending every voltage gains no more than this, which spares most predictions.
            let bound = gains[0] + gains[1] + present_cost;
            if bound > best_gain {
                let gain = bound - self.voltage_cost(system, levels, candidate);
                if gain > best_gain {
                    (best, best_gain) = (Some(candidate), gain);
                }
            }
        }
        best
    }

    /// The cost of the violation that is expected after a move.
    fn voltage_cost(&self, system: &System, levels: &[usize], candidate: Move) -> f64 {
        let [low, high] = system.band_within(system.settings.search.voltage_margin_pu);
        let [first, second] = candidate.map(|(model, to)| watts_added(system, levels, model, to));
        let responses = self.responses[candidate[0].0].iter().zip(&self.responses[candidate[1].0]);
        let distances = self.voltages.iter().zip(responses).map(|(voltage, (a, b))| {
            let voltage = voltage + first * a + second * b;
            (voltage - voltage.clamp(low, high)).abs()
        });
        system.settings.search.violation * distances.sum::<f64>()
    }
}

/// What each GPU of a model draws more at level `to`.
fn watts_added(system: &System, levels: &[usize], model: usize, to: usize) -> f64 {
    let points = &system.models[model].points;
    points[to].gpu_watts - points[levels[model]].gpu_watts
}
