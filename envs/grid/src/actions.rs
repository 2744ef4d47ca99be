//! From an action to orders.

use std::ops::Range;

use rlgrid_core::{Action, Agent, Space};
use serde_json::json;

use crate::orders::Orders;
use crate::settings::{ActionMode, Control};
use crate::shifting::Shift;
use crate::system::System;

/// What one branch of an action decides.
pub(crate) enum Branch {
    /// The batch levels of these models.
    Batches(Range<usize>),
    /// A battery's real power (`part` 0) or its reactive power.
    Battery { at: usize, part: usize },
    /// Whether this site sends or takes replicas.
    Shift(usize),
}

impl Branch {
    fn choices(&self, system: &System) -> usize {
        match (self, system.settings.actions) {
            (Self::Batches(_), ActionMode::Delta) => 3,
            (Self::Batches(_), ActionMode::Coupled) => 2 * system.top_level() + 1,
            (Self::Batches(_), ActionMode::Absolute) => system.top_level() + 1,
            (&Self::Battery { at, .. }, _) => system.batteries[at].settings.levels,
            (Self::Shift(_), _) => Shift::ALL.len(),
        }
    }

    fn site(&self, system: &System) -> Option<usize> {
        match self {
            Self::Batches(models) => Some(system.models[models.start].site),
            &Self::Battery { at, .. } => system.batteries[at].site,
            &Self::Shift(site) => Some(site),
        }
    }
}

pub(crate) fn branches(system: &System) -> Vec<Branch> {
    let System { settings, sites, batteries, controlled, .. } = system;
    let mut branches: Vec<Branch> = match settings.actions {
        ActionMode::Coupled if settings.per_site => {
            sites.iter().map(|site| Branch::Batches(site.models.clone())).collect()
        }
        ActionMode::Coupled => vec![Branch::Batches(controlled.clone())],
        _ => controlled.clone().map(|model| Branch::Batches(model..model + 1)).collect(),
    };
    for at in (0..batteries.len()).filter(|&at| batteries[at].control == Control::Policy) {
        branches.extend([0, 1].map(|part| Branch::Battery { at, part }));
    }
    if settings.shifting.control == Control::Policy {
        let sharing = (0..sites.len()).filter(|&at| !sites[at].routes.is_empty());
        branches.extend(sharing.map(Branch::Shift));
    }
    branches
}

pub(crate) fn space(system: &System) -> Space {
    let choices: Vec<usize> = branches(system).iter().map(|b| b.choices(system)).collect();
    match (system.settings.actions, &choices[..]) {
        (ActionMode::Coupled, &[only]) if !system.settings.per_site => Space::Discrete(only),
        _ => Space::MultiDiscrete(choices),
    }
}

pub(crate) fn apply(system: &System, branches: &[Branch], action: Action, orders: &mut Orders) {
    for (index, branch) in branches.iter().enumerate() {
        let choice = action.branch(index);
        match branch {
            Branch::Batches(models) => {
                for level in &mut orders.levels[models.clone()] {
                    *level = moved(system, *level, choice);
                }
            }
            &Branch::Battery { at, part } => {
                orders.batteries[at][part] = system.batteries[at].power_at(part, choice);
            }
            &Branch::Shift(site) => orders.shifts[site] = Shift::ALL[choice],
        }
    }
}

/// A batch level after a choice. Levels stop at the ends.
fn moved(system: &System, level: usize, choice: usize) -> usize {
    let top = system.top_level();
    match system.settings.actions {
        ActionMode::Delta => (level + choice).saturating_sub(1).min(top),
        ActionMode::Coupled => (level + choice).saturating_sub(top).min(top),
        ActionMode::Absolute => choice,
    }
}

/// Writes the action that comes nearest to `wanted` from these `levels`, by the smallest move.
pub(crate) fn nearest(
    system: &System,
    branches: &[Branch],
    levels: &[usize],
    wanted: &Orders,
    action: &mut [f64],
) {
    for (slot, branch) in action.iter_mut().zip(branches) {
        let distance = |choice: usize| match branch {
            Branch::Batches(models) => {
                let off = |m: usize| moved(system, levels[m], choice).abs_diff(wanted.levels[m]);
                models.clone().map(|model| off(model).pow(2) as f64).sum()
            }
            &Branch::Battery { at, part } => {
                (system.batteries[at].power_at(part, choice) - wanted.batteries[at][part]).abs()
            }
            &Branch::Shift(site) => f64::from(Shift::ALL[choice] != wanted.shifts[site]),
        };
        // Where choices tie, the middle one moves least.
        let choices = branch.choices(system);
        let rank = |&choice: &usize| (distance(choice).to_bits(), choice.abs_diff(choices / 2));
        *slot = (0..choices).min_by_key(rank).unwrap_or(0) as f64;
    }
}

/// One agent for each site, if the settings ask for that.
pub(crate) fn agents(system: &System) -> Vec<Agent> {
    let branches = branches(system);
    let sites = system.sites.iter().enumerate().filter(|_| system.settings.per_site);
    sites
        .map(|(index, site)| {
            let config = json!({
                "env": { "per_site": false, "site": site.name },
                "obs": { "site": site.name },
            });
            let own = (0..branches.len()).filter(|&at| branches[at].site(system) == Some(index));
            Agent::new(&site.name, config, own.collect())
        })
        .collect()
}
