//! Sparse LU in 3×3 blocks, compiled to a flat list of block-times-vector steps.
//!
//! A block row is a group of nodes of one bus. Groups are eliminated in order of least degree,
//! so a radial feeder has no fill and a solve costs three steps a bus. Pivoting is within a
//! block, which is where the near-singularities are (ungrounded deltas, floating neutrals).
//!
//! The order of elimination is kept, so that after a tap moves only the pivots that depend on it
//! are worked out again.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};
use std::ops::Range;

use super::lanes::{Phasors, Slot};
use crate::limits;
use crate::matrix::{Complex, solve_in_place};

/// Nodes in a group.
pub const GROUP: usize = 3;

/// Stored by rows.
type Block = [Complex; GROUP * GROUP];

const ZERO: Block = [Complex::ZERO; GROUP * GROUP];

fn block_from(entry: impl Fn(usize, usize) -> Complex) -> Block {
    std::array::from_fn(|k| entry(k / GROUP, k % GROUP))
}

fn transposed(block: &Block) -> Block {
    block_from(|i, j| block[j * GROUP + i])
}

/// `pivot⁻¹·right`. Multiplying by an explicit inverse would drown the tiny admittances that
/// anchor an ungrounded winding.
fn left_divide(mut pivot: Block, mut right: Block) -> Option<Block> {
    solve_in_place(GROUP, &mut pivot, &mut right).map(|()| right)
}

/// Why a matrix could not be factorised.
pub enum Failure {
    Singular { group: usize },
    TooMeshed,
}

/// An entry whose value may change after the matrix is factorised.
#[derive(Clone, Debug)]
struct Variable {
    groups: [usize; 2],
    block: usize,
    position: usize,
    /// What everything else adds to the same place.
    fixed: Complex,
    value: Complex,
}

/// A matrix under assembly.
pub struct BlockMatrix {
    /// The diagonal ones come first, by group.
    blocks: Vec<Block>,
    /// Where each of the others is. Fill has a place before it has a value.
    places: HashMap<(usize, usize), usize>,
    neighbours: Vec<BTreeSet<usize>>,
    variables: Vec<Variable>,
}

impl BlockMatrix {
    pub fn zeros(groups: usize) -> Self {
        Self {
            blocks: vec![ZERO; groups],
            places: HashMap::with_capacity(2 * groups),
            neighbours: vec![BTreeSet::new(); groups],
            variables: Vec::new(),
        }
    }

    pub fn add(&mut self, row: Slot, column: Slot, value: Complex) {
        let block = self.place(row.group(), column.group());
        self.blocks.resize(self.block_count(), ZERO);
        self.blocks[block][row.lane() * GROUP + column.lane()] += value;
    }

    /// These must follow every [`add`](Self::add).
    pub fn add_variable(&mut self, row: Slot, column: Slot, value: Complex) {
        let groups = [row.group(), column.group()];
        let (block, position) =
            (self.place(groups[0], groups[1]), row.lane() * GROUP + column.lane());
        let fixed = self.blocks.get(block).map_or(Complex::ZERO, |block| block[position]);
        self.variables.push(Variable { groups, block, position, fixed, value });
    }

    fn block_count(&self) -> usize {
        self.neighbours.len() + self.places.len()
    }

    /// The index of a block. A new one comes with its mirror image.
    fn place(&mut self, row: usize, column: usize) -> usize {
        if row == column {
            return row;
        }
        if let Some(&place) = self.places.get(&(row, column)) {
            return place;
        }
        let place = self.block_count();
        self.places.extend([((row, column), place), ((column, row), place + 1)]);
        self.neighbours[row].insert(column);
        self.neighbours[column].insert(row);
        place
    }

    pub fn factorise(self) -> Result<(Factors, Elimination), Failure> {
        let mut elimination = self.plan()?;
        let mut factors = elimination.blank_factors();
        elimination.eliminate(&mut factors)?;
        Ok((factors, elimination))
    }

    fn plan(mut self) -> Result<Elimination, Failure> {
        let groups = self.neighbours.len();
        let (mut pivots, mut links, mut updates) = (Vec::new(), Vec::new(), Vec::new());
        let mut is_done = vec![false; groups];
        // Ties go to the group that has waited longest. Consecutive steps then belong to
        // different laterals, and the processor overlaps them.
        let mut queue: BinaryHeap<_> =
            (0..groups).map(|group| Reverse((self.neighbours[group].len(), 0, group))).collect();

        while let Some(Reverse((degree, _, group))) = queue.pop() {
            if is_done[group] || degree != self.neighbours[group].len() {
                continue;
            }
            is_done[group] = true;
            if updates.len() + degree * degree > limits::ELIMINATION_WORK {
                return Err(Failure::TooMeshed);
            }
            let own = links.len()..links.len() + degree;
            for other in std::mem::take(&mut self.neighbours[group]) {
                self.neighbours[other].remove(&group);
                let (lower, upper) = (self.place(other, group), self.place(group, other));
                links.push(Link { other, lower, upper });
            }
            for row in &links[own.clone()] {
                for column in &links[own.clone()] {
                    let block = self.place(row.other, column.other);
                    updates.push([block, row.lower, column.upper].map(|place| place as u32));
                }
            }
            pivots.push((group, own.clone()));
            for &Link { other, .. } in &links[own] {
                queue.push(Reverse((self.neighbours[other].len(), pivots.len(), other)));
            }
        }
        // The sort is stable, so each block's updates stay in the order of their pivots.
        updates.sort_by_key(|&[block, ..]| block);
        let count = self.block_count();
        let first_update = |block| updates.partition_point(|update| (update[0] as usize) < block);
        self.blocks.resize(count, ZERO);
        Ok(Elimination {
            first_updates: (0..=count).map(first_update).collect(),
            assembled: self.blocks,
            reduced: vec![ZERO; count],
            variables: self.variables,
            is_stale: vec![true; groups],
            pivots,
            links,
            updates,
        })
    }
}

/// From a pivot to a group that is eliminated after it, with the two blocks between them.
#[derive(Clone, Copy, Debug)]
struct Link {
    other: usize,
    lower: usize,
    upper: usize,
}

/// The order in which a matrix is factorised, and the values on the way.
#[derive(Clone, Debug)]
pub struct Elimination {
    assembled: Vec<Block>,
    /// Each block as its pivot finds it. An upper one is also divided by the pivot.
    reduced: Vec<Block>,
    variables: Vec<Variable>,
    /// Each group with its links, in order.
    pivots: Vec<(usize, Range<usize>)>,
    links: Vec<Link>,
    /// A block, and the lower and upper ones whose product is taken from it. Sorted by the first.
    updates: Vec<[u32; 3]>,
    first_updates: Vec<usize>,
    /// By group: whether its pivot must be worked out again.
    is_stale: Vec<bool>,
}

impl Elimination {
    /// Gives the variables new values. The result is bit for bit that of starting with them.
    pub fn refactorise(
        &mut self,
        values: impl Iterator<Item = Complex>,
        factors: &mut Factors,
    ) -> Result<(), Failure> {
        for (variable, value) in self.variables.iter_mut().zip(values) {
            if std::mem::replace(&mut variable.value, value) != value {
                variable.groups.iter().for_each(|&group| self.is_stale[group] = true);
            }
        }
        self.eliminate(factors)
    }

    /// The routes of a solution: forwards through the links, through the pivots, and back.
    fn blank_factors(&self) -> Factors {
        let groups = self.pivots.len();
        let pairs = || {
            let pivots = self.pivots.iter();
            pivots.flat_map(|(group, own)| {
                self.links[own.clone()].iter().map(move |l| [*group, l.other])
            })
        };
        let scaling = self.pivots.iter().map(|&(group, _)| [group, groups + group]);
        let backward = pairs().rev().map(|[group, other]| [groups + other, groups + group]);
        let routes: Vec<_> =
            pairs().chain(scaling).chain(backward).map(|r| r.map(|k| k as u32)).collect();
        Factors { groups, columns: vec![Default::default(); routes.len()], routes }
    }

    fn reduce(&self, block: usize) -> Block {
        let mut sum = self.assembled[block];
        for &[_, lower, upper] in
            &self.updates[self.first_updates[block]..self.first_updates[block + 1]]
        {
            let (lower, upper) = (&self.reduced[lower as usize], &self.reduced[upper as usize]);
            let product = block_from(|i, j| {
                (0..GROUP).map(|k| lower[i * GROUP + k] * upper[k * GROUP + j]).sum()
            });
            sum.iter_mut().zip(product).for_each(|(x, p)| *x -= p);
        }
        sum
    }

    /// Works out the stale pivots, and all that follow from them.
    fn eliminate(&mut self, factors: &mut Factors) -> Result<(), Failure> {
        self.variables.iter().for_each(|v| self.assembled[v.block][v.position] = v.fixed);
        self.variables.iter().for_each(|v| self.assembled[v.block][v.position] += v.value);
        let last_step = factors.routes.len() - 1;
        for (order, (group, own)) in self.pivots.iter().cloned().enumerate() {
            if !std::mem::take(&mut self.is_stale[group]) {
                continue;
            }
            let singular = || Failure::Singular { group };
            let pivot = self.reduce(group);
            let identity = block_from(|i, j| if i == j { Complex::ONE } else { Complex::ZERO });
            factors
                .set(self.links.len() + order, left_divide(pivot, identity).ok_or_else(singular)?);
            for step in own {
                let Link { other, lower, upper } = self.links[step];
                self.is_stale[other] = true;
                self.reduced[upper] =
                    left_divide(pivot, self.reduce(upper)).ok_or_else(singular)?;
                factors.set(last_step - step, self.reduced[upper].map(|x| -x));
                self.reduced[lower] = self.reduce(lower);
                let divided = left_divide(transposed(&pivot), transposed(&self.reduced[lower]));
                factors.set(step, transposed(&divided.ok_or_else(singular)?).map(|x| -x));
            }
        }
        Ok(())
    }
}

/// The steps that turn currents into voltages. Each is `work[to] += block · work[from]`.
#[derive(Clone, Debug)]
pub struct Factors {
    groups: usize,
    routes: Vec<[u32; 2]>,
    columns: Vec<[Phasors; GROUP]>,
}

impl Factors {
    fn set(&mut self, step: usize, block: Block) {
        for (k, entry) in block.into_iter().enumerate() {
            self.columns[step][k % GROUP].set_lane(k / GROUP, entry);
        }
    }

    /// Zeroed room for [`Self::solve`].
    pub fn workspace(&self) -> Vec<Phasors> {
        vec![Phasors::default(); 2 * self.groups]
    }

    /// Takes currents from the first half of `work`, whose second half must be zero, and returns
    /// the voltages.
    #[inline(always)]
    pub fn solve<'a>(&self, work: &'a mut [Phasors]) -> &'a [Phasors] {
        for (&[from, to], [a, b, c]) in self.routes.iter().zip(&self.columns) {
            let x = &work[from as usize];
            let [xa, xb, xc] =
                [Phasors::splat(x.lane(0)), Phasors::splat(x.lane(1)), Phasors::splat(x.lane(2))];
            let sum = &mut work[to as usize];
            *sum = (*sum + *a * xa) + (*b * xb + *c * xc);
        }
        &work[self.groups..]
    }
}
