//! The one error type that crosses trait boundaries.

use std::fmt::Display;
use std::path::Path;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, which decides whether training retries and how the process exits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting, name or file that the user must correct. Never retried; exit status 2.
    Input,
    /// A NaN or an infinity. Never retried, since it would poison the weights.
    NonFinite,
    /// Anything else. When an env reports it during training, the env is rebuilt.
    Failure,
    /// The process was asked to stop before the work was done. Exit status 130.
    Interrupted,
}

/// A message for the user, and its [`ErrorKind`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// An error of any kind.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    /// See [`ErrorKind::Input`].
    pub fn input(message: impl Display) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    /// See [`ErrorKind::NonFinite`].
    pub fn non_finite(message: impl Display) -> Self {
        Self::new(ErrorKind::NonFinite, message)
    }

    /// See [`ErrorKind::Failure`].
    pub fn failure(message: impl Display) -> Self {
        Self::new(ErrorKind::Failure, message)
    }

    /// See [`ErrorKind::Interrupted`].
    pub fn interrupted() -> Self {
        Self::new(ErrorKind::Interrupted, "interrupted")
    }

    /// A file that the user named could not be read.
    pub fn reading(path: &Path, cause: impl Display) -> Self {
        Self::input(format!("cannot read {}: {cause}", path.display()))
    }

    /// A file could not be written.
    pub fn writing(path: &Path, cause: impl Display) -> Self {
        Self::failure(format!("cannot write {}: {cause}", path.display()))
    }

    /// `name` is not one of `known`. Suggests the nearest, or else lists them.
    pub fn unknown(
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        const MAX_LISTED: usize = 30;
        let known: Vec<String> = known.into_iter().map(|k| k.as_ref().to_owned()).collect();
        let hint = match nearest(name, &known) {
            Some(near) => format!("did you mean `{near}`?"),
            None if known.is_empty() => "there are none".to_owned(),
            None if known.len() > MAX_LISTED => {
                format!("choose from {}, ...", known[..MAX_LISTED].join(", "))
            }
            None => format!("choose from {}", known.join(", ")),
        };
        Self::input(format!("unknown {what} `{name}`; {hint}"))
    }

    /// Puts where it happened in front of the message.
    #[must_use]
    pub fn context(self, place: impl Display) -> Self {
        Self::new(self.kind, format!("{place}: {}", self.message))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

fn nearest<'a>(name: &str, known: &'a [String]) -> Option<&'a str> {
    let name: String = name.chars().take(100).flat_map(char::to_lowercase).collect();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let contained = name.len() >= 3 && candidate.contains(&name);
        strsim::normalized_damerau_levenshtein(&name, &candidate)
            + if contained { 0.4 } else { 0.0 }
    };
    let scored = known.iter().rev().map(|candidate| (likeness(candidate), candidate.as_str()));
    scored.filter(|(score, _)| *score >= 0.5).max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}

/// Returns an [`ErrorKind::Input`] error with the formatted message unless the condition holds.
///
/// State what must be true, so that a NaN is refused too: `require!(rate > 0.0, "...")`.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::input(format!($($message)+)));
        }
    };
}
