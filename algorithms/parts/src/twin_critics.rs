//! Two Q-networks with their targets, as SAC and TD3 keep.

use rlgrid_core::{Result, Setup};
use rlgrid_network::{AdamStep, Init, Network};

use crate::table::{row, sized};
use crate::{ActionLayout, Batch, CommonConfig, State, require_finite};

const ONLINE: [&str; 2] = ["critic_1", "critic_2"];
const TARGETS: [&str; 2] = ["target_1", "target_2"];

/// Two critics, each with a target network that follows it.
///
/// For discrete actions a critic gives the Q-value of every choice. For continuous ones it takes an
/// observation followed by an action, and gives one value; the methods that take actions are for
/// those.
pub struct TwinCritics {
    /// The critics that are trained.
    pub online: [Box<dyn Network>; 2],
    /// Their slow copies.
    pub targets: [Box<dyn Network>; 2],
    observation_len: usize,
    action_len: usize,
    inputs: Vec<f32>,
    input_gradients: Vec<f32>,
    q: [Vec<f32>; 2],
}

impl TwinCritics {
    /// Critics with fresh weights.
    pub fn new(config: &CommonConfig, setup: &Setup, layout: &ActionLayout) -> Result<Self> {
        let (inputs, outputs) = match layout.branches.last() {
            Some(last) => (layout.inputs, last.end),
            None => (layout.inputs + layout.action_len, 1),
        };
        let critic = |name| config.network(setup, name, inputs, outputs, Init::Uniform);
        let online = [critic(ONLINE[0])?, critic(ONLINE[1])?];
        Ok(Self {
            targets: [online[0].duplicate(setup.backend)?, online[1].duplicate(setup.backend)?],
            online,
            observation_len: layout.inputs,
            action_len: layout.action_len,
            inputs: Vec::new(),
            input_gradients: Vec::new(),
            q: Default::default(),
        })
    }

    /// Moves the targets `tau` of the way to the critics.
    pub fn update_targets(&mut self, tau: f32) {
        for (target, online) in self.targets.iter_mut().zip(&self.online) {
            target.blend_from(&**online, tau);
        }
    }

    /// Names the four networks.
    pub fn state(&mut self, state: &mut State) -> Result<()> {
        (0..2).try_for_each(|twin| {
            state.network(ONLINE[twin], &mut *self.online[twin])?;
            state.target(TARGETS[twin], &mut *self.targets[twin], &*self.online[twin])
        })
    }

    /// Puts each action after its observation, and gives the number of rows.
    fn join(&mut self, observations: &[f32], actions: &[f32]) -> usize {
        let rows = actions.len() / self.action_len;
        self.inputs.clear();
        for index in 0..rows {
            self.inputs.extend_from_slice(row(observations, index, self.observation_len));
            self.inputs.extend_from_slice(row(actions, index, self.action_len));
        }
        self.q.iter_mut().for_each(|q| q.resize(rows, 0.0));
        rows
    }

    /// Each row's min(Q1, Q2), by the targets.
    pub fn target_values(&mut self, observations: &[f32], actions: &[f32]) -> &[f32] {
        self.join(observations, actions);
        for (target, q) in self.targets.iter_mut().zip(&mut self.q) {
            target.infer(&self.inputs, q);
        }
        let [q1, q2] = &mut self.q;
        q1.iter_mut().zip(q2).for_each(|(q1, q2)| *q1 = crate::math::min(*q1, *q2));
        q1
    }

    /// Steps both critics down `scale` · Σ over critics of mean weight · (Q(s, a) - y)². It writes
    /// each row's mean |Q - y|, and gives the loss, the mean Q and the gradient's norm.
    pub fn fit(
        &mut self,
        batch: &Batch,
        y: &[f32],
        scale: f32,
        adam: AdamStep,
        td_errors: &mut [f32],
    ) -> Result<[f32; 3]> {
        let share = (self.join(&batch.observations, &batch.actions) as f32).recip();
        let (mut loss, mut q_mean, mut norm_squared) = (0.0, 0.0, 0.0);
        td_errors.fill(0.0);
        for (critic, q) in self.online.iter_mut().zip(&mut self.q) {
            critic.forward(&self.inputs, q);
            for (index, q) in q.iter_mut().enumerate() {
                let (td_error, weight) = (*q - y[index], scale * share * batch.weights[index]);
                loss += weight * td_error * td_error;
                q_mean += 0.5 * share * *q;
                td_errors[index] += 0.5 * td_error.abs();
                *q = 2.0 * weight * td_error;
            }
            critic.backward(q);
            norm_squared += critic.gradient_norm_squared();
        }
        require_finite([
            ("the critic loss", loss.into()),
            ("the critics' gradient", norm_squared),
        ])?;
        self.online.iter_mut().for_each(|critic| critic.step(adam));
        Ok([loss, q_mean, norm_squared.sqrt() as f32])
    }

    /// Gives -mean Q(s, a), where Q is the least of the first `count` critics (1 or 2), and writes
    /// its gradient at the actions.
    pub fn action_loss(
        &mut self,
        count: usize,
        observations: &[f32],
        actions: &[f32],
        gradients: &mut [f32],
    ) -> Result<f32> {
        let rows = self.join(observations, actions);
        for (critic, q) in self.online.iter_mut().zip(&mut self.q).take(count) {
            critic.forward(&self.inputs, q);
        }
        let ([q1, q2], share, mut loss) = (&mut self.q, (rows as f32).recip(), 0.0);
        for (q1, q2) in q1.iter_mut().zip(q2) {
            let is_second = count > 1 && *q2 < *q1;
            loss -= share * if is_second { *q2 } else { *q1 };
            (*q1, *q2) = if is_second { (0.0, -share) } else { (-share, 0.0) };
        }
        gradients.fill(0.0);
        let at_inputs = sized(&mut self.input_gradients, self.inputs.len());
        for (critic, at_q) in self.online.iter_mut().zip(&self.q).take(count) {
            critic.input_gradients(at_q, at_inputs)?;
            let rows = at_inputs.chunks_exact(self.observation_len + self.action_len);
            let at_actions = rows.flat_map(|row| &row[self.observation_len..]);
            gradients.iter_mut().zip(at_actions).for_each(|(sum, part)| *sum += part);
        }
        Ok(loss)
    }
}
