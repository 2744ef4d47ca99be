//! `rlg eval`

use clap::Args;
use rlgrid_core::{Error, Result, Split};
use serde_json::{Value, json};

use crate::options::{self, Globals, Settings};
use crate::{output, player, progress};

const EXAMPLES: &str = "\
Examples:
  rlg eval runs/first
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
    /// How many episodes to play [default: the env's]
    #[arg(long, value_name = "N")]
    episodes: Option<u64>,
    /// Which scenarios: test, validation or train. Episode k is the same for every policy and seed
    #[arg(long, default_value = "test")]
    split: Split,
    #[command(flatten)]
    settings: Settings,
}

impl Eval {
    pub fn run(self, globals: &Globals) -> Result<()> {
        let request = self.settings.request(&[("env", self.env.as_deref())])?;
        let registry = globals.registry(&request)?;
        let policy = self.path.or(self.policy);
        let policy =
            policy.ok_or_else(|| Error::input("give a policy's path, or --env and --policy"))?;
        let player = player::choose(&registry, &request, &policy)?;
        let task = player.blueprint().spec();
        options::announce(&task.env);
        let episodes = self.episodes.unwrap_or(task.env.episodes(self.split));
        let bar = progress::bar(player.name(), Some(episodes));
        let records = player.evaluate_counting(self.split, episodes, || bar.inc(1))?;
        drop(bar);
        let pooled = task.metrics.iter().enumerate().map(|(at, metric)| {
            (
                metric.name.as_str(),
                metric.pool.over(records.iter().map(|record| record.metrics[at])),
            )
        });
        if globals.json {
            let metrics: Value =
                pooled.map(|(name, mean)| (name, json!({ "mean": mean }))).collect();
            let env = player.blueprint().config().env;
            let row = json!({ "env": env.name(), "policy": player.name(), "metrics": metrics });
            return output::json(&json!({ "results": [row] }));
        }
        let rows = pooled.map(|(name, mean)| [name.to_owned(), mean.to_string()]);
        output::line(output::section(player.name(), rows).trim())
    }
}
