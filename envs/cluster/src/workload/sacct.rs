//! Slurm's accounting output, with fixed widths or any delimiter.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use rlgrid_core::{Error, Result};
use rlgrid_tables::{Column, Row, Table, Text};

use super::durations::{self, NOT_A_RUN_TIME};
use super::log::Records;
use crate::settings::Settings;

const ID: &str = "JobID|JobIDRaw";
const SUBMIT: &str = "Submit|SubmitTime";
const ELAPSED: &str = "ElapsedRaw|Elapsed";
const CPUS: &str = "NCPUS|AllocCPUS|ReqCPUS";
const NODES: &str = "NNodes|AllocNodes|ReqNodes";
pub(super) const COLUMNS: [&str; 8] = [ID, SUBMIT, ELAPSED, CPUS, NODES, "Start", "End", "State"];

/// The fields that a dump without a header is taken to have.
const FORMAT: &str = "JobID,User,Partition,Submit,Start,End,ElapsedRaw,NCPUS,NNodes";

struct Columns {
    submit: Column,
    cpus: Column,
    /// Without it, there are both `start` and `end`.
    elapsed: Option<Column>,
    nodes: Option<Column>,
    id: Option<Column>,
    user: Option<Column>,
    start: Option<Column>,
    end: Option<Column>,
    state: Option<Column>,
}

fn how_to_export() -> String {
    format!("export with `sacct -a -X -P --noconvert -o {FORMAT}`")
}

pub(super) fn read(table: &Table, settings: &Settings) -> Result<Records> {
    let missing = |names: &str| {
        let name = names.split('|').next().unwrap_or(names);
        table.error(format!("there is no column `{name}`; {}", how_to_export()))
    };
    let needed = |names| table.find(names)?.ok_or_else(|| missing(names));
    let (start, end) = (table.find("Start")?, table.find("End")?);
    let columns = Columns {
        submit: needed(SUBMIT)?,
        cpus: needed(CPUS)?,
        elapsed: if start.and(end).is_some() {
            table.find(ELAPSED)?
        } else {
            Some(needed(ELAPSED)?)
        },
        nodes: table.find(NODES)?,
        id: table.find(ID)?,
        user: table.find("User")?,
        state: table.find("State")?,
        start,
        end,
    };
    let mut records = read_rows(table, &columns, settings)?;
    if columns.nodes.is_none() {
        records.warnings.push("with no column `NNodes`, jobs take as few nodes as they can".into());
    }
    Ok(records)
}

/// What `sacct -n` writes, which can only be read if it has the documented fields.
pub(super) fn read_without_header(text: &Text, settings: &Settings) -> Result<Records> {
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
    let columns = Columns { submit, cpus, elapsed, nodes, id, user, start, end, state: None };
    let mut records = read_rows(&table, &columns, settings)?;
    records.warnings.push(format!("there is no header, so the fields are taken to be {FORMAT}"));
    Ok(records)
}

fn read_rows(table: &Table, columns: &Columns, settings: &Settings) -> Result<Records> {
    let mut records = Records::default();
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    // Hashes, since the IDs of a million jobs would take more memory than the jobs.
    let (mut runs, mut ids) = (HashMap::<u64, usize>::new(), std::collections::HashSet::new());
    for row in table.rows() {
        let row = row?;
        if columns.is_step(&row) {
            records.skipped.add("job steps");
            continue;
        }
        let cpus = count(&row, columns.cpus)?;
        let Some(seconds) = columns.seconds(&row)? else {
            records.skipped.add("with no run time");
            continue;
        };
        let started = columns.has_started(&row, seconds, cpus);
        if !started && !records.keeps_unstarted(settings) {
            continue;
        }
        let (nodes, cores) = match columns.nodes {
            Some(nodes) => count(&row, nodes).map(|nodes| (nodes, cpus / nodes.max(1)))?,
            None => super::swf::spread(cpus, settings),
        };
        let submit = row.time(columns.submit)?;
        records.utc = submit.offset_seconds() == Some(0);
        let hour = submit.clock_seconds().div_euclid(3600);
        records.push(hour, seconds, nodes, cores).map_err(|limit| row.error(limit))?;
        if let Some(id) = columns.id.map(|id| row.text(id)).filter(|id| !id.ends_with('+')) {
            let start = columns.start.map(|start| row.text(start));
            match runs.entry(hasher.hash_one((id, submit.clock_seconds(), start, cpus))) {
                Entry::Vacant(run) => drop(run.insert(records.list.len() - 1)),
                // Dumps that overlap list a job twice, perhaps once before it ended.
                Entry::Occupied(run) => {
                    let minutes = records.list.pop().map_or(0, |again| again.minutes);
                    let first = &mut records.list[*run.get()];
                    first.minutes = first.minutes.max(minutes);
                    records.skipped.add("repeated rows");
                    continue;
                }
            }
            if !ids.insert(hasher.hash_one(id)) {
                records.kept.add("further runs of requeued jobs");
            }
        }
        if started && columns.end.is_some_and(|end| row.is_missing(end)) {
            records.kept.add("unfinished, at their length so far");
        }
    }
    Ok(records)
}

impl Columns {
    /// A step's ID has a dot, unless it was cut short; then its blank user gives it away.
    fn is_step(&self, row: &Row) -> bool {
        let id = self.id.map(|id| row.text(id));
        let no_user = self.user.is_some_and(|user| row.text(user).is_empty());
        id.is_some_and(|id| id.contains('.')) || (no_user && id.is_none_or(|id| id.ends_with('+')))
    }

    fn has_started(&self, row: &Row, seconds: f64, cpus: u64) -> bool {
        let state = self.state.and_then(|state| row.text(state).get(..2));
        let waiting =
            ["CA", "PE", "PD"].iter().any(|s| state.is_some_and(|t| t.eq_ignore_ascii_case(s)));
        !self.start.is_some_and(|start| row.is_missing(start))
            && (seconds > 0.0 || (cpus > 0 && !waiting))
    }

    fn seconds(&self, row: &Row) -> Result<Option<f64>> {
        match (self.elapsed, self.start, self.end) {
            (Some(elapsed), ..) => match row.text(elapsed) {
                "INVALID" => Ok(None),
                clock if clock.contains(':') => {
                    let seconds = durations::seconds(clock);
                    seconds.map(Some).ok_or_else(|| row.cell_error(elapsed, NOT_A_RUN_TIME))
                }
                _ => Ok(Some(count(row, elapsed)? as f64)),
            },
            (None, Some(start), _) if row.is_missing(start) => Ok(Some(0.0)),
            (None, Some(start), Some(end)) if !row.is_missing(end) => {
                let seconds = row.time(end)?.clock_seconds() - row.time(start)?.clock_seconds();
                // The clock may have been put back while the job ran.
                Ok(
                    Some(
                        if (-3600..0).contains(&seconds) { seconds + 3600 } else { seconds } as f64
                    ),
                )
            }
            _ => Ok(None),
        }
    }
}

/// A count, which `sacct` may shorten to `1.50K`.
fn count(row: &Row, column: Column) -> Result<u64> {
    let cell = row.text(column);
    if cell.ends_with('+') {
        return Err(row.cell_error(column, format!("is cut short; {}", how_to_export())));
    }
    let shortened =
        [('K', 1024.0), ('M', 1024.0 * 1024.0)].into_iter().find_map(|(suffix, size)| {
            let number: f64 = cell.strip_suffix(suffix)?.parse().ok()?;
            (0.0..1e6).contains(&number).then(|| (number * size).round() as u64)
        });
    shortened.map_or_else(|| row.count(column), Ok)
}
