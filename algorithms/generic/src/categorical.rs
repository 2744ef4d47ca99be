//! Masked softmax distributions over a batch, one for each action branch of each row.

use std::ops::Range;

use rlgrid_core::random::{RngExt, Stream};

use crate::math::{exp, ln};

/// The shifted logit of a forbidden choice. Its probability is exactly 0, and so is its gradient.
const FORBIDDEN: f32 = -1e8;

/// Where one branch of one row lies.
pub struct Place {
    pub row: usize,
    /// In a table with one number per branch, such as the actions.
    pub branch: usize,
    /// In a table with one number per choice, such as the logits.
    pub choices: Range<usize>,
}

/// Visits every branch of every row.
#[inline(always)]
pub fn for_each_branch(branches: &[Range<usize>], rows: usize, mut visit: impl FnMut(Place)) {
    #[inline(always)]
    fn column(first: Place, steps: [usize; 2], rows: usize, visit: &mut impl FnMut(Place)) {
        for row in 0..rows {
            let start = first.choices.start + row * steps[1];
            let choices = start..start + first.choices.len();
            visit(Place { row, branch: first.branch + row * steps[0], choices });
        }
    }
    let steps = [branches.len(), branches.last().map_or(0, |last| last.end)];
    for (branch, choices) in branches.iter().enumerate() {
        let first = |size| Place { row: 0, branch, choices: choices.start..choices.start + size };
        // With a constant size, the visitor's loops over the commonest branches unroll.
        match choices.len() {
            2 => column(first(2), steps, rows, &mut visit),
            3 => column(first(3), steps, rows, &mut visit),
            size => column(first(size), steps, rows, &mut visit),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Categorical {
    branches: Vec<Range<usize>>,
    rows: usize,
    /// One per choice.
    pub probs: Vec<f32>,
    /// One per choice.
    pub log_probs: Vec<f32>,
    /// One per branch.
    pub entropies: Vec<f32>,
    sums: Vec<f32>,
}

impl Categorical {
    pub fn new(branches: &[Range<usize>]) -> Self {
        Self { branches: branches.to_vec(), ..Self::default() }
    }

    /// Becomes the distributions with these logits. Empty `masks` allow everything.
    pub fn set(&mut self, logits: &[f32], masks: &[bool]) {
        let Self { branches, rows, probs, log_probs, entropies, sums } = self;
        *rows = logits.len() / branches.last().map_or(1, |last| last.end);
        probs.resize(logits.len(), 0.0);
        sums.resize(*rows * branches.len(), 0.0);
        entropies.resize(sums.len(), 0.0);
        log_probs.clear();
        log_probs.extend_from_slice(logits);
        let (probs, log_probs) = (probs.as_mut_slice(), log_probs.as_mut_slice());
        let (sums, entropies) = (sums.as_mut_slice(), entropies.as_mut_slice());

        for (logit, &allowed) in log_probs.iter_mut().zip(masks) {
            *logit = if allowed { *logit } else { f32::NEG_INFINITY };
        }
        for_each_branch(
            branches,
            *rows,
            #[inline(always)]
            |place| {
                let logits = &mut log_probs[place.choices];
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
            |place| {
                sums[place.branch] = probs[place.choices].iter().sum();
            },
        );
        for (log_sum, sum) in entropies.iter_mut().zip(&mut *sums) {
            (*log_sum, *sum) = (ln(*sum), sum.recip());
        }
        for_each_branch(
            branches,
            *rows,
            #[inline(always)]
            |Place { branch, choices, .. }| {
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

    /// Draws a choice on every branch.
    pub fn sample(&self, stream: &mut Stream, actions: &mut [f32]) {
        for_each_branch(
            &self.branches,
            self.rows,
            #[inline(always)]
            |place| {
                let (mut left, mut chosen) = (stream.random::<f32>(), 0);
                for (choice, &prob) in self.probs[place.choices].iter().enumerate() {
                    // Rounding may leave some over at the end, which falls to the last possible choice.
                    chosen = if left >= 0.0 && prob > 0.0 { choice as u32 } else { chosen };
                    left -= prob;
                }
                actions[place.branch] = chosen as f32;
            },
        );
    }

    /// Each row's log-probability of its action.
    pub fn log_prob(&self, actions: &[f32], log_probs: &mut [f32]) {
        log_probs.fill(0.0);
        for_each_branch(
            &self.branches,
            self.rows,
            #[inline(always)]
            |place| {
                let chosen = actions[place.branch] as u32 as usize;
                log_probs[place.row] += self.log_probs[place.choices][chosen];
            },
        );
    }

    /// The mean over rows of the entropy, which is summed over branches.
    pub fn mean_entropy(&self) -> f32 {
        self.entropies.iter().sum::<f32>() / self.rows as f32
    }

    /// The gradient at the logits of Σ `weights` · log π(action) + `entropy_weight` · mean entropy.
    pub fn backward(
        &self,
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
            |place| {
                let (weight, entropy) = (weights[place.row], self.entropies[place.branch]);
                let gradients = &mut gradients[place.choices.clone()];
                let both =
                    self.probs[place.choices.clone()].iter().zip(&self.log_probs[place.choices]);
                for (gradient, (prob, log_prob)) in gradients.iter_mut().zip(both) {
                    *gradient = -prob * (weight + entropy_weight * (log_prob + entropy));
                }
                gradients[actions[place.branch] as u32 as usize] += weight;
            },
        );
    }
}
