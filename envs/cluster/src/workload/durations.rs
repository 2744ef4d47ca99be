//! Files of run times as Slurm writes them.

use std::path::Path;

use rlgrid_core::{Result, require};
use rlgrid_tables::{Tally, Text};

use crate::Remarks;
use crate::settings::MAX_JOB_HOURS;
use crate::slurm::{NOT_A_RUN_TIME, seconds};

/// The run time on each line, in whole hours.
pub(super) fn read(path: &Path, remarks: &mut Remarks) -> Result<Vec<u32>> {
    const NAMES: &str = "elapsed|duration|runtime|walltime|timelimit";
    const UNKNOWN: [&str; 3] = ["UNLIMITED", "Partition_Limit", "INVALID"];
    let text = Text::read(path)?;
    let first = text.lines().find(|(_, line)| line.contains(|c: char| c.is_ascii_digit()));
    let bare = |_| text.table_without_header(first.map_or(1, |(number, _)| number));
    let table = text.table(&[NAMES]).or_else(bare)?;
    let column = table.column(&format!("{NAMES}|1"))?;
    let (mut hours, mut skipped) = (Vec::new(), Tally::default());
    for row in table.rows() {
        let row = row?;
        if UNKNOWN.iter().any(|word| word.eq_ignore_ascii_case(row.text(column))) {
            skipped.add("lines with no run time");
            continue;
        }
        let seconds =
            seconds(row.text(column)).ok_or_else(|| row.cell_error(column, NOT_A_RUN_TIME))?;
        if seconds > 3600.0 * f64::from(MAX_JOB_HOURS) {
            return Err(
                row.cell_error(column, format!("is over the limit of {MAX_JOB_HOURS} hours"))
            );
        }
        hours.push((seconds / 3600.0).ceil().max(1.0) as u32);
    }
    require!(!hours.is_empty(), "{} has no run times", text.name());
    if !skipped.is_empty() {
        remarks.notes.push(format!("{}: skipped {skipped}", text.name()));
    }
    Ok(hours)
}
