//! `rlg plugin`

use std::path::Path;

use clap::{Args, Subcommand};
use rlgrid_core::{EnvEntry, ObserverEntry, Result, RewardEntry, require};
use rlgrid_plugin_templates::{Kind, Language, Project};
use serde_json::json;

use crate::options::Globals;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  rlg plugin new tank --kind env
  rlg plugin new comfort --kind reward
  rlg plugin new battery --kind env --language c";

/// Start a plugin of your own
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Plugin {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    New(New),
}

/// Write a working plugin to the folder ./NAME
#[derive(Args)]
#[command(after_help = EXAMPLES)]
struct New {
    /// The name of the folder, of the plugin, and of what it adds
    name: String,
    /// What it adds
    #[arg(long)]
    kind: Kind,
    /// What it is written in
    #[arg(long, default_value = "rust")]
    language: Language,
}

impl Plugin {
    pub fn run(self, globals: &Globals) -> Result<()> {
        let Action::New(New { name, kind, language }) = self.action;
        let built_in = crate::registry()?;
        let taken = match kind {
            Kind::Env => built_in.get::<EnvEntry>(&name).is_ok(),
            Kind::Reward => built_in.get::<RewardEntry>(&name).is_ok(),
            Kind::Observer => built_in.get::<ObserverEntry>(&name).is_ok(),
        };
        require!(!taken, "`{name}` is built in, so a plugin cannot use that name");
        let project = Project::new(&name, kind, language)?;
        project.write(Path::new(&name))?;
        let commands = project.commands();
        if globals.json {
            let library = format!("{name}/{}", project.library());
            return output::json(
                &json!({ "folder": name, "library": library, "commands": commands }),
            );
        }
        output::line(format!("Wrote ./{name}. Next:\n\n  cd {name}\n  {}", commands.join("\n  ")))
    }
}
