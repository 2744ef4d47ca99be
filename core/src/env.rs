//! The simulator's contract.

use std::ops::{Index, IndexMut};

use crate::{Action, EnvSpec, Episode, Error, Result, Signal, Signals, Snapshot, Summary};

/// How one tick of a simulator ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tick {
    /// The episode goes on, and the policy must decide.
    Decide,
    /// The episode goes on with no decision due: the host calls [`Env::advance`] next.
    Wait,
    /// The episode is over, and the future is worth nothing.
    Terminated,
    /// The episode was cut short, so learners bootstrap from its last observation.
    Truncated,
}

/// The host's buffers, into which an env publishes. They keep their contents between ticks; a
/// reset starts from zero signals and a mask that allows everything.
#[derive(Debug)]
pub struct Frame<'a> {
    signals: &'a mut [f64],
    mask: &'a mut [bool],
}

impl<'a> Frame<'a> {
    /// Wraps a signal buffer and an action mask.
    #[inline]
    pub fn new(signals: &'a mut [f64], mask: &'a mut [bool]) -> Self {
        Self { signals, mask }
    }

    /// Publishes a scalar signal. For a vector, write to `frame[signal]`.
    #[inline]
    pub fn set(&mut self, signal: Signal, value: f64) {
        self.signals[signal.range().start] = value;
    }

    /// Publishes a vector signal from an iterator.
    #[inline]
    pub fn fill(&mut self, signal: Signal, values: impl IntoIterator<Item = f64>) {
        self[signal].iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
    }

    /// What has been published.
    #[inline]
    pub fn signals(&self) -> Signals<'_> {
        Signals::new(self.signals)
    }

    /// The next decision's mask, branches concatenated, `true` meaning allowed. It is empty unless
    /// the env sets [`EnvSpec::masked`].
    #[inline]
    pub fn mask(&mut self) -> &mut [bool] {
        self.mask
    }

    /// Both whole buffers.
    #[inline]
    #[doc(hidden)]
    pub fn buffers(&mut self) -> (&mut [f64], &mut [bool]) {
        (self.signals, self.mask)
    }
}

impl Index<Signal> for Frame<'_> {
    type Output = [f64];

    #[inline]
    fn index(&self, signal: Signal) -> &[f64] {
        &self.signals[signal.range()]
    }
}

impl IndexMut<Signal> for Frame<'_> {
    #[inline]
    fn index_mut(&mut self, signal: Signal) -> &mut [f64] {
        &mut self.signals[signal.range()]
    }
}

/// A simulator. Only the first three methods are required.
pub trait Env: Send {
    /// Describes the env as data. The answer depends on its settings alone.
    fn spec(&self) -> EnvSpec;

    /// Starts an episode and publishes its first signals; a decision is then due. All randomness
    /// comes from [`Episode::stream`]. Outside training, nothing carries over from earlier episodes.
    fn reset(&mut self, episode: &Episode, frame: &mut Frame) -> Result<()>;

    /// Applies a decision and runs one tick. It should not allocate.
    fn step(&mut self, action: Action, frame: &mut Frame) -> Result<Tick>;

    /// Runs one tick without a decision, after [`Tick::Wait`].
    fn advance(&mut self, _frame: &mut Frame) -> Result<Tick> {
        Err(Error::input("the env returned `Tick::Wait` but has no `advance`"))
    }

    /// Like [`step`](Env::step), but one of [`EnvSpec::baselines`] decides. One baseline plays a
    /// whole episode.
    fn play(&mut self, baseline: &str, _frame: &mut Frame) -> Result<Tick> {
        Err(Error::input(format!("the env declares the baseline `{baseline}` but has no `play`")))
    }

    /// Writes the action that a baseline which [`teaches`](crate::Baseline::teaches) would take
    /// now, without playing it. If it acts outside the action space, this is the nearest allowed
    /// action. It is called once before each decision, so a baseline may keep state between calls.
    fn suggest(&mut self, baseline: &str, _action: &mut [f64]) -> Result<()> {
        Err(Error::input(format!("the env says that `{baseline}` teaches but has no `suggest`")))
    }

    /// Tries an action on the env's forecast, without playing it, and scores the outcome: higher is
    /// better. It must not show the true future or change what follows. See [`EnvSpec::lookahead`].
    fn simulate(&mut self, _action: Action) -> Result<f64> {
        Err(Error::input("the env declares `lookahead` but has no `simulate`"))
    }

    /// Reports [`EnvSpec::metrics`] for the episode that has just ended.
    fn summarize(&mut self, _summary: &mut Summary) -> Result<()> {
        Ok(())
    }

    /// Says, before the first reset, which signals anyone reads. The env may skip the others.
    fn request(&mut self, _wanted: &[Signal]) {}

    /// Draws the present state as an SVG document.
    fn render(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// A copy of this not yet reset env that shares its loaded data. Without one, the host builds
    /// each copy from the settings.
    fn fork(&self) -> Option<Box<dyn Env>> {
        None
    }

    /// Everything that changes as the env runs. Without it, a resumed run is not exact.
    fn save(&self) -> Result<Option<Snapshot>> {
        Ok(None)
    }

    /// Continues from what [`save`](Env::save) gave, on an env with the same settings that may
    /// never have been reset.
    fn restore(&mut self, _snapshot: &Snapshot) -> Result<()> {
        Err(Error::input("the env has `save` but no `restore`"))
    }
}
