//! [`Wrapper`] as a C table.

use std::slice;

use rlgrid_core::{Error, Result, Snapshot, Space, Tick, Wrapper, WrapperEntry, random};
use serde_json::{Value, json};

use super::{Caller, Instance, method};
use crate::abi::{self, Call, Status, This};

pub(super) const TABLE: abi::Wrapper = abi::Wrapper {
    size: size_of::<abi::Wrapper>(),
    observe: Some(observe),
    reset: Some(reset),
    repeats: Some(repeats),
};

/// A wrapper, and the lengths of its input and its output.
pub(super) struct Wrapping(Box<dyn Wrapper>, usize, usize);

impl Instance for Wrapping {
    type Entry = WrapperEntry;

    fn create(entry: &WrapperEntry, caller: Caller) -> Result<(Self, Value)> {
        let input = caller.input()?;
        let wrapper = entry.build(&caller.settings()?, &input)?;
        let Space::Box { low, high } = wrapper.space() else {
            return Err(Error::input("its space must be a Box"));
        };
        let (handicap, transform) = (wrapper.handicap(), wrapper.transform());
        let description =
            json!({ "low": low, "high": high, "handicap": handicap, "transform": transform });
        Ok((Self(wrapper, input.width(), low.len()), description))
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        self.0.save().map(Some)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.0.restore(snapshot)
    }
}

unsafe extern "C" fn observe(
    this: This,
    call: *mut Call,
    from: *const f32,
    to: *mut f32,
) -> Status {
    // SAFETY: the host's promises.
    unsafe {
        method(this, call, |Wrapping(wrapper, inputs, outputs), _| {
            let output = slice::from_raw_parts_mut(to, *outputs);
            wrapper.observe(slice::from_raw_parts(from, *inputs), output).map(|()| abi::OK)
        })
    }
}

unsafe extern "C" fn reset(
    this: This,
    call: *mut Call,
    seed: u64,
    from: *const f32,
    to: *mut f32,
) -> Status {
    // SAFETY: the host's promises.
    unsafe {
        method(this, call, |Wrapping(wrapper, inputs, outputs), _| {
            let (stream, input) =
                (random::stream(seed, "wrapper", 0), slice::from_raw_parts(from, *inputs));
            wrapper.reset(stream, input, slice::from_raw_parts_mut(to, *outputs)).map(|()| abi::OK)
        })
    }
}

unsafe extern "C" fn repeats(this: This, call: *mut Call, can_repeat: i32) -> Status {
    // SAFETY: the host's promises.
    unsafe {
        method(this, call, |Wrapping(wrapper, ..), _| {
            let repeats = wrapper.repeats(can_repeat != 0);
            Ok(abi::TICKS.encode(if repeats { Tick::Wait } else { Tick::Decide }))
        })
    }
}
