//! The controllers that a policy is compared with. Each reads the last tick and gives orders.

mod droop;
mod ofo;
mod search;
mod tuning;

use rlgrid_core::{Baseline, Error, Result};
use serde::{Deserialize, Serialize};

use crate::orders::Orders;
use crate::settings::{Control, GridSettings, OfoSettings};
use crate::simulator::Simulator;
use crate::system::System;
use ofo::Ofo;
use search::Search;

const BASELINES: [(&str, &str); 8] = [
    ("none", "No control: the initial batch sizes throughout"),
    ("rules", "The initial batch sizes, with batteries and load shifting under their rules"),
    ("min-batch", "The smallest batch size for every model"),
    ("max-batch", "The largest batch size for every model"),
    ("droop", "Moves batch sizes in proportion to the worst violation"),
    ("ofo", "Online feedback optimisation, with OpenG2G's settings"),
    ("ofo-tuned", "Online feedback optimisation, with settings tuned on validation episodes"),
    ("search", "A greedy search over batch sizes, on a linear model of the feeder"),
];

pub(crate) fn declarations(settings: &GridSettings) -> Result<Vec<Baseline>> {
    let declare = |&(name, description): &(&str, &str)| {
        let baseline = Baseline::new(name, description).teaching();
        match name {
            "droop" | "ofo" => Ok(baseline.reading(name)),
            "ofo-tuned" => tuning::declare(baseline, "ofo_tuned", tuning::OFO, settings),
            "search" => tuning::declare(baseline, "search", tuning::SEARCH, settings),
            _ => Ok(baseline),
        }
    };
    let applies = |entry: &&(&str, &str)| entry.0 != "rules" || settings.policy_drives_devices();
    BASELINES.iter().filter(applies).map(declare).collect()
}

/// A baseline, with what it remembers during an episode.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Controller {
    Hold,
    Rules,
    Level(usize),
    /// Holds each model's continuous log2(batch).
    Droop(Vec<f64>),
    Ofo(Box<Ofo>),
    Search(Box<Search>),
}

impl Controller {
    pub fn named(name: &str, simulator: &Simulator) -> Result<Self> {
        let system = &*simulator.system;
        Ok(match name {
            "none" => Self::Hold,
            "rules" => Self::Rules,
            "min-batch" => Self::Level(0),
            "max-batch" => Self::Level(system.top_level()),
            "droop" => Self::Droop(log2_batches(simulator)),
            "ofo" => Self::ofo(simulator, system.settings.ofo),
            "ofo-tuned" => Self::ofo(simulator, system.settings.ofo_tuned),
            "search" => Self::Search(Box::new(Search::new(system))),
            _ => return Err(Error::unknown("baseline", name, BASELINES.map(|entry| entry.0))),
        })
    }

    pub fn ofo(simulator: &Simulator, settings: OfoSettings) -> Self {
        Self::Ofo(Box::new(Ofo::new(&simulator.system, settings, log2_batches(simulator))))
    }

    /// Changes `orders`, which start by holding everything. The rules drive the policy's devices.
    pub fn decide(&mut self, simulator: &Simulator, orders: &mut Orders) {
        let (system, levels) = (&*simulator.system, &mut orders.levels);
        match self {
            Self::Hold => return,
            Self::Rules => {}
            Self::Level(level) => levels[system.controlled.clone()].fill(*level),
            Self::Droop(targets) => {
                droop::update(targets, system, &simulator.state);
                follow(targets, system, levels);
            }
            Self::Ofo(ofo) => follow(ofo.update(simulator), system, levels),
            Self::Search(search) => search.decide(simulator, levels),
        }
        orders.follow_rules(simulator, Control::Policy);
    }
}

fn log2_batches(simulator: &Simulator) -> Vec<f64> {
    simulator.state.levels.iter().map(|&level| simulator.system.log2_batches[level]).collect()
}

/// Keeps each continuous log2(batch) within range, and picks the level nearest to it.
fn follow(targets: &mut [f64], system: &System, levels: &mut [usize]) {
    for model in system.controlled.clone() {
        targets[model] =
            targets[model].clamp(system.log2_batches[0], system.log2_batches[system.top_level()]);
        levels[model] = nearest_level(&system.settings.batch_levels, targets[model].exp2());
    }
}

/// The level nearest to `batch` in linear distance; a tie goes down.
fn nearest_level(levels: &[u32], batch: f64) -> usize {
    levels
        .windows(2)
        .take_while(|pair| 2.0 * batch > f64::from(pair[0]) + f64::from(pair[1]))
        .count()
}
