//! Which scenario an episode plays, and which part of it.

use std::collections::HashSet;
use std::sync::Arc;

use rand::seq::IndexedRandom;
use rlgrid_core::random::{RngExt, derive_seed};
use rlgrid_core::{Episode, FilePath, Portion, Result, Split};

use crate::library::{Library, Record};
use crate::scenario::Scenario;
use crate::system::System;
use crate::timeline::Timeline;

/// The libraries that the settings name. A split without one draws fresh scenarios.
pub(crate) struct Sources {
    train: Option<Library>,
    validation: Option<Library>,
    test: Option<Library>,
}

/// An episode, ready to start.
pub(crate) struct Plan {
    pub scenario: Scenario,
    /// Its position in the split's library.
    pub record: Option<usize>,
    pub noise_seed: u64,
    /// Its first second, and the one after its last.
    pub window: [u32; 2],
    /// How many times its totals count, for the longer episode that it stands for.
    pub repeats: Option<f64>,
}

/// The seed of the noise with which a scenario is screened and evaluated.
pub(crate) fn own_noise(scenario: &Scenario) -> u64 {
    derive_seed(scenario.seed, "noise", 0)
}

/// The setting that names a split's library.
fn setting_of(split: Split) -> &'static str {
    match split {
        Split::Train => "`env.library`",
        Split::Validation => "`env.validation_library`",
        Split::Test => "`env.test_library`",
    }
}

impl Sources {
    pub fn open(system: &Arc<System>) -> Result<Self> {
        let open = |split: Split, file: &Option<FilePath>| {
            let Some(file) = file else { return Ok(None) };
            let key = setting_of(split);
            let library = Library::read(file).map_err(|error| error.context(key))?;
            library.check(system).map_err(|e| e.context(format!("{key}: {}", file.display())))?;
            Result::Ok(Some(library))
        };
        let settings = &system.settings;
        Ok(Self {
            train: open(Split::Train, &settings.library)?,
            validation: open(Split::Validation, &settings.validation_library)?,
            test: open(Split::Test, &settings.test_library)?,
        })
    }

    /// The libraries' scenarios, and the stretches of the measured profiles.
    pub fn portions(&self, system: &System) -> Vec<Portion> {
        let scenarios =
            [Split::Train, Split::Validation, Split::Test].into_iter().flat_map(|split| {
                let records = self.records(split).iter();
                records
                    .map(move |record| Portion::new(split, format!("scenario {}", record.seed())))
            });
        scenarios.chain(system.timeline.iter().flat_map(Timeline::portions)).collect()
    }

    /// Why the test shares scenarios or measured hours with training or validation, if it does.
    pub fn overlap(&self, system: &System) -> Option<String> {
        let (timeline, tested) = (system.timeline.as_ref(), self.records(Split::Test));
        let plays = |library: Split, stretches: Split| {
            let mut starts = self.records(library).iter().map(|r| r.scenario.profile_start);
            timeline.is_some_and(|timeline| starts.any(|start| timeline.touches(start, stretches)))
        };
        let is_fixed = !system.settings.scenarios.random && !timeline.is_some_and(Timeline::varies);
        let with = |split: Split| {
            let (key, seen) = (setting_of(split), self.records(split));
            let seeds: HashSet<u64> = seen.iter().map(Record::seed).collect();
            let shared = tested.iter().filter(|record| seeds.contains(&record.seed())).count();
            if shared > 0 {
                Some(format!(
                    "{key} and `env.test_library` overlap in {shared} of the test's {} scenarios; \
                     build one with another `--seed-start`",
                    tested.len()
                ))
            } else if plays(Split::Test, split) {
                Some(format!(
                    "`env.test_library` plays {split} stretches of the profiles; build it with \
                     `--split test`"
                ))
            } else if plays(split, Split::Test) {
                Some(format!(
                    "{key} plays test stretches of the profiles; build it with `--split {split}`"
                ))
            } else {
                (is_fixed && seen.is_empty() && tested.is_empty()).then(|| {
                    format!(
                        "with `env.scenarios.random = false`, {split} and test episodes play the \
                         same scenario, and differ only in noise"
                    )
                })
            }
        };
        let libraries = || with(Split::Train).or_else(|| with(Split::Validation));
        timeline.and_then(Timeline::overlap).or_else(libraries)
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
            None => Scenario::draw(system, &settings.scenarios, episode.split, episode.seed),
        };
        let mut window = [0, settings.episode_seconds];
        if !training {
            return Plan {
                noise_seed: own_noise(&scenario),
                scenario,
                record,
                window,
                repeats: None,
            };
        }

        if let Some(at) = record.filter(|_| settings.training.truncate) {
            window = records[at].window();
        }
        let (mut repeats, ticks) = (None, settings.training.steps.saturating_add(1));
        if settings.training.steps > 0 && ticks < window[1] - window[0] {
            let start = stream.random_range(window[0]..=window[1] - ticks);
            let pieces = f64::from(window[1] - window[0]) / f64::from(ticks);
            repeats = settings.training.whole_totals.then_some(pieces);
            window = [start, start + ticks];
        }
        if stream.random_bool(settings.training.scrambled_starts) {
            for batch in &mut scenario.initial_batches {
                *batch = settings.batch_levels.choose(stream).copied().unwrap_or(*batch);
            }
            scenario.initial_charges = system.batteries.iter().map(|_| stream.random()).collect();
        }
        Plan { scenario, record, noise_seed: stream.random(), window, repeats }
    }
}
