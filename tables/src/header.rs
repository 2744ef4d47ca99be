//! Column names, and finding the line that holds them.

use crate::Text;
use crate::layout::Layout;

/// How many lines may stand above the header.
pub(crate) const MAX_TITLE_LINES: usize = 200;
/// Each line is tried in several layouts, which would take long on a file that is no table.
pub(crate) const MAX_HEADER_BYTES: usize = 1 << 20;

/// The name of one column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Heading {
    name: String,
    pub(crate) unit: String,
}

impl Heading {
    pub(crate) fn new(name: &str) -> Self {
        Self { name: name.to_owned(), unit: bracketed(name).to_owned() }
    }

    /// As it is written.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What stands in brackets after the name, or in a row of units below it; empty if nothing.
    pub fn unit(&self) -> &str {
        &self.unit
    }

    /// Whether it is one of `names`, given as `a|b`. Only letters and digits count, in any case,
    /// and a unit in brackets may be left out: `Time (s)` is both `time_s` and `time`.
    pub fn is(&self, names: &str) -> bool {
        names.split('|').any(|name| self.is_exactly(name) || self.is_without_unit(name))
    }

    pub(crate) fn is_exactly(&self, name: &str) -> bool {
        key(&self.name).eq(key(name))
    }

    pub(crate) fn is_without_unit(&self, name: &str) -> bool {
        self.name.split_once(['(', '[']).is_some_and(|(bare, _)| key(bare).eq(key(name)))
    }

    /// Whether a unit typed beside a number is this column's own.
    pub(crate) fn has_unit(&self, unit: &str) -> bool {
        let last_word = self.name.rsplit(['_', ' ']).next().unwrap_or_default();
        [self.unit.as_str(), last_word].iter().any(|own| own.eq_ignore_ascii_case(unit))
    }
}

fn key(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase)
}

fn bracketed(name: &str) -> &str {
    let inside = name.rsplit_once('[').or_else(|| name.rsplit_once('('));
    inside.and_then(|(_, inside)| inside.split_once([')', ']'])).map_or("", |(unit, _)| unit.trim())
}

/// The unit that a cell of a row of units names, or `None` if it is not such a cell.
pub(crate) fn unit_in(cell: &str) -> Option<&str> {
    const UNITS: &str = "$ € £ ¢ % eur usd gbp ct s ms sec seconds min minutes h hours w kw mw gw \
        kwh mwh kva mva kvar mvar v kv pu p.u. tokens tok count cores nodes utc";
    let known = |part: &str| UNITS.split(' ').any(|unit| unit.eq_ignore_ascii_case(part.trim()));
    let inside = bracketed(cell);
    if inside.chars().any(|c| c.is_alphabetic() || "$€£%".contains(c)) {
        return (!cell.starts_with(|c: char| c.is_ascii_digit())).then_some(inside);
    }
    let per_energy = cell.ends_with("Wh") && cell.starts_with(char::is_alphabetic);
    (per_energy || cell.split('/').all(known)).then_some(cell)
}

/// A line that may be the header.
pub(crate) struct Header {
    pub layout: Layout,
    pub headings: Vec<Heading>,
    /// Its cells, with any empty ones at the end.
    pub width: usize,
    /// Where the line starts in the text.
    pub offset: usize,
    pub line: usize,
    pub score: usize,
}

/// The line and layout with the best `score`. Among equals it prefers a separator to spaces, then
/// more names, then the earlier line. A text without words has none.
pub(crate) fn find(text: &Text, score: &dyn Fn(&[Heading]) -> usize) -> Option<Header> {
    let rank = |header: &Header| {
        let named = header.headings.iter().filter(|heading| !heading.name.is_empty()).count();
        // Where nothing is recognised, the first line makes the best message.
        (header.score, header.layout != Layout::Spaced, named * usize::from(header.score > 0))
    };
    let mut best: Option<Header> = None;
    let mut offset = 0;
    let next_lines = text.lines().skip(1).map(|(_, line)| line).chain([""]);
    for ((number, line), next_line) in text.lines().zip(next_lines).take(MAX_TITLE_LINES + 1) {
        if offset + line.len() > MAX_HEADER_BYTES {
            break;
        }
        let has_words = line.contains(char::is_alphanumeric);
        for layout in Layout::candidates(line, next_line).into_iter().filter(|_| has_words) {
            let mut cells = layout.split(&text.as_str()[offset..]).0.unwrap_or_default();
            // NumPy and gnuplot write the header as a comment.
            if layout == Layout::Spaced && cells.first().is_some_and(|first| first == "#") {
                cells.remove(0);
            }
            let used = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
            let headings: Vec<Heading> = cells[..used].iter().map(|c| Heading::new(c)).collect();
            let (score, width) = (score(&headings), cells.len());
            let header = Header { layout, score, headings, width, offset, line: number };
            if used > 0 && best.as_ref().is_none_or(|best| rank(&header) > rank(best)) {
                best = Some(header);
            }
        }
        offset += line.len() + 1;
    }
    best
}
