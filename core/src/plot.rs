//! Plots as data: an env says what is worth drawing, and reports draw it.

use serde::{Deserialize, Serialize};

/// One figure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Plot {
    /// The stem of its file's name.
    pub name: String,
    /// Its heading.
    pub title: String,
    /// What it shows.
    pub figure: Figure,
}

impl Plot {
    /// Declares a figure.
    pub fn new(name: impl Into<String>, title: impl Into<String>, figure: Figure) -> Self {
        Self { name: name.into(), title: title.into(), figure }
    }
}

/// The kinds of figure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Figure {
    /// Signals over the ticks of one test episode, drawn once for each policy.
    Trace(Trace),
    /// Columns of the training episodes' log, smoothed, drawn once for each algorithm. A series
    /// names a metric, or a reward term as `reward/TERM`; `reward/*` is every term.
    Training(Vec<Panel>),
    /// Pooled metrics: a panel for each, with a bar for each policy.
    Bars(Vec<String>),
    /// A metric in each test episode, for every policy.
    PerEpisode {
        /// The metric.
        metric: String,
        /// A baseline by whose value in the same episode to divide.
        #[serde(default)]
        relative_to: Option<String>,
    },
    /// The cumulative distribution of a metric over the test episodes, for every policy.
    Distribution(String),
    /// One pooled metric against another, with a point for each policy.
    Scatter {
        /// The metric across.
        x: String,
        /// The metric upwards.
        y: String,
    },
    /// [`Env::render`](crate::Env::render) in one test episode, for each policy.
    Picture {
        /// The tick at which to draw; the last if `None` or if the episode is shorter.
        #[serde(default)]
        tick: Option<u64>,
    },
    /// The reward as a function of two quantities, for whichever reward is in use.
    RewardMap(RewardMap),
    /// Metrics over the [`Period`](crate::Period)s of one test episode, drawn once for each policy.
    /// Periods seen in training are marked.
    Periods {
        /// Which periods, such as `month`.
        kind: String,
        /// From top to bottom. A series names a metric.
        panels: Vec<Panel>,
    },
}

/// Panels stacked over a shared time axis.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Trace {
    /// What a tick is, such as `hour`.
    pub x_label: String,
    /// From top to bottom.
    pub panels: Vec<Panel>,
    /// Draws only this many ticks from the episode's start.
    pub ticks: Option<u64>,
    /// Metrics of the whole episode to print above the panels, with the reward's settings.
    pub header: Vec<String>,
}

impl Trace {
    /// Panels over a whole episode.
    pub fn new(x_label: impl Into<String>, panels: Vec<Panel>) -> Self {
        Self { x_label: x_label.into(), panels, ..Self::default() }
    }
}

/// One pair of axes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Panel {
    /// The quantity and its unit.
    pub y_label: String,
    /// Its lines.
    pub series: Vec<Series>,
    /// Heights at which to rule a line, such as limits.
    pub guides: Vec<f64>,
    /// Whether the vertical axis is logarithmic.
    pub log: bool,
}

impl Panel {
    /// A linear panel with no guides.
    pub fn new(y_label: impl Into<String>, series: Vec<Series>) -> Self {
        Self { y_label: y_label.into(), series, ..Self::default() }
    }

    /// Rules lines at these heights.
    #[must_use]
    pub fn guides(self, guides: impl Into<Vec<f64>>) -> Self {
        Self { guides: guides.into(), ..self }
    }

    /// Makes the vertical axis logarithmic.
    #[must_use]
    pub fn log(self) -> Self {
        Self { log: true, ..self }
    }
}

/// One line, or one per element of a vector signal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Series {
    /// A signal; or a reward term as `reward/TERM`, every term as `reward/*`, their sum as `reward/`.
    pub source: String,
    /// Its name in the legend; the source's if empty.
    pub label: String,
    /// How a vector's elements become lines.
    pub reduce: Reduce,
    /// Whether to draw the running sum.
    pub cumulative: bool,
}

impl Series {
    /// A line for each element of `source`.
    pub fn new(source: impl Into<String>) -> Self {
        Self { source: source.into(), ..Self::default() }
    }

    /// Sets its name in the legend.
    #[must_use]
    pub fn label(self, label: impl Into<String>) -> Self {
        Self { label: label.into(), ..self }
    }

    /// Sets how a vector's elements become lines.
    #[must_use]
    pub fn reduce(self, reduce: Reduce) -> Self {
        Self { reduce, ..self }
    }

    /// Draws the running sum.
    #[must_use]
    pub fn cumulative(self) -> Self {
        Self { cumulative: true, ..self }
    }
}

/// How the elements of a vector signal become lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reduce {
    /// A line for each.
    #[default]
    Each,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// Their mean.
    Mean,
    /// Their sum.
    Sum,
}

/// A grid of made-up states. The report writes each cell's values over the signals of a test
/// episode's reset, and colours the cell by what the reward gives for them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RewardMap {
    /// The quantity across.
    pub x_label: String,
    /// The quantity upwards.
    pub y_label: String,
    /// The scalar signals that a cell sets.
    pub signals: Vec<String>,
    /// For each cell: x, y, then a value for each of `signals`.
    pub cells: Vec<Vec<f64>>,
}
