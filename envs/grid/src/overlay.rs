//! The power of a training job: one trace, common to all its GPUs.

use std::path::Path;
use std::sync::LazyLock;

use rand_distr::{Distribution, Poisson, StandardNormal};
use rlgrid_core::random::{self, RngExt};
use rlgrid_core::{Result, require};

use crate::profile::{self, Points};
use crate::settings::Overlay;
use crate::shape::uniform;

const SAMPLES: usize = 10_000;
const SAMPLES_PER_SECOND: f64 = 10.0;
/// The greatest sample of OpenG2G's trace, by which it scales to a job's peak.
const REFERENCE_PEAK_WATTS: f64 = 334.45;

static TRACE: LazyLock<Vec<f64>> = LazyLock::new(trace);

/// Watts per GPU: plateaus of computation and communication, with noise, dips and a warm-up.
fn trace() -> Vec<f64> {
    let stream = &mut random::stream(0, "training trace", 0);
    let mut raw = Vec::new();
    while raw.len() < SAMPLES + 2 {
        for (watts, seconds) in [(225.0, [35.0, 40.0]), (175.0, [10.0, 15.0])] {
            let samples = (uniform(stream, seconds) * SAMPLES_PER_SECOND) as usize;
            raw.extend(
                (0..samples).map(|_| watts + 50.0 * stream.sample::<f64, _>(StandardNormal)),
            );
        }
    }
    let mut trace: Vec<f64> =
        raw.windows(3).take(SAMPLES).map(|three| three.iter().sum::<f64>() / 3.0).collect();
    let dips = Poisson::new(10.0).map_or(0.0, |dips| dips.sample(stream));
    for _ in 0..dips as u32 {
        let at = stream.random_range(0..SAMPLES);
        trace[at] -= uniform(stream, [120.0, 125.0]);
    }
    let warm_up = 18.0 * SAMPLES_PER_SECOND;
    for (at, watts) in trace.iter_mut().enumerate().take(warm_up as usize) {
        *watts = watts.min(50.0 + 175.0 * at as f64 / warm_up);
    }
    trace
}

/// The user's own trace: seconds from its first row, and shares of its greatest power.
pub(crate) struct Trace(Points);

impl Trace {
    pub fn read(path: &Path, rows_left: &mut usize) -> Result<Self> {
        let (points, _) = profile::read_points(path, None, "call it `power`", rows_left)?;
        let (start, peak) = (points[0].0, profile::peak(&points));
        require!(peak > 0.0, "{} is 0 throughout", path.display());
        let points: Points = points.iter().map(|&(t, power)| (t - start, power / peak)).collect();
        require!(points[points.len() - 1].0.is_finite(), "{} is too long", path.display());
        Ok(Self(points))
    }

    /// It starts again at the time of its last row.
    fn share(&self, t: f64) -> f64 {
        profile::interpolate(&self.0, t % self.0[self.0.len() - 1].0)
    }
}

impl Overlay {
    /// The whole job's power at second `t`.
    pub fn kw(&self, t: f64, own: Option<&Trace>) -> f64 {
        if self.gpus == 0 || t < self.start || t > self.end {
            return 0.0;
        }
        let peak_watts = f64::from(self.gpus) * self.peak_watts;
        if let Some(trace) = own {
            return peak_watts * trace.share(t - self.start) / 1000.0;
        }
        let position = ((t - self.start) * SAMPLES_PER_SECOND) % (SAMPLES - 1) as f64;
        let (before, after) = (TRACE[position as usize], TRACE[position as usize + 1]);
        let watts = before + (after - before) * position.fract();
        peak_watts / REFERENCE_PEAK_WATTS * watts / 1000.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_trace_has_the_mean_and_peak_of_openg2gs() {
        let mean = TRACE.iter().sum::<f64>() / SAMPLES as f64;
        assert!((mean - 211.36).abs() < 1.5, "{mean}");
        let peak = TRACE.iter().copied().fold(0.0, f64::max);
        assert!((peak - REFERENCE_PEAK_WATTS).abs() < 20.0, "{peak}");
    }
}
