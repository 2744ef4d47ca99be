//! From a file's bytes to clean text.

use std::borrow::Cow;
use std::fmt::Display;
use std::hint::black_box;
use std::io::Read;
use std::path::Path;

use flate2::read::MultiGzDecoder;
use rlgrid_core::{Error, Result, read_file, require};

/// A decoded file, with the name by which errors call it. Its lines end in `\n`, and it has no
/// byte-order marks or NULs.
#[derive(Clone, Debug)]
pub struct Text {
    name: String,
    content: String,
}

impl Text {
    /// Reads a file of at most 256 MiB.
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_at_most(path, 256)
    }

    /// Reads a file of at most `limit_mib` MiB. One compressed with gzip is unpacked, and the limit
    /// holds for the result too.
    pub fn read_at_most(path: &Path, limit_mib: u64) -> Result<Self> {
        const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
        let mut bytes = read_file(path, limit_mib)?;
        if bytes.starts_with(GZIP_MAGIC) {
            bytes = gunzip(&bytes, limit_mib).map_err(|cause| Error::reading(path, cause))?;
        }
        Self::decode(path.display(), bytes)
    }

    /// Decodes UTF-8, or the UTF-16 that a byte-order mark announces. Other bytes become U+FFFD,
    /// which a reader must refuse wherever it could change a result.
    pub fn decode(name: impl Display, bytes: Vec<u8>) -> Result<Self> {
        let name = name.to_string();
        require!(has_room_to_decode(&bytes), "cannot read {name}: it does not fit in memory");
        let content = tidy(match encoding_rs::UTF_8.decode(&bytes).0 {
            Cow::Owned(decoded) => decoded,
            Cow::Borrowed(_) => String::from_utf8(bytes).expect("only UTF-8 is borrowed"),
        });
        let controls = content.bytes().take(1000).filter(|byte| matches!(byte, 1..=8 | 14..=25));
        require!(
            controls.count() < 10,
            "{name} is not a text file; unpack an archive, and save a workbook as CSV"
        );
        Ok(Self { name, content })
    }

    /// What errors call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The whole text.
    pub fn as_str(&self) -> &str {
        &self.content
    }

    /// Every line, with its number counted from 1.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &str)> + Clone {
        (1..).zip(self.content.lines())
    }

    /// An input error at one of its lines.
    pub fn error(&self, line: usize, message: impl Display) -> Error {
        Error::input(format!("{}, line {line}: {message}", self.name))
    }
}

fn gunzip(packed: &[u8], limit_mib: u64) -> Result<Vec<u8>, String> {
    let (mut bytes, limit) = (Vec::new(), limit_mib.saturating_mul(1 << 20));
    let mut unpacker = MultiGzDecoder::new(packed).take(limit.saturating_add(1));
    match unpacker.read_to_end(&mut bytes) {
        Ok(length) if length as u64 <= limit => Ok(bytes),
        Ok(_) => Err(format!("unpacked, it is over the limit of {limit_mib} MiB")),
        Err(cause) => Err(format!("unpacking it with gzip failed: {cause}")),
    }
}

/// The decoder copies whatever is not UTF-8 already, and aborts if it cannot.
fn has_room_to_decode(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok()
        || black_box(&mut Vec::<u8>::new()).try_reserve_exact(3 * bytes.len()).is_ok()
}

/// Works in place, since a log may fill much of the memory.
fn tidy(mut text: String) -> String {
    let suspect = |byte: u8| matches!(byte, 0 | b'\r' | 0x1a | 0xef);
    if !text.bytes().fold(false, |found, byte| found | suspect(byte)) {
        return text;
    }
    text.retain(|c| !matches!(c, '\0' | '\x1a' | '\u{feff}'));
    let mut bytes = text.into_bytes();
    let mut after_return = false;
    bytes.retain_mut(|byte| {
        let second_half = after_return && *byte == b'\n';
        after_return = *byte == b'\r';
        if after_return {
            *byte = b'\n';
        }
        !second_half
    });
    String::from_utf8(bytes).expect("only ASCII bytes were changed")
}

/// A value as an error message shows it: in backticks, and cut short if it is long.
pub(crate) fn quote(value: &str) -> String {
    const MAX_LEN: usize = 60;
    let shown: String =
        value.chars().take(MAX_LEN).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("`{shown}{}`", if value.chars().nth(MAX_LEN).is_some() { "..." } else { "" })
}
