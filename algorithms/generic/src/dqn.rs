//! Deep Q-learning (Mnih et al., 2015), with Stable-Baselines3's defaults and the usual extensions.
//!
//! ```text
//! a′ = the best allowed choice at s′ on each branch d, by Q_target, or by Q if `double`
//! y  = r + Γ · mean_d Q_target,d(s′, a′_d)
//! L  = mean over rows of weight · mean_d huber(Q_d(s, a_d) - y)
//! ```
//!
//! With one branch that is plain DQN, and with several it is action branching (Tavakoli et al.,
//! 2018). A dueling network's outputs are V and then advantages: Q_d = V + A_d - mean A_d.

use rlgrid_core::*;
use rlgrid_network::{Init, Network};
use rlgrid_parts::table::{row, row_mut, sized};
use rlgrid_parts::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The settings of DQN.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct DqnConfig {
    /// Those of every algorithm.
    #[serde(flatten)]
    pub common: CommonConfig,
    /// Those of replay.
    #[serde(flatten)]
    pub replay: ReplayConfig,
    /// The steps, over all envs, between updates of the target network.
    #[schemars(range(min = 1, max = 1_000_000_000))]
    pub target_update_interval: u64,
    /// Whether the online network chooses the action that the target network values.
    pub double: bool,
    /// Whether the network gives a value and advantages in place of Q itself.
    pub dueling: bool,
    /// The largest norm of the gradient.
    #[schemars(range(min = 1e-37, max = 1e38))]
    pub max_grad_norm: f64,
    /// The chance of a random choice on each branch, at the start of a run with no `teacher`.
    #[schemars(range(min = 0, max = 1))]
    pub exploration_initial_eps: f64,
    /// That chance once it has finished falling, and throughout a run with a `teacher`.
    #[schemars(range(min = 0, max = 1))]
    pub exploration_final_eps: f64,
    /// The share of the run over which it falls.
    #[schemars(range(min = 0, max = 1))]
    pub exploration_fraction: f64,
    /// The steps over which it falls, in place of `exploration_fraction`.
    pub exploration_steps: Option<u64>,
}

impl Default for DqnConfig {
    fn default() -> Self {
        let (mut common, mut replay) = (CommonConfig::default(), ReplayConfig::default());
        (common.learning_rate, common.batch_size) = (Schedule::Constant(1e-4), 32);
        (replay.train_freq, replay.tau) = (4, 1.0);
        Self {
            common,
            replay,
            target_update_interval: 10_000,
            double: false,
            dueling: false,
            max_grad_norm: 10.0,
            exploration_initial_eps: 1.0,
            exploration_final_eps: 0.05,
            exploration_fraction: 0.1,
            exploration_steps: None,
        }
    }
}

impl DqnConfig {
    fn layout(&self, setup: &Setup) -> Result<ActionLayout> {
        let head = if self.dueling { Head::DuelingValues } else { Head::Values };
        ActionLayout::new(setup.task, self.common.multi_discrete, head)?.require_discrete("dqn")
    }

    fn exploration(&self, setup: &Setup) -> Result<EpsilonGreedy> {
        let (initial, last) = (self.exploration_initial_eps, self.exploration_final_eps);
        let (fraction, steps) = (self.exploration_fraction, self.exploration_steps);
        let initial = if self.common.teacher().is_some() { last } else { initial };
        require!(
            setup.total_steps.is_some() || steps.is_some() || fraction == 0.0 || initial == last,
            "`algo.exploration_fraction` is a share of the run, but this run has no end; set \
             `algo.exploration_steps`"
        );
        let share_of_run = fraction * setup.total_steps.unwrap_or(0) as f64;
        Ok(EpsilonGreedy::new(initial, last, steps.map_or(share_of_run, |steps| steps as f64)))
    }
}

#[typetag::serde(name = "dqn")]
impl AlgorithmConfig for DqnConfig {
    fn n_envs(&self) -> usize {
        self.common.n_envs
    }

    fn gamma(&self) -> f64 {
        self.common.gamma
    }

    fn fallback_preset(&self) -> serde_json::Value {
        CommonConfig::fallback_preset()
    }

    fn learns_within(&self, steps: u64) -> Result<()> {
        self.replay.learns_within(&self.common, steps)
    }

    fn build(&self, setup: &Setup) -> Result<Box<dyn Algorithm>> {
        let rule = Dqn::new(self, setup)?;
        off_policy(&self.common, &self.replay, setup, self.exploration(setup)?, rule)
    }

    fn policy(&self, setup: &Setup, weights: Archive) -> Result<Box<dyn Policy>> {
        NetworkPolicy::load(&self.common, setup, self.layout(setup)?, weights)
    }
}

/// Writes each row's `y`. The outputs in `choosing` pick the next action, and `valuing` value it.
fn targets(layout: &ActionLayout, batch: &Batch, choosing: &[f32], valuing: &[f32], y: &mut [f32]) {
    for (index, y) in y.iter_mut().enumerate() {
        *y = batch.target(index, || {
            let [choosing, valuing] =
                [choosing, valuing].map(|all| row(all, index, layout.outputs));
            let mask = row(&batch.next_masks, index, layout.mask_len);
            let value = |d| layout.q_value(d, valuing, layout.best_choice(d, choosing, mask));
            layout.branches.iter().map(value).sum::<f32>() / layout.branches.len() as f32
        });
    }
}

/// The Huber loss and the mean Q. It writes the loss's gradient at the outputs, and the mean size
/// of each row's TD errors.
fn loss(
    layout: &ActionLayout,
    batch: &Batch,
    outputs: &[f32],
    y: &[f32],
    gradients: &mut [f32],
    td_errors: &mut [f32],
) -> (f32, f32) {
    let per_branch = (layout.branches.len() as f32).recip();
    let (share, mut loss, mut q_sum) = (per_branch / y.len() as f32, 0.0, 0.0);
    gradients.fill(0.0);
    td_errors.fill(0.0);
    for (index, y) in y.iter().enumerate() {
        let (outputs, weight) = (row(outputs, index, layout.outputs), share * batch.weights[index]);
        let (value, scores) =
            row_mut(gradients, index, layout.outputs).split_at_mut(layout.skipped);
        for (branch, &choice) in
            layout.branches.iter().zip(row(&batch.actions, index, layout.action_len))
        {
            let choice = choice as u32 as usize;
            let q = layout.q_value(branch, outputs, choice);
            let (td_error, slope) = (q - y, (q - y).clamp(-1.0, 1.0));
            loss += weight * slope * (td_error - 0.5 * slope);
            q_sum += q;
            td_errors[index] += per_branch * td_error.abs();
            let scores = &mut scores[branch.clone()];
            if let [value] = value {
                *value += weight * slope;
                scores.fill(-weight * slope / branch.len() as f32);
            }
            scores[choice] += weight * slope;
        }
    }
    (loss, share * q_sum)
}

/// Public only so that tests can take single steps.
#[doc(hidden)]
pub struct Dqn {
    /// The Q-network. A teacher trains the softmax of its outputs.
    pub online: Actor,
    pub target: Box<dyn Network>,
    pub y: Vec<f32>,
    config: DqnConfig,
    scratch: [Vec<f32>; 2],
    means: Means<3>,
}

impl Dqn {
    pub fn new(config: &DqnConfig, setup: &Setup) -> Result<Self> {
        let layout = config.layout(setup)?;
        settings::check("algo", config)?;
        config.replay.check(&config.common, setup)?;
        let softmax = Box::new(Categorical::new(&layout));
        let online = Actor::new(&config.common, setup, layout, Init::Uniform, softmax)?;
        let (target, (y, scratch, means)) =
            (online.network.duplicate(setup.backend)?, Default::default());
        Ok(Self { online, target, y, config: config.clone(), scratch, means })
    }
}

impl OffPolicyUpdate for Dqn {
    fn stepped(&mut self, vector_steps: u64) {
        let period = self.config.target_update_interval / self.config.common.n_envs as u64;
        if vector_steps.is_multiple_of(period.max(1)) {
            self.target.blend_from(&*self.online.network, self.config.replay.tau as f32);
        }
    }

    fn update(
        &mut self,
        batch: &Batch,
        context: UpdateContext,
        td_errors: &mut [f32],
    ) -> Result<()> {
        let Self { online: Actor { network: online, layout, .. }, config, .. } = self;
        let (rows, y) = (td_errors.len(), sized(&mut self.y, td_errors.len()));
        let [first, second] =
            self.scratch.each_mut().map(|table| sized(table, rows * layout.outputs));

        self.target.infer(&batch.next_observations, first);
        if config.double {
            online.infer(&batch.next_observations, second);
        }
        targets(layout, batch, if config.double { second } else { first }, first, y);

        let (outputs, gradients) = (first, second);
        online.forward(&batch.observations, outputs);
        let (loss, q_mean) = loss(layout, batch, outputs, y, gradients, td_errors);
        online.backward(gradients);
        let norm = online.gradient_norm_squared().sqrt();
        require_finite([("DQN's loss", loss.into()), ("DQN's gradient", norm)])?;
        let adam = config.common.adam(context.budget);
        online.step(adam.scaled(clip_factor(norm, config.max_grad_norm)));
        self.means.add([loss, q_mean, norm as f32]);
        Ok(())
    }
}

impl Model for Dqn {
    fn actor(&mut self) -> &mut Actor {
        &mut self.online
    }

    fn state(&mut self, state: &mut State) -> Result<()> {
        self.online.state(state)?;
        state.target("target", &mut *self.target, &*self.online.network)
    }

    fn log(&mut self, budget: Budget, log: &mut Scalars) {
        log.set("train/learning_rate", self.config.common.learning_rate.at(budget));
        self.means.log(["train/loss", "train/value_mean", "train/grad_norm"], log);
    }
}
