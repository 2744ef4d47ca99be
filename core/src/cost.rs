//! A metric, followed decision by decision for a learner that must keep it within a limit.

use crate::{EpisodeRecord, Error, Measure, Result, Signal, Signals, TaskSpec};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cost {
    /// Its position in [`TaskSpec::metrics`].
    metric: usize,
    numerator: Option<Signal>,
    denominator: Option<Signal>,
}

impl Cost {
    pub fn new(task: &TaskSpec, name: &str) -> Result<Self> {
        let names = || task.metrics.iter().map(|metric| &metric.name);
        let metric = names().position(|known| known == name);
        let metric = metric.ok_or_else(|| Error::unknown("metric", name, names()))?;
        let signals = task.metrics[metric].sums.iter().flat_map(|sums| sums.signals());
        let mut signals = signals.map(|name| task.env.schema.find(name).map(|found| found.0));
        let (numerator, denominator) = (signals.next().transpose()?, signals.next().transpose()?);
        Ok(Self { metric, numerator, denominator })
    }

    pub fn signals(&self) -> impl Iterator<Item = Signal> {
        self.numerator.into_iter().chain(self.denominator)
    }

    /// What a decision has cost after one more tick.
    pub fn after_tick(&self, so_far: Measure, signals: Signals) -> Measure {
        let total = |signal: Option<Signal>| signal.map_or(0.0, |s| signals[s].iter().sum());
        let (numerator, denominator) = so_far.parts();
        Measure::ratio(numerator + total(self.numerator), denominator + total(self.denominator))
    }

    /// What an episode's last decision has cost, with whatever no signal told of.
    pub fn after_episode(&self, so_far: Measure, record: &EpisodeRecord) -> Measure {
        match (self.numerator, self.denominator) {
            (None, _) => record.metrics[self.metric],
            (Some(_), None) => Measure::of(so_far.parts().0),
            (Some(_), Some(_)) => so_far,
        }
    }
}
