//! Observations as a batch of graphs, whose nodes are the positions of `topo_vect`.

use burn::tensor::{Device, Int, Tensor, TensorData};

use crate::wiring::{Grid, Wiring};

/// Added to the attention score of two nodes with no edge.
const NO_EDGE: f32 = -1e9;

pub(crate) struct Graphs {
    /// `[batch, nodes, features]`
    pub features: Tensor<3>,
    /// `[batch, nodes]`: 0 or 1 for the busbars, -1 if disconnected.
    pub topology: Tensor<2>,
    pub edges: Edges,
}

/// Each sample's own edges. A node has a slot for each of the few nodes that it could be joined to.
pub(crate) struct Edges {
    /// `[nodes * slots]`: each slot's place in a square of all pairs of nodes.
    pub pairs: Tensor<1, Int>,
    /// `[batch, 1, nodes, slots]`: 0 where the two are joined now, and [`NO_EDGE`] elsewhere.
    pub mask: Tensor<4>,
}

impl Graphs {
    pub fn new(wiring: &Wiring, observations: &[f32], device: &Device) -> Self {
        let (grid, nodes) = (&wiring.grid, wiring.grid.positions());
        let batch = observations.len() / wiring.observation_len();
        let (mut features, mut topology) = (Vec::new(), Vec::new());
        for row in observations.chunks(wiring.observation_len()) {
            let (own, busbars) = row.split_at(nodes * wiring.features);
            features.extend_from_slice(own);
            topology.extend_from_slice(busbars);
        }
        Self {
            edges: Edges::new(grid, &topology, device),
            features: tensor(features, [batch, nodes, wiring.features], device),
            topology: tensor(topology, [batch, nodes], device),
        }
    }
}

impl Edges {
    fn new(grid: &Grid, topology: &[f32], device: &Device) -> Self {
        let nodes = grid.positions();
        let slots = grid.neighbours.iter().map(Vec::len).max().unwrap_or(0);
        let each_slot = || {
            let of_node = |node| (0..slots).map(move |slot| (node, slot));
            let with_other = |(node, slot): (usize, usize)| (node, grid.neighbours[node].get(slot));
            (0..nodes).flat_map(of_node).map(with_other)
        };
        let pairs = each_slot().map(|(node, other)| (node * nodes + other.unwrap_or(&node)) as i32);
        let mut mask = Vec::with_capacity(topology.len() * slots);
        for busbars in topology.chunks(nodes) {
            let is_joined = |node: usize, other: usize| match grid.substation_at[node] {
                own if own == grid.substation_at[other] => busbars[other] == busbars[node],
                _ => busbars[node] >= 0.0,
            };
            mask.extend(each_slot().map(|(node, other)| match other {
                Some(&other) if is_joined(node, other) => 0.0,
                _ => NO_EDGE,
            }));
        }
        Self {
            pairs: Tensor::from_data(TensorData::new(pairs.collect(), [nodes * slots]), device),
            mask: tensor(mask, [topology.len() / nodes, 1, nodes, slots], device),
        }
    }
}

pub(crate) fn tensor<const D: usize>(
    values: Vec<f32>,
    shape: [usize; D],
    device: &Device,
) -> Tensor<D> {
    Tensor::from_data(TensorData::new(values, shape), device)
}

pub(crate) fn floats<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.into_data().iter().collect()
}
