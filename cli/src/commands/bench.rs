//! `rlg bench`

use std::path::{Path, PathBuf};

use clap::Args;
use rlgrid_core::Result;
use rlgrid_study::Bench as Study;

use crate::interrupt;
use crate::options::{self, Globals, Settings};
use crate::study::{self, Bars, ExamFlags};

const EXAMPLES: &str = "\
Examples:
  rlg bench --env grid-ieee34 --algo ppo
  rlg bench --env cluster,topology-case14 --algo ppo,dqn,sac-discrete --seeds 10 --out paper
  rlg bench --env grid-ieee13 --algo ppo --split validation --baselines ofo --set algo.gamma=0.9

Run again, a bench resumes: finished runs are kept, and more --seeds only add runs.";

/// Train every algorithm on every env with several seeds, and compare with the baselines
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Bench {
    /// The envs; see `rlg list`
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    env: Vec<String>,
    /// The algorithms; see `rlg list`
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    algo: Vec<String>,
    /// How many seeds to train, counting up from --seed
    #[arg(long, value_name = "N", default_value_t = 3)]
    seeds: u64,
    /// How many decisions each run trains for, such as 500k [default: the env's preset]
    #[arg(long, value_name = "N")]
    steps: Option<String>,
    /// The folder for the runs and the report [default: one under runs/, named after the settings]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    exam: ExamFlags,
    #[command(flatten)]
    settings: Settings,
}

impl Bench {
    pub fn run(self, globals: &Globals) -> Result<()> {
        let mut requests = Vec::new();
        for env in choices(&self.env) {
            for algo in choices(&self.algo) {
                let flags = [("env", env), ("algo", algo), ("steps", self.steps.as_deref())];
                requests.push(self.settings.request(&flags)?);
            }
        }
        let registry = globals.registry(&requests[0])?;
        let bench = Study::new(&registry, &requests, self.seeds, self.exam.exam())?;
        bench.envs().for_each(options::announce);
        let folder = self.out.unwrap_or_else(|| Path::new("runs").join(bench.folder_name()));
        let Some(results) = bench.run(&folder, &Bars(interrupt::listen()?))? else {
            tracing::info!("stopped and saved; the same command continues");
            return Ok(());
        };
        study::conclude(&results, &folder, globals)?;
        study::check_failures(&results)
    }
}

/// Each name; without any, the choice is left to `--config`.
fn choices(names: &[String]) -> Vec<Option<&str>> {
    if names.is_empty() { vec![None] } else { names.iter().map(|name| Some(name.trim())).collect() }
}
