//! Parts of a long episode, such as its months.

use serde::{Deserialize, Serialize};

use crate::Summary;

/// An env's metrics over one stretch of an episode. Reports list the periods of each kind in a
/// table, and [`Figure::Periods`](crate::plot::Figure::Periods) draws them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Period {
    /// The division to which it belongs, such as `month`. The periods of a kind do not overlap.
    pub kind: String,
    /// Its name, such as `2024-03`.
    pub label: String,
    /// Whether any of its data is also used in training or validation.
    pub seen_in_training: bool,
    /// Its values of the env's declared metrics.
    pub summary: Summary,
}

impl Period {
    /// A period with no metrics yet.
    pub fn new(kind: impl Into<String>, label: impl Into<String>) -> Self {
        Self { kind: kind.into(), label: label.into(), ..Self::default() }
    }

    /// Its value of a metric, or NaN where that is undefined.
    pub fn value(&self, metric: &str) -> f64 {
        let found = self.summary.metrics.iter().find(|(name, _)| name == metric);
        found.map_or(f64::NAN, |(_, measure)| measure.value())
    }
}
