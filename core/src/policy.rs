//! Things that act.

use crate::random::{RngExt, Stream};
use crate::{Episode, Error, Result, Signals, Space, Split};

/// What a policy is shown when a decision is due.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Percept<'a> {
    /// The raw observation; the policy applies its own normaliser.
    pub observation: &'a [f32],
    /// The allowed actions, branches concatenated; empty if all are.
    pub mask: &'a [bool],
    /// The env's signals. Only those in [`AlgorithmConfig::signals`](crate::AlgorithmConfig::signals)
    /// are sure to be current.
    pub signals: Signals<'a>,
}

impl<'a> Percept<'a> {
    /// An observation and a mask, with no signals.
    pub fn new(observation: &'a [f32], mask: &'a [bool]) -> Self {
        Self { observation, mask, signals: Signals::new(&[]) }
    }
}

/// What a policy made of each choice, in the order of an action mask. For flattened actions there is
/// a number for each combination of choices, with the last branch varying fastest.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Preferences {
    /// The chance with which it would draw each choice in training.
    Probabilities(Vec<f32>),
    /// The return that it expects after each choice, in the units that it was trained in.
    Values(Vec<f32>),
}

/// Chooses actions, and does not learn.
pub trait Policy: Send {
    /// Writes its action, one number per branch or element. A learned policy writes its best one.
    fn act(&mut self, percept: Percept, action: &mut [f64]) -> Result<()>;

    /// Writes its best actions, a row of `width` numbers each and the best first, and says how
    /// many it wrote. It is called in place of [`act`](Policy::act).
    fn rank(&mut self, percept: Percept, width: usize, actions: &mut [f64]) -> Result<usize> {
        self.act(percept, &mut actions[..width]).map(|()| 1)
    }

    /// The probabilities or values behind its last action, if it has any.
    fn preferences(&self) -> Option<Preferences> {
        None
    }

    /// The bytes of an ONNX model that acts as it does.
    fn to_onnx(&self) -> Result<Vec<u8>> {
        Err(Error::input("this algorithm's policy has no ONNX form"))
    }

    /// Hears that an episode starts.
    fn reset(&mut self, _episode: &Episode) {}
}

/// Draws uniformly among the allowed actions.
#[derive(Clone, Debug)]
pub struct RandomPolicy {
    actions: Space,
    stream: Stream,
}

impl RandomPolicy {
    const PURPOSE: &str = "random policy";

    /// A policy for this action space. Each episode gives it a new stream.
    pub fn new(actions: Space) -> Self {
        Self { actions, stream: Episode::held_out(Split::Test, 0).stream(Self::PURPOSE) }
    }

    /// Draws one action. An unbounded element of a `Box` is drawn within 2 of its other bound, or
    /// from -1 to 1.
    pub fn draw(
        space: &Space,
        mask: &[bool],
        stream: &mut Stream,
        action: &mut [f64],
    ) -> Result<()> {
        if let Space::Box { low, high } = space {
            for ((slot, &low), &high) in action.iter_mut().zip(low).zip(high) {
                let (low, high) = match (low.is_finite(), high.is_finite()) {
                    (true, true) => (low, high),
                    (true, false) => (low, low + 2.0),
                    (false, true) => (high - 2.0, high),
                    (false, false) => (-1.0, 1.0),
                };
                let share = stream.random::<f64>();
                *slot = f64::from(low) + (f64::from(high) - f64::from(low)) * share;
                // Rounding to 32 bits may have moved either bound outwards.
                if low.next_up() <= high.next_down() {
                    *slot = slot.clamp(low.next_up().into(), high.next_down().into());
                } else if let Ok(declared) = low.to_string().parse() {
                    *slot = declared;
                }
            }
        }
        let mut start = 0;
        for (slot, &size) in action.iter_mut().zip(space.branches()) {
            let choice = if mask.is_empty() {
                Some(stream.random_range(0..size))
            } else {
                let mut allowed = (0..size).filter(|choice| mask[start + choice]);
                allowed.nth(stream.random_range(0..allowed.clone().count().max(1)))
            };
            *slot = choice.ok_or_else(|| Error::input("the mask allows no action"))? as f64;
            start += size;
        }
        Ok(())
    }
}

impl Policy for RandomPolicy {
    fn act(&mut self, percept: Percept, action: &mut [f64]) -> Result<()> {
        Self::draw(&self.actions, percept.mask, &mut self.stream, action)
    }

    fn reset(&mut self, episode: &Episode) {
        self.stream = episode.stream(Self::PURPOSE);
    }
}
