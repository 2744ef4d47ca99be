//! What is measured in an episode.

use rlgrid_core::{Better, Metric, Pool, Summary};
use rlgrid_feeder::{DeviceKind, Violation};
use serde::{Deserialize, Serialize};

use crate::settings::Control;
use crate::simulator::{Activity, Simulator};
use crate::system::System;

/// The signals whose totals make up the metrics, with their units and what they count.
pub(crate) const COUNTS: [(&str, &str, &str); 12] = [
    ("counted_seconds", "s", "time"),
    ("counted_violation", "pu·s", "distance outside the band"),
    ("counted_violation_seconds", "s", "time with a node outside the band"),
    ("counted_undervoltage_seconds", "s", "time with a node below the band"),
    ("counted_overvoltage_seconds", "s", "time with a node above the band"),
    ("counted_violating_fraction", "s", "time, weighed by the share of nodes outside"),
    ("counted_tokens", "tokens", "tokens served"),
    ("counted_energy", "kW·s", "energy of the sites"),
    ("counted_model_seconds", "s", "time of the models that have replicas"),
    ("counted_misses", "s", "time of those that miss their deadline"),
    ("counted_latency", "s", "latencies"),
    ("counted_batch_changes", "", "batch changes"),
];

/// The metrics of systems that have the device, with their labels, units and meanings.
const DEVICE_METRICS: [[&str; 4]; 4] = [
    ["battery_throughput", "battery throughput", "kWh", "Energy into and out of the batteries"],
    ["replicas_shifted", "replicas shifted", "", "Replicas that moved to another site"],
    ["tap_changes", "tap changes", "", "Steps that the regulators' taps moved"],
    ["capacitor_changes", "capacitor changes", "", "Times that a capacitor bank switched"],
];

/// A value for each of [`COUNTS`], and then for each of [`DEVICE_METRICS`].
pub(crate) type Counts = [f64; COUNTS.len() + DEVICE_METRICS.len()];

/// Those of [`DEVICE_METRICS`] that a system has, each with its position.
pub(crate) fn device_metrics(system: &System) -> impl Iterator<Item = (usize, [&'static str; 4])> {
    let acts = |kind| system.controls.iter().flat_map(|c| c.devices()).any(|at| at.0 == kind);
    let present = [
        !system.batteries.is_empty(),
        system.settings.shifting.control != Control::Off,
        acts(DeviceKind::Regulator),
        acts(DeviceKind::Capacitor),
    ];
    DEVICE_METRICS.into_iter().enumerate().filter(move |&(at, _)| present[at])
}

pub(crate) fn declarations(system: &System) -> Vec<Metric> {
    use Better::{Higher, Lower, Neither};
    let metric = |name, label, better, unit| Metric::new(name, better).label(label).unit(unit);
    let detail = |name, label, better, unit| metric(name, label, better, unit).detail();
    let mut metrics = vec![
        metric("violation_integral", "voltage violation", Lower, "pu·s")
            .about("Distance outside the band, summed over nodes and seconds")
            .sum_of("counted_violation"),
        metric("violation_seconds", "time in violation", Lower, "s")
            .about("Seconds with any node outside the band")
            .sum_of("counted_violation_seconds"),
        metric("throughput", "throughput", Higher, "tokens/s")
            .about("Mean rate of all models together")
            .ratio_of("counted_tokens", "counted_seconds"),
        metric("deadline_miss_rate", "share of deadlines missed", Lower, "")
            .about("Share of model-seconds with latency over the deadline")
            .pool(Pool::Ratio)
            .ratio_of("counted_misses", "counted_model_seconds"),
        metric("batch_changes", "batch changes", Lower, "")
            .about("Times that a model's batch size changed")
            .sum_of("counted_batch_changes"),
        detail("undervoltage_seconds", "time in undervoltage", Lower, "s")
            .about("Seconds with any node below the band")
            .sum_of("counted_undervoltage_seconds"),
        detail("overvoltage_seconds", "time in overvoltage", Lower, "s")
            .about("Seconds with any node above the band")
            .sum_of("counted_overvoltage_seconds"),
        detail("violating_fraction", "share of nodes outside the band", Lower, "")
            .about("Mean share of nodes outside the band")
            .ratio_of("counted_violating_fraction", "counted_seconds"),
        detail("max_undervoltage", "worst undervoltage", Lower, "pu")
            .about("Deepest dip below the band")
            .pool(Pool::Max),
        detail("max_overvoltage", "worst overvoltage", Lower, "pu")
            .about("Highest rise above the band")
            .pool(Pool::Max),
        detail("min_voltage", "lowest voltage", Higher, "pu")
            .about("Lowest monitored voltage")
            .pool(Pool::Min),
        detail("max_voltage", "highest voltage", Lower, "pu")
            .about("Highest monitored voltage")
            .pool(Pool::Max),
        detail("peak_throughput", "peak throughput", Higher, "tokens/s")
            .about("Highest rate in any second")
            .pool(Pool::Max),
        detail("mean_power", "mean datacenter power", Neither, "kW")
            .about("Mean power of all sites together")
            .ratio_of("counted_energy", "counted_seconds"),
        detail("peak_power", "peak datacenter power", Neither, "kW")
            .about("Their highest power in any second")
            .pool(Pool::Max),
        detail("mean_latency", "mean latency", Lower, "s")
            .about("Mean inter-token latency over models and seconds")
            .ratio_of("counted_latency", "counted_model_seconds"),
        detail("p99_latency", "99th percentile of latency", Lower, "s")
            .about("Its 99th percentile"),
        detail("diverged", "blackouts", Lower, "")
            .about("Episodes that ended because the power flow had no solution")
            .pool(Pool::Sum)
            .sum_of("diverged"),
    ];
    metrics.extend(device_metrics(system).map(|(_, [name, label, unit, about])| {
        metric(name, label, Lower, unit).about(about).sum_of(format!("counted_{name}"))
    }));
    metrics
}

/// Running totals over an episode's ticks, its first included.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    seconds: f64,
    pub integral: f64,
    pub violation_seconds: f64,
    pub undervoltage_seconds: f64,
    pub overvoltage_seconds: f64,
    fractions: f64,
    worst: Violation,
    envelope: [f64; 2],
    tokens: f64,
    peak_throughput: f64,
    kw_seconds: f64,
    peak_kw: f64,
    latencies: Vec<f32>,
    misses: f64,
    changes: f64,
    #[serde(default)]
    devices: [f64; DEVICE_METRICS.len()],
    pub diverged: bool,
    /// How many times its totals count, if it stands for a longer episode.
    #[serde(default)]
    pub repeats: Option<f64>,
    /// What has been added since [`Tally::take_counts`].
    #[serde(default)]
    untaken: Counts,
}

impl Tally {
    pub fn new(ticks: u32, models: usize) -> Self {
        let latencies = Vec::with_capacity(ticks as usize * models);
        Self { latencies, envelope: [f64::MAX, f64::MIN], ..Self::default() }
    }

    /// Counts the last tick of an episode that would run until `end`. A blackout counts for all the
    /// time left, so that no controller gains by causing one.
    pub fn add(&mut self, simulator: &Simulator, end: u32) {
        let state = &simulator.state;
        if std::mem::replace(&mut self.diverged, state.diverged) {
            return;
        }
        let (now, seconds) =
            (state.violation, if state.diverged { f64::from(end - state.second) } else { 1.0 });
        let seconds_if = |depth: f64| if depth > 0.0 { seconds } else { 0.0 };
        let (outside, under, over) =
            (seconds_if(now.sum), seconds_if(now.under), seconds_if(now.over));
        self.seconds += seconds;
        self.integral += seconds * now.sum;
        self.fractions += seconds * now.fraction;
        self.violation_seconds += outside;
        self.undervoltage_seconds += under;
        self.overvoltage_seconds += over;
        self.worst.under = self.worst.under.max(now.under);
        self.worst.over = self.worst.over.max(now.over);
        let [least, greatest] = state.envelope;
        self.envelope = [self.envelope[0].min(least), self.envelope[1].max(greatest)];

        let throughput: f64 = (0..state.levels.len()).map(|at| simulator.throughput(at)).sum();
        let kw: f64 = state.site_kw.iter().sum();
        self.tokens += throughput;
        self.peak_throughput = self.peak_throughput.max(throughput);
        self.kw_seconds += kw;
        self.peak_kw = self.peak_kw.max(kw);
        let [mut serving, mut misses, mut latency, mut changes] = [0.0; 4];
        for (at, model) in simulator.system.models.iter().enumerate() {
            changes += f64::from(state.levels[at] != state.previous_levels[at]);
            if state.placements[at].replicas > 0 {
                self.latencies.push(state.latencies[at] as f32);
                serving += 1.0;
                misses += f64::from(state.latencies[at] > model.deadline);
                latency += f64::from(state.latencies[at] as f32);
            }
        }
        self.misses += misses;
        self.changes += changes;

        let Activity { battery_kwh, replicas_shifted, tap_changes, capacitor_changes } =
            state.activity;
        let devices = [battery_kwh, replicas_shifted, tap_changes, capacitor_changes];
        self.devices.iter_mut().zip(devices).for_each(|(total, count)| *total += count);

        let (integral, fraction) = (seconds * now.sum, seconds * now.fraction);
        let counts = [
            seconds, integral, outside, under, over, fraction, throughput, kw, serving, misses,
            latency, changes,
        ];
        let (usual, of_devices) = self.untaken.split_at_mut(COUNTS.len());
        usual.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        of_devices.iter_mut().zip(devices).for_each(|(total, count)| *total += count);
    }

    /// What the ticks since the last call added. The first step's counts so include the reset's.
    pub fn take_counts(&mut self) -> Counts {
        std::mem::take(&mut self.untaken).map(|count| count * self.repeats.unwrap_or(1.0))
    }

    pub fn summarize(&self, system: &System, summary: &mut Summary) {
        let mut latencies = self.latencies.clone();
        let (samples, repeats) = (latencies.len() as f64, self.repeats.unwrap_or(1.0));
        summary.ratio("deadline_miss_rate", repeats * self.misses, repeats * samples);
        if !latencies.is_empty() {
            summary.set(
                "mean_latency",
                latencies.iter().copied().map(f64::from).sum::<f64>() / samples,
            );
            let rank = (0.99 * samples).ceil() as usize - 1;
            summary.set(
                "p99_latency",
                (*latencies.select_nth_unstable_by(rank, f32::total_cmp).1).into(),
            );
        }
        for (name, value) in [
            ("violation_integral", repeats * self.integral),
            ("violation_seconds", repeats * self.violation_seconds),
            ("throughput", self.tokens / self.seconds),
            ("batch_changes", repeats * self.changes),
            ("undervoltage_seconds", repeats * self.undervoltage_seconds),
            ("overvoltage_seconds", repeats * self.overvoltage_seconds),
            ("violating_fraction", self.fractions / self.seconds),
            ("max_undervoltage", self.worst.under),
            ("max_overvoltage", self.worst.over),
            ("min_voltage", self.envelope[0]),
            ("max_voltage", self.envelope[1]),
            ("peak_throughput", self.peak_throughput),
            ("mean_power", self.kw_seconds / self.seconds),
            ("peak_power", self.peak_kw),
            ("diverged", f64::from(self.diverged)),
        ] {
            summary.set(name, value);
        }
        for (at, [name, ..]) in device_metrics(system) {
            summary.set(name, repeats * self.devices[at]);
        }
    }
}
