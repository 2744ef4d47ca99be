//! `rlg sweep`

mod slurm;

use std::path::{Path, PathBuf};

use clap::Args;
use rlgrid_core::{Registry, Result, require};
use rlgrid_study::sweep::{RunId, Search, Sweep as Study};
use rlgrid_study::text::shell_word;

use self::slurm::SlurmFlags;
use crate::options::{Globals, Settings};
use crate::study::{self, Bars};
use crate::{interrupt, output};

const EXAMPLES: &str = "\
Examples:
  rlg sweep --env cartpole --algo ppo --vary algo.gamma=0.9,0.99 --vary algo.n_epochs=4,10
  rlg sweep --env grid-ieee34 --algo ppo --vary algo.learning_rate=log:1e-4..1e-2 --samples 20 --out lr
  rlg sweep --env grid-ieee34 --policy ofo --vary env.ofo.throughput_weight=1e-4,1e-3,1e-2
  rlg sweep lr --status
  rlg sweep lr --slurm --partition short --time 2h --at-once 50

Run again, a sweep resumes: finished runs are kept.";

/// Search over settings and seeds, here or on Slurm, and rank on validation episodes
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Sweep {
    /// An existing sweep, to continue or look at
    #[arg(value_name = "DIR", conflicts_with = "Definition")]
    existing: Option<PathBuf>,
    #[command(flatten)]
    definition: Definition,
    /// The metric that ranks [default: the return, or the env's first metric if the rewards differ]
    #[arg(long, value_name = "NAME")]
    metric: Option<String>,
    /// Show where each run stands, and the ranking so far
    #[arg(long, group = "mode", requires = "existing")]
    status: bool,
    /// Write the report from the runs that are finished
    #[arg(long, group = "mode", requires = "existing")]
    report: bool,
    /// Train only this run, as a batch script does
    #[arg(long, value_name = "TRIAL/SEED", group = "mode", requires = "existing")]
    task: Option<RunId>,
    #[command(flatten)]
    slurm: SlurmFlags,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Args)]
struct Definition {
    /// The env; see `rlg list`
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// The algorithm; see `rlg list`
    #[arg(long, value_name = "NAME")]
    algo: Option<String>,
    /// A baseline whose settings to vary, in place of an algorithm's
    #[arg(long, value_name = "BASELINE", conflicts_with_all = ["algo", "seeds", "steps"])]
    policy: Option<String>,
    /// A setting's values: A,B,C or LOW..HIGH:STEP, or with --samples uniform:, log:, int: or
    /// log-int: and then LOW..HIGH
    #[arg(long, value_name = "KEY=VALUES")]
    vary: Vec<String>,
    /// Keep only the combinations in which these settings have this sum
    #[arg(long = "sum", value_name = "KEY+KEY...=TOTAL")]
    sums: Vec<String>,
    /// Draw this many trials at random [default: every combination]
    #[arg(long, value_name = "N")]
    samples: Option<u64>,
    /// How many seeds each trial trains, counting up from --seed [default: 3]
    #[arg(long, value_name = "N")]
    seeds: Option<u64>,
    /// How many decisions each run trains for, such as 500k [default: the env's preset]
    #[arg(long, value_name = "N")]
    steps: Option<String>,
    /// How many validation episodes judge a run [default: the env's]
    #[arg(long, value_name = "N")]
    episodes: Option<u64>,
    /// The folder for the runs and the report [default: one under runs/, named after the settings]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Sweep {
    pub fn run(self, globals: &Globals) -> Result<()> {
        let warned = self.task.map(|_| interrupt::listen_for_time_limit()).transpose()?;
        let bars = Bars(interrupt::listen()?);
        let mut study = match &self.existing {
            Some(folder) => self.open(folder)?,
            None => self.create(globals, &bars)?,
        };
        if self.status {
            return match study.status() {
                status if globals.json => output::json(&status.json()),
                status => {
                    output::line(rlgrid_report::status_text(&status, output::terminal()).trim_end())
                }
            };
        }
        let registry = globals.registry(&study.request()?)?;
        if self.slurm.wanted() {
            // Not while it trains here. A job may start, and finish, before this process has ended.
            study.claim()?;
            study.release();
            return self.slurm.submit(&study, &registry, globals);
        }
        if let (Some(run), Some(warned)) = (self.task, warned)
            && !study.run_task(&registry, run, self.slurm.batch, &warned, &bars)?
        {
            return Ok(());
        }
        study.claim()?;
        if !self.report && self.task.is_none() {
            study.train(&registry, &bars)?;
        }
        conclude(&study, &registry, &bars, globals)
    }

    fn open(&self, folder: &Path) -> Result<Study> {
        require!(
            self.settings == Settings::default(),
            "the settings of the sweep in {} are fixed; start another with --out",
            folder.display()
        );
        let mut study = Study::open(folder)?;
        self.metric.iter().try_for_each(|metric| study.rank_by(metric))?;
        Ok(study)
    }

    fn create(&self, globals: &Globals, bars: &Bars) -> Result<Study> {
        let Definition { env, algo, policy, vary, sums, samples, seeds, steps, episodes, out } =
            &self.definition;
        let flags = [("env", env), ("algo", algo), ("steps", steps)];
        let request = self.settings.request(&flags.map(|(key, value)| (key, value.as_deref())))?;
        let mut search = Search::default();
        (search.vary, search.sums, search.metric) =
            (vary.clone(), sums.clone(), self.metric.clone());
        (search.samples, search.episodes) = (*samples, *episodes);
        search.baseline.clone_from(policy);
        search.seeds = seeds.unwrap_or(search.seeds);
        Study::create(&globals.registry(&request)?, &request, &search, out.as_deref(), bars)
    }
}

fn conclude(study: &Study, registry: &Registry, bars: &Bars, globals: &Globals) -> Result<()> {
    let results = if interrupt::happened() { None } else { study.conclude(registry, bars)? };
    let Some(results) = results else {
        tracing::info!("stopped and saved; the same command continues");
        return Ok(());
    };
    study::conclude(&results, study.folder(), globals)?;
    // Both the episodes and the seeds that chose the winner would flatter it.
    let best = study.folder().join(Study::BEST);
    let best = shell_word(&best.to_string_lossy()).into_owned();
    match study.baseline() {
        Some(name) => {
            tracing::info!("to test the best trial: rlg eval --config {best} --policy {name}")
        }
        None => tracing::info!(
            "to test the best trial: rlg bench --config {best} --seed {}",
            study.unused_seed()
        ),
    }
    study::check_failures(&results)
}
