//! The network that a task and an algorithm's settings call for: a perceptron, a set network, or a
//! network for each of a team's agents.

use std::ops::Range;

use rlgrid_core::{Error, Items, Joint, Result, TaskSpec, require};
use rlgrid_network::{NetworkSpec, Part, Route};

use crate::{ActionLayout, CommonConfig, MultiDiscrete};

/// The value of `algo.module` that chooses a set network.
const SET: &str = "set";

/// Where the numbers for the action's choices, or continuous elements, lie among a network's outputs.
struct Scores {
    choices: usize,
    /// 1 if a dueling network's value comes first.
    skipped: usize,
    /// 2 if the deviations follow the means.
    copies: usize,
}

impl Scores {
    /// `None` for outputs that do not stand for the actions, such as a state's value.
    fn among(outputs: usize, task: &TaskSpec) -> Option<Self> {
        let (discrete, width) = (task.env.actions.mask_len(), task.env.actions.width());
        let choices = discrete.max(width);
        let (skipped, copies) = match outputs.checked_sub(choices)? {
            0 => (0, 1),
            1 if discrete > 0 => (1, 1),
            more if more == choices && discrete == 0 => (0, 2),
            _ => return None,
        };
        Some(Self { choices, skipped, copies })
    }

    fn of(&self, choices: impl Iterator<Item = usize> + Clone) -> Vec<usize> {
        let starts = (0..self.copies).map(|copy| self.skipped + copy * self.choices);
        starts.flat_map(|start| choices.clone().map(move |choice| start + choice)).collect()
    }
}

impl CommonConfig {
    /// The list whose items a set network scores, if one is asked for.
    pub(crate) fn set_items(&self, items: Option<Items>) -> Option<Items> {
        items.filter(|_| self.module.as_deref() == Some(SET))
    }

    pub(crate) fn spec(
        &self,
        task: &TaskSpec,
        inputs: usize,
        outputs: usize,
    ) -> Result<NetworkSpec> {
        let is_set = self.module.as_deref() == Some(SET);
        let mut spec = NetworkSpec::new(inputs, &self.hidden, outputs)
            .activation(self.activation)
            .module(self.module.as_deref().filter(|_| !is_set));
        let items = is_set.then(|| task.items.ok_or_else(no_items)).transpose()?;
        require!(
            !(is_set || task.joint.is_some())
                || self.multi_discrete == MultiDiscrete::Branch
                || task.env.actions.width() == 1,
            "items and joint agents choose their own actions, so `algo.multi_discrete` must be `branch`"
        );
        // A critic that is also given the action judges the whole, and stays a perceptron.
        if inputs == task.observations.width() {
            spec.parts = match (items, &task.joint, Scores::among(outputs, task)) {
                (Some(items), _, scores) => set(&spec, items, scores),
                (_, Some(joint), Some(scores)) => team(&spec, task, joint, &scores),
                _ => Vec::new(),
            };
        }
        Ok(spec)
    }

    pub(crate) fn actor_spec(&self, task: &TaskSpec, layout: &ActionLayout) -> Result<NetworkSpec> {
        for (other, is_given) in [
            ("`algo.module`", self.module.is_some()),
            ("`algo.teacher`", self.teacher().is_some()),
            ("joint `agents`", task.joint.is_some()),
        ] {
            require!(
                layout.memory == 0 || !is_given,
                "`algo.recurrent` does not work with {other}"
            );
        }
        Ok(self.spec(task, layout.inputs, layout.outputs)?.recurrent(layout.memory))
    }
}

fn no_items() -> Error {
    Error::input(
        "`algo.module` = `set` needs an observation that begins with a list of items, and this one \
         declares none (wrappers that change its length, and joint agents, drop the list)",
    )
}

/// One network scores each item from its own features and the common ones, and another gives the
/// remaining outputs from the common ones alone. A value is the sum of both over all the items.
fn set(whole: &NetworkSpec, items: Items, scores: Option<Scores>) -> Vec<Part> {
    let Items { count, features, choices, .. } = items;
    let (common, all) = (items.width()..whole.inputs, || (0..whole.outputs).collect());
    let route = |item: usize| Route {
        inputs: item * features..(item + 1) * features,
        outputs: scores.as_ref().map_or_else(all, |s| s.of(item * choices..(item + 1) * choices)),
    };
    let mut each = Part::new("item", whole, (0..count).map(route).collect(), common.clone(), false);
    each.skips_empty = true;
    each.weight = if scores.is_some() { 1.0 } else { (count as f32).sqrt().recip() };

    let rest = |s: &Scores| (0..s.skipped).chain(s.of(count * choices..s.choices)).collect();
    let outputs: Vec<usize> = scores.as_ref().map_or_else(all, rest);
    // With no common features, the route's code gives it a constant to work from.
    let (is_needed, is_told_route) = (!outputs.is_empty(), common.is_empty());
    let routes = vec![Route { inputs: 0..0, outputs }];
    let rest = is_needed.then(|| Part::new("common", whole, routes, common, is_told_route));
    [each].into_iter().chain(rest).collect()
}

/// Each agent's choices are scored from its own observation alone. A dueling value is the sum of
/// the agents' own.
fn team(whole: &NetworkSpec, task: &TaskSpec, joint: &Joint, scores: &Scores) -> Vec<Part> {
    let sizes = task.env.actions.branches();
    let choices_of = |&branch: &usize| -> Range<usize> {
        let Some(size) = sizes.get(branch) else { return branch..branch + 1 };
        let start = sizes[..branch].iter().sum();
        start..start + size
    };
    let mut observed = 0;
    let routes = joint.agents.iter().zip(&joint.widths).map(|(agent, width)| {
        observed += width;
        let own = scores.of(agent.branches.iter().flat_map(choices_of));
        Route {
            inputs: observed - width..observed,
            outputs: (0..scores.skipped).chain(own).collect(),
        }
    });
    if joint.shared {
        return vec![Part::new("shared", whole, routes.collect(), 0..0, true)];
    }
    let own = |(at, route)| Part::new(format!("agent-{at}"), whole, vec![route], 0..0, false);
    routes.enumerate().map(own).collect()
}
