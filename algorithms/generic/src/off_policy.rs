//! What DQN and SAC-discrete share: replay's settings, and when updates happen.

use rlgrid_core::random::{self, Stream};
use rlgrid_core::{Algorithm, Archive, Budget, Result, Scalars, Setup, require};

use crate::collector::{Behaviour, Epsilon, Exploration};
use crate::config::{Shared, within};
use crate::layout::Layout;
use crate::replay::{Batch, Place, Replay};
use crate::trainer::{Learner, Lesson, Model, Trainer};

/// The steps of one iteration, over all envs: short enough to stop and save promptly.
const STRETCH: usize = 256;

/// Like [`config!`](crate::config::config), with the settings of replay too.
macro_rules! off_policy_config {
    ($(#[$attribute:meta])* pub struct $name:ident { $($own:tt)* }) => {
        $crate::config::config! {
            $(#[$attribute])*
            pub struct $name {
                /// The transitions that replay holds.
                pub buffer_size: usize,
                /// The steps of uniformly random actions before learning starts.
                pub learning_starts: u64,
                /// The steps of each env between rounds of updates.
                pub train_freq: u32,
                /// The updates in a round; -1 is one for each transition since the last round.
                pub gradient_steps: i32,
                /// The decisions whose rewards a target sums before it bootstraps.
                pub n_steps: usize,
                /// The share of the way that a target network moves at each of its updates.
                pub tau: f64,
                /// Whether to replay transitions with large errors more often.
                pub prioritized_replay: bool,
                /// The power of the error in a priority.
                pub prioritized_replay_alpha: f64,
                /// How fully the loss corrects for prioritised sampling at the start, from 0 to 1.
                pub prioritized_replay_beta0: f64,
                /// How fully it corrects at the run's end.
                pub prioritized_replay_beta_final: f64,
                $($own)*
            }
        }

        impl $name {
            pub fn replaying(&self) -> $crate::off_policy::Replaying {
                $crate::off_policy::Replaying {
                    buffer_size: self.buffer_size,
                    learning_starts: self.learning_starts,
                    train_freq: self.train_freq,
                    gradient_steps: self.gradient_steps,
                    n_steps: self.n_steps,
                    tau: self.tau,
                    prioritized: self.prioritized_replay,
                    alpha: self.prioritized_replay_alpha,
                    betas: [self.prioritized_replay_beta0, self.prioritized_replay_beta_final],
                }
            }
        }
    };
}
pub(crate) use off_policy_config;

/// The settings that [`off_policy_config!`] adds.
#[derive(Clone, Copy)]
pub struct Replaying {
    pub buffer_size: usize,
    pub learning_starts: u64,
    pub train_freq: u32,
    pub gradient_steps: i32,
    pub n_steps: usize,
    pub tau: f64,
    pub prioritized: bool,
    pub alpha: f64,
    pub betas: [f64; 2],
}

impl Replaying {
    pub fn check(&self, shared: &Shared, setup: &Setup) -> Result<()> {
        shared.check(setup)?;
        require!(
            self.buffer_size >= shared.batch_size.max(shared.n_envs),
            "`algo.buffer_size` ({}) must be at least `algo.batch_size` and `algo.n_envs`",
            self.buffer_size
        );
        within("train_freq", self.train_freq, 1..=1_000_000)?;
        require!(
            self.gradient_steps == -1 || (1..=1_000_000).contains(&self.gradient_steps),
            "`algo.gradient_steps` must be -1 or from 1 to 1000000, not {}",
            self.gradient_steps
        );
        within("n_steps", self.n_steps, 1..=1000)?;
        let tau = self.tau;
        require!(tau > 0.0 && tau <= 1.0, "`algo.tau` must be above 0 and at most 1, not {tau}");
        within("prioritized_replay_alpha", self.alpha, 0.0..=1.0)?;
        within("prioritized_replay_beta0", self.betas[0], 0.0..=1.0)?;
        within("prioritized_replay_beta_final", self.betas[1], 0.0..=1.0)?;
        require!(
            !self.prioritized || self.betas[0] == self.betas[1] || setup.total_steps.is_some(),
            "`algo.prioritized_replay_beta_final` is reached at the run's end, but this run has \
             none; make it equal to `algo.prioritized_replay_beta0`"
        );
        if let Some(total) = setup.total_steps.filter(|&total| total <= self.learning_starts) {
            let starts = self.learning_starts;
            tracing::warn!(
                "the run ends at step {total}, before `algo.learning_starts` ({starts})"
            );
        }
        Ok(())
    }

    /// The whole algorithm around an update rule.
    pub fn train(
        self,
        rule: Box<dyn Rule>,
        epsilon: Option<Epsilon>,
        shared: &Shared,
        setup: &Setup,
        layout: Layout,
    ) -> Result<Box<dyn Algorithm>> {
        let exponent = self.prioritized.then_some(self.alpha as f32);
        let learner = Box::new(OffPolicy {
            settings: self,
            rule,
            replay: Replay::new(&layout, shared.n_envs, self.buffer_size, exponent)?,
            n_envs: shared.n_envs,
            stream: random::stream(setup.seed, "replay", 0),
            updates: 0,
            batch: Batch::default(),
            places: vec![(0, 0); shared.batch_size],
            errors: vec![0.0; shared.batch_size],
        });
        let exploration = Exploration::OffPolicy { warm_up: self.learning_starts, epsilon };
        let pace = (exploration, STRETCH.div_ceil(shared.n_envs));
        Ok(Box::new(Trainer::new(shared, setup, layout, pace, learner)?))
    }
}

/// Refuses continuous actions, and otherwise lays out the networks.
pub fn discrete_layout(
    name: &str,
    shared: &Shared,
    setup: &Setup,
    dueling: bool,
) -> Result<Layout> {
    let actions = &setup.task.env.actions;
    require!(
        !actions.branches().is_empty(),
        "`{name}` needs discrete actions, but this env's are {actions}; `ppo` takes those"
    );
    Layout::new(setup.task, shared.multi_discrete, dueling)
}

/// When an update happens.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub budget: Budget,
    /// The updates before this one.
    pub updates: u64,
}

/// An update rule that learns from replay.
pub trait Rule: Model {
    /// Hears that every env has now taken this many steps, before any updates that follow them.
    fn stepped(&mut self, _vector_steps: u64) {}

    /// Learns from a batch, and writes the size of each row's error.
    fn update(&mut self, batch: &Batch, moment: Moment, errors: &mut [f32]) -> Result<()>;
}

struct OffPolicy {
    settings: Replaying,
    rule: Box<dyn Rule>,
    replay: Replay,
    n_envs: usize,
    stream: Stream,
    updates: u64,
    batch: Batch,
    places: Vec<Place>,
    errors: Vec<f32>,
}

impl Learner for OffPolicy {
    fn learn(&mut self, lesson: Lesson) -> Result<()> {
        let Self { settings, rule, replay, batch, places, errors, .. } = self;
        let (n_envs, period) = (self.n_envs as u64, u64::from(settings.train_freq));
        for step in lesson.steps {
            replay.push(lesson.experience, step);
            let budget = Budget::new(lesson.experience.run_steps(step + 1), lesson.total_steps);
            let vector_steps = budget.steps / n_envs;
            rule.stepped(vector_steps);
            let due =
                vector_steps.is_multiple_of(period) && budget.steps > settings.learning_starts;
            if !due || replay.is_empty() {
                continue;
            }
            let [first_beta, last_beta] = settings.betas;
            let beta = last_beta + (first_beta - last_beta) * budget.remaining();
            for _ in 0..u64::try_from(settings.gradient_steps).unwrap_or(period * n_envs) {
                places.fill_with(|| replay.draw(&mut self.stream));
                replay.read(places, settings.n_steps, lesson.normalizer, batch);
                replay.weigh(places, beta as f32, &mut batch.weights);
                rule.update(batch, Moment { budget, updates: self.updates }, errors).map_err(
                    |e| e.context(format!("update {} at step {}", self.updates + 1, budget.steps)),
                )?;
                replay.prioritize(places, errors);
                self.updates += 1;
            }
        }
        Ok(())
    }

    fn cut_episodes(&mut self) {
        (0..self.n_envs).for_each(|env| self.replay.cut_episode(env));
    }
}

impl Model for OffPolicy {
    fn behaviour(&mut self) -> Behaviour<'_> {
        self.rule.behaviour()
    }

    fn log(&mut self, budget: Budget, log: &mut Scalars) {
        self.rule.log(budget, log);
        log.set("train/n_updates", self.updates as f64);
    }

    fn weights(&self) -> Archive {
        self.rule.weights()
    }

    fn set_weights(&mut self, weights: Archive) -> Result<()> {
        self.rule.set_weights(weights)
    }

    fn save(&self) -> Result<Archive> {
        let mut state = self.rule.save()?;
        state.nest("replay", self.replay.save()?);
        state.put("stream", &self.stream)?;
        state.put("updates", &self.updates)?;
        Ok(state)
    }

    fn restore(&mut self, mut state: Archive) -> Result<()> {
        self.replay.restore(&state.take("replay"))?;
        (self.stream, self.updates) = (state.get("stream")?, state.get("updates")?);
        self.rule.restore(state)
    }
}
