//! One list of what a learner holds, from which its weights and its checkpoints are both written
//! and both read.

use rlgrid_core::{Archive, Result};
use rlgrid_network::Network;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Parameters;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pass {
    StoreWeights,
    LoadWeights,
    Save,
    Restore,
}

/// Is shown, by name, everything that changes as a [`Model`](crate::Model) trains, and either
/// stores it or replaces it by what was stored. A resume is exact if nothing is left out.
pub struct State {
    pub(crate) pass: Pass,
    pub(crate) archive: Archive,
}

impl State {
    /// A network that is trained. Its parameters are part of the policy file, and a checkpoint adds
    /// Adam's state.
    pub fn network(&mut self, name: &str, network: &mut dyn Network) -> Result<()> {
        match self.pass {
            Pass::StoreWeights => self.archive.nest(name, network.weights()),
            Pass::LoadWeights => network.set_weights(&self.archive.take(name))?,
            Pass::Save => self.archive.nest(name, network.save()?),
            Pass::Restore => network.restore(self.archive.take(name))?,
        }
        Ok(())
    }

    /// A network that follows `online`, which must have been named already. Only a checkpoint holds
    /// it; a run that starts from a policy file makes it a copy.
    pub fn target(
        &mut self,
        name: &str,
        target: &mut dyn Network,
        online: &dyn Network,
    ) -> Result<()> {
        match self.pass {
            Pass::StoreWeights => {}
            Pass::LoadWeights => target.blend_from(online, 1.0),
            Pass::Save => self.archive.nest(name, target.weights()),
            Pass::Restore => target.set_weights(&self.archive.take(name))?,
        }
        Ok(())
    }

    /// Free parameters, which are kept as a network's are.
    pub fn parameters(&mut self, name: &str, parameters: &mut Parameters) -> Result<()> {
        match self.pass {
            Pass::StoreWeights => parameters.store(&mut self.archive, name),
            Pass::LoadWeights => parameters.load(&self.archive, name)?,
            Pass::Save => self.archive.nest(name, parameters.save()?),
            Pass::Restore => parameters.restore(&self.archive.take(name))?,
        }
        Ok(())
    }

    /// Anything small that only a checkpoint holds, such as a counter or a random stream.
    pub fn value<T: Serialize + DeserializeOwned>(
        &mut self,
        name: &str,
        value: &mut T,
    ) -> Result<()> {
        match self.pass {
            Pass::StoreWeights | Pass::LoadWeights => {}
            Pass::Save => self.archive.put(name, value)?,
            Pass::Restore => *value = self.archive.get(name)?,
        }
        Ok(())
    }
}
