//! Reads settings for plugins that have no JSON parser of their own.

use rlgrid_core::settings::Catalog;
use rlgrid_core::{Error, Result, require};
use serde_json::{Map, Value, json};

/// The catalog that a plugin's JSON Schema describes; an empty one for empty text.
pub(crate) fn catalog(schema: &str) -> Result<Catalog> {
    let mut catalog = Catalog::default();
    catalog.schema = match schema {
        "" => json!({ "properties": {} }),
        _ => serde_json::from_str(schema).map_err(Error::input)?,
    };
    require!(
        catalog.schema["properties"].get("name").is_none(),
        "no setting may be called `name`, which in a configuration file chooses the entry"
    );
    catalog.defaults = defaults(&catalog.schema).unwrap_or_else(|| json!({}));
    let fields = catalog.schema.as_object_mut().filter(|_| catalog.defaults.is_object());
    fields.ok_or_else(|| Error::input("it must describe an object"))?.shift_remove("default");
    Ok(catalog)
}

/// A schema's `default`, or else a table of its properties' defaults.
fn defaults(schema: &Value) -> Option<Value> {
    schema.get("default").cloned().or_else(|| {
        let properties = schema["properties"].as_object()?.iter();
        let table = properties.filter_map(|(key, schema)| Some((key.clone(), defaults(schema)?)));
        Some(table.collect::<Map<_, _>>().into())
    })
}

/// The settings with which an instance is being created.
#[derive(Clone, Copy)]
pub(crate) struct Given<'a> {
    /// What comes before a key in messages.
    pub section: &'static str,
    pub catalog: &'a Catalog,
    pub values: &'a Value,
}

impl<'a> Given<'a> {
    pub fn defaults(self) -> Self {
        Self { values: &self.catalog.defaults, ..self }
    }

    pub fn number(self, key: &str) -> Result<f64> {
        let value = self.checked(key)?;
        let number = value.as_f64().or_else(|| value.as_bool().map(f64::from));
        number.ok_or_else(|| self.blame(key, Error::input("it must be set to a number")))
    }

    pub fn text(self, key: &str) -> Result<Option<String>> {
        Ok(match self.checked(key)? {
            Value::Null => None,
            Value::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        })
    }

    fn checked(self, key: &str) -> Result<&'a Value> {
        let (mut schema, mut value) = (&self.catalog.schema, self.values);
        for part in key.split('.').filter(|part| !part.is_empty()) {
            (schema, value) = match part.parse::<usize>() {
                Ok(position) if value.is_array() => (&schema["items"], &value[position]),
                _ => (&schema["properties"][part], &value[part]),
            };
        }
        if !value.is_null() {
            check(schema, value).map_err(|error| self.blame(key, error))?;
        }
        Ok(value)
    }

    fn blame(self, key: &str, error: Error) -> Error {
        error.context(format!("setting `{}.{key}`", self.section))
    }
}

fn check(schema: &Value, value: &Value) -> Result<()> {
    let (fits, wanted) = match schema["type"].as_str().unwrap_or_default() {
        "integer" => (value.as_f64().is_some_and(|n| n.fract() == 0.0), "a whole number"),
        "number" => (value.is_number(), "a number"),
        "boolean" => (value.is_boolean(), "true or false"),
        "string" => (value.is_string(), "text"),
        "array" => (value.is_array(), "a list"),
        "object" => (value.is_object(), "a table"),
        _ => (true, ""),
    };
    require!(fits, "it must be {wanted}, not {value}");
    if let Some(allowed) = schema["enum"].as_array().filter(|allowed| !allowed.contains(value)) {
        let word = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        return Err(Error::unknown("value", &word(value), allowed.iter().map(word)));
    }
    Ok(())
}
