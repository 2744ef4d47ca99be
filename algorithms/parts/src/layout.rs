//! How a network's outputs stand for an env's actions.

use std::ops::Range;

use rlgrid_core::{Archive, Items, Result, Space, TaskSpec, require};

use crate::math::argmax;
use crate::table::branch_mask;
use crate::{Categorical, Distribution, Gaussian, MultiDiscrete};

const MAX_COMBINATIONS: usize = 65_536;
/// Some envs write the largest `f32` where they mean no bound.
const UNBOUNDED: f32 = 1e30;
/// Marks the weights of an actor that acts from -1 to 1. Others act in the env's own units.
const NORMALIZED: &str = "normalized_actions";

/// What the outputs of an actor's network mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Head {
    /// The logit of each discrete choice, or the mean of each continuous element.
    Stochastic,
    /// The Q-value of each discrete choice.
    Values,
    /// The state's value, and then the advantage of each discrete choice.
    DuelingValues,
    /// The mean of each continuous element before tanh, and then the logarithms of the deviations.
    SquashedGaussian,
    /// Each continuous element before tanh.
    Tanh,
}

/// One element of a continuous action: `clamp(center + scale * x, low, high)`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Element {
    pub center: f32,
    pub scale: f32,
    pub low: f32,
    pub high: f32,
}

/// A task as its networks see it. Learners know only these actions and masks: to them a flattened
/// space is one large branch, and a bounded continuous element runs from -1 to 1.
#[derive(Clone, Debug)]
pub struct ActionLayout {
    /// What the actor's outputs mean.
    pub head: Head,
    /// The length of a row of the actor's inputs: an observation, and then its `memory`.
    pub inputs: usize,
    /// The length of a recurrent actor's state; otherwise 0.
    pub memory: usize,
    /// The length of a row of the actor's outputs.
    pub outputs: usize,
    /// How many outputs come before the choices' scores: a dueling network's value.
    pub skipped: usize,
    /// Where each branch lies among the scores and in the mask; none if actions are continuous.
    pub branches: Vec<Range<usize>>,
    /// The length of an action.
    pub action_len: usize,
    /// The length of a mask; 0 if the env has none.
    pub mask_len: usize,
    pub(crate) space: Space,
    pub(crate) items: Option<Items>,
    pub(crate) is_flattened: bool,
    pub(crate) elements: Vec<Element>,
    is_normalized: bool,
}

impl ActionLayout {
    /// The layout of a task for an actor with this head.
    pub fn new(task: &TaskSpec, multi_discrete: MultiDiscrete, head: Head) -> Result<Self> {
        let space = task.env.actions.clone();
        let mut sizes = space.branches().to_vec();
        let is_flattened = multi_discrete == MultiDiscrete::Flatten && sizes.len() > 1;
        if is_flattened {
            sizes = vec![sizes.into_iter().fold(1, usize::saturating_mul)];
            require!(
                sizes[0] <= MAX_COMBINATIONS,
                "{space} has more than {MAX_COMBINATIONS} combinations, too many to flatten; \
                 set `algo.multi_discrete` to `branch`"
            );
        }
        let mut scores = 0;
        let next_branch = |size: &usize| {
            scores += size;
            scores - size..scores
        };
        let branches: Vec<_> = sizes.iter().map(next_branch).collect();
        let action_len = if scores == 0 { space.width() } else { branches.len() };
        let skipped = usize::from(head == Head::DuelingValues);
        let outputs = match head {
            _ if scores > 0 => skipped + scores,
            Head::SquashedGaussian => 2 * action_len,
            _ => action_len,
        };
        let layout = Self {
            head,
            inputs: task.observations.width(),
            memory: 0,
            items: task.items,
            outputs,
            skipped,
            branches,
            action_len,
            mask_len: if task.env.masked { scores } else { 0 },
            space,
            is_flattened,
            elements: Vec::new(),
            is_normalized: true,
        };
        Ok(layout.normalize_actions(true))
    }

    /// With `false`, continuous actions are in the env's own units.
    #[must_use]
    pub fn normalize_actions(mut self, is_normalized: bool) -> Self {
        let element = |(low, high): (f32, f32)| {
            let (center, scale) = match is_normalized && is_bounded(low, high) {
                true => (0.5 * (low + high), 0.5 * (high - low)),
                false => (0.0, 1.0),
            };
            Element { center, scale, low, high }
        };
        self.elements = self.space.action_bounds().into_iter().map(element).collect();
        Self { is_normalized, ..self }
    }

    /// For an on-policy actor with a GRU of this many units. Its state follows the observation in
    /// every row of a rollout, so a critic judges by what the actor remembers too.
    #[must_use]
    pub fn recurrent(self, units: usize) -> Self {
        Self { inputs: self.observed() + units, memory: units, ..self }
    }

    /// The length of an observation.
    pub fn observed(&self) -> usize {
        self.inputs - self.memory
    }

    /// Refuses continuous actions, on behalf of the algorithm called `name`.
    pub fn require_discrete(self, name: &str) -> Result<Self> {
        require!(
            !self.branches.is_empty(),
            "`{name}` needs discrete actions, but this env's are {}; `ppo` takes those, as do \
             `sac` and `td3`",
            self.space
        );
        Ok(self)
    }

    /// Refuses discrete and unbounded actions, on behalf of the algorithm called `name`.
    pub fn require_bounded(self, name: &str) -> Result<Self> {
        require!(
            self.branches.is_empty(),
            "`{name}` needs continuous actions, but this env's are {}; `ppo` takes those, as do \
             `dqn` and `sac-discrete`",
            self.space
        );
        for (at, &Element { low, high, .. }) in self.elements.iter().enumerate() {
            require!(
                is_bounded(low, high),
                "`{name}` needs bounded actions, but element {at} runs from {low:e} to {high:e}; \
                 `ppo` takes those"
            );
        }
        Ok(self)
    }

    /// The distribution of a [`Head::Stochastic`]: categorical for discrete actions, and for
    /// continuous ones Gaussian, starting from this log σ.
    pub fn distribution(&self, log_std: f32) -> Box<dyn Distribution> {
        if self.branches.is_empty() {
            Box::new(Gaussian::new(vec![log_std; self.action_len]))
        } else {
            Box::new(Categorical::new(self))
        }
    }

    /// The best allowed choice on one branch, given one row of outputs and its mask.
    #[inline]
    pub fn best_choice(&self, branch: &Range<usize>, outputs: &[f32], mask: &[bool]) -> usize {
        argmax(&outputs[self.skipped..][branch.clone()], branch_mask(mask, branch))
    }

    /// The score of one choice on one branch, given one row of outputs. With a dueling head it is
    /// V + A - mean A.
    #[inline]
    pub fn q_value(&self, branch: &Range<usize>, outputs: &[f32], choice: usize) -> f32 {
        let scores = &outputs[self.skipped..][branch.clone()];
        if self.skipped == 0 {
            return scores[choice];
        }
        outputs[0] + scores[choice] - scores.iter().sum::<f32>() / scores.len() as f32
    }

    /// Whether every discrete choice in a table of actions is one that its branch has.
    pub(crate) fn holds(&self, actions: &[f32]) -> bool {
        let mut choices = actions.iter().zip(self.branches.iter().cycle());
        choices.all(|(&choice, branch)| (choice as usize) < branch.len())
    }

    pub(crate) fn is_squashed(&self) -> bool {
        matches!(self.head, Head::SquashedGaussian | Head::Tanh)
    }

    /// Turns one of the env's masks into the network's.
    #[inline]
    pub(crate) fn read_mask(&self, env_mask: &[bool], mask: &mut [bool]) {
        if mask.is_empty() {
            return;
        }
        if !self.is_flattened {
            return mask.copy_from_slice(env_mask);
        }
        let (mut filled, mut rest) = (1, env_mask);
        mask[0] = true;
        for &size in self.space.branches() {
            // Backwards, so that each entry is read before it is overwritten.
            for at in (0..filled * size).rev() {
                mask[at] = mask[at / size] && rest[at % size];
            }
            (filled, rest) = (filled * size, &rest[size..]);
        }
    }

    /// Turns one of the network's actions into the env's.
    #[inline]
    pub(crate) fn write_action(&self, action: &[f32], env_action: &mut [f64]) {
        if self.is_flattened {
            let mut rest = action[0] as usize;
            for (slot, size) in env_action.iter_mut().zip(self.space.branches()).rev() {
                (*slot, rest) = ((rest % size) as f64, rest / size);
            }
        } else if self.elements.is_empty() {
            env_action.iter_mut().zip(action).for_each(|(slot, &choice)| *slot = choice.into());
        } else {
            for ((slot, x), to) in env_action.iter_mut().zip(action).zip(&self.elements) {
                *slot = (to.center + to.scale * x).clamp(to.low, to.high).into();
            }
        }
    }

    /// Turns one of the env's actions into the network's.
    pub(crate) fn read_action(&self, env_action: &[f64], action: &mut [f32]) {
        if self.is_flattened {
            let choices = env_action.iter().zip(self.space.branches());
            action[0] = choices.fold(0, |at, (&choice, size)| at * size + choice as usize) as f32;
            return;
        }
        action.iter_mut().zip(env_action).for_each(|(slot, &value)| *slot = value as f32);
        for (slot, from) in action.iter_mut().zip(&self.elements) {
            let offset = slot.clamp(from.low, from.high) - from.center;
            *slot = if from.scale > 0.0 { offset / from.scale } else { 0.0 };
        }
    }

    /// Records, beside an actor's weights, the units in which it acts.
    pub(crate) fn store(&self, archive: &mut Archive) -> Result<()> {
        if self.is_normalized && !self.elements.is_empty() {
            archive.put(NORMALIZED, &true)?;
        }
        Ok(())
    }

    /// The layout in the units of what [`store`](Self::store) left.
    pub(crate) fn as_stored(&self, archive: &Archive) -> Self {
        self.clone().normalize_actions(archive.contains(NORMALIZED))
    }

    /// Refuses to go on training weights that act in other units.
    pub(crate) fn check_stored(&self, archive: &Archive) -> Result<()> {
        let saved = archive.contains(NORMALIZED);
        require!(
            self.elements.is_empty() || self.is_normalized == saved,
            "the saved policy was trained with `algo.normalize_actions` = {saved}, and needs the \
             same here"
        );
        Ok(())
    }
}

fn is_bounded(low: f32, high: f32) -> bool {
    low > -UNBOUNDED && high < UNBOUNDED
}
