//! What the commands that compare policies share: flags, progress bars and the printed results.

use std::path::Path;
use std::sync::atomic::AtomicBool;

use clap::Args;
use rlgrid_core::{Error, Result, Split};
use rlgrid_harness::Progress;
use rlgrid_report::Report;
use rlgrid_study::{Exam, Monitor, Results};

use crate::options::Globals;
use crate::{output, progress};

/// Flags that choose the episodes and the baselines.
#[derive(Args)]
pub(crate) struct EvaluationFlags {
    /// How many episodes each policy plays [default: the env's]
    #[arg(long, value_name = "N")]
    episodes: Option<u64>,
    /// Which scenarios: test, validation (for tuning) or train. Episode k is the same for all
    /// [default: test]
    #[arg(long)]
    split: Option<Split>,
    /// The baselines to play too; given alone, none [default: all, wherever there is a report]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', num_args = 0..=1)]
    baselines: Option<Vec<String>>,
    /// Have each learner try its K best actions in the env's simulator, and play the best
    #[arg(long, value_name = "K")]
    lookahead: Option<usize>,
    /// Allow a test on data that training or tuning used, and label the result in-sample
    #[arg(long)]
    in_sample: bool,
}

impl EvaluationFlags {
    pub fn exam(&self) -> Exam {
        self.over(Exam::default())
    }

    /// `exam`, with the flags that were given.
    pub fn over(&self, mut exam: Exam) -> Exam {
        exam.split = self.split.unwrap_or(exam.split);
        exam.episodes = self.episodes.or(exam.episodes);
        exam.baselines = self.baselines.clone().or(exam.baselines);
        exam.lookahead = self.lookahead.or(exam.lookahead);
        exam.in_sample |= self.in_sample;
        exam
    }
}

/// Shows a study's progress, and stops it when the flag is set.
pub(crate) struct Bars<'a>(pub &'a AtomicBool);

impl Monitor for Bars<'_> {
    fn stop(&self) -> &AtomicBool {
        self.0
    }

    fn training(&self, run: &str) -> Box<dyn FnMut(&Progress)> {
        let bar = progress::bar(run, Some(1));
        Box::new(move |now| progress::show(&bar, now))
    }

    fn counting(&self, work: &str, total: u64) -> Box<dyn Fn() + Sync> {
        let bar = progress::bar(work, Some(total));
        Box::new(move || bar.inc(1))
    }
}

/// Publishes the whole report of some results.
pub(crate) fn conclude(results: &Results, folder: &Path, globals: &Globals) -> Result<()> {
    publish(&Report::new(results), folder, globals)
}

/// Prints the headline table and saves the report. The table comes even if saving fails.
pub(crate) fn publish(report: &Report, folder: &Path, globals: &Globals) -> Result<()> {
    let page = folder.join(Report::PAGE);
    if globals.json {
        let (saved, mut document) = (report.save(folder), report.json());
        if saved.is_ok() {
            document.insert("report".to_owned(), page.to_string_lossy().into());
        }
        output::json(&document).and(saved)
    } else {
        let printed = output::line(report.headline(output::terminal()));
        report.save(folder).and(printed)?;
        output::line(format_args!("report: {}", page.display()))
    }
}

/// An error that lists what failed, if anything did.
pub(crate) fn check_failures(results: &Results) -> Result<()> {
    let lines =
        results.failures().iter().map(|failure| format!("\n  {}: {}", failure.run, failure.error));
    match lines.collect::<String>() {
        lines if lines.is_empty() => Ok(()),
        lines => {
            Err(Error::failure(format!("these failed, and are left out of the results:{lines}")))
        }
    }
}
