//! What every update rule does around its gradients: the checks, the clip, and Adam for the
//! parameters that belong to no network.

use rlgrid_core::{Archive, Error, Result, Scalars};
use rlgrid_network::AdamStep;

/// The factor that brings a gradient's norm down to `max_norm`.
pub fn clip_factor(norm: f64, max_norm: f64) -> f32 {
    (max_norm / (norm + 1e-6)).min(1.0) as f32
}

/// Stops at the first of these named numbers that is a NaN or an infinity.
#[inline]
pub fn require_finite<const N: usize>(numbers: [(&str, f64); N]) -> Result<()> {
    match numbers.iter().find(|(_, value)| !value.is_finite()) {
        Some((name, value)) => Err(Error::non_finite(format!("{name} is {value}"))),
        None => Ok(()),
    }
}

/// A few free parameters, such as log σ or log α, with their gradient and Adam's state.
#[derive(Clone, Debug)]
pub struct Parameters {
    /// The parameters.
    pub values: Vec<f32>,
    /// The loss's gradient at each, which the next step follows.
    pub gradients: Vec<f32>,
    first_moments: Vec<f32>,
    second_moments: Vec<f32>,
    steps: u64,
}

impl Parameters {
    /// Starts from these values.
    pub fn new(values: Vec<f32>) -> Self {
        let zeros = || vec![0.0; values.len()];
        Self {
            gradients: zeros(),
            first_moments: zeros(),
            second_moments: zeros(),
            steps: 0,
            values,
        }
    }

    /// The gradient's sum of squares.
    pub fn gradient_norm_squared(&self) -> f64 {
        self.gradients.iter().map(|&gradient| f64::from(gradient).powi(2)).sum()
    }

    /// Takes one step of Adam.
    pub fn step(&mut self, step: AdamStep) {
        self.steps += 1;
        let (rate, epsilon) = step.corrected(self.steps);
        let blend = |moment: &mut f32, beta: f64, value: f32| {
            *moment = beta as f32 * *moment + (1.0 - beta) as f32 * value;
            *moment
        };
        for (at, value) in self.values.iter_mut().enumerate() {
            let gradient = self.gradients[at] * step.gradient_scale;
            let first = blend(&mut self.first_moments[at], AdamStep::BETA_1, gradient);
            let second = blend(&mut self.second_moments[at], AdamStep::BETA_2, gradient * gradient);
            *value -= rate * first / (second.sqrt() + epsilon);
        }
    }

    /// Stores the values alone.
    pub(crate) fn store(&self, archive: &mut Archive, name: &str) {
        archive.put_f32(name, &[self.values.len()], self.values.clone());
    }

    pub(crate) fn load(&mut self, archive: &Archive, name: &str) -> Result<()> {
        self.values = archive.f32(name, &[self.values.len()])?.to_vec();
        Ok(())
    }

    /// The values and Adam's state, laid out as a network's.
    pub(crate) fn save(&self) -> Result<Archive> {
        let (mut state, shape) = (Archive::new(), [self.values.len()]);
        self.store(&mut state, "weights");
        state.put_f32("adam.m", &shape, self.first_moments.clone());
        state.put_f32("adam.v", &shape, self.second_moments.clone());
        state.put("adam.steps", &self.steps)?;
        Ok(state)
    }

    pub(crate) fn restore(&mut self, state: &Archive) -> Result<()> {
        self.load(state, "weights")?;
        self.first_moments = state.f32("adam.m", &[self.values.len()])?.to_vec();
        self.second_moments = state.f32("adam.v", &[self.values.len()])?.to_vec();
        self.steps = state.get("adam.steps")?;
        Ok(())
    }
}

/// The means of what a number of updates measured.
#[derive(Clone, Copy, Debug)]
pub struct Means<const N: usize> {
    sums: [f64; N],
    count: u64,
}

impl<const N: usize> Default for Means<N> {
    fn default() -> Self {
        Self { sums: [0.0; N], count: 0 }
    }
}

impl<const N: usize> Means<N> {
    /// Counts one update's numbers.
    pub fn add(&mut self, values: [f32; N]) {
        self.sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += f64::from(value));
        self.count += 1;
    }

    /// Logs the means, if there was any update, and starts afresh.
    pub fn log(&mut self, names: [&'static str; N], log: &mut Scalars) {
        let Self { sums, count } = std::mem::take(self);
        if count > 0 {
            names.into_iter().zip(sums).for_each(|(name, sum)| log.set(name, sum / count as f64));
        }
    }
}
