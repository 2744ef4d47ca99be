//! Playing episodes with a learned policy or a baseline.

use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use rlgrid_core::{
    Baseline, Blueprint, Episode, EpisodeRecord, Error, ErrorKind, Outcome, Policy, RandomPolicy,
    Registry, Result, Split, Status, Task, require,
};

use crate::folder::check_plugins;
use crate::team::Team;
use crate::{Plan, Request, SavedPolicy};

const MOST_EPISODES: u64 = 1_000_000;
/// How often an evaluation episode is tried on a rebuilt env before its failure counts.
const TRIES: usize = 3;

type PolicyFactory = dyn Fn() -> Result<Box<dyn Policy>> + Send + Sync;

/// A policy or a baseline, with the task that it plays.
#[derive(Clone)]
pub struct Player {
    name: String,
    blueprint: Blueprint,
    /// `None` for a baseline that the env plays itself.
    policy: Option<Arc<PolicyFactory>>,
}

impl Player {
    /// The names of a task's baselines, `random` last.
    pub fn baselines(blueprint: &Blueprint) -> Vec<&str> {
        let own = blueprint.spec().env.baselines.iter().map(|baseline| baseline.name.as_str());
        own.chain([Baseline::RANDOM]).collect()
    }

    /// One of the env's baselines, or `random`.
    pub fn baseline(blueprint: &Blueprint, name: &str) -> Result<Self> {
        let known = Self::baselines(blueprint);
        if !known.contains(&name) {
            return Err(Error::unknown("baseline", name, known));
        }
        let actions = blueprint.spec().env.actions.clone();
        let random: Arc<PolicyFactory> =
            Arc::new(move || Ok(Box::new(RandomPolicy::new(actions.clone()))));
        let policy = (name == Baseline::RANDOM).then_some(random);
        Ok(Self { name: name.to_owned(), blueprint: blueprint.clone(), policy })
    }

    /// The policy in a policy file, checkpoint or run folder, on the task that it was trained on as
    /// `changes` alter it.
    pub fn load(registry: &Registry, path: &Path, changes: &Request) -> Result<Self> {
        let player = Self::saved(registry, SavedPolicy::load(path)?, changes);
        player.map_err(|error| error.context(path.display()))
    }

    /// Like [`load`](Self::load), for a policy that has been read already.
    #[doc(hidden)]
    pub fn saved(registry: &Registry, saved: SavedPolicy, changes: &Request) -> Result<Self> {
        check_plugins(registry, &saved.header.plugins)?;
        let plan = changes.clone().over(saved.config()).plan(registry)?;
        Self::learned(&plan, saved)
    }

    /// A saved policy on the task and backend of `plan`.
    #[doc(hidden)]
    pub fn learned(plan: &Plan, saved: SavedPolicy) -> Result<Self> {
        let (registry, backend) = (Arc::clone(&plan.registry), plan.config.backend.clone());
        let name = saved.config().algo.name().to_owned();
        let mut blueprint = plan.blueprint.clone();
        let policy: Arc<PolicyFactory> = if saved.header.members.is_empty() {
            saved.check_fit(blueprint.spec())?;
            Arc::new(move || saved.policy_on(&registry, &backend))
        } else {
            blueprint = blueprint.with_all_signals();
            let task = blueprint.spec().clone();
            Arc::new(move || Ok(Box::new(Team::new(&registry, &saved, &task, &backend)?)))
        };
        Ok(Self { name, blueprint, policy: Some(policy) })
    }

    /// The name of its algorithm or baseline.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The recipe for its task.
    pub fn blueprint(&self) -> &Blueprint {
        &self.blueprint
    }

    /// Has its games publish every signal, for traces.
    #[must_use]
    pub fn with_all_signals(self) -> Self {
        Self { blueprint: self.blueprint.with_all_signals(), ..self }
    }

    /// Starts one episode, to be played a decision at a time.
    pub fn game(&self, episode: Episode) -> Result<Game> {
        let mut game = self.unstarted_game()?;
        game.reset(episode)?;
        Ok(game)
    }

    fn unstarted_game(&self) -> Result<Game> {
        Ok(Game {
            task: self.blueprint.task()?,
            policy: self.policy.as_ref().map(|build| build()).transpose()?,
            name: self.name.clone(),
            action: vec![0.0; self.blueprint.spec().env.actions.width()],
        })
    }

    /// Plays the first `episodes` of a split, on the threads of the surrounding `rayon` pool.
    pub fn evaluate(&self, split: Split, episodes: u64) -> Result<Vec<EpisodeRecord>> {
        self.evaluate_counting(split, episodes, || {})
    }

    /// Like [`evaluate`](Self::evaluate), and calls `played` after each episode.
    #[doc(hidden)]
    pub fn evaluate_counting(
        &self,
        split: Split,
        episodes: u64,
        played: impl Fn() + Sync,
    ) -> Result<Vec<EpisodeRecord>> {
        require!(
            (1..=MOST_EPISODES).contains(&episodes),
            "the number of episodes must be from 1 to {MOST_EPISODES}"
        );
        let play = |game: &mut Option<Game>, index: usize| {
            let record = self.play_retrying(game, Episode::held_out(split, index as u64));
            played();
            record
        };
        (0..episodes as usize).into_par_iter().map_init(|| None, play).collect()
    }

    fn play_retrying(&self, kept: &mut Option<Game>, episode: Episode) -> Result<EpisodeRecord> {
        let mut tries = 1;
        loop {
            let mut game = kept.take().map_or_else(|| self.unstarted_game(), Ok)?;
            match game.reset(episode).and_then(|()| game.finish(|_| {})) {
                Err(error) if error.kind() == ErrorKind::Failure && tries < TRIES => {
                    tracing::warn!(
                        "{error}; playing {} episode {} again",
                        episode.split,
                        episode.index
                    );
                    tries += 1;
                }
                Err(error) => return Err(error),
                Ok(record) => {
                    *kept = Some(game);
                    return Ok(record);
                }
            }
        }
    }
}

/// One episode in progress.
pub struct Game {
    task: Task,
    policy: Option<Box<dyn Policy>>,
    name: String,
    action: Vec<f64>,
}

impl Game {
    fn reset(&mut self, episode: Episode) -> Result<()> {
        if let Some(policy) = &mut self.policy {
            policy.reset(&episode);
        }
        self.task.reset(episode)
    }

    /// The task as it stands.
    pub fn task(&self) -> &Task {
        &self.task
    }

    /// Takes one decision, and shows `watch` the task after every tick.
    pub fn step(&mut self, watch: impl FnMut(&Task)) -> Result<Outcome> {
        let Some(policy) = &mut self.policy else {
            return self.task.play_watched(&self.name, watch);
        };
        policy.act(self.task.percept(), &mut self.action)?;
        self.task.step_watched(&self.action, watch)
    }

    /// Plays to the episode's end, and shows `watch` the task after every tick.
    pub fn finish(&mut self, mut watch: impl FnMut(&Task)) -> Result<EpisodeRecord> {
        while self.step(&mut watch)?.status == Status::Running {}
        self.task.record()
    }
}
