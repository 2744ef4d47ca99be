//! The file format of policies and checkpoints: safetensors, with a version, a checksum and a JSON
//! header in its metadata.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use rlgrid_core::{Archive, Error, Result, Tensor};
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{files, relocation};

const VERSION: u64 = 1;
/// All our metadata is under one key, since the order of several would vary from run to run.
const METADATA_KEY: &str = "rlg";
const HEADER_LIMIT: u64 = 100_000_000;
const FILE_LIMIT_GIB: u64 = 64;

#[derive(Serialize, Deserialize)]
struct Envelope {
    version: u64,
    #[serde(default)]
    crc32c: u32,
    #[serde(default)]
    header: String,
}

/// Why a file did not open.
pub(crate) enum Unreadable {
    /// It is cut short, corrupted or not ours, so an earlier checkpoint may stand in.
    Damaged(Error),
    /// It may well be sound, so it must be left alone.
    Refused(Error),
}

impl From<Unreadable> for Error {
    fn from(unreadable: Unreadable) -> Self {
        let (Unreadable::Damaged(error) | Unreadable::Refused(error)) = unreadable;
        error
    }
}

fn form(tensor: &Tensor) -> (Dtype, Vec<usize>) {
    match tensor {
        Tensor::F32(shape, _) => (Dtype::F32, shape.clone()),
        _ => (Dtype::U8, vec![tensor.as_bytes().len()]),
    }
}

/// Shows `take` each entry's name, shape and data, in order of name.
pub(crate) fn digest(archive: &Archive, mut take: impl FnMut(&[u8])) {
    for (name, tensor) in archive.entries() {
        take(name.as_bytes());
        form(tensor).1.iter().for_each(|&size| take(&(size as u64).to_le_bytes()));
        take(tensor.as_bytes());
    }
}

fn checksum(header: &str, archive: &Archive) -> u32 {
    let mut sum = crc32c::crc32c(header.as_bytes());
    digest(archive, |bytes| sum = crc32c::crc32c_append(sum, bytes));
    sum
}

pub(crate) fn write(path: &Path, header: &impl Serialize, archive: &Archive) -> Result<()> {
    files::write_whole_with(path, |partial| {
        // Through text, so that an `f32` keeps its short form.
        let mut header: serde_json::Value = serde_json::from_str(&serde_json::to_string(header)?)?;
        relocation::stamp(&mut header, path);
        let header = header.to_string();
        let envelope = Envelope { version: VERSION, crc32c: checksum(&header, archive), header };
        let metadata =
            HashMap::from([(METADATA_KEY.to_owned(), serde_json::to_string(&envelope)?)]);
        let table = table_of(archive, metadata).map_err(io::Error::other)?;
        let mut table = serde_json::to_vec(&table)?;
        table.resize(table.len().next_multiple_of(8), b' ');
        // The library would copy a whole replay into memory, or leave a stray file if killed.
        let mut file = BufWriter::new(partial);
        file.write_all(&(table.len() as u64).to_le_bytes())?;
        file.write_all(&table)?;
        in_file_order(archive).try_for_each(|(_, tensor)| file.write_all(tensor.as_bytes()))?;
        file.flush()
    })
}

/// Floats come first, so that they are aligned.
fn in_file_order(archive: &Archive) -> impl Iterator<Item = (&str, &Tensor)> {
    let of = |dtype| archive.entries().filter(move |(_, tensor)| form(tensor).0 == dtype);
    of(Dtype::F32).chain(of(Dtype::U8))
}

/// Safetensors' table of contents.
fn table_of(
    archive: &Archive,
    metadata: HashMap<String, String>,
) -> Result<Metadata, SafeTensorError> {
    let mut end = 0;
    let places = in_file_order(archive).map(|(name, tensor)| {
        let ((dtype, shape), start) = (form(tensor), end);
        end += tensor.as_bytes().len();
        (name.to_owned(), TensorInfo { dtype, shape, data_offsets: (start, end) })
    });
    Metadata::new(Some(metadata), places.collect())
}

pub(crate) fn read<H: DeserializeOwned>(path: &Path) -> Result<(H, Archive), Unreadable> {
    let damaged = |why: &str| Unreadable::Damaged(Error::reading(path, why));
    let refused = |why: String| Unreadable::Refused(Error::reading(path, why));
    let broken = || damaged("it is cut short, or is not an rlg policy or checkpoint");

    let bytes = read_bytes(path).map_err(|error| refused(error.to_string()))?.ok_or_else(broken)?;
    let (_, metadata) = SafeTensors::read_metadata(&bytes).map_err(|_| broken())?;
    let envelope = metadata.metadata().as_ref().and_then(|metadata| metadata.get(METADATA_KEY));
    let envelope: Envelope = envelope
        .and_then(|text| serde_json::from_str(text).ok())
        .ok_or_else(|| damaged("it is a safetensors file, but not an rlg policy or checkpoint"))?;
    if envelope.version != VERSION {
        let version = envelope.version;
        return Err(refused(format!(
            "it has format version {version}, but this rlg reads up to {VERSION}"
        )));
    }

    let mut archive = Archive::new();
    for (name, view) in SafeTensors::deserialize(&bytes).map_err(|_| broken())?.iter() {
        let tensor = match view.dtype() {
            Dtype::F32 => {
                Tensor::F32(view.shape().to_vec(), bytemuck::pod_collect_to_vec(view.data()))
            }
            _ => Tensor::Bytes(view.data().to_vec()),
        };
        archive.insert(name, tensor);
    }
    if checksum(&envelope.header, &archive) != envelope.crc32c {
        return Err(damaged("it is corrupted: its checksum does not match"));
    }
    let header = serde_json::from_str(&envelope.header)
        .and_then(|mut header| {
            relocation::follow(&mut header, path);
            serde_json::from_value(header)
        })
        .map_err(|error| refused(format!("its header is not one that this rlg knows: {error}")))?;
    Ok((header, archive))
}

/// The whole file, or `None` at once if it does not start as safetensors do.
fn read_bytes(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let size = std::fs::metadata(path)?.len();
    if size > FILE_LIMIT_GIB << 30 {
        return Err(io::Error::other(format!("it is over the limit of {FILE_LIMIT_GIB} GiB")));
    }
    let mut start = [0; 9];
    if size < start.len() as u64 {
        return Ok(None);
    }
    File::open(path)?.read_exact(&mut start)?;
    let [length @ .., brace] = start;
    let plausible = brace == b'{' && u64::from_le_bytes(length) < size.min(HEADER_LIMIT);
    plausible.then(|| std::fs::read(path)).transpose()
}
