//! `rlg report`

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use clap::Args;
use rlgrid_core::{Error, Result, require};
use rlgrid_harness::internal::RunFolder;
use rlgrid_harness::{Player, Request};
use rlgrid_report::Selection;
use rlgrid_study::evaluation::Evaluation;
use rlgrid_study::{Exam, Results};

use crate::options::Globals;
use crate::study::{self, Bars, EvaluationFlags};

const EXAMPLES: &str = "\
Examples:
  rlg report paper                                  write a bench's report again
  rlg report runs/shared runs/per-site --out both   two benches side by side
  rlg report runs/cartpole-ppo-*                    runs from `rlg train`, beside the baselines
  rlg report paper --rows ofo,ppo --columns return,throughput --rename ppo=PPO --out table
  rlg report ppo-sweep ofo-sweep --front deadline_miss_rate,throughput --out front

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
    /// Show only these policies or labels, in this order
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    rows: Vec<String>,
    /// The metrics of the tables, in this order [default: the env's headline metrics]
    #[arg(long, value_name = "METRIC,...", value_delimiter = ',')]
    columns: Vec<String>,
    /// Show a policy, a label or a metric under another name
    #[arg(long, value_name = "OLD=NEW")]
    rename: Vec<String>,
    /// Draw each policy's trade-off between two metrics, over the trials of sweeps
    #[arg(long, value_name = "METRIC,METRIC", value_parser = two_metrics)]
    front: Option<[String; 2]>,
    #[command(flatten)]
    exam: EvaluationFlags,
}

fn two_metrics(text: &str) -> Result<[String; 2], &'static str> {
    let names: Vec<String> = text.split(',').map(|name| name.trim().to_owned()).collect();
    names.try_into().map_err(|_| "it takes two metrics with a comma between them")
}

impl Report {
    pub fn run(self, globals: &Globals) -> Result<()> {
        let (runs, saved): (Vec<&Path>, Vec<&Path>) = self
            .sources
            .iter()
            .map(PathBuf::as_path)
            .partition(|source| RunFolder::new(source).holds_run());
        let mut results = Results::default();
        for source in saved {
            results.merge(self.read(source)?);
        }
        let folder = self.out.clone().unwrap_or_else(|| match &self.sources[..] {
            [only] if !runs.is_empty() => only.join("report"),
            [only] if only.is_dir() => only.clone(),
            _ => PathBuf::from("runs/report"),
        });
        rlgrid_report::Report::check_folder(&folder)?;
        if !runs.is_empty() {
            results.merge(self.play(&runs, globals)?);
        }
        let selection = Selection {
            rows: self.rows,
            columns: self.columns,
            renames: self.rename,
            front: self.front,
        };
        study::publish(&rlgrid_report::Report::selecting(&results, &selection)?, &folder, globals)
    }

    /// Saved results are never played again, so they must already be what the flags ask for.
    fn read(&self, source: &Path) -> Result<Results> {
        let file = if source.is_file() { source.to_owned() } else { source.join(Results::FILE) };
        let place = source.display();
        require!(source.exists(), "there is no folder {place}");
        require!(
            file.exists(),
            "{place} holds neither a run nor a {}; if it is a bench or a sweep, finish it first",
            Results::FILE
        );
        let results = Results::read(&file)?;
        let advice = match results.rankings.is_empty() {
            true => "name its runs' folders, to play them again".to_owned(),
            false => format!(
                "test its best trial with `rlg bench --config {}`",
                source.join("best.toml").display()
            ),
        };
        for candidate in results.candidates.iter().filter(|candidate| candidate.review.is_none()) {
            let (_, split, episodes, _) = candidate.episode_set();
            let mut asked = Exam::default();
            asked.split = split;
            let asked = self.exam.over(asked);
            require!(
                candidate.baseline
                    || asked.lookahead.is_none_or(|wanted| candidate.config["lookahead"] == wanted),
                "--lookahead cannot change the saved results in {place}; {advice}"
            );
            require!(
                asked.split == split,
                "--split cannot change the saved results in {place}, which are of {split} episodes; {advice}"
            );
            require!(
                asked.episodes.is_none_or(|wanted| wanted == episodes as u64),
                "--episodes cannot change the saved results in {place}, which have {episodes}; {advice}"
            );
        }
        if let Some(wanted) = self.exam.exam().baselines {
            let played = || results.candidates.iter().filter(|e| e.baseline).map(|e| &e.policy);
            require!(
                played().all(|name| wanted.contains(name))
                    && wanted.iter().all(|name| played().any(|p| p == name)),
                "--baselines cannot change the saved results in {place}; --rows chooses among their policies"
            );
        }
        Ok(results)
    }

    fn play(&self, runs: &[&Path], globals: &Globals) -> Result<Results> {
        let registry = globals.registry(&Request::new())?;

        let mut evaluation = Evaluation::new(&registry, self.exam.exam());
        for run in runs {
            let player = Player::load(&registry, run, &Request::new())?;
            evaluation.add_baselines(player.blueprint())?;
            evaluation.add_learned(player, run)?;
        }
        evaluation
            .play(&Bars(&AtomicBool::new(false)))?
            .ok_or_else(|| Error::failure("it was stopped"))
    }
}
