//! What the env publishes.

use rlgrid_core::{Frame, Schema, Signal, SignalInfo};

use crate::DAY;
use crate::ledger::Ledger;
use crate::prices::mean;
use crate::scenario::Scenarios;
use crate::simulator::Cluster;

/// What the signals are read from.
pub(crate) struct View<'a> {
    pub scenarios: &'a Scenarios,
    pub policy: &'a Cluster,
    pub shadow: &'a Cluster,
    /// The hour that has just run; empty after a reset.
    pub hour: &'a Ledger,
    pub row: usize,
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

/// Where the signals lie. The scalars come first and last.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ports {
    predicted_prices: Signal,
    past_prices: Signal,
    /// The two long signals are `None` when nobody reads them.
    nodes: Option<Signal>,
    job_queue: Option<Signal>,
}

impl Ports {
    pub fn declare(scenarios: &Scenarios) -> (Self, Schema) {
        let settings = &scenarios.settings;
        let mut schema = Schema::new();
        let in_currency = |unit: &str| unit.replace('€', &scenarios.prices.currency);
        let add_scalars = |schema: &mut Schema, scalars: &[Scalar]| {
            for &(name, unit, about, _) in scalars {
                schema.add(SignalInfo::scalar(name).unit(in_currency(unit)).about(about));
            }
        };
        add_scalars(&mut schema, &SCALARS);
        let mut vector = |name, len, unit, about| {
            schema.add(SignalInfo::vector(name, len).unit(in_currency(unit)).about(about))
        };
        let (nodes, slots) = (settings.nodes() as usize, settings.queue_slots as usize);
        let ports = Self {
            predicted_prices: vector(
                "predicted_prices",
                DAY,
                "€/MWh",
                "`price`, then the next 23; the next step pays element 1",
            ),
            past_prices: vector(
                "past_prices",
                DAY,
                "€/MWh",
                "The 23 prices before `price`, then `price`",
            ),
            nodes: Some(vector(
                "nodes",
                nodes,
                "h",
                "For each node, -1 if it is off, or else the hours until it is idle",
            )),
            job_queue: Some(vector(
                "job_queue",
                4 * slots,
                "",
                "For each slot, its job's duration, age, nodes and cores, or zeros",
            )),
        };
        add_scalars(&mut schema, &LATER_SCALARS);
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
            schema.add_constant(name, [value]);
        }
        (ports, schema)
    }

    pub fn keep_only(&mut self, wanted: &[Signal]) {
        for signal in [&mut self.nodes, &mut self.job_queue] {
            signal.take_if(|signal| !wanted.contains(signal));
        }
    }

    pub fn publish(&self, view: &View, frame: &mut Frame) {
        for (slot, (.., value)) in frame.buffers().0.iter_mut().zip(&SCALARS) {
            *slot = value(view);
        }
        for (slot, (.., value)) in
            frame.buffers().0.iter_mut().rev().zip(LATER_SCALARS.iter().rev())
        {
            *slot = value(view);
        }
        frame[self.predicted_prices].copy_from_slice(view.window());
        frame[self.past_prices].copy_from_slice(view.scenarios.prices.history(view.row));
        if let Some(nodes) = self.nodes {
            frame.fill(nodes, view.policy.nodes.booked(view.policy.now));
        }
        if let Some(job_queue) = self.job_queue {
            let slots = frame[job_queue].as_chunks_mut().0;
            slots.fill([0.0; 4]);
            for (slot, job, age) in view.policy.queue.contents() {
                slots[slot] = [job.hours, age, job.nodes, job.cores].map(f64::from);
            }
        }
    }
}
