//! What decides a run's result, but for its seed: its settings, its files and its plugins. Nothing
//! is resumed, reused or pooled across identities unless the user asks for it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rlgrid_core::settings::{self, Catalog};
use rlgrid_core::{
    AlgorithmEntry, Blueprint, EnvEntry, ObserverEntry, Origin, Registry, Result, WrapperEntry,
};
use serde_json::{Value, json};

use crate::inputs::{self, Inputs, file_name, hash_text};
use crate::request::{SECTIONS, migrate};
use crate::table::{differences, flatten, is_within, normalised};
use crate::{RunConfig, SavedPolicy};

/// What may differ between the runs of one configuration.
const INCIDENTAL: [&str; 7] = [
    "version",
    "seed",
    "checkpoint_every",
    "keep_checkpoints",
    "log_every",
    "summary_every",
    "in_sample",
];

/// The settings, files and plugins of a run, or of the task that a baseline plays.
#[derive(Clone, Debug)]
pub struct Identity {
    /// Laid out like a configuration file. A path stands as its own key, since where a file lies
    /// does not count.
    settings: Value,
    paths: BTreeMap<String, PathBuf>,
    /// `None` for a run that was stored without them.
    pub(crate) inputs: Option<Inputs>,
    plugins: Vec<Origin>,
}

impl Identity {
    /// That of a task alone.
    pub fn of_task(registry: &Registry, blueprint: &Blueprint) -> Result<Self> {
        let mut table = json!(blueprint.config());
        table["max_episode_ticks"] = blueprint.spec().env.max_episode_ticks.into();
        Self::of_settings(registry, table).reading(blueprint)
    }

    /// That of a stored policy's run.
    pub fn of_saved(registry: &Registry, saved: &SavedPolicy) -> Self {
        let (inputs, plugins) =
            (saved.header.provenance.inputs.clone(), saved.header.plugins.clone());
        let settings = Self::of_config(registry, saved.config());
        let inputs = inputs.or(settings.paths.is_empty().then(Inputs::default));
        Self { inputs, plugins, ..settings }
    }

    /// That of a configuration, whose files and plugins are not known.
    pub fn of_config(registry: &Registry, config: &RunConfig) -> Self {
        let mut table = json!(config);
        let algorithm = registry.get::<AlgorithmEntry>(config.algo.name());
        let algorithm = algorithm.and_then(|entry| entry.build(&config.algo.settings()));
        if let Ok(backend) = algorithm.and_then(|algorithm| algorithm.backend(&config.backend)) {
            table["backend"] = backend.into();
        }
        Self::of_settings(registry, table)
    }

    /// A setting that the table lacks is from a later version than the table, and takes its default.
    fn of_settings(registry: &Registry, mut table: Value) -> Self {
        let env = table["env"]["name"].as_str().unwrap_or_default().to_owned();
        let mut paths = BTreeMap::new();
        let mut settle = |section: &str, table: &mut Value| {
            let name = table["name"].as_str().unwrap_or_default();
            let Some(catalog) = catalog(registry, &env, section, name) else { return };
            let mut resolved = json!({ "name": name });
            settings::merge(&mut resolved, &catalog.defaults);
            migrate(&catalog, table);
            settings::merge(&mut resolved, table);
            catalog.visit_paths(&mut resolved, &mut |key, text| {
                let key = format!("{section}.{key}");
                paths.insert(key.clone(), std::mem::replace(text, placeholder(&key)).into());
            });
            *table = resolved;
        };
        SECTIONS.into_iter().for_each(|section| settle(section, &mut table[section]));
        for wrapper in table["wrappers"].as_array_mut().into_iter().flatten() {
            settle("wrappers", wrapper);
        }
        if let Some(source) = table["init_from"].as_str().map(PathBuf::from) {
            paths.insert("init_from".to_owned(), source);
            table["init_from"] = placeholder("init_from").into();
        }
        if let Some(table) = table.as_object_mut() {
            table.retain(|key, value| !INCIDENTAL.contains(&key.as_str()) && *value != json!([]));
        }
        Self { settings: normalised(&table), paths, inputs: None, plugins: Vec::new() }
    }

    /// Adds the files, as they are now, and the plugins of a task.
    pub(crate) fn reading(self, blueprint: &Blueprint) -> Result<Self> {
        let mut named = self.paths.clone();
        if let Some(source) = named.get_mut("init_from").filter(|source| source.is_dir()) {
            *source = crate::folder::RunFolder::new(&*source).policy().unwrap_or_default();
        }
        let inputs = Some(Inputs::read(&named, &blueprint.spec().env.files)?);
        Ok(Self { inputs, plugins: blueprint.origins(), ..self })
    }

    /// Each setting that differs, with its value here and in `now`.
    pub fn changed_settings(&self, now: &Self) -> BTreeMap<String, [String; 2]> {
        differences(&self.settings, &now.settings)
    }

    /// Each file and plugin that differs, named as in ``the plugin `battery` `` or
    /// `env.feeder: loads.dss`.
    pub fn changed_inputs(&self, now: &Self) -> Vec<String> {
        let files: Vec<&str> = match (&self.inputs, &now.inputs) {
            (Some(before), Some(after)) => {
                // A policy to start from is needed only at the start.
                let is_spent = |key: &str| key == "init_from" && after.get(key).is_none();
                before.changed(after).filter(|key| !is_spent(key)).collect()
            }
            // Without hashes, only a path that leads elsewhere tells of a change.
            _ => {
                let place = |path: &PathBuf| path.canonicalize().ok();
                let moved = |(key, path): &(&String, &PathBuf)| {
                    path.exists()
                        && now.paths.get(*key).is_some_and(|new| place(new) != place(path))
                };
                self.paths.iter().filter(moved).map(|(key, _)| key.as_str()).collect()
            }
        };
        let rebuilt = |old: &&Origin| {
            now.plugins.iter().any(|new| new.name == old.name && new.sha256 != old.sha256)
        };
        let plugins =
            self.plugins.iter().filter(rebuilt).map(|p| format!("the plugin `{}`", p.name));
        plugins.chain(files.into_iter().map(|key| inputs::describe(key, &now.paths))).collect()
    }

    /// Those of [`changed_inputs`](Self::changed_inputs) that `now` does not account for by naming
    /// another file or by other env settings.
    pub(crate) fn unasked_changes(&self, now: &Self) -> Vec<String> {
        let asked = |change: &String| {
            let moved = |(key, path): (&String, &PathBuf)| {
                now.paths.get(key) != Some(path) && is_within(change, key)
            };
            let (before, after) = (self.inputs.as_ref(), now.inputs.as_ref());
            let has = |inputs: Option<&Inputs>| inputs.is_some_and(|all| all.get(change).is_some());
            let is_new = |key: &String| !self.paths.contains_key(key) && is_within(change, key);
            self.paths.iter().any(moved)
                || now.paths.keys().any(is_new)
                || (has(before) != has(after) && self.settings["env"] != now.settings["env"])
        };
        self.changed_inputs(now).into_iter().filter(|change| !asked(change)).collect()
    }

    /// The first file that differs from the hashes, by path, that version 1 of a study stored.
    pub fn changed_since(&self, hashes: &BTreeMap<String, String>) -> Option<String> {
        self.paths.iter().find_map(|(key, path)| {
            let now = self.inputs.as_ref()?.get(key)?;
            let namesakes =
                hashes.iter().filter(|old| Path::new(old.0).file_name() == path.file_name());
            let earlier: Vec<&str> = namesakes.map(|old| old.1.as_str()).collect();
            (!earlier.is_empty() && !earlier.contains(&now))
                .then(|| inputs::describe(key, &self.paths))
        })
    }

    /// The same for two runs if and only if they may be pooled.
    pub fn sha256(&self) -> String {
        hash_text(&json!([flatten(&self.settings), self.inputs, self.plugins]).to_string())
    }

    /// A hash of the env's settings and data, by which policies that play the same episodes are
    /// known. It leaves out the settings that only a baseline reads, and those that the env adapts
    /// to each algorithm, such as the form of its actions.
    pub fn env_sha256(&self, blueprint: &Blueprint) -> String {
        let env = &blueprint.spec().env;
        let adapting =
            env.presets.iter().filter(|preset| preset.name.is_none() && preset.algorithm.is_some());
        let mut ignored: Vec<String> =
            adapting.flat_map(|p| flatten(&p.config["env"]).into_keys()).collect();
        ignored.extend(env.baselines.iter().flat_map(|baseline| baseline.settings.clone()));
        let mut settings = flatten(&self.settings["env"]);
        settings.retain(|key, _| !ignored.iter().any(|table| is_within(key, table)));
        let data = self.inputs.as_ref().map(|inputs| inputs.sha256("env"));
        let limit = blueprint.spec().env.max_episode_ticks;
        hash_text(&json!([settings, data, limit, blueprint.env_origin()]).to_string())
    }

    /// Whether the env has the same settings and data in both.
    pub(crate) fn has_env_of(&self, now: &Self) -> bool {
        !self.changed_settings(now).keys().any(|key| is_within(key, "env"))
            && !self.changed_inputs(now).iter().any(|change| is_within(change, "env"))
    }

    /// Its settings, in which a file stands as its name and the start of its hash.
    pub fn settings(&self) -> Value {
        let mut settings = self.settings.clone();
        for (key, path) in &self.paths {
            let shown = match &self.inputs {
                Some(inputs) => format!("{} (sha256 {:.8})", file_name(path), inputs.sha256(key)),
                None => file_name(path),
            };
            crate::relocation::visit_texts(&mut settings, &mut |text| {
                if *text == placeholder(key) {
                    text.clone_from(&shown);
                }
            });
        }
        settings
    }

    /// The SHA-256 of each file and plugin, by name.
    pub fn hashes(&self) -> BTreeMap<String, String> {
        let files = self.inputs.iter().flat_map(|inputs| inputs.listed(&self.paths));
        let plugin = |p: &Origin| (format!("plugin {} {}", p.name, p.version), p.sha256.clone());
        files.chain(self.plugins.iter().map(plugin)).collect()
    }

    /// Its files' hashes, to be stored and given to [`with_hashes`](Self::with_hashes).
    pub fn stored_hashes(&self) -> (Inputs, Vec<Origin>) {
        (self.inputs.clone().unwrap_or_default(), self.plugins.clone())
    }

    pub(crate) fn with_hashes_of(self, other: Self) -> Self {
        Self { inputs: other.inputs, plugins: other.plugins, ..self }
    }

    /// The same settings, with these files and plugins.
    #[must_use]
    pub fn with_hashes(self, (inputs, plugins): (Inputs, Vec<Origin>)) -> Self {
        Self { inputs: Some(inputs), plugins, ..self }
    }
}

fn placeholder(key: &str) -> String {
    format!("the file of {key}")
}

fn catalog(registry: &Registry, env: &str, section: &str, name: &str) -> Option<Catalog> {
    let catalog = match section {
        "env" => registry.get::<EnvEntry>(name).map(|entry| entry.catalog.clone()),
        "algo" => registry.get::<AlgorithmEntry>(name).map(|entry| entry.catalog.clone()),
        "obs" => registry.get::<ObserverEntry>(name).map(|entry| entry.catalog.clone()),
        "wrappers" => registry.get::<WrapperEntry>(name).map(|entry| entry.catalog.clone()),
        _ => registry.reward(env, name).map(|entry| entry.catalog),
    };
    catalog.ok()
}
