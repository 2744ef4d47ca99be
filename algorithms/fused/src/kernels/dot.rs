//! The product for a head of too few outputs to fill a vector.

use bytemuck::cast_slice;

use super::Lanes;
use crate::matrix::Matrix;

/// Writes `left · rightᵀ + bias` without padding.
pub(crate) fn dot_rows<S: Lanes>(
    simd: S,
    left: &Matrix,
    right: &Matrix,
    bias: &[f32],
    result: &mut [f32],
) {
    /// Rows taken together hide the latency of each other's sums.
    const TOGETHER: usize = 4;
    assert_eq!(left.columns(), right.columns());
    simd.run(
        #[inline(always)]
        move || {
            let (width, grouped) = (right.rows(), left.rows() / TOGETHER * TOGETHER);
            for (output, &bias) in bias[..width].iter().enumerate() {
                let weights = cast_slice(right.row(output));
                for first in (0..grouped).step_by(TOGETHER) {
                    let sums = dots::<S, TOGETHER>(simd, left, first, weights);
                    for (at, sum) in sums.into_iter().enumerate() {
                        result[(first + at) * width + output] = simd.reduce_sum_f32s(sum) + bias;
                    }
                }
                for row in grouped..left.rows() {
                    let [sum] = dots(simd, left, row, weights);
                    result[row * width + output] = simd.reduce_sum_f32s(sum) + bias;
                }
            }
        },
    );
}

/// Each lane's part of the product of `weights` with `ROWS` rows from `first` on.
#[inline(always)]
fn dots<S: Lanes, const ROWS: usize>(
    simd: S,
    left: &Matrix,
    first: usize,
    weights: &[S::f32s],
) -> [S::f32s; ROWS] {
    let step = left.stride() / S::F32_LANES;
    let all: &[S::f32s] = cast_slice(left.values());
    let mut rows = [weights; ROWS];
    for (at, row) in rows.iter_mut().enumerate() {
        *row = &all[(first + at) * step..][..weights.len()];
    }
    let mut sums = [simd.splat_f32s(0.0); ROWS];
    for (at, &weight) in weights.iter().enumerate() {
        for (sum, row) in sums.iter_mut().zip(&rows) {
            *sum = simd.mul_add_e_f32s(row[at], weight, *sum);
        }
    }
    sums
}
