//! Loads `rlg` plugins into a [`Registry`], where their entries are used like the linked ones.
//!
//! ```no_run
//! let mut registry = rlgrid_core::Registry::linked()?;
//! rlgrid_plugin_host::load(&mut registry, "target/release/librlgrid_plugin_vacuum.so")?;
//! let blueprint = registry.blueprint(&rlgrid_core::TaskConfig::new("vacuum"))?;
//! # Ok::<(), rlgrid_core::Error>(())
//! ```

#![allow(unsafe_code, reason = "this crate is the host's side of the boundary")]

mod call;
mod entry;
mod env;
mod file;
mod library;
mod reply;
mod services;
mod settings;
mod shaping;
mod wrapper;

use std::path::Path;

use rlgrid_core::{Entry, EnvEntry, Kind, ObserverEntry, Origin, Registry, Result};
use rlgrid_core::{RewardEntry, WrapperEntry, require};

use library::Plugin;

/// Adds the entries of the plugin at `path`, or of every plugin in that folder. A plugin that the
/// registry already has is passed over, and an error leaves the registry as it was.
///
/// A plugin is native code that runs with the user's rights, from this moment until the process
/// ends. Load only paths that the user gave, never one found in a run's files.
pub fn load(registry: &mut Registry, path: impl AsRef<Path>) -> Result<()> {
    let in_plugin = |path: &Path| format!("plugin {}", path.display());
    let path = path.as_ref();
    let mut extended = registry.clone();
    for file in file::libraries(path).map_err(|error| error.context(in_plugin(path)))? {
        let added = Plugin::open(&file).and_then(|plugin| add(&mut extended, &plugin));
        added.map_err(|error| error.context(in_plugin(&file)))?;
    }
    *registry = extended;
    Ok(())
}

fn add(registry: &mut Registry, plugin: &Plugin) -> Result<()> {
    if let Some(namesake) = registry.origins().find(|origin| origin.name == plugin.origin.name) {
        require!(
            *namesake == plugin.origin,
            "another file has already given a plugin called `{}` (version {}); name only one",
            namesake.name,
            namesake.version
        );
        return Ok(());
    }
    let Plugin { origin, entries } = plugin;
    entries.all::<EnvEntry>().try_for_each(|entry| adopt(registry, entry, origin))?;
    entries.all::<ObserverEntry>().try_for_each(|entry| adopt(registry, entry, origin))?;
    entries.all::<WrapperEntry>().try_for_each(|entry| adopt(registry, entry, origin))?;
    entries.all::<RewardEntry>().try_for_each(|entry| adopt(registry, entry, origin))
}

fn adopt<F: ?Sized>(registry: &mut Registry, entry: &Entry<F>, origin: &Origin) -> Result<()>
where
    Entry<F>: Kind,
{
    let mut entry = entry.clone();
    entry.origin = Some(origin.clone());
    registry.add(entry)
}
