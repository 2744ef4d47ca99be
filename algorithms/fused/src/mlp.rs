//! The perceptron's forward and backward passes.

use std::any::Any;

use rlgrid_core::{Archive, Error, Result};
use rlgrid_network::{AdamStep, Network, NetworkSpec, TrainingState};

use crate::kernels::{self, Finish, Lanes, Product};
use crate::layer::Dense;
use crate::matrix::{Matrix, View};
use crate::threads::{self, PIECE};

/// Inference takes this many rows at a time, so that a whole rollout stays in the cache.
const INFERENCE_ROWS: usize = 96;

pub(crate) struct Mlp<S> {
    simd: S,
    spec: NetworkSpec,
    activation: Finish,
    slope: Finish,
    parameters: Vec<Dense>,
    gradients: Vec<Dense>,
    moments: [Vec<Dense>; 2],
    adam_steps: u64,
    /// The last `forward`'s inputs; `backward` empties it.
    inputs: Vec<f32>,
    /// Each layer's outputs in the last `forward`. `backward` overwrites them with the loss's
    /// gradient, which halves the memory that an update touches.
    tape: Vec<Matrix>,
    /// Each layer's outputs in `infer`.
    scratch: Vec<Matrix>,
    /// Room for the transposed weight of each layer but the first.
    transposed: Vec<Matrix>,
    /// One for each input.
    zeros: Vec<f32>,
}

impl<S: Lanes> Mlp<S> {
    pub fn new(simd: S, spec: &NetworkSpec) -> Result<Self> {
        let (activation, slope) = Finish::of(spec.activation).ok_or_else(|| {
            Error::input(format!("the backend `fused` lacks the activation {:?}", spec.activation))
        })?;
        let head = spec.hidden.len();
        let zeros =
            || spec.layers().map(|shape| Dense::zeros(shape, shape.index == head)).collect();
        let outputs = || spec.layers().map(|shape| Matrix::staggered(shape.outputs)).collect();
        Ok(Self {
            simd,
            spec: spec.clone(),
            activation,
            slope,
            parameters: zeros(),
            gradients: zeros(),
            moments: [zeros(), zeros()],
            adam_steps: 0,
            inputs: Vec::new(),
            tape: outputs(),
            scratch: outputs(),
            transposed: spec.hidden.iter().map(|&width| Matrix::staggered(width)).collect(),
            zeros: vec![0.0; spec.inputs],
        })
    }

    fn run(&mut self, inputs: &[f32], outputs: &mut [f32], is_taped: bool) {
        let layers = if is_taped { &mut self.tape } else { &mut self.scratch };
        let inputs = View::dense(inputs, self.spec.inputs);
        for (index, layer) in self.parameters.iter().enumerate() {
            let (before, after) = layers.split_at_mut(index);
            if layer.is_narrow {
                let (hidden, bias) = (&before[index - 1], layer.bias.values());
                return kernels::dot_rows(self.simd, hidden, &layer.weight, bias, outputs);
            }
            let left = before.last().map_or(inputs, |hidden| hidden.view(layer.shape.inputs));
            let finish = if after.len() > 1 { self.activation } else { Finish::Store };
            after[0].set_rows(inputs.rows);
            Product { left, right: &layer.weight, bias: Some(&layer.bias), finish }
                .write(self.simd, &mut after[0]);
        }
        layers[self.spec.hidden.len()].copy_to(outputs, self.spec.outputs);
    }

    /// Carries a gradient from the outputs back to those of the first layer, and if asked finds the
    /// parameters' gradient on the way.
    fn propagate(&mut self, output_gradients: &[f32], to_parameters: bool) {
        let (simd, rows) = (self.simd, self.spec.rows(&self.inputs, output_gradients));
        let slope = self.slope;
        for (index, layer) in self.parameters.iter().enumerate().rev() {
            let gradient = &mut self.gradients[index];
            let (before, after) = self.tape.split_at_mut(index);
            if layer.is_narrow {
                let delta = View::dense(output_gradients, self.spec.outputs);
                let hidden = &mut before[index - 1];
                if to_parameters {
                    for (output, sum) in
                        gradient.bias.values_mut()[..delta.columns].iter_mut().enumerate()
                    {
                        *sum = output_gradients.iter().skip(output).step_by(delta.columns).sum();
                    }
                    Product::new(delta.transposed(), hidden).write(simd, &mut gradient.weight);
                }
                Product { finish: slope, ..Product::new(delta, &layer.weight) }.write(simd, hidden);
                continue;
            }
            let delta = &mut after[0];
            if index == self.spec.hidden.len() {
                delta.values_mut().fill(0.0);
                delta.copy_from(output_gradients, self.spec.outputs);
            }
            if to_parameters {
                let inputs = match before.last() {
                    Some(hidden) => hidden.view(layer.shape.inputs),
                    None => View::dense(&self.inputs, self.spec.inputs),
                };
                Product::new(View::ones(rows), delta).write(simd, &mut gradient.bias);
                Product::new(inputs.transposed(), delta).write(simd, &mut gradient.weight);
            }
            if let Some(hidden) = before.last_mut() {
                let transposed = &mut self.transposed[index - 1];
                kernels::transpose(simd, &layer.weight, transposed);
                let product = Product::new(delta.view(layer.shape.outputs), transposed);
                Product { finish: slope, ..product }.write(simd, hidden);
            }
        }
        self.inputs.clear();
    }

    /// After a gradient has been carried to the first layer's outputs, carries it to the inputs.
    pub fn carry_to_inputs(&self, at_inputs: &mut [f32]) {
        // The first layer has a row per input, so each input's gradient is a dot product.
        let weight = &self.parameters[0].weight;
        kernels::dot_rows(self.simd, &self.tape[0], weight, &self.zeros, at_inputs);
    }

    /// `input_gradients` for a network with no hidden layer, which needs no `forward` first.
    pub fn linear_input_gradients(&mut self, at_outputs: &[f32], at_inputs: &mut [f32]) {
        self.tape[0].copy_from(at_outputs, self.spec.outputs);
        self.carry_to_inputs(at_inputs);
    }

    /// `backward` likewise.
    pub fn linear_backward(&mut self, inputs: &[f32], at_outputs: &[f32]) {
        inputs.clone_into(&mut self.inputs);
        self.propagate(at_outputs, true);
    }

    fn read(&self, archive: &Archive) -> Result<Vec<Dense>> {
        self.spec.check_layout(archive)?;
        let mut layers = self.parameters.clone();
        layers.iter_mut().try_for_each(|layer| layer.read(archive))?;
        Ok(layers)
    }
}

impl<S: Lanes> Network for Mlp<S> {
    fn spec(&self) -> &NetworkSpec {
        &self.spec
    }

    fn infer(&mut self, inputs: &[f32], outputs: &mut [f32]) {
        self.spec.rows(inputs, outputs);
        let outputs = outputs.chunks_mut(INFERENCE_ROWS * self.spec.outputs);
        for (inputs, outputs) in inputs.chunks(INFERENCE_ROWS * self.spec.inputs).zip(outputs) {
            self.run(inputs, outputs, false);
        }
    }

    fn forward(&mut self, inputs: &[f32], outputs: &mut [f32]) {
        self.spec.rows(inputs, outputs);
        self.inputs.clear();
        self.inputs.extend_from_slice(inputs);
        self.run(inputs, outputs, true);
    }

    fn backward(&mut self, output_gradients: &[f32]) {
        self.propagate(output_gradients, true);
    }

    fn input_gradients(&mut self, at_outputs: &[f32], at_inputs: &mut [f32]) -> Result<()> {
        assert_eq!(at_inputs.len(), self.inputs.len(), "a batch's inputs and their gradients");
        self.propagate(at_outputs, false);
        self.carry_to_inputs(at_inputs);
        Ok(())
    }

    fn gradient_norm_squared(&self) -> f64 {
        let parts = self.gradients.iter().flat_map(Dense::parts);
        let simd = self.simd;
        let whole = |part: &[f32]| match part.len() {
            ..=PIECE => kernels::sum_of_squares(simd, part),
            _ => {
                let mut sums = [0.0; 16];
                let pieces = part.chunks(part.len().div_ceil(sums.len()).next_multiple_of(PIECE));
                let each =
                    |(piece, sum): (_, &mut f64)| *sum = kernels::sum_of_squares(simd, piece);
                threads::for_each(pieces.zip(&mut sums), each);
                sums.iter().sum()
            }
        };
        parts.map(whole).sum()
    }

    fn step(&mut self, step: AdamStep) {
        self.adam_steps = self.adam_steps.saturating_add(1);
        let corrected = step.corrected(self.adam_steps);
        let [first, second] = &mut self.moments;
        // The first layer comes last, so that it is still in the cache for the next pass.
        for (index, gradient) in self.gradients.iter().enumerate().rev() {
            let [[weight, bias], [weight_m, bias_m], [weight_v, bias_v]] =
                [&mut self.parameters[index], &mut first[index], &mut second[index]]
                    .map(Dense::parts_mut);
            let states = [[weight, weight_m, weight_v], [bias, bias_m, bias_v]];
            for (state, gradient) in states.into_iter().zip(gradient.parts()) {
                let ([own, m, v], simd) = (state.map(|part| part.chunks_mut(PIECE)), self.simd);
                let pieces = own.zip(m).zip(v).zip(gradient.chunks(PIECE));
                threads::for_each(pieces, |(((own, m), v), gradient)| {
                    kernels::adam(simd, [own, m, v], gradient, corrected, step.gradient_scale);
                });
            }
        }
    }

    fn blend_from(&mut self, source: &dyn Network, share: f32) {
        let source: &Self = (source as &dyn Any).downcast_ref().expect("the backends differ");
        assert!(self.spec.layers().eq(source.spec.layers()), "the networks differ in shape");
        let targets = self.parameters.iter_mut().flat_map(Dense::parts_mut);
        for (target, source) in targets.zip(source.parameters.iter().flat_map(Dense::parts)) {
            let (pieces, simd) = (target.chunks_mut(PIECE).zip(source.chunks(PIECE)), self.simd);
            threads::for_each(pieces, |(to, from)| kernels::blend(simd, to, from, share));
        }
    }

    fn weights(&self) -> Archive {
        archive_of(&self.parameters)
    }

    fn set_weights(&mut self, weights: &Archive) -> Result<()> {
        self.parameters = self.read(weights)?;
        Ok(())
    }

    fn gradients(&self) -> Archive {
        archive_of(&self.gradients)
    }

    fn save(&self) -> Result<Archive> {
        let moments = self.moments.each_ref().map(|layers| archive_of(layers));
        TrainingState::new(self.weights(), moments, self.adam_steps).join()
    }

    fn restore(&mut self, state: Archive) -> Result<()> {
        let state = TrainingState::split(state)?;
        let moments = [self.read(&state.moments[0])?, self.read(&state.moments[1])?];
        self.set_weights(&state.weights)?;
        (self.moments, self.adam_steps) = (moments, state.steps);
        Ok(())
    }
}

fn archive_of(layers: &[Dense]) -> Archive {
    let mut archive = Archive::new();
    layers.iter().for_each(|layer| layer.write(&mut archive));
    archive
}
