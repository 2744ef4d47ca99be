//! Finds and reads a feeder's files, wherever they were written, and keeps count of them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rlgrid_tables::Text;

use crate::error::{Error, Result, bail, ensure};
use crate::limits;

/// The files that a script has read, and what is left of its limits.
pub struct Files {
    /// What file names are relative to. `None` if the script may not read files.
    pub folder: Option<PathBuf>,
    /// As absolute paths, with repeats.
    read: Vec<PathBuf>,
    scripts: Allowance,
    shapes: Allowance,
    values_left: usize,
}

/// What is left for one kind of file.
struct Allowance {
    kind: &'static str,
    limit_mib: u64,
    bytes_left: u64,
    files_left: usize,
}

impl Allowance {
    fn new(kind: &'static str, limit_mib: u64) -> Self {
        Self { kind, limit_mib, bytes_left: limit_mib << 20, files_left: limits::FILES }
    }

    fn spend(&mut self, bytes: u64) -> Result<()> {
        let Self { kind, limit_mib, .. } = *self;
        ensure!(bytes <= self.bytes_left, "a feeder's {kind} may total {limit_mib} MiB");
        self.bytes_left -= bytes;
        Ok(())
    }

    fn count_file(&mut self) -> Result<()> {
        ensure!(self.files_left > 0, "a feeder may read {} files of {}", limits::FILES, self.kind);
        self.files_left -= 1;
        Ok(())
    }

    /// Spends a file's size before it is opened, since opening a pipe would wait for ever.
    fn admit(&mut self, path: &Path) -> Result<u64> {
        let metadata = path.metadata().map_err(|cause| cannot_read(path, cause))?;
        ensure!(metadata.is_file(), "cannot read {}: it is not a file", path.display());
        self.spend(metadata.len()).map_err(|error| error.about(path.display()))?;
        Ok(metadata.len())
    }

    fn read_text(&mut self, path: &Path) -> Result<Text> {
        let size = self.admit(path)?;
        let text = Text::read_at_most(path, self.limit_mib).map_err(Error::new)?;
        let growth = (text.as_str().len() as u64).saturating_sub(size);
        // What has been read cannot be taken back, so a refusal here ends all reading.
        self.spend(growth)
            .inspect_err(|_| self.bytes_left = 0)
            .map_err(|e| e.about(path.display()))?;
        Ok(text)
    }
}

fn cannot_read(path: &Path, cause: std::io::Error) -> Error {
    Error::new(format!("cannot read {}: {cause}", path.display()))
}

/// The same for every spelling of a file's path.
pub fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_path_buf())
}

impl Files {
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self {
            folder,
            read: Vec::new(),
            scripts: Allowance::new("scripts", limits::SCRIPT_MIB),
            shapes: Allowance::new("shapes", limits::SHAPE_MIB),
            values_left: limits::SHAPE_VALUES,
        }
    }

    /// Once each, in the order of reading.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        let mut seen = HashSet::new();
        self.read.iter().filter(move |&path| seen.insert(path)).cloned()
    }

    pub fn spend_script(&mut self, bytes: usize) -> Result<()> {
        self.scripts.spend(bytes as u64)
    }

    pub fn spend_values(&mut self, count: usize) -> Result<()> {
        let most = limits::SHAPE_VALUES;
        ensure!(count <= self.values_left, "a feeder's shapes may hold {most} values in all");
        self.values_left -= count;
        Ok(())
    }

    /// The file or folder that `name` means. As on Windows, `\` separates folders and letter case
    /// is free.
    pub fn locate(&self, name: &str) -> Result<PathBuf> {
        let Some(folder) = &self.folder else { bail!("this script cannot read files") };
        match_case(folder, &name.replace('\\', "/"))
    }

    /// As in OpenDSS, `.dss` may be left off.
    pub fn locate_script(&self, name: &str) -> Result<PathBuf> {
        let path = self.locate(name)?;
        if path.is_file() {
            return Ok(path);
        }
        Ok(Some(self.locate(&format!("{name}.dss"))?).filter(|p| p.is_file()).unwrap_or(path))
    }

    pub fn read_script(&mut self, path: &Path) -> Result<Text> {
        self.scripts.count_file()?;
        let text = self.scripts.read_text(path)?;
        self.read.push(identity(path));
        Ok(text)
    }

    pub(super) fn read_shape_text(&mut self, name: &str) -> Result<Text> {
        self.shapes.count_file()?;
        let path = self.locate(name)?;
        let text = self.shapes.read_text(&path)?;
        self.read.push(identity(&path));
        Ok(text)
    }

    pub(super) fn read_shape_bytes(&mut self, name: &str) -> Result<Vec<u8>> {
        self.shapes.count_file()?;
        let path = self.locate(name)?;
        self.shapes.admit(&path)?;
        let bytes = std::fs::read(&path).map_err(|cause| cannot_read(&path, cause))?;
        self.read.push(identity(&path));
        Ok(bytes)
    }
}

/// `folder/name`, with each part that does not exist as spelt replaced by one that differs only
/// in case.
fn match_case(folder: &Path, name: &str) -> Result<PathBuf> {
    const MAX_PATH: usize = 4096;
    ensure!(folder.as_os_str().len() + name.len() <= MAX_PATH, "the path is too long");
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

/// The lines of `text` outside block comments, numbered from 1.
pub fn statements(text: &Text) -> impl Iterator<Item = (usize, &str)> {
    let mut in_comment = false;
    text.lines().map(|(number, line)| (number, line.trim())).filter(move |(_, line)| {
        let is_comment = in_comment || line.starts_with("/*");
        in_comment = is_comment && !line.contains("*/");
        !is_comment && !line.is_empty()
    })
}
