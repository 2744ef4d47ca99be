//! Batch scripts. A user's text is quoted for `sbatch` in directives, and for the shell elsewhere.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use rlgrid_core::{Error, Result, require};

use super::{RunId, SlurmOptions, client, home};
use crate::files;
use crate::text::{file_stem, shell_word};
use rlgrid_harness::internal::hash_text;

/// An option's name for `sbatch`, and its value if it takes one.
type Directive = (String, Option<String>);

/// What the scripts of one sweep share.
pub struct Scripts {
    pub job_name: String,
    directives: Vec<Directive>,
    grace: u16,
    throttle: String,
    /// `rlg sweep DIR`, quoted.
    command: String,
    /// The folder of the logs, as a pattern for `sbatch`.
    logs: String,
}

pub struct Script {
    pub is_array: bool,
    file: String,
    directives: Vec<Directive>,
    body: String,
}

impl Scripts {
    pub fn new(launcher: &[OsString], options: &SlurmOptions, folder: &Path) -> Result<Self> {
        let folder = std::path::absolute(folder).map_err(|error| Error::reading(folder, error))?;
        let name = file_stem(&folder.file_name().unwrap_or_default().to_string_lossy());
        let folder = text(folder.as_os_str())?;
        let job_name = format!("rlg-{name:.40}-{:.6}", hash_text(folder));
        let logs = format!("{}/slurm/logs", folder.replace('%', "%%"));

        let own = [("job-name", &*job_name), ("ntasks", "1"), ("open-mode", "append")];
        let mut directives = Vec::from(own.map(|(name, value)| set(name, value)));
        directives.extend(options.for_sbatch());
        for (name, value) in directives.iter().chain([&set("output", &logs)]) {
            // A line break would end the directive, and Slurm drops backslashes from a log's name.
            let value = value.as_deref().unwrap_or_default();
            require!(
                !value.contains(|c: char| c.is_control() || c == '\\'),
                "sbatch's --{name} cannot hold a line break or a backslash: `{}`",
                value.escape_debug()
            );
        }

        let launcher = launcher.iter().map(|word| text(word)).collect::<Result<Vec<_>>>()?;
        require!(!launcher.is_empty(), "the command that starts this program is unknown");
        let threads = options.cpus().to_string();
        let words = launcher.into_iter().chain(["sweep", folder, "--threads", &threads]);
        Ok(Self {
            job_name,
            directives,
            grace: options.grace(),
            throttle: options.at_once.map(|tasks| format!("%{tasks}")).unwrap_or_default(),
            command: words.map(shell_word).collect::<Vec<_>>().join(" "),
            logs,
        })
    }

    /// A task for each run. Those of a `batch` go on to its spare runs.
    pub fn array(&self, number: usize, runs: &[RunId], batch: Option<usize>) -> Script {
        let mut directives = self.directives_with_log("%A_%a.log");
        directives.extend([
            set("signal", &format!("B:USR1@{}", self.grace)),
            ("requeue".to_owned(), None),
            set("array", &format!("0-{}{}", runs.len() - 1, self.throttle)),
        ]);
        let line = |runs: &[RunId]| runs.iter().map(|run| format!(" {run}")).collect::<String>();
        let listed: String = runs.chunks(12).map(|runs| format!("   {}\n", line(runs))).collect();
        let batch = batch.map(|batch| format!(" --batch {batch}")).unwrap_or_default();
        let path = client::folder_of("scontrol").map(|folder| {
            let folder = folder.to_string_lossy();
            let why = "# Under --export=NONE, the task must still find Slurm's own programs.";
            format!("{why}\nexport PATH=\"$PATH\":{}\n\n", shell_word(&folder))
        });
        let body = format!(
            "{}# TRIAL/SEED, by array index.\nruns=(\n{listed})\n\n\
             # With `exec`, the signal before the time limit reaches rlg, which saves and requeues.\n\
             exec {} --task \"${{runs[SLURM_ARRAY_TASK_ID]}}\"{batch}\n",
            path.unwrap_or_default(),
            self.command
        );
        Script { is_array: true, file: format!("array-{number}.sbatch"), directives, body }
    }

    pub fn report(&self, metric: &str) -> Script {
        Script {
            is_array: false,
            file: "report.sbatch".to_owned(),
            directives: self.directives_with_log("report.log"),
            body: format!("exec {} --report --metric={}\n", self.command, shell_word(metric)),
        }
    }

    fn directives_with_log(&self, log: &str) -> Vec<Directive> {
        let output = set("output", &format!("{}/{log}", self.logs));
        [output].into_iter().chain(self.directives.clone()).collect()
    }
}

impl Script {
    pub fn path(&self, sweep: &Path) -> PathBuf {
        home(sweep).join(&self.file)
    }

    pub fn write(&self, sweep: &Path) -> Result<PathBuf> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./,=:+@%".contains(c);
        let line = |(name, value): &Directive| match value {
            None => format!("#SBATCH --{name}\n"),
            Some(value) if value.chars().all(is_plain) => format!("#SBATCH --{name}={value}\n"),
            Some(value) => format!("#SBATCH --{name}=\"{}\"\n", value.replace('"', "\\\"")),
        };
        let directives: String = self.directives.iter().map(line).collect();
        files::write(&self.path(sweep), format!("#!/bin/bash\n{directives}\n{}", self.body))?;
        Ok(self.path(sweep))
    }

    /// Its directives again, since `SBATCH_` variables override a script but not the command line.
    /// It goes to one of `clusters`, and starts once the jobs `after` have ended.
    pub fn arguments(&self, after: &[u64], clusters: Option<&str>) -> Vec<String> {
        let mut directives = self.directives.clone();
        if !after.is_empty() {
            let given = directives.iter().rfind(|(name, _)| name == "dependency");
            let given = given.and_then(|(_, value)| value.as_ref()).map(|own| format!("{own},"));
            let jobs: String = after.iter().map(|job| format!(":{job}")).collect();
            let all = format!("{}afterany{jobs}", given.unwrap_or_default());
            directives.push(set("dependency", &all));
        }
        directives.extend(clusters.map(|names| set("clusters", names)));
        let argument = |(name, value)| match value {
            Some(value) => format!("--{name}={value}"),
            None => format!("--{name}"),
        };
        directives.into_iter().map(argument).collect()
    }
}

fn set(name: &str, value: &str) -> Directive {
    (name.to_owned(), Some(value.to_owned()))
}

fn text(word: &OsStr) -> Result<&str> {
    word.to_str().ok_or_else(|| Error::input(format!("{} is not UTF-8", word.display())))
}
