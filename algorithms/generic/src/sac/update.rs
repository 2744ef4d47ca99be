//! SAC-discrete's update rule: a step for the critics, then the actor, then the temperature.
//!
//! ```text
//! V(s) = Σ_a π(a|s) · min(Q1, Q2)(s, a) + α · H(π(·|s))
//! y    = r + Γ · V(s′), by the target critics
//! L_Q  = mean weight · (Q(s, a) - y)², for each critic
//! L_π  = -mean V(s), by the critics just updated
//! L_α  = mean log α · (H - κ · Σ_d ln(allowed choices on branch d))
//! ```
//!
//! With several branches the policy is their product, and a critic's Q is the mean of its branches.
//! The lesser critic is then chosen after the expectation, since a branch's offset is arbitrary.

use rlgrid_core::Result;

use crate::categorical::{Categorical, Place, for_each_branch};
use crate::layout::{Layout, part, row, row_mut};
use crate::math::ln;
use crate::network::{AdamStep, Network};
use crate::optimize::{Parameters, require_finite};
use crate::replay::Batch;

/// The settings of an update, with the schedules read.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// For the critics and the temperature.
    pub adam: AdamStep,
    pub actor_adam: AdamStep,
    /// α, unless it is tuned.
    pub fixed_alpha: Option<f32>,
    pub log_alpha_bounds: (f32, f32),
    pub target_entropy_scale: f32,
    pub backup_alpha: Option<f32>,
    pub average_critics: bool,
}

/// What an update measured, each before its own step.
#[derive(Clone, Copy, Debug)]
pub struct Report {
    pub critic_losses: [f32; 2],
    pub actor_loss: f32,
    pub alpha_loss: f32,
    pub entropy: f32,
    pub target_entropy: f32,
}

/// Replaces the first critic's outputs by each choice's worth: the `w` in V = Σ π·w + α·H.
pub fn combine(layout: &Layout, probs: &[f32], [q1, q2]: &mut [Vec<f32>; 2], average: bool) {
    let per_branch = (layout.branches.len() as f32).recip();
    if average {
        q1.iter_mut().zip(q2).for_each(|(q1, q2)| *q1 = 0.5 * (*q1 + *q2) * per_branch);
    } else if layout.branches.len() == 1 {
        // Unlike `min`, this keeps a NaN from either side.
        q1.iter_mut()
            .zip(q2)
            .for_each(|(q1, q2)| *q1 = if *q2 < *q1 || q2.is_nan() { *q2 } else { *q1 });
    } else {
        for (index, probs) in probs.chunks_exact(layout.outputs).enumerate() {
            let (q1, q2) = (row_mut(q1, index, probs.len()), row(q2, index, probs.len()));
            if dot(probs, q2) < dot(probs, q1) {
                q1.copy_from_slice(q2);
            }
            q1.iter_mut().for_each(|q| *q *= per_branch);
        }
    }
}

#[inline(always)]
fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Writes each row's `y`, given the policy and the worth of each choice at the next observations.
pub fn targets(batch: &Batch, policy: &Categorical, worth: &[f32], alpha: f32, y: &mut [f32]) {
    let (width, branches) = (worth.len() / y.len(), policy.entropies.len() / y.len());
    for (index, y) in y.iter_mut().enumerate() {
        *y = batch.target(index, || {
            let entropy: f32 = row(&policy.entropies, index, branches).iter().sum();
            dot(row(&policy.probs, index, width), row(worth, index, width)) + alpha * entropy
        });
    }
}

/// One critic's loss. It replaces `outputs` by its gradient there, and adds half the size of each
/// row's error to `errors`.
pub fn critic_loss(
    layout: &Layout,
    batch: &Batch,
    targets: &[f32],
    outputs: &mut [f32],
    errors: &mut [f32],
) -> f32 {
    let per_branch = (layout.branches.len() as f32).recip();
    let (share, mut loss) = ((targets.len() as f32).recip(), 0.0);
    for (index, outputs) in outputs.chunks_exact_mut(layout.outputs).enumerate() {
        let choices = layout.branches.iter().zip(row(&batch.actions, index, layout.action_len));
        let taken = choices.map(|(branch, &choice)| branch.start + choice as usize);
        let error = per_branch * taken.clone().map(|at| outputs[at]).sum::<f32>() - targets[index];
        let weight = share * batch.weights[index];
        loss += weight * error * error;
        errors[index] += 0.5 * error.abs();
        outputs.fill(0.0);
        taken.for_each(|at| outputs[at] = 2.0 * weight * error * per_branch);
    }
    loss
}

/// The actor's loss. It replaces `worth` by its gradient at the logits.
pub fn actor_loss(layout: &Layout, policy: &Categorical, worth: &mut [f32], alpha: f32) -> f32 {
    let rows = worth.len() / layout.outputs;
    let (share, mut loss) = ((rows as f32).recip(), 0.0);
    for_each_branch(
        &layout.branches,
        rows,
        #[inline(always)]
        |Place { branch, choices, .. }| {
            let (probs, log_probs) =
                (&policy.probs[choices.clone()], &policy.log_probs[choices.clone()]);
            let worth = &mut worth[choices];
            let value = dot(probs, worth) + alpha * policy.entropies[branch];
            loss -= share * value;
            for ((slot, prob), log_prob) in worth.iter_mut().zip(probs).zip(log_probs) {
                *slot = share * prob * (value - *slot + alpha * log_prob);
            }
        },
    );
    loss
}

/// The mean over rows of the greatest entropy that the mask allows, so that a target which is a
/// share of it can always be reached.
pub fn greatest_entropy(layout: &Layout, masks: &[bool]) -> f32 {
    if masks.is_empty() {
        return layout.branches.iter().map(|branch| ln(branch.len() as f32)).sum();
    }
    let mut sum = 0.0;
    for mask in masks.chunks_exact(layout.mask_len) {
        for branch in &layout.branches {
            sum += ln(part(mask, branch).iter().filter(|&&allowed| allowed).count() as f32);
        }
    }
    sum / (masks.len() / layout.mask_len) as f32
}

pub struct Update {
    pub actor: Box<dyn Network>,
    pub critics: [Box<dyn Network>; 2],
    pub target_critics: [Box<dyn Network>; 2],
    pub log_alpha: Parameters,
    pub targets: Vec<f32>,
    layout: Layout,
    policy: Categorical,
    logits: Vec<f32>,
    q: [Vec<f32>; 2],
}

impl Update {
    pub fn new(
        layout: &Layout,
        actor: Box<dyn Network>,
        [critics, target_critics]: [[Box<dyn Network>; 2]; 2],
        log_alpha: f32,
    ) -> Self {
        Self {
            actor,
            critics,
            target_critics,
            log_alpha: Parameters::new(vec![log_alpha]),
            targets: Vec::new(),
            layout: layout.clone(),
            policy: Categorical::new(&layout.branches),
            logits: Vec::new(),
            q: Default::default(),
        }
    }

    pub fn alpha(&self, with: &Settings) -> f32 {
        with.fixed_alpha.unwrap_or_else(|| self.log_alpha.values[0].exp())
    }

    /// Takes the three steps, and writes the size of each row's error.
    pub fn step(&mut self, batch: &Batch, with: &Settings, errors: &mut [f32]) -> Result<Report> {
        let alpha = self.alpha(with);
        let Self { actor, critics, log_alpha, targets: y, layout, policy, logits, q, .. } = self;
        y.resize(errors.len(), 0.0);
        for outputs in q.iter_mut().chain([&mut *logits]) {
            outputs.resize(errors.len() * layout.outputs, 0.0);
        }

        actor.infer(&batch.next_observations, logits);
        policy.set(logits, &batch.next_masks);
        for (critic, q) in self.target_critics.iter_mut().zip(&mut *q) {
            critic.infer(&batch.next_observations, q);
        }
        combine(layout, &policy.probs, q, with.average_critics);
        targets(batch, policy, &q[0], with.backup_alpha.unwrap_or(alpha), y);

        errors.fill(0.0);
        let mut critic_losses = [0.0; 2];
        for ((critic, q), loss) in critics.iter_mut().zip(&mut *q).zip(&mut critic_losses) {
            critic.forward(&batch.observations, q);
            *loss = critic_loss(layout, batch, y, q, errors);
            critic.backward(q);
            let norm = critic.gradient_norm_squared();
            require_finite([
                ("SAC's critic loss", (*loss).into()),
                ("SAC's critic gradient", norm),
            ])?;
            critic.step(with.adam);
            critic.infer(&batch.observations, q);
        }

        actor.forward(&batch.observations, logits);
        policy.set(logits, &batch.masks);
        combine(layout, &policy.probs, q, with.average_critics);
        let actor_loss = actor_loss(layout, policy, &mut q[0], alpha);
        actor.backward(&q[0]);
        let norm = actor.gradient_norm_squared();
        require_finite([("SAC's actor loss", actor_loss.into()), ("SAC's actor gradient", norm)])?;
        actor.step(with.actor_adam);

        let entropy = policy.mean_entropy();
        let target_entropy = with.target_entropy_scale * greatest_entropy(layout, &batch.masks);
        let mut alpha_loss = 0.0;
        if with.fixed_alpha.is_none() {
            log_alpha.gradients[0] = entropy - target_entropy;
            alpha_loss = log_alpha.values[0] * log_alpha.gradients[0];
            log_alpha.step(with.adam);
            let (least, most) = with.log_alpha_bounds;
            log_alpha.values[0] = log_alpha.values[0].clamp(least, most);
        }
        Ok(Report { critic_losses, actor_loss, alpha_loss, entropy, target_entropy })
    }

    /// Moves the target critics `tau` of the way to the critics.
    pub fn follow_critics(&mut self, tau: f32) {
        for (target, critic) in self.target_critics.iter_mut().zip(&self.critics) {
            target.blend_from(&**critic, tau);
        }
    }
}
