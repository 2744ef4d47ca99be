//! How a network's outputs stand for an env's actions.

use std::ops::Range;

use rlgrid_core::{Result, Space, TaskSpec, require};

use crate::config::MultiDiscrete;
use crate::math::argmax;

const MOST_COMBINATIONS: usize = 65_536;

/// How a learned policy's outputs become an action.
///
/// Wherever the greatest score is taken, it is the first of equals among those that the mask allows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Head {
    /// A score per choice, branches concatenated as in the mask. Each branch takes its greatest.
    #[non_exhaustive]
    Branched {
        /// The number of choices on each branch.
        sizes: Vec<usize>,
        /// How many outputs come before the scores: a dueling network's value.
        skipped: usize,
    },
    /// A score per combination of choices, the last branch varying fastest. The greatest is taken;
    /// a combination is allowed if all its choices are.
    #[non_exhaustive]
    Flattened {
        /// The number of choices on each branch.
        sizes: Vec<usize>,
        /// How many outputs come before the scores: a dueling network's value.
        skipped: usize,
    },
    /// The outputs are the action, once clipped to its bounds.
    #[non_exhaustive]
    Clipped {
        /// The least value of each element.
        low: Vec<f32>,
        /// The greatest value of each element.
        high: Vec<f32>,
    },
}

/// A task as its networks see it. Learners know only these actions and masks, so a flattened space
/// is to them one large branch.
#[derive(Clone, Debug)]
pub struct Layout {
    pub head: Head,
    pub inputs: usize,
    /// The policy network's outputs, with any that are skipped.
    pub outputs: usize,
    pub skipped: usize,
    /// Where each branch lies among the scores and in the mask; none if actions are continuous.
    pub branches: Vec<Range<usize>>,
    pub action_len: usize,
    /// 0 if the env has no mask.
    pub mask_len: usize,
}

impl Layout {
    pub fn new(task: &TaskSpec, cover: MultiDiscrete, dueling: bool) -> Result<Self> {
        let (sizes, skipped) = (task.env.actions.branches().to_vec(), usize::from(dueling));
        let (head, seen_sizes) = match &task.env.actions {
            Space::Box { low, high } => {
                (Head::Clipped { low: low.clone(), high: high.clone() }, Vec::new())
            }
            space if cover == MultiDiscrete::Flatten && sizes.len() > 1 => {
                let combinations = sizes.iter().copied().fold(1, usize::saturating_mul);
                require!(
                    combinations <= MOST_COMBINATIONS,
                    "{space} has more than {MOST_COMBINATIONS} combinations, too many to flatten; \
                     set `algo.multi_discrete` to `branch`"
                );
                (Head::Flattened { sizes, skipped }, vec![combinations])
            }
            _ => (Head::Branched { sizes: sizes.clone(), skipped }, sizes),
        };
        let mut scores = 0;
        let place = |size: &usize| {
            scores += size;
            scores - size..scores
        };
        let branches: Vec<_> = seen_sizes.iter().map(place).collect();
        let action_len = if scores == 0 { task.env.actions.width() } else { branches.len() };
        Ok(Self {
            head,
            inputs: task.observations.width(),
            outputs: if scores == 0 { action_len } else { skipped + scores },
            skipped,
            branches,
            action_len,
            mask_len: if task.env.masked { scores } else { 0 },
        })
    }

    /// Turns one of the env's masks into the network's.
    #[inline]
    pub fn read_mask(&self, env_mask: &[bool], mask: &mut [bool]) {
        match &self.head {
            _ if mask.is_empty() => {}
            Head::Flattened { sizes, .. } => {
                let (mut filled, mut rest) = (1, env_mask);
                mask[0] = true;
                for &size in sizes {
                    // Backwards, so that each entry is read before it is overwritten.
                    for at in (0..filled * size).rev() {
                        mask[at] = mask[at / size] && rest[at % size];
                    }
                    (filled, rest) = (filled * size, &rest[size..]);
                }
            }
            _ => mask.copy_from_slice(env_mask),
        }
    }

    /// Turns one of the network's actions into the env's.
    #[inline]
    pub fn write_action(&self, action: &[f32], env_action: &mut [f64]) {
        match &self.head {
            Head::Branched { .. } => {
                env_action.iter_mut().zip(action).for_each(|(slot, &choice)| *slot = choice.into());
            }
            Head::Flattened { sizes, .. } => {
                let mut rest = action[0] as usize;
                for (slot, size) in env_action.iter_mut().zip(sizes).rev() {
                    (*slot, rest) = ((rest % size) as f64, rest / size);
                }
            }
            Head::Clipped { low, high } => {
                for (at, slot) in env_action.iter_mut().enumerate() {
                    *slot = action[at].clamp(low[at], high[at]).into();
                }
            }
        }
    }

    /// The best allowed choice on one branch, given one row of outputs and its mask.
    #[inline]
    pub fn best_choice(&self, branch: &Range<usize>, outputs: &[f32], mask: &[bool]) -> usize {
        argmax(&outputs[self.skipped..][branch.clone()], part(mask, branch))
    }
}

/// One branch's part of a mask, which stays empty if the mask is.
#[inline]
pub fn part<'a>(mask: &'a [bool], branch: &Range<usize>) -> &'a [bool] {
    mask.get(branch.clone()).unwrap_or_default()
}

/// One row of a row-major table.
#[inline]
pub fn row<T>(table: &[T], index: usize, width: usize) -> &[T] {
    &table[index * width..][..width]
}

/// One row of a row-major table, to write.
#[inline]
pub fn row_mut<T>(table: &mut [T], index: usize, width: usize) -> &mut [T] {
    &mut table[index * width..][..width]
}

/// Replaces `into` by these rows of a table.
#[inline]
pub fn gather<T: Copy + Default>(table: &[T], rows: &[u32], width: usize, into: &mut Vec<T>) {
    #[inline(always)]
    fn copy<T: Copy>(table: &[T], rows: &[u32], width: usize, into: &mut [T]) {
        for (slot, &index) in into.chunks_exact_mut(width).zip(rows) {
            slot.copy_from_slice(row(table, index as usize, width));
        }
    }
    into.resize(rows.len() * width, T::default());
    // With a constant width, a short row is moved without a call to `memcpy`.
    match width {
        0 => {}
        1 => copy(table, rows, 1, into),
        2 => copy(table, rows, 2, into),
        3 => copy(table, rows, 3, into),
        4 => copy(table, rows, 4, into),
        _ => copy(table, rows, width, into),
    }
}
