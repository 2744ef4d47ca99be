//! The power of a solar plant or an extra load through an episode.

mod table;

use std::path::PathBuf;

use rlgrid_core::Result;
pub(crate) use table::read_points;

use crate::scenario::Variation;
use crate::settings::{ProfileKind, ProfileSettings};
use crate::shape::HOUR;

/// Tables of all profiles together hold at most this many values; the rest are computed each tick.
const MAX_TABULATED: usize = 2_000_000;

/// The most rows in the tables of all profiles together.
pub(crate) const MAX_ROWS: usize = 5_000_000;

/// A built-in shape, from a position in its list and a second of the hour.
pub(crate) type Builtin = fn(usize, f64) -> f64;

/// Seconds, ascending, each with a power.
pub(crate) type Points = Vec<(f64, f64)>;

/// Power in kW per phase, before a scenario varies it.
#[derive(Debug)]
pub(crate) enum Profile {
    Constant(f64),
    Measured(Measured),
    Varying(Varying),
}

/// A profile from a table.
#[derive(Debug)]
pub(crate) struct Measured {
    pub file: PathBuf,
    pub clock: Clock,
    /// In kW, on that clock.
    points: Points,
    /// The first second that it covers, and the one after its last.
    pub span: [i64; 2],
    /// Whether it is longer than an episode, so that a scenario says which part to play.
    pub is_long: bool,
    /// The second at which an episode starts, before a scenario moves it.
    pub origin: i64,
}

/// What the times of a table count from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Clock {
    /// The table's own 0.
    Elapsed,
    /// 1970, in a time zone that it does not give.
    Local,
    /// 1970 in UTC.
    Utc,
}

#[derive(Debug)]
pub(crate) struct Varying {
    peak_kw: f64,
    shape: Builtin,
    position: usize,
    /// Seconds of the shape's hour in each second of the episode.
    pace: f64,
    /// The shape at each second, since its sines would cost as much as the rest of a tick.
    table: Vec<f64>,
}

impl Profile {
    /// The profiles of one list, such as `env.pv`.
    pub fn list(
        key: &str,
        list: &[ProfileSettings],
        shape: Builtin,
        seconds: u32,
        rows_left: &mut usize,
    ) -> Result<Vec<Self>> {
        let pace = HOUR / f64::from(seconds);
        let tabulated = if list.len() * seconds as usize <= MAX_TABULATED { seconds } else { 0 };
        let build = |(position, settings): (usize, &ProfileSettings)| {
            let peak_kw = settings.peak_kw.unwrap_or(0.0);
            Ok(if let Some(file) = &settings.csv {
                let read = table::read(file, settings, seconds, rows_left);
                Self::Measured(read.map_err(|e| e.context(format!("`{key}[{position}].csv`")))?)
            } else if settings.profile == Some(ProfileKind::Constant) {
                Self::Constant(peak_kw)
            } else {
                let table = (0..tabulated).map(|t| shape(position, f64::from(t) * pace)).collect();
                Self::Varying(Varying { peak_kw, shape, position, pace, table })
            })
        };
        list.iter().enumerate().map(build).collect()
    }

    pub fn measured(&mut self) -> Option<&mut Measured> {
        if let Self::Measured(measured) = self { Some(measured) } else { None }
    }

    /// Its power at second `t` of a scenario that begins `start` seconds into the long tables.
    pub fn kw(&self, variation: &Variation, start: u32, t: u32) -> f64 {
        let unscaled = match self {
            Self::Constant(kw) => *kw,
            Self::Measured(Measured { points, is_long, origin, .. }) => {
                let start = origin + if *is_long { start.into() } else { 0 };
                interpolate(points, start as f64 + f64::from(t))
            }
            Self::Varying(varying) => varying.peak_kw * varying.share(variation, t),
        };
        variation.scale * unscaled
    }

    /// A mid-range power, around which the power flow converges fastest.
    pub fn typical_kw(&self) -> f64 {
        match self {
            Self::Constant(kw) => *kw,
            Self::Measured(Measured { points, .. }) => {
                points.iter().map(|p| p.1).sum::<f64>() / points.len() as f64
            }
            Self::Varying(varying) => 0.65 * varying.peak_kw,
        }
    }
}

impl Varying {
    fn share(&self, variation: &Variation, t: u32) -> f64 {
        let in_hour = f64::from(t) * self.pace;
        if let Some(drawn) = variation.shapes.get(self.position) {
            return drawn.at(in_hour);
        }
        match self.table.get(t as usize) {
            Some(&share) if variation.shift == 0.0 && variation.warp == 1.0 => share,
            _ => (self.shape)(self.position, (in_hour - variation.shift) / variation.warp),
        }
    }
}

pub(crate) fn peak(points: &[(f64, f64)]) -> f64 {
    points.iter().map(|point| point.1).fold(0.0, f64::max)
}

pub(crate) fn interpolate(points: &[(f64, f64)], t: f64) -> f64 {
    let next = points.partition_point(|point| point.0 <= t);
    let (before, kw) = points[next.saturating_sub(1)];
    match points.get(next) {
        Some(&(after, next_kw)) if next > 0 => {
            kw + (next_kw - kw) * (t - before) / (after - before)
        }
        _ => kw,
    }
}
