//! Statistics over a few runs, as Agarwal et al. (2021) define them in `rliable`.
//!
//! Scores come as one `Vec` of runs per task. Every resampling draws from a fixed stream, so the
//! same scores always give the same interval.

use rlgrid_core::random::{self, RngExt, Stream};

/// How many resamples stand behind an interval over runs.
pub const RESAMPLES: usize = 50_000;
/// How many resamples stand behind a profile's band.
pub const PROFILE_RESAMPLES: usize = 2_000;
/// The fewest seeds from which a difference is claimed. Even then, one of two equal policies wins
/// on every seed once in 32 times; with three seeds it is once in 8.
pub const SEEDS_TO_CLAIM: usize = 5;

/// The arithmetic mean; NaN if there are no values.
pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The interquartile mean: the mean without the lowest and the highest quarter, rounded down.
pub fn iqm(values: &[f64]) -> f64 {
    let (sorted, dropped) = (sorted(values.to_vec()), values.len() / 4);
    mean(&sorted[dropped..values.len() - dropped])
}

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
            Self::Median => quantile(&sorted(means()), 0.5),
            Self::OptimalityGap => {
                mean(&tasks.iter().flatten().map(|s| 1.0 - s.min(1.0)).collect::<Vec<_>>())
            }
        }
    }

    /// Its 95% stratified bootstrap interval.
    pub fn interval(self, tasks: &[Vec<f64>]) -> [f64; 2] {
        bootstrap(tasks, RESAMPLES, |tasks| self.of(tasks))
    }
}

/// The 95% percentile interval of `statistic`, redrawing each stratum from itself with replacement.
/// Resamples in which the statistic is undefined are left out.
pub fn bootstrap<T: Copy>(
    strata: &[Vec<T>],
    resamples: usize,
    statistic: impl Fn(&[Vec<T>]) -> f64,
) -> [f64; 2] {
    let mut resampler = Resampler::new(strata);
    central((0..resamples).map(|_| statistic(resampler.draw())).collect())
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

/// The 95% interval of [`probability_of_improvement`], with `x` and `y` resampled independently.
pub fn improvement_interval(x: &[Vec<f64>], y: &[Vec<f64>]) -> [f64; 2] {
    bootstrap(&[x, y].concat(), PROFILE_RESAMPLES, |both| {
        let (x, y) = both.split_at(x.len());
        probability_of_improvement(x, y)
    })
}

/// For each threshold, the share of all scores strictly above it.
pub fn profile(tasks: &[Vec<f64>], thresholds: &[f64]) -> Vec<f64> {
    let scores = sorted(tasks.concat());
    let above = |&threshold: &f64| scores.len() - scores.partition_point(|&s| s <= threshold);
    thresholds.iter().map(|threshold| above(threshold) as f64 / scores.len() as f64).collect()
}

/// The pointwise 95% band of a [`profile`].
pub fn profile_band(tasks: &[Vec<f64>], thresholds: &[f64]) -> Vec<[f64; 2]> {
    let mut resampler = Resampler::new(tasks);
    let profiles: Vec<_> =
        (0..PROFILE_RESAMPLES).map(|_| profile(resampler.draw(), thresholds)).collect();
    (0..thresholds.len()).map(|at| central(profiles.iter().map(|p| p[at]).collect())).collect()
}

struct Resampler<'a, T> {
    strata: &'a [Vec<T>],
    drawn: Vec<Vec<T>>,
    stream: Stream,
}

impl<'a, T: Copy> Resampler<'a, T> {
    fn new(strata: &'a [Vec<T>]) -> Self {
        Self { strata, drawn: strata.to_vec(), stream: random::stream(0, "bootstrap", 0) }
    }

    fn draw(&mut self) -> &[Vec<T>] {
        for (drawn, stratum) in self.drawn.iter_mut().zip(self.strata) {
            drawn.fill_with(|| stratum[self.stream.random_range(0..stratum.len())]);
        }
        &self.drawn
    }
}

pub fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_unstable_by(f64::total_cmp);
    values
}

fn central(mut values: Vec<f64>) -> [f64; 2] {
    values.retain(|value| !value.is_nan());
    let values = sorted(values);
    [quantile(&values, 0.025), quantile(&values, 0.975)]
}

/// Interpolates linearly between order statistics, as NumPy does by default.
fn quantile(sorted: &[f64], share: f64) -> f64 {
    let Some(last) = sorted.len().checked_sub(1) else { return f64::NAN };
    let at = share * last as f64;
    let (low, high) = (sorted[at.floor() as usize], sorted[at.ceil() as usize]);
    low + (high - low) * at.fract()
}
