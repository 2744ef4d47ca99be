//! Observations as a batch of graphs, whose nodes are the positions of `topo_vect`.

use burn::tensor::{Device, Tensor, TensorData};

use crate::wiring::Wiring;

/// Added to the attention score of two nodes with no edge.
const NO_EDGE: f32 = -1e9;

pub(crate) struct Graphs {
    /// `[batch, nodes, features]`
    pub features: Tensor<3>,
    /// `[batch, nodes]`: 0 or 1 for the busbars, -1 if disconnected.
    pub topology: Tensor<2>,
    /// `[batch, 1, nodes, nodes]`: each sample's own edges, shared by all heads.
    pub edges: Tensor<4>,
}

impl Graphs {
    pub fn new(wiring: &Wiring, observations: &[f32], device: &Device) -> Self {
        let (grid, nodes) = (&wiring.grid, wiring.grid.positions());
        let batch = observations.len() / wiring.observation_len();
        let (mut features, mut topology) = (Vec::new(), Vec::new());
        let mut edges = vec![NO_EDGE; batch * nodes * nodes];
        for (row, edges) in
            observations.chunks(wiring.observation_len()).zip(edges.chunks_mut(nodes * nodes))
        {
            let (own, busbars) = row.split_at(nodes * wiring.features);
            features.extend_from_slice(own);
            topology.extend_from_slice(busbars);
            for (a, edges) in edges.chunks_mut(nodes).enumerate() {
                for (b, edge) in edges.iter_mut().enumerate() {
                    let same_busbar =
                        grid.substation_at[a] == grid.substation_at[b] && busbars[a] == busbars[b];
                    let same_line = grid.line_at[a].is_some() && grid.line_at[a] == grid.line_at[b];
                    if same_busbar || (same_line && busbars[a] >= 0.0) {
                        *edge = 0.0;
                    }
                }
            }
        }
        Self {
            features: tensor(features, [batch, nodes, wiring.features], device),
            topology: tensor(topology, [batch, nodes], device),
            edges: tensor(edges, [batch, 1, nodes, nodes], device),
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
