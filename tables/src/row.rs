//! One row, and its cells as values.

use std::fmt::Display;

use rlgrid_core::{Error, Result};

use crate::layout::Cells;
use crate::text::quote;
use crate::{Column, Table, Time, number, time};

/// One row of a [`Table`].
#[derive(Debug)]
pub struct Row<'t, 'a> {
    pub(crate) table: &'t Table<'a>,
    pub(crate) line: usize,
    pub(crate) cells: Cells<'a>,
}

impl Row<'_, '_> {
    /// The line on which it starts, counted from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// A cell without its quotes and padding; empty if the row ends before it.
    pub fn text(&self, column: Column) -> &str {
        self.cells.get(column.0).map_or("", |cell| cell)
    }

    /// Whether a cell is empty or says that it has no value, as `-`, `n/a` and `NaN` do.
    pub fn is_missing(&self, column: Column) -> bool {
        let missing = ["", "-", "–", "n/a", "n/e", "na", "#n/a", "nan", "null", "none", "unknown"];
        let cell = self.text(column);
        missing.iter().any(|word| word.eq_ignore_ascii_case(cell))
    }

    /// A finite number.
    pub fn number(&self, column: Column) -> Result<f64> {
        let heading = self.table.heading(column);
        let read = number::read(self.text(column), heading, || self.table.mark(column));
        read.map_err(|cause| self.cell_error(column, cause))
    }

    /// A finite number, or `None` if the cell [is missing](Row::is_missing).
    pub fn optional_number(&self, column: Column) -> Result<Option<f64>> {
        if self.is_missing(column) { Ok(None) } else { self.number(column).map(Some) }
    }

    /// A whole number that is not negative.
    pub fn count(&self, column: Column) -> Result<u64> {
        let value = self.number(column)?;
        let exact = (0.0..9e15).contains(&value) && value.fract() == 0.0;
        let error = || self.cell_error(column, "is not a whole number of 0 or more");
        exact.then_some(value as u64).ok_or_else(error)
    }

    /// A date, with or without a time of day. Of a period such as `A - B` it is the start.
    pub fn time(&self, column: Column) -> Result<Time> {
        let read = time::read(self.text(column), || self.table.order(column));
        read.map_err(|cause| self.cell_error(column, cause))
    }

    /// A date in one column and its time of day in another. Of `14:00-15:00` it is the start.
    pub fn date_and_time(&self, date: Column, time_of_day: Column) -> Result<Time> {
        let clock = self.text(time_of_day).split(['-', '–']).next().and_then(time::read_clock);
        let clock = clock.ok_or_else(|| self.cell_error(time_of_day, "is not a time of day"))?;
        Ok(self.time(date)?.at(clock))
    }

    /// An input error at this row.
    pub fn error(&self, message: impl Display) -> Error {
        self.table.text.error(self.line, message)
    }

    /// An input error that quotes a cell and goes on with `cause`, such as `is negative`.
    pub fn cell_error(&self, column: Column, cause: impl Display) -> Error {
        let name = quote(self.table.heading(column).name());
        match self.text(column) {
            "" => self.error(format!("column {name} is empty")),
            cell => self.error(format!("{} in column {name} {cause}", quote(cell))),
        }
    }
}
