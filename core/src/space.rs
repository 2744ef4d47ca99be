//! The shapes of actions and observations.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Error, Result, require};

/// A set of actions or observations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Space {
    /// One choice among `n`.
    Discrete(usize),
    /// One choice per branch; branches may differ in size.
    MultiDiscrete(Vec<usize>),
    /// A real vector. In JSON an infinite bound is `null`.
    Box {
        /// The least value of each element.
        #[serde(deserialize_with = "lower_bounds")]
        low: Vec<f32>,
        /// The greatest value of each element.
        #[serde(deserialize_with = "upper_bounds")]
        high: Vec<f32>,
    },
}

impl Space {
    /// A real vector of `len` elements with no bounds.
    pub fn unbounded(len: usize) -> Self {
        Self::bounded(len, f32::NEG_INFINITY, f32::INFINITY)
    }

    /// A real vector of `len` elements that share their bounds.
    pub fn bounded(len: usize, low: f32, high: f32) -> Self {
        Self::Box { low: vec![low; len], high: vec![high; len] }
    }

    /// How many numbers make up one member of the space.
    pub fn width(&self) -> usize {
        match self {
            Self::Discrete(_) => 1,
            Self::MultiDiscrete(sizes) => sizes.len(),
            Self::Box { low, .. } => low.len(),
        }
    }

    /// The size of each discrete branch: one for `Discrete`, none for `Box`.
    pub fn branches(&self) -> &[usize] {
        match self {
            Self::Discrete(size) => std::slice::from_ref(size),
            Self::MultiDiscrete(sizes) => sizes,
            Self::Box { .. } => &[],
        }
    }

    /// The length of an action mask, which concatenates the branches.
    pub fn mask_len(&self) -> usize {
        self.branches().iter().sum()
    }

    /// The least and greatest action on each element of a `Box`. A bound such as 0.3 has no exact
    /// `f32`, and may have been rounded outwards; these lie within the bounds as they were declared.
    pub fn action_bounds(&self) -> Vec<(f32, f32)> {
        let Self::Box { low, high } = self else { return Vec::new() };
        let inner = |(&low, &high): (&f32, &f32)| {
            let least = if is_exact(low) { low } else { low.next_up() };
            let greatest = if is_exact(high) { high } else { high.next_down() };
            if least <= greatest { (least, greatest) } else { (low, low) }
        };
        low.iter().zip(high).map(inner).collect()
    }

    /// Checks that `values` is an action of this space. Bounds of a `Box` are left to the env.
    pub fn action<'a>(&self, values: &'a [f64]) -> Result<Action<'a>> {
        require!(
            values.len() == self.width(),
            "the action has {} numbers, but {self} takes {}",
            values.len(),
            self.width()
        );
        // A fold, unlike `all`, has no early exit and so vectorises.
        if !values.iter().fold(true, |finite, value| finite & value.is_finite()) {
            let value = values[values.iter().take_while(|value| value.is_finite()).count()];
            return Err(Error::non_finite(format!("the action holds {value}")));
        }
        // Casts to and from a signed integer are single instructions.
        let is_choice = |(&value, &size): (&f64, &usize)| {
            (value as i64 as usize) < size && value as i64 as f64 == value
        };
        if let Some(branch) = values.iter().zip(self.branches()).position(|pair| !is_choice(pair)) {
            return Err(Error::input(format!(
                "action branch {branch} is {}, but must be a whole number from 0 to {}",
                values[branch],
                self.branches()[branch] - 1
            )));
        }
        Ok(Action(values))
    }

    pub(crate) fn validate(&self) -> Result<()> {
        require!(self.width() > 0 && !self.branches().contains(&0), "{self} is empty");
        if let Self::Box { low, high } = self {
            let ordered = low.len() == high.len() && low.iter().zip(high).all(|(l, h)| l <= h);
            require!(ordered, "the bounds of {self} are not pairs with low <= high");
        }
        Ok(())
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Discrete(size) => write!(f, "Discrete({size})"),
            Self::MultiDiscrete(sizes) if sizes.len() > 12 => {
                write!(f, "MultiDiscrete({} branches)", sizes.len())
            }
            Self::MultiDiscrete(sizes) => write!(f, "MultiDiscrete({sizes:?})"),
            Self::Box { low, .. } => write!(f, "Box({})", low.len()),
        }
    }
}

fn lower_bounds<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<f32>, D::Error> {
    bounds(from, f32::NEG_INFINITY)
}

fn upper_bounds<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<f32>, D::Error> {
    bounds(from, f32::INFINITY)
}

fn bounds<'de, D: serde::Deserializer<'de>>(from: D, null: f32) -> Result<Vec<f32>, D::Error> {
    let narrow = |bound: f64| match bound as f32 {
        // 1.99999999 would become 2, which no later step could tell from a declared 2.
        near if !near.is_finite() || !is_exact(near) => near,
        near if null > 0.0 && f64::from(near) > bound => near.next_down(),
        near if null < 0.0 && f64::from(near) < bound => near.next_up(),
        near => near,
    };
    Ok(Vec::<Option<f64>>::deserialize(from)?.into_iter().map(|b| b.map_or(null, narrow)).collect())
}

/// Whether a number is exactly the decimal that it prints as, as 0.25 is and 0.3 is not.
fn is_exact(bound: f32) -> bool {
    bound.to_string().parse() == Ok(f64::from(bound))
}

/// One action: a number per branch or element. The host has checked it against the env's space.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Action<'a>(&'a [f64]);

impl<'a> Action<'a> {
    /// Wraps numbers that are already known to fit the space; [`Space::action`] checks.
    #[inline]
    pub fn new(values: &'a [f64]) -> Self {
        Self(values)
    }

    /// The choice in a `Discrete` space.
    #[inline]
    pub fn index(self) -> usize {
        self.branch(0)
    }

    /// The choice on one branch of a `MultiDiscrete` space.
    #[inline]
    pub fn branch(self, branch: usize) -> usize {
        self.0[branch] as usize
    }

    /// All the numbers, as a `Box` space gives them.
    #[inline]
    pub fn values(self) -> &'a [f64] {
        self.0
    }
}
