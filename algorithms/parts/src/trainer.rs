//! The loop around every update rule: collect, then learn, or both at once.

use std::cell::RefCell;
use std::ops::Range;

use rlgrid_core::{
    Algorithm, Archive, Budget, EpisodeRecord, Result, Scalars, Setup, VecEnv, require,
};

use crate::imitation::Imitation;
use crate::state::Pass;
use crate::{
    Actor, Collector, CommonConfig, Normalizer, Recording, RolloutBuffer, Sampling, State,
};

/// What an algorithm trains.
pub trait Model: Send + 'static {
    /// The part that acts.
    fn actor(&mut self) -> &mut Actor;

    /// Names everything that changes in training, the [actor's](Actor::state) included.
    fn state(&mut self, state: &mut State) -> Result<()>;

    /// Logs the updates since the last call.
    fn log(&mut self, budget: Budget, log: &mut Scalars);

    /// Hears how its policy played the validation episodes.
    fn validated(&mut self, _episodes: &[EpisodeRecord]) {}
}

/// What an on-policy update learns from.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct UpdateInput<'a> {
    /// The latest steps, with observations and rewards already scaled.
    pub rollout: &'a RolloutBuffer,
    /// How far the run had come at their end.
    pub budget: Budget,
    /// A teacher is training the actor, so only the critics are to learn.
    pub critics_only: bool,
    pub(crate) normalizer: &'a Normalizer,
}

/// An update rule that learns from each rollout, and then drops it.
pub trait OnPolicyUpdate: Model {
    /// Learns from one rollout.
    fn update(&mut self, input: UpdateInput) -> Result<()>;
}

/// The whole algorithm around an on-policy rule, with rollouts of `n_steps` in each env.
pub fn on_policy(
    config: &CommonConfig,
    setup: &Setup,
    n_steps: usize,
    mut rule: impl OnPolicyUpdate,
) -> Result<Box<dyn Algorithm>> {
    let layout = &rule.actor().layout;
    let collector = Collector::new(config, layout, Sampling, Recording::Scaled, setup.seed);
    Trainer::boxed(config, setup, collector, n_steps, Box::new(OnPolicy(rule)))
}

/// An update rule with whatever stands between it and the collector.
pub(crate) trait Learner: Send {
    fn model(&mut self) -> &mut dyn Model;

    /// Learns from these vector steps of the rollout; if it is on-policy, they are all of them.
    fn learn(
        &mut self,
        input: UpdateInput,
        steps: Range<usize>,
        imitation: Option<&mut Imitation>,
    ) -> Result<()>;

    /// Hears that the next step continues no episode.
    fn cut_episodes(&mut self) {}

    fn state(&mut self, state: &mut State) -> Result<()> {
        self.model().state(state)
    }

    fn log(&mut self, budget: Budget, log: &mut Scalars) {
        self.model().log(budget, log);
    }
}

struct OnPolicy<R>(R);

impl<R: OnPolicyUpdate> Learner for OnPolicy<R> {
    fn model(&mut self) -> &mut dyn Model {
        &mut self.0
    }

    fn learn(
        &mut self,
        input: UpdateInput,
        _: Range<usize>,
        imitation: Option<&mut Imitation>,
    ) -> Result<()> {
        // With a critic that knows the imitated policy, small steps away from it need no teacher.
        imitation.into_iter().filter(|_| !input.critics_only).for_each(Imitation::forget);
        self.0.update(input)
    }
}

pub(crate) struct Trainer {
    // In cells because one method both stores and loads their state, and storing has only `&self`.
    collector: RefCell<Collector>,
    learner: RefCell<Box<dyn Learner>>,
    is_on_policy: bool,
    /// The vector steps of a whole iteration.
    iteration_steps: usize,
    collected: RolloutBuffer,
    lag: Option<Lag>,
    imitation: Option<Imitation>,
}

/// What the collector and the learner exchange at the end of each iteration when they work at once.
/// Neither sees anything else of the other, so their timing changes nothing.
struct Lag {
    actor: RefCell<Actor>,
    normalizer: Normalizer,
    /// The last iteration's steps, which the learner works through as the next are collected.
    previous: RolloutBuffer,
}

impl Lag {
    fn publish(&mut self, actor: &mut Actor, normalizer: &Normalizer) {
        let lagged = self.actor.get_mut();
        lagged.network.blend_from(&*actor.network, 1.0);
        lagged.free_parameters().copy_from_slice(actor.free_parameters());
        self.normalizer.copy_from(normalizer);
    }
}

impl Trainer {
    pub fn boxed(
        config: &CommonConfig,
        setup: &Setup,
        collector: Collector,
        iteration_steps: usize,
        mut learner: Box<dyn Learner>,
    ) -> Result<Box<dyn Algorithm>> {
        let layout = &collector.layout;
        let rollout = || RolloutBuffer::new(layout, config.n_envs, iteration_steps);
        let (collected, mut lag) = (rollout()?, None);
        if config.actor_lag > 0 {
            lag = Some(Lag {
                actor: learner.model().actor().duplicate(setup)?.into(),
                normalizer: Normalizer::for_layout(config, layout),
                previous: rollout()?,
            });
        }
        let decisions = (iteration_steps * config.n_envs) as u64;
        Ok(Box::new(Self {
            imitation: Imitation::new(config, setup, layout, decisions)?,
            is_on_policy: collector.recording == Recording::Scaled,
            collector: collector.into(),
            learner: learner.into(),
            iteration_steps,
            collected,
            lag,
        }))
    }

    /// A rollout is always whole. An off-policy iteration ends early with the budget, and the next
    /// one finishes it.
    fn steps_due(&self, budget: Budget) -> usize {
        if self.is_on_policy {
            return self.iteration_steps;
        }
        let n_envs = self.collected.n_envs as u64;
        let done = match self.lag {
            Some(_) => self.collected.steps(),
            None => (budget.steps / n_envs % self.iteration_steps as u64) as usize,
        };
        let left = budget.total.map(|total| total.saturating_sub(budget.steps).div_ceil(n_envs));
        left.unwrap_or(u64::MAX).clamp(1, (self.iteration_steps - done) as u64) as usize
    }

    /// Collects `steps` vector steps, and learns from as many: the same ones, or with a lag those
    /// of the iteration before.
    fn advance(&mut self, envs: &mut VecEnv, budget: &mut Budget, steps: usize) -> Result<()> {
        let (collector, learner) = (self.collector.get_mut(), self.learner.get_mut());
        let (collected, imitation, start) = (&mut self.collected, self.imitation.as_mut(), *budget);
        budget.steps += (steps * collected.n_envs) as u64;
        let Some(lag) = &mut self.lag else {
            collected.clear();
            collector.collect(envs, learner.model().actor(), start, steps, collected)?;
            let input = input(collected, &collector.normalizer, start.total);
            return learner.learn(input, 0..steps, imitation);
        };

        let (actor, previous, first) = (lag.actor.get_mut(), &lag.previous, collected.steps());
        let input = input(previous, &lag.normalizer, start.total);
        let learn = || match previous.steps() {
            0 => Ok(()),
            _ => learner.learn(input, first..first + steps, imitation),
        };
        let mut collect = || collector.collect(envs, actor, start, steps, collected);
        let (learning, collecting) = match rayon::current_num_threads() {
            1 => (learn(), collect()),
            _ => rayon::join(learn, collect),
        };
        learning.and(collecting)?;
        if collected.steps() == self.iteration_steps {
            std::mem::swap(collected, &mut lag.previous);
            collected.clear();
            lag.publish(learner.model().actor(), &collector.normalizer);
        }
        Ok(())
    }

    /// One iteration of imitation. The rule's critics learn from the same steps, so that they are
    /// ready when the run proper begins.
    fn imitate(&mut self, envs: &mut VecEnv) -> Result<()> {
        let (collector, learner) = (self.collector.get_mut(), self.learner.get_mut());
        let (collected, steps) = (&mut self.collected, self.iteration_steps);
        let Some(imitation) = &mut self.imitation else { return Ok(()) };
        let (actor, start) = (learner.model().actor(), Budget::new(imitation.done, None));
        collected.clear();
        collector.collect_with(envs, actor, start, steps, collected, Some(imitation))?;
        let normalizer = &collector.normalizer;
        let input = UpdateInput { critics_only: true, ..input(collected, normalizer, None) };
        learner.learn(input, 0..steps, Some(imitation))?;
        imitation.train(learner.model().actor(), normalizer, collected.statuses.len())?;
        collected.clear();
        self.lag.iter_mut().for_each(|lag| lag.publish(learner.model().actor(), normalizer));
        Ok(())
    }

    /// Stores the collector and the learner in `archive`, or loads them from it.
    fn visit(&self, pass: Pass, mut archive: Archive) -> Result<Archive> {
        let (mut collector, mut learner) = (self.collector.borrow_mut(), self.learner.borrow_mut());
        if matches!(pass, Pass::StoreWeights | Pass::LoadWeights) {
            let mut state = State { pass, archive };
            collector.state(&mut state)?;
            return learner.state(&mut state).map(|()| state.archive);
        }
        let [mut collected, mut learned] =
            ["collector", "learner"].map(|name| State { pass, archive: archive.take(name) });
        collector.state(&mut collected)?;
        learner.state(&mut learned)?;
        archive.nest("collector", collected.archive);
        archive.nest("learner", learned.archive);
        Ok(archive)
    }
}

fn input<'a>(
    rollout: &'a RolloutBuffer,
    normalizer: &'a Normalizer,
    total: Option<u64>,
) -> UpdateInput<'a> {
    let budget = Budget::new(rollout.run_steps(rollout.steps()), total);
    UpdateInput { rollout, budget, critics_only: false, normalizer }
}

impl Algorithm for Trainer {
    fn iterate(&mut self, envs: &mut VecEnv, mut budget: Budget, log: &mut Scalars) -> Result<()> {
        let (n_envs, inputs) = (self.collected.n_envs, self.collector.get_mut().layout.observed());
        require!(
            envs.n_envs() == n_envs && envs.observations().len() == n_envs * inputs,
            "the learner was built for {n_envs} envs with observations of {inputs} elements"
        );
        if self.is_pretraining() {
            self.imitate(envs).map_err(|error| error.context("while imitating `algo.teacher`"))?;
        } else {
            let due = self.steps_due(budget);
            let (rounds, steps) = match (&self.lag, self.is_on_policy) {
                // The first rollout leaves the learner idle, and every iteration should learn.
                (Some(lag), true) if lag.previous.steps() == 0 => (2, due),
                (None, false) => (due, 1),
                _ => (1, due),
            };
            (0..rounds).try_for_each(|_| self.advance(envs, &mut budget, steps))?;
        }
        self.learner.get_mut().log(budget, log);
        self.imitation.iter_mut().for_each(|imitation| imitation.log(log));
        self.collector.get_mut().log(budget, log);
        Ok(())
    }

    fn is_pretraining(&self) -> bool {
        self.imitation.as_ref().is_some_and(|imitation| !imitation.is_finished())
    }

    fn validated(&mut self, episodes: &[EpisodeRecord]) {
        self.learner.get_mut().model().validated(episodes);
    }

    fn device(&self) -> Option<String> {
        self.learner.borrow_mut().model().actor().network.device()
    }

    fn weights(&self) -> Result<Archive> {
        self.visit(Pass::StoreWeights, Archive::new())
    }

    fn init_from(&mut self, weights: Archive) -> Result<()> {
        self.visit(Pass::LoadWeights, weights)?;
        if let Some(lag) = &mut self.lag {
            lag.publish(
                self.learner.get_mut().model().actor(),
                &self.collector.get_mut().normalizer,
            );
        }
        Ok(())
    }

    fn save(&self) -> Result<Archive> {
        let mut state = self.visit(Pass::Save, Archive::new())?;
        if let Some(imitation) = &self.imitation {
            state.nest("imitation", imitation.save()?);
        }
        if let Some(lag) = &self.lag {
            let (mut lagged, mut actor) = (Archive::new(), lag.actor.borrow_mut());
            lagged.nest("network", actor.network.weights());
            lagged.put("log_std", &actor.free_parameters())?;
            lag.normalizer.store(&mut lagged)?;
            lagged.nest("handed_over", lag.previous.save()?);
            lagged.nest("collected", self.collected.save()?);
            state.nest("lag", lagged);
        }
        Ok(state)
    }

    fn restore(&mut self, state: Archive) -> Result<()> {
        let mut state = self.visit(Pass::Restore, state)?;
        let layout = &self.collector.get_mut().layout;
        if let Some(imitation) = &mut self.imitation {
            imitation.restore(&state.take("imitation"), layout)?;
        }
        let mut lagged = state.take("lag");
        require!(lagged.is_empty() == self.lag.is_none(), "the saved `algo.actor_lag` is another");
        let Some(lag) = &mut self.lag else { return Ok(()) };
        let actor = lag.actor.get_mut();
        actor.network.set_weights(&lagged.take("network"))?;
        lag.normalizer.load(&lagged)?;
        lag.previous.restore(&lagged.take("handed_over"), layout)?;
        self.collected.restore(&lagged.take("collected"), layout)?;
        let log_std: Vec<f32> = lagged.get("log_std")?;
        require!(
            log_std.len() == actor.free_parameters().len()
                && [0, self.iteration_steps].contains(&lag.previous.steps())
                && self.collected.steps() < self.iteration_steps,
            "the saved steps were collected with other settings"
        );
        actor.free_parameters().copy_from_slice(&log_std);
        Ok(())
    }

    fn envs_restarted(&mut self) {
        self.collector.get_mut().envs_restarted();
        let newest_is_waiting = (self.lag.as_mut())
            .is_some_and(|lag| self.collected.cut_episodes() || lag.previous.cut_episodes());
        if !newest_is_waiting {
            self.learner.get_mut().cut_episodes();
        }
    }
}
