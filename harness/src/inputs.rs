//! The files that a task reads, known by their contents and not by where they lie.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::SystemTime;

use rlgrid_core::settings::absolute;
use rlgrid_core::{Error, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::table::is_within;

/// A setting that leads to more files than this is listed as one, with a hash of their hashes.
const MAX_LISTED: usize = 40;
/// What stands for the hash of a pipe, which cannot be read twice.
const UNKNOWN: &str = "unknown";

/// Files by key. A file that a setting names has that setting's key, such as `env.feeder`. A file
/// found from there adds its relative path, as in `env.feeder: loads.dss`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Inputs(BTreeMap<String, String>);

impl Inputs {
    /// Hashes what the settings name, and the files that the env `declared`.
    pub(crate) fn read(named: &BTreeMap<String, PathBuf>, declared: &[PathBuf]) -> Result<Self> {
        let mut files: BTreeMap<String, PathBuf> = BTreeMap::new();
        let mut declared: Vec<PathBuf> = declared.iter().map(|path| absolute(path)).collect();
        let mut roots = Vec::new();
        for (key, path) in named {
            if !path.is_dir() {
                files.insert(key.clone(), path.clone());
                roots.extend(path.parent().map(|folder| (key, folder)));
                continue;
            }
            roots.push((key, path));
            if !declared.iter().any(|file| file.starts_with(path)) {
                let all = walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name();
                // Hidden files are locks, or what a file manager or version control left there.
                let is_shown = |entry: &walkdir::DirEntry| {
                    entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
                };
                let all = all
                    .into_iter()
                    .filter_entry(is_shown)
                    .flatten()
                    .filter(|entry| entry.file_type().is_file());
                declared.extend(all.map(walkdir::DirEntry::into_path));
            }
        }
        let mut known: BTreeSet<PathBuf> = files.values().cloned().collect();
        for path in declared.into_iter().filter(|path| known.insert(path.clone())) {
            let within =
                roots.iter().filter_map(|(key, root)| Some((*key, path.strip_prefix(root).ok()?)));
            let name = match within.min_by_key(|(_, relative)| relative.components().count()) {
                Some((key, relative)) => {
                    let parts: Vec<_> =
                        relative.iter().map(|part| part.to_string_lossy()).collect();
                    format!("{key}: {}", parts.join("/"))
                }
                None => format!("env: {}", file_name(&path)),
            };
            let numbered = |n| if n == 1 { name.clone() } else { format!("{name} #{n}") };
            let free = (1..).map(numbered).find(|key| !files.contains_key(key));
            files.extend(free.map(|key| (key, path)));
        }
        let present = files.into_iter().filter(|(_, path)| path.exists());
        present.map(|(key, path)| Ok((key, hash_file(&path)?))).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// The keys of the files that differ, or that only one of the two has.
    pub(crate) fn changed<'a>(&'a self, now: &'a Self) -> impl Iterator<Item = &'a str> {
        let keys = self.0.keys().chain(now.0.keys().filter(|key| !self.0.contains_key(*key)));
        keys.map(String::as_str)
            .filter(|key| self.get(key) != now.get(key) || self.get(key) == Some(UNKNOWN))
    }

    fn under<'a>(&'a self, setting: &'a str) -> impl Iterator<Item = (&'a String, &'a String)> {
        self.0.iter().filter(move |(key, _)| is_within(key, setting))
    }

    /// One hash for all the files of a setting, or of a table of settings: a lone file's own.
    pub(crate) fn sha256(&self, setting: &str) -> String {
        match self.under(setting).collect::<Vec<_>>()[..] {
            [(_, only)] => only.clone(),
            ref all => hash_text(&serde_json::json!(all).to_string()),
        }
    }

    /// Each hash by a name that people can read.
    pub(crate) fn listed(&self, named: &BTreeMap<String, PathBuf>) -> BTreeMap<String, String> {
        let mut by_setting: BTreeMap<&str, Vec<(&String, &String)>> = BTreeMap::new();
        for file in &self.0 {
            by_setting.entry(file.0.split(':').next().unwrap_or_default()).or_default().push(file);
        }
        let mut listed = BTreeMap::new();
        for (setting, files) in by_setting {
            if files.len() > MAX_LISTED {
                let name = format!("{}, {} files", describe(setting, named), files.len());
                listed.insert(name, self.sha256(setting));
            } else {
                listed.extend(
                    files.into_iter().map(|(key, hash)| (describe(key, named), hash.clone())),
                );
            }
        }
        listed
    }
}

/// Such as `env.feeder: feeder.dss`.
pub(crate) fn describe(key: &str, named: &BTreeMap<String, PathBuf>) -> String {
    named.get(key).map_or(key.to_owned(), |path| format!("{key}: {}", file_name(path)))
}

pub(crate) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// The SHA-256 of a text, in hexadecimal.
pub fn hash_text(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// A study asks about the same large files for each of its runs, so a file is read again only if
/// its size or its time of change differs.
pub(crate) fn hash_file(path: &Path) -> Result<String> {
    type Version = (PathBuf, u64, SystemTime);
    static HASHES: LazyLock<Mutex<HashMap<Version, String>>> = LazyLock::new(Mutex::default);
    let hashed = || -> io::Result<String> {
        let metadata = path.metadata()?;
        if !metadata.is_file() {
            return Ok(UNKNOWN.to_owned());
        }
        let version = (path.canonicalize()?, metadata.len(), metadata.modified()?);
        let mut hashes = HASHES.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(hash) = hashes.get(&version) {
            return Ok(hash.clone());
        }
        let (mut file, mut hasher) =
            (BufReader::with_capacity(1 << 16, File::open(path)?), Sha256::new());
        while let bytes @ [_, ..] = file.fill_buf()? {
            hasher.update(bytes);
            let read = bytes.len();
            file.consume(read);
        }
        Ok(hashes.entry(version).or_insert(hex::encode(hasher.finalize())).clone())
    };
    hashed().map_err(|error| Error::reading(path, error))
}
