//! The power of a solar plant or an extra load through an episode.

mod table;

use rlgrid_core::Result;

use crate::scenario::Variation;
use crate::settings::{ProfileKind, ProfileSettings};
use crate::shape::HOUR;

/// Tables of all profiles together hold at most this many values; the rest are computed each tick.
const MOST_TABULATED: usize = 2_000_000;

/// A built-in shape, from a position in its list and a second of the hour.
pub(crate) type Builtin = fn(usize, f64) -> f64;

/// Power in kW per phase, before a scenario varies it.
#[derive(Debug)]
pub(crate) enum Profile {
    Constant(f64),
    /// Points `(second, kW)` that span the episode.
    Measured(Vec<(f64, f64)>),
    Varying(Varying),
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
    ) -> Result<Vec<Self>> {
        let pace = HOUR / f64::from(seconds);
        let tabulated = if list.len() * seconds as usize <= MOST_TABULATED { seconds } else { 0 };
        let build = |(position, settings): (usize, &ProfileSettings)| {
            let peak_kw = settings.peak_kw.unwrap_or(0.0);
            Ok(if let Some(file) = &settings.csv {
                let points = table::read(file, settings, seconds);
                Self::Measured(points.map_err(|e| e.context(format!("`{key}[{position}].csv`")))?)
            } else if settings.profile == Some(ProfileKind::Constant) {
                Self::Constant(peak_kw)
            } else {
                let table = (0..tabulated).map(|t| shape(position, f64::from(t) * pace)).collect();
                Self::Varying(Varying { peak_kw, shape, position, pace, table })
            })
        };
        list.iter().enumerate().map(build).collect()
    }

    /// Its power at second `t` of a scenario.
    pub fn kw(&self, variation: &Variation, t: u32) -> f64 {
        let unscaled = match self {
            Self::Constant(kw) => *kw,
            Self::Measured(points) => interpolate(points, f64::from(t)),
            Self::Varying(varying) => varying.peak_kw * varying.share(variation, t),
        };
        variation.scale * unscaled
    }

    /// A mid-range power, around which the power flow converges fastest.
    pub fn typical_kw(&self) -> f64 {
        match self {
            Self::Constant(kw) => *kw,
            Self::Measured(points) => points.iter().map(|p| p.1).sum::<f64>() / points.len() as f64,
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

fn interpolate(points: &[(f64, f64)], t: f64) -> f64 {
    let next = points.partition_point(|point| point.0 <= t);
    let (before, kw) = points[next.saturating_sub(1)];
    match points.get(next) {
        Some(&(after, next_kw)) if next > 0 => {
            kw + (next_kw - kw) * (t - before) / (after - before)
        }
        _ => kw,
    }
}
