//! Trains every algorithm on every env with several seeds, and plays them beside the baselines.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rlgrid_core::{EnvSpec, Error, Registry, Result, require};
use rlgrid_harness::internal::RunFolder;
use rlgrid_harness::{Plan, Request};
use serde::{Deserialize, Serialize};

use crate::config::{self, essence};
use crate::files::{self, Format};
use crate::lineup::Lineup;
use crate::results::extend_distinct;
use crate::schedule::{self, Job};
use crate::text::{count, file_stem};
use crate::{Exam, Failure, Monitor, Results};

pub(crate) const MOST_SEEDS: u64 = 1000;

/// A checked set of runs.
pub struct Bench<'a> {
    registry: &'a Registry,
    entries: Vec<Entry>,
    /// The algorithms that cannot learn on an env.
    misfits: Vec<Failure>,
    seeds: u64,
    exam: Exam,
}

/// One algorithm on one env.
struct Entry {
    plan: Plan,
    inputs: Inputs,
}

/// The hashes of the files that some runs read, by path.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Inputs {
    sha256: BTreeMap<String, String>,
}

impl Inputs {
    const FILE: &str = "inputs.json";
    const FORMAT: Format = Format { name: "rlg-inputs", version: 1 };
}

impl<'a> Bench<'a> {
    /// Each request picks an env and an algorithm. Its runs take `seeds` consecutive seeds, starting
    /// at its own.
    pub fn new(
        registry: &'a Registry,
        requests: &[Request],
        seeds: u64,
        exam: Exam,
    ) -> Result<Self> {
        require!(
            (1..=MOST_SEEDS).contains(&seeds),
            "the number of seeds must be from 1 to {MOST_SEEDS}"
        );
        let (mut entries, mut misfits) = (Vec::<Entry>::new(), Vec::new());
        for request in requests {
            let plan = request.plan(registry)?;
            require!(
                plan.config().steps.0.is_some(),
                "a bench must end, so `steps` cannot be endless"
            );
            plan.with_seed(plan.config().seed.saturating_add(seeds - 1))?;
            let inputs = Inputs { sha256: config::input_hashes(&essence(plan.config())) };
            let entry = Entry { plan, inputs };
            let repeated = entries.iter().any(|other| other.place() == entry.place());
            require!(!repeated, "{} is asked for twice", entry.title());
            match entry.plan.check() {
                Ok(()) => entries.push(entry),
                Err(error) => misfits.push((entry.title(), error)),
            }
        }
        if entries.is_empty() {
            return Err(misfits
                .into_iter()
                .next()
                .map_or(Error::input("there is nothing to run"), |m| m.1));
        }
        exam.check(entries.iter().map(|entry| entry.plan.blueprint()))?;
        misfits.iter().for_each(|(run, error)| tracing::warn!("{run} cannot run: {error}"));
        let misfits = misfits.into_iter().map(|(run, error)| Failure::new(run, &error)).collect();
        Ok(Self { registry, entries, misfits, seeds, exam })
    }

    /// The description of each env.
    #[doc(hidden)]
    pub fn envs(&self) -> impl Iterator<Item = &EnvSpec> {
        self.firsts().map(|plan| &plan.blueprint().spec().env)
    }

    /// The first plan of each env, on whose task the baselines play.
    fn firsts(&self) -> impl Iterator<Item = &Plan> {
        let plans = || self.entries.iter().map(|entry| &entry.plan);
        let same_env = |a: &Plan, b: &Plan| a.config().env.name() == b.config().env.name();
        let firsts = plans()
            .enumerate()
            .filter(move |(at, plan)| !plans().take(*at).any(|p| same_env(p, plan)));
        firsts.map(|(_, plan)| plan)
    }

    /// A name for its folder that is the same whenever the settings and input files are, so that a
    /// rerun resumes, and differs otherwise.
    #[doc(hidden)]
    pub fn folder_name(&self) -> String {
        let (mut names, mut identity) = (Vec::new(), String::new());
        extend_distinct(
            &mut names,
            self.entries.iter().map(|entry| entry.plan.config().env.name()),
        );
        extend_distinct(
            &mut names,
            self.entries.iter().map(|entry| entry.plan.config().algo.name()),
        );
        for Entry { plan, inputs } in &self.entries {
            identity +=
                &serde_json::json!([config::flatten(&essence(plan.config())), inputs]).to_string();
        }
        format!("bench-{}-{:.8}", file_stem(&names.join("-")), config::sha256(&identity))
    }

    /// Trains whatever `folder` lacks, and evaluates. It is `None` if the monitor stopped it.
    pub fn run(&self, folder: &Path, monitor: &dyn Monitor) -> Result<Option<Results>> {
        require!(!folder.is_file(), "{} is a file; a bench needs a folder", folder.display());
        require!(
            !RunFolder::new(folder).holds_run(),
            "{} holds a single run; choose another --out",
            folder.display()
        );
        self.entries.iter().try_for_each(|entry| entry.check_earlier(self.registry, folder))?;
        let mut jobs = Vec::new();
        for entry in &self.entries {
            let home = folder.join(entry.place());
            files::write(
                &home.join(Inputs::FILE),
                format!("{:#}\n", Inputs::FORMAT.encode(&entry.inputs)),
            )?;
            jobs.extend((entry.plan.config().seed..).take(self.seeds as usize).map(|seed| Job {
                label: format!("{}, seed {seed}", entry.title()),
                folder: RunFolder::new(home.join(format!("seed-{seed}"))),
                plan: Box::new(move || entry.plan.with_seed(seed)),
                afterwards: None,
            }));
        }
        let runs = count(jobs.len(), "run");
        match jobs.iter().filter(|job| schedule::is_finished(&job.folder)).count() {
            0 => tracing::info!("training {runs} in {}", folder.display()),
            done => tracing::info!("{done} of {runs} in {} are already trained", folder.display()),
        }
        let errors = schedule::train(&jobs, monitor);
        if monitor.stopped() {
            return Ok(None);
        }

        let mut lineup = Lineup::new(self.registry, self.exam.clone());
        lineup.failures.clone_from(&self.misfits);
        self.firsts().try_for_each(|plan| lineup.add_baselines(plan.blueprint()))?;
        for (job, error) in jobs.iter().zip(errors) {
            let added =
                error.map_or_else(|| lineup.add_run(&(job.plan)()?, &job.folder, None), Err);
            lineup.failures.extend(added.err().map(|error| Failure::new(&job.label, &error)));
        }
        lineup.play(monitor)
    }
}

impl Entry {
    fn title(&self) -> String {
        format!("{} on {}", self.plan.config().algo.name(), self.plan.config().env.name())
    }

    fn place(&self) -> PathBuf {
        let config = self.plan.config();
        [config.env.name(), config.algo.name()].map(file_stem).iter().collect()
    }

    /// Refuses to put its runs beside those of other settings or other data.
    fn check_earlier(&self, registry: &Registry, bench: &Path) -> Result<()> {
        let home = bench.join(self.place());
        let runs = std::fs::read_dir(&home).into_iter().flatten().flatten();
        let runs: Vec<_> =
            runs.map(|run| RunFolder::new(run.path())).filter(RunFolder::holds_run).collect();
        let refuse = |why: String| {
            Err(Error::input(format!(
                "the runs in {} {why}; choose another --out, or none",
                home.display()
            )))
        };
        let wanted = essence(self.plan.config());
        for run in &runs {
            let mut stored = run.config()?;
            if !config::differences(&essence(&stored), &wanted).is_empty() {
                // A later version may have added settings, which the stored run then takes as defaults.
                let renewed = Request::new().over(&stored).plan(registry);
                stored = renewed.map_or(stored, |plan| plan.config().clone());
            }
            if let Some((key, [old, new])) =
                config::differences(&essence(&stored), &wanted).pop_first()
            {
                return refuse(format!("have `{key}` = {old}, not {new}"));
            }
        }
        if !runs.is_empty() && home.join(Inputs::FILE).exists() {
            let earlier: Inputs = Inputs::FORMAT.read(&home.join(Inputs::FILE))?;
            let changed =
                |entry: &(&String, &String)| self.inputs.sha256.get(entry.0) != Some(entry.1);
            if let Some((path, _)) = earlier.sha256.iter().find(changed) {
                return refuse(format!("were trained before {path} changed"));
            }
        }
        Ok(())
    }
}
