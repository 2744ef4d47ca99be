//! How long work tells of its progress, and is told to stop.

use std::sync::atomic::{AtomicBool, Ordering};

use rlgrid_harness::Progress;

/// Watches a study. The closures that it gives are dropped when their work ends, which suits
/// progress bars.
pub trait Monitor: Sync {
    /// Once this is set, runs save and stop, and nothing new starts.
    fn stop(&self) -> &AtomicBool;

    /// Hears that a run starts training.
    fn training(&self, _run: &str) -> Box<dyn FnMut(&Progress)> {
        Box::new(|_| {})
    }

    /// Hears of work in `total` parts. The closure is called after each part.
    fn counting(&self, _work: &str, _total: u64) -> Box<dyn Fn() + Sync> {
        Box::new(|| {})
    }

    /// Whether [`stop`](Self::stop) is set.
    fn stopped(&self) -> bool {
        self.stop().load(Ordering::Relaxed)
    }
}

/// A stop flag alone, with nobody watching.
impl Monitor for AtomicBool {
    fn stop(&self) -> &AtomicBool {
        self
    }
}
