//! A log of jobs, filed by the hour of their submission.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use rlgrid_core::{Result, require};
use rlgrid_tables::{Heading, Tally, Text};

use super::{plain, sacct, swf};
use crate::settings::{MAX_JOB_HOURS, Replay, Settings};
use crate::simulator::Job;
use crate::{MAX_HOURS, Remarks};

const LIMIT_MIB: u64 = 2 << 10;
const MAX_JOBS: usize = 20_000_000;

/// A job as a file gives it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Record {
    /// The hour of its submission on the log's clock.
    pub hour: i64,
    pub minutes: u32,
    pub nodes: u32,
    /// On each node.
    pub cores: u32,
}

/// What a reader makes of a file.
#[derive(Debug, Default)]
pub(super) struct Records {
    pub list: Vec<Record>,
    pub skipped: Tally,
    /// Jobs that are played although something is odd about them.
    pub kept: Tally,
    pub warnings: Vec<String>,
    /// Whether the hours count from the start of an episode, and the sizes stand as written.
    pub is_script: bool,
    /// Whether the clock is known to be UTC.
    pub utc: bool,
}

impl Records {
    /// Adds a job, or says which limit it breaks.
    pub fn push(&mut self, hour: i64, seconds: f64, nodes: u64, cores: u64) -> Result<(), String> {
        if !(0.0..=3600.0 * f64::from(MAX_JOB_HOURS)).contains(&seconds) {
            return Err(format!("the run time must be from 0 to {MAX_JOB_HOURS} hours"));
        }
        if self.list.len() == MAX_JOBS {
            return Err(format!("there are more than the limit of {MAX_JOBS} jobs"));
        }
        let [nodes, cores] = [nodes, cores].map(|count| u32::try_from(count).unwrap_or(u32::MAX));
        let minutes = (seconds / 60.0).ceil().max(1.0) as u32;
        self.list.push(Record { hour, minutes, nodes, cores });
        Ok(())
    }

    /// Counts a job that never started, and says whether to play it.
    pub fn keeps_unstarted(&mut self, settings: &Settings) -> bool {
        let tally = if settings.keep_unstarted { &mut self.kept } else { &mut self.skipped };
        tally.add("that never started");
        settings.keep_unstarted
    }
}

#[derive(Debug)]
pub(crate) struct Log {
    jobs: Vec<Job>,
    /// The true length of each job, where an hourly profile needs it.
    minutes: Vec<u32>,
    /// Where each hour's jobs start, and where the last hour's end.
    starts: Vec<usize>,
    /// The clock at hour 0, in hours since 1970.
    pub first_hour: i64,
    pub is_script: bool,
    pub utc: bool,
}

impl Log {
    pub fn read(path: &Path, settings: &Settings, remarks: &mut Remarks) -> Result<Self> {
        let name = path.display();
        let mut records = read_records(&Text::read_at_most(path, LIMIT_MIB)?, settings)?;
        let Records { is_script, utc, .. } = records;
        let skipped = &records.skipped;
        require!(
            is_script || !records.list.is_empty(),
            "{name} has no jobs{}",
            if skipped.is_empty() { String::new() } else { format!("; skipped {skipped}") }
        );
        records.list.sort_by_key(|record| record.hour);
        let first_hour = records.list.first().filter(|_| !is_script).map_or(0, |first| first.hour);
        // A log ends with an empty hour, which parts it from its own repeat.
        let hours =
            records.list.last().map_or(0, |last| last.hour - first_hour) + 2 - i64::from(is_script);
        require!(
            hours <= MAX_HOURS as i64,
            "{name} spans more than the limit of {MAX_HOURS} hours"
        );
        let mut log = Self {
            jobs: Vec::with_capacity(records.list.len()),
            minutes: Vec::new(),
            starts: Vec::new(),
            first_hour,
            is_script,
            utc,
        };
        let discarded = log.file(&mut records, settings);
        log.starts.resize(hours as usize + 1, log.jobs.len());
        if !is_script {
            log.first_hour += i64::from(settings.jobs_shift_hours);
        }
        log.report(&name.to_string(), records, discarded, remarks);
        Ok(log)
    }

    /// Files the records by hour, and returns the core-hours that did not fit the largest job.
    fn file(&mut self, records: &mut Records, settings: &Settings) -> f64 {
        let mut discarded = 0.0;
        for hour in records.list.chunk_by(|a, b| a.hour == b.hour) {
            self.starts.resize((hour[0].hour - self.first_hour) as usize + 1, self.jobs.len());
            let regrouped =
                (settings.replay == Some(Replay::Grouped)).then(|| grouped(hour, settings));
            for &Record { minutes, nodes, cores, .. } in regrouped.as_deref().unwrap_or(hour) {
                let mut job = Job { hours: minutes.div_ceil(60), nodes, cores };
                if !self.is_script {
                    job.nodes = nodes.clamp(1, settings.job_nodes.max);
                    job.cores = cores.clamp(1, settings.cores_per_node);
                }
                if job.nodes < nodes || job.cores < cores {
                    records.kept.add("cut down to `env.job_nodes.max` or `env.cores_per_node`");
                    let cut = f64::from(nodes) * f64::from(cores) - job.total_cores() as f64;
                    discarded += f64::from(job.hours) * cut.max(0.0);
                } else if cores == 0 {
                    records.kept.add("raised to one core a node");
                }
                if job.nodes > settings.nodes || job.cores > settings.cores_per_node {
                    records.kept.add("too large ever to start");
                }
                self.jobs.push(job);
                self.minutes.extend((settings.replay == Some(Replay::Hourly)).then_some(minutes));
            }
        }
        discarded
    }

    fn report(&self, name: &str, records: Records, discarded: f64, remarks: &mut Remarks) {
        let work: f64 = self.jobs.iter().fold(0.0, |sum, job| sum + job.core_hours() as f64);
        let (jobs, hours) = (self.jobs.len(), self.hours());
        let mut note = format!("{name}: {jobs} jobs with {work} core-hours over {hours} hours");
        for (verb, tally) in [("skipped", &records.skipped), ("kept", &records.kept)] {
            if !tally.is_empty() {
                note += &format!("; {verb} {tally}");
            }
        }
        remarks.notes.push(note);
        remarks
            .warnings
            .extend(records.warnings.iter().map(|warning| format!("{name}: {warning}")));
        if discarded > 0.0 {
            remarks.warnings.push(format!(
                "{name}: {discarded} core-hours ({:.1}%) are left out, from jobs larger than \
                 `env.job_nodes.max` or `env.cores_per_node`",
                100.0 * discarded / (work + discarded)
            ));
        }
    }

    pub fn hours(&self) -> usize {
        self.starts.len() - 1
    }

    fn span(&self, hours: Range<usize>) -> Range<usize> {
        let start = |hour: usize| self.starts[hour.min(self.hours())];
        start(hours.start)..start(hours.end)
    }

    /// The jobs submitted in some hours; there are none past the log's end.
    pub fn jobs(&self, hours: Range<usize>) -> &[Job] {
        &self.jobs[self.span(hours)]
    }

    /// The lengths of those jobs, in hourly replay.
    pub(super) fn minutes(&self, hours: Range<usize>) -> &[u32] {
        &self.minutes[self.span(hours)]
    }

    /// The most jobs in any hour.
    pub(super) fn most_jobs(&self) -> usize {
        self.starts.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or_default()
    }
}

/// Tells the format by the content, since logs have no usual extension.
fn read_records(text: &Text, settings: &Settings) -> Result<Records> {
    if swf::is_swf(text) {
        return swf::read(text, settings);
    }
    let known = |names: &[&str], headings: &[Heading]| {
        names.iter().filter(|names| headings.iter().any(|heading| heading.is(names))).count()
    };
    let scores =
        |headings: &[Heading]| [known(&plain::COLUMNS, headings), known(&sacct::COLUMNS, headings)];
    let table = text.table_by(|headings| scores(headings).into_iter().max().unwrap_or_default())?;
    let headings: Vec<Heading> = table.columns().map(|(_, heading)| heading.clone()).collect();
    match scores(&headings) {
        [0, 0] => sacct::read_without_header(text, settings),
        [plain, sacct] if plain > sacct || plain == plain::COLUMNS.len() => plain::read(&table),
        _ => sacct::read(&table, settings),
    }
}

/// One hour's jobs with those alike together, the most work first. Each group of jobs shorter than
/// an hour becomes a single job of one hour.
fn grouped(hour: &[Record], settings: &Settings) -> Vec<Record> {
    let (mut groups, mut places) = (Vec::<(Record, u64)>::new(), HashMap::new());
    for record in hour {
        let place =
            *places.entry((record.nodes, record.cores, record.minutes)).or_insert(groups.len());
        if place == groups.len() {
            groups.push((*record, 0));
        }
        groups[place].1 += 1;
    }
    let core_minutes = |&(job, count): &(Record, u64)| {
        [job.minutes, job.nodes, job.cores].into_iter().map(u128::from).product::<u128>()
            * u128::from(count)
    };
    groups.sort_by_key(|group| Reverse(core_minutes(group)));
    let pack = |group: &(Record, u64)| {
        let (record, count) = *group;
        if record.minutes >= 60 {
            return std::iter::repeat_n(record, count as usize);
        }
        let cores = u32::try_from(core_minutes(group).div_ceil(60)).unwrap_or(u32::MAX).max(1);
        let nodes = cores.div_ceil(settings.cores_per_node).min(settings.job_nodes.max);
        std::iter::repeat_n(
            Record { minutes: 60, nodes, cores: cores.div_ceil(nodes), ..record },
            1,
        )
    };
    groups.iter().flat_map(pack).collect()
}
