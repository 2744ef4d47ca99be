//! The Standard Workload Format, version 2.2.

use std::collections::{BTreeMap, HashMap};

use chrono::NaiveDateTime;
use rlgrid_core::Result;
use rlgrid_tables::Text;

use super::{Clock, JobLog, JobRecord, Repairs};

const FIELDS: usize = 18;
const HEADER_FIELDS: [&str; 7] = [
    "UnixStartTime",
    "StartTime",
    "TimeZone",
    "TimeZoneString",
    "MaxNodes",
    "MaxProcs",
    "Preemption",
];

fn job_lines(text: &Text) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().map(|(number, line)| (number, line.trim()));
    lines.filter(|(_, line)| !line.is_empty() && !line.starts_with([';', '#', '`']))
}

/// Whether the first line that is no comment starts with many numbers.
pub(super) fn is_swf(text: &Text) -> bool {
    job_lines(text).next().is_some_and(|(_, line)| {
        let fields = || line.split_whitespace().take(FIELDS);
        fields().count() > 10 && fields().filter(|field| field.parse::<f64>().is_err()).count() < 2
    })
}

/// The header fields that bear on a result, each with its line.
struct Header<'a> {
    text: &'a Text,
    fields: HashMap<&'static str, (usize, &'a str)>,
}

impl<'a> Header<'a> {
    fn of(text: &'a Text) -> Result<Self> {
        let mut fields = HashMap::new();
        for (line, content) in text.lines() {
            let entry = content.trim().strip_prefix(';').and_then(|rest| rest.split_once(':'));
            let Some((name, value)) = entry.map(|(name, value)| (name.trim(), value.trim())) else {
                continue;
            };
            let known = HEADER_FIELDS.into_iter().find(|known| known.eq_ignore_ascii_case(name));
            if let Some(name) = known.filter(|_| !value.is_empty())
                && fields.entry(name).or_insert((line, value)).1 != value
            {
                let cause = format!("`{name}` has another value above; a file holds one log");
                return Err(text.error(line, cause));
            }
        }
        Ok(Self { text, fields })
    }

    /// The first word of a field: a size may be followed by those of the partitions.
    fn number(&self, name: &str, limit: f64) -> Result<Option<i64>> {
        let Some(&(line, value)) = self.fields.get(name) else { return Ok(None) };
        let word = value.split([' ', '\t', '(']).next().unwrap_or(value).replace(',', "");
        let number = word.parse::<f64>().ok().filter(|number| number.abs() <= limit);
        let error = || self.text.error(line, format!("`{name}` is not a number within {limit}"));
        Ok(Some(number.ok_or_else(error)? as i64).filter(|&number| number != -1))
    }

    fn size(&self, name: &str) -> Result<Option<u64>> {
        Ok(self.number(name, 1e9)?.filter(|&size| size > 0).map(|size| size as u64))
    }

    /// The site's clock at the start, from `Mon Jul 08 09:10:00 CEST 2024`.
    fn local_start(&self) -> Option<i64> {
        let words: Vec<&str> = self.fields.get("StartTime")?.1.split_whitespace().collect();
        let [_, month, day, time, .., year] = words[..] else { return None };
        let written = format!("{year} {month} {day} {time}");
        let start = NaiveDateTime::parse_from_str(&written, "%Y %b %d %T").ok()?;
        Some(start.and_utc().timestamp())
    }

    /// The clock, and what it shows at the log's second 0.
    fn clock(&self) -> Result<(Clock, i64)> {
        const MAX_OFFSET: i64 = 15 * 3600;
        let local = self.local_start();
        let Some(start) = self.number("UnixStartTime", 1e10)? else {
            return Ok(local.map_or((Clock::Undated, 0), |local| (Clock::Local, local)));
        };
        let shown = local.map(|local| local - start).filter(|offset| offset.abs() <= MAX_OFFSET);
        let offset = self.number("TimeZone", MAX_OFFSET as f64)?.or(shown);
        let zone = self.fields.get("TimeZoneString").map(|&(line, name)| {
            let unknown = "`TimeZoneString` is not a time zone such as `Europe/Stockholm`";
            name.parse().map_err(|_| self.text.error(line, unknown))
        });
        Ok((Clock::Utc { offset, zone: zone.transpose()? }, start))
    }
}

/// The runs of a pre-empted job.
#[derive(Default)]
struct Parts {
    runs: Vec<JobRecord>,
    ended: bool,
}

pub(super) fn read(text: &Text, repairs: Repairs) -> Result<JobLog> {
    let header = Header::of(text)?;
    let (clock, origin) = header.clock()?;
    let (max_nodes, max_cpus) = (header.size("MaxNodes")?, header.size("MaxProcs")?);
    let mut log = JobLog { clock, origin: Some(origin), max_nodes, max_cpus, ..JobLog::default() };
    let mut preempted = BTreeMap::<i64, Parts>::new();
    for (number, line) in job_lines(text) {
        let at_line = |cause| text.error(number, cause);
        let [id, submit, _, run, allocated, _, _, requested, request, _, status, ..] =
            fields(line).map_err(at_line)?;
        let cpus = if allocated > 0.0 { allocated } else { requested };
        let job = JobRecord::new(origin + submit.floor() as i64, run.max(0.0), request, cpus);
        if is_part(status) && repairs == Repairs::None {
            log.skipped.add("partial records");
        } else if is_part(status) {
            let parts = preempted.entry(id as i64).or_default();
            parts.runs.push(job.map_err(at_line)?);
            parts.ended |= status > 2.0;
        } else if submit < 0.0 {
            log.skipped.add("with no time of submission");
        } else if run < 0.0 {
            log.skipped.add("with no run time");
        } else if cpus <= 0.0 {
            log.skipped.add("with no processors");
        } else {
            job.and_then(|job| log.push(job)).map_err(at_line)?;
        }
    }
    if !preempted.is_empty() {
        let preemption = header.fields.get("Preemption");
        let only_parts = preemption.is_some_and(|(_, kind)| kind.eq_ignore_ascii_case("yes"));
        let rows = job_lines(text).filter_map(|(_, line)| fields(line).ok());
        let summed_up = rows.filter(|fields| !is_part(fields[10]));
        let mut left_out: Vec<Parts> =
            summed_up.filter_map(|fields| preempted.remove(&(fields[0] as i64))).collect();
        for parts in preempted.into_values() {
            if (parts.ended || only_parts) && parts.runs[0].submit >= origin {
                join(&parts.runs, &mut log).map_err(|limit| text.error(1, limit))?;
            } else {
                left_out.push(parts);
            }
        }
        let rows = left_out.iter().flat_map(|parts| &parts.runs);
        rows.for_each(|_| log.skipped.add("partial records"));
    }
    Ok(log)
}

fn is_part(status: f64) -> bool {
    (2.0..=4.0).contains(&status)
}

/// Adds a job that has no line of its own, as one run for each size that it had in turn.
fn join(runs: &[JobRecord], log: &mut JobLog) -> Result<(), String> {
    log.kept.add("pre-empted, with their parts joined");
    for alike in runs.chunk_by(|a, b| a.cpus == b.cpus).filter(|alike| alike[0].cpus > 0) {
        let run = alike.iter().map(|part| f64::from(part.run)).sum();
        log.push(JobRecord::new(
            runs[0].submit,
            run,
            runs[0].request.into(),
            alike[0].cpus.into(),
        )?)?;
    }
    Ok(())
}

/// The standard fields of a line. A site may add its own after them.
fn fields(line: &str) -> Result<[f64; FIELDS], String> {
    let mut words = line.split(';').next().unwrap_or(line).split_whitespace();
    let mut fields = [0.0; FIELDS];
    for (at, field) in fields.iter_mut().enumerate() {
        let short = || format!("a line of an SWF log has {FIELDS} numbers, but this has {at}");
        let number = words.next().ok_or_else(short)?.parse().ok();
        let number = number.filter(|number: &f64| number.abs() < 1e15);
        *field = number.ok_or_else(|| format!("field {} is not a number below 1e15", at + 1))?;
    }
    Ok(fields)
}
