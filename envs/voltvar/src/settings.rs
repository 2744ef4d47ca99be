//! The `[env]` table.

use rlgrid_core::FilePath;
use rlgrid_feeder::BusName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) const DAY_SECONDS: u32 = 86_400;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct VoltVarSettings {
    /// The feeder's OpenDSS master file. Only `voltvar` takes one.
    pub feeder: Option<FilePath>,
    /// Where the load and the sunlight of a day come from.
    pub profiles: Profiles,
    /// Which of the feeder's shapes its elements follow.
    pub shapes: Shapes,
    /// Play only this day of the shapes, counting from 1. If unset, the splits share out the days.
    #[schemars(range(min = 1))]
    pub day: Option<u32>,
    /// Multiplies the kW and kvar of every load, except those with `status=fixed`.
    #[schemars(range(min = 0, max = 100))]
    pub load_scale: f64,
    /// The length of a step. It must divide a day.
    #[schemars(range(min = 10, max = 86_400))]
    pub step_seconds: u32,
    /// The kind of action space.
    pub actions: Actions,
    /// Whether an action moves a tap by up to two steps, or names its position.
    pub taps: Taps,
    /// How many discrete settings a battery or an inverter has. It is odd, so that one is zero.
    #[schemars(range(min = 3, max = 255))]
    pub levels: u32,
    /// Whether the policy sets the kvar of PV inverters. If not, they keep their declared `pf` or
    /// `kvar`.
    pub inverters: bool,
    /// The band in which to hold every monitored node, in pu.
    #[schemars(inner(range(min = 0, max = 2)))]
    pub voltage_limits: [f64; 2],
    /// Monitor only these buses, by name or by a pattern such as `"m1*"`. If empty, all but the
    /// source's are monitored.
    pub monitored_buses: Vec<BusName>,
    /// Monitor only buses at these base voltages, in kV line to line; if empty, at any.
    pub monitored_kv: Vec<f64>,
    /// Buses that are not monitored, by name or by pattern.
    pub excluded_buses: Vec<BusName>,
    pub search: SearchSettings,
    pub search_tuned: SearchSettings,
    /// The power flow stops when no voltage moves by more than this, in pu.
    #[schemars(range(min = 1e-10, max = 1e-3))]
    pub tolerance_pu: f64,
}

impl Default for VoltVarSettings {
    fn default() -> Self {
        Self {
            feeder: None,
            profiles: Profiles::Shapes,
            shapes: Shapes::Daily,
            day: None,
            load_scale: 1.0,
            step_seconds: 900,
            actions: Actions::Discrete,
            taps: Taps::Relative,
            levels: 9,
            inverters: true,
            voltage_limits: [0.95, 1.05],
            monitored_buses: Vec::new(),
            monitored_kv: Vec::new(),
            excluded_buses: Vec::new(),
            search: SearchSettings::default(),
            search_tuned: SearchSettings::default(),
            tolerance_pu: 1e-5,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Profiles {
    /// The feeder's own shapes, exactly.
    Shapes,
    /// The feeder's own shapes, with a random level, noise and clouds in each episode.
    Varied,
    /// Random days of homes, shops and sun, in place of the shapes of loads and PV systems.
    Generated,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Shapes {
    Daily,
    Yearly,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Actions {
    Discrete,
    Continuous,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Taps {
    Relative,
    Absolute,
}

/// The objective of a search: the default reward, with these weights.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SearchSettings {
    /// The cost that this search gives to a violation, as `reward.violation` does.
    #[schemars(range(min = 0, max = 1e9))]
    pub violation: f64,
    /// The cost that this search gives to a switch, as `reward.switch` does.
    #[schemars(range(min = 0, max = 1e9))]
    pub switch: f64,
    /// How far inside the band it aims to stay, in pu.
    #[schemars(range(min = 0, max = 0.1))]
    pub voltage_margin_pu: f64,
}

impl Default for SearchSettings {
    fn default() -> Self {
        let crate::reward::Weights { violation, switch, .. } = Default::default();
        Self { violation, switch, voltage_margin_pu: 0.0 }
    }
}
