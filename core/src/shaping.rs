//! Observers and rewards: the two parts that shape a simulator into a learning problem. They read
//! nothing but signals, so one written later can reshape any env.

use crate::{EnvSpec, Error, Items, Result, Signal, Signals, Snapshot, Space, Tick};

/// Resolves names while an observer or a reward is built, and notes which signals it will read.
#[derive(Debug)]
pub struct Wiring<'a> {
    spec: &'a EnvSpec,
    wanted: Vec<Signal>,
}

impl<'a> Wiring<'a> {
    /// Starts wiring to an env.
    pub fn new(spec: &'a EnvSpec) -> Self {
        Self { spec, wanted: Vec::new() }
    }

    /// The env's description, with its schema.
    pub fn spec(&self) -> &'a EnvSpec {
        self.spec
    }

    /// Finds a signal, and asks the env to publish it.
    pub fn signal(&mut self, name: &str) -> Result<Signal> {
        let (signal, _) = self.spec.schema.find(name)?;
        if !self.wanted.contains(&signal) {
            self.wanted.push(signal);
        }
        Ok(signal)
    }

    /// One set of a signal's element labels.
    pub fn labels(&self, signal: &str, set: &str) -> Result<&'a [String]> {
        let labels = &self.spec.schema.find(signal)?.1.labels;
        let unknown = || Error::unknown("label set", set, labels.keys()).context(signal);
        labels.get(set).map(Vec::as_slice).ok_or_else(unknown)
    }

    /// A named constant.
    pub fn constant(&self, name: &str) -> Result<&'a [f64]> {
        self.spec.schema.constant(name)
    }

    /// A named constant that is a single number.
    pub fn scalar(&self, name: &str) -> Result<f64> {
        match self.constant(name)? {
            [value] => Ok(*value),
            _ => Err(Error::input(format!("the constant `{name}` is not a single number"))),
        }
    }

    /// The signals asked for so far.
    #[doc(hidden)]
    pub fn wanted(&self) -> &[Signal] {
        &self.wanted
    }
}

/// Turns signals into the observation.
pub trait Observer: Send {
    /// The observation's shape: a [`Space::Box`]. Make a discrete observation one-hot.
    fn space(&self) -> Space;

    /// The list with which the observation begins, if it does.
    fn items(&self) -> Option<Items> {
        None
    }

    /// Writes the observation after a tick. Nobody reads it after [`Tick::Wait`].
    fn observe(&mut self, signals: Signals, tick: Tick, observation: &mut [f32]) -> Result<()>;

    /// Forgets the last episode and writes the first observation of the next.
    fn reset(&mut self, signals: Signals, observation: &mut [f32]) -> Result<()> {
        self.observe(signals, Tick::Decide, observation)
    }

    /// Whatever it remembers between ticks, or `None` if that cannot be saved.
    fn save(&self) -> Result<Option<Snapshot>> {
        Ok(Some(Snapshot::default()))
    }

    /// Continues from what [`save`](Observer::save) gave.
    fn restore(&mut self, _snapshot: &Snapshot) -> Result<()> {
        Ok(())
    }
}

/// Turns signals into named terms, whose sum is the reward.
pub trait Reward: Send {
    /// The names of the terms.
    fn terms(&self) -> Vec<String>;

    /// Writes the terms of one tick; they start at zero.
    fn score(&mut self, signals: Signals, tick: Tick, terms: &mut [f64]) -> Result<()>;

    /// Forgets the last episode, given the first signals of the next.
    fn reset(&mut self, _signals: Signals) -> Result<()> {
        Ok(())
    }

    /// Whatever it remembers between ticks, or `None` if that cannot be saved.
    fn save(&self) -> Result<Option<Snapshot>> {
        Ok(Some(Snapshot::default()))
    }

    /// Continues from what [`save`](Reward::save) gave.
    fn restore(&mut self, _snapshot: &Snapshot) -> Result<()> {
        Ok(())
    }
}
