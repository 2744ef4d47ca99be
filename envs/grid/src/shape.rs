//! The shapes of PV and load over an hour, as shares of their peak.

use std::f64::consts::TAU;

use rlgrid_core::random::{RngExt, Stream};
use serde::{Deserialize, Serialize};

use crate::settings::Range;

pub(crate) const HOUR: f64 = 3600.0;

/// A uniform draw that also takes a range of one value.
pub(crate) fn uniform(stream: &mut Stream, [low, high]: Range) -> f64 {
    low + (high - low) * stream.random::<f64>()
}

fn bump(t: f64, centre: f64, half_width: f64) -> f64 {
    (1.0 - ((t - centre) / half_width).powi(2)).max(0.0).powi(2)
}

/// Five sines, whose amplitudes add up to 0.2.
fn ripple(t: f64, phase: f64) -> f64 {
    const WAVES: [(f64, f64, f64); 5] = [
        (0.06, 173.0, 1.0),
        (0.05, 97.3, 2.3),
        (0.04, 251.7, 0.7),
        (0.03, 41.9, 4.1),
        (0.02, 317.3, 1.9),
    ];
    WAVES.iter().map(|(size, period, lead)| size * (TAU * t / period + lead * phase).sin()).sum()
}

/// The built-in shape of the solar plant at `position` in its list.
pub(crate) fn builtin_pv(position: usize, t: f64) -> f64 {
    let bump = |centre, half_width| bump(t, centre, half_width);
    let (trend, clouds, phase) = match position {
        0 => (0.85 - 0.30 * t / HOUR, 0.55 * bump(600.0, 120.0) + 0.40 * bump(2100.0, 180.0), 0.3),
        1 => (
            0.55 + 0.40 * bump(1200.0, 900.0),
            0.60 * bump(1680.0, 240.0) + 0.25 * bump(2400.0, 150.0),
            2.1,
        ),
        _ => (
            0.30 + 0.65 * (t / 900.0).min(1.0),
            0.70 * bump(2700.0, 300.0) + 0.30 * bump(1200.0, 100.0),
            2.0 + 3.7 * position as f64,
        ),
    };
    (trend * (1.0 - clouds) * (1.0 + ripple(t, phase))).max(0.0)
}

/// The built-in shape of the load at `position` in its list.
pub(crate) fn builtin_load(position: usize, t: f64) -> f64 {
    let (base, bumps): (f64, &[(f64, f64, f64)]) = match position {
        0 => (0.15, &[(0.85, 2280.0, 1400.0), (0.20, 2280.0, 180.0)]),
        1 => (0.10, &[(0.50, 1500.0, 600.0), (0.80, 2880.0, 500.0)]),
        2 => (0.80, &[(-0.55, 1800.0, 1200.0), (0.70, 2520.0, 400.0)]),
        3 => (0.10, &[(0.90, 3120.0, 800.0)]),
        _ => (0.10, &[(0.60, 1080.0, 300.0), (0.75, 2100.0, 350.0), (0.90, 3300.0, 300.0)]),
    };
    let bumps: f64 =
        bumps.iter().map(|&(height, centre, half)| height * bump(t, centre, half)).sum();
    let position = position as f64;
    (base + bumps) * (1.0 + 0.06 * (TAU * t / (130.0 + 37.0 * position) + 1.4 * position).sin())
}

/// A shape drawn at random. Libraries store it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DrawnShape {
    trend: Trend,
    bumps: Vec<Bump>,
    floor: f64,
    ripple_size: f64,
    ripple_phase: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Trend {
    Flat(f64),
    Linear { from: f64, to: f64 },
    Smooth { from: f64, to: f64, start: f64, end: f64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Bump {
    height: f64,
    centre: f64,
    half_width: f64,
}

impl Bump {
    fn draw(stream: &mut Stream, height: Range, centre: Range, half_width: Range) -> Self {
        let [height, centre, half_width] = [height, centre, half_width].map(|r| uniform(stream, r));
        Self { height, centre, half_width }
    }
}

impl DrawnShape {
    /// Flat, rising and falling, a morning ramp, an afternoon decline or a midday dip, with clouds.
    pub fn pv(stream: &mut Stream) -> Self {
        let mut bumps = Vec::new();
        let trend = match stream.random_range(0..5u32) {
            0 => Trend::Flat(uniform(stream, [0.75, 0.95])),
            1 => {
                let low = uniform(stream, [0.15, 0.55]);
                bumps.push(Bump::draw(stream, [0.2, 1.0 - low], [900.0, 2700.0], [800.0, 1500.0]));
                Trend::Flat(low)
            }
            kind @ (2 | 3) => {
                let low = uniform(stream, [0.15, 0.45]);
                let high = uniform(stream, [low + 0.2, 1.0]);
                let (from, to, start, end) = if kind == 2 {
                    (low, high, [0.0, 400.0], [800.0, 1800.0])
                } else {
                    (high, low, [1800.0, 2800.0], [3200.0, 3600.0])
                };
                Trend::Smooth { from, to, start: uniform(stream, start), end: uniform(stream, end) }
            }
            _ => {
                bumps.push(Bump::draw(stream, [-0.55, -0.2], [1200.0, 2400.0], [500.0, 1000.0]));
                Trend::Flat(uniform(stream, [0.3, 1.0]))
            }
        };
        for _cloud in 0..stream.random_range(0..=3u32) {
            bumps.push(Bump::draw(stream, [-0.7, -0.3], [120.0, 3480.0], [60.0, 300.0]));
        }
        Self::rippled(stream, trend, bumps, 0.15)
    }

    /// Flat, increasing, decreasing, peaked or a valley.
    pub fn load(stream: &mut Stream) -> Self {
        let mut bumps = Vec::new();
        let (low, high) = (uniform(stream, [0.1, 0.3]), uniform(stream, [0.65, 0.95]));
        let trend = match stream.random_range(0..5u32) {
            0 => Trend::Flat(uniform(stream, [0.5, 0.85])),
            1 => Trend::Linear { from: low, to: high },
            2 => Trend::Linear { from: high, to: low },
            3 => {
                bumps.push(Bump::draw(stream, [0.55, 0.9], [800.0, 2800.0], [800.0, 1800.0]));
                Trend::Flat(low)
            }
            _ => {
                bumps.push(Bump::draw(stream, [-0.7, -0.4], [800.0, 2800.0], [800.0, 1500.0]));
                Trend::Flat(uniform(stream, [0.7, 0.9]))
            }
        };
        Self::rippled(stream, trend, bumps, 0.0)
    }

    fn rippled(stream: &mut Stream, trend: Trend, bumps: Vec<Bump>, floor: f64) -> Self {
        let (ripple_size, ripple_phase) =
            (uniform(stream, [0.02, 0.06]), uniform(stream, [0.0, 10.0]));
        Self { trend, bumps, floor, ripple_size, ripple_phase }
    }

    pub fn at(&self, t: f64) -> f64 {
        let trend = match self.trend {
            Trend::Flat(level) => level,
            Trend::Linear { from, to } => from + (to - from) * t / HOUR,
            Trend::Smooth { from, to, start, end } => {
                let x = ((t - start) / (end - start)).clamp(0.0, 1.0);
                from + (to - from) * x * x * (3.0 - 2.0 * x)
            }
        };
        let bumps: f64 =
            self.bumps.iter().map(|b| b.height * bump(t, b.centre, b.half_width)).sum();
        (trend + bumps).max(self.floor)
            * (1.0 + self.ripple_size / 0.2 * ripple(t, self.ripple_phase))
    }
}
