//! The layout of a run's folder, its lock and its status file.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use rlgrid_core::{Error, Origin, Registry, Result, require};
use serde::{Deserialize, Serialize};

use crate::identity::Identity;
use crate::lock::FolderLock;
use crate::{RunConfig, SavedPolicy, checkpoint, config, files};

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
    /// The SHA-256 of each of its files and plugins, by name.
    pub inputs: BTreeMap<String, String>,
    /// What runs its networks.
    pub backend: String,
    /// The device on which it last trained, if that is not the processor.
    pub device: Option<String>,
    /// The ways in which it has departed from an unbroken run.
    pub caveats: Vec<String>,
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
        self.read_status()?
    }

    /// The same, or `None` if the file is missing or damaged. One of a later version is refused.
    pub fn status_if_any(&self) -> Result<Option<RunStatus>> {
        self.read_status().map(Result::ok)
    }

    fn read_status(&self) -> Result<Result<RunStatus>> {
        let path = self.0.join("status.json");
        let unreadable = |error: serde_json::Error| Error::reading(&path, error);
        let file: Result<serde_json::Value> = files::read_text(&path, 16)
            .and_then(|text| serde_json::from_str(&text).map_err(unreadable));
        let version = file.as_ref().ok().and_then(|file| file["version"].as_u64()).unwrap_or(0);
        require!(
            version <= STATUS_VERSION,
            "{} has format version {version}, but this rlg reads up to {STATUS_VERSION}",
            path.display()
        );
        Ok(file.and_then(|file| RunStatus::deserialize(file).map_err(unreadable)))
    }

    /// The settings, files and plugins that it has trained with so far.
    pub fn identity(&self, registry: &Registry) -> Result<Identity> {
        self.status_if_any()?;
        Ok(match self.policy().and_then(|file| SavedPolicy::load(&file)) {
            Ok(saved) => {
                let stored = Identity::of_config(registry, &self.config()?);
                stored.with_hashes_of(Identity::of_saved(registry, &saved))
            }
            Err(_) => Identity::of_config(registry, &self.config()?),
        })
    }

    /// Whether a process is training in it now.
    pub fn is_locked(&self) -> bool {
        FolderLock::is_held(&self.0)
    }

    /// The file to evaluate: the best policy if the run validates, else its latest weights.
    pub fn policy(&self) -> Result<PathBuf> {
        let stopped = self
            .status_if_any()?
            .is_some_and(|s| matches!(s.state, RunState::Finished | RunState::Interrupted));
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

    /// `best.safetensors`: the best policy by validation, if the run validates.
    pub fn best_policy_file(&self) -> PathBuf {
        self.0.join("best.safetensors")
    }

    pub(crate) fn write_config(&self, config: &RunConfig) -> Result<()> {
        config::write_table(&self.config_file(), config.to_table())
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

/// Refuses if a plugin that a run used is not loaded.
pub(crate) fn check_plugins(registry: &Registry, used: &[Origin]) -> Result<()> {
    for Origin { name, version, .. } in used {
        require!(
            registry.origins().any(|origin| origin.name == *name),
            "this run needs the plugin `{name}` {version}; load it with --plugin or RLG_PLUGIN_PATH"
        );
    }
    Ok(())
}
