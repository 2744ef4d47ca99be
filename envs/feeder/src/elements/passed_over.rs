//! Classes that are not modelled: those that cannot change a snapshot, and those that are refused.

use super::{Class, Edit, Element, Library, Study};
use crate::error::{Result, bail, ensure};
use crate::script::Value;

pub const SHAPE_CLASS: Class = Class::data(
    "loadshape",
    "npts interval mult hour mean stddev csvfile sngfile dblfile action qmult useactual like",
    |_| Box::new(Shape { is_actual: false }),
)
.lenient();

/// A class that cannot change a snapshot.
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

#[derive(Clone, Debug)]
struct Shape {
    is_actual: bool,
}

impl Element for Shape {
    fn set(&mut self, property: &str, value: Value, _: &mut Edit) -> Result<()> {
        if property == "useactual" {
            self.is_actual = value.yes()?;
        }
        Ok(())
    }
}

/// A shape in kW, unlike one of multipliers, replaces its user's power even in a snapshot.
pub fn refuse_actual_shape(name: Value, library: &Library) -> Result<()> {
    let shape = library.position("loadshape", &name.name());
    let shape = shape.and_then(|index| library.objects[index].element.as_a::<Shape>());
    ensure!(
        !shape.is_some_and(|shape| shape.is_actual),
        "a shape with `useactual=yes` sets the power to its peak, which is not supported"
    );
    Ok(())
}
