//! The CSV `hour,duration,nodes,cores`, whose hour 0 is an episode's first step.

use rlgrid_core::Result;
use rlgrid_tables::Table;

use super::{Clock, JobLog, JobRecord};
use crate::settings::{MAX_CORES, MAX_JOB_HOURS, MAX_NODES};
use crate::{HOUR, MAX_HOURS};

pub(super) const COLUMNS: [&str; 4] =
    ["hour", "duration|duration_h|duration_hours", "nodes", "cores|cores_per_node"];

pub(super) fn read(table: &Table) -> Result<JobLog> {
    let [hour, duration, nodes, cores] = COLUMNS.map(|names| table.column(names));
    let (hour, duration, nodes, cores) = (hour?, duration?, nodes?, cores?);
    let unit = table.heading(duration).unit().to_lowercase();
    if !unit.starts_with('h') && unit.starts_with(['s', 'm', 'd']) {
        return Err(table.error(format!("durations must be in hours, not `{unit}`")));
    }
    let mut log = JobLog { clock: Clock::Script, ..JobLog::default() };
    for row in table.rows() {
        let row = row?;
        let within = |column, least: u64, most: u32| match row.count(column)? {
            value if (least..=most.into()).contains(&value) => Ok(value),
            _ => Err(row.cell_error(column, format!("must be from {least} to {most}"))),
        };
        let submit = HOUR * within(hour, 0, MAX_HOURS as u32 - 1)? as i64;
        let run = 3600 * within(duration, 1, MAX_JOB_HOURS)? as u32;
        let nodes = within(nodes, 1, MAX_NODES)? as u32;
        let cpus = nodes * within(cores, 1, MAX_CORES)? as u32;
        let job = JobRecord { submit, run, cpus, nodes, ..JobRecord::default() };
        log.push(job).map_err(|limit| row.error(limit))?;
    }
    Ok(log)
}
