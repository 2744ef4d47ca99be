//! Text and numbers as figures and tables show them.

/// One line without control characters, which would steer a terminal or break XML.
pub fn one_line(text: &str) -> String {
    text.chars().map(|c| if is_unprintable(c) { ' ' } else { c }).collect()
}

fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}')
}

/// How to write a set of numbers so that they line up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Digits {
    /// With this many decimals.
    Fixed(usize),
    /// In millions, with this many decimals and an `M`.
    Millions(usize),
    /// With three significant digits and an exponent.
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
        let least = sizes.iter().copied().fold(greatest, f64::min);
        if greatest >= 1e6 && least >= 1e5 {
            return Self::Millions(if least < 1e7 { 2 } else { 1 });
        }
        if sizes.iter().all(|size| size.fract() == 0.0) {
            return Self::Fixed(0);
        }
        let decimals = |size: f64, digits: f64| digits - 1.0 - size.log10().floor();
        let usual = decimals(greatest, if greatest < 0.1 { 3.0 } else { 4.0 });
        Self::Fixed(decimals(least, 3.0).clamp(usual, usual + 1.0).max(0.0) as usize)
    }

    /// With up to three more decimals, if it takes them for `value` not to be shown as zero.
    #[must_use]
    pub fn resolving(self, value: f64) -> Self {
        let finer = |more: usize| match self {
            Self::Fixed(decimals) => Self::Fixed(decimals + more),
            Self::Millions(decimals) => Self::Millions(decimals + more),
            Self::Scientific => self,
        };
        (0..=3).map(finer).find(|digits| digits.show(value) != digits.show(0.0)).unwrap_or(self)
    }

    /// With thousands separators; `n/a` if the value is undefined.
    pub fn show(self, value: f64) -> String {
        let text = match self {
            _ if !value.is_finite() => return "n/a".to_owned(),
            Self::Scientific if value == 0.0 => return "0".to_owned(),
            Self::Scientific => return format!("{value:.2e}"),
            Self::Millions(decimals) => return Self::Fixed(decimals).show(value / 1e6) + "M",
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
        assert_eq!(column(&[152.348, 0.5123, f64::NAN]), "152.35 0.51 n/a");
        assert_eq!(column(&[6_312_345.0, 460_000.0]), "6.31M 0.46M");
        assert_eq!(column(&[500.0, 21.0, 0.0]), "500 21 0");
        assert_eq!(column(&[99.5, -1e-9]), "99.500 0.000");
        assert_eq!(column(&[3e-9, 0.0]), "3.00e-9 0");
    }
}
