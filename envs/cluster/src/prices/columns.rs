//! Which column of a market's export holds the prices.

use rlgrid_core::Result;
use rlgrid_tables::{Column, Heading, Table};

use super::{Quantity, Source};
use crate::Remarks;

const DATE_WORDS: [&str; 11] =
    ["mtu", "date", "datum", "time", "zeit", "start", "from", "period", "unix", "utc", "day"];
/// The names that markets give their price without saying so, and the currency of each.
const MARKET_NAMES: [(&str, &str); 6] = [
    ("lbmp|lmp|spp", "$"),
    ("total_lmp_da|total_lmp_rt", "$"),
    ("SettlementPointPrice", "$"),
    ("Locational Marginal Price", "$"),
    ("rrp", "AUD"),
    ("hoep", "CAD"),
];

/// The words of a name in lower case. `SpotPriceDKK` has three.
pub(super) fn split_words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for c in name.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// Whether a name has one of some words, which are parted by spaces.
pub(super) fn has_word(heading: &Heading, wanted: &str) -> bool {
    split_words(heading.name()).iter().any(|word| wanted.split(' ').any(|known| known == word))
}

/// The currency of a market whose name for its price this is.
pub(super) fn market_currency(heading: &Heading) -> Option<&'static str> {
    MARKET_NAMES.iter().find(|(names, _)| heading.is(names)).map(|(_, currency)| *currency)
}

/// How surely a column holds the day-ahead price; 0 if it does not.
fn price_rank(heading: &Heading) -> u8 {
    let name = format!("{} {}", heading.name(), heading.unit()).to_lowercase();
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let priced = has(&["price", "preis", "prix", "prijs", "auction", "auktion", "/mwh", "/kwh"]);
    if heading.is("price|preis") || market_currency(heading).is_some() {
        4
    } else if heading.is("price area|price zone|price unit|preiseinheit|price type")
        || has_word(heading, "congestion loss losses")
    {
        0
    } else if has(&["day-ahead", "day ahead", "day_ahead", "dayahead"]) && (priced || !has(&["mw"]))
    {
        3
    } else if priced && has(&["deutschland/luxemburg", "germany/luxembourg"]) {
        2
    } else {
        priced.into()
    }
}

/// How surely a column holds a carbon intensity; 0 if it does not.
fn carbon_rank(heading: &Heading) -> u8 {
    let name = format!("{} {}", heading.name(), heading.unit()).to_lowercase();
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    if heading.is("carbon|intensity|carbon intensity|co2|co2 intensity") {
        4
    } else if has(&["intensit", "g/kwh", "eq/kwh", "co2/kwh", "co₂/kwh"]) {
        2
    } else {
        let is_other = has(&["%", "percent", "free", "low", "zero"]) || price_rank(heading) == 4;
        (has(&["carbon", "co2", "co₂", "emission", "moer"]) && !is_other).into()
    }
}

impl Quantity {
    fn rank(self, heading: &Heading) -> u8 {
        match self {
            Self::Price => price_rank(heading),
            Self::Carbon => carbon_rank(heading),
        }
    }
}

pub(super) fn is_date(heading: &Heading) -> bool {
    let dated = |word: &String| DATE_WORDS.iter().any(|known| word.starts_with(known));
    price_rank(heading) == 0 && split_words(heading.name()).iter().any(dated)
}

pub(super) fn is_named(heading: &Heading, part: &str) -> bool {
    heading.name().to_lowercase().contains(&part.to_lowercase())
}

/// How much a line looks like the header.
pub(super) fn score(headings: &[Heading], source: &Source) -> usize {
    let is_price = |heading: &Heading| match source.column {
        Some(part) => is_named(heading, part),
        None => {
            source.quantity.rank(heading) > 0
                || source.zone.is_some_and(|zone| is_named(heading, zone))
        }
    };
    let is_time = |heading: &Heading| is_date(heading) || heading.is("hour|hours");
    2 * usize::from(headings.iter().any(is_price)) + 2 * usize::from(headings.iter().any(is_time))
}

/// The column of prices: the `wanted` one, or else the likeliest that is not empty.
pub(super) fn price(
    table: &Table,
    quantity: Quantity,
    wanted: Option<&str>,
    remarks: &mut Remarks,
) -> Result<Column> {
    let (plural, name) = (quantity.key(), quantity.prefix());
    let rank = |heading: &Heading| match wanted {
        Some(part) if heading.is(part) => 3,
        Some(part) if is_named(heading, part) => 1 + u8::from(quantity.rank(heading) > 0),
        Some(_) => 0,
        None => quantity.rank(heading),
    };
    let mut found: Vec<(Column, &Heading)> = table.columns().filter(|(_, h)| rank(h) > 0).collect();
    let mut empty: Vec<Column> = found.iter().map(|(column, _)| *column).collect();
    for row in table.rows().flatten() {
        empty.retain(|column| row.is_missing(*column));
        if empty.is_empty() {
            break;
        }
    }
    // An empty day-ahead column must not give way to some other price.
    if empty.len() < found.len() {
        found.retain(|(column, heading)| !empty.contains(column) || rank(heading) > 2);
    }
    let top = found.iter().map(|(_, heading)| rank(heading)).max().unwrap_or_default();
    let mut best = found.iter().filter(|(_, heading)| rank(heading) == top);
    match (best.next(), best.next(), wanted) {
        (Some(&(column, heading)), None, _) => {
            if found.len() > 1 && wanted.is_none() {
                let choice = format!(
                    "`env.{plural}` is read from `{}`; `env.{name}_column` picks another column",
                    heading.name()
                );
                remarks.notes.push(choice);
            }
            Ok(column)
        }
        (None, _, Some(part)) => Err(table.error(format!("no column has `{part}` in its name"))),
        (None, ..) => {
            Err(table.error(format!("no column is named for the {name}; set `env.{name}_column`")))
        }
        _ => {
            Err(table
                .error(format!("several columns may hold the {name}; set `env.{name}_column`")))
        }
    }
}
