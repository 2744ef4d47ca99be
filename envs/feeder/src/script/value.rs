//! The text of a field, read as a number, an array, a matrix or a choice.

use super::fields::{Fields, find_abbreviated};
use crate::error::{Error, Result, bail, ensure, excerpt};
use crate::limits;
use crate::matrix::Complex;

#[derive(Clone, Copy, Debug)]
pub struct Value<'a> {
    text: &'a str,
    /// In quotes or brackets, where a number may be a calculation.
    is_enclosed: bool,
}

impl<'a> Value<'a> {
    pub fn bare(text: &'a str) -> Self {
        Self { text, is_enclosed: false }
    }

    pub fn enclosed(text: &'a str) -> Self {
        Self { text: text.trim(), is_enclosed: true }
    }

    pub fn text(self) -> &'a str {
        self.text
    }

    /// As the name of a bus or an object, which has no case.
    pub fn name(self) -> String {
        self.text.to_lowercase()
    }

    fn is_not(self, expected: impl std::fmt::Display) -> Error {
        Error::new(format!("expected {expected}, found `{}`", excerpt(self.text)))
    }

    pub fn number(self) -> Result<f64> {
        let number = if self.is_enclosed { calculate(self.text) } else { self.text.parse().ok() };
        number.filter(|x| x.is_finite()).ok_or_else(|| self.is_not("a number"))
    }

    pub fn positive(self) -> Result<f64> {
        Some(self.number()?).filter(|&x| x > 0.0).ok_or_else(|| self.is_not("a positive number"))
    }

    pub fn non_negative(self) -> Result<f64> {
        Some(self.number()?).filter(|&x| x >= 0.0).ok_or_else(|| self.is_not("zero or more"))
    }

    /// A whole number from 1 to `most`.
    pub fn count(self, most: usize) -> Result<usize> {
        let count = self.number()?;
        let fits = count.fract() == 0.0 && (1.0..=most as f64).contains(&count);
        if fits { Ok(count as usize) } else { Err(self.is_not(format!("1 to {most}"))) }
    }

    /// Negative when leading. Zero would leave the reactive power undefined.
    pub fn power_factor(self) -> Result<f64> {
        let valid = Some(self.number()?).filter(|pf| *pf != 0.0 && pf.abs() <= 1.0);
        valid.ok_or_else(|| self.is_not("a power factor from -1 to 1, other than 0"))
    }

    pub fn yes(self) -> Result<bool> {
        match self.text.chars().next().map(|c| c.to_ascii_lowercase()) {
            Some('y' | 't') => Ok(true),
            Some('n' | 'f') => Ok(false),
            _ => Err(self.is_not("yes or no")),
        }
    }

    /// One of `choices`, perhaps abbreviated.
    pub fn choice(self, choices: &[&'static str]) -> Result<&'static str> {
        let found = find_abbreviated(self.text, choices);
        found.map(|k| choices[k]).ok_or_else(|| self.is_not(choices.join(", ")))
    }

    /// One of `choices`, where OpenDSS reads only the first letter.
    pub fn initial_choice(self, choices: &[&'static str]) -> Result<&'static str> {
        let initial = Self::bare(self.text.get(..1).unwrap_or_default());
        initial.choice(choices).map_err(|_| self.is_not(choices.join(", ")))
    }

    pub fn is_delta(self) -> Result<bool> {
        let name = self.name();
        match name.as_bytes() {
            [b'd', ..] | b"ll" => Ok(true),
            [b'w' | b'y', ..] | b"ln" => Ok(false),
            _ => Err(self.is_not("wye or delta")),
        }
    }

    /// A unit of length, in metres. `None` for `none`.
    pub fn length_unit(self) -> Result<Option<f64>> {
        let name = self.name();
        Ok(Some(match name.get(..2).unwrap_or(&name) {
            "no" => return Ok(None),
            "mi" => 1609.344,
            "kf" => 304.8,
            "km" => 1000.0,
            "m" | "me" => 1.0,
            "ft" => 0.3048,
            "in" => 0.0254,
            "cm" => 0.01,
            "mm" => 0.001,
            _ => return Err(self.is_not("mi, kft, km, m, ft, in, cm, mm or none")),
        }))
    }

    pub fn items(self) -> Result<Vec<Self>> {
        let mut items = Vec::new();
        for field in Fields::new(self.text) {
            ensure!(
                field.name.is_none(),
                "an array with `=` in it, or from a file, is not supported"
            );
            ensure!(items.len() < limits::ARRAY, "an array may hold {} values", limits::ARRAY);
            items.extend(Some(field.value).filter(|value| !value.text.is_empty()));
        }
        Ok(items)
    }

    pub fn numbers(self) -> Result<Vec<f64>> {
        self.items()?.into_iter().map(Self::number).collect()
    }

    pub fn complex(self) -> Result<Complex> {
        match self.numbers()?[..] {
            [re, im] => Ok(Complex::new(re, im)),
            _ => Err(self.is_not("[R, X]")),
        }
    }

    /// A symmetric matrix, by rows, from its lower triangle or its full rows.
    pub fn matrix(self, order: usize) -> Result<Vec<f64>> {
        let rows = self.text.split('|').take(order).map(|row| Self::bare(row).numbers());
        let rows = rows.collect::<Result<Vec<_>>>()?;
        if rows.len() < order || rows.iter().enumerate().any(|(i, row)| row.len() <= i) {
            bail!("expected the lower triangle of a {order}×{order} matrix, with `|` between rows");
        }
        let entry = |i: usize, j: usize| rows[i.max(j)][i.min(j)];
        Ok((0..order * order).map(|k| entry(k / order, k % order)).collect())
    }
}

/// Evaluates reverse Polish notation. Angles are in degrees.
fn calculate(text: &str) -> Option<f64> {
    let mut stack: Vec<f64> = Vec::new();
    for word in text.split(|c: char| c.is_whitespace() || c == ',').filter(|w| !w.is_empty()) {
        let result = match word.to_ascii_lowercase().as_str() {
            "pi" => std::f64::consts::PI,
            "sqr" => stack.pop()?.powi(2),
            "sqrt" => stack.pop()?.sqrt(),
            "inv" => stack.pop()?.recip(),
            "ln" => stack.pop()?.ln(),
            "log10" => stack.pop()?.log10(),
            "exp" => stack.pop()?.exp(),
            "sin" => stack.pop()?.to_radians().sin(),
            "cos" => stack.pop()?.to_radians().cos(),
            "tan" => stack.pop()?.to_radians().tan(),
            "asin" => stack.pop()?.asin().to_degrees(),
            "acos" => stack.pop()?.acos().to_degrees(),
            "atan" => stack.pop()?.atan().to_degrees(),
            operator @ ("+" | "-" | "*" | "/" | "^" | "atan2" | "swap") => {
                let (x, y) = (stack.pop()?, stack.pop()?);
                match operator {
                    "+" => y + x,
                    "-" => y - x,
                    "*" => y * x,
                    "/" => y / x,
                    "^" => y.powf(x),
                    "atan2" => y.atan2(x).to_degrees(),
                    _ => {
                        stack.push(x);
                        y
                    }
                }
            }
            number => number.parse().ok()?,
        };
        stack.push(result);
    }
    stack.pop()
}
