//! From a file's bytes to clean text.

use std::fmt::Display;
use std::path::Path;

use rlgrid_core::{Error, Result, read_file, require};

/// A decoded file, with the name by which errors call it. Its lines end in `\n`, and it has no
/// byte-order marks, NULs or terminal colour codes.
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

    /// Reads a file of at most `limit_mib` MiB.
    pub fn read_at_most(path: &Path, limit_mib: u64) -> Result<Self> {
        Self::decode(path.display(), read_file(path, limit_mib)?)
    }

    /// Decodes UTF-8, UTF-16 or, failing those, Windows-1252.
    pub fn decode(name: impl Display, bytes: Vec<u8>) -> Result<Self> {
        let name = name.to_string();
        if let Some((_, kind)) = NOT_TEXT.iter().find(|(magic, _)| bytes.starts_with(magic)) {
            return Err(Error::input(format!("{name} is {kind}")));
        }
        let content = match bytes[..] {
            [0xff, 0xfe, ..] | [1..=255, 0, 1..=255, 0, ..] => utf16(&bytes, u16::from_le_bytes),
            [0xfe, 0xff, ..] | [0, 1..=255, 0, 1..=255, ..] => utf16(&bytes, u16::from_be_bytes),
            _ => String::from_utf8(bytes).unwrap_or_else(|error| mixed(error.as_bytes())),
        };
        let content = tidy(content);
        let controls = content.bytes().take(1000).filter(|byte| matches!(byte, 1..=8 | 14..=25));
        require!(controls.count() < 10, "{name} is not a text file");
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

const NOT_TEXT: [(&[u8], &str); 7] = [
    (b"PK\x03\x04", "a workbook or a zip archive; save or unpack it as CSV"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook; save it as CSV"),
    (b"\x1f\x8b", "compressed with gzip; unpack it first"),
    (b"\xfd7zXZ", "compressed with xz; unpack it first"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"),
    (b"BZh91AY", "compressed with bzip2; unpack it first"),
    (b"%PDF-", "a PDF document, not a text file"),
];

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> String {
    let units = bytes.as_chunks().0.iter().map(|pair| unit(*pair));
    char::decode_utf16(units).map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
}

/// Keeps what is valid UTF-8 and takes the rest for Windows-1252, as a file edited on two systems
/// has both.
fn mixed(bytes: &[u8]) -> String {
    const FROM_0X80: &str = "€?‚ƒ„…†‡ˆ‰Š‹Œ?Ž??‘’“”•–—˜™š›œ?žŸ";
    let windows = |&byte: &u8| {
        let special = byte.checked_sub(0x80).and_then(|at| FROM_0X80.chars().nth(at.into()));
        special.unwrap_or(char::from(byte))
    };
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(windows));
    }
    text
}

/// Works in place, since a log may fill much of the memory.
fn tidy(mut text: String) -> String {
    let suspect = |byte: u8| matches!(byte, 0 | b'\r' | 0x1a | 0x1b | 0xef);
    if !text.bytes().fold(false, |found, byte| found | suspect(byte)) {
        return text;
    }
    text.retain({
        let mut in_colour_code = false;
        move |c| {
            let inside = in_colour_code && !matches!(c, '\n' | '\r');
            in_colour_code = c == '\x1b' || (inside && !c.is_ascii_alphabetic());
            !inside && !matches!(c, '\0' | '\x1a' | '\x1b' | '\u{feff}')
        }
    });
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
    const LONGEST: usize = 60;
    let shown: String =
        value.chars().take(LONGEST).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("`{shown}{}`", if value.chars().nth(LONGEST).is_some() { "..." } else { "" })
}
