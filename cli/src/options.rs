//! Flags that several commands share.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use rlgrid_core::{EnvSpec, Registry, Result};
use rlgrid_harness::Request;

/// Flags that every command takes.
#[derive(Args, Clone)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Globals {
    /// Print one JSON document on standard output
    #[arg(long, global = true)]
    pub json: bool,
    /// Load a plugin library, or all in a folder; RLG_PLUGIN_PATH names more
    #[arg(long = "plugin", value_name = "LIBRARY", global = true)]
    pub plugins: Vec<PathBuf>,
    /// How many threads to use; results do not depend on it [default: one per core]
    #[arg(long, value_name = "N", global = true, value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Log only warnings and errors, with no progress bars
    #[arg(long, short, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Log every episode too
    #[arg(long, short, global = true)]
    pub verbose: bool,
    /// The command that starts this program.
    #[arg(skip)]
    pub launcher: Vec<OsString>,
    /// What followed it.
    #[arg(skip)]
    pub arguments: Vec<OsString>,
}

impl Globals {
    pub fn threads(&self) -> usize {
        self.threads.map_or_else(
            || std::thread::available_parallelism().map_or(1, usize::from),
            usize::from,
        )
    }

    /// All that is linked in, and the plugins named by flag, environment or `request`.
    pub fn registry(&self, request: &Request) -> Result<Registry> {
        crate::registry_with(&self.plugins, request)
    }
}

/// Flags that set up a task or a run. `--env` and `--algo` are each command's own.
#[derive(Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Settings (later wins: defaults, the env's preset, --config, flags)")]
pub(crate) struct Settings {
    /// Read settings from a TOML file
    #[arg(long, value_name = "FILE.toml")]
    config: Vec<PathBuf>,
    /// Change one setting, such as algo.gamma=0.9 or env.actions=coupled; see `rlg describe`
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Apply one of the env's named presets
    #[arg(long, value_name = "NAME")]
    preset: Option<String>,
    /// The observer [default: the env's]
    #[arg(long, value_name = "NAME")]
    obs: Option<String>,
    /// The reward [default: the env's]
    #[arg(long, value_name = "NAME")]
    reward: Option<String>,
    /// What runs the networks: fused, ndarray, flex or wgpu [default: fused]
    #[arg(long, value_name = "NAME")]
    backend: Option<String>,
    /// The root of all randomness in training [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl Settings {
    /// The files, then these flags and the command's own (`flags`, by key), then `--set`.
    pub fn request(&self, flags: &[(&str, Option<&str>)]) -> Result<Request> {
        let mut request =
            self.config.iter().try_fold(Request::new(), |request, path| request.file(path))?;
        let own = [
            ("preset", &self.preset),
            ("obs", &self.obs),
            ("reward", &self.reward),
            ("backend", &self.backend),
        ];
        for (key, value) in own.map(|(key, value)| (key, value.as_deref())).iter().chain(flags) {
            if let Some(value) = value {
                request = request.with(key, *value);
            }
        }
        if let Some(seed) = self.seed {
            request = request.with("seed", seed);
        }
        self.set.iter().try_fold(request, |request, assignment| request.set(assignment))
    }
}

/// Logs what an env wants its user to know.
pub(crate) fn announce(env: &EnvSpec) {
    env.notes.iter().for_each(|note| tracing::info!("{note}"));
    env.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
}
