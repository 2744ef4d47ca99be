//! `rlg list`

use std::path::PathBuf;

use clap::Args;
use rlgrid_core::{
    AlgorithmEntry, EnvEntry, ObserverEntry, Origin, Result, RewardEntry, WrapperEntry,
};
use rlgrid_harness::Request;
use serde_json::{Map, json};

use crate::options::Globals;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  rlg list
  rlg list --plugin target/release --json";

/// List the envs, algorithms, rewards, observers and wrappers
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct List {
    /// Load the plugins that a TOML file names
    #[arg(long, value_name = "FILE.toml")]
    config: Vec<PathBuf>,
}

struct Listed<'a>(&'a str, &'a str, Option<&'a Origin>);

impl List {
    pub fn run(self, globals: &Globals) -> Result<()> {
        let request =
            self.config.iter().try_fold(Request::new(), |request, path| request.file(path))?;
        let registry = globals.registry(&request)?;
        macro_rules! listed {
            ($kind:ty) => {
                registry
                    .all::<$kind>()
                    .map(|e| Listed(&e.name, &e.description, e.origin.as_ref()))
                    .collect()
            };
        }
        let groups: [(&str, Vec<Listed>); 5] = [
            ("envs", listed!(EnvEntry)),
            ("algorithms", listed!(AlgorithmEntry)),
            ("rewards", listed!(RewardEntry)),
            ("observers", listed!(ObserverEntry)),
            ("wrappers", listed!(WrapperEntry)),
        ];
        if globals.json {
            let (mut document, mut origins) = (Map::new(), Vec::new());
            for (kind, entries) in &groups {
                document.insert((*kind).to_owned(), entries.iter().map(|entry| entry.0).collect());
                let loaded = entries.iter().filter(|entry| entry.2.is_some());
                origins.extend(
                    loaded.map(|entry| json!({ "kind": kind, "name": entry.0, "plugin": entry.2 })),
                );
            }
            if !origins.is_empty() {
                document.insert("origins".to_owned(), origins.into());
            }
            return output::json(&document);
        }
        let row = |Listed(name, description, origin): &Listed| {
            let origin =
                origin.map(|plugin| format!(" [plugin {} {}]", plugin.name, plugin.version));
            [(*name).to_owned(), format!("{description}{}", origin.unwrap_or_default())]
        };
        let sections =
            groups.iter().map(|(kind, entries)| output::section(kind, entries.iter().map(row)));
        output::line(sections.collect::<String>().trim())
    }
}
