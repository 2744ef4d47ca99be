//! What differs between instruction sets.

use pulp::Simd;

use crate::matrix::LINE;

/// An instruction set, with the few operations that `pulp` does not make portable.
pub(crate) trait Lanes: Simd {
    /// Runs an `#[inline(always)]` closure with this instruction set's features. The `FnOnce`
    /// bound matters: given to `vectorize` directly, a closure is called through a shim that is
    /// not inlined, and runs fifty times more slowly.
    #[inline(always)]
    fn run<R>(self, work: impl FnOnce() -> R) -> R {
        self.vectorize(work)
    }

    /// The larger of the two, or NaN if `x` is, so that a diverged network shows.
    #[inline(always)]
    fn at_least(self, bound: Self::f32s, x: Self::f32s) -> Self::f32s {
        self.select_f32s(self.less_than_f32s(x, bound), bound, x)
    }

    /// The smaller of the two, or NaN if `x` is.
    #[inline(always)]
    fn at_most(self, bound: Self::f32s, x: Self::f32s) -> Self::f32s {
        self.select_f32s(self.less_than_f32s(bound, x), bound, x)
    }

    /// The square root of a positive normal number, to about one unit in the last place.
    #[inline(always)]
    fn root(self, x: Self::f32s) -> Self::f32s {
        self.sqrt_f32s(x)
    }

    /// `a0 b0 a1 b1 ...` over two vectors.
    #[inline(always)]
    fn zip(self, a: Self::f32s, b: Self::f32s) -> [Self::f32s; 2] {
        let (apart, mut zipped) = ([a, b], [a, b]);
        let from: &[f32] = bytemuck::cast_slice(&apart);
        for (at, to) in bytemuck::cast_slice_mut::<_, f32>(&mut zipped).iter_mut().enumerate() {
            *to = from[at % 2 * Self::F32_LANES + at / 2];
        }
        zipped
    }

    /// Transposes the square that the first `F32_LANES` vectors make.
    #[inline(always)]
    fn transpose(self, block: &mut [Self::f32s; LINE]) {
        // Each round moves one bit of an element's index from its row to its lane.
        for _ in 0..Self::F32_LANES.ilog2() {
            let (before, half) = (*block, Self::F32_LANES / 2);
            for row in 0..half {
                [block[2 * row], block[2 * row + 1]] = self.zip(before[row], before[row + half]);
            }
        }
    }

    /// The hyperbolic tangent, to a relative error of 3e-7 and never beyond ±1: a minimax fit of
    /// degree 9 over 8, out to where the function is flat in single precision.
    #[inline(always)]
    fn tanh<const N: usize>(self, mut x: [Self::f32s; N]) -> [Self::f32s; N] {
        const FLAT: f32 = 7.9;
        const ABOVE: [f32; 5] = [1.548_963_6e-8, 2.206_694_3e-5, 3.581_643_3e-3, 0.134_528_59, 1.0];
        const BELOW: [f32; 5] = [8.623_719_6e-7, 3.427_984_2e-4, 2.620_233_8e-2, 0.467_861_9, 1.0];
        let mut square = x;
        for (x, square) in x.iter_mut().zip(&mut square) {
            *x = self.at_most(self.splat_f32s(FLAT), self.at_least(self.splat_f32s(-FLAT), *x));
            *square = self.mul_f32s(*x, *x);
        }
        let (above, below) = (self.polynomial(ABOVE, square), self.polynomial(BELOW, square));
        for at in 0..N {
            x[at] = self.div_f32s(self.mul_f32s(x[at], above[at]), below[at]);
        }
        x
    }

    /// Horner's rule, with the highest power's coefficient first.
    #[inline(always)]
    fn polynomial<const N: usize>(self, terms: [f32; 5], x: [Self::f32s; N]) -> [Self::f32s; N] {
        let mut sums = [self.splat_f32s(terms[0]); N];
        for &term in &terms[1..] {
            for (sum, &x) in sums.iter_mut().zip(&x) {
                *sum = self.mul_add_e_f32s(*sum, x, self.splat_f32s(term));
            }
        }
        sums
    }
}

impl Lanes for pulp::Scalar {}

#[cfg(target_arch = "aarch64")]
impl Lanes for pulp::aarch64::Neon {}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use bytemuck::cast;
    use pulp::Simd;
    use pulp::x86::{V3, V4};

    use super::{LINE, Lanes};

    /// x86's minimum and maximum return their second operand when either is NaN.
    macro_rules! bounds_in_one_instruction {
        () => {
            #[inline(always)]
            fn at_least(self, bound: Self::f32s, x: Self::f32s) -> Self::f32s {
                self.max_f32s(bound, x)
            }

            #[inline(always)]
            fn at_most(self, bound: Self::f32s, x: Self::f32s) -> Self::f32s {
                self.min_f32s(bound, x)
            }
        };
    }

    impl Lanes for V3 {
        bounds_in_one_instruction!();

        /// Shuffles across a vector's halves are slow, so each quarter of the square is transposed
        /// where it lies, and then two quarters change places.
        #[inline(always)]
        fn transpose(self, block: &mut [Self::f32s; LINE]) {
            for _ in 0..2 {
                let before = *block;
                for (row, to) in [(0, 0), (1, 2), (4, 4), (5, 6)] {
                    let (a, b) = (cast(before[row]), cast(before[row + 2]));
                    block[to] = cast(self.avx._mm256_unpacklo_ps(a, b));
                    block[to + 1] = cast(self.avx._mm256_unpackhi_ps(a, b));
                }
            }
            for row in 0..4 {
                let (a, b) = (cast(block[row]), cast(block[row + 4]));
                block[row] = cast(self.avx._mm256_permute2f128_ps::<0x20>(a, b));
                block[row + 4] = cast(self.avx._mm256_permute2f128_ps::<0x31>(a, b));
            }
        }
    }

    impl Lanes for V4 {
        bounds_in_one_instruction!();

        /// The divider is no wider than AVX2's and Adam needs it for its quotient, so the root
        /// is an estimate and one Newton step.
        #[inline(always)]
        fn root(self, x: Self::f32s) -> Self::f32s {
            let inverse: Self::f32s = cast(self.avx512f._mm512_rsqrt14_ps(cast(x)));
            let estimate = self.mul_f32s(x, inverse);
            let residual = self.negate_mul_add_e_f32s(estimate, estimate, x);
            self.mul_add_e_f32s(residual, self.mul_f32s(inverse, self.splat_f32s(0.5)), estimate)
        }

        #[inline(always)]
        fn zip(self, a: Self::f32s, b: Self::f32s) -> [Self::f32s; 2] {
            const LOW: [u32; 16] = [0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23];
            const HIGH: [u32; 16] = [8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31];
            [
                cast(self.avx512f._mm512_permutex2var_ps(cast(a), cast(LOW), cast(b))),
                cast(self.avx512f._mm512_permutex2var_ps(cast(a), cast(HIGH), cast(b))),
            ]
        }
    }
}
