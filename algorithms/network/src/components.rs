//! What networks that are made of other networks have in common.

use rlgrid_core::{Archive, Result, require};

use crate::{AdamStep, Network};

/// Networks that are trained and stored as one, each under its name.
#[doc(hidden)]
pub struct Components<N: ?Sized> {
    pub names: Vec<String>,
    pub networks: Vec<Box<N>>,
}

#[doc(hidden)]
impl<N: Network + ?Sized> Components<N> {
    pub fn gradient_norm_squared(&self) -> f64 {
        self.networks.iter().map(|network| network.gradient_norm_squared()).sum()
    }

    pub fn step(&mut self, step: AdamStep) {
        self.networks.iter_mut().for_each(|network| network.step(step));
    }

    pub fn store(&self, each: impl Fn(&N) -> Archive) -> Archive {
        let mut archive = Archive::new();
        let named = self.names.iter().zip(&self.networks);
        named.for_each(|(name, network)| archive.nest(name, each(network)));
        archive
    }

    pub fn save(&self) -> Result<Archive> {
        let mut archive = Archive::new();
        for (name, network) in self.names.iter().zip(&self.networks) {
            archive.nest(name, network.save()?);
        }
        Ok(archive)
    }

    pub fn load(
        &mut self,
        mut archive: Archive,
        each: impl Fn(&mut N, Archive) -> Result<()>,
    ) -> Result<()> {
        const OTHER_KIND: &str =
            "the saved network has another `algo.module`, `algo.recurrent` or `agents`";
        for (name, network) in self.names.iter().zip(&mut self.networks) {
            let own = archive.take(name);
            require!(!own.is_empty(), "{OTHER_KIND}");
            each(network, own)?;
        }
        require!(archive.is_empty(), "{OTHER_KIND}");
        Ok(())
    }
}
