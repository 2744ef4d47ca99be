//! Masked softmax distributions over a batch, one for each action branch of each row.

use std::ops::Range;

use rlgrid_core::random::{RngExt, Stream};

use super::Distribution;
use crate::ActionLayout;
use crate::math::{exp, ln};

/// The shifted logit of a forbidden choice. Its probability is exactly 0, and so is its gradient.
const FORBIDDEN: f32 = -1e8;

/// Where one branch of one row lies.
#[non_exhaustive]
pub struct BranchSlot {
    /// The row.
    pub row: usize,
    /// In a table with one number per branch, such as the actions.
    pub branch: usize,
    /// In a table with one number per choice, such as the logits.
    pub choices: Range<usize>,
}

/// Visits every branch of every row. Mark `visit` `#[inline(always)]`, and its loops unroll.
#[inline(always)]
pub fn for_each_branch(branches: &[Range<usize>], rows: usize, mut visit: impl FnMut(BranchSlot)) {
    #[inline(always)]
    fn column(
        first: BranchSlot,
        steps: [usize; 2],
        rows: usize,
        visit: &mut impl FnMut(BranchSlot),
    ) {
        for row in 0..rows {
            let start = first.choices.start + row * steps[1];
            let choices = start..start + first.choices.len();
            visit(BranchSlot { row, branch: first.branch + row * steps[0], choices });
        }
    }
    let steps = [branches.len(), branches.last().map_or(0, |last| last.end)];
    for (branch, choices) in branches.iter().enumerate() {
        let first =
            |size| BranchSlot { row: 0, branch, choices: choices.start..choices.start + size };
        // With a constant size, the visitor's loops over the commonest branches unroll.
        match choices.len() {
            2 => column(first(2), steps, rows, &mut visit),
            3 => column(first(3), steps, rows, &mut visit),
            size => column(first(size), steps, rows, &mut visit),
        }
    }
}

/// A softmax over the allowed choices of each branch. The branches are independent, so a row's
/// log-probability and entropy are sums over them.
#[derive(Clone, Debug, Default)]
pub struct Categorical {
    branches: Vec<Range<usize>>,
    /// The outputs before the logits in each row.
    skipped: usize,
    rows: usize,
    /// The probability of each choice of each row.
    pub probs: Vec<f32>,
    /// Their logarithms.
    pub log_probs: Vec<f32>,
    /// The entropy of each branch of each row.
    pub entropies: Vec<f32>,
    sums: Vec<f32>,
}

impl Categorical {
    /// For the discrete actions of a layout.
    pub fn new(layout: &ActionLayout) -> Self {
        Self { branches: layout.branches.clone(), skipped: layout.skipped, ..Self::default() }
    }

    fn choices(&self) -> usize {
        self.branches.last().map_or(1, |last| last.end)
    }
}

impl Distribution for Categorical {
    fn set(&mut self, outputs: &[f32], masks: &[bool]) {
        let width = self.skipped + self.choices();
        let Self { branches, skipped, rows, probs, log_probs, entropies, sums } = self;
        *rows = outputs.len() / width;
        log_probs.clear();
        match *skipped {
            0 => log_probs.extend_from_slice(outputs),
            _ => log_probs.extend(outputs.chunks_exact(width).flat_map(|row| &row[*skipped..])),
        }
        probs.resize(log_probs.len(), 0.0);
        sums.resize(*rows * branches.len(), 0.0);
        entropies.resize(sums.len(), 0.0);
        let (probs, log_probs) = (probs.as_mut_slice(), log_probs.as_mut_slice());
        let (sums, entropies) = (sums.as_mut_slice(), entropies.as_mut_slice());

        for (logit, &allowed) in log_probs.iter_mut().zip(masks) {
            *logit = if allowed { *logit } else { f32::NEG_INFINITY };
        }
        for_each_branch(
            branches,
            *rows,
            #[inline(always)]
            |slot| {
                let logits = &mut log_probs[slot.choices];
                let top = logits.iter().fold(f32::MIN, |top, &x| if x > top { x } else { top });
                logits.iter_mut().for_each(|logit| *logit -= top);
            },
        );
        // Separate flat passes for `exp` and `ln`, which vectorise however small the branches are.
        for (prob, shifted) in probs.iter_mut().zip(&mut *log_probs) {
            *shifted = shifted.clamp(FORBIDDEN, 0.0);
            *prob = exp(*shifted);
        }
        for_each_branch(
            branches,
            *rows,
            #[inline(always)]
            |slot| {
                sums[slot.branch] = probs[slot.choices].iter().sum();
            },
        );
        for (log_sum, sum) in entropies.iter_mut().zip(&mut *sums) {
            (*log_sum, *sum) = (ln(*sum), sum.recip());
        }
        for_each_branch(
            branches,
            *rows,
            #[inline(always)]
            |BranchSlot { branch, choices, .. }| {
                let (share, log_sum, mut entropy) = (sums[branch], entropies[branch], 0.0);
                for (prob, log_prob) in
                    probs[choices.clone()].iter_mut().zip(&mut log_probs[choices])
                {
                    (*prob, *log_prob) = (*prob * share, *log_prob - log_sum);
                    entropy -= *prob * *log_prob;
                }
                entropies[branch] = entropy;
            },
        );
    }

    fn sample(&self, stream: &mut Stream, actions: &mut [f32]) {
        for_each_branch(
            &self.branches,
            self.rows,
            #[inline(always)]
            |slot| {
                let (mut left, mut chosen) = (stream.random::<f32>(), 0);
                for (choice, &prob) in self.probs[slot.choices].iter().enumerate() {
                    // Rounding may leave some over at the end, which falls to the last possible choice.
                    chosen = if left >= 0.0 && prob > 0.0 { choice as u32 } else { chosen };
                    left -= prob;
                }
                actions[slot.branch] = chosen as f32;
            },
        );
    }

    fn log_prob(&self, actions: &[f32], log_probs: &mut [f32]) {
        log_probs.fill(0.0);
        for_each_branch(
            &self.branches,
            self.rows,
            #[inline(always)]
            |slot| {
                let chosen = actions[slot.branch] as u32 as usize;
                log_probs[slot.row] += self.log_probs[slot.choices][chosen];
            },
        );
    }

    fn entropy(&self) -> f32 {
        self.entropies.iter().sum::<f32>() / self.rows as f32
    }

    fn backward(
        &mut self,
        actions: &[f32],
        weights: &[f32],
        entropy_weight: f32,
        gradients: &mut [f32],
    ) {
        let entropy_weight = entropy_weight / self.rows as f32;
        for_each_branch(
            &self.branches,
            self.rows,
            #[inline(always)]
            |slot| {
                let (weight, entropy) = (weights[slot.row], self.entropies[slot.branch]);
                let gradients = &mut gradients[slot.choices.clone()];
                let both =
                    self.probs[slot.choices.clone()].iter().zip(&self.log_probs[slot.choices]);
                for (gradient, (prob, log_prob)) in gradients.iter_mut().zip(both) {
                    *gradient = -prob * (weight + entropy_weight * (log_prob + entropy));
                }
                gradients[actions[slot.branch] as u32 as usize] += weight;
            },
        );
        // Spreads the rows out, the last first, to make room for the outputs that are no logits.
        let (skipped, choices) = (self.skipped, self.choices());
        for row in (0..if skipped > 0 { self.rows } else { 0 }).rev() {
            let start = row * (skipped + choices);
            gradients.copy_within(row * choices..(row + 1) * choices, start + skipped);
            gradients[start..start + skipped].fill(0.0);
        }
    }

    fn duplicate(&self) -> Box<dyn Distribution> {
        Box::new(self.clone())
    }
}
