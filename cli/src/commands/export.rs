//! `rlg export`

use std::path::PathBuf;

use clap::Args;
use rlgrid_algorithms::internal::GreedyPolicy;
use rlgrid_core::{AlgorithmEntry, Result, Setup, require};
use rlgrid_harness::SavedPolicy;
use rlgrid_harness::internal::write_whole;
use serde_json::json;

use crate::options::Globals;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  rlg export runs/first
  rlg export runs/first/best.safetensors --out controller.onnx";

/// Write a policy as an ONNX model, with its normaliser and mask input inside
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Export {
    /// A policy file, a checkpoint or a run's folder
    #[arg(value_name = "POLICY_CHECKPOINT_OR_RUN")]
    path: PathBuf,
    /// Where to write it [default: beside the policy]
    #[arg(long, value_name = "FILE.onnx")]
    out: Option<PathBuf>,
}

impl Export {
    pub fn run(self, globals: &Globals) -> Result<()> {
        let saved = SavedPolicy::load(&self.path)?;
        let (task, algo) = (saved.task(), &saved.config().algo);
        require!(
            task.env.agents.is_empty(),
            "this policy is a team; export each agent's own from `agents/`"
        );
        let config =
            crate::registry()?.get::<AlgorithmEntry>(algo.name())?.build(&algo.settings())?;
        let policy =
            GreedyPolicy::load(&*config, &Setup::new(task, "fused"), saved.weights().clone());
        let model = policy.and_then(|policy| rlgrid_onnx::export(&policy, &task.env));
        let model = model
            .map_err(|error| error.context(format!("cannot export {}", self.path.display())))?;

        let beside = if self.path.is_dir() { self.path.join("policy") } else { self.path.clone() };
        let out = self.out.unwrap_or_else(|| beside.with_extension("onnx"));
        let is_ours =
            out.exists() && out.extension().is_some_and(|extension| extension == "safetensors");
        require!(!is_ours && out != self.path, "--out would overwrite {}", out.display());
        write_whole(&out, model)?;
        if globals.json {
            output::json(&json!({ "onnx": out }))
        } else {
            output::line(out.display())
        }
    }
}
