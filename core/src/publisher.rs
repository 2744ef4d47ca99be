//! Signals that are declared together with where their values come from.

use std::sync::Arc;

use crate::{Frame, Schema, Signal, SignalInfo};

type Source<S> = Arc<dyn Fn(&S, &mut [f64]) + Send + Sync>;

/// An env's signals, each with the function that reads it from the simulator's state `S`. One list
/// then gives both the [`Schema`] and the values, and signals that nobody reads are skipped.
///
/// ```
/// use rlgrid_core::{Frame, Publisher, SignalInfo};
///
/// struct Tank { level: f64, valves: Vec<bool> }
///
/// let mut signals = Publisher::<Tank>::new();
/// signals.scalar(SignalInfo::scalar("level").unit("m"), |tank| tank.level);
/// signals.vector(SignalInfo::vector("valves", 2), |tank, at| tank.valves[at].into());
///
/// let mut buffer = vec![0.0; signals.schema().width()];
/// let tank = Tank { level: 0.4, valves: vec![true, false] };
/// signals.publish(&tank, &mut Frame::new(&mut buffer, &mut []));
/// assert_eq!(buffer, [0.4, 1.0, 0.0]);
/// ```
pub struct Publisher<S> {
    schema: Arc<Schema>,
    sources: Vec<(Signal, Source<S>)>,
}

impl<S> Publisher<S> {
    /// No signals yet.
    pub fn new() -> Self {
        Self { schema: Arc::default(), sources: Vec::new() }
    }

    /// Appends a signal of one number.
    pub fn scalar(
        &mut self,
        info: SignalInfo,
        value: impl Fn(&S) -> f64 + Send + Sync + 'static,
    ) -> Signal {
        self.vector(info, move |state, _| value(state))
    }

    /// Appends a signal whose elements are read one by one.
    pub fn vector(
        &mut self,
        info: SignalInfo,
        element: impl Fn(&S, usize) -> f64 + Send + Sync + 'static,
    ) -> Signal {
        self.whole(info, move |state, values| {
            values.iter_mut().enumerate().for_each(|(at, value)| *value = element(state, at));
        })
    }

    /// Appends a signal whose elements are written all at once, over those of the last tick.
    pub fn whole(
        &mut self,
        info: SignalInfo,
        write: impl Fn(&S, &mut [f64]) + Send + Sync + 'static,
    ) -> Signal {
        let signal = Arc::make_mut(&mut self.schema).add(info);
        self.sources.push((signal, Arc::new(write)));
        signal
    }

    /// As [`Schema::add_constant`].
    pub fn constant(&mut self, name: &str, values: impl IntoIterator<Item = f64>) {
        Arc::make_mut(&mut self.schema).add_constant(name, values);
    }

    /// What [`EnvSpec::new`](crate::EnvSpec::new) takes.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// From now on publishes only these signals. It answers [`Env::request`](crate::Env::request).
    pub fn request(&mut self, wanted: &[Signal]) {
        self.sources.retain(|(signal, _)| wanted.contains(signal));
    }

    /// Writes the signals of this state.
    #[inline]
    pub fn publish(&self, state: &S, frame: &mut Frame) {
        self.sources.iter().for_each(|(signal, write)| write(state, &mut frame[*signal]));
    }
}

impl<S> Default for Publisher<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S> Clone for Publisher<S> {
    fn clone(&self) -> Self {
        Self { schema: Arc::clone(&self.schema), sources: self.sources.clone() }
    }
}
