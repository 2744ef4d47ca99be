//! Slurm's own programs, and what they print.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use rlgrid_core::{Error, Result, require};

/// A job, which may be a whole array.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub id: u64,
    /// `None` is the local one.
    pub cluster: Option<String>,
}

/// What became of a submission.
pub enum Answer {
    Accepted(Job),
    Refused(String),
    /// The controller may or may not have taken it.
    Unknown(String),
}

/// A line of `squeue`.
pub struct Listed {
    pub job: Job,
    /// Its place in its array, if it has one.
    pub index: Option<usize>,
    pub state: String,
}

impl Listed {
    /// Whether it may still run. A state that this does not know counts as such.
    pub fn is_active(&self) -> bool {
        const ENDED: [&str; 9] = [
            "BOOT_FAIL",
            "CANCELLED",
            "COMPLETED",
            "DEADLINE",
            "FAILED",
            "NODE_FAIL",
            "OUT_OF_MEMORY",
            "PREEMPTED",
            "TIMEOUT",
        ];
        !ENDED.contains(&self.state.as_str())
    }
}

/// What a site's configuration allows.
#[derive(Debug, PartialEq)]
pub struct Limits {
    /// The most tasks in one array.
    pub array: usize,
    /// The most tasks in one submission.
    pub tasks: usize,
}

impl Limits {
    /// From Slurm's own defaults.
    pub const USUAL: Self = Self { array: 1001, tasks: 5000 };

    /// From what `scontrol show config` prints.
    fn parse(config: &str) -> Self {
        let number = |name: &str| {
            let rest = config.split_once(name)?.1.trim_start_matches([' ', '=']);
            rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok()
        };
        let array = ["MaxArraySize", "max_array_tasks"].into_iter().filter_map(number).min();
        // That count is of everyone's jobs, and `sbatch` takes two minutes to give up on it.
        let tasks = number("MaxJobCount").map(|jobs| (jobs / 2).max(1));
        Self {
            array: array.unwrap_or(Self::USUAL.array),
            tasks: tasks.unwrap_or(Self::USUAL.tasks),
        }
    }
}

/// The limits that hold on all of these clusters.
pub fn limits(clusters: Option<&str>) -> Result<Limits> {
    let mut least = Limits { array: usize::MAX, tasks: usize::MAX };
    for cluster in each(clusters) {
        // `scontrol` takes one cluster only.
        let mut scontrol = command("scontrol", cluster.filter(|name| *name != "all"));
        let Limits { array, tasks } = Limits::parse(&ask(scontrol.args(["show", "config"]))?);
        least = Limits { array: array.min(least.array), tasks: tasks.min(least.tasks) };
    }
    require!(least.array > 0, "this Slurm site allows no job arrays (MaxArraySize is 0)");
    Ok(least)
}

pub fn sbatch(script: &Path, arguments: &[String]) -> Answer {
    let mut sbatch = command("sbatch", None);
    // The arguments override every other variable that could undo what the sweep relies on.
    for variable in ["ARRAY_INX", "CLUSTERS", "ERROR", "NO_REQUEUE", "SIGNAL"] {
        sbatch.env_remove(format!("SBATCH_{variable}"));
    }
    // With `./`, a folder's name cannot pass for an option.
    sbatch.args(arguments).arg("--parsable").arg(Path::new(".").join(script));
    let output = match run(&mut sbatch) {
        Ok(output) => output,
        Err(error) => return Answer::Refused(error.to_string()),
    };
    let (answer, complaint) = (String::from_utf8_lossy(&output.stdout), complaint(&output));
    if !output.status.success() {
        let cut_off = ["timed out", "zero bytes", "unexpected message", "receive failure"];
        let why = format!("sbatch failed: {complaint}");
        let unknown = output.status.code().is_none() || mentions(&complaint, &cut_off);
        return if unknown { Answer::Unknown(why) } else { Answer::Refused(why) };
    }
    if !complaint.is_empty() {
        tracing::warn!("{complaint}");
    }
    // Some sites print a banner first.
    let job = answer.lines().rev().find_map(|line| {
        let mut parts = line.trim().split(';');
        Some(Job { id: parts.next()?.parse().ok()?, cluster: parts.next().map(str::to_owned) })
    });
    let silent = || Answer::Unknown(format!("sbatch gave no job id: {}", answer.trim()));
    job.map_or_else(silent, Answer::Accepted)
}

/// Whether fewer tasks might pass. A site's own filter may word its refusal as it likes.
pub fn is_about_a_limit(refusal: &str) -> bool {
    mentions(refusal, &["limit", "policy", "maxsubmit", "too many", "temporarily", "queue full"])
}

/// The jobs of these names, with those that ended in the last few minutes. It goes by name, because
/// asking for a job that Slurm has forgotten is an error.
pub fn squeue(names: &[&str], clusters: Option<&str>) -> Result<Vec<Listed>> {
    let mut listed = Vec::new();
    for cluster in each(clusters) {
        let mut squeue = command("squeue", cluster);
        squeue.args(["--noheader", "--all", "--array", "--states=all", "--format=%F %K %T"]);
        let listing = ask(squeue.arg(format!("--name={}", names.join(","))))?;
        listed.extend(listing.lines().filter_map(|line| {
            let mut words = line.split_whitespace();
            let job = Job { id: words.next()?.parse().ok()?, cluster: cluster.map(str::to_owned) };
            Some(Listed { job, index: words.next()?.parse().ok(), state: words.next()?.to_owned() })
        }));
    }
    Ok(listed)
}

/// How the tasks of some arrays ended, by task. It is empty where the site keeps no accounts.
pub fn sacct(arrays: &[u64], cluster: Option<&str>) -> HashMap<String, String> {
    let jobs: Vec<_> = arrays.iter().map(u64::to_string).collect();
    let mut sacct = command("sacct", cluster);
    sacct.args(["--allocations", "--noheader", "--parsable2", "--format=JobID,State"]);
    let listing = ask(sacct.arg(format!("--jobs={}", jobs.join(",")))).unwrap_or_default();
    let entry = |line: &str| {
        let (task, state) = line.split_once('|')?;
        Some((task.to_owned(), state.split(' ').next()?.to_owned()))
    };
    listing.lines().filter_map(entry).collect()
}

/// Puts the task in which this process runs back in the queue. Slurm then ends the process.
pub fn requeue(task: &str) -> Result<()> {
    let output = run(command("scontrol", None).args(["requeue", task]))?;
    match output.status.code() {
        // The signal that ends the task may reach `scontrol` first.
        Some(0) | None => Ok(()),
        Some(_) => Err(Error::failure(format!(
            "Slurm did not requeue the task, so submit the sweep again: {}",
            complaint(&output)
        ))),
    }
}

/// The folder on the `PATH` that holds one of Slurm's programs.
pub fn folder_of(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).find(|folder| folder.join(program).is_file())
}

fn each(clusters: Option<&str>) -> Vec<Option<&str>> {
    clusters.map_or(vec![None], |names| names.split(',').map(Some).collect())
}

/// Without the variables by which a user's profile filters a listing or picks a cluster.
fn command(program: &str, cluster: Option<&str>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        let filters = ["SQUEUE_", "SACCT_"].iter().any(|prefix| text.starts_with(prefix));
        if filters || text == "SLURM_CLUSTERS" {
            command.env_remove(name);
        }
    }
    command.args(cluster.map(|name| format!("--clusters={name}"))).stdin(Stdio::null());
    command
}

fn run(command: &mut Command) -> Result<Output> {
    let program = command.get_program().to_string_lossy().into_owned();
    command.output().map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => {
            Error::input(format!("Slurm's `{program}` is not on the PATH"))
        }
        _ => Error::failure(format!("cannot run {program}: {error}")),
    })
}

/// What a program prints, if it succeeds.
fn ask(command: &mut Command) -> Result<String> {
    let output = run(command)?;
    if !output.status.success() {
        let program = command.get_program().display();
        return Err(Error::failure(format!("{program} failed: {}", complaint(&output))));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn complaint(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).trim().replace('\n', "; ")
}

fn mentions(text: &str, phrases: &[&str]) -> bool {
    let text = text.to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

#[cfg(test)]
mod tests {
    use super::Limits;

    #[test]
    fn the_smaller_of_a_sites_two_array_limits_holds() {
        let size = "MailProg = /bin/mail\nMaxArraySize            = 40001\nMaxJobCount = 10\n";
        assert_eq!(Limits::parse(size), Limits { array: 40001, tasks: 5 });
        let both = format!("{size}SchedulerParameters = bf_continue,max_array_tasks=500,defer\n");
        assert_eq!(Limits::parse(&both).array, 500);
    }
}
