//! A table in a terminal.

use comfy_table::CellAlignment;
use comfy_table::presets::NOTHING;

use super::{Cell, Table};
use crate::text::one_line;

const GUTTER: u16 = 2;

/// What a terminal can show.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Terminal {
    /// How many characters fit on a line; `None` if there is no limit, as in a file.
    pub width: Option<usize>,
    /// Whether it understands bold and dim text.
    pub styled: bool,
}

impl Terminal {
    pub(crate) fn bold(self, text: &str) -> String {
        if self.styled { format!("\x1b[1m{text}\x1b[0m") } else { text.to_owned() }
    }

    pub(crate) fn dim(self, text: &str) -> String {
        if self.styled { format!("\x1b[2m{text}\x1b[0m") } else { text.to_owned() }
    }
}

impl Table {
    /// Columns that do not fit go to another block below, with the rows' names again.
    pub fn terminal(&self, terminal: Terminal) -> String {
        let widths =
            self.grid(&(0..self.header.len()).collect::<Vec<_>>()).column_max_content_widths();
        let width = |columns: &[usize]| {
            let padded = columns.iter().map(|&at| usize::from(widths[at]) + usize::from(GUTTER));
            padded.sum::<usize>() - usize::from(GUTTER)
        };
        let mut blocks: Vec<Vec<usize>> = Vec::new();
        for at in 1..widths.len() {
            let fits = |block: &[usize]| {
                terminal.width.is_none_or(|room| width(&[block, &[at]].concat()) <= room)
            };
            match blocks.last_mut() {
                Some(block) if fits(block) => block.push(at),
                _ => blocks.push(vec![0, at]),
            }
        }
        let block = |columns: &Vec<usize>| {
            let rule = terminal.dim(&"─".repeat(width(columns))) + "\n";
            let lines: Vec<String> = self.grid(columns).lines().collect();
            let header = lines.len().saturating_sub(self.rows.len());
            let line = |(at, line): (usize, &String)| {
                let is_ruled = at
                    .checked_sub(header)
                    .is_some_and(|row| row == 0 || self.dividers.contains(&row));
                format!("{}{}\n", if is_ruled { &rule } else { "" }, line.trim_end())
            };
            lines.iter().enumerate().map(line).collect::<String>()
        };
        blocks.iter().map(block).collect::<Vec<_>>().join("\n")
    }

    fn grid(&self, columns: &[usize]) -> comfy_table::Table {
        let heading = |&at: &usize| {
            let Cell { text, aside, .. } = &self.header[at];
            format!("{}\n{}", one_line(text), one_line(aside)).trim_end().to_owned()
        };
        let cells: Vec<Vec<String>> = columns.iter().map(|&at| self.column(at)).collect();
        let mut grid = comfy_table::Table::new();
        grid.load_style(NOTHING).set_header(columns.iter().map(heading));
        grid.add_rows((0..self.rows.len()).map(|row| cells.iter().map(move |column| &column[row])));
        for (column, &at) in grid.column_iter_mut().zip(columns) {
            column.set_padding((if at == 0 { 0 } else { GUTTER }, 0));
            if self.header[at].numeric {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        grid
    }

    /// What follows each number is padded, so that numbers, intervals and marks each line up.
    fn column(&self, at: usize) -> Vec<String> {
        let parts = |cell: &Cell| {
            let aside = if cell.aside.is_empty() {
                String::new()
            } else {
                format!("({})", one_line(&cell.aside))
            };
            [cell.spread.clone(), cell.mark.to_owned(), aside]
        };
        let cells = || self.rows.iter().map(|row| &row[at]);
        let widths = [0, 1, 2]
            .map(|part| cells().map(|c| parts(c)[part].chars().count()).max().unwrap_or(0));
        let text = |cell: &Cell| {
            let tail = parts(cell).into_iter().zip(widths).filter(|part| part.1 > 0);
            let star = if cell.best {
                "*"
            } else if cells().any(|c| c.best) {
                " "
            } else {
                ""
            };
            let text = tail.fold(one_line(&cell.text) + star, |text, (part, width)| {
                format!("{text} {part:width$}")
            });
            if cell.numeric { text } else { text.trim_end().to_owned() }
        };
        cells().map(text).collect()
    }
}
