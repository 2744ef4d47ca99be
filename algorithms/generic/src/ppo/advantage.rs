//! Generalised advantage estimation (Schulman et al., 2016).

use rlgrid_core::Status;

use crate::experience::Experience;

/// Writes each row's advantage, given the value of its observation and of the one that it reached:
///
/// ```text
/// δ = r + Γ·V′ - V        V′ = 0 after a termination
/// A = δ + Γ·λ·A′          A′ = 0 after any ending, and after the rollout's last step
/// ```
///
/// A failed row gets 0, which cuts the sum for the row before it as a truncation would.
pub fn estimate(
    rollout: &Experience,
    values: &[f32],
    next_values: &[f32],
    lambda: f32,
    advantages: &mut [f32],
) {
    for row in (0..advantages.len()).rev() {
        let later = advantages.get(row + rollout.n_envs).copied().unwrap_or(0.0);
        let surprise = |future: f32| rollout.rewards[row] + future - values[row];
        let discount = rollout.discounts[row];
        advantages[row] = match rollout.statuses[row] {
            Status::Running => surprise(discount * next_values[row]) + discount * lambda * later,
            Status::Truncated => surprise(discount * next_values[row]),
            Status::Terminated => surprise(0.0),
            Status::Failed => 0.0,
        };
    }
}

/// 1 - Var(returns - values) / Var(returns) over these rows; 0 if the returns do not vary.
pub fn explained_variance(values: &[f32], returns: &[f32], rows: &[u32]) -> f64 {
    let variance = |of: &dyn Fn(usize) -> f32| {
        let all = || rows.iter().map(|&row| f64::from(of(row as usize)));
        let mean = all().sum::<f64>() / rows.len() as f64;
        all().map(|x| (x - mean).powi(2)).sum::<f64>()
    };
    let total = variance(&|row| returns[row]);
    if total > 0.0 { 1.0 - variance(&|row| returns[row] - values[row]) / total } else { 0.0 }
}
