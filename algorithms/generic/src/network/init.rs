//! First weights, drawn from the run's own stream so that no backend's generator matters.

use rand_distr::StandardNormal;
use rlgrid_core::random::{RngExt, Stream};

use super::Layer;

/// How a perceptron's first weights are drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Init {
    /// Weights and biases uniform within ±1/√inputs, as in PyTorch.
    Uniform,
    /// Orthogonal weights times √2, or times this gain in the head; biases of zero.
    Orthogonal(f32),
}

impl Init {
    /// A layer's weight, `[outputs][inputs]`, and its bias.
    pub(super) fn draw(
        self,
        layer: Layer,
        is_head: bool,
        stream: &mut Stream,
    ) -> (Vec<f32>, Vec<f32>) {
        let Layer { inputs, outputs, .. } = layer;
        match self {
            Self::Uniform => {
                let bound = (inputs as f32).sqrt().recip();
                let mut draw = |n| (0..n).map(|_| stream.random_range(-bound..bound)).collect();
                (draw(outputs * inputs), draw(outputs))
            }
            Self::Orthogonal(head_gain) => {
                let gain = if is_head { f64::from(head_gain) } else { std::f64::consts::SQRT_2 };
                let basis = orthonormal(inputs.min(outputs), inputs.max(outputs), stream);
                let weight = (0..outputs * inputs).map(|at| {
                    let (row, column) = (at / inputs, at % inputs);
                    let entry =
                        if outputs < inputs { basis[row][column] } else { basis[column][row] };
                    (gain * entry) as f32
                });
                (weight.collect(), vec![0.0; outputs])
            }
        }
    }
}

/// Gram-Schmidt on normal draws, which is the Q of a QR factorisation with a positive diagonal.
fn orthonormal(count: usize, length: usize, stream: &mut Stream) -> Vec<Vec<f64>> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let mut basis: Vec<Vec<f64>> = Vec::with_capacity(count);
    for _ in 0..count {
        let mut vector: Vec<f64> = (0..length).map(|_| stream.sample(StandardNormal)).collect();
        for earlier in &basis {
            let overlap = dot(&vector, earlier);
            vector.iter_mut().zip(earlier).for_each(|(v, e)| *v -= overlap * e);
        }
        let norm = dot(&vector, &vector).sqrt();
        vector.iter_mut().for_each(|v| *v /= norm);
        basis.push(vector);
    }
    basis
}
