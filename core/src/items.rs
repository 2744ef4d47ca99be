//! A list in an observation, whose items one network can score one by one.

use serde::{Deserialize, Serialize};

use crate::{Result, Space, require};

/// Says that an observation begins with a list of like items, such as waiting jobs, and that the
/// actions begin with each item's own choices. This is what `algo.module=set` needs.
///
/// An item whose features are all zero is an empty place. The host empties an item whenever the
/// mask forbids all of its choices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Items {
    /// How many places the list has.
    pub count: usize,
    /// How many numbers describe each item.
    pub features: usize,
    /// How many choices, in the order of the mask, or continuous elements belong to each item.
    pub choices: usize,
}

impl Items {
    /// A list from which a discrete action picks one item. Any further actions come after those.
    pub fn new(count: usize, features: usize) -> Self {
        Self { count, features, choices: 1 }
    }

    /// The same with this many choices for each item, as when each has an action branch.
    #[must_use]
    pub fn choices(self, choices: usize) -> Self {
        Self { choices, ..self }
    }

    /// How much of the observation the list takes.
    pub fn width(self) -> usize {
        self.count.saturating_mul(self.features)
    }

    /// Whether these features are those of an empty place.
    #[inline]
    pub fn is_empty(features: &[f32]) -> bool {
        // The shift drops the sign, so that -0 is zero too.
        features.iter().fold(0, |bits, feature| bits | feature.to_bits() << 1) == 0
    }

    pub(crate) fn validate(self, observations: &Space, actions: &Space) -> Result<()> {
        let Self { count, features, choices } = self;
        require!(
            count.min(features).min(choices) > 0
                && self.width() <= observations.width()
                && count.saturating_mul(choices) <= actions.mask_len().max(actions.width()),
            "{count} items of {features} features and {choices} choices do not fit the \
             observation {observations} and the actions {actions}"
        );
        Ok(())
    }

    #[inline]
    pub(crate) fn empty_masked(self, mask: &[bool], observation: &mut [f32]) {
        let items = observation[..self.width()].chunks_exact_mut(self.features);
        for (item, choices) in items.zip(mask.chunks_exact(self.choices)) {
            if !choices.contains(&true) && !Self::is_empty(item) {
                item.fill(0.0);
            }
        }
    }
}
