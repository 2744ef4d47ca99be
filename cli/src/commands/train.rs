//! `rlg train`

use std::path::{Path, PathBuf};

use clap::Args;
use rlgrid_core::Result;
use rlgrid_core::require;
use rlgrid_harness::Run;

use crate::options::{self, Globals, Settings};
use crate::{interrupt, output, progress};

const EXAMPLES: &str = "\
Examples:
  rlg train --env grid-ieee34 --algo ppo --out runs/first
  rlg train --env cluster --algo dqn --steps endless --set algo.exploration_fraction=0 --checkpoint-every 30m
  rlg train --resume runs/first --steps 4M
  rlg train --resume runs/first/checkpoints/000001003520.safetensors --out runs/branch";

/// Train one policy
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Train {
    /// The env; see `rlg list`
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// The algorithm; see `rlg list`
    #[arg(long, value_name = "NAME")]
    algo: Option<String>,
    /// How many decisions to train for in all, such as 500k, or `endless` [default: the env's preset]
    #[arg(long, value_name = "N")]
    steps: Option<String>,
    /// The run's folder, which must be new or empty [default: a new one under runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// How often to checkpoint, in steps (50k) or wall time (30m) [default: 5m]
    #[arg(long, value_name = "STEPS|TIME")]
    checkpoint_every: Option<String>,
    /// How often to play validation episodes and keep the best policy
    #[arg(long, value_name = "STEPS")]
    validate_every: Option<String>,
    /// Start from the weights of a policy, checkpoint or run
    #[arg(long, value_name = "POLICY", conflicts_with = "resume")]
    init_from: Option<String>,
    /// Continue a run from its last checkpoint; with --out, branch from it or from a checkpoint file
    #[arg(long, value_name = "DIR|CHECKPOINT")]
    resume: Option<PathBuf>,
    /// Resume although a file or plugin of the run has changed. Its results then say so
    #[arg(long, requires = "resume")]
    allow_changed_inputs: bool,
    #[command(flatten)]
    settings: Settings,
}

impl Train {
    pub fn run(self, globals: &Globals) -> Result<()> {
        let request = self.settings.request(&[
            ("env", self.env.as_deref()),
            ("algo", self.algo.as_deref()),
            ("steps", self.steps.as_deref()),
            ("checkpoint_every", self.checkpoint_every.as_deref()),
            ("validate_every", self.validate_every.as_deref()),
            ("init_from", self.init_from.as_deref()),
        ])?;
        let request = if self.allow_changed_inputs {
            request.with("allow_changed_inputs", true)
        } else {
            request
        };
        let registry = globals.registry(&request)?;
        let stop = interrupt::listen()?;
        let run = match (&self.resume, &self.out) {
            (Some(source), Some(out)) if source != out => {
                Run::branch(&registry, source, out, &request)?
            }
            (Some(folder), _) => {
                require!(!folder.is_file(), "to branch from a checkpoint file, give --out too");
                Run::resume(&registry, folder, &request)?
            }
            (None, Some(out)) => Run::create(&request.plan(&registry)?, out)?,
            (None, None) => Run::create_under(&request.plan(&registry)?, Path::new("runs"))?,
        };
        options::announce(&run.plan().blueprint().spec().env);
        let config = run.plan().config();
        let label = format!("{} on {}", config.algo.name(), config.env.name());
        tracing::info!("training {label} in {}", run.folder().path().display());
        let bar = progress::bar(&label, config.steps.0);
        let trained = run.train(stop, |now| progress::show(&bar, now))?;
        drop(bar);
        if !trained.finished {
            tracing::info!(
                "stopped and saved; continue with: rlg train --resume {}",
                trained.run.display()
            );
        }
        if globals.json {
            return output::json(&trained);
        }
        output::line(format_args!(
            "{} steps in {:.1} s ({:.0} steps/s)\npolicy: {}",
            trained.steps,
            trained.seconds,
            trained.steps_per_second,
            trained.policy.display()
        ))
    }
}
