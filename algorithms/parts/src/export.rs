//! A policy as one ONNX model, normaliser included.
//!
//! | | name | type and shape |
//! |---|---|---|
//! | input | `observation` | `float [batch, n]`, raw |
//! | input, if the env has masks | `mask` | `bool [batch, m]`, branches concatenated |
//! | output | `action` | `int64 [batch]`, `int64 [batch, branches]` or `float [batch, n]` |
//! | input and output, if it is recurrent | `state`, `next_state` | `float [batch, units]` |

mod network;

use rlgrid_core::{Items, Result, Space};
use rlgrid_onnx::{BOOL, Builder, FLOAT, INT64};

use crate::layout::Element;
use crate::normalizer::Scaling;
use crate::{ActionLayout, NetworkPolicy};

pub(crate) fn to_onnx(policy: &NetworkPolicy) -> Result<Vec<u8>> {
    let (mut graph, layout) = (Builder::default(), &policy.layout);
    let mut observation = graph.input("observation", FLOAT, &[layout.observed()]);
    let mask = (layout.mask_len > 0).then(|| graph.input("mask", BOOL, &[layout.space.mask_len()]));
    if let (Some(items), Some(mask)) = (layout.items, &mask) {
        observation = empty_masked(&mut graph, &observation, mask, items, layout.observed());
    }
    if let Some(scaling) = policy.normalizer.scaling() {
        observation = normalized(&mut graph, &observation, scaling);
    }
    let (outputs, next_state) = network::add(&mut graph, &*policy.network, observation)?;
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
    if let Some(state) = next_state {
        graph.output("next_state", &state, FLOAT, &[layout.memory]);
    }
    Ok(graph.encode())
}

fn normalized(graph: &mut Builder, observation: &str, scaling: &Scaling) -> String {
    let mut value = graph.with_row("Sub", observation, &scaling.mean);
    value = graph.with_row("Mul", &value, &scaling.scale);
    let [low, high] = [-scaling.clip, scaling.clip].map(|bound| graph.floats(&[], &[bound]));
    value = graph.op("Clip", &[value, low, high], &[]);
    let Some(items) = scaling.items else { return value };
    keep_items(graph, &value, (observation, items.features), items, scaling.mean.len())
}

/// As a task does before its policy sees the observation.
fn empty_masked(
    graph: &mut Builder,
    value: &str,
    mask: &str,
    items: Items,
    width: usize,
) -> String {
    let allowed = graph.cast(mask, FLOAT);
    keep_items(graph, value, (&allowed, items.choices), items, width)
}

/// Empties each item of `value` whose own `each` columns of `evidence` are all zero.
fn keep_items(
    graph: &mut Builder,
    value: &str,
    (evidence, each): (&str, usize),
    items: Items,
    width: usize,
) -> String {
    let own = graph.integers(&[items.count, each], 0..items.count * each);
    let own = graph.op("Gather", &[evidence, &own], &[("axis", 1)]);
    let is_kept = graph.any_nonzero(&own, 2);
    let is_kept = graph.op("Flatten", &[is_kept], &[]);
    let is_kept = graph.with_column(&is_kept, 1.0);
    let is_kept =
        graph.columns(&is_kept, (0..width).map(|at| items.count.min(at / items.features)));
    graph.op("Mul", &[value, &is_kept], &[])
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
