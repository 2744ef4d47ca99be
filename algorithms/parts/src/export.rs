//! A policy as one ONNX model, normaliser included.
//!
//! | | name | type and shape |
//! |---|---|---|
//! | input | `observation` | `float [batch, n]`, raw |
//! | input, if the env has masks | `mask` | `bool [batch, m]`, branches concatenated |
//! | output | `action` | `int64 [batch]`, `int64 [batch, branches]` or `float [batch, n]` |

use rlgrid_core::{Error, Result, Space, require};
use rlgrid_network::Activation;
use rlgrid_onnx::{BOOL, Builder, FLOAT, INT64};

use crate::layout::Element;
use crate::{ActionLayout, NetworkPolicy};

pub(crate) fn to_onnx(policy: &NetworkPolicy) -> Result<Vec<u8>> {
    let (mut graph, layout) = (Builder::default(), &policy.layout);
    let outputs = perceptron(&mut graph, policy)?;
    let mask = (layout.mask_len > 0).then(|| graph.input("mask", BOOL, &[layout.space.mask_len()]));
    let (mask, sizes, skipped) = (mask.as_deref(), layout.space.branches(), layout.skipped);
    let (action, element_type) = match sizes {
        [] => (continuous(&mut graph, outputs, layout), FLOAT),
        _ if layout.is_flattened => (flattened(&mut graph, &outputs, mask, sizes, skipped), INT64),
        _ => (branched(&mut graph, &outputs, mask, sizes, skipped), INT64),
    };
    if let Space::Discrete(_) = layout.space {
        let axis = graph.integers(&[1], [1]);
        let action = graph.op("Squeeze", &[action, axis], &[]);
        graph.output("action", &action, element_type, &[]);
    } else {
        graph.output("action", &action, element_type, &[layout.space.width()]);
    }
    Ok(graph.encode())
}

/// From the raw observation to the network's outputs.
fn perceptron(graph: &mut Builder, policy: &NetworkPolicy) -> Result<String> {
    let (spec, weights) = (policy.network.spec(), policy.network.weights());
    require!(
        spec.module.is_none(),
        "only perceptrons can be exported; a custom module stays on Burn"
    );
    let mut value = graph.input("observation", FLOAT, &[spec.inputs]);
    if let Some(scaling) = policy.normalizer.scaling() {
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

fn continuous(graph: &mut Builder, mut value: String, layout: &ActionLayout) -> String {
    if layout.is_squashed() {
        value = graph.columns(&value, 0..layout.action_len);
        value = graph.op("Tanh", &[value], &[]);
    }
    let row = |field: fn(&Element) -> f32| layout.elements.iter().map(field).collect::<Vec<_>>();
    value = graph.with_row("Mul", &value, &row(|element| element.scale));
    value = graph.with_row("Add", &value, &row(|element| element.center));
    value = graph.with_row("Max", &value, &row(|element| element.low));
    graph.with_row("Min", &value, &row(|element| element.high))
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
