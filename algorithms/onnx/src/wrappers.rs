//! Puts a policy's wrappers into its model.
//!
//! Whatever they remember goes into the model's `state`: a flag that the episode has begun, each
//! wrapper's part, the action being held, and last the policy's own state. It starts as zeros.

use prost::Message;
use rlgrid_core::{Error, Result, TaskSpec, Transform};

use crate::proto::{self, Graph};
use crate::{BOOL, Builder, FLOAT, INT64};

/// A model of [`Builder`]'s that takes the observation as it is before the task's wrappers.
pub fn with_wrappers(model: Vec<u8>, task: &TaskSpec) -> Result<Vec<u8>> {
    let mut transforms = Vec::new();
    for wrapper in &task.wrappers {
        let name = &wrapper.name;
        let unfit = || Error::input(format!("an ONNX model cannot hold the wrapper `{name}`"));
        transforms.push((wrapper.transform.as_ref().ok_or_else(unfit)?, wrapper.inputs));
    }
    transforms.retain(|(transform, _)| **transform != Transform::Unchanged);
    if transforms.is_empty() {
        return Ok(model);
    }
    let model = proto::Model::decode(&*model).ok();
    let wrapped = model.and_then(|model| wrap(model.graph, &transforms, task));
    wrapped.map(Builder::encode).ok_or_else(|| Error::input("its wrappers cannot be added"))
}

/// The model's `state`, as it is handed out piece by piece, and the pieces of `next_state`.
#[derive(Default)]
struct Memory {
    used: usize,
    next: Vec<String>,
}

impl Memory {
    fn take(&mut self, graph: &mut Builder, width: usize) -> String {
        self.used += width;
        graph.columns("state", self.used - width..self.used)
    }

    /// The piece that was taken next becomes `new` if the decision `reaches` it, and else stays.
    fn keep(&mut self, graph: &mut Builder, reaches: &str, [new, old]: [&str; 2]) -> String {
        self.next.push(graph.op("Where", &[reaches, new, old], &[]));
        self.next[self.next.len() - 1].clone()
    }
}

fn wrap(policy: Graph, transforms: &[(&Transform, usize)], task: &TaskSpec) -> Option<Builder> {
    let (mut graph, mut memory) = (Builder::default(), Memory::default());
    let actions = &task.env.actions;
    let mut value = graph.input("observation", FLOAT, &[transforms.first()?.1]);
    if task.env.masked {
        graph.input("mask", BOOL, &[actions.mask_len()]);
    }
    let units = policy.inputs.iter().find(|input| input.name == "state");
    let units = units.map_or(Some(0), |state| state.kind.tensor.shape.dimensions.get(1)?.size)?;
    let remembers = |(t, _): &(&Transform, _)| !matches!(t, Transform::Window { frames: 1, .. });
    if units == 0 && !transforms.iter().any(remembers) {
        for (transform, _) in transforms {
            let Transform::Window { columns, .. } = transform else { return None };
            value = graph.columns(&value, columns.iter().copied());
        }
        let (output, action) = graph.inline(policy, &[("observation", &value)])?.pop()?;
        graph.give(output, &action);
        return Some(graph);
    }

    let flag = memory.take(&mut graph, 1);
    let has_begun = graph.cast(&flag, BOOL);
    // Whether a decision is due at this depth, or an earlier wrapper repeats the action.
    let mut is_due = graph.op("Equal", &[&flag, &flag], &[]);
    memory.next.push(graph.cast(&is_due, FLOAT));
    let held_at = 1 + transforms.iter().map(state_width).sum::<usize>();
    let held = graph.columns("state", held_at..held_at + actions.width());
    for stage @ &(transform, inputs) in transforms {
        let old = (state_width(stage) > 0).then(|| memory.take(&mut graph, state_width(stage)));
        match (transform, old) {
            (Transform::Window { columns, .. }, None) => {
                value = graph.columns(&value, columns.iter().copied());
            }
            (Transform::Window { frames, columns }, Some(old)) => {
                let first = graph.columns(&value, (0..state_width(stage)).map(|at| at % inputs));
                let earlier = graph.op("Where", &[&has_begun, &old, &first], &[]);
                let all = graph.op("Concat", &[earlier, value], &[("axis", 1)]);
                let latest = graph.columns(&all, inputs..frames * inputs);
                memory.keep(&mut graph, &is_due, [&latest, &old]);
                value = graph.columns(&all, columns.iter().copied());
            }
            (&Transform::Repeat(steps), Some(played)) => {
                let can_repeat = can_repeat(&mut graph, &flag, &held, task);
                let count = graph.with_row("Add", &played, &[1.0]);
                let limit = graph.floats(&[], &[steps as f32]);
                let count = graph.op("Mod", &[count, limit], &[("fmod", 1)]);
                let count = graph.op("Mul", &[count, can_repeat], &[]);
                memory.keep(&mut graph, &is_due, [&count, &played]);
                let repeats = graph.cast(&count, BOOL);
                let decides = graph.op("Not", &[repeats], &[]);
                is_due = graph.op("And", &[is_due, decides], &[]);
            }
            _ => return None,
        }
    }
    memory.used += actions.width();
    let own = if units > 0 { memory.take(&mut graph, units as usize) } else { String::new() };
    graph.input("state", FLOAT, &[memory.used]);
    let mut outputs =
        graph.inline(policy, &[("observation", &value), ("state", &own)])?.into_iter();

    let (output, chosen) = outputs.next()?;
    let chosen = graph.cast(&chosen, FLOAT);
    let chosen = graph.reshape(&chosen, &[actions.width()]);
    let action = memory.keep(&mut graph, &is_due, [&chosen, &held]);
    if let Some((_, new)) = outputs.next() {
        memory.keep(&mut graph, &is_due, [&new, &own]);
    }
    let tensor = &output.kind.tensor;
    let action = graph.reshape(&action, &[actions.width()][..tensor.shape.dimensions.len() - 1]);
    let action = graph.cast(&action, tensor.element_type);
    graph.give(output, &action);
    let next = graph.op("Concat", &memory.next, &[("axis", 1)]);
    graph.output("next_state", &next, FLOAT, &[memory.used]);
    Some(graph)
}

fn state_width(&(transform, inputs): &(&Transform, usize)) -> usize {
    match transform {
        Transform::Window { frames, .. } => frames.saturating_sub(1) * inputs,
        _ => 1,
    }
}

/// 1 if the episode has begun and the mask still allows the `held` action, and else 0.
fn can_repeat(graph: &mut Builder, has_begun: &str, held: &str, task: &TaskSpec) -> String {
    if !task.env.masked {
        return has_begun.to_owned();
    }
    let sizes = task.env.actions.branches();
    let starts =
        graph.integers(&[sizes.len()], (0..sizes.len()).map(|at| sizes[..at].iter().sum()));
    let places = graph.cast(held, INT64);
    let places = graph.op("Add", &[places, starts], &[]);
    let forbidden = graph.op("Not", &["mask"], &[]);
    let forbidden = graph.cast(&forbidden, FLOAT);
    let forbidden = graph.op("GatherElements", &[forbidden, places], &[("axis", 1)]);
    let is_forbidden = graph.any_nonzero(&forbidden, 1);
    let difference = graph.op("Sub", &[has_begun, &is_forbidden], &[]);
    graph.op("Relu", &[difference], &[])
}
