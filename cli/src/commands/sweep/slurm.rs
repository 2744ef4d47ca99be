//! `rlg sweep --slurm`

use clap::Args;
use rlgrid_core::Result;
use rlgrid_study::sweep::{Slurm, Sweep};
use rlgrid_study::text::{count, shell_word};

use crate::options::Globals;
use crate::output;

#[derive(Args)]
#[command(next_help_heading = "Slurm")]
pub(super) struct SlurmFlags {
    /// Submit the unfinished runs as job arrays, and a last job that writes the report
    #[arg(long, group = "mode")]
    slurm: bool,
    /// The partition
    #[arg(long, value_name = "NAME", requires = "slurm")]
    partition: Option<String>,
    /// A task's time limit, such as 90m or 1-12:00:00. A longer run saves and requeues
    #[arg(long, value_name = "TIME", requires = "slurm")]
    time: Option<String>,
    /// A task's CPUs [default: 1]
    #[arg(long, value_name = "N", requires = "slurm")]
    cpus: Option<u16>,
    /// A task's memory, such as 2G
    #[arg(long, value_name = "SIZE", requires = "slurm")]
    memory: Option<String>,
    /// The most tasks that run at once
    #[arg(long, value_name = "N", requires = "slurm")]
    at_once: Option<usize>,
    /// How long before its time limit a task saves [default: 120]
    #[arg(long, value_name = "SECONDS", requires = "slurm")]
    grace: Option<u16>,
    /// The most tasks in one array [default: the site's limit]
    #[arg(long, value_name = "N", requires = "slurm")]
    array_limit: Option<usize>,
    /// Another option for sbatch, such as --sbatch=--account=grid
    #[arg(long, value_name = "OPTION", requires = "slurm", allow_hyphen_values = true)]
    sbatch: Vec<String>,
    /// Only write the batch scripts
    #[arg(long, requires = "slurm")]
    dry_run: bool,
}

impl SlurmFlags {
    pub fn wanted(&self) -> bool {
        self.slurm
    }

    pub fn submit(self, sweep: &Sweep, globals: &Globals) -> Result<()> {
        let mut slurm = Slurm::new(globals.launcher.clone());
        for plugin in &globals.plugins {
            let plugin = std::path::absolute(plugin).unwrap_or_else(|_| plugin.clone());
            slurm.launcher.extend(["--plugin".into(), plugin.into()]);
        }
        (slurm.partition, slurm.time, slurm.memory) = (self.partition, self.time, self.memory);
        (slurm.at_once, slurm.array_limit) = (self.at_once, self.array_limit);
        (slurm.options, slurm.dry_run) = (self.sbatch, self.dry_run);
        slurm.cpus = self.cpus.unwrap_or(slurm.cpus);
        slurm.grace = self.grace.unwrap_or(slurm.grace);
        let done = sweep.submit(&slurm)?;
        if globals.json {
            return output::json(&done);
        }
        let (runs, finished, queued) = (count(done.runs, "run"), done.finished, done.queued);
        let verb = if slurm.dry_run { "would submit" } else { "submitted" };
        output::line(format_args!("{verb} {runs} ({finished} finished, {queued} already queued)"))?;
        for (at, script) in done.scripts.iter().enumerate() {
            let job = done.jobs.get(at).map(|job| format!("job {job}: ")).unwrap_or_default();
            output::line(format_args!("  {job}{}", script.display()))?;
        }
        let folder = sweep.folder().to_string_lossy();
        tracing::info!("to follow it: rlg sweep {} --status", shell_word(&folder));
        Ok(())
    }
}
