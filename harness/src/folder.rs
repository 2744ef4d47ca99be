//! The layout of a run's folder, its lock and its status file.

use std::fs;
use std::path::{Path, PathBuf};

use rlgrid_core::{EnvEntry, Error, ObserverEntry, Origin, Registry, Result, RewardEntry, require};
use serde::{Deserialize, Serialize};

use crate::lock::FolderLock;
use crate::{RunConfig, checkpoint, files};

const STATUS_VERSION: u64 = 1;

/// Where a run stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunState {
    /// It is training, or was killed: [`RunFolder::is_locked`] tells which.
    #[default]
    Running,
    /// It was asked to stop, and saved first.
    Interrupted,
    /// It reached its last step.
    Finished,
    /// It stopped on an error.
    Failed,
}

/// The contents of a run's `status.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RunStatus {
    pub(crate) version: u64,
    /// The version of rlg that last trained it.
    pub rlg_version: String,
    /// Where it stands.
    pub state: RunState,
    /// Decisions taken.
    pub steps: u64,
    /// The wall time of training, over all the times that it was resumed.
    pub seconds: f64,
    /// The hash of its latest weights, once it has stopped.
    pub weights_sha256: Option<String>,
    /// Why it failed.
    pub error: Option<String>,
    /// The plugins that it uses.
    pub plugins: Vec<Origin>,
}

/// A folder that holds, or will hold, one run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunFolder(PathBuf);

impl RunFolder {
    /// Names a folder, without touching it.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// Its path.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Whether a run was started in it.
    pub fn holds_run(&self) -> bool {
        self.config_file().is_file()
    }

    /// Its resolved configuration.
    pub fn config(&self) -> Result<RunConfig> {
        require!(
            self.holds_run(),
            "{} is not a run folder: it has no config.toml",
            self.0.display()
        );
        RunConfig::read(&self.config_file())
    }

    /// What it last said of itself.
    pub fn status(&self) -> Result<RunStatus> {
        let path = self.0.join("status.json");
        serde_json::from_str(&files::read_text(&path, 1)?)
            .map_err(|error| Error::reading(&path, error))
    }

    /// Whether a process is training in it now.
    pub fn is_locked(&self) -> bool {
        FolderLock::is_held(&self.0)
    }

    /// The file to evaluate: the best policy if the run validates, else its latest weights.
    pub fn policy(&self) -> Result<PathBuf> {
        let stopped = self
            .status()
            .is_ok_and(|s| matches!(s.state, RunState::Finished | RunState::Interrupted));
        let latest = checkpoint::list(self).pop().filter(|_| !stopped);
        let candidates = [Some(self.best_policy_file()), latest, Some(self.policy_file())];
        candidates.into_iter().flatten().find(|path| path.is_file()).ok_or_else(|| {
            Error::input(format!("{} holds no policy or checkpoint of a run", self.0.display()))
        })
    }

    /// `episodes.csv`: a row for each training episode.
    pub fn episodes_file(&self) -> PathBuf {
        self.0.join("episodes.csv")
    }

    /// `progress.csv`: the learner's metrics, under Stable-Baselines3's names.
    pub fn progress_file(&self) -> PathBuf {
        self.0.join("progress.csv")
    }

    /// `validation.csv`: a row of pooled metrics for each validation.
    pub fn validation_file(&self) -> PathBuf {
        self.0.join("validation.csv")
    }

    /// For a team, the runs of its agents, which hold the logs. Empty for any other run.
    pub fn agents(&self) -> Vec<Self> {
        let entries = fs::read_dir(self.0.join("agents")).into_iter().flatten().flatten();
        let mut agents: Vec<Self> = entries.map(|entry| Self(entry.path())).collect();
        agents.retain(Self::holds_run);
        agents.sort_by(|a, b| a.0.cmp(&b.0));
        agents
    }

    pub(crate) fn agent(&self, index: usize, name: &str) -> Self {
        let name: String =
            name.chars().take(64).map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
        Self(self.0.join("agents").join(format!("{index}-{name}")))
    }

    fn config_file(&self) -> PathBuf {
        self.0.join("config.toml")
    }

    pub(crate) fn policy_file(&self) -> PathBuf {
        self.0.join("policy.safetensors")
    }

    pub(crate) fn best_policy_file(&self) -> PathBuf {
        self.0.join("best.safetensors")
    }

    pub(crate) fn write_config(&self, config: &RunConfig) -> Result<()> {
        files::write_whole(&self.config_file(), config.to_toml()?)
    }

    pub(crate) fn write_status(&self, status: &RunStatus) -> Result<()> {
        let rlg_version = env!("CARGO_PKG_VERSION").to_owned();
        let status = RunStatus { version: STATUS_VERSION, rlg_version, ..status.clone() };
        let text = serde_json::to_string_pretty(&status).map_err(Error::failure)?;
        files::write_whole(&self.0.join("status.json"), text + "\n")
    }

    /// Makes the folder, which must hold nothing yet, and locks it.
    pub(crate) fn claim(&self) -> Result<FolderLock> {
        let shown = self.0.display();
        require!(!self.0.is_file(), "{shown} is a file; a run needs a folder");
        fs::create_dir_all(&self.0).map_err(|error| Error::writing(&self.0, error))?;
        self.require_empty()?;
        let lock = self.lock()?;
        // Another process may have come and gone before the lock was ours.
        self.require_empty()?;
        Ok(lock)
    }

    fn require_empty(&self) -> Result<()> {
        let shown = self.0.display();
        require!(
            !self.holds_run(),
            "{shown} already holds a run; continue it with --resume, or choose another --out"
        );
        let mut entries =
            fs::read_dir(&self.0).map_err(|error| Error::reading(&self.0, error))?.flatten();
        let empty = entries
            .all(|entry| FolderLock::owns(&entry.path()) || files::is_partial(&entry.path()));
        require!(empty, "{shown} is not empty; choose another --out");
        Ok(())
    }

    pub(crate) fn lock(&self) -> Result<FolderLock> {
        FolderLock::take(&self.0)
    }
}

/// Refuses if a plugin that a run used is not loaded, and warns if it has changed.
pub(crate) fn check_plugins(registry: &Registry, used: &[Origin]) -> Result<()> {
    let loaded: Vec<&Origin> = (registry.all::<EnvEntry>().map(|entry| &entry.origin))
        .chain(registry.all::<ObserverEntry>().map(|entry| &entry.origin))
        .chain(registry.all::<RewardEntry>().map(|entry| &entry.origin))
        .flatten()
        .collect();
    for Origin { name, version, sha256, .. } in used {
        match loaded.iter().find(|origin| origin.name == *name) {
            None => {
                return Err(Error::input(format!(
                    "this run needs the plugin `{name}` {version}; load it with --plugin or RLG_PLUGIN_PATH"
                )));
            }
            Some(now) if now.sha256 != *sha256 => tracing::warn!(
                "the plugin `{name}` has changed since this run: it was {version} ({sha256:.12}), and is {} ({:.12})",
                now.version,
                now.sha256
            ),
            Some(_) => {}
        }
    }
    Ok(())
}
