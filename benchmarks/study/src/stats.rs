//! Statistics over a few seeds and episodes.
//!
//! Every interval is a 95% interval in closed form, built on Student's t. A percentile bootstrap
//! would be too short: over three seeds it covers the truth three times in four.

mod aggregate;
mod difference;
mod interval;
mod pseudovalues;

pub use self::aggregate::{
    Aggregate, improvement_interval, probability_of_improvement, profile, profile_band,
};
pub use self::difference::Difference;
pub(crate) use self::interval::margin_over_episodes;
pub use self::interval::t_interval;
pub(crate) use self::pseudovalues::pseudovalues;

/// The arithmetic mean; NaN if there are no values.
pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The interquartile mean: the mean without the lowest and the highest quarter, rounded down.
pub fn iqm(values: &[f64]) -> f64 {
    let (sorted, dropped) = (sorted(values.to_vec()), values.len() / 4);
    mean(&sorted[dropped..values.len() - dropped])
}

/// The values in ascending order.
pub fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_unstable_by(f64::total_cmp);
    values
}
