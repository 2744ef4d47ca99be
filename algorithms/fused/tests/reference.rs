//! The kernels against a plain f64 perceptron, on every level that this processor has.

use rlgrid_core::random::{RngExt, Stream, stream};
use rlgrid_core::{Archive, ErrorKind};
use rlgrid_fused::Level;
use rlgrid_network::{Activation, AdamStep, Init, Network, NetworkSpec};

/// Each layer's weight and then its bias, end to end.
fn flat(spec: &NetworkSpec, archive: &Archive) -> Vec<f64> {
    let parts = spec.layers().flat_map(|layer| <[&[f32]; 2]>::from(layer.read(archive).unwrap()));
    parts.flat_map(wide).collect()
}

fn wide(values: &[f32]) -> Vec<f64> {
    values.iter().copied().map(f64::from).collect()
}

fn draw(count: usize, stream: &mut Stream) -> Vec<f32> {
    (0..count).map(|_| stream.random_range(-2.0..2.0)).collect()
}

/// One row's input, hidden activations and output.
fn activations(spec: &NetworkSpec, mut parameters: &[f64], input: &[f32]) -> Vec<Vec<f64>> {
    let mut all = vec![wide(input)];
    for layer in spec.layers() {
        let weight = parameters.split_off(..layer.inputs * layer.outputs).unwrap();
        let bias = parameters.split_off(..layer.outputs).unwrap();
        let outputs = weight.chunks(layer.inputs).zip(bias).map(|(row, bias)| {
            let sum = bias + row.iter().zip(&all[layer.index]).map(|(w, x)| w * x).sum::<f64>();
            match spec.activation {
                _ if layer.index == spec.hidden.len() => sum,
                Activation::Tanh => sum.tanh(),
                _ => sum.max(0.0),
            }
        });
        all.push(outputs.collect());
    }
    all
}

fn outputs(spec: &NetworkSpec, parameters: &[f64], inputs: &[f32]) -> Vec<f64> {
    let rows = inputs.chunks(spec.inputs);
    rows.flat_map(|row| activations(spec, parameters, row).pop().unwrap()).collect()
}

fn gradient(spec: &NetworkSpec, parameters: &[f64], inputs: &[f32], seeds: &[f32]) -> Vec<f64> {
    let mut gradient = vec![0.0; parameters.len()];
    for (input, seed) in inputs.chunks(spec.inputs).zip(seeds.chunks(spec.outputs)) {
        let (all, mut delta) = (activations(spec, parameters, input), wide(seed));
        let mut end = parameters.len();
        for x in all.iter().rev().skip(1) {
            let bias = end - delta.len();
            end = bias - delta.len() * x.len();
            let mut back = vec![0.0; x.len()];
            for (o, delta) in delta.iter().enumerate() {
                gradient[bias + o] += delta;
                for (i, &y) in x.iter().enumerate() {
                    let is_tanh = spec.activation == Activation::Tanh;
                    let slope = if is_tanh { 1.0 - y * y } else { f64::from(y > 0.0) };
                    gradient[end + o * x.len() + i] += delta * y;
                    back[i] += delta * parameters[end + o * x.len() + i] * slope;
                }
            }
            delta = back;
        }
    }
    gradient
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64], tolerance: f64, case: &str) {
    assert_eq!(found.len(), expected.len(), "{case}");
    let scale = expected.iter().fold(0.1, |most, x| x.abs().max(most));
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= tolerance * scale, "{case}[{at}]: {found} {expected}");
    }
}

/// The same network on each level.
fn networks(spec: &NetworkSpec, seed: u64) -> impl Iterator<Item = (Level, Box<dyn Network>)> {
    let weights = spec.build("fused", &mut stream(seed, "weights", 0)).unwrap().weights();
    Level::available().map(move |level| {
        let mut network = level.network(spec).unwrap();
        network.set_weights(&weights).unwrap();
        (level, network)
    })
}

fn update(network: &mut dyn Network, inputs: &[f32], outputs: &mut [f32]) {
    network.forward(inputs, outputs);
    network.backward(outputs);
    assert!(network.gradient_norm_squared() > 0.0);
    network.step(AdamStep::new(1e-2, 1e-8));
}

#[test]
fn the_reference_gradient_matches_finite_differences() {
    let (spec, stream) = (NetworkSpec::new(3, &[5, 4], 2), &mut stream(0, "test", 0));
    let parameters = flat(&spec, &spec.build("fused", stream).unwrap().weights());
    let (inputs, seeds) = (draw(9, stream), draw(6, stream));
    let loss = |at: usize, shift: f64| {
        let mut shifted = parameters.clone();
        shifted[at] += shift;
        outputs(&spec, &shifted, &inputs).iter().zip(wide(&seeds)).map(|(y, s)| y * s).sum::<f64>()
    };
    let slopes = (0..parameters.len()).map(|at| (loss(at, 1e-6) - loss(at, -1e-6)) / 2e-6);
    let expected = gradient(&spec, &parameters, &inputs, &seeds);
    assert_close(&slopes.collect::<Vec<_>>(), &expected, 1e-7, "slopes");
}

#[test]
fn input_gradients_match_finite_differences() {
    for (hidden, width) in [(&[][..], 3), (&[20], 1), (&[17, 40], 2), (&[5, 4], 9)] {
        let (spec, stream) = (NetworkSpec::new(19, hidden, width), &mut stream(0, "test", 0));
        let (inputs, seeds) = (draw(5 * 19, stream), draw(5 * width, stream));
        for (level, mut network) in networks(&spec, 0) {
            let parameters = flat(&spec, &network.weights());
            let slope = |at: usize| {
                let [above, below] = [1e-3, -1e-3].map(|shift| {
                    let mut shifted = inputs.clone();
                    shifted[at] += shift;
                    let all = outputs(&spec, &parameters, &shifted);
                    (
                        f64::from(shifted[at]),
                        all.iter().zip(wide(&seeds)).map(|(y, s)| y * s).sum::<f64>(),
                    )
                });
                (above.1 - below.1) / (above.0 - below.0)
            };
            let (before, mut found) = (network.gradients(), vec![f32::NAN; inputs.len()]);
            network.forward(&inputs, &mut vec![0.0; seeds.len()]);
            network.input_gradients(&seeds, &mut found).unwrap();
            let expected: Vec<f64> = (0..inputs.len()).map(slope).collect();
            assert_close(&wide(&found), &expected, 1e-5, level.name());
            assert_eq!(network.gradients(), before);
        }
    }
}

#[test]
fn outputs_and_gradients_match_for_any_shape() {
    for seed in 0..64 {
        let stream = &mut stream(seed, "shape", 0);
        let mut size = || [1, 2, 4, 6, 7, 15, 16, 17, 40, 64, 100, 130][stream.random_range(0..12)];
        let hidden: Vec<usize> = (0..seed % 4).map(|_| size()).collect();
        let activation = [Activation::Tanh, Activation::Relu][(seed / 4 % 2) as usize];
        // The last few take several stages and blocks, and have each size in turn past a block.
        let (spec, most_rows) = match seed {
            60 => (NetworkSpec::new(5, &[210, 300], 9), 200),
            61 => (NetworkSpec::new(2, &[3], 25_000), 2),
            62 => (NetworkSpec::new(25_000, &[3], 7), 2),
            63 => (NetworkSpec::new(2, &[3], 7), 25_000),
            _ => (NetworkSpec::new(size(), &hidden, size()).activation(activation), size()),
        };
        let mut networks: Vec<_> = networks(&spec, seed).collect();
        let parameters = flat(&spec, &networks[0].1.weights());
        for rows in [most_rows, 0, 1, size() % 14] {
            let stream = &mut rlgrid_core::random::stream(seed, "batch", rows as u64);
            let (inputs, seeds) =
                (draw(rows * spec.inputs, stream), draw(rows * spec.outputs, stream));
            let expected = outputs(&spec, &parameters, &inputs);
            let expected_gradient = gradient(&spec, &parameters, &inputs, &seeds);
            let norm = expected_gradient.iter().map(|g| g * g).sum();
            for (level, network) in &mut networks {
                let case = format!("{level:?}, {rows} rows, {spec:?}");
                let (mut taped, mut alone) = (seeds.clone(), seeds.clone());
                network.forward(&inputs, &mut taped);
                assert_close(&wide(&taped), &expected, 1e-5, &case);
                network.infer(&inputs, &mut alone);
                assert_eq!(taped, alone, "{case}");
                for (input, output) in
                    inputs.chunks(spec.inputs).zip(alone.chunks_mut(spec.outputs))
                {
                    network.infer(input, output);
                }
                assert_eq!(taped, alone, "a row depends on its batch: {case}");
                network.backward(&seeds);
                assert_close(&flat(&spec, &network.gradients()), &expected_gradient, 1e-5, &case);
                assert_close(&[network.gradient_norm_squared()], &[norm], 1e-5, &case);
            }
        }
    }
}

#[test]
fn adam_follows_its_definition() {
    let spec = NetworkSpec::new(5, &[20, 9], 3);
    for (level, mut network) in networks(&spec, 0) {
        let stream = &mut stream(0, "batch", 0);
        let mut expected = flat(&spec, &network.weights());
        let mut moments = vec![(0.0, 0.0); expected.len()];
        for count in 1..=30 {
            network.forward(&draw(20, stream), &mut [0.0; 12]);
            network.backward(&draw(12, stream));
            network.step(AdamStep::new(1e-2, 1e-3).scaled(0.25));
            let gradient = flat(&spec, &network.gradients());
            for ((parameter, (m, v)), g) in expected.iter_mut().zip(&mut moments).zip(gradient) {
                *m = 0.9 * *m + 0.1 * (0.25 * g);
                *v = 0.999 * *v + 0.001 * (0.25 * g).powi(2);
                let spread = (*v / (1.0 - 0.999_f64.powi(count))).sqrt() + 1e-3;
                *parameter -= 1e-2 * *m / (1.0 - 0.9_f64.powi(count)) / spread;
            }
        }
        assert_close(&flat(&spec, &network.weights()), &expected, 1e-6, level.name());
    }
}

#[test]
fn moments_never_become_subnormal() {
    let spec = NetworkSpec::new(1, &[], 1);
    for (level, mut network) in networks(&spec, 0) {
        for count in 0..2000 {
            network.forward(&[1.0], &mut [0.0]);
            network.backward(&[if count == 0 { 1e-18 } else { 0.0 }]);
            network.step(AdamStep::new(1e-3, 0.0));
        }
        let mut state = network.save().unwrap();
        for moment in ["adam.m", "adam.v"] {
            assert_eq!(flat(&spec, &state.take(moment)), [0.0; 2], "{level:?}");
        }
        assert!(flat(&spec, &network.weights()).iter().all(|weight| weight.is_finite()));
    }
}

#[test]
fn activations_are_accurate_and_pass_nan_on() {
    for activation in [Activation::Tanh, Activation::Relu] {
        let spec = NetworkSpec::new(1, &[1], 1).activation(activation);
        let mut identity = Archive::new();
        spec.layers().for_each(|layer| layer.write(&mut identity, vec![1.0], vec![0.0]));
        let mut inputs: Vec<f32> = (-12_000..12_000).map(|x| x as f32 / 1000.0).collect();
        inputs.extend([1e-20, 1e30, -1e30]);
        let expected = outputs(&spec, &flat(&spec, &identity), &inputs);
        for (level, mut network) in networks(&spec, 0) {
            network.set_weights(&identity).unwrap();
            let mut found = inputs.clone();
            network.infer(&inputs, &mut found);
            for (found, expected) in wide(&found).iter().zip(&expected) {
                assert!((found - expected).abs() <= 4e-7 * expected.abs(), "{level:?} {expected}");
            }
            network.infer(&[f32::NAN], &mut found[..1]);
            assert!(found[0].is_nan(), "{level:?} {activation:?}");
        }
    }
}

#[test]
fn a_restored_network_continues_to_the_bit() {
    let spec = NetworkSpec::new(5, &[20, 9], 11);
    let (inputs, outputs) = (draw(20, &mut stream(0, "batch", 0)), &mut [0.0; 44]);
    for ((_, mut unbroken), (_, mut resumed)) in networks(&spec, 0).zip(networks(&spec, 1)) {
        update(&mut *unbroken, &inputs, outputs);
        resumed.forward(&[f32::NAN; 20], outputs);
        resumed.backward(outputs);
        resumed.step(AdamStep::new(1.0, 1.0));
        resumed.restore(unbroken.save().unwrap()).unwrap();
        for _ in 0..2 {
            update(&mut *unbroken, &inputs, outputs);
            update(&mut *resumed, &inputs, outputs);
        }
        assert_eq!(unbroken.save().unwrap(), resumed.save().unwrap());
    }
}

#[test]
fn blending_moves_part_of_the_way_and_copying_is_exact() {
    let spec = NetworkSpec::new(5, &[20], 3);
    for ((level, mut target), (_, source)) in networks(&spec, 0).zip(networks(&spec, 1)) {
        let (old, new) = (flat(&spec, &target.weights()), flat(&spec, &source.weights()));
        let expected: Vec<f64> = old.iter().zip(new).map(|(o, n)| 0.75 * o + 0.25 * n).collect();
        target.blend_from(&*source, 0.25);
        assert_close(&flat(&spec, &target.weights()), &expected, 1e-6, level.name());
        target.blend_from(&*source, 1.0);
        assert_eq!(target.weights(), source.weights());
    }
}

#[test]
fn orthogonal_weights_have_the_stated_gain() {
    let spec = NetworkSpec::new(3, &[8, 8], 2).init(Init::Orthogonal(0.01));
    let weights = spec.build("fused", &mut stream(0, "weights", 0)).unwrap().weights();
    for (layer, gain_squared) in spec.layers().zip([2.0, 2.0, 1e-4]) {
        let (weight, bias) = layer.read(&weights).unwrap();
        assert!(bias.iter().all(|&bias| bias == 0.0));
        let (count, length) = (layer.inputs.min(layer.outputs), layer.inputs.max(layer.outputs));
        let is_tall = layer.outputs > layer.inputs;
        let entry =
            |vector, at| weight[if is_tall { at * count + vector } else { vector * length + at }];
        for (a, b) in (0..count).flat_map(|a| (0..count).map(move |b| (a, b))) {
            let dot: f32 = (0..length).map(|at| entry(a, at) * entry(b, at)).sum();
            assert!((dot / gain_squared - f32::from(a == b)).abs() < 1e-5);
        }
    }
}

#[test]
fn what_cannot_work_is_refused_by_name() {
    let (spec, stream) = (NetworkSpec::new(4, &[8], 8), &mut stream(0, "weights", 0));
    let deeper = NetworkSpec::new(4, &[8, 8], 2).build("fused", stream).unwrap().weights();
    let refusals = [
        (spec.build("fsued", stream), "did you mean `fused`"),
        (spec.build("wgpu", stream), "Cargo feature `wgpu`"),
        (spec.clone().module(Some("gated")).build("fused", stream), "needs a Burn backend"),
        (NetworkSpec::new(4, &[0], 2).build("fused", stream), "algo.hidden"),
        (NetworkSpec::new(4, &[8; 17], 2).build("fused", stream), "the limit is 16"),
        (NetworkSpec::new(4, &[64], usize::MAX).build("fused", stream), "parameters"),
        (spec.load("fused", &deeper), "more than the 2 layers"),
        (NetworkSpec::new(5, &[8, 8], 2).load("fused", &deeper), "shape"),
    ];
    for (result, words) in refusals {
        let error = result.err().expect(words);
        assert!(error.kind() == ErrorKind::Input && error.to_string().contains(words), "{error}");
    }
}

#[test]
fn an_update_allocates_nothing() {
    let spec = NetworkSpec::new(5, &[32, 32], 15);
    let (inputs, outputs) = (draw(5 * 64, &mut stream(0, "batch", 0)), &mut [0.0; 15 * 64]);
    for ((_, mut online), (_, mut target)) in networks(&spec, 0).zip(networks(&spec, 1)) {
        let counts = [64, 64, 7, 64].map(|rows| {
            let allocations = allocation_counter::measure(|| {
                target.infer(&inputs[..5 * rows], &mut outputs[..15 * rows]);
                update(&mut *online, &inputs[..5 * rows], &mut outputs[..15 * rows]);
                target.blend_from(&*online, 0.5);
            });
            allocations.count_total
        });
        assert!(counts[0] > 0 && counts[1..] == [0; 3], "{counts:?}");
    }
}

/// Outputs, gradient and weights after a few updates. A recurrent network chains every third row.
fn trained(network: &mut dyn Network, rows: usize) -> (Vec<f32>, Archive, Archive) {
    let NetworkSpec { inputs, outputs, .. } = *network.spec();
    let (inputs, mut outputs) =
        (draw(rows * inputs, &mut stream(0, "batch", 0)), vec![0.0; rows * outputs]);
    for _ in 0..2 {
        network.chain(&(0..rows).map(|row| row % 3 > 0).collect::<Vec<_>>());
        update(network, &inputs, &mut outputs);
    }
    (outputs, network.gradients(), network.weights())
}

#[test]
fn every_level_agrees_with_the_scalar_code() {
    let floats = |archive: &Archive| -> Vec<f64> {
        archive
            .entries()
            .flat_map(|(_, tensor)| wide(bytemuck::cast_slice(tensor.as_bytes())))
            .collect()
    };
    let perceptron = NetworkSpec::new(23, &[70, 17], 3);
    for spec in [
        perceptron.clone().activation(Activation::Relu),
        perceptron.clone().recurrent(19),
        perceptron,
    ] {
        let all: Vec<_> =
            networks(&spec, 0).map(|(level, mut n)| (level, trained(&mut *n, 13))).collect();
        let (scalar, expected) = all.last().unwrap();
        assert_eq!(*scalar, Level::Scalar);
        for (level, found) in &all {
            assert_close(&wide(&found.0), &wide(&expected.0), 1e-4, level.name());
            assert_close(&floats(&found.1), &floats(&expected.1), 1e-4, level.name());
            assert_close(&floats(&found.2), &floats(&expected.2), 1e-3, level.name());
        }
    }
}

#[test]
fn a_wide_network_has_the_same_bits_on_any_number_of_threads() {
    for (spec, rows) in [
        (NetworkSpec::new(5, &[300, 530], 140), 101),
        (NetworkSpec::new(2100, &[64], 2).activation(Activation::Relu), 200),
        (NetworkSpec::new(5, &[1100, 1000], 1), 7),
    ] {
        let [one, others @ ..] = [1, 2, 3, 16].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| {
                let mut network = spec.build("fused", &mut stream(0, "weights", 0)).unwrap();
                (trained(&mut *network, rows), network.gradient_norm_squared())
            })
        });
        assert!(others.iter().all(|other| *other == one), "{spec:?}");
    }
}

#[test]
fn a_chain_of_rows_gives_what_steps_one_at_a_time_give() {
    let spec = NetworkSpec::new(3 + 5, &[6], 2).recurrent(5);
    for (level, mut network) in networks(&spec, 0) {
        let (mut inputs, mut chained) = (draw(4 * 8, &mut stream(0, "batch", 0)), [0.0; 8]);
        network.chain(&[false, true, true, true]);
        network.forward(&inputs, &mut chained);
        let (mut state, mut stepped) = (inputs[3..8].to_vec(), [0.0; 8]);
        for (row, outputs) in inputs.chunks_mut(8).zip(stepped.chunks_mut(2)) {
            row[3..].copy_from_slice(&state);
            network.infer(row, outputs);
            state = network.states().to_vec();
        }
        assert_close(&wide(&chained), &wide(&stepped), 1e-6, level.name());
    }
}
