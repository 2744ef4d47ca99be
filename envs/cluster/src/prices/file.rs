//! Price exports: ENTSO-E, SMARD, Energy-Charts, and any table of dates and prices.

use std::path::Path;

use rlgrid_core::{Error, Result, require};
use rlgrid_tables::{Column, Row, Table, Tally, Text, Time};
use serde::Deserialize;

use super::instants::Quote;
use super::{Series, columns, timeline};
use crate::settings::Settings;
use crate::{MAX_HOURS, Remarks};

const MAX_PRICE: f64 = 1e7;

pub(super) fn read(path: &Path, settings: &Settings, remarks: &mut Remarks) -> Result<Series> {
    let text = Text::read(path)?;
    let mut reading =
        Reading { text: &text, fill_gaps: settings.fill_gaps, skipped: Tally::default(), remarks };
    let series = if text.as_str().trim_start().starts_with('{') {
        timeline::hourly(json(&text)?, &mut reading)?
    } else {
        tabular(settings.price_column.as_deref(), &mut reading)?
    };
    let (name, hours) = (text.name(), series.values.len());
    require!(hours <= MAX_HOURS, "{name} has more than the limit of {MAX_HOURS} hours");
    if !reading.skipped.is_empty() {
        reading.remarks.warnings.push(format!("{name}: skipped {}", reading.skipped));
    }
    Ok(series)
}

/// The state of reading one file.
pub(super) struct Reading<'a> {
    pub text: &'a Text,
    pub fill_gaps: bool,
    pub skipped: Tally,
    pub remarks: &'a mut Remarks,
}

impl Reading<'_> {
    pub fn warn(&mut self, warning: impl std::fmt::Display) {
        self.remarks.warnings.push(format!("{}: {warning}", self.text.name()));
    }

    pub fn no_prices(&self) -> Error {
        Error::input(format!("{} has no prices", self.text.name()))
    }
}

/// What the Energy-Charts API returns.
fn json(text: &Text) -> Result<Vec<Quote>> {
    #[derive(Deserialize)]
    struct Response {
        unix_seconds: Vec<u32>,
        price: Vec<Option<f64>>,
    }
    let name = text.name();
    let Response { unix_seconds, price } =
        serde_json::from_str(text.as_str()).map_err(|error| Error::input(error).context(name))?;
    require!(
        unix_seconds.len() == price.len(),
        "{name}: `unix_seconds` and `price` differ in length"
    );
    let sane = price.iter().flatten().all(|price| price.abs() <= MAX_PRICE);
    require!(sane, "{name}: a price is beyond the limit of {MAX_PRICE}");
    let quote = |(seconds, price): (u32, _)| Quote::new(1, seconds.into(), Some(0), price);
    Ok(unix_seconds.into_iter().zip(price).map(quote).collect())
}

fn tabular(wanted: Option<&str>, reading: &mut Reading) -> Result<Series> {
    let (mut table, price) = match bare_table(reading.text).filter(|_| wanted.is_none()) {
        Some(bare) => bare,
        None => {
            let table = reading.text.table_by(|headings| columns::score(headings, wanted))?;
            let price = columns::price(&table, wanted, reading.remarks)?;
            (table, price)
        }
    };
    let scale = columns::per_mwh(table.heading(price));
    let price_in = |row: &Row| match row.optional_number(price)?.map(|price| scale * price) {
        Some(value) if value.abs() > MAX_PRICE => {
            Err(row.cell_error(price, format!("is beyond the limit of {MAX_PRICE} per MWh")))
        }
        value => Ok(value),
    };
    let Some((date, clock)) = columns::time(&table, price)? else {
        let rows = table.rows().map(|row| row.and_then(|row| Ok((row.line(), price_in(&row)?))));
        return timeline::undated(rows.collect::<Result<_>>()?, reading);
    };
    let date_name = table.heading(date).name().to_uppercase();
    if date_name.starts_with("MTU") || date_name.starts_with("DATUM") {
        table.expect_day_first(date);
    }
    let zone = (date_name.contains("UTC") && !date_name.contains(['+', '-'])).then_some(0);
    let sequence = table.find("sequence")?;
    let mut quotes = Vec::new();
    for row in table.rows() {
        let row = row?;
        if sequence.is_some_and(|column| row.text(column).ends_with('2')) {
            reading.skipped.add("rows of a second auction");
            continue;
        }
        let time: Time = clock.map_or_else(|| row.time(date), |c| row.date_and_time(date, c))?;
        let offset = time.offset_seconds().or(zone);
        quotes.push(Quote::new(row.line(), time.clock_seconds(), offset, price_in(&row)?));
    }
    timeline::hourly(quotes, reading)
}

/// A table with no header: prices alone, or dates and prices.
fn bare_table(text: &Text) -> Option<(Table<'_>, Column)> {
    let (line, first) = text.lines().find(|(_, line)| !line.trim().is_empty())?;
    let table = text.table_without_header(line).ok()?;
    let columns: Vec<Column> = table.columns().map(|(column, _)| column).collect();
    let row = table.rows().next()?.ok()?;
    let price = match columns[..] {
        [price] => price,
        [date, price] if row.time(date).is_ok() => price,
        _ => return None,
    };
    let numeric = first.trim_start().starts_with(|c: char| c.is_ascii_digit() || "-\"".contains(c));
    (numeric && row.number(price).is_ok()).then_some((table, price))
}
