//! Settings that change over a run.

use std::borrow::Cow;
use std::fmt;

use rlgrid_core::Budget;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{Error, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A number, or `"lin_x"`, which falls from `x` to 0 over the run.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Schedule {
    /// The same value throughout.
    Constant(f64),
    /// This value at the start, and 0 at the end.
    Linear(f64),
}

impl Schedule {
    /// Its value at the start.
    pub fn initial(self) -> f64 {
        let (Self::Constant(value) | Self::Linear(value)) = self;
        value
    }

    /// Its value at this point of the run.
    pub fn at(self, budget: Budget) -> f64 {
        match self {
            Self::Constant(value) => value,
            Self::Linear(value) => value * budget.remaining(),
        }
    }
}

impl Serialize for Schedule {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Constant(value) => to.serialize_f64(value),
            Self::Linear(value) => to.collect_str(&format_args!("lin_{value}")),
        }
    }
}

impl<'de> Deserialize<'de> for Schedule {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (value, linear) = from.deserialize_any(Prefixed { prefix: "lin", bare: None })?;
        Ok(if linear { Self::Linear(value) } else { Self::Constant(value) })
    }
}

impl JsonSchema for Schedule {
    fn schema_name() -> Cow<'static, str> {
        "Schedule".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["number", "string"] })
    }
}

/// Reads a number, or the text `PREFIX_number`, and says whether it had the prefix.
pub(crate) struct Prefixed {
    pub prefix: &'static str,
    /// The number that the prefix alone stands for.
    pub bare: Option<f64>,
}

impl Visitor<'_> for Prefixed {
    type Value = (f64, bool);

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a number, or text such as \"{}_0.1\"", self.prefix)
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Self::Value, E> {
        Ok((value, false))
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Self::Value, E> {
        Ok((value as f64, false))
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Self::Value, E> {
        Ok((value as f64, false))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        let (number, prefixed) = match text.strip_prefix(self.prefix) {
            Some("") => (self.bare, true),
            Some(rest) => (rest.strip_prefix('_').and_then(|number| number.parse().ok()), true),
            None => (text.parse().ok(), false),
        };
        Ok((number.ok_or_else(|| E::invalid_value(Unexpected::Str(text), &self))?, prefixed))
    }
}
