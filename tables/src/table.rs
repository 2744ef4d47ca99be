//! A table in a text: its columns, and which of its lines are rows.

use std::cell::OnceCell;

use rlgrid_core::{Error, Result};

use crate::header::{self, Header, Heading, MAX_HEADER_BYTES, MAX_TITLE_LINES};
use crate::layout::{Cells, Layout, MAX_COLUMNS};
use crate::number::{self, Mark};
use crate::text::quote;
use crate::time::{self, Order};
use crate::{Row, Text};

/// One column of a [`Table`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column(pub(crate) usize);

/// Named columns over the rows of a [`Text`]. Rows are split as they are read, so a table takes
/// little memory beyond its text.
#[derive(Debug)]
pub struct Table<'a> {
    pub(crate) text: &'a Text,
    pub(crate) layout: Layout,
    headings: Vec<Heading>,
    /// The cells of the header, with any empty ones at the end.
    pub(crate) width: usize,
    title: &'a str,
    header_line: usize,
    /// Whether no line had a known name, though the text goes on past where a header may be.
    may_lack_header: bool,
    body: &'a str,
    body_line: usize,
    /// Found when a cell first needs them, by reading every row.
    marks: OnceCell<Vec<Option<Mark>>>,
    orders: Vec<OnceCell<Option<Order>>>,
}

impl Text {
    /// The table that has these columns, each given as for [`Heading::is`].
    pub fn table(&self, required: &[&str]) -> Result<Table<'_>> {
        let has = |headings: &[Heading], names: &str| headings.iter().any(|h| h.is(names));
        let table = self.table_by(|all| required.iter().filter(|names| has(all, names)).count())?;
        required.iter().try_for_each(|names| table.column(names).map(drop))?;
        Ok(table)
    }

    /// The table whose header is the line to which `score` gives most, such as the number of names
    /// that it knows. If no line scores, the first is the header.
    pub fn table_by(&self, score: impl Fn(&[Heading]) -> usize) -> Result<Table<'_>> {
        let empty = || match self.as_str().len() {
            ..=MAX_HEADER_BYTES => Error::input(format!("{} is empty", self.name())),
            _ => self.no_start(),
        };
        let Header { layout, headings, width, offset, line, score } =
            header::find(self, &score).ok_or_else(empty)?;
        let may_lack_header = score == 0
            && (self.as_str().len() > MAX_HEADER_BYTES || self.lines().count() > MAX_TITLE_LINES);
        let mut table =
            Table { width, may_lack_header, ..Table::new(self, layout, headings, offset, line)? };
        let mut rows = table.rows();
        rows.next_record();
        (table.body, table.body_line) = (rows.rest, rows.line);
        table.take_units();
        Ok(table)
    }

    /// The table that starts at `line` with no header, its columns named `1`, `2` and so on. They
    /// are separated by whatever gives that line most cells, or else by spaces.
    pub fn table_without_header(&self, line: usize) -> Result<Table<'_>> {
        let above = self.lines().take_while(|(number, _)| *number < line);
        let offset = above.map(|(_, line)| line.len() + 1).sum::<usize>().min(self.as_str().len());
        let first = self.as_str()[offset..].lines().next().unwrap_or_default();
        if first.len() > MAX_HEADER_BYTES {
            return Err(self.no_start());
        }
        let width = |layout: &Layout| layout.split(first).0.map_or(0, |cells| cells.len());
        let separated = Layout::candidates(first, "").into_iter().filter(|l| *l != Layout::Spaced);
        let layout = separated.rev().max_by_key(width).filter(|layout| width(layout) > 1);
        let layout = layout.unwrap_or(Layout::Spaced);
        let headings = (1..=width(&layout)).map(|nth| Heading::new(&nth.to_string())).collect();
        let table = Table::new(self, layout, headings, offset, line)?;
        Ok(Table { header_line: 0, ..table })
    }

    fn no_start(&self) -> Error {
        Error::input(format!(
            "{} has no header or row within the limit of its first MiB",
            self.name()
        ))
    }
}

impl<'a> Table<'a> {
    fn new(
        text: &'a Text,
        layout: Layout,
        headings: Vec<Heading>,
        offset: usize,
        line: usize,
    ) -> Result<Self> {
        if headings.len() >= MAX_COLUMNS {
            return Err(text.error(line, format!("a table has fewer than {MAX_COLUMNS} columns")));
        }
        let (title, body) = text.as_str().split_at(offset);
        Ok(Self {
            text,
            layout,
            width: headings.len(),
            title,
            header_line: line,
            may_lack_header: false,
            body,
            body_line: line,
            marks: OnceCell::new(),
            orders: vec![OnceCell::new(); headings.len()],
            headings,
        })
    }

    /// The lines above the header.
    pub fn title(&self) -> &str {
        self.title
    }

    /// Moves a row of units, if the header has one below it, into the headings.
    fn take_units(&mut self) {
        let mut rows = self.rows();
        let Some(Ok(Row { cells, .. })) = rows.next() else { return };
        let (rest, line) = (rows.rest, rows.line);
        let units: Vec<Option<&str>> = cells.iter().map(|cell| header::unit_in(cell)).collect();
        let fits = |(cell, unit): (&str, &Option<&str>)| unit.is_some() || matches!(cell, "" | "-");
        if units.iter().any(Option::is_some) && cells.iter().map(|c| &**c).zip(&units).all(fits) {
            (self.body, self.body_line) = (rest, line);
            for (heading, unit) in self.headings.iter_mut().zip(units) {
                heading.unit = unit.unwrap_or(&heading.unit).to_owned();
            }
        }
    }

    /// Every column, from left to right.
    pub fn columns(&self) -> impl Iterator<Item = (Column, &Heading)> + Clone {
        self.headings.iter().enumerate().map(|(at, heading)| (Column(at), heading))
    }

    /// The name and unit of a column.
    pub fn heading(&self, column: Column) -> &Heading {
        &self.headings[column.0]
    }

    /// The column with one of `names`, given as for [`Heading::is`], if there is one. An earlier
    /// name wins over a later. Two columns of the same name are an error.
    pub fn find(&self, names: &str) -> Result<Option<Column>> {
        for name in names.split('|') {
            for is in [Heading::is_exactly, Heading::is_without_unit] {
                let mut found = self.columns().filter(|(_, heading)| is(heading, name));
                match (found.next(), found.next()) {
                    (Some((column, _)), None) => return Ok(Some(column)),
                    (Some(_), _) => return Err(self.error(format!("two columns are `{name}`"))),
                    _ => {}
                }
            }
        }
        Ok(None)
    }

    /// Like [`find`](Table::find), for a column that must be there.
    pub fn column(&self, names: &str) -> Result<Column> {
        let missing =
            || self.error(format!("there is no column `{}`", names.replace('|', "` or `")));
        self.find(names)?.ok_or_else(missing)
    }

    /// An input error about the header, which lists the columns.
    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        const MAX_LISTED: usize = 40;
        let names: Vec<String> =
            self.headings.iter().take(MAX_LISTED).map(|heading| quote(heading.name())).collect();
        let mut message = format!("{message}; the columns are {}", names.join(", "));
        if self.may_lack_header {
            message +=
                &format!(" (at most {MAX_TITLE_LINES} lines and 1 MiB may precede a header)");
        }
        self.text.error(self.header_line.max(1), message)
    }

    /// Says that dates such as `01/02/2024` in a column have the day first, unless the column
    /// itself shows otherwise.
    pub fn expect_day_first(&mut self, column: Column) {
        self.expect(column, Order::DayFirst);
    }

    /// Like [`expect_day_first`](Table::expect_day_first), for the month.
    pub fn expect_month_first(&mut self, column: Column) {
        self.expect(column, Order::MonthFirst);
    }

    fn expect(&mut self, column: Column, usual: Order) {
        self.orders[column.0] = OnceCell::from(Some(self.order(column).unwrap_or(usual)));
    }

    /// The rows of data. Blank rows, comments, rules, repeated headers and a closing row of totals
    /// are passed over.
    pub fn rows(&self) -> Rows<'_, 'a> {
        Rows { table: self, rest: self.body, line: self.body_line }
    }

    /// The decimal mark that a column, or else the whole table, is seen to use.
    pub(crate) fn mark(&self, column: Column) -> Option<Mark> {
        let marks = self.marks.get_or_init(|| {
            let mut seen = vec![[false; 2]; self.headings.len()];
            for row in self.rows().flatten() {
                for (cell, seen) in row.cells.iter().zip(&mut seen) {
                    if let Some(mark) = number::mark_shown(cell) {
                        seen[mark as usize] = true;
                    }
                }
            }
            let anywhere = [0, 1].map(|mark| seen.iter().any(|column| column[mark]));
            // Semicolons are what spreadsheets write where the comma is the decimal mark.
            let semicolons = self.layout == Layout::Separated(";".into());
            let mark = |own: &[bool; 2]| match if own.contains(&true) { *own } else { anywhere } {
                [true, false] => Some(Mark::Point),
                [false, true] => Some(Mark::Comma),
                [false, false] if !semicolons => Some(Mark::PresumedPoint),
                _ => None,
            };
            seen.iter().map(mark).collect()
        });
        marks[column.0]
    }

    /// The order of day and month that a column is seen to use.
    pub(crate) fn order(&self, column: Column) -> Option<Order> {
        *self.orders[column.0].get_or_init(|| {
            time::order_shown(self.rows().flatten().map(|row| row.text(column).to_owned()))
        })
    }
}

/// The rows of a [`Table`]. A row with more cells than the header has names is an error.
#[derive(Clone, Debug)]
pub struct Rows<'t, 'a> {
    table: &'t Table<'a>,
    rest: &'a str,
    line: usize,
}

impl<'a> Rows<'_, 'a> {
    pub(crate) fn next_record(&mut self) -> Option<(usize, &'a str, Option<Cells<'a>>)> {
        if self.rest.is_empty() {
            return None;
        }
        let (cells, length) = self.table.layout.split(self.rest);
        let (line, record) = (self.line, &self.rest[..length]);
        self.line += 1 + record.matches('\n').count();
        self.rest = self.rest.get(length + 1..).unwrap_or_default();
        Some((line, record, cells))
    }

    fn is_data(&self, record: &str, cells: &Cells) -> bool {
        let Table { headings, header_line, .. } = self.table;
        let Some(first) = cells.iter().find(|cell| !cell.is_empty()) else { return false };
        let alone = cells.len() == 1 && headings.len() > 1;
        let header_again = *header_line > 0
            && cells.len() >= headings.len()
            && cells.iter().zip(headings).all(|(cell, heading)| cell == heading.name());
        let totals = || {
            let label = first.trim_end_matches(':');
            let labels = ["total", "totals", "grand total", "sum", "summe", "gesamt"];
            labels.iter().any(|total| total.eq_ignore_ascii_case(label))
                && !self.rest.contains(char::is_alphanumeric)
        };
        !(header_again || (alone && record.starts_with('#')) || totals())
    }
}

/// Whether a line is a rule, a code fence or a comment, however the table is laid out.
fn is_decoration(record: &str) -> bool {
    let record = record.trim();
    let rule = record.contains("--") && record.chars().all(|c| "-=+|: ".contains(c));
    rule || record.is_empty()
        || record == "#"
        || ["```", "# "].iter().any(|s| record.starts_with(s))
}

impl<'t, 'a> Rows<'t, 'a> {
    /// The next row, however many cells it has.
    pub(crate) fn next_unchecked(&mut self) -> Option<Result<Row<'t, 'a>>> {
        loop {
            let (line, record, cells) = self.next_record()?;
            if is_decoration(record) {
                continue;
            }
            let Some(cells) = cells else {
                let misaligned = "the row does not line up with the columns";
                return Some(Err(self.table.text.error(line, misaligned)));
            };
            if self.is_data(record, &cells) {
                return Some(Ok(Row { table: self.table, line, cells }));
            }
        }
    }
}

impl Row<'_, '_> {
    pub(crate) fn without_surplus(self) -> Result<Self> {
        let columns = self.table.headings.len();
        match self.cells.iter().skip(columns).find(|cell| !cell.is_empty()) {
            None => Ok(self),
            Some(extra) => Err(self.error(format!(
                "{} stands beyond the last of the {columns} columns; a cell that holds the \
                 separator, such as a number with a decimal comma, needs quotes",
                quote(extra),
            ))),
        }
    }
}

impl<'t, 'a> Iterator for Rows<'t, 'a> {
    type Item = Result<Row<'t, 'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.next_unchecked()?.and_then(Row::without_surplus))
    }
}
