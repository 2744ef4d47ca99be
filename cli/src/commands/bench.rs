//! `rlg bench`

use std::path::{Path, PathBuf};

use clap::Args;
use rlgrid_core::{Error, Result, require};
use rlgrid_harness::Request;
use rlgrid_study::{Bench as Study, BenchManifest};

use crate::interrupt;
use crate::options::{self, Globals, Settings};
use crate::study::{self, Bars, EvaluationFlags};

const SEEDS: u64 = 3;

const EXAMPLES: &str = "\
Examples:
  rlg bench --env grid-ieee34 --algo ppo
  rlg bench --env cluster,topology-case14 --algo ppo,dqn,sac-discrete --seeds 10 --out paper
  rlg bench --env grid-ieee13 --algo ppo --split validation --baselines ofo --set algo.gamma=0.9
  rlg bench --config arms.toml --out ablation
  rlg bench ablation --seeds 10

Run again, a bench resumes: finished runs are kept, and more --seeds only add runs.";

/// Train every algorithm on every env with several seeds, and compare with the baselines
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Bench {
    /// An existing bench, to resume or run again
    #[arg(value_name = "DIR", conflicts_with_all = ["env", "algo", "steps", "out"])]
    existing: Option<PathBuf>,
    /// The envs; see `rlg list`
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    env: Vec<String>,
    /// The algorithms; see `rlg list`
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    algo: Vec<String>,
    /// How many seeds to train, counting up from --seed [default: 3]
    #[arg(long, value_name = "N")]
    seeds: Option<u64>,
    /// How many decisions each run trains for, such as 500k [default: the env's preset]
    #[arg(long, value_name = "N")]
    steps: Option<String>,
    /// The folder for the runs and the report [default: one under runs/, named after the settings]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    exam: EvaluationFlags,
    #[command(flatten)]
    settings: Settings,
}

impl Bench {
    pub fn run(self, globals: &Globals) -> Result<()> {
        if let Some(folder) = &self.existing {
            let shown = folder.display();
            require!(
                self.settings == Settings::default(),
                "the settings of the bench in {shown} are fixed; start another with --out"
            );
            let stored = BenchManifest::read(folder)?;
            let stored = stored.ok_or_else(|| Error::input(format!("{shown} holds no bench")))?;
            let (seeds, exam) = (self.seeds.unwrap_or(stored.seeds), self.exam.over(stored.exam()));
            let registry = globals.registry(&Request::new())?;
            return run(&Study::stored(&registry, &stored, seeds, exam)?, folder, globals);
        }
        let mut requests = Vec::new();
        for env in choices(&self.env) {
            for algo in choices(&self.algo) {
                let flags = [("env", env), ("algo", algo), ("steps", self.steps.as_deref())];
                requests.push(self.settings.request(&flags)?);
            }
        }
        let registry = globals.registry(&requests[0])?;
        let bench =
            Study::new(&registry, &requests, self.seeds.unwrap_or(SEEDS), self.exam.exam())?;
        let named = Path::new("runs").join(bench.folder_name()?);
        run(&bench, self.out.as_ref().unwrap_or(&named), globals)
    }
}

fn run(bench: &Study, folder: &Path, globals: &Globals) -> Result<()> {
    let _lock = bench.claim(folder)?;
    bench.envs().into_iter().for_each(options::announce);
    let Some(results) = bench.run_claimed(folder, &Bars(interrupt::listen()?))? else {
        tracing::info!("stopped and saved; the same command continues");
        return Ok(());
    };
    study::conclude(&results, folder, globals)?;
    study::check_failures(&results)
}

/// Each name; without any, the choice is left to `--config`.
fn choices(names: &[String]) -> Vec<Option<&str>> {
    if names.is_empty() { vec![None] } else { names.iter().map(|name| Some(name.trim())).collect() }
}
