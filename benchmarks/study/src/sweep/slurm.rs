//! A sweep's runs as Slurm job arrays.

mod queue;
mod script;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rlgrid_core::{Error, Result, require};
use serde::Serialize;

pub(super) use self::queue::Queue;
use self::queue::{Array, Submitted};
use self::script::Scripts;
use super::{RunId, Sweep};
use crate::files;

/// Slurm's own default for `MaxArraySize`.
const USUAL_ARRAY_LIMIT: usize = 1001;

/// How a sweep's runs are to be submitted. What is unset is left to the site.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Slurm {
    /// The words that start this program's command line on a node, up to the subcommand.
    pub launcher: Vec<OsString>,
    /// The partition.
    pub partition: Option<String>,
    /// The time limit of a task, in one of `sbatch`'s forms or like `90m`.
    pub time: Option<String>,
    /// The CPUs of a task.
    pub cpus: u16,
    /// The memory of a task, such as `2G`.
    pub memory: Option<String>,
    /// The most tasks that run at once.
    pub at_once: Option<usize>,
    /// How many seconds before its time limit a task is told to save and requeue.
    pub grace: u16,
    /// The most tasks in one array; by default, Slurm is asked.
    pub array_limit: Option<usize>,
    /// More options for `sbatch`, each `--NAME` or `--NAME=VALUE`.
    pub options: Vec<String>,
    /// Whether only to write the batch scripts, without a word to Slurm.
    pub dry_run: bool,
}

/// What [`Sweep::submit`] did.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Submission {
    /// The name of all its jobs.
    pub name: String,
    /// How many runs the scripts hold.
    pub runs: usize,
    /// How many were left out because they are finished.
    pub finished: usize,
    /// How many were left out because they are in the queue already.
    pub queued: usize,
    /// One for each array, then one that writes the report.
    pub scripts: Vec<PathBuf>,
    /// The job of each script, unless it was a dry run.
    pub jobs: Vec<u64>,
}

impl Slurm {
    /// Tasks of one CPU, with two minutes to save.
    pub fn new(launcher: Vec<OsString>) -> Self {
        Self {
            launcher,
            partition: None,
            time: None,
            cpus: 1,
            memory: None,
            at_once: None,
            grace: 120,
            array_limit: None,
            options: Vec::new(),
            dry_run: false,
        }
    }

    /// Puts the array task in which this process runs back in the queue. Slurm then ends the process.
    pub fn requeue_this_task() -> Result<()> {
        // One task's SLURM_JOB_ID is that of the whole array.
        let ids = ["SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID"].map(std::env::var);
        let [Ok(array), Ok(task)] = ids else {
            return Err(Error::failure("cannot requeue, since this is no task of a Slurm array"));
        };
        let status =
            Command::new("scontrol").args(["requeue", &format!("{array}_{task}")]).status();
        match status.map(|status| status.code()) {
            // The signal that ends the task may reach `scontrol` first.
            Ok(Some(0) | None) => Ok(()),
            Ok(_) => Err(Error::failure("Slurm refused to requeue; submit the sweep again")),
            Err(error) => Err(Error::failure(format!("cannot run scontrol: {error}"))),
        }
    }
}

impl Sweep {
    /// Submits the runs that are neither finished nor queued, and a last job that writes the report.
    pub fn submit(&self, slurm: &Slurm) -> Result<Submission> {
        require!(
            slurm.cpus > 0 && slurm.at_once != Some(0) && slurm.array_limit != Some(0),
            "the numbers of CPUs and of tasks must be at least 1"
        );
        let scripts = Scripts::new(slurm, &self.folder)?;
        let queue = if slurm.dry_run { Queue::default() } else { Queue::read(&self.folder)? };
        let (queued, runs): (Vec<RunId>, Vec<RunId>) =
            self.unfinished().into_iter().partition(|run| queue.runs.contains_key(run));
        let mut submission = Submission {
            name: scripts.job_name.clone(),
            runs: runs.len(),
            finished: self.runs().count() - runs.len() - queued.len(),
            queued: queued.len(),
            ..Submission::default()
        };
        if runs.is_empty() {
            return Ok(submission);
        }
        let limit = match slurm.array_limit {
            Some(limit) => limit,
            None if slurm.dry_run => USUAL_ARRAY_LIMIT,
            None => array_limit(&ask(Command::new("scontrol").args(["show", "config"]))?),
        };
        require!(limit > 0, "this Slurm site allows no job arrays (MaxArraySize is 0)");

        let home = self.folder.join("slurm");
        let logs = home.join("logs");
        std::fs::create_dir_all(&logs).map_err(|error| Error::writing(&logs, error))?;
        let (mut submitted, mut earlier) = (Submitted::read(&self.folder)?, queue.arrays);
        for (number, runs) in (submitted.arrays.len() + 1..).zip(runs.chunks(limit)) {
            let script = home.join(format!("array-{number}.sbatch"));
            files::write(&script, scripts.array(runs))?;
            if !slurm.dry_run {
                // Slurm limits each array by itself, so only arrays that follow one another share a limit.
                let job = sbatch(&script, if slurm.at_once.is_some() { &earlier } else { &[] })?;
                submitted.arrays.push(Array {
                    job,
                    name: scripts.job_name.clone(),
                    runs: runs.to_vec(),
                });
                submitted.write(&self.folder)?;
                earlier.push(job);
                submission.jobs.push(job);
            }
            submission.scripts.push(script);
        }
        let script = home.join("report.sbatch");
        files::write(&script, scripts.report(&self.manifest.metric))?;
        if !slurm.dry_run {
            submission.jobs.push(sbatch(&script, &earlier)?);
        }
        submission.scripts.push(script);
        Ok(submission)
    }
}

/// Submits a script, to start once the jobs `after` have ended.
fn sbatch(script: &Path, after: &[u64]) -> Result<u64> {
    let mut command = Command::new("sbatch");
    if !after.is_empty() {
        let jobs: String = after.iter().map(|job| format!(":{job}")).collect();
        command.arg(format!("--dependency=afterany{jobs}"));
    }
    // With `./`, a folder's name cannot pass for an option.
    let answer = ask(command.arg("--parsable").arg(Path::new(".").join(script)))?;
    // Some sites print a banner first, and a federation adds the cluster's name.
    let job = answer.lines().rev().find_map(|line| line.split(';').next()?.trim().parse().ok());
    job.ok_or_else(|| Error::failure(format!("sbatch gave no job id: {}", answer.trim())))
}

/// What one of Slurm's programs prints.
fn ask(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.stdin(Stdio::null()).output().map_err(|error| match error.kind() {
        ErrorKind::NotFound => Error::input(format!("Slurm's `{program}` is not on the PATH")),
        _ => Error::failure(format!("cannot run {program}: {error}")),
    })?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    require!(output.status.success(), "{program} failed: {}", complaint.trim());
    complaint.lines().for_each(|line| tracing::warn!("{line}"));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The most tasks in one array, from what `scontrol show config` prints.
fn array_limit(config: &str) -> usize {
    let number_after = |name: &str| {
        let rest = config.split_once(name)?.1.trim_start_matches([' ', '=']);
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok()
    };
    let limits = ["MaxArraySize", "max_array_tasks"].into_iter().filter_map(number_after);
    limits.min().unwrap_or(USUAL_ARRAY_LIMIT)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_smaller_of_a_sites_two_array_limits_holds() {
        let size = "MailProg = /bin/mail\nMaxArraySize            = 40001\nMaxJobCount = 10\n";
        assert_eq!(super::array_limit(size), 40001);
        let both = format!("{size}SchedulerParameters = bf_continue,max_array_tasks=500,defer\n");
        assert_eq!(super::array_limit(&both), 500);
    }
}
