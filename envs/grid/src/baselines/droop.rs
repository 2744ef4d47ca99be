//! Droop: batch sizes move in proportion to the worst violation.

use rlgrid_feeder::Violation;

use crate::simulator::State;
use crate::system::System;

/// Moves each model's continuous log2(batch).
pub(super) fn update(targets: &mut [f64], system: &System, state: &State) {
    let droop = system.settings.droop;
    for site in &system.sites {
        let seen = if droop.zone_only && site.zone.is_some() {
            let nodes = system.monitored.iter().zip(&state.voltages);
            let local = nodes.filter(|(node, _)| node.zone == site.zone).map(|(_, &v)| v);
            Violation::of(local, system.settings.voltage_limits)
        } else {
            state.violation
        };
        let pressure = if seen.under > droop.deadband_pu {
            seen.under
        } else if seen.over > droop.deadband_pu {
            -seen.over
        } else {
            continue;
        };
        for model in site.models.clone() {
            let late = state.latencies[model] > system.models[model].deadline;
            if pressure > 0.0 || !(late && droop.latency_guard) {
                targets[model] -= droop.gain * pressure;
            }
        }
    }
}
