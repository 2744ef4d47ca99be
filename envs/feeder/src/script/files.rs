//! Finds and decodes script files, wherever they were written.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result, ensure};
use crate::limits;

/// The file that `name` means in `folder`. As on Windows, `\` separates folders and letter case
/// is free; as in OpenDSS, `.dss` may be left off.
pub fn locate(folder: &Path, name: &str) -> Result<PathBuf> {
    let name = name.replace('\\', "/");
    let path = match_case(folder, &name)?;
    if path.is_file() {
        return Ok(path);
    }
    Ok(Some(match_case(folder, &format!("{name}.dss"))?).filter(|p| p.is_file()).unwrap_or(path))
}

/// `folder/name`, with each part that does not exist as spelt replaced by one that differs only
/// in case.
pub fn match_case(folder: &Path, name: &str) -> Result<PathBuf> {
    const LONGEST_PATH: usize = 4096;
    ensure!(folder.as_os_str().len() + name.len() <= LONGEST_PATH, "the path is too long");
    let mut path = folder.to_path_buf();
    for part in Path::new(name).components() {
        if path.join(part).exists() {
            path.push(part);
            continue;
        }
        let wanted = part.as_os_str().to_string_lossy().to_lowercase();
        let entries = std::fs::read_dir(Path::new(".").join(&path)).into_iter().flatten().flatten();
        let mut matches: Vec<_> = entries
            .map(|entry| entry.file_name())
            .filter(|entry| entry.to_string_lossy().to_lowercase() == wanted)
            .collect();
        matches.sort();
        ensure!(matches.len() < 2, "`{name}` could mean any of {matches:?}");
        path.push(matches.first().map_or(part.as_os_str(), |only| only));
    }
    Ok(path)
}

/// Reads a file as text, and takes its size from `bytes_left`.
pub fn read(path: &Path, bytes_left: &mut u64) -> Result<String> {
    let failed = |cause| Error::new(format!("cannot read {}: {cause}", path.display()));
    // Asked before opening, since opening a pipe would wait for ever.
    let metadata = path.metadata().map_err(failed)?;
    ensure!(metadata.is_file(), "cannot read {}: it is not a file", path.display());
    spend(bytes_left, metadata.len()).map_err(|error| error.about(path.display()))?;
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(metadata.len()).read_to_end(&mut bytes))
        .map_err(failed)?;
    let text = decode(bytes);
    ensure!(!text.contains('\0'), "cannot read {}: it is not a text file", path.display());
    Ok(text)
}

pub fn spend(bytes_left: &mut u64, bytes: u64) -> Result<()> {
    ensure!(
        bytes <= *bytes_left,
        "a feeder's scripts may total {} MiB",
        limits::SCRIPT_BYTES >> 20
    );
    *bytes_left -= bytes;
    Ok(())
}

/// UTF-8, UTF-16 in either order, or else Windows-1252.
fn decode(mut bytes: Vec<u8>) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().map(|&b| unit(b)).collect::<Vec<_>>())
    };
    match bytes[..] {
        [0xff, 0xfe, ..] | [1..=0xff, 0, ..] => return utf16(&bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0xff, ..] => return utf16(&bytes, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, ..] => drop(bytes.drain(..3)),
        _ => {}
    }
    // Some editors pad a file's end.
    while bytes.pop_if(|byte| *byte == 0).is_some() {}
    String::from_utf8(bytes).unwrap_or_else(|error| {
        let character = |&byte: &u8| match byte {
            0x91..=0x94 => ['‘', '’', '“', '”'][usize::from(byte - 0x91)],
            // Read as Latin-1, this ellipsis would be a line break.
            0x85 => '…',
            _ => char::from(byte),
        };
        error.as_bytes().iter().map(character).collect()
    })
}

/// The lines of `text` outside block comments, numbered from 1. Any line ending will do.
pub fn statements(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.split('\n').flat_map(|l| l.trim_end_matches('\r').split('\r'));
    // Byte-order marks turn up inside files that were joined; old DOS files end in Ctrl-Z.
    let is_padding = |c: char| c.is_whitespace() || c == '\u{feff}' || c == '\u{1a}';
    let mut in_comment = false;
    (1..).zip(lines.map(move |line| line.trim_matches(is_padding))).filter(move |(_, line)| {
        let is_comment = in_comment || line.starts_with("/*");
        in_comment = is_comment && !line.contains("*/");
        !is_comment && !line.is_empty()
    })
}
