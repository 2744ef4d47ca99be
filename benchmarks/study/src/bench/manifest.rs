//! `bench.resolved.toml`: all that a bench's folder needs to be run again.

use std::path::{Path, PathBuf};

use rlgrid_core::{Error, Result, Split, require, settings};
use rlgrid_harness::RunConfig;
use rlgrid_harness::internal::{RunFolder, hash_text, read_table, write_table};
use serde::{Deserialize, Serialize};

use crate::text::file_stem;
use crate::{Exam, Results};

const FILE: &str = "bench.resolved.toml";
const FORMAT: &str = "rlg-bench";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[doc(hidden)]
pub struct Manifest {
    format: String,
    version: u64,
    pub seeds: u64,
    split: Split,
    episodes: Option<u64>,
    baselines: Option<Vec<String>>,
    lookahead: Option<usize>,
    #[serde(default)]
    in_sample: bool,
    /// By name. A folder never says which library to load.
    #[serde(default)]
    pub needs_plugins: Vec<String>,
    pub arms: Vec<Arm>,
}

/// One algorithm with one configuration on one env.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arm {
    /// `None` in a bench without named arms.
    pub name: Option<String>,
    pub settings: RunConfig,
}

impl Arm {
    pub fn title(&self) -> String {
        let name = self.name.as_deref().unwrap_or(self.settings.algo.name());
        format!("{name} on {}", self.settings.env.name())
    }

    /// The folder of its runs, within the bench's.
    pub fn place(&self) -> PathBuf {
        let own = match &self.name {
            // Names that differ only in what a file's name cannot hold still get a folder each.
            Some(name) if file_stem(name) != name.to_lowercase() => {
                format!("{}-{:.6}", file_stem(name), hash_text(name))
            }
            name => file_stem(name.as_deref().unwrap_or(self.settings.algo.name())),
        };
        [file_stem(self.settings.env.name()), own].iter().collect()
    }

    /// Each of its seeds, with its run.
    pub fn runs(&self, bench: &Path, seeds: u64) -> impl Iterator<Item = (u64, RunFolder)> + use<> {
        let home = bench.join(self.place());
        let run = move |seed| (seed, RunFolder::new(home.join(format!("seed-{seed}"))));
        (self.settings.seed..).take(seeds as usize).map(run)
    }
}

#[doc(hidden)]
impl Manifest {
    pub fn new(arms: Vec<Arm>, seeds: u64, exam: &Exam, needs_plugins: Vec<String>) -> Self {
        let Exam { split, episodes, baselines, lookahead, in_sample, .. } = exam.clone();
        let format = FORMAT.to_owned();
        Self {
            format,
            version: 1,
            seeds,
            split,
            episodes,
            baselines,
            lookahead,
            in_sample,
            needs_plugins,
            arms,
        }
    }

    pub fn exam(&self) -> Exam {
        let &Self { split, episodes, lookahead, in_sample, .. } = self;
        Exam {
            split,
            episodes,
            baselines: self.baselines.clone(),
            lookahead,
            in_sample,
            plots: true,
        }
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        write_table(&folder.join(FILE), serde_json::json!(self))
    }

    /// The bench in a folder, or `None` if it holds none.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(FILE);
        if !path.is_file() {
            return Self::of_runs(folder);
        }
        let in_file = |error: Error| error.context(path.display());
        let manifest: Self = settings::parse("", &read_table(&path)?).map_err(in_file)?;
        require!(manifest.format == FORMAT, "{} is not an {FORMAT} file", path.display());
        super::check_seeds(manifest.seeds).map_err(in_file)?;
        Ok(Some(manifest))
    }

    /// Version 1 of a bench had no such file, but its runs and its results tell the same.
    fn of_runs(folder: &Path) -> Result<Option<Self>> {
        let (mut arms, mut seeds) = (Vec::new(), 0);
        for home in subfolders(folder).iter().flat_map(|env| subfolders(env)) {
            let runs = runs_in(&home);
            let configs = runs.iter().map(RunFolder::config).collect::<Result<Vec<_>>>()?;
            let first = configs.into_iter().min_by_key(|config| config.seed);
            let arm = first.map(|settings| Arm { name: None, settings });
            if let Some(arm) = arm.filter(|arm| folder.join(arm.place()) == home) {
                seeds = seeds.max(runs.len() as u64);
                arms.push(arm);
            }
        }
        let mut exam = Exam::default();
        if let Ok(Results { candidates, .. }) = Results::read(&folder.join(Results::FILE))
            && let Some((_, split, episodes, _)) =
                candidates.first().map(|first| first.episode_set())
        {
            let is_uniform =
                candidates.iter().all(|candidate| candidate.episode_set().2 == episodes);
            (exam.split, exam.episodes) = (split, is_uniform.then_some(episodes as u64));
        }
        Ok((!arms.is_empty()).then(|| Self::new(arms, seeds, &exam, Vec::new())))
    }
}

fn subfolders(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut folders: Vec<_> =
        entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect();
    folders.sort();
    folders
}

pub fn runs_in(folder: &Path) -> Vec<RunFolder> {
    subfolders(folder).into_iter().map(RunFolder::new).filter(RunFolder::holds_run).collect()
}
