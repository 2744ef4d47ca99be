//! How batch sizes are moved, by a policy or by a baseline.

use rlgrid_core::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{MOST_SECONDS, within};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ActionMode {
    /// Each model goes down a level, holds, or goes up a level.
    Delta,
    /// Every model moves by the same number of levels.
    Coupled,
    /// Each model goes to the chosen level.
    Absolute,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct DroopSettings {
    /// The change in log2(batch) each second for each pu of the worst violation.
    pub gain: f64,
    /// Violations up to this, in pu, are ignored.
    pub deadband_pu: f64,
    /// Each site reacts to its own zone alone.
    pub zone_only: bool,
}

impl Default for DroopSettings {
    fn default() -> Self {
        Self { gain: 10.0, deadband_pu: 1e-4, zone_only: false }
    }
}

impl DroopSettings {
    pub(super) fn validate(&self) -> Result<()> {
        within("env.droop.gain", self.gain, 0.0, 1e6)?;
        within("env.droop.deadband_pu", self.deadband_pu, 0.0, 1.0)
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct OfoSettings {
    /// The weight of throughput in the objective.
    pub throughput_weight: f64,
    /// The scale of the voltage term in the gradient.
    pub voltage_weight: f64,
    /// The weight against moving log2(batch).
    pub switch_weight: f64,
    /// The step size of log2(batch).
    pub primal_step: f64,
    /// The step size of the voltage duals.
    pub dual_step: f64,
    /// The power added to each phase of a site to measure how voltages respond.
    pub probe_kw: f64,
    /// The time between such measurements.
    pub probe_seconds: u32,
}

impl Default for OfoSettings {
    fn default() -> Self {
        Self {
            throughput_weight: 1e-4,
            voltage_weight: 1e6,
            switch_weight: 1.0,
            primal_step: 0.05,
            dual_step: 1.0,
            probe_kw: 50.0,
            probe_seconds: 300,
        }
    }
}

impl OfoSettings {
    pub(super) fn validate(&self) -> Result<()> {
        within("env.ofo.throughput_weight", self.throughput_weight, 0.0, 1e12)?;
        within("env.ofo.voltage_weight", self.voltage_weight, 0.0, 1e12)?;
        within("env.ofo.switch_weight", self.switch_weight, 0.0, 1e12)?;
        within("env.ofo.primal_step", self.primal_step, 0.0, 1e3)?;
        within("env.ofo.dual_step", self.dual_step, 0.0, 1e6)?;
        within("env.ofo.probe_kw", self.probe_kw, 1e-3, 1e6)?;
        within("env.ofo.probe_seconds", self.probe_seconds, 1, MOST_SECONDS)
    }
}
