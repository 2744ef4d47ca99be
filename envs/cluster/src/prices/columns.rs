//! Which columns of a market's export hold the times and the prices.

use rlgrid_core::Result;
use rlgrid_tables::{Column, Heading, Table};

use crate::Remarks;

const DATE_WORDS: [&str; 11] =
    ["mtu", "date", "datum", "time", "zeit", "start", "from", "period", "unix", "utc", "day"];
const END_WORDS: [&str; 4] = ["end", "ende", "bis", "to"];

fn words(heading: &Heading) -> Vec<String> {
    let name = heading.name().to_lowercase();
    name.split(|c: char| !c.is_alphanumeric()).map(str::to_owned).collect()
}

/// How surely a column holds the day-ahead price; 0 if it does not.
fn price_rank(heading: &Heading) -> u8 {
    let name = format!("{} {}", heading.name(), heading.unit()).to_lowercase();
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let priced = has(&["price", "preis", "prix", "prijs", "auction", "auktion", "/mwh", "/kwh"]);
    if heading.is("price|preis") {
        4
    } else if has(&["day-ahead", "day ahead", "day_ahead", "dayahead"]) && (priced || !has(&["mw"]))
    {
        3
    } else if priced && has(&["deutschland/luxemburg", "germany/luxembourg"]) {
        2
    } else {
        priced.into()
    }
}

fn is_date(heading: &Heading) -> bool {
    let words = words(heading);
    price_rank(heading) == 0
        && words.iter().any(|word| DATE_WORDS.iter().any(|known| word.starts_with(known)))
        && !words.iter().any(|word| END_WORDS.contains(&word.as_str()))
}

fn is_named(heading: &Heading, part: &str) -> bool {
    heading.name().to_lowercase().contains(&part.to_lowercase())
}

/// How much a line looks like the header.
pub(super) fn score(headings: &[Heading], wanted: Option<&str>) -> usize {
    let is_price = |h: &Heading| wanted.map_or_else(|| price_rank(h) > 0, |part| is_named(h, part));
    2 * usize::from(headings.iter().any(is_price)) + usize::from(headings.iter().any(is_date))
}

/// The column of prices: the `wanted` one, or else the likeliest that is not empty.
pub(super) fn price(table: &Table, wanted: Option<&str>, remarks: &mut Remarks) -> Result<Column> {
    let rank = |heading: &Heading| match wanted {
        Some(part) => u8::from(is_named(heading, part)) + u8::from(heading.is(part)),
        None => price_rank(heading),
    };
    let mut found: Vec<(Column, &Heading)> = table.columns().filter(|(_, h)| rank(h) > 0).collect();
    let mut empty = found.clone();
    for row in table.rows().flatten() {
        empty.retain(|(column, _)| row.is_missing(*column));
        if empty.is_empty() {
            break;
        }
    }
    // An empty day-ahead column must not give way to some other price.
    let top = found.iter().map(|(_, heading)| rank(heading)).max().unwrap_or_default();
    if empty.len() < found.len() {
        found.retain(|column| !empty.contains(column) || rank(column.1) > 2);
    }
    let top = if top > 2 { top } else { found.iter().map(|(_, h)| rank(h)).max().unwrap_or(top) };
    let mut best = found.iter().filter(|(_, heading)| rank(heading) == top);
    match (best.next(), best.next(), wanted) {
        (Some(&(column, heading)), None, _) => {
            if found.len() > 1 && wanted.is_none() {
                let name = heading.name();
                let choice = format!("the prices are `{name}`; `env.price_column` picks others");
                remarks.warnings.push(choice);
            }
            Ok(column)
        }
        (None, _, Some(part)) => Err(table.error(format!("no column has `{part}` in its name"))),
        (None, ..) => Err(table.error("no column is named as a price; set `env.price_column`")),
        _ => Err(table.error("several columns may hold the price; set `env.price_column`")),
    }
}

/// What to multiply a column by for a price per MWh.
pub(super) fn per_mwh(heading: &Heading) -> f64 {
    let name = format!("{} {}", heading.name(), heading.unit()).to_lowercase();
    let cents = name.split(|c: char| !c.is_alphabetic()).any(|word| {
        ["ct", "c", "cent", "cents", "p", "pence", "øre", "öre", "ore"].contains(&word)
    });
    match (name.contains("kwh"), cents) {
        (true, true) => 10.0,
        (true, false) => 1000.0,
        (false, _) => 1.0,
    }
}

/// The column of dates, and that of times of day if they stand apart. They are known by what the
/// first rows hold, since exports name them in many ways.
pub(super) fn time(table: &Table, price: Column) -> Result<Option<(Column, Option<Column>)>> {
    let rows = table.rows().take(3).collect::<Result<Vec<_>>>()?;
    let holds = |column: Column, test: &dyn Fn(&str) -> bool| {
        column != price && rows.iter().any(|row| test(row.text(column)))
    };
    let numbers =
        |cell: &str| cell.split(|c: char| !c.is_ascii_digit()).filter(|n| !n.is_empty()).count();
    let is_clock = |cell: &str| cell.split_once(':').is_some_and(|(hour, _)| hour.len() <= 2);
    let starts =
        || table.columns().filter(|(_, h)| !words(h).iter().any(|w| END_WORDS.contains(&&**w)));
    let dated = |(column, heading): &(Column, &Heading)| {
        let readable = *column != price && rows.iter().any(|row| row.time(*column).is_ok());
        let written = holds(*column, &|cell| !is_clock(cell) && numbers(cell) >= 3);
        (is_date(heading) && (readable || written))
            || (written && rows.iter().all(|row| row.number(*column).is_err()))
            || (readable && table.columns().count() == 2)
    };
    let date = starts().filter(dated).min_by_key(|(_, heading)| !is_date(heading));
    let clock = starts().map(|(column, _)| column).find(|&column| holds(column, &is_clock));
    match (date, clock) {
        (Some((date, _)), _) => {
            Ok(Some((date, clock.filter(|_| !holds(date, &|c| c.contains(':'))))))
        }
        (None, Some(_)) => Err(table.error("there are times of day but no dates")),
        (None, None) => Ok(None),
    }
}
