//! Numbers in the spellings of many countries and programs.

use crate::Heading;

/// The decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Point = 0,
    Comma = 1,
    /// Nothing shows the mark. That is enough to read `1.234`, but not `1,234`.
    PresumedPoint,
}

const NOT_A_NUMBER: &str = "is not a number";

/// Reads a cell. `mark` is asked only if the cell has two readings.
pub(crate) fn read(
    cell: &str,
    heading: &Heading,
    mark: impl FnOnce() -> Option<Mark>,
) -> Result<f64, &'static str> {
    if let Ok(whole) = cell.parse::<i64>() {
        return Ok(whole as f64);
    }
    let (digits, unit) = undress(cell).ok_or(NOT_A_NUMBER)?;
    let value = match (with_mark(&digits, '.', ','), with_mark(&digits, ',', '.')) {
        (Some(point), Some(comma)) if point != comma => match mark() {
            Some(Mark::Point) => point,
            Some(Mark::PresumedPoint) if digits.contains('.') => point,
            Some(Mark::Comma) => comma,
            _ => {
                return Err("may have a decimal mark or a thousands separator; save the file \
                            without thousands separators, or with another number of decimals");
            }
        },
        (point, comma) => point.or(comma).ok_or(NOT_A_NUMBER)?,
    };
    if !unit.is_empty() && !heading.has_unit(&unit) {
        return Err("has a unit that the column's name lacks; leave only the number");
    }
    if value.is_finite() { Ok(value) } else { Err("is too large") }
}

/// The mark that a cell proves, by having just one reading.
pub(crate) fn mark_shown(cell: &str) -> Option<Mark> {
    let (digits, _) = undress(Some(cell).filter(|cell| cell.contains(['.', ',']))?)?;
    match (with_mark(&digits, '.', ','), with_mark(&digits, ',', '.')) {
        (Some(_), None) => Some(Mark::Point),
        (None, Some(_)) => Some(Mark::Comma),
        _ => None,
    }
}

/// Parts a cell into a number in ASCII, its sign in front, and any unit after it.
fn undress(cell: &str) -> Option<(String, String)> {
    const MAX_LEN: usize = 400;
    let ascii = |c: char| match c {
        '\u{ff01}'..='\u{ff5e}' => char::from((u32::from(c) - 0xfee0) as u8),
        '−' | '–' => '-',
        '\'' | '’' => ' ',
        _ if c.is_whitespace() => ' ',
        _ => c,
    };
    let plain: String = Some(cell).filter(|c| c.len() <= MAX_LEN)?.chars().map(ascii).collect();
    let end = plain.rfind(|c: char| c.is_ascii_digit() || ".)-".contains(c))? + 1;
    let unit = plain[end..].trim();
    let unit = if matches!(unit, "€" | "$" | "£" | "EUR") { "" } else { unit };
    let number = plain[..end].replace(['€', '$', '£'], "");
    let number = number.trim();
    let in_brackets = number.strip_prefix('(').and_then(|number| number.strip_suffix(')'));
    let negative = in_brackets.or(number.strip_suffix('-')).or(number.strip_prefix('-'));
    let digits = negative.map_or_else(|| number.to_owned(), |size| format!("-{}", size.trim()));
    Some((digits, unit.to_owned()))
}

/// The value if `decimal` is the decimal mark, and `group` or spaces part the thousands.
fn with_mark(digits: &str, decimal: char, group: char) -> Option<f64> {
    let size = digits.strip_prefix(['-', '+']).unwrap_or(digits);
    let (whole, fraction) = size.split_once(decimal).unwrap_or((size, ""));
    let numeric = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    let mut groups = whole.split([group, ' ']);
    let first = groups.next()?;
    let well_grouped = first.len() == whole.len()
        || ((1..=3).contains(&first.len())
            && numeric(first)
            && !first.starts_with('0')
            && groups.all(|group| group.len() == 3 && numeric(group)));
    let only_digits = size.bytes().all(|byte| byte.is_ascii_digit() || b"., eE+-".contains(&byte));
    if !well_grouped || !only_digits || fraction.contains([group, ' ']) {
        return None;
    }
    digits.replace([group, ' '], "").replace(decimal, ".").parse().ok()
}
