//! Reading and writing files so that nothing is lost or misread.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rlgrid_core::{Error, Result};
use rlgrid_tables::Text;
use tempfile::{NamedTempFile, TempPath};

const PARTIAL: &str = "partial";

/// Writes `path` whole or not at all.
pub fn write_whole(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    write_whole_with(path, |file| file.write_all(contents.as_ref()))
}

/// Has `write` fill a file of another name, then syncs it and renames it into place.
pub(crate) fn write_whole_with(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<()> {
    let written = || {
        // One name for each file, so that what a killed process left is replaced and not added to.
        let name = TempPath::try_from_path(path.with_added_extension(PARTIAL))?;
        let mut partial = NamedTempFile::from_parts(File::create(&name)?, name);
        write(partial.as_file_mut())?;
        partial.as_file().sync_all()?;
        // On Windows, `persist` cannot replace a file that is open, as a log is.
        fs::rename(partial.path(), path).map(|()| partial.disable_cleanup(true))
    };
    written().map_err(|error| Error::writing(path, error))?;
    // Syncing the folder makes the rename survive a power cut, on systems that allow it.
    let _ = File::open(folder_of(path)).and_then(|folder| folder.sync_all());
    Ok(())
}

/// Whether this is what a killed [`write_whole`] left behind.
pub(crate) fn is_partial(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == PARTIAL)
}

pub(crate) fn folder_of(path: &Path) -> PathBuf {
    path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new(".")).to_owned()
}

/// Reads a text file of at most `limit_mib` MiB.
pub fn read_text(path: &Path, limit_mib: u64) -> Result<String> {
    Ok(Text::read_at_most(path, limit_mib)?.as_str().to_owned())
}

/// Text for a CSV cell, with a quote in front if a spreadsheet would run it as a formula.
pub fn spreadsheet_text(text: &str) -> Cow<'_, str> {
    let formula = text.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r']);
    if formula { format!("'{text}").into() } else { text.into() }
}
