//! Files that are whole or absent, and that say what they are.

use std::fs;
use std::path::Path;

use rlgrid_core::{Error, Result, read_file};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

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

impl Format {
    pub fn encode(&self, contents: &impl Serialize) -> Value {
        let mut file = json!({ "format": self.name, "version": self.version });
        if let (Value::Object(file), Ok(Value::Object(contents))) =
            (&mut file, serde_json::to_value(contents))
        {
            file.extend(contents);
        }
        file
    }

    pub fn read<T: DeserializeOwned>(&self, path: &Path) -> Result<T> {
        let refuse = |cause: String| Error::reading(path, cause);
        let bytes = read_file(path, LIMIT_MIB)?;
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let file: Value = serde_json::from_slice(bytes).map_err(|e| refuse(e.to_string()))?;
        match file["version"].as_u64().filter(|_| file["format"] == self.name) {
            None => Err(refuse(format!("it is not an {} file", self.name))),
            Some(version) if version > self.version => Err(refuse(format!(
                "it has version {version} and this rlg reads up to {}; upgrade rlg",
                self.version
            ))),
            Some(_) => T::deserialize(file).map_err(|cause| refuse(cause.to_string())),
        }
    }
}
