//! Draws a flat from its map number: ten furnished rooms along a corridor, and four charger sites.

use std::ops::{Range, RangeInclusive};

use rlgrid_plugin_sdk::random::{self, RngExt, Stream};

use crate::grid::{Cell, DIRTY, Floor, OBSTACLE, SIDE};
use crate::routes::Distances;

pub const FLOOR_SHARE: RangeInclusive<f64> = 0.35..=0.48;
const ROOMS_PER_SIDE: usize = 5;
const WALL: i32 = 2;
/// Furniture leaves this much room around it, so that no passage is narrower than a door.
const PASSAGE: i32 = 3;
const CHARGER_SITES: usize = 4;

/// The floor, and the centres of its charger sites.
pub fn generate(number: u64) -> (Floor, Vec<Cell>) {
    let mut stream = random::stream(number, "floor plan", 0);
    loop {
        let upright = stream.random();
        let mut draft = Draft { floor: Floor::default(), stream: &mut stream, upright };
        if let Some(chargers) = draft.draw() {
            return (draft.floor, chargers);
        }
    }
}

/// A rectangle, measured along the corridor and across it.
#[derive(Clone)]
struct Area {
    along: Range<i32>,
    across: Range<i32>,
}

impl Area {
    fn grown(&self, by: i32) -> Self {
        let grow = |range: &Range<i32>| range.start - by..range.end + by;
        Self { along: grow(&self.along), across: grow(&self.across) }
    }
}

struct Draft<'a> {
    floor: Floor,
    stream: &'a mut Stream,
    /// Whether the corridor runs from north to south.
    upright: bool,
}

impl Draft<'_> {
    /// Draws a flat and returns its charger sites, or `None` if it does not meet the rules.
    fn draw(&mut self) -> Option<Vec<Cell>> {
        let (length, width) =
            (self.stream.random_range(100..=120), self.stream.random_range(6..=9));
        let (start, side) = ((SIDE - length) / 2, self.stream.random_range(54..=66));
        let corridor = Area { along: start..start + length, across: side..side + width };
        self.paint(&corridor, DIRTY);
        let mut rooms = self.wing(&corridor, true);
        rooms.extend(self.wing(&corridor, false));
        let sites: Vec<Cell> = rooms.iter().map(|room| self.furnish(room)).collect();

        let mut chargers = vec![sites[self.stream.random_range(0..sites.len())]];
        while chargers.len() < CHARGER_SITES {
            chargers.push(*sites.iter().max_by_key(|site| site.clearance(chargers.clone()))?);
        }
        let mut distances = Distances::default();
        distances.measure(&self.floor, [chargers[0]]);
        let share = self.floor.open_cells().count() as f64 / f64::from(SIDE * SIDE);
        let reached = |cell| distances.from(cell) != Distances::UNREACHABLE;
        (FLOOR_SHARE.contains(&share) && self.floor.open_cells().all(reached)).then_some(chargers)
    }

    /// Draws the rooms on one side, each with a door to the corridor and perhaps one to the last.
    fn wing(&mut self, corridor: &Area, before: bool) -> Vec<Area> {
        let Range { start, end } = corridor.along;
        let pitch = (end + WALL - start) / ROOMS_PER_SIDE as i32;
        let mut rooms: Vec<Area> = Vec::new();
        for number in 1..=ROOMS_PER_SIDE {
            let far_wall = match number {
                ROOMS_PER_SIDE => end,
                _ => start + number as i32 * pitch - WALL + self.stream.random_range(-3..=3),
            };
            let along = rooms.last().map_or(start, |last| last.along.end + WALL)..far_wall;
            let depth = self.stream.random_range(24..=44);
            let Range { start: near, end: far } = corridor.across;
            let (wall, across) = match before {
                true => (near - WALL..near, near - WALL - depth..near - WALL),
                false => (far..far + WALL, far + WALL..far + WALL + depth),
            };
            let room = Area { along, across };
            let door = Area { along: self.part_of(&room.along, 4..=6), across: wall };
            self.paint(&room, DIRTY);
            self.paint(&door, DIRTY);
            if let Some(last) = rooms.last().filter(|_| self.stream.random_bool(0.4)) {
                let shared =
                    last.across.start.max(room.across.start)..last.across.end.min(room.across.end);
                let across = self.part_of(&shared, 4..=6);
                self.paint(&Area { along: last.along.end..room.along.start, across }, DIRTY);
            }
            rooms.push(room);
        }
        rooms
    }

    /// Stands furniture in a room, and returns a charger site against one of its side walls.
    fn furnish(&mut self, room: &Area) -> Cell {
        let inside = room.grown(-PASSAGE);
        for _ in 0..6 {
            let along = self.part_of(&inside.along, 3..=7);
            let piece = Area { along, across: self.part_of(&inside.across, 3..=9) };
            if self.cells(&piece.grown(PASSAGE)).all(|cell| self.floor.is_open(cell)) {
                self.paint(&piece, OBSTACLE);
            }
        }
        let along = if self.stream.random() { room.along.start + 1 } else { room.along.end - 2 };
        cell(self.upright, along, self.stream.random_range(inside.across))
    }

    fn part_of(&mut self, whole: &Range<i32>, lengths: RangeInclusive<i32>) -> Range<i32> {
        let length = self.stream.random_range(lengths).min(whole.end - whole.start);
        let start = self.stream.random_range(whole.start..=whole.end - length);
        start..start + length
    }

    fn paint(&mut self, area: &Area, code: u8) {
        self.cells(area).for_each(|cell| self.floor[cell] = code);
    }

    fn cells(&self, area: &Area) -> impl Iterator<Item = Cell> + use<> {
        let (Area { along, across }, upright) = (area.clone(), self.upright);
        along.flat_map(move |along| across.clone().map(move |across| cell(upright, along, across)))
    }
}

fn cell(upright: bool, along: i32, across: i32) -> Cell {
    if upright { Cell::at(across, along) } else { Cell::at(along, across) }
}
