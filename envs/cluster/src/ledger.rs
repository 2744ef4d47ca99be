//! The accounts of an episode and of its months and fortnights.

use serde::{Deserialize, Serialize};

use crate::prices::Prices;
use crate::scenario::Cursor;
use crate::settings::Settings;
use crate::simulator::{Cluster, Job};
use crate::{DAY, WEEK};

pub(crate) const MONTH: &str = "month";
pub(crate) const FORTNIGHT: &str = "fortnight";

/// Totals over some hours.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Ledger {
    pub hours: f64,
    pub hours_seen: f64,
    pub submitted: f64,
    pub submitted_core_hours: f64,
    pub policy: Service,
    pub shadow: Service,
    pub bill: Bill,
    pub always_on: Bill,
    pub idle_off: Bill,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Bill {
    pub cost: f64,
    pub mwh: f64,
}

/// What one cluster did for its jobs.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Service {
    /// Jobs that were waiting or running before the first hour.
    pub inherited: f64,
    pub launched: f64,
    pub completed: f64,
    pub lost: f64,
    pub rejected: f64,
    pub wait_hours: f64,
    pub core_hours: f64,
    pub node_hours: f64,
    pub max_queue: f64,
    /// After the last hour.
    pub pending: f64,
    pub overdue: f64,
}

impl Service {
    fn of_hour(cluster: &Cluster, arrivals: usize) -> Self {
        let Cluster { events, queue, nodes, running, .. } = cluster;
        let accounted = queue.pending() + running.jobs + events.completed + events.lost;
        Self {
            inherited: f64::from(accounted) - arrivals as f64,
            launched: events.launched.into(),
            completed: events.completed.into(),
            lost: events.lost.into(),
            rejected: events.rejected.into(),
            wait_hours: events.wait_hours as f64,
            core_hours: nodes.busy_cores as f64,
            node_hours: nodes.used.into(),
            max_queue: queue.queued.jobs.into(),
            pending: queue.pending().into(),
            overdue: queue.older_than(DAY).into(),
        }
    }

    fn extend(&mut self, later: &Self) {
        self.launched += later.launched;
        self.completed += later.completed;
        self.lost += later.lost;
        self.rejected += later.rejected;
        self.wait_hours += later.wait_hours;
        self.core_hours += later.core_hours;
        self.node_hours += later.node_hours;
        self.max_queue = self.max_queue.max(later.max_queue);
        (self.pending, self.overdue) = (later.pending, later.overdue);
    }
}

impl Ledger {
    /// The hour that the policy's cluster and the shadow have just run.
    pub fn of_hour(
        clusters: [&Cluster; 2],
        arrivals: &[Job],
        price: f64,
        settings: &Settings,
    ) -> Self {
        let [policy, shadow] = clusters;
        let bill = |on: u32, cluster: &Cluster| {
            let mwh = settings.energy_mwh(on.into(), cluster.nodes.busy_cores as f64);
            Bill { cost: mwh * price, mwh }
        };
        Self {
            hours: 1.0,
            hours_seen: 0.0,
            submitted: arrivals.len() as f64,
            submitted_core_hours: arrivals
                .iter()
                .map(|job| u128::from(job.core_hours()))
                .sum::<u128>() as f64,
            policy: Service::of_hour(policy, arrivals.len()),
            shadow: Service::of_hour(shadow, arrivals.len()),
            bill: bill(policy.nodes.on, policy),
            always_on: bill(settings.nodes(), shadow),
            idle_off: bill(shadow.nodes.used, shadow),
        }
    }

    fn extend(&mut self, later: &Self) {
        if self.hours == 0.0 {
            *self = *later;
            return;
        }
        self.hours += later.hours;
        self.hours_seen += later.hours_seen;
        self.submitted += later.submitted;
        self.submitted_core_hours += later.submitted_core_hours;
        self.policy.extend(&later.policy);
        self.shadow.extend(&later.shadow);
        for (bill, later) in [
            (&mut self.bill, later.bill),
            (&mut self.always_on, later.always_on),
            (&mut self.idle_off, later.idle_off),
        ] {
            bill.cost += later.cost;
            bill.mwh += later.mwh;
        }
    }
}

/// An episode cut into periods.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Division {
    pub periods: Vec<Stretch>,
    current: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Stretch {
    pub label: String,
    pub ledger: Ledger,
    /// The hour of the episode with which it starts, counted from 0.
    start: usize,
}

impl Division {
    /// Cuts an episode at each hour that `is_start`, unless that leaves less than a week on either
    /// side. `label` gets a period's number and first hour.
    fn new(
        hours: usize,
        is_start: impl Fn(usize) -> bool,
        label: impl Fn(usize, usize) -> String,
    ) -> Self {
        let mut starts = vec![0];
        for hour in (WEEK..(hours + 1).saturating_sub(WEEK)).filter(|&hour| is_start(hour)) {
            starts.extend(starts.last().is_some_and(|last| hour - last >= WEEK).then_some(hour));
        }
        let stretch =
            |(nth, start)| Stretch { label: label(nth, start), ledger: Ledger::default(), start };
        Self { periods: starts.into_iter().enumerate().map(stretch).collect(), current: 0 }
    }

    fn enter(&mut self, hour_of_episode: usize, hour: &Ledger) {
        if self.periods.get(self.current + 1).is_some_and(|next| next.start == hour_of_episode) {
            self.current += 1;
        }
        if let Some(period) = self.periods.get_mut(self.current) {
            period.ledger.extend(hour);
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Books {
    pub scenario: Option<String>,
    pub total: Ledger,
    pub months: Division,
    pub fortnights: Division,
}

impl Books {
    /// Books that also keep each month and fortnight of the episode at `cursor`.
    pub fn itemised(prices: &Prices, cursor: &Cursor) -> Self {
        let hours = cursor.hours;
        let row = |hour: usize| (cursor.row + 1 + hour) % prices.len();
        let month = |hour: usize| prices.time(row(hour)).month();
        let month_label = |nth: usize, start: usize| match prices.is_dated() {
            // A few days of the month before may have joined this one.
            true => prices.date(row((start + WEEK).min(hours) - 1)).chars().take(7).collect(),
            false => format!("month {}", nth + 1),
        };
        let fortnight_label = |nth: usize, start: usize| match prices.is_dated() {
            true => prices.date(row(start)),
            false => format!("week {}", 2 * nth + 1),
        };
        Self {
            scenario: Some(prices.describe(row(0), hours)),
            total: Ledger::default(),
            months: Division::new(hours, |hour| month(hour) != month(hour - 1), month_label),
            fortnights: Division::new(hours, |hour| hour % (2 * WEEK) == 0, fortnight_label),
        }
    }

    pub fn enter(&mut self, hour: &Ledger) {
        let hour_of_episode = self.total.hours as usize;
        self.total.extend(hour);
        self.months.enter(hour_of_episode, hour);
        self.fortnights.enter(hour_of_episode, hour);
    }
}
