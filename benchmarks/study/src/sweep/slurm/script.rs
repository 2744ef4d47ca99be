//! Batch scripts. A user's text is quoted for `sbatch` in directives, and for the shell elsewhere.

use std::ffi::OsStr;
use std::path::Path;

use rlgrid_core::{Error, Result, require};
use rlgrid_harness::Interval;

use super::{RunId, Slurm};
use crate::config::sha256;
use crate::text::{file_stem, shell_word};

/// The options on which resuming and the status view rely.
const RESERVED: [&str; 6] = ["array", "job-name", "signal", "no-requeue", "open-mode", "wrap"];

pub struct Scripts {
    pub job_name: String,
    /// The `#SBATCH` lines that every script has.
    directives: String,
    /// What a task needs besides.
    array_directives: String,
    throttle: String,
    /// `rlg sweep DIR`, quoted.
    command: String,
    /// The `#SBATCH` lines that name the log of a task and of the report.
    outputs: [String; 2],
}

impl Scripts {
    pub fn new(slurm: &Slurm, folder: &Path) -> Result<Self> {
        let folder = std::path::absolute(folder).map_err(|error| Error::reading(folder, error))?;
        let name = file_stem(&folder.file_name().unwrap_or_default().to_string_lossy());
        let folder = text(folder.as_os_str())?;
        let job_name = format!("rlg-{name:.40}-{:.6}", sha256(folder));

        let mut directives = String::new();
        for (option, value) in [
            ("job-name", Some(job_name.clone())),
            ("partition", slurm.partition.clone()),
            ("time", slurm.time.as_deref().map(time_limit)),
            ("ntasks", Some("1".to_owned())),
            ("cpus-per-task", Some(slurm.cpus.to_string())),
            ("mem", slurm.memory.clone()),
            ("open-mode", Some("append".to_owned())),
        ] {
            directives.extend(value.map(|value| directive(option, Some(&value))).transpose()?);
        }
        for option in &slurm.options {
            let (name, value) =
                option.split_once('=').map_or((&**option, None), |o| (o.0, Some(o.1)));
            let name = name.trim_start_matches('-');
            require!(
                name.len() > 1 && name.chars().all(|c| c.is_ascii_lowercase() || c == '-'),
                "`{}` is not an sbatch option like --account=NAME",
                option.escape_debug()
            );
            require!(!RESERVED.contains(&name), "the sweep sets sbatch's --{name} itself");
            directives += &directive(name, value)?;
        }

        let launcher = slurm.launcher.iter().map(|word| text(word)).collect::<Result<Vec<_>>>()?;
        require!(!launcher.is_empty(), "the command that starts this program is unknown");
        let threads = slurm.cpus.to_string();
        let words = launcher.into_iter().chain(["sweep", folder, "--threads", &threads]);
        let output = |file: &str| {
            directive("output", Some(&format!("{}/slurm/logs/{file}", folder.replace('%', "%%"))))
        };
        Ok(Self {
            job_name,
            directives,
            array_directives: format!(
                "#SBATCH --signal=B:USR1@{}\n#SBATCH --requeue\n",
                slurm.grace
            ),
            throttle: slurm.at_once.map(|tasks| format!("%{tasks}")).unwrap_or_default(),
            command: words.map(shell_word).collect::<Vec<_>>().join(" "),
            outputs: [output("%A_%a.log")?, output("report.log")?],
        })
    }

    pub fn array(&self, runs: &[RunId]) -> String {
        let Self { directives, array_directives, throttle, command, outputs: [output, _], .. } =
            self;
        let line = |runs: &[RunId]| runs.iter().map(|run| format!(" {run}")).collect::<String>();
        let listed: String = runs.chunks(12).map(|runs| format!("   {}\n", line(runs))).collect();
        format!(
            "#!/bin/bash\n{output}{directives}{array_directives}#SBATCH --array=0-{}{throttle}\n\n\
             # TRIAL/SEED, by array index.\nruns=(\n{listed})\n\n\
             # With `exec`, the signal before the time limit reaches rlg, which saves and requeues.\n\
             exec {command} --task \"${{runs[SLURM_ARRAY_TASK_ID]}}\"\n",
            runs.len() - 1
        )
    }

    pub fn report(&self, metric: &str) -> String {
        let Self { directives, command, outputs: [_, output], .. } = self;
        let metric = shell_word(metric);
        format!("#!/bin/bash\n{output}{directives}\nexec {command} --report --metric={metric}\n")
    }
}

fn text(word: &OsStr) -> Result<&str> {
    word.to_str().ok_or_else(|| Error::input(format!("{} is not UTF-8", word.display())))
}

fn directive(option: &str, value: Option<&str>) -> Result<String> {
    let Some(value) = value else { return Ok(format!("#SBATCH --{option}\n")) };
    // A line break would end the directive, and Slurm drops backslashes from a log's name.
    require!(
        !value.contains(|c: char| c.is_control() || c == '\\'),
        "sbatch's --{option} cannot hold a line break or a backslash: `{}`",
        value.escape_debug()
    );
    Ok(match shell_word(value) == value {
        true => format!("#SBATCH --{option}={value}\n"),
        false => format!("#SBATCH --{option}=\"{}\"\n", value.replace('"', "\\\"")),
    })
}

/// `90m` and `2h` become minutes; anything else is for `sbatch` to judge.
fn time_limit(text: &str) -> String {
    match text.parse() {
        Ok(Interval::Time(time)) => time.as_secs().div_ceil(60).max(1).to_string(),
        _ => text.to_owned(),
    }
}
