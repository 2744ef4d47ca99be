//! Reads the JSON with which a plugin replies.

use rlgrid_core::{Error, Result, require};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A key that the host does not know is a slip, or comes from a newer plugin. Either way, to pass
/// over it would drop what the author meant, unless its value is empty.
pub(crate) fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    let mut reader = serde_json::Deserializer::from_slice(json);
    let (reply, mut unknown) = read(&mut reader).map_err(Error::input)?;
    reader.end().map_err(Error::input)?;
    if !unknown.is_empty()
        && let Ok(value) = serde_json::from_slice(json)
        && let Ok((_, telling)) = read::<T, _>(without_empty_keys(value))
    {
        unknown = telling;
    }
    require!(
        unknown.is_empty(),
        "this rlg does not know {}; correct the plugin, or upgrade rlg if the plugin is newer",
        unknown.join(", ")
    );
    Ok(reply)
}

fn read<'de, T: DeserializeOwned, D: serde::Deserializer<'de>>(
    from: D,
) -> Result<(T, Vec<String>), D::Error> {
    let mut unknown = Vec::new();
    // A path has a `?` for each option or variant that it passes through.
    let name = |key: serde_ignored::Path| unknown.push(format!("`{key}`").replace("?.", ""));
    let reply = serde_ignored::deserialize(from, name)?;
    Ok((reply, unknown))
}

fn without_empty_keys(value: Value) -> Value {
    let is_empty = |value: &Value| match value {
        Value::Array(items) => items.is_empty(),
        _ => value.is_null() || value == false || value == "",
    };
    match value {
        Value::Array(items) => items.into_iter().map(without_empty_keys).collect(),
        Value::Object(keys) => (keys.into_iter())
            .filter(|(_, value)| !is_empty(value))
            .map(|(key, value)| (key, without_empty_keys(value)))
            .collect(),
        other => other,
    }
}
