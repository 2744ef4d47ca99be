//! Exports a policy of PPO, DQN or SAC-discrete as one ONNX model, normaliser included.
//! This is the inside of `rlg export`, and has no API of its own.
//!
//! | | name | type and shape |
//! |---|---|---|
//! | input | `observation` | `float [batch, n]`, raw |
//! | input, if the env has masks | `mask` | `bool [batch, m]`, branches concatenated |
//! | output | `action` | `int64 [batch]`, `int64 [batch, branches]` or `float [batch, n]` |

mod builder;
mod proto;

use prost::Message;
use rlgrid_algorithms::internal::{GreedyPolicy, Head};
use rlgrid_algorithms::network::Activation;
use rlgrid_core::{EnvSpec, Error, Result, Space, require};

use crate::builder::Builder;

const IR_VERSION: i64 = 8;
const OPERATOR_SET: i64 = 17;

/// The bytes of an `.onnx` file that acts as `policy` does on the env that it was trained on.
#[doc(hidden)]
pub fn export(policy: &GreedyPolicy, env: &EnvSpec) -> Result<Vec<u8>> {
    let mut graph = Builder::default();
    graph.0.name = "policy".to_owned();
    let outputs = perceptron(&mut graph, policy)?;
    let mask = env.masked.then(|| graph.input("mask", proto::BOOL, &[env.mask_len()]));
    let (action, element_type) = match policy.head() {
        Head::Branched { sizes, skipped, .. } => {
            (branched(&mut graph, &outputs, mask.as_deref(), sizes, *skipped), proto::INT64)
        }
        Head::Flattened { sizes, skipped, .. } => {
            (flattened(&mut graph, &outputs, mask.as_deref(), sizes, *skipped), proto::INT64)
        }
        Head::Clipped { low, high, .. } => {
            let raised = graph.with_row("Max", &outputs, low);
            (graph.with_row("Min", &raised, high), proto::FLOAT)
        }
        _ => return Err(Error::input("this policy's head cannot be exported")),
    };
    if let Space::Discrete(_) = env.actions {
        let axis = graph.integers(&[1], [1]);
        let action = graph.op("Squeeze", &[action, axis], &[]);
        graph.output("action", &action, element_type, &[]);
    } else {
        graph.output("action", &action, element_type, &[env.actions.width()]);
    }
    let model = proto::Model {
        ir_version: IR_VERSION,
        producer_name: "rlg".to_owned(),
        producer_version: env!("CARGO_PKG_VERSION").to_owned(),
        graph: graph.0,
        opset_import: proto::OperatorSet { version: OPERATOR_SET },
    };
    Ok(model.encode_to_vec())
}

/// From the raw observation to the network's outputs.
fn perceptron(graph: &mut Builder, policy: &GreedyPolicy) -> Result<String> {
    let (spec, weights) = (policy.network().spec(), policy.network().weights());
    require!(
        spec.module.is_none(),
        "only perceptrons can be exported; a custom module stays on Burn"
    );
    let mut value = graph.input("observation", proto::FLOAT, &[spec.inputs]);
    if let Some(scaling) = policy.scaling() {
        value = graph.with_row("Sub", &value, &scaling.mean);
        value = graph.with_row("Mul", &value, &scaling.scale);
        let [low, high] = [-scaling.clip, scaling.clip].map(|bound| graph.floats(&[], &[bound]));
        value = graph.op("Clip", &[value, low, high], &[]);
    }
    let activation = match spec.activation {
        Activation::Tanh => "Tanh",
        Activation::Relu => "Relu",
        _ => return Err(Error::input("this policy's activation cannot be exported")),
    };
    for layer in spec.layers() {
        if layer.index > 0 {
            value = graph.op(activation, &[value], &[]);
        }
        let (weight, bias) = layer.read(&weights)?;
        let (weight, bias) = (
            graph.floats(&[layer.outputs, layer.inputs], weight),
            graph.floats(&[layer.outputs], bias),
        );
        value = graph.op("Gemm", &[value, weight, bias], &[("transB", 1)]);
    }
    Ok(value)
}

fn branched(
    graph: &mut Builder,
    outputs: &str,
    mask: Option<&str>,
    sizes: &[usize],
    skipped: usize,
) -> String {
    let (mut choices, mut start) = (Vec::new(), 0);
    for size in sizes {
        let scores = graph.columns(outputs, skipped + start..skipped + start + size);
        let allowed = mask.map(|mask| graph.columns(mask, start..start + size));
        choices.push(best(graph, scores, allowed, true));
        start += size;
    }
    graph.op("Concat", &choices, &[("axis", 1)])
}

fn flattened(
    graph: &mut Builder,
    outputs: &str,
    mask: Option<&str>,
    sizes: &[usize],
    skipped: usize,
) -> String {
    let combinations: usize = sizes.iter().product();
    let choice = |combination: usize, branch: usize| {
        combination / sizes[branch + 1..].iter().product::<usize>() % sizes[branch]
    };
    let mut allowed: Option<String> = None;
    if let Some(mask) = mask {
        for branch in 0..sizes.len() {
            let start: usize = sizes[..branch].iter().sum();
            let own = graph.columns(
                mask,
                (0..combinations).map(|combination| start + choice(combination, branch)),
            );
            allowed =
                Some(allowed.map_or(own.clone(), |others| graph.op("And", &[others, own], &[])));
        }
    }
    let scores = graph.columns(outputs, skipped..skipped + combinations);
    let combination = best(graph, scores, allowed, false);
    let table =
        (0..combinations * sizes.len()).map(|at| choice(at / sizes.len(), at % sizes.len()));
    let table = graph.integers(&[combinations, sizes.len()], table);
    graph.op("Gather", &[table, combination], &[("axis", 0)])
}

/// The first of each row's greatest allowed scores, as a column or as a vector.
fn best(
    graph: &mut Builder,
    mut scores: String,
    allowed: Option<String>,
    as_column: bool,
) -> String {
    if let Some(allowed) = allowed {
        let never = graph.floats(&[], &[f32::NEG_INFINITY]);
        scores = graph.op("Where", &[allowed, scores, never], &[]);
    }
    graph.op("ArgMax", &[scores], &[("axis", 1), ("keepdims", as_column.into())])
}
