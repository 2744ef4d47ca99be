//! Row-major matrices whose rows start on cache lines.

use bytemuck::{Pod, Zeroable};

/// The floats in a cache line, and in the widest vector.
pub(crate) const LINE: usize = 16;

/// `width` rounded up to whole cache lines.
pub(crate) fn padded(width: usize) -> usize {
    width.next_multiple_of(LINE)
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f32; LINE]);

/// A matrix whose rows are padded to whole cache lines.
#[derive(Clone)]
pub(crate) struct Matrix {
    lines: Vec<Line>,
    rows: usize,
    columns: usize,
    stride: usize,
}

impl Matrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        let columns = padded(columns);
        let mut matrix = Self { lines: Vec::new(), rows: 0, columns, stride: columns };
        matrix.set_rows(rows);
        matrix
    }

    /// No rows yet, and each an odd number of lines after the last. A column then spreads over the
    /// whole cache, where a stride of a power of two would crowd it into a few sets.
    pub fn staggered(columns: usize) -> Self {
        Self { stride: padded(columns) | LINE, ..Self::zeros(0, columns) }
    }

    /// Keeps its memory when it shrinks, so that batches of varying size allocate nothing.
    pub fn set_rows(&mut self, rows: usize) {
        let lines = rows * self.stride / LINE;
        if lines > self.lines.len() {
            self.lines.resize(lines, Line::zeroed());
        }
        self.rows = rows;
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The length of a row, padding included.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The distance from one row to the next in [`values`](Self::values).
    pub fn stride(&self) -> usize {
        self.stride
    }

    pub fn row(&self, row: usize) -> &[f32] {
        &self.values()[row * self.stride..][..self.columns]
    }

    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        let (start, columns) = (row * self.stride, self.columns);
        &mut self.values_mut()[start..][..columns]
    }

    pub fn values(&self) -> &[f32] {
        &bytemuck::cast_slice(&self.lines)[..self.rows * self.stride]
    }

    pub fn values_mut(&mut self) -> &mut [f32] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.rows * self.stride]
    }

    /// The first `columns` of each row.
    pub fn view(&self, columns: usize) -> View<'_> {
        View {
            values: self.values(),
            rows: self.rows,
            columns,
            row_step: self.stride,
            column_step: 1,
        }
    }

    /// Takes unpadded rows of `width`, and leaves the padding as it is.
    pub fn copy_from(&mut self, dense: &[f32], width: usize) {
        self.set_rows(dense.len() / width);
        let stride = self.stride;
        for (row, source) in self.values_mut().chunks_exact_mut(stride).zip(dense.chunks(width)) {
            row[..width].copy_from_slice(source);
        }
    }

    /// Writes unpadded rows of `width`.
    pub fn copy_to(&self, dense: &mut [f32], width: usize) {
        for (row, target) in self.values().chunks_exact(self.stride).zip(dense.chunks_mut(width)) {
            target.copy_from_slice(&row[..width]);
        }
    }
}

/// A borrowed matrix that is read one number at a time, so it can have any steps.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub values: &'a [f32],
    pub rows: usize,
    pub columns: usize,
    pub row_step: usize,
    pub column_step: usize,
}

impl<'a> View<'a> {
    /// Rows of `columns` with nothing between them.
    pub fn dense(values: &'a [f32], columns: usize) -> Self {
        Self { values, rows: values.len() / columns, columns, row_step: columns, column_step: 1 }
    }

    /// One row of ones. Multiplying by it sums a matrix's rows.
    pub fn ones(columns: usize) -> Self {
        Self { values: &[1.0], rows: 1, columns, row_step: 0, column_step: 0 }
    }

    pub fn transposed(self) -> Self {
        let Self { values, rows, columns, row_step, column_step } = self;
        Self { values, rows: columns, columns: rows, row_step: column_step, column_step: row_step }
    }

    /// Whether every element lies within `values`.
    pub fn is_in_bounds(self) -> bool {
        self.rows == 0
            || self.columns == 0
            || (self.rows - 1) * self.row_step + (self.columns - 1) * self.column_step
                < self.values.len()
    }
}
