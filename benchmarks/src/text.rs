//! Keeps a user's text from becoming markup, a formula or a command, and writes numbers for people.

use std::borrow::Cow;

use rlgrid_harness::internal::spreadsheet_text;

/// Text for a CSV cell. A leading apostrophe stops a spreadsheet from running it as a formula.
pub fn csv_text(text: &str) -> Cow<'_, str> {
    if text.parse::<f64>().is_ok_and(f64::is_finite) { text.into() } else { spreadsheet_text(text) }
}

/// One word of a POSIX shell command.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    let safe = |c: char| c.is_ascii_alphanumeric() || "-_./,=:+@%".contains(c);
    if !text.is_empty() && text.chars().all(safe) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''")).into()
    }
}

/// One line without control characters, which would steer a terminal or break XML.
pub(crate) fn one_line(text: &str) -> String {
    text.chars().map(|c| if is_unprintable(c) { ' ' } else { c }).collect()
}

fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}')
}

/// Text for an HTML or SVG element or attribute.
pub(crate) fn markup(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '"' => escaped.push_str("&quot;"),
            '\'' => escaped.push_str("&#39;"),
            c => escaped.push(if c != '\n' && is_unprintable(c) { ' ' } else { c }),
        }
    }
    escaped
}

pub(crate) fn markdown(text: &str) -> String {
    let escape = |c: char| "\\`*_[]<>|&~#!$".contains(c).then_some('\\').into_iter().chain([c]);
    one_line(text).chars().flat_map(escape).collect()
}

pub(crate) fn latex(text: &str) -> String {
    let escape = |c: char| match c {
        '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{c}"),
        // After `\\`, these would be read as its arguments.
        '[' | ']' | '*' => format!("{{{c}}}"),
        '\\' => r"\textbackslash{}".to_owned(),
        '~' => r"\textasciitilde{}".to_owned(),
        '^' => r"\textasciicircum{}".to_owned(),
        '<' => r"\textless{}".to_owned(),
        '>' => r"\textgreater{}".to_owned(),
        '|' => r"\textbar{}".to_owned(),
        '↑' => r"$\uparrow$".to_owned(),
        '↓' => r"$\downarrow$".to_owned(),
        '†' => r"\dag{}".to_owned(),
        c => c.to_string(),
    };
    one_line(text).chars().map(escape).collect()
}

/// A part of a file's name that cannot leave its folder, on any system.
pub(crate) fn file_stem(text: &str) -> String {
    let keep = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' };
    let kept: String = text.chars().take(80).map(keep).collect();
    let words: Vec<_> = kept.split('-').filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "unnamed".to_owned() } else { words.join("-") }
}

/// `3 seeds`, `1 seed`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", Digits::Fixed(0).show(number as f64), if number == 1 { "" } else { "s" })
}

/// How to write a set of numbers so that they line up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Digits {
    Fixed(usize),
    Scientific,
}

impl Digits {
    /// Gives the greatest value four significant digits and, within reason, the least three.
    pub fn fitting(values: impl IntoIterator<Item = f64>) -> Self {
        let sizes: Vec<f64> =
            values.into_iter().map(f64::abs).filter(|v| v.is_finite() && *v > 0.0).collect();
        let Some(greatest) = sizes.iter().copied().reduce(f64::max) else { return Self::Fixed(0) };
        if !(1e-5..1e12).contains(&greatest) {
            return Self::Scientific;
        }
        if sizes.iter().all(|size| size.fract() == 0.0) {
            return Self::Fixed(0);
        }
        let least = sizes.iter().copied().fold(greatest, f64::min);
        let decimals = |size: f64, digits: f64| digits - 1.0 - size.log10().floor();
        let usual = decimals(greatest, if greatest < 0.1 { 3.0 } else { 4.0 });
        Self::Fixed(decimals(least, 3.0).clamp(usual, usual + 2.0).max(0.0) as usize)
    }

    /// With thousands separators; `n/a` if the value is undefined.
    pub fn show(self, value: f64) -> String {
        let text = match self {
            _ if !value.is_finite() => return "n/a".to_owned(),
            Self::Scientific if value == 0.0 => return "0".to_owned(),
            Self::Scientific => return format!("{value:.2e}"),
            Self::Fixed(decimals) => format!("{:.decimals$}", value.abs()),
        };
        let whole = text.find('.').unwrap_or(text.len());
        let negative = value < 0.0 && text.contains(|c| ('1'..='9').contains(&c));
        let mut shown = String::from(if negative { "-" } else { "" });
        for (at, c) in text.char_indices() {
            if at > 0 && at < whole && (whole - at) % 3 == 0 {
                shown.push(',');
            }
            shown.push(c);
        }
        shown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_shares_its_decimals() {
        let column = |values: &[f64]| {
            let digits = Digits::fitting(values.iter().copied());
            values.iter().map(|&value| digits.show(value)).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(column(&[1234567.8, -98765.4]), "1,234,568 -98,765");
        assert_eq!(column(&[152.345, 0.5123, f64::NAN]), "152.345 0.512 n/a");
        assert_eq!(column(&[500.0, 21.0, 0.0]), "500 21 0");
        assert_eq!(column(&[99.5, -1e-9]), "99.5000 0.0000");
        assert_eq!(column(&[3e-9, 0.0]), "3.00e-9 0");
    }

    #[test]
    fn formulas_become_text_and_numbers_stay_numbers() {
        for formula in ["=1+1", " @SUM(A1)", "-2+3", "+cmd", "\tx", "-inf"] {
            assert_eq!(csv_text(formula), format!("'{formula}"));
        }
        assert_eq!(csv_text("-2.5"), "-2.5");
    }

    #[test]
    fn a_file_stem_stays_in_its_folder() {
        assert_eq!(file_stem("../../a b/c.svg"), "a-b-c-svg");
        assert_eq!(file_stem(".."), "unnamed");
    }

    #[cfg(unix)]
    #[test]
    fn a_shell_reads_a_word_back_unchanged() {
        for word in ["", "a b", "it's", "$(echo x)", "`echo x`", "a\nb", "\\", "~", "*", "a;b"] {
            let script = format!("printf %s {}", shell_word(word));
            let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!(String::from_utf8(output.stdout).unwrap(), word);
        }
    }
}
