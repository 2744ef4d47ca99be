//! The rules.

use rlgrid_plugin_sdk::Episode;
use rlgrid_plugin_sdk::random::{self, RngExt, Stream};
use serde::{Deserialize, Serialize};

use crate::grid::{CLEAN, Cell, DIRTY, Floor, REACH};
use crate::map::{Map, may_start};
use crate::settings::Settings;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Collision,
    FlatBattery,
    TimeUp,
}

/// One episode.
#[derive(Clone, Serialize, Deserialize)]
pub struct Game {
    pub floor: Floor,
    pub player: Cell,
    /// Their centres.
    pub chargers: Vec<Cell>,
    pub robots: Vec<Cell>,
    pub robot_starts: Vec<Cell>,
    pub battery: i32,
    pub battery_max: i32,
    pub step: i32,
    pub max_step: i32,
    pub score: i32,
    pub total_dirt: i32,
    pub charges: i32,
    /// Whether the last step cleaned a cell.
    pub cleaned: bool,
    pub ending: Option<Ending>,
    /// Every cell that the player has stood on, in order.
    pub trail: Vec<Cell>,
    robot_moves: Stream,
}

impl Game {
    /// An empty world with these rules, ready to [`start`](Self::start).
    pub fn new(settings: &Settings) -> Self {
        Self {
            floor: Floor::default(),
            player: Cell::at(0, 0),
            chargers: vec![Cell::at(0, 0); settings.charger_count as usize],
            robots: vec![Cell::at(0, 0); settings.robot_count as usize],
            robot_starts: vec![Cell::at(0, 0); settings.robot_count as usize],
            battery: 0,
            battery_max: settings.battery_max as i32,
            step: 0,
            max_step: settings.max_step as i32,
            score: 0,
            total_dirt: 0,
            charges: 0,
            cleaned: false,
            ending: None,
            trail: Vec::with_capacity(settings.max_step as usize + 1),
            robot_moves: random::stream(0, "", 0),
        }
    }

    /// Sets up an episode on a map that has passed [`Map::check_room`].
    pub fn start(&mut self, map: &Map, episode: &Episode) {
        let mut stream = episode.stream("placement");
        choose(&mut self.chargers, &map.charger_sites, &mut stream);
        choose(&mut self.robot_starts, &map.robot_sites, &mut stream);
        self.robots.copy_from_slice(&self.robot_starts);
        self.player = loop {
            let cell = map.floor_cells[stream.random_range(0..map.floor_cells.len())];
            if may_start(cell, &self.chargers, &self.robots) {
                break cell;
            }
        };
        self.floor.copy_from(&map.floor);
        self.robots.iter().chain([&self.player]).for_each(|&cell| self.floor[cell] = CLEAN);
        self.total_dirt = (map.floor_cells.len() - self.robots.len() - 1) as i32;
        (self.battery, self.step, self.score, self.charges) = (self.battery_max, 0, 0, 0);
        (self.cleaned, self.ending) = (false, None);
        self.trail.clear();
        self.trail.push(self.player);
        self.robot_moves = episode.stream("robots");
    }

    pub fn advance(&mut self, action: usize) {
        let was_charging = self.is_charging();
        self.player = self.floor.target(self.player, action).unwrap_or(self.player);
        self.trail.push(self.player);
        self.battery -= 1;
        self.step += 1;

        self.cleaned = self.floor[self.player] == DIRTY;
        self.floor[self.player] = CLEAN;
        self.score += i32::from(self.cleaned);

        if self.is_charging() {
            self.battery = self.battery_max;
            self.charges += i32::from(!was_charging);
        }

        let drove_into_robot = self.touches_robot();
        self.move_robots();
        self.ending = if drove_into_robot || self.touches_robot() {
            Some(Ending::Collision)
        } else if self.battery <= 0 {
            Some(Ending::FlatBattery)
        } else {
            (self.step >= self.max_step).then_some(Ending::TimeUp)
        };
    }

    /// Whether the episode outlasts the battery.
    pub fn needs_charge(&self) -> bool {
        self.battery <= self.max_step - self.step
    }

    fn is_charging(&self) -> bool {
        self.player.clearance(self.chargers.iter().copied()) <= 1
    }

    fn touches_robot(&self) -> bool {
        self.player.clearance(self.robots.iter().copied()) <= 1
    }

    fn move_robots(&mut self) {
        for (robot, &start) in self.robots.iter_mut().zip(&self.robot_starts) {
            let (mut options, mut count) = ([*robot; 8], 0);
            for (_, to) in self.floor.moves(*robot).filter(|(_, to)| to.distance(start) <= REACH) {
                options[count] = to;
                count += 1;
            }
            *robot = options[self.robot_moves.random_range(0..count.max(1))];
            self.floor[*robot] = CLEAN;
        }
    }
}

/// Fills `chosen` with a uniformly drawn subset of `sites`.
fn choose(chosen: &mut [Cell], sites: &[Cell], stream: &mut Stream) {
    let mut filled = 0;
    for (seen, &site) in sites.iter().enumerate() {
        if stream.random_range(0..sites.len() - seen) < chosen.len() - filled {
            chosen[filled] = site;
            filled += 1;
        }
    }
}
