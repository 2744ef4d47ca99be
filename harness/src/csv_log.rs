//! A CSV file that grows by rows and columns, and can be wound back to a checkpoint.

use std::fs::File;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};

use rlgrid_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::files::{self, spreadsheet_text};

/// How much of a log a checkpoint accounts for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Extent {
    columns: Vec<String>,
    rows: u64,
}

impl Extent {
    pub fn empty(columns: Vec<String>) -> Self {
        Self { columns, rows: 0 }
    }

    /// Adds those of `names` that it lacks.
    pub fn append_columns(&mut self, names: impl Iterator<Item = String>) {
        for name in names {
            if !self.columns.contains(&name) {
                self.columns.push(name);
            }
        }
    }
}

pub(crate) struct CsvLog {
    path: PathBuf,
    extent: Extent,
    writer: csv::Writer<File>,
    cell: Vec<u8>,
}

impl CsvLog {
    /// Opens the log, cut back to `extent`: rows after a checkpoint are about to be made again.
    pub fn open(path: PathBuf, extent: Extent) -> Result<Self> {
        let mut rows = 0;
        files::write_whole_with(&path, |partial| {
            copy(&path, partial, &extent).map(|kept| rows = kept)
        })?;
        let file =
            File::options().append(true).open(&path).map_err(|e| Error::writing(&path, e))?;
        let (extent, writer) = (Extent { rows, ..extent }, csv::Writer::from_writer(file));
        Ok(Self { path, extent, writer, cell: Vec::new() })
    }

    /// Writes the next cell. NaN is left empty.
    pub fn number(&mut self, value: f64) -> Result<()> {
        self.cell.clear();
        let formatted = match value.abs() {
            size if size.is_nan() => Ok(()),
            size if size == 0.0 || (1e-5..1e16).contains(&size) => write!(self.cell, "{value}"),
            _ => write!(self.cell, "{value:e}"),
        };
        let written = formatted.and_then(|()| Ok(self.writer.write_field(&self.cell)?));
        written.map_err(|error| Error::writing(&self.path, error))
    }

    pub fn text(&mut self, text: &str) -> Result<()> {
        let written = self.writer.write_field(spreadsheet_text(text).as_bytes());
        written.map_err(|error| Error::writing(&self.path, error))
    }

    pub fn end_row(&mut self) -> Result<()> {
        self.extent.rows += 1;
        self.writer.write_record(None::<&[u8]>).map_err(|error| Error::writing(&self.path, error))
    }

    /// Writes a row by column name, adding the columns that are new.
    pub fn named_row(&mut self, cells: &[(&str, f64)]) -> Result<()> {
        let known = self.extent.columns.len();
        self.extent.append_columns(cells.iter().map(|cell| cell.0.to_owned()));
        if self.extent.columns.len() > known {
            self.flush()?;
            *self = Self::open(self.path.clone(), self.extent.clone())?;
        }
        for at in 0..self.extent.columns.len() {
            let cell = cells.iter().find(|(name, _)| *name == self.extent.columns[at]);
            self.number(cell.map_or(f64::NAN, |cell| cell.1))?;
        }
        self.end_row()
    }

    pub fn flush(&mut self) -> Result<()> {
        self.writer.flush().map_err(|error| Error::writing(&self.path, error))
    }

    /// Puts every row on disk, and says how many that is.
    pub fn sync(&mut self) -> Result<Extent> {
        self.flush()?;
        self.writer.get_ref().sync_data().map_err(|error| Error::writing(&self.path, error))?;
        Ok(self.extent.clone())
    }
}

/// Copies at most `extent.rows` rows, cut or padded to its columns, and counts them.
fn copy(from: &Path, to: &mut File, extent: &Extent) -> io::Result<u64> {
    let mut writer = csv::Writer::from_writer(to);
    writer.write_record(extent.columns.iter().map(|name| spreadsheet_text(name).into_owned()))?;
    let mut rows = 0;
    if extent.rows > 0 && from.exists() {
        let reader = csv::ReaderBuilder::new().flexible(true).from_path(from)?;
        for record in reader.into_byte_records().take(extent.rows as usize) {
            let record = record?;
            let padded = record.iter().chain(std::iter::repeat(&[][..]));
            writer.write_record(padded.take(extent.columns.len()))?;
            rows += 1;
        }
    }
    writer.flush()?;
    Ok(rows)
}
