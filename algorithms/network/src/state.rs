//! How a network in training is stored, so that a checkpoint moves between backends.

use rlgrid_core::{Archive, Result};

/// The parts of what [`Network::save`](crate::Network::save) gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TrainingState {
    /// The parameters, stored under `weights`.
    pub weights: Archive,
    /// Adam's first and second moments, laid out like the weights, under `adam.m` and `adam.v`.
    pub moments: [Archive; 2],
    /// The steps that Adam has taken, as `adam.steps`.
    pub steps: u64,
}

impl TrainingState {
    /// The state with these parts.
    pub fn new(weights: Archive, moments: [Archive; 2], steps: u64) -> Self {
        Self { weights, moments, steps }
    }

    /// Puts the parts in one archive.
    pub fn join(self) -> Result<Archive> {
        let (mut state, [first, second]) = (Archive::new(), self.moments);
        state.nest("weights", self.weights);
        state.nest("adam.m", first);
        state.nest("adam.v", second);
        state.put("adam.steps", &self.steps)?;
        Ok(state)
    }

    /// Undoes [`join`](TrainingState::join).
    pub fn split(mut state: Archive) -> Result<Self> {
        let moments = [state.take("adam.m"), state.take("adam.v")];
        Ok(Self::new(state.take("weights"), moments, state.get("adam.steps")?))
    }
}
