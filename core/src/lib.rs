//! The contracts that every part of `rlg` is written against.
//!
//! An environment is three parts. The simulator ([`Env`]) advances the world by one tick and
//! publishes [`Signals`]; an [`Observer`] turns them into the observation; a [`Reward`] turns them
//! into named terms. A [`Task`] joins the three, a [`VecEnv`] steps many tasks, an [`Algorithm`]
//! learns from those and yields a [`Policy`]. The [`Registry`] finds all of them by name.
//!
//! The smallest env publishes an `observation` and a `reward` signal:
//!
//! ```
//! use rlgrid_core::*;
//!
//! /// Walk right to reach the goal.
//! struct Corridor { position: f64, observation: Signal, reward: Signal, schema: Schema }
//!
//! impl Corridor {
//!     fn new(_: NoSettings) -> Result<Self> {
//!         let mut schema = Schema::new();
//!         let observation = schema.add(SignalInfo::scalar("observation"));
//!         let reward = schema.add(SignalInfo::scalar("reward"));
//!         Ok(Self { position: 0.0, observation, reward, schema })
//!     }
//! }
//!
//! impl Env for Corridor {
//!     fn spec(&self) -> EnvSpec {
//!         EnvSpec::new(Space::Discrete(2), self.schema.clone())
//!     }
//!
//!     fn reset(&mut self, _: &Episode, frame: &mut Frame) -> Result<()> {
//!         self.position = 0.0;
//!         frame.set(self.observation, self.position);
//!         Ok(())
//!     }
//!
//!     fn step(&mut self, action: Action, frame: &mut Frame) -> Result<Tick> {
//!         self.position += if action.index() == 1 { 1.0 } else { -1.0 };
//!         frame.set(self.observation, self.position);
//!         frame.set(self.reward, -1.0);
//!         Ok(if self.position.abs() >= 5.0 { Tick::Terminated } else { Tick::Decide })
//!     }
//! }
//!
//! fn register(registry: &mut Registry) -> Result<()> {
//!     registry.add(Entry::env("corridor", "Walk right to reach the goal", Corridor::new))
//! }
//! register!(register);
//!
//! let blueprint = Registry::linked()?.blueprint(&TaskConfig::new("corridor"))?;
//! let mut task = blueprint.task()?;
//! task.reset(Episode::held_out(Split::Test, 0))?;
//! assert_eq!(task.step(&[1.0])?.reward, -1.0);
//! # Ok::<(), Error>(())
//! ```

mod algorithm;
mod archive;
mod blueprint;
mod cost;
mod env;
mod episode;
mod error;
mod file;
mod items;
mod joint;
mod metric;
mod passthrough;
mod perception;
mod period;
pub mod plot;
mod policy;
mod portion;
mod preset;
mod publisher;
pub mod random;
mod registry;
mod reward_sum;
pub mod settings;
mod shaping;
mod signal;
mod space;
mod spec;
#[doc(hidden)]
pub mod stop;
mod task;
mod vector;
mod wrapper;

pub use algorithm::{Algorithm, AlgorithmConfig, Budget, Scalars, Setup};
pub use archive::{Archive, Snapshot, Tensor};
pub use blueprint::{Blueprint, Choice, LoadedEnv, TaskConfig, TaskSpec};
pub use env::{Env, Frame, Tick};
pub use episode::{Episode, EpisodeRecord, Split};
pub use error::{Error, ErrorKind, Result};
pub use file::read_file;
pub use items::Items;
pub use joint::{Joint, Teamwork};
pub use metric::{Better, Caution, Measure, Metric, Pool, Summary, Sums};
pub use perception::{Perception, PerceptionRecipe};
pub use period::Period;
pub use policy::{Percept, Policy, Preferences, RandomPolicy};
pub use portion::Portion;
pub use preset::Preset;
pub use publisher::Publisher;
pub use registry::{
    AlgorithmEntry, Entry, EnvEntry, Kind, ObserverEntry, Origin, Registry, RewardEntry,
    WrapperEntry,
};
pub use settings::{FilePath, NoSettings};
pub use shaping::{Observer, Reward, Wiring};
pub use signal::{Schema, Signal, SignalInfo, Signals};
pub use space::{Action, Space};
pub use spec::{Agent, Baseline, EnvSpec, Review};
pub use task::{Outcome, Status, Task};
pub use vector::VecEnv;
pub use wrapper::{Transform, Wrapper, WrapperSpec};

#[doc(hidden)]
pub mod __private {
    pub use crate::registry::Registration;
    pub use inventory;

    /// This crate's own code, which `rlg plugin new` copies into the crates that it writes.
    pub const SOURCES: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/src");
    pub const MANIFEST: &str = include_str!("../Cargo.toml");
}
