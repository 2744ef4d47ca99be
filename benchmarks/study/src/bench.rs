//! Trains every algorithm on every env with several seeds, and plays them beside the baselines.

pub(crate) mod manifest;

use std::collections::BTreeMap;
use std::path::Path;

use rlgrid_core::{EnvSpec, Error, Registry, Result, Split, require};
use rlgrid_harness::internal::{FolderLock, RunFolder, hash_text, overlap, refuse_in_sample};
use rlgrid_harness::{Plan, Request};
use serde::Deserialize;

use self::manifest::{Arm, Manifest, runs_in};
use crate::evaluation::{Evaluation, Role};
use crate::files::Format;
use crate::results::extend_distinct;
use crate::schedule::{self, Job};
use crate::text::{count, file_stem};
use crate::{Exam, Failure, Monitor, Results};

const MAX_SEEDS: u64 = 1000;

fn check_seeds(seeds: u64) -> Result<()> {
    require!((1..=MAX_SEEDS).contains(&seeds), "the number of seeds must be from 1 to {MAX_SEEDS}");
    Ok(())
}

/// A checked set of runs.
pub struct Bench<'a> {
    registry: &'a Registry,
    entries: Vec<Entry>,
    seeds: u64,
    exam: Exam,
}

struct Entry {
    arm: Arm,
    plan: Plan,
}

/// `inputs.json`, in which version 1 of a bench kept the hashes of its files, by path.
#[derive(Deserialize)]
struct HashesByPath {
    #[serde(default)]
    sha256: BTreeMap<String, String>,
}

impl<'a> Bench<'a> {
    /// Each request picks an env and an algorithm, or has `[[arms]]` that do. Its runs take `seeds`
    /// consecutive seeds, starting at its own.
    pub fn new(
        registry: &'a Registry,
        requests: &[Request],
        seeds: u64,
        exam: Exam,
    ) -> Result<Self> {
        let mut plans = Vec::new();
        for request in requests {
            let arms = request.arms()?;
            if arms.is_empty() {
                plans.push((None, request.plan(registry)?));
            }
            for (name, request) in arms {
                let plan =
                    request.plan(registry).map_err(|e| e.context(format!("arm `{name}`")))?;
                plans.push((Some(name), plan));
            }
        }
        let mut entries = Vec::new();
        for (name, plan) in &plans {
            let algo = plan.config().algo.name();
            let is_shared =
                plans.iter().any(|other| other.0 == *name && other.1.config().algo.name() != algo);
            let name =
                name.clone().map(|name| if is_shared { format!("{name}, {algo}") } else { name });
            entries.push(Entry {
                arm: Arm { name, settings: plan.config().clone() },
                plan: plan.clone(),
            });
        }
        Self::checked(registry, entries, seeds, exam)
    }

    /// The bench that a folder describes.
    #[doc(hidden)]
    pub fn stored(
        registry: &'a Registry,
        manifest: &Manifest,
        seeds: u64,
        exam: Exam,
    ) -> Result<Self> {
        let entry = |arm: &Arm| {
            let plan =
                Request::new().over(&arm.settings).plan(registry).map_err(
                    |error| match manifest.needs_plugins.join("`, `") {
                        none if none.is_empty() => error,
                        plugins => Error::input(format!(
                            "{error} (the bench needs `{plugins}`, by --plugin or RLG_PLUGIN_PATH)"
                        )),
                    },
                )?;
            Ok(Entry { arm: Arm { name: arm.name.clone(), settings: plan.config().clone() }, plan })
        };
        Self::checked(
            registry,
            manifest.arms.iter().map(entry).collect::<Result<_>>()?,
            seeds,
            exam,
        )
    }

    /// Refuses whatever would otherwise fail only after the training.
    fn checked(registry: &'a Registry, all: Vec<Entry>, seeds: u64, exam: Exam) -> Result<Self> {
        check_seeds(seeds)?;
        let mut entries = Vec::<Entry>::new();
        let is_alone = all.len() == 1;
        for entry in all {
            let Entry { arm, plan } = &entry;
            let steps = arm.settings.steps.0;
            let steps = steps
                .ok_or_else(|| Error::input("a bench must end, so `steps` cannot be endless"))?;
            plan.with_seed(arm.settings.seed.saturating_add(seeds - 1))?.identity()?;
            let repeated = entries.iter().any(|other| other.arm.place() == arm.place());
            require!(!repeated, "{} is asked for twice", arm.title());
            plan.check()
                .map_err(|error| if is_alone { error } else { error.context(arm.title()) })?;
            plan.learns_within(steps).map_err(|error| error.context(arm.title()))?;
            if exam.split == Split::Test
                && !(exam.in_sample || arm.settings.in_sample)
                && let Some(reason) = overlap(&plan.blueprint().spec().env)?
            {
                return Err(refuse_in_sample(&reason).context(arm.title()));
            }
            entries.push(entry);
        }
        require!(!entries.is_empty(), "there is nothing to run");
        exam.check(entries.iter().map(|entry| entry.plan.blueprint()))?;
        Ok(Self { registry, entries, seeds, exam })
    }

    /// The description of each env.
    #[doc(hidden)]
    pub fn envs(&self) -> Vec<&EnvSpec> {
        let mut envs: Vec<&EnvSpec> =
            self.entries.iter().map(|e| &e.plan.blueprint().spec().env).collect();
        envs.dedup_by_key(|env| (env.notes.clone(), env.warnings.clone()));
        envs
    }

    /// A name for its folder that is the same whenever its identities are, so that a rerun resumes,
    /// and differs otherwise.
    #[doc(hidden)]
    pub fn folder_name(&self) -> Result<String> {
        let (mut names, mut identities) = (Vec::new(), String::new());
        extend_distinct(&mut names, self.entries.iter().map(|entry| entry.arm.settings.env.name()));
        extend_distinct(
            &mut names,
            self.entries.iter().map(|entry| entry.arm.settings.algo.name()),
        );
        for Entry { arm, plan } in &self.entries {
            identities += arm.name.as_deref().unwrap_or_default();
            identities += &plan.identity()?.sha256();
        }
        Ok(format!("bench-{}-{:.8}", file_stem(&names.join("-")), hash_text(&identities)))
    }

    /// Trains whatever `folder` lacks, and evaluates. It is `None` if the monitor stopped it.
    pub fn run(&self, folder: &Path, monitor: &dyn Monitor) -> Result<Option<Results>> {
        let _lock = self.claim(folder)?;
        self.run_claimed(folder, monitor)
    }

    /// Keeps others out of `folder`, if this bench may use it.
    #[doc(hidden)]
    pub fn claim(&self, folder: &Path) -> Result<FolderLock> {
        let shown = folder.display();
        require!(!folder.is_file(), "{shown} is a file; a bench needs a folder");
        require!(
            !RunFolder::new(folder).holds_run(),
            "{shown} holds a single run; choose another --out"
        );
        require!(
            !crate::sweep::Sweep::is_in(folder),
            "{shown} holds a sweep; choose another --out"
        );
        let lock = FolderLock::take(folder)?;
        Manifest::read(folder)?;
        self.entries.iter().try_for_each(|entry| entry.check_earlier(self.registry, folder))?;
        Ok(lock)
    }

    /// Like [`run`](Self::run), for a caller that holds the [claim](Self::claim).
    #[doc(hidden)]
    pub fn run_claimed(&self, folder: &Path, monitor: &dyn Monitor) -> Result<Option<Results>> {
        let (arms, mut plugins) = (self.entries.iter().map(|entry| entry.arm.clone()), Vec::new());
        let origins = self.entries.iter().flat_map(|entry| entry.plan.blueprint().origins());
        extend_distinct(&mut plugins, origins.map(|origin| origin.name));
        Manifest::new(arms.collect(), self.seeds, &self.exam, plugins).write(folder)?;

        let (mut jobs, mut roles) = (Vec::new(), Vec::new());
        for Entry { arm, plan } in &self.entries {
            for (seed, folder) in arm.runs(folder, self.seeds) {
                let label = format!("{}, seed {seed}", arm.title());
                jobs.push(Job {
                    label,
                    folder,
                    plan: Box::new(move || plan.with_seed(seed)),
                    afterwards: None,
                });
                roles.push(Role { arm: arm.name.clone(), ..Role::default() });
            }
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

        let mut evaluation = Evaluation::new(self.registry, self.exam.clone());
        for entry in &self.entries {
            evaluation.add_baselines_once(entry.plan.blueprint(), &Role::default(), None)?;
        }
        for ((job, role), error) in jobs.iter().zip(&roles).zip(errors) {
            let added =
                error.map_or_else(|| evaluation.add_run(&(job.plan)()?, &job.folder, role), Err);
            evaluation.failures.extend(added.err().map(|error| Failure::new(&job.label, &error)));
        }
        evaluation.play(monitor)
    }
}

impl Entry {
    /// Refuses to put its runs beside those of another identity.
    fn check_earlier(&self, registry: &Registry, bench: &Path) -> Result<()> {
        let (home, now) = (bench.join(self.arm.place()), self.plan.identity()?);
        let refuse = |why: String| {
            let runs = home.display();
            Err(Error::input(format!("the runs in {runs} {why}; choose another --out, or none")))
        };
        for run in runs_in(&home) {
            let earlier = run.identity(registry)?;
            if let Some((key, [old, new])) = earlier.changed_settings(now).pop_first() {
                return refuse(format!("have `{key}` = {old}, not {new}"));
            }
            let mut changed = earlier.changed_inputs(now).into_iter().next();
            let by_path = home.join("inputs.json");
            if changed.is_none() && by_path.exists() {
                let format = Format { name: "rlg-inputs", version: 1 };
                changed = now.changed_since(&format.read::<HashesByPath>(&by_path)?.sha256);
            }
            if let Some(input) = changed {
                return refuse(format!("were trained before {input} changed"));
            }
        }
        Ok(())
    }
}
