//! Classes that are not modelled: those that cannot change a voltage, and those that are refused.

use super::{Class, Edit, Element, Study};
use crate::error::{Result, bail};
use crate::script::Value;

pub const METER_CLASS: Class =
    Class::data("energymeter", "element terminal action", |_| Box::new(Meter)).lenient();

/// A class that cannot change a voltage.
pub const fn inert(name: &'static str) -> Class {
    Class::data(name, "", |_| Box::new(Inert)).lenient()
}

/// A class of elements that are an error unless disabled.
pub const fn unsupported(name: &'static str) -> Class {
    Class::wired(name, "phases bus1 enabled", |_| Box::new(Unsupported)).lenient()
}

/// A class of controls that are an error only if controls are to act.
pub const fn unsupported_control(name: &'static str) -> Class {
    Class::control(name, "element enabled", |_| Box::new(Unsupported)).lenient()
}

#[derive(Clone, Debug)]
pub struct Inert;

impl Element for Inert {
    fn set(&mut self, _: &str, _: Value, _: &mut Edit) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Debug)]
struct Unsupported;

impl Element for Unsupported {
    fn set(&mut self, _: &str, _: Value, _: &mut Edit) -> Result<()> {
        Ok(())
    }

    fn model(&self, _: &Study) -> Result<Option<super::Model>> {
        bail!("this class is not supported, and would change the voltages")
    }
}

/// It only measures, but two of its actions edit the circuit.
#[derive(Clone, Debug)]
struct Meter;

impl Element for Meter {
    fn set(&mut self, property: &str, value: Value, _: &mut Edit) -> Result<()> {
        if property == "action" && value.name().starts_with(['a', 'r']) {
            bail!("allocating loads and reducing the circuit are not supported");
        }
        Ok(())
    }
}
