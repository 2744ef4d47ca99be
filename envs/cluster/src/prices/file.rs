//! Price exports of electricity markets, and any table of dates and prices.

use std::fmt::Display;
use std::path::Path;

use rlgrid_core::{Error, Result, require};
use rlgrid_tables::{Column, Row, Table, Tally, Text};
use serde::Deserialize;

use super::instants::{self, Frame, Quote};
use super::stamps::Stamps;
use super::units::Unit;
use super::{Quantity, Series, Source, columns, periods, timeline, units, zones};
use crate::{MAX_HOURS, Remarks};

const MAX_PRICE: f64 = 1e7;
/// The longest series, in rows of five minutes.
const MAX_ROWS: usize = 12 * MAX_HOURS;
const HOW_TO_NAME_THE_UNIT: &str = "set `env.price_unit`, as in `EUR/MWh` or `ct/kWh`";

pub(super) fn read(path: &Path, source: &Source, remarks: &mut Remarks) -> Result<Series> {
    let text = Text::read(path)?;
    let skipped = Tally::default();
    let mut reading =
        Reading { text: &text, source, skipped, remarks, currency: None, conflict: None };
    let is_json = source.quantity == Quantity::Price && text.as_str().trim_start().starts_with('{');
    let series = if is_json { json(&mut reading)? } else { tabular(&mut reading)? };
    let (name, hours) = (text.name(), series.values.len());
    require!(hours <= MAX_HOURS, "{name} has more than the limit of {MAX_HOURS} hours");
    if !reading.skipped.is_empty() {
        reading.note(format!("skipped {}", reading.skipped));
    }
    Ok(Series { currency: reading.currency, ..series })
}

/// The state of reading one file.
pub(super) struct Reading<'a> {
    pub text: &'a Text,
    pub source: &'a Source<'a>,
    pub skipped: Tally,
    pub remarks: &'a mut Remarks,
    currency: Option<String>,
    /// Two lines that were found to give one time different prices.
    pub conflict: Option<[usize; 2]>,
}

impl Reading<'_> {
    pub fn warn(&mut self, warning: impl Display) {
        self.remarks.warnings.push(format!("{}: {warning}", self.text.name()));
    }

    pub fn note(&mut self, note: impl Display) {
        self.remarks.notes.push(format!("{}: {note}", self.text.name()));
    }

    pub fn no_prices(&self) -> Error {
        Error::input(format!("{} has no prices", self.text.name()))
    }

    fn unit_in(&self, text: &str, read: fn(&str) -> Result<Unit, &'static str>) -> Result<Unit> {
        read(text).map_err(|cause| {
            let (name, text) = (self.text.name(), text.trim());
            Error::input(format!("{name}: `{text:.80}` {cause}; {HOW_TO_NAME_THE_UNIT}"))
        })
    }

    /// Settles the currency, and returns the factor for prices per MWh. The user's word comes first.
    fn settle_unit(&mut self, in_file: impl FnOnce(&Self) -> Result<Unit>) -> Result<f64> {
        let unit = match self.source.unit.map(Unit::named_in) {
            Some(Ok(unit @ Unit { scale: Some(_), currency: Some(_) })) => unit,
            Some(Ok(unit @ Unit { scale: Some(_), .. })) => {
                unit.or(in_file(self).unwrap_or_default())
            }
            Some(_) => return Err(Error::input(format!("unknown unit; {HOW_TO_NAME_THE_UNIT}"))),
            None => in_file(self)?,
        };
        let (scale, currency) =
            (unit.scale.unwrap_or(1.0), unit.currency.as_deref().unwrap_or("€"));
        if unit.scale.is_none() || unit.currency.is_none() {
            self.note(format!(
                "the unit is not named in full, so costs are in {currency} and a price of 1 is \
                 {scale} {currency}/MWh; `env.price_unit` names another"
            ));
        } else if scale != 1.0 || currency != "€" {
            self.note(format!(
                "costs are in {currency}, and a price of 1 is {scale} {currency}/MWh"
            ));
        }
        self.currency = unit.currency;
        Ok(scale)
    }
}

/// What the Energy-Charts API returns.
fn json(reading: &mut Reading) -> Result<Series> {
    #[derive(Deserialize)]
    struct Response {
        unix_seconds: Vec<u32>,
        price: Vec<Option<f64>>,
        #[serde(default)]
        unit: String,
    }
    let (name, content) = (reading.text.name(), reading.text.as_str());
    require!(
        reading.source.column.or(reading.source.zone).is_none(),
        "{name} holds one series, so `env.price_column` and `env.price_zone` have none to pick"
    );
    let values = content.bytes().filter(|&byte| byte == b',').count();
    require!(values <= 2 * MAX_ROWS + 100, "{name} has more than the limit of {MAX_ROWS} prices");
    let Response { unix_seconds, price, unit } =
        serde_json::from_str(content).map_err(|error| Error::input(error).context(name))?;
    require!(
        unix_seconds.len() == price.len(),
        "{name}: `unix_seconds` and `price` differ in length"
    );
    let scale = reading.settle_unit(|reading| reading.unit_in(&unit, Unit::named_in))?;
    let sane = price.iter().flatten().all(|price| (scale * price).abs() <= MAX_PRICE);
    require!(sane, "{name}: a price is beyond the limit of {MAX_PRICE}");
    let quote = |(seconds, price): (u32, Option<f64>)| {
        Quote::new(1, seconds.into(), Some(0), price.map(|price| scale * price))
    };
    let mut quotes = unix_seconds.into_iter().zip(price).map(quote).collect();
    instants::settle(&mut quotes, Frame::Unknown, false, reading)?;
    timeline::hourly(quotes, true, reading)
}

/// A table, with the columns that say which of its cells are the prices.
struct Layout<'a> {
    table: Table<'a>,
    price: Column,
    /// The column that names each row's zone, if one zone is to be picked.
    zone: Option<Column>,
}

impl<'a> Layout<'a> {
    fn of(text: &'a Text, source: &Source, remarks: &mut Remarks) -> Result<Self> {
        if let Some(bare) = Self::bare(text).filter(|_| source.column.or(source.zone).is_none()) {
            return Ok(bare);
        }
        let table = text.table_by(|headings| columns::score(headings, source))?;
        let zone = source.zone.and_then(|zone| zones::column_of(&table, zone));
        let mut wanted = source.column;
        if zone.is_none() {
            // Other files have a column for each zone.
            if let Some(name) = source.zone {
                let headed = table.columns().any(|(_, heading)| columns::is_named(heading, name));
                if !headed || wanted.is_some_and(|column| column != name) {
                    return Err(zones::unknown(&table, source.quantity, name));
                }
                wanted = Some(name);
            }
            zones::require_one(&table, source.quantity)?;
        }
        let price = columns::price(&table, source.quantity, wanted, remarks)?;
        Ok(Self { table, price, zone })
    }

    /// A table with no header: prices alone, or dates and prices.
    fn bare(text: &'a Text) -> Option<Self> {
        let (line, first) = text.lines().find(|(_, line)| !line.trim().is_empty())?;
        let table = text.table_without_header(line).ok()?;
        let columns: Vec<Column> = table.columns().map(|(column, _)| column).collect();
        let row = table.rows().next()?.ok()?;
        let price = match columns[..] {
            [price] => price,
            [date, price] if row.time(date).is_ok() => price,
            _ => return None,
        };
        let starts_number = |c: char| c.is_ascii_digit() || "-\"".contains(c);
        let numeric = first.trim_start().starts_with(starts_number) && row.number(price).is_ok();
        numeric.then_some(Self { table, price, zone: None })
    }

    /// The rows to use, with the others counted or of another zone.
    fn rows<'r>(
        &'r self,
        zone: Option<&'r str>,
        skipped: &'r mut Tally,
    ) -> Result<impl Iterator<Item = Result<Row<'r, 'a>>>> {
        let (sequence, current) =
            (self.table.find("sequence")?, self.table.find("row_is_current")?);
        let mut keeps = move |row: &Row| {
            if self.zone.zip(zone).is_some_and(|(at, zone)| !zones::names(row.text(at), zone)) {
                return false;
            }
            if sequence.is_some_and(|at| row.text(at).trim_end_matches(".0").ends_with('2')) {
                skipped.add("rows of a second auction");
            } else if current.is_some_and(|at| row.text(at).eq_ignore_ascii_case("false")) {
                skipped.add("rows that later ones replace");
            } else {
                return true;
            }
            false
        };
        let kept = self.table.rows().filter(move |row| row.as_ref().map_or(true, &mut keeps));
        Ok(kept.enumerate().map(|(nth, row)| match row {
            Ok(row) if nth == MAX_ROWS => {
                Err(row.error(format!("there are more than the limit of {MAX_ROWS} prices")))
            }
            row => row,
        }))
    }

    /// The factor for g/kWh, from the heading or a column of units.
    fn carbon_scale(&self, reading: &mut Reading) -> Result<f64> {
        let heading = self.table.heading(self.price);
        let first = self.table.rows().flatten().next();
        let beside =
            self.table.find("unit|units")?.zip(first.as_ref()).map(|(at, row)| row.text(at));
        let stated = [heading.name(), heading.unit(), beside.unwrap_or_default()].join(" ");
        let scale = units::grams_per_kwh(&stated).map_err(|cause| self.table.error(cause))?;
        if scale.is_none() {
            reading.note("the unit is not named, so it is taken to be g/kWh");
        }
        Ok(scale.unwrap_or(1.0))
    }

    /// The unit, from the heading, a column of its own, the title or the cells, in that order.
    fn unit(&self, reading: &Reading) -> Result<Unit> {
        let heading = self.table.heading(self.price);
        let named = ["currency|währung|valuta", "unit|units|einheit|price unit|preiseinheit|uom"];
        let beside = named.map(|names| self.table.find(names).ok().flatten());
        let (mut stated, mut cell) = (None::<String>, String::new());
        for row in self.rows(reading.source.zone, &mut Tally::default())?.flatten() {
            if row.is_missing(self.price) {
                continue;
            }
            let parts: Vec<&str> = beside.iter().flatten().map(|&at| row.text(at)).collect();
            let unit = parts.join("/");
            if *stated.get_or_insert_with(|| unit.clone()) != unit {
                return Err(row.error("the unit is not that of the rows above"));
            }
            row.text(self.price).clone_into(&mut cell);
            if parts.is_empty() {
                break;
            }
        }
        let named = |text: &str| reading.unit_in(text, Unit::named_in);
        let own = match heading.name().contains(heading.unit()) {
            true => named(heading.name())?,
            false => named(heading.unit())?.or(named(heading.name())?),
        };
        let mut unit = own.or(named(&stated.unwrap_or_default())?);
        let title = reading.unit_in(self.table.title(), Unit::in_title);
        unit =
            if unit.scale.is_none() { unit.or(title?) } else { unit.or(title.unwrap_or_default()) };
        let currency = columns::market_currency(heading).map(str::to_owned);
        let market = Unit { scale: currency.as_ref().and(Some(1.0)), currency };
        Ok(unit.or(Unit::named_in(&cell).unwrap_or_default()).or(market))
    }
}

fn tabular(reading: &mut Reading) -> Result<Series> {
    let (text, source) = (reading.text, reading.source);
    let mut layout = Layout::of(text, source, reading.remarks)?;
    let mut stamps = Stamps::find(&mut layout.table, layout.price)?;
    let scale = match source.quantity {
        Quantity::Price => reading.settle_unit(|reading| layout.unit(reading))?,
        Quantity::Carbon => layout.carbon_scale(reading)?,
    };
    let (mut quotes, mut numbered) = (Vec::new(), Vec::new());
    for row in layout.rows(source.zone, &mut reading.skipped)? {
        let row = row?;
        let price = row.optional_number(layout.price)?.map(|price| scale * price);
        if price.is_some_and(|price| price.abs() > MAX_PRICE) {
            let cause = format!("is beyond the limit of {MAX_PRICE} per MWh");
            return Err(row.cell_error(layout.price, cause));
        }
        if source.quantity == Quantity::Carbon && price.is_some_and(|grams| grams < 0.0) {
            return Err(row.cell_error(layout.price, "is a negative carbon intensity"));
        }
        let (quote, period) = match &mut stamps {
            Some(stamps) => stamps.read(&row, price)?,
            None => (Quote::new(row.line(), 0, None, price), None),
        };
        quotes.try_reserve(1).map_err(|_| row.error("the prices do not fit in memory"))?;
        quotes.push(quote);
        numbered.extend(period);
    }
    let Some(stamps) = stamps else { return timeline::undated(&quotes, reading) };
    let ends = stamps.ends && numbered.is_empty();
    if !numbered.is_empty() {
        periods::place(&mut quotes, numbered, stamps.ends, text)?;
    } else if !stamps.has_time_of_day() && !periods::spread_over_days(&mut quotes) {
        let one_date = quotes.windows(2).all(|pair| pair[0].clock == pair[1].clock);
        if one_date && quotes.len() > 1 {
            return timeline::undated(&quotes, reading);
        } else if let Some(pair) = quotes.windows(2).find(|pair| pair[0].clock == pair[1].clock) {
            let cause = "rows with a date and no time must be whole days, the oldest first; add \
                         a column of times or hours";
            return Err(text.error(pair[1].line, cause));
        }
    }
    let has_offsets = instants::settle(&mut quotes, stamps.frame, ends, reading)?;
    timeline::hourly(quotes, has_offsets, reading).map_err(|error| {
        let explain =
            |lines| zones::explain_conflict(&layout.table, source.quantity, lines, layout.price);
        reading.conflict.filter(|_| layout.zone.is_none()).and_then(explain).unwrap_or(error)
    })
}
