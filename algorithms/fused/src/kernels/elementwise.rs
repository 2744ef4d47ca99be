//! Passes over every number of a matrix. Slices hold whole, aligned vectors.

use bytemuck::{cast_slice, cast_slice_mut};
use rlgrid_network::AdamStep;

use super::Lanes;
use crate::matrix::Matrix;
use crate::threads::{self, PIECE};

/// Moments below this become zero. Those of a dead unit would otherwise decay into subnormal
/// numbers, which processors handle a hundred times more slowly.
const NEGLIGIBLE: f32 = 1e-30;

/// One step of Adam, with the `rate` and `epsilon` of [`AdamStep::corrected`].
pub(crate) fn adam<S: Lanes>(
    simd: S,
    [parameters, first, second]: [&mut [f32]; 3],
    gradients: &[f32],
    (rate, epsilon): (f32, f32),
    gradient_scale: f32,
) {
    simd.run(
        #[inline(always)]
        move || {
            let (zero, negligible) = (simd.splat_f32s(0.0), simd.splat_f32s(NEGLIGIBLE));
            let (fall, epsilon) = (simd.splat_f32s(-rate), simd.splat_f32s(epsilon));
            let scale = f64::from(gradient_scale);
            let keep_1 = simd.splat_f32s(AdamStep::BETA_1 as f32);
            let keep_2 = simd.splat_f32s(AdamStep::BETA_2 as f32);
            let take_1 = simd.splat_f32s(((1.0 - AdamStep::BETA_1) * scale) as f32);
            let root_take_2 = simd.splat_f32s(((1.0 - AdamStep::BETA_2).sqrt() * scale) as f32);
            let moments = cast_slice_mut(first).iter_mut().zip(cast_slice_mut(second));
            let pairs = cast_slice_mut(parameters).iter_mut().zip(cast_slice(gradients));
            for ((parameter, &gradient), (m, v)) in pairs.zip(moments) {
                let mean = simd.mul_add_e_f32s(take_1, gradient, simd.mul_f32s(keep_1, *m));
                let is_negligible = simd.less_than_f32s(simd.abs_f32s(mean), negligible);
                *m = simd.select_f32s(is_negligible, zero, mean);
                let share = simd.mul_f32s(root_take_2, gradient);
                let square = simd.mul_add_e_f32s(share, share, simd.mul_f32s(keep_2, *v));
                *v = simd.select_f32s(simd.less_than_f32s(square, negligible), zero, square);
                let spread = simd.add_f32s(simd.root(simd.at_least(negligible, square)), epsilon);
                *parameter = simd.mul_add_e_f32s(fall, simd.div_f32s(*m, spread), *parameter);
            }
        },
    );
}

pub(crate) fn tanh<S: Lanes>(simd: S, matrix: &mut Matrix) {
    let (width, stride) = (matrix.columns() / S::F32_LANES, matrix.stride());
    let pieces = matrix.values_mut().chunks_mut(PIECE.next_multiple_of(stride));
    threads::for_each(pieces, |rows| {
        simd.run(
            #[inline(always)]
            move || {
                for row in
                    cast_slice_mut::<_, S::f32s>(rows).chunks_exact_mut(stride / S::F32_LANES)
                {
                    // Each is a long chain of dependent steps, so several are interleaved.
                    let (groups, rest) = row[..width].as_chunks_mut::<4>();
                    for group in groups {
                        *group = simd.tanh(*group);
                    }
                    for vector in rest {
                        [*vector] = simd.tanh([*vector]);
                    }
                }
            },
        );
    });
}

/// Moves `target` `share` of the way to `source`.
pub(crate) fn blend<S: Lanes>(simd: S, target: &mut [f32], source: &[f32], share: f32) {
    if share == 1.0 {
        return target.copy_from_slice(source);
    }
    simd.run(
        #[inline(always)]
        move || {
            let share = simd.splat_f32s(share);
            for (target, &source) in cast_slice_mut(target).iter_mut().zip(cast_slice(source)) {
                *target = simd.mul_add_e_f32s(share, simd.sub_f32s(source, *target), *target);
            }
        },
    );
}

pub(crate) fn sum_of_squares<S: Lanes>(simd: S, values: &[f32]) -> f64 {
    /// Independent sums hide the latency of each.
    const CHAINS: usize = 8;
    simd.run(
        #[inline(always)]
        move || {
            let (groups, rest) = cast_slice::<f32, S::f32s>(values).as_chunks::<CHAINS>();
            let mut sums = [simd.splat_f32s(0.0); CHAINS];
            for group in groups {
                for chain in 0..CHAINS {
                    sums[chain] = simd.mul_add_e_f32s(group[chain], group[chain], sums[chain]);
                }
            }
            let mut total = simd.splat_f32s(0.0);
            for &vector in rest {
                total = simd.mul_add_e_f32s(vector, vector, total);
            }
            for sum in sums {
                total = simd.add_f32s(total, sum);
            }
            f64::from(simd.reduce_sum_f32s(total))
        },
    )
}
