//! `rlg check`

use clap::Args;
use rlgrid_core::{EnvEntry, Error, Result};
use rlgrid_harness::{Finding, Verdict};
use serde_json::json;

use crate::options::{Globals, Settings, announce};
use crate::output;

const EXAMPLES: &str = "\
Examples:
  rlg check --env cartpole
  rlg check --plugin target/release --env my-env
  rlg check --plugin target/release --env grid-ieee13 --reward my-reward";

/// Check that an env, with its observer and reward, keeps the contract
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Check {
    /// The env
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// The most decisions to take in one episode
    #[arg(long, value_name = "N", default_value_t = 4000)]
    steps: u64,
    #[command(flatten)]
    settings: Settings,
}

impl Check {
    pub fn run(self, globals: &Globals) -> Result<()> {
        let request = self.settings.request(&[("env", self.env.as_deref())])?;
        let registry = globals.registry(&request)?;
        let blueprint = request.blueprint(&registry)?;
        announce(&blueprint.spec().env);
        let findings = rlgrid_harness::check(&registry, &blueprint, self.steps)?;
        let failed = findings.iter().filter(|finding| finding.verdict == Verdict::Failed).count();

        let config = blueprint.config();
        let env = registry.get::<EnvEntry>(config.env.name())?;
        let [observer, reward] = [config.obs, config.reward].map(Option::unwrap_or_default);
        let (observer, reward) = (observer.name(), reward.name());
        let task = format!("{}, with observer `{observer}` and reward `{reward}`", env.title());
        if globals.json {
            output::json(&json!({
                "env": env.name,
                "observer": observer,
                "reward": reward,
                "passed": failed == 0,
                "checks": findings,
            }))?;
        } else {
            output::line(output::section(&task, findings.iter().map(row)).trim())?;
        }
        match failed {
            0 => Ok(()),
            _ => Err(Error::failure(format!("{task}, fails {failed} of the checks"))),
        }
    }
}

fn row(finding: &Finding) -> [String; 3] {
    let verdict = match finding.verdict {
        Verdict::Passed => "ok",
        Verdict::Failed => "FAILED",
        Verdict::Noted => "note",
        _ => "skipped",
    };
    [verdict, finding.check, &finding.detail].map(str::to_owned)
}
