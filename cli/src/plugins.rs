//! Which plugin libraries the user named.

use std::path::PathBuf;

use rlgrid_core::{Registry, Result};
use rlgrid_harness::Request;

const VARIABLE: &str = "RLG_PLUGIN_PATH";

/// Loads the libraries named by `--plugin`, by `RLG_PLUGIN_PATH` and by the user's configuration.
pub(crate) fn load(registry: &mut Registry, flags: &[PathBuf], request: &Request) -> Result<()> {
    for path in flags.iter().chain(&request.plugins()?) {
        rlgrid_plugin_host::load(registry, path)?;
    }
    for path in in_environment() {
        rlgrid_plugin_host::load(registry, path).map_err(|error| error.context(VARIABLE))?;
    }
    Ok(())
}

/// The paths in `RLG_PLUGIN_PATH`.
pub(crate) fn in_environment() -> Vec<PathBuf> {
    let listed = std::env::var_os(VARIABLE).unwrap_or_default();
    // An empty item is passed over: it would load whatever lies in the current folder.
    std::env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty()).collect()
}
