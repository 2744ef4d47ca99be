//! Imitation of a baseline on the states that the learner itself reaches: DAgger (Ross et al.,
//! 2011). It trains any [`Actor`], by raising the log-probability of the teacher's actions.

use rand_distr::StandardNormal;
use rlgrid_core::random::{self, RngExt, Stream};
use rlgrid_core::{Archive, Budget, Error, Result, Scalars, Setup, VecEnv, require};
use rlgrid_network::AdamStep;

use crate::memory::Allowance;
use crate::rollout::{load_masks, store_masks};
use crate::table::{gather, grow, row, row_mut, sized};
use crate::{ActionLayout, Actor, CommonConfig, Means, Normalizer, require_finite};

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
        let Some(teacher) = &config.teacher else { return Ok(None) };
        let baselines = setup.task.env.baselines.iter().filter(|baseline| baseline.teaches);
        let teachers: Vec<&String> = baselines.map(|baseline| &baseline.name).collect();
        if !teachers.contains(&teacher) {
            let error = Error::unknown("teaching baseline", teacher, teachers);
            return Err(error.context("`algo.teacher`"));
        }
        let total = config.teacher_steps.next_multiple_of(iteration);
        let row_bytes = 4 * (layout.inputs + layout.action_len) + layout.mask_len;
        let room =
            Allowance::new("`algo.teacher_steps`", total as f64 * row_bytes as f64, MAX_GIB)?;
        let all = Demonstrations {
            observations: room.reserve(total as usize * layout.inputs)?,
            masks: room.reserve(total as usize * layout.mask_len)?,
            actions: room.reserve(total as usize * layout.action_len)?,
        };
        Ok(Some(Self {
            config: config.clone(),
            teacher: teacher.clone(),
            total,
            done: 0,
            stream: random::stream(setup.seed, "imitation", 0),
            all,
            batch: Demonstrations::default(),
            rows: Vec::new(),
            log_probs: Vec::new(),
            suggested: vec![0.0; config.n_envs * layout.space.width()],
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
        envs.suggest(&self.teacher, &mut self.suggested)?;
        self.all.observations.extend_from_slice(envs.observations());
        self.all.masks.extend_from_slice(masks);
        let teacher_share = 1.0 - self.done as f64 / (HANDOVER * self.total as f64);
        for env in 0..envs.n_envs() {
            let label = grow(&mut self.all.actions, layout.action_len);
            layout.read_action(row(&self.suggested, env, layout.space.width()), label);
            if self.stream.random::<f64>() < teacher_share {
                row_mut(actions, env, layout.action_len).copy_from_slice(label);
            }
        }
        self.done += envs.n_envs() as u64;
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
        let Self { all, batch, rows, stream, .. } = self;
        let ActionLayout { inputs, mask_len, action_len, .. } = actor.layout;
        let known = (all.actions.len() / action_len) as u32;
        sized(rows, batch_size).fill_with(|| stream.random_range(0..known));
        gather(&all.observations, rows, inputs, &mut batch.observations);
        gather(&all.masks, rows, mask_len, &mut batch.masks);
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
        let (all, rows) = (&mut self.all, actions_len / layout.action_len);
        state.f32("actions", &[rows * layout.action_len])?.clone_into(&mut all.actions);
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
