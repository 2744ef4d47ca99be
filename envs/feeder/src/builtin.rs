//! The built-in feeders, kept as tables under `data/`.
//!
//! A table begins with `[class property=value ...] column ...`. Each row below it declares one
//! object with those properties and its own values for the columns. An object is named by its
//! `name` column, or else by its line. `[set option=value]` sets options, and `#` starts a remark.

use std::fmt::Write;

use crate::Circuit;
use crate::error::{Error, Result};

const TABLES: [&str; 3] = [
    include_str!("../data/ieee13.txt"),
    include_str!("../data/ieee34.txt"),
    include_str!("../data/ieee123.txt"),
];

/// A built-in feeder as an OpenDSS script, line for line.
pub fn script(name: &str) -> Result<String> {
    let index = Circuit::BUILTIN.iter().position(|known| known.eq_ignore_ascii_case(name));
    let index = index.ok_or_else(|| Error::unknown("built-in feeder", name, Circuit::BUILTIN))?;
    let mut script = String::new();
    let (mut class, mut shared, mut columns) = ("", "", "");
    for (number, line) in TABLES[index].lines().enumerate() {
        if let Some((heading, rest)) = line.strip_prefix('[').and_then(|l| l.split_once(']')) {
            (class, shared) = heading.split_once(' ').unwrap_or((heading, ""));
            columns = rest;
            if class == "set" {
                script.push_str(heading);
            }
        } else if !line.is_empty() && !line.starts_with('#') {
            let cells = || columns.split_whitespace().zip(line.split_whitespace());
            let own_name = cells().find(|(column, _)| *column == "name");
            let name = own_name.map_or(number.to_string(), |(_, name)| name.to_owned());
            // Writing to a string cannot fail.
            let _ = write!(script, "new {class}.{name} {shared}");
            for (column, cell) in cells().filter(|(column, _)| *column != "name") {
                let _ = write!(script, " {column}=[{cell}]");
            }
        }
        script.push('\n');
    }
    Ok(script)
}
