//! What the env publishes.

use std::sync::Arc;

use rlgrid_core::{Publisher, SignalInfo};

use crate::DAY;
use crate::env::State;
use crate::ledger::Ledger;
use crate::prices::mean;
use crate::scenario::Scenarios;
use crate::simulator::Cluster;

/// What the signals are read from.
struct View<'a> {
    scenarios: &'a Scenarios,
    policy: &'a Cluster,
    shadow: &'a Cluster,
    hour: &'a Ledger,
    row: usize,
}

impl View<'_> {
    fn window(&self) -> &[f64] {
        self.scenarios.prices.window(self.row)
    }

    fn mean_pending_hours(&self) -> f64 {
        let queue = &self.policy.queue;
        (queue.queued.hours + queue.backlogged.hours) as f64 / f64::from(queue.pending().max(1))
    }
}

type Scalar = (&'static str, &'static str, &'static str, fn(&View) -> f64);

/// The name, unit, description and value of each scalar signal.
#[rustfmt::skip]
const SCALARS: [Scalar; 29] = [
    ("hour", "h", "Hours since the cluster was empty", |v| v.policy.now.into()),
    ("hour_of_week", "h", "Hours since Monday 00:00", |v| v.scenarios.prices.time(v.row).hour_of_week().into()),
    ("price", "€/MWh", "The price of the hour that has just run", |v| v.window()[0]),
    ("mean_price_ahead", "€/MWh", "The mean of `predicted_prices`", |v| mean(v.window())),
    ("on_nodes", "", "Powered nodes", |v| v.policy.nodes.on.into()),
    ("used_nodes", "", "Nodes that hold a job", |v| v.policy.nodes.used.into()),
    ("used_cores", "", "Busy cores", |v| v.policy.nodes.busy_cores as f64),
    ("running_jobs", "", "Jobs that are running", |v| v.policy.running.jobs.into()),
    ("queue_len", "", "Jobs in the queue's slots", |v| v.policy.queue.queued.jobs.into()),
    ("backlog_len", "", "Jobs in the backlog", |v| v.policy.queue.backlogged.jobs.into()),
    ("oldest_age", "h", "The longest wait in the queue's slots", |v| v.policy.queue.oldest_age().into()),
    ("pending_job_count", "", "Jobs in the queue and the backlog", |v| v.policy.queue.pending().into()),
    ("pending_core_hours", "", "Their work", |v| (v.policy.queue.queued.core_hours + v.policy.queue.backlogged.core_hours) as f64),
    ("pending_avg_duration", "h", "Their mean duration", |v| v.mean_pending_hours()),
    ("pending_max_nodes", "", "The most nodes that one of them wants", |v| v.policy.queue.widest().into()),
    ("submitted", "", "Jobs that arrived in the hour", |v| v.hour.submitted),
    ("launched", "", "Jobs that started in the hour", |v| v.hour.policy.launched),
    ("completed", "", "Jobs that ended in the hour", |v| v.hour.policy.completed),
    ("lost", "", "Jobs that expired or were rejected in the hour", |v| v.hour.policy.lost),
    ("rejected", "", "Jobs that found the backlog full in the hour", |v| v.hour.policy.rejected),
    ("energy_mwh", "MWh", "The hour's energy", |v| v.hour.bill.mwh),
    ("work_mwh", "MWh", "The energy that its work would take on full nodes", |v| v.scenarios.settings.work_mwh(v.hour.policy.core_hours)),
    ("cost", "€", "The hour's cost", |v| v.hour.bill.cost),
    ("baseline_cost", "€", "The hour's cost under always-on", |v| v.hour.always_on.cost),
    ("baseline_off_cost", "€", "The hour's cost under idle-off", |v| v.hour.idle_off.cost),
    ("baseline_used_nodes", "", "Nodes that hold a job under either", |v| v.shadow.nodes.used.into()),
    ("baseline_used_cores", "", "Busy cores under either", |v| v.shadow.nodes.busy_cores as f64),
    ("baseline_queue_len", "", "Jobs in the queue's slots under either", |v| v.shadow.queue.queued.jobs.into()),
    ("seen_in_training", "", "1 if an earlier split also uses the hour", |v| v.hour.hours_seen),
];

/// Scalars that lie after the vectors, so that saved signals keep their places.
#[rustfmt::skip]
const LATER_SCALARS: [Scalar; 3] = [
    ("wait_hours", "h", "The total wait of the jobs that started in the hour", |v| v.hour.policy.wait_hours),
    ("saved", "€", "`baseline_off_cost` less `cost`", |v| v.hour.idle_off.cost - v.hour.bill.cost),
    ("unserved_core_hours", "", "Core-hours submitted in the hour, less those run", |v| v.hour.submitted_core_hours - v.hour.policy.core_hours),
];

type Vector = (&'static str, usize, &'static str, &'static str, fn(&View, &mut [f64]));

pub(crate) fn declare(scenarios: &Arc<Scenarios>) -> Publisher<State> {
    let settings = &scenarios.settings;
    let (nodes, slots) = (settings.nodes() as usize, settings.queue_slots as usize);
    #[rustfmt::skip]
    let vectors: [Vector; 4] = [
        ("predicted_prices", DAY, "€/MWh", "`price`, then the next 23; the next step pays element 1", |v, all| all.copy_from_slice(v.window())),
        ("past_prices", DAY, "€/MWh", "The 23 prices before `price`, then `price`", |v, all| all.copy_from_slice(v.scenarios.prices.history(v.row))),
        ("nodes", nodes, "h", "For each node, -1 if it is off, or else the hours until it is idle", booked_hours),
        ("job_queue", 4 * slots, "", "For each slot, its job's duration, age, nodes and cores, or zeros", queued_jobs),
    ];
    let mut signals = Publisher::new();
    let info = |info: SignalInfo, unit: &str, about: &str| {
        info.unit(unit.replace('€', &scenarios.prices.currency)).about(about)
    };
    let add_scalars = |signals: &mut Publisher<State>, scalars: &[Scalar]| {
        for &(name, unit, about, value) in scalars {
            let (info, scenarios) =
                (info(SignalInfo::scalar(name), unit, about), Arc::clone(scenarios));
            signals.scalar(info, move |state| value(&view(&scenarios, state)));
        }
    };
    add_scalars(&mut signals, &SCALARS);
    for (name, len, unit, about, write) in vectors {
        let (info, scenarios) =
            (info(SignalInfo::vector(name, len), unit, about), Arc::clone(scenarios));
        signals.whole(info, move |state, all| write(&view(&scenarios, state), all));
    }
    add_scalars(&mut signals, &LATER_SCALARS);
    let (load, (level, spread)) = (scenarios.typical_load, scenarios.typical_prices);
    let [low, high] = scenarios.extreme_prices();
    for (name, value) in [
        ("node_count", settings.nodes().into()),
        ("cores_per_node", settings.cores_per_node().into()),
        ("max_age", settings.max_age.into()),
        ("price_lo", low),
        ("price_hi", high),
        ("typical_price", level),
        ("typical_price_spread", spread),
        ("typical_jobs_per_hour", load.jobs),
        ("typical_core_hours_per_hour", load.core_hours),
        ("typical_mwh_per_hour", settings.work_mwh(load.core_hours)),
    ] {
        signals.constant(name, [value]);
    }
    signals
}

fn view<'a>(scenarios: &'a Scenarios, state: &'a State) -> View<'a> {
    let State { policy, shadow, hour, cursor, .. } = state;
    View { scenarios, policy, shadow, hour, row: cursor.row }
}

fn booked_hours(View { policy, .. }: &View, all: &mut [f64]) {
    all.iter_mut().zip(policy.nodes.booked(policy.now)).for_each(|(slot, hours)| *slot = hours);
}

fn queued_jobs(view: &View, all: &mut [f64]) {
    all.fill(0.0);
    for (slot, job, age) in view.policy.queue.contents() {
        all.as_chunks_mut().0[slot] = [job.hours, age, job.nodes, job.cores].map(f64::from);
    }
}
