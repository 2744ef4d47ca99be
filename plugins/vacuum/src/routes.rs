//! Shortest routes, for the scripted baseline on the true floor and the navigator on its memory.

use serde::{Deserialize, Serialize};

use crate::grid::{Cell, DIRTY, Floor, Grid, SIDE};

const MAX_CELLS: usize = (SIDE * SIDE) as usize;

/// The number of moves from each cell to the nearest of some goals.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Distances {
    moves: Grid<u16>,
    #[serde(skip)]
    queue: Vec<Cell>,
}

impl Distances {
    pub const UNREACHABLE: i32 = u16::MAX as i32;

    pub fn measure(&mut self, floor: &Floor, goals: impl IntoIterator<Item = Cell>) {
        let Self { moves, queue } = self;
        moves.fill(u16::MAX);
        queue.clear();
        queue.reserve(MAX_CELLS);
        queue.extend(goals);
        queue.iter().for_each(|&goal| moves[goal] = 0);
        let mut next = 0;
        while let Some(&cell) = queue.get(next) {
            let further = moves[cell] + 1;
            for (_, neighbour) in floor.moves(cell) {
                if moves[neighbour] == u16::MAX {
                    moves[neighbour] = further;
                    queue.push(neighbour);
                }
            }
            next += 1;
        }
    }

    pub fn from(&self, cell: Cell) -> i32 {
        self.moves[cell].into()
    }

    /// Whether the first `length` moves of a shortest route are still open on `floor`, which may
    /// have gained obstacles since it was measured.
    pub fn route_is_open(&self, floor: &Floor, start: Cell, length: i32) -> bool {
        let nearer = |cell, _| {
            floor.moves(cell).map(|(_, to)| to).find(|&to| self.from(to) < self.from(cell))
        };
        (0..length.min(self.from(start))).try_fold(start, nearer).is_some()
    }
}

/// The way to the nearest dirt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lead {
    pub moves: u16,
    /// A bit for each action that begins a shortest route.
    actions: u8,
}

impl Lead {
    const NONE: Self = Self { moves: u16::MAX, actions: 0 };

    pub fn begins_with(self, action: usize) -> bool {
        self.actions >> action & 1 == 1
    }
}

impl Default for Lead {
    fn default() -> Self {
        Self::NONE
    }
}

/// Scratch space for finding the nearest dirt, which is usually a move or two away.
#[derive(Default)]
pub struct DirtSearch {
    leads: Grid<Lead>,
    queue: Vec<Cell>,
}

impl DirtSearch {
    pub fn nearest(&mut self, floor: &Floor, start: Cell) -> Lead {
        let Self { leads, queue } = self;
        queue.drain(..).for_each(|cell| leads[cell] = Lead::NONE);
        queue.reserve(MAX_CELLS);
        queue.push(start);
        leads[start].moves = 0;
        let (mut best, mut next) = (Lead::NONE, 0);
        while let Some(&cell) = queue.get(next).filter(|&&cell| leads[cell].moves < best.moves) {
            let Lead { moves, actions } = leads[cell];
            for (action, neighbour) in floor.moves(cell) {
                let lead = &mut leads[neighbour];
                if *lead == Lead::NONE {
                    lead.moves = moves + 1;
                    queue.push(neighbour);
                }
                if lead.moves == moves + 1 {
                    lead.actions |= if moves == 0 { 1 << action } else { actions };
                    if floor[neighbour] == DIRTY {
                        best = Lead { moves: lead.moves, actions: best.actions | lead.actions };
                    }
                }
            }
            next += 1;
        }
        best
    }
}
