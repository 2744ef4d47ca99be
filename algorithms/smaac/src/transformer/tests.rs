//! The block against its equations, written out with plain loops.

use rlgrid_core::random::{RngExt, stream};

use super::*;
use crate::graph::{Graphs, floats};
use crate::wiring::Wiring;

type Row = Vec<f64>;

fn apply(layer: &Linear, x: &[f64]) -> Row {
    let (weights, [_, outputs]) = (floats(layer.weight.val()), layer.weight.dims());
    let bias = layer.bias.as_ref().map_or(vec![0.0; outputs], |bias| floats(bias.val()));
    let output = |o: usize| {
        x.iter().enumerate().map(|(i, x)| x * f64::from(weights[i * outputs + o])).sum::<f64>()
    };
    (0..outputs).map(|o| output(o) + f64::from(bias[o])).collect()
}

fn each(a: &[f64], b: &[f64], f: impl Fn(f64, f64) -> f64) -> Row {
    a.iter().zip(b).map(|(a, b)| f(*a, *b)).collect()
}

fn positive(x: Row) -> Row {
    x.into_iter().map(|x| x.max(0.0)).collect()
}

fn standardised(x: &[f64]) -> Row {
    let mean = x.iter().sum::<f64>() / x.len() as f64;
    let variance = x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / x.len() as f64;
    x.iter().map(|x| (x - mean) / (variance + 1e-5).sqrt()).collect()
}

fn gated(gate: &Gate, x: &[f64], y: &[f64]) -> Row {
    let logistic = |a: f64, b: f64| 1.0 / (1.0 + (-a - b).exp());
    let z = each(&apply(&gate.update_from_output, y), &apply(&gate.update_from_input, x), logistic);
    let r = each(&apply(&gate.reset_from_output, y), &apply(&gate.reset_from_input, x), logistic);
    let kept = apply(&gate.candidate_from_input, &each(&r, x, |r, x| r * x));
    let h = each(&apply(&gate.candidate_from_output, y), &kept, |a, b| (a + b).tanh());
    (0..x.len()).map(|i| (1.0 - z[i]) * x[i] + z[i] * h[i]).collect()
}

fn expected(block: &Block, nodes: &[Row], node: usize, neighbours: &[usize]) -> Row {
    let project = |layer, node: usize| apply(layer, &standardised(&nodes[node]));
    let mut attended = vec![0.0; 6];
    for head in [0..3, 3..6] {
        let dot = |other| {
            each(&project(&block.query, node), &project(&block.key, other), |q, k| q * k)
                [head.clone()]
            .iter()
            .sum::<f64>()
        };
        let weight = |other| (dot(other) / 3f64.sqrt()).exp();
        let total: f64 = neighbours.iter().map(|&other| weight(other)).sum();
        for (&other, i) in neighbours.iter().flat_map(|other| head.clone().map(move |i| (other, i)))
        {
            attended[i] += weight(other) / total * project(&block.value, other)[i];
        }
    }
    let x = gated(
        &block.attention_gate,
        &nodes[node],
        &positive(apply(&block.attention_output, &attended)),
    );
    let hidden = positive(apply(&block.feed_hidden, &standardised(&x)));
    gated(&block.feed_gate, &x, &positive(apply(&block.feed_output, &hidden)))
}

#[test]
fn each_sample_attends_along_its_own_edges() {
    let config = SmaacConfig { width: 4, heads: 2, head_size: 3, ..SmaacConfig::default() };
    let (device, mut random) = (rlgrid_burn::device("flex").unwrap(), stream(0, "test", 0));
    let block = rlgrid_burn::seeded(&device, &mut random, |device| Ok(Block::new(&config, device)))
        .unwrap();
    assert_eq!(floats(block.feed_gate.update_from_input.bias.as_ref().unwrap().val()), [-2.0; 4]);

    // Position 0 is joined by a line to position 3, which is alone in its substation.
    let wiring =
        Wiring::of_grid(crate::wiring::Grid::new(vec![0, 0, 0, 1], vec![[0, 3]], [3, 18]), 4);
    let samples: [([f32; 4], [&[usize]; 4]); 3] = [
        ([0.0, 0.0, 0.0, 0.0], [&[0, 1, 2, 3], &[0, 1, 2], &[0, 1, 2], &[0, 3]]),
        ([0.0, 1.0, 0.0, 1.0], [&[0, 2, 3], &[1], &[0, 2], &[0, 3]]),
        ([-1.0, 0.0, 0.0, -1.0], [&[0], &[1, 2], &[1, 2], &[3]]),
    ];
    let mut observations: Vec<f32> = Vec::new();
    for (topology, _) in &samples {
        observations.extend((0..16).map(|_| random.random_range(-2.0..2.0f32)).chain(*topology));
    }
    let graphs = Graphs::new(&wiring, &observations, &device);
    let got = floats(block.forward(graphs.features.reshape([12, 4]), &graphs.edges));

    for (sample, (_, neighbours)) in samples.iter().enumerate() {
        let features = observations[sample * 20..][..16].chunks(4);
        let nodes: Vec<Row> =
            features.map(|row| row.iter().map(|&x| f64::from(x)).collect()).collect();
        for (node, neighbours) in neighbours.iter().enumerate() {
            for (want, got) in expected(&block, &nodes, node, neighbours)
                .iter()
                .zip(&got[sample * 16 + node * 4..])
            {
                assert!(
                    (want - f64::from(*got)).abs() < 1e-5,
                    "sample {sample}, node {node}: {got} for {want}"
                );
            }
        }
    }
}
