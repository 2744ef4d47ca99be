//! Files with a row for each time and zone.

use rlgrid_core::{Error, Result};
use rlgrid_tables::{Column, Heading, Row, Table};

use super::Quantity;
use super::columns::has_word;

const ZONE_WORDS: &str = "zone area region regionid node pnode hub location point \
                          settlementpoint bzn country land gebiet mapcode";
const MAX_LISTED: usize = 40;

/// Whether a cell names a zone. ENTSO-E writes `DE-LU` as `BZN|DE-LU`.
pub(super) fn names(cell: &str, zone: &str) -> bool {
    cell.eq_ignore_ascii_case(zone)
        || cell.rsplit_once('|').is_some_and(|(_, bare)| bare.eq_ignore_ascii_case(zone))
}

fn is_zone(heading: &Heading) -> bool {
    heading.is("name") || (has_word(heading, ZONE_WORDS) && !has_word(heading, "time"))
}

/// The column in which some row names `zone`.
pub(super) fn column_of(table: &Table, zone: &str) -> Option<Column> {
    let in_row = |row: Row, only_zones: bool| {
        let columns = table.columns().filter(|(_, h)| !only_zones || is_zone(h));
        columns.map(|(column, _)| column).find(|&column| names(row.text(column), zone))
    };
    [true, false].into_iter().find_map(|only| table.rows().flatten().find_map(|r| in_row(r, only)))
}

/// The columns that may tell zones apart, by their names.
fn zone_columns(table: &Table) -> Vec<Column> {
    let named = table.columns().filter(|(_, h)| is_zone(h));
    let first = table.rows().flatten().next();
    let is_text = |&column: &Column| {
        first.as_ref().is_some_and(|row| !row.is_missing(column) && row.number(column).is_err())
    };
    named.map(|(column, _)| column).filter(is_text).take(8).collect()
}

/// The first few values of a column.
fn values(table: &Table, column: Column) -> Vec<String> {
    let mut seen: Vec<String> = Vec::new();
    for row in table.rows().flatten().filter(|row| !row.is_missing(column)) {
        if !seen.iter().any(|known| known == row.text(column)) {
            seen.push(row.text(column).to_owned());
        }
        if seen.len() > MAX_LISTED {
            seen[MAX_LISTED] = "...".to_owned();
            break;
        }
    }
    seen
}

fn choose_from(table: &Table, quantity: Quantity, column: Column, values: &[String]) -> Error {
    table.error(format!(
        "the rows are of several zones; set `env.{}_zone` to one of {}, from the column `{}`",
        quantity.prefix(),
        values.join(", "),
        table.heading(column).name()
    ))
}

/// Refuses a table whose rows are of several zones.
pub(super) fn require_one(table: &Table, quantity: Quantity) -> Result<()> {
    for column in zone_columns(table) {
        let zones = values(table, column);
        if zones.len() > 1 {
            return Err(choose_from(table, quantity, column, &zones));
        }
    }
    Ok(())
}

/// The error for a zone that no row or column has.
pub(super) fn unknown(table: &Table, quantity: Quantity, zone: &str) -> Error {
    match zone_columns(table).first() {
        Some(&column) => Error::unknown("zone", zone, values(table, column)),
        None => table.error(format!("no row or column is of the zone `{zone}`")),
    }
    .context(format!("`env.{}_zone`", quantity.prefix()))
}

/// If two lines that give one time different prices differ in a label, asks for one of those.
pub(super) fn explain_conflict(
    table: &Table,
    quantity: Quantity,
    lines: [usize; 2],
    price: Column,
) -> Option<Error> {
    let mut rows = table.rows().flatten().filter(|row| lines.contains(&row.line()));
    let (one, other) = (rows.next()?, rows.next()?);
    let differs = |&column: &Column| {
        let is_label = one.number(column).is_err() || has_word(table.heading(column), "id ptid");
        column != price
            && one.text(column) != other.text(column)
            && is_label
            && !one.text(column).contains(':')
    };
    let column = table.columns().map(|(column, _)| column).find(differs)?;
    Some(choose_from(table, quantity, column, &values(table, column)))
}
