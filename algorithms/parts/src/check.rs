//! Checks on an algorithm's settings. Each error names `algo.KEY`.

use std::fmt::Display;
use std::ops::RangeInclusive;

use rlgrid_core::{Result, Setup, require};

use crate::Schedule;

/// Requires a value in a range.
pub fn within<T: PartialOrd + Display>(
    key: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    let (low, high) = (range.start(), range.end());
    require!(range.contains(&value), "`algo.{key}` must be from {low} to {high}, not {value}");
    Ok(())
}

/// Requires a number that is positive and finite in single precision too.
pub fn positive(key: &str, value: f64) -> Result<()> {
    require!(
        value > 0.0 && (value as f32).is_normal(),
        "`algo.{key}` must be positive, from 1e-37 to 1e38, not {value:?}"
    );
    Ok(())
}

/// Refuses a falling schedule in a run without an end, and gives its first value.
pub fn scheduled(key: &str, schedule: Schedule, setup: &Setup) -> Result<f64> {
    require!(
        setup.total_steps.is_some() || matches!(schedule, Schedule::Constant(_)),
        "`algo.{key}` falls to 0 at the run's end, but this run has none; give it a plain number"
    );
    Ok(schedule.initial())
}

/// Requires a step size above 0 and at most 1, which falls only in a run with an end.
pub fn learning_rate(key: &str, schedule: Schedule, setup: &Setup) -> Result<()> {
    let rate = scheduled(key, schedule, setup)?;
    require!(rate > 0.0 && rate <= 1.0, "`algo.{key}` must be above 0 and at most 1, not {rate:?}");
    Ok(())
}
