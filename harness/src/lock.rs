//! Keeps two processes from writing into one folder.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use rlgrid_core::{Error, Result};

/// Held until it is dropped. The system frees it however the process ends.
#[derive(Debug)]
pub struct FolderLock {
    _file: File,
}

impl FolderLock {
    const FILE: &str = ".lock";

    /// Makes the folder if need be, and refuses if another process holds it.
    pub fn take(folder: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder).map_err(|error| Error::writing(folder, error))?;
        let path = folder.join(Self::FILE);
        let file = File::options().create(true).append(true).open(&path);
        let file = file.map_err(|error| Error::writing(&path, error))?;
        // `is_held` holds the lock for an instant, which must not turn anyone away.
        for _ in 0..10 {
            match file.try_lock() {
                Ok(()) => return Ok(Self { _file: file }),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => {
                    tracing::warn!(
                        "cannot lock {}: {error}; run only one process there",
                        path.display()
                    );
                    return Ok(Self { _file: file });
                }
            }
        }
        Err(Error::input(format!("another process is working in {}", folder.display())))
    }

    /// Whether a process holds the folder now.
    pub fn is_held(folder: &Path) -> bool {
        let lock = File::open(folder.join(Self::FILE));
        lock.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Whether a file in a folder is the lock's own, and so does not make the folder any less empty.
    pub fn owns(file: &Path) -> bool {
        file.file_name().is_some_and(|name| name == Self::FILE)
    }
}
