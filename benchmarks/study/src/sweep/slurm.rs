//! A sweep's runs as Slurm job arrays.
//!
//! One submission is a batch of runs. Each task of its arrays starts with a run of its own. Where
//! the site takes fewer tasks than there are runs, the rest are spare, and go to whichever task is
//! free. A task claims a run before it trains it, so no two tasks train the same one.

mod cause;
mod client;
mod jobs;
mod options;
mod queue;
mod script;
mod task;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rlgrid_core::{Error, Registry, Result};
use rlgrid_harness::internal::FolderLock;
use serde::Serialize;

use self::client::{Answer, Job, Limits};
use self::jobs::{Array, Batch, JobList};
pub use self::options::SlurmOptions;
pub(super) use self::queue::{Place, Queue};
use self::script::{Script, Scripts};
use super::{RunId, Sweep};
use crate::Results;
use crate::text::count;

/// Before each look for a job whose submission got no answer.
const PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_secs(1), Duration::from_secs(3)];

/// How a sweep's runs are to be submitted.
#[derive(Clone, Debug, Default)]
pub struct Slurm {
    /// The words that start this program's command line on a node, up to the subcommand.
    pub launcher: Vec<OsString>,
    /// They are laid over those of the sweep's last submission.
    pub options: SlurmOptions,
    /// Whether to forget the options of the last submission.
    pub reset_options: bool,
    /// Whether only to write the batch scripts, without a word to Slurm.
    pub dry_run: bool,
}

/// What [`Sweep::submit`] did.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Submission {
    /// The name of all its jobs.
    pub name: String,
    /// How many runs it handed over.
    pub runs: usize,
    /// How many array tasks share them.
    pub tasks: usize,
    /// How many were left out because they are finished.
    pub finished: usize,
    /// How many were left out because they are queued or running already.
    pub queued: usize,
    /// The options that applied, those remembered included.
    pub options: SlurmOptions,
    /// One for each array, then one that writes the report.
    pub scripts: Vec<PathBuf>,
    /// The job of each script, unless it was a dry run.
    pub jobs: Vec<u64>,
}

/// Where a sweep keeps its scripts, logs and job list.
fn home(sweep: &Path) -> PathBuf {
    sweep.join("slurm")
}

impl Sweep {
    /// Submits the runs that are neither finished nor queued, and a last job that writes the report.
    pub fn submit(&self, registry: &Registry, slurm: &Slurm) -> Result<Submission> {
        let _lock = FolderLock::take(&home(&self.folder))?;
        let mut list = JobList::read(&self.folder)?;
        let earlier = if slurm.reset_options { &SlurmOptions::default() } else { &list.options };
        let options = slurm.options.over(earlier)?;
        let scripts = Scripts::new(&slurm.launcher, &options, &self.folder)?;
        let queue = match slurm.dry_run {
            true => Queue::default(),
            false => Queue::read(self, &mut list, Some(&scripts.job_name))?,
        };
        queue.require_no_stranger()?;
        let in_hand = |run: &RunId| queue.holds(*run) || self.run_folder(*run).is_locked();
        let (queued, runs): (Vec<_>, Vec<_>) = self.unfinished().into_iter().partition(in_hand);
        let report_is_due = !runs.is_empty()
            || !queue.has_report_job && (!queue.jobs.is_empty() || self.report_is_stale());
        if !runs.is_empty() {
            // What would stop every task, such as a missing plugin, is better told now.
            self.check_inputs(registry)?;
        }

        let cluster = queue.cluster_among(options.clusters());
        let ours = queue.jobs.iter().filter(|job| job.cluster == cluster);
        let mut submitter = Submitter {
            sweep: self,
            earlier: ours.map(|job| job.id).collect(),
            done: Submission {
                name: scripts.job_name.clone(),
                runs: runs.len(),
                finished: self.runs().count() - runs.len() - queued.len(),
                queued: queued.len(),
                options,
                ..Submission::default()
            },
            scripts,
            list,
            cluster,
        };
        if report_is_due {
            let logs = home(&self.folder).join("logs");
            std::fs::create_dir_all(&logs).map_err(|error| Error::writing(&logs, error))?;
            if slurm.dry_run { submitter.rehearse(&runs) } else { submitter.submit(&runs) }?;
        }
        Ok(submitter.done)
    }

    fn report_is_stale(&self) -> bool {
        let written = |path: PathBuf| path.metadata().and_then(|file| file.modified()).ok();
        let latest = self.runs().filter_map(|run| written(self.score_file(run))).max();
        latest > written(self.folder.join(Results::FILE))
    }
}

/// One submission under way.
struct Submitter<'a> {
    sweep: &'a Sweep,
    scripts: Scripts,
    list: JobList,
    /// The clusters to choose among, and then the one chosen, since a job cannot wait for a job on
    /// another.
    cluster: Option<String>,
    /// The sweep's jobs on that cluster.
    earlier: Vec<u64>,
    done: Submission,
}

impl Submitter<'_> {
    fn rehearse(&mut self, runs: &[RunId]) -> Result<()> {
        let size = self.done.options.array_limit.unwrap_or(Limits::USUAL.array);
        for (number, runs) in (self.list.arrays() + 1..).zip(runs.chunks(size)) {
            let path = self.scripts.array(number, runs, None).write(&self.sweep.folder)?;
            self.done.scripts.push(path);
        }
        self.done.tasks = runs.len();
        self.done.scripts.push(self.report_script().write(&self.sweep.folder)?);
        Ok(())
    }

    fn submit(&mut self, runs: &[RunId]) -> Result<()> {
        if !runs.is_empty() {
            self.submit_batch(runs)?;
        }
        let script = self.report_script();
        match self.sbatch(&script, &self.earlier.clone())? {
            Answer::Accepted(job) => {
                self.list.batches.iter_mut().for_each(|batch| batch.has_report_job = true);
                self.accept(&script, job)
            }
            Answer::Refused(why) | Answer::Unknown(why) if self.earlier.is_empty() => {
                Err(Error::failure(format!("the job that writes the report: {why}")))
            }
            Answer::Refused(why) | Answer::Unknown(why) => {
                tracing::warn!("the last task will write the report, since its own job got: {why}");
                Ok(())
            }
        }
    }

    /// Gives as many runs a task of their own as the site allows.
    fn submit_batch(&mut self, runs: &[RunId]) -> Result<()> {
        let limits = client::limits(self.cluster.as_deref())?;
        let mut size = self.done.options.array_limit.unwrap_or(usize::MAX).min(limits.array);
        let mut wanted = runs.len().min(limits.tasks);
        let before = self.list.clone();
        self.list.options = self.done.options.clone();
        self.list.batches.push(Batch::new(&self.done.name, self.cluster.clone(), runs));
        while self.done.tasks < wanted {
            let own = &runs[self.done.tasks..wanted.min(self.done.tasks + size)];
            match self.submit_array(own)? {
                Answer::Accepted(_) => self.done.tasks += own.len(),
                Answer::Refused(why) if self.done.tasks > 0 => {
                    tracing::info!("Slurm takes no more tasks: {why}");
                    return self.list.write(&self.sweep.folder);
                }
                // Only a refusal tells how much room the user's other jobs have left.
                Answer::Refused(why) if own.len() > 1 && client::is_about_a_limit(&why) => {
                    tracing::debug!("Slurm refused {}: {why}", count(own.len(), "task"));
                    (size, wanted) = (own.len() / 2, own.len() / 2);
                }
                Answer::Refused(why) => {
                    return before.write(&self.sweep.folder).and(Err(Error::input(why)));
                }
                Answer::Unknown(why) => {
                    let accepted = self.done.jobs.iter().map(|job| format!("; job {job} went in"));
                    return Err(Error::failure(format!(
                        "{why}{}\nSlurm may still take the array. Submit again later: no run will train twice",
                        accepted.collect::<String>()
                    )));
                }
            }
        }
        Ok(())
    }

    /// The array is listed before Slurm hears of it, so that it is known whatever happens next.
    fn submit_array(&mut self, runs: &[RunId]) -> Result<Answer> {
        let batch = self.list.batches.len();
        let script = self.scripts.array(self.list.arrays() + 1, runs, Some(batch));
        self.list.batches[batch - 1].arrays.push(Array { job: None, tasks: runs.len() });
        self.list.write(&self.sweep.folder)?;
        // Slurm limits each array by itself, so only arrays that follow one another share a limit.
        let after = self.done.options.at_once.map(|_| self.earlier.clone()).unwrap_or_default();
        let answer = self.sbatch(&script, &after)?;
        match &answer {
            Answer::Accepted(job) => {
                self.list.batches[batch - 1].confirm(job);
                self.accept(&script, job.clone())?;
            }
            Answer::Refused(_) => drop(self.list.batches[batch - 1].arrays.pop()),
            Answer::Unknown(_) => {}
        }
        Ok(answer)
    }

    /// Submits a script, to start once the jobs `after` have ended. When `sbatch` times out, the
    /// controller has often taken the job all the same, so it is looked for in the queue.
    fn sbatch(&self, script: &Script, after: &[u64]) -> Result<Answer> {
        let (path, cluster) = (script.write(&self.sweep.folder)?, self.cluster.as_deref());
        let answer = client::sbatch(&path, &script.arguments(after, cluster));
        for pause in if matches!(answer, Answer::Unknown(_)) { &PAUSES[..] } else { &[] } {
            std::thread::sleep(*pause);
            let listed = client::squeue(&[&self.done.name], cluster).unwrap_or_default();
            let new = listed.into_iter().find(|entry| {
                entry.is_active()
                    && entry.index.is_some() == script.is_array
                    && !self.earlier.contains(&entry.job.id)
            });
            if let Some(entry) = new {
                return Ok(Answer::Accepted(entry.job));
            }
        }
        Ok(answer)
    }

    fn accept(&mut self, script: &Script, job: Job) -> Result<()> {
        self.earlier.push(job.id);
        self.cluster = job.cluster;
        self.done.jobs.push(job.id);
        self.done.scripts.push(script.path(&self.sweep.folder));
        self.list.write(&self.sweep.folder)
    }

    fn report_script(&self) -> Script {
        self.scripts.report(&self.sweep.manifest.metric)
    }
}
