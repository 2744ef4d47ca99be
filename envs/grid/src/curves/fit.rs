//! Logistic curves, and their least-squares fit.

use serde::Deserialize;

/// `floor + rise / (1 + exp(-steepness (x - midpoint)))`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub(crate) struct Logistic {
    pub floor: f64,
    pub rise: f64,
    pub steepness: f64,
    pub midpoint: f64,
}

impl Logistic {
    fn share(&self, x: f64) -> f64 {
        1.0 / (1.0 + (-self.steepness * (x - self.midpoint)).exp())
    }

    pub fn at(&self, x: f64) -> f64 {
        self.floor + self.rise * self.share(x)
    }

    pub fn slope(&self, x: f64) -> f64 {
        let share = self.share(x);
        self.rise * self.steepness * share * (1.0 - share)
    }

    /// Fits points `(x, y)`. Floor and rise are linear given the other two, which come from a grid.
    pub fn fit(points: &[(f64, f64)]) -> Self {
        const GRID: u32 = 60;
        let xs = || points.iter().map(|point| point.0);
        let (low, high) =
            (xs().fold(f64::MAX, f64::min) - 1.0, xs().fold(f64::MIN, f64::max) + 1.0);
        let mut best = Self { floor: 0.0, rise: 0.0, steepness: 1.0, midpoint: low };
        let mut least_error = f64::INFINITY;
        for cell in 0..GRID * GRID {
            let [across, up] =
                [cell % GRID, cell / GRID].map(|n| f64::from(n) / f64::from(GRID - 1));
            let (steepness, midpoint) = (0.2 * 20f64.powf(up), low + (high - low) * across);
            let curve = Self { steepness, midpoint, ..best }.regressed(points);
            let error = points.iter().map(|&(x, y)| (curve.at(x) - y).powi(2)).sum();
            if error < least_error {
                (best, least_error) = (curve, error);
            }
        }
        best
    }

    fn regressed(self, points: &[(f64, f64)]) -> Self {
        let mean = |of: &dyn Fn(f64, f64) -> f64| {
            points.iter().map(|&(x, y)| of(self.share(x), y)).sum::<f64>() / points.len() as f64
        };
        let (mean_share, mean_y) = (mean(&|share, _| share), mean(&|_, y| y));
        let spread = mean(&|share, _| (share - mean_share).powi(2));
        let rise = mean(&|share, y| (share - mean_share) * (y - mean_y)) / spread.max(1e-12);
        Self { floor: mean_y - rise * mean_share, rise, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fit_recovers_values_and_slopes() {
        let truth = Logistic { floor: 400.0, rise: 300.0, steepness: 1.1, midpoint: 5.7 };
        let points: Vec<_> = (3..=9).map(f64::from).map(|x| (x, truth.at(x))).collect();
        let fitted = Logistic::fit(&points);
        for (x, y) in points {
            let slope = (truth.at(x + 1e-4) - truth.at(x - 1e-4)) / 2e-4;
            assert!((fitted.at(x) - y).abs() < 3.0);
            assert!((fitted.slope(x) - slope).abs() < 4.0);
        }
    }
}
