//! The Standard Workload Format, version 2.2.

use rlgrid_core::Result;
use rlgrid_tables::Text;

use super::log::Records;
use crate::settings::Settings;

const FIELDS: usize = 18;

fn job_lines(text: &Text) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().map(|(number, line)| (number, line.trim()));
    lines.filter(|(_, line)| !line.is_empty() && !line.starts_with([';', '#', '`']))
}

/// Whether the first line that is no comment has many numbers and nothing else.
pub(super) fn is_swf(text: &Text) -> bool {
    job_lines(text).next().is_some_and(|(_, line)| {
        let fields = || line.split_whitespace();
        fields().count() > 10 && fields().filter(|field| field.parse::<f64>().is_err()).count() < 2
    })
}

/// As few nodes as hold `processors`, and the cores on each.
pub(super) fn spread(processors: u64, settings: &Settings) -> (u64, u64) {
    let nodes = processors.div_ceil(settings.cores_per_node.into()).max(1);
    (nodes, processors.div_ceil(nodes))
}

pub(super) fn read(text: &Text, settings: &Settings) -> Result<Records> {
    let header = |key: &str| {
        let comments = text.lines().filter_map(|(_, line)| line.trim().strip_prefix(';'));
        let mut entries = comments.filter_map(|comment| comment.split_once(':'));
        let (_, value) = entries.find(|(name, _)| name.trim().eq_ignore_ascii_case(key))?;
        value.trim().parse::<f64>().ok().filter(|seconds| seconds.abs() < 1e10)
    };
    let (start, zone) = (header("UnixStartTime"), header("TimeZone"));
    let mut records = Records { utc: start.is_some() && zone.is_none(), ..Records::default() };
    let origin = start.map_or(0.0, |start| start + zone.unwrap_or_default());
    for (number, line) in job_lines(text) {
        let [_, submit, _, seconds, allocated, _, _, requested, _, _, status, ..] =
            fields(line).map_err(|cause| text.error(number, cause))?;
        let processors = if allocated > 0.0 { allocated } else { requested };
        if (2.0..=4.0).contains(&status) {
            records.skipped.add("partial records");
        } else if submit < 0.0 {
            records.skipped.add("with no time of submission");
        } else if seconds < 0.0 {
            records.skipped.add("with no run time");
        } else if processors <= 0.0 {
            records.skipped.add("with no processors");
        } else if seconds > 0.0 || status != 5.0 || records.keeps_unstarted(settings) {
            let (nodes, cores) = spread(processors.ceil() as u64, settings);
            let hour = ((origin + submit) / 3600.0).floor() as i64;
            records.push(hour, seconds, nodes, cores).map_err(|limit| text.error(number, limit))?;
        }
    }
    Ok(records)
}

fn fields(line: &str) -> Result<[f64; FIELDS], String> {
    let words = || line.split(';').next().unwrap_or(line).split_whitespace();
    let count = words().count();
    if count != FIELDS {
        return Err(format!("a line of an SWF log has {FIELDS} numbers, but this has {count}"));
    }
    let mut fields = [0.0; FIELDS];
    for (at, word) in words().enumerate() {
        let number = word.parse().ok().filter(|number: &f64| number.abs() < 1e15);
        fields[at] =
            number.ok_or_else(|| format!("field {} is not a number below 1e15", at + 1))?;
    }
    Ok(fields)
}
