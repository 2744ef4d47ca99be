//! The days that a feeder's shapes hold, and which split plays each.

use std::collections::HashSet;

use rlgrid_core::random::{RngExt, derive_seed};
use rlgrid_core::{Episode, Portion, Result, Split, require};
use rlgrid_feeder::LoadShape;

use crate::settings::{Profiles, VoltVarSettings};

const MAX_DAYS: u32 = 4_000;
/// The splits take days in turn, so that each meets every season. Five has no factor in common with
/// the days of a week, and a day keeps its split when more are added after it.
const TURNS: [Split; 5] =
    [Split::Test, Split::Train, Split::Validation, Split::Train, Split::Train];
const SPLITS: [Split; 3] = [Split::Train, Split::Validation, Split::Test];

#[derive(Clone, Copy)]
struct Day {
    /// From 0.
    index: u32,
    /// Of its values. It knows the day again in a copy, or at another place in the shapes.
    fingerprint: u64,
}

pub(crate) struct Calendar {
    /// No two are alike.
    days: Vec<Day>,
    /// Whether a day is the whole of a scenario, with nothing random about it.
    is_exact: bool,
    is_pinned: bool,
}

impl Calendar {
    pub fn new(shapes: &[LoadShape], settings: &VoltVarSettings) -> Result<Self> {
        let whole_days = |shape: &LoadShape| (shape.period_hours() / 24.0 + 1e-6) as u32;
        // Beside longer data, a typical day or week is a pattern that repeats. Data must not repeat,
        // so the days end where the shortest data does.
        let longest = shapes.iter().map(whole_days).max().unwrap_or(0);
        let least = [8, 2].into_iter().find(|&days| longest >= days).unwrap_or(0);
        let data: Vec<_> = shapes.iter().filter(|shape| whole_days(shape) >= least).collect();
        let count = data.iter().map(|shape| whole_days(shape)).min().unwrap_or(0).max(1);
        require!(
            count <= MAX_DAYS,
            "`env.feeder`: its shapes last {count} days; the limit is {MAX_DAYS}"
        );
        require!(
            settings.day.is_none_or(|day| day <= count),
            "`env.day` must be at most {count}, the number of days in the feeder's shapes"
        );

        let day = |index: u32| {
            let hours = 24.0 * f64::from(index)..24.0 * f64::from(index + 1);
            let values = data.iter().flat_map(|shape| shape.points(hours.clone())).flatten();
            let fingerprint = values.fold(0, |sum, value| derive_seed(sum, "", value.to_bits()));
            Day { index, fingerprint }
        };
        let indices = settings.day.map_or(0..count, |day| day - 1..day);
        let mut seen = HashSet::new();
        Ok(Self {
            days: indices.map(day).filter(|day| seen.insert(day.fingerprint)).collect(),
            is_exact: settings.profiles == Profiles::Shapes,
            is_pinned: settings.day.is_some(),
        })
    }

    fn is_split(&self) -> bool {
        self.days.len() >= SPLITS.len()
    }

    fn days_of(&self, split: Split) -> impl Iterator<Item = Day> {
        let turns = self.days.iter().zip(TURNS.into_iter().cycle());
        turns.filter(move |(_, turn)| *turn == split || !self.is_split()).map(|(day, _)| *day)
    }

    /// The index of the day that an episode plays.
    pub fn day(&self, episode: &Episode) -> u32 {
        let count = self.days_of(episode.split).count() as u64;
        let at = match episode.split {
            Split::Train => episode.stream("day").random_range(0..count),
            _ => episode.index % count,
        };
        self.days_of(episode.split).nth(at as usize).map_or(0, |day| day.index)
    }

    /// How many different episodes a split has, unless they are without number.
    pub fn episodes(&self, split: Split) -> Option<u64> {
        self.is_exact.then(|| self.days_of(split).count() as u64)
    }

    /// A day or two that every episode varies at random are a pattern, and no data.
    pub fn portions(&self) -> Vec<Portion> {
        let of_split = |split: Split| {
            let name = |day: Day| format!("the day of load shapes {:016x}", day.fingerprint);
            self.days_of(split).map(move |day| Portion::new(split, name(day)))
        };
        SPLITS.into_iter().flat_map(of_split).filter(|_| self.is_exact || self.is_split()).collect()
    }

    /// Why the splits share their days, if they do.
    pub fn overlap(&self) -> Option<String> {
        let cause = match self.days.len() {
            _ if self.is_split() || !self.is_exact => return None,
            _ if self.is_pinned => "with `env.day`, every episode plays the same day",
            1 => "every day of the shapes in `env.feeder` is the same",
            _ => "the shapes in `env.feeder` hold only two different days",
        };
        Some(format!(
            "{cause}, so training and test cannot have days of their own; give it shapes of three \
             days or more, or draw random days with `env.profiles=varied` or `generated`"
        ))
    }

    pub fn note(&self) -> Option<String> {
        let [train, validation, test] = SPLITS.map(|split| self.days_of(split).count());
        self.is_split().then(|| {
            format!(
                "the shapes hold {} different days: {train} for training, {validation} for \
                 validation and {test} for the test",
                self.days.len()
            )
        })
    }
}
