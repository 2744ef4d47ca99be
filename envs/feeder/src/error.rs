//! Errors that say where in a script, and in which element, the fault lies.

use std::fmt::{self, Display};
use std::sync::Arc;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A fault in a feeder or in a request about it. The message names the file and line if any.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    is_located: bool,
}

impl Error {
    pub(crate) fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), is_located: false }
    }

    /// `name` is not among `known`. Suggests the nearest, if one is close.
    pub(crate) fn unknown<'a>(
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let name = excerpt(name).to_lowercase();
        let nearest = known
            .into_iter()
            .map(|candidate| (strsim::osa_distance(&name, candidate), candidate))
            .filter(|&(distance, _)| distance <= name.len().div_ceil(3))
            .min();
        match nearest {
            Some((_, nearest)) => {
                Self::new(format!("unknown {what} `{name}`; did you mean `{nearest}`?"))
            }
            None => Self::new(format!("unknown {what} `{name}`")),
        }
    }

    /// Names the element or property concerned.
    pub(crate) fn about(self, subject: impl Display) -> Self {
        if self.is_located { self } else { Self::new(format!("{subject}: {self}")) }
    }

    /// Adds the place. The innermost one stands, so a redirected file reports its own line.
    pub(crate) fn at(self, location: &Location) -> Self {
        Self { is_located: true, ..self.about(location) }
    }
}

/// A line of a script.
#[derive(Clone, Debug)]
pub(crate) struct Location {
    pub file: Arc<str>,
    pub line: usize,
}

impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// The start of a user's text, safe to print in a message.
pub(crate) fn excerpt(text: &str) -> String {
    const SHOWN: usize = 80;
    let printable = text.chars().map(|c| if c.is_control() { '\u{fffd}' } else { c });
    let ellipsis = text.chars().nth(SHOWN).map(|_| '…');
    printable.take(SHOWN).chain(ellipsis).collect()
}

/// Returns an [`Error`] with a formatted message.
macro_rules! bail {
    ($($message:tt)+) => {
        return Err($crate::error::Error::new(format!($($message)+)))
    };
}

/// Returns an [`Error`] unless the condition holds. A comparison with NaN does not hold.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            $crate::error::bail!($($message)+);
        }
    }};
}

pub(crate) use {bail, ensure};
