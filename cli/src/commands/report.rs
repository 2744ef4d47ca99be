//! `rlg report`

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use clap::Args;
use rlgrid_core::{Error, Result, require};
use rlgrid_harness::internal::RunFolder;
use rlgrid_harness::{Player, Request};
use rlgrid_study::Results;
use rlgrid_study::lineup::Lineup;

use crate::options::Globals;
use crate::study::{self, Bars, ExamFlags};

const EXAMPLES: &str = "\
Examples:
  rlg report paper                                  write a bench's report again
  rlg report runs/shared runs/per-site --out both   two benches side by side
  rlg report runs/cartpole-ppo-*                    runs from `rlg train`, beside the baselines

Saved results are shown as they are. Runs are played first, as --episodes, --split and --baselines say.";

/// Put benches, sweeps, evaluations and runs in one report
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Report {
    /// Folders from `rlg bench`, `sweep`, `eval --out` or `train`
    #[arg(value_name = "DIR", required = true)]
    sources: Vec<PathBuf>,
    /// Where to write it [default: DIR if there is only one, else runs/report]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    exam: ExamFlags,
}

impl Report {
    pub fn run(self, globals: &Globals) -> Result<()> {
        let (mut results, mut runs) = (Results::default(), Vec::new());
        for source in &self.sources {
            let saved = if source.is_file() { source.clone() } else { source.join(Results::FILE) };
            if RunFolder::new(source).holds_run() {
                runs.push(source.as_path());
            } else {
                require!(source.exists(), "there is no folder {}", source.display());
                require!(
                    saved.exists(),
                    "{} holds neither a run nor a {}; if it is a bench or a sweep, finish it first",
                    source.display(),
                    Results::FILE
                );
                results.merge(Results::read(&saved)?);
            }
        }
        if !runs.is_empty() {
            results.merge(self.play(&runs, globals)?);
        }
        let folder = self.out.unwrap_or_else(|| match &self.sources[..] {
            // A run's folder has an episodes.csv of its own.
            [only] if !runs.is_empty() => only.join("report"),
            [only] if only.is_dir() => only.clone(),
            _ => PathBuf::from("runs/report"),
        });
        study::conclude(&results, &folder, globals)?;
        results
            .failures()
            .iter()
            .for_each(|f| tracing::warn!("{} is left out: {}", f.run, f.error));
        Ok(())
    }

    fn play(&self, runs: &[&Path], globals: &Globals) -> Result<Results> {
        let registry = globals.registry(&Request::new())?;
        let mut lineup = Lineup::new(&registry, self.exam.exam());
        for run in runs {
            let player = Player::load(&registry, run, &Request::new())?;
            lineup.add_baselines(player.blueprint())?;
            lineup.add_learned(player, run)?;
        }
        lineup.play(&Bars(&AtomicBool::new(false)))?.ok_or_else(|| Error::failure("it was stopped"))
    }
}
