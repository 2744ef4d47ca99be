//! Plays policies on the same held-out episodes, and keeps what a report needs.

mod curves;
mod example;
mod pending;
mod repeats;

use std::collections::HashMap;
use std::path::Path;

use rayon::prelude::*;
use rlgrid_core::{Baseline, Blueprint, Error, ErrorKind, Registry, Result, Split};
use rlgrid_harness::internal::{
    Identity, Played, RunFolder, check_episodes, check_lookahead, overlap, show,
};
use rlgrid_harness::{Plan, Player, SavedPolicy};

use self::pending::Pending;
pub use self::pending::Role;
use crate::results::{Candidate, Tuning};
use crate::stats::mean;
use crate::text::count;
use crate::{Failure, Monitor, Results, tuning};

/// How the policies of a study are evaluated.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[doc(alias = "evaluation settings")]
pub struct Exam {
    /// Where the episodes come from.
    pub split: Split,
    /// How many there are; by default, as many as the env suggests.
    pub episodes: Option<u64>,
    /// The baselines that play too; by default, all.
    pub baselines: Option<Vec<String>>,
    /// Whether to watch one episode for the env's plots.
    pub plots: bool,
    /// How many of its best actions each learner tries in the env's simulator before it acts.
    pub lookahead: Option<usize>,
    /// Allows a test on data that training or tuning used, as the setting `in_sample` does.
    pub in_sample: bool,
}

impl Default for Exam {
    fn default() -> Self {
        Self {
            split: Split::Test,
            episodes: None,
            baselines: None,
            plots: true,
            lookahead: None,
            in_sample: false,
        }
    }
}

impl Exam {
    /// Refuses what would otherwise fail only after the training.
    #[doc(hidden)]
    pub fn check<'a>(&self, tasks: impl IntoIterator<Item = &'a Blueprint>) -> Result<()> {
        self.episodes.into_iter().try_for_each(check_episodes)?;
        let mut known = Vec::new();
        for task in tasks {
            self.lookahead.into_iter().try_for_each(|actions| check_lookahead(actions, task))?;
            crate::results::extend_distinct(&mut known, Player::baselines(task));
        }
        match self.baselines.iter().flatten().find(|name| !known.contains(&name.as_str())) {
            Some(name) => Err(Error::unknown("baseline", name, known)),
            None => Ok(()),
        }
    }
}

/// Policies that are about to play the same episodes.
pub struct Evaluation<'a> {
    registry: &'a Registry,
    exam: Exam,
    queue: Vec<Pending>,
    /// The baselines that may need tuning, by position, each with the task to tune it on.
    untuned: Vec<(usize, Blueprint)>,
    pub failures: Vec<Failure>,
}

impl<'a> Evaluation<'a> {
    pub fn new(registry: &'a Registry, exam: Exam) -> Self {
        Self { registry, exam, queue: Vec::new(), untuned: Vec::new(), failures: Vec::new() }
    }

    /// Adds the exam's baselines on this task.
    pub fn add_baselines(&mut self, task: &Blueprint) -> Result<()> {
        self.add_exam_baselines(task, &Role::default(), task)
    }

    /// Like [`add_baselines`](Self::add_baselines), unless they already play this env, by whatever
    /// reward. In a shifted test they are tuned on the `unshifted` task, as the learners were.
    pub fn add_baselines_once(
        &mut self,
        task: &Blueprint,
        role: &Role,
        unshifted: Option<&Blueprint>,
    ) -> Result<()> {
        let env = Some(Identity::of_task(self.registry, task)?.env_sha256(task));
        let plays_it = |e: &Candidate| e.baseline && e.env_sha256 == env && e.shift == role.shift;
        if self.queue.iter().any(|pending| plays_it(&pending.candidate)) {
            return Ok(());
        }
        self.add_exam_baselines(task, role, unshifted.unwrap_or(task))
    }

    fn add_exam_baselines(
        &mut self,
        task: &Blueprint,
        role: &Role,
        tune_on: &Blueprint,
    ) -> Result<()> {
        for name in Player::baselines(task) {
            if self.exam.baselines.as_ref().is_none_or(|wanted| wanted.iter().any(|w| w == name)) {
                self.add_baseline(Player::baseline(task, name)?, role, Some(tune_on))?;
            }
        }
        Ok(())
    }

    /// Adds one baseline, unless it already plays that env with that reward. Without a task to tune
    /// it on, it plays as it is.
    pub fn add_baseline(
        &mut self,
        player: Player,
        role: &Role,
        tune_on: Option<&Blueprint>,
    ) -> Result<()> {
        let pending = Pending::baseline(self.registry, player, role, self.exam.split)?;
        let new = &pending.candidate;
        let is_twin = |old: &Candidate| {
            let same = |section: &str| old.config[section] == new.config[section];
            old.role() == new.role() && old.shares_env(new) && same("env") && same("reward")
        };
        if !self.queue.iter().any(|old| is_twin(&old.candidate)) {
            self.untuned.extend(tune_on.map(|task| (self.queue.len(), task.clone())));
            self.queue.push(pending);
        }
        Ok(())
    }

    /// Adds a learned policy, which was loaded from the policy file, checkpoint or run at `source`.
    pub fn add_learned(&mut self, player: Player, source: &Path) -> Result<()> {
        self.add_learned_as(player, source, &Role::default())
    }

    pub fn add_learned_as(&mut self, player: Player, source: &Path, role: &Role) -> Result<()> {
        self.queue.push(Pending::learned(self.registry, player, source, role, &self.exam)?);
        Ok(())
    }

    pub(crate) fn add_run(&mut self, plan: &Plan, run: &RunFolder, role: &Role) -> Result<()> {
        let player = Player::learned(plan, SavedPolicy::load(run.path())?)?;
        let mut pending = Pending::learned(self.registry, player, run.path(), role, &self.exam)?;
        // The study has held the run to this identity, even if the run itself stores no hashes.
        pending.candidate.trained_sha256 = Some(plan.identity()?.sha256());
        self.queue.push(pending);
        Ok(())
    }

    /// Plays on the threads of the surrounding `rayon` pool. It is `None` if the monitor stopped it.
    /// A policy that fails is listed in the results, and is an error only if no other is left.
    pub fn play(self, monitor: &dyn Monitor) -> Result<Option<Results>> {
        match self.results(monitor) {
            Err(error) if error.kind() == ErrorKind::Interrupted => Ok(None),
            _ if monitor.stopped() => Ok(None),
            results => results.map(Some),
        }
    }

    fn results(mut self, monitor: &dyn Monitor) -> Result<Results> {
        self.exam.check(self.queue.iter().map(|pending| pending.player.blueprint()))?;
        self.tune_baselines(monitor)?;
        let episodes: Vec<u64> = self.queue.iter().map(|c| self.episodes(c)).collect();
        let split = self.exam.split;
        let counted = monitor.counting(&format!("{split} episodes"), episodes.iter().sum());
        let play = |(pending, &episodes): (&Pending, &u64)| {
            pending.player.play(split, episodes, monitor.stop(), &counted)
        };
        let outcomes: Vec<_> = self.queue.par_iter().zip(&episodes).map(play).collect();
        if monitor.stopped() {
            return Err(Error::interrupted());
        }
        if let (Some(Err(error)), true) = (outcomes.first(), outcomes.iter().all(Result::is_err)) {
            return Err(error.clone());
        }

        let repeats = self.repeats(&outcomes);
        let mut results = Results::of_this_process();
        // Each candidate's first seed plays for its plots.
        let mut firsts = Vec::new();
        for (pending, outcome) in self.queue.iter().zip(outcomes) {
            match outcome.and_then(|played| without_repeats(pending, played, &repeats)) {
                Ok(candidate) => results.add(candidate),
                Err(error) => self.failures.push(Failure::new(pending.title(), &error)),
            }
            firsts.resize(results.candidates.len(), pending);
        }
        results.failures = self.failures;
        if self.exam.plots {
            let shown: Vec<u64> =
                results.candidates.iter().map(|e| most_contrasting_episode(&results, e)).collect();
            results.candidates.par_iter_mut().zip(firsts).zip(shown).for_each(
                |((candidate, first), at)| {
                    let episode = candidate.trials[0].episodes[at as usize].episode;
                    match example::record(self.registry, &first.player, episode, monitor.stop()) {
                        Ok(example) => {
                            candidate.example = crate::results::Example { episode: at, ..example }
                        }
                        Err(error) if error.kind() == ErrorKind::Interrupted => {}
                        Err(error) => tracing::warn!("{} has no plots: {error}", first.title()),
                    }
                },
            );
        }
        Ok(results)
    }

    fn tune_baselines(&mut self, monitor: &dyn Monitor) -> Result<()> {
        let allows =
            |c: &Pending| c.player.source().is_some_and(|(plan, _)| plan.config().in_sample);
        let allowed = self.exam.in_sample || self.queue.iter().any(allows);
        let mut tunings: HashMap<String, Tuning> = HashMap::new();
        for (at, task) in std::mem::take(&mut self.untuned) {
            let Pending { player, candidate } = &mut self.queue[at];
            let (env, name) = (&task.spec().env, candidate.policy.clone());
            let Some(baseline) = env.baselines.iter().find(|baseline| baseline.name == name) else {
                continue;
            };
            let Some(baseline) = tuning::wanted(self.registry, &task, baseline)? else { continue };
            let leak = if self.exam.split == Split::Test { overlap(env)? } else { None };
            if let Some(reason) = leak.as_deref().map(|reason| reason.trim_end_matches('.')) {
                candidate.in_sample = allowed;
                let verdict = if allowed {
                    "is in-sample"
                } else {
                    "keeps its defaults, since tuning would see the test"
                };
                candidate.qualifiers.push(format!("{name} {verdict}: {reason}."));
                if !allowed {
                    continue;
                }
            }
            let key = format!("{name} {}", Identity::of_task(self.registry, &task)?.sha256());
            if !tunings.contains_key(&key) {
                let tuning = tuning::tune(self.registry, &task, &baseline, monitor)?;
                let chosen: Vec<_> = tuning
                    .settings
                    .iter()
                    .map(|(key, value)| format!("{key}={}", show(value)))
                    .collect();
                let chosen =
                    if chosen.is_empty() { "its defaults".to_owned() } else { chosen.join(", ") };
                tracing::info!(
                    "tuned {name} in {} on validation episodes: {chosen}",
                    count(tuning.trials, "trial")
                );
                tunings.insert(key.clone(), tuning);
            }
            let tuned = tuning::apply(self.registry, player.blueprint(), &tunings[&key].settings)?;
            candidate.config = Identity::of_task(self.registry, &tuned)?.settings();
            (*player, candidate.tuning) =
                (Player::baseline(&tuned, &name)?, Some(tunings[&key].clone()));
        }
        Ok(())
    }

    /// The first policy on an env decides for all, so that they play the same episodes.
    fn episodes(&self, pending: &Pending) -> u64 {
        let first = self.queue.iter().find(|c| c.candidate.env == pending.candidate.env);
        let env = &first.unwrap_or(pending).player.blueprint().spec().env;
        self.exam.episodes.unwrap_or(env.episodes(self.exam.split))
    }

    /// For each env with its settings, the episodes that were repeats for every policy on it. Only
    /// `random` may play a repeat differently.
    fn repeats(&self, outcomes: &[Result<Vec<Played>>]) -> Repeats {
        let mut all = Repeats::new();
        for (Pending { player, candidate }, outcome) in self.queue.iter().zip(outcomes) {
            let (Ok(played), false) = (outcome, is_random(candidate)) else { continue };
            let portions = &player.blueprint().spec().env.portions;
            let found = repeats::find(played, portions.iter().any(|p| p.split == self.exam.split));
            let shared = all.entry(candidate.env_sha256.clone()).or_insert_with(|| found.clone());
            shared.iter_mut().zip(found).for_each(|(shared, found)| *shared &= found);
        }
        all
    }
}

type Repeats = HashMap<Option<String>, Vec<bool>>;

fn without_repeats(pending: &Pending, played: Vec<Played>, repeats: &Repeats) -> Result<Candidate> {
    let (asked, repeats) = (played.len(), repeats.get(&pending.candidate.env_sha256));
    let is_new = |at: usize| !repeats.is_some_and(|repeats| repeats[at]);
    let distinct = played.into_iter().enumerate().filter(|(at, _)| is_new(*at));
    let mut candidate = pending.candidate(distinct.map(|(_, played)| played.record).collect())?;
    let kept = candidate.episode_set().2;
    if kept < asked {
        candidate.qualifiers.push(format!(
            "Of {asked} episodes, {} only repeated an earlier one. Repeats add no evidence, and are left out.",
            asked - kept
        ));
    }
    Ok(candidate)
}

fn is_random(candidate: &Candidate) -> bool {
    candidate.baseline && candidate.policy == Baseline::RANDOM
}

/// The episode in which the returns of a candidate and its rivals lie furthest apart.
fn most_contrasting_episode(results: &Results, candidate: &Candidate) -> u64 {
    let mut rivals: Vec<_> =
        results.candidates.iter().filter(|e| e.episode_set() == candidate.episode_set()).collect();
    if rivals.len() > 2 {
        rivals.retain(|rival| !is_random(rival));
    }
    let returns: Vec<Vec<f64>> = rivals.iter().map(|rival| rival.by_episode("return")).collect();
    let spread = |episode: usize| {
        let values: Vec<f64> = returns.iter().filter_map(|all| all.get(episode).copied()).collect();
        let center = mean(&values);
        values.iter().map(|value| (value - center).abs()).sum::<f64>()
    };
    // Of equals, `max_by` takes the last.
    (0..candidate.episode_set().2)
        .rev()
        .max_by(|&a, &b| spread(a).total_cmp(&spread(b)))
        .unwrap_or(0) as u64
}
