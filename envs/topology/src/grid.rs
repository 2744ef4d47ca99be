//! A grid in per unit, with every element's position in `topo_vect`.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use num_complex::Complex64;
use rlgrid_core::{Error, Result, require};

use crate::nameplate::{Admittance, Nameplate};

const MAX_SUBSTATIONS: usize = 2000;
/// A substation's assignment to busbars must fit the bits of a `u64`.
const MAX_ELEMENTS_PER_SUBSTATION: usize = 60;
/// The block operations of one factorisation, each of which is kept in memory.
const MAX_ELIMINATION_WORK: usize = 4_000_000;

/// What occupies a position. The numbers are those of the constant `position_kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Origin = 0,
    Extremity = 1,
    Generator = 2,
    Load = 3,
    Storage = 4,
}

/// One position of `topo_vect`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Element {
    pub substation: usize,
    pub kind: Kind,
    /// Its id among the lines, generators, loads or storage units.
    pub id: usize,
}

impl Element {
    pub fn line(self) -> Option<usize> {
        matches!(self.kind, Kind::Origin | Kind::Extremity).then_some(self.id)
    }
}

/// A line or a transformer. Each pair is the origin's value, then the extremity's.
#[derive(Clone, Debug)]
pub(crate) struct Branch {
    pub substations: [usize; 2],
    pub positions: [usize; 2],
    pub admittance: Admittance,
    /// The amperes of one per-unit current.
    pub base_amps: [f64; 2],
    pub limit_a: f64,
    pub starts_open: bool,
}

#[derive(Debug)]
pub(crate) struct Grid {
    pub plate: Nameplate,
    pub elements: Vec<Element>,
    /// The positions of each substation.
    pub substations: Vec<Range<usize>>,
    pub lines: Vec<Branch>,
    pub generator_positions: Vec<usize>,
    pub load_positions: Vec<usize>,
    pub storage_positions: Vec<usize>,
    /// Each substation's area, to which the limits per step apply.
    pub areas: Vec<usize>,
    /// Each shunt's substation and admittance. Shunts stay on busbar 1.
    pub shunts: Vec<(usize, Complex64)>,
    pub slack: usize,
    /// Substations in an order of elimination that keeps the Jacobian's factors sparse.
    pub elimination_order: Vec<usize>,
    pub line_names: Vec<String>,
    pub generator_names: Vec<String>,
    pub load_names: Vec<String>,
    pub storage_names: Vec<String>,
}

impl Grid {
    pub fn new(plate: Nameplate) -> Result<Self> {
        let count = plate.substations.len();
        require!(
            count <= MAX_SUBSTATIONS,
            "{count} substations exceed the limit of {MAX_SUBSTATIONS}"
        );
        require!(!plate.loads.is_empty(), "the grid has no load");
        let slacks = || plate.generators.iter().enumerate().filter(|(_, unit)| unit.slack);
        let (Some((slack, _)), 1) = (slacks().next(), slacks().count()) else {
            let found = slacks().count();
            return Err(Error::input(format!(
                "the grid needs one slack generator, but has {found}"
            )));
        };
        let line_names = distinct("line", plate.branch_names())?;
        let mut lines = branches(&plate);
        require!(!lines.is_empty(), "the grid has no line");
        for (line, name) in lines.iter().zip(&line_names) {
            let Admittance { own, mutual, .. } = line.admittance;
            let usable = own.iter().all(|y| y.is_finite()) && mutual[0].norm().is_normal();
            require!(usable, "line `{name}` has no finite, non-zero impedance");
            require!(
                line.substations[0] != line.substations[1],
                "line `{name}` ends where it starts"
            );
            let limit = line.limit_a;
            require!(
                limit >= 1e-6 && limit.is_finite(),
                "line `{name}` has the thermal limit {limit}"
            );
        }

        let elements = elements(&plate, &lines);
        let start = |substation| elements.partition_point(|e| e.substation < substation);
        let substations: Vec<_> = (0..count).map(|at| start(at)..start(at + 1)).collect();
        for (at, positions) in substations.iter().enumerate() {
            require!(
                (1..=MAX_ELEMENTS_PER_SUBSTATION).contains(&positions.len()),
                "substation {at} has {} elements, but must have from 1 to {MAX_ELEMENTS_PER_SUBSTATION}",
                positions.len()
            );
        }
        let mut generator_positions = vec![0; plate.generators.len()];
        let mut load_positions = vec![0; plate.loads.len()];
        let mut storage_positions = vec![0; plate.storage.len()];
        for (position, element) in elements.iter().enumerate() {
            match element.kind {
                Kind::Origin => lines[element.id].positions[0] = position,
                Kind::Extremity => lines[element.id].positions[1] = position,
                Kind::Generator => generator_positions[element.id] = position,
                Kind::Load => load_positions[element.id] = position,
                Kind::Storage => storage_positions[element.id] = position,
            }
        }
        let shunts = plate.shunts.iter().filter(|shunt| !shunt.is_out);
        Ok(Self {
            shunts: shunts
                .map(|s| (s.substation, Complex64::new(s.mw, -s.mvar) / plate.base_mva))
                .collect(),
            elimination_order: least_degree_order(count, &lines)?,
            areas: vec![0; count],
            storage_names: distinct("storage unit", plate.storage_names())?,
            storage_positions,
            generator_names: distinct("generator", plate.generator_names())?,
            load_names: distinct("load", plate.load_names())?,
            plate,
            elements,
            substations,
            lines,
            generator_positions,
            load_positions,
            slack,
            line_names,
        })
    }

    /// The nominal voltage at a position.
    pub fn kv(&self, position: usize) -> f64 {
        self.plate.substations[self.elements[position].substation].kv
    }

    pub fn highest_cost(&self) -> f64 {
        self.plate.generators.iter().map(|unit| unit.marginal_cost).fold(0.0, f64::max)
    }

    /// The lines whose loss does not split the grid.
    pub fn meshed_lines(&self) -> Vec<usize> {
        let closed = || (0..self.lines.len()).filter(|&line| !self.lines[line].starts_open);
        let mut roots = Vec::new();
        let is_spare = |&spare: &usize| {
            let others = closed().filter(|&line| line != spare);
            count_islands(
                &mut roots,
                self.substations.len(),
                others.map(|l| self.lines[l].substations),
            ) == 1
        };
        closed().filter(is_spare).collect()
    }

    pub fn element_name(&self, element: Element) -> String {
        match element.kind {
            Kind::Origin => format!("{} origin", self.line_names[element.id]),
            Kind::Extremity => format!("{} extremity", self.line_names[element.id]),
            Kind::Generator => self.generator_names[element.id].clone(),
            Kind::Load => self.load_names[element.id].clone(),
            Kind::Storage => self.storage_names[element.id].clone(),
        }
    }
}

/// How many separate parts the edges make of so many nodes. `roots` is only for its memory.
pub(crate) fn count_islands(
    roots: &mut Vec<usize>,
    nodes: usize,
    edges: impl Iterator<Item = [usize; 2]>,
) -> usize {
    roots.clear();
    roots.extend(0..nodes);
    let mut islands = nodes;
    // Rem's union-find, which stops as soon as two paths meet.
    for [mut a, mut b] in edges {
        while roots[a] != roots[b] {
            if roots[a] > roots[b] {
                (a, b) = (b, a);
            }
            let parent = roots[a];
            roots[a] = roots[b];
            islands -= usize::from(parent == a);
            a = parent;
        }
    }
    islands
}

fn distinct(kind: &str, names: Vec<String>) -> Result<Vec<String>> {
    let mut seen = HashSet::new();
    for name in &names {
        require!(seen.insert(name), "two {kind}s are called `{name}`");
    }
    Ok(names)
}

fn branches(plate: &Nameplate) -> Vec<Branch> {
    let base_amps = |at: usize| 1000.0 * plate.base_mva / (3f64.sqrt() * plate.substations[at].kv);
    let branch = |substations: [usize; 2], admittance, limit_a, starts_open| Branch {
        substations,
        positions: [0; 2],
        admittance,
        base_amps: substations.map(base_amps),
        limit_a,
        starts_open,
    };
    let lines =
        plate.lines.iter().map(|l| branch(l.ends, l.admittance(plate), l.limit_a, l.starts_open));
    let transformers = plate.transformers.iter();
    lines
        .chain(transformers.map(|t| branch(t.ends, t.admittance(plate), t.limit_a, t.starts_open)))
        .collect()
}

/// By substation; inside one, line ends by line id, then generators, loads and storage units.
fn elements(plate: &Nameplate, lines: &[Branch]) -> Vec<Element> {
    let mut elements = Vec::new();
    let mut add = |kind, id, substation| elements.push(Element { substation, kind, id });
    for (id, line) in lines.iter().enumerate() {
        add(Kind::Origin, id, line.substations[0]);
        add(Kind::Extremity, id, line.substations[1]);
    }
    plate.generators.iter().enumerate().for_each(|(id, g)| add(Kind::Generator, id, g.substation));
    plate.loads.iter().enumerate().for_each(|(id, load)| add(Kind::Load, id, load.substation));
    plate.storage.iter().enumerate().for_each(|(id, unit)| add(Kind::Storage, id, unit.substation));
    elements.sort_by_key(|element| element.substation);
    elements
}

fn least_degree_order(count: usize, lines: &[Branch]) -> Result<Vec<usize>> {
    /// Past this the rest is dense whatever the order, and tracking its fill would take long.
    const DENSE: usize = 64;
    let mut neighbours = vec![BTreeSet::new(); count];
    for &Branch { substations: [a, b], .. } in lines {
        neighbours[a].insert(b);
        neighbours[b].insert(a);
    }
    let mut left: BTreeSet<usize> = (0..count).collect();
    let (mut order, mut work) = (Vec::new(), 0);
    while let Some(&next) = left.iter().min_by_key(|&&at| neighbours[at].len()) {
        let clique = std::mem::take(&mut neighbours[next]);
        if clique.len() > DENSE {
            break;
        }
        for &member in &clique {
            neighbours[member].remove(&next);
            neighbours[member].extend(clique.iter().filter(|&&other| other != member));
        }
        work += clique.len().pow(2);
        left.remove(&next);
        order.push(next);
    }
    require!(
        work + left.len().pow(3) / 3 <= MAX_ELIMINATION_WORK,
        "the grid is too densely meshed: a power flow is over the limit of {MAX_ELIMINATION_WORK} eliminations"
    );
    order.extend(left);
    Ok(order)
}

#[cfg(test)]
mod tests {
    use rlgrid_core::random::{RngExt, stream};

    use super::*;

    #[test]
    fn islands_are_those_that_merging_labels_leaves() {
        for seed in 0..200 {
            let mut rng = stream(seed, "graph", 0);
            let nodes = rng.random_range(1..40);
            let edges: Vec<[usize; 2]> = (0..rng.random_range(0..3 * nodes))
                .map(|_| [0; 2].map(|_| rng.random_range(0..nodes)))
                .collect();
            let mut labels = Vec::from_iter(0..nodes);
            for edge in &edges {
                let [from, to] = edge.map(|node| labels[node]);
                labels.iter_mut().filter(|label| **label == from).for_each(|label| *label = to);
            }
            let found = count_islands(&mut Vec::new(), nodes, edges.into_iter());
            assert_eq!(found, BTreeSet::from_iter(labels).len(), "seed {seed}");
        }
    }
}
