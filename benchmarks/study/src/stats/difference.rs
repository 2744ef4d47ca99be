//! One policy minus another on the same episodes.

use rlgrid_core::Measure;
use serde::Serialize;

use super::interval::{Variance, around, crossed_margin};
use super::{mean, pseudovalues};
use crate::results::Candidate;

/// A difference below this share of the scores is rounding.
const ROUNDING: f64 = 1e-12;

/// A row for each seed, and a column for each episode.
type Table = Vec<Vec<f64>>;

/// A paired difference in one metric.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Difference {
    /// The difference of the two policies' means.
    pub mean: Option<f64>,
    /// Its 95% interval, with the variation of both the seeds and the episodes.
    pub ci: Option<[f64; 2]>,
}

impl Difference {
    /// `policy` minus `other`. It is `None` unless they played the same episodes and both have the metric.
    pub fn of(policy: &Candidate, other: &Candidate, metric: &str) -> Option<Self> {
        let ((declared, ours), (alike, theirs)) =
            (policy.measures(metric)?, other.measures(metric)?);
        if !policy.shares_env(other) || declared.pool != alike.pool {
            return None;
        }
        let scored = |candidate: &Candidate, trials: Vec<Vec<Measure>>| {
            let mut trials: Vec<_> =
                candidate.trials.iter().map(|t| t.seed()).zip(trials).collect();
            trials.retain(|trial| declared.pool.over(trial.1.iter().copied()).is_finite());
            trials.sort_by_key(|trial| trial.0);
            trials.into_iter().unzip::<_, _, Vec<_>, Vec<_>>()
        };
        let ((our_seeds, ours), (their_seeds, theirs)) =
            (scored(policy, ours), scored(other, theirs));
        let [a, b] = [policy, other].map(|candidate| mean(&candidate.scores(metric)));
        let center = if (a - b).abs() <= ROUNDING * a.abs() { 0.0 } else { a - b };
        if !center.is_finite() {
            return Some(Self::default());
        }
        let trials: Vec<&[Measure]> = ours.iter().chain(&theirs).map(Vec::as_slice).collect();
        let margin = pseudovalues(declared.pool, &trials).and_then(|mut table| {
            let theirs = table.split_off(ours.len());
            margin(&independent_parts(table, theirs, our_seeds == their_seeds))
        });
        Some(Self { mean: Some(center), ci: margin.and_then(|margin| around(center, margin)) })
    }

    /// Whether its interval excludes zero.
    pub fn is_established(self) -> bool {
        self.ci.is_some_and(|[low, high]| low > 0.0 || high < 0.0)
    }
}

/// Tables whose means add up to the difference, and whose rows are all independent. Runs with the
/// same seed may share their first weights and their training episodes, so they are paired.
fn independent_parts(ours: Table, theirs: Table, same_seeds: bool) -> Vec<Table> {
    if same_seeds || ours.len() == 1 || theirs.len() == 1 {
        let pairs =
            ours.iter().cycle().zip(theirs.iter().cycle()).take(ours.len().max(theirs.len()));
        return vec![pairs.map(|(a, b)| a.iter().zip(b).map(|(a, b)| a - b).collect()).collect()];
    }
    vec![ours, theirs.iter().map(|row| row.iter().map(|value| -value).collect()).collect()]
}

/// A two-way analysis of variance, with seeds and episodes as crossed random effects.
fn margin(parts: &[Table]) -> Option<f64> {
    let count = parts[0][0].len();
    let (mut seeds, mut episodes, mut interaction) = (Vec::new(), vec![0.0; count], 0.0);
    for table in parts {
        let by_seed: Vec<f64> = table.iter().map(|row| mean(row)).collect();
        let (rows, overall, mut squares) = (table.len() as f64, mean(&by_seed), 0.0);
        for (at, total) in episodes.iter_mut().enumerate() {
            let by_episode = table.iter().map(|row| row[at]).sum::<f64>() / rows;
            let residual = |(row, own): (&Vec<f64>, &f64)| row[at] - own - by_episode + overall;
            squares += table.iter().zip(&by_seed).map(|cell| residual(cell).powi(2)).sum::<f64>();
            *total += by_episode;
        }
        let freedom = (table.len() - 1) * count.saturating_sub(1);
        interaction += squares / freedom.max(1) as f64 / (rows * count as f64);
        seeds.push(Variance::of_mean(&by_seed));
    }
    (count > 1 || parts[0].len() > 1)
        .then(|| crossed_margin(Variance::sum(seeds), &episodes, interaction))
}
