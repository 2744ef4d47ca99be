//! Transposition in square blocks of registers.

use bytemuck::{cast_slice, cast_slice_mut};

use super::Lanes;
use crate::matrix::{LINE, Matrix};
use crate::threads::{self, PIECE};

/// Writes `source`, whose row count is a multiple of [`LINE`], transposed into `target`.
pub(crate) fn transpose<S: Lanes>(simd: S, source: &Matrix, target: &mut Matrix) {
    assert_eq!(source.rows(), target.columns());
    target.set_rows(source.columns());
    let (lanes, stride) = (S::F32_LANES, target.stride());
    let piece_rows = PIECE.div_ceil(stride).next_multiple_of(LINE);
    let pieces = target.values_mut().chunks_mut(piece_rows * stride).enumerate();
    threads::for_each(pieces, |(piece, target)| {
        simd.run(
            #[inline(always)]
            move || {
                let (across, down) = (source.stride() / lanes, stride / lanes);
                let from: &[S::f32s] = cast_slice(source.values());
                let to: &mut [S::f32s] = cast_slice_mut(target);
                for (band, from) in from.chunks_exact(lanes * across).enumerate() {
                    let from = &from[piece * piece_rows / lanes..];
                    for (column, to) in to.chunks_exact_mut(lanes * down).enumerate() {
                        let mut block = [simd.splat_f32s(0.0); LINE];
                        for row in 0..lanes {
                            block[row] = from[row * across + column];
                        }
                        simd.transpose(&mut block);
                        for row in 0..lanes {
                            to[row * down + band] = block[row];
                        }
                    }
                }
            },
        );
    });
}
