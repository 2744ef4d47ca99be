//! `rlg diagnose`

use std::path::PathBuf;

use clap::Args;
use rlgrid_core::Result;
use rlgrid_harness::{Request, Symptom};
use serde_json::json;

use crate::options::Globals;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  rlg diagnose runs/first
  rlg diagnose paper/cluster/dqn/seed-0 --json";

/// Say what looks wrong in a run, with the evidence and a setting to try
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Diagnose {
    /// The run's folder
    #[arg(value_name = "RUN")]
    run: PathBuf,
}

impl Diagnose {
    pub fn run(self, globals: &Globals) -> Result<()> {
        let findings = rlgrid_harness::diagnose(&globals.registry(&Request::new())?, &self.run)?;
        if globals.json {
            return output::json(&json!({ "findings": findings }));
        }
        let section = |Symptom { what, evidence, remedy, .. }: &Symptom| {
            let rows = [["evidence", evidence], ["try", remedy]];
            output::section(what, rows.into_iter().map(|row| row.map(str::to_owned)))
        };
        match findings.iter().map(section).collect::<String>().trim() {
            "" => output::line("Nothing looks wrong."),
            text => output::line(text),
        }
    }
}
