//! Reads the reference vectors in `tests/data`.

use rlgrid_algorithms::network::{Activation, Network, NetworkSpec};
use rlgrid_core::{Archive, EnvSpec, Schema, Space, Status, TaskSpec};
use serde_json::Value;

pub fn file(name: &str) -> Value {
    let path = format!("{}/tests/data/{name}.json", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

/// Every number in nested arrays, with `true` as 1.
pub fn floats(value: &Value) -> Vec<f32> {
    match value {
        Value::Null => Vec::new(),
        Value::Bool(flag) => vec![f32::from(*flag)],
        Value::Array(list) => list.iter().flat_map(floats).collect(),
        number => vec![number.as_f64().unwrap() as f32],
    }
}

pub fn float(value: &Value) -> f32 {
    floats(value)[0]
}

pub fn flags(value: &Value) -> Vec<bool> {
    floats(value).iter().map(|&flag| flag == 1.0).collect()
}

pub fn status((terminated, truncated): (bool, bool)) -> Status {
    match (terminated, truncated) {
        (true, _) => Status::Terminated,
        (false, true) => Status::Truncated,
        (false, false) => Status::Running,
    }
}

/// A case's task: three inputs, and its `nvec` or else a Box as wide as its actions.
pub fn task(case: &Value) -> TaskSpec {
    let actions = match serde_json::from_value(case["nvec"].clone()) {
        Ok(sizes) => Space::MultiDiscrete(sizes),
        Err(_) => Space::unbounded(items(&case["batch"]["actions"][0]).len()),
    };
    let mut env = EnvSpec::new(actions, Schema::new());
    env.masked = ["masks", "next_masks"].iter().any(|key| !case["batch"][key].is_null());
    TaskSpec::new(env, Space::unbounded(3), Vec::new())
}

pub fn network(layers: &Value, activation: Activation) -> Box<dyn Network> {
    let spec = NetworkSpec::new(3, &[5, 4], items(&layers[2]["b"]).len()).activation(activation);
    let mut weights = Archive::new();
    for (layer, given) in spec.layers().zip(items(layers)) {
        layer.write(&mut weights, floats(&given["w"]), floats(&given["b"]));
    }
    spec.load("fused", &weights).unwrap()
}

#[track_caller]
pub fn assert_close(got: &[f32], want: &Value, place: &str) {
    let want = floats(want);
    let close = got.iter().zip(&want).all(|(g, w)| (g - w).abs() <= 1e-5 * w.abs().max(1.0));
    assert!(close && got.len() == want.len(), "{place}: {got:?} is not {want:?}");
}

#[track_caller]
pub fn assert_layers(got: &Archive, want: &Value, place: &str) {
    let spec = NetworkSpec::new(3, &[5, 4], items(&want[2]["b"]).len());
    for (layer, want) in spec.layers().zip(items(want)) {
        let (weight, bias) = layer.read(got).unwrap();
        assert_close(weight, &want["w"], place);
        assert_close(bias, &want["b"], place);
    }
}
