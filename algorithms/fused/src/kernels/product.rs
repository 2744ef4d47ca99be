//! The matrix product behind the forward and backward passes.
//!
//! A tile of the result stays in registers while numbers of the left matrix are broadcast against
//! vectors of the right one. Nothing is packed, as these matrices fit in the cache. Each element
//! is summed in order, so a row's result does not depend on the batch around it.

use bytemuck::{cast_slice, cast_slice_mut};
use rlgrid_algorithms::network::Activation;

use super::Lanes;
use crate::matrix::{Matrix, View};

/// What happens to each sum as it leaves the registers.
#[derive(Clone, Copy)]
pub(crate) enum Finish {
    Store,
    Tanh,
    Relu,
    /// The result's place holds an output of tanh; store the sum times the slope there.
    TanhSlope,
    /// The same for ReLU.
    ReluSlope,
}

impl Finish {
    /// An activation and its slope, if there are kernels for it.
    pub fn of(activation: Activation) -> Option<(Self, Self)> {
        match activation {
            Activation::Tanh => Some((Self::Tanh, Self::TanhSlope)),
            Activation::Relu => Some((Self::Relu, Self::ReluSlope)),
            _ => None,
        }
    }
}

/// `finish(left · right + bias)`.
#[derive(Clone, Copy)]
pub(crate) struct Product<'a> {
    pub left: View<'a>,
    pub right: &'a Matrix,
    pub bias: Option<&'a Matrix>,
    pub finish: Finish,
}

impl<'a> Product<'a> {
    pub fn new(left: View<'a>, right: &'a Matrix) -> Self {
        Self { left, right, bias: None, finish: Finish::Store }
    }

    /// Writes the first `left.rows` rows of `result`.
    pub fn write<S: Lanes>(&self, simd: S, result: &mut Matrix) {
        assert!(self.left.is_in_bounds() && self.left.columns <= self.right.rows());
        assert!(self.left.rows <= result.rows() && result.columns() == self.right.columns());
        let vectors = result.columns() / S::F32_LANES;
        let result = cast_slice_mut(result.values_mut());
        let mut column = 0;
        while column < vectors {
            // A tile, a row of the right matrix and a broadcast number must fit in the registers,
            // and a tile needs eight sums to hide the latency of each.
            column += match vectors - column {
                8.. if self.left.rows == 1 => self.panel::<S, 1, 8>(simd, result, column),
                4.. if S::REGISTER_COUNT >= 32 => self.panel::<S, 6, 4>(simd, result, column),
                2.. => self.panel::<S, 6, 2>(simd, result, column),
                _ => self.panel::<S, 8, 1>(simd, result, column),
            };
        }
    }

    /// Writes `WIDTH` vectors of every row, and returns `WIDTH`.
    #[inline(never)]
    fn panel<S: Lanes, const HEIGHT: usize, const WIDTH: usize>(
        &self,
        simd: S,
        result: &mut [S::f32s],
        column: usize,
    ) -> usize {
        simd.run(
            #[inline(always)]
            move || {
                let mut row = 0;
                while row < self.left.rows {
                    let rest = self.left.rows - row;
                    // Two tiles of four rows run faster than one of six and one of two.
                    row += if rest >= HEIGHT && (HEIGHT, rest) != (6, 8) {
                        self.tile::<S, HEIGHT, WIDTH>(simd, result, row, column)
                    } else if HEIGHT > 4 && rest >= 4 {
                        self.tile::<S, 4, WIDTH>(simd, result, row, column)
                    } else if HEIGHT > 2 && rest >= 2 {
                        self.tile::<S, 2, WIDTH>(simd, result, row, column)
                    } else {
                        self.tile::<S, 1, WIDTH>(simd, result, row, column)
                    };
                }
            },
        );
        WIDTH
    }

    /// Writes one tile, and returns `HEIGHT`.
    #[inline(always)]
    fn tile<S: Lanes, const HEIGHT: usize, const WIDTH: usize>(
        &self,
        simd: S,
        result: &mut [S::f32s],
        row: usize,
        column: usize,
    ) -> usize {
        let View { values, rows, columns: depth, row_step, column_step } = self.left;
        let stride = self.right.columns() / S::F32_LANES;
        assert!(row + HEIGHT <= rows && column + WIDTH <= stride);
        let mut start = [simd.splat_f32s(0.0); WIDTH];
        if let Some(bias) = self.bias {
            start.copy_from_slice(&cast_slice(bias.values())[column..][..WIDTH]);
        }
        let mut sums = [start; HEIGHT];
        let mut left = values.as_ptr().wrapping_add(row * row_step);
        let mut right = self.right.values().as_ptr().cast::<S::f32s>().wrapping_add(column);
        for _ in 0..depth {
            // SAFETY: `write` checked that the right matrix has `depth` rows, and the assertion
            // above that these vectors lie within one. A `Matrix` is aligned for any vector.
            let factors = unsafe { *right.cast::<[S::f32s; WIDTH]>() };
            for (at, sums) in sums.iter_mut().enumerate() {
                // SAFETY: `write` checked that the left matrix lies within its slice, and the
                // assertion above that this is one of its rows.
                let number = simd.splat_f32s(unsafe { *left.wrapping_add(at * row_step) });
                for (sum, &factor) in sums.iter_mut().zip(&factors) {
                    *sum = simd.mul_add_e_f32s(number, factor, *sum);
                }
            }
            left = left.wrapping_add(column_step);
            right = right.wrapping_add(stride);
        }

        let (zero, one) = (simd.splat_f32s(0.0), simd.splat_f32s(1.0));
        let result = &mut result[row * stride + column..];
        macro_rules! store {
            (|$sum:ident, $old:pat_param| $value:expr) => {
                for (at, sums) in sums.iter().enumerate() {
                    for (place, &$sum) in result[at * stride..][..WIDTH].iter_mut().zip(sums) {
                        let $old = *place;
                        *place = $value;
                    }
                }
            };
        }
        match self.finish {
            Finish::Store => store!(|sum, _| sum),
            Finish::Tanh => store!(|sum, _| simd.tanh(sum)),
            Finish::Relu => store!(|sum, _| simd.at_least(zero, sum)),
            Finish::TanhSlope => {
                store!(|sum, y| simd.mul_f32s(sum, simd.negate_mul_add_e_f32s(y, y, one)));
            }
            Finish::ReluSlope => {
                store!(|sum, y| simd.select_f32s(simd.less_than_f32s(zero, y), sum, zero));
            }
        }
        HEIGHT
    }
}

/// Writes `left · rightᵀ + bias` without padding, for a `right` of too few rows to fill a vector.
pub(crate) fn dot_rows<S: Lanes>(
    simd: S,
    left: &Matrix,
    right: &Matrix,
    bias: &[f32],
    result: &mut [f32],
) {
    assert_eq!(left.columns(), right.columns());
    simd.run(
        #[inline(always)]
        move || {
            let (stride, width) = (left.columns() / S::F32_LANES, right.rows());
            let left: &[S::f32s] = cast_slice(left.values());
            let right: &[S::f32s] = cast_slice(right.values());
            for (output, weights) in right.chunks_exact(stride).enumerate() {
                for (row, result) in left.chunks_exact(stride).zip(result.chunks_exact_mut(width)) {
                    let mut sum = simd.splat_f32s(0.0);
                    for (&x, &weight) in row.iter().zip(weights) {
                        sum = simd.mul_add_e_f32s(x, weight, sum);
                    }
                    result[output] = simd.reduce_sum_f32s(sum) + bias[output];
                }
            }
        },
    );
}
