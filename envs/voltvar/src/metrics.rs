//! What is measured over a day.

use rlgrid_core::{Better, Caution, Metric, Summary};

use crate::simulator::Costs;

pub(crate) fn declarations() -> Vec<Metric> {
    let metric = |name, about| Metric::new(name, Better::Lower).about(about);
    vec![
        metric("violation_integral", "The distance outside the band, summed over nodes and time")
            .label("violation")
            .unit("pu·s")
            .sum_of("violation"),
        metric("losses_kwh", "The energy lost in the network and in the batteries")
            .label("losses")
            .unit("kWh")
            .sum_of("lost_kwh"),
        metric("switches", "The steps that taps and banks moved").sum_of("switches"),
        metric("diverged", "The share of days that ended because the power flow had no solution")
            .caution(Caution::above(0.0, "the power flow diverged, which cut some days short")),
    ]
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    violation: f64,
    lost_kwh: f64,
    switches: f64,
    has_diverged: bool,
}

impl Tally {
    pub fn add(&mut self, costs: &Costs) {
        self.violation += costs.violation;
        self.lost_kwh += costs.lost_kwh;
        self.switches += costs.switches();
        self.has_diverged = costs.diverged_steps > 0;
    }

    pub fn summarize(&self, summary: &mut Summary) {
        summary.set("violation_integral", self.violation);
        summary.set("losses_kwh", self.lost_kwh);
        summary.set("switches", self.switches);
        summary.set("diverged", self.has_diverged.into());
        summary.cause = self.has_diverged.then(|| "diverged".to_owned());
    }
}
