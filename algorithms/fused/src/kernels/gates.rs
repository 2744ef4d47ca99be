//! A GRU's gates and their slopes, for the rows of one step. The symbols are those of `gru.rs`.

use super::Lanes;
use super::elementwise::tanh;
use crate::matrix::Matrix;

#[inline(always)]
fn thirds(row: &mut [f32], units: usize) -> [&mut [f32]; 3] {
    let (first, rest) = row.split_at_mut(units);
    let (second, third) = rest.split_at_mut(units);
    [first, second, &mut third[..units]]
}

/// Replaces `a` in `gates` by `[r z n]`, and writes the new states.
pub(crate) fn gru_step<S: Lanes>(
    simd: S,
    units: usize,
    [before, recalled]: [&[f32]; 2],
    [gates, after]: [&mut [f32]; 2],
    [sigmoids, candidates]: &mut [Matrix; 2],
) {
    let rows = before.len() / units;
    sigmoids.set_rows(rows);
    candidates.set_rows(rows);
    simd.run(
        #[inline(always)]
        move || {
            // σ(x) = ½ + ½ tanh(x/2), so one kernel serves all three gates.
            for (row, (a, b)) in gates.chunks(3 * units).zip(recalled.chunks(3 * units)).enumerate()
            {
                let halves = sigmoids.row_mut(row)[..2 * units].iter_mut();
                halves.zip(a.iter().zip(b)).for_each(|(half, (a, b))| *half = 0.5 * (a + b));
            }
            tanh(simd, sigmoids);
            for (row, gates) in gates.chunks_mut(3 * units).enumerate() {
                for (gate, tanh) in gates[..2 * units].iter_mut().zip(sigmoids.row(row)) {
                    *gate = 0.5 + 0.5 * tanh;
                }
                let [r, _, a] = thirds(gates, units);
                let b = &recalled[(3 * row + 2) * units..][..units];
                let sums = &mut candidates.row_mut(row)[..units];
                (0..units).for_each(|at| sums[at] = a[at] + r[at] * b[at]);
            }
            tanh(simd, candidates);
            for (row, gates) in gates.chunks_mut(3 * units).enumerate() {
                let [_, z, n] = thirds(gates, units);
                n.copy_from_slice(&candidates.row(row)[..units]);
                let (h, next) =
                    (&before[row * units..][..units], &mut after[row * units..][..units]);
                (0..units).for_each(|at| next[at] = n[at] + z[at] * (h[at] - n[at]));
            }
        },
    );
}

/// Given in `carried` the gradient at the new states, replaces `gates` and `recalled` by the
/// gradients at `a` and `b`, and `carried` by the part that reaches the old states through `z`.
pub(crate) fn gru_slopes<S: Lanes>(
    simd: S,
    units: usize,
    before: &[f32],
    [gates, recalled, carried]: [&mut [f32]; 3],
) {
    simd.run(
        #[inline(always)]
        move || {
            let tables = gates.chunks_mut(3 * units).zip(recalled.chunks_mut(3 * units));
            let states = before.chunks_exact(units).zip(carried.chunks_exact_mut(units));
            for ((gates, recalled), (h, gradient)) in tables.zip(states) {
                let ([r, z, n], [b_r, b_z, b_n]) = (thirds(gates, units), thirds(recalled, units));
                for at in 0..units {
                    let at_n = gradient[at] * (1.0 - z[at]) * (1.0 - n[at] * n[at]);
                    let at_z = gradient[at] * (h[at] - n[at]) * z[at] * (1.0 - z[at]);
                    let at_r = at_n * b_n[at] * r[at] * (1.0 - r[at]);
                    gradient[at] *= z[at];
                    (b_r[at], b_z[at], b_n[at]) = (at_r, at_z, at_n * r[at]);
                    (r[at], z[at], n[at]) = (at_r, at_z, at_n);
                }
            }
        },
    );
}
