//! What can hold a voltage besides batch sizes: batteries, and shifting load between sites.

use rlgrid_core::{Result, require};
use rlgrid_feeder::BusName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::equipment::check_phases;
use super::{Connection, MAX_KW};

/// Who decides.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Control {
    /// The policy, through further action branches. The baselines follow the rule.
    #[default]
    Policy,
    /// The rule, beside any policy.
    Rule,
    /// Nobody.
    Off,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum RuleOutput {
    #[default]
    Reactive,
    Real,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct BatterySettings {
    /// Where it connects.
    pub bus: BusName,
    /// Its greatest real power over all phases; by default a fifth of that of the site at its bus.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1e-3, max = MAX_KW))]
    pub kw: Option<f64>,
    /// Its capacity; by default two hours at `kw`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1e-3, max = MAX_KW))]
    pub kwh: Option<f64>,
    /// Its inverter's rating; by default `kw`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1e-3, max = MAX_KW))]
    pub kva: Option<f64>,
    /// The share of its capacity that it holds at the start.
    #[serde(default = "half")]
    #[schemars(range(min = 0, max = 1))]
    pub initial_charge: f64,
    /// The phases that it connects to; by default all that the bus has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phases: Option<Vec<u16>>,
    #[serde(default)]
    pub connection: Connection,
    #[serde(default)]
    pub control: Control,
    /// The policy's choices of real power, and of reactive power. It must be odd, to include 0.
    #[serde(default = "usual_levels")]
    #[schemars(range(min = 3, max = 63))]
    pub levels: usize,
    /// The power that the rule drives.
    #[serde(default)]
    pub rule_output: RuleOutput,
    /// The rule gives nothing while the voltage is within this of 1 pu.
    #[serde(default = "usual_deadband")]
    #[schemars(range(min = 0, max = 1))]
    pub deadband_pu: f64,
    /// The rule gives the full rating at this distance from 1 pu.
    #[serde(default = "usual_saturation")]
    #[schemars(range(min = 0, max = 1))]
    pub saturation_pu: f64,
}

fn half() -> f64 {
    0.5
}

fn usual_levels() -> usize {
    5
}

fn usual_deadband() -> f64 {
    0.005
}

fn usual_saturation() -> f64 {
    0.05
}

impl BatterySettings {
    pub(super) fn validate(&self, key: &str) -> Result<()> {
        require!(self.levels % 2 == 1, "`{key}.levels` must be odd, so that one level is 0");
        require!(
            self.control == Control::Policy || self.levels == usual_levels(),
            "`{key}.levels` would do nothing, since its `control` is not `policy`"
        );
        require!(
            self.deadband_pu < self.saturation_pu,
            "`{key}.deadband_pu` must be less than its `saturation_pu`"
        );
        self.phases.as_ref().map_or(Ok(()), |phases| check_phases(key, phases))
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ShiftingSettings {
    /// Who moves replicas between sites that serve the same model.
    pub control: Control,
    /// The servers that each site has for them, as a share of its own.
    #[schemars(range(min = 0, max = 10))]
    pub spare_share: f64,
}

impl Default for ShiftingSettings {
    fn default() -> Self {
        Self { control: Control::Off, spare_share: 0.3 }
    }
}
