//! Finds the code that runs networks by name.

use rlgrid_core::random::Stream;
use rlgrid_core::{Error, Result};

use crate::{Network, NetworkSpec};

/// Backends that are built in only with the Cargo feature of the same name.
const OPTIONAL: [&str; 3] = ["flex", "ndarray", "wgpu"];

type Create = fn(&NetworkSpec, &mut Stream) -> Result<Box<dyn Network>>;

/// A named way to run networks. A crate adds one with `inventory::submit!`.
#[derive(Debug)]
pub struct Backend {
    name: &'static str,
    pub(crate) create: Create,
}

inventory::collect!(Backend);

impl Backend {
    /// `create` makes a network of the given shape. A perceptron's weights are set afterwards, and
    /// it must not touch the stream; a custom module draws its own weights from it.
    pub const fn new(name: &'static str, create: Create) -> Self {
        Self { name, create }
    }

    /// The backend called `name`. If it was left out of this build, the error names the feature.
    pub fn find(name: &str) -> Result<&'static Self> {
        inventory::iter::<Self>().find(|backend| backend.name == name).ok_or_else(|| {
            if OPTIONAL.contains(&name) {
                return Error::input(format!(
                    "the backend `{name}` is not built in; add the Cargo feature `{name}` \
                     (`cargo build --release --features {name}`)"
                ));
            }
            let mut known = Self::names();
            known.extend(OPTIONAL);
            known.sort_unstable();
            known.dedup();
            Error::unknown("backend", name, known)
        })
    }

    /// The names of the backends in this build, in order.
    pub fn names() -> Vec<&'static str> {
        let mut names: Vec<_> = inventory::iter::<Self>().map(|backend| backend.name).collect();
        names.sort_unstable();
        names
    }
}
