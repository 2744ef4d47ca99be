//! What one task of an array does on its node.

use std::sync::atomic::{AtomicBool, Ordering};

use rlgrid_core::{Error, Registry, Result, require};

use super::jobs::{Batch, Claims, JobList, task_name};
use super::{Queue, RunId, Sweep, client};
use crate::Monitor;

/// The claim of the task that writes the report.
const REPORT: &str = "report";

impl Sweep {
    /// Trains `first` and then, as a task of a `batch`, that batch's spare runs. If it is stopped
    /// and `warned` of the time limit, it requeues the task. It tells whether it falls to this task
    /// to write the report.
    pub fn run_task(
        &self,
        registry: &Registry,
        first: RunId,
        batch: Option<usize>,
        warned: &AtomicBool,
        monitor: &dyn Monitor,
    ) -> Result<bool> {
        // One task's SLURM_JOB_ID is that of the whole array.
        let [job, index] = ["SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID"].map(std::env::var);
        let name = task_name(job.unwrap_or_default(), index.unwrap_or_default());
        let mut share = batch.map(|batch| Share::new(self, batch, &name, first));
        let mut next = match &mut share {
            Some(share) => share.next()?,
            None => Some(first),
        };
        let (mut failure, mut advanced) = (None, false);
        while let Some(run) = next {
            let before = self.run_folder(run).status().unwrap_or_default();
            let outcome = self.train_one(registry, run, monitor);
            if monitor.stopped() && !self.is_finished(run) {
                let now = self.run_folder(run).status().unwrap_or_default();
                // Imitation takes time, but no steps.
                advanced |= now.steps > before.steps || now.seconds > before.seconds + 1.0;
                if warned.load(Ordering::Relaxed) {
                    requeue(&name, advanced)?;
                }
                return Ok(false);
            }
            match outcome {
                // A fault of this run alone is no reason to leave the others.
                Err(error) if self.score(run).is_some() || self.run_folder(run).is_locked() => {
                    failure = Some(error);
                }
                outcome => drop(outcome?),
            }
            advanced = true;
            next = share.as_mut().map(Share::next).transpose()?.flatten();
        }
        let reports = share.as_mut().map(Share::takes_report).transpose()?.unwrap_or_default();
        failure.filter(|_| !reports).map_or(Ok(reports), Err)
    }
}

fn requeue(task: &str, advanced: bool) -> Result<()> {
    if task.starts_with('_') {
        return Err(Error::failure("cannot requeue, since this is no task of a Slurm array"));
    }
    // The limit may be the partition's own, which a submission cannot check.
    require!(
        advanced,
        "the warning of the time limit came before the task had trained anything, so it would \
         requeue for ever; submit again with a longer --time or a shorter --grace"
    );
    tracing::info!("saved before the time limit; requeueing");
    client::requeue(task)
}

/// The runs of a batch that fall to one task.
struct Share<'a> {
    sweep: &'a Sweep,
    batch: usize,
    task: &'a str,
    first: RunId,
    claims: Claims,
    /// Whether the task may have claimed runs before it was requeued.
    restarted: bool,
    /// Those still to try, last first.
    candidates: Vec<RunId>,
    has_spares: bool,
}

impl<'a> Share<'a> {
    fn new(sweep: &'a Sweep, batch: usize, task: &'a str, first: RunId) -> Self {
        let claims = Claims::read(&sweep.folder, batch);
        let (restarted, candidates) = (claims.is_seen(&Claims::name(first)), vec![first]);
        Self { sweep, batch, task, first, claims, restarted, candidates, has_spares: false }
    }

    fn next(&mut self) -> Result<Option<RunId>> {
        while let Some(run) = self.candidates.pop() {
            let name = Claims::name(run);
            if self.claims.take(&name, self.task)? {
                if !self.sweep.is_finished(run) {
                    // From now on, an error there is this task's and not an earlier batch's.
                    let _ = std::fs::remove_file(self.sweep.score_file(run));
                }
                return Ok(Some(run));
            }
            let was_ours = || self.claims.holder(&name).as_deref() == Some(self.task);
            if self.restarted && was_ours() && self.sweep.score(run).is_none() {
                return Ok(Some(run));
            }
        }
        if std::mem::replace(&mut self.has_spares, true) {
            return Ok(None);
        }
        // Only now, since the submission may have been under way when the task began.
        self.candidates = self.listed()?.map(|b| spares(&b, self.first)).unwrap_or_default();
        self.next()
    }

    /// Where Slurm had no room for the report's own job, the last task to end writes it.
    fn takes_report(&mut self) -> Result<bool> {
        let is_last = || Queue::of(self.sweep).is_ok_and(|queue| queue.held_runs() == 0);
        let is_due = self.listed()?.is_some_and(|batch| !batch.has_report_job) && is_last();
        Ok(is_due && self.claims.take(REPORT, self.task)?)
    }

    fn listed(&self) -> Result<Option<Batch>> {
        let batches = JobList::read(&self.sweep.folder)?.batches;
        Ok((1..).zip(batches).find(|(number, _)| *number == self.batch).map(|(_, batch)| batch))
    }
}

/// The runs that have no task, last first for the task that began with `first`. Each task begins
/// with every n-th, so that tasks seldom ask for the same one.
fn spares(batch: &Batch, first: RunId) -> Vec<RunId> {
    let own = batch.runs.iter().position(|&run| run == first).unwrap_or_default();
    let mut tasks = 0;
    for array in &batch.arrays {
        // That this task runs shows that Slurm took its array.
        tasks += if array.job.is_some() || tasks <= own { array.tasks } else { 0 };
    }
    let tasks = tasks.max(own + 1);
    let mut spares: Vec<_> = batch.runs.iter().copied().enumerate().skip(tasks).collect();
    spares.sort_by_key(|(at, _)| std::cmp::Reverse(((at - own) % tasks, *at)));
    spares.into_iter().map(|(_, run)| run).collect()
}
