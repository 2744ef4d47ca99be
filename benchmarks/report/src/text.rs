//! Keeps a user's text from becoming markup or a formula.

use std::borrow::Cow;
use std::collections::HashSet;

pub(crate) use rlgrid_chart::text::{Digits, one_line};
use rlgrid_harness::internal::spreadsheet_text;
pub(crate) use rlgrid_study::text::count;
use rlgrid_study::text::file_stem;

/// Hands out names for files and LaTeX labels, which differ even where case is ignored.
#[derive(Default)]
pub struct Stems(HashSet<String>);

impl Stems {
    pub fn unique(&mut self, text: &str) -> String {
        let stem = file_stem(text);
        let numbered = |n: u64| if n == 1 { stem.clone() } else { format!("{stem}-{n}") };
        (1..).map(numbered).find(|stem| self.0.insert(stem.to_lowercase())).unwrap_or_default()
    }
}

/// Text for a CSV cell. A leading apostrophe stops a spreadsheet from running it as a formula.
pub fn csv_text(text: &str) -> Cow<'_, str> {
    if text.parse::<f64>().is_ok_and(f64::is_finite) { text.into() } else { spreadsheet_text(text) }
}

pub(crate) fn markdown(text: &str) -> String {
    let escape = |c: char| "\\`*_[]<>|&~#!$".contains(c).then_some('\\').into_iter().chain([c]);
    one_line(text).chars().flat_map(escape).collect()
}

/// Letters that every LaTeX can set, in its oldest font encoding too.
const LATIN: &str = "ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝßàáâãäåæçèéêëìíîïñòóôõöøùúûüýÿĆćČčĚěĞğİıŁłŃńŇňŐőŒœŘřŚśŞşŠšŮůŰűŹźŻżŽž–—‘’“”…";

/// Each character that LaTeX sets as mathematics, followed by how.
const MATHEMATICS: &str = r"<< >> |\vert \\backslash ~\sim ↑\uparrow ↓\downarrow †\dagger ±\pm −- ·\cdot
    ×\times ✓\surd ✗\times ≠\neq ≤\leq ≥\geq ≈\approx →\rightarrow ∞\infty °^\circ ²^2 ³^3 ₂_2 µ\mu
    α\alpha β\beta γ\gamma δ\delta ε\varepsilon ζ\zeta η\eta θ\theta κ\kappa λ\lambda μ\mu ν\nu ξ\xi
    π\pi ρ\rho σ\sigma τ\tau φ\varphi χ\chi ψ\psi ω\omega Δ\Delta Σ\Sigma Ω\Omega";

/// Text that compiles whatever it holds, with no package.
pub(crate) fn latex(text: &str) -> String {
    let escape = |c: char| match c {
        '#' | '%' | '&' | '_' => format!("\\{c}"),
        '{' | '}' => format!("$\\{c}$"),
        // After `\\`, these would be read as its arguments.
        '[' | ']' | '*' => format!("{{{c}}}"),
        '$' => r"{\char36}".to_owned(),
        '^' => r"\^{}".to_owned(),
        '€' => "EUR".to_owned(),
        _ => match MATHEMATICS.split_whitespace().find_map(|entry| entry.strip_prefix(c)) {
            Some(symbol) => format!("${{{symbol}}}$"),
            None if c.is_ascii() || LATIN.contains(c) => c.to_string(),
            // pdfLaTeX would stop at it; XeLaTeX and LuaLaTeX can set it.
            None => format!(r"\ifdefined\Umathchar {c}\else(U+{:04X})\fi{{}}", u32::from(c)),
        },
    };
    one_line(text).chars().map(escape).collect::<String>().replace("--", "-{}-")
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
