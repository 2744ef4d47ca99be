//! `rlg export`

use std::path::{Path, PathBuf};

use clap::Args;
use rlgrid_core::{Error, Result, require};
use rlgrid_harness::SavedPolicy;
use rlgrid_harness::internal::write_whole;
use serde_json::{Value, json};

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
        require!(
            saved.task().env.agents.is_empty(),
            "this policy is a team; export each agent's own from `agents/`"
        );
        let model = onnx(&saved);
        let model = model
            .map_err(|error| error.context(format!("cannot export {}", self.path.display())))?;

        let beside = if self.path.is_dir() { self.path.join("policy") } else { self.path.clone() };
        let out = self.out.unwrap_or_else(|| beside.with_extension("onnx"));
        require!(
            !out.exists() || holds_model(&out),
            "--out would overwrite {}, which is not an ONNX model",
            out.display()
        );
        write_whole(&out, model)?;
        if globals.json {
            output::json(&json!({ "onnx": out }))
        } else {
            output::line(out.display())
        }
    }
}

/// The policy inside its wrappers.
fn onnx(saved: &SavedPolicy) -> Result<Vec<u8>> {
    let model = saved.policy_on(&crate::registry()?, "fused")?.to_onnx()?;
    with_starts(rlgrid_onnx::with_wrappers(model, saved.task())?, saved)
}

fn holds_model(path: &Path) -> bool {
    /// The most that a protobuf message can hold.
    const MAX_BYTES: u64 = 2 << 30;
    path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_BYTES)
        && std::fs::read(path).is_ok_and(|bytes| rlgrid_onnx::is_model(&bytes))
}

/// The discrete spaces of a Gymnasium env may count from a `start` other than 0.
fn with_starts(model: Vec<u8>, saved: &SavedPolicy) -> Result<Vec<u8>> {
    fn flatten(value: &Value) -> Vec<i64> {
        let nested = value.as_array().into_iter().flatten().flat_map(flatten);
        value.as_i64().into_iter().chain(nested).collect()
    }
    let env = &saved.config().env;
    let spaces = env.settings()["spaces"].as_str().and_then(|text| text.parse::<Value>().ok());
    let starts = spaces.map(|spaces| flatten(&spaces[1]["start"])).unwrap_or_default();
    if env.name() != "gymnasium" || starts.iter().all(|&start| start == 0) {
        return Ok(model);
    }
    rlgrid_onnx::with_starts(&model, &starts)
        .ok_or_else(|| Error::input("its actions' `start` cannot be added"))
}
