//! What `rlg eval` is asked to play: one policy or baseline, or all the runs of a bench.

use std::path::Path;

use rlgrid_core::{Error, Registry, Result, require};
use rlgrid_harness::internal::RunFolder;
use rlgrid_harness::{Player, Request, SavedPolicy};
use rlgrid_study::evaluation::{Evaluation, Role};
use rlgrid_study::sweep::Sweep;
use rlgrid_study::{BenchManifest, Exam};
use serde_json::json;

use crate::player;

pub(super) enum Subject<'a> {
    /// A baseline's name, or a policy's path.
    One(&'a str),
    /// Each run with the name of its arm, and the exam that the bench gave them.
    Bench(Vec<(Option<String>, RunFolder)>, Exam),
}

impl<'a> Subject<'a> {
    pub fn find(name: &'a str) -> Result<Self> {
        let folder = Path::new(name);
        if !folder.is_dir() || RunFolder::new(folder).holds_run() {
            return Ok(Self::One(name));
        }
        require!(
            !Sweep::is_in(folder),
            "{name} is a sweep; test its best trial with rlg bench --config {name}/{}",
            Sweep::BEST
        );
        let Some(bench) = BenchManifest::read(folder)? else { return Ok(Self::One(name)) };
        let runs = bench
            .arms
            .iter()
            .flat_map(|arm| arm.runs(folder, bench.seeds).map(|(_, run)| (arm.name.clone(), run)));
        let runs: Vec<_> = runs.collect();
        if let Some((_, run)) = runs.iter().find(|(_, run)| run.policy().is_err()) {
            let run = run.path().display();
            return Err(Error::input(format!(
                "{run} has no policy yet; finish the bench with rlg bench {name}"
            )));
        }
        require!(!runs.is_empty(), "the bench in {name} has no runs");
        Ok(Self::Bench(runs, bench.exam()))
    }

    pub fn is_bench(&self) -> bool {
        matches!(self, Self::Bench(..))
    }

    pub fn exam(&self) -> Exam {
        if let Self::Bench(_, exam) = self { exam.clone() } else { Exam::default() }
    }

    pub fn first(&self, registry: &Registry, changes: &Request) -> Result<Player> {
        match self {
            Self::One(name) => player::choose(registry, changes, name),
            Self::Bench(runs, _) => load(registry, &runs[0].1, changes),
        }
    }

    /// Adds its players under `changes`, and the baselines, which are tuned under `unshifted`.
    /// The first player may be at hand already.
    pub fn enter(
        &self,
        evaluation: &mut Evaluation,
        registry: &Registry,
        changes: &Request,
        mut first: Option<Player>,
        role: &Role,
        unshifted: &Request,
    ) -> Result<()> {
        let is_shifted = !role.shift.is_empty();
        match self {
            Self::One(name) => {
                let player = first.map_or_else(|| self.first(registry, changes), Ok)?;
                let home =
                    if is_shifted { self.first(registry, unshifted)? } else { player.clone() };
                evaluation.add_baselines_once(player.blueprint(), role, Some(home.blueprint()))?;
                match player.source() {
                    Some(_) => evaluation.add_learned_as(player, Path::new(name), role),
                    None => evaluation.add_baseline(player, role, Some(home.blueprint())),
                }
            }
            Self::Bench(runs, _) => runs.iter().try_for_each(|(arm, run)| {
                let player = first.take().map_or_else(|| load(registry, run, changes), Ok)?;
                let home =
                    if is_shifted { load(registry, run, unshifted)? } else { player.clone() };
                evaluation.add_baselines_once(player.blueprint(), role, Some(home.blueprint()))?;
                evaluation.add_learned_as(
                    player,
                    run.path(),
                    &Role { arm: arm.clone(), ..role.clone() },
                )
            }),
        }
    }
}

/// A reward that `changes` name is the same for every run: none keeps its own weights for it.
fn load(registry: &Registry, run: &RunFolder, changes: &Request) -> Result<Player> {
    let saved = SavedPolicy::load(run.path())?;
    let mut config = saved.config().clone();
    let Some(reward) = changes.picked("reward") else {
        return Player::saved(registry, saved, changes)
            .map_err(|e| e.context(run.path().display()));
    };
    config.reward = rlgrid_core::Choice::new(reward, json!({}));
    Player::learned(&changes.clone().over(&config).plan(registry)?, saved)
}
