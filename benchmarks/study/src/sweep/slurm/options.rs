//! What the user asks of Slurm. A sweep remembers it from one submission to the next.

use rlgrid_core::{Error, Result, require};
use rlgrid_harness::Interval;
use serde::{Deserialize, Serialize};

use crate::text::shell_word;

/// The options on which resuming and the status view rely.
const RESERVED: [&str; 6] = ["array", "job-name", "signal", "no-requeue", "open-mode", "wrap"];
const USUAL_GRACE: u16 = 120;

/// What each job asks for. What is unset is left to the site.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SlurmOptions {
    /// The partition.
    pub partition: Option<String>,
    /// The time limit of a task, in one of `sbatch`'s forms or like `90m`.
    pub time: Option<String>,
    /// The CPUs of a task; by default, one.
    pub cpus: Option<u16>,
    /// The memory of a task, such as `2G`.
    pub memory: Option<String>,
    /// The most tasks that run at once.
    pub at_once: Option<usize>,
    /// How many seconds before its time limit a task is told to save and requeue.
    pub grace: Option<u16>,
    /// The most tasks in one array, if that is fewer than the site allows.
    pub array_limit: Option<usize>,
    /// More options for `sbatch`, each `--NAME` or `--NAME=VALUE`.
    pub sbatch: Vec<String>,
}

impl SlurmOptions {
    /// These, with `earlier` ones where they are silent, checked.
    pub(super) fn over(&self, earlier: &Self) -> Result<Self> {
        let now = self.normalised()?;
        let is_replaced = |old: &&String| now.sbatch.iter().any(|new| split(new).0 == split(old).0);
        let kept = earlier.sbatch.iter().filter(|old| !is_replaced(old));
        let merged = Self {
            sbatch: kept.chain(&now.sbatch).cloned().collect(),
            partition: now.partition.or(earlier.partition.clone()),
            time: now.time.or(earlier.time.clone()),
            cpus: now.cpus.or(earlier.cpus),
            memory: now.memory.or(earlier.memory.clone()),
            at_once: now.at_once.or(earlier.at_once),
            grace: now.grace.or(earlier.grace),
            array_limit: now.array_limit.or(earlier.array_limit),
        };
        let merged = merged.normalised()?;
        merged.check()?;
        Ok(merged)
    }

    /// An option that has a field of its own moves there, however it was given.
    fn normalised(&self) -> Result<Self> {
        let mut options = Self { sbatch: Vec::new(), ..self.clone() };
        for option in &self.sbatch {
            let (name, value) = split(option);
            require!(
                name.len() > 1 && name.chars().all(|c| c.is_ascii_lowercase() || c == '-'),
                "`{}` is not an sbatch option like --account=NAME",
                option.escape_debug()
            );
            require!(!RESERVED.contains(&name), "the sweep sets sbatch's --{name} itself");
            match (name, value.map(str::to_owned)) {
                ("partition", value @ Some(_)) => options.partition = value,
                ("time", value @ Some(_)) => options.time = value,
                ("mem", value @ Some(_)) => options.memory = value,
                ("cpus-per-task", Some(value)) => {
                    let cpus = value.parse().map_err(|error| Error::input(error).context(option));
                    options.cpus = Some(cpus?);
                }
                ("cluster", Some(value)) => options.sbatch.push(format!("--clusters={value}")),
                _ => options.sbatch.push(option.clone()),
            }
        }
        Ok(options)
    }

    fn check(&self) -> Result<()> {
        require!(
            self.cpus() > 0 && self.at_once != Some(0) && self.array_limit != Some(0),
            "the numbers of CPUs and of tasks must be at least 1"
        );
        let time = self.time.clone().or_else(|| std::env::var("SBATCH_TIMELIMIT").ok());
        if let Some(time) = time {
            let grace = self.grace();
            require!(
                minutes(&time).is_none_or(|limit| limit.saturating_mul(60) > grace.into()),
                "a time limit of {time} leaves nothing to train in, since a task saves and \
                 requeues {grace} s before it; give a longer --time or a shorter --grace"
            );
        }
        Ok(())
    }

    pub(super) fn cpus(&self) -> u16 {
        self.cpus.unwrap_or(1)
    }

    pub(super) fn grace(&self) -> u16 {
        self.grace.unwrap_or(USUAL_GRACE)
    }

    /// The clusters among which `sbatch` would choose, unless that is only the local one.
    pub(super) fn clusters(&self) -> Option<String> {
        let given = self.sbatch.iter().map(|option| split(option)).rfind(|o| o.0 == "clusters");
        let inherited = ["SLURM_CLUSTERS", "SBATCH_CLUSTERS"].map(|name| std::env::var(name).ok());
        let given = given.and_then(|(_, value)| value.map(str::to_owned));
        given.into_iter().chain(inherited.into_iter().flatten()).find(|names| !names.is_empty())
    }

    /// Each as `sbatch` names it, with its value.
    pub(super) fn for_sbatch(&self) -> Vec<(String, Option<String>)> {
        // `90m` and `2h` become minutes; anything else is for `sbatch` to judge.
        let time = self.time.as_ref().map(|text| match text.parse() {
            Ok(Interval::Time(time)) => time.as_secs().div_ceil(60).max(1).to_string(),
            _ => text.clone(),
        });
        let own = [
            ("partition", self.partition.clone()),
            ("time", time),
            ("cpus-per-task", Some(self.cpus().to_string())),
            ("mem", self.memory.clone()),
        ];
        let others = self.sbatch.iter().map(|option| split(option));
        (own.into_iter().filter(|(_, value)| value.is_some()))
            .chain(others.map(|(name, value)| (name, value.map(str::to_owned))))
            .map(|(name, value)| (name.to_owned(), value))
            .collect()
    }
}

/// As they would be typed for `sbatch`.
impl std::fmt::Display for SlurmOptions {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let word = |(name, value): (String, Option<String>)| match value {
            Some(value) => format!("--{name}={}", shell_word(&value)),
            None => format!("--{name}"),
        };
        f.write_str(&self.for_sbatch().into_iter().map(word).collect::<Vec<_>>().join(" "))
    }
}

fn split(option: &str) -> (&str, Option<&str>) {
    let option = option.trim_start_matches('-');
    option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)))
}

/// A time limit, rounded up as Slurm does. It is `None` for no limit, and for what is no time.
fn minutes(time: &str) -> Option<u64> {
    if let Ok(Interval::Time(time)) = time.parse() {
        return Some(time.as_secs().div_ceil(60).max(1));
    }
    let (days, clock) = time.split_once('-').map_or((None, time), |(d, clock)| (Some(d), clock));
    let parts = days.into_iter().chain(clock.split(':')).map(|part| part.parse::<u32>().ok());
    let parts: Vec<u32> = parts.collect::<Option<_>>()?;
    let units: &[u64] = match (days, parts.len()) {
        (Some(_), _) => &[86_400, 3600, 60, 1],
        (None, 3) => &[3600, 60, 1],
        (None, _) => &[60, 1],
    };
    let seconds: u64 = parts.into_iter().zip(units).map(|(n, unit)| u64::from(n) * unit).sum();
    (seconds > 0).then(|| seconds.div_ceil(60))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_form_of_a_time_limit_is_read_as_sbatch_reads_it() {
        for (time, minutes) in [
            ("2", Some(2)),
            ("1:30", Some(2)),
            ("1:30:00", Some(90)),
            ("1-2", Some(1560)),
            ("0-0:02", Some(2)),
            ("1-00:00:01", Some(1441)),
            ("90s", Some(2)),
            ("2h", Some(120)),
            ("0", None),
            ("UNLIMITED", None),
        ] {
            assert_eq!(super::minutes(time), minutes, "{time}");
        }
    }
}
