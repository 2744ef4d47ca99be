//! `sweep.json`: the trials of a sweep, fixed before any of them runs.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rlgrid_core::{Better, Error, Metric, Registry, Result, Split, require};
use rlgrid_harness::{Request, RunConfig};
use serde::{Deserialize, Serialize};

use super::space::Space;
use super::{MOST_RUNS, Search};
use crate::config::{self, essence};
use crate::files::{self, Format};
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
    /// The hashes of the files that the trials read, by path.
    pub inputs: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub struct Trial {
    /// One for each key.
    pub values: Vec<String>,
    pub steps: u64,
    /// Of its resolved settings.
    pub sha256: String,
}

/// A combination of values that can run.
struct Checked {
    trial: Trial,
    config: RunConfig,
    metrics: Vec<Metric>,
    episodes: u64,
}

/// A manifest that is not yet in a folder, with each trial's settings.
pub struct Draft(Manifest, Vec<RunConfig>);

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

    /// Refuses to add runs to those that were trained on other data.
    pub fn check_inputs(&self) -> Result<()> {
        let now = config::input_hashes(&self.inputs.keys().cloned().collect());
        match self.inputs.iter().find(|(path, hash)| now.get(*path) != Some(hash)) {
            Some((path, _)) => Err(Error::input(format!(
                "{path} has changed or gone since the sweep began; restore it, or start another sweep"
            ))),
            None => Ok(()),
        }
    }
}

fn check_size(trials: usize, seeds: u64) -> Result<()> {
    require!(
        (1..=MOST_RUNS as u64).contains(&seeds.saturating_mul(trials as u64)),
        "a sweep has from 1 to {MOST_RUNS} runs, not {trials} trials × {seeds} seeds"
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
        check_size(points.len(), search.seeds)?;
        let counted = monitor.counting("checking trials", points.len() as u64);
        let check = |values: &Vec<String>| {
            let checked = Checked::new(registry, request, &keys, values, search.seeds);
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
        let rewards_differ = checked.iter().any(|trial| trial.config.reward != first.config.reward);
        let own = metrics.iter().skip(1).find(|metric| metric.better != Better::Neither);
        let usual = match own {
            Some(own) if rewards_differ && first.config.validation_metric == "return" => &own.name,
            _ => &first.config.validation_metric,
        };
        let mut manifest = Manifest {
            origins: vec![Origin::of_this_process()],
            env: first.config.env.name().to_owned(),
            policy: first.config.algo.name().to_owned(),
            baseline: false,
            keys,
            trials: Vec::new(),
            seeds: (first.config.seed..).take(search.seeds as usize).collect(),
            episodes: search.episodes.unwrap_or(first.episodes),
            metric: search.metric.as_ref().unwrap_or(usual).clone(),
            metrics,
            rewards_differ,
            inputs: config::input_hashes(&checked.iter().map(|c| essence(&c.config)).collect()),
        };
        let configs;
        (manifest.trials, configs) = checked.into_iter().map(|c| (c.trial, c.config)).unzip();
        manifest.check()?;
        Ok(Self(manifest, configs))
    }

    /// The same whenever the trials and their input files are, so that a rerun resumes.
    pub fn folder_name(&self) -> String {
        let Manifest { env, trials, seeds, episodes, inputs, .. } = &self.0;
        let identity = serde_json::json!([trials, seeds[0], episodes, inputs]).to_string();
        format!("sweep-{}-{:.8}", file_stem(env), config::sha256(&identity))
    }

    /// If the folder holds a sweep, this one may only add trials and seeds to it.
    pub fn save(self, folder: &Path) -> Result<Manifest> {
        let Self(mut manifest, configs) = self;
        let mut fresh: Vec<_> = manifest.trials.drain(..).zip(configs).collect();
        if folder.join(Manifest::FILE).exists() {
            let mut earlier = Manifest::read(folder)?;
            earlier.check_inputs()?;
            if let Some(lost) = lost(&earlier, &manifest, fresh.iter().map(|new| &new.0)) {
                return Err(Error::input(format!(
                    "the sweep in {0} has {lost}; continue it with `rlg sweep {0}`, or choose another --out",
                    folder.display()
                )));
            }
            let known: HashSet<_> = earlier.trials.iter().map(|trial| &trial.sha256).collect();
            fresh.retain(|(trial, _)| !known.contains(&trial.sha256));
            extend_distinct(&mut earlier.origins, manifest.origins);
            (manifest.origins, manifest.trials) = (earlier.origins, earlier.trials);
        } else {
            let ours = |name: String| name.starts_with("trial-") || name.starts_with("sweep.json");
            let mut entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
            require!(
                !folder.is_file()
                    && entries.all(|entry| ours(entry.file_name().to_string_lossy().into()))
                    && !trial_folder(folder, 1)
                        .join(format!("seed-{}", manifest.seeds[0]))
                        .exists(),
                "{} is not empty; choose another --out",
                folder.display()
            );
        }
        for (trial, config) in fresh {
            manifest.trials.push(trial);
            files::write(&settings_file(folder, manifest.trials.len()), config.to_toml()?)?;
        }
        let text = format!("{:#}\n", Manifest::FORMAT.encode(&manifest));
        files::write(&folder.join(Manifest::FILE), text)?;
        Ok(manifest)
    }
}

/// Something of the earlier sweep that the later one, with these trials, lacks.
fn lost<'a>(
    earlier: &Manifest,
    later: &Manifest,
    trials: impl Iterator<Item = &'a Trial>,
) -> Option<String> {
    let kept: HashMap<_, _> = trials.map(|trial| (&trial.sha256, &trial.values)).collect();
    if earlier.keys != later.keys {
        Some(format!("other varied settings ({})", earlier.keys.join(", ")))
    } else if earlier.episodes != later.episodes {
        Some(format!("{} validation episodes, not {}", earlier.episodes, later.episodes))
    } else if let Some(seed) = earlier.seeds.iter().find(|seed| !later.seeds.contains(seed)) {
        Some(format!("seed {seed} too"))
    } else {
        let trial = earlier.trials.iter().find(|trial| !kept.contains_key(&trial.sha256))?;
        let values = assignments(&earlier.keys, &trial.values);
        Some(match kept.values().any(|kept| **kept == trial.values) {
            true => "other settings besides those that vary".to_owned(),
            false => format!("a trial with {values} too"),
        })
    }
}

impl Checked {
    fn new(
        registry: &Registry,
        request: &Request,
        keys: &[String],
        values: &[String],
        seeds: u64,
    ) -> Result<Self> {
        let set = |request: Request, (key, value)| request.set(&format!("{key}={value}"));
        let plan = keys.iter().zip(values).try_fold(request.clone(), set)?.plan(registry)?;
        let (config, task) = (plan.config().clone(), plan.blueprint().spec());
        let steps = config.steps.0;
        let steps =
            steps.ok_or_else(|| Error::input("a trial must end, so `steps` cannot be endless"))?;
        plan.with_seed(config.seed.saturating_add(seeds - 1))?.check()?;
        let sha256 =
            config::sha256(&serde_json::json!(config::flatten(&essence(&config))).to_string());
        Ok(Self {
            trial: Trial { values: values.to_vec(), steps, sha256 },
            episodes: config.validation_episodes.unwrap_or(task.env.episodes(Split::Validation)),
            metrics: task.metrics.clone(),
            config,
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
            Ok(checked) if seen.insert(checked.trial.sha256.clone()) => kept.push(checked),
            Ok(_) => tracing::warn!("{title} is left out: it is the same as an earlier trial"),
            Err(error) if values.iter().enumerate().all(|value| working.contains(&value)) => {
                tracing::warn!("{title} is left out: {error}");
            }
            Err(error) => return Err(error.context(format!("with {title}"))),
        }
    }
    Ok(kept)
}
