//! Checkpoint files. Each is a policy file with the rest of the run's state beside the weights.

use std::fs;
use std::path::{Path, PathBuf};

use rlgrid_core::{Archive, Error, Result, require};

use crate::container::{self, Unreadable};
use crate::folder::RunFolder;
use crate::{SavedPolicy, files};

pub(crate) struct Checkpoint {
    pub policy: SavedPolicy,
    pub state: Archive,
}

fn folder(run: &RunFolder) -> PathBuf {
    run.path().join("checkpoints")
}

fn files_in(run: &RunFolder) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder(run)).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// A run's checkpoints, oldest first.
pub(crate) fn list(run: &RunFolder) -> Vec<PathBuf> {
    let numbered = files_in(run).filter_map(|path| {
        let steps =
            path.file_name()?.to_str()?.strip_suffix(".safetensors")?.parse::<u64>().ok()?;
        Some((steps, path))
    });
    let mut found: Vec<(u64, PathBuf)> = numbered.collect();
    found.sort();
    found.into_iter().map(|(_, path)| path).collect()
}

impl Checkpoint {
    pub fn load(path: &Path) -> Result<Self> {
        let checkpoint = Self::read(path)?;
        require!(
            !checkpoint.state.is_empty(),
            "{} is a policy, not a checkpoint; start from it with --init-from",
            path.display()
        );
        Ok(checkpoint)
    }

    fn read(path: &Path) -> Result<Self, Unreadable> {
        let (header, mut state) = container::read(path)?;
        Ok(Self { policy: SavedPolicy::unpack(header, &mut state), state })
    }

    /// The newest sound checkpoint, or `None` if the run has none at all. Damaged ones after it are
    /// set aside, so that they do not count towards those kept.
    pub fn latest(run: &RunFolder) -> Result<Option<Self>> {
        let mut damaged: Vec<(PathBuf, Error)> = Vec::new();
        for path in list(run).into_iter().rev() {
            match Self::read(&path) {
                Ok(checkpoint) => {
                    for (bad, error) in damaged {
                        tracing::warn!("{error}; falling back to {}", path.display());
                        let aside = bad.with_added_extension("damaged");
                        fs::rename(&bad, &aside).map_err(|error| Error::writing(&aside, error))?;
                    }
                    return Ok(Some(checkpoint));
                }
                Err(Unreadable::Damaged(error)) => damaged.push((path, error)),
                Err(Unreadable::Refused(error)) => return Err(error),
            }
        }
        damaged.into_iter().next().map_or(Ok(None), |(_, error)| {
            Err(Error::input(format!("{error}, and no earlier checkpoint is sound")))
        })
    }

    /// Writes it, and only then removes all but the last `keep` (0 keeps all).
    pub fn save(self, run: &RunFolder, keep: usize) -> Result<()> {
        let folder = folder(run);
        fs::create_dir_all(&folder).map_err(|error| Error::writing(&folder, error))?;
        let path = folder.join(format!("{:012}.safetensors", self.policy.steps()));
        self.policy.save_with(&path, self.state)?;
        let surplus = list(run).into_iter().rev().skip(if keep == 0 { usize::MAX } else { keep });
        for old in surplus.chain(files_in(run).filter(|path| files::is_partial(path))) {
            if let Err(error) = fs::remove_file(&old) {
                tracing::warn!("cannot remove {}: {error}", old.display());
            }
        }
        Ok(())
    }
}
