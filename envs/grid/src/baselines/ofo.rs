//! Online feedback optimisation: a primal-dual gradient step on measured voltages each second.

use serde::{Deserialize, Serialize};

use crate::sensitivities::Sensitivities;
use crate::settings::OfoSettings;
use crate::simulator::Simulator;
use crate::system::System;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ofo {
    settings: OfoSettings,
    /// Each model's continuous log2(batch).
    targets: Vec<f64>,
    previous_targets: Vec<f64>,
    latency_duals: Vec<f64>,
    /// Of each node's lower and upper limit. All sites see the same voltages, so they share these.
    voltage_duals: Vec<[f64; 2]>,
    sensitivities: Sensitivities,
    ticks: u32,
}

impl Ofo {
    pub fn new(system: &System, settings: OfoSettings, targets: Vec<f64>) -> Self {
        Self {
            settings,
            previous_targets: targets.clone(),
            targets,
            latency_duals: vec![0.0; system.models.len()],
            voltage_duals: vec![[0.0; 2]; system.monitored.len()],
            sensitivities: Sensitivities::new(system),
            ticks: 0,
        }
    }

    /// Takes one step, and returns the targets for the caller to project onto their range.
    pub fn update(&mut self, simulator: &Simulator) -> &mut [f64] {
        let (system, state, settings) = (&*simulator.system, &simulator.state, self.settings);
        if self.ticks.is_multiple_of(settings.probe_seconds) {
            self.sensitivities.measure(simulator, settings.probe_kw);
        }
        self.ticks += 1;

        let [low, high] = system.band_within(settings.voltage_margin_pu);
        for ([under, over], voltage) in self.voltage_duals.iter_mut().zip(&state.voltages) {
            *under = (*under + settings.dual_step * (low - voltage)).max(0.0);
            *over = (*over + settings.dual_step * (voltage - high)).max(0.0);
        }

        for (index, site) in system.sites.iter().enumerate() {
            let prices_per_kw: [f64; 3] = self.sensitivities.of_site(system, index).map(|nodes| {
                let pairs = nodes.iter().zip(&self.voltage_duals);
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
                    let lateness =
                        state.latencies[at] - model.deadline * (1.0 - settings.latency_margin);
                    self.latency_duals[at] =
                        (self.latency_duals[at] + settings.latency_step * lateness).max(0.0);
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
        &mut self.targets
    }
}
