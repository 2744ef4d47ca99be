//! Voltage bases: each bus takes the listed base that is nearest to its voltage at no load.

use std::collections::HashMap;

use super::{Bus, Circuit};
use crate::elements::SQRT_3;
use crate::error::Result;
use crate::flow::unloaded_voltages;
use crate::script::Script;

/// Line to neutral, in kV. `None` if there are no `legal_kv`.
fn nearest_base(bus: &Bus, volts: &[f64], legal_kv: &[f64]) -> Option<f64> {
    let kv = bus.node(bus.leading_phase).map_or(0.0, |node| volts[node] * SQRT_3 / 1e3);
    let misfit = |base: &f64| (1.0 - kv / base).abs();
    legal_kv.iter().min_by(|a, b| misfit(a).total_cmp(&misfit(b))).map(|base| base / SQRT_3)
}

fn is_live(bus: &Bus, volts: &[f64]) -> bool {
    bus.nodes().any(|node| volts[node] > 0.0)
}

impl Circuit {
    /// What `CalcVoltageBases` finds, by bus. A dead bus is left for later, when it may be live.
    pub(crate) fn estimate_bases(&self) -> Result<HashMap<String, f64>> {
        let volts = unloaded_voltages(self)?;
        let base =
            |bus: &Bus| Some((bus.name.clone(), nearest_base(bus, &volts, &self.legal_bases_kv)?));
        Ok(self.buses.iter().filter(|bus| is_live(bus, &volts)).filter_map(base).collect())
    }

    /// A bus for which there is no base is left at zero.
    pub(super) fn assign_bases(&mut self, script: &Script) -> Result<()> {
        for bus in &mut self.buses {
            let fixed = script.bases_kv.get(&bus.name).copied();
            (bus.base_kv, bus.awaits_base) = (fixed.unwrap_or(0.0), fixed.is_none());
        }
        self.find_live_nodes()
    }

    /// Finds again which nodes are energized, and the bases of those that were not.
    pub(crate) fn follow_switching(&mut self) -> Result<()> {
        self.find_live_nodes()?;
        self.warn_of_dead_buses();
        Ok(())
    }

    fn find_live_nodes(&mut self) -> Result<()> {
        const ENERGIZED_PU: f64 = 0.2;
        let volts = unloaded_voltages(self)?;
        for bus in self.buses.iter_mut().filter(|bus| bus.awaits_base) {
            bus.base_kv = nearest_base(bus, &volts, &self.legal_bases_kv).unwrap_or(0.0);
            bus.awaits_base = !is_live(bus, &volts);
        }
        for (node, volts) in self.nodes.iter_mut().zip(volts) {
            node.is_energized = volts > ENERGIZED_PU * 1e3 * self.buses[node.bus].base_kv;
        }
        Ok(())
    }
}
