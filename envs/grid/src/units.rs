//! The units in which users' tables may give a quantity.

use rlgrid_core::Result;
use rlgrid_tables::{Column, Table};

/// Spellings, each with its size in the first one.
pub(crate) type Units = &'static [(&'static str, f64)];

pub(crate) const SECONDS: Units = &[
    ("s", 1.0),
    ("sec", 1.0),
    ("seconds", 1.0),
    ("ms", 1e-3),
    ("min", 60.0),
    ("minute", 60.0),
    ("minutes", 60.0),
    ("h", 3600.0),
    ("hour", 3600.0),
    ("hours", 3600.0),
];
pub(crate) const KW: Units = &[("kW", 1.0), ("W", 1e-3), ("watts", 1e-3), ("MW", 1e3)];
pub(crate) const WATTS: Units = &[("W", 1.0), ("watts", 1.0), ("kW", 1e3)];

/// The factor from a column's unit to the first of `units`. The unit stands in brackets or ends
/// the name, as in `pv_mw`; with neither, it is the first.
pub(crate) fn unit_of(table: &Table, column: Column, units: Units) -> Result<f64> {
    let heading = table.heading(column);
    let size =
        |word: &str| units.iter().find(|unit| unit.0.eq_ignore_ascii_case(word)).map(|unit| unit.1);
    if heading.unit().is_empty() {
        let last_word = heading.name().rsplit(|c: char| !c.is_alphanumeric()).next();
        return Ok(last_word.and_then(size).unwrap_or(1.0));
    }
    size(heading.unit()).ok_or_else(|| {
        table.error(format!("the unit `{}` is not known here; use {}", heading.unit(), units[0].0))
    })
}
