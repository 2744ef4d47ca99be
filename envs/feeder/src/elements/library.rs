//! The objects that a script has declared, by class and name.

use std::collections::HashMap;
use std::fmt::{self, Display};

use super::passed_over::Inert;
use super::{CLASSES, Element, Study};
use crate::error::{Error, Location, Result};
use crate::limits;
use crate::script::Value;

/// Which conductors of an element are open.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Switches {
    /// By terminal, a bit for each conductor.
    conductors: [u32; limits::WINDINGS],
    /// The same for whole terminals, whose neutrals stay closed.
    phases: [u32; limits::WINDINGS],
}

impl Switches {
    /// Without a `conductor`, sets all the phases of the terminal.
    pub fn set(&mut self, terminal: usize, conductor: Option<usize>, is_open: bool) {
        let (conductors, phases) = (&mut self.conductors[terminal], &mut self.phases[terminal]);
        match (conductor, is_open) {
            (None, true) => *phases = u32::MAX,
            (None, false) => (*conductors, *phases) = (0, 0),
            (Some(k), true) => *conductors |= 1 << k,
            (Some(k), false) => {
                (*conductors, *phases) = (*conductors & !(1 << k), *phases & !(1 << k))
            }
        }
    }

    pub fn is_open(&self, terminal: usize, conductor: usize, phases: usize) -> bool {
        let whole = if conductor < phases { self.phases[terminal] } else { 0 };
        (self.conductors[terminal] | whole) & (1 << conductor) != 0
    }

    /// Whether every open conductor is one that the element has.
    pub fn fit(&self, terminals: usize, conductors: usize) -> bool {
        self.conductors.iter().all(|bits| bits >> conductors == 0)
            && (terminals..limits::WINDINGS).all(|t| self.conductors[t] | self.phases[t] == 0)
    }
}

/// One declared object.
#[derive(Debug)]
pub struct Object {
    /// An index into [`CLASSES`].
    pub class: usize,
    pub name: String,
    pub origin: Location,
    pub is_enabled: bool,
    pub buses: Vec<String>,
    pub switches: Switches,
    pub element: Box<dyn Element>,
}

impl Object {
    pub fn new(class: usize, name: String, origin: Location, study: &Study) -> Self {
        let (element, switches) = ((CLASSES[class].create)(study), Switches::default());
        Self { class, name, origin, is_enabled: true, buses: Vec::new(), switches, element }
    }

    /// Says that the fault is in this object, at the line that declared it.
    pub fn blame(&self, error: Error) -> Error {
        error.about(self).at(&self.origin)
    }
}

impl Clone for Object {
    fn clone(&self) -> Self {
        Self {
            name: self.name.clone(),
            origin: self.origin.clone(),
            buses: self.buses.clone(),
            element: self.element.duplicate(),
            ..*self
        }
    }
}

impl Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", CLASSES[self.class].name, self.name)
    }
}

#[derive(Default)]
pub struct Library {
    /// In the order of their declaration.
    pub objects: Vec<Object>,
    index: HashMap<&'static str, HashMap<String, usize>>,
}

impl Library {
    pub fn add(&mut self, object: Object) -> usize {
        let names = self.index.entry(CLASSES[object.class].name).or_default();
        names.insert(object.name.clone(), self.objects.len());
        self.objects.push(object);
        self.objects.len() - 1
    }

    pub fn position(&self, class: &str, name: &str) -> Option<usize> {
        self.index.get(class)?.get(name).copied()
    }

    pub fn find(&self, class: &str, name: &str) -> Result<usize> {
        self.position(class, name).ok_or_else(|| {
            let known = self.index.get(class).into_iter().flat_map(HashMap::keys);
            Error::unknown(class, name, known.map(String::as_str))
        })
    }

    /// The properties of the object that `name` refers to.
    pub fn get<T: Element>(&self, class: &str, name: Value) -> Result<&T> {
        let object = &self.objects[self.find(class, &name.name())?];
        object.element.as_a().ok_or_else(|| Error::new(format!("{object} refers to itself")))
    }

    /// Lends an object's properties and buses for editing, beside the rest of the library.
    pub fn with_object<T>(
        &mut self,
        index: usize,
        edit: impl FnOnce(&mut dyn Element, &mut Vec<String>, &mut Self) -> T,
    ) -> T {
        let mut element = std::mem::replace(&mut self.objects[index].element, Box::new(Inert));
        let mut buses = std::mem::take(&mut self.objects[index].buses);
        let result = edit(element.as_mut(), &mut buses, self);
        (self.objects[index].element, self.objects[index].buses) = (element, buses);
        result
    }
}
