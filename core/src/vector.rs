//! Many training tasks stepped together.

use std::time::{Duration, Instant};

use rayon::prelude::*;

use crate::{
    Archive, Blueprint, Episode, EpisodeRecord, Error, ErrorKind, Measure, Outcome, Percept,
    Result, Status, Task, TaskSpec, require,
};

/// Handing a vector step to other threads costs a few microseconds, so shorter ones stay put.
const WORTH_THREADS: Duration = Duration::from_micros(15);
/// One vector step in this many is run on one thread and timed.
const TIMING_PERIOD: u64 = 256;

/// Training tasks that reset themselves.
///
/// There is one auto-reset rule. When a step ends an episode, the task is reset in that same step:
/// [`observations`](VecEnv::observations) shows the new episode, and [`reached`](VecEnv::reached)
/// the last state of the old one. Results do not depend on the number of threads.
pub struct VecEnv {
    recipe: Recipe,
    slots: Vec<Slot>,
    observations: Vec<f32>,
    masks: Vec<bool>,
    outcomes: Vec<Outcome>,
    finished: Vec<(u64, EpisodeRecord)>,
    steps: u64,
    failures: u64,
    failure_limit: u64,
    threaded: bool,
}

/// What a slot needs to start its next episode or to rebuild its task.
struct Recipe {
    blueprint: Blueprint,
    seed: u64,
    gamma: f64,
    n_envs: u64,
}

impl Recipe {
    fn task(&self) -> Result<Task> {
        let mut task = self.blueprint.task()?;
        task.set_gamma(self.gamma);
        Ok(task)
    }
}

struct Slot {
    task: Task,
    /// Slot `i` plays episodes `i`, `i + n_envs`, and so on, whatever the others do.
    next_episode: u64,
    last_observation: Vec<f32>,
    last_mask: Vec<bool>,
    last_costs: Vec<Measure>,
    outcome: Outcome,
    record: Option<EpisodeRecord>,
    error: Option<Error>,
}

impl Slot {
    fn start_episode(&mut self, recipe: &Recipe) -> Result<()> {
        let episode = Episode::training(recipe.seed, self.next_episode);
        self.next_episode += recipe.n_envs;
        self.task.reset(episode)
    }

    fn step(&mut self, recipe: &Recipe, action: &[f64]) {
        self.outcome = Outcome { status: Status::Failed, ..Outcome::default() };
        self.error = self.try_step(recipe, action).err();
    }

    fn try_step(&mut self, recipe: &Recipe, action: &[f64]) -> Result<()> {
        self.outcome = self.task.step(action)?;
        if self.outcome.status == Status::Running {
            return Ok(());
        }
        let percept = self.task.percept();
        self.last_observation.copy_from_slice(percept.observation);
        self.last_mask.copy_from_slice(percept.mask);
        self.record = Some(self.task.record()?);
        self.last_costs.copy_from_slice(self.task.costs());
        self.start_episode(recipe)
    }
}

impl VecEnv {
    /// The most tasks that are stepped together.
    pub const MAX_ENVS: usize = 16_384;

    /// Builds and resets `n_envs` tasks for the run with this seed. An env that fails is rebuilt,
    /// up to `failure_limit` times over all of them.
    pub fn new(
        blueprint: &Blueprint,
        n_envs: usize,
        seed: u64,
        gamma: f64,
        failure_limit: u64,
    ) -> Result<Self> {
        let most = Self::MAX_ENVS;
        require!((1..=most).contains(&n_envs), "`algo.n_envs` must be from 1 to {most}");
        let recipe = Recipe { blueprint: blueprint.clone(), seed, gamma, n_envs: n_envs as u64 };
        let (width, mask_len) =
            (blueprint.spec.observations.width(), blueprint.spec.env.mask_len());
        let slot = |first_episode| {
            let mut slot = Slot {
                task: recipe.task()?,
                next_episode: first_episode,
                last_observation: vec![0.0; width],
                last_mask: vec![true; mask_len],
                last_costs: vec![Measure::UNDEFINED; blueprint.costs.len()],
                outcome: Outcome::default(),
                record: None,
                error: None,
            };
            slot.error = slot.start_episode(&recipe).err();
            Ok(slot)
        };
        let mut envs = Self {
            slots: (0..recipe.n_envs).map(slot).collect::<Result<_>>()?,
            recipe,
            observations: vec![0.0; n_envs * width],
            masks: vec![true; n_envs * mask_len],
            outcomes: vec![Outcome::default(); n_envs],
            finished: Vec::new(),
            steps: 0,
            failures: 0,
            failure_limit,
            threaded: false,
        };
        envs.gather()?;
        Ok(envs)
    }

    /// Takes one decision in every task. `actions` holds one row per task.
    pub fn step(&mut self, actions: &[f64]) -> Result<()> {
        let (n_envs, width) = (self.slots.len(), self.spec().env.actions.width());
        require!(actions.len() == n_envs * width, "expected {n_envs} actions of {width} numbers");
        let recipe = &self.recipe;
        let timed = n_envs > 1 && (self.steps / recipe.n_envs).is_multiple_of(TIMING_PERIOD);
        if self.threaded && !timed {
            let pairs = self.slots.par_iter_mut().zip(actions.par_chunks(width));
            pairs.for_each(|(slot, action)| slot.step(recipe, action));
        } else {
            let start = (timed && rayon::current_num_threads() > 1).then(Instant::now);
            let pairs = self.slots.iter_mut().zip(actions.chunks(width));
            pairs.for_each(|(slot, action)| slot.step(recipe, action));
            self.threaded = start.is_some_and(|start| start.elapsed() > WORTH_THREADS);
        }
        self.steps += recipe.n_envs;
        self.gather()
    }

    /// Writes the action that a baseline would take in every task, a row each, without playing it.
    pub fn suggest(&mut self, baseline: &str, actions: &mut [f64]) -> Result<()> {
        let (n_envs, width) = (self.slots.len(), self.spec().env.actions.width());
        require!(actions.len() == n_envs * width, "expected {n_envs} actions of {width} numbers");
        let pairs = self.slots.par_iter_mut().zip(actions.par_chunks_mut(width));
        pairs.try_for_each(|(slot, action)| slot.task.suggest(baseline, action))
    }

    /// [`Task::simulate`] in one task.
    pub fn simulate(&mut self, index: usize, action: &[f64]) -> Result<f64> {
        self.slots[index].task.simulate(action)
    }

    /// Repairs failed tasks and copies every slot's news into the flat buffers, in slot order.
    fn gather(&mut self) -> Result<()> {
        for index in 0..self.slots.len() {
            if let Some(error) = self.slots[index].error.take() {
                self.rebuild(index, error)?;
            }
            let slot = &mut self.slots[index];
            self.outcomes[index] = slot.outcome;
            self.finished.extend(slot.record.take().map(|record| (self.steps, record)));
            let Percept { observation, mask, .. } = slot.task.percept();
            let width = observation.len();
            self.observations[index * width..][..width].copy_from_slice(observation);
            self.masks[index * mask.len()..][..mask.len()].copy_from_slice(mask);
        }
        Ok(())
    }

    #[cold]
    fn rebuild(&mut self, index: usize, mut error: Error) -> Result<()> {
        let mut pause = Duration::ZERO;
        while error.kind() == ErrorKind::Failure {
            self.failures += 1;
            let (failures, limit) = (self.failures, self.failure_limit);
            if failures > limit {
                return Err(
                    error.context(format!("more than `max_env_failures` ({limit}) failures"))
                );
            }
            tracing::warn!(
                "{error}; dropping the episode and rebuilding (failure {failures} of {limit})"
            );
            std::thread::sleep(pause);
            pause = (2 * pause).clamp(Duration::from_millis(2), Duration::from_millis(100));
            let slot = &mut self.slots[index];
            let rebuilt = self.recipe.task().map(|task| slot.task = task);
            match rebuilt.and_then(|()| slot.start_episode(&self.recipe)) {
                Ok(()) => return Ok(()),
                Err(again) => error = again,
            }
        }
        Err(error)
    }

    /// The shape of each task.
    pub fn spec(&self) -> &TaskSpec {
        self.recipe.blueprint.spec()
    }

    /// How many tasks there are.
    pub fn n_envs(&self) -> usize {
        self.slots.len()
    }

    /// Decisions taken so far, over all tasks.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// How many resets and steps have failed.
    pub fn failures(&self) -> u64 {
        self.failures
    }

    /// The observations for the next decision, one row per task.
    pub fn observations(&self) -> &[f32] {
        &self.observations
    }

    /// The masks for the next decision, one row per task; empty if the env has none.
    pub fn masks(&self) -> &[bool] {
        &self.masks
    }

    /// What one task shows for the next decision, with its signals.
    pub fn percept(&self, index: usize) -> Percept<'_> {
        self.slots[index].task.percept()
    }

    /// What the last step led to in each task.
    pub fn outcomes(&self) -> &[Outcome] {
        &self.outcomes
    }

    /// The observation and mask that the last step truly reached in one task, before any reset.
    /// They mean nothing after [`Status::Failed`].
    #[inline]
    pub fn reached(&self, index: usize) -> Percept<'_> {
        let slot = &self.slots[index];
        match slot.outcome.status {
            Status::Running => slot.task.percept(),
            _ => Percept::new(&slot.last_observation, &slot.last_mask),
        }
    }

    /// The [`Task::costs`] of the last step in one task. They mean nothing after [`Status::Failed`].
    pub fn costs(&self, index: usize) -> &[Measure] {
        let slot = &self.slots[index];
        if slot.outcome.status == Status::Running { slot.task.costs() } else { &slot.last_costs }
    }

    /// Forgets the steps taken and the episodes finished so far, which were not of the run proper.
    #[doc(hidden)]
    pub fn restart_count(&mut self) {
        self.steps = 0;
        self.finished.clear();
    }

    /// Hands over the episodes finished since the last call, each with the step at which it ended.
    pub fn drain_episodes(&mut self) -> impl Iterator<Item = (u64, EpisodeRecord)> {
        self.finished.drain(..)
    }

    /// The counters, and the state of every task that can be saved.
    pub fn save(&self) -> Result<Archive> {
        let mut archive = Archive::new();
        archive.put("steps", &self.steps)?;
        archive.put("failures", &self.failures)?;
        archive
            .put("next_episodes", &self.slots.iter().map(|s| s.next_episode).collect::<Vec<_>>())?;
        for (index, slot) in self.slots.iter().enumerate() {
            archive.nest(&index.to_string(), slot.task.save()?.unwrap_or_default());
        }
        Ok(archive)
    }

    /// Continues from what [`save`](VecEnv::save) gave, and says whether that is exact. A task that
    /// could not be saved starts its next episode instead.
    pub fn restore(&mut self, mut archive: Archive) -> Result<bool> {
        let next_episodes: Vec<u64> = archive.get("next_episodes")?;
        require!(
            next_episodes.len() == self.slots.len(),
            "the saved run has another `algo.n_envs`"
        );
        (self.steps, self.failures) = (archive.get("steps")?, archive.get("failures")?);
        let mut exact = true;
        for (index, (slot, next_episode)) in self.slots.iter_mut().zip(next_episodes).enumerate() {
            slot.next_episode = next_episode;
            let saved = archive.take(&index.to_string());
            if !saved.is_empty() {
                slot.task.restore(&saved)?;
            }
            if saved.is_empty() || slot.task.has_lost_state(&saved) {
                exact = false;
                slot.error = slot.start_episode(&self.recipe).err();
            }
        }
        self.gather()?;
        Ok(exact)
    }
}
