//! Small dense complex matrices: the impedances and admittances of one element.

use std::ops::{Index, IndexMut};

pub(crate) use num_complex::Complex64 as Complex;

/// A square matrix, stored by rows.
#[derive(Clone, Debug, Default)]
pub(crate) struct Matrix {
    order: usize,
    entries: Vec<Complex>,
}

impl Matrix {
    pub fn zeros(order: usize) -> Self {
        Self { order, entries: vec![Complex::ZERO; order * order] }
    }

    pub fn from_fn(order: usize, entry: impl Fn(usize, usize) -> Complex) -> Self {
        Self { order, entries: (0..order * order).map(|k| entry(k / order, k % order)).collect() }
    }

    pub fn diagonal(order: usize, value: Complex) -> Self {
        Self::from_fn(order, |i, j| if i == j { value } else { Complex::ZERO })
    }

    /// The phase matrix with these positive-, negative- and zero-sequence values.
    pub fn from_sequences(order: usize, [positive, negative, zero]: [Complex; 3]) -> Self {
        let turn = Complex::from_polar(1.0, 120f64.to_radians());
        Self::from_fn(order, |i, j| {
            if i == j {
                (positive + negative + zero) / 3.0
            } else if positive == negative {
                (zero - positive) / 3.0
            } else {
                let ahead = if (i + 1) % 3 == j % 3 { turn } else { turn.conj() };
                (zero + positive * ahead + negative * ahead.conj()) / 3.0
            }
        })
    }

    pub fn order(&self) -> usize {
        self.order
    }

    pub fn is_finite(&self) -> bool {
        self.entries.iter().all(|entry| entry.is_finite())
    }

    pub fn map(&self, f: impl Fn(Complex) -> Complex) -> Self {
        Self { order: self.order, entries: self.entries.iter().map(|&entry| f(entry)).collect() }
    }

    /// The entries that are not zero, with their row and column.
    pub fn nonzeros(&self) -> impl Iterator<Item = (usize, usize, Complex)> {
        let entries = self.entries.iter().enumerate().filter(|(_, entry)| **entry != Complex::ZERO);
        entries.map(|(k, &entry)| (k / self.order, k % self.order, entry))
    }

    pub fn rows(&self) -> impl Iterator<Item = &[Complex]> {
        self.entries.chunks(self.order.max(1))
    }

    pub fn times(&self, vector: &[Complex]) -> Vec<Complex> {
        (0..self.order).map(|i| (0..self.order).map(|j| self[(i, j)] * vector[j]).sum()).collect()
    }

    /// `None` if the matrix is singular.
    pub fn inverse(&self) -> Option<Self> {
        let mut inverse = Self::diagonal(self.order, Complex::ONE);
        solve_in_place(self.order, &mut self.entries.clone(), &mut inverse.entries)?;
        Some(inverse)
    }

    /// Kron reduction: folds row and column `k` into the others, and leaves them zero.
    pub fn eliminate(&mut self, k: usize) {
        let pivot = self[(k, k)];
        let (order, before) = (self.order, &*self);
        *self = Self::from_fn(order, |i, j| {
            if i == k || j == k {
                Complex::ZERO
            } else if pivot == Complex::ZERO {
                before[(i, j)]
            } else {
                before[(i, j)] - before[(i, k)] * before[(k, j)] / pivot
            }
        });
    }

    /// The admittance matrix of two terminals joined by this one.
    pub fn between_terminals(&self) -> Self {
        let n = self.order;
        Self::from_fn(2 * n, |i, j| self[(i % n, j % n)] * if i / n == j / n { 1.0 } else { -1.0 })
    }

    /// Adds an admittance driven by the voltage across `columns`, whose current flows between
    /// `rows`. They are the same pair for a plain branch.
    pub fn couple(&mut self, rows: [usize; 2], columns: [usize; 2], admittance: Complex) {
        self[(rows[0], columns[0])] += admittance;
        self[(rows[0], columns[1])] -= admittance;
        self[(rows[1], columns[0])] -= admittance;
        self[(rows[1], columns[1])] += admittance;
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = Complex;

    fn index(&self, (row, column): (usize, usize)) -> &Complex {
        &self.entries[row * self.order + column]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut Complex {
        &mut self.entries[row * self.order + column]
    }
}

/// Overwrites `b` with `a⁻¹b`, by Gaussian elimination with partial pivoting. Both are stored by
/// rows, and have `order` of them. `None` if `a` is singular.
// Inlined so that the loops unroll for the 3×3 blocks that a tap move works out again.
#[inline(always)]
pub(crate) fn solve_in_place(order: usize, a: &mut [Complex], b: &mut [Complex]) -> Option<()> {
    let width = b.len().checked_div(order)?;
    for k in 0..order {
        let size = |row: &usize| a[row * order + k].l1_norm();
        let best = (k..order).max_by(|i, j| size(i).total_cmp(&size(j)))?;
        if best != k {
            (0..order).for_each(|j| a.swap(k * order + j, best * order + j));
            (0..width).for_each(|j| b.swap(k * width + j, best * width + j));
        }
        for i in k + 1..order {
            let factor = a[i * order + k] / a[k * order + k];
            (k + 1..order).for_each(|j| a[i * order + j] -= factor * a[k * order + j]);
            (0..width).for_each(|j| b[i * width + j] -= factor * b[k * width + j]);
        }
    }
    for k in (0..order).rev() {
        for j in 0..width {
            let known: Complex = (k + 1..order).map(|i| a[k * order + i] * b[i * width + j]).sum();
            b[k * width + j] = (b[k * width + j] - known) / a[k * order + k];
        }
    }
    b.iter().all(|entry| entry.is_finite()).then_some(())
}
