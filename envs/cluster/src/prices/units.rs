//! The unit and the currency of a file's prices.

use super::columns::split_words;

const CENTS: &str = "ct cts c cent cents centime centimes eurocent eurocents ceur ¢ snt p pence \
                     øre öre ore rp rappen gr";
/// Each currency's sign, and the words that name it. The first that a text holds is taken.
const CURRENCIES: [(&str, &str); 5] = [
    ("€", "€ eur euro euros eurocent eurocents ceur"),
    ("£", "£ gbp pound pounds pence"),
    ("$", "$ usd dollar dollars ¢"),
    ("kr", "øre öre"),
    ("CHF", "rp rappen"),
];
const CODES: &str = "aud bgn brl cad chf cny czk dkk huf inr jpy krw mxn nok nzd pln ron sek sgd \
                     uah zar";
/// The sign for a currency that is named, but cannot be read.
const SOME_CURRENCY: &str = "¤";

/// What one text, such as a heading, says of the prices.
#[derive(Debug, Default)]
pub(super) struct Unit {
    /// What to multiply them by for whole units of their currency per MWh.
    pub scale: Option<f64>,
    pub currency: Option<String>,
}

fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// Words in lower case, and each sign of a currency as a word of its own.
fn tokens(text: &str) -> Vec<String> {
    let is_sign = |c: char| "€£$¢\u{fffd}".contains(c);
    let pieces = text.split_inclusive(is_sign);
    let words = |piece: &str| {
        let sign = piece.chars().next_back().filter(|&c| is_sign(c));
        split_words(piece).into_iter().chain(sign.map(String::from))
    };
    pieces.flat_map(words).collect()
}

fn currency(tokens: &[String]) -> Option<String> {
    let code = tokens.iter().find(|token| among(CODES, token)).map(|code| code.to_uppercase());
    let named = |(_, words): &&(&str, &str)| tokens.iter().any(|token| among(words, token));
    code.or_else(|| CURRENCIES.iter().find(named).map(|(sign, _)| (*sign).to_owned()))
}

impl Unit {
    /// Reads a text such as `Price (ct/kWh)`, or says why its unit is in doubt.
    pub fn named_in(text: &str) -> Result<Self, &'static str> {
        let (lower, mut currency) = (text.to_ascii_lowercase(), currency(&tokens(text)));
        let energies = [("kwh", 1e3), ("mwh", 1.0), ("gwh", 1e-3)].into_iter();
        let mut found = energies.filter_map(|(name, scale)| Some((lower.rfind(name)?, scale)));
        let Some((at, scale)) = found.next() else {
            let in_cents =
                tokens(text).iter().any(|word| among("ct cent cents ¢ pence øre öre", word));
            let unit = Self { scale: None, currency };
            return if in_cents { Err("names cents, but not of what energy") } else { Ok(unit) };
        };
        if found.next().is_some() {
            return Err("names two units of energy");
        }
        // What stands before a bracket may be a zone, such as `GR` or `CT`.
        let mut before = tokens(text[..at].rsplit(['(', '[']).next().unwrap_or_default());
        let per = before.pop_if(|word| among("per pro je", word)).is_some()
            || text[..at].trim_end().ends_with('/');
        let money = &before[before.len().saturating_sub(2)..];
        let last = money.last().map_or("", String::as_str);
        let is_currency = self::currency(&money[money.len().saturating_sub(1)..]).is_some();
        let in_cents = among(CENTS, last)
            || (is_currency && scale > 1.0 && among("c ct cent cents centimes", &money[0]));
        let is_plain = last.is_empty() || among("price preis prix prijs currency kr", last);
        let is_lost = money.iter().any(|word| word == "\u{fffd}");
        if is_lost || (per && !in_cents && !is_currency && !is_plain) {
            // A price per MWh is not in cents unless it says so, and only their label is in doubt.
            if scale != 1.0 {
                return Err("has a unit that is not known, or the file is not in UTF-8");
            }
            let label = if is_lost { SOME_CURRENCY.to_owned() } else { last.to_uppercase() };
            currency.get_or_insert(label);
        }
        // These are too short to name a currency anywhere else.
        let short = [("p", "£"), ("kr", "kr")].into_iter().find(|(word, _)| *word == last);
        let currency = currency.or(short.map(|(_, sign)| sign.to_owned()));
        Ok(Self { scale: Some(if in_cents { scale / 100.0 } else { scale }), currency })
    }

    /// Takes from `other` what this leaves open.
    pub fn or(self, other: Self) -> Self {
        Self { scale: self.scale.or(other.scale), currency: self.currency.or(other.currency) }
    }

    /// What the lines above a table say. They are prose, so only a unit such as `EUR/MWh` counts.
    pub fn in_title(title: &str) -> Result<Self, &'static str> {
        let has_unit = |line: &&str| {
            let line = line.to_ascii_lowercase().replace(" per ", "/").replace("/ ", "/");
            line.contains("/kwh") || line.contains("/mwh")
        };
        Self::named_in(&title.lines().filter(has_unit).collect::<Vec<_>>().join(" "))
    }
}

/// The factor that turns a carbon intensity into g/kWh, if a text such as `lbs/MWh` names its unit.
pub(super) fn grams_per_kwh(text: &str) -> Result<Option<f64>, &'static str> {
    const GRAMS: [(&str, f64); 4] = [
        ("g gram grams", 1.0),
        ("kg", 1e3),
        ("t ton tons tonne tonnes", 1e6),
        ("lb lbs pounds", 453.592_37),
    ];
    let lower = text.to_lowercase().replace("co2", " ").replace("co₂", " ");
    let find = |units: &[(&str, f64)]| {
        let words = || lower.split(|c: char| !c.is_alphabetic());
        units.iter().find(|(names, _)| words().any(|word| among(names, word))).map(|unit| unit.1)
    };
    match (find(&GRAMS), find(&[("kwh", 1.0), ("mwh", 1e3), ("gwh", 1e6)])) {
        (Some(grams), Some(kwh)) => Ok(Some(grams / kwh)),
        (None, None) => Ok(None),
        _ => Err("the carbon intensity must be a mass over an energy, such as g/kWh"),
    }
}
