//! Cells, and the moves between them.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

/// The world's width and height.
pub const SIDE: i32 = 128;
/// How far the player sees, and how far another robot strays from its start.
pub const REACH: i32 = 10;
/// The view's width and height.
pub const VIEW: usize = 2 * REACH as usize + 1;

/// Obstacles surround the world as far as anyone sees, so no look or move needs a bounds test.
const STRIDE: i32 = SIDE + 2 * REACH;

pub const OBSTACLE: u8 = 0;
pub const CLEAN: u8 = 1;
pub const DIRTY: u8 = 2;

/// Each action's (dx, dz), anticlockwise from east; z grows southwards.
pub const MOVES: [(i32, i32); 8] =
    [(1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1)];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cell(i32);

impl Cell {
    pub fn at(x: i32, z: i32) -> Self {
        Self((z + REACH) * STRIDE + x + REACH)
    }

    /// The cells in a signal of x, z pairs.
    pub fn from_pairs(pairs: &[f64]) -> impl Iterator<Item = Self> + Clone {
        pairs.chunks_exact(2).map(|pair| Self::at(pair[0] as i32, pair[1] as i32))
    }

    pub fn x(self) -> i32 {
        self.0 % STRIDE - REACH
    }

    pub fn z(self) -> i32 {
        self.0 / STRIDE - REACH
    }

    pub fn pair(self) -> [f64; 2] {
        [self.x().into(), self.z().into()]
    }

    pub fn offset(self, dx: i32, dz: i32) -> Self {
        Self(self.0 + dz * STRIDE + dx)
    }

    /// The Chebyshev distance.
    pub fn distance(self, other: Self) -> i32 {
        (self.x() - other.x()).abs().max((self.z() - other.z()).abs())
    }

    /// The distance to the nearest of `others`.
    pub fn clearance(self, others: impl IntoIterator<Item = Self>) -> i32 {
        others.into_iter().map(|other| self.distance(other)).min().unwrap_or(i32::MAX)
    }

    /// The cells within `radius`, row by row.
    pub fn square(self, radius: i32) -> impl Iterator<Item = Self> {
        (-radius..=radius).flat_map(move |dz| (-radius..=radius).map(move |dx| self.offset(dx, dz)))
    }

    /// Every cell of the world, row by row.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..SIDE).flat_map(|z| (0..SIDE).map(move |x| Self::at(x, z)))
    }
}

/// A value for each cell. It starts as zeros.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grid<T>(Vec<T>);

impl<T: Clone + Default> Default for Grid<T> {
    fn default() -> Self {
        Self(vec![T::default(); (STRIDE * STRIDE) as usize])
    }
}

impl<T: Copy> Grid<T> {
    pub fn fill(&mut self, value: T) {
        self.0.fill(value);
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.0.copy_from_slice(&other.0);
    }

    /// `len` cells eastwards from `first`.
    pub fn row(&self, first: Cell, len: usize) -> &[T] {
        &self.0[first.0 as usize..][..len]
    }

    pub fn row_mut(&mut self, first: Cell, len: usize) -> &mut [T] {
        &mut self.0[first.0 as usize..][..len]
    }
}

impl<T> Index<Cell> for Grid<T> {
    type Output = T;

    fn index(&self, cell: Cell) -> &T {
        &self.0[cell.0 as usize]
    }
}

impl<T> IndexMut<Cell> for Grid<T> {
    fn index_mut(&mut self, cell: Cell) -> &mut T {
        &mut self.0[cell.0 as usize]
    }
}

/// [`OBSTACLE`], [`CLEAN`] or [`DIRTY`] for each cell.
pub type Floor = Grid<u8>;

impl Floor {
    pub fn is_open(&self, cell: Cell) -> bool {
        self[cell] != OBSTACLE
    }

    pub fn open_cells(&self) -> impl Iterator<Item = Cell> {
        Cell::all().filter(|&cell| self.is_open(cell))
    }

    /// Where an action leads, unless it is blocked. A diagonal may cut one corner, but not two.
    #[inline]
    pub fn target(&self, from: Cell, action: usize) -> Option<Cell> {
        let (dx, dz) = MOVES[action];
        let to = from.offset(dx, dz);
        let passes = || self.is_open(from.offset(dx, 0)) || self.is_open(from.offset(0, dz));
        (self.is_open(to) && passes()).then_some(to)
    }

    /// Each action that is not blocked, and where it leads.
    #[inline]
    pub fn moves(&self, from: Cell) -> impl Iterator<Item = (usize, Cell)> + Clone {
        (0..MOVES.len()).filter_map(move |action| Some((action, self.target(from, action)?)))
    }
}
