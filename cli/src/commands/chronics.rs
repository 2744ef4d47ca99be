//! `rlg chronics`

use std::path::PathBuf;

use clap::Args;
use rlgrid_core::{Result, Split};
use rlgrid_topology::Topology;
use serde_json::json;

use crate::options::{Globals, Settings};
use crate::output;

const EXAMPLES: &str = "\
Examples:
  rlg chronics --env topology-case14 --out case14
  rlg chronics --env topology-case5 --split train --count 10 --set env.generator.days=28 --out long

In Python, grid2op.make(\"./case14\") then opens the folder.";

/// Write a built-in transmission grid and its generated chronics as a Grid2Op folder
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Chronics {
    /// topology-case5 or topology-case14
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// The folder to make
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Which chronics: test, validation or train; several may be given
    #[arg(long, default_value = "test", value_delimiter = ',')]
    split: Vec<Split>,
    /// Write only the first N of each split
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    count: Option<u32>,
    #[command(flatten)]
    settings: Settings,
}

impl Chronics {
    pub fn run(self, globals: &Globals) -> Result<()> {
        let request = self.settings.request(&[("env", self.env.as_deref())])?;
        let chosen = request.blueprint(&globals.registry(&request)?)?.config().env;
        let env = Topology::open(chosen.name(), &chosen.settings())?;
        let count = self.count.map_or(usize::MAX, |count| count as usize);
        let first = |&split: &Split| env.chronics(split).into_iter().take(count);
        let mut names: Vec<String> = self.split.iter().flat_map(first).collect();
        names.sort();
        names.dedup();
        env.write_folder(&self.out, &names)?;
        if globals.json {
            return output::json(
                &json!({ "folder": self.out.to_string_lossy(), "chronics": names }),
            );
        }
        output::line(format!("Wrote {} chronics to {}", names.len(), self.out.display()))
    }
}
