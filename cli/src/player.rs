//! Turns `--policy` into something that plays.

use std::path::Path;

use rlgrid_core::{Error, Registry, Result};
use rlgrid_harness::{Player, Request};

/// The baseline called `policy` if the chosen env has one, or else the policy stored at that path.
pub(crate) fn choose(registry: &Registry, request: &Request, policy: &str) -> Result<Player> {
    let path = Path::new(policy);
    let could_be_name = !policy.contains(['/', '\\']) && !path.is_file();
    if could_be_name && request.picked("env").is_some() {
        let baseline = Player::baseline(&request.blueprint(registry)?, policy);
        if baseline.is_ok() || !path.exists() {
            return baseline;
        }
    }
    if could_be_name && !path.exists() {
        return Err(Error::input(format!(
            "there is no file or folder `{policy}`; for a baseline, give --env too"
        )));
    }
    Player::load(registry, path, request)
}
