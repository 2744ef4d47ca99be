//! Counting what a reader left out or changed.

use std::fmt;

/// Counts by reason, in the order in which the reasons first came up. It prints as
/// `2 job steps, 1 never started`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally(Vec<(&'static str, u64)>);

impl Tally {
    /// Counts one more for `reason`.
    pub fn add(&mut self, reason: &'static str) {
        match self.0.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, count)) => *count += 1,
            None => self.0.push((reason, 1)),
        }
    }

    /// Whether nothing was counted.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut parts = self.0.iter().enumerate();
        parts.try_for_each(|(at, (reason, count))| {
            write!(f, "{}{count} {reason}", if at == 0 { "" } else { ", " })
        })
    }
}
