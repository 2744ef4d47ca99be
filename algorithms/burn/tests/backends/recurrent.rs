//! Burn's autodiff as the oracle for the fused GRU.

use std::collections::BTreeMap;

use burn::tensor::activation::sigmoid;
use burn::tensor::{Tensor, TensorData};
use rlgrid_core::random::{RngExt, stream};
use rlgrid_network::NetworkSpec;

use crate::cpu_backends;

fn assert_close(what: &str, fused: &[f32], burn: Tensor<2>) {
    let burn: Vec<f32> = burn.into_data().iter().collect();
    assert_eq!(fused.len(), burn.len(), "{what}");
    let distance: f32 = fused.iter().zip(&burn).map(|(a, b)| (a - b).powi(2)).sum();
    let length: f32 = burn.iter().map(|b| b * b).sum();
    assert!(length > 0.0 && distance.sqrt() < 1e-5 * length.sqrt(), "{what}: {fused:?} {burn:?}");
}

#[test]
fn the_gru_has_the_gradients_of_burns_autodiff() {
    let Some(backend) = cpu_backends().next() else { return };
    let device = rlgrid_burn::device(backend).unwrap();
    let matrix = |values: &[f32], rows: usize| -> Tensor<2> {
        Tensor::from_data(TensorData::new(values.to_vec(), [rows, values.len() / rows]), &device)
    };
    // Sequences of 3, 1, 6, 2 and 3 steps.
    let continues = [0, 1, 1, 0, 0, 1, 1, 1, 1, 1, 0, 1, 0, 1, 1].map(|flag| flag == 1);
    for (observed, units, hidden) in [(3, 5, &[7][..]), (2, 33, &[]), (20, 16, &[9, 4])] {
        let (width, random) = (observed + units, &mut stream(0, "test", 0));
        let mut fused =
            NetworkSpec::new(width, hidden, 2).recurrent(units).build("fused", random).unwrap();
        let mut draw = |len| (0..len).map(|_| random.random_range(-1.0..1.0)).collect::<Vec<f32>>();
        let (inputs, seeds) = (draw(continues.len() * width), draw(continues.len() * 2));
        let mut outputs = vec![0.0; seeds.len()];
        fused.chain(&continues);
        fused.forward(&inputs, &mut outputs);
        fused.backward(&seeds);

        let (weights, mut leaves) = (fused.weights(), BTreeMap::new());
        for (name, tensor) in weights.entries() {
            let rlgrid_core::Tensor::F32(shape, values) = tensor else { unreachable!() };
            let rows = if shape.len() == 2 { shape[0] } else { 1 };
            leaves.insert(name, matrix(values, rows).require_grad());
        }
        let linear = |name: &str, x: Tensor<2>| {
            let leaf = |part| leaves[&*format!("{name}.{part}")].clone();
            x.matmul(leaf("weight").transpose()) + leaf("bias")
        };
        let (mut state, mut expected) = (matrix(&[0.0], 1), Vec::new());
        for (row, continues) in inputs.chunks(width).zip(continues) {
            let x = matrix(&row[..observed], 1);
            let h = if continues { state } else { matrix(&row[observed..], 1) };
            let (a, b) = (
                linear("input.0", x.clone()).chunk(3, 1),
                linear("hidden.0", h.clone()).chunk(3, 1),
            );
            let [r, z] = [0, 1].map(|gate| sigmoid(a[gate].clone() + b[gate].clone()));
            let n = (a[2].clone() + r * b[2].clone()).tanh();
            state = (-z.clone() + 1.0) * n + z * h;
            let joined = Tensor::cat(vec![x, state.clone()], 1);
            let last =
                (0..hidden.len()).fold(joined, |x, at| linear(&format!("head.{at}"), x).tanh());
            expected.push(linear(&format!("head.{}", hidden.len()), last));
        }
        let expected = Tensor::cat(expected, 0);
        assert_close("outputs", &outputs, expected.clone());
        let gradients = (expected * matrix(&seeds, continues.len())).sum().backward();
        for (name, tensor) in fused.gradients().entries() {
            let rlgrid_core::Tensor::F32(_, values) = tensor else { unreachable!() };
            assert_close(name, values, leaves[name].grad(&gradients).unwrap());
        }
    }
}
