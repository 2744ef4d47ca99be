//! A map: its floor, and the places where chargers stand and robots start.

use std::path::{Path, PathBuf};

use rlgrid_plugin_sdk::random::{self, RngExt};
use rlgrid_plugin_sdk::{Error, Result, require};
use rlgrid_tables::Text;

use crate::floor_plan;
use crate::grid::{Cell, DIRTY, Floor, REACH, SIDE};
use crate::routes::Distances;

const FILE_LIMIT_MIB: u64 = 1;
const MAX_ROBOTS: usize = 4;
/// The player starts further than this from every other robot.
const START_CLEARANCE: i32 = 5;

pub struct Map {
    pub name: String,
    /// Unless it is generated.
    pub file: Option<PathBuf>,
    /// All of it dirty.
    pub floor: Floor,
    pub floor_cells: Vec<Cell>,
    /// Centres of 3x3 chargers.
    pub charger_sites: Vec<Cell>,
    /// So far apart that the squares in which the robots roam do not overlap.
    pub robot_sites: Vec<Cell>,
}

impl Map {
    pub fn generated(number: u64) -> Self {
        let (floor, charger_sites) = floor_plan::generate(number);
        Self::new(format!("map {number}"), floor, charger_sites)
    }

    pub fn read(path: &Path) -> Result<Self> {
        let map = Self::parse(&Text::read_at_most(path, FILE_LIMIT_MIB)?)?;
        Ok(Self { file: Some(path.to_owned()), ..map })
    }

    /// Reads rows of `#` for an obstacle, `.` for floor and `C` for a charger's centre.
    pub fn parse(text: &Text) -> Result<Self> {
        let (mut floor, mut chargers) = (Floor::default(), Vec::new());
        let all = text.lines().map(|(line, row)| (line, row.trim()));
        let rows: Vec<(usize, &str)> = all.filter(|(_, row)| !row.is_empty()).collect();
        let width = rows.first().map_or(0, |(_, row)| row.chars().count());
        for (z, &(line, row)) in (0..).zip(&rows) {
            for (x, mark) in (0..).zip(row.chars()) {
                if x >= SIDE || z >= SIDE {
                    return Err(text.error(line, format!("a map is at most {SIDE}x{SIDE} cells")));
                }
                match mark {
                    '#' => continue,
                    '.' => {}
                    'C' | 'c' => chargers.push(Cell::at(x, z)),
                    _ => {
                        let marks = "`#` (obstacle), `.` (floor) or `C` (a charger's centre)";
                        return Err(
                            text.error(line, format!("cell {} is {mark:?}, not {marks}", x + 1))
                        );
                    }
                }
                floor[Cell::at(x, z)] = DIRTY;
            }
            let length = row.chars().count();
            if length != width {
                let message = format!("the row has {length} cells, but the first has {width}");
                return Err(text.error(line, message));
            }
        }
        let refuse = |cell: Cell, problem: &str| -> Result<Self> {
            Err(text.error(rows[cell.z() as usize].0, format!("cell {} {problem}", cell.x() + 1)))
        };
        if let Some(&cramped) = chargers.iter().find(|c| !c.square(1).all(|c| floor.is_open(c))) {
            return refuse(cramped, "is a charger's centre, so all eight around it must be floor");
        }
        require!(!chargers.is_empty(), "{} has no charger; mark its centre with `C`", text.name());
        let mut distances = Distances::default();
        distances.measure(&floor, [chargers[0]]);
        let cut_off = floor.open_cells().find(|&c| distances.from(c) == Distances::UNREACHABLE);
        match cut_off {
            Some(cell) => refuse(cell, "is floor that cannot be reached from the first charger"),
            None => Ok(Self::new(text.name().to_owned(), floor, chargers)),
        }
    }

    fn new(name: String, floor: Floor, charger_sites: Vec<Cell>) -> Self {
        let floor_cells: Vec<Cell> = floor.open_cells().collect();
        let robot_sites = spread_robots(&floor_cells);
        Self { name, file: None, floor, robot_sites, floor_cells, charger_sites }
    }

    /// Checks that every episode can be set up with this many of each.
    pub fn check_room(&self, chargers: usize, robots: usize) -> Result<()> {
        let Self { name, charger_sites, robot_sites, .. } = self;
        for (key, wanted, room) in [
            ("charger_count", chargers, charger_sites.len()),
            ("robot_count", robots, robot_sites.len()),
        ] {
            require!(wanted <= room, "`env.{key}` is {wanted}, but {name} has room for {room}");
        }
        let start = self.floor_cells.iter().find(|&&c| may_start(c, charger_sites, robot_sites));
        let cramped = || format!("{name} leaves the player nowhere clear of chargers and robots");
        start.map(drop).ok_or_else(|| Error::input(cramped()))
    }
}

pub fn may_start(cell: Cell, chargers: &[Cell], robots: &[Cell]) -> bool {
    cell.clearance(chargers.iter().copied()) > 1
        && cell.clearance(robots.iter().copied()) > START_CLEARANCE
}

/// Scatters as many sites as it can, up to [`MAX_ROBOTS`]; a tight map takes several tries.
fn spread_robots(floor_cells: &[Cell]) -> Vec<Cell> {
    let mut stream = random::stream(floor_cells.len() as u64, "robot sites", 0);
    let mut best = Vec::new();
    for _ in 0..200 {
        let (mut free, mut sites) = (floor_cells.to_vec(), Vec::new());
        while sites.len() < MAX_ROBOTS && !free.is_empty() {
            let site = free[stream.random_range(0..free.len())];
            free.retain(|cell| cell.distance(site) > 2 * REACH);
            sites.push(site);
        }
        if sites.len() == MAX_ROBOTS {
            return sites;
        }
        best = std::cmp::max_by_key(sites, best, Vec::len);
    }
    best
}
