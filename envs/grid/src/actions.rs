//! From an action to batch levels.

use std::ops::Range;

use rlgrid_core::{Action, Agent, Space};
use serde_json::json;

use crate::settings::ActionMode;
use crate::system::System;

/// The models that each action branch moves.
pub(crate) fn branches(system: &System) -> Vec<Range<usize>> {
    match system.settings.actions {
        ActionMode::Coupled if system.settings.per_site => {
            system.sites.iter().map(|site| site.models.clone()).collect()
        }
        ActionMode::Coupled => vec![system.controlled.clone()],
        _ => system.controlled.clone().map(|model| model..model + 1).collect(),
    }
}

pub(crate) fn space(system: &System) -> Space {
    let (count, top) = (branches(system).len(), system.top_level());
    match system.settings.actions {
        ActionMode::Coupled if !system.settings.per_site => Space::Discrete(2 * top + 1),
        ActionMode::Coupled => Space::MultiDiscrete(vec![2 * top + 1; count]),
        ActionMode::Delta => Space::MultiDiscrete(vec![3; count]),
        ActionMode::Absolute => Space::MultiDiscrete(vec![top + 1; count]),
    }
}

/// Moves the levels, which stop at the ends.
pub(crate) fn apply(
    system: &System,
    branches: &[Range<usize>],
    action: Action,
    levels: &mut [usize],
) {
    for (branch, models) in branches.iter().enumerate() {
        let choice = action.branch(branch);
        levels[models.clone()].iter_mut().for_each(|level| *level = moved(system, *level, choice));
    }
}

fn moved(system: &System, level: usize, choice: usize) -> usize {
    let top = system.top_level();
    match system.settings.actions {
        ActionMode::Delta => (level + choice).saturating_sub(1).min(top),
        ActionMode::Coupled => (level + choice).saturating_sub(top).min(top),
        ActionMode::Absolute => choice,
    }
}

/// Writes the action that takes the levels nearest to `wanted`, by the smallest move that does.
pub(crate) fn nearest(
    system: &System,
    branches: &[Range<usize>],
    [levels, wanted]: [&[usize]; 2],
    action: &mut [f64],
) {
    let top = system.top_level();
    let (choices, hold) = match system.settings.actions {
        ActionMode::Delta => (3, 1),
        ActionMode::Coupled => (2 * top + 1, top),
        ActionMode::Absolute => (top + 1, 0),
    };
    for (slot, models) in action.iter_mut().zip(branches) {
        let distance = |&choice: &usize| {
            let off = |m: usize| moved(system, levels[m], choice).abs_diff(wanted[m]).pow(2);
            (models.clone().map(off).sum::<usize>(), choice.abs_diff(hold))
        };
        *slot = (0..choices).min_by_key(distance).unwrap_or(hold) as f64;
    }
}

/// One agent for each site, if the settings ask for that.
pub(crate) fn agents(system: &System) -> Vec<Agent> {
    let branches = branches(system);
    let sites = system.sites.iter().filter(|_| system.settings.per_site);
    sites
        .map(|site| {
            let config = json!({
                "env": { "per_site": false, "site": site.name },
                "obs": { "site": site.name },
            });
            let own = (0..branches.len()).filter(|&at| site.models.contains(&branches[at].start));
            Agent::new(&site.name, config, own.collect())
        })
        .collect()
}
