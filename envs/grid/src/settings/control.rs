//! How batch sizes are moved, by a policy or by a baseline.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::MAX_SECONDS;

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
    #[schemars(range(min = 0, max = 1e6))]
    pub gain: f64,
    /// Violations up to this, in pu, are ignored.
    #[schemars(range(min = 0, max = 1))]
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

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct OfoSettings {
    /// The weight of throughput in the objective.
    #[schemars(range(min = 0, max = 1e12))]
    pub throughput_weight: f64,
    /// The scale of the voltage term in the gradient.
    #[schemars(range(min = 0, max = 1e12))]
    pub voltage_weight: f64,
    /// The weight against moving log2(batch).
    #[schemars(range(min = 0, max = 1e12))]
    pub switch_weight: f64,
    /// The step size of log2(batch).
    #[schemars(range(min = 0, max = 1e3))]
    pub primal_step: f64,
    /// The step size of the voltage duals.
    #[schemars(range(min = 0, max = 1e6))]
    pub dual_step: f64,
    /// The step size of the latency duals.
    #[schemars(range(min = 0, max = 1e6))]
    pub latency_step: f64,
    /// It aims this far inside `voltage_limits`.
    #[schemars(range(min = 0, max = 1))]
    pub voltage_margin_pu: f64,
    /// It aims below each deadline by this share of it.
    #[schemars(range(min = 0, max = 1))]
    pub latency_margin: f64,
    /// The power added to each phase of a site to measure how voltages respond.
    #[schemars(range(min = 1e-3, max = 1e6))]
    pub probe_kw: f64,
    /// The time between such measurements.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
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
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SearchSettings {
    /// The cost of the sum of the nodes' distances from the band.
    #[schemars(range(min = 0, max = 1e12))]
    pub violation: f64,
    /// The reward for the tokens served, as a share of the initial replicas' at the largest batch.
    #[schemars(range(min = 0, max = 1e12))]
    pub tokens: f64,
    /// The cost of each model that misses its deadline.
    #[schemars(range(min = 0, max = 1e12))]
    pub miss: f64,
    /// What a change of 1 in log2(batch) must gain in one second.
    #[schemars(range(min = 0, max = 1e12))]
    pub switch: f64,
    /// It aims this far inside `voltage_limits`.
    #[schemars(range(min = 0, max = 1))]
    pub voltage_margin_pu: f64,
    /// The power added to each phase of a site to measure how voltages respond.
    #[schemars(range(min = 1e-3, max = 1e6))]
    pub probe_kw: f64,
    /// The time between such measurements.
    #[schemars(range(min = 1, max = MAX_SECONDS))]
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
