//! What a network is, whichever backend runs it.

use rlgrid_core::random::Stream;
use rlgrid_core::{Archive, Result, require};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::composite::Composite;
use crate::{Backend, Init, Network, Part};

const MAX_HIDDEN_LAYERS: usize = 16;
const MAX_HIDDEN_UNITS: usize = 4096;
const MAX_PARAMETERS: usize = 50_000_000;

/// The function after each hidden layer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Activation {
    /// The hyperbolic tangent.
    #[default]
    Tanh,
    /// The larger of the input and zero.
    Relu,
}

/// A multilayer perceptron with a linear head, or a custom module by name.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NetworkSpec {
    /// The length of an input row.
    pub inputs: usize,
    /// The widths of the hidden layers; with none, the network is linear.
    pub hidden: Vec<usize>,
    /// The length of an output row.
    pub outputs: usize,
    /// The function after each hidden layer.
    pub activation: Activation,
    /// How the first weights are drawn.
    pub init: Init,
    /// A registered Burn module to use in place of the perceptron. It is given this description,
    /// and must heed `inputs` and `outputs`.
    pub module: Option<String>,
    /// The units of a GRU before the perceptron, or 0. The last so many inputs are then its state,
    /// and the perceptron is given the other inputs and the new state.
    pub recurrent: usize,
    /// If there are any, the network is their sum.
    #[doc(hidden)]
    pub parts: Vec<Part>,
}

/// One layer of a perceptron.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Layer {
    /// Its place, from 0.
    pub index: usize,
    /// The length of its input.
    pub inputs: usize,
    /// The length of its output.
    pub outputs: usize,
}

impl Layer {
    /// Its weight, `[outputs][inputs]`, and its bias in an archive.
    #[doc(hidden)]
    pub fn read(self, archive: &Archive) -> Result<(&[f32], &[f32])> {
        let weight =
            archive.f32(&format!("{}.weight", self.index), &[self.outputs, self.inputs])?;
        Ok((weight, archive.f32(&format!("{}.bias", self.index), &[self.outputs])?))
    }

    /// Stores what [`read`](Layer::read) finds.
    #[doc(hidden)]
    pub fn write(self, archive: &mut Archive, weight: Vec<f32>, bias: Vec<f32>) {
        archive.put_f32(&format!("{}.weight", self.index), &[self.outputs, self.inputs], weight);
        archive.put_f32(&format!("{}.bias", self.index), &[self.outputs], bias);
    }
}

impl NetworkSpec {
    /// A tanh perceptron with [`Init::Uniform`] weights.
    pub fn new(inputs: usize, hidden: &[usize], outputs: usize) -> Self {
        let (activation, init) = (Activation::Tanh, Init::Uniform);
        let (hidden, parts) = (hidden.to_vec(), Vec::new());
        Self { inputs, hidden, outputs, activation, init, module: None, recurrent: 0, parts }
    }

    /// The same with another activation.
    #[must_use]
    pub fn activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    /// The same with another initialisation.
    #[must_use]
    pub fn init(self, init: Init) -> Self {
        Self { init, ..self }
    }

    /// The same with a custom module, if one is named.
    #[must_use]
    pub fn module(self, name: Option<&str>) -> Self {
        Self { module: name.map(str::to_owned), ..self }
    }

    /// The same with a GRU of this many units, whose state is among its `inputs`.
    #[must_use]
    pub fn recurrent(self, units: usize) -> Self {
        Self { recurrent: units, ..self }
    }

    /// The perceptrons of a recurrent network, with the names that they are stored under.
    #[doc(hidden)]
    pub fn recurrent_components(&self) -> [(&'static str, Self); 3] {
        let gates = |inputs| Self::new(inputs, &[], 3 * self.recurrent);
        [
            ("input", gates(self.inputs - self.recurrent)),
            ("hidden", gates(self.recurrent).init(Init::Orthogonal(1.0))),
            ("head", self.clone().recurrent(0)),
        ]
    }

    /// The most numbers that one row's pass through it keeps.
    #[doc(hidden)]
    pub fn activations(&self) -> usize {
        let inner = match &self.parts[..] {
            [] => self.hidden.iter().sum::<usize>() + 16 * self.recurrent,
            parts => parts.iter().map(|part| part.routes.len() * part.spec.activations()).sum(),
        };
        self.inputs + inner + self.outputs
    }

    /// The perceptron's layers, the head last.
    pub fn layers(&self) -> impl Iterator<Item = Layer> + '_ {
        (0..=self.hidden.len()).map(|index| Layer {
            index,
            inputs: index.checked_sub(1).map_or(self.inputs, |before| self.hidden[before]),
            outputs: self.hidden.get(index).copied().unwrap_or(self.outputs),
        })
    }

    /// A network with fresh weights. A perceptron gets the same ones on every backend.
    pub fn build(&self, backend: &str, stream: &mut Stream) -> Result<Box<dyn Network>> {
        if !self.parts.is_empty() {
            self.check_size()?;
            return Composite::boxed(self, |part| part.build(backend, stream));
        }
        let mut network = self.blank(backend, stream)?;
        if self.module.is_none() {
            network.set_weights(&self.draw_weights(stream)?)?;
        }
        Ok(network)
    }

    fn draw_weights(&self, stream: &mut Stream) -> Result<Archive> {
        let mut weights = Archive::new();
        if self.recurrent > 0 {
            for (name, spec) in self.recurrent_components() {
                weights.nest(name, spec.draw_weights(stream)?);
            }
            return Ok(weights);
        }
        for layer in self.layers() {
            let (weight, bias) = self.init.draw(layer, layer.index == self.hidden.len(), stream)?;
            layer.write(&mut weights, weight, bias);
        }
        Ok(weights)
    }

    /// A network with these [weights](Network::weights): a saved policy's, or a target's.
    pub fn load(&self, backend: &str, weights: &Archive) -> Result<Box<dyn Network>> {
        let mut network = self.blank(backend, &mut rlgrid_core::random::stream(0, "unused", 0))?;
        network.set_weights(weights)?;
        Ok(network)
    }

    /// The number of rows in a batch.
    ///
    /// # Panics
    /// Unless both slices hold that many whole rows.
    #[track_caller]
    #[doc(hidden)]
    pub fn rows(&self, inputs: &[f32], outputs: &[f32]) -> usize {
        let rows = inputs.len() / self.inputs;
        let expected = (rows * self.inputs, rows * self.outputs);
        assert_eq!((inputs.len(), outputs.len()), expected, "a batch's inputs and outputs");
        rows
    }

    /// Refuses an archive that does not hold exactly this perceptron's layers.
    #[doc(hidden)]
    pub fn check_layout(&self, archive: &Archive) -> Result<()> {
        self.layers().try_for_each(|layer| layer.read(archive).map(drop))?;
        let layers = self.hidden.len() + 1;
        require!(
            archive.entries().count() == 2 * layers,
            "the saved network has more than the {layers} layers of `algo.hidden` = {:?}",
            self.hidden
        );
        Ok(())
    }

    fn blank(&self, backend: &str, stream: &mut Stream) -> Result<Box<dyn Network>> {
        let create = Backend::find(backend)?.create;
        self.check_size()?;
        if self.parts.is_empty() {
            create(self, stream)
        } else {
            Composite::boxed(self, |part| part.blank(backend, stream))
        }
    }

    fn parameters(&self) -> usize {
        let sizes: Vec<usize> = if !self.parts.is_empty() {
            self.parts.iter().map(|part| part.spec.parameters()).collect()
        } else if self.recurrent > 0 {
            self.recurrent_components().iter().map(|(_, spec)| spec.parameters()).collect()
        } else {
            self.layers().map(|l| l.inputs.saturating_add(1).saturating_mul(l.outputs)).collect()
        };
        sizes.into_iter().fold(0, usize::saturating_add)
    }

    fn check_size(&self) -> Result<()> {
        require!(
            self.inputs > self.recurrent,
            "a network needs an observation with at least one element"
        );
        require!(self.outputs > 0, "a network needs at least one output");
        require!(
            self.hidden.len() <= MAX_HIDDEN_LAYERS,
            "`algo.hidden` has {} layers; the limit is {MAX_HIDDEN_LAYERS}",
            self.hidden.len()
        );
        require!(
            self.hidden.iter().all(|width| (1..=MAX_HIDDEN_UNITS).contains(width)),
            "each width in `algo.hidden` must be from 1 to {MAX_HIDDEN_UNITS}, not {:?}",
            self.hidden
        );
        let parameters = self.parameters();
        require!(
            parameters <= MAX_PARAMETERS,
            "`algo.hidden` = {:?} between {} inputs and {} outputs makes {parameters} parameters; \
             the limit is {MAX_PARAMETERS}",
            self.hidden,
            self.inputs,
            self.outputs
        );
        Ok(())
    }
}
