//! Custom modules behind the `Network` trait.

use rlgrid_burn::burn::module::Module;
use rlgrid_burn::burn::nn::{BatchNorm, BatchNormConfig, Linear, LinearConfig};
use rlgrid_burn::burn::tensor::{Device, Tensor};
use rlgrid_burn::{Forward, burn, register_module};
use rlgrid_core::random::stream;
use rlgrid_core::{ErrorKind, Result};
use rlgrid_network::{AdamStep, Init, Network, NetworkSpec};
use serde_json::json;

use crate::{ALGORITHMS, Training, cpu_backends};

/// Has running statistics, a frozen part, and a part that no loss reaches.
#[derive(Module, Debug)]
struct Mixed {
    frozen: Linear,
    norm: BatchNorm,
    head: Linear,
    unused: Linear,
}

impl Forward for Mixed {
    fn new(spec: &NetworkSpec, device: &Device) -> Result<Self> {
        let outputs = if spec.hidden == [1] { 7 } else { spec.outputs };
        Ok(Self {
            frozen: LinearConfig::new(spec.inputs, 6).init(device).no_grad(),
            norm: BatchNormConfig::new(6).init(device),
            head: LinearConfig::new(6, outputs).init(device),
            unused: LinearConfig::new(2, 2).init(device),
        })
    }

    fn forward(&self, inputs: Tensor<2>) -> Tensor<2> {
        self.head.forward(self.norm.forward(self.frozen.forward(inputs)))
    }
}

register_module!("mixed", Mixed);

const INPUTS: [f32; 6] = [0.5, -1.0, 2.0, 0.1, 0.3, -0.7];

fn mixed(backend: &str, seed: u64) -> Box<dyn Network> {
    let spec = NetworkSpec::new(2, &[], 1).module(Some("mixed"));
    spec.build(backend, &mut stream(seed, "weights", 0)).unwrap()
}

fn update(network: &mut dyn Network) {
    let mut outputs = [0.0; 3];
    network.forward(&INPUTS, &mut outputs);
    network.backward(&outputs.map(|output| output - 1.0));
    network.step(AdamStep::new(0.05, 1e-8));
}

fn inferred(network: &mut dyn Network) -> [f32; 3] {
    let mut outputs = [0.0; 3];
    network.infer(&INPUTS, &mut outputs);
    outputs
}

#[test]
fn first_weights_depend_on_the_stream_alone_whatever_other_threads_draw() {
    for backend in cpu_backends() {
        let draw = |seed| (0..8).map(|_| mixed(backend, seed).weights()).collect::<Vec<_>>();
        let [first, second] = std::thread::scope(|scope| {
            [0, 1].map(|seed| scope.spawn(move || draw(seed))).map(|thread| thread.join().unwrap())
        });
        assert!(first.iter().all(|weights| *weights == first[0]));
        assert!(second.iter().all(|weights| *weights == second[0]));
        assert_ne!(first[0], second[0]);
    }
}

#[test]
fn a_perceptron_starts_the_same_on_every_backend() {
    let spec = NetworkSpec::new(3, &[5], 2).init(Init::Orthogonal(0.01));
    let weights = |backend| spec.build(backend, &mut stream(0, "weights", 0)).unwrap().weights();
    cpu_backends().for_each(|backend| assert_eq!(weights(backend), weights("fused")));
}

#[test]
fn only_the_parameters_that_the_loss_reaches_are_trained() {
    for backend in cpu_backends() {
        let mut network = mixed(backend, 0);
        let before = network.weights();
        update(&mut *network);
        for ((name, old), (_, new)) in before.entries().zip(network.weights().entries()) {
            let is_fixed = name.starts_with("frozen") || name.starts_with("unused");
            assert_eq!(old == new, is_fixed, "{name} on {backend}");
        }
    }
}

#[test]
fn a_restored_module_acts_and_continues_to_the_bit() {
    for backend in cpu_backends() {
        let (mut unbroken, mut resumed) = (mixed(backend, 0), mixed(backend, 1));
        (0..3).for_each(|_| update(&mut *unbroken));
        assert_ne!(inferred(&mut *resumed), [0.0; 3]);
        resumed.restore(unbroken.save().unwrap()).unwrap();
        assert_eq!(inferred(&mut *unbroken), inferred(&mut *resumed));
        for _ in 0..2 {
            update(&mut *unbroken);
            update(&mut *resumed);
        }
        assert_eq!(unbroken.save().unwrap(), resumed.save().unwrap());
    }
}

#[test]
fn every_algorithm_trains_a_custom_module() {
    for (backend, algorithm) in cpu_backends().flat_map(|b| ALGORITHMS.map(|a| (b, a))) {
        let mut training =
            Training::new(algorithm, "cartpole", backend, json!({ "module": "mixed" }));
        let head = |training: &Training| training.algorithm.weights().unwrap().take("policy.head");
        let before = head(&training);
        training.run(64);
        assert_ne!(before, head(&training), "{algorithm} on {backend}");
    }
}

#[test]
fn what_cannot_work_is_refused_by_name() {
    for backend in cpu_backends() {
        let spec = |hidden: &[usize], name| NetworkSpec::new(2, hidden, 1).module(name);
        let stream = &mut stream(0, "weights", 0);
        let deeper = spec(&[1, 1], None).build("fused", stream).unwrap().weights();
        let refusals = [
            (spec(&[], Some("mixd")).build(backend, stream), "did you mean `mixed`"),
            (spec(&[1], Some("mixed")).build(backend, stream), "[2, 7], not [2, 1]"),
            (spec(&[], Some("mixed")).load(backend, &deeper), "has no place"),
            (spec(&[1], None).load(backend, &deeper), "has no place"),
            (spec(&[1, 2], None).load(backend, &deeper), "shape"),
        ];
        for (result, words) in refusals {
            let error = result.err().expect(words);
            assert!(
                error.kind() == ErrorKind::Input && error.to_string().contains(words),
                "{error}"
            );
        }
    }
    assert!(rlgrid_burn::device("felx").unwrap_err().to_string().contains("did you mean `flex`"));
}
