//! Standard output. Use this rather than `println!`, which panics when a pipe closes.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use comfy_table::ContentArrangement;
use comfy_table::presets::NOTHING;
use rlgrid_core::{Error, Result};
use rlgrid_report::Terminal;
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
    let mut table = comfy_table::Table::new();
    table.load_style(NOTHING).add_rows(rows);
    if let Some(width) = terminal().width {
        table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width as u16);
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((2, 0)));
    if table.is_empty() { String::new() } else { format!("\n{heading}\n{}\n", table.trim_fmt()) }
}

/// What standard output can show.
pub(crate) fn terminal() -> Terminal {
    let mut terminal = Terminal::default();
    terminal.width = console::Term::stdout().size_checked().map(|(_, width)| width.into());
    terminal.styled = console::colors_enabled();
    terminal
}
