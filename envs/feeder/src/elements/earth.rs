//! The impedance of the return path through the earth.

use crate::error::Result;
use crate::script::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EarthModel {
    /// The first terms of Carson's series.
    Carson,
    FullCarson,
    /// A perfect conductor at a complex depth.
    Deri,
}

impl EarthModel {
    pub fn parse(value: Value) -> Result<Self> {
        Ok(match value.choice(&["carson", "fullcarson", "deri"])? {
            "carson" => Self::Carson,
            "fullcarson" => Self::FullCarson,
            _ => Self::Deri,
        })
    }
}
