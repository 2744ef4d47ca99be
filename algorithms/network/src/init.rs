//! First weights, drawn from the run's own stream so that no backend's generator matters.

use rand_distr::StandardNormal;
use rlgrid_core::random::{RngExt, Stream};
use rlgrid_core::{Error, Result, stop};

use crate::Layer;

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
    pub(crate) fn draw(
        self,
        layer: Layer,
        is_head: bool,
        stream: &mut Stream,
    ) -> Result<(Vec<f32>, Vec<f32>)> {
        let Layer { inputs, outputs, .. } = layer;
        match self {
            Self::Uniform => {
                let bound = (inputs as f32).sqrt().recip();
                let mut draw = |n| (0..n).map(|_| stream.random_range(-bound..bound)).collect();
                Ok((draw(outputs * inputs), draw(outputs)))
            }
            Self::Orthogonal(head_gain) => {
                let gain = if is_head { f64::from(head_gain) } else { std::f64::consts::SQRT_2 };
                let basis = orthonormal(inputs.min(outputs), inputs.max(outputs), stream)?;
                let weight = (0..outputs * inputs).map(|at| {
                    let (row, column) = (at / inputs, at % inputs);
                    let entry =
                        if outputs < inputs { basis[row][column] } else { basis[column][row] };
                    (gain * entry) as f32
                });
                Ok((weight.collect(), vec![0.0; outputs]))
            }
        }
    }
}

/// Vectors that are orthogonalised side by side, since each one's sums are a chain of slow steps.
const TOGETHER: usize = 8;
/// The time grows with the cube of the width, so past this many vectors a request to stop is heeded.
const QUICK_VECTORS: usize = 512;

/// Gram-Schmidt on normal draws, which is the Q of a QR factorisation with a positive diagonal.
fn orthonormal(count: usize, length: usize, stream: &mut Stream) -> Result<Vec<Vec<f64>>> {
    let mut basis: Vec<Vec<f64>> = Vec::with_capacity(count);
    while basis.len() < count {
        if basis.len() >= QUICK_VECTORS && stop::requested() {
            return Err(Error::interrupted());
        }
        let lanes = 0..TOGETHER.min(count - basis.len());
        let mut vectors = vec![[0.0; TOGETHER]; length];
        for lane in lanes.clone() {
            vectors.iter_mut().for_each(|entries| entries[lane] = stream.sample(StandardNormal));
        }
        basis.iter().for_each(|earlier| remove_overlap(&mut vectors, earlier));
        for lane in lanes {
            let vector = vectors.iter().map(|entries| entries[lane]);
            let norm = vector.clone().map(|entry| entry * entry).sum::<f64>().sqrt();
            let unit: Vec<f64> = vector.map(|entry| entry / norm).collect();
            remove_overlap(&mut vectors, &unit);
            basis.push(unit);
        }
    }
    Ok(basis)
}

fn remove_overlap(vectors: &mut [[f64; TOGETHER]], unit: &[f64]) {
    let mut overlaps = [0.0; TOGETHER];
    for (entries, along) in vectors.iter().zip(unit) {
        overlaps.iter_mut().zip(entries).for_each(|(overlap, entry)| *overlap += entry * along);
    }
    for (entries, along) in vectors.iter_mut().zip(unit) {
        entries.iter_mut().zip(overlaps).for_each(|(entry, overlap)| *entry -= overlap * along);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering;

    use rlgrid_core::ErrorKind;
    use rlgrid_core::random::stream;

    use super::*;

    #[test]
    fn a_request_to_stop_ends_only_a_wide_draw() {
        stop::FLAG.store(true, Ordering::Relaxed);
        let stream = &mut stream(0, "weights", 0);
        assert_eq!(orthonormal(64, 64, stream).unwrap().len(), 64);
        assert_eq!(orthonormal(520, 520, stream).unwrap_err().kind(), ErrorKind::Interrupted);
    }
}
