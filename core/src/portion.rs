//! The data that each split of an env draws on.

use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Split;

/// A piece of an env's data, and the split that uses it. A run stores the portions that it learned
/// from, and is never tested on one that overlaps them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Portion {
    /// The split that uses it.
    pub split: Split,
    /// What it is, or is a part of, such as `chronic 14` or `the prices`.
    pub name: String,
    /// Its part of that, on a scale that stays put when the data grows, such as hours since 1970.
    /// `None` is the whole.
    #[serde(default)]
    pub span: Option<Range<i64>>,
    /// If there are any, the contents of these files identify it, whatever its name.
    #[serde(default)]
    pub files: Vec<PathBuf>,
}

impl Portion {
    /// The whole of the data called `name`.
    pub fn new(split: Split, name: impl Into<String>) -> Self {
        Self { split, name: name.into(), span: None, files: Vec::new() }
    }

    /// Narrows it to a part.
    #[must_use]
    pub fn span(self, span: Range<i64>) -> Self {
        Self { span: Some(span), ..self }
    }

    /// Identifies it by the contents of these files, so that a renamed copy is the same data.
    #[must_use]
    pub fn files(self, files: impl IntoIterator<Item = PathBuf>) -> Self {
        Self { files: files.into_iter().collect(), ..self }
    }
}
