//! An actor and a critic that learn from the same minibatches, on two threads if there are two.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rlgrid_core::Result;
use rlgrid_network::{AdamStep, Network};

use crate::table::{gather, sized};
use crate::{Actor, RolloutBuffer, State};

/// Past this, waking a thread costs little beside the job.
const LONGEST_WAIT: Duration = Duration::from_micros(300);

/// An actor and a state-value critic that share no weights, and take their steps together.
///
/// They run side by side when the pool has a thread to spare, with the same result to the bit.
pub struct ActorCritic {
    actor: ActorSide,
    critic: CriticSide,
    /// Each takes its step as it starts the next minibatch, to save the threads a meeting.
    pending: Option<AdamStep>,
}

// Aligned so that the two threads write to different cache lines.
#[repr(align(128))]
struct ActorSide {
    actor: Actor,
    inputs: Vec<f32>,
    masks: Vec<bool>,
    continues: Vec<bool>,
    actions: Vec<f32>,
    advantages: Vec<f32>,
    /// Each row's log-probability, then its log-ratio, then the loss's gradient there.
    log_ratios: Vec<f32>,
}

#[repr(align(128))]
struct CriticSide {
    network: Box<dyn Network>,
    inputs: Vec<f32>,
    /// Each row's value, then the loss's gradient there.
    values: Vec<f32>,
}

/// What [`ActorCritic::backward`] measured.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Losses<P> {
    /// What the policy loss gave.
    pub policy: P,
    /// What the value loss gave.
    pub value: f32,
    /// The policy's mean entropy.
    pub entropy: f32,
    /// The norm of both gradients together.
    pub gradient_norm: f64,
}

impl ActorCritic {
    /// Joins an actor to a critic with one output.
    pub fn new(actor: Actor, critic: Box<dyn Network>) -> Self {
        let [inputs, actions, advantages, log_ratios] = Default::default();
        let [masks, continues] = Default::default();
        Self {
            actor: ActorSide { actor, inputs, masks, continues, actions, advantages, log_ratios },
            critic: CriticSide { network: critic, inputs: Vec::new(), values: Vec::new() },
            pending: None,
        }
    }

    /// The actor.
    pub fn actor(&mut self) -> &mut Actor {
        self.take_pending_step();
        &mut self.actor.actor
    }

    /// The critic.
    pub fn critic(&mut self) -> &mut dyn Network {
        self.take_pending_step();
        &mut *self.critic.network
    }

    /// Names the parameters of both.
    pub fn state(&mut self, state: &mut State) -> Result<()> {
        self.actor().state(state)?;
        state.network("critic", self.critic())
    }

    /// Differentiates policy loss - `ent_coef` · entropy + value loss on some `rows` of a rollout.
    ///
    /// `policy_loss` is given those rows' log(π/π_old) and their `advantages`, and `value_loss`
    /// their values. Each replaces its first argument by its gradient there. A recurrent actor is
    /// differentiated through the rows that follow each other in an episode.
    pub fn backward<P: Send>(
        &mut self,
        rollout: &RolloutBuffer,
        advantages: &[f32],
        rows: &[u32],
        ent_coef: f32,
        policy_loss: impl FnOnce(&mut [f32], &mut [f32]) -> P + Send,
        value_loss: impl FnOnce(&mut [f32]) -> f32 + Send,
    ) -> Losses<P> {
        let (step, width) = (self.pending.take(), self.actor.actor.layout.inputs);
        let ActorSide { actor, inputs, masks, continues, actions, advantages: own, log_ratios } =
            &mut self.actor;
        let CriticSide { network: critic, inputs: critic_inputs, values } = &mut self.critic;
        let run_actor = |inputs: &mut Vec<f32>| {
            gather(&rollout.observations, rows, width, inputs);
            step.into_iter().for_each(|step| actor.step(step));
            gather(&rollout.masks, rows, actor.layout.mask_len, masks);
            gather(&rollout.actions, rows, actor.layout.action_len, actions);
            gather(advantages, rows, 1, own);
            if actor.layout.memory > 0 {
                continues.clear();
                continues.push(false);
                continues.extend(rows.windows(2).map(|pair| rollout.continues(pair[0], pair[1])));
                actor.network.chain(continues);
            }
            let entropy = actor.forward(inputs, masks, actions, sized(log_ratios, rows.len()));
            for (log_prob, &row) in log_ratios.iter_mut().zip(rows) {
                *log_prob -= rollout.log_probs[row as usize];
            }
            let loss = policy_loss(log_ratios, own);
            (loss, entropy, actor.backward(actions, log_ratios, -ent_coef))
        };
        let run_critic = |inputs: &[f32]| {
            step.into_iter().for_each(|step| critic.step(step));
            critic.forward(inputs, sized(values, rows.len()));
            let loss = value_loss(values);
            critic.backward(values);
            (loss, critic.gradient_norm_squared())
        };
        let ((policy, entropy, actor_norm), (value, critic_norm)) =
            if rayon::current_num_threads() > 1 {
                // Each core gathers for itself, which is quicker than reading the other's cache.
                let gather_and_run_critic = || {
                    gather(&rollout.observations, rows, width, critic_inputs);
                    run_critic(critic_inputs)
                };
                side_by_side(|| run_actor(inputs), gather_and_run_critic)
            } else {
                (run_actor(inputs), run_critic(inputs))
            };
        Losses { policy, value, entropy, gradient_norm: (actor_norm + critic_norm).sqrt() }
    }

    /// Moves both by a step of Adam along the last gradient.
    pub fn step(&mut self, step: AdamStep) {
        self.take_pending_step();
        self.pending = Some(step);
    }

    fn take_pending_step(&mut self) {
        if let Some(step) = self.pending.take() {
            self.actor.actor.step(step);
            self.critic.network.step(step);
        }
    }
}

/// Like [`rayon::join`], but the job that ends first keeps its thread awake until the other ends.
/// Rayon would let it sleep, and waking it can take a good part of a minibatch's time.
fn side_by_side<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    let running = AtomicU8::new(0);
    rayon::join(|| run_and_wait(&running, first), || run_and_wait(&running, second))
}

/// It waits only for a job that has started, so with no thread to spare it does not wait at all.
fn run_and_wait<T>(running: &AtomicU8, job: impl FnOnce() -> T) -> T {
    running.fetch_add(1, Relaxed);
    let result = job();
    running.fetch_sub(1, Relaxed);
    let ended = Instant::now();
    while running.load(Relaxed) > 0 && ended.elapsed() < LONGEST_WAIT {
        std::hint::spin_loop();
    }
    result
}
