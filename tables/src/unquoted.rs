//! Rows whose free text holds separators and line breaks with no quotes, as `sacct -P` writes it.

use rlgrid_core::Result;

use crate::layout::{Cells, Layout};
use crate::{Column, Row, Rows, Table};

/// The most lines over which one row may run.
const MAX_LINES: usize = 100;
/// Beyond this many surplus cells, all are taken to belong to one column.
const MAX_SHARED_SURPLUS: usize = 8;

impl<'a> Table<'a> {
    /// Like [`rows`](Table::rows), where the `free` columns may hold anything. `values` reads the
    /// cells that matter, or fails; it decides which column a surplus separator belongs to. The
    /// text of a free column is cut at its first separator.
    pub fn rows_with_free_text<'t, V: PartialEq>(
        &'t self,
        free: &'t [Column],
        values: impl Fn(&Row) -> Option<V> + 't,
    ) -> impl Iterator<Item = Result<Row<'t, 'a>>> {
        let (mut rows, mender) = (self.rows(), Mender { table: self, free, values });
        let applies = !free.is_empty() && matches!(self.layout, Layout::Separated(_));
        std::iter::from_fn(move || if applies { mender.next(&mut rows) } else { rows.next() })
    }
}

struct Mender<'t, 'a, F> {
    table: &'t Table<'a>,
    free: &'t [Column],
    values: F,
}

impl<'t, 'a, V: PartialEq, F: Fn(&Row) -> Option<V>> Mender<'t, 'a, F> {
    fn next(&self, rows: &mut Rows<'t, 'a>) -> Option<Result<Row<'t, 'a>>> {
        loop {
            let row = match rows.next_unchecked()? {
                Ok(row) => row,
                error => return Some(error),
            };
            let is_short = row.cells.len() < self.table.width;
            if row.cells.len() == self.table.width || (is_short && (self.values)(&row).is_some()) {
                return Some(row.without_surplus());
            }
            let mended = if is_short { self.join(&row, rows) } else { self.fit(&row) };
            if mended.is_some() || !(is_short && self.continues_last_column(&row)) {
                return mended.or_else(|| Some(row.without_surplus()));
            }
        }
    }

    /// Whether a line can only be the rest of the text with which the row before it ends.
    fn continues_last_column(&self, row: &Row) -> bool {
        let ends_free = self.table.columns().last().is_some_and(|(c, _)| self.free.contains(&c));
        ends_free && (0..row.cells.len()).all(|at| row.time(Column(at)).is_err())
    }

    /// Completes a short row from the lines after it, and moves `rows` past them.
    fn join(&self, start: &Row<'t, 'a>, rows: &mut Rows<'t, 'a>) -> Option<Result<Row<'t, 'a>>> {
        let (mut ahead, mut joined) = (rows.clone(), self.row(start, start.cells.clone()));
        for _ in 0..MAX_LINES {
            let next = self.row(start, ahead.next_record()?.2?);
            let stands_alone = next.cells.len() >= self.table.width && self.fit(&next).is_some();
            if stands_alone && !self.free.contains(&Column(0)) {
                return None;
            }
            joined.cells.extend(next.cells.into_iter().skip(1));
            if joined.cells.len() >= self.table.width
                && let Some(row) = self.fit(&joined)
            {
                *rows = ahead;
                return Some(row);
            }
        }
        None
    }

    /// Gives a row's surplus cells to one or two free columns, in the way that leaves it readable.
    fn fit(&self, row: &Row<'t, 'a>) -> Option<Result<Row<'t, 'a>>> {
        let surplus = row.cells.len() - self.table.width;
        let mut found: Option<(Row, V)> = None;
        for (nth, &Column(first)) in self.free.iter().enumerate() {
            let shareable = if surplus <= MAX_SHARED_SURPLUS { 1..surplus } else { 0..0 };
            let shared = self.free[nth + 1..]
                .iter()
                .flat_map(|second| shareable.clone().map(move |share| (second.0, share)));
            for (second, share) in std::iter::once((first, 0)).chain(shared) {
                let mut cells = row.cells.clone();
                cells.drain(first + 1..first + 1 + surplus - share);
                cells.drain(second + 1..second + 1 + share);
                let fitted = self.row(row, cells);
                match ((self.values)(&fitted), &found) {
                    (Some(values), None) => found = Some((fitted, values)),
                    (Some(values), Some((_, earlier))) if values != *earlier => {
                        return Some(Err(row.error(
                            "a column of free text holds the separator, and the row can be read \
                             in two ways; export with another separator, or without that column",
                        )));
                    }
                    _ => {}
                }
            }
        }
        found.map(|(row, _)| row.without_surplus())
    }

    fn row(&self, at: &Row, cells: Cells<'a>) -> Row<'t, 'a> {
        Row { table: self.table, line: at.line, cells }
    }
}
