//! Keeps a user's text from becoming markup or a formula.

use std::borrow::Cow;

pub(crate) use rlgrid_chart::text::{Digits, markup, one_line};
use rlgrid_harness::internal::spreadsheet_text;
pub(crate) use rlgrid_study::text::{count, file_stem};

/// Text for a CSV cell. A leading apostrophe stops a spreadsheet from running it as a formula.
pub fn csv_text(text: &str) -> Cow<'_, str> {
    if text.parse::<f64>().is_ok_and(f64::is_finite) { text.into() } else { spreadsheet_text(text) }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_become_text_and_numbers_stay_numbers() {
        for formula in ["=1+1", " @SUM(A1)", "-2+3", "+cmd", "\tx", "-inf"] {
            assert_eq!(csv_text(formula), format!("'{formula}"));
        }
        assert_eq!(csv_text("-2.5"), "-2.5");
    }
}
