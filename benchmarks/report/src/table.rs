//! One table, written for a terminal, a web page, Markdown or LaTeX.

mod markup;
mod terminal;

use rlgrid_core::{Better, Metric};

pub use self::terminal::Terminal;
use crate::labels;
use crate::text::Digits;

/// The first column names the rows.
#[derive(Clone, Default)]
pub(crate) struct Table {
    pub header: Vec<Cell>,
    pub rows: Vec<Vec<Cell>>,
    /// The rows above which to rule a line.
    pub dividers: Vec<usize>,
}

#[derive(Clone, Default)]
pub(crate) struct Cell {
    pub text: String,
    /// The interval of a number.
    pub spread: String,
    /// What a difference shows.
    pub mark: &'static str,
    /// A unit, a limit or another remark.
    pub aside: String,
    /// Shown on hovering.
    pub hint: String,
    pub numeric: bool,
    pub best: bool,
    /// The policy's place in the charts' palette.
    pub style: Option<usize>,
}

impl Cell {
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn figure(text: impl Into<String>) -> Self {
        Self { numeric: true, ..Self::text(text) }
    }

    pub fn heading(metric: &Metric) -> Self {
        let (aside, hint) = (metric.unit.clone(), metric.description.clone());
        Self { aside, hint, ..Self::figure(labels::metric(metric) + arrow(metric)) }
    }

    /// A number in the middle of its interval.
    pub fn number(value: f64, interval: Option<[f64; 2]>, digits: Digits) -> Self {
        let spread = interval.map(|[low, high]| format!("±{}", digits.show((high - low) / 2.0)));
        Self { spread: spread.unwrap_or_default(), ..Self::figure(digits.show(value)) }
    }

    /// A number anywhere in its interval.
    pub fn ranged(value: f64, interval: Option<[f64; 2]>, digits: Digits) -> Self {
        let spread =
            interval.map(|ends| format!("[{}]", ends.map(|end| digits.show(end)).join(", ")));
        Self { spread: spread.unwrap_or_default(), ..Self::figure(digits.show(value)) }
    }
}

pub fn arrow(metric: &Metric) -> &'static str {
    match metric.better {
        Better::Higher => " ↑",
        Better::Lower => " ↓",
        _ => "",
    }
}

impl Table {
    pub fn new(header: impl IntoIterator<Item = Cell>, rows: Vec<Vec<Cell>>) -> Self {
        Self { header: header.into_iter().collect(), rows, dividers: Vec::new() }
    }

    pub fn has(&self, is: fn(&Cell) -> bool) -> bool {
        self.rows.iter().flatten().any(is)
    }

    pub fn transposed(&self, corner: &str) -> Self {
        let turned = |at: usize| {
            let cells = std::iter::once(&self.header).chain(&self.rows).map(|row| row[at].clone());
            cells.enumerate().map(|(place, cell)| Cell { numeric: place > 0, ..cell }).collect()
        };
        let mut header: Vec<Cell> = turned(0);
        header[0] = Cell::text(corner);
        Self::new(header, (1..self.header.len()).map(turned).collect())
    }
}
