//! What an env measures in an episode, and how that pools over episodes.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::Period;

/// The direction in which a metric improves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Better {
    /// More is better.
    Higher,
    /// Less is better.
    Lower,
    /// It only informs.
    #[default]
    Neither,
}

/// How a metric pools over episodes. Episodes in which it is undefined are left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Pool {
    /// The mean of the episodes' values.
    #[default]
    Mean,
    /// Their sum.
    Sum,
    /// The greatest.
    Max,
    /// The least.
    Min,
    /// The sum of the numerators over the sum of the denominators.
    Ratio,
}

impl Pool {
    /// Pools one measure per episode. The result is NaN where nothing defines it.
    pub fn over(self, measures: impl IntoIterator<Item = Measure>) -> f64 {
        let measures = measures.into_iter().filter(|measure| !measure.numerator.is_nan());
        if self == Self::Ratio {
            let sums = measures.fold((0.0, 0.0), |s, m| (s.0 + m.numerator, s.1 + m.denominator));
            return Measure::ratio(sums.0, sums.1).value();
        }
        let mut count = 0.0;
        let values = measures.map(Measure::value).filter(|v| !v.is_nan()).inspect(|_| count += 1.0);
        let pooled = values.reduce(|a, b| match self {
            Self::Max => a.max(b),
            Self::Min => a.min(b),
            _ => a + b,
        });
        pooled.map_or(f64::NAN, |pooled| if self == Self::Mean { pooled / count } else { pooled })
    }
}

/// The declaration of one metric.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Metric {
    /// Its key in JSON and its column in CSV.
    pub name: String,
    /// What tables and figures call it, in words; if empty, its name with spaces.
    pub label: String,
    /// Its unit; empty if there is none.
    pub unit: String,
    /// One line for `rlg describe`.
    pub description: String,
    /// The direction in which it improves.
    pub better: Better,
    /// How it pools over episodes.
    pub pool: Pool,
    /// Left out of the headline table, though kept in JSON, CSV and the full table.
    pub detail: bool,
    /// Values at which a policy's other results must be read with care.
    pub caution: Option<Caution>,
    /// The signals that add up to it. A learner that must keep it within a limit then hears its
    /// cost at every decision, and otherwise only at the episode's end.
    pub sums: Option<Sums>,
}

/// Signals whose totals, over all their elements and an episode's ticks, make up a metric.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Sums {
    /// The signal whose total is the metric, or its numerator.
    pub numerator: String,
    /// The signal whose total is its denominator, if it is a ratio or a mean over time.
    pub denominator: Option<String>,
}

impl Sums {
    pub(crate) fn signals(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.numerator.as_str()).chain(self.denominator.as_deref())
    }
}

/// What tables say of a policy whose pooled metric is out of bounds, such as that it did less work
/// than the baselines beside it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Caution {
    /// It applies below this value.
    pub below: Option<f64>,
    /// It applies above this value.
    pub above: Option<f64>,
    /// What to say.
    pub message: String,
}

impl Caution {
    /// Applies to values less than `limit`.
    pub fn below(limit: f64, message: impl Into<String>) -> Self {
        Self { below: Some(limit), above: None, message: message.into() }
    }

    /// Applies to values greater than `limit`.
    pub fn above(limit: f64, message: impl Into<String>) -> Self {
        Self { below: None, above: Some(limit), message: message.into() }
    }

    /// Whether it applies to a value.
    pub fn applies(&self, value: f64) -> bool {
        self.below.is_some_and(|limit| value < limit) || self.above.is_some_and(|l| value > l)
    }
}

impl Metric {
    /// A headline metric, pooled by the mean.
    pub fn new(name: impl Into<String>, better: Better) -> Self {
        Self { name: name.into(), better, ..Self::default() }
    }

    /// Sets what tables and figures call it.
    #[must_use]
    pub fn label(self, label: impl Into<String>) -> Self {
        Self { label: label.into(), ..self }
    }

    /// Declares that it is the total of a signal.
    #[must_use]
    pub fn sum_of(self, signal: impl Into<String>) -> Self {
        Self { sums: Some(Sums { numerator: signal.into(), denominator: None }), ..self }
    }

    /// Declares that it is the total of one signal over that of another.
    #[must_use]
    pub fn ratio_of(self, numerator: impl Into<String>, denominator: impl Into<String>) -> Self {
        let sums = Sums { numerator: numerator.into(), denominator: Some(denominator.into()) };
        Self { sums: Some(sums), ..self }
    }

    /// Sets the unit.
    #[must_use]
    pub fn unit(self, unit: impl Into<String>) -> Self {
        Self { unit: unit.into(), ..self }
    }

    /// Sets the description.
    #[must_use]
    pub fn about(self, description: impl Into<String>) -> Self {
        Self { description: description.into(), ..self }
    }

    /// Sets how it pools.
    #[must_use]
    pub fn pool(self, pool: Pool) -> Self {
        Self { pool, ..self }
    }

    /// Leaves it out of the headline table.
    #[must_use]
    pub fn detail(self) -> Self {
        Self { detail: true, ..self }
    }

    /// Has tables flag a policy whose value is out of bounds.
    #[must_use]
    pub fn caution(self, caution: Caution) -> Self {
        Self { caution: Some(caution), ..self }
    }
}

/// One episode's value of a metric, kept as a fraction so that ratios can pool from totals.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measure {
    /// NaN (`null` in JSON) if the metric is undefined in this episode.
    #[serde(deserialize_with = "null_as_nan")]
    numerator: f64,
    denominator: f64,
}

impl Measure {
    /// The metric has no value in this episode.
    pub const UNDEFINED: Self = Self::of(f64::NAN);

    /// A plain value.
    pub const fn of(value: f64) -> Self {
        Self::ratio(value, 1.0)
    }

    /// A fraction.
    pub const fn ratio(numerator: f64, denominator: f64) -> Self {
        Self { numerator, denominator }
    }

    /// The numerator and the denominator.
    pub fn parts(self) -> (f64, f64) {
        (self.numerator, self.denominator)
    }

    /// The value, or NaN where it is undefined.
    pub fn value(self) -> f64 {
        if self.denominator == 0.0 { f64::NAN } else { self.numerator / self.denominator }
    }
}

fn null_as_nan<'de, D: serde::Deserializer<'de>>(from: D) -> Result<f64, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or(f64::NAN))
}

/// What an env says of a finished episode. A declared metric that it leaves out is undefined.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Summary {
    /// Values by metric name.
    pub metrics: Vec<(Cow<'static, str>, Measure)>,
    /// A name for the scenario that was played.
    pub scenario: Option<String>,
    /// Why the episode ended, such as `diverged`.
    pub cause: Option<String>,
    /// The same metrics over parts of the episode, in order of time within each kind.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub periods: Vec<Period>,
}

impl Summary {
    /// Reports a metric.
    pub fn set(&mut self, metric: impl Into<Cow<'static, str>>, value: f64) {
        self.metrics.push((metric.into(), Measure::of(value)));
    }

    /// Reports a metric that pools by [`Pool::Ratio`].
    pub fn ratio(&mut self, metric: impl Into<Cow<'static, str>>, above: f64, below: f64) {
        self.metrics.push((metric.into(), Measure::ratio(above, below)));
    }
}
