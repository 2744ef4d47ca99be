//! Configurations as plain JSON, for comparing and showing them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use rlgrid_harness::RunConfig;
use serde_json::Value;
use sha2::{Digest, Sha256};

/// What may differ between the runs of one configuration: the seed, and upkeep.
const INCIDENTAL: [&str; 5] =
    ["seed", "checkpoint_every", "keep_checkpoints", "log_every", "summary_every"];

/// The settings that decide a result, but for the seed.
pub fn essence(config: &RunConfig) -> Value {
    let mut table = serde_json::to_value(config).unwrap_or_default();
    if let Some(table) = table.as_object_mut() {
        table.retain(|key, _| !INCIDENTAL.contains(&key.as_str()));
    }
    normalised(&table)
}

/// Without unset settings, which a configuration file cannot hold.
pub fn normalised(value: &Value) -> Value {
    match value {
        Value::Object(table) => {
            let set = table.iter().filter(|entry| !entry.1.is_null());
            set.map(|(key, value)| (key.clone(), normalised(value))).collect()
        }
        Value::Array(items) => items.iter().map(normalised).collect(),
        _ => value.clone(),
    }
}

/// Every setting that has a value, under its dotted key. `1.0` becomes `1`, so that they are equal.
pub fn flatten(config: &Value) -> BTreeMap<String, Value> {
    let mut flat = BTreeMap::new();
    for (key, value) in config.as_object().into_iter().flatten() {
        let whole = value.as_f64().filter(|n| value.is_f64() && n.fract() == 0.0 && n.abs() < 1e15);
        match value {
            Value::Null => {}
            Value::Object(_) => {
                flat.extend(flatten(value).into_iter().map(|(k, v)| (format!("{key}.{k}"), v)));
            }
            _ => drop(flat.insert(key.clone(), whole.map_or(value.clone(), |n| (n as i64).into()))),
        }
    }
    flat
}

/// Each setting in which two configurations differ, with its value in each.
pub fn differences(a: &Value, b: &Value) -> BTreeMap<String, [String; 2]> {
    let (a, b) = (flatten(a), flatten(b));
    let differing = a.keys().chain(b.keys()).filter(|key| a.get(*key) != b.get(*key));
    let values = |key: &String| [&a, &b].map(|flat| flat.get(key).map_or("unset".to_owned(), show));
    differing.map(|key| (key.clone(), values(key))).collect()
}

/// A value as one would write it after `--set KEY=`.
pub fn show(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub fn sha256(text: &str) -> String {
    hex(Sha256::new_with_prefix(text))
}

fn hex(hasher: Sha256) -> String {
    hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A hash for each file or folder that the settings name, which the harness has made absolute. Of a
/// folder, which may be huge, only the names and sizes count.
pub fn input_hashes(config: &Value) -> BTreeMap<String, String> {
    match config {
        Value::Object(table) => table.values().flat_map(input_hashes).collect(),
        Value::Array(items) => items.iter().flat_map(input_hashes).collect(),
        Value::String(path) if Path::new(path).is_absolute() => {
            let mut hasher = Sha256::new();
            let hashed = hash_path(Path::new(path), &mut hasher).ok();
            hashed.map(|()| (path.clone(), hex(hasher))).into_iter().collect()
        }
        _ => BTreeMap::new(),
    }
}

fn hash_path(path: &Path, hasher: &mut Sha256) -> io::Result<()> {
    const DEPTH: usize = 3;
    if !path.is_file() {
        return hash_listing(path, DEPTH, hasher);
    }
    let mut file = BufReader::with_capacity(1 << 20, File::open(path)?);
    while let bytes @ [_, ..] = file.fill_buf()? {
        hasher.update(bytes);
        let read = bytes.len();
        file.consume(read);
    }
    Ok(())
}

fn hash_listing(folder: &Path, depth: usize, hasher: &mut Sha256) -> io::Result<()> {
    let mut entries: Vec<_> = fs::read_dir(folder)?.collect::<io::Result<_>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries.iter().filter(|e| !e.file_name().as_encoded_bytes().starts_with(b".")) {
        hasher.update(entry.file_name().as_encoded_bytes());
        if !entry.path().is_dir() {
            hasher.update(entry.metadata()?.len().to_le_bytes());
        } else if depth > 1 {
            hash_listing(&entry.path(), depth - 1, hasher)?;
        }
    }
    Ok(())
}
