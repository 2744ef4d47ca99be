//! Sparse LU in 3×3 blocks, compiled to a flat list of block-times-vector steps.
//!
//! A block row is a group of nodes of one bus. Groups are eliminated in order of least degree,
//! so a radial feeder has no fill and a solve costs three steps a bus. Pivoting is within a
//! block, which is where the near-singularities are (ungrounded deltas, floating neutrals).

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};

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

/// A matrix under assembly.
pub struct BlockMatrix {
    diagonal: Vec<Block>,
    off_diagonal: HashMap<(usize, usize), Block>,
    neighbours: Vec<BTreeSet<usize>>,
}

impl BlockMatrix {
    pub fn zeros(groups: usize) -> Self {
        Self {
            diagonal: vec![ZERO; groups],
            off_diagonal: HashMap::with_capacity(2 * groups),
            neighbours: vec![BTreeSet::new(); groups],
        }
    }

    pub fn add(&mut self, row: Slot, column: Slot, value: Complex) {
        self.block(row.group(), column.group())[row.lane() * GROUP + column.lane()] += value;
    }

    fn block(&mut self, row: usize, column: usize) -> &mut Block {
        if row == column {
            return &mut self.diagonal[row];
        }
        self.off_diagonal.entry((row, column)).or_insert_with(|| {
            self.neighbours[row].insert(column);
            self.neighbours[column].insert(row);
            ZERO
        })
    }

    pub fn factorise(mut self) -> Result<Factors, Failure> {
        let groups = self.diagonal.len();
        let (mut forward, mut scaling, mut backward) = (Vec::new(), Vec::new(), Vec::new());
        let mut is_done = vec![false; groups];
        let mut work = 0;
        // Ties go to the group that has waited longest. Consecutive steps then belong to
        // different laterals, and the processor overlaps them.
        let mut queue: BinaryHeap<_> =
            (0..groups).map(|group| Reverse((self.neighbours[group].len(), 0, group))).collect();

        while let Some(Reverse((degree, _, group))) = queue.pop() {
            if is_done[group] || degree != self.neighbours[group].len() {
                continue;
            }
            is_done[group] = true;
            work += degree * degree;
            if work > limits::ELIMINATION_WORK {
                return Err(Failure::TooMeshed);
            }
            let singular = || Failure::Singular { group };
            let pivot = self.diagonal[group];
            let identity = block_from(|i, j| if i == j { Complex::ONE } else { Complex::ZERO });
            let inverse = left_divide(pivot, identity).ok_or_else(singular)?;
            scaling.push(Step::new(group, groups + group, inverse));

            let neighbours = std::mem::take(&mut self.neighbours[group]);
            let mut uppers = Vec::with_capacity(degree);
            for &other in &neighbours {
                self.neighbours[other].remove(&group);
                let block = self.off_diagonal.remove(&(group, other)).unwrap_or(ZERO);
                let upper = left_divide(pivot, block).ok_or_else(singular)?;
                backward.push(Step::new(groups + other, groups + group, upper.map(|x| -x)));
                uppers.push(upper);
            }
            for &row in &neighbours {
                let block = self.off_diagonal.remove(&(row, group)).unwrap_or(ZERO);
                let lower =
                    left_divide(transposed(&pivot), transposed(&block)).ok_or_else(singular)?;
                forward.push(Step::new(group, row, transposed(&lower).map(|x| -x)));
                for (&column, upper) in neighbours.iter().zip(&uppers) {
                    let product = block_from(|i, j| {
                        (0..GROUP).map(|k| block[i * GROUP + k] * upper[k * GROUP + j]).sum()
                    });
                    self.block(row, column).iter_mut().zip(product).for_each(|(x, p)| *x -= p);
                }
            }
            for &other in &neighbours {
                queue.push(Reverse((self.neighbours[other].len(), scaling.len(), other)));
            }
        }
        let steps = forward.into_iter().chain(scaling).chain(backward.into_iter().rev());
        let (routes, columns) = steps.map(|step| (step.route, step.columns)).unzip();
        Ok(Factors { groups, routes, columns })
    }
}

/// `work[to] += block · work[from]`.
struct Step {
    route: [u32; 2],
    columns: [Phasors; GROUP],
}

impl Step {
    fn new(from: usize, to: usize, block: Block) -> Self {
        let mut columns = [Phasors::default(); GROUP];
        for (k, &entry) in block.iter().enumerate() {
            columns[k % GROUP].set_lane(k / GROUP, entry);
        }
        Self { route: [from as u32, to as u32], columns }
    }
}

/// The steps that turn currents into voltages.
#[derive(Debug)]
pub struct Factors {
    groups: usize,
    routes: Vec<[u32; 2]>,
    columns: Vec<[Phasors; GROUP]>,
}

impl Factors {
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
