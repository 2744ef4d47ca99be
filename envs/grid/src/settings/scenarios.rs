//! How scenarios are drawn, and which part of one a training episode plays.
//!
//! Times here are those of an hour-long episode; they stretch with `episode_seconds`.

use rlgrid_core::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ordered;

/// The least and the greatest value.
pub(crate) type Range = [f64; 2];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Spread {
    /// The overlay comes at any time, and each site has its own ramps.
    Broad,
    /// The overlay comes early, and all sites share one deep ramp.
    Narrow,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ScenarioSettings {
    /// Draw a new scenario for each episode. Otherwise each plays the system just as configured.
    pub random: bool,
    /// How widely the overlay and the ramps are drawn.
    pub profile: Spread,
    /// The range of the factor on all PV.
    #[schemars(inner(range(min = 0, max = 1e6)))]
    pub pv_scale: Range,
    /// The range of the factor on all extra loads.
    #[schemars(inner(range(min = 0, max = 1e6)))]
    pub load_scale: Range,
    /// The range of the delay of the built-in PV shapes, in seconds.
    #[schemars(inner(range(min = -3600, max = 3600)))]
    pub pv_shift: Range,
    /// Likewise for the loads.
    #[schemars(inner(range(min = -3600, max = 3600)))]
    pub load_shift: Range,
    /// The range of the stretch in time of the built-in PV shapes.
    #[schemars(inner(range(min = 0.1, max = 10)))]
    pub pv_warp: Range,
    /// Likewise for the loads.
    #[schemars(inner(range(min = 0.1, max = 10)))]
    pub load_warp: Range,
    /// Draw new shapes in place of the built-in ones.
    pub random_shapes: bool,
    /// Each model without an `initial_batch` starts at one of these.
    pub initial_batches: Vec<u32>,
    pub overlay: OverlayDraw,
    pub ramps: RampDraw,
}

impl Default for ScenarioSettings {
    fn default() -> Self {
        Self {
            random: true,
            profile: Spread::Broad,
            pv_scale: [0.5, 2.0],
            load_scale: [0.5, 2.0],
            pv_shift: [0.0, 0.0],
            load_shift: [0.0, 0.0],
            pv_warp: [1.0, 1.0],
            load_warp: [1.0, 1.0],
            random_shapes: false,
            initial_batches: vec![32, 64, 128],
            overlay: OverlayDraw::default(),
            ramps: RampDraw::default(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct OverlayDraw {
    /// Draw the time and size of the training job, if `overlay.gpus` gives one.
    pub random: bool,
    /// The chance that it runs at all.
    #[schemars(range(min = 0, max = 1))]
    pub probability: f64,
    /// The range of its length, in seconds of an hour.
    #[schemars(inner(range(min = 0, max = 3600)))]
    pub duration: Range,
    /// The range of the factor on `overlay.gpus`.
    #[schemars(inner(range(min = 0, max = 1)))]
    pub gpu_share: Range,
    /// The range of the factor on `overlay.peak_watts`.
    #[schemars(inner(range(min = 0, max = 100)))]
    pub intensity: Range,
}

impl Default for OverlayDraw {
    fn default() -> Self {
        Self {
            random: true,
            probability: 1.0,
            duration: [500.0, 1200.0],
            gpu_share: [0.85, 1.0],
            intensity: [1.0, 1.0],
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RampDraw {
    /// Draw ramps in place of the configured ones.
    pub random: bool,
    /// Each site's number of ramps is one of these.
    #[schemars(length(min = 1), inner(range(max = 100)))]
    pub counts: Vec<u32>,
    /// The range of a ramp's length, in seconds of an hour.
    #[schemars(inner(range(min = 1, max = 2500)))]
    pub duration: Range,
    /// The range of a downward ramp's target, as a share of the initial replicas.
    #[schemars(inner(range(min = 0, max = 1)))]
    pub down_factor: Range,
    /// The chance that a ramp goes up, where the site has room.
    #[schemars(range(min = 0, max = 1))]
    pub up_probability: f64,
    /// The range of an upward ramp's target.
    #[schemars(inner(range(min = 1, max = 100)))]
    pub up_factor: Range,
}

impl Default for RampDraw {
    fn default() -> Self {
        Self {
            random: false,
            counts: vec![1],
            duration: [300.0, 800.0],
            down_factor: [0.5, 0.85],
            up_probability: 0.0,
            up_factor: [1.05, 1.5],
        }
    }
}

impl ScenarioSettings {
    pub(crate) fn validate(&self) -> Result<()> {
        let Self { overlay, ramps, .. } = self;
        for (key, range) in [
            ("pv_scale", self.pv_scale),
            ("load_scale", self.load_scale),
            ("pv_shift", self.pv_shift),
            ("load_shift", self.load_shift),
            ("pv_warp", self.pv_warp),
            ("load_warp", self.load_warp),
            ("overlay.duration", overlay.duration),
            ("overlay.gpu_share", overlay.gpu_share),
            ("overlay.intensity", overlay.intensity),
            ("ramps.duration", ramps.duration),
            ("ramps.down_factor", ramps.down_factor),
            ("ramps.up_factor", ramps.up_factor),
        ] {
            ordered(&format!("env.scenarios.{key}"), range)?;
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TrainingSettings {
    /// A training episode plays this many steps from a random second; 0 plays them all. Validation
    /// and test episodes are always whole.
    pub steps: u32,
    /// Train only within each library scenario's window around its violations.
    pub truncate: bool,
    /// The share of training episodes in which each model starts at a random level and each
    /// battery at a random charge, since a policy may have reached any by the episode's start.
    #[schemars(range(min = 0, max = 1))]
    pub scrambled_starts: f64,
    /// Scale a short training episode's totals, such as `violation_integral`, up to the episode
    /// that it is cut from, so that a limit on one means the same in training as in a test.
    pub whole_totals: bool,
    /// Above 0, the grid's reward charges in training only the violation that other batch sizes
    /// could have mended, times this. It speeds learning, but does not apply if the policy also
    /// drives a battery or shifts load.
    #[schemars(range(min = 0, max = 1e3))]
    pub avoidable_factor: f64,
}

impl Default for TrainingSettings {
    fn default() -> Self {
        Self {
            steps: 0,
            truncate: true,
            scrambled_starts: 0.0,
            whole_totals: false,
            avoidable_factor: 0.0,
        }
    }
}
