//! Burn's autodiff as the oracle for the fused backward pass, on the algorithms' own batches.

use std::any::Any;
use std::cell::Cell;

use rlgrid_core::{Archive, Result, Tensor};
use rlgrid_network::{AdamStep, Backend, Network, NetworkSpec};
use serde_json::json;

use crate::{ALGORITHMS, Training, on_one_thread};

thread_local! {
    /// The Burn backend to compare with, and the relative error allowed.
    static ORACLE: Cell<(&'static str, f64)> = const { Cell::new(("", 0.0)) };
    /// How many gradients were compared, and the worst error among them.
    static TALLY: Cell<(usize, f64)> = const { Cell::new((0, 0.0)) };
}

/// Gives every call to a fused network and a Burn one, and compares what they make of it.
struct Twins([Box<dyn Network>; 2]);

inventory::submit! {
    Backend::new("twins", |spec, stream| {
        let twin = |backend| spec.build(backend, &mut stream.clone());
        Ok(Box::new(Twins([twin("fused")?, twin(ORACLE.get().0)?])))
    })
}

/// The distance between the two over the length of the second, or over `floor` if that is more.
#[track_caller]
fn assert_close(what: &str, fused: &[f32], burn: &[f32], floor: f64) -> f64 {
    assert_eq!(fused.len(), burn.len(), "{what}");
    let distance: f64 = fused.iter().zip(burn).map(|(a, b)| f64::from(a - b).powi(2)).sum();
    let length: f64 = burn.iter().map(|&b| f64::from(b).powi(2)).sum();
    let error = distance.sqrt() / length.sqrt().max(floor);
    assert!(error <= ORACLE.get().1, "{what} on {}: relative error {error:e}", ORACLE.get().0);
    error
}

fn floats(archive: &Archive) -> Vec<f32> {
    let tensors = archive.entries().filter_map(|(_, tensor)| match tensor {
        Tensor::F32(_, values) => Some(values),
        _ => None,
    });
    tensors.flatten().copied().collect()
}

impl Twins {
    fn outputs(&mut self, outputs: &mut [f32], call: impl Fn(&mut dyn Network, &mut [f32])) {
        let mut expected = outputs.to_vec();
        call(&mut *self.0[0], outputs);
        call(&mut *self.0[1], &mut expected);
        assert_close("outputs", outputs, &expected, 1.0);
    }

    /// Compares the weights and Adam's state, then moves them across so that errors do not add up.
    fn realign(&mut self) {
        let [fused, burn] = self.0.each_ref().map(|network| network.save().unwrap());
        assert!(fused.entries().map(|entry| entry.0).eq(burn.entries().map(|entry| entry.0)));
        for part in ["weights", "adam.m", "adam.v"] {
            let [fused, burn] = [&fused, &burn].map(|state| floats(&state.clone().take(part)));
            assert_close(part, &fused, &burn, f64::MIN_POSITIVE);
        }
        self.0[1].restore(fused).unwrap();
    }
}

impl Network for Twins {
    fn spec(&self) -> &NetworkSpec {
        self.0[0].spec()
    }

    fn infer(&mut self, inputs: &[f32], outputs: &mut [f32]) {
        self.outputs(outputs, |network, outputs| network.infer(inputs, outputs));
    }

    fn forward(&mut self, inputs: &[f32], outputs: &mut [f32]) {
        self.outputs(outputs, |network, outputs| network.forward(inputs, outputs));
    }

    fn backward(&mut self, output_gradients: &[f32]) {
        self.0.iter_mut().for_each(|network| network.backward(output_gradients));
        let [fused, burn] = self.0.each_ref().map(|network| floats(&network.gradients()));
        assert!(burn.iter().any(|&gradient| gradient != 0.0));
        let error = assert_close("gradients", &fused, &burn, 0.0);
        let (count, worst) = TALLY.get();
        TALLY.set((count + 1, worst.max(error)));
    }

    fn input_gradients(&mut self, at_outputs: &[f32], at_inputs: &mut [f32]) -> Result<()> {
        let mut expected = at_inputs.to_vec();
        self.0[0].input_gradients(at_outputs, at_inputs)?;
        self.0[1].input_gradients(at_outputs, &mut expected)?;
        assert_close("input gradients", at_inputs, &expected, f64::MIN_POSITIVE);
        Ok(())
    }

    fn gradient_norm_squared(&self) -> f64 {
        let [fused, burn] = self.0.each_ref().map(|network| network.gradient_norm_squared());
        assert_close("norm", &[fused.sqrt() as f32], &[burn.sqrt() as f32], 0.0);
        fused
    }

    fn step(&mut self, step: AdamStep) {
        self.0.iter_mut().for_each(|network| network.step(step));
        self.realign();
    }

    fn blend_from(&mut self, source: &dyn Network, share: f32) {
        let source: &Self = (source as &dyn Any).downcast_ref().unwrap();
        self.0.iter_mut().zip(&source.0).for_each(|(to, from)| to.blend_from(&**from, share));
        self.realign();
    }

    fn weights(&self) -> Archive {
        self.0[0].weights()
    }

    fn set_weights(&mut self, weights: &Archive) -> Result<()> {
        self.0.iter_mut().try_for_each(|network| network.set_weights(weights))
    }

    fn gradients(&self) -> Archive {
        self.0[0].gradients()
    }

    fn save(&self) -> Result<Archive> {
        self.0[0].save()
    }

    fn restore(&mut self, state: Archive) -> Result<()> {
        self.0.iter_mut().try_for_each(|network| network.restore(state.clone()))
    }
}

fn check(backend: &'static str, tolerance: f64) {
    on_one_thread(|| {
        ORACLE.set((backend, tolerance));
        let discrete = ALGORITHMS.map(|name| [(name, "cartpole"), (name, "probe-mask")]).concat();
        for (algorithm, env) in
            discrete.into_iter().chain([("sac", "pendulum"), ("td3", "pendulum")])
        {
            Training::new(algorithm, env, "twins", json!({})).run(64);
            let (count, worst) = TALLY.take();
            println!("{backend}, {algorithm}, {env}: {count} gradients, worst {worst:.1e}");
            assert!(count >= 3);
        }
    });
}

#[test]
#[cfg(feature = "flex")]
fn fused_agrees_with_flex() {
    check("flex", 1e-5);
}

#[test]
#[cfg(feature = "ndarray")]
fn fused_agrees_with_ndarray() {
    check("ndarray", 1e-5);
}

#[test]
#[cfg(feature = "wgpu")]
fn fused_agrees_with_wgpu() {
    check("wgpu", 1e-4);
}
