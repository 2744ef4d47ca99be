//! Transmission topology control: Grid2Op's game and the L2RPN score, as `rlg` environments.
//!
//! Linking this crate registers the envs `topology` (a Grid2Op folder), `topology-case5` and
//! `topology-case14`, with their observers and rewards. [`Topology`] gives direct access, to look a
//! step ahead or to write generated chronics for Grid2Op:
//!
//! ```
//! use rlgrid_core::{Action, Env, Episode, Frame, Split};
//! use rlgrid_topology::Topology;
//!
//! let mut env = Topology::open("topology-case5", &serde_json::json!({ "gate": false }))?;
//! let spec = env.spec();
//! let (mut signals, mut mask) = (vec![0.0; spec.schema.width()], vec![true; spec.mask_len()]);
//! let mut frame = Frame::new(&mut signals, &mut mask);
//! env.reset(&Episode::held_out(Split::Test, 0), &mut frame)?;
//! env.simulate(Action::new(&[15.0]), &mut frame)?;
//! let expected_loading = &frame[spec.schema.find("rho")?.0];
//! assert_eq!(expected_loading.len(), 8);
//! # Ok::<(), rlgrid_core::Error>(())
//! ```

mod agent;
mod baselines;
mod builtin;
mod chronic;
mod competition;
mod declarations;
mod dispatch;
mod env;
mod flow;
mod folder;
mod game;
mod grid;
mod library;
mod lookalike;
mod mixes;
mod nameplate;
mod observers;
mod opf;
mod opponent;
mod orders;
mod picture;
mod provenance;
mod reduction;
mod rewards;
mod rules;
mod score;
mod settings;
mod signals;
mod split;
mod survey;
mod synthetic;
mod unitary;
mod warnings;
mod windows;
mod world;

use rlgrid_core::settings::{Catalog, parse};
use rlgrid_core::{Entry, Error, Registry, Result, register};
use serde_json::Value;

use crate::builtin::Builtin;
pub use crate::env::Topology;
use crate::mixes::Mixes;
pub use crate::reduction::{Reduction, Winners};
use crate::settings::FolderSettings;

const FOLDER_ENV: &str = "topology";

impl Topology {
    /// The registered env called `name`, with a table of settings (or null) laid over its defaults.
    /// Of a folder with several environments and no `mix`, it is the first.
    pub fn open(name: &str, settings: &Value) -> Result<Self> {
        if name == FOLDER_ENV {
            let resolved = Catalog::of(&FolderSettings::default()).resolve("env", settings)?;
            let mut settings: FolderSettings = parse("env", &resolved)?;
            settings.mix = folder::mixes(&settings)?.swap_remove(0);
            return folder::open(settings).and_then(Self::shortlisted);
        }
        let names = Builtin::ALL.map(|grid| grid.env).into_iter().chain([FOLDER_ENV]);
        let grid = Builtin::ALL.into_iter().find(|grid| grid.env == name);
        let grid = grid.ok_or_else(|| Error::unknown("topology env", name, names))?;
        let resolved = Catalog::of(&grid.defaults()).resolve("env", settings)?;
        grid.open(parse("env", &resolved)?).and_then(Self::shortlisted)
    }
}

fn register(registry: &mut Registry) -> Result<()> {
    let about = "Topology control of the grid in a Grid2Op environment folder";
    registry.add(Entry::env(FOLDER_ENV, about, Mixes::open))?;
    for grid in Builtin::ALL {
        let entry =
            Entry::env(grid.env, grid.about, move |s| grid.open(s).and_then(Topology::shortlisted));
        registry.add(entry.defaults(&grid.defaults()))?;
    }
    observers::register(registry)?;
    rewards::register(registry)
}

register!(register);
