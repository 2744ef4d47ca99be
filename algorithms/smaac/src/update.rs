//! The update rule: soft actor-critic over goals.
//!
//! ```text
//! y   = R + Γ · (min Q̄(s′, g′) − α · log π(g′|s′))     Γ = 0 after a blackout
//! L_Q = mean (Q₁ − y)² + mean (Q₂ − y)²                critics and encoder
//! L_π = mean (α · log π(g|s) − min Q(s, g))            actor and encoder
//! L_α = log α · mean (−log π(g|s) − H)
//! ```
//!
//! With `search_layouts`, the loss of [`Search`] takes the place of −min Q in L_π.

use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor, s};
use rand_distr::StandardNormal;
use rlgrid_burn::{AdamStep, Learner};
use rlgrid_core::random::{RngExt, Stream};
use rlgrid_core::{Archive, Error, Result, Scalars};

use crate::config::{Rule, SmaacConfig};
use crate::graph::{Graphs, floats, tensor};
use crate::networks::{Actor, Critics, Encoder, action_len};
use crate::replay::Batch;
use crate::search::Search;
use crate::wiring::Wiring;

const ADAM_EPSILON: f32 = 1e-8;

#[derive(Module, Debug)]
struct Temperature {
    log_alpha: Param<Tensor<1>>,
}

/// The encoder and the actor, outside the autodiff graph.
#[derive(Module, Debug)]
pub(crate) struct Chooser {
    encoder: Encoder,
    actor: Actor,
}

impl Chooser {
    pub fn new(config: &SmaacConfig, wiring: &Wiring, device: &Device) -> Self {
        Self {
            encoder: Encoder::new(config, wiring, device),
            actor: Actor::new(config, wiring, device),
        }
    }

    /// A row of actions for each observation, given a row of `noise` for each.
    pub fn choose(
        &self,
        wiring: &Wiring,
        observations: &[f32],
        noise: Vec<f32>,
        device: &Device,
    ) -> Result<Vec<f32>> {
        let graphs = Graphs::new(wiring, observations, device);
        let rows = graphs.topology.dims()[0];
        let shape = [rows, noise.len() / rows];
        let actions = floats(
            self.actor
                .draw(self.encoder.forward(&graphs), &graphs, tensor(noise, shape, device))
                .actions,
        );
        actions.iter().try_for_each(|&value| finite("a goal", f64::from(value)).map(drop))?;
        Ok(actions)
    }
}

/// The encoder and the critics that targets are read from.
#[derive(Module, Debug)]
struct Targets {
    encoder: Encoder,
    critics: Critics,
}

pub(crate) struct Model {
    /// With autodiff.
    device: Device,
    encoder: Learner<Encoder>,
    actor: Learner<Actor>,
    critics: Learner<Critics>,
    temperature: Learner<Temperature>,
    targets: Targets,
    updates: u64,
}

impl Model {
    pub fn new(
        config: &SmaacConfig,
        wiring: &Wiring,
        device: Device,
        stream: &mut Stream,
    ) -> Result<Self> {
        let Chooser { encoder, actor } =
            rlgrid_burn::seeded(&device, stream, |d| Ok(Chooser::new(config, wiring, d)))?;
        let critics = rlgrid_burn::seeded(&device, stream, |device| {
            Ok(Critics::new(config, wiring, device))
        })?;
        let log_alpha = Param::from_tensor(tensor(vec![config.log_ent_coef], [1], &device));
        Ok(Self {
            targets: Targets { encoder: encoder.valid(), critics: critics.valid() },
            encoder: Learner::new(encoder),
            actor: Learner::new(actor),
            critics: Learner::new(critics),
            temperature: Learner::new(Temperature { log_alpha }),
            updates: 0,
            device,
        })
    }

    /// An untrained model on the same device.
    pub fn redrawn(
        &self,
        config: &SmaacConfig,
        wiring: &Wiring,
        stream: &mut Stream,
    ) -> Result<Self> {
        Ok(Self {
            updates: self.updates,
            ..Self::new(config, wiring, self.device.clone(), stream)?
        })
    }

    pub fn chooser(&self) -> Chooser {
        Chooser { encoder: self.encoder.module().valid(), actor: self.actor.module().valid() }
    }

    pub fn update(
        &mut self,
        config: &SmaacConfig,
        wiring: &Wiring,
        batch: Batch,
        learning_rate: f32,
        stream: &mut Stream,
        log: &mut Scalars,
    ) -> Result<()> {
        let shape = [batch.rewards.len(), action_len(config, wiring)];
        let noise = |device: &Device, stream: &mut Stream| {
            tensor(normal(shape[0] * shape[1], stream), shape, device)
        };
        let step = AdamStep::new(learning_rate, ADAM_EPSILON);
        let alpha = self.temperature.module().log_alpha.val().into_scalar::<f32>().exp();

        let next_noise = noise(&self.device.clone().without_autodiff(), stream);
        let targets = self.targets(config, wiring, &batch, alpha, next_noise);
        let graphs = Graphs::new(wiring, &batch.observations, &self.device);
        let embedded = self.encoder.module().forward(&graphs);
        let values = self.critics.module().forward(
            &embedded,
            &graphs,
            &as_valued(config, wiring, tensor(batch.actions, shape, &self.device)),
        );
        let targets = tensor(targets, [shape[0], 1], &self.device);
        let [first, second] = values.map(|values| (values - targets.clone()).square().mean());
        let loss = first + second;
        log.set("train/critic_loss", finite("the critics' loss", loss.clone().into_scalar())?);
        let gradients = loss.backward();
        self.critics.set_gradients(&gradients);
        self.encoder.set_gradients(&gradients);
        self.critics.step(step);
        self.encoder.step(step);

        self.updates += 1;
        log.set("train/n_updates", self.updates as f64);
        if !self.updates.is_multiple_of(config.policy_delay) {
            return Ok(());
        }

        let embedded = match config.actor_trains_encoder {
            true => self.encoder.module().forward(&graphs),
            false => embedded.detach(),
        };
        let drawn =
            self.actor.module().draw(embedded.clone(), &graphs, noise(&self.device, stream));
        let entropy = -drawn.log_density.clone().mean().into_scalar::<f32>();
        let (critics, mut loss) = (self.critics.module(), drawn.log_density.clone().mean() * alpha);
        // The search leaves the priorities of `opti` to the gradient.
        if config.search_layouts == 0 || config.rule == Rule::Opti {
            let actions = as_valued(config, wiring, drawn.actions.clone());
            let [first, second] = critics.forward(&embedded, &graphs, &actions);
            loss = loss - first.min_pair(second).mean();
        }
        if config.search_layouts > 0 {
            let value = |candidates| critics.compare(&embedded.detach(), &graphs, &candidates);
            let search = Search::new(&wiring.grid, config.search_layouts, stream);
            loss = loss + search.loss(config, &drawn, value);
        }
        log.set("train/actor_loss", finite("the actor's loss", loss.clone().into_scalar())?);
        let gradients = loss.backward();
        self.actor.set_gradients(&gradients);
        self.encoder.set_gradients(&gradients);
        self.actor.step(step);
        if config.actor_trains_encoder {
            self.encoder.step(step);
        }

        let surplus = entropy - config.target_entropy_scale * shape[1] as f32;
        let loss = self.temperature.module().log_alpha.val() * surplus;
        self.temperature.set_gradients(&loss.backward());
        self.temperature.step(step);
        log.set("train/entropy", f64::from(entropy));
        log.set("train/ent_coef", f64::from(alpha));

        let online = Targets {
            encoder: self.encoder.module().valid(),
            critics: self.critics.module().valid(),
        };
        self.targets = rlgrid_burn::blended(self.targets.clone(), &online, config.tau);
        Ok(())
    }

    /// The next goal comes from the online networks, and its value from the targets.
    fn targets(
        &self,
        config: &SmaacConfig,
        wiring: &Wiring,
        batch: &Batch,
        alpha: f32,
        noise: Tensor<2>,
    ) -> Vec<f32> {
        let graphs = Graphs::new(wiring, &batch.next_observations, &noise.device());
        let Chooser { encoder, actor } = self.chooser();
        let drawn = actor.draw(encoder.forward(&graphs), &graphs, noise);
        let (embedded, goals) =
            (self.targets.encoder.forward(&graphs), as_valued(config, wiring, drawn.actions));
        let [first, second] = self.targets.critics.forward(&embedded, &graphs, &goals);
        let values = floats(first.min_pair(second) - drawn.log_density * alpha);
        (0..values.len())
            .map(|row| batch.rewards[row] + batch.discounts[row] * values[row])
            .collect()
    }

    pub fn set_chooser(&mut self, weights: &Archive) -> Result<()> {
        let Chooser { encoder, actor } = rlgrid_burn::with_weights(self.chooser(), weights)?;
        self.encoder.set_weights(&rlgrid_burn::weights(&encoder))?;
        self.targets.encoder = encoder;
        self.actor.set_weights(&rlgrid_burn::weights(&actor))
    }

    pub fn save(&self) -> Result<Archive> {
        let mut state = Archive::new();
        state.nest("encoder", self.encoder.save()?);
        state.nest("actor", self.actor.save()?);
        state.nest("critics", self.critics.save()?);
        state.nest("temperature", self.temperature.save()?);
        state.nest("targets", rlgrid_burn::weights(&self.targets));
        state.put("updates", &self.updates)?;
        Ok(state)
    }

    pub fn restore(&mut self, mut state: Archive) -> Result<()> {
        self.encoder.restore(state.take("encoder"))?;
        self.actor.restore(state.take("actor"))?;
        self.critics.restore(state.take("critics"))?;
        self.temperature.restore(state.take("temperature"))?;
        self.targets = rlgrid_burn::with_weights(self.targets.clone(), &state.take("targets"))?;
        self.updates = state.get("updates")?;
        Ok(())
    }
}

/// The search asks only about whole layouts, so under it the critics learn from those alone.
fn as_valued(config: &SmaacConfig, wiring: &Wiring, actions: Tensor<2>) -> Tensor<2> {
    if config.search_layouts == 0 {
        return actions;
    }
    let goal = s![.., 0..wiring.grid.goal_len()];
    let is_moved = actions.clone().slice(goal).greater_elem(config.threshold);
    actions.slice_assign(goal, is_moved.float() * 2.0 - 1.0)
}

/// Noise comes from the run's own stream, since Burn's generator cannot be saved.
pub(crate) fn normal(count: usize, stream: &mut Stream) -> Vec<f32> {
    (0..count).map(|_| stream.sample(StandardNormal)).collect()
}

fn finite(what: &str, value: f64) -> Result<f64> {
    if value.is_finite() { Ok(value) } else { Err(Error::non_finite(format!("{what} is {value}"))) }
}
