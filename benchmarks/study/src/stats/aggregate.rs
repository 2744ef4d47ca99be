//! Statistics over several tasks, whose values are those of Agarwal et al. (2021) and `rliable`.
//!
//! Scores come as one `Vec` of runs for each task. The intervals are over seeds, with the tasks fixed.

use super::interval::{Variance, around};
use super::{iqm, mean, sorted, t_interval};

/// The normal distribution's 97.5% point.
const Z: f64 = 1.959_963_984_540_054;

/// One number for a policy's scores on several tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Aggregate {
    /// The interquartile mean of all scores.
    Iqm,
    /// The mean of the tasks' means.
    Mean,
    /// The median of the tasks' means.
    Median,
    /// By how much the scores fall short of 1, on average.
    OptimalityGap,
}

impl Aggregate {
    /// Its value.
    pub fn of(self, tasks: &[Vec<f64>]) -> f64 {
        let means = || tasks.iter().map(|runs| mean(runs)).collect::<Vec<_>>();
        match self {
            Self::Iqm => iqm(&tasks.concat()),
            Self::Mean => mean(&means()),
            Self::Median => median(means()),
            Self::OptimalityGap => shortfall(tasks, 1.0),
        }
    }

    /// Its 95% interval, if every task has two runs.
    pub fn interval(self, tasks: &[Vec<f64>]) -> Option<[f64; 2]> {
        if tasks.is_empty() || tasks.iter().any(|runs| runs.len() < 2) {
            return None;
        }
        match self {
            Self::Iqm => around(self.of(tasks), of_iqm(tasks).margin()),
            Self::Mean => {
                let part =
                    |runs: &Vec<f64>| Variance::of_mean(runs).weighted(1.0 / tasks.len() as f64);
                around(self.of(tasks), Variance::sum(tasks.iter().map(part)).margin())
            }
            // The other two have kinks, but are monotone: they are taken at the ends of intervals.
            Self::Median => {
                let each: Vec<_> =
                    tasks.iter().map(|runs| t_interval(runs)).collect::<Option<_>>()?;
                Some([0, 1].map(|end| median(each.iter().map(|ends| ends[end]).collect())))
            }
            Self::OptimalityGap => {
                let targets = around(1.0, of_pooled_mean(tasks).margin())?;
                let shifted = targets.map(|target| shortfall(tasks, target));
                // A common shift is too gentle where only some of the tasks fall short.
                let capped = |runs: &Vec<f64>| runs.iter().map(|score| score.min(1.0)).collect();
                let margin = of_pooled_mean(&tasks.iter().map(capped).collect::<Vec<_>>()).margin();
                let [low, high] = around(self.of(tasks), margin)?;
                Some([low.min(shifted[0]).max(0.0), high.max(shifted[1])])
            }
        }
    }
}

fn median(values: Vec<f64>) -> f64 {
    let outer = values.len().saturating_sub(1) / 2;
    mean(&sorted(values.clone())[outer..values.len() - outer])
}

fn shortfall(tasks: &[Vec<f64>], target: f64) -> f64 {
    mean(&tasks.iter().flatten().map(|score| (target - score).max(0.0)).collect::<Vec<_>>())
}

fn of_pooled_mean(tasks: &[Vec<f64>]) -> Variance {
    let all = tasks.iter().map(Vec::len).sum::<usize>() as f64;
    Variance::sum(
        tasks.iter().map(|runs| Variance::of_mean(runs).weighted(runs.len() as f64 / all)),
    )
}

/// Tukey and McLaughlin's variance of a trimmed mean, from scores that are winsorised.
fn of_iqm(tasks: &[Vec<f64>]) -> Variance {
    let scores = sorted(tasks.concat());
    let inner = &scores[scores.len() / 4..scores.len() - scores.len() / 4];
    let winsorise = |score: &f64| score.max(inner[0]).min(inner[inner.len() - 1]);
    let winsorised: Vec<Vec<f64>> =
        tasks.iter().map(|runs| runs.iter().map(winsorise).collect()).collect();
    let (all, kept, plain) = (scores.len() as f64, inner.len() as f64, of_pooled_mean(&winsorised));
    Variance {
        value: plain.value * all * (all - 1.0) / (kept * (kept - 1.0)),
        freedom: plain.freedom.min(kept - 1.0),
    }
}

/// The chance that a run of `x` beats a run of `y`, ties counting a half, averaged over the tasks.
pub fn probability_of_improvement(x: &[Vec<f64>], y: &[Vec<f64>]) -> f64 {
    let on_task = |(x, y): (&Vec<f64>, &Vec<f64>)| {
        let half_wins =
            |a| y.iter().map(|b| usize::from(a > b) + usize::from(a >= b)).sum::<usize>();
        x.iter().map(half_wins).sum::<usize>() as f64 / (2 * x.len() * y.len()) as f64
    };
    x.iter().zip(y).map(on_task).sum::<f64>() / x.len() as f64
}

/// Newcombe's (2006) score interval of [`probability_of_improvement`]. It keeps its width where one
/// policy wins every time.
pub fn improvement_interval(x: &[Vec<f64>], y: &[Vec<f64>]) -> [f64; 2] {
    score_interval(probability_of_improvement(x, y), |p| {
        let on_task = |(x, y): (&Vec<f64>, &Vec<f64>)| {
            let others = (x.len() + y.len()) as f64 / 2.0 - 1.0;
            let dependence = others * ((1.0 - p) / (2.0 - p) + p / (1.0 + p));
            p * (1.0 - p) * (1.0 + dependence) / (x.len() * y.len()) as f64
        };
        x.iter().zip(y).map(on_task).sum::<f64>() / x.len().pow(2) as f64
    })
}

/// For each threshold, the share of all scores strictly above it.
pub fn profile(tasks: &[Vec<f64>], thresholds: &[f64]) -> Vec<f64> {
    let scores = sorted(tasks.concat());
    let above = |&threshold: &f64| scores.len() - scores.partition_point(|&s| s <= threshold);
    thresholds.iter().map(|threshold| above(threshold) as f64 / scores.len() as f64).collect()
}

/// Wilson's interval at each point of a [`profile`].
pub fn profile_band(tasks: &[Vec<f64>], thresholds: &[f64]) -> Vec<[f64; 2]> {
    let runs = tasks.iter().map(Vec::len).sum::<usize>() as f64;
    let interval = |share| score_interval(share, |p| p * (1.0 - p) / runs);
    profile(tasks, thresholds).into_iter().map(interval).collect()
}

/// The probabilities from which `observed` lies within [`Z`] standard deviations.
fn score_interval(observed: f64, variance: impl Fn(f64) -> f64) -> [f64; 2] {
    [0.0, 1.0].map(|mut outside: f64| {
        let mut inside = observed;
        for _ in 0..40 {
            let middle = inside.midpoint(outside);
            let fits = (middle - observed).powi(2) <= Z * Z * variance(middle);
            *(if fits { &mut inside } else { &mut outside }) = middle;
        }
        inside
    })
}
