//! A feeder as declared: its buses, nodes and elements.

mod added_load;
mod bases;
mod islands;
mod part;
mod shapes;
mod wiring;

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use added_load::{AddedLoad, LoadId};
pub(crate) use islands::Components;
pub(crate) use part::Part;
pub use shapes::LoadShape;
pub(crate) use wiring::split_bus;

use crate::elements::{Element, Mode, Object, Source, Study, Transformer};
use crate::error::{Error, Location, Result, bail, ensure};
use crate::{builtin, script};

/// A place where elements meet.
#[derive(Clone, Debug)]
pub struct Bus {
    name: String,
    base_kv: f64,
    phases: Vec<u16>,
    first_node: usize,
    /// The node that was mentioned first, whose voltage picks the base.
    leading_phase: u16,
    /// Whether its base is a guess, made while it had no voltage.
    awaits_base: bool,
}

impl Bus {
    /// In lower case.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The base voltage, line to neutral.
    pub fn base_kv(&self) -> f64 {
        self.base_kv
    }

    /// The numbers of its nodes, ascending. A neutral that is not grounded has one too.
    pub fn phases(&self) -> impl Iterator<Item = u16> {
        self.phases.iter().copied()
    }

    /// Where its nodes are in [`Circuit::nodes`].
    pub fn nodes(&self) -> Range<usize> {
        self.first_node..self.first_node + self.phases.len()
    }

    fn node(&self, phase: u16) -> Option<usize> {
        self.phases.binary_search(&phase).ok().map(|offset| self.first_node + offset)
    }
}

/// One conductor of a bus.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    bus: usize,
    phase: u16,
    is_energized: bool,
}

impl Node {
    /// An index into [`Circuit::buses`].
    pub fn bus(&self) -> usize {
        self.bus
    }

    /// Its number within the bus.
    pub fn phase(&self) -> u16 {
        self.phase
    }

    /// Whether it has over a fifth of its base voltage at no load. A neutral has not, nor has a
    /// node that is switched out.
    pub fn is_energized(&self) -> bool {
        self.is_energized
    }
}

/// A feeder. Its taps and capacitors stay as its script left them until they are set or settled.
#[derive(Clone, Debug)]
pub struct Circuit {
    buses: Vec<Bus>,
    bus_index: HashMap<String, usize>,
    nodes: Vec<Node>,
    /// The elements in service. Clones of a circuit share those that they leave alone.
    pub(crate) parts: Vec<Arc<Part>>,
    /// With the nodes at their ends.
    pub(crate) added: Vec<(AddedLoad, [Option<usize>; 2])>,
    pub(crate) controls: Arc<Vec<Object>>,
    pub(crate) study: Study,
    /// Where the script last set the mode of solution.
    mode_origin: Option<Location>,
    /// Line to line.
    legal_bases_kv: Arc<[f64]>,
    /// The script's own come first, and then those about buses that have no voltage.
    warnings: Vec<String>,
    script_warnings: usize,
    pub(crate) files: Arc<[PathBuf]>,
}

impl Circuit {
    /// The names that [`builtin`](Self::builtin) takes.
    pub const BUILTIN: [&str; 3] = ["ieee13", "ieee34", "ieee123"];

    /// Reads an OpenDSS script and the files that it names. Its `Solve` lines move taps, banks and
    /// batteries as they do in OpenDSS. No file is written, and no program is run.
    ///
    /// # Errors
    /// For anything malformed, and anything unsupported that would change the voltages.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        script::read(path.as_ref(), true)
    }

    /// As [`read`](Self::read), but passes over `Solve` lines, so that all stays as declared.
    ///
    /// # Errors
    /// As [`read`](Self::read).
    pub fn read_as_declared(path: impl AsRef<Path>) -> Result<Self> {
        script::read(path.as_ref(), false)
    }

    /// Reads an OpenDSS script that names no other file.
    ///
    /// # Errors
    /// As [`read`](Self::read).
    pub fn parse(text: &str) -> Result<Self> {
        script::parse("script", text)
    }

    /// One of the [`BUILTIN`](Self::BUILTIN) feeders.
    ///
    /// # Errors
    /// For any other name.
    pub fn builtin(name: &str) -> Result<Self> {
        Self::builtin_with(name, "")
    }

    /// A [`builtin`](Self::builtin) feeder, after the further OpenDSS commands in `edits`.
    ///
    /// # Errors
    /// As [`builtin`](Self::builtin) and [`parse`](Self::parse).
    pub fn builtin_with(name: &str, edits: &str) -> Result<Self> {
        script::parse(name, &(builtin::script(name)? + edits))
    }

    /// Every file that the feeder was read from, once each and in the order of reading, as
    /// absolute paths. The master file comes first. A built-in or parsed feeder has none.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// What was read but deserves a look, such as buses that are switched out.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// In the order of their first mention.
    pub fn buses(&self) -> &[Bus] {
        &self.buses
    }

    /// The bus of this name, in any case.
    ///
    /// # Errors
    /// If there is none.
    pub fn bus(&self, name: &str) -> Result<&Bus> {
        let found = self.bus_index.get(&name.to_lowercase()).map(|&index| &self.buses[index]);
        found.ok_or_else(|| Error::unknown("bus", name, self.buses.iter().map(Bus::name)))
    }

    /// By bus, and then by phase. Ground is not among them.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The index of a node in [`nodes`](Self::nodes).
    ///
    /// # Errors
    /// If there is no such bus, or it lacks the phase.
    pub fn node(&self, bus: &str, phase: u16) -> Result<usize> {
        let bus = self.bus(bus)?;
        let Some(node) = bus.node(phase) else {
            bail!("bus `{}` has no phase {phase}; it has {:?}", bus.name, bus.phases);
        };
        Ok(node)
    }

    /// Such as `671.1`.
    pub fn node_name(&self, node: usize) -> String {
        let Node { bus, phase, .. } = self.nodes[node];
        format!("{}.{phase}", self.buses[bus].name)
    }

    /// The bus of the circuit's own source, as an index into [`buses`](Self::buses).
    pub fn source_bus(&self) -> Option<usize> {
        let (index, _) = self.find::<Source>("source", "source").ok()?;
        self.parts[index].nodes.iter().flatten().next().map(|&node| self.nodes[node].bus)
    }

    /// Sets the voltage of the circuit's own source. The bases do not change.
    ///
    /// # Errors
    /// Unless `pu` is positive and finite.
    pub fn set_source_pu(&mut self, pu: f64) -> Result<()> {
        ensure!(pu > 0.0 && pu.is_finite(), "the source voltage must be positive, not {pu} pu");
        let (index, _) = self.find::<Source>("source", "source")?;
        self.alter(index, |source: &mut Source| source.pu = pu)
    }

    /// The ratio on a transformer's second winding.
    ///
    /// # Errors
    /// If no such transformer is in service.
    pub fn tap(&self, transformer: &str) -> Result<f64> {
        Ok(self.find::<Transformer>("transformer", transformer)?.1.windings[1].tap)
    }

    /// Sets the ratio on a transformer's second winding.
    ///
    /// # Errors
    /// If no such transformer is in service, or `ratio` is not positive and finite.
    pub fn set_tap(&mut self, transformer: &str, ratio: f64) -> Result<()> {
        let (index, _) = self.find::<Transformer>("transformer", transformer)?;
        ensure!(ratio > 0.0 && ratio.is_finite(), "`{transformer}` cannot have the tap {ratio}");
        self.alter(index, |transformer: &mut Transformer| transformer.windings[1].tap = ratio)
    }

    /// Attaches a load whose power a [`Solver`](crate::Solver) can set. The nodes do not change.
    ///
    /// # Errors
    /// If the bus or a phase does not exist or is not energized, or a rating is out of range.
    pub fn add_load(&mut self, load: AddedLoad) -> Result<LoadId> {
        let ends = load.locate(self)?;
        self.added.push((load, ends));
        Ok(LoadId(self.added.len() - 1))
    }

    /// The index in `parts` of an object, unless it is out of service.
    pub(crate) fn part_index(&self, id: usize) -> Option<usize> {
        self.parts.binary_search_by_key(&id, |part| part.object.id).ok()
    }

    pub(crate) fn require_snapshot(&self) -> Result<()> {
        let Some(origin) = self.mode_origin.as_ref().filter(|_| self.study.mode != Mode::Snapshot)
        else {
            return Ok(());
        };
        let refusal = Error::new(format!(
            "the script ends in {} mode, which has no single snapshot; end it with \
             `Set Mode=Snapshot`, or play a day with `rlg powerflow --steps`",
            self.study.mode.name()
        ));
        Err(refusal.at(origin))
    }

    /// The part of type `T` that has this name, and its index.
    fn find<T: Element>(&self, what: &str, name: &str) -> Result<(usize, &T)> {
        let wanted = name.to_lowercase();
        let candidates = || {
            let parts = self.parts.iter().enumerate();
            parts.filter_map(|(i, p)| Some((p.object.name.as_str(), (i, p.object.element.as_a()?))))
        };
        let found = candidates().find(|(name, _)| *name == wanted).map(|(_, found)| found);
        found.ok_or_else(|| Error::unknown(what, name, candidates().map(|(name, _)| name)))
    }

    /// Changes the properties of a part of type `T`, but not its connections.
    fn alter<T: Element>(&mut self, index: usize, change: impl FnOnce(&mut T)) -> Result<()> {
        let mut part = Part::clone(&self.parts[index]);
        if let Some(element) = part.object.element.as_a_mut() {
            change(element);
        }
        part.remodel(&self.study)?;
        self.parts[index] = Arc::new(part);
        Ok(())
    }
}
