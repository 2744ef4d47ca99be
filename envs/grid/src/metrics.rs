//! What is measured in an episode.

use rlgrid_core::{Better, Metric, Pool, Summary};
use serde::{Deserialize, Serialize};

use crate::simulator::Simulator;
use crate::violation::{Violation, envelope};

pub(crate) fn declarations() -> Vec<Metric> {
    use Better::{Higher, Lower, Neither};
    let metric = |name, better, unit, about| Metric::new(name, better).unit(unit).about(about);
    let detail = |name, better, unit, about| metric(name, better, unit, about).detail();
    vec![
        metric(
            "violation_integral",
            Lower,
            "pu·s",
            "Distance outside the band, summed over nodes and seconds",
        ),
        metric("violation_seconds", Lower, "s", "Seconds with any node outside the band"),
        metric("throughput", Higher, "tokens/s", "Mean rate of all models together"),
        metric(
            "deadline_miss_rate",
            Lower,
            "",
            "Share of model-seconds with latency over the deadline",
        )
        .pool(Pool::Ratio),
        metric("batch_changes", Lower, "", "Times that a model's batch size changed"),
        detail("undervoltage_seconds", Lower, "s", "Seconds with any node below the band"),
        detail("overvoltage_seconds", Lower, "s", "Seconds with any node above the band"),
        detail("violating_fraction", Lower, "", "Mean share of nodes outside the band"),
        detail("max_undervoltage", Lower, "pu", "Deepest dip below the band").pool(Pool::Max),
        detail("max_overvoltage", Lower, "pu", "Highest rise above the band").pool(Pool::Max),
        detail("min_voltage", Higher, "pu", "Lowest monitored voltage").pool(Pool::Min),
        detail("max_voltage", Lower, "pu", "Highest monitored voltage").pool(Pool::Max),
        detail("peak_throughput", Higher, "tokens/s", "Highest rate in any second").pool(Pool::Max),
        detail("mean_power", Neither, "kW", "Mean power of all sites together"),
        detail("peak_power", Neither, "kW", "Their highest power in any second").pool(Pool::Max),
        detail("mean_latency", Lower, "s", "Mean inter-token latency over models and seconds"),
        detail("p99_latency", Lower, "s", "Its 99th percentile"),
        detail("diverged", Lower, "", "Episodes that ended because the power flow had no solution")
            .pool(Pool::Sum),
    ]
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
    pub diverged: bool,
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
        self.seconds += seconds;
        self.integral += seconds * now.sum;
        self.fractions += seconds * now.fraction;
        self.violation_seconds += seconds_if(now.sum);
        self.undervoltage_seconds += seconds_if(now.under);
        self.overvoltage_seconds += seconds_if(now.over);
        self.worst.under = self.worst.under.max(now.under);
        self.worst.over = self.worst.over.max(now.over);
        let [least, greatest] = envelope(state.voltages.iter().copied());
        self.envelope = [self.envelope[0].min(least), self.envelope[1].max(greatest)];

        let (throughput, kw): (f64, f64) =
            (simulator.throughputs().sum(), state.site_kw.iter().sum());
        self.tokens += throughput;
        self.peak_throughput = self.peak_throughput.max(throughput);
        self.kw_seconds += kw;
        self.peak_kw = self.peak_kw.max(kw);
        for (at, model) in simulator.system.models.iter().enumerate() {
            self.changes += f64::from(state.levels[at] != state.previous_levels[at]);
            if state.placements[at].replicas > 0 {
                self.latencies.push(state.latencies[at] as f32);
                self.misses += f64::from(state.latencies[at] > model.deadline);
            }
        }
    }

    pub fn summarize(&self, summary: &mut Summary) {
        let mut latencies = self.latencies.clone();
        let samples = latencies.len() as f64;
        summary.ratio("deadline_miss_rate", self.misses, samples);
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
            ("violation_integral", self.integral),
            ("violation_seconds", self.violation_seconds),
            ("throughput", self.tokens / self.seconds),
            ("batch_changes", self.changes),
            ("undervoltage_seconds", self.undervoltage_seconds),
            ("overvoltage_seconds", self.overvoltage_seconds),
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
    }
}
