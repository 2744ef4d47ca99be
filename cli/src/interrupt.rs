//! SIGINT and SIGTERM, which ask training to save and stop.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rlgrid_core::{Error, Result, stop};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// Turns the signals into a flag, for a command that has something to save. A repeated signal does
/// no more than the first, since `timeout` and batch systems often send two at once.
pub(crate) fn listen() -> Result<&'static AtomicBool> {
    for signal in [SIGINT, SIGTERM] {
        flag::register(signal, Arc::clone(&stop::FLAG)).map_err(Error::failure)?;
    }
    // Windows sends no SIGTERM. There, a parent process asks for a stop with Ctrl-Break.
    #[cfg(windows)]
    flag::register(signal_hook::consts::SIGBREAK, Arc::clone(&stop::FLAG))
        .map_err(Error::failure)?;
    // Past a file size limit, a write should fail as on a full disk, not kill the process.
    #[cfg(unix)]
    flag::register(signal_hook::consts::SIGXFSZ, Arc::default()).map_err(Error::failure)?;
    Ok(&stop::FLAG)
}

/// Also stops on SIGUSR1, by which Slurm warns of a time limit. The flag tells whether that came.
pub(crate) fn listen_for_time_limit() -> Result<Arc<AtomicBool>> {
    let warned = Arc::default();
    #[cfg(unix)]
    for target in [&warned, &*stop::FLAG] {
        flag::register(signal_hook::consts::SIGUSR1, Arc::clone(target)).map_err(Error::failure)?;
    }
    Ok(warned)
}

/// Whether a signal came, which makes the exit status 130.
pub(crate) fn happened() -> bool {
    stop::requested()
}
