//! Two short jobs side by side, many times in a row.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Past this, waking a thread costs little beside the job.
const LONGEST_WAIT: Duration = Duration::from_micros(300);

/// Like [`rayon::join`], but the job that ends first keeps its thread awake until the other ends.
/// Rayon would let it sleep, and waking it can take a good part of a minibatch's time.
pub fn side_by_side<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    let running = AtomicU8::new(0);
    rayon::join(|| run_and_wait(&running, first), || run_and_wait(&running, second))
}

/// It waits only for a job that has started, so with no thread to spare it does not wait at all.
fn run_and_wait<T>(running: &AtomicU8, job: impl FnOnce() -> T) -> T {
    running.fetch_add(1, Relaxed);
    let result = job();
    running.fetch_sub(1, Relaxed);
    let ended = Instant::now();
    while running.load(Relaxed) > 0 && ended.elapsed() < LONGEST_WAIT {
        std::hint::spin_loop();
    }
    result
}
