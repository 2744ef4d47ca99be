//! What the user asked for: files and flags as layers, of which later ones win.

use std::path::{Path, PathBuf};

use rlgrid_core::settings::{self, Catalog};
use rlgrid_core::{Error, Result, require};
use serde_json::{Map, Value, json};

use crate::table::nested;
use crate::{RunConfig, config, files};

pub(crate) const SECTIONS: [&str; 4] = ["env", "algo", "obs", "reward"];
/// Keys that say what to do with a run's settings, and are not among them.
pub(crate) const DIRECTIVES: [&str; 4] = ["preset", "plugins", "arms", "allow_changed_inputs"];
const MAX_KEY_DEPTH: usize = 16;

/// One source of settings, laid out like a configuration file.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layer {
    table: Map<String, Value>,
    /// What its relative paths start from.
    folder: PathBuf,
    /// The sections whose settings are advice about the entry that they were written for, and
    /// lapse if a later layer picks another. The user's own settings lapse only for an arm.
    advisory: Vec<&'static str>,
    /// Whether it is the configuration of an earlier run, or a file that states its version.
    is_stored: bool,
    /// For `--set`: the key and the value as typed, in case the setting takes text.
    typed: Option<(String, String)>,
}

impl Layer {
    fn new(table: Value) -> Self {
        let mut table = if let Value::Object(table) = table { table } else { Map::new() };
        for section in SECTIONS {
            if let Some(name @ Value::String(_)) = table.get_mut(section) {
                *name = json!({ "name": name });
            }
        }
        Self { table, ..Self::default() }
    }

    pub fn advice(table: Value) -> Self {
        Self { advisory: SECTIONS.into(), ..Self::new(table) }
    }

    /// The entry that it picks for a section.
    pub fn pick(&self, section: &str) -> Option<&str> {
        self.table.get(section)?.get("name")?.as_str()
    }

    /// Its settings for the entry with this catalog; with an empty `section`, those of the run.
    fn settings(&self, section: &str, catalog: &Catalog) -> Result<Value> {
        let mut table = if section.is_empty() {
            let ours = |key: &str| !SECTIONS.contains(&key) && !DIRECTIVES.contains(&key);
            self.table
                .iter()
                .filter(|(key, _)| ours(key))
                .map(|(k, v)| (k.clone(), v.clone()))
                .collect()
        } else {
            match self.table.get(section) {
                None => Map::new(),
                Some(Value::Object(table)) => table.clone(),
                Some(other) => {
                    return Err(Error::input(format!(
                        "`{section}` must be a name or a table, not {other}"
                    )));
                }
            }
        };
        if !section.is_empty() {
            let name = table.shift_remove("name");
            require!(name.is_none_or(|name| name.is_string()), "`{section}.name` must be text");
        }
        let any = !table.is_empty();
        let mut values = Value::Object(table);
        if let Some((key, text)) = self.typed.as_ref().filter(|_| any) {
            let key = key.strip_prefix(section).unwrap_or(key).trim_start_matches('.');
            if catalog.takes_only_text(key) {
                values = nested(key, text.as_str().into());
            }
        }
        if self.is_stored {
            migrate(catalog, &mut values);
        }
        catalog.anchor_paths(&mut values, &self.folder);
        Ok(values)
    }
}

/// Fills in the settings that were added after a table was stored, where their schema gives as
/// `stored_default` a value that keeps the earlier behaviour.
pub(crate) fn migrate(catalog: &Catalog, stored: &mut Value) {
    migrate_where(catalog, stored, |_| true);
}

/// The same, for the settings whose schemas are `chosen`.
pub(crate) fn migrate_where(catalog: &Catalog, stored: &mut Value, chosen: fn(&Value) -> bool) {
    let settings = catalog.schema["properties"].as_object().into_iter().flatten();
    for (key, schema) in settings.filter(|(_, schema)| chosen(schema)) {
        if let (Some(earlier), None) = (schema.get("stored_default"), stored.get(key)) {
            stored[key] = earlier.clone();
        }
    }
}

/// The entry that `layers` pick for a section.
pub(crate) fn pick<'a>(layers: &'a [Layer], section: &str) -> Option<&'a str> {
    layers.iter().rev().find_map(|layer| layer.pick(section))
}

/// The settings that `layers` give to the entry `name`, when `default` is picked before them.
pub(crate) fn gather(
    layers: &[Layer],
    section: &str,
    (default, name): (&str, &str),
    catalog: &Catalog,
) -> Result<Value> {
    let mut gathered = json!({});
    let mut picked = default;
    for layer in layers {
        picked = layer.pick(section).unwrap_or(picked);
        if !layer.advisory.contains(&section) || picked == name {
            settings::merge(&mut gathered, &layer.settings(section, catalog)?);
        } else if name.split('+').any(|part| part == picked) {
            // Advice about a reward still holds when it is a part of a sum.
            settings::merge(&mut gathered, &json!({ picked: layer.settings(section, catalog)? }));
        }
    }
    Ok(gathered)
}

/// The list of wrappers. A layer replaces it with a list, or with a table such as
/// `wrappers.noise.sd` changes the wrapper of that name, which is added at the end if need be.
pub(crate) fn wrappers(layers: &[Layer]) -> Result<Value> {
    let mut list = Vec::new();
    for given in layers.iter().filter_map(|layer| layer.table.get("wrappers")) {
        let Value::Object(by_name) = given else {
            list = settings::parse("wrappers", given)?;
            continue;
        };
        for (name, changes) in by_name {
            require!(
                changes.is_object(),
                "`wrappers` takes a list of tables, such as [{{name=\"stack\",frames=4}}], or a setting such as wrappers.stack.frames=4"
            );
            if !list.iter().any(|wrapper: &Value| wrapper["name"] == *name) {
                list.push(json!({ "name": name }));
            }
            let named = list.iter_mut().filter(|wrapper| wrapper["name"] == *name);
            named.for_each(|wrapper| settings::merge(wrapper, changes));
        }
    }
    Ok(list.into())
}

/// Settings from files and flags, not yet checked. Whatever is added later wins.
///
/// [`Request::plan`] and [`Request::blueprint`] lay them over the defaults and the env's presets.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The configuration of an earlier run, which stands in for the presets.
    pub(crate) stored: Option<Layer>,
    pub(crate) layers: Vec<Layer>,
}

impl Request {
    /// A request with nothing in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a configuration file. Paths in it are relative to it.
    pub fn file(mut self, path: &Path) -> Result<Self> {
        let layer = Layer::new(config::read_table(path)?);
        let is_stored = layer.table.contains_key("version");
        self.layers.push(Layer { folder: files::folder_of(path), is_stored, ..layer });
        Ok(self)
    }

    /// Adds `KEY=VALUE`, where the value is TOML or else bare text.
    pub fn set(mut self, assignment: &str) -> Result<Self> {
        let Some((key, text)) = assignment.split_once('=') else {
            return Err(Error::input(format!(
                "`{assignment}` is not KEY=VALUE, like algo.gamma=0.9"
            )));
        };
        let (key, text) = (key.trim(), text.trim());
        let sound =
            key.split('.').all(|part| !part.is_empty()) && key.split('.').count() <= MAX_KEY_DEPTH;
        require!(sound, "`{key}` is not the key of a setting");
        let parsed = text.parse::<toml::Value>().ok();
        let is_scalar =
            |value: &toml::Value| !(value.is_str() || value.is_array() || value.is_table());
        let typed =
            parsed.as_ref().is_some_and(is_scalar).then(|| (key.to_owned(), text.to_owned()));
        let value = parsed.map_or(Ok(text.into()), |value| config::from_toml(key, value))?;
        self.layers.push(Layer { typed, ..Layer::new(nested(key, value)) });
        Ok(self)
    }

    /// Adds one setting by its dotted key. The keys `env`, `algo`, `obs` and `reward` take a name.
    #[must_use]
    pub fn with(self, key: &str, value: impl Into<Value>) -> Self {
        self.with_table(nested(key, value.into()))
    }

    /// Adds settings laid out like a configuration file.
    #[must_use]
    #[doc(hidden)]
    pub fn with_table(mut self, table: Value) -> Self {
        self.layers.push(Layer::new(table));
        self
    }

    /// Puts an earlier run's configuration underneath, in place of the env's presets.
    #[must_use]
    #[doc(hidden)]
    pub fn over(mut self, stored: &RunConfig) -> Self {
        self.stored = Some(Layer { is_stored: true, ..Layer::advice(stored.to_table()) });
        self
    }

    /// Adds the layers of another request.
    #[must_use]
    #[doc(hidden)]
    pub fn then(mut self, later: &Self) -> Self {
        self.layers.extend(later.layers.iter().cloned());
        self
    }

    /// Whether it gives no setting at all.
    #[doc(hidden)]
    pub fn is_empty(&self) -> bool {
        self.layers.iter().all(|layer| layer.table.is_empty())
    }

    /// A request for each of the `[[arms]]` in its files, with the arm's name. An arm's settings
    /// lie over those of its file, and under whatever was added later.
    #[doc(hidden)]
    pub fn arms(&self) -> Result<Vec<(String, Self)>> {
        let Some(at) = self.layers.iter().rposition(|layer| layer.table.contains_key("arms"))
        else {
            return Ok(Vec::new());
        };
        let tables: Vec<Map<String, Value>> =
            settings::parse("arms", &self.layers[at].table["arms"])?;
        require!(!tables.is_empty(), "`arms` is empty");
        let arm = |mut table: Map<String, Value>| {
            let name = table.shift_remove("name");
            let name = name.as_ref().and_then(Value::as_str).map(str::trim).unwrap_or_default();
            require!(!name.is_empty(), "each of the `arms` needs a `name`");
            require!(!table.contains_key("arms"), "the arm `{name}` cannot have `arms` of its own");
            let own = Layer { folder: self.layers[at].folder.clone(), ..Layer::new(table.into()) };
            let mut request = self.clone();
            request.layers.iter_mut().for_each(|layer| drop(layer.table.shift_remove("arms")));
            for section in SECTIONS {
                let Some(picked) = own.pick(section) else { continue };
                require!(
                    pick(&self.layers[at + 1..], section).is_none_or(|later| later == picked),
                    "the arm `{name}` chooses the {section} `{picked}`, which a flag would replace"
                );
                request.layers[..=at].iter_mut().for_each(|layer| layer.advisory.push(section));
            }
            request.layers.insert(at + 1, own);
            Ok((name.to_owned(), request))
        };
        tables.into_iter().map(arm).collect()
    }

    /// The name that it picks for `env`, `algo`, `obs` or `reward`.
    #[doc(hidden)]
    pub fn picked(&self, section: &str) -> Option<&str> {
        pick(&self.layers, section).or_else(|| self.stored.as_ref()?.pick(section))
    }

    /// The last value given for a key outside the four tables, such as `seed`.
    #[doc(hidden)]
    pub fn given(&self, key: &str) -> Option<&Value> {
        self.layers.iter().rev().find_map(|layer| layer.table.get(key))
    }

    /// Whether a run may go on although its files or plugins have changed.
    pub(crate) fn allows_changed_inputs(&self) -> Result<bool> {
        const KEY: &str = "allow_changed_inputs";
        self.given(KEY).map_or(Ok(false), |value| settings::parse(KEY, value))
    }

    /// The plugin libraries that it names under `plugins`. An earlier run never names any.
    #[doc(hidden)]
    pub fn plugins(&self) -> Result<Vec<PathBuf>> {
        let mut all = Vec::new();
        for layer in &self.layers {
            if let Some(paths) = layer.table.get("plugins") {
                let paths: Vec<PathBuf> = settings::parse("plugins", paths)?;
                all.extend(paths.into_iter().map(|path| layer.folder.join(path)));
            }
        }
        Ok(all)
    }
}
