//! Files that are whole or absent, and that say what they are.

use std::fs;
use std::path::Path;

use rlgrid_core::{Error, Result, read_file};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

const LIMIT_MIB: u64 = 8 << 10;

/// Makes the folder if need be.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(|cause| Error::writing(folder, cause))?;
    }
    rlgrid_harness::internal::write_whole(path, contents)
}

/// A kind of JSON file. Its keys `format` and `version` stand beside those of the contents.
pub struct Format {
    pub name: &'static str,
    pub version: u64,
}

#[derive(Serialize)]
struct Labelled<'a, T> {
    format: &'a str,
    version: u64,
    #[serde(flatten)]
    contents: &'a T,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Label {
    format: Value,
    version: Value,
}

// Contents never pass through a `Value`, which would take many times the file's size in memory.
impl Format {
    pub fn write(&self, path: &Path, contents: &impl Serialize) -> Result<()> {
        let file = Labelled { format: self.name, version: self.version, contents };
        write(path, serde_json::to_string(&file).map_err(Error::failure)? + "\n")
    }

    pub fn read<T: DeserializeOwned>(&self, path: &Path) -> Result<T> {
        let refuse = |cause: String| Error::reading(path, cause);
        let bytes = read_file(path, LIMIT_MIB)?;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let label: Label = serde_json::from_slice(bytes).map_err(|e| refuse(e.to_string()))?;
        match label.version.as_u64().filter(|_| label.format == self.name) {
            None => Err(refuse(format!("it is not an {} file", self.name))),
            Some(version) if version > self.version => Err(refuse(format!(
                "it has version {version} and this rlg reads up to {}; upgrade rlg",
                self.version
            ))),
            Some(_) => serde_json::from_slice(bytes).map_err(|cause| refuse(cause.to_string())),
        }
    }
}
