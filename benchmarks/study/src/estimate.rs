//! From episodes and seeds to the numbers in a table.

use rlgrid_core::{Measure, Pool};
use serde::Serialize;

use crate::results::Entrant;
use crate::stats::{self, RESAMPLES};

/// Episodes are many more than seeds, and a report has an interval for every metric and policy.
const EPISODE_RESAMPLES: usize = 5_000;

/// What is known of one metric for one policy. `None` is where too few values define it.
///
/// The metric is first pooled over each seed's episodes, and these figures are then over seeds. For
/// a single policy they are over its episodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The mean; for a single policy, the pooled value.
    pub mean: Option<f64>,
    /// The interquartile mean.
    pub iqm: Option<f64>,
    /// The 95% bootstrap interval of `mean`.
    pub ci: Option<[f64; 2]>,
}

impl Estimate {
    #[doc(hidden)]
    pub fn of(entrant: &Entrant, metric: &str) -> Self {
        match entrant.measures(metric) {
            Some((metric, trials)) if trials.len() == 1 => Self::over_episodes(metric.pool, trials),
            _ => Self::over_seeds(entrant.scores(metric)),
        }
    }

    pub(crate) fn over_seeds(scores: Vec<f64>) -> Self {
        let (mean, iqm, enough) = (stats::mean(&scores), stats::iqm(&scores), scores.len() > 1);
        let ci = enough.then(|| stats::bootstrap(&[scores], RESAMPLES, |s| stats::mean(&s[0])));
        Self::defined(mean, iqm, ci)
    }

    fn over_episodes(pool: Pool, trial: Vec<Vec<Measure>>) -> Self {
        let pooled = |trial: &[Vec<Measure>]| pool.over(trial[0].iter().copied());
        let values: Vec<f64> =
            trial[0].iter().map(|m| m.value()).filter(|v| v.is_finite()).collect();
        let scale = if pool == Pool::Sum { values.len() as f64 } else { 1.0 };
        let ci = (values.len() > 1).then(|| stats::bootstrap(&trial, EPISODE_RESAMPLES, pooled));
        Self::defined(pooled(&trial), stats::iqm(&values) * scale, ci)
    }

    fn defined(mean: f64, iqm: f64, ci: Option<[f64; 2]>) -> Self {
        let finite = |value: f64| value.is_finite().then_some(value);
        // Rounding must not leave the mean of equal values outside their interval.
        let ci = ci.and_then(|[low, high]| Some([finite(low)?.min(mean), finite(high)?.max(mean)]));
        Self { mean: finite(mean), iqm: finite(iqm), ci }
    }

    #[doc(hidden)]
    pub fn value(self) -> f64 {
        self.mean.unwrap_or(f64::NAN)
    }
}
