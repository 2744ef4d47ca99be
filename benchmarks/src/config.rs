//! Configurations as plain JSON, for comparing and showing them.

use std::collections::BTreeMap;

use serde_json::Value;

/// Every setting that has a value, under its dotted key.
pub fn flatten(config: &Value) -> BTreeMap<String, Value> {
    let mut flat = BTreeMap::new();
    for (key, value) in config.as_object().into_iter().flatten() {
        match value {
            Value::Null => {}
            Value::Object(_) => {
                flat.extend(flatten(value).into_iter().map(|(k, v)| (format!("{key}.{k}"), v)));
            }
            _ => drop(flat.insert(key.clone(), value.clone())),
        }
    }
    flat
}

/// A value as one would write it after `--set KEY=`.
pub fn show(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// As a file for `--config`.
pub fn to_toml(config: &Value) -> String {
    fn without_nulls(value: &Value) -> Value {
        match value {
            Value::Object(table) => {
                let set = table.iter().filter(|entry| !entry.1.is_null());
                set.map(|(key, value)| (key.clone(), without_nulls(value))).collect()
            }
            Value::Array(items) => items.iter().map(without_nulls).collect(),
            _ => value.clone(),
        }
    }
    toml::to_string(&without_nulls(config)).unwrap_or_else(|_| format!("{config:#}"))
}
