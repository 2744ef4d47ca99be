//! A gated recurrent unit (Cho et al., 2014) before a perceptron, in PyTorch's form:
//!
//! ```text
//! [aᵣ a_z aₙ] = input(x)      [bᵣ b_z bₙ] = hidden(h)
//! r = σ(aᵣ + bᵣ)    z = σ(a_z + b_z)    n = tanh(aₙ + r·bₙ)    h′ = n + z·(h - n)
//! outputs = head(x, h′)
//! ```

use std::any::Any;
use std::ops::Range;

use rlgrid_core::{Archive, Result};
use rlgrid_network::{AdamStep, Components, Network, NetworkSpec};

use crate::kernels::{self, Lanes};
use crate::matrix::Matrix;
use crate::mlp::Mlp;

const INPUT: usize = 0;
const HIDDEN: usize = 1;
const HEAD: usize = 2;

/// One pass. Its tables are in the order of time: the first row of every sequence, the longest
/// sequence first, then every second row, and so on. So each step is one product.
#[derive(Default)]
struct Tape {
    /// The batch's row at each place.
    order: Vec<usize>,
    /// The places of each step.
    steps: Vec<Range<usize>>,
    observations: Vec<f32>,
    before: Vec<f32>,
    after: Vec<f32>,
    /// `a`, then `[r z n]`, and then the loss's gradient at `a`.
    gates: Vec<f32>,
    /// `b`, and then the loss's gradient there.
    recalled: Vec<f32>,
    /// In the batch's own order: the head's inputs, and then the loss's gradient there.
    joined: Vec<f32>,
}

impl Tape {
    fn arrange(&mut self, rows: usize, continues: &[bool], sequences: &mut Vec<Range<usize>>) {
        sequences.clear();
        for row in 0..rows {
            match sequences.last_mut() {
                Some(last) if continues.get(row) == Some(&true) => last.end += 1,
                _ => sequences.push(row..row + 1),
            }
        }
        sequences.sort_unstable_by_key(|rows| (std::cmp::Reverse(rows.len()), rows.start));
        self.order.clear();
        self.steps.clear();
        for step in 0..sequences.first().map_or(0, Range::len) {
            let (start, running) = (self.order.len(), sequences.iter());
            self.order.extend(running.map_while(|rows| rows.clone().nth(step)));
            self.steps.push(start..self.order.len());
        }
    }
}

/// Some rows of a table.
fn rows(rows: &Range<usize>, width: usize) -> Range<usize> {
    rows.start * width..rows.end * width
}

pub(crate) struct Gru<S> {
    simd: S,
    spec: NetworkSpec,
    components: Components<Mlp<S>>,
    /// Those of the last `infer` and of the last `forward`.
    tapes: [Tape; 2],
    continues: Vec<bool>,
    sequences: Vec<Range<usize>>,
    /// Room for one step's `r` and `z`, and for its `n`, where the tanh kernel can reach them.
    squashed: [Matrix; 2],
    /// The gradient at the states that one step began with: through `z`, and through `hidden`.
    carried: [Vec<f32>; 2],
}

impl<S: Lanes> Gru<S> {
    pub fn new(simd: S, spec: &NetworkSpec) -> Result<Self> {
        let specs = spec.recurrent_components();
        let networks = specs.iter().map(|(_, spec)| Mlp::new(simd, spec).map(Box::new));
        let networks = networks.collect::<Result<_>>()?;
        Ok(Self {
            simd,
            spec: spec.clone(),
            components: Components { names: specs.map(|(name, _)| name.into()).into(), networks },
            tapes: Default::default(),
            continues: Vec::new(),
            sequences: Vec::new(),
            squashed: [2, 1].map(|gates| Matrix::zeros(0, gates * spec.recurrent)),
            carried: Default::default(),
        })
    }

    /// Fills a tape, up to the head's inputs.
    fn unroll(&mut self, inputs: &[f32], is_taped: bool) {
        let (width, units) = (self.spec.inputs, self.spec.recurrent);
        let (count, observed) = (inputs.len() / width, width - units);
        let tape = &mut self.tapes[usize::from(is_taped)];
        tape.arrange(count, if is_taped { &self.continues } else { &[] }, &mut self.sequences);
        let Tape { order, steps, observations, before, after, gates, recalled, joined } = tape;
        observations.clear();
        before.clear();
        for &row in &*order {
            let (observation, state) = inputs[row * width..][..width].split_at(observed);
            observations.extend_from_slice(observation);
            before.extend_from_slice(state);
        }
        after.resize(count * units, 0.0);
        gates.resize(count * 3 * units, 0.0);
        recalled.resize(gates.len(), 0.0);
        self.components.networks[INPUT].infer(observations, gates);

        for (at, step) in steps.iter().enumerate() {
            let before = &mut before[rows(step, units)];
            if let Some(last) = at.checked_sub(1) {
                before.copy_from_slice(&after[steps[last].start * units..][..before.len()]);
            }
            let recalled = &mut recalled[rows(step, 3 * units)];
            self.components.networks[HIDDEN].infer(before, recalled);
            let (gates, after) = (&mut gates[rows(step, 3 * units)], &mut after[rows(step, units)]);
            kernels::gru_step(
                self.simd,
                units,
                [before, recalled],
                [gates, after],
                &mut self.squashed,
            );
        }
        inputs.clone_into(joined);
        for (&row, state) in order.iter().zip(after.chunks_exact(units)) {
            joined[row * width + observed..][..units].copy_from_slice(state);
        }
    }
}

impl<S: Lanes> Network for Gru<S> {
    fn spec(&self) -> &NetworkSpec {
        &self.spec
    }

    fn infer(&mut self, inputs: &[f32], outputs: &mut [f32]) {
        self.unroll(inputs, false);
        self.components.networks[HEAD].infer(&self.tapes[0].joined, outputs);
    }

    fn forward(&mut self, inputs: &[f32], outputs: &mut [f32]) {
        self.unroll(inputs, true);
        self.continues.clear();
        self.components.networks[HEAD].forward(&self.tapes[1].joined, outputs);
    }

    fn backward(&mut self, output_gradients: &[f32]) {
        let (width, units) = (self.spec.inputs, self.spec.recurrent);
        let Tape { order, steps, observations, before, gates, recalled, joined, .. } =
            &mut self.tapes[1];
        let (networks, [carried, through_hidden]) =
            (&mut self.components.networks, &mut self.carried);
        networks[HEAD].backward(output_gradients);
        networks[HEAD].carry_to_inputs(joined);

        carried.clear();
        for step in steps.iter().rev() {
            // Sequences that end at this step have no gradient from a later one.
            carried.resize(step.len() * units, 0.0);
            for (sums, &row) in carried.chunks_exact_mut(units).zip(&order[step.clone()]) {
                let from_head = &joined[(row + 1) * width - units..][..units];
                sums.iter_mut().zip(from_head).for_each(|(sum, gradient)| *sum += gradient);
            }
            let places = rows(step, 3 * units);
            let (gates, recalled) = (&mut gates[places.clone()], &mut recalled[places]);
            kernels::gru_slopes(
                self.simd,
                units,
                &before[rows(step, units)],
                [gates, recalled, carried],
            );
            if step.start > 0 {
                through_hidden.resize(carried.len(), 0.0);
                networks[HIDDEN].linear_input_gradients(recalled, through_hidden);
                carried.iter_mut().zip(&*through_hidden).for_each(|(sum, part)| *sum += part);
            }
        }
        networks[INPUT].linear_backward(observations, gates);
        networks[HIDDEN].linear_backward(before, recalled);
    }

    fn chain(&mut self, continues: &[bool]) {
        continues.clone_into(&mut self.continues);
    }

    fn states(&self) -> &[f32] {
        &self.tapes[0].after
    }

    fn gradient_norm_squared(&self) -> f64 {
        self.components.gradient_norm_squared()
    }

    fn step(&mut self, step: AdamStep) {
        self.components.step(step);
    }

    fn blend_from(&mut self, source: &dyn Network, share: f32) {
        let source: &Self = (source as &dyn Any).downcast_ref().expect("the networks differ");
        let pairs = self.components.networks.iter_mut().zip(&source.components.networks);
        pairs.for_each(|(own, source)| own.blend_from(&**source, share));
    }

    fn weights(&self) -> Archive {
        self.components.store(Network::weights)
    }

    fn set_weights(&mut self, weights: &Archive) -> Result<()> {
        self.components.load(weights.clone(), |network, own| network.set_weights(&own))
    }

    fn gradients(&self) -> Archive {
        self.components.store(Network::gradients)
    }

    fn save(&self) -> Result<Archive> {
        self.components.save()
    }

    fn restore(&mut self, state: Archive) -> Result<()> {
        self.components.load(state, Network::restore)
    }
}
