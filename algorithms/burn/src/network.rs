//! A Burn module behind the `Network` trait.

use std::any::Any;

use burn::module::{Module, Param};
use burn::tensor::activation::{relu, tanh};
use burn::tensor::{Device, Tensor};
use rlgrid_core::random::Stream;
use rlgrid_core::{Archive, Error, Result, require};
use rlgrid_network::{Activation, AdamStep, Network, NetworkSpec};

use crate::{Learner, module, parameters, transfer};

pub(crate) fn create(
    spec: &NetworkSpec,
    backend: &'static str,
    stream: &mut Stream,
) -> Result<Box<dyn Network>> {
    require!(spec.recurrent == 0, "`algo.recurrent` needs the backend `fused`, not `{backend}`");
    if let Some(name) = &spec.module {
        return module::create(name, spec, backend, stream);
    }
    let device = &crate::device(backend)?;
    let forward = match spec.activation {
        Activation::Tanh => |layers: &Vec<_>, inputs| perceptron(layers, inputs, tanh),
        Activation::Relu => |layers: &Vec<_>, inputs| perceptron(layers, inputs, relu),
        other => {
            return Err(Error::input(format!("Burn's backends lack the activation {other:?}")));
        }
    };
    let layers = spec.layers().map(|layer| Dense {
        weight: Param::from_tensor(Tensor::zeros([layer.outputs, layer.inputs], device)),
        bias: Param::from_tensor(Tensor::zeros([layer.outputs], device)),
    });
    Ok(Box::new(BurnNetwork::new(spec, backend, device, layers.collect(), forward)))
}

/// A `Vec` of these has the paths and shapes in which every backend stores a perceptron.
#[derive(Module, Debug)]
struct Dense {
    weight: Param<Tensor<2>>,
    bias: Param<Tensor<1>>,
}

fn perceptron(
    layers: &[Dense],
    inputs: Tensor<2>,
    activation: fn(Tensor<2>) -> Tensor<2>,
) -> Tensor<2> {
    layers.iter().enumerate().fold(inputs, |x, (index, layer)| {
        let x = if index == 0 { x } else { activation(x) };
        x.matmul(layer.weight.val().transpose()) + layer.bias.val().unsqueeze()
    })
}

pub(crate) struct BurnNetwork<M> {
    spec: NetworkSpec,
    backend: &'static str,
    device: Device,
    learner: Learner<M>,
    forward: fn(&M, Tensor<2>) -> Tensor<2>,
    /// The last `forward`'s outputs, which hold the only graph there is.
    outputs: Option<Tensor<2>>,
    /// Its inputs.
    inputs: Vec<f32>,
    /// The module without autodiff, until its weights change.
    untracked: Option<M>,
}

impl<M: Module> BurnNetwork<M> {
    pub fn new(
        spec: &NetworkSpec,
        backend: &'static str,
        device: &Device,
        module: M,
        forward: fn(&M, Tensor<2>) -> Tensor<2>,
    ) -> Self {
        let (spec, device, learner) = (spec.clone(), device.clone(), Learner::new(module));
        let (outputs, inputs) = (None, Vec::new());
        Self { spec, backend, device, learner, forward, outputs, inputs, untracked: None }
    }

    fn learner_mut(&mut self) -> &mut Learner<M> {
        self.untracked = None;
        &mut self.learner
    }
}

fn batch(values: &[f32], rows: usize, device: &Device) -> Tensor<2> {
    transfer::upload(values, [rows, values.len() / rows], device)
}

impl<M: Module + 'static> Network for BurnNetwork<M> {
    fn spec(&self) -> &NetworkSpec {
        &self.spec
    }

    fn infer(&mut self, inputs: &[f32], outputs: &mut [f32]) {
        let rows = self.spec.rows(inputs, outputs);
        if rows > 0 {
            let module = self.untracked.get_or_insert_with(|| self.learner.module().valid());
            let inputs = batch(inputs, rows, &self.device.clone().without_autodiff());
            outputs.copy_from_slice(&transfer::read((self.forward)(module, inputs)));
        }
    }

    fn forward(&mut self, inputs: &[f32], outputs: &mut [f32]) {
        let rows = self.spec.rows(inputs, outputs);
        self.outputs = None;
        inputs.clone_into(&mut self.inputs);
        if rows > 0 {
            let tracked = (self.forward)(self.learner.module(), batch(inputs, rows, &self.device));
            outputs.copy_from_slice(&transfer::read(tracked.clone()));
            self.outputs = Some(tracked);
        }
    }

    fn backward(&mut self, output_gradients: &[f32]) {
        // A module whose parameters are all frozen has outputs with no graph behind them.
        let Some(outputs) = self.outputs.take().filter(Tensor::is_tracked) else {
            return self.learner.clear_gradients();
        };
        // By the chain rule, this sum has the same gradient as the loss.
        let seed = batch(output_gradients, outputs.dims()[0], &self.device);
        self.learner.set_gradients(&(outputs * seed).sum().backward());
    }

    fn input_gradients(&mut self, at_outputs: &[f32], at_inputs: &mut [f32]) -> Result<()> {
        let rows = self.spec.rows(&self.inputs, at_outputs);
        self.outputs = None;
        at_inputs.fill(0.0);
        if rows > 0 {
            // The pass is repeated, since tracking the inputs of every pass would slow all learners.
            let inputs = batch(&self.inputs, rows, &self.device).require_grad();
            let outputs = (self.forward)(self.learner.module(), inputs.clone());
            let gradients = (outputs * batch(at_outputs, rows, &self.device)).sum().backward();
            if let Some(gradient) = inputs.grad(&gradients) {
                at_inputs.copy_from_slice(&transfer::read(gradient));
            }
        }
        Ok(())
    }

    fn gradient_norm_squared(&self) -> f64 {
        self.learner.gradient_norm_squared()
    }

    fn step(&mut self, step: AdamStep) {
        self.learner_mut().step(step);
    }

    fn blend_from(&mut self, source: &dyn Network, share: f32) {
        let source: &Self = (source as &dyn Any).downcast_ref().expect("the backends differ");
        self.learner_mut().blend_from(source.learner.module(), share);
    }

    fn weights(&self) -> Archive {
        parameters::weights(self.learner.module())
    }

    fn set_weights(&mut self, weights: &Archive) -> Result<()> {
        self.learner_mut().set_weights(weights)
    }

    fn gradients(&self) -> Archive {
        self.learner.gradients()
    }

    fn save(&self) -> Result<Archive> {
        self.learner.save()
    }

    fn restore(&mut self, state: Archive) -> Result<()> {
        self.learner_mut().restore(state)
    }

    fn device(&self) -> Option<String> {
        crate::adapter(self.backend)
    }
}
