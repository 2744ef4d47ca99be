//! The weight of entropy in soft actor-critic.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use rlgrid_core::{Result, require};
use rlgrid_network::AdamStep;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::schedule::Prefixed;
use crate::{Parameters, Schedule, State, check};

/// The setting `ent_coef`: a fixed number, or `"auto_x"` for one that is tuned from `x`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EntropyCoefficient {
    initial: f64,
    tuned: bool,
}

impl EntropyCoefficient {
    /// An α that never changes.
    pub fn fixed(alpha: f64) -> Self {
        Self { initial: alpha, tuned: false }
    }

    /// An α that is tuned from this value.
    pub fn tuned(initial: f64) -> Self {
        Self { initial, tuned: true }
    }
}

impl Serialize for EntropyCoefficient {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if self.tuned {
            to.collect_str(&format_args!("auto_{}", self.initial))
        } else {
            to.serialize_f64(self.initial)
        }
    }
}

impl<'de> Deserialize<'de> for EntropyCoefficient {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (initial, tuned) =
            from.deserialize_any(Prefixed { prefix: "auto", bare: Some(1.0) })?;
        Ok(Self { initial, tuned })
    }
}

impl JsonSchema for EntropyCoefficient {
    fn schema_name() -> Cow<'static, str> {
        "EntropyCoefficient".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Schedule::json_schema(generator)
    }
}

/// α, the weight of entropy. Unless it is fixed, log α descends L = log α · (H - H*).
#[derive(Clone, Debug)]
pub struct Temperature {
    /// The parameter that is tuned.
    pub log_alpha: Parameters,
    fixed: Option<f32>,
    log_bounds: (f32, f32),
}

impl Temperature {
    /// A tuned α stays within `bounds`, which must be positive.
    pub fn new(setting: EntropyCoefficient, bounds: RangeInclusive<f64>) -> Result<Self> {
        let (EntropyCoefficient { initial, tuned }, least, most) =
            (setting, *bounds.start(), *bounds.end());
        check::positive("ent_coef_min", least)?;
        check::within("ent_coef_max", most, least..=1e6)?;
        check::within("ent_coef", initial, 0.0..=1e6)?;
        require!(
            !tuned || bounds.contains(&initial),
            "`algo.ent_coef` starts at {initial}, outside `algo.ent_coef_min` to \
             `algo.ent_coef_max` ({least} to {most})"
        );
        Ok(Self {
            log_alpha: Parameters::new(vec![initial.max(least).ln() as f32]),
            fixed: (!tuned).then_some(initial as f32),
            log_bounds: (least.ln() as f32, most.ln() as f32),
        })
    }

    /// Its present value.
    pub fn alpha(&self) -> f32 {
        self.fixed.unwrap_or_else(|| self.log_alpha.values[0].exp())
    }

    /// Takes a step, given by how much the policy's entropy exceeds its target, and gives the loss.
    pub fn step(&mut self, excess_entropy: f32, adam: AdamStep) -> f32 {
        if self.fixed.is_some() {
            return 0.0;
        }
        let (log_alpha, (least, most)) = (&mut self.log_alpha, self.log_bounds);
        let loss = log_alpha.values[0] * excess_entropy;
        log_alpha.gradients[0] = excess_entropy;
        log_alpha.step(adam);
        log_alpha.values[0] = log_alpha.values[0].clamp(least, most);
        loss
    }

    /// Names log α.
    pub fn state(&mut self, state: &mut State) -> Result<()> {
        state.parameters("log_alpha", &mut self.log_alpha)
    }
}
