//! Consecutive vector steps, on their way from the collector to a learner.

use std::ops::Range;

use rlgrid_core::{Archive, Result, Status, Tensor, require};

use crate::config::{fits_in_memory, reserved};
use crate::layout::Layout;

const MOST_GIB: f64 = 2.0;

/// Row-major tables in which row `step * n_envs + env` is one transition. Actions and masks are the
/// network's (see [`Layout`]). In a row whose status is `Failed`, only the observation is real.
#[derive(Clone, Debug, Default)]
pub struct Experience {
    pub n_envs: usize,
    /// The run's step count before the first row.
    pub first_step: u64,
    pub observations: Vec<f32>,
    pub masks: Vec<bool>,
    pub actions: Vec<f32>,
    /// Of each action, under the policy that drew it.
    pub log_probs: Vec<f32>,
    pub rewards: Vec<f32>,
    pub discounts: Vec<f32>,
    pub statuses: Vec<Status>,
    /// What the step truly reached, never the next episode's start.
    pub next_observations: Vec<f32>,
    pub next_masks: Vec<bool>,
}

impl Experience {
    /// No steps yet, and room for `steps` of them.
    pub fn new(layout: &Layout, n_envs: usize, steps: usize) -> Result<Self> {
        const KEYS: &str = "a rollout of `algo.n_steps` by `algo.n_envs`";
        let row_bytes = 4 * (2 * layout.inputs + layout.action_len + 8) + 2 * layout.mask_len;
        fits_in_memory(KEYS, steps as f64 * n_envs as f64 * row_bytes as f64, MOST_GIB)?;
        let rows = steps * n_envs;
        Ok(Self {
            n_envs,
            first_step: 0,
            observations: reserved(KEYS, rows * layout.inputs)?,
            masks: reserved(KEYS, rows * layout.mask_len)?,
            actions: reserved(KEYS, rows * layout.action_len)?,
            log_probs: reserved(KEYS, rows)?,
            rewards: reserved(KEYS, rows)?,
            discounts: reserved(KEYS, rows)?,
            statuses: reserved(KEYS, rows)?,
            next_observations: reserved(KEYS, rows * layout.inputs)?,
            next_masks: reserved(KEYS, rows * layout.mask_len)?,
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

    /// The run's step count after the first `steps` vector steps.
    pub fn run_steps(&self, steps: usize) -> u64 {
        self.first_step + (steps * self.n_envs) as u64
    }

    pub fn clear(&mut self) {
        self.float_tables(&[0; 2]).into_iter().for_each(|(_, table, _)| table.clear());
        self.masks.clear();
        self.next_masks.clear();
        self.statuses.clear();
    }

    /// Ends every episode at the last step, and says whether there is one.
    pub fn cut_episodes(&mut self) -> bool {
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

    pub fn save(&self) -> Result<Archive> {
        let mut state = Archive::new();
        state.put("first_step", &self.first_step)?;
        state.put("statuses", &self.statuses)?;
        for (name, table, _) in self.clone().float_tables(&[0; 2]) {
            state.put_f32(name, &[table.len()], std::mem::take(table));
        }
        for (name, masks) in [("masks", &self.masks), ("next_masks", &self.next_masks)] {
            state
                .insert(name, Tensor::Bytes(masks.iter().map(|&allowed| allowed.into()).collect()));
        }
        Ok(state)
    }

    pub fn restore(&mut self, state: &Archive, layout: &Layout) -> Result<()> {
        self.clear();
        self.first_step = state.get("first_step")?;
        self.statuses.extend(state.get::<Vec<Status>>("statuses")?);
        let rows = self.statuses.len();
        for (name, table, width) in self.float_tables(&[layout.inputs, layout.action_len]) {
            table.extend(state.f32(name, &[rows * width])?);
        }
        for (name, masks) in [("masks", &mut self.masks), ("next_masks", &mut self.next_masks)] {
            masks.extend(state.tensor(name)?.as_bytes().iter().map(|&byte| byte != 0));
            require!(masks.len() == rows * layout.mask_len, "the saved `{name}` do not fit");
        }
        let mut choices = self.actions.iter().zip(layout.branches.iter().cycle());
        require!(
            rows.is_multiple_of(self.n_envs)
                && choices.all(|(&choice, branch)| (choice as usize) < branch.len()),
            "the saved steps do not fit this task and `algo.n_envs`"
        );
        Ok(())
    }
}
