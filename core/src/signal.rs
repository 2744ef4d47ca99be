//! Signals: the flat `f64` buffer that a simulator publishes, and the schema that names its parts.

use std::collections::BTreeMap;
use std::ops::{Index, Range};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Where one signal lies in the buffer. Resolve a name to this once, then index with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal {
    offset: usize,
    len: usize,
}

impl Signal {
    /// Its positions in the buffer.
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.offset..self.offset + self.len
    }

    /// How many elements it has.
    #[inline]
    pub fn width(self) -> usize {
        self.len
    }
}

/// The description of one signal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SignalInfo {
    /// Unique within the env.
    pub name: String,
    /// The number of elements, or `None` for a scalar.
    pub len: Option<usize>,
    /// The unit of every element; empty if there is none.
    pub unit: String,
    /// One line for `rlg describe`.
    pub description: String,
    /// Named sets of one label per element, such as `bus` and `phase`. Plots use the set `name`.
    pub labels: BTreeMap<String, Vec<String>>,
    /// The least and greatest value of each element, `None` where there is none; or empty.
    pub bounds: Vec<(Option<f64>, Option<f64>)>,
}

impl SignalInfo {
    /// A single number.
    pub fn scalar(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// An array, which stays one in JSON even with a single element.
    pub fn vector(name: impl Into<String>, len: usize) -> Self {
        Self { len: Some(len), ..Self::scalar(name) }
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

    /// Sets the least and greatest value of each element; either may be infinite.
    #[must_use]
    pub fn bounds(self, bounds: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let finite = |bound: f64| bound.is_finite().then_some(bound);
        let bounds = bounds.into_iter().map(|(low, high)| (finite(low), finite(high))).collect();
        Self { bounds, ..self }
    }

    /// Adds a set of one label per element.
    #[must_use]
    pub fn labels(mut self, set: &str, labels: impl IntoIterator<Item = impl ToString>) -> Self {
        self.labels.insert(set.to_owned(), labels.into_iter().map(|l| l.to_string()).collect());
        self
    }
}

/// An env's signals, in buffer order, and its named constants.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Schema {
    signals: Vec<SignalInfo>,
    constants: BTreeMap<String, Vec<f64>>,
}

impl Schema {
    /// A schema with nothing in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends a signal and says where it lies.
    pub fn add(&mut self, info: SignalInfo) -> Signal {
        let signal = Signal { offset: self.width(), len: info.len.unwrap_or(1) };
        self.signals.push(info);
        signal
    }

    /// Adds finite numbers that never change, such as limits or the network's shape.
    pub fn add_constant(&mut self, name: &str, values: impl IntoIterator<Item = f64>) {
        self.constants.insert(name.to_owned(), values.into_iter().collect());
    }

    /// The length of the whole buffer.
    pub fn width(&self) -> usize {
        self.signals.iter().map(|info| info.len.unwrap_or(1)).sum()
    }

    /// Every signal, in buffer order.
    pub fn signals(&self) -> impl Iterator<Item = (Signal, &SignalInfo)> {
        self.signals.iter().scan(0, |offset, info| {
            let signal = Signal { offset: *offset, len: info.len.unwrap_or(1) };
            *offset += signal.len;
            Some((signal, info))
        })
    }

    /// The signal called `name`.
    pub fn find(&self, name: &str) -> Result<(Signal, &SignalInfo)> {
        self.signals()
            .find(|(_, info)| info.name == name)
            .ok_or_else(|| Error::unknown("signal", name, self.signals.iter().map(|s| &s.name)))
    }

    /// Every constant, by name.
    pub fn constants(&self) -> impl Iterator<Item = (&str, &[f64])> {
        self.constants.iter().map(|(name, values)| (name.as_str(), values.as_slice()))
    }

    /// The constant called `name`.
    pub fn constant(&self, name: &str) -> Result<&[f64]> {
        let values = self.constants.get(name).map(Vec::as_slice);
        values.ok_or_else(|| Error::unknown("constant", name, self.constants.keys()))
    }
}

/// One tick's signals. `signals[signal]` is a slice; [`Signals::get`] reads a scalar.
#[derive(Clone, Copy, Debug)]
pub struct Signals<'a>(&'a [f64]);

impl<'a> Signals<'a> {
    /// Wraps a whole buffer.
    #[inline]
    pub fn new(buffer: &'a [f64]) -> Self {
        Self(buffer)
    }

    /// The value of a scalar signal.
    #[inline]
    pub fn get(self, signal: Signal) -> f64 {
        self.0[signal.offset]
    }

    /// The whole buffer.
    #[inline]
    pub fn buffer(self) -> &'a [f64] {
        self.0
    }
}

impl Index<Signal> for Signals<'_> {
    type Output = [f64];

    #[inline]
    fn index(&self, signal: Signal) -> &[f64] {
        &self.0[signal.range()]
    }
}
