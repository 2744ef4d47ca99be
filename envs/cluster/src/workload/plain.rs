//! The CSV `hour,duration,nodes,cores`, whose hour 0 is an episode's first step.

use rlgrid_core::Result;
use rlgrid_tables::Table;

use super::log::Records;
use crate::MAX_HOURS;
use crate::settings::{MAX_CORES, MAX_JOB_HOURS, MAX_NODES};

pub(super) const COLUMNS: [&str; 4] =
    ["hour", "duration|duration_h|duration_hours", "nodes", "cores|cores_per_node"];

pub(super) fn read(table: &Table) -> Result<Records> {
    let [hour, duration, nodes, cores] = COLUMNS.map(|names| table.column(names));
    let (hour, duration, nodes, cores) = (hour?, duration?, nodes?, cores?);
    let unit = table.heading(duration).unit().to_lowercase();
    if !unit.starts_with('h') && unit.starts_with(['s', 'm', 'd']) {
        return Err(table.error(format!("durations must be in hours, not `{unit}`")));
    }
    let mut records = Records { is_script: true, ..Records::default() };
    for row in table.rows() {
        let row = row?;
        let within = |column, least: u64, most: u32| match row.count(column)? {
            value if (least..=most.into()).contains(&value) => Ok(value),
            _ => Err(row.cell_error(column, format!("must be from {least} to {most}"))),
        };
        let pushed = records.push(
            within(hour, 0, MAX_HOURS as u32 - 1)? as i64,
            3600.0 * within(duration, 1, MAX_JOB_HOURS)? as f64,
            within(nodes, 1, MAX_NODES)?,
            within(cores, 1, MAX_CORES)?,
        );
        pushed.map_err(|limit| row.error(limit))?;
    }
    if records.list.is_empty() {
        records.warnings.push("there are no jobs below the header".to_owned());
    }
    Ok(records)
}
