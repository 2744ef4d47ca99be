//! The process's request to stop, for work that is too deep in a loop to be handed a flag.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

/// What a signal handler sets.
pub static FLAG: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Whether the process has been asked to stop.
pub fn requested() -> bool {
    FLAG.load(Ordering::Relaxed)
}
