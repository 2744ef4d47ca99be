//! What an action or a baseline does to the nodes.

use rlgrid_core::{Action, Baseline, Error, Result, Space};

use crate::ledger::Ledger;
use crate::scenario::Scenarios;
use crate::settings::{Actions, Settings};
use crate::simulator::Cluster;
use crate::{DAY, cheapest};

const ALL: u32 = u32::MAX;
/// The age at which `sized` stops waiting for a cheap hour.
const PATIENCE_HOURS: u32 = 24;

const BASELINES: [(&str, &str); 3] = [
    ("always-on", "Every node is on, and every job starts as soon as it fits"),
    ("idle-off", "The same schedule, with idle nodes off"),
    ("sized", "Powers enough nodes for the queue in the cheaper half of the day or after 24 hours"),
];

pub(crate) fn baselines(settings: &Settings) -> Vec<Baseline> {
    let fixed = BASELINES.map(|(name, description)| Baseline::new(name, description).teaching());
    fixed.into_iter().chain([settings.cheapest_hours.baseline()]).collect()
}

pub(crate) fn space(settings: &Settings) -> Space {
    match settings.actions {
        Actions::Share => Space::Discrete(settings.shares.len()),
        Actions::Nodes => Space::MultiDiscrete(vec![3, settings.nodes() as usize, 2]),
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

    /// The action that comes nearest to this command.
    pub fn write_action(self, cluster: &Cluster, scenarios: &Scenarios, action: &mut [f64]) {
        let settings = &scenarios.settings;
        if settings.actions == Actions::Share {
            let wanted = match self {
                Self::Serve { share, .. } => share,
                Self::Switch { off, .. } => f64::from(off == 0),
            };
            let distance = |at: &usize| (settings.shares[*at] - wanted).abs();
            let nearest =
                (0..settings.shares.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)));
            action[0] = nearest.unwrap_or_default() as f64;
            return;
        }
        let (off, on, refill) = match self {
            Self::Switch { off, on, refill } => (off, on, refill),
            Self::Serve { share, refill } => {
                // The hour's arrivals are not known yet, and are taken to be typical.
                let arriving = scenarios.typical_load.cores / f64::from(settings.cores_per_node());
                let wanted =
                    (share * (f64::from(cluster.nodes_for_pending()) + arriving)).ceil() as u32;
                let idle = if wanted == 0 { ALL } else { cluster.nodes.idle() };
                (idle.saturating_sub(wanted), wanted.saturating_sub(idle), refill)
            }
        };
        let kind = if off > 0 { 0 } else { 1 + u32::from(on > 0) };
        let count = off.max(on).clamp(1, settings.nodes());
        action.copy_from_slice(&[kind, count - 1, refill.into()].map(f64::from));
    }

    /// `row` is that of the price that was billed last.
    pub fn of_baseline(
        name: &str,
        cluster: &Cluster,
        so_far: &Ledger,
        scenarios: &Scenarios,
        row: usize,
    ) -> Result<Self> {
        let (window, settings) = (scenarios.prices.window(row), &scenarios.settings);
        match name {
            // The shadow cluster does not refill, and these two must match it.
            "always-on" => Ok(Self::Switch { off: 0, on: ALL, refill: false }),
            "idle-off" => Ok(Self::Serve { share: 1.0, refill: false }),
            "sized" => Ok(Self::sized(cluster, window)),
            cheapest::NAME => {
                let runs = settings.cheapest_hours.runs(cluster, window, so_far, scenarios);
                Ok(Self::Serve { share: runs.into(), refill: true })
            }
            _ => Err(Error::unknown(
                "baseline",
                name,
                baselines(settings).into_iter().map(|b| b.name),
            )),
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
