//! From variances to 95% intervals.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::mean;

/// Welch's rule squares each source's share of the variance. The share of three seeds is so often
/// underestimated that the interval then covers as little as 92.8%; this power mends that.
const SEED_SHARE_POWER: f64 = 1.25;
/// Skewness costs a two-sided interval coverage in proportion to its square (Hall, 1988). The weight
/// is four times the asymptotic one, since a sample that misses the tail also understates its skew.
/// Both constants were set by simulation, and `tests/coverage.rs` checks them.
const SKEW_WEIGHT: f64 = 8.0;

/// The estimated variance of a statistic.
#[derive(Clone, Copy, Debug)]
pub(super) struct Variance {
    pub value: f64,
    /// The estimate's degrees of freedom.
    pub freedom: f64,
}

impl Variance {
    /// Of the mean of a sample. A single value shows none.
    pub fn of_mean(sample: &[f64]) -> Self {
        let (count, freedom) = (sample.len() as f64, (sample.len() as f64 - 1.0).max(1.0));
        Self { value: central_sum(sample, 2) / (count * freedom), freedom }
    }

    /// Of the statistic multiplied by `factor`.
    pub fn weighted(self, factor: f64) -> Self {
        Self { value: self.value * factor * factor, ..self }
    }

    /// Of a sum of independent statistics, with Welch and Satterthwaite's degrees of freedom.
    pub fn sum(parts: impl IntoIterator<Item = Self>) -> Self {
        let parts: Vec<Self> = parts.into_iter().collect();
        let value: f64 = parts.iter().map(|part| part.value).sum();
        let shares = parts.iter().map(|part| (part.value / value).powi(2) / part.freedom);
        Self { value, freedom: if value > 0.0 { shares.sum::<f64>().recip() } else { 1.0 } }
    }

    /// Half the width of the statistic's interval.
    pub fn margin(self) -> f64 {
        t_quantile(self.freedom) * self.value.sqrt()
    }
}

/// Student's interval of the mean of independent values, such as seeds' scores. It needs two.
pub fn t_interval(sample: &[f64]) -> Option<[f64; 2]> {
    let margin = (sample.len() > 1).then(|| Variance::of_mean(sample).margin())?;
    around(mean(sample), margin)
}

/// Half the width of the interval of a mean over episodes, which are often skewed.
pub(crate) fn margin_over_episodes(episodes: &[f64]) -> f64 {
    crossed_margin(Variance::sum([]), episodes, 0.0)
}

/// Half the width of the interval of a mean over seeds and episodes, where every seed plays every
/// episode. `episodes` holds each episode's mean over the seeds. Both their variance and that of the
/// `seeds` include the `interaction`, which must count once.
pub(super) fn crossed_margin(seeds: Variance, episodes: &[f64], interaction: f64) -> f64 {
    let observed = Variance::of_mean(episodes);
    let own = (observed.value - interaction).clamp(0.0, f64::INFINITY);
    let total = seeds.value + own;
    if total == 0.0 {
        return 0.0;
    }
    let share = own / total;
    let freedom = 1.0
        / ((seeds.value / total).powf(SEED_SHARE_POWER) / seeds.freedom
            + share.powi(2) / observed.freedom);
    // The skewness of the mean, of which only the episodes' part can be estimated.
    let skew = match share {
        0.0 => 0.0,
        _ => central_sum(episodes, 3) * (share / central_sum(episodes, 2)).powf(1.5),
    };
    (t_quantile(freedom) + SKEW_WEIGHT * skew * skew) * total.sqrt()
}

/// `None` unless both ends are finite.
pub(super) fn around(center: f64, margin: f64) -> Option<[f64; 2]> {
    Some([center - margin, center + margin]).filter(|ends| ends.iter().all(|end| end.is_finite()))
}

fn central_sum(sample: &[f64], power: i32) -> f64 {
    let center = mean(sample);
    // The mean of equal values can be rounded away from them.
    let varies = sample.iter().any(|value| *value != sample[0]);
    if varies { sample.iter().map(|value| (value - center).powi(power)).sum() } else { 0.0 }
}

fn t_quantile(freedom: f64) -> f64 {
    let student = StudentsT::new(0.0, 1.0, freedom.clamp(1.0, 1e4));
    student.map_or(f64::NAN, |student| student.inverse_cdf(0.975))
}
