//! The size of the machine that a log is played on, and the shape of a job on it.

use rlgrid_core::{Result, require};

use crate::Remarks;
use crate::log::{JobLog, JobRecord};
use crate::settings::{MAX_CORES, MAX_NODES, Settings};

/// Settles `nodes` and `cores_per_node`. What the user has not set comes from the log's header, or
/// else is the default, raised to what the log's jobs prove that the machine had.
pub(crate) fn size_for(log: &JobLog, settings: &mut Settings, remarks: &mut Remarks) {
    let (set_nodes, set_cores) = (settings.nodes, settings.cores_per_node);
    let at_most = |count: u64, limit: u32| count.clamp(1, limit.into()) as u32;
    let source = if let Some(cpus) = log.max_cpus.or(log.max_nodes) {
        let nodes = log.max_nodes.or(set_nodes.map(u64::from)).unwrap_or(cpus);
        let per_node = at_most(cpus.div_ceil(nodes.min(MAX_NODES.into())), MAX_CORES);
        let cores = *settings.cores_per_node.get_or_insert(per_node);
        settings.nodes.get_or_insert(at_most(cpus.div_ceil(cores.into()), MAX_NODES));
        "the header gives the machine"
    } else {
        let default = (settings.nodes(), settings.cores_per_node());
        let placed = log.jobs.iter().filter(|job| job.nodes > 0);
        let fullest = placed.map(|job| job.cpus.div_ceil(job.nodes)).fold(default.1, u32::max);
        let cores = *settings.cores_per_node.get_or_insert(fullest.min(MAX_CORES));
        let widths = log.jobs.iter().map(|job| job.nodes.max(job.cpus.div_ceil(cores)));
        settings.nodes.get_or_insert(widths.fold(default.0, u32::max).min(MAX_NODES));
        match (settings.nodes(), cores) == default {
            true => "the log does not give the machine's size, so it is taken to be",
            false => "to hold the largest jobs, the machine is taken to be",
        }
    };
    if set_nodes.is_none() || set_cores.is_none() {
        remarks.notes.push(format!(
            "{}: {source} {} nodes of {} cores, {} in all; `env.nodes` and `env.cores_per_node` \
             set another",
            log.name,
            settings.nodes(),
            settings.cores_per_node(),
            settings.cores()
        ));
    }
}

/// Refuses a log with jobs that the whole machine cannot hold, unless they may be skipped.
pub(crate) fn require_room(log: &mut JobLog, settings: &Settings) -> Result<()> {
    let fits = |job: &JobRecord| u64::from(job.cpus) <= settings.cores();
    if settings.skip_oversized {
        log.skip_unless("wider than the machine", fits);
    }
    let widest = log.jobs.iter().map(|job| job.cpus).max().unwrap_or_default();
    require!(
        log.jobs.iter().all(fits),
        "{}: {} jobs are wider than the machine's {} cores, one with {widest}; raise `env.nodes` \
         or `env.cores_per_node`, or leave them out with `env.skip_oversized=true`",
        log.name,
        log.jobs.iter().filter(|job| !fits(job)).count(),
        settings.cores()
    );
    Ok(())
}

/// As few nodes as hold `cpus`, and the cores on each, rounded up.
pub(crate) fn spread(cpus: u32, cores_per_node: u32) -> (u32, u32) {
    let nodes = cpus.div_ceil(cores_per_node).max(1);
    (nodes, cpus.div_ceil(nodes))
}

/// A job's nodes and the cores on each, if it can keep the nodes that it had.
pub(crate) fn logged_shape(job: &JobRecord, settings: &Settings) -> Option<(u32, u32)> {
    let nodes = Some(job.nodes).filter(|nodes| (1..=settings.nodes()).contains(nodes))?;
    Some((nodes, job.cpus.div_ceil(nodes))).filter(|(_, cores)| *cores <= settings.cores_per_node())
}
