//! REINFORCE (Williams, 1992) over fixed-length rollouts: `L = -mean (G - mean G) · log π(a|s)`.

use rlgrid::autodiff::{self, AdamStep, Learner, burn};
use rlgrid::random::{self, RngExt, Stream};
use rlgrid::schemars::JsonSchema;
use rlgrid::serde::{Deserialize, Serialize};
use rlgrid::{
    Algorithm, AlgorithmConfig, Archive, Budget, Entry, Error, Percept, Policy, Result, Scalars,
    Setup, Space, Status, VecEnv, require,
};
// The macros below need these names in scope.
use rlgrid::{schemars, typetag};

use burn::module::Module;
use burn::nn::{Linear, LinearConfig};
use burn::tensor::activation::{log_softmax, relu};
use burn::tensor::{Device, Tensor, TensorData};

rlgrid::register!(|registry| registry.add(Entry::algorithm::<Config>("Plain policy gradient")));

/// The doc comments here are what `describe reinforce` prints.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(crate = "rlgrid::serde", deny_unknown_fields)]
struct Config {
    /// How many envs step together.
    n_envs: usize,
    /// The steps of each env in one rollout. Returns stop at its end, so keep it long.
    n_steps: usize,
    /// The discount per tick.
    gamma: f64,
    /// Adam's step size.
    learning_rate: f32,
}

impl Default for Config {
    fn default() -> Self {
        Self { n_envs: 8, n_steps: 128, gamma: 0.98, learning_rate: 0.01 }
    }
}

#[typetag::serde(name = "reinforce")]
impl AlgorithmConfig for Config {
    fn n_envs(&self) -> usize {
        self.n_envs
    }

    fn gamma(&self) -> f64 {
        self.gamma
    }

    fn backend(&self, requested: &str) -> Result<String> {
        autodiff::backend(requested)
    }

    fn build(&self, setup: &Setup) -> Result<Box<dyn Algorithm>> {
        require!((1..=1024).contains(&self.n_envs), "`algo.n_envs` must be from 1 to 1024");
        require!((1..=4096).contains(&self.n_steps), "`algo.n_steps` must be from 1 to 4096");
        require!((0.0..=1.0).contains(&self.gamma), "`algo.gamma` must be from 0 to 1");
        require!(self.learning_rate > 0.0, "`algo.learning_rate` must be positive");
        let (actor, stream) =
            (Learner::new(Actor::new(setup)?), random::stream(setup.seed, "actions", 0));
        Ok(Box::new(Reinforce { config: self.clone(), actor, stream }))
    }

    fn policy(&self, setup: &Setup, weights: Archive) -> Result<Box<dyn Policy>> {
        Ok(Box::new(autodiff::with_weights(Actor::new(setup)?, &weights)?.valid()))
    }
}

#[derive(Module, Debug)]
struct Actor {
    hidden: Linear,
    head: Linear,
}

impl Actor {
    fn new(setup: &Setup) -> Result<Self> {
        let env = &setup.task.env;
        let (&Space::Discrete(actions), false) = (&env.actions, env.masked) else {
            return Err(Error::input("`reinforce` needs one discrete action with no mask"));
        };
        let stream = &mut random::stream(setup.seed, "weights", 0);
        autodiff::seeded(&autodiff::device(setup.backend)?, stream, |device| {
            let hidden = LinearConfig::new(setup.task.observations.width(), 32).init(device);
            Ok(Self { hidden, head: LinearConfig::new(32, actions).init(device) })
        })
    }

    fn device(&self) -> Device {
        self.head.weight.device()
    }

    /// One row for each observation.
    fn log_probabilities(&self, observations: &[f32]) -> Tensor<2> {
        let [width, _] = self.hidden.weight.dims();
        let rows = TensorData::new(observations.to_vec(), [observations.len() / width, width]);
        let features = relu(self.hidden.forward(Tensor::from_data(rows, &self.device())));
        log_softmax(self.head.forward(features), 1)
    }
}

impl Policy for Actor {
    fn act(&mut self, percept: Percept, action: &mut [f64]) -> Result<()> {
        action[0] = self.log_probabilities(percept.observation).argmax(1).into_scalar();
        Ok(())
    }
}

struct Reinforce {
    config: Config,
    actor: Learner<Actor>,
    stream: Stream,
}

impl Algorithm for Reinforce {
    fn iterate(&mut self, envs: &mut VecEnv, _: Budget, log: &mut Scalars) -> Result<()> {
        let (n_envs, choices) = (envs.n_envs(), envs.spec().env.actions.mask_len());
        let (mut observations, mut actions, mut outcomes) = (Vec::new(), Vec::new(), Vec::new());
        // `valid` drops autodiff, so acting records no graph.
        let acting = self.actor.module().valid();
        for _ in 0..self.config.n_steps {
            observations.extend_from_slice(envs.observations());
            let odds = acting.log_probabilities(envs.observations()).exp().into_data();
            let odds: Vec<f32> = odds.iter().collect();
            actions.extend(odds.chunks(choices).map(|row| draw(row, &mut self.stream) as f64));
            envs.step(&actions[actions.len() - n_envs..])?;
            outcomes.extend_from_slice(envs.outcomes());
        }

        let mut returns = vec![0.0; outcomes.len() + n_envs];
        for (row, outcome) in outcomes.iter().enumerate().rev() {
            let later = if outcome.status == Status::Running { returns[row + n_envs] } else { 0.0 };
            returns[row] = outcome.discounted_reward + outcome.discount * later;
        }
        // A failed step is no transition, so it gets no weight.
        let rows = || (0..outcomes.len()).filter(|&row| outcomes[row].status != Status::Failed);
        let count = rows().count() as f64;
        let mean = rows().map(|row| returns[row]).sum::<f64>() / count;
        let mut weights = vec![0.0; outcomes.len() * choices];
        for row in rows() {
            weights[row * choices + actions[row] as usize] = ((returns[row] - mean) / count) as f32;
        }

        let actor = self.actor.module();
        let weights = TensorData::new(weights, [outcomes.len(), choices]);
        let weights = Tensor::from_data(weights, &actor.device());
        let loss = -(actor.log_probabilities(&observations) * weights).sum();
        let value: f64 = loss.clone().into_scalar();
        if !value.is_finite() {
            return Err(Error::non_finite(format!("the loss is {value} at step {}", envs.steps())));
        }
        log.set("train/loss", value);
        self.actor.set_gradients(&loss.backward());
        self.actor.step(AdamStep::new(self.config.learning_rate, 1e-8));
        Ok(())
    }

    fn weights(&self) -> Result<Archive> {
        Ok(autodiff::weights(self.actor.module()))
    }

    fn init_from(&mut self, weights: Archive) -> Result<()> {
        self.actor.set_weights(&weights)
    }

    fn save(&self) -> Result<Archive> {
        let mut state = Archive::new();
        state.nest("actor", self.actor.save()?);
        state.put("stream", &self.stream)?;
        Ok(state)
    }

    fn restore(&mut self, mut state: Archive) -> Result<()> {
        self.stream = state.get("stream")?;
        self.actor.restore(state.take("actor"))
    }
}

/// Samples from the run's own stream, since Burn's generator cannot be saved.
fn draw(probabilities: &[f32], stream: &mut Stream) -> usize {
    let mut rest: f32 = stream.random();
    let reached = probabilities.iter().position(|probability| {
        rest -= probability;
        rest < 0.0
    });
    reached.unwrap_or(probabilities.len() - 1)
}
