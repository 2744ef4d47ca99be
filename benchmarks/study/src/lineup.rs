//! Plays policies on the same held-out episodes, and keeps what a report needs.

mod curves;
mod showcase;

use std::path::Path;

use rayon::prelude::*;
use rlgrid_core::{Baseline, Blueprint, Error, Registry, Result, Split, require};
use rlgrid_harness::internal::RunFolder;
use rlgrid_harness::{Plan, Player, SavedPolicy};
use serde_json::{Value, json};

use crate::config::{self, essence};
use crate::results::{Entrant, Showcase, Training, Trial};
use crate::stats::mean;
use crate::{Failure, Monitor, Results};

const MOST_EPISODES: u64 = 100_000;

/// What the policies of a study are put through.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exam {
    /// Where the episodes come from.
    pub split: Split,
    /// How many there are; by default, as many as the env suggests.
    pub episodes: Option<u64>,
    /// The baselines that play too; by default, all.
    pub baselines: Option<Vec<String>>,
    /// Whether to watch one episode for the env's plots.
    pub plots: bool,
}

impl Default for Exam {
    fn default() -> Self {
        Self { split: Split::Test, episodes: None, baselines: None, plots: true }
    }
}

impl Exam {
    /// Refuses what would otherwise fail only after the training.
    #[doc(hidden)]
    pub fn check<'a>(&self, tasks: impl IntoIterator<Item = &'a Blueprint>) -> Result<()> {
        require!(
            self.episodes.is_none_or(|episodes| (1..=MOST_EPISODES).contains(&episodes)),
            "the number of episodes must be from 1 to {MOST_EPISODES}"
        );
        let mut known = Vec::new();
        crate::results::extend_distinct(&mut known, tasks.into_iter().flat_map(Player::baselines));
        match self.baselines.iter().flatten().find(|name| !known.contains(&name.as_str())) {
            Some(name) => Err(Error::unknown("baseline", name, known)),
            None => Ok(()),
        }
    }
}

/// Policies that are about to take an [`Exam`].
pub struct Lineup<'a> {
    registry: &'a Registry,
    exam: Exam,
    candidates: Vec<Candidate>,
    pub(crate) failures: Vec<Failure>,
}

struct Candidate {
    player: Player,
    config: Value,
    variant: Option<String>,
    notes: Vec<String>,
    training: Option<Training>,
}

impl<'a> Lineup<'a> {
    /// A lineup with nobody in it.
    pub fn new(registry: &'a Registry, exam: Exam) -> Self {
        Self { registry, exam, candidates: Vec::new(), failures: Vec::new() }
    }

    /// Adds the exam's baselines on this task.
    pub fn add_baselines(&mut self, task: &Blueprint) -> Result<()> {
        for name in Player::baselines(task) {
            if self.exam.baselines.as_ref().is_none_or(|wanted| wanted.iter().any(|w| w == name)) {
                self.add_baseline(Player::baseline(task, name)?);
            }
        }
        Ok(())
    }

    /// Adds one baseline, unless it already plays that env with that reward.
    pub fn add_baseline(&mut self, player: Player) {
        let config = config::normalised(&json!(player.blueprint().config()));
        let twin = |other: &Candidate| {
            let same = |section: &str| other.config[section] == config[section];
            other.training.is_none()
                && other.player.name() == player.name()
                && same("env")
                && same("reward")
        };
        if !self.candidates.iter().any(twin) {
            self.candidates.push(Candidate {
                player,
                config,
                variant: None,
                notes: Vec::new(),
                training: None,
            });
        }
    }

    /// Adds a learned policy, which was loaded from the policy file, checkpoint or run at `source`.
    pub fn add_learned(&mut self, player: Player, source: &Path) -> Result<()> {
        self.add_saved(player, &SavedPolicy::load(source)?, source, None)
    }

    pub(crate) fn add_run(
        &mut self,
        plan: &Plan,
        run: &RunFolder,
        variant: Option<String>,
    ) -> Result<()> {
        let saved = SavedPolicy::load(run.path())?;
        self.add_saved(Player::learned(plan, saved.clone())?, &saved, run.path(), variant)
    }

    fn add_saved(
        &mut self,
        player: Player,
        saved: &SavedPolicy,
        source: &Path,
        variant: Option<String>,
    ) -> Result<()> {
        let trained_with = essence(saved.config());
        let mut config = trained_with.clone();
        for (section, settings) in
            json!(player.blueprint().config()).as_object().into_iter().flatten()
        {
            config[section] = config::normalised(settings);
        }
        let changes = config::differences(&trained_with, &config).into_iter();
        let notes = changes.map(|(key, [old, new])| {
            format!("{} was trained with {key} = {old}, and plays with {new}.", player.name())
        });
        let run = RunFolder::new(source);
        let status = run.status().ok();
        let training = Training {
            seed: saved.config().seed,
            source: source.display().to_string(),
            steps: status.as_ref().map_or(saved.steps(), |status| status.steps),
            seconds: status.map(|status| status.seconds),
            policy_step: saved.steps(),
            weights_sha256: saved.weights_sha256(),
            curves: if self.exam.plots { curves::read(&run) } else { Default::default() },
        };
        let notes = notes.take(10).collect();
        self.candidates.push(Candidate {
            player,
            config,
            variant,
            notes,
            training: Some(training),
        });
        Ok(())
    }

    /// Plays on the threads of the surrounding `rayon` pool. It is `None` if the monitor stopped it.
    /// A policy that fails is listed in the results, and is an error only if no other is left.
    pub fn play(self, monitor: &dyn Monitor) -> Result<Option<Results>> {
        self.exam.check(self.candidates.iter().map(|candidate| candidate.player.blueprint()))?;
        let episodes: Vec<u64> = self.candidates.iter().map(|c| self.episodes(c)).collect();
        let played =
            monitor.counting(&format!("{} episodes", self.exam.split), episodes.iter().sum());
        let play = |(candidate, &episodes): (&Candidate, &u64)| {
            let records = || candidate.player.evaluate_counting(self.exam.split, episodes, &played);
            (!monitor.stopped()).then(|| Ok(candidate.entrant(self.exam.split, records()?)))
        };
        let outcomes: Option<Vec<Result<Entrant>>> =
            self.candidates.par_iter().zip(&episodes).map(play).collect();
        let Some(outcomes) = outcomes else { return Ok(None) };
        if let (Some(Err(error)), true) = (outcomes.first(), outcomes.iter().all(Result::is_err)) {
            return Err(error.clone());
        }

        let mut results = Results::of_this_process();
        results.failures = self.failures;
        for (candidate, outcome) in self.candidates.iter().zip(outcomes) {
            match outcome {
                Ok(entrant) => results.add(entrant),
                Err(error) => results.failures.push(Failure::new(candidate.title(), &error)),
            }
        }
        if self.exam.plots {
            let shown: Vec<u64> =
                results.entrants.iter().map(|e| most_telling(&results, e)).collect();
            results.entrants.par_iter_mut().zip(shown).for_each(|(entrant, episode)| {
                let Some(first) = self.candidates.iter().find(|c| c.is_first_of(entrant)) else {
                    return;
                };
                match showcase::record(self.registry, &first.player, self.exam.split, episode) {
                    Ok(showcase) => entrant.showcase = showcase,
                    Err(error) => tracing::warn!("{} has no plots: {error}", first.title()),
                }
            });
        }
        Ok(Some(results))
    }

    /// The first policy on an env decides for all, so that they play the same episodes.
    fn episodes(&self, candidate: &Candidate) -> u64 {
        let first =
            self.candidates.iter().find(|c| c.env() == candidate.env()).unwrap_or(candidate);
        self.exam.episodes.unwrap_or(first.player.blueprint().spec().env.episodes(self.exam.split))
    }
}

/// The episode in which the returns of an entrant and its rivals lie furthest apart.
fn most_telling(results: &Results, entrant: &Entrant) -> u64 {
    let mut rivals: Vec<_> =
        results.entrants.iter().filter(|e| e.contest() == entrant.contest()).collect();
    if rivals.len() > 2 {
        rivals.retain(|rival| !(rival.baseline && rival.policy == Baseline::RANDOM));
    }
    let returns: Vec<Vec<f64>> = rivals.iter().map(|rival| rival.by_episode("return")).collect();
    let spread = |episode: usize| {
        let values: Vec<f64> = returns.iter().filter_map(|all| all.get(episode).copied()).collect();
        let center = mean(&values);
        values.iter().map(|value| (value - center).abs()).sum::<f64>()
    };
    // Of equals, `max_by` takes the last.
    (0..entrant.contest().2).rev().max_by(|&a, &b| spread(a).total_cmp(&spread(b))).unwrap_or(0)
        as u64
}

impl Candidate {
    fn env(&self) -> &str {
        self.config["env"]["name"].as_str().unwrap_or_default()
    }

    fn title(&self) -> String {
        let seed = self.training.as_ref().map(|training| format!(", seed {}", training.seed));
        format!("{} on {}{}", self.player.name(), self.env(), seed.unwrap_or_default())
    }

    fn is_first_of(&self, entrant: &Entrant) -> bool {
        let source = |training: &Option<Training>| training.as_ref().map(|t| t.source.clone());
        (self.player.name(), &self.config) == (&entrant.policy, &entrant.config)
            && source(&self.training) == source(&entrant.trials[0].training)
    }

    fn entrant(&self, split: Split, episodes: Vec<rlgrid_core::EpisodeRecord>) -> Entrant {
        let (task, policy) = (self.player.blueprint().spec(), self.player.name().to_owned());
        let declared = task.env.baselines.iter().find(|baseline| baseline.name == policy);
        Entrant {
            env: self.env().to_owned(),
            baseline: self.training.is_none(),
            description: declared.map(|baseline| baseline.description.clone()).unwrap_or_default(),
            policy,
            split,
            review: None,
            arm: None,
            in_sample: false,
            qualifiers: Vec::new(),
            inputs: Default::default(),
            env_sha256: None,
            tuning: None,
            limits: Vec::new(),
            shift: Default::default(),
            variant: self.variant.clone(),
            config: self.config.clone(),
            metrics: task.metrics.clone(),
            terms: task.terms.clone(),
            plots: task.env.plots.clone(),
            notes: [&task.env.notes[..], &self.notes].concat(),
            warnings: task.env.warnings.clone(),
            trials: vec![Trial { episodes, training: self.training.clone() }],
            showcase: Showcase::default(),
        }
    }
}
