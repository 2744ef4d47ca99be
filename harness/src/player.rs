//! Playing episodes with a learned policy or a baseline.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;
use rlgrid_core::{
    Baseline, Blueprint, Episode, EpisodeRecord, Error, ErrorKind, Outcome, Policy, Preferences,
    RandomPolicy, Registry, Result, Split, Status, Task, require,
};

use crate::folder::check_plugins;
use crate::provenance::{leak, refuse_in_sample};
use crate::team::Team;
use crate::{Plan, Request, SavedPolicy};

pub(crate) const MAX_EPISODES: u64 = 100_000;
const MAX_LOOKAHEAD: usize = 10_000;
/// How often an evaluation episode is tried on a rebuilt env before its failure counts.
const TRIES: usize = 3;

type PolicyFactory = dyn Fn() -> Result<Box<dyn Policy>> + Send + Sync;

/// A policy or a baseline, with the task that it plays.
#[derive(Clone)]
#[doc(alias = "evaluator")]
pub struct Player {
    name: String,
    blueprint: Blueprint,
    /// `None` for a baseline that the env plays itself.
    policy: Option<Arc<PolicyFactory>>,
    /// For a learned policy: what it plays under, and where it came from.
    learned: Option<(Plan, Arc<SavedPolicy>)>,
    /// How many of the policy's best actions to try in the env's simulator.
    lookahead: Option<usize>,
}

/// One evaluation episode.
#[derive(Clone, Debug)]
pub struct Played {
    /// Its totals.
    pub record: EpisodeRecord,
    /// A hash of its first and last signals, by which a repeat of it can be told.
    pub fingerprint: u64,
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
        Ok(Self {
            name: name.to_owned(),
            blueprint: blueprint.clone(),
            policy,
            learned: None,
            lookahead: None,
        })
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
        let mut blueprint = plan.blueprint.clone().with_statistics_of(&saved.task().env);
        let saved = Arc::new(saved);
        let learned = Some((plan.clone(), Arc::clone(&saved)));
        let policy: Arc<PolicyFactory> = if saved.header.members.is_empty() {
            saved.check_fit(blueprint.spec())?;
            Arc::new(move || saved.policy_on(&registry, &backend))
        } else {
            saved.check_action_basis(&blueprint.spec().env)?;
            blueprint = blueprint.without_wrappers()?.with_all_signals();
            let (task, wrappers) = (blueprint.spec().clone(), plan.config.wrappers.clone());
            Arc::new(move || {
                Ok(Box::new(Team::new(&registry, &saved, &task, &wrappers, &backend)?))
            })
        };
        Ok(Self { name, blueprint, policy: Some(policy), learned, lookahead: None })
    }

    /// For a learned policy, what it plays under and the policy as it is stored.
    #[doc(hidden)]
    pub fn source(&self) -> Option<(&Plan, &SavedPolicy)> {
        self.learned.as_ref().map(|(plan, saved)| (plan, &**saved))
    }

    /// Has a learned policy try its `actions` best actions in the env's simulator at each decision,
    /// and play the one that scores best there.
    pub fn with_lookahead(self, actions: usize) -> Result<Self> {
        require!(
            self.learned.is_some(),
            "--lookahead is for learned policies, not for `{}`",
            self.name
        );
        check_lookahead(actions, &self.blueprint)?;
        Ok(Self { lookahead: Some(actions), ..self })
    }

    /// Why its test episodes share data with what it was trained on, if they do.
    pub fn in_sample(&self) -> Result<Option<String>> {
        self.source().map_or(Ok(None), |(plan, saved)| leak(saved, plan))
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
        let width = self.blueprint.spec().env.actions.width();
        Ok(Game {
            task: self.blueprint.task()?,
            policy: self.policy.as_ref().map(|build| build()).transpose()?,
            name: self.name.clone(),
            action: vec![0.0; width],
            candidates: vec![0.0; width * self.lookahead.unwrap_or(0)],
        })
    }

    /// Plays the first `episodes` of a split, on the threads of the surrounding `rayon` pool. A test
    /// that is [in-sample](Self::in_sample) is refused, unless the setting `in_sample` allows it.
    pub fn evaluate(&self, split: Split, episodes: u64) -> Result<Vec<EpisodeRecord>> {
        if let (Split::Test, Some((plan, _))) = (split, self.source())
            && let Some(reason) = self.in_sample()?
        {
            if !plan.config.in_sample {
                return Err(refuse_in_sample(&reason));
            }
            tracing::warn!("this result is in-sample: {reason}");
        }
        let played = self.play(split, episodes, &AtomicBool::new(false), || {})?;
        if played.iter().any(|played| played.record.cut) {
            let limit = self.blueprint.spec().env.max_episode_ticks;
            tracing::warn!("episodes were cut at `max_episode_ticks` = {limit}");
        }
        Ok(played.into_iter().map(|played| played.record).collect())
    }

    /// Plays episodes whether or not they are held out, until `stop` is set, and calls `counted`
    /// after each.
    #[doc(hidden)]
    pub fn play(
        &self,
        split: Split,
        episodes: u64,
        stop: &AtomicBool,
        counted: impl Fn() + Sync,
    ) -> Result<Vec<Played>> {
        check_episodes(episodes)?;
        let play = |game: &mut Option<Game>, index: usize| {
            let played = self.play_retrying(game, Episode::held_out(split, index as u64), stop);
            counted();
            played
        };
        (0..episodes as usize).into_par_iter().map_init(|| None, play).collect()
    }

    fn play_retrying(
        &self,
        kept: &mut Option<Game>,
        episode: Episode,
        stop: &AtomicBool,
    ) -> Result<Played> {
        let mut tries = 1;
        loop {
            let mut game = kept.take().map_or_else(|| self.unstarted_game(), Ok)?;
            match game.play(episode, stop) {
                Err(error) if error.kind() == ErrorKind::Failure && tries < TRIES => {
                    tracing::warn!(
                        "{error}; playing {} episode {} again",
                        episode.split,
                        episode.index
                    );
                    tries += 1;
                }
                Err(error) => return Err(error),
                Ok(played) => {
                    *kept = Some(game);
                    return Ok(played);
                }
            }
        }
    }
}

/// Refuses a number of episodes that is out of range.
pub fn check_episodes(episodes: u64) -> Result<()> {
    require!(
        (1..=MAX_EPISODES).contains(&episodes),
        "the number of episodes must be from 1 to {MAX_EPISODES}"
    );
    Ok(())
}

/// Refuses a look-ahead that is out of range, or that the task's env cannot give.
pub fn check_lookahead(actions: usize, task: &Blueprint) -> Result<()> {
    require!(
        (1..=MAX_LOOKAHEAD).contains(&actions),
        "--lookahead must be from 1 to {MAX_LOOKAHEAD}"
    );
    require!(
        task.spec().env.lookahead,
        "--lookahead needs an env that can try an action, and `{}` cannot",
        task.config().env.name()
    );
    Ok(())
}

/// One episode in progress.
#[doc(alias = "rollout")]
pub struct Game {
    task: Task,
    policy: Option<Box<dyn Policy>>,
    name: String,
    action: Vec<f64>,
    /// Room for the actions to try; empty without look-ahead.
    candidates: Vec<f64>,
}

impl Game {
    fn reset(&mut self, episode: Episode) -> Result<()> {
        if let Some(policy) = &mut self.policy {
            policy.reset(&episode);
        }
        self.task.reset(episode)
    }

    fn play(&mut self, episode: Episode, stop: &AtomicBool) -> Result<Played> {
        let mut hasher = DefaultHasher::new();
        let mut note = |task: &Task| {
            task.percept()
                .signals
                .buffer()
                .iter()
                .for_each(|value| value.to_bits().hash(&mut hasher));
        };
        self.reset(episode)?;
        note(&self.task);
        loop {
            if stop.load(Ordering::Relaxed) {
                return Err(Error::interrupted());
            }
            if self.step(|_| {})?.status != Status::Running {
                note(&self.task);
                return Ok(Played { record: self.task.record()?, fingerprint: hasher.finish() });
            }
        }
    }

    /// The policy's last action; `None` for a baseline that the env plays itself.
    pub fn action(&self) -> Option<&[f64]> {
        self.policy.as_ref().map(|_| &self.action[..])
    }

    /// The probabilities or values behind the policy's last action, if it has any.
    pub fn preferences(&self) -> Option<Preferences> {
        self.policy.as_ref()?.preferences()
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
        if self.candidates.is_empty() {
            policy.act(self.task.percept(), &mut self.action)?;
        } else {
            let width = self.action.len();
            let ranked = policy.rank(self.task.percept(), width, &mut self.candidates)?;
            self.action.copy_from_slice(&self.candidates[..width]);
            let mut best = f64::NEG_INFINITY;
            // A lone candidate needs no trial. On a tie the policy's own order stands.
            for candidate in self.candidates.chunks(width).take(ranked).filter(|_| ranked > 1) {
                let score = self.task.simulate(candidate)?;
                if score > best {
                    best = score;
                    self.action.copy_from_slice(candidate);
                }
            }
        }
        self.task.step_watched(&self.action, watch)
    }

    /// Plays to the episode's end, and shows `watch` the task after every tick.
    pub fn finish(&mut self, mut watch: impl FnMut(&Task)) -> Result<EpisodeRecord> {
        while self.step(&mut watch)?.status == Status::Running {}
        self.task.record()
    }
}
