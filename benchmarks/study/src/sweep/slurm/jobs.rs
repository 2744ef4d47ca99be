//! What was submitted, and which task took which run.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use rlgrid_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::client::Job;
use super::{RunId, SlurmOptions, home};
use crate::files::Format;

/// `slurm/jobs.json`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct JobList {
    /// Those of the last submission.
    pub options: SlurmOptions,
    /// Batch 1 comes first.
    pub batches: Vec<Batch>,
    /// All that version 1 had.
    #[serde(skip_serializing)]
    arrays: Vec<ArrayV1>,
}

/// The runs of one submission.
#[derive(Clone, Serialize, Deserialize)]
pub struct Batch {
    /// The name of its jobs.
    pub name: String,
    /// Where they are or, until one is confirmed, may be.
    pub cluster: Option<String>,
    /// The first run of each task, array by array, and then the spare ones.
    pub runs: Vec<RunId>,
    pub arrays: Vec<Array>,
    /// If not, its last task writes the report.
    pub has_report_job: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Array {
    /// `None` until Slurm is known to have taken it.
    pub job: Option<u64>,
    pub tasks: usize,
}

#[derive(Clone, Deserialize)]
struct ArrayV1 {
    job: u64,
    name: String,
    runs: Vec<RunId>,
}

impl JobList {
    const FORMAT: Format = Format { name: "rlg-slurm-jobs", version: 2 };

    pub fn file(sweep: &Path) -> PathBuf {
        home(sweep).join("jobs.json")
    }

    pub fn read(sweep: &Path) -> Result<Self> {
        let file = Self::file(sweep);
        let mut list = if file.exists() { Self::FORMAT.read(&file)? } else { Self::default() };
        list.batches.extend(list.arrays.drain(..).map(|ArrayV1 { job, name, runs }| Batch {
            arrays: vec![Array { job: Some(job), tasks: runs.len() }],
            ..Batch::new(&name, None, &runs)
        }));
        Ok(list)
    }

    pub fn write(&self, sweep: &Path) -> Result<()> {
        Self::FORMAT.write(&Self::file(sweep), self)
    }

    /// How many arrays it holds.
    pub fn arrays(&self) -> usize {
        self.batches.iter().map(|batch| batch.arrays.len()).sum()
    }
}

impl Batch {
    pub fn new(name: &str, cluster: Option<String>, runs: &[RunId]) -> Self {
        let (name, runs) = (name.to_owned(), runs.to_vec());
        Self { name, cluster, runs, arrays: Vec::new(), has_report_job: false }
    }

    /// Whether Slurm was asked to take its last array, and is not known to have.
    pub fn is_in_doubt(&self) -> bool {
        self.arrays.last().is_some_and(|array| array.job.is_none())
    }

    /// Notes the job of its last array.
    pub fn confirm(&mut self, job: &Job) {
        self.cluster.clone_from(&job.cluster);
        if let Some(array) = self.arrays.last_mut() {
            array.job = Some(job.id);
        }
    }

    pub fn jobs(&self) -> impl Iterator<Item = u64> {
        self.arrays.iter().filter_map(|array| array.job)
    }

    /// The name of each confirmed task, in the order of `runs`.
    pub fn tasks(&self) -> impl Iterator<Item = String> {
        let confirmed = self.arrays.iter().map_while(|array| Some((array.job?, array.tasks)));
        confirmed.flat_map(|(job, tasks)| (0..tasks).map(move |index| task_name(job, index)))
    }
}

/// As Slurm writes it, such as `1234_5`.
pub fn task_name(job: impl std::fmt::Display, index: impl std::fmt::Display) -> String {
    format!("{job}_{index}")
}

/// A file for each run of a batch that a task has taken, which holds the task's name. Of several
/// nodes that create one file, only one succeeds, on every shared file system.
pub struct Claims {
    folder: PathBuf,
    /// Those that were there at the last look.
    seen: HashSet<String>,
}

impl Claims {
    pub fn read(sweep: &Path, batch: usize) -> Self {
        let folder = home(sweep).join("claims").join(batch.to_string());
        Self { seen: listing(&folder), folder }
    }

    pub fn name(run: RunId) -> String {
        format!("{}-{}", run.trial, run.seed)
    }

    pub fn is_seen(&self, name: &str) -> bool {
        self.seen.contains(name)
    }

    /// The task that took it, if it was there at the last look.
    pub fn holder(&self, name: &str) -> Option<String> {
        self.is_seen(name).then(|| fs::read_to_string(self.folder.join(name)).ok())?
    }

    /// Whether `task` is the first to ask.
    pub fn take(&mut self, name: &str, task: &str) -> Result<bool> {
        if self.is_seen(name) {
            return Ok(false);
        }
        let path = self.folder.join(name);
        let file = fs::create_dir_all(&self.folder).and_then(|()| File::create_new(&path));
        match file.and_then(|mut file| file.write_all(task.as_bytes())) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                self.seen = listing(&self.folder);
                Ok(false)
            }
            Err(error) => Err(Error::writing(&path, error)),
        }
    }
}

fn listing(folder: &Path) -> HashSet<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
}
