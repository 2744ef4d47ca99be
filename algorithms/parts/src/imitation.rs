//! Imitation of a baseline on the states that the learner itself reaches: DAgger (Ross et al.,
//! 2011). It trains any [`Actor`], by raising the log-probability of the teacher's actions.
//!
//! The teacher `lookahead` is the env's own simulator. It scores every action, and its answer is
//! the softmax of those scores, which tells the learner far more than the one best action would.

use rand_distr::StandardNormal;
use rlgrid_core::random::{self, RngExt, Stream};
use rlgrid_core::{Archive, Budget, Error, Result, Scalars, Setup, VecEnv, require};
use rlgrid_network::AdamStep;

use crate::memory::{Allowance, require_memory};
use crate::rollout::{load_masks, store_masks};
use crate::table::{gather, grow, row, row_mut, sized};
use crate::{ActionLayout, Actor, CommonConfig, Means, Normalizer, require_finite};

const LOOKAHEAD: &str = "lookahead";
/// A softmax is kept as this many of its quantiles, of which each gradient step draws one.
const QUANTILES: usize = 32;
const BATCH_SIZE: usize = 128;
const MAX_GIB: f64 = 16.0;
/// The share of imitation over which the teacher hands the choice of actions over to the learner.
const HANDOVER: f64 = 0.5;
/// The noise on a continuous label. Without it the actor's deviation would shrink to nothing, and
/// leave it no way to explore afterwards.
const LABEL_NOISE: f32 = 0.1;
/// The share of the run over which an off-policy learner is still held to its teacher.
const FADE: f64 = 0.5;
/// In a run with no end, that span in multiples of `teacher_steps`.
const ENDLESS_FADE: f64 = 10.0;

/// Raw observations and their masks, with the teacher's actions.
#[derive(Default)]
struct Demonstrations {
    observations: Vec<f32>,
    masks: Vec<bool>,
    actions: Vec<f32>,
}

pub(crate) struct Imitation {
    config: CommonConfig,
    teacher: String,
    /// How many actions each demonstration has.
    labels: usize,
    /// The decisions that imitation takes: `teacher_steps`, rounded up to whole iterations.
    total: u64,
    pub done: u64,
    stream: Stream,
    all: Demonstrations,
    batch: Demonstrations,
    rows: Vec<u32>,
    /// Each row's log-probability, and then the loss's gradient there.
    log_probs: Vec<f32>,
    suggested: Vec<f64>,
    scores: Vec<f64>,
    losses: Means<1>,
}

impl Imitation {
    /// `None` without a teacher. An iteration takes `iteration` decisions.
    pub fn new(
        config: &CommonConfig,
        setup: &Setup,
        layout: &ActionLayout,
        iteration: u64,
    ) -> Result<Option<Self>> {
        let Some(teacher) = config.teacher() else { return Ok(None) };
        let baselines = setup.task.env.baselines.iter().filter(|baseline| baseline.teaches);
        let mut teachers: Vec<&str> = baselines.map(|baseline| baseline.name.as_str()).collect();
        let simulates = teacher == LOOKAHEAD && !teachers.contains(&LOOKAHEAD);
        teachers.extend(setup.task.env.lookahead.then_some(LOOKAHEAD));
        if !teachers.contains(&teacher.as_str()) {
            let error = Error::unknown("teaching baseline", teacher, teachers);
            return Err(error.context("`algo.teacher`"));
        }
        require!(
            !simulates || layout.space.branches().len() == 1,
            "`algo.teacher` = `{LOOKAHEAD}` tries every action, so it needs a Discrete space, not {}",
            layout.space
        );
        let labels = if simulates { QUANTILES } else { 1 };
        let total = config.teacher_steps.next_multiple_of(iteration);
        let row_bytes = 4 * (layout.inputs + labels * layout.action_len) + layout.mask_len;
        let bytes = total as f64 * row_bytes as f64;
        let room = Allowance::new("`algo.teacher_steps`", bytes, MAX_GIB)?;
        require_memory("`algo.teacher_steps`, with a checkpoint's copy,", 2.0 * bytes)?;
        let all = Demonstrations {
            observations: room.reserve(total as usize * layout.inputs)?,
            masks: room.reserve(total as usize * layout.mask_len)?,
            actions: room.reserve(total as usize * labels * layout.action_len)?,
        };
        Ok(Some(Self {
            config: config.clone(),
            teacher: teacher.clone(),
            labels,
            total,
            done: 0,
            stream: random::stream(setup.seed, "imitation", 0),
            all,
            batch: Demonstrations::default(),
            rows: Vec::new(),
            log_probs: Vec::new(),
            suggested: vec![0.0; config.n_envs * layout.space.width()],
            scores: Vec::new(),
            losses: Means::default(),
        }))
    }

    pub fn is_finished(&self) -> bool {
        self.done >= self.total
    }

    /// Records the teacher's action in every env, and plays some in place of the learner's.
    pub fn ask_teacher(
        &mut self,
        envs: &mut VecEnv,
        layout: &ActionLayout,
        masks: &[bool],
        actions: &mut [f32],
    ) -> Result<()> {
        if self.labels == 1 {
            envs.suggest(&self.teacher, &mut self.suggested)?;
        }
        self.all.observations.extend_from_slice(envs.observations());
        self.all.masks.extend_from_slice(masks);
        let teacher_share = 1.0 - self.done as f64 / (HANDOVER * self.total as f64);
        for env in 0..envs.n_envs() {
            if self.labels == 1 {
                let label = grow(&mut self.all.actions, layout.action_len);
                layout.read_action(row(&self.suggested, env, layout.space.width()), label);
            } else {
                self.simulate(envs, env, layout.space.mask_len())?;
            }
            if self.stream.random::<f64>() < teacher_share {
                let best = row(&self.suggested, env, layout.space.width());
                layout.read_action(best, row_mut(actions, env, layout.action_len));
            }
        }
        self.done += envs.n_envs() as u64;
        Ok(())
    }

    /// Tries every allowed action in one env, records the softmax, and suggests the best.
    fn simulate(&mut self, envs: &mut VecEnv, env: usize, choices: usize) -> Result<()> {
        let weights = sized(&mut self.scores, choices);
        let (mut best, mut top) = (0, f64::NEG_INFINITY);
        for (action, score) in weights.iter_mut().enumerate() {
            *score = match envs.percept(env).mask.get(action) {
                Some(false) => f64::NEG_INFINITY,
                _ => envs.simulate(env, &[action as f64])?.clamp(f64::MIN, f64::MAX),
            };
            if *score > top {
                (best, top) = (action, *score);
            }
        }
        self.suggested[env] = best as f64;
        let mut sum = 0.0;
        for weight in &mut *weights {
            sum += ((*weight - top) / self.config.teacher_temperature).exp();
            *weight = sum;
        }
        let offset = self.stream.random::<f64>();
        self.all.actions.extend((0..QUANTILES).map(|nth| {
            let quantile = sum * (nth as f64 + offset) / QUANTILES as f64;
            let action = weights.partition_point(|&below| below <= quantile);
            (if action < choices { action } else { best }) as f32
        }));
        Ok(())
    }

    /// Learns from all the demonstrations, for as long as the newest `added` of them call for.
    pub fn train(
        &mut self,
        actor: &mut Actor,
        normalizer: &Normalizer,
        added: usize,
    ) -> Result<()> {
        let steps = (added * self.config.teacher_epochs).div_ceil(BATCH_SIZE);
        for step in 0..steps {
            let done = self.done as f64 - added as f64 * (1.0 - step as f64 / steps as f64);
            let rate =
                self.config.teacher_learning_rate * (1.0 - done / self.total as f64).max(0.0);
            let adam = AdamStep::new(rate as f32, self.config.adam_eps as f32);
            self.step(actor, normalizer, BATCH_SIZE, adam)?;
        }
        Ok(())
    }

    /// Follows an off-policy update, whose critics know little yet of the actions that the teacher
    /// never took, and which would otherwise lead the actor straight to them.
    pub fn hold(
        &mut self,
        actor: &mut Actor,
        normalizer: &Normalizer,
        budget: Budget,
    ) -> Result<()> {
        let span = budget.total.map_or(ENDLESS_FADE * self.total as f64, |end| FADE * end as f64);
        let weight = 1.0 - budget.steps as f64 / span;
        if weight <= 0.0 || self.all.actions.is_empty() {
            self.forget();
            return Ok(());
        }
        let adam = self.config.adam(budget).scaled(weight as f32);
        self.step(actor, normalizer, self.config.batch_size, adam)
    }

    /// Drops the demonstrations, so that checkpoints no longer carry them.
    pub fn forget(&mut self) {
        self.all = Demonstrations::default();
    }

    fn step(
        &mut self,
        actor: &mut Actor,
        normalizer: &Normalizer,
        batch_size: usize,
        adam: AdamStep,
    ) -> Result<()> {
        let Self { all, batch, rows, stream, labels, .. } = self;
        let ActionLayout { inputs, mask_len, action_len, .. } = actor.layout;
        let (labels, known) = (*labels as u32, (all.observations.len() / inputs) as u32);
        sized(rows, batch_size).fill_with(|| stream.random_range(0..known));
        gather(&all.observations, rows, inputs, &mut batch.observations);
        gather(&all.masks, rows, mask_len, &mut batch.masks);
        if labels > 1 {
            rows.iter_mut().for_each(|row| *row = *row * labels + stream.random_range(0..labels));
        }
        gather(&all.actions, rows, action_len, &mut batch.actions);
        normalizer.scale_observations(&mut batch.observations);
        for label in batch.actions.iter_mut().filter(|_| actor.layout.branches.is_empty()) {
            *label += LABEL_NOISE * stream.sample::<f32, _>(StandardNormal);
        }

        let (log_probs, share) =
            (sized(&mut self.log_probs, batch_size), (batch_size as f32).recip());
        actor.forward(&batch.observations, &batch.masks, &batch.actions, log_probs);
        let loss = -share * log_probs.iter().sum::<f32>();
        log_probs.fill(-share);
        let norm = actor.backward(&batch.actions, log_probs, 0.0);
        require_finite([("the imitation loss", loss.into()), ("its gradient", norm)])?;
        actor.step(adam);
        self.losses.add([loss]);
        Ok(())
    }

    pub fn log(&mut self, log: &mut Scalars) {
        self.losses.log(["train/imitation_loss"], log);
    }

    pub fn save(&self) -> Result<Archive> {
        let (mut state, all) = (Archive::new(), &self.all);
        state.put("progress", &(self.done, &self.stream, all.actions.len()))?;
        state.put_f32("observations", &[all.observations.len()], all.observations.clone());
        state.put_f32("actions", &[all.actions.len()], all.actions.clone());
        store_masks(&mut state, "masks", &all.masks);
        Ok(state)
    }

    pub fn restore(&mut self, state: &Archive, layout: &ActionLayout) -> Result<()> {
        require!(!state.is_empty(), "the saved run had no `algo.teacher`, and is past imitating");
        let actions_len: usize;
        (self.done, self.stream, actions_len) = state.get("progress")?;
        let row_len = self.labels * layout.action_len;
        let (all, rows) = (&mut self.all, actions_len / row_len);
        state.f32("actions", &[rows * row_len])?.clone_into(&mut all.actions);
        state.f32("observations", &[rows * layout.inputs])?.clone_into(&mut all.observations);
        load_masks(state, "masks", rows * layout.mask_len, &mut all.masks)?;
        require!(layout.holds(&all.actions), "the saved demonstrations do not fit this task");
        require!(
            self.is_finished() || rows as u64 == self.done,
            "the saved run is past imitating, so `algo.teacher_steps` cannot grow"
        );
        Ok(())
    }
}
