//! The gated graph-attention block (after Parisotto et al., 2020) that every network stacks.

use burn::module::{Module, Param};
use burn::nn::{Initializer, LayerNorm, LayerNormConfig, Linear, LinearConfig};
use burn::tensor::activation::{relu, sigmoid, softmax};
use burn::tensor::{Device, IndexingUpdateOp, Tensor};

use crate::config::SmaacConfig;
use crate::graph::Edges;

/// Mixes a sublayer's output into its input as a GRU would. It starts nearly closed.
#[derive(Module, Debug)]
struct Gate {
    update_from_output: Linear,
    update_from_input: Linear,
    reset_from_output: Linear,
    reset_from_input: Linear,
    candidate_from_output: Linear,
    candidate_from_input: Linear,
}

impl Gate {
    fn new(width: usize, device: &Device) -> Self {
        let square = || LinearConfig::new(width, width).with_bias(false).init(device);
        let closed = Some(Param::from_tensor(Tensor::full([width], -2.0, device)));
        Self {
            update_from_output: square(),
            update_from_input: Linear { bias: closed, ..square() },
            reset_from_output: square(),
            reset_from_input: square(),
            candidate_from_output: square(),
            candidate_from_input: square(),
        }
    }

    fn forward(&self, x: Tensor<2>, y: Tensor<2>) -> Tensor<2> {
        let update = sigmoid(
            self.update_from_output.forward(y.clone()) + self.update_from_input.forward(x.clone()),
        );
        let reset = sigmoid(
            self.reset_from_output.forward(y.clone()) + self.reset_from_input.forward(x.clone()),
        );
        let candidate = self.candidate_from_output.forward(y)
            + self.candidate_from_input.forward(reset * x.clone());
        // This is tanh, which takes a CPU several times as long.
        let candidate = sigmoid(candidate * 2.0) * 2.0 - 1.0;
        x.clone() + update * (candidate - x)
    }
}

#[derive(Module, Debug)]
pub(crate) struct Block {
    attention_norm: LayerNorm,
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Linear,
    attention_gate: Gate,
    feed_norm: LayerNorm,
    feed_hidden: Linear,
    feed_output: Linear,
    feed_gate: Gate,
    heads: usize,
}

impl Block {
    pub fn stack(count: usize, config: &SmaacConfig, device: &Device) -> Vec<Self> {
        (0..count).map(|_| Self::new(config, device)).collect()
    }

    fn new(config: &SmaacConfig, device: &Device) -> Self {
        let (width, joined) = (config.width, config.heads * config.head_size);
        let linear = |inputs, outputs| LinearConfig::new(inputs, outputs).init(device);
        let normal = |inputs, outputs, fan: usize| {
            let initializer = Initializer::Normal { mean: 0.0, std: (2.0 / fan as f64).sqrt() };
            Linear {
                weight: initializer.init([inputs, outputs], device),
                ..linear(inputs, outputs)
            }
        };
        let projection = || normal(width, joined, width + config.head_size);
        Self {
            attention_norm: LayerNormConfig::new(width).init(device),
            query: projection(),
            key: projection(),
            value: projection(),
            attention_output: normal(joined, width, joined + width),
            attention_gate: Gate::new(width, device),
            feed_norm: LayerNormConfig::new(width).init(device),
            feed_hidden: linear(width, width),
            feed_output: linear(width, width),
            feed_gate: Gate::new(width, device),
            heads: config.heads,
        }
    }

    /// Runs `[batch * nodes, width]` embeddings through each block in turn.
    pub fn through(blocks: &[Self], x: Tensor<2>, edges: &Edges) -> Tensor<2> {
        blocks.iter().fold(x, |x, block| block.forward(x, edges))
    }

    fn forward(&self, x: Tensor<2>, edges: &Edges) -> Tensor<2> {
        let attended = self.attend(self.attention_norm.forward(x.clone()), edges);
        let x = self.attention_gate.forward(x, relu(self.attention_output.forward(attended)));
        let hidden = relu(self.feed_hidden.forward(self.feed_norm.forward(x.clone())));
        self.feed_gate.forward(x, relu(self.feed_output.forward(hidden)))
    }

    fn attend(&self, x: Tensor<2>, edges: &Edges) -> Tensor<2> {
        let [batch, _, nodes, slots] = edges.mask.dims();
        let joined = self.query.weight.dims()[1];
        let size = joined / self.heads;
        let by_head = |layer: &Linear| {
            layer.forward(x.clone()).reshape([batch, nodes, self.heads, size]).swap_dims(1, 2)
        };
        let queries = by_head(&self.query) / (size as f32).sqrt();
        let scores = queries.matmul(by_head(&self.key).swap_dims(2, 3));
        // Most pairs of nodes can never be joined, and their exponentials would cost the most.
        let (rows, device) = (batch * self.heads, x.device());
        let near = scores.reshape([rows, nodes * nodes]).select(1, edges.pairs.clone());
        let near = softmax(near.reshape([batch, self.heads, nodes, slots]) + edges.mask.clone(), 3);
        let weights = Tensor::<2>::zeros([rows, nodes * nodes], &device).select_assign(
            1,
            edges.pairs.clone(),
            near.reshape([rows, nodes * slots]),
            IndexingUpdateOp::Add,
        );
        let mixed = weights.reshape([batch, self.heads, nodes, nodes]).matmul(by_head(&self.value));
        mixed.swap_dims(1, 2).reshape([batch * nodes, joined])
    }
}

#[cfg(test)]
mod tests;
