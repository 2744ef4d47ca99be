//! `rlg eval`

mod subject;

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;

use clap::Args;
use rlgrid_core::{Error, Registry, Result, Review, Split, require};
use rlgrid_harness::internal::RunFolder;
use rlgrid_harness::{Player, Request};
use rlgrid_report::Report;
use rlgrid_study::evaluation::{Evaluation, Role};
use rlgrid_study::sweep::{Search, Space};
use rlgrid_study::{Exam, Results};
use serde_json::json;

use self::subject::Subject;
use crate::options::{self, Globals, Settings};
use crate::output;
use crate::study::{self, Bars, EvaluationFlags};

/// How many combinations of shifted settings one evaluation plays.
const MAX_SHIFTS: usize = 200;

const EXAMPLES: &str = "\
Examples:
  rlg eval runs/first
  rlg eval runs/first --out savings           with the baselines, tables, plots and report.html
  rlg eval runs/first --split validation --set env.actions=delta
  rlg eval --env grid-ieee34 --policy ofo --episodes 100
  rlg eval ablation --reward grid             every arm of a bench, by one reward
  rlg eval paper --vary wrappers.noise.sd=0,0.01,0.1 --out noisy";

/// Play held-out episodes with trained policies or a baseline
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Eval {
    /// A policy file, a checkpoint, or the folder of a run or a bench
    #[arg(value_name = "POLICY_RUN_OR_BENCH", conflicts_with = "policy")]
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
    /// Play under each of these values of a setting, beside the baselines
    #[arg(long, value_name = "KEY=A,B")]
    vary: Vec<String>,
    /// Leave out the second evaluation that some envs add to the test, such as a whole year
    #[arg(long)]
    no_review: bool,
    #[command(flatten)]
    exam: EvaluationFlags,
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
        let subject = Subject::find(policy)?;
        let mut exam = self.exam.over(subject.exam());
        exam.plots = self.out.is_some();
        exam.in_sample |= request.allows_in_sample()?;
        if self.out.is_none() && self.vary.is_empty() && !subject.is_bench() {
            exam.baselines.get_or_insert_default();
        }

        let first = subject.first(&registry, &request)?;
        let env = &first.blueprint().spec().env;
        options::announce(env);
        require!(
            exam.lookahead.is_none() || first.source().is_some(),
            "--lookahead is for learned policies, not for `{policy}`"
        );
        let is_plain = exam.split == Split::Test && self.vary.is_empty() && !subject.is_bench();
        let review = env.review.clone().filter(|_| is_plain && !self.no_review);
        let mut results = self.play(&registry, &subject, &request, first, exam.clone())?;
        if let Some(Review { title, settings, .. }) = review {
            let request = request.with_table(json!({ "env": settings }));
            (exam.episodes, exam.in_sample) = (None, true);
            let first = subject.first(&registry, &request);
            match first.and_then(|first| self.play(&registry, &subject, &request, first, exam)) {
                Ok(reviewed) => results.merge(reviewed.into_review(&title)),
                Err(error) => tracing::warn!("`{title}` is left out: {error}"),
            }
        }

        let report = Report::new(&results);
        if globals.json {
            output::json(&report.json())?;
        } else if subject.is_bench() || !self.vary.is_empty() {
            output::line(report.headline(output::terminal()).trim_end())?;
        } else {
            output::line(report.every_metric(output::terminal()).trim_end())?;
        }
        if let Some(out) = &self.out {
            report.save(out)?;
            tracing::info!("report: {}", out.join(Report::PAGE).display());
        }
        study::check_failures(&results)
    }

    /// `first` is the subject's first player under `request`.
    fn play(
        &self,
        registry: &Registry,
        subject: &Subject,
        request: &Request,
        first: Player,
        exam: Exam,
    ) -> Result<Results> {
        let mut evaluation = Evaluation::new(registry, exam);
        if self.vary.is_empty() {
            subject.enter(
                &mut evaluation,
                registry,
                request,
                Some(first),
                &Role::default(),
                request,
            )?;
        } else {
            let mut search = Search::default();
            search.vary.clone_from(&self.vary);
            let space = Space::new(&search)?;
            let (keys, points) = (space.keys(), space.points(0)?);
            require!(points.len() <= MAX_SHIFTS, "--vary gives over {MAX_SHIFTS} combinations");
            let is_of_task = |key: &&String| {
                ["env.", "obs.", "reward", "wrappers", "max_episode_ticks"]
                    .iter()
                    .any(|t| key.starts_with(t))
            };
            if let Some(key) = keys.iter().find(|key| !is_of_task(key)) {
                return Err(Error::input(format!(
                    "`{key}` changes nothing once a policy is trained"
                )));
            }
            for values in points {
                let (mut shifted, mut role) = (request.clone(), Role::default());
                for (key, value) in keys.iter().zip(&values) {
                    shifted = shifted.set(&format!("{key}={value}"))?;
                    role.shift.insert(key.clone(), rlgrid_study::ranking::typed(value));
                }
                subject.enter(&mut evaluation, registry, &shifted, None, &role, request)?;
            }
        }
        evaluation.play(&Bars(&AtomicBool::new(false)))?.ok_or_else(Error::interrupted)
    }
}
