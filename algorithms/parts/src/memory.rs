//! Refuses buffers that will not fit, before a run spends hours filling them.

use std::sync::LazyLock;

use rlgrid_core::{Error, Result, require};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

const GIB: f64 = (1 << 30) as f64;

/// The machine's memory in bytes, or the limit of this process's cgroup if that is less.
static PROCESS_LIMIT: LazyLock<Option<u64>> = LazyLock::new(|| {
    let (mut system, own) = (System::new(), sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    let kind = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, kind);
    // Slurm limits the process's own group, and a container the root of those that it can see.
    let groups = [system.process(own).and_then(|own| own.cgroup_limits()), system.cgroup_limits()];
    let limits = groups.into_iter().flatten().map(|group| group.total_memory);
    limits.chain([system.total_memory()]).filter(|&bytes| bytes > 0).min()
});

/// Refuses a buffer of more `bytes` than the machine, or this process's cgroup, has. The message
/// starts with `what`, which should name the settings that size it.
pub fn require_memory(what: &str, bytes: f64) -> Result<()> {
    require_within(what, bytes, *PROCESS_LIMIT)
}

fn require_within(what: &str, bytes: f64, limit: Option<u64>) -> Result<()> {
    let limit = limit.map_or(f64::INFINITY, |limit| limit as f64);
    require!(
        bytes <= limit,
        "{what} would need {:.2} GiB, but this process may use only {:.2} GiB of memory",
        bytes / GIB,
        limit / GIB
    );
    Ok(())
}

/// The size of a buffer, once it is known to fit.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    what: &'static str,
    bytes: f64,
}

impl Allowance {
    pub fn new(what: &'static str, bytes: f64, max_gib: f64) -> Result<Self> {
        let gib = bytes / GIB;
        require!(gib <= max_gib, "{what} would need {gib:.1} GiB; the limit is {max_gib} GiB");
        require_memory(what, bytes)?;
        Ok(Self { what, bytes })
    }

    /// An empty part of the buffer with room for `len` elements, if the address space has that.
    pub fn reserve<T>(self, len: usize) -> Result<Vec<T>> {
        let (mut table, what, gib) = (Vec::new(), self.what, self.bytes / GIB);
        table.try_reserve_exact(len).map_err(|_| {
            Error::input(format!("{what} would need {gib:.2} GiB, and there is not enough memory"))
        })?;
        Ok(table)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_gives_both_sizes() {
        assert!(require_within("replay", GIB, Some(1 << 30)).is_ok());
        let message = require_within("replay", 3.5 * GIB, Some(1 << 29)).unwrap_err().to_string();
        assert!(message.contains("need 3.50 GiB") && message.contains("only 0.50 GiB"));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn the_machine_has_a_limit() {
        assert!(require_memory("replay", 1e6).is_ok() && require_memory("replay", 1e16).is_err());
    }
}
