//! One run: its configuration, training loop, checkpoints, logs and evaluation.
//!
//! A [`Request`] gathers the user's files and flags and resolves them into a [`Plan`]. A [`Run`]
//! trains a plan in a folder and leaves a [`SavedPolicy`]. A [`Player`] plays that policy,
//! or a baseline, on held-out episodes. Nothing here knows any env or algorithm by name.

mod check;
mod checkpoint;
mod config;
mod container;
mod controller;
mod csv_log;
mod diagnosis;
mod files;
mod folder;
mod identity;
mod inputs;
mod lock;
mod logger;
mod plan;
mod player;
mod provenance;
mod quantity;
mod relocation;
mod request;
mod resume;
mod run;
mod sample;
mod saved_policy;
mod table;
mod team;
mod tensorboard;
mod trainer;
mod wrappers;

pub use check::{Finding, Verdict, check};
pub use config::RunConfig;
pub use diagnosis::{Symptom, diagnose};
pub use plan::Plan;
pub use player::{Game, Player};
pub use quantity::{Interval, Steps};
pub use request::Request;
pub use run::{Progress, Run, Trained};
pub use saved_policy::SavedPolicy;

/// For rlg's other crates, and no part of the API.
#[doc(hidden)]
pub mod internal {
    pub use crate::config::{read_table, table_to_toml, write_table};
    pub use crate::files::{read_text, spreadsheet_text, write_whole};
    pub use crate::folder::{RunFolder, RunState, RunStatus};
    pub use crate::identity::Identity;
    pub use crate::inputs::{Inputs, hash_text};
    pub use crate::lock::FolderLock;
    pub use crate::player::{Played, check_episodes, check_lookahead};
    pub use crate::provenance::{overlap, refuse_in_sample};
    pub use crate::table::{differences, flatten, is_within, nested, normalised, show};
}
