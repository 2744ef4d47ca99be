//! The shared encoder, the actor and the twin critics.

use burn::module::Module;
use burn::nn::{Linear, LinearConfig};
use burn::tensor::activation::leaky_relu;
use burn::tensor::{Device, Tensor};

use crate::config::{Rule, SmaacConfig};
use crate::graph::Graphs;
use crate::transformer::Block;
use crate::wiring::Wiring;

const LEAK: f64 = 0.01;
const LOG_STD_RANGE: (f32, f32) = (-10.0, 1.0);

/// The length of the actor's output: the goal, then under `opti` a priority per substation.
pub(crate) fn action_len(config: &SmaacConfig, wiring: &Wiring) -> usize {
    wiring.grid.goal_len()
        + if config.rule == Rule::Opti { wiring.grid.controlled.len() } else { 0 }
}

#[derive(Module, Debug)]
pub(crate) struct Encoder {
    input: Linear,
    blocks: Vec<Block>,
}

impl Encoder {
    pub fn new(config: &SmaacConfig, wiring: &Wiring, device: &Device) -> Self {
        let input = LinearConfig::new(wiring.features, config.width).init(device);
        Self { input, blocks: Block::stack(config.encoder_blocks, config, device) }
    }

    /// `[batch * nodes, width]`
    pub fn forward(&self, graphs: &Graphs) -> Tensor<2> {
        let [batch, nodes, features] = graphs.features.dims();
        let rows = graphs.features.clone().reshape([batch * nodes, features]);
        Block::through(&self.blocks, self.input.forward(rows), &graphs.edges)
    }
}

/// Blocks, then one number per node.
#[derive(Module, Debug)]
struct Readout {
    blocks: Vec<Block>,
    per_node: Linear,
}

impl Readout {
    fn new(blocks: usize, config: &SmaacConfig, device: &Device) -> Self {
        Self {
            blocks: Block::stack(blocks, config, device),
            per_node: LinearConfig::new(config.width, 1).init(device),
        }
    }

    /// `[batch, nodes]`
    fn forward(&self, embedded: Tensor<2>, graphs: &Graphs) -> Tensor<2> {
        self.per_node
            .forward(Block::through(&self.blocks, embedded, &graphs.edges))
            .reshape(graphs.topology.dims())
    }
}

/// Actions within ±1, and the log-density of each row.
pub(crate) struct Drawn {
    pub actions: Tensor<2>,
    /// `[batch, 1]`
    pub log_density: Tensor<2>,
}

/// The tanh of a Gaussian.
#[derive(Module, Debug)]
struct Squashed {
    mean: Linear,
    log_std: Linear,
}

impl Squashed {
    fn new(inputs: usize, outputs: usize, device: &Device) -> Self {
        let linear = || LinearConfig::new(inputs, outputs).init(device);
        Self { mean: linear(), log_std: linear() }
    }

    fn draw(&self, x: Tensor<2>, noise: Tensor<2>) -> Drawn {
        let log_std = self.log_std.forward(x.clone()).clamp(LOG_STD_RANGE.0, LOG_STD_RANGE.1);
        let actions = (self.mean.forward(x) + log_std.clone().exp() * noise.clone()).tanh();
        let gaussian = noise.clone() * noise * -0.5 - log_std - 0.5 * std::f32::consts::TAU.ln();
        let stretch = (-(actions.clone() * actions.clone()) + (1.0 + 1e-5)).log();
        Drawn { actions, log_density: (gaussian - stretch).sum_dim(1) }
    }
}

#[derive(Module, Debug)]
pub(crate) struct Actor {
    readout: Readout,
    goal: Squashed,
    order: Option<Squashed>,
}

impl Actor {
    pub fn new(config: &SmaacConfig, wiring: &Wiring, device: &Device) -> Self {
        let (summary, goal) = (2 * wiring.grid.positions(), wiring.grid.goal_len());
        let order = || Squashed::new(summary + goal, wiring.grid.controlled.len(), device);
        Self {
            readout: Readout::new(config.actor_blocks, config, device),
            goal: Squashed::new(summary, goal, device),
            order: (config.rule == Rule::Opti).then(order),
        }
    }

    /// `noise` is standard normal, one per output; zeros give the best action.
    pub fn draw(&self, embedded: Tensor<2>, graphs: &Graphs, noise: Tensor<2>) -> Drawn {
        let summary =
            Tensor::cat(vec![self.readout.forward(embedded, graphs), graphs.topology.clone()], 1);
        let (goal_len, all) = (self.goal.mean.weight.dims()[1], noise.dims()[1]);
        let goal =
            self.goal.draw(leaky_relu(summary.clone(), LEAK), noise.clone().narrow(1, 0, goal_len));
        let Some(order) = &self.order else { return goal };
        let inputs = Tensor::cat(vec![summary.tanh(), goal.actions.clone()], 1);
        let order = order.draw(inputs, noise.narrow(1, goal_len, all - goal_len));
        Drawn {
            actions: Tensor::cat(vec![goal.actions, order.actions], 1),
            log_density: goal.log_density + order.log_density,
        }
    }
}

/// It sees the goal in place of the present topology, which makes it an afterstate value.
#[derive(Module, Debug)]
struct Critic {
    readout: Readout,
    hidden: Linear,
    value: Linear,
}

#[derive(Module, Debug)]
pub(crate) struct Critics {
    twins: Vec<Critic>,
}

impl Critics {
    pub fn new(config: &SmaacConfig, wiring: &Wiring, device: &Device) -> Self {
        let inputs = wiring.grid.positions() + action_len(config, wiring);
        let hidden =
            Some(config.critic_hidden).filter(|&width| width > 0).unwrap_or((inputs / 4).max(1));
        let critic = |_| Critic {
            readout: Readout::new(config.critic_blocks, config, device),
            hidden: LinearConfig::new(inputs, hidden).init(device),
            value: LinearConfig::new(hidden, 1).init(device),
        };
        Self { twins: (0..2).map(critic).collect() }
    }

    /// Each twin's `[batch, 1]` values.
    pub fn forward(
        &self,
        embedded: &Tensor<2>,
        graphs: &Graphs,
        actions: &Tensor<2>,
    ) -> [Tensor<2>; 2] {
        [&self.twins[0], &self.twins[1]].map(|critic| {
            let inputs = Tensor::cat(
                vec![critic.readout.forward(embedded.clone(), graphs), actions.clone()],
                1,
            );
            critic.value.forward(leaky_relu(critic.hidden.forward(inputs), LEAK))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::{floats, tensor};

    #[test]
    fn a_squashed_density_integrates_to_one() {
        const POINTS: usize = 4001;
        let (device, mut random) =
            (rlgrid_burn::device("flex").unwrap(), rlgrid_core::random::stream(0, "test", 0));
        let head =
            rlgrid_burn::seeded(&device, &mut random, |device| Ok(Squashed::new(4, 1, device)))
                .unwrap();
        let noise = (0..POINTS).map(|at| at as f32 / 400.0 - 5.0).collect();
        let drawn = head.draw(
            tensor(vec![0.2; 4 * POINTS], [POINTS, 4], &device),
            tensor(noise, [POINTS, 1], &device),
        );
        let (actions, densities) = (floats(drawn.actions), floats(drawn.log_density.exp()));
        let area: f32 = (1..POINTS)
            .map(|i| (actions[i] - actions[i - 1]) * (densities[i] + densities[i - 1]) / 2.0)
            .sum();
        assert!((area - 1.0).abs() < 5e-3, "{area}");
    }
}
