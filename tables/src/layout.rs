//! How a record divides into cells.
//!
//! The `csv` crate does not serve here: it takes a quote after `, ` for text, lets one stray quote
//! swallow the rest of the file, and has neither long separators nor fixed widths.

use std::borrow::Cow;

/// More cells than this in one record are not told apart, which bounds the memory of a record.
pub(crate) const MAX_COLUMNS: usize = 20_000;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Layout {
    Separated(String),
    /// Where each column starts, from a ruler of dashes under the header.
    Ruled(Vec<usize>),
    Spaced,
}

pub(crate) type Cells<'a> = Vec<Cow<'a, str>>;

impl Layout {
    /// The layouts that a table may have if `line` is its first, the likeliest first.
    pub fn candidates(line: &str, next_line: &str) -> Vec<Self> {
        let mut unusual: Vec<&str> =
            line.split(|c| !"|^@~#!".contains(c)).filter(|run| !run.is_empty()).take(2).collect();
        unusual.dedup();
        let separators = unusual.into_iter().chain(["\t", ";", ",", "|"]);
        let mut found: Vec<Self> = Self::ruled(next_line).into_iter().collect();
        found.extend(separators.filter(|s| line.contains(s)).map(|s| Self::Separated(s.into())));
        // A single column, in which a comma can only belong to a number.
        found.extend([Self::Separated("\t".into()), Self::Spaced]);
        found
    }

    fn ruled(ruler: &str) -> Option<Self> {
        let bytes = ruler.trim_end().as_bytes();
        let starts = (1..bytes.len()).filter(|&at| bytes[at - 1] == b' ' && bytes[at] == b'-');
        let starts: Vec<usize> = std::iter::once(0).chain(starts).take(MAX_COLUMNS).collect();
        let dashes = bytes.starts_with(b"--") && bytes.iter().all(|byte| b"- ".contains(byte));
        (dashes && starts.len() > 1).then_some(Self::Ruled(starts))
    }

    /// The trimmed cells of the record with which `text` starts, and the record's length without
    /// its line end. There are no cells if it does not fit the ruler.
    pub fn split<'a>(&self, text: &'a str) -> (Option<Cells<'a>>, usize) {
        let line = &text[..line_end(text, 0)];
        let words = || line.split_whitespace().take(MAX_COLUMNS).map(Cow::from).collect::<Cells>();
        let cells = match self {
            Self::Separated(separator) => {
                let (cells, length) = separated(text, separator);
                return (Some(cells), length);
            }
            Self::Spaced => Some(words()),
            // Programs pad by bytes and people by characters.
            Self::Ruled(starts) => cut(line, starts.iter().copied())
                .or_else(|| cut(line, character_offsets(line, starts)))
                .filter(|cells| !is_shifted(cells, words))
                .or_else(|| Some(words()).filter(|words| words.len() == starts.len())),
        };
        (cells, line.len())
    }
}

fn line_end(text: &str, from: usize) -> usize {
    text[from..].find('\n').map_or(text.len(), |at| from + at)
}

fn character_offsets<'a>(line: &'a str, starts: &'a [usize]) -> impl Iterator<Item = usize> + 'a {
    let mut characters = line.char_indices().enumerate();
    starts.iter().map(move |&start| {
        characters.find(|(nth, _)| *nth == start).map_or(line.len(), |(_, (offset, _))| offset)
    })
}

/// Cuts a line at `starts`, unless that would cut through a word.
fn cut(line: &str, starts: impl Iterator<Item = usize>) -> Option<Cells<'_>> {
    let mut cells = Vec::with_capacity(16);
    let mut from = 0;
    for to in starts.skip(1).chain([line.len()]).map(|to| to.min(line.len())) {
        let cell = line.get(from..to)?;
        if to < line.len() && !cell.ends_with(char::is_whitespace) {
            return None;
        }
        cells.push(cell.trim().into());
        from = to;
    }
    Some(cells)
}

/// Whether a line that lost its padding happened to be cut between words: it has a word for each
/// column, yet its last column is empty.
fn is_shifted<'a>(cells: &Cells, words: impl Fn() -> Cells<'a>) -> bool {
    cells.last().is_some_and(|last| last.is_empty()) && words().len() == cells.len()
}

fn separated<'a>(text: &'a str, separator: &str) -> (Cells<'a>, usize) {
    let mut cells = Vec::with_capacity(16);
    let (mut at, mut end) = (0, line_end(text, 0));
    while cells.len() < MAX_COLUMNS {
        let (cell, length) = quoted(&text[at..], separator).unwrap_or_else(|| {
            let rest = &text[at..end];
            let length = match separator.as_bytes() {
                &[byte] => rest.bytes().position(|other| other == byte),
                _ => rest.find(separator),
            };
            let length = length.unwrap_or(rest.len());
            (rest[..length].trim().into(), length)
        });
        cells.push(cell);
        at += length;
        if at > end {
            end = line_end(text, at);
        }
        if at == end {
            break;
        }
        at += separator.len();
    }
    (cells, end)
}

/// The quoted cell with which `text` starts, and its length. A quote that does not close at the
/// end of a cell is ordinary text.
fn quoted<'a>(text: &'a str, separator: &str) -> Option<(Cow<'a, str>, usize)> {
    let inside = text.trim_start_matches(' ').strip_prefix('"')?;
    let mut close = inside.find('"')?;
    while inside[close + 1..].starts_with('"') {
        close += 2 + inside[close + 2..].find('"')?;
    }
    let (cell, after) = (inside[..close].trim(), inside[close + 1..].trim_start_matches(' '));
    let closes = after.is_empty() || after.starts_with('\n') || after.starts_with(separator);
    // Only spreadsheets put line ends in cells; a log's quotes are part of job names.
    let from_spreadsheet = matches!(separator, "," | ";" | "\t");
    let cell = if cell.contains('"') { cell.replace("\"\"", "\"").into() } else { Cow::from(cell) };
    (closes && (from_spreadsheet || !inside[..close].contains('\n')))
        .then_some((cell, text.len() - after.len()))
}
