//! What Slurm's `squeue` prints, as a table or as JSON.

mod json;
mod table;

use std::collections::HashSet;
use std::path::Path;

use chrono::{DateTime, Local};
use chrono_tz::Tz;
use rlgrid_core::Result;
use rlgrid_tables::Text;

use crate::{HOUR, YEAR, clocks};

const MAX_JOBS: usize = 1_000_000;
const HOW_TO_LIST: &str = "list the queue with `squeue -a -r -o '%i|%T|%C|%l|%M|%V|%r'`";
/// What Slurm's backfilling, too, takes for a job with no time limit.
const UNLIMITED: u32 = YEAR as u32 * HOUR as u32;

/// The site's zone, or else that of this computer, which `squeue` shows too.
#[derive(Clone, Copy)]
pub(super) struct SiteClock(pub Option<Tz>);

impl SiteClock {
    /// What it shows at so many seconds since 1970 in UTC.
    pub fn at(self, instant: i64) -> i64 {
        let local = || {
            let time = DateTime::from_timestamp(instant, 0).unwrap_or_default();
            time.with_timezone(&Local).offset().local_minus_utc().into()
        };
        instant + self.0.map_or_else(local, |zone| clocks::offset_at(zone, instant))
    }
}

/// Times are on the site's clock.
#[derive(Default)]
pub(super) struct Listing {
    pub pending: Vec<Pending>,
    pub running: Vec<Started>,
    /// When it was printed, if it shows that.
    pub taken_at: Option<i64>,
    ids: HashSet<String>,
}

#[derive(Clone)]
pub(super) struct Pending {
    pub id: String,
    pub submit: i64,
    pub request: u32,
    pub cores: u32,
    /// Slurm's reason, if that is something other than the job's turn or the machine's load.
    pub blocked: Option<String>,
}

pub(super) struct Started {
    pub cores: u32,
    pub end: ExpectedEnd,
}

#[derive(Clone, Copy)]
pub(super) enum ExpectedEnd {
    At(i64),
    In(i64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Pending,
    Running,
    /// It holds its cores for a moment longer.
    Ending,
    /// It holds no cores, and cannot be started.
    Inactive,
}

impl State {
    /// From its name or its code.
    fn named(name: &str) -> Option<Self> {
        const NAMES: [(State, &str); 4] = [
            (State::Pending, "PENDING PD"),
            (State::Running, "RUNNING R CONFIGURING CF STOPPED ST SIGNALING SI RESIZING RS"),
            (State::Ending, "COMPLETING CG STAGE_OUT SO"),
            (
                State::Inactive,
                "BOOT_FAIL BF CANCELLED CA COMPLETED CD DEADLINE DL FAILED F NODE_FAIL NF \
                 OUT_OF_MEMORY OOM PREEMPTED PR REQUEUE_FED RF REQUEUE_HOLD RH REQUEUED RQ \
                 RESV_DEL_HOLD RD REVOKED RV SPECIAL_EXIT SE SUSPENDED S TIMEOUT TO",
            ),
        ];
        let is_among = |names: &str| names.split(' ').any(|known| known.eq_ignore_ascii_case(name));
        NAMES.iter().find(|(_, names)| is_among(names)).map(|(state, _)| *state)
    }
}

pub(super) fn read(path: &Path, clock: SiteClock) -> Result<Listing> {
    let text = Text::read(path)?;
    match text.as_str().trim_start().chars().next() {
        // With `-h`, an empty queue prints nothing. So does an `squeue` that fails.
        None => Err(text.error(1, format!("the file is empty; {HOW_TO_LIST}"))),
        Some('{') => json::read(&text, clock),
        Some(_) => table::read(&text, clock),
    }
}

/// A job that an administrator holds counts as free, since advice is followed by holding jobs.
fn blocked_by(reason: &str) -> Option<String> {
    const FREE: [&str; 7] =
        ["", "None", "Priority", "Resources", "JobHeldAdmin", "WaitingForScheduling", "Prolog"];
    let reason = reason.trim_start_matches('(').trim_end_matches(')');
    let is_free = FREE.contains(&reason) || reason.starts_with("Nodes required for job are");
    (!is_free).then(|| reason.replace(char::is_control, " "))
}

/// Slurm's time limits are never 0.
fn request(limit_seconds: Option<f64>) -> u32 {
    limit_seconds
        .filter(|&limit| limit >= 1.0)
        .map_or(UNLIMITED, |limit| (limit as u32).min(UNLIMITED))
}

impl Listing {
    /// Adds a job, or each task of an array such as `12_[1-9:2,20%4]`.
    fn add_pending(&mut self, job: Pending) -> Result<(), String> {
        let unreadable = || format!("`{:.80}` is not a whole job ID; {HOW_TO_LIST}", job.id);
        let Some((array, tasks)) = job.id.split_once("_[") else { return self.push_pending(job) };
        let tasks = tasks.strip_suffix(']').ok_or_else(unreadable)?;
        for range in tasks.split('%').next().unwrap_or(tasks).split(',') {
            let (ends, step) = range.split_once(':').unwrap_or((range, "1"));
            let (first, last) = ends.split_once('-').unwrap_or((ends, ends));
            let (Ok(first), Ok(last), Ok(step @ 1..)) =
                (first.parse::<u32>(), last.parse(), step.parse())
            else {
                return Err(unreadable());
            };
            for task in (first..=last).step_by(step) {
                self.push_pending(Pending {
                    id: format!("{array}_{task}"),
                    blocked: job.blocked.clone(),
                    ..job
                })?;
            }
        }
        Ok(())
    }

    fn push_pending(&mut self, job: Pending) -> Result<(), String> {
        if self.is_new(&job.id, job.cores)? {
            self.pending.push(job);
        }
        Ok(())
    }

    fn add_running(&mut self, id: &str, job: Started) -> Result<(), String> {
        if self.is_new(id, job.cores)? {
            self.running.push(job);
        }
        Ok(())
    }

    /// A job that waits in several partitions may be listed once for each.
    fn is_new(&mut self, id: &str, cores: u32) -> Result<bool, String> {
        // IDs go on to `scontrol`, so they must hold nothing else.
        let is_number = |part: &str| part.parse::<u32>().is_ok();
        if !id.splitn(2, ['_', '+']).all(is_number) {
            return Err(format!("`{id:.80}` is not a whole job ID; {HOW_TO_LIST}"));
        }
        if cores == 0 {
            return Err(format!("job {id} has no CPUs"));
        }
        if self.ids.len() == MAX_JOBS {
            return Err(format!("there are more than the limit of {MAX_JOBS} jobs"));
        }
        Ok(self.ids.insert(id.to_owned()))
    }
}
