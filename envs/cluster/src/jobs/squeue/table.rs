//! The tables of `squeue -o` and `squeue -O`, with any delimiter and their fields in any order.

use rlgrid_core::{Error, Result};
use rlgrid_tables::{Column, Heading, Row, Table, Text};

use super::{
    ExpectedEnd, HOW_TO_LIST, Listing, Pending, SiteClock, Started, State, blocked_by, request,
};
use crate::slurm::{self, NOT_A_RUN_TIME};

/// In the order of the documented format, which a table with no header must have.
const NAMES: [&str; 7] = [
    "JOBID",
    "STATE|ST",
    "CPUS|NumCPUs",
    "TIME_LIMIT|TIME_LIMI",
    "TIME|TimeUsed",
    "SUBMIT_TIME",
    "REASON|NODELIST(REASON)",
];

struct Columns {
    id: Column,
    state: Column,
    cpus: Column,
    limit: Column,
    submit: Column,
    used: Option<Column>,
    left: Option<Column>,
    start: Option<Column>,
    reason: Option<Column>,
}

pub(super) fn read(text: &Text, clock: SiteClock) -> Result<Listing> {
    let known = |headings: &[Heading]| {
        NAMES.iter().filter(|names| headings.iter().any(|heading| heading.is(names))).count()
    };
    let first_row = text.lines().find(|(_, line)| !line.trim().is_empty());
    let (table, columns) =
        match first_row.filter(|(_, row)| row.trim().starts_with(char::is_numeric)) {
            Some((line, _)) => {
                let table = text.table_without_header(line)?;
                let unknown = || text.error(line, format!("there is no header; {HOW_TO_LIST}"));
                let columns = Columns::documented(&table).ok_or_else(unknown)?;
                (table, columns)
            }
            None => {
                let table = text.table_by(known)?;
                let columns = Columns::named(&table)?;
                (table, columns)
            }
        };
    let mut listing = Listing::default();
    for row in table.rows() {
        // A job's name may hold the delimiter, and the documented format has no names.
        let row = row.map_err(|error| Error::input(format!("{error}; {HOW_TO_LIST}")))?;
        columns.add(&row, &mut listing, clock)?;
    }
    Ok(listing)
}

impl Columns {
    fn documented(table: &Table) -> Option<Self> {
        let all: Vec<Column> = table.columns().map(|(column, _)| column).collect();
        let [id, state, cpus, limit, used, submit, reason] = all[..] else { return None };
        let (used, reason) = (Some(used), Some(reason));
        Some(Self { id, state, cpus, limit, submit, used, left: None, start: None, reason })
    }

    fn named(table: &Table) -> Result<Self> {
        // `-o %all` has `JOBID` twice, and the later is the one that `scontrol` takes.
        let find = |names: &str| {
            let named = |name| table.columns().filter(|(_, heading)| heading.is(name)).last();
            names.split('|').find_map(named).map(|(column, _)| column)
        };
        let needed = |names: &str| {
            let name = names.split('|').next().unwrap_or(names);
            find(names)
                .ok_or_else(|| table.error(format!("there is no column `{name}`; {HOW_TO_LIST}")))
        };
        let [id, state, cpus, limit, used, submit, reason] = NAMES;
        Ok(Self {
            id: needed(id)?,
            state: needed(state)?,
            cpus: needed(cpus)?,
            limit: needed(limit)?,
            submit: needed(submit)?,
            used: find(used),
            left: find("TIME_LEFT"),
            start: find("START_TIME"),
            reason: find(reason),
        })
    }

    fn add(&self, row: &Row, listing: &mut Listing, clock: SiteClock) -> Result<()> {
        let unknown = || row.cell_error(self.state, "is not a job's state");
        let state = State::named(row.text(self.state)).ok_or_else(unknown)?;
        if state == State::Inactive {
            return Ok(());
        }
        let (id, cores) = (row.text(self.id), row.count(self.cpus)?.try_into().unwrap_or(u32::MAX));
        let request = request(length(row, self.limit)?);
        let time = |column| {
            let time = row.time(column)?;
            let shown = time.clock_seconds();
            Ok(time.offset_seconds().map_or(shown, |offset| clock.at(shown - offset)))
        };
        let added = match state {
            State::Pending => {
                let blocked = self.reason.and_then(|reason| blocked_by(row.text(reason)));
                let submit = time(self.submit)?;
                listing.add_pending(Pending { id: id.to_owned(), submit, request, cores, blocked })
            }
            State::Running => {
                let seconds =
                    |column: Option<Column>| column.map_or(Ok(None), |at| length(row, at));
                let (used, left) = (seconds(self.used)?, seconds(self.left)?);
                let start: Option<i64> = self.start.map(time).transpose()?;
                let now = start.zip(used).map(|(start, used)| start + used as i64);
                listing.taken_at = listing.taken_at.max(now);
                let end = match (used, left, start) {
                    (Some(used), ..) => ExpectedEnd::In(i64::from(request) - used as i64),
                    (_, _, Some(start)) => ExpectedEnd::At(start + i64::from(request)),
                    _ if self.left.or(self.used).is_some() => {
                        ExpectedEnd::In(left.map_or(request.into(), |left| left as i64))
                    }
                    _ => return Err(row.error(format!("there is no column `TIME`; {HOW_TO_LIST}"))),
                };
                listing.add_running(id, Started { cores, end })
            }
            _ if cores == 0 => Ok(()),
            _ => listing.add_running(id, Started { cores, end: ExpectedEnd::In(0) }),
        };
        added.map_err(|cause| row.error(cause))
    }
}

/// In seconds, or `None` where Slurm writes a word.
fn length(row: &Row, column: Column) -> Result<Option<f64>> {
    match row.text(column) {
        "UNLIMITED" | "INFINITE" | "NOT_SET" | "INVALID" | "Partition_Limit" => Ok(None),
        cell => {
            slurm::seconds(cell).map(Some).ok_or_else(|| row.cell_error(column, NOT_A_RUN_TIME))
        }
    }
}
