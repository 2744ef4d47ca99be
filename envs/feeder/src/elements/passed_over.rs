//! Classes that are not modelled.

use super::{Edit, Element};
use crate::error::Result;
use crate::script::Value;

/// An object that cannot change a snapshot.
#[derive(Clone, Debug)]
pub struct Inert;

impl Element for Inert {
    fn set(&mut self, _: &str, _: Value, _: &mut Edit) -> Result<()> {
        Ok(())
    }
}
