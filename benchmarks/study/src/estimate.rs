//! From episodes and seeds to the numbers in a table.

use rlgrid_core::{Measure, Pool};
use serde::Serialize;

use crate::results::Candidate;
use crate::stats;

/// What is known of one metric for one policy. `None` is where too few values define it.
///
/// The metric is first pooled over each seed's episodes, and these figures are then over seeds. For
/// a single policy they are over its episodes, and a maximum or a minimum then has no interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The mean; for a single policy, the pooled value.
    pub mean: Option<f64>,
    /// The interquartile mean.
    pub iqm: Option<f64>,
    /// The 95% interval of `mean`, from Student's t.
    pub ci: Option<[f64; 2]>,
}

impl Estimate {
    #[doc(hidden)]
    pub fn of(candidate: &Candidate, metric: &str) -> Self {
        match candidate.measures(metric) {
            Some((metric, trials)) if trials.len() == 1 => {
                Self::over_episodes(metric.pool, &trials[0])
            }
            _ => Self::over_seeds(candidate.scores(metric)),
        }
    }

    pub(crate) fn over_seeds(scores: Vec<f64>) -> Self {
        Self::defined(stats::mean(&scores), stats::iqm(&scores), stats::t_interval(&scores))
    }

    fn over_episodes(pool: Pool, measures: &[Measure]) -> Self {
        let pooled = pool.over(measures.iter().copied());
        let values: Vec<f64> =
            measures.iter().map(|m| m.value()).filter(|value| value.is_finite()).collect();
        let scale = if pool == Pool::Sum { values.len() as f64 } else { 1.0 };
        let episodes = stats::pseudovalues(pool, &[measures]).and_then(|mut trials| trials.pop());
        let margin =
            episodes.filter(|all| all.len() > 1).map(|all| stats::margin_over_episodes(&all));
        let ci = margin.map(|margin| [pooled - margin, pooled + margin]);
        Self::defined(pooled, stats::iqm(&values) * scale, ci)
    }

    fn defined(mean: f64, iqm: f64, ci: Option<[f64; 2]>) -> Self {
        let finite = |value: f64| value.is_finite().then_some(value);
        let ci = ci.and_then(|[low, high]| Some([finite(low)?, finite(high)?]));
        Self { mean: finite(mean), iqm: finite(iqm), ci }
    }

    #[doc(hidden)]
    pub fn value(self) -> f64 {
        self.mean.unwrap_or(f64::NAN)
    }
}
