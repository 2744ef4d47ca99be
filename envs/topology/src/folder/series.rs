//! One file of a chronic: a CSV table, plain or compressed, with a column per element.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use bzip2::read::MultiBzDecoder;
use flate2::read::MultiGzDecoder;
use liblzma::read::XzDecoder;
use liblzma::stream::{CONCATENATED, Stream};
use rlgrid_core::{Error, Result};
use rlgrid_tables::{Column, Heading, Table, Text};
use zip::ZipArchive;

/// In the order in which Grid2Op looks for them.
pub(super) const ENDINGS: [&str; 5] = ["csv", "csv.bz2", "zip", "csv.gzip", "csv.xz"];
/// After decompression.
const MAX_MIB: u64 = 128;
const MAX_ROWS: usize = 2_000_000;
const MAX_VALUES: usize = 32_000_000;
const MAX_MAGNITUDE: f64 = 1e7;

/// The elements that a file's columns stand for.
#[derive(Clone, Copy)]
pub(super) struct Elements<'a> {
    pub kind: &'static str,
    pub names: &'a [String],
    pub renames: &'a HashMap<String, String>,
}

/// What a file's cells may hold.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Content {
    Powers,
    Voltages,
    /// 0 or 1. An element without a column is all 0.
    Flags,
}

pub(super) struct SeriesFile(pub PathBuf);

impl SeriesFile {
    /// The file called `stem` in a chronic's folder, if there is one.
    pub fn find(folder: &Path, stem: &str) -> Result<Option<Self>> {
        let existing = |endings: &[&str]| {
            let paths = endings.iter().map(|ending| folder.join(format!("{stem}.{ending}")));
            // A broken link must give its error, not pass for an absent file.
            paths.into_iter().find(|path| path.symlink_metadata().is_ok())
        };
        let other = || existing(&["csv.zip", "csv.gz", "csv.zst", "bz2", "xz", "xlsx"]);
        match existing(&ENDINGS) {
            Some(path) => Ok(Some(Self(path))),
            None => other().map_or(Ok(None), |path| {
                let endings = ENDINGS.join(", .");
                Err(Error::reading(&path, format!("Grid2Op reads only the endings .{endings}")))
            }),
        }
    }

    pub fn text(&self) -> Result<Text> {
        let path = &self.0;
        let format = match path.extension().and_then(|ending| ending.to_str()) {
            Some("bz2") => "bzip2",
            Some("gzip") => "gzip",
            Some("xz") => "xz",
            Some("zip") => "zip",
            _ => return Text::read_at_most(path, MAX_MIB),
        };
        let file = File::open(path).map_err(|cause| Error::reading(path, cause))?;
        let bytes = unpack(file, format).map_err(|cause| {
            Error::reading(path, format!("it is not a whole {format} file ({cause})"))
        })?;
        if bytes.len() as u64 > MAX_MIB << 20 {
            let cause = format!("it unpacks to more than the limit of {MAX_MIB} MiB");
            return Err(Error::reading(path, cause));
        }
        Text::decode(path.display(), bytes)
    }

    /// The first `wanted` rows, with their values in the grid's order of elements.
    pub fn values(&self, elements: Elements, content: Content, wanted: usize) -> Result<Vec<f32>> {
        let text = self.text()?;
        let (table, columns) = columns(&text, elements, content)?;
        let (mut values, width) = (Vec::new(), elements.names.len());
        for (count, row) in table.rows().take(wanted).enumerate() {
            let (row, start) = (row?, values.len());
            if count == MAX_ROWS || start + width > MAX_VALUES {
                return Err(
                    row.error(format!("the limit is {MAX_ROWS} rows and {MAX_VALUES} values"))
                );
            }
            values.resize(start + width, 0.0);
            for &(column, id) in &columns {
                let value = row.number(column)?;
                let fault = match content {
                    _ if value.abs() > MAX_MAGNITUDE => Some("is beyond the limit of 1e7"),
                    Content::Voltages if value <= 0.0 => Some("is not a positive voltage"),
                    _ => None,
                };
                if let Some(fault) = fault {
                    return Err(row.cell_error(column, fault));
                }
                values[start + id] = value as f32;
            }
        }
        Ok(values)
    }
}

/// The contents, up to one byte past the limit.
fn unpack(file: File, format: &str) -> io::Result<Vec<u8>> {
    let read = |from: &mut dyn Read| {
        let mut bytes = Vec::new();
        from.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    match format {
        "bzip2" => read(&mut MultiBzDecoder::new(file)),
        "gzip" => read(&mut MultiGzDecoder::new(file)),
        "xz" => {
            let stream = Stream::new_stream_decoder(MAX_MIB << 20, CONCATENATED)?;
            read(&mut XzDecoder::new_stream(file, stream))
        }
        _ => {
            let mut archive = ZipArchive::new(file)?;
            match archive.len() {
                1 => read(&mut archive.by_index(0)?),
                count => Err(io::Error::other(format!("it holds {count} files, not one"))),
            }
        }
    }
}

/// The table, and the element of each of its columns.
fn columns<'t>(
    text: &'t Text,
    elements: Elements,
    content: Content,
) -> Result<(Table<'t>, Vec<(Column, usize)>)> {
    let Elements { kind, names, renames } = elements;
    let ids: HashMap<&str, usize> = names.iter().map(String::as_str).zip(0..).collect();
    // Exactly: loosely matched, the lines 1_12_3 and 11_2_3 would be one.
    let id = |heading: &Heading| {
        ids.get(renames.get(heading.name()).map_or(heading.name(), String::as_str)).copied()
    };
    let table = text.table_by(|headings| headings.iter().filter_map(id).count())?;
    let (mut columns, mut seen) = (Vec::new(), vec![false; names.len()]);
    // A column without a name is a saved index, or follows a last separator.
    for (column, heading) in table.columns().filter(|(_, heading)| !heading.name().is_empty()) {
        let unknown = || Error::unknown(kind, heading.name(), names).context(text.name());
        let id = id(heading).ok_or_else(unknown)?;
        if std::mem::replace(&mut seen[id], true) {
            return Err(table.error(format!("two columns are for {kind} `{}`", names[id])));
        }
        columns.push((column, id));
    }
    match seen.iter().position(|seen| !seen).filter(|_| content != Content::Flags) {
        Some(id) => Err(table.error(format!("there is no column for {kind} `{}`", names[id]))),
        None => Ok((table, columns)),
    }
}
