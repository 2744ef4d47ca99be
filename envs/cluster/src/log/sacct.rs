//! Slurm's accounting output, with fixed widths or any delimiter.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use rlgrid_core::{Error, Result};
use rlgrid_tables::{Column, Row, Table, Text};

use super::{Clock, JobLog, JobRecord, Repairs};
use crate::slurm::{self, NOT_A_RUN_TIME};
use crate::{HOUR, WEEK};

const ID: &str = "JobID|JobIDRaw";
const SUBMIT: &str = "Submit|SubmitTime";
const ELAPSED: &str = "ElapsedRaw|Elapsed";
const CPUS: &str = "NCPUS|AllocCPUS|AllocTRES|ReqCPUS|ReqTRES";
const NODES: &str = "NNodes|AllocNodes|AllocTRES|ReqNodes|ReqTRES";
pub(super) const COLUMNS: [&str; 8] = [ID, SUBMIT, ELAPSED, CPUS, NODES, "Start", "End", "State"];

/// Fields that users write, and `sacct` prints as they are.
const FREE_TEXT: &str = "JobName|Name|Comment|AdminComment|SystemComment|Constraints|Extra|\
                         SubmitLine|WorkDir|StdIn|StdOut|StdErr|Licenses|Container";
/// The fields that a dump without a header is taken to have.
const FORMAT: &str = "JobID,User,Partition,Submit,Start,End,ElapsedRaw,NCPUS,NNodes";

struct Columns {
    submit: Column,
    cpus: Column,
    /// Without it, there are both `start` and `end`.
    elapsed: Option<Column>,
    nodes: Option<Column>,
    limit: Option<Column>,
    id: Option<Column>,
    user: Option<Column>,
    start: Option<Column>,
    end: Option<Column>,
    free_text: Vec<Column>,
}

fn how_to_export() -> String {
    format!("export with `sacct -a -X -D -P --noconvert -S FIRST_DAY -o {FORMAT},Timelimit`")
}

pub(super) fn read(table: &Table, repairs: Repairs) -> Result<JobLog> {
    let missing = |names: &str| {
        let name = names.split('|').next().unwrap_or(names);
        table.error(format!("there is no column `{name}`; {}", how_to_export()))
    };
    let needed = |names| table.find(names)?.ok_or_else(|| missing(names));
    let (start, end) = (table.find("Start")?, table.find("End")?);
    let free_text = FREE_TEXT.split('|').filter_map(|name| table.find(name).ok().flatten());
    let free_text: Vec<Column> = free_text.collect();
    let columns = Columns {
        submit: needed(SUBMIT)?,
        cpus: needed(CPUS)?,
        elapsed: if start.and(end).is_some() {
            table.find(ELAPSED)?
        } else {
            Some(needed(ELAPSED)?)
        },
        nodes: table.find(NODES)?,
        limit: table.find("TimelimitRaw|Timelimit")?,
        id: table.find(ID)?,
        user: table.find("User")?,
        start,
        end,
        free_text: table.columns().map(|(c, _)| c).filter(|c| free_text.contains(c)).collect(),
    };
    let mut log = read_rows(table, &columns, repairs)?;
    if columns.nodes.is_none() && repairs == Repairs::All {
        log.notes.push("with no column `NNodes`, jobs take as few nodes as they can".into());
    }
    Ok(log)
}

/// What `sacct -n` writes, which can only be read if it has the documented fields.
pub(super) fn read_without_header(text: &Text, repairs: Repairs) -> Result<JobLog> {
    let first =
        text.lines().find(|(_, line)| line.trim_start().starts_with(|c: char| c.is_ascii_digit()));
    let line = first.map_or(1, |(number, _)| number);
    let unknown = || -> Error {
        let formats = "no header of a `sacct` dump or of `hour,duration,nodes,cores` was found, \
                       and this is not a line of an SWF log";
        text.error(line, format!("{formats}; {}", how_to_export()))
    };
    let table = text.table_without_header(line)?;
    let all: Vec<Column> = table.columns().map(|(column, _)| column).collect();
    let [id, user, _, submit, start, end, elapsed, cpus, nodes] = all[..] else {
        return Err(unknown());
    };
    if !table.rows().next().is_some_and(|row| row.is_ok_and(|row| row.time(submit).is_ok())) {
        return Err(unknown());
    }
    let [elapsed, nodes, id, user, start, end] = [elapsed, nodes, id, user, start, end].map(Some);
    let (limit, free_text) = (None, Vec::new());
    let columns = Columns { submit, cpus, elapsed, nodes, limit, id, user, start, end, free_text };
    if let Some((line, cause)) = columns.sign_of_another_order(&table) {
        let advice = format!("with no header, the fields must be {FORMAT}; export without `-n`");
        return Err(text.error(line, format!("{cause}; {advice}")));
    }
    let mut log = read_rows(&table, &columns, repairs)?;
    log.notes.push(format!("there is no header, so the fields are taken to be {FORMAT}"));
    Ok(log)
}

fn read_rows(table: &Table, columns: &Columns, repairs: Repairs) -> Result<JobLog> {
    let has_id = |row: &Row| columns.id.is_none_or(|id| row.text(id).starts_with(char::is_numeric));
    let values = |row: &Row| columns.job(row).ok().filter(|_| has_id(row));
    let rows = || table.rows_with_free_text(&columns.free_text, values);
    let is_whole = |id: &str| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_digit());
    let has_whole_ids = columns.id.is_none_or(|id| rows().flatten().any(|r| is_whole(r.text(id))));
    let (mut log, mut last_id) = (JobLog::default(), String::new());
    let (mut first_end, mut in_utc) = (None::<i64>, true);
    for row in rows() {
        let row = row?;
        let id = columns.id.map(|id| row.text(id));
        let no_user = columns.user.is_some_and(|user| row.text(user).is_empty());
        let is_step = match id.and_then(|id| id.split_once('.')) {
            // A spreadsheet may save the job 100 as `100.0`, which is also its first step.
            Some((job, "0" | "00")) if is_whole(job) && !has_whole_ids => {
                no_user || (columns.user.is_none() && id == Some(&last_id))
            }
            Some(_) if !id.is_some_and(is_cut_short) => true,
            _ => no_user && id.is_none_or(is_cut_short),
        };
        if is_step {
            log.skipped.add("job steps");
            continue;
        }
        id.unwrap_or_default().clone_into(&mut last_id);
        let Some(mut job) = columns.job(&row)? else {
            log.skipped.add("with no run time");
            continue;
        };
        if let Some(id) = id.filter(|id| !is_cut_short(id)) {
            let start = columns.start.map(|start| row.text(start));
            let hasher = BuildHasherDefault::<DefaultHasher>::default();
            job.identity = hasher.hash_one((id, start, job.cpus)) | 1;
        }
        log.push(job).map_err(|limit| row.error(limit))?;
        in_utc = in_utc && row.time(columns.submit)?.offset_seconds() == Some(0);
        if job.run > 0 && columns.end.is_some_and(|end| row.is_missing(end)) {
            log.kept.add("unfinished, at their length so far");
        } else if job.run > 0 && first_end.is_none_or(|first| job.submit < first) {
            let end = seconds_at(&row, columns.end)
                .or_else(|| Some(seconds_at(&row, columns.start)? + i64::from(job.run)));
            first_end = first_end.into_iter().chain(end).min();
        }
    }
    log.clock = if in_utc { Clock::Utc { offset: None, zone: None } } else { Clock::Local };
    if repairs == Repairs::All {
        gather_stragglers(&mut log, first_end);
    }
    Ok(log)
}

/// Whether `sacct`, or a spreadsheet's `2.9E+07`, has lost the end of an ID.
fn is_cut_short(id: &str) -> bool {
    id.ends_with('+') || (id.contains("E+") && id.replace(',', ".").parse::<f64>().is_ok())
}

fn seconds_at(row: &Row, column: Option<Column>) -> Option<i64> {
    let column = column.filter(|&column| !row.is_missing(column))?;
    Some(row.time(column).ok()?.clock_seconds())
}

/// `sacct -S DAY` also lists the few jobs that were submitted long before that day and were still
/// there. They must not stretch the log over months of which it knows nothing else, so they arrive
/// with its first jobs. No job of a dump ends before its first day.
fn gather_stragglers(log: &mut JobLog, first_end: Option<i64>) {
    let mut submits: Vec<i64> = log.jobs.iter().map(|job| job.submit).collect();
    let few = submits.len() / 10;
    if few == 0 {
        return;
    }
    let under_way = first_end.unwrap_or_else(|| *submits.select_nth_unstable(few / 10).1);
    let long_before = under_way - WEEK as i64 * HOUR;
    let stragglers = submits.iter().filter(|&&submit| submit < long_before).count();
    let start = submits.into_iter().filter(|&submit| submit >= long_before).min();
    let Some(start) = start.filter(|_| stragglers <= few) else { return };
    for job in log.jobs.iter_mut().filter(|job| job.submit < start) {
        job.submit = start;
        log.kept.add("submitted over a week before the dump starts, as arriving at its start");
    }
}

impl Columns {
    /// `None` if it ran for a time that the row does not give.
    fn job(&self, row: &Row) -> Result<Option<JobRecord>> {
        let submit = row.time(self.submit)?.clock_seconds();
        let Some(run) = self.seconds(row)? else { return Ok(None) };
        // A job that never started may have been allocated nothing.
        let size = |column, resource| match row.text(column) {
            "" if run == 0.0 => Ok(0),
            _ => count(row, column, resource),
        };
        let cpus = size(self.cpus, "cpu")?;
        let nodes = self.nodes.map_or(Ok(0), |nodes| size(nodes, "node"))?;
        let started = !self.start.is_some_and(|start| row.is_missing(start));
        // `UNLIMITED` and `Partition_Limit` are no request, and a plain number is in minutes.
        let request = self.limit.and_then(|limit| {
            slurm::seconds(row.text(limit)).or_else(|| Some(60.0 * row.number(limit).ok()?))
        });
        let run = if started { run } else { 0.0 };
        let job = JobRecord::new(submit, run, request.unwrap_or_default(), cpus as f64);
        let nodes = u32::try_from(nodes).unwrap_or(u32::MAX);
        Ok(Some(JobRecord { nodes, ..job.map_err(|limit| row.error(limit))? }))
    }

    fn seconds(&self, row: &Row) -> Result<Option<f64>> {
        match (self.elapsed, self.start, self.end) {
            (Some(elapsed), ..) => match row.text(elapsed) {
                "INVALID" => Ok(None),
                clock if clock.contains(':') => {
                    let seconds = slurm::seconds(clock);
                    seconds.map(Some).ok_or_else(|| row.cell_error(elapsed, NOT_A_RUN_TIME))
                }
                _ => Ok(Some(count(row, elapsed, "")? as f64)),
            },
            (None, Some(start), _) if row.is_missing(start) => Ok(Some(0.0)),
            (None, Some(start), Some(end)) if !row.is_missing(end) => {
                let seconds = row.time(end)?.clock_seconds() - row.time(start)?.clock_seconds();
                // The clock may have been put back while the job ran.
                let put_back = if (-HOUR..0).contains(&seconds) { HOUR } else { 0 };
                Ok(Some((seconds + put_back) as f64))
            }
            _ => Ok(None),
        }
    }

    /// A line which shows that the fields of a dump with no header are not the documented ones.
    fn sign_of_another_order(&self, table: &Table) -> Option<(usize, &'static str)> {
        let (mut balance, mut first_misfit) = (0_i64, None);
        for row in table.rows().flatten() {
            let Ok(Some(job)) = self.job(&row) else { continue };
            if job.run > 0 && job.nodes > job.cpus {
                return Some((row.line(), "the job would have more nodes than CPUs"));
            }
            let times = seconds_at(&row, self.start).zip(seconds_at(&row, self.end));
            let Some((start, end)) = times else { continue };
            // A few rows may differ, since jobs are suspended and clocks change.
            let fits = job.submit <= start && (end - start - i64::from(job.run)).abs() <= 2;
            balance += if fits { 1 } else { -1 };
            first_misfit = first_misfit.or((!fits).then_some(row.line()));
        }
        let line = first_misfit.filter(|_| balance < 0)?;
        Some((line, "the job's times would not add up"))
    }
}

/// A count, which `sacct` may shorten to `1.50K`, or list as `resource` in `cpu=4,node=1`.
fn count(row: &Row, column: Column, resource: &str) -> Result<u64> {
    let mut cell = row.text(column);
    if cell.ends_with('+') {
        return Err(row.cell_error(column, format!("is cut short; {}", how_to_export())));
    }
    if cell.contains('=') && !resource.is_empty() {
        let mut entries = cell.split(',').filter_map(|entry| entry.split_once('='));
        cell = entries.find(|(name, _)| *name == resource).map_or("0", |(_, count)| count);
    }
    let shortened = || {
        [('K', 1024.0), ('M', 1024.0 * 1024.0)].into_iter().find_map(|(suffix, size)| {
            let number: f64 = cell.strip_suffix(suffix)?.parse().ok()?;
            (0.0..1e6).contains(&number).then(|| (number * size).round() as u64)
        })
    };
    cell.parse().ok().or_else(shortened).map_or_else(|| row.count(column), Ok)
}
