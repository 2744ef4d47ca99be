//! The loop around every algorithm: collect, then learn, or both at once.

use std::ops::Range;

use rlgrid_core::{Algorithm, Archive, Budget, Result, Scalars, Setup, VecEnv, require};

use crate::collector::{Behaviour, Collector, Exploration};
use crate::config::Shared;
use crate::experience::Experience;
use crate::layout::Layout;
use crate::network::Network;
use crate::normalizer::Normalizer;

/// The parameters that an algorithm trains, with whatever else it must save.
pub trait Model: Send {
    fn behaviour(&mut self) -> Behaviour<'_>;

    /// Logs the updates since the last call.
    fn log(&mut self, budget: Budget, log: &mut Scalars);

    /// The acting network under [`POLICY`](crate::policy::POLICY), and the others beside it so that
    /// another run can start from them.
    fn weights(&self) -> Archive;

    fn set_weights(&mut self, weights: Archive) -> Result<()>;

    fn save(&self) -> Result<Archive>;

    fn restore(&mut self, state: Archive) -> Result<()>;
}

/// Vector steps to learn from.
pub struct Lesson<'a> {
    pub experience: &'a Experience,
    /// An on-policy learner is always given all of them.
    pub steps: Range<usize>,
    pub normalizer: &'a Normalizer,
    pub total_steps: Option<u64>,
}

pub trait Learner: Model {
    fn learn(&mut self, lesson: Lesson) -> Result<()>;

    /// Hears that the next step continues no episode.
    fn cut_episodes(&mut self) {}
}

/// Another network with the same weights.
pub fn copy_of(network: &dyn Network, setup: &Setup) -> Result<Box<dyn Network>> {
    network.spec().load(setup.backend, &network.weights())
}

/// Runs two jobs, side by side if the pool has threads to spare.
fn side_by_side<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    if rayon::current_num_threads() > 1 { rayon::join(first, second) } else { (first(), second()) }
}

pub struct Trainer {
    collector: Collector,
    learner: Box<dyn Learner>,
    /// The vector steps of a whole iteration.
    stretch: usize,
    collected: Experience,
    lag: Option<Lag>,
}

/// What the collector and the learner exchange at the end of each stretch when they work at once.
/// Neither sees anything else of the other, so their timing changes nothing.
struct Lag {
    network: Box<dyn Network>,
    log_std: Vec<f32>,
    normalizer: Normalizer,
    /// The last stretch, which the learner works through as the next is collected.
    handed_over: Experience,
}

impl Lag {
    fn publish(&mut self, behaviour: Behaviour, normalizer: &Normalizer) {
        self.network.blend_from(behaviour.network, 1.0);
        self.log_std.copy_from_slice(behaviour.log_std);
        self.normalizer.copy_from(normalizer);
    }
}

impl Trainer {
    pub fn new(
        config: &Shared,
        setup: &Setup,
        layout: Layout,
        (exploration, stretch): (Exploration, usize),
        mut learner: Box<dyn Learner>,
    ) -> Result<Self> {
        let experience = || Experience::new(&layout, config.n_envs, stretch);
        let mut lag = None;
        if config.actor_lag > 0 {
            let Behaviour { network, log_std } = learner.behaviour();
            lag = Some(Lag {
                network: copy_of(network, setup)?,
                log_std: log_std.to_vec(),
                normalizer: Normalizer::new(config, layout.inputs),
                handed_over: experience()?,
            });
        }
        let collected = experience()?;
        let collector = Collector::new(config, layout, exploration, setup.seed);
        Ok(Self { collector, learner, stretch, collected, lag })
    }

    fn is_on_policy(&self) -> bool {
        matches!(self.collector.exploration, Exploration::OnPolicy)
    }

    /// A rollout is always whole. An off-policy stretch ends early with the budget, and the next
    /// call finishes it.
    fn steps_due(&self, budget: Budget) -> usize {
        if self.is_on_policy() {
            return self.stretch;
        }
        let n_envs = self.collected.n_envs as u64;
        let done = match self.lag {
            Some(_) => self.collected.steps(),
            None => (budget.steps / n_envs % self.stretch as u64) as usize,
        };
        let left = budget.total.map(|total| total.saturating_sub(budget.steps).div_ceil(n_envs));
        left.unwrap_or(u64::MAX).clamp(1, (self.stretch - done) as u64) as usize
    }

    /// Collects `steps` vector steps, and learns from as many: the same ones, or with a lag those
    /// of the stretch before.
    fn advance(&mut self, envs: &mut VecEnv, budget: &mut Budget, steps: usize) -> Result<()> {
        let Self { collector, learner, collected, .. } = self;
        let (start, total_steps) = (*budget, budget.total);
        budget.steps += (steps * collected.n_envs) as u64;
        let Some(lag) = &mut self.lag else {
            collected.clear();
            collector.collect(envs, learner.behaviour(), start, steps, collected)?;
            let (experience, normalizer) = (&*collected, &collector.normalizer);
            return learner.learn(Lesson { experience, steps: 0..steps, normalizer, total_steps });
        };

        let behaviour = Behaviour { network: &mut *lag.network, log_std: &lag.log_std };
        let lesson = (lag.handed_over.steps() > 0).then(|| Lesson {
            experience: &lag.handed_over,
            steps: collected.steps()..collected.steps() + steps,
            normalizer: &lag.normalizer,
            total_steps,
        });
        let (learning, collecting) = side_by_side(
            || lesson.map_or(Ok(()), |lesson| learner.learn(lesson)),
            || collector.collect(envs, behaviour, start, steps, collected),
        );
        learning.and(collecting)?;
        if collected.steps() == self.stretch {
            std::mem::swap(collected, &mut lag.handed_over);
            collected.clear();
            lag.publish(learner.behaviour(), &collector.normalizer);
        }
        Ok(())
    }
}

impl Algorithm for Trainer {
    fn iterate(&mut self, envs: &mut VecEnv, mut budget: Budget, log: &mut Scalars) -> Result<()> {
        let (n_envs, inputs) = (self.collected.n_envs, self.collector.layout.inputs);
        require!(
            envs.n_envs() == n_envs && envs.observations().len() == n_envs * inputs,
            "the learner was built for {n_envs} envs with observations of {inputs} elements"
        );
        let due = self.steps_due(budget);
        let (rounds, steps) = match (&self.lag, self.is_on_policy()) {
            // The first rollout leaves the learner idle, and every iteration should learn.
            (Some(lag), true) if lag.handed_over.steps() == 0 => (2, due),
            (None, false) => (due, 1),
            _ => (1, due),
        };
        (0..rounds).try_for_each(|_| self.advance(envs, &mut budget, steps))?;
        if let Exploration::OffPolicy { epsilon: Some(epsilon), .. } = self.collector.exploration {
            log.set("rollout/exploration_rate", epsilon.at(budget));
        }
        self.learner.log(budget, log);
        Ok(())
    }

    fn weights(&self) -> Result<Archive> {
        let mut weights = self.learner.weights();
        self.collector.normalizer.store(&mut weights)?;
        Ok(weights)
    }

    fn init_from(&mut self, weights: Archive) -> Result<()> {
        self.collector.normalizer.load(&weights)?;
        self.learner.set_weights(weights)?;
        if let Some(lag) = &mut self.lag {
            lag.publish(self.learner.behaviour(), &self.collector.normalizer);
        }
        Ok(())
    }

    fn save(&self) -> Result<Archive> {
        let mut state = Archive::new();
        state.nest("collector", self.collector.save()?);
        state.nest("learner", self.learner.save()?);
        if let Some(lag) = &self.lag {
            let mut lagged = Archive::new();
            lagged.nest("network", lag.network.weights());
            lagged.put("log_std", &lag.log_std)?;
            lag.normalizer.store(&mut lagged)?;
            lagged.nest("handed_over", lag.handed_over.save()?);
            lagged.nest("collected", self.collected.save()?);
            state.nest("lag", lagged);
        }
        Ok(state)
    }

    fn restore(&mut self, mut state: Archive) -> Result<()> {
        self.collector.restore(&state.take("collector"))?;
        self.learner.restore(state.take("learner"))?;
        let mut lagged = state.take("lag");
        require!(lagged.is_empty() == self.lag.is_none(), "the saved `algo.actor_lag` is another");
        let Some(lag) = &mut self.lag else { return Ok(()) };
        lag.network.set_weights(&lagged.take("network"))?;
        lag.normalizer.load(&lagged)?;
        lag.handed_over.restore(&lagged.take("handed_over"), &self.collector.layout)?;
        self.collected.restore(&lagged.take("collected"), &self.collector.layout)?;
        let log_std: Vec<f32> = lagged.get("log_std")?;
        require!(
            log_std.len() == lag.log_std.len()
                && [0, self.stretch].contains(&lag.handed_over.steps())
                && self.collected.steps() < self.stretch,
            "the saved steps were collected with other settings"
        );
        lag.log_std = log_std;
        Ok(())
    }

    fn envs_restarted(&mut self) {
        self.collector.forget_returns();
        let newest_is_waiting = self
            .lag
            .as_mut()
            .is_some_and(|lag| self.collected.cut_episodes() || lag.handed_over.cut_episodes());
        if !newest_is_waiting {
            self.learner.cut_episodes();
        }
    }
}
