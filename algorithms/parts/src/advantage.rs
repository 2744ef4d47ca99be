//! Generalised advantage estimation (Schulman et al., 2016).

use rand::seq::SliceRandom;
use rlgrid_core::random::Stream;
use rlgrid_core::{Result, Scalars, Status};
use rlgrid_network::{AdamStep, Network};

use crate::table::{gather, sized};
use crate::{RolloutBuffer, require_finite};

/// Rows valued at once. A GPU is waited for once for each such batch.
const VALUE_BATCH: usize = 4096;

/// Writes each row's advantage, given the value of its observation and of the one that it reached:
///
/// ```text
/// δ = r + Γ·V′ - V        V′ = 0 after a termination
/// A = δ + Γ·λ·A′          A′ = 0 after any ending, and after the rollout's last step
/// ```
///
/// A failed row gets 0, which cuts the sum for the row before it as a truncation would.
pub fn gae(
    rollout: &RolloutBuffer,
    values: &[f32],
    next_values: &[f32],
    lambda: f32,
    advantages: &mut [f32],
) {
    for row in (0..advantages.len()).rev() {
        let later = advantages.get(row + rollout.n_envs).copied().unwrap_or(0.0);
        let td_error = |future: f32| rollout.rewards[row] + future - values[row];
        let discount = rollout.discounts[row];
        advantages[row] = match rollout.statuses[row] {
            Status::Running => td_error(discount * next_values[row]) + discount * lambda * later,
            Status::Truncated => td_error(discount * next_values[row]),
            Status::Terminated => td_error(0.0),
            Status::Failed => 0.0,
        };
    }
}

/// What a critic makes of a rollout, with a number for each row.
#[derive(Clone, Debug, Default)]
pub struct Estimates {
    /// V of each observation.
    pub values: Vec<f32>,
    /// Each row's [`gae`].
    pub advantages: Vec<f32>,
    /// Their sums, which are the critic's targets.
    pub returns: Vec<f32>,
    /// The rows that hold a transition.
    pub rows: Vec<u32>,
    /// The first row of each sequence.
    firsts: Vec<u32>,
    next_values: Vec<f32>,
    inputs: Vec<f32>,
    outputs: Vec<f32>,
}

impl Estimates {
    /// Values the whole rollout in large batches, which costs far less than doing so step by step.
    pub fn evaluate(&mut self, critic: &mut dyn Network, rollout: &RolloutBuffer) {
        let Self { values, next_values, rows, inputs, outputs, .. } = self;
        let (len, width) = (rollout.statuses.len(), critic.spec().inputs);
        let batches = rollout.observations.chunks(VALUE_BATCH * width);
        let pairs = batches.zip(sized(values, len).chunks_mut(VALUE_BATCH));
        pairs.for_each(|(from, to)| critic.infer(from, to));

        // Most rows reached the next row's observation, which has just been valued.
        let last_step = len - rollout.n_envs;
        sized(next_values, len)[..last_step].copy_from_slice(&values[rollout.n_envs..]);
        rows.clear();
        rows.reserve(len);
        rows.extend((0..len as u32).filter(|&row| match rollout.statuses[row as usize] {
            Status::Running => row as usize >= last_step,
            status => status == Status::Truncated,
        }));
        // Room for any number of endings, so that later rollouts allocate nothing.
        inputs.reserve_exact((len.min(VALUE_BATCH) * width).saturating_sub(inputs.len()));
        outputs.reserve_exact(VALUE_BATCH.saturating_sub(outputs.len()));
        for rows in rows.chunks(VALUE_BATCH) {
            gather(&rollout.next_observations, rows, width, inputs);
            critic.infer(inputs, sized(outputs, rows.len()));
            rows.iter().zip(&*outputs).for_each(|(&row, value)| next_values[row as usize] = *value);
        }
        rows.clear();
        rows.extend(rollout.transitions());
    }

    /// Finds the advantages and returns of the rollout that was [evaluated](Self::evaluate). Of
    /// `rollout` it reads only the rewards, discounts and statuses, so those may be replaced.
    pub fn estimate(&mut self, rollout: &RolloutBuffer, lambda: f32) {
        let Self { values, next_values, advantages, returns, .. } = self;
        gae(rollout, values, next_values, lambda, sized(advantages, values.len()));
        returns.clear();
        returns.extend(advantages.iter().zip(&*values).map(|(advantage, value)| advantage + value));
    }

    /// Shuffles the `rows`, but keeps up to `length` steps of an episode together and in order.
    pub fn shuffle(&mut self, rollout: &RolloutBuffer, length: usize, stream: &mut Stream) {
        if length == 1 {
            return self.rows.shuffle(stream);
        }
        let n_envs = rollout.n_envs as u32;
        let is_first = |row: u32| {
            ((row / n_envs) as usize).is_multiple_of(length)
                || !rollout.continues(row - n_envs, row)
        };
        self.firsts.clear();
        self.firsts.extend(rollout.transitions().filter(|&row| is_first(row)));
        self.firsts.shuffle(stream);
        self.rows.clear();
        for &first in &self.firsts {
            let later = (first + n_envs..rollout.statuses.len() as u32).step_by(n_envs as usize);
            let is_transition = |row: u32| rollout.statuses[row as usize] != Status::Failed;
            self.rows.push(first);
            self.rows.extend(later.take_while(|&row| !is_first(row) && is_transition(row)));
        }
    }

    /// Logs the mean value, the mean return, and 1 - Var(returns - values) / Var(returns).
    pub fn log(&self, log: &mut Scalars) {
        let (mut sums, mut squares) = ([0.0_f64; 2], [0.0_f64; 2]);
        let share = (self.rows.len().max(1) as f64).recip();
        for &row in &self.rows {
            let (value, target) = (self.values[row as usize], self.returns[row as usize]);
            for (at, x) in [target, target - value].map(f64::from).into_iter().enumerate() {
                (sums[at], squares[at]) = (sums[at] + x, squares[at] + x * x);
            }
        }
        let [total, unexplained] =
            [0, 1].map(|at: usize| share * squares[at] - (share * sums[at]).powi(2));
        // Rounding leaves a little even of a variance of zero.
        let varies = total > 1e-12 * share * squares[0];
        log.set("train/explained_variance", if varies { 1.0 - unexplained / total } else { 0.0 });
        log.set("train/value_mean", share * (sums[0] - sums[1]));
        log.set("train/return_mean", share * sums[0]);
    }

    /// Trains a critic alone for one epoch, on the squared distance of its values from the returns.
    pub fn fit(
        &mut self,
        critic: &mut dyn Network,
        rollout: &RolloutBuffer,
        batch_size: usize,
        adam: AdamStep,
        stream: &mut Stream,
    ) -> Result<()> {
        self.rows.shuffle(stream);
        for rows in self.rows.chunks(batch_size) {
            gather(&rollout.observations, rows, critic.spec().inputs, &mut self.inputs);
            let values = sized(&mut self.outputs, rows.len());
            critic.forward(&self.inputs, values);
            for (value, &row) in values.iter_mut().zip(rows) {
                *value = 2.0 * (*value - self.returns[row as usize]) / rows.len() as f32;
            }
            critic.backward(values);
            require_finite([("a critic's gradient", critic.gradient_norm_squared())])?;
            critic.step(adam);
        }
        Ok(())
    }
}
