//! Counts of steps and spans of time, as people write them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use rlgrid_core::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::table::show;

/// Whole numbers stay exact in an `f64` up to here.
const MAX_STEPS: f64 = (1u64 << 53) as f64;

/// Reads `250000`, `250_000`, `2.5e5`, `250k` or `0.25M`.
fn parse_count(text: &str) -> Option<u64> {
    let scales = [("k", 1e3), ("K", 1e3), ("M", 1e6), ("G", 1e9), ("", 1.0)];
    let count = scaled(text, &scales)?;
    let whole = (count - count.round()).abs() < 1e-6 && (1.0..=MAX_STEPS).contains(&count.round());
    whole.then_some(count.round() as u64)
}

fn scaled(text: &str, scales: &[(&str, f64)]) -> Option<f64> {
    let text = text.trim().replace('_', "");
    scales.iter().find_map(|(suffix, scale)| {
        Some(text.strip_suffix(suffix)?.trim_end().parse::<f64>().ok()? * scale)
    })
}

/// The length of a run: a count such as `500k`, or `endless`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Value", into = "Value")]
pub struct Steps(
    /// The number of decisions, or `None` for no end.
    pub Option<u64>,
);

impl FromStr for Steps {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text == "endless" {
            return Ok(Self(None));
        }
        if text == "0" {
            return Ok(Self(Some(0)));
        }
        parse_count(text).map(|count| Self(Some(count))).ok_or_else(|| {
            Error::input(format!("`{text}` is not a count (like 20000, 500k or 2M) or `endless`"))
        })
    }
}

impl TryFrom<Value> for Steps {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self, Error> {
        show(&value).parse()
    }
}

impl From<Steps> for Value {
    fn from(steps: Steps) -> Self {
        steps.0.map_or("endless".into(), Self::from)
    }
}

/// How often something happens: a count of steps, a time such as `30m`, or `never`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Value", into = "Value")]
#[non_exhaustive]
pub enum Interval {
    /// Not at all.
    Never,
    /// Whenever the step count passes a multiple of this.
    Steps(u64),
    /// Whenever this much wall time has passed.
    Time(Duration),
}

impl Interval {
    /// Whether it comes round as the run goes from step `before` to step `now`, having last done so
    /// `waited` ago.
    pub(crate) fn is_due(self, before: u64, now: u64, waited: Duration) -> bool {
        match self {
            Self::Never => false,
            Self::Steps(every) => now / every.max(1) > before / every.max(1),
            Self::Time(every) => waited >= every,
        }
    }
}

impl FromStr for Interval {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text == "never" {
            return Ok(Self::Never);
        }
        let seconds = scaled(text, &[("s", 1.0), ("min", 60.0), ("m", 60.0), ("h", 3600.0)]);
        let time = seconds.filter(|&s| s > 0.0).and_then(|s| Duration::try_from_secs_f64(s).ok());
        time.map(Self::Time).or_else(|| parse_count(text).map(Self::Steps)).ok_or_else(|| {
            Error::input(format!(
                "`{text}` is not a count of steps (like 50k or 2M), a time (like 90s, 30m or 2h) or `never`"
            ))
        })
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Never => f.write_str("never"),
            Self::Steps(every) => write!(f, "{every}"),
            Self::Time(every) => write!(f, "{}s", every.as_secs_f64()),
        }
    }
}

impl TryFrom<Value> for Interval {
    type Error = Error;

    fn try_from(value: Value) -> Result<Self, Error> {
        show(&value).parse()
    }
}

impl From<Interval> for Value {
    fn from(interval: Interval) -> Self {
        match interval {
            Interval::Steps(every) => every.into(),
            _ => interval.to_string().into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_read_in_every_spelling() {
        for text in ["250000", "250_000", "2.5e5", "250k", "0.25M"] {
            assert_eq!(text.parse::<Steps>().unwrap(), Steps(Some(250_000)), "{text}");
        }
        for text in ["-5", "1.5", "2m", "nan", "inf", "1e30", ""] {
            assert!(text.parse::<Steps>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_small_m_is_minutes_and_a_capital_is_millions() {
        assert_eq!("30m".parse::<Interval>().unwrap(), Interval::Time(Duration::from_secs(1800)));
        assert_eq!("30M".parse::<Interval>().unwrap(), Interval::Steps(30_000_000));
    }
}
