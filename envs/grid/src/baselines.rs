//! The controllers that a policy is compared with. Each reads the last tick and sets batch levels.

use rlgrid_core::{Baseline, Error, Result};
use rlgrid_feeder::Solver;
use serde::{Deserialize, Serialize};

use crate::settings::OfoSettings;
use crate::simulator::{Simulator, State};
use crate::system::System;
use crate::violation::Violation;

const PROBE_TOLERANCE_PU: f64 = 1e-8;

const BASELINES: [(&str, &str); 5] = [
    ("none", "No control: the initial batch sizes throughout"),
    ("min-batch", "The smallest batch size for every model"),
    ("max-batch", "The largest batch size for every model"),
    ("droop", "Moves batch sizes in proportion to the worst violation"),
    ("ofo", "Online feedback optimisation, with voltage sensitivities measured on the feeder"),
];

pub(crate) fn declarations() -> Vec<Baseline> {
    BASELINES.iter().map(|&(name, description)| Baseline::new(name, description)).collect()
}

/// A baseline, with what it remembers during an episode.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Controller {
    Hold,
    Level(usize),
    /// Holds each model's continuous log2(batch).
    Droop(Vec<f64>),
    Ofo(Box<Ofo>),
}

impl Controller {
    pub fn named(name: &str, simulator: &Simulator) -> Result<Self> {
        Ok(match name {
            "none" => Self::Hold,
            "min-batch" => Self::Level(0),
            "max-batch" => Self::Level(simulator.system.top_level()),
            "droop" => Self::Droop(log2_batches(simulator)),
            "ofo" => Self::ofo(simulator, simulator.system.settings.ofo),
            _ => return Err(Error::unknown("baseline", name, BASELINES.map(|entry| entry.0))),
        })
    }

    pub fn ofo(simulator: &Simulator, settings: OfoSettings) -> Self {
        let (models, nodes) = (simulator.system.models.len(), simulator.system.monitored.len());
        let branches = simulator.system.sites.len() * 3;
        Self::Ofo(Box::new(Ofo {
            settings,
            targets: log2_batches(simulator),
            previous_targets: log2_batches(simulator),
            latency_duals: vec![0.0; models],
            voltage_duals: vec![[0.0; 2]; nodes],
            sensitivities: vec![0.0; branches * nodes],
            ticks: 0,
        }))
    }

    pub fn decide(&mut self, simulator: &mut Simulator) {
        let Simulator { system, state, solver, .. } = simulator;
        let targets = match self {
            Self::Hold => return,
            Self::Level(level) => return state.levels[system.controlled.clone()].fill(*level),
            Self::Droop(targets) => {
                droop(targets, system, state);
                targets
            }
            Self::Ofo(ofo) => {
                ofo.update(system, state, solver);
                &mut ofo.targets
            }
        };
        for model in system.controlled.clone() {
            targets[model] = targets[model]
                .clamp(system.log2_batches[0], system.log2_batches[system.top_level()]);
            state.levels[model] =
                nearest_level(&system.settings.batch_levels, targets[model].exp2());
        }
    }
}

fn log2_batches(simulator: &Simulator) -> Vec<f64> {
    simulator.state.levels.iter().map(|&level| simulator.system.log2_batches[level]).collect()
}

/// The level nearest to `batch` in linear distance; a tie goes down.
fn nearest_level(levels: &[u32], batch: f64) -> usize {
    levels
        .windows(2)
        .take_while(|pair| 2.0 * batch > f64::from(pair[0]) + f64::from(pair[1]))
        .count()
}

fn droop(targets: &mut [f64], system: &System, state: &State) {
    let settings = &system.settings;
    for site in &system.sites {
        let seen = if settings.droop.zone_only && site.zone.is_some() {
            let nodes = system.monitored.iter().zip(&state.voltages);
            let local = nodes.filter(|(node, _)| node.zone == site.zone).map(|(_, &v)| v);
            Violation::of(local, settings.voltage_limits)
        } else {
            state.violation
        };
        let pressure = if seen.under > settings.droop.deadband_pu {
            seen.under
        } else if seen.over > settings.droop.deadband_pu {
            -seen.over
        } else {
            continue;
        };
        for model in site.models.clone() {
            let late = state.latencies[model] > system.models[model].deadline;
            if pressure > 0.0 || !late {
                targets[model] -= settings.droop.gain * pressure;
            }
        }
    }
}

/// Online feedback optimisation: a primal-dual gradient step on measured voltages each second.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ofo {
    settings: OfoSettings,
    /// Each model's continuous log2(batch).
    targets: Vec<f64>,
    previous_targets: Vec<f64>,
    latency_duals: Vec<f64>,
    /// Of each node's lower and upper limit. All sites see the same voltages, so they share these.
    voltage_duals: Vec<[f64; 2]>,
    /// In pu/kW, by site, branch (always three) and node.
    sensitivities: Vec<f64>,
    ticks: u32,
}

impl Ofo {
    fn update(&mut self, system: &System, state: &State, solver: &Solver) {
        let settings = self.settings;
        if self.ticks.is_multiple_of(settings.probe_seconds) {
            self.measure_sensitivities(system, solver);
        }
        self.ticks += 1;

        let [low, high] = system.settings.voltage_limits;
        for ([under, over], voltage) in self.voltage_duals.iter_mut().zip(&state.voltages) {
            *under = (*under + settings.dual_step * (low - voltage)).max(0.0);
            *over = (*over + settings.dual_step * (voltage - high)).max(0.0);
        }

        let nodes = system.monitored.len();
        for (site, sensitivities) in system.sites.iter().zip(self.sensitivities.chunks(3 * nodes)) {
            let prices_per_kw: [f64; 3] = std::array::from_fn(|branch| {
                let pairs = sensitivities[branch * nodes..].iter().zip(&self.voltage_duals);
                pairs.map(|(pu_per_kw, [under, over])| pu_per_kw * (over - under)).sum()
            });
            for at in site.models.clone().filter(|at| system.controlled.contains(at)) {
                let (model, placement, x) =
                    (&system.models[at], &state.placements[at], self.targets[at]);
                let servers = placement.branches.map(|servers| f64::from(servers.count));
                let priced: f64 =
                    servers.iter().zip(prices_per_kw).map(|(n, price)| n * price).sum();
                let price_per_kw = priced / servers.iter().sum::<f64>().max(1.0);
                if placement.replicas > 0 {
                    let lateness = state.latencies[at] - model.deadline;
                    self.latency_duals[at] = (self.latency_duals[at] + lateness).max(0.0);
                }

                let per_replica =
                    settings.voltage_weight * price_per_kw * model.fits.power.slope(x) / 1000.0
                        - settings.throughput_weight * model.fits.throughput.slope(x)
                            / model.top_throughput();
                let gradient = f64::from(placement.replicas) * per_replica
                    + self.latency_duals[at] * model.fits.latency.slope(x)
                    + settings.switch_weight * (x - self.previous_targets[at]);
                self.previous_targets[at] = x;
                self.targets[at] = x - settings.primal_step * gradient;
            }
        }
    }

    /// Adds power to each branch of each site in turn. A probe that diverges keeps its old figures.
    fn measure_sensitivities(&mut self, system: &System, solver: &Solver) {
        let mut scratch = solver.clone();
        if scratch.solve(PROBE_TOLERANCE_PU).is_err() {
            return;
        }
        let (base, nodes) = (scratch.clone(), system.monitored.len());
        for (site, of_site) in system.sites.iter().zip(self.sensitivities.chunks_mut(3 * nodes)) {
            for (&branch, of_branch) in site.branches.iter().zip(of_site.chunks_mut(nodes)) {
                scratch.copy_from(&base);
                scratch.set_kw(branch, base.kw(branch) + self.settings.probe_kw);
                if scratch.solve(PROBE_TOLERANCE_PU).is_ok() {
                    for (pu_per_kw, at) in of_branch.iter_mut().zip(&system.monitored) {
                        let change = scratch.voltages_pu()[at.node] - base.voltages_pu()[at.node];
                        *pu_per_kw = change / self.settings.probe_kw;
                    }
                }
            }
        }
    }
}
