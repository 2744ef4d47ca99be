//! The setting `ent_coef`, written as in Stable-Baselines3's SAC.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::schedule::{Prefixed, Schedule};

/// A fixed number, or `"auto_x"` for one that is tuned from `x`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Temperature {
    pub initial: f64,
    pub tuned: bool,
}

impl Serialize for Temperature {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if self.tuned {
            to.collect_str(&format_args!("auto_{}", self.initial))
        } else {
            to.serialize_f64(self.initial)
        }
    }
}

impl<'de> Deserialize<'de> for Temperature {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (initial, tuned) =
            from.deserialize_any(Prefixed { prefix: "auto", bare: Some(1.0) })?;
        Ok(Self { initial, tuned })
    }
}

impl JsonSchema for Temperature {
    fn schema_name() -> Cow<'static, str> {
        "Temperature".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Schedule::json_schema(generator)
    }
}
