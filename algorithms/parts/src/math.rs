//! Arithmetic for update rules. `exp` and `ln` have no branches or calls, so that loops over them
//! vectorise. They are within two units of the last place, and give the same bits on every machine.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use rand_distr::StandardNormal;
use rlgrid_core::random::{RngExt, Stream};

/// e to the power of `x`. It is exactly 0 below -60, which keeps slow subnormal numbers out of the
/// gradients, and stops growing at 80.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    /// Adding this leaves the nearest whole number in the low bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    /// The leading bits of ln 2, whose small multiples are exact, and the rest.
    const LN_2_HEAD: f32 = 355.0 / 512.0;
    const LN_2_TAIL: f32 = (std::f64::consts::LN_2 - LN_2_HEAD as f64) as f32;

    let clamped = x.clamp(-60.0, 80.0);
    let shifted = clamped * LOG2_E + ROUNDER;
    let doublings = shifted - ROUNDER;
    let r = clamped - doublings * LN_2_HEAD - doublings * LN_2_TAIL;
    let high = 1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0 + r * (1.0 / 5040.0)));
    let series = 1.0 + r * (1.0 + r * (0.5 + r * (1.0 / 6.0 + r * high)));
    let power = f32::from_bits((shifted.to_bits() << 23).wrapping_add(1_f32.to_bits()));
    if x < -60.0 { 0.0 } else { series * power }
}

/// The natural logarithm of a positive, normal `x`.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    let doublings = x.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()).cast_signed() >> 23;
    let near_one = f32::from_bits(x.to_bits().wrapping_sub((doublings << 23).cast_unsigned()));
    let s = (near_one - 1.0) / (near_one + 1.0);
    let z = s * s;
    let series = 2.0 + z * (2.0 / 3.0 + z * (2.0 / 5.0 + z * (2.0 / 7.0 + z * (2.0 / 9.0))));
    doublings as f32 * LN_2 + s * series
}

/// The lesser of two numbers. Unlike `f32::min`, it keeps a NaN from either side.
#[inline(always)]
pub fn min(a: f32, b: f32) -> f32 {
    if b < a || b.is_nan() { b } else { a }
}

/// Subtracts the mean and divides by the sample deviation; a single value stays as it is.
pub fn standardize(values: &mut [f32]) {
    if values.len() > 1 {
        let count = values.len() as f32;
        let mean = values.iter().sum::<f32>() / count;
        let variance = values.iter().map(|x| (x - mean).powi(2)).sum::<f32>() / (count - 1.0);
        let scale = (variance.sqrt() + 1e-8).recip();
        values.iter_mut().for_each(|x| *x = (*x - mean) * scale);
    }
}

/// Calls `row` on each pair of an element to change and one to read, and sums what it gives. The
/// sums are taken by lane, so that the loop vectorises.
#[inline(always)]
pub fn sum_rows<const N: usize>(
    changed: &mut [f32],
    read: &[f32],
    row: impl Fn(&mut f32, f32) -> [f32; N],
) -> [f32; N] {
    const LANES: usize = 8;
    let mut sums = [[0.0; LANES]; N];
    let ((groups, rest), (read_groups, read_rest)) =
        (changed.as_chunks_mut::<LANES>(), read.as_chunks::<LANES>());
    for (changed, read) in groups.iter_mut().zip(read_groups) {
        // The terms are stored before they are summed, or the compiler takes them one by one.
        let mut terms = [[0.0; LANES]; N];
        for lane in 0..LANES {
            let own = row(&mut changed[lane], read[lane]);
            (0..N).for_each(|term| terms[term][lane] = own[term]);
        }
        let pairs = sums.as_flattened_mut().iter_mut().zip(terms.as_flattened());
        pairs.for_each(|(sum, term)| *sum += term);
    }
    for (lane, (changed, &read)) in rest.iter_mut().zip(read_rest).enumerate() {
        sums.iter_mut().zip(row(changed, read)).for_each(|(sums, term)| sums[lane] += term);
    }
    sums.map(|lanes| lanes.iter().sum())
}

/// Fills a table with draws from the standard normal distribution.
pub fn fill_normal(table: &mut [f32], stream: &mut Stream) {
    table.fill_with(|| stream.sample(StandardNormal));
}

/// The first of the greatest allowed values. An empty mask allows all.
#[inline]
pub(crate) fn argmax(values: &[f32], mask: &[bool]) -> usize {
    let mut best = (mask.iter().position(|&allowed| allowed).unwrap_or(0), f32::NEG_INFINITY);
    for (at, &value) in values.iter().enumerate() {
        if value > best.1 && mask.get(at).copied().unwrap_or(true) {
            best = (at, value);
        }
    }
    best.0
}

/// Whether there is no NaN and no infinity.
#[inline]
pub(crate) fn all_finite(values: &[f32]) -> bool {
    values.iter().fold(true, |finite, value| finite & value.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_and_ln_agree_with_double_precision() {
        for x in (-59_999..80_000).step_by(7).map(|i| i as f32 / 1000.0) {
            let want = f64::from(x).exp();
            assert!((f64::from(exp(x)) / want - 1.0).abs() < 2.4e-7, "exp({x})");
            let (y, want) = (want as f32, f64::from(want as f32).ln());
            assert!((f64::from(ln(y)) - want).abs() <= 2.4e-7 * want.abs(), "ln({y})");
        }
        assert_eq!((exp(0.0), exp(-1e8), exp(f32::NEG_INFINITY), ln(1.0)), (1.0, 0.0, 0.0, 0.0));
        assert!(exp(f32::NAN).is_nan() && exp(1e9).is_finite());
    }

    #[test]
    fn argmax_takes_the_first_allowed_best() {
        assert_eq!(argmax(&[1.0, 3.0, 3.0], &[]), 1);
        assert_eq!(argmax(&[1.0, 9.0, 3.0], &[true, false, true]), 2);
        assert_eq!(argmax(&[0.0, f32::NAN], &[false, true]), 1);
    }
}
