//! Agents that learn at the same time. Their observations lie end to end in one task's.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::random::{self, RngExt, Stream};
use crate::{Agent, Observer, Result, Signals, Snapshot, Space, Tick, Transform, Wrapper, require};

/// How the agents that an env declares are trained.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Teamwork {
    /// One after another, each on the env as its own settings change it.
    #[default]
    InTurn,
    /// At the same time and for the env's whole reward, each with weights of its own.
    Joint,
    /// Likewise, but with one set of weights, which is told which agent it acts for.
    Shared,
    /// Not at all: one policy sees the whole observation and takes every action.
    Central,
}

/// The agents of a task in which they learn at the same time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Joint {
    /// The agents, in the order of their observations.
    pub agents: Vec<Agent>,
    /// The length of each agent's observation.
    pub widths: Vec<usize>,
    /// Whether they share one set of weights.
    pub shared: bool,
}

/// An observer or a wrapper for each agent, with the lengths of its input and its output.
pub(crate) struct PerAgent<T: ?Sized>(pub Vec<(Box<T>, usize, usize)>);

impl<T: ?Sized> PerAgent<T> {
    fn joined_space(&self, space: impl Fn(&T) -> Space) -> Space {
        let (mut lows, mut highs) = (Vec::new(), Vec::new());
        for (part, ..) in &self.0 {
            if let Space::Box { low, high } = space(part) {
                lows.extend(low);
                highs.extend(high);
            }
        }
        Space::Box { low: lows, high: highs }
    }

    fn each(
        &mut self,
        (mut input, mut output): (&[f32], &mut [f32]),
        mut call: impl FnMut(&mut T, &[f32], &mut [f32]) -> Result<()>,
    ) -> Result<()> {
        for (part, inputs, outputs) in &mut self.0 {
            let (own_input, own_output);
            (own_input, input) = input.split_at(*inputs);
            (own_output, output) = output.split_at_mut(*outputs);
            call(part, own_input, own_output)?;
        }
        Ok(())
    }

    fn restore_each(
        &mut self,
        snapshot: &Snapshot,
        restore: impl Fn(&mut T, &Snapshot) -> Result<()>,
    ) -> Result<()> {
        let saved: Vec<Vec<u8>> = match snapshot.bytes() {
            [] => vec![Vec::new(); self.0.len()],
            _ => snapshot.read()?,
        };
        require!(saved.len() == self.0.len(), "the saved task has other agents");
        let mut pairs = self.0.iter_mut().zip(saved);
        pairs.try_for_each(|((part, ..), bytes)| restore(part, &Snapshot::from_bytes(bytes)))
    }
}

/// Empty if they all are, so that a part which saves nothing is still known for one.
fn join(snapshots: &[Snapshot]) -> Result<Snapshot> {
    let parts: Vec<&[u8]> = snapshots.iter().map(Snapshot::bytes).collect();
    if parts.concat().is_empty() {
        return Ok(Snapshot::default());
    }
    Snapshot::of(&parts)
}

impl Observer for PerAgent<dyn Observer> {
    fn space(&self) -> Space {
        self.joined_space(Observer::space)
    }

    fn observe(&mut self, signals: Signals, tick: Tick, observation: &mut [f32]) -> Result<()> {
        self.each((&[], observation), |observer, _, own| observer.observe(signals, tick, own))
    }

    fn reset(&mut self, signals: Signals, observation: &mut [f32]) -> Result<()> {
        self.each((&[], observation), |observer, _, own| observer.reset(signals, own))
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        let saved = self.0.iter().map(|(observer, ..)| observer.save());
        saved.collect::<Result<Option<Vec<_>>>>()?.as_deref().map(join).transpose()
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.restore_each(snapshot, Observer::restore)
    }
}

impl Wrapper for PerAgent<dyn Wrapper> {
    fn space(&self) -> Space {
        self.joined_space(Wrapper::space)
    }

    fn reset(&mut self, mut stream: Stream, input: &[f32], output: &mut [f32]) -> Result<()> {
        self.each((input, output), |wrapper, input, output| {
            wrapper.reset(random::stream(stream.random(), "agent", 0), input, output)
        })
    }

    fn observe(&mut self, input: &[f32], output: &mut [f32]) -> Result<()> {
        self.each((input, output), Wrapper::observe)
    }

    fn repeats(&mut self, can_repeat: bool) -> bool {
        let repeating = self.0.iter_mut().map(|(wrapper, ..)| wrapper.repeats(can_repeat));
        repeating.filter(|repeats| !repeats).count() == 0
    }

    fn handicap(&self) -> Option<String> {
        self.0.first()?.0.handicap()
    }

    fn transform(&self) -> Option<Transform> {
        let first = self.0.first()?.0.transform()?;
        let Transform::Window { frames, .. } = first else { return Some(first) };
        let width: usize = self.0.iter().map(|(_, inputs, _)| inputs).sum();
        let (mut columns, mut start) = (Vec::new(), 0);
        for (wrapper, inputs, _) in &self.0 {
            let Transform::Window { columns: own, .. } = wrapper.transform()? else { return None };
            columns.extend(own.iter().map(|at| at / inputs * width + start + at % inputs));
            start += inputs;
        }
        Some(Transform::Window { frames, columns })
    }

    fn save(&self) -> Result<Snapshot> {
        join(&self.0.iter().map(|(wrapper, ..)| wrapper.save()).collect::<Result<Vec<_>>>()?)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.restore_each(snapshot, Wrapper::restore)
    }
}
