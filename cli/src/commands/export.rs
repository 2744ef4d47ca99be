//! `rlg export`

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use rlgrid_core::{Error, Result, require};
use rlgrid_harness::internal::write_whole;
use rlgrid_harness::{Request, SavedPolicy};
use rlgrid_topology::Topology;
use serde_json::{Value, json};

use crate::options::Globals;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  rlg export runs/first
  rlg export runs/first/best.safetensors --out controller.onnx
  rlg export runs/topology --format grid2op --out my_agent";

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// One model, with the normaliser and a mask input inside
    Onnx,
    /// A Python package with make_agent(env, path), for a policy of a topology env
    Grid2op,
}

/// Write a policy as an ONNX model, or as an agent for Grid2Op
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Export {
    /// A policy file, a checkpoint or a run's folder
    #[arg(value_name = "POLICY_CHECKPOINT_OR_RUN")]
    path: PathBuf,
    /// What to write
    #[arg(long, default_value = "onnx")]
    format: Format,
    /// The model's file, or the package's folder [default: beside the policy]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
}

impl Export {
    pub fn run(self, globals: &Globals) -> Result<()> {
        let saved = SavedPolicy::load(&self.path)?;
        require!(
            saved.task().env.agents.is_empty(),
            "this policy is a team; export each agent's own from `agents/`"
        );
        let failed = |error: Error| error.context(format!("cannot export {}", self.path.display()));
        let beside = if self.path.is_dir() { self.path.join("policy") } else { self.path.clone() };
        if self.format == Format::Grid2op {
            let out = self.out.clone().unwrap_or_else(|| beside.with_file_name("grid2op_agent"));
            write_package(&out, grid2op_package(&saved).map_err(failed)?)?;
            let printed = json!({ "package": out.to_string_lossy() });
            return if globals.json { output::json(&printed) } else { output::line(out.display()) };
        }

        let model = onnx(&saved).map_err(failed)?;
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

type Package = Vec<(&'static str, Vec<u8>)>;

/// The env is opened as an evaluation would open it, since its data decide what the actions mean.
fn grid2op_package(saved: &SavedPolicy) -> Result<Package> {
    let (config, trained) = (saved.config(), saved.task());
    let (env, algo) = (config.env.name(), config.algo.name());
    require!(
        trained.env.schema.find("topo_vect").is_ok(),
        "a Grid2Op agent needs a policy of a topology env, not of `{env}`"
    );
    require!(algo != "smaac", "`smaac` has no ONNX model, which a Grid2Op agent needs");
    let model = onnx(saved)?;
    let blueprint = Request::new().over(config).blueprint(&crate::registry()?)?;
    let (now, task) = (blueprint.spec(), blueprint.config());
    require!(
        now.env.actions == trained.env.actions
            && now.observations.width() == trained.observations.width(),
        "its env's files have changed, and no longer give the spaces that it was trained on"
    );
    let env = Topology::open(env, &task.env.settings())?;
    let files = env.grid2op_agent(&task.obs.unwrap_or_default(), &trained.env)?;
    let files = files.into_iter().map(|(name, text)| (name, text.into_bytes()));
    Ok(files.chain([("policy.onnx", model)]).collect())
}

/// Into a new or an empty folder, or over an earlier package whose code is unedited.
fn write_package(folder: &Path, package: Package) -> Result<()> {
    let is_free = |(name, contents): &(&str, Vec<u8>)| match std::fs::read(folder.join(name)) {
        Ok(old) if name.ends_with(".py") => old == *contents,
        Ok(_) => folder.join("__init__.py").exists(),
        Err(_) => true,
    };
    require!(!folder.is_file(), "{} is a file; a package needs a folder", folder.display());
    if let Some((name, _)) = package.iter().find(|file| !is_free(file)) {
        let file = folder.join(name);
        return Err(Error::input(format!("--out would overwrite {}", file.display())));
    }
    std::fs::create_dir_all(folder).map_err(|cause| Error::writing(folder, cause))?;
    package.into_iter().try_for_each(|(name, contents)| write_whole(&folder.join(name), contents))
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
