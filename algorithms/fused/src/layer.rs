//! One layer's numbers, laid out for the kernels.

use rlgrid_core::{Archive, Result};
use rlgrid_network::Layer;

use crate::matrix::{Matrix, padded};

/// The most outputs for which a dot product each beats one padded vector.
const NARROW: usize = 6;

/// Numbers shaped like a layer's parameters: themselves, their gradient or one of Adam's moments.
/// Padding holds zeros, and training keeps it so.
#[derive(Clone)]
pub(crate) struct Dense {
    pub shape: Layer,
    /// Whether `weight` has a row per output, as suits a head of few outputs. Otherwise it has a
    /// row per input, so that the outputs of one sample fill vectors.
    pub is_narrow: bool,
    pub weight: Matrix,
    pub bias: Matrix,
}

impl Dense {
    pub fn zeros(shape: Layer, is_head: bool) -> Self {
        let is_narrow = is_head && shape.index > 0 && shape.outputs <= NARROW;
        let weight = match shape.index {
            _ if is_narrow => Matrix::zeros(shape.outputs, shape.inputs),
            0 => Matrix::zeros(shape.inputs, shape.outputs),
            // The backward pass transposes it in whole blocks.
            _ => Matrix::zeros(padded(shape.inputs), shape.outputs),
        };
        Self { shape, is_narrow, weight, bias: Matrix::zeros(1, shape.outputs) }
    }

    pub fn parts(&self) -> [&[f32]; 2] {
        [self.weight.values(), self.bias.values()]
    }

    pub fn parts_mut(&mut self) -> [&mut [f32]; 2] {
        [self.weight.values_mut(), self.bias.values_mut()]
    }

    /// Stores it in the layout that all backends share.
    pub fn write(&self, archive: &mut Archive) {
        let weight = self.places().map(|at| self.weight.values()[at]).collect();
        self.shape.write(archive, weight, self.bias.values()[..self.shape.outputs].to_vec());
    }

    pub fn read(&mut self, archive: &Archive) -> Result<()> {
        let (weight, bias) = self.shape.read(archive)?;
        // A diverged update may have left NaN in the padding.
        self.parts_mut().into_iter().for_each(|part| part.fill(0.0));
        self.places().zip(weight).for_each(|(at, &value)| self.weight.values_mut()[at] = value);
        self.bias.copy_from(bias, self.shape.outputs);
        Ok(())
    }

    /// Where each element of the stored `[outputs][inputs]` weight lies.
    fn places(&self) -> impl Iterator<Item = usize> + use<> {
        let (Layer { inputs, outputs, .. }, stride) = (self.shape, self.weight.columns());
        let (output_step, input_step) = if self.is_narrow { (stride, 1) } else { (1, stride) };
        (0..outputs).flat_map(move |o| (0..inputs).map(move |i| o * output_step + i * input_step))
    }
}
