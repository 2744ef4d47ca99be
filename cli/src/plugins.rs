//! Which plugin libraries the user named.

use std::path::PathBuf;

use rlgrid_core::{Registry, Result, require};
use rlgrid_harness::Request;

/// Loads the libraries named by `--plugin`, by `RLG_PLUGIN_PATH` and by the user's configuration.
pub(crate) fn load(_registry: &mut Registry, flags: &[PathBuf], request: &Request) -> Result<()> {
    let variable = std::env::var_os("RLG_PLUGIN_PATH").unwrap_or_default();
    let listed = std::env::split_paths(&variable).filter(|path| !path.as_os_str().is_empty());
    let paths: Vec<PathBuf> =
        flags.iter().cloned().chain(listed).chain(request.plugins()?).collect();
    require!(paths.is_empty(), "this build cannot load plugins");
    Ok(())
}
