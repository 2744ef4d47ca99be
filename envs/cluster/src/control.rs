//! What an action or a baseline does to the nodes.

use rlgrid_core::{Action, Baseline, Error, Result, Space};

use crate::DAY;
use crate::settings::{Actions, Settings};
use crate::simulator::Cluster;

const ALL: u32 = u32::MAX;
/// The age at which `sized` stops waiting for a cheap hour.
const PATIENCE_HOURS: u32 = 24;

const BASELINES: [(&str, &str); 3] = [
    ("always-on", "Every node is on, and every job starts as soon as it fits"),
    ("idle-off", "The same schedule, with idle nodes off"),
    ("sized", "Powers enough nodes for the queue in the cheaper half of the day or after 24 hours"),
];

pub(crate) fn baselines() -> Vec<Baseline> {
    BASELINES.iter().map(|(name, description)| Baseline::new(*name, *description)).collect()
}

pub(crate) fn space(settings: &Settings) -> Space {
    match settings.actions {
        Actions::Share => Space::Discrete(settings.shares.len()),
        Actions::Nodes => Space::MultiDiscrete(vec![3, settings.nodes as usize, 2]),
    }
}

/// A decision. It is made before an hour's jobs arrive, and carried out after.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Command {
    /// Turns off so many idle nodes, or turns on so many.
    Switch { off: u32, on: u32, refill: bool },
    /// Powers nodes for a share of the waiting work, and leaves none idle.
    Serve { share: f64, refill: bool },
}

impl Command {
    pub fn of_action(action: Action, settings: &Settings) -> Self {
        if settings.actions == Actions::Share {
            return Self::Serve { share: settings.shares[action.index()], refill: true };
        }
        let count = |kind| if action.branch(0) == kind { action.branch(1) as u32 + 1 } else { 0 };
        Self::Switch { off: count(0), on: count(2), refill: action.branch(2) == 1 }
    }

    /// `window` starts with the price that was billed last.
    pub fn of_baseline(name: &str, cluster: &Cluster, window: &[f64]) -> Result<Self> {
        match name {
            // The shadow cluster does not refill, and these two must match it.
            "always-on" => Ok(Self::Switch { off: 0, on: ALL, refill: false }),
            "idle-off" => Ok(Self::Serve { share: 1.0, refill: false }),
            "sized" => Ok(Self::sized(cluster, window)),
            _ => Err(Error::unknown("baseline", name, BASELINES.map(|(name, _)| name))),
        }
    }

    fn sized(cluster: &Cluster, window: &[f64]) -> Self {
        let at_most_median = window.iter().filter(|&&price| price < window[1]).count() < DAY / 2;
        let due = at_most_median || cluster.queue.oldest_age() >= PATIENCE_HOURS;
        if cluster.queue.queued.jobs > 0 && due {
            let on = cluster.nodes_for_queue().saturating_sub(cluster.nodes.idle());
            Self::Switch { off: 0, on, refill: true }
        } else {
            Self::Switch { off: ALL, on: 0, refill: true }
        }
    }

    /// Switches the nodes and dispatches.
    pub fn apply(self, cluster: &mut Cluster) {
        match self {
            Self::Switch { off, on, refill } => {
                cluster.nodes.turn_off(off);
                cluster.nodes.turn_on(on);
                cluster.dispatch(refill);
            }
            Self::Serve { share, refill } => {
                let part = (share * f64::from(cluster.nodes_for_pending())).ceil() as u32;
                cluster.nodes.turn_off(ALL);
                // Jobs seldom pack tightly, so serving them all takes more than the least.
                cluster.nodes.turn_on(if share < 1.0 { part } else { ALL });
                cluster.dispatch(refill);
                cluster.nodes.turn_off(ALL);
            }
        }
    }
}
