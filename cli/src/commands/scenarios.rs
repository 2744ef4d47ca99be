//! `rlg scenarios`

mod plots;
mod table;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use rlgrid_core::{Result, Split, require};
use rlgrid_grid::internal::{Library, Screener, Screening};
use rlgrid_harness::internal::{FolderLock, write_whole};
use serde_json::{Map, Value, json};

use crate::options::{self, Globals, Settings};
use crate::{output, progress};

const EXAMPLES: &str = "\
Examples:
  rlg scenarios build --env grid-ieee13 --candidates 500 --out libraries/train
  rlg scenarios build --env grid-ieee13 --candidates 150 --seed-start 1000 --out libraries/test
  rlg scenarios list libraries/test
  rlg bench --env grid-ieee13 --algo ppo --set env.library=libraries/train --set env.test_library=libraries/test";

/// Build, list and merge libraries of screened grid scenarios
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Scenarios {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    Build(Box<Build>),
    /// Print a library's scenarios
    List {
        /// A library's folder or file
        library: PathBuf,
    },
    /// Join libraries of one system, keeping each seed once
    Merge {
        /// Their folders or files, in order
        #[arg(required = true, num_args = 2..)]
        libraries: Vec<PathBuf>,
        /// The new library's folder
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
}

/// Draw candidates, and keep those that violate with no control and that OFO can mend
#[derive(Args)]
struct Build {
    /// A grid env
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// The folder for the library, candidates.csv and the plots
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// How many candidates to draw
    #[arg(long, value_name = "N", default_value_t = Screening::default().candidates)]
    candidates: u64,
    /// The number of the first candidate; give libraries ranges that do not overlap
    #[arg(long, value_name = "N", default_value_t = Screening::default().seed_start)]
    seed_start: u64,
    /// With long measured profiles, whose part of them to play: train, validation or test
    /// [default: train]
    #[arg(long)]
    split: Option<Split>,
    /// The least violation integral with no control, in pu·s
    #[arg(long, value_name = "PU_S", default_value_t = Screening::default().min_integral)]
    min_integral: f64,
    /// The same, for a candidate with any overvoltage
    #[arg(long, value_name = "PU_S", default_value_t = Screening::default().min_overvoltage_integral)]
    min_overvoltage_integral: f64,
    /// The greatest violation integral with no control
    #[arg(long, value_name = "PU_S", default_value_t = Screening::default().max_integral)]
    max_integral: f64,
    /// The least share of that integral which OFO must remove
    #[arg(long, value_name = "SHARE", allow_negative_numbers = true, default_value_t = Screening::default().recovery[0])]
    min_recovery: f64,
    /// The greatest such share
    #[arg(long, value_name = "SHARE", default_value_t = Screening::default().recovery[1])]
    max_recovery: f64,
    /// How many to accept in which OFO just holds every model at its smallest batch
    #[arg(long, value_name = "N", default_value_t = Screening::default().max_saturated)]
    max_saturated: usize,
    /// OFO's throughput weight while screening
    #[arg(long, value_name = "WEIGHT", default_value_t = Screening::default().ofo_throughput_weight)]
    ofo_throughput_weight: f64,
    /// Draw this many more with much PV and little load, and add those with overvoltage alone
    #[arg(long, value_name = "N", default_value_t = Screening::default().supplement)]
    supplement: u64,
    /// Put up to this many of the supplement in place of the most loaded undervoltage scenarios
    #[arg(long, value_name = "N", requires = "supplement")]
    swap: Option<usize>,
    /// How many accepted scenarios to draw voltages and batch sizes for
    #[arg(long, value_name = "N", default_value_t = 6, value_parser = clap::value_parser!(u8).range(0..=24))]
    plots: u8,
    #[command(flatten)]
    settings: Settings,
}

impl Scenarios {
    pub fn run(self, globals: &Globals) -> Result<()> {
        match self.action {
            Action::Build(build) => build.run(globals),
            Action::List { library } => list(&Library::read(&library)?, globals),
            Action::Merge { libraries, out } => merge(&libraries, &out, globals),
        }
    }
}

impl Build {
    fn run(self, globals: &Globals) -> Result<()> {
        let request = self.settings.request(&[("env", self.env.as_deref())])?;
        require!(
            request.given("seed").is_none(),
            "candidates are numbered by --seed-start, not --seed"
        );
        let blueprint = request.blueprint(&globals.registry(&request)?)?;
        options::announce(&blueprint.spec().env);
        let screener = Screener::new(&blueprint.config().env, self.screening())?;
        let _lock = claim(&self.out)?;
        let (file, listing) = (self.out.join(Library::FILE_NAME), self.out.join("candidates.csv"));
        // The same build may run again, to finish what a kill left out. Nothing else is replaced.
        let taken = |file: &Path| format!("{} exists; choose another --out", file.display());
        let earlier = file.exists().then(|| Library::read(&file).ok());
        let is_ours =
            |earlier: &Option<Library>| earlier.as_ref().is_some_and(|l| screener.might_give(l));
        require!(earlier.as_ref().is_none_or(is_ours), "{}", taken(&file));
        require!(!listing.exists() || is_listing(&listing), "{}", taken(&listing));

        let bar = progress::bar("screening", Some(self.candidates + self.supplement));
        let candidates = screener.screen(|| bar.inc(1))?;
        drop(bar);
        let library = screener.library(&candidates)?;
        require!(earlier.flatten().is_none_or(|earlier| earlier == library), "{}", taken(&file));
        let accepted = library.records().len();
        write_whole(&listing, table::csv(&candidates))?;
        require!(
            accepted > 0,
            "no candidate was accepted; {} says why, and --min-integral and --min-recovery accept more",
            listing.display()
        );
        plots::save(&screener, &candidates, self.plots.into(), &self.out.join("plots"))?;
        write_whole(&file, library.to_text()?)?;

        let mut verdicts = Map::new();
        for candidate in &candidates {
            let count = verdicts.entry(candidate.verdict.to_string()).or_insert(Value::Null);
            *count = (count.as_u64().unwrap_or(0) + 1).into();
        }
        if globals.json {
            let tried = candidates.len();
            return output::json(
                &json!({ "library": file, "candidates": tried, "scenarios": accepted, "verdicts": verdicts }),
            );
        }
        let heading =
            format!("{accepted} of {} candidates are in {}", candidates.len(), file.display());
        let rows = verdicts.into_iter().map(|(verdict, count)| [verdict, count.to_string()]);
        output::line(output::section(&heading, rows).trim())
    }

    fn screening(&self) -> Screening {
        let mut rules = Screening::default();
        rules.candidates = self.candidates;
        rules.seed_start = self.seed_start;
        rules.split = self.split;
        rules.min_integral = self.min_integral;
        rules.min_overvoltage_integral = self.min_overvoltage_integral;
        rules.max_integral = self.max_integral;
        rules.recovery = [self.min_recovery, self.max_recovery];
        rules.max_saturated = self.max_saturated;
        rules.ofo_throughput_weight = self.ofo_throughput_weight;
        rules.supplement = self.supplement;
        rules.swap = self.swap;
        rules
    }
}

fn list(library: &Library, globals: &Globals) -> Result<()> {
    if globals.json {
        let scenarios: Value = library.records().iter().map(table::json).collect();
        return output::json(&json!({ "scenarios": scenarios }));
    }
    output::line(table::text(library.records()).trim())
}

fn merge(paths: &[PathBuf], out: &Path, globals: &Globals) -> Result<()> {
    let mut merged = Library::read(&paths[0])?;
    for path in &paths[1..] {
        merged =
            merged.merge(Library::read(path)?).map_err(|error| error.context(path.display()))?;
    }
    let _lock = claim(out)?;
    let (file, scenarios) = (out.join(Library::FILE_NAME), merged.records().len());
    require!(!file.exists(), "{} exists; choose another --out", file.display());
    write_whole(&file, merged.to_text()?)?;
    if globals.json {
        return output::json(&json!({ "library": file, "scenarios": scenarios }));
    }
    output::line(format!("{scenarios} scenarios are in {}", file.display()))
}

/// Makes the folder, and keeps other processes out of it.
fn claim(folder: &Path) -> Result<FolderLock> {
    require!(!folder.is_file(), "{} is a file, but --out takes a folder", folder.display());
    FolderLock::take(folder)
}

/// Whether an earlier build wrote this file.
fn is_listing(path: &Path) -> bool {
    let mut start = [0; table::CSV_START.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == table::CSV_START.as_bytes()
}
