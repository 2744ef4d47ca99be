//! Settings as plain JSON, for comparing and showing them.

use std::collections::BTreeMap;

use serde_json::Value;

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

/// Every setting that has a value, under its dotted key, in a form in which equal settings are equal.
pub fn flatten(config: &Value) -> BTreeMap<String, Value> {
    let mut flat = BTreeMap::new();
    for (key, value) in config.as_object().into_iter().flatten() {
        match value {
            Value::Null => {}
            Value::Object(_) => {
                flat.extend(flatten(value).into_iter().map(|(k, v)| (format!("{key}.{k}"), v)));
            }
            _ => drop(flat.insert(key.clone(), canonical(value))),
        }
    }
    flat
}

/// `1.0` becomes `1`, and a table in a list is flattened too, which sorts its keys.
fn canonical(value: &Value) -> Value {
    let whole = value.as_f64().filter(|n| value.is_f64() && n.fract() == 0.0 && n.abs() < 1e15);
    match value {
        Value::Object(_) => flatten(value).into_iter().collect(),
        Value::Array(items) => items.iter().map(canonical).collect(),
        _ => whole.map_or(value.clone(), |n| (n as i64).into()),
    }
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

/// A table that holds `value` at a dotted key.
pub fn nested(key: &str, value: Value) -> Value {
    key.rsplit('.').fold(value, |value, part| serde_json::json!({ part: value }))
}

/// Whether a dotted key is `table` or lies inside it.
pub fn is_within(key: &str, table: &str) -> bool {
    key.strip_prefix(table).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[', ':']))
}
