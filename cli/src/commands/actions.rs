//! `rlg actions`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use rlgrid_core::{Result, require};
use rlgrid_harness::internal::write_whole;
use rlgrid_topology::{Reduction, Topology};
use serde_json::{Value, json};

use crate::options::{Globals, Settings};
use crate::output;

const EXAMPLES: &str = "\
Examples:
  rlg actions --env topology --set env.data=l2rpn_wcci_2020 --out best.toml
  rlg bench --env topology --set env.data=l2rpn_wcci_2020 --config best.toml --algo ppo
  rlg actions --env topology-case14 --keep 20 --out best.json      for env.action_list, or Grid2Op";

/// Reduce a transmission grid's actions to those that win in simulation, on training episodes
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Actions {
    /// topology, topology-case5 or topology-case14
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// A new file: FILE.toml sets env.shortlist, and any other is a JSON list for env.action_list
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The most actions to keep, besides doing nothing
    #[arg(long, value_name = "N", default_value = "150")]
    keep: NonZeroUsize,
    /// In how many overloads to simulate the actions
    #[arg(long, value_name = "N", default_value = "300")]
    overloads: NonZeroUsize,
    /// Try only about N unitary actions in each, nearest the most loaded line first [default: all]
    #[arg(long, value_name = "N")]
    nearest: Option<NonZeroUsize>,
    #[command(flatten)]
    settings: Settings,
}

impl Actions {
    pub fn run(self, globals: &Globals) -> Result<()> {
        require!(!self.out.exists(), "--out would overwrite {}", self.out.display());
        let request = self.settings.request(&[("env", self.env.as_deref())])?;
        let registry = globals.registry(&request)?;
        if let Some(name) = request.picked("env").filter(|name| !name.starts_with("topology")) {
            Topology::open(name, &Value::Null)?;
        }
        let chosen = request.blueprint(&registry)?.config().env;
        let is_shortlist = self.out.extension().is_some_and(|extension| extension == "toml");
        require!(
            !is_shortlist || chosen.settings()["actions"] != "listed",
            "a shortlist holds unitary actions; write listed ones to a .json file"
        );

        let mut reduction = Reduction::default();
        (reduction.keep, reduction.overloads) = (self.keep.get(), self.overloads.get());
        reduction.breadth = self.nearest.map_or(usize::MAX, NonZeroUsize::get);
        let winners = Topology::open(chosen.name(), &chosen.settings())?.reduce(reduction)?;
        require!(
            winners.overloads > 0,
            "no action lowered the peak loading in the training episodes"
        );
        let (head, entries, kept) = if is_shortlist {
            let names = winners.shortlist.iter().map(|name| json!(name));
            ("[env]\nshortlist = ", names.collect(), winners.shortlist.len())
        } else {
            ("", winners.listed.clone(), winners.listed.len() - 1)
        };
        let lines: Vec<String> = entries.iter().map(|entry| format!("  {entry}")).collect();
        write_whole(&self.out, format!("{head}[\n{}\n]\n", lines.join(",\n")))?;

        let (among, overloads, file) = (winners.among, winners.overloads, self.out.display());
        if globals.json {
            let file = file.to_string();
            return output::json(
                &json!({ "file": file, "kept": kept, "among": among, "overloads": overloads }),
            );
        }
        output::line(format!(
            "Kept {kept} of {among} actions, from {overloads} overloads, in {file}"
        ))
    }
}
