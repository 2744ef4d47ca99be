//! Reads the reference vectors in `tests/data`.

use rlgrid_core::settings::{self, Settings};
use rlgrid_core::{Archive, Budget, EnvSpec, Scalars, Schema, Space, Status, TaskSpec};
use rlgrid_network::{Network, NetworkSpec};
use rlgrid_parts::{Model, TwinCritics};
use serde_json::{Value, json};

pub fn start() -> Budget {
    Budget::new(0, None)
}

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

/// The defaults, with the references' sizes and then a case's settings laid over them.
pub fn configured<C: Settings>(hyper: &Value, extra: Value) -> C {
    let mut all = serde_json::to_value(C::default()).unwrap();
    for more in [&json!({ "hidden": [5, 4], "batch_size": 12 }), hyper, &extra] {
        settings::merge(&mut all, more);
    }
    serde_json::from_value(all).unwrap()
}

pub fn load(network: &mut dyn Network, layers: &Value) {
    let mut weights = Archive::new();
    for (layer, given) in network.spec().layers().zip(items(layers)) {
        layer.write(&mut weights, floats(&given["w"]), floats(&given["b"]));
    }
    network.set_weights(&weights).unwrap();
}

pub fn load_critics(critics: &mut TwinCritics, params: &Value) {
    for (twin, name) in ["q1", "q2"].into_iter().enumerate() {
        load(&mut *critics.online[twin], &params[name]);
        load(&mut *critics.targets[twin], &params[format!("{name}_target")]);
    }
}

pub fn logged(model: &mut impl Model) -> Scalars {
    let mut log = Scalars::default();
    model.log(start(), &mut log);
    log
}

#[track_caller]
pub fn assert_close(got: &[f32], want: &Value, place: &str) {
    let want = floats(want);
    let close = got.iter().zip(&want).all(|(g, w)| (g - w).abs() <= 1e-5 * w.abs().max(1.0));
    assert!(close && got.len() == want.len(), "{place}: {got:?} is not {want:?}");
}

#[track_caller]
pub fn assert_weights(network: &dyn Network, want: &Value, place: &str) {
    assert_layers(network.spec(), &network.weights(), want, place);
}

#[track_caller]
pub fn assert_gradients(network: &dyn Network, want: &Value, place: &str) {
    assert_layers(network.spec(), &network.gradients(), want, place);
}

#[track_caller]
fn assert_layers(spec: &NetworkSpec, got: &Archive, want: &Value, place: &str) {
    for (layer, want) in spec.layers().zip(items(want)) {
        let (weight, bias) = layer.read(got).unwrap();
        assert_close(weight, &want["w"], place);
        assert_close(bias, &want["b"], place);
    }
}
