//! Which scenario an episode plays, and which part of it.

use std::collections::HashSet;

use rand::seq::IndexedRandom;
use rlgrid_core::random::{RngExt, derive_seed};
use rlgrid_core::{Episode, Error, FilePath, Result, Split};

use crate::library::{Library, Record};
use crate::scenario::Scenario;
use crate::system::System;

/// The libraries that the settings name. A split without one draws fresh scenarios.
pub(crate) struct Sources {
    train: Option<Library>,
    validation: Option<Library>,
    test: Option<Library>,
    pub warnings: Vec<String>,
}

/// An episode, ready to start.
pub(crate) struct Plan {
    pub scenario: Scenario,
    /// Its position in the split's library.
    pub record: Option<usize>,
    pub noise_seed: u64,
    /// Its first second, and the one after its last.
    pub window: [u32; 2],
}

/// The seed of the noise with which a scenario is screened and evaluated.
pub(crate) fn own_noise(scenario: &Scenario) -> u64 {
    derive_seed(scenario.seed, "noise", 0)
}

impl Sources {
    pub fn open(system: &System) -> Result<Self> {
        let mut warnings = Vec::new();
        let mut open = |key: &str, file: &Option<FilePath>| {
            let Some(file) = file else { return Ok(None) };
            let library = Library::read(file).map_err(|e| e.context(format!("`env.{key}`")))?;
            let place = format!("`env.{key}`: {}", file.display());
            let doubt = library.check(system).map_err(|error: Error| error.context(&place))?;
            warnings.extend(doubt.map(|doubt| format!("{place}: {doubt}")));
            Result::Ok(Some(library))
        };
        let settings = &system.settings;
        let train = open("library", &settings.library)?;
        let validation = open("validation_library", &settings.validation_library)?;
        let test = open("test_library", &settings.test_library)?;
        let mut sources = Self { train, validation, test, warnings };
        for (a, b) in [
            (Split::Train, Split::Validation),
            (Split::Train, Split::Test),
            (Split::Validation, Split::Test),
        ] {
            let seeds: HashSet<u64> = sources.records(a).iter().map(Record::seed).collect();
            let shared = sources.records(b).iter().filter(|r| seeds.contains(&r.seed())).count();
            if shared > 0 {
                sources.warnings.push(format!(
                    "the {a} and {b} libraries overlap in {shared} of the {b} library's {} \
                     scenarios; build one with another `--seed-start`",
                    sources.records(b).len()
                ));
            }
        }
        if !settings.scenarios.random && sources.train.is_none() && sources.test.is_none() {
            sources.warnings.push(
                "with `env.scenarios.random = false`, training and tests play the same scenario, \
                 and differ only in noise"
                    .to_owned(),
            );
        }
        Ok(sources)
    }

    /// The scenarios of a split's library; none if it has no library.
    pub fn records(&self, split: Split) -> &[Record] {
        let library = match split {
            Split::Train => &self.train,
            Split::Validation => &self.validation,
            Split::Test => &self.test,
        };
        library.as_ref().map_or(&[], Library::records)
    }

    pub fn plan(&self, system: &System, episode: &Episode) -> Plan {
        let (settings, records) = (&system.settings, self.records(episode.split));
        let (stream, training) = (&mut episode.stream("plan"), episode.split == Split::Train);
        let record = (!records.is_empty()).then(|| {
            let count = records.len() as u64;
            (if training { stream.random_range(0..count) } else { episode.index % count }) as usize
        });
        let mut scenario = match record {
            Some(at) => records[at].scenario.clone(),
            None => Scenario::draw(system, &settings.scenarios, episode.seed),
        };
        let mut window = [0, settings.episode_seconds];
        if !training {
            return Plan { noise_seed: own_noise(&scenario), scenario, record, window };
        }

        if let Some(at) = record.filter(|_| settings.training.truncate) {
            window = records[at].window();
        }
        let ticks = settings.training.steps.saturating_add(1);
        if settings.training.steps > 0 && ticks < window[1] - window[0] {
            let start = stream.random_range(window[0]..=window[1] - ticks);
            window = [start, start + ticks];
        }
        if stream.random_bool(settings.training.scrambled_starts) {
            for batch in &mut scenario.initial_batches {
                *batch = settings.batch_levels.choose(stream).copied().unwrap_or(*batch);
            }
        }
        Plan { scenario, record, noise_seed: stream.random(), window }
    }
}
