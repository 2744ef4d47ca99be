//! `rlg advise`

use std::path::PathBuf;

use clap::Args;
use rlgrid_cluster::{Adviser, JobAdvice};
use rlgrid_core::Result;
use rlgrid_harness::{Request, SavedPolicy};

use crate::options::Globals;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  squeue -a -r -o '%i|%T|%C|%l|%M|%V|%r' > queue.txt
  rlg advise runs/ours --queue queue.txt --set env.prices=today.csv";

/// Ask a policy of `cluster-jobs` which of Slurm's waiting jobs to start now, and which to hold
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Advise {
    /// A policy file, a checkpoint or a run's folder
    #[arg(value_name = "POLICY_CHECKPOINT_OR_RUN")]
    path: PathBuf,
    /// What `squeue` printed, as a table or as JSON
    #[arg(long, value_name = "FILE")]
    queue: PathBuf,
    /// The time on the site's clock, such as 2025-03-04T14:30:00 [default: the present]
    #[arg(long, value_name = "TIME")]
    now: Option<String>,
    /// Change one of the run's settings, such as env.prices=today.csv or env.cores=512
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl Advise {
    pub fn run(self, globals: &Globals) -> Result<()> {
        let changes = self.set.iter().try_fold(Request::new(), |all, change| all.set(change))?;
        let registry = globals.registry(&changes)?;
        let saved = SavedPolicy::load(&self.path)?;
        let adviser = Adviser { trained_with: &saved.config().env, trained_on: saved.task() };
        let mut config = saved.config().clone();
        config.env = adviser.machine().map_err(|error| error.context(self.path.display()))?;
        let plan = changes.over(&config).plan(&registry)?;
        saved.check_fit(plan.blueprint().spec())?;
        let mut policy = saved.policy_on(&registry, &plan.config().backend)?;
        let (task, now) = (plan.config().task(), self.now.as_deref());
        let advice = adviser.advise(&registry, task, &mut *policy, &self.queue, now)?;

        advice.notes.iter().for_each(|note| tracing::info!("{note}"));
        advice.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        if globals.json {
            return output::json(&advice);
        }
        advice.jobs.iter().try_for_each(|JobAdvice { id, start, blocked }| match blocked {
            Some(reason) => output::line(format_args!("leave {id} ({reason})")),
            None if *start => output::line(format_args!("start {id}")),
            None => output::line(format_args!("hold {id}")),
        })
    }
}
