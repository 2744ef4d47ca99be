//! Standard output. Use this rather than `println!`, which panics when a pipe closes.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use rlgrid_core::{Error, Result};
use serde::Serialize;

/// Prints text and a newline.
pub(crate) fn line(text: impl Display) -> Result<()> {
    checked(writeln!(io::stdout().lock(), "{text}")).map(drop)
}

/// Prints one JSON document.
pub(crate) fn json(value: &impl Serialize) -> Result<()> {
    line(serde_json::to_string_pretty(value).map_err(Error::failure)?)
}

/// Whether anyone is still reading. A reader that has left, as `head` does, is no error.
pub(crate) fn checked(written: io::Result<()>) -> Result<bool> {
    match written {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Error::failure(format!("cannot write to standard output: {error}"))),
    }
}

/// A heading over indented rows with aligned columns, or nothing if there are no rows.
pub(crate) fn section<const N: usize>(
    heading: &str,
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    const WIDEST: usize = 36;
    let rows: Vec<[String; N]> = rows.into_iter().collect();
    if rows.is_empty() {
        return String::new();
    }
    let width = |column: usize| {
        let widths = rows.iter().map(|row| row[column].chars().count());
        widths.filter(|&width| width <= WIDEST).max().unwrap_or(0)
    };
    let widths: [usize; N] = std::array::from_fn(width);
    let mut text = format!("\n{heading}\n");
    for row in &rows {
        let cells = row.iter().zip(widths).filter(|(cell, width)| *width > 0 || !cell.is_empty());
        text +=
            cells.map(|(cell, width)| format!("  {cell:width$}")).collect::<String>().trim_end();
        text.push('\n');
    }
    text
}
