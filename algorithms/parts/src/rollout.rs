//! Consecutive vector steps, on their way from the collector to a learner.

use std::ops::Range;

use rlgrid_core::{Archive, Measure, Result, Status, Tensor, require};

use crate::ActionLayout;
use crate::memory::Allowance;

const MAX_GIB: f64 = 2.0;

/// Row-major tables in which row `step * n_envs + env` is one transition. Actions and masks are the
/// network's (see [`ActionLayout`]). In a row whose status is `Failed`, only the observation is real.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RolloutBuffer {
    /// The rows of one vector step.
    pub n_envs: usize,
    /// The run's step count before the first row.
    pub first_step: u64,
    /// What each decision was shown, followed by a recurrent actor's state.
    pub observations: Vec<f32>,
    /// What it was allowed; empty if the env has no mask.
    pub masks: Vec<bool>,
    /// What it chose. A continuous action is as it was drawn, before any clipping.
    pub actions: Vec<f32>,
    /// The log-probability of each action, under the policy that drew it.
    pub log_probs: Vec<f32>,
    /// The discounted sum of the rewards until the next decision.
    pub rewards: Vec<f32>,
    /// Γ: γ to the power of the ticks until the next decision.
    pub discounts: Vec<f32>,
    /// Where the decision left its episode.
    pub statuses: Vec<Status>,
    /// What the step truly reached, never the next episode's start.
    pub next_observations: Vec<f32>,
    /// The mask there.
    pub next_masks: Vec<bool>,
    /// The [costs](rlgrid_core::VecEnv::costs) of the decision, one for each of the algorithm's limits.
    pub costs: Vec<Measure>,
}

impl RolloutBuffer {
    /// No steps yet, and room for `steps` of them.
    pub fn new(layout: &ActionLayout, n_envs: usize, steps: usize) -> Result<Self> {
        const KEYS: &str =
            "a rollout of `algo.n_steps` by `algo.n_envs` (off-policy, of 256 decisions)";
        let row_bytes = 4 * (2 * layout.inputs + layout.action_len + 8) + 2 * layout.mask_len;
        let room = Allowance::new(KEYS, steps as f64 * n_envs as f64 * row_bytes as f64, MAX_GIB)?;
        let rows = steps * n_envs;
        Ok(Self {
            n_envs,
            first_step: 0,
            observations: room.reserve(rows * layout.inputs)?,
            masks: room.reserve(rows * layout.mask_len)?,
            actions: room.reserve(rows * layout.action_len)?,
            log_probs: room.reserve(rows)?,
            rewards: room.reserve(rows)?,
            discounts: room.reserve(rows)?,
            statuses: room.reserve(rows)?,
            next_observations: room.reserve(rows * layout.inputs)?,
            next_masks: room.reserve(rows * layout.mask_len)?,
            costs: Vec::new(),
        })
    }

    /// How many vector steps it holds.
    pub fn steps(&self) -> usize {
        self.statuses.len() / self.n_envs
    }

    /// The rows of one vector step.
    pub fn rows(&self, step: usize) -> Range<usize> {
        step * self.n_envs..(step + 1) * self.n_envs
    }

    /// The rows that hold a transition: all but those in which the env failed.
    pub fn transitions(&self) -> impl Iterator<Item = u32> {
        (0..self.statuses.len() as u32).filter(|&row| self.statuses[row as usize] != Status::Failed)
    }

    /// Whether `row` is the step of the same episode that comes after `before`.
    pub fn continues(&self, before: u32, row: u32) -> bool {
        before as usize + self.n_envs == row as usize
            && self.statuses[before as usize] == Status::Running
    }

    /// The run's step count after the first `steps` vector steps.
    pub fn run_steps(&self, steps: usize) -> u64 {
        self.first_step + (steps * self.n_envs) as u64
    }

    /// Drops every step, and keeps the memory.
    pub fn clear(&mut self) {
        self.float_tables(&[0; 2]).into_iter().for_each(|(_, table, _)| table.clear());
        self.masks.clear();
        self.next_masks.clear();
        self.statuses.clear();
        self.costs.clear();
    }

    /// Ends every episode at the last step, and says whether there is one.
    pub(crate) fn cut_episodes(&mut self) -> bool {
        let last_step = self.statuses.iter_mut().rev().take(self.n_envs);
        last_step.filter(|status| **status == Status::Running).for_each(|s| *s = Status::Truncated);
        !self.statuses.is_empty()
    }

    /// Each table of floats with its name and width, given those of observations and actions.
    fn float_tables(&mut self, widths: &[usize; 2]) -> [(&'static str, &mut Vec<f32>, usize); 6] {
        [
            ("observations", &mut self.observations, widths[0]),
            ("next_observations", &mut self.next_observations, widths[0]),
            ("actions", &mut self.actions, widths[1]),
            ("log_probs", &mut self.log_probs, 1),
            ("rewards", &mut self.rewards, 1),
            ("discounts", &mut self.discounts, 1),
        ]
    }

    pub(crate) fn save(&self) -> Result<Archive> {
        let mut state = Archive::new();
        state.put("first_step", &self.first_step)?;
        state.put("statuses", &self.statuses)?;
        for (name, table, _) in self.clone().float_tables(&[0; 2]) {
            state.put_f32(name, &[table.len()], std::mem::take(table));
        }
        store_masks(&mut state, "masks", &self.masks);
        store_masks(&mut state, "next_masks", &self.next_masks);
        if !self.costs.is_empty() {
            state.put("costs", &self.costs)?;
        }
        Ok(state)
    }

    pub(crate) fn restore(&mut self, state: &Archive, layout: &ActionLayout) -> Result<()> {
        self.clear();
        self.first_step = state.get("first_step")?;
        self.statuses.extend(state.get::<Vec<Status>>("statuses")?);
        let rows = self.statuses.len();
        for (name, table, width) in self.float_tables(&[layout.inputs, layout.action_len]) {
            table.extend(state.f32(name, &[rows * width])?);
        }
        load_masks(state, "masks", rows * layout.mask_len, &mut self.masks)?;
        load_masks(state, "next_masks", rows * layout.mask_len, &mut self.next_masks)?;
        if state.contains("costs") {
            self.costs = state.get("costs")?;
        }
        require!(
            rows.is_multiple_of(self.n_envs) && layout.holds(&self.actions),
            "the saved steps do not fit this task and `algo.n_envs`"
        );
        Ok(())
    }
}

pub(crate) fn store_masks(state: &mut Archive, name: &str, masks: &[bool]) {
    state.insert(name, Tensor::Bytes(masks.iter().map(|&allowed| allowed.into()).collect()));
}

pub(crate) fn load_masks(
    state: &Archive,
    name: &str,
    len: usize,
    masks: &mut Vec<bool>,
) -> Result<()> {
    masks.clear();
    masks.extend(state.tensor(name)?.as_bytes().iter().map(|&byte| byte != 0));
    require!(masks.len() == len, "the saved `{name}` do not fit");
    Ok(())
}
