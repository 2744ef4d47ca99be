//! The classes of object that a script can declare, and the electrical model of each.
//!
//! Properties take effect left to right, with the side effects that they have in OpenDSS, since
//! published feeders rely on them. Each class lists its properties in OpenDSS's order, which gives
//! meaning to positional values and abbreviations. Those that `set` does not match (ratings,
//! reliability, harmonics, dynamics) cannot change a snapshot.

mod capacitor;
mod earth;
mod library;
mod line;
mod line_code;
mod load;
mod model;
mod passed_over;
mod regulator;
mod source;
mod transformer;

use std::any::Any;
use std::fmt::Debug;

pub use earth::EarthModel;
pub use library::{Library, Object};
pub use model::{Branch, Model, SQRT_3, kvar_per_kw};
pub use source::Source;
pub use transformer::Transformer;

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
    regulator::CLASS,
];

/// A kind of object.
pub struct Class {
    pub name: &'static str,
    /// Separated by spaces.
    pub properties: &'static str,
    pub create: fn(&Study) -> Box<dyn Element>,
    /// Whether it connects to buses.
    pub is_wired: bool,
    /// Whether properties that are not listed are accepted, and dropped.
    pub is_passed_over: bool,
}

impl Class {
    /// A class of codes, curves or controls.
    const fn data(
        name: &'static str,
        properties: &'static str,
        create: fn(&Study) -> Box<dyn Element>,
    ) -> Self {
        Self { name, properties, create, is_wired: false, is_passed_over: false }
    }

    const fn wired(
        name: &'static str,
        properties: &'static str,
        create: fn(&Study) -> Box<dyn Element>,
    ) -> Self {
        Self { is_wired: true, ..Self::data(name, properties, create) }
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
    pub library: &'a Library,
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
    fn end_edit(&mut self) -> Result<()> {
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
