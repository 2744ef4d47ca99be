//! Row-major tables, which is how every batch is held.

use std::ops::Range;

/// One branch's part of a mask, which stays empty if the mask is.
#[inline]
pub fn branch_mask<'a>(mask: &'a [bool], branch: &Range<usize>) -> &'a [bool] {
    mask.get(branch.clone()).unwrap_or_default()
}

/// One row of a row-major table.
#[inline]
pub fn row<T>(table: &[T], index: usize, width: usize) -> &[T] {
    &table[index * width..][..width]
}

/// One row of a row-major table, to write.
#[inline]
pub fn row_mut<T>(table: &mut [T], index: usize, width: usize) -> &mut [T] {
    &mut table[index * width..][..width]
}

/// Replaces `into` by these rows of a table.
#[inline]
pub fn gather<T: Copy + Default>(table: &[T], rows: &[u32], width: usize, into: &mut Vec<T>) {
    #[inline(always)]
    fn copy<T: Copy>(table: &[T], rows: &[u32], width: usize, into: &mut [T]) {
        for (slot, &index) in into.chunks_exact_mut(width).zip(rows) {
            slot.copy_from_slice(row(table, index as usize, width));
        }
    }
    into.resize(rows.len() * width, T::default());
    // With a constant width, a short row is moved without a call to `memcpy`.
    match width {
        0 => {}
        1 => copy(table, rows, 1, into),
        2 => copy(table, rows, 2, into),
        3 => copy(table, rows, 3, into),
        4 => copy(table, rows, 4, into),
        _ => copy(table, rows, width, into),
    }
}

/// Gives a scratch table this length, and lends it. It keeps its memory from one batch to the next.
#[inline]
pub fn sized<T: Copy + Default>(table: &mut Vec<T>, len: usize) -> &mut [T] {
    table.resize(len, T::default());
    table
}

/// Lengthens a table, and gives the new part.
#[inline]
pub(crate) fn grow<T: Copy + Default>(table: &mut Vec<T>, by: usize) -> &mut [T] {
    let start = table.len();
    &mut sized(table, start + by)[start..]
}

/// Puts a row of `columns` after each of the `rows` that a table ends with from `start` on.
#[inline]
pub(crate) fn append_columns(table: &mut Vec<f32>, start: usize, rows: usize, columns: &[f32]) {
    if columns.is_empty() {
        return;
    }
    let (width, added) = ((table.len() - start) / rows, columns.len() / rows);
    grow(table, columns.len());
    // The last row moves first, so that none is overwritten before it has moved.
    for at in (0..rows).rev() {
        let (from, to) = (start + at * width, start + at * (width + added));
        table.copy_within(from..from + width, to);
        table[to + width..][..added].copy_from_slice(row(columns, at, added));
    }
}
