//! Where Slurm has each unfinished run of a sweep.

use std::collections::{HashMap, HashSet};

use rlgrid_core::{Result, require};
use rlgrid_harness::internal::FolderLock;

use super::client::{self, Job, Listed};
use super::jobs::{Batch, Claims, JobList, task_name};
use super::{RunId, Sweep, cause, home};
use crate::results::extend_distinct;
use crate::text::count;

/// Where a run that was submitted is now.
#[derive(Clone)]
pub enum Place {
    /// With this task.
    Running(String),
    /// Behind this task or, if it is spare, for any that is free.
    Queued(Option<String>),
    /// This task had it, and is over.
    Ended(String),
}

/// A sweep's jobs at one moment.
#[derive(Default)]
pub struct Queue {
    /// Those that are pending or running.
    pub(super) jobs: Vec<Job>,
    pub(super) has_report_job: bool,
    /// An array under the sweep's name that is not in its list.
    stranger: Option<u64>,
    places: HashMap<RunId, Place>,
    /// Slurm's word for how each task ended, as far as it is known.
    endings: HashMap<String, String>,
}

impl Queue {
    /// Asks Slurm about the jobs in `list`, and any others called `name`. An array that is in doubt
    /// and turns up is confirmed in `list`.
    pub(super) fn read(sweep: &Sweep, list: &mut JobList, name: Option<&str>) -> Result<Self> {
        let (mut names, mut clusters, mut listed) = (Vec::new(), Vec::new(), Vec::new());
        extend_distinct(&mut names, list.batches.iter().map(|batch| &*batch.name).chain(name));
        extend_distinct(&mut clusters, list.batches.iter().map(|batch| batch.cluster.as_deref()));
        if clusters.is_empty() && name.is_some() {
            clusters.push(None);
        }
        for cluster in clusters {
            listed.extend(client::squeue(&names, cluster)?);
        }

        let (mut queue, mut running) = (Self::default(), HashMap::new());
        for entry @ Listed { job, index, state } in &listed {
            let task = index.map(|index| task_name(job.id, index));
            if !entry.is_active() {
                queue.endings.extend(task.map(|task| (task, state.clone())));
                continue;
            }
            extend_distinct(&mut queue.jobs, [job.clone()]);
            let Some(task) = task else {
                queue.has_report_job = true;
                continue;
            };
            running.insert(task, state == "RUNNING");
            if list.batches.iter().flat_map(Batch::jobs).all(|known| known != job.id) {
                match list.batches.iter_mut().rfind(|batch| batch.is_in_doubt()) {
                    Some(batch) => batch.confirm(job),
                    None => queue.stranger = Some(job.id),
                }
            }
        }
        // Read after the queue, so that a run which has just finished does not seem abandoned.
        let unfinished: HashSet<RunId> = sweep.unfinished().into_iter().collect();
        for (number, batch) in (1..).zip(&list.batches) {
            let claims = Claims::read(&sweep.folder, number);
            let is_active = batch.tasks().any(|task| running.contains_key(&task));
            let mut tasks = batch.tasks().fuse();
            for &run in &batch.runs {
                let own = tasks.next();
                if !unfinished.contains(&run) || queue.holds(run) {
                    continue;
                }
                let holder = claims.holder(&Claims::name(run));
                // Its task noted why it failed, and may have gone on to other runs.
                let has_failed = holder.is_some() && sweep.score(run).is_some();
                let place = match holder.or(own).map(|task| (running.get(&task), task)) {
                    _ if has_failed => None,
                    Some((Some(true), task)) => Some(Place::Running(task)),
                    Some((Some(false), task)) => Some(Place::Queued(Some(task))),
                    Some((None, task)) => Some(Place::Ended(task)),
                    None => is_active.then_some(Place::Queued(None)),
                };
                queue.places.remove(&run);
                queue.places.extend(place.map(|place| (run, place)));
            }
        }
        Ok(queue)
    }

    /// With what the site's accounts say of tasks that left the queue. Slurm is asked only about a
    /// sweep that was submitted, and one that was copied to a machine without it has no jobs.
    pub fn of(sweep: &Sweep) -> Result<Self> {
        let mut list = JobList::read(&sweep.folder)?;
        let has_work = || sweep.runs().any(|run| !sweep.is_finished(run));
        if list.batches.is_empty() || client::folder_of("squeue").is_none() || !has_work() {
            return Ok(Self::default());
        }
        let mut queue = Self::read(sweep, &mut list, None)?;
        let forgotten: HashSet<&String> = (queue.places.values())
            .filter_map(|place| match place {
                Place::Ended(task) if !queue.endings.contains_key(task) => Some(task),
                _ => None,
            })
            .collect();
        for batch in list.batches.iter().filter(|b| b.tasks().any(|t| forgotten.contains(&t))) {
            let jobs: Vec<u64> = batch.jobs().collect();
            queue.endings.extend(client::sacct(&jobs, batch.cluster.as_deref()));
        }
        Ok(queue)
    }

    pub fn place(&self, run: RunId) -> Option<&Place> {
        self.places.get(&run)
    }

    /// Whether Slurm will train the run without another submission.
    pub(super) fn holds(&self, run: RunId) -> bool {
        matches!(self.place(run), Some(Place::Running(_) | Place::Queued(_)))
    }

    pub(super) fn held_runs(&self) -> usize {
        self.places.keys().filter(|&&run| self.holds(run)).count()
    }

    /// Why a task that has ended failed, unless it did not.
    pub fn failure(&self, sweep: &Sweep, task: &str) -> Option<String> {
        cause::of_failure(&sweep.folder, task, self.endings.get(task).map(String::as_str))
    }

    /// Of the clusters `wanted`, the one that has jobs of the sweep already, or else all of them.
    pub(super) fn cluster_among(&self, wanted: Option<String>) -> Option<String> {
        let mut used = self.jobs.iter().filter_map(|job| job.cluster.as_ref());
        let wanted = wanted?;
        let is_wanted = |used: &&String| wanted.split(',').any(|name| name == *used);
        used.rfind(is_wanted).cloned().or(Some(wanted))
    }

    pub(super) fn require_no_stranger(&self) -> Result<()> {
        require!(
            self.stranger.is_none(),
            "Slurm has job {} of this sweep, which rlg did not record; wait for it, or cancel it",
            self.stranger.unwrap_or_default()
        );
        Ok(())
    }
}

impl Sweep {
    /// Refuses to train here what Slurm has, or may have, in hand.
    pub(in crate::sweep) fn require_nothing_queued(&self) -> Result<()> {
        let is_submitting = FolderLock::is_held(&home(&self.folder));
        require!(!is_submitting, "another process is submitting this sweep to Slurm");
        let queue = Queue::of(self).map_err(|error| {
            error.context(format!(
                "cannot tell whether Slurm still has runs of this sweep, so none is trained here; \
                 try again, or delete {} if this is a copy",
                JobList::file(&self.folder).display()
            ))
        })?;
        require!(
            queue.held_runs() == 0,
            "Slurm still has {} of this sweep; see --status, and wait or cancel them",
            count(queue.held_runs(), "run")
        );
        queue.require_no_stranger()
    }
}
