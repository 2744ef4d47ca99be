//! Turns a pooled metric into a mean over episodes, so that one kind of interval serves every pool.

use rlgrid_core::{Measure, Pool};

use super::mean;

/// For each trial, a value for each episode that any trial defines. Their mean is the pooled metric,
/// and their spread is that of the jackknife, which leaves out one episode at a time.
///
/// It is `None` for a maximum or a minimum: no sample tells how far its own extreme may lie from
/// the next sample's.
pub(crate) fn pseudovalues(pool: Pool, trials: &[&[Measure]]) -> Option<Vec<Vec<f64>>> {
    let fraction = |measure: Measure| match pool {
        Pool::Ratio => Some(measure.parts()).filter(|parts| !parts.0.is_nan()),
        _ => Some((measure.value(), 1.0)).filter(|parts| !parts.0.is_nan()),
    };
    let is_defined = |&at: &usize| {
        trials.iter().any(|trial| fraction(trial[at]).is_some_and(|parts| parts != (0.0, 0.0)))
    };
    let episodes: Vec<usize> = (0..trials.first()?.len()).filter(is_defined).collect();
    let of_trial = |trial: &&[Measure]| {
        let parts = episodes.iter().map(|&at| fraction(trial[at]).unwrap_or_default());
        match pool {
            Pool::Mean | Pool::Ratio => Some(of_ratio(&parts.collect::<Vec<_>>())),
            Pool::Sum => Some(parts.map(|(value, _)| value * episodes.len() as f64).collect()),
            _ => None,
        }
    };
    trials.iter().map(of_trial).collect()
}

/// They are NaN if one episode of several holds the whole denominator.
fn of_ratio(parts: &[(f64, f64)]) -> Vec<f64> {
    if parts.iter().all(|part| part.1 == 1.0) {
        return parts.iter().map(|part| part.0).collect();
    }
    let (above, below) = parts.iter().fold((0.0, 0.0), |sum, p| (sum.0 + p.0, sum.1 + p.1));
    let (ratio, others) = (above / below, parts.len() as f64 - 1.0);
    if others == 0.0 {
        return vec![ratio];
    }
    let influence = |&(a, b): &(f64, f64)| others * (a - ratio * b) / (below - b);
    let influences: Vec<f64> = parts.iter().map(influence).collect();
    let center = mean(&influences);
    influences.iter().map(|influence| ratio + influence - center).collect()
}
