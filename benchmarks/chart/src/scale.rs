//! An axis's range, ticks and labels.

use crate::mark::is_drawable;
use crate::text::Digits;

/// Linear, logarithmic or a list of names.
#[derive(Clone)]
pub struct Scale {
    /// At the left or the bottom.
    pub start: f64,
    pub end: f64,
    pub ticks: Vec<(f64, String)>,
    log: bool,
}

impl Scale {
    /// Reaches every value, with `margin` of their span to spare on each side.
    pub fn fitting(values: &[f64], log: bool, margin: f64, max_ticks: usize) -> Self {
        let values = || values.iter().copied().filter(|&value| is_drawable(value));
        let positive = || values().filter(|&value| value > 1e-100);
        if log && positive().next().is_some() {
            let (low, high) = bounds(positive().map(f64::log10));
            // Zeros sit on the edge, which is kept clear of every true value.
            let gap = if values().count() > positive().count() { 0.3 } else { 0.0 };
            if high - low + gap >= 1.0 {
                let spare = (high - low) * margin;
                return Self::logarithmic(low - spare - gap, high + spare, max_ticks);
            }
        }
        let (low, high) = bounds(values());
        let size = low.abs().max(high.abs());
        let spare = match high - low {
            span if span > (1e-9 * size).max(1e-100) => span * margin,
            _ if size > 1e-100 => size / 10.0,
            _ => 1.0,
        };
        let (start, end) = (low - spare, high + spare);
        let multiples = |step: f64| (start / step).ceil() as i64..=(end / step).floor() as i64;
        let decade = 10f64.powf(((end - start) / max_ticks as f64).log10().floor());
        let mut steps = [1.0, 2.0, 5.0, 10.0].map(|factor| factor * decade).into_iter();
        let step =
            steps.find(|&step| multiples(step).count() <= max_ticks).unwrap_or(20.0 * decade);
        let size = start.abs().max(end.abs());
        let places = multiples(step).map(|multiple| multiple as f64 * step);
        let ticks = places.map(|at| (at, tick_label(at, step, size))).collect();
        Self { start, end, ticks, log: false }
    }

    fn logarithmic(low: f64, high: f64, max_ticks: usize) -> Self {
        let stride = ((high - low) / max_ticks as f64).ceil().max(1.0) as usize;
        let multiples: &[f64] = if high - low <= 2.5 { &[1.0, 3.0] } else { &[1.0] };
        let decades = (low.floor() as i32..=high as i32).step_by(stride).map(|e| 10f64.powi(e));
        let (start, end) = (10f64.powf(low), 10f64.powf(high));
        let ticks = decades
            .flat_map(|decade| multiples.iter().map(move |multiple| multiple * decade))
            .filter(|at| (start..=end).contains(at))
            .map(|at| (at, tick_label(at, at, at)));
        Self { start, end, ticks: ticks.collect(), log: true }
    }

    /// Columns 0, 1, ... from the left.
    pub fn columns(names: Vec<String>, max_ticks: usize) -> Self {
        let (end, stride) = (names.len() as f64 - 0.5, names.len().div_ceil(max_ticks));
        let ticks = names.into_iter().enumerate().step_by(stride);
        Self {
            start: -0.5,
            end,
            ticks: ticks.map(|(at, name)| (at as f64, name)).collect(),
            log: false,
        }
    }

    /// Where a value lies, from 0 at the start to 1 at the end. It is never absurdly far outside.
    pub fn share(&self, value: f64) -> f64 {
        let warp = |value: f64| if self.log { value.max(self.start).ln() } else { value };
        let share = (warp(value) - warp(self.start)) / (warp(self.end) - warp(self.start));
        share.clamp(-50.0, 50.0)
    }

    pub fn shows(&self, value: f64) -> bool {
        (-1e-6..=1.0 + 1e-6).contains(&self.share(value))
    }
}

pub fn bounds(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let widen = |a: (f64, f64), b: (f64, f64)| (a.0.min(b.0), a.1.max(b.1));
    values.map(|value| (value, value)).reduce(widen).unwrap_or((0.0, 1.0))
}

/// Writes a tick with just the digits that tell it from one `step` away, on an axis of this `size`.
fn tick_label(at: f64, step: f64, size: f64) -> String {
    let decimals = |step: f64| (-(step * 1.001).log10().floor()).max(0.0) as usize;
    if at.abs() < step * 1e-6 {
        return "0".to_owned();
    }
    if !(1e-4..1e12).contains(&size) {
        return format!(
            "{at:.*e}",
            decimals(step / 10f64.powf((at.abs() * 1.001).log10().floor()))
        );
    }
    let units = [(1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k")];
    let (_, unit, suffix) = units.into_iter().find(|u| size >= u.0).unwrap_or((0.0, 1.0, ""));
    Digits::Fixed(decimals(step / unit)).show(at / unit).replace('-', "−") + suffix
}
