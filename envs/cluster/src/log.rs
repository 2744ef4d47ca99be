//! Job logs as their files give them: to the second, with nothing rounded or cut.

mod sacct;
mod script;
mod swf;

use std::path::Path;

use chrono_tz::Tz;
use rlgrid_core::random::derive_seed;
use rlgrid_core::{Result, require};
use rlgrid_tables::{Heading, Tally, Text};

use crate::settings::MAX_JOB_HOURS;
use crate::{HOUR, MAX_HOURS, Remarks};

const LIMIT_MIB: u64 = 2 << 10;
const MAX_JOBS: usize = 20_000_000;
const MAX_SECONDS: f64 = 3600.0 * MAX_JOB_HOURS as f64;

/// One run of one job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct JobRecord {
    /// In seconds on the log's [`Clock`].
    pub submit: i64,
    /// In seconds; 0 if it never started.
    pub run: u32,
    /// The time limit that its user asked for, in seconds; 0 if the log has none.
    pub request: u32,
    /// Over all its nodes.
    pub cpus: u32,
    /// 0 if the log does not say.
    pub nodes: u32,
    /// The same for rows that tell of the same run; 0 if nothing identifies it.
    identity: u64,
}

impl JobRecord {
    /// Rounds seconds up, or says which limit a value breaks. A request past the limit is none.
    pub fn new(submit: i64, run: f64, request: f64, cpus: f64) -> Result<Self, String> {
        if !(0.0..=MAX_SECONDS).contains(&run) {
            return Err(format!("the run time must be from 0 to {MAX_JOB_HOURS} hours"));
        }
        if cpus > 1e9 {
            return Err("the job has more than the limit of 1000000000 processors".to_owned());
        }
        let request = if request <= MAX_SECONDS { request } else { 0.0 };
        let [run, request, cpus] = [run, request, cpus].map(|value| value.ceil() as u32);
        Ok(Self { submit, run, request, cpus, ..Self::default() })
    }
}

/// What the seconds of a log count from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Clock {
    /// The first step of an episode.
    Script,
    /// A start that has no date.
    #[default]
    Undated,
    /// 1970 on the site's own clock.
    Local,
    /// 1970 in UTC, with what the file says of the site's clock.
    Utc { offset: Option<i64>, zone: Option<Tz> },
}

/// What is done about rows that tell only a part of a job's story.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Repairs {
    /// Partial records are skipped, and every job keeps its time of submission.
    None,
    /// The parts of a pre-empted job are joined, and jobs from long before a dump arrive at its start.
    All,
}

#[derive(Debug, Default)]
pub(crate) struct JobLog {
    /// What messages call it.
    pub name: String,
    /// By submission, and in the order of the file among equals.
    pub jobs: Vec<JobRecord>,
    pub clock: Clock,
    /// What that clock shows at the log's second 0, if the header says.
    pub origin: Option<i64>,
    /// The size of the machine, if the header gives it.
    pub max_nodes: Option<u64>,
    pub max_cpus: Option<u64>,
    pub skipped: Tally,
    /// Jobs that are played although something is odd about them.
    pub kept: Tally,
    notes: Vec<String>,
}

impl JobLog {
    pub fn read(path: &Path, repairs: Repairs) -> Result<Self> {
        let mut log = parse(&Text::read_at_most(path, LIMIT_MIB)?, repairs)?;
        log.name = path.display().to_string();
        log.jobs.sort_by_key(|job| job.submit);
        log.merge_repeats();
        let span = log.jobs.last().zip(log.jobs.first()).map_or(0, |(b, a)| b.submit - a.submit);
        require!(
            span < MAX_HOURS as i64 * HOUR,
            "{} spans more than the limit of {MAX_HOURS} hours",
            log.name
        );
        Ok(log)
    }

    fn push(&mut self, job: JobRecord) -> Result<(), String> {
        let count = self.jobs.len();
        if count == MAX_JOBS {
            return Err(format!("there are more than the limit of {MAX_JOBS} jobs"));
        }
        if count == self.jobs.capacity() && self.jobs.try_reserve_exact(count / 4 + 64).is_err() {
            return Err("the jobs do not fit in memory".to_owned());
        }
        self.jobs.push(job);
        Ok(())
    }

    /// Dumps that overlap list a job twice, perhaps once before it ended.
    fn merge_repeats(&mut self) {
        let mut places = std::collections::HashMap::new();
        let mut kept = 0;
        for at in 0..self.jobs.len() {
            let job = self.jobs[at];
            if kept > 0 && self.jobs[kept - 1].submit != job.submit {
                places.clear();
                places.shrink_to(16);
            }
            let place = match job.identity {
                0 => kept,
                identity => *places.entry(identity).or_insert(kept),
            };
            if place == kept {
                self.jobs[kept] = job;
                kept += 1;
            } else {
                self.jobs[place].run = self.jobs[place].run.max(job.run);
                self.skipped.add("repeated rows");
            }
        }
        self.jobs.truncate(kept);
    }

    /// Leaves out the jobs that fail a test, and counts them under `reason`.
    pub fn skip_unless(&mut self, reason: &'static str, keep: impl Fn(&JobRecord) -> bool) {
        self.jobs.retain(|job| {
            if !keep(job) {
                self.skipped.add(reason);
            }
            keep(job)
        });
    }

    pub fn require_jobs(&self) -> Result<()> {
        require!(!self.jobs.is_empty(), "{} has no jobs{}", self.name, self.tallies());
        Ok(())
    }

    fn tallies(&self) -> String {
        let tallies = [("skipped", &self.skipped), ("kept", &self.kept)].into_iter();
        let counted = tallies.filter(|(_, tally)| !tally.is_empty());
        counted.map(|(verb, tally)| format!("; {verb} {tally}")).collect()
    }

    /// Tells the user what is played, and what is not.
    pub fn report(&self, played: &str, remarks: &mut Remarks) {
        remarks.notes.push(format!("{}: {played}{}", self.name, self.tallies()));
        remarks.notes.extend(self.notes.iter().map(|note| format!("{}: {note}", self.name)));
    }

    /// What a run calls this data. Dates tell dated logs apart, and their first jobs the others.
    pub fn data_name(&self) -> String {
        if matches!(self.clock, Clock::Local | Clock::Utc { .. }) {
            return "the jobs".to_owned();
        }
        let sizes = self.jobs.iter().take(8).flat_map(|job| [job.run, job.cpus]);
        let mark = sizes.fold(0, |mark, size| derive_seed(mark, "", size.into()));
        format!("the undated jobs {:08x}", mark as u32)
    }
}

/// Tells the format by the content, since logs have no usual extension.
fn parse(text: &Text, repairs: Repairs) -> Result<JobLog> {
    if swf::is_swf(text) {
        return swf::read(text, repairs);
    }
    let known = |names: &[&str], headings: &[Heading]| {
        names.iter().filter(|names| headings.iter().any(|heading| heading.is(names))).count()
    };
    let scores = |headings: &[Heading]| {
        [known(&script::COLUMNS, headings), known(&sacct::COLUMNS, headings)]
    };
    let table = text.table_by(|headings| scores(headings).into_iter().max().unwrap_or_default())?;
    let headings: Vec<Heading> = table.columns().map(|(_, heading)| heading.clone()).collect();
    match scores(&headings) {
        [0, 0] => sacct::read_without_header(text, repairs),
        [script, sacct] if script > sacct || script == script::COLUMNS.len() => {
            script::read(&table)
        }
        _ => sacct::read(&table, repairs),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_keeps_its_seconds_and_its_request() {
        let dump = |name, limit| {
            format!("Submit|Elapsed|NCPUS|{name}\n2025-03-04T08:00:07|00:01:01|5|{limit}\n")
        };
        let swf = "; UnixStartTime: 1741075200\n1 7.9 0 60.2 5 -1 -1 8 5400 -1 1 1 1 1 1 1 -1 -1\n";
        for (file, request) in [
            (dump("Timelimit", "01:30:00"), 5400),
            (dump("TimelimitRaw", "90"), 5400),
            (dump("Timelimit", "Partition_Limit"), 0),
            (swf.to_owned(), 5400),
        ] {
            let log = parse(&Text::decode("log", file.into()).unwrap(), Repairs::None).unwrap();
            let (submit, rest) = (1_741_075_207, JobRecord::default());
            assert_eq!(log.jobs, [JobRecord { submit, run: 61, request, cpus: 5, ..rest }]);
        }
    }
}
