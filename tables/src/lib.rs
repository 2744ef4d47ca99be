//! A reader for tables as people and spreadsheets really save them.
//!
//! [`Text`] undoes gzip, encodings and line ends. A [`Table`] is found in it by the names of its columns,
//! whatever the separator and whatever stands above the header. Its [`Row`]s give numbers and times
//! in any common spelling. Where a spelling could mean two things and the rest of the table does not
//! settle it, the result is an error that names the file, the line and the value.
//!
//! ```
//! use rlgrid_tables::Text;
//!
//! let saved = "Load report;\r\n\r\nTime (s);KW\r\n0;1.200,5\r\n60;0,25\r\n";
//! let text = Text::decode("load.csv", saved.into())?;
//! let table = text.table(&["time_s", "kw|power"])?;
//! let power = table.column("kw|power")?;
//! let values: Result<Vec<f64>, _> = table.rows().map(|row| row?.number(power)).collect();
//! assert_eq!(values?, [1200.5, 0.25]);
//! # Ok::<(), rlgrid_core::Error>(())
//! ```

mod header;
mod layout;
mod number;
mod row;
mod table;
mod tally;
mod text;
mod time;
mod unquoted;

pub use header::Heading;
pub use row::Row;
pub use table::{Column, Rows, Table};
pub use tally::Tally;
pub use text::Text;
pub use time::Time;

#[doc(hidden)]
pub mod __private {
    /// This crate's own code, which `rlg plugin new` copies into the crates that it writes.
    pub const SOURCES: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/src");
    pub const MANIFEST: &str = include_str!("../Cargo.toml");
}
