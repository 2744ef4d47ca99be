//! Networks whose parts each see some of the inputs: set networks, and teams of agents.

use std::any::Any;
use std::ops::Range;

use rlgrid_core::{Archive, Items, Result};

use crate::{AdamStep, Components, Network, NetworkSpec};

/// A network inside a larger one. It is applied once for each of its routes, to a row that holds
/// the route's own inputs, zeros up to the widest route's, the `common` inputs, and if it
/// `is_told_route` a one-hot code of the route.
#[derive(Clone, Debug, PartialEq)]
#[doc(hidden)]
pub struct Part {
    pub name: String,
    pub spec: NetworkSpec,
    pub routes: Vec<Route>,
    pub common: Range<usize>,
    pub is_told_route: bool,
    /// Whether a route whose own inputs are all zero is passed over.
    pub skips_empty: bool,
    /// Multiplies its outputs.
    pub weight: f32,
}

/// One use of a [`Part`].
#[derive(Clone, Debug, PartialEq)]
#[doc(hidden)]
pub struct Route {
    pub inputs: Range<usize>,
    /// The whole network's outputs to which the part's first few are added.
    pub outputs: Vec<usize>,
}

impl Part {
    /// A part with the layers of `whole`, and as many inputs and outputs as its routes need.
    pub fn new(
        name: impl Into<String>,
        whole: &NetworkSpec,
        routes: Vec<Route>,
        common: Range<usize>,
        is_told_route: bool,
    ) -> Self {
        let widest = |len: fn(&Route) -> usize| routes.iter().map(len).max().unwrap_or(0);
        let code = if is_told_route { routes.len() } else { 0 };
        let spec = NetworkSpec {
            inputs: widest(|route| route.inputs.len()) + common.len() + code,
            outputs: widest(|route| route.outputs.len()),
            parts: Vec::new(),
            ..whole.clone()
        };
        let (name, skips_empty, weight) = (name.into(), false, 1.0);
        Self { name, spec, routes, common, is_told_route, skips_empty, weight }
    }

    /// Where the common inputs start in its row.
    pub fn common_start(&self) -> usize {
        self.spec.inputs - self.common.len() - usize::from(self.is_told_route) * self.routes.len()
    }

    fn gather(&self, inputs: &[f32], width: usize, batch: &mut Batch) {
        batch.inputs.clear();
        batch.uses.clear();
        let common_start = self.common_start();
        for (row, inputs) in inputs.chunks_exact(width).enumerate() {
            for (at, route) in self.routes.iter().enumerate() {
                let own = &inputs[route.inputs.clone()];
                if self.skips_empty && Items::is_empty(own) {
                    continue;
                }
                let start = batch.inputs.len();
                batch.uses.push((row, at));
                batch.inputs.extend_from_slice(own);
                batch.inputs.resize(start + common_start, 0.0);
                batch.inputs.extend_from_slice(&inputs[self.common.clone()]);
                if self.is_told_route {
                    batch.inputs.extend((0..self.routes.len()).map(|code| f32::from(code == at)));
                }
            }
        }
        batch.outputs.resize(batch.uses.len() * self.spec.outputs, 0.0);
    }
}

/// A part's rows in one pass.
#[derive(Clone, Default)]
struct Batch {
    /// The row and the route that each came from.
    uses: Vec<(usize, usize)>,
    inputs: Vec<f32>,
    /// Its outputs, and then the loss's gradient there.
    outputs: Vec<f32>,
}

/// The sum of its parts, on any backend.
pub(crate) struct Composite {
    spec: NetworkSpec,
    components: Components<dyn Network>,
    /// Each part's batch in the last `forward`, and last the one that `infer` uses.
    batches: Vec<Batch>,
}

impl Composite {
    pub fn boxed(
        spec: &NetworkSpec,
        build: impl FnMut(&NetworkSpec) -> Result<Box<dyn Network>>,
    ) -> Result<Box<dyn Network>> {
        let names = spec.parts.iter().map(|part| part.name.clone()).collect();
        let networks =
            spec.parts.iter().map(|part| &part.spec).map(build).collect::<Result<_>>()?;
        let batches = vec![Batch::default(); spec.parts.len() + 1];
        let components = Components { names, networks };
        Ok(Box::new(Self { spec: spec.clone(), components, batches }))
    }

    fn run(&mut self, inputs: &[f32], outputs: &mut [f32], is_taped: bool) {
        let Self { spec, components, batches } = self;
        spec.rows(inputs, outputs);
        outputs.fill(0.0);
        for (at, (part, network)) in spec.parts.iter().zip(&mut components.networks).enumerate() {
            let batch = &mut batches[if is_taped { at } else { spec.parts.len() }];
            part.gather(inputs, spec.inputs, batch);
            if is_taped {
                network.forward(&batch.inputs, &mut batch.outputs);
            } else {
                network.infer(&batch.inputs, &mut batch.outputs);
            }
            for (&(row, route), own) in
                batch.uses.iter().zip(batch.outputs.chunks(part.spec.outputs))
            {
                for (column, value) in part.routes[route].outputs.iter().zip(own) {
                    outputs[row * spec.outputs + column] += part.weight * value;
                }
            }
        }
    }
}

impl Network for Composite {
    fn spec(&self) -> &NetworkSpec {
        &self.spec
    }

    fn infer(&mut self, inputs: &[f32], outputs: &mut [f32]) {
        /// Rows taken at a time, since each may become a row for every item.
        const ROWS: usize = 256;
        self.spec.rows(inputs, outputs);
        let outputs = outputs.chunks_mut(ROWS * self.spec.outputs);
        for (inputs, outputs) in inputs.chunks(ROWS * self.spec.inputs).zip(outputs) {
            self.run(inputs, outputs, false);
        }
    }

    fn forward(&mut self, inputs: &[f32], outputs: &mut [f32]) {
        self.run(inputs, outputs, true);
    }

    fn backward(&mut self, output_gradients: &[f32]) {
        let Self { spec, components, batches } = self;
        for ((part, network), batch) in spec.parts.iter().zip(&mut components.networks).zip(batches)
        {
            batch.outputs.fill(0.0);
            let rows = batch.outputs.chunks_mut(part.spec.outputs);
            for (&(row, route), own) in batch.uses.iter().zip(rows) {
                for (column, gradient) in part.routes[route].outputs.iter().zip(own) {
                    *gradient = part.weight * output_gradients[row * spec.outputs + column];
                }
            }
            network.backward(&batch.outputs);
        }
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

    fn device(&self) -> Option<String> {
        self.components.networks.first()?.device()
    }
}
