//! `sweep.json`: the trials of a sweep, fixed before any of them runs.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rlgrid_core::{Better, Error, Metric, Registry, Result, Split, require};
use rlgrid_harness::internal::{FolderLock, Identity, Inputs, hash_text, write_table};
use rlgrid_harness::{Player, Request, RunConfig};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::space::Space;
use super::{MAX_RUNS, Search};
use crate::files::Format;
use crate::results::{Origin, extend_distinct};
use crate::text::file_stem;
use crate::{Exam, Monitor};

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub origins: Vec<Origin>,
    pub env: String,
    /// The algorithm or the baseline whose settings vary.
    #[serde(default)]
    pub policy: String,
    #[serde(default)]
    pub baseline: bool,
    /// The settings that vary.
    pub keys: Vec<String>,
    /// Trial 1 comes first.
    pub trials: Vec<Trial>,
    pub seeds: Vec<u64>,
    /// How many validation episodes judge a run.
    pub episodes: u64,
    /// The metric that ranks.
    pub metric: String,
    pub metrics: Vec<Metric>,
    pub rewards_differ: bool,
    /// Each set of files and plugins that a trial reads.
    #[serde(default)]
    hashes: Vec<(Inputs, Vec<rlgrid_core::Origin>)>,
    /// What trials without such a set have in its place: the hashes of their files, by path.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    inputs: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub struct Trial {
    /// One for each key.
    pub values: Vec<String>,
    pub steps: u64,
    /// The position of its files and plugins in the manifest's `hashes`.
    #[serde(default)]
    hashes: Option<usize>,
}

/// A combination of values that can run.
pub struct Checked {
    trial: Trial,
    /// What its settings file holds.
    settings: Value,
    identity: Identity,
    metrics: Vec<Metric>,
    episodes: u64,
}

/// A manifest that is not yet in a folder, and its trials.
pub struct Draft(Manifest, Vec<Checked>);

pub fn trial_folder(sweep: &Path, trial: usize) -> PathBuf {
    sweep.join(format!("trial-{trial}"))
}

pub fn settings_file(sweep: &Path, trial: usize) -> PathBuf {
    trial_folder(sweep, trial).join("settings.toml")
}

impl Manifest {
    pub const FILE: &str = "sweep.json";
    const FORMAT: Format = Format { name: "rlg-sweep", version: 1 };

    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(Self::FILE);
        require!(path.is_file(), "{} is not a sweep: it has no {}", folder.display(), Self::FILE);
        let manifest: Self = Self::FORMAT.read(&path)?;
        manifest.check().map_err(|error| Error::reading(&path, error))?;
        Ok(manifest)
    }

    fn check(&self) -> Result<()> {
        check_size(self.trials.len(), self.seeds.len() as u64)?;
        require!(
            self.trials.iter().all(|trial| trial.values.len() == self.keys.len()),
            "each trial must have one value for each key"
        );
        let has_hashes = |trial: &Trial| trial.hashes.is_none_or(|at| at < self.hashes.len());
        require!(self.trials.iter().all(has_hashes), "a trial's `hashes` are missing");
        Exam { episodes: Some(self.episodes), ..Exam::default() }.check([])?;
        self.check_metric(&self.metric)
    }

    pub fn check_metric(&self, name: &str) -> Result<()> {
        let known = || self.metrics.iter().map(|metric| &metric.name);
        let metric = self.metrics.iter().find(|metric| metric.name == name);
        let metric = metric.ok_or_else(|| Error::unknown("metric", name, known()))?;
        require!(
            metric.better != Better::Neither,
            "`{name}` cannot rank, since neither more nor less of it is better"
        );
        Ok(())
    }

    /// The identity that a trial began with, given one with the same settings.
    fn identity(&self, trial: usize, settings: Identity) -> Identity {
        match self.trials[trial - 1].hashes {
            Some(at) => settings.with_hashes(self.hashes[at].clone()),
            None => settings,
        }
    }

    fn changed_input(&self, trial: usize, now: &Identity) -> Option<String> {
        let changed = self.identity(trial, now.clone()).changed_inputs(now).into_iter().next();
        changed.or_else(|| now.changed_since(&self.inputs))
    }

    /// Refuses to go on with a trial whose files or plugins are not those that it began with.
    pub fn check_inputs(&self, trial: usize, now: &Identity) -> Result<()> {
        self.changed_input(trial, now).map_or(Ok(()), |input| {
            Err(Error::input(format!(
                "{input} has changed since the sweep began; restore it, or start another sweep"
            )))
        })
    }

    fn add(&mut self, Checked { mut trial, identity, .. }: Checked) {
        let hashes = identity.stored_hashes();
        trial.hashes =
            Some(self.hashes.iter().position(|known| *known == hashes).unwrap_or_else(|| {
                self.hashes.push(hashes);
                self.hashes.len() - 1
            }));
        self.trials.push(trial);
    }
}

fn check_size(trials: usize, seeds: u64) -> Result<()> {
    require!(
        (1..=MAX_RUNS as u64).contains(&seeds.saturating_mul(trials as u64)),
        "a sweep has from 1 to {MAX_RUNS} runs, not {trials} trials × {seeds} seeds"
    );
    Ok(())
}

/// Such as `algo.gamma=0.9, algo.n_steps=64`.
fn assignments(keys: &[String], values: &[String]) -> String {
    let each = keys.iter().zip(values).map(|(key, value)| format!("{key}={value}"));
    each.collect::<Vec<_>>().join(", ")
}

impl Draft {
    pub fn new(
        registry: &Registry,
        request: &Request,
        search: &Search,
        monitor: &dyn Monitor,
    ) -> Result<Self> {
        let space = Space::new(search)?;
        let (keys, seed) = (space.keys(), request.given("seed").and_then(|seed| seed.as_u64()));
        let points = space.points(seed.unwrap_or(0))?;
        let seeds = if search.baseline.is_some() { 1 } else { search.seeds };
        check_size(points.len(), seeds)?;
        let counted = monitor.counting("checking trials", points.len() as u64);
        let check = |values: &Vec<String>| {
            let checked = Checked::new(registry, request, &keys, values, search);
            counted();
            checked
        };
        let checked = workable(&keys, &points, points.par_iter().map(check).collect())?;

        let first = &checked[0];
        let mut metrics: Vec<Metric> = Vec::new();
        for metric in checked.iter().flat_map(|trial| &trial.metrics) {
            if metrics.iter().all(|known| known.name != metric.name) {
                metrics.push(metric.clone());
            }
        }
        let config: RunConfig = rlgrid_core::settings::parse("", &first.settings)?;
        let rewards_differ =
            checked.iter().any(|trial| trial.settings["reward"] != first.settings["reward"]);
        let own = metrics.iter().skip(1).find(|metric| metric.better != Better::Neither);
        let usual = match own {
            Some(own) if rewards_differ && config.validation_metric == "return" => &own.name,
            _ => &config.validation_metric,
        };
        let algorithms_differ = checked
            .iter()
            .any(|trial| trial.settings["algo"]["name"] != first.settings["algo"]["name"]);
        let algorithm = if algorithms_differ { "" } else { config.algo.name() };
        let manifest = Manifest {
            origins: vec![Origin::of_this_process()],
            env: config.env.name().to_owned(),
            policy: search.baseline.as_deref().unwrap_or(algorithm).to_owned(),
            baseline: search.baseline.is_some(),
            keys,
            trials: Vec::new(),
            seeds: (config.seed..).take(seeds as usize).collect(),
            episodes: search.episodes.unwrap_or(first.episodes),
            metric: search.metric.as_ref().unwrap_or(usual).clone(),
            metrics,
            rewards_differ,
            hashes: Vec::new(),
            inputs: BTreeMap::new(),
        };
        Exam { episodes: Some(manifest.episodes), ..Exam::default() }.check([])?;
        manifest.check_metric(&manifest.metric)?;
        Ok(Self(manifest, checked))
    }

    /// The same whenever the trials' identities are, so that a rerun resumes.
    pub fn folder_name(&self) -> String {
        let Manifest { env, policy, seeds, episodes, .. } = &self.0;
        let trials: Vec<String> = self.1.iter().map(|trial| trial.identity.sha256()).collect();
        let identity = json!([policy, trials, seeds[0], episodes]).to_string();
        format!("sweep-{}-{:.8}", file_stem(env), hash_text(&identity))
    }

    /// If the folder holds a sweep, this one may only add trials and seeds to it.
    pub fn save(self, registry: &Registry, folder: &Path) -> Result<(Manifest, FolderLock)> {
        let Self(mut manifest, mut fresh) = self;
        let is_ours = |entry: std::fs::DirEntry| {
            let name = entry.file_name().to_string_lossy().into_owned();
            name.starts_with("trial-")
                || name.starts_with(Manifest::FILE)
                || FolderLock::owns(&entry.path())
        };
        let first_run = trial_folder(folder, 1).join(format!("seed-{}", manifest.seeds[0]));
        let is_free = std::fs::read_dir(folder).into_iter().flatten().flatten().all(is_ours);
        require!(
            super::Sweep::is_in(folder) || is_free && !folder.is_file() && !first_run.exists(),
            "{} is not empty; choose another --out",
            folder.display()
        );
        let lock = FolderLock::take(folder)?;
        if super::Sweep::is_in(folder) {
            let mut earlier = Manifest::read(folder)?;
            if let Some(lost) = lost(registry, folder, &earlier, &manifest, &mut fresh)? {
                return Err(Error::input(format!(
                    "the sweep in {0} has {lost}; continue it with `rlg sweep {0}`, or choose another --out",
                    folder.display()
                )));
            }
            extend_distinct(&mut earlier.origins, manifest.origins);
            let Manifest { origins, trials, hashes, inputs, .. } = earlier;
            manifest = Manifest { origins, trials, hashes, inputs, ..manifest };
        }
        for trial in fresh {
            let home = trial_folder(folder, manifest.trials.len() + 1);
            std::fs::create_dir_all(&home).map_err(|error| Error::writing(&home, error))?;
            write_table(&settings_file(folder, manifest.trials.len() + 1), trial.settings.clone())?;
            manifest.add(trial);
        }
        Manifest::FORMAT.write(&folder.join(Manifest::FILE), &manifest)?;
        Ok((manifest, lock))
    }
}

/// Something of the earlier sweep that the later one lacks. The trials that both have are taken out
/// of `fresh`.
fn lost(
    registry: &Registry,
    folder: &Path,
    earlier: &Manifest,
    later: &Manifest,
    fresh: &mut Vec<Checked>,
) -> Result<Option<String>> {
    if earlier.baseline != later.baseline || earlier.baseline && earlier.policy != later.policy {
        return Ok(Some("another policy".to_owned()));
    } else if earlier.keys != later.keys {
        return Ok(Some(format!("other varied settings ({})", earlier.keys.join(", "))));
    } else if earlier.episodes != later.episodes {
        return Ok(Some(format!(
            "{} validation episodes, not {}",
            earlier.episodes, later.episodes
        )));
    } else if let Some(seed) = earlier.seeds.iter().find(|seed| !later.seeds.contains(seed)) {
        return Ok(Some(format!("seed {seed} too")));
    }
    for (number, trial) in (1..).zip(&earlier.trials) {
        let stored = RunConfig::read(&settings_file(folder, number))?;
        let stored = Identity::of_config(registry, &stored);
        let has_settings = |new: &Checked| {
            let changed = stored.changed_settings(&new.identity);
            let counts = |key: &String| {
                !earlier.baseline || key.starts_with("env.") || key.starts_with("reward.")
            };
            !changed.keys().any(counts)
        };
        let namesake = fresh.iter().position(|new| new.trial.values == trial.values);
        let is_same = |new: &Checked| {
            has_settings(new) && earlier.changed_input(number, &new.identity).is_none()
        };
        match namesake.or_else(|| fresh.iter().position(is_same)).map(|at| fresh.remove(at)) {
            Some(new) if has_settings(&new) => earlier.check_inputs(number, &new.identity)?,
            Some(_) => return Ok(Some("other settings besides those that vary".to_owned())),
            None => {
                return Ok(Some(format!(
                    "a trial with {} too",
                    assignments(&earlier.keys, &trial.values)
                )));
            }
        }
    }
    Ok(None)
}

impl Checked {
    fn new(
        registry: &Registry,
        request: &Request,
        keys: &[String],
        values: &[String],
        search: &Search,
    ) -> Result<Self> {
        let set = |request: Request, (key, value)| request.set(&format!("{key}={value}"));
        let request = keys.iter().zip(values).try_fold(request.clone(), set)?;
        let trial = |steps| Trial { values: values.to_vec(), steps, hashes: None };
        if let Some(baseline) = &search.baseline {
            if let Some(key) =
                keys.iter().find(|key| !key.starts_with("env.") && !key.starts_with("reward"))
            {
                return Err(Error::input(format!("`{key}` changes nothing for a baseline")));
            }
            let task = request.blueprint(registry)?;
            Player::baseline(&task, baseline)?;
            let (config, spec) = (task.config(), task.spec());
            let limit = request.given("max_episode_ticks");
            return Ok(Self {
                trial: trial(0),
                settings: json!({ "version": 1, "max_episode_ticks": limit, "env": config.env, "obs": config.obs, "reward": config.reward }),
                identity: Identity::of_task(registry, &task)?,
                metrics: spec.metrics.clone(),
                episodes: spec.env.episodes(Split::Validation),
            });
        }
        let plan = request.plan(registry)?;
        let (config, task) = (plan.config(), plan.blueprint().spec());
        let steps = config.steps.0;
        let steps =
            steps.ok_or_else(|| Error::input("a trial must end, so `steps` cannot be endless"))?;
        plan.with_seed(config.seed.saturating_add(search.seeds - 1))?.check()?;
        plan.learns_within(steps)?;
        Ok(Self {
            trial: trial(steps),
            settings: config.to_table(),
            identity: plan.identity()?.clone(),
            metrics: task.metrics.clone(),
            episodes: config.validation_episodes.unwrap_or(task.env.episodes(Split::Validation)),
        })
    }
}

/// Leaves out repeats, and combinations that cannot run although each of their values can. A value
/// that never works is a mistake, and is refused.
fn workable(
    keys: &[String],
    points: &[Vec<String>],
    outcomes: Vec<Result<Checked>>,
) -> Result<Vec<Checked>> {
    let sound = points.iter().zip(&outcomes).filter(|(_, outcome)| outcome.is_ok());
    let working: HashSet<_> = sound.flat_map(|(values, _)| values.iter().enumerate()).collect();
    let (mut kept, mut seen) = (Vec::new(), HashSet::new());
    for (values, outcome) in points.iter().zip(outcomes) {
        let title = assignments(keys, values);
        match outcome {
            Ok(checked) if seen.insert(checked.identity.sha256()) => kept.push(checked),
            Ok(_) => tracing::warn!("{title} is left out: it is the same as an earlier trial"),
            Err(error) if values.iter().enumerate().all(|value| working.contains(&value)) => {
                tracing::warn!("{title} is left out: {error}");
            }
            Err(error) => return Err(error.context(format!("with {title}"))),
        }
    }
    Ok(kept)
}
