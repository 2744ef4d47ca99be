//! How the monitored voltages respond to each site's power.

use serde::{Deserialize, Serialize};

use crate::simulator::Simulator;
use crate::system::System;

/// Far below the change that a probe causes.
const PROBE_TOLERANCE_PU: f64 = 1e-8;

/// In pu/kW, by site, branch (always three) and monitored node.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Sensitivities(Vec<f64>);

impl Sensitivities {
    pub fn new(system: &System) -> Self {
        Self(vec![0.0; system.sites.len() * 3 * system.monitored.len()])
    }

    /// For each branch of a site, the response of every node.
    pub fn of_site(&self, system: &System, site: usize) -> [&[f64]; 3] {
        let nodes = system.monitored.len();
        std::array::from_fn(|branch| &self.0[(3 * site + branch) * nodes..][..nodes])
    }

    /// Adds power to each branch of each site in turn, on a copy of the last tick's power flow. A
    /// probe that diverges keeps its old figures.
    pub fn measure(&mut self, Simulator { system, flow, .. }: &Simulator, probe_kw: f64) {
        let mut scratch = flow.present().clone();
        if scratch.solve(PROBE_TOLERANCE_PU).is_err() {
            return;
        }
        let (base, nodes) = (scratch.clone(), system.monitored.len());
        for (site, of_site) in system.sites.iter().zip(self.0.chunks_mut(3 * nodes)) {
            for (&branch, of_branch) in site.branches.iter().zip(of_site.chunks_mut(nodes)) {
                scratch.copy_from(&base);
                scratch.set_kw(branch, base.kw(branch) + probe_kw);
                if scratch.solve(PROBE_TOLERANCE_PU).is_ok() {
                    for (pu_per_kw, at) in of_branch.iter_mut().zip(&system.monitored) {
                        let change = scratch.voltages_pu()[at.node] - base.voltages_pu()[at.node];
                        *pu_per_kw = change / probe_kw;
                    }
                }
            }
        }
    }
}
