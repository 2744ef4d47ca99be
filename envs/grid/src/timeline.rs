//! The time that long measured profiles share, and which parts of it each split plays.

use std::ops::Range;

use rand::seq::IndexedRandom;
use rlgrid_core::random::{RngExt, Stream};
use rlgrid_core::{Error, Portion, Result, Split, require};

use crate::profile::Measured;
use crate::settings::GridSettings;

/// The splits take stretches in turn, so that each meets every season. Five has no factor in common
/// with the hours of a day or the days of a week, so each meets all of those too.
const TURNS: [Split; 5] =
    [Split::Train, Split::Test, Split::Validation, Split::Train, Split::Train];
/// Longer data gets longer stretches, so that few test episodes lie next to training ones.
const MAX_STRETCHES: u32 = 120;

/// Its seconds count from the first that all long profiles cover.
pub(crate) struct Timeline {
    /// The file of the first long profile, without its folder.
    name: String,
    /// Its second 0, on the profiles' clock.
    origin: i64,
    seconds: u32,
    episode_seconds: u32,
    /// The start of every episode, if the settings give one.
    fixed_start: Option<u32>,
    /// Empty if it is too short to give each split an episode.
    stretches: Vec<(Split, Range<u32>)>,
}

impl Timeline {
    /// Gives the long profiles one origin, so that the sun and the load are those of the same hour.
    pub fn align<'a>(
        profiles: impl Iterator<Item = &'a mut Measured>,
        settings: &GridSettings,
    ) -> Result<Option<Self>> {
        let (episode_seconds, fixed_start) = (settings.episode_seconds, settings.profile_start);
        let mut long: Vec<_> = profiles.filter(|profile| profile.is_long).collect();
        let Some(first) = long.first() else {
            require!(
                fixed_start.is_none_or(|start| start == 0),
                "`env.profile_start` would do nothing, since no `csv` profile is longer than an episode"
            );
            return Ok(None);
        };
        let [mut origin, mut end] = first.span;
        for other in &long {
            let both = || format!("{} and {}", first.file.display(), other.file.display());
            require!(
                other.clock == first.clock,
                "{} cannot be lined up; give both in seconds, or both as timestamps with or both \
                 without an offset from UTC",
                both()
            );
            (origin, end) = (origin.max(other.span[0]), end.min(other.span[1]));
            require!(end - origin >= episode_seconds.into(), "{} share no whole episode", both());
        }
        let name = first.file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        long.iter_mut().for_each(|profile| profile.origin = origin);

        let seconds = u32::try_from(end - origin).map_err(Error::input)?;
        let stretches = stretches(seconds, episode_seconds);
        let timeline = Self { name, origin, seconds, episode_seconds, fixed_start, stretches };
        require!(
            fixed_start.is_none_or(|start| start <= timeline.last_start()),
            "`env.profile_start` must be at most {}, for an episode to fit in the profiles",
            timeline.last_start()
        );
        Ok(Some(timeline))
    }

    /// The last second at which an episode can start.
    pub fn last_start(&self) -> u32 {
        self.seconds - self.episode_seconds
    }

    /// Whether episodes start at different times.
    pub fn varies(&self) -> bool {
        self.fixed_start.is_none()
    }

    /// The start of an episode that lies wholly within one of a split's stretches.
    pub fn draw_start(&self, stream: &mut Stream, split: Split) -> u32 {
        self.fixed_start.unwrap_or_else(|| {
            let own: Vec<_> = self.stretches.iter().filter(|(of, _)| *of == split).collect();
            let stretch = own.choose(stream).map_or(0..self.seconds, |(_, span)| span.clone());
            stream.random_range(stretch.start..=stretch.end - self.episode_seconds)
        })
    }

    /// Whether an episode that starts there plays any of a split's stretches.
    pub fn touches(&self, start: u32, split: Split) -> bool {
        let meets =
            |span: &Range<u32>| span.start < start + self.episode_seconds && start < span.end;
        self.varies() && self.stretches.iter().any(|(of, span)| *of == split && meets(span))
    }

    /// What each split plays. One fixed episode is a shape like the built-in ones, and not data.
    pub fn portions(&self) -> Vec<Portion> {
        let whole = [Split::Train, Split::Validation, Split::Test].map(|s| (s, 0..self.seconds));
        let stretches = if self.stretches.is_empty() { &whole[..] } else { &self.stretches };
        let portion = |(split, span): &(Split, Range<u32>)| {
            let span = self.origin + i64::from(span.start)..self.origin + i64::from(span.end);
            Portion::new(*split, format!("the profile {}", self.name)).span(span)
        };
        stretches.iter().filter(|_| self.varies()).map(portion).collect()
    }

    /// Why the splits share it, if they do.
    pub fn overlap(&self) -> Option<String> {
        (self.varies() && self.stretches.is_empty()).then(|| {
            format!(
                "the profile {} gives {} s, too short to split into three episodes of {} s; \
                 `env.profile_start` picks one episode of it for the scenarios to scale",
                self.name, self.seconds, self.episode_seconds
            )
        })
    }

    pub fn note(&self) -> Option<String> {
        (self.varies() && !self.stretches.is_empty()).then(|| {
            format!(
                "episodes are drawn from the {:.1} hours that the profiles share, in {} stretches \
                 that the splits take in turn",
                f64::from(self.seconds) / 3600.0,
                self.stretches.len()
            )
        })
    }
}

/// Cuts the time into stretches of whole episodes. The last one takes what is left over.
fn stretches(seconds: u32, episode_seconds: u32) -> Vec<(Split, Range<u32>)> {
    let episodes = seconds / episode_seconds;
    if episodes < 3 {
        return Vec::new();
    }
    let length = episodes.div_ceil(MAX_STRETCHES) * episode_seconds;
    let count = seconds / length;
    let span = |k: u32| k * length..if k + 1 == count { seconds } else { (k + 1) * length };
    TURNS.into_iter().cycle().zip((0..count).map(span)).collect()
}
