//! The classes of object that a script can declare, and the electrical model of each.
//!
//! Properties take effect left to right, with the side effects that they have in OpenDSS, since
//! published feeders rely on them. Each class lists its properties in OpenDSS's order, which gives
//! meaning to positional values and abbreviations. Those that `set` does not match (ratings,
//! reliability, harmonics, dynamics) cannot change a snapshot.

mod capacitor;
mod capacitor_control;
mod conductor;
mod earth;
mod generator;
mod geometry;
mod library;
mod line;
mod line_code;
mod load;
mod model;
mod passed_over;
mod pv;
mod reactor;
mod regulator;
mod source;
mod switch_control;
mod transformer;
mod xy_curve;

use std::any::Any;
use std::fmt::Debug;

pub use capacitor::Capacitor;
pub use capacitor_control::{CapacitorControl, Trigger};
pub use earth::EarthModel;
pub use library::{Library, Object};
pub use model::{Branch, Model, SQRT_3, VoltageTarget, kvar_per_kw};
pub use regulator::Regulator;
pub use source::Source;
pub use switch_control::SwitchControl;
pub use transformer::Transformer;

use self::passed_over::{inert, unsupported, unsupported_control};
use crate::error::{Result, ensure};
use crate::limits;
use crate::script::Value;

/// Every class that a script may name.
pub static CLASSES: &[Class] = &[
    line::CLASS,
    load::CLASS,
    transformer::CLASS,
    transformer::CODE_CLASS,
    line_code::CLASS,
    source::CLASS,
    capacitor::CLASS,
    reactor::CLASS,
    reactor::FAULT_CLASS,
    generator::CLASS,
    pv::CLASS,
    geometry::CLASS,
    geometry::SPACING_CLASS,
    conductor::WIRE_CLASS,
    conductor::CONCENTRIC_CLASS,
    conductor::TAPE_CLASS,
    xy_curve::CLASS,
    regulator::CLASS,
    capacitor_control::CLASS,
    switch_control::CLASS,
    switch_control::protection("fuse"),
    switch_control::protection("relay"),
    switch_control::protection("recloser"),
    passed_over::SHAPE_CLASS,
    inert("monitor"),
    inert("energymeter"),
    inert("sensor"),
    inert("tshape"),
    inert("priceshape"),
    inert("growthshape"),
    inert("tcc_curve"),
    inert("spectrum"),
    inert("dynamicexp"),
    unsupported("isource"),
    unsupported("storage"),
    unsupported("autotrans"),
    unsupported("indmach012"),
    unsupported("upfc"),
    unsupported("vccs"),
    unsupported("vsconverter"),
    unsupported("gicline"),
    unsupported("gicsource"),
    unsupported("gictransformer"),
    unsupported_control("invcontrol"),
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

/// The options of a script that bear on its elements.
#[derive(Clone, Copy, Debug)]
pub struct Study {
    /// In hertz.
    pub frequency: f64,
    pub load_multiplier: f64,
    pub generation_multiplier: f64,
    pub earth_model: EarthModel,
}

impl Study {
    pub fn new(frequency: f64) -> Self {
        let earth_model = EarthModel::Deri;
        Self { frequency, load_multiplier: 1.0, generation_multiplier: 1.0, earth_model }
    }
}

/// What an element may touch while a property is set.
pub struct Edit<'a> {
    /// By terminal; empty where none was given. `like` does not copy these.
    pub buses: &'a mut Vec<String>,
    pub library: &'a mut Library,
}

impl Edit<'_> {
    fn connect(&mut self, terminal: usize, bus: Value) -> Result<()> {
        ensure!(bus.text().len() <= limits::NAME, "a name may have {} characters", limits::NAME);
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
    fn end_edit(&mut self, _library: &mut Library) -> Result<()> {
        Ok(())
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
