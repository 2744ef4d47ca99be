//! Parts of a feeder that no source reaches.
//!
//! A load that nothing joins to a source is a mistake in the script, and is refused. One behind an
//! open or disabled element was switched out on purpose: it reads zero volts, with a warning.

use std::collections::HashMap;

use super::Circuit;
use crate::error::{Error, Result};
use crate::script::Script;

/// Disjoint sets of indices.
pub struct Components {
    parents: Vec<usize>,
}

impl Components {
    pub fn new(size: usize) -> Self {
        Self { parents: (0..size).collect() }
    }

    fn root(&mut self, mut index: usize) -> usize {
        while self.parents[index] != index {
            self.parents[index] = self.parents[self.parents[index]];
            index = self.parents[index];
        }
        index
    }

    pub fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.parents[a.max(b)] = a.min(b);
    }

    pub fn are_joined(&mut self, a: usize, b: usize) -> bool {
        self.root(a) == self.root(b)
    }
}

fn bus_name(text: &str) -> &str {
    text.split('.').next().unwrap_or(text)
}

/// The first few names, and a count of the rest.
fn list(names: &[String]) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<_> = names.iter().take(SHOWN).map(|name| format!("`{name}`")).collect();
    match names.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

impl Circuit {
    pub(super) fn refuse_islands(&self, script: &Script) -> Result<()> {
        let objects = &script.library.objects;
        let mut ids = HashMap::new();
        for name in objects.iter().flat_map(|object| &object.buses).map(|text| bus_name(text)) {
            let next = ids.len();
            ids.entry(name).or_insert(next);
        }
        let id = |text: &String| ids[bus_name(text)];
        let sources = ids.len();
        let mut components = Components::new(sources + 1);
        for pair in objects.iter().flat_map(|object| object.buses.windows(2)) {
            components.join(id(&pair[0]), id(&pair[1]));
        }
        for part in self.parts.iter().filter(|part| !part.model.injection.is_empty()) {
            components.join(id(&part.object.buses[0]), sources);
        }

        for part in self.parts.iter().filter(|part| !part.model.branches.is_empty()) {
            let own = id(&part.object.buses[0]);
            if !components.are_joined(own, sources) {
                let names = self.buses.iter().map(|bus| bus.name.clone());
                let island: Vec<_> = names.filter(|n| components.are_joined(id(n), own)).collect();
                return Err(part.object.blame(Error::new(format!(
                    "it is on an island: nothing joins bus {} to a source",
                    list(&island)
                ))));
            }
        }
        Ok(())
    }

    pub(super) fn warn_of_dead_buses(&mut self) {
        let is_dead = |node: usize| !self.nodes[node].is_energized;
        let buses = self.buses.iter().filter(|bus| bus.nodes().all(is_dead));
        let buses: Vec<_> = buses.map(|bus| bus.name.clone()).collect();
        let unserved = self.parts.iter().filter(|part| {
            let mut branches = part.model.branches.iter();
            branches
                .any(|branch| branch.ends.iter().all(|&end| part.nodes[end].is_none_or(is_dead)))
        });
        let unserved: Vec<_> = unserved.map(|part| part.object.to_string()).collect();
        self.warnings.truncate(self.script_warnings);
        if !buses.is_empty() {
            self.warnings.push(format!("an island has no voltage: bus {}", list(&buses)));
        }
        if !unserved.is_empty() {
            self.warnings.push(format!("no voltage reaches a phase of {}", list(&unserved)));
        }
    }
}
