//! Voltage bases: each bus takes the listed base that is nearest to its voltage at no load.

use std::collections::HashMap;

use super::{Bus, Circuit};
use crate::elements::SQRT_3;
use crate::error::{Result, bail};
use crate::flow::unloaded_voltages;
use crate::script::Script;

/// Line to neutral, in kV. `None` if the script lists no bases.
fn nearest_base(bus: &Bus, volts: &[f64], script: &Script) -> Option<f64> {
    let kv = bus.node(bus.leading_phase).map_or(0.0, |node| volts[node] * SQRT_3 / 1e3);
    let misfit = |base: &f64| (1.0 - kv / base).abs();
    let bases = script.legal_bases_kv.iter().flatten().copied();
    bases.min_by(|a, b| misfit(a).total_cmp(&misfit(b))).map(|base| base / SQRT_3)
}

impl Circuit {
    /// What `CalcVoltageBases` finds, by bus. A dead bus is left for later, when it may be live.
    pub(crate) fn estimate_bases(&self, script: &Script) -> Result<HashMap<String, f64>> {
        let volts = unloaded_voltages(self)?;
        let live = self.buses.iter().filter(|bus| bus.nodes().any(|node| volts[node] > 0.0));
        let base = |bus: &Bus| Some((bus.name.clone(), nearest_base(bus, &volts, script)?));
        Ok(live.filter_map(base).collect())
    }

    pub(super) fn assign_bases(&mut self, script: &Script) -> Result<()> {
        let volts = unloaded_voltages(self)?;
        for bus in &mut self.buses {
            let fixed = script.bases_kv.get(&bus.name).copied();
            let Some(base_kv) = fixed.or_else(|| nearest_base(bus, &volts, script)) else {
                bail!(
                    "bus `{}` has no base voltage; list the feeder's line-to-line kV with \
                     `Set VoltageBases=[...]`",
                    bus.name
                );
            };
            bus.base_kv = base_kv;
        }
        self.mark_energized(&volts);
        Ok(())
    }

    pub(super) fn mark_energized(&mut self, unloaded_volts: &[f64]) {
        const ENERGIZED_PU: f64 = 0.2;
        for (node, &volts) in self.nodes.iter_mut().zip(unloaded_volts) {
            node.is_energized = volts > ENERGIZED_PU * 1e3 * self.buses[node.bus].base_kv;
        }
    }
}
