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
    /// The mean of each number of the goal, before the tanh.
    pub means: Tensor<2>,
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
        let means = self.mean.forward(x);
        let actions = (means.clone() + log_std.clone().exp() * noise.clone()).tanh();
        let gaussian = noise.clone() * noise * -0.5 - log_std - 0.5 * std::f32::consts::TAU.ln();
        let stretch = (-(actions.clone() * actions.clone()) + (1.0 + 1e-5)).log();
        Drawn { actions, means, log_density: (gaussian - stretch).sum_dim(1) }
    }
}

#[derive(Module, Debug)]
pub(crate) struct Actor {
    readout: Readout,
    hidden: Option<Linear>,
    goal: Squashed,
    order: Option<Squashed>,
}

impl Actor {
    pub fn new(config: &SmaacConfig, wiring: &Wiring, device: &Device) -> Self {
        let (summary, goal) = (2 * wiring.grid.positions(), wiring.grid.goal_len());
        let order = || Squashed::new(summary + goal, wiring.grid.controlled.len(), device);
        let readout = Readout::new(config.actor_blocks, config, device);
        let width = Some(config.actor_hidden).filter(|&width| width > 0);
        let hidden = width.map(|width| LinearConfig::new(summary, width).init(device));
        let head = Squashed::new(width.unwrap_or(summary), goal, device);
        Self { readout, hidden, goal: head, order: (config.rule == Rule::Opti).then(order) }
    }

    /// `noise` is standard normal, one per output; zeros give the best action.
    pub fn draw(&self, embedded: Tensor<2>, graphs: &Graphs, noise: Tensor<2>) -> Drawn {
        let summary =
            Tensor::cat(vec![self.readout.forward(embedded, graphs), graphs.topology.clone()], 1);
        let (goal_len, all) = (self.goal.mean.weight.dims()[1], noise.dims()[1]);
        let features = self.hidden.iter().fold(summary.clone(), |x, layer| layer.forward(x));
        let goal = self.goal.draw(leaky_relu(features, LEAK), noise.clone().narrow(1, 0, goal_len));
        let Some(order) = &self.order else { return goal };
        let inputs = Tensor::cat(vec![summary.tanh(), goal.actions.clone()], 1);
        let order = order.draw(inputs, noise.narrow(1, goal_len, all - goal_len));
        Drawn {
            actions: Tensor::cat(vec![goal.actions, order.actions], 1),
            means: goal.means,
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

    /// The lesser twin's value of each of several actions in each state, with no gradient.
    /// `actions` is `[batch * count, action]`, and the result `[batch * count, 1]`.
    pub fn compare(&self, embedded: &Tensor<2>, graphs: &Graphs, actions: &Tensor<2>) -> Tensor<2> {
        let ([batch, nodes], [rows, len]) = (graphs.topology.dims(), actions.dims());
        let [first, second] = [&self.twins[0], &self.twins[1]].map(|critic| {
            // The state's part of the hidden layer is the same for all of its actions.
            let (weight, device) = (critic.hidden.weight.val().detach(), actions.device());
            let width = weight.dims()[1];
            let summary = critic.readout.forward(embedded.clone(), graphs);
            let padded = Tensor::cat(vec![summary, Tensor::zeros([batch, len], &device)], 1);
            let of_state = critic.hidden.forward(padded).detach().reshape([batch, 1, width]);
            let of_action = actions.clone().matmul(weight.narrow(0, nodes, len));
            let hidden = of_action.reshape([batch, rows / batch, width]) + of_state;
            critic.value.forward(leaky_relu(hidden.reshape([rows, width]), LEAK)).detach()
        });
        first.min_pair(second)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::{floats, tensor};
    use crate::update::normal;
    use crate::wiring::Grid;

    #[test]
    fn comparing_actions_gives_the_values_of_each_alone() {
        let (device, mut random) =
            (rlgrid_burn::device("flex").unwrap(), rlgrid_core::random::stream(0, "test", 0));
        let config = SmaacConfig { width: 4, heads: 1, head_size: 2, ..SmaacConfig::default() };
        let wiring = Wiring::of_grid(Grid::new(vec![0, 0, 0, 1], vec![[0, 3]], [3, 18]), 4);
        let critics =
            rlgrid_burn::seeded(&device, &mut random, |d| Ok(Critics::new(&config, &wiring, d)));
        let (critics, graphs) = (critics.unwrap(), Graphs::new(&wiring, &[0.0; 40], &device));
        let embedded = tensor(normal(32, &mut random), [8, 4], &device);
        // Two states, with three actions each.
        let actions = tensor(normal(12, &mut random), [2, 3, 2], &device);
        let all = floats(critics.compare(&embedded, &graphs, &actions.clone().reshape([6, 2])));
        for nth in 0..3 {
            let one = actions.clone().narrow(1, nth, 1).reshape([2, 2]);
            let [first, second] = critics.forward(&embedded, &graphs, &one);
            for (state, value) in floats(first.min_pair(second)).into_iter().enumerate() {
                assert!((all[3 * state + nth] - value).abs() < 1e-6);
            }
        }
    }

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
