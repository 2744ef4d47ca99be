//! PPO, DQN or SAC-discrete with a network of your own: here, residual blocks with layer norm.
//!
//! ```sh
//! cargo run --release -p custom-network -- \
//!     train --env cartpole --algo ppo --backend flex --set algo.module=residual
//! ```

use rlgrid::Result;
// Burn's derive macro needs the name `burn` in scope.
use rlgrid::autodiff::{Forward, NetworkSpec, burn, register_module};

use burn::module::Module;
use burn::nn::{LayerNorm, LayerNormConfig, Linear, LinearConfig};
use burn::tensor::activation::relu;
use burn::tensor::{Device, Tensor};

#[derive(Module, Debug)]
struct Residual {
    stem: Linear,
    blocks: Vec<Block>,
    head: Linear,
}

#[derive(Module, Debug)]
struct Block {
    norm: LayerNorm,
    linear: Linear,
}

impl Forward for Residual {
    /// One block for each entry of `algo.hidden`, all as wide as the first.
    fn new(spec: &NetworkSpec, device: &Device) -> Result<Self> {
        let width = spec.hidden.first().copied().unwrap_or(64);
        let block = |_| Block {
            norm: LayerNormConfig::new(width).init(device),
            linear: LinearConfig::new(width, width).init(device),
        };
        Ok(Self {
            stem: LinearConfig::new(spec.inputs, width).init(device),
            blocks: spec.hidden.iter().map(block).collect(),
            head: LinearConfig::new(width, spec.outputs).init(device),
        })
    }

    fn forward(&self, inputs: Tensor<2>) -> Tensor<2> {
        let features = self.blocks.iter().fold(self.stem.forward(inputs), |x, block| {
            x.clone() + relu(block.linear.forward(block.norm.forward(x)))
        });
        self.head.forward(features)
    }
}

register_module!("residual", Residual);

fn main() -> std::process::ExitCode {
    rlgrid::main()
}
