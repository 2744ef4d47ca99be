//! What was submitted, and how much of it Slurm still has.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use rlgrid_core::Result;
use serde::{Deserialize, Serialize};

use super::{RunId, ask};
use crate::files::{self, Format};
use crate::results::extend_distinct;

/// `slurm/jobs.json`.
#[derive(Default, Serialize, Deserialize)]
pub struct Submitted {
    pub arrays: Vec<Array>,
}

#[derive(Serialize, Deserialize)]
pub struct Array {
    pub job: u64,
    pub name: String,
    /// By array index.
    pub runs: Vec<RunId>,
}

impl Submitted {
    const FORMAT: Format = Format { name: "rlg-slurm-jobs", version: 1 };

    fn file(sweep: &Path) -> PathBuf {
        sweep.join("slurm").join("jobs.json")
    }

    pub fn read(sweep: &Path) -> Result<Self> {
        let file = Self::file(sweep);
        if file.exists() { Self::FORMAT.read(&file) } else { Ok(Self::default()) }
    }

    pub fn write(&self, sweep: &Path) -> Result<()> {
        files::write(&Self::file(sweep), format!("{}\n", Self::FORMAT.encode(self)))
    }
}

/// The part of a sweep that is pending or running.
#[derive(Default)]
pub struct Queue {
    pub arrays: Vec<u64>,
    pub runs: HashMap<RunId, Task>,
}

pub struct Task {
    /// Such as `1234_5`.
    pub name: String,
    pub running: bool,
}

impl Queue {
    /// Slurm is asked only about a sweep that was submitted.
    pub fn read(sweep: &Path) -> Result<Self> {
        let (Submitted { arrays }, mut queue) = (Submitted::read(sweep)?, Self::default());
        if arrays.is_empty() {
            return Ok(queue);
        }
        // By name, because asking for a job that Slurm has forgotten is an error.
        let mut names = Vec::new();
        extend_distinct(&mut names, arrays.iter().map(|array| array.name.as_str()));
        let listing = ask(Command::new("squeue")
            .args(["--noheader", "--all", "--array", "--format=%F %K %T"])
            .arg(format!("--name={}", names.join(","))))?;
        let task = |line: &str| {
            let mut words = line.split_whitespace();
            let (job, index): (u64, usize) =
                (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
            let run = *arrays.iter().rfind(|array| array.job == job)?.runs.get(index)?;
            Some((
                job,
                run,
                Task { name: format!("{job}_{index}"), running: words.next()? == "RUNNING" },
            ))
        };
        for (job, run, task) in listing.lines().filter_map(task) {
            extend_distinct(&mut queue.arrays, [job]);
            queue.runs.insert(run, task);
        }
        Ok(queue)
    }

    /// A sweep that was copied from its cluster must still open.
    pub fn or_empty(sweep: &Path) -> Self {
        let unknown = |error: &_| tracing::info!("the queue is unknown: {error}");
        Self::read(sweep).inspect_err(unknown).unwrap_or_default()
    }
}
