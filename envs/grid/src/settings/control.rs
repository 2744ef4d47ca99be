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
    /// A model that has just missed its deadline does not rise.
    pub latency_guard: bool,
}

impl Default for DroopSettings {
    fn default() -> Self {
        Self { gain: 10.0, deadband_pu: 1e-4, zone_only: false, latency_guard: true }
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
    /// The step size of the latency duals.
    pub latency_step: f64,
    /// It aims this far inside `voltage_limits`.
    pub voltage_margin_pu: f64,
    /// It aims below each deadline by this share of it.
    pub latency_margin: f64,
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
            latency_step: 1.0,
            voltage_margin_pu: 0.0,
            latency_margin: 0.0,
            probe_kw: 50.0,
            probe_seconds: 300,
        }
    }
}

impl OfoSettings {
    /// Where tuning starts from on a system that is not built in.
    pub(super) fn tuned() -> Self {
        Self {
            throughput_weight: 1e-2,
            voltage_weight: 1e7,
            switch_weight: 0.35,
            primal_step: 0.1,
            latency_step: 3.0,
            latency_margin: 0.5,
            ..Self::default()
        }
    }

    pub(super) fn validate(&self, table: &str) -> Result<()> {
        for (key, value, low, high) in [
            ("throughput_weight", self.throughput_weight, 0.0, 1e12),
            ("voltage_weight", self.voltage_weight, 0.0, 1e12),
            ("switch_weight", self.switch_weight, 0.0, 1e12),
            ("primal_step", self.primal_step, 0.0, 1e3),
            ("dual_step", self.dual_step, 0.0, 1e6),
            ("latency_step", self.latency_step, 0.0, 1e6),
            ("voltage_margin_pu", self.voltage_margin_pu, 0.0, 1.0),
            ("latency_margin", self.latency_margin, 0.0, 1.0),
            ("probe_kw", self.probe_kw, 1e-3, 1e6),
            ("probe_seconds", self.probe_seconds.into(), 1.0, MOST_SECONDS.into()),
        ] {
            within(&format!("env.{table}.{key}"), value, low, high)?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SearchSettings {
    /// The cost of the sum of the nodes' distances from the band.
    pub violation: f64,
    /// The worth of the tokens served, as a share of the initial replicas' at the largest batch.
    pub tokens: f64,
    /// The cost of each model that misses its deadline.
    pub miss: f64,
    /// What a change of 1 in log2(batch) must gain in one second.
    pub switch: f64,
    /// It aims this far inside `voltage_limits`.
    pub voltage_margin_pu: f64,
    /// The power added to each phase of a site to measure how voltages respond.
    pub probe_kw: f64,
    /// The time between such measurements.
    pub probe_seconds: u32,
}

impl Default for SearchSettings {
    fn default() -> Self {
        Self {
            violation: 400.0,
            tokens: 0.7,
            miss: 1.5,
            switch: 0.01,
            voltage_margin_pu: 3e-4,
            probe_kw: 50.0,
            probe_seconds: 300,
        }
    }
}

impl SearchSettings {
    pub(super) fn validate(&self) -> Result<()> {
        for (key, value, low, high) in [
            ("violation", self.violation, 0.0, 1e12),
            ("tokens", self.tokens, 0.0, 1e12),
            ("miss", self.miss, 0.0, 1e12),
            ("switch", self.switch, 0.0, 1e12),
            ("voltage_margin_pu", self.voltage_margin_pu, 0.0, 1.0),
            ("probe_kw", self.probe_kw, 1e-3, 1e6),
            ("probe_seconds", self.probe_seconds.into(), 1.0, MOST_SECONDS.into()),
        ] {
            within(&format!("env.search.{key}"), value, low, high)?;
        }
        Ok(())
    }
}
