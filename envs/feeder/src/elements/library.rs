//! The objects that a script has declared, by class and name.

use std::collections::HashMap;
use std::fmt::{self, Display};
use std::ops::Deref;
use std::sync::Arc;

use super::passed_over::Inert;
use super::{CLASSES, Element, Study};
use crate::error::{Error, Location, Result, bail, ensure, excerpt};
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

    /// A bit for each of a terminal's first `phases` conductors that is open.
    pub fn open_phases(&self, terminal: usize, phases: usize) -> u32 {
        (self.conductors[terminal] | self.phases[terminal]) & ((1 << phases) - 1)
    }

    pub fn apply(&mut self, switching: Switching) {
        self.conductors[switching.terminal] = 0;
        self.phases[switching.terminal] = switching.open_phases;
    }

    /// Whether every open conductor is one that the element has.
    pub fn fit(&self, terminals: usize, conductors: usize) -> bool {
        self.conductors.iter().all(|bits| bits >> conductors == 0)
            && (terminals..limits::WINDINGS).all(|t| self.conductors[t] | self.phases[t] == 0)
    }
}

/// The state that a control gives to a terminal.
#[derive(Clone, Copy, Debug)]
pub struct Switching {
    /// An object's id.
    pub target: usize,
    pub terminal: usize,
    /// A bit for each phase that is open.
    pub open_phases: u32,
}

impl Switching {
    pub fn whole(target: usize, terminal: usize, is_open: bool) -> Self {
        Self { target, terminal, open_phases: if is_open { u32::MAX } else { 0 } }
    }
}

/// A copy of a curve or a shape, which can catch up with later edits to the original.
#[derive(Clone, Debug)]
pub struct Link<T> {
    /// That of the original, if the script declared it.
    pub id: Option<usize>,
    copy: Arc<T>,
}

impl<T: Element + Clone> Link<T> {
    pub fn find(library: &Library, class: &str, name: &str) -> Option<Self> {
        let id = library.position(class, name)?;
        Some(Self {
            id: Some(id),
            copy: Arc::new(library.objects[id].element.as_a::<T>()?.clone()),
        })
    }

    /// For one that the script did not declare.
    pub fn unlisted(value: T) -> Self {
        Self { id: None, copy: Arc::new(value) }
    }

    pub fn refresh(&mut self, library: &Library) {
        if let Some(original) = self.id.and_then(|id| library.objects[id].element.as_a::<T>()) {
            self.copy = Arc::new(original.clone());
        }
    }
}

impl<T> Deref for Link<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.copy
    }
}

/// One declared object.
#[derive(Debug)]
pub struct Object {
    /// Its index in the [`Library`].
    pub id: usize,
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
    /// Returns the new object's id. A name that is taken keeps meaning its first object.
    pub fn add(&mut self, class: usize, name: String, origin: Location, study: &Study) -> usize {
        let id = self.objects.len();
        self.index.entry(CLASSES[class].name).or_default().entry(name.clone()).or_insert(id);
        let (element, switches) = ((CLASSES[class].create)(study), Switches::default());
        let (is_enabled, buses) = (true, Vec::new());
        self.objects.push(Object { id, class, name, origin, is_enabled, buses, switches, element });
        id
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

    /// The id of `class.name`, which must connect to buses.
    pub fn find_element(&self, target: Value) -> Result<usize> {
        let target = target.name();
        let Some((class, name)) = target.split_once('.') else {
            bail!("expected class.name, found `{}`", excerpt(&target));
        };
        let id = self.find(class, name)?;
        ensure!(CLASSES[self.objects[id].class].is_wired, "`{target}` has no terminals");
        Ok(id)
    }

    pub fn link<T: Element + Clone>(&self, class: &str, name: Value) -> Result<Link<T>> {
        let id = self.find(class, &name.name())?;
        Ok(Link { id: Some(id), copy: Arc::new(self.get::<T>(class, name)?.clone()) })
    }

    pub fn switch(&mut self, switching: Option<Switching>) {
        if let Some(switching) = switching {
            self.objects[switching.target].switches.apply(switching);
        }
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
