//! The classes of object that a script can declare, and the electrical model of each.
//!
//! Properties take effect left to right, with the side effects that they have in OpenDSS, since
//! published feeders rely on them. Each class lists its properties in OpenDSS's order, which gives
//! meaning to positional values and abbreviations. Those that `set` does not match (ratings,
//! reliability, harmonics, dynamics) cannot change a power flow.

mod capacitor;
mod capacitor_control;
mod conductor;
mod current_source;
mod earth;
mod generator;
mod geometry;
mod inverter;
mod inverter_control;
mod library;
mod line;
mod line_code;
mod load;
mod model;
mod passed_over;
mod protection;
mod pv;
mod reactor;
mod regulator;
mod shape;
mod source;
mod storage;
mod study;
mod switch_control;
mod transformer;
mod xy_curve;

use std::any::Any;
use std::fmt::Debug;

pub use capacitor::Capacitor;
pub use capacitor_control::{CapacitorControl, Trigger};
pub use earth::EarthModel;
pub use generator::Generator;
pub use inverter::{Inverter, Reactive};
pub use inverter_control::{InverterControl, Rule, WattBase};
pub use library::{Library, Object, Switching};
pub use load::Load;
pub use model::{Branch, Model, Opening, SQRT_3, VoltageTarget, kvar_per_kw};
pub use protection::Protection;
pub use pv::PvSystem;
pub use reactor::Reactor;
pub use regulator::{Regulator, Sensed};
pub use shape::{Shape, Shapes};
pub use source::Source;
pub use storage::Storage;
pub use study::{ControlMode, Mode, Study};
pub use switch_control::SwitchControl;
pub use transformer::Transformer;

use self::passed_over::{inert, unsupported, unsupported_control};
use crate::error::{Location, Result};
use crate::matrix::Complex;
use crate::script::{Files, Value, check_name};

/// Every class that a script may name.
pub static CLASSES: &[Class] = &[
    line::CLASS,
    load::CLASS,
    transformer::CLASS,
    transformer::CODE_CLASS,
    transformer::AUTO_CLASS,
    line_code::CLASS,
    source::CLASS,
    current_source::CLASS,
    capacitor::CLASS,
    reactor::CLASS,
    reactor::FAULT_CLASS,
    generator::CLASS,
    pv::CLASS,
    storage::CLASS,
    geometry::CLASS,
    geometry::SPACING_CLASS,
    conductor::WIRE_CLASS,
    conductor::CONCENTRIC_CLASS,
    conductor::TAPE_CLASS,
    xy_curve::CLASS,
    regulator::CLASS,
    capacitor_control::CLASS,
    switch_control::CLASS,
    inverter_control::CLASS,
    protection::FUSE_CLASS,
    protection::RELAY_CLASS,
    protection::RECLOSER_CLASS,
    protection::CURVE_CLASS,
    shape::CLASS,
    shape::TEMPERATURE_CLASS,
    passed_over::METER_CLASS,
    inert("monitor"),
    inert("sensor"),
    inert("priceshape"),
    inert("growthshape"),
    inert("spectrum"),
    inert("dynamicexp"),
    unsupported("indmach012"),
    unsupported("upfc"),
    unsupported("vccs"),
    unsupported("vsconverter"),
    unsupported("gicline"),
    unsupported("gicsource"),
    unsupported("gictransformer"),
    unsupported_control("expcontrol"),
    unsupported_control("storagecontroller"),
    unsupported_control("gendispatcher"),
    unsupported_control("upfccontrol"),
    unsupported_control("espvlcontrol"),
];

/// A kind of object.
pub struct Class {
    pub name: &'static str,
    /// Separated by spaces.
    pub properties: &'static str,
    pub create: fn(&Study) -> Box<dyn Element>,
    /// Whether it connects to buses.
    pub is_wired: bool,
    /// Whether it acts when controls are on.
    pub is_control: bool,
    /// Whether properties that are not listed are accepted, and dropped.
    pub is_lenient: bool,
}

impl Class {
    /// A class of codes or curves.
    const fn data(
        name: &'static str,
        properties: &'static str,
        create: fn(&Study) -> Box<dyn Element>,
    ) -> Self {
        Self { name, properties, create, is_wired: false, is_control: false, is_lenient: false }
    }

    const fn wired(
        name: &'static str,
        properties: &'static str,
        create: fn(&Study) -> Box<dyn Element>,
    ) -> Self {
        Self { is_wired: true, ..Self::data(name, properties, create) }
    }

    const fn control(
        name: &'static str,
        properties: &'static str,
        create: fn(&Study) -> Box<dyn Element>,
    ) -> Self {
        Self { is_control: true, ..Self::data(name, properties, create) }
    }

    const fn lenient(self) -> Self {
        Self { is_lenient: true, ..self }
    }
}

/// What an element may touch while a property is set.
pub struct Edit<'a> {
    /// By terminal; empty where none was given. `like` does not copy these.
    pub buses: &'a mut Vec<String>,
    pub library: &'a mut Library,
    pub files: &'a mut Files,
    pub study: &'a Study,
    pub location: &'a Location,
    /// Counts the objects visited, which are limited.
    pub work: &'a mut usize,
}

impl Edit<'_> {
    fn connect(&mut self, terminal: usize, bus: Value) -> Result<()> {
        check_name(bus.text())?;
        self.buses.resize(self.buses.len().max(terminal + 1), String::new());
        self.buses[terminal] = bus.name();
        Ok(())
    }
}

/// The properties of one object.
pub trait Element: Any + Debug + Send + Sync + Duplicate {
    /// `property` is spelt as in the class's list.
    fn set(&mut self, property: &str, value: Value, edit: &mut Edit) -> Result<()>;

    /// Brings derived values up to date, at the end of each line that edits the object.
    fn end_edit(&mut self, _: &mut Edit) -> Result<()> {
        Ok(())
    }

    /// Follows `like`, which in OpenDSS does not copy everything.
    fn become_copy(&mut self, _: &Study) -> Result<()> {
        Ok(())
    }

    /// Settles what OpenDSS leaves until it builds its matrix, and catches up with edits to the
    /// curves and shapes that it names.
    fn prepare(&mut self, _: &Library, _: &mut Study) {}

    /// Brings an inverter's state and power to the study's time.
    fn dispatch(&mut self, _: &Study) -> Result<()> {
        Ok(())
    }

    /// What its branches draw in all, at rated voltage and at the study's time.
    fn demand_kva(&self, _: &Study) -> Result<Complex> {
        Ok(Complex::ZERO)
    }

    /// Returns a control to its normal state, as `Reset` and a change of mode do.
    fn reset(&mut self) -> Option<Switching> {
        None
    }

    /// `None` for what does not connect to buses.
    fn model(&self, _study: &Study) -> Result<Option<Model>> {
        Ok(None)
    }
}

impl dyn Element {
    pub fn as_a<T: Element>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }

    pub fn as_a_mut<T: Element>(&mut self) -> Option<&mut T> {
        (self as &mut dyn Any).downcast_mut()
    }

    pub fn inverter(&self) -> Option<&Inverter> {
        let of_pv = self.as_a::<PvSystem>().map(|pv| &pv.inverter);
        of_pv.or_else(|| self.as_a::<Storage>().map(|storage| &storage.inverter))
    }

    pub fn inverter_mut(&mut self) -> Option<&mut Inverter> {
        if self.as_a::<PvSystem>().is_some() {
            self.as_a_mut::<PvSystem>().map(|pv| &mut pv.inverter)
        } else {
            self.as_a_mut::<Storage>().map(|storage| &mut storage.inverter)
        }
    }

    /// Those of a load or a generator.
    pub fn shapes(&self) -> Option<&Shapes> {
        let of_load = self.as_a::<Load>().map(|load| &load.shapes);
        of_load.or_else(|| self.as_a::<Generator>().map(|generator| &generator.shapes))
    }
}

/// `Clone` for a boxed [`Element`].
pub trait Duplicate {
    fn duplicate(&self) -> Box<dyn Element>;
}

impl<T: Element + Clone> Duplicate for T {
    fn duplicate(&self) -> Box<dyn Element> {
        Box::new(self.clone())
    }
}
