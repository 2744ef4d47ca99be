//! `rlg eval`

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use clap::Args;
use rlgrid_core::{Error, Registry, Result, Review, Split, require};
use rlgrid_harness::Player;
use rlgrid_harness::internal::RunFolder;
use rlgrid_report::Report;
use rlgrid_study::lineup::Lineup;
use rlgrid_study::{Exam, Results};
use serde_json::json;

use crate::options::{self, Globals, Settings};
use crate::study::{self, Bars, ExamFlags};
use crate::{output, player};

const EXAMPLES: &str = "\
Examples:
  rlg eval runs/first
  rlg eval runs/first --out savings           with the baselines, tables, plots and report.html
  rlg eval runs/first --split validation --set env.actions=delta
  rlg eval --env grid-ieee34 --policy ofo --episodes 100";

/// Play held-out episodes with a trained policy or a baseline
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Eval {
    /// A policy file, a checkpoint or a run's folder
    #[arg(value_name = "POLICY_CHECKPOINT_OR_RUN", conflicts_with = "policy")]
    path: Option<String>,
    /// The env [default: the one that the policy was trained on]
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// One of the env's baselines, or a path
    #[arg(long, value_name = "BASELINE")]
    policy: Option<String>,
    /// Write a report in this folder, with the baselines beside the policy
    #[arg(long, visible_alias = "report", value_name = "DIR")]
    out: Option<PathBuf>,
    /// Leave out the second evaluation that some envs add to the test, such as a whole year
    #[arg(long)]
    no_review: bool,
    #[command(flatten)]
    exam: ExamFlags,
    #[command(flatten)]
    settings: Settings,
}

impl Eval {
    pub fn run(self, globals: &Globals) -> Result<()> {
        let request = self.settings.request(&[("env", self.env.as_deref())])?;
        let registry = globals.registry(&request)?;
        let policy = self.path.as_ref().or(self.policy.as_ref());
        let policy =
            policy.ok_or_else(|| Error::input("give a policy's path, or --env and --policy"))?;
        if let Some(out) = &self.out {
            let taken = out.is_file() || RunFolder::new(out).holds_run();
            require!(
                !taken,
                "{} is a file or a run; the report needs a folder of its own",
                out.display()
            );
        }
        let mut exam = self.exam.exam();
        exam.plots = self.out.is_some();
        if self.out.is_none() {
            exam.baselines.get_or_insert_default();
        }

        let player = player::choose(&registry, &request, policy)?;
        let env = &player.blueprint().spec().env;
        options::announce(env);
        let review = env.review.clone().filter(|_| exam.split == Split::Test && !self.no_review);
        let mut results = play(&registry, player, policy, exam.clone())?;
        if let Some(Review { title, settings, .. }) = review {
            let player =
                player::choose(&registry, &request.with_table(json!({ "env": settings })), policy);
            exam.episodes = None;
            match player.and_then(|player| play(&registry, player, policy, exam)) {
                Ok(reviewed) => results.merge(reviewed.into_review(&title)),
                Err(error) => tracing::warn!("`{title}` is left out: {error}"),
            }
        }

        let report = Report::new(&results);
        if globals.json {
            output::json(&report.json())?;
        } else {
            output::line(report.every_metric(study::terminal()).trim_end())?;
        }
        if let Some(out) = &self.out {
            report.save(out)?;
            tracing::info!("report: {}", out.join(Report::PAGE).display());
        }
        study::check_failures(&results)
    }
}

/// Plays `player`, which the user called `policy`, beside the exam's baselines.
fn play(registry: &Registry, player: Player, policy: &str, exam: Exam) -> Result<Results> {
    let mut lineup = Lineup::new(registry, exam);
    lineup.add_baselines(player.blueprint())?;
    if player.name() == policy && Player::baselines(player.blueprint()).contains(&policy) {
        lineup.add_baseline(player);
    } else {
        lineup.add_learned(player, Path::new(policy))?;
    }
    lineup.play(&Bars(&AtomicBool::new(false)))?.ok_or_else(|| Error::failure("it was stopped"))
}
