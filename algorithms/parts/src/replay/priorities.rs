//! A sum tree, for drawing transitions in proportion to their priorities (Schaul et al., 2016).

use rlgrid_core::Result;
use rlgrid_core::random::{RngExt, Stream};

use crate::memory::Allowance;

pub struct Priorities {
    /// Node `i` is the sum of nodes `2i` and `2i + 1`; the second half are the leaves. Sums are
    /// always made afresh from the children, so they never drift and the leaves alone restore them.
    nodes: Vec<f64>,
    leaves: usize,
    exponent: f32,
    /// The greatest priority so far, which new transitions get.
    pub highest: f32,
}

impl Priorities {
    pub const BYTES_PER_LEAF: usize = 2 * size_of::<f64>();

    pub fn new(room: Allowance, leaves: usize, exponent: f32) -> Result<Self> {
        let mut nodes = room.reserve(2 * leaves)?;
        nodes.resize(2 * leaves, 0.0);
        Ok(Self { nodes, leaves, exponent, highest: 1.0 })
    }

    pub fn get(&self, leaf: usize) -> f32 {
        self.nodes[self.leaves + leaf] as f32
    }

    pub fn set(&mut self, leaf: usize, priority: f32) {
        let mut node = self.leaves + leaf;
        self.nodes[node] = priority.into();
        while node > 1 {
            node /= 2;
            self.nodes[node] = self.nodes[2 * node] + self.nodes[2 * node + 1];
        }
    }

    pub fn set_to_highest(&mut self, leaf: usize) {
        self.set(leaf, self.highest);
    }

    pub fn set_by_error(&mut self, leaf: usize, error: f32) {
        let priority = (error + f32::EPSILON).powf(self.exponent);
        self.highest = self.highest.max(priority);
        self.set(leaf, priority);
    }

    /// Writes a run of leaves, and leaves the sums to [`add_up`](Priorities::add_up).
    pub fn replace(&mut self, first: usize, priorities: impl Iterator<Item = f32>) {
        let leaves = self.nodes[self.leaves + first..].iter_mut();
        leaves.zip(priorities).for_each(|(leaf, priority)| *leaf = priority.into());
    }

    pub fn add_up(&mut self) {
        for node in (1..self.leaves).rev() {
            self.nodes[node] = self.nodes[2 * node] + self.nodes[2 * node + 1];
        }
    }

    pub fn draw(&self, stream: &mut Stream) -> usize {
        let (mut node, mut left_over) = (1, stream.random::<f64>() * self.nodes[1]);
        while node < self.leaves {
            let (left, right) = (self.nodes[2 * node], self.nodes[2 * node + 1]);
            // Rounding must not lead into an empty subtree.
            let goes_right = left_over >= left && right > 0.0;
            left_over -= if goes_right { left } else { 0.0 };
            node = 2 * node + usize::from(goes_right);
        }
        node - self.leaves
    }
}
