//! Trains many runs on a fixed number of threads.
//!
//! Three equal runs on two threads would leave one thread idle for half the time. So the runs that
//! are left over start too, and all take turns: the three are done in the time of one and a half.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, OnceLock, PoisonError};

use rlgrid_core::{Error, ErrorKind, Result};
use rlgrid_harness::internal::{RunFolder, RunState};
use rlgrid_harness::{Plan, Run};

use crate::Monitor;

const STACK_BYTES: usize = 8 << 20;

pub struct Job<'a> {
    pub label: String,
    pub folder: RunFolder,
    /// Called when the run's turn comes, so that a large sweep holds only a few envs at a time.
    pub plan: Box<dyn Fn() -> Result<Plan> + Sync + 'a>,
    /// Called once the run is trained, now or earlier.
    pub afterwards: Option<Afterwards<'a>>,
}

type Afterwards<'a> = Box<dyn Fn(&Plan) -> Result<()> + Sync + 'a>;

pub fn is_finished(folder: &RunFolder) -> bool {
    folder.status().is_ok_and(|status| status.state == RunState::Finished)
        && folder.policy().is_ok()
}

/// Trains or resumes every job that is not finished, on as many threads as the surrounding `rayon`
/// pool has. For each job, it gives the error that ended it, if any.
pub fn train(jobs: &[Job], monitor: &dyn Monitor) -> Vec<Option<Error>> {
    let has_work = |job: &Job| job.afterwards.is_some() || !is_finished(&job.folder);
    let waiting: Vec<usize> = (0..jobs.len()).filter(|&at| has_work(&jobs[at])).collect();
    let threads = rayon::current_num_threads();
    let workers = waiting.len().min(threads + waiting.len() % threads);
    let (next, turns) = (AtomicUsize::new(0), Turns::new(threads));
    let errors: Vec<OnceLock<Error>> = jobs.iter().map(|_| OnceLock::new()).collect();
    let done = (waiting.len() > workers).then(|| monitor.counting("runs", waiting.len() as u64));
    let done = done.as_deref();
    let work = || {
        while let Some(&at) = waiting.get(next.fetch_add(1, Ordering::Relaxed)) {
            if monitor.stopped() {
                return;
            }
            turns.take();
            let attempt = || train_one(&jobs[at], (threads / workers).max(1), &turns, monitor);
            let outcome = catch_unwind(AssertUnwindSafe(attempt));
            turns.give_back();
            if let Err(error) = outcome.unwrap_or_else(|_| Err(Error::failure("it panicked")))
                && error.kind() != ErrorKind::Interrupted
            {
                tracing::warn!("{} failed: {error}", jobs[at].label);
                errors[at].get_or_init(|| error);
            }
            done.inspect(|done| done());
        }
    };
    std::thread::scope(|scope| (0..workers).for_each(|_| drop(scope.spawn(work))));
    errors.into_iter().map(OnceLock::into_inner).collect()
}

/// In a pool of its own, since a shared one would let a run that waits for part of its own work
/// take up the whole of another's.
fn train_one(job: &Job, threads: usize, turns: &Turns, monitor: &dyn Monitor) -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build();
    pool.map_err(Error::failure)?.install(|| {
        let span = tracing::warn_span!("run", message = %job.label);
        let plan = span.in_scope(&job.plan)?;
        if !is_finished(&job.folder) {
            let mut show = monitor.training(&job.label);
            let trained = span.in_scope(|| {
                Run::open(&plan, job.folder.path())?.train(monitor.stop(), |progress| {
                    show(progress);
                    turns.give_back();
                    turns.take();
                })
            })?;
            if !trained.finished {
                return Ok(());
            }
            let (steps, seconds) = (trained.steps, trained.seconds);
            tracing::info!("{}: trained {steps} steps in {seconds:.1} s", job.label);
        }
        job.afterwards.as_ref().map_or(Ok(()), |afterwards| afterwards(&plan))
    })
}

/// A semaphore that serves its waiters in order.
struct Turns {
    /// Tickets handed out, and tickets that may proceed.
    tickets: Mutex<(usize, usize)>,
    moved: Condvar,
}

impl Turns {
    fn new(at_once: usize) -> Self {
        Self { tickets: Mutex::new((0, at_once)), moved: Condvar::new() }
    }

    fn take(&self) {
        let mut tickets = self.tickets.lock().unwrap_or_else(PoisonError::into_inner);
        let ours = tickets.0;
        tickets.0 += 1;
        drop(self.moved.wait_while(tickets, |tickets| ours >= tickets.1));
    }

    fn give_back(&self) {
        self.tickets.lock().unwrap_or_else(PoisonError::into_inner).1 += 1;
        self.moved.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_more_work_at_once_than_there_are_turns() {
        let (turns, working) = (Turns::new(2), AtomicUsize::new(0));
        let work = || {
            for _ in 0..200 {
                turns.take();
                assert!(working.fetch_add(1, Ordering::SeqCst) < 2);
                std::thread::yield_now();
                working.fetch_sub(1, Ordering::SeqCst);
                turns.give_back();
            }
        };
        std::thread::scope(|scope| (0..5).for_each(|_| drop(scope.spawn(work))));
    }
}
