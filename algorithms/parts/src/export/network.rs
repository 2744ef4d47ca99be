//! A network as operations of an ONNX graph.

use rlgrid_core::{Archive, Error, Result, require};
use rlgrid_network::{Activation, Network, NetworkSpec, Part};
use rlgrid_onnx::{Builder, FLOAT};

/// Gives the network's outputs for scaled observations and, if it is recurrent, its next state.
pub(super) fn add(
    graph: &mut Builder,
    network: &dyn Network,
    observation: String,
) -> Result<(String, Option<String>)> {
    let (spec, mut weights) = (network.spec(), network.weights());
    require!(spec.module.is_none(), "a custom module cannot be exported; it stays on Burn");
    if spec.recurrent > 0 {
        let (outputs, state) = recurrent(graph, spec, weights, observation)?;
        return Ok((outputs, Some(state)));
    }
    if spec.parts.is_empty() {
        return Ok((perceptron(graph, spec, &weights, observation)?, None));
    }
    let padded = graph.with_column(&observation, 0.0);
    let padded = graph.with_column(&padded, 1.0);
    let each =
        spec.parts.iter().map(|own| part(graph, spec, own, &weights.take(&own.name), &padded));
    let terms = each.collect::<Result<Vec<_>>>()?;
    Ok((graph.op("Sum", &terms, &[]), None))
}

fn perceptron(
    graph: &mut Builder,
    spec: &NetworkSpec,
    weights: &Archive,
    mut value: String,
) -> Result<String> {
    let activation = match spec.activation {
        Activation::Tanh => "Tanh",
        Activation::Relu => "Relu",
        _ => return Err(Error::input("this policy's activation cannot be exported")),
    };
    for layer in spec.layers() {
        if layer.index > 0 {
            value = graph.op(activation, &[value], &[]);
        }
        let (weight, bias) = layer.read(weights)?;
        let weight = graph.floats(&[layer.outputs, layer.inputs], weight);
        let bias = graph.floats(&[layer.outputs], bias);
        value = graph.op("Gemm", &[value, weight, bias], &[("transB", 1)]);
    }
    Ok(value)
}

fn recurrent(
    graph: &mut Builder,
    spec: &NetworkSpec,
    mut weights: Archive,
    observation: String,
) -> Result<(String, String)> {
    let (units, [input, hidden, head]) = (spec.recurrent, spec.recurrent_components());
    let state = graph.input("state", FLOAT, &[units]);
    let mut gates = |(name, spec): (&str, NetworkSpec), value: &String| {
        let all = perceptron(graph, &spec, &weights.take(name), value.clone())?;
        Ok::<_, Error>([0, 1, 2].map(|gate| graph.columns(&all, gate * units..(gate + 1) * units)))
    };
    let ([a_r, a_z, a_n], [b_r, b_z, b_n]) = (gates(input, &observation)?, gates(hidden, &state)?);
    let mut gate = |function, sum: [String; 2]| {
        let sum = graph.op("Add", &sum, &[]);
        graph.op(function, &[sum], &[])
    };
    let (reset, update) = (gate("Sigmoid", [a_r, b_r]), gate("Sigmoid", [a_z, b_z]));
    let recalled = graph.op("Mul", &[reset, b_n], &[]);
    let candidate = graph.op("Add", &[a_n, recalled], &[]);
    let candidate = graph.op("Tanh", &[candidate], &[]);
    let kept = graph.op("Sub", &[&state, &candidate], &[]);
    let kept = graph.op("Mul", &[update, kept], &[]);
    let next = graph.op("Add", &[candidate, kept], &[]);
    let joined = graph.op("Concat", &[&observation, &next], &[("axis", 1)]);
    Ok((perceptron(graph, &head.1, &weights.take(head.0), joined)?, next))
}

/// What one part adds to the outputs. `padded` is the observation, then a 0 and then a 1.
fn part(
    graph: &mut Builder,
    whole: &NetworkSpec,
    part: &Part,
    weights: &Archive,
    padded: &str,
) -> Result<String> {
    let (zero, routes, own) = (whole.inputs, part.routes.len(), part.common_start());
    let columns = part.routes.iter().enumerate().flat_map(|(at, route)| {
        let code = (0..routes).map(move |code| zero + usize::from(code == at));
        let own = route.inputs.clone().chain(std::iter::repeat(zero)).take(own);
        own.chain(part.common.clone()).chain(code).take(part.spec.inputs)
    });
    let columns = graph.integers(&[routes, part.spec.inputs], columns);
    let rows = graph.op("Gather", &[padded, &columns], &[("axis", 1)]);
    let rows = graph.op("Flatten", &[rows], &[("axis", 2)]);
    let mut outputs = perceptron(graph, &part.spec, weights, rows.clone())?;
    if part.skips_empty {
        let features = graph.columns(&rows, 0..own);
        let is_present = graph.any_nonzero(&features, 1);
        outputs = graph.op("Mul", &[outputs, is_present], &[]);
    }
    let width = routes * part.spec.outputs;
    let outputs = graph.reshape(&outputs, &[width]);
    let mut scatter = vec![0.0; width * whole.outputs];
    for (at, route) in part.routes.iter().enumerate() {
        for (output, column) in route.outputs.iter().enumerate() {
            scatter[(at * part.spec.outputs + output) * whole.outputs + column] = part.weight;
        }
    }
    let scatter = graph.floats(&[width, whole.outputs], &scatter);
    Ok(graph.op("MatMul", &[outputs, scatter], &[]))
}
