//! Settings: JSON values, described by a JSON Schema so that they can cross the plugin boundary.
//!
//! A settings type derives `Serialize`, `Deserialize` and `JsonSchema`, implements `Default`, and
//! has `#[serde(deny_unknown_fields)]`. Its doc comments are what `rlg describe` prints.
//!
//! A field declares its own range, which is checked before any factory sees it:
//!
//! ```
//! #[derive(Default, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
//! struct Settings {
//!     #[schemars(range(min = 1, max = 64))]
//!     rooms: u32,
//!     #[schemars(extend("exclusiveMinimum" = 0))]
//!     volume: f64,
//!     #[schemars(length(max = 8), inner(range(min = 0, max = 1)))]
//!     shares: Vec<f64>,
//! }
//!
//! let refusal = rlgrid_core::settings::check("env", &Settings::default()).unwrap_err();
//! assert_eq!(refusal.to_string(), "`env.rooms` must be from 1 to 64, not 0");
//! ```

mod range;

use std::borrow::Cow;
use std::ops::Deref;
use std::path::{Component, Path, PathBuf};

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Error, Result};

/// What a settings type must implement.
pub trait Settings: Serialize + DeserializeOwned + JsonSchema + Default + 'static {}

impl<T: Serialize + DeserializeOwned + JsonSchema + Default + 'static> Settings for T {}

/// The settings of something that has none.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoSettings {}

/// A setting that names a file or folder. The host makes it absolute, relative to the
/// configuration file that gave it, so that a run can be resumed from anywhere.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct FilePath(pub PathBuf);

impl Deref for FilePath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl JsonSchema for FilePath {
    fn schema_name() -> Cow<'static, str> {
        "FilePath".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
        json_schema!({ "type": "string", "format": "path" })
    }
}

/// One line of `rlg describe`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Setting {
    /// Its dotted key.
    pub key: String,
    /// Its default; null if it has none.
    pub default: Value,
    /// What it does.
    pub description: String,
    /// The words that it accepts, if it is a choice among words.
    pub choices: Vec<String>,
    /// The numbers that it accepts, in words such as `from 0 to 1`; empty if it declares no range.
    pub range: String,
}

/// The settings that one registry entry takes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Catalog {
    /// A table with every default.
    pub defaults: Value,
    /// A JSON Schema without references. The format `path` marks a [`FilePath`].
    pub schema: Value,
}

impl Catalog {
    /// The catalog of a settings type, with these defaults.
    pub fn of<S: Settings>(defaults: &S) -> Self {
        let generator = SchemaSettings::default().with(|s| s.inline_subschemas = true);
        let schema = generator.into_generator().into_root_schema_for::<S>().to_value();
        Self { defaults: to_value(defaults), schema }
    }

    /// Every setting, with tables of settings opened.
    pub fn list(&self) -> Vec<Setting> {
        let mut found = Vec::new();
        list_into(&mut found, "", &self.schema, &self.defaults);
        found
    }

    /// The defaults with `overrides` laid over them. A key that the schema lacks, or a value out
    /// of its range, is an error in which `section` (such as `env`) comes before the key.
    pub fn resolve(&self, section: &str, overrides: &Value) -> Result<Value> {
        check_against(section, &self.schema, &self.defaults, overrides)?;
        let mut resolved = Value::Object(Map::new());
        merge(&mut resolved, &self.defaults);
        merge(&mut resolved, overrides);
        Ok(resolved)
    }

    /// Whether the setting at a dotted key takes text and no other scalar, so that `0001` on the
    /// command line is a name and not a number.
    pub fn takes_only_text(&self, key: &str) -> bool {
        let takes = |schema, kind: &str| forms(schema).any(|form| has_type(form, kind));
        key.split('.').try_fold(&self.schema, property).is_some_and(|schema| {
            takes(schema, "string")
                && !["integer", "number", "boolean"].iter().any(|k| takes(schema, k))
        })
    }

    /// Makes every [`FilePath`] in `settings` absolute, relative to `folder`.
    pub fn anchor_paths(&self, settings: &mut Value, folder: &Path) {
        self.visit_paths(settings, &mut |_, text| {
            *text = absolute(&folder.join(&*text)).to_string_lossy().into_owned();
        });
    }

    /// Shows `visit` the dotted key and the text of every [`FilePath`] in `settings`.
    pub fn visit_paths(&self, settings: &mut Value, visit: &mut dyn FnMut(&str, &mut String)) {
        visit_paths("", &self.schema, settings, visit);
    }
}

/// Checks settings that were made in code against the ranges on their fields.
pub fn check<S: Settings>(section: &str, settings: &S) -> Result<()> {
    let Catalog { defaults, schema } = Catalog::of(settings);
    check_against(section, &schema, &Value::Null, &defaults)
}

/// The same place, from any working directory and without `..`. Only the system knows where `..`
/// leads from a link, so it is asked about that much of the path.
#[doc(hidden)]
pub fn absolute(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let climbs = |part: &&Path| part.components().next_back() == Some(Component::ParentDir);
    let resolved = path
        .ancestors()
        .find(climbs)
        .and_then(|climb| Some(climb.canonicalize().ok()?.join(path.strip_prefix(climb).ok()?)));
    resolved.unwrap_or(path)
}

/// Lays `overrides` over `base`: tables merge, anything else replaces, and null changes nothing.
#[doc(hidden)]
pub fn merge(base: &mut Value, overrides: &Value) {
    match (base, overrides) {
        (_, Value::Null) => {}
        (Value::Object(base), Value::Object(overrides)) => {
            for (key, value) in overrides {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, _) => *base = overrides.clone(),
    }
}

/// Reads settings into their type. An error names the setting, after `section`.
#[doc(hidden)]
pub fn parse<S: DeserializeOwned>(section: &str, settings: &Value) -> Result<S> {
    serde_path_to_error::deserialize(settings).map_err(|error| {
        let path = error.path().to_string();
        explain(&join(section, path.trim_matches('.')), &error.inner().to_string())
    })
}

/// Rewords serde's complaint about the setting at `key`.
pub(crate) fn explain(key: &str, complaint: &str) -> Error {
    let mut quoted = complaint.split('`').skip(1).step_by(2);
    let error = match (complaint.split(" `").next(), quoted.next()) {
        (Some("unknown variant"), Some(word)) => Error::unknown("value", word, quoted),
        (Some("unknown field"), Some(word)) => Error::unknown("setting", word, quoted),
        _ => Error::input(
            ["usize", "u64", "u32", "u16", "u8"]
                .iter()
                .fold(complaint.to_owned(), |text, integer| {
                    text.replace(&format!("expected {integer}"), "expected a whole number from 0")
                })
                .replace("expected f64", "expected a number")
                .replace("expected f32", "expected a number"),
        ),
    };
    error.context(format!("setting `{key}`"))
}

/// Goes through text so that an `f32` of 0.2 stays 0.2 and does not become 0.20000000298.
fn to_value(settings: &impl Serialize) -> Value {
    serde_json::to_string(settings).and_then(|text| serde_json::from_str(&text)).unwrap_or_default()
}

pub(crate) fn join(prefix: &str, key: &str) -> String {
    if prefix.is_empty() || key.is_empty() {
        format!("{prefix}{key}")
    } else {
        format!("{prefix}.{key}")
    }
}

/// A schema and each of its alternatives.
fn forms(schema: &Value) -> Box<dyn Iterator<Item = &Value> + '_> {
    let alternatives = ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array());
    Box::new(std::iter::once(schema).chain(alternatives.flatten().flat_map(forms)))
}

fn has_type(schema: &Value, kind: &str) -> bool {
    schema["type"] == kind
        || schema["type"].as_array().is_some_and(|all| all.iter().any(|t| t == kind))
}

/// The schema of one key of a table.
fn property<'a>(schema: &'a Value, key: &str) -> Option<&'a Value> {
    let named = forms(schema).find_map(|form| form["properties"].get(key));
    named
        .or_else(|| forms(schema).map(|form| &form["additionalProperties"]).find(|s| s.is_object()))
}

fn item(schema: &Value) -> Option<&Value> {
    forms(schema).find_map(|form| form.get("items"))
}

fn check_against(path: &str, schema: &Value, default: &Value, value: &Value) -> Result<()> {
    match value {
        // A plugin's default may lie outside its range, as when 0 stands for "off".
        Value::Number(_) | Value::Array(_) if value == default => Ok(()),
        Value::Number(_) => range::check_number(path, schema, value),
        Value::Array(items) => {
            range::check_length(path, schema, items.len())?;
            let Some(schema) = item(schema) else { return Ok(()) };
            let mut items = items.iter().enumerate();
            items.try_for_each(|(at, value)| {
                check_against(&format!("{path}[{at}]"), schema, &default[at], value)
            })
        }
        Value::Object(table) => table.iter().try_for_each(|(key, value)| {
            if let Some(schema) = property(schema, key) {
                return check_against(&join(path, key), schema, &default[key], value);
            }
            let closed = |form: &Value| {
                form.get("additionalProperties")
                    .map_or(form["properties"].is_object(), |s| s == false)
            };
            if !forms(schema).any(closed) {
                return Ok(());
            }
            let known = forms(schema).filter_map(|form| form["properties"].as_object());
            let known: Vec<(&String, &Value)> = known.flatten().collect();
            // A setting's schema may list, under `known_as`, what other tools call it.
            let is_alias = |schema: &Value| {
                schema["known_as"].as_array().is_some_and(|all| all.iter().any(|name| name == key))
            };
            let error = match known.iter().find(|(_, schema)| is_alias(schema)) {
                Some((ours, _)) => {
                    Error::input(format!("unknown setting `{key}`; did you mean `{ours}`?"))
                }
                None => Error::unknown("setting", key, known.iter().map(|(name, _)| name)),
            };
            Err(error.context(format!("`{}`", join(path, key))))
        }),
        _ => Ok(()),
    }
}

fn visit_paths(
    key: &str,
    schema: &Value,
    value: &mut Value,
    visit: &mut dyn FnMut(&str, &mut String),
) {
    match value {
        Value::String(text) if !text.is_empty() && forms(schema).any(|f| f["format"] == "path") => {
            visit(key, text);
        }
        Value::Array(items) => {
            let Some(schema) = item(schema) else { return };
            for (at, value) in items.iter_mut().enumerate() {
                visit_paths(&format!("{key}[{at}]"), schema, value, visit);
            }
        }
        Value::Object(table) => {
            for (name, value) in table {
                if let Some(schema) = property(schema, name) {
                    visit_paths(&join(key, name), schema, value, visit);
                }
            }
        }
        _ => {}
    }
}

fn list_into(found: &mut Vec<Setting>, prefix: &str, schema: &Value, defaults: &Value) {
    for (name, schema) in schema["properties"].as_object().into_iter().flatten() {
        let key = join(prefix, name);
        if schema["properties"].is_object() {
            list_into(found, &key, schema, &defaults[name]);
            continue;
        }
        let words = forms(schema).flat_map(|form| {
            form["enum"].as_array().into_iter().flatten().chain(form.get("const"))
        });
        found.push(Setting {
            key,
            default: defaults[name].clone(),
            description: schema["description"].as_str().unwrap_or_default().replace('\n', " "),
            choices: words.filter_map(Value::as_str).map(str::to_owned).collect(),
            range: range::describe(schema),
        });
    }
}
