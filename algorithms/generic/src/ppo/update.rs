//! PPO's update rule: one gradient step on one minibatch.
//!
//! ```text
//! ρ = π(a|s) / π_old(a|s)
//! L = -mean min(ρ·Â, clamp(ρ, 1-c, 1+c)·Â) - ent_coef · mean H + vf_coef · mean (G - V)²
//! ```
//!
//! The actor and the critic share nothing but the clip on their joint gradient norm, so they can
//! run on two threads that meet once per minibatch.

use rlgrid_core::Result;

use crate::categorical::Categorical;
use crate::experience::Experience;
use crate::gaussian;
use crate::layout::{Layout, gather};
use crate::math::exp;
use crate::network::{AdamStep, Network};
use crate::optimize::{Parameters, clip_factor, require_finite};
use crate::pair::side_by_side;

/// A rollout, with what was estimated from it before the first step.
#[derive(Clone, Copy)]
pub struct Samples<'a> {
    pub rollout: &'a Experience,
    pub values: &'a [f32],
    pub advantages: &'a [f32],
    pub returns: &'a [f32],
}

/// The settings of a step, with the schedules read.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub adam: AdamStep,
    pub clip_range: f32,
    pub clip_range_vf: Option<f32>,
    pub normalize_advantage: bool,
    pub ent_coef: f32,
    pub vf_coef: f32,
    pub max_grad_norm: f64,
    pub target_kl: Option<f32>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Surrogate {
    pub loss: f32,
    pub approx_kl: f32,
    pub clip_fraction: f32,
}

/// The clipped surrogate loss. It replaces each of `log_ratios` by the loss's gradient there.
pub fn surrogate_loss(log_ratios: &mut [f32], advantages: &[f32], clip: f32) -> Surrogate {
    let share = (advantages.len() as f32).recip();
    // Sums by lane, so that the loop vectorises.
    let mut sums = [[0.0_f32; 8]; 3];
    for (log_ratios, advantages) in log_ratios.chunks_mut(8).zip(advantages.chunks(8)) {
        for (lane, (slot, &advantage)) in log_ratios.iter_mut().zip(advantages).enumerate() {
            let ratio = exp(*slot);
            let plain = ratio * advantage;
            let clipped = ratio.clamp(1.0 - clip, 1.0 + clip) * advantage;
            sums[0][lane] -= if clipped < plain { clipped } else { plain };
            sums[1][lane] += ratio - 1.0 - *slot;
            sums[2][lane] += f32::from((ratio - 1.0).abs() > clip);
            *slot = if clipped < plain { 0.0 } else { -plain * share };
        }
    }
    let [loss, approx_kl, clip_fraction] = sums.map(|lanes| lanes.iter().sum::<f32>() * share);
    Surrogate { loss, approx_kl, clip_fraction }
}

/// One row's squared error, and its slope at `value`.
#[inline]
pub fn value_loss(value: f32, old_value: f32, target: f32, clip: Option<f32>) -> (f32, f32) {
    match clip {
        Some(clip) if (value - old_value).abs() > clip => {
            ((old_value + clip.copysign(value - old_value) - target).powi(2), 0.0)
        }
        _ => ((value - target).powi(2), 2.0 * (value - target)),
    }
}

/// Subtracts the mean and divides by the sample deviation; a single value stays as it is.
pub fn standardize(values: &mut [f32]) {
    if values.len() > 1 {
        let count = values.len() as f32;
        let mean = values.iter().sum::<f32>() / count;
        let variance = values.iter().map(|x| (x - mean).powi(2)).sum::<f32>() / (count - 1.0);
        let scale = (variance.sqrt() + 1e-8).recip();
        values.iter_mut().for_each(|x| *x = (*x - mean) * scale);
    }
}

/// What one minibatch measured, before its step.
#[derive(Clone, Copy, Debug, Default)]
pub struct Report {
    pub surrogate: Surrogate,
    pub entropy: f32,
    pub value_loss: f32,
    pub loss: f32,
    pub gradient_norm: f64,
    /// The policy has moved past `target_kl`, so there was no step and should be no more.
    pub stopped: bool,
}

pub struct Update {
    pub actor: Actor,
    pub critic: Critic,
    /// Each network takes its step as it starts the next minibatch, to save the threads a meeting.
    pending: Option<AdamStep>,
    inputs: [Vec<f32>; 2],
}

impl Update {
    pub fn new(
        layout: &Layout,
        actor: Box<dyn Network>,
        log_std: Vec<f32>,
        critic: Box<dyn Network>,
    ) -> Self {
        let actor = Actor {
            network: actor,
            log_std: Parameters::new(log_std),
            distribution: Categorical::new(&layout.branches),
            layout: layout.clone(),
            scratch: Scratch::default(),
        };
        let critic = Critic { network: critic, values: Vec::new() };
        Self { actor, critic, pending: None, inputs: Default::default() }
    }

    /// Learns from these rows. The step takes effect in the next call, or in [`Update::finish`].
    pub fn minibatch(&mut self, samples: Samples, rows: &[u32], with: &Settings) -> Result<Report> {
        let Self { actor, critic, inputs: [inputs, critic_inputs], .. } = self;
        let (step, width) = (self.pending.take(), actor.layout.inputs);
        let gather = |inputs: &mut _| gather(&samples.rollout.observations, rows, width, inputs);
        let mut run_actor = |inputs: &mut Vec<f32>| {
            gather(inputs);
            step.into_iter().for_each(|step| actor.step(step));
            actor.differentiate(inputs, samples, rows, with)
        };
        let mut run_critic = |inputs: &[f32]| {
            step.into_iter().for_each(|step| critic.network.step(step));
            critic.differentiate(inputs, samples, rows, with)
        };
        let ((surrogate, entropy, actor_norm), (value_loss, critic_norm)) =
            if rayon::current_num_threads() > 1 {
                // Each core gathers for itself, which is quicker than reading the other's cache.
                let gather_and_run_critic = || {
                    gather(critic_inputs);
                    run_critic(critic_inputs)
                };
                side_by_side(|| run_actor(inputs), gather_and_run_critic)
            } else {
                (run_actor(inputs), run_critic(inputs))
            };

        require_finite([
            ("the value loss", value_loss.into()),
            ("the policy loss", surrogate.loss.into()),
            ("the entropy", entropy.into()),
            ("the critic's gradient", critic_norm),
            ("the actor's gradient", actor_norm),
        ])?;
        let loss = surrogate.loss - with.ent_coef * entropy + with.vf_coef * value_loss;
        let gradient_norm = (actor_norm + critic_norm).sqrt();
        let stopped = with.target_kl.is_some_and(|target| surrogate.approx_kl > 1.5 * target);
        if !stopped {
            self.pending = Some(with.adam.scaled(clip_factor(gradient_norm, with.max_grad_norm)));
        }
        Ok(Report { surrogate, entropy, value_loss, loss, gradient_norm, stopped })
    }

    /// Takes the last minibatch's step.
    pub fn finish(&mut self) {
        if let Some(step) = self.pending.take() {
            self.actor.step(step);
            self.critic.network.step(step);
        }
    }
}

// Aligned so that the two threads write to different cache lines.
#[repr(align(128))]
pub struct Actor {
    pub network: Box<dyn Network>,
    /// Empty unless actions are continuous.
    pub log_std: Parameters,
    layout: Layout,
    distribution: Categorical,
    scratch: Scratch,
}

#[derive(Default)]
struct Scratch {
    masks: Vec<bool>,
    actions: Vec<f32>,
    advantages: Vec<f32>,
    outputs: Vec<f32>,
    /// Each row's log-probability, then its log-ratio, then the loss's gradient there.
    per_row: Vec<f32>,
    gradients: Vec<f32>,
}

impl Actor {
    /// Gives the surrogate loss, the mean entropy, and the gradient's squared norm.
    fn differentiate(
        &mut self,
        inputs: &[f32],
        samples: Samples,
        rows: &[u32],
        with: &Settings,
    ) -> (Surrogate, f32, f64) {
        let Self { network, log_std, layout, distribution, scratch } = self;
        let Scratch { masks, actions, advantages, outputs, per_row, gradients } = scratch;
        gather(&samples.rollout.masks, rows, layout.mask_len, masks);
        gather(&samples.rollout.actions, rows, layout.action_len, actions);
        gather(samples.advantages, rows, 1, advantages);
        if with.normalize_advantage {
            standardize(advantages);
        }
        per_row.resize(rows.len(), 0.0);
        outputs.resize(rows.len() * layout.outputs, 0.0);
        gradients.resize(outputs.len(), 0.0);

        network.forward(inputs, outputs);
        let continuous = layout.branches.is_empty();
        let entropy = if continuous {
            gaussian::log_prob(outputs, &log_std.values, actions, per_row);
            gaussian::entropy(&log_std.values)
        } else {
            distribution.set(outputs, masks);
            distribution.log_prob(actions, per_row);
            distribution.mean_entropy()
        };
        for (log_prob, &row) in per_row.iter_mut().zip(rows) {
            *log_prob -= samples.rollout.log_probs[row as usize];
        }
        let surrogate = surrogate_loss(per_row, advantages, with.clip_range);
        if continuous {
            let into = (&mut gradients[..], &mut log_std.gradients[..]);
            gaussian::backward((outputs, &log_std.values), actions, per_row, -with.ent_coef, into);
        } else {
            distribution.backward(actions, per_row, -with.ent_coef, gradients);
        }
        network.backward(gradients);
        (surrogate, entropy, network.gradient_norm_squared() + log_std.gradient_norm_squared())
    }

    fn step(&mut self, step: AdamStep) {
        self.network.step(step);
        self.log_std.step(step);
    }
}

#[repr(align(128))]
pub struct Critic {
    pub network: Box<dyn Network>,
    /// Each row's value, then the loss's gradient there.
    values: Vec<f32>,
}

impl Critic {
    /// Gives the value loss, and the gradient's squared norm.
    fn differentiate(
        &mut self,
        inputs: &[f32],
        samples: Samples,
        rows: &[u32],
        with: &Settings,
    ) -> (f32, f64) {
        self.values.resize(rows.len(), 0.0);
        self.network.forward(inputs, &mut self.values);
        let (share, mut sum) = ((rows.len() as f32).recip(), 0.0);
        for (value, &row) in self.values.iter_mut().zip(rows) {
            let (old_value, target) = (samples.values[row as usize], samples.returns[row as usize]);
            let (loss, slope) = value_loss(*value, old_value, target, with.clip_range_vf);
            sum += loss;
            *value = with.vf_coef * share * slope;
        }
        self.network.backward(&self.values);
        (sum * share, self.network.gradient_norm_squared())
    }
}
