//! [`Observer`] and [`Reward`] as C tables.

use std::slice;

use rlgrid_core::{
    Error, Observer, ObserverEntry, Result, Reward, RewardEntry, Signals, Snapshot, Space, Tick,
    Wiring,
};
use serde_json::{Value, json};

use super::{Caller, Instance, method};
use crate::abi::{self, Call, Status, This};

pub(super) const OBSERVER: abi::Observer = abi::Observer {
    size: size_of::<abi::Observer>(),
    observe: Some(observe),
    reset: Some(reset_observer),
};

pub(super) const REWARD: abi::Reward =
    abi::Reward { size: size_of::<abi::Reward>(), score: Some(score), reset: Some(reset_reward) };

/// An observer or a reward, and the lengths of the buffers that it reads and writes.
pub(super) struct Wired<T> {
    part: T,
    signals_len: usize,
    output_len: usize,
}

pub(super) type Observing = Wired<Box<dyn Observer>>;
pub(super) type Scoring = Wired<Box<dyn Reward>>;

impl<T> Wired<T> {
    /// Builds the part against the env's description, and passes on which signals it reads.
    fn new(caller: Caller, build: impl FnOnce(&Value, &mut Wiring) -> Result<T>) -> Result<Self> {
        let spec = caller.env_spec()?;
        let mut wiring = Wiring::new(&spec);
        let part = build(&caller.settings()?, &mut wiring)?;
        let wanted = spec.schema.signals().filter(|(signal, _)| wiring.wanted().contains(signal));
        wanted.for_each(|(_, info)| caller.want_signal(&info.name));
        Ok(Self { part, signals_len: spec.schema.width(), output_len: 0 })
    }

    /// # Safety
    /// `signals` is the host's buffer, and the result is dropped within the call.
    #[inline]
    unsafe fn signals<'a>(&self, signals: *const f64) -> Signals<'a> {
        // SAFETY: the buffer has the length that the env described.
        Signals::new(unsafe { slice::from_raw_parts(signals, self.signals_len) })
    }
}

impl Instance for Observing {
    type Entry = ObserverEntry;

    fn create(entry: &ObserverEntry, caller: Caller) -> Result<(Self, Value)> {
        let wired = Self::new(caller, |settings, wiring| entry.build(settings, wiring))?;
        let Space::Box { low, high } = wired.part.space() else {
            return Err(Error::input("its space must be a Box"));
        };
        let description = json!({ "low": low, "high": high, "items": wired.part.items() });
        Ok((Self { output_len: low.len(), ..wired }, description))
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        self.part.save()
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.part.restore(snapshot)
    }
}

impl Instance for Scoring {
    type Entry = RewardEntry;

    fn create(entry: &RewardEntry, caller: Caller) -> Result<(Self, Value)> {
        let wired = Self::new(caller, |settings, wiring| entry.build(settings, wiring))?;
        let terms = wired.part.terms();
        Ok((Self { output_len: terms.len(), ..wired }, json!({ "terms": terms })))
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        self.part.save()
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.part.restore(snapshot)
    }
}

#[inline]
fn decode(tick: Status) -> Result<Tick> {
    abi::TICKS.decode(tick).ok_or_else(|| Error::input("unknown kind of tick"))
}

unsafe extern "C" fn observe(
    this: This,
    call: *mut Call,
    signals: *const f64,
    tick: Status,
    observation: *mut f32,
) -> Status {
    // SAFETY: the host's promises.
    unsafe {
        method(this, call, |wired: &mut Observing, _| {
            let signals = wired.signals(signals);
            let observation = slice::from_raw_parts_mut(observation, wired.output_len);
            wired.part.observe(signals, decode(tick)?, observation).map(|()| abi::OK)
        })
    }
}

unsafe extern "C" fn reset_observer(
    this: This,
    call: *mut Call,
    signals: *const f64,
    observation: *mut f32,
) -> Status {
    // SAFETY: the host's promises.
    unsafe {
        method(this, call, |wired: &mut Observing, _| {
            let signals = wired.signals(signals);
            let observation = slice::from_raw_parts_mut(observation, wired.output_len);
            wired.part.reset(signals, observation).map(|()| abi::OK)
        })
    }
}

unsafe extern "C" fn score(
    this: This,
    call: *mut Call,
    signals: *const f64,
    tick: Status,
    terms: *mut f64,
) -> Status {
    // SAFETY: the host's promises.
    unsafe {
        method(this, call, |wired: &mut Scoring, _| {
            let signals = wired.signals(signals);
            let terms = slice::from_raw_parts_mut(terms, wired.output_len);
            wired.part.score(signals, decode(tick)?, terms).map(|()| abi::OK)
        })
    }
}

unsafe extern "C" fn reset_reward(this: This, call: *mut Call, signals: *const f64) -> Status {
    // SAFETY: the host's promises.
    unsafe {
        method(this, call, |wired: &mut Scoring, _| {
            let signals = wired.signals(signals);
            wired.part.reset(signals).map(|()| abi::OK)
        })
    }
}
