//! Finds and inspects library files before any of their code runs.

use std::env::consts::DLL_EXTENSION;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use object::{Object, ReadCache};
use rlgrid_core::{Error, Result, require};
use rlgrid_plugin_sdk::abi;
use sha2::{Digest, Sha256};

/// The file at `path`, or the plugins directly in that folder, in order of name.
pub(crate) fn libraries(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut found = Vec::new();
    for item in fs::read_dir(path).map_err(unreadable)? {
        let item = item.map_err(unreadable)?;
        let hidden = item.file_name().as_encoded_bytes().starts_with(b".");
        if !hidden && item.path().extension().is_some_and(|extension| extension == DLL_EXTENSION) {
            found.push(item.path());
        }
    }
    if found.is_empty() {
        tracing::warn!("the plugin folder {} holds no .{DLL_EXTENSION} file", path.display());
    }
    found.sort();
    let (others, plugins): (Vec<_>, Vec<_>) =
        found.into_iter().partition(|library| is_plugin(library) == Some(false));
    if plugins.is_empty() {
        // One of them was meant to be a plugin, and loading it says what it lacks.
        return Ok(others);
    }
    for library in others {
        tracing::info!("passing over {}, which is not a plugin", library.display());
    }
    Ok(plugins)
}

/// Whether a library exports the entry point, if its exports can be read. A build folder also holds
/// other libraries, whose code should not run and which may not even load.
fn is_plugin(path: &Path) -> Option<bool> {
    let file = ReadCache::new(path.is_file().then(|| fs::File::open(path))?.ok()?);
    let library = object::File::parse(&file).ok()?;
    let exports: Vec<_> = library.exports().ok()?.collect::<Result<_, _>>().ok()?;
    // macOS puts an underscore before each name.
    let is_entry = |name: &[u8]| name.ends_with(abi::ENTRY_SYMBOL.as_bytes());
    let mut names = exports.iter().filter_map(|export| export.name().into_name());
    (!exports.is_empty()).then(|| names.any(is_entry))
}

/// A file that may be a whole library.
pub(crate) struct LibraryFile {
    /// Absolute, since the system would look a bare name up in its own folders.
    pub path: PathBuf,
    pub sha256: String,
}

impl LibraryFile {
    pub fn inspect(path: &Path) -> Result<Self> {
        let path = path.canonicalize().map_err(unreadable)?;
        require!(path.is_file(), "it is not a regular file");
        let file = fs::File::open(&path).map_err(unreadable)?;
        let size = file.metadata().map_err(unreadable)?.len();
        require!(size <= LIMIT_GIB << 30, "it is over the limit of {LIMIT_GIB} GiB");
        let (mut file, mut hasher) = (BufReader::with_capacity(1 << 16, file), Sha256::new());
        let start = file.fill_buf().map_err(unreadable)?;
        require!(
            cfg!(not(target_os = "linux")) || start.starts_with(ELF),
            "it is not a shared library; name the .{DLL_EXTENSION} file that the plugin's build makes"
        );
        require!(!is_cut_short(start, size), "the library is cut short; copy or build it again");
        while let bytes @ [_, ..] = file.fill_buf().map_err(unreadable)? {
            hasher.update(bytes);
            let read = bytes.len();
            file.consume(read);
        }
        Ok(Self { path, sha256: hex::encode(hasher.finalize()) })
    }
}

const LIMIT_GIB: u64 = 4;
const ELF: &[u8] = b"\x7fELF";

/// Whether a 64-bit little-endian ELF file ends before its section table, which linkers put last.
/// The system would map it all the same, and the process would die on touching the missing part.
fn is_cut_short(start: &[u8], size: u64) -> bool {
    let field = |at: usize, len: usize| {
        let digits = start.get(at..at + len)?.iter().rev();
        Some(digits.fold(0, |number, &digit| number << 8 | u128::from(digit)))
    };
    let end = || Some(field(0x28, 8)? + field(0x3a, 2)? * field(0x3c, 2)?);
    start.strip_prefix(ELF).is_some_and(|rest| rest.starts_with(&[2, 1]))
        && end().is_none_or(|end| end > size.into())
}

fn unreadable(cause: std::io::Error) -> Error {
    Error::input(format!("cannot read it: {cause}"))
}
