//! `rlg sweep --slurm`

use clap::Args;
use rlgrid_core::{Registry, Result};
use rlgrid_study::sweep::{Slurm, SlurmOptions, Sweep};
use rlgrid_study::text::{count, shell_word};

use crate::options::Globals;
use crate::{output, plugins};

#[derive(Args)]
#[command(next_help_heading = "Slurm")]
pub(super) struct SlurmFlags {
    /// Submit the unfinished runs as job arrays, and a last job that writes the report. The options
    /// below are remembered for the next time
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
    /// Forget the options of the last submission
    #[arg(long, requires = "slurm")]
    reset_options: bool,
    /// Only write the batch scripts
    #[arg(long, requires = "slurm")]
    dry_run: bool,
    /// After --task, go on to the runs of this submission that have no task of their own
    #[arg(long, value_name = "N", requires = "task", hide = true)]
    pub batch: Option<usize>,
}

impl SlurmFlags {
    pub fn wanted(&self) -> bool {
        self.slurm
    }

    pub fn submit(self, sweep: &Sweep, registry: &Registry, globals: &Globals) -> Result<()> {
        let Self { partition, time, cpus, memory, at_once, grace, array_limit, sbatch, .. } = self;
        let mut launcher = globals.launcher.clone();
        // As flags, since `--export=NONE` clears the environment.
        for plugin in globals.plugins.iter().cloned().chain(plugins::in_environment()) {
            let plugin = std::path::absolute(&plugin).unwrap_or(plugin);
            launcher.extend(["--plugin".into(), plugin.into()]);
        }
        let options =
            SlurmOptions { partition, time, cpus, memory, at_once, grace, array_limit, sbatch };
        let (reset_options, dry_run) = (self.reset_options, self.dry_run);
        let done = sweep.submit(registry, &Slurm { launcher, options, reset_options, dry_run })?;
        if globals.json {
            return output::json(&done);
        }
        let (mut runs, finished, queued) = (count(done.runs, "run"), done.finished, done.queued);
        if done.tasks < done.runs {
            runs += &format!(" in {}", count(done.tasks, "task"));
        }
        let verb = if dry_run { "would submit" } else { "submitted" };
        output::line(format_args!("{verb} {runs} ({finished} finished, {queued} already queued)"))?;
        if !done.scripts.is_empty() {
            output::line(format_args!("  with {}", done.options))?;
        }
        for (at, script) in done.scripts.iter().enumerate() {
            let job = done.jobs.get(at).map(|job| format!("job {job}: ")).unwrap_or_default();
            output::line(format_args!("  {job}{}", script.display()))?;
        }
        let folder = sweep.folder().to_string_lossy();
        tracing::info!("to follow it: rlg sweep {} --status", shell_word(&folder));
        Ok(())
    }
}
