//! [`Env`] as a C table.

use std::slice;
use std::sync::Arc;

use rlgrid_core::{
    Action, Env, EnvEntry, EnvSpec, Episode, Error, Frame, Result, Snapshot, Summary, Tick,
};
use serde_json::Value;

use super::{Caller, Instance, method};
use crate::abi::{self, Call, Status, This};

pub(super) const TABLE: abi::Env = abi::Env {
    size: size_of::<abi::Env>(),
    reset: Some(reset),
    step: Some(step),
    advance: Some(advance),
    play: Some(play),
    summarize: Some(summarize),
    request: Some(request),
    render: Some(render),
    fork: Some(fork),
    suggest: Some(suggest),
    simulate: Some(simulate),
};

pub(super) struct Simulator {
    env: Box<dyn Env>,
    spec: Arc<EnvSpec>,
    action_len: usize,
    signals_len: usize,
    mask_len: usize,
}

impl Simulator {
    fn new(env: Box<dyn Env>, spec: Arc<EnvSpec>) -> Self {
        let (action_len, signals_len) = (spec.actions.width(), spec.schema.width());
        Self { env, action_len, signals_len, mask_len: spec.mask_len(), spec }
    }

    /// # Safety
    /// `frame` is the host's frame for this env, and the result is dropped within the call.
    #[inline]
    unsafe fn frame<'a>(&self, frame: *const abi::Frame) -> Frame<'a> {
        // SAFETY: the buffers have the described lengths, and the host's mask holds only 0 and 1.
        unsafe {
            Frame::new(
                slice::from_raw_parts_mut((*frame).signals, self.signals_len),
                slice::from_raw_parts_mut((*frame).mask.cast(), self.mask_len),
            )
        }
    }
}

impl Instance for Simulator {
    type Entry = EnvEntry;

    fn create(entry: &EnvEntry, caller: Caller) -> Result<(Self, Value)> {
        let env = entry.build(&caller.settings()?)?;
        let spec = env.spec();
        let description = serde_json::to_value(&spec).map_err(Error::input)?;
        Ok((Self::new(env, Arc::new(spec)), description))
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        self.env.save()
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.env.restore(snapshot)
    }
}

#[inline]
fn status(tick: Tick) -> Status {
    abi::TICKS.encode(tick)
}

unsafe extern "C" fn reset(
    this: This,
    call: *mut Call,
    episode: *const abi::Episode,
    frame: *const abi::Frame,
) -> Status {
    // SAFETY: the host's promises.
    unsafe {
        let abi::Episode { seed, index, split } = *episode;
        method(this, call, |simulator: &mut Simulator, _| {
            let split = abi::SPLITS.decode(split).ok_or_else(|| Error::input("unknown split"))?;
            let mut frame = simulator.frame(frame);
            simulator.env.reset(&Episode::new(split, index, seed), &mut frame).map(|()| abi::OK)
        })
    }
}

unsafe extern "C" fn step(
    this: This,
    call: *mut Call,
    action: *const f64,
    frame: *const abi::Frame,
) -> Status {
    // SAFETY: the host's promises.
    unsafe {
        method(this, call, |simulator: &mut Simulator, _| {
            let action = Action::new(slice::from_raw_parts(action, simulator.action_len));
            let mut frame = simulator.frame(frame);
            simulator.env.step(action, &mut frame).map(status)
        })
    }
}

unsafe extern "C" fn advance(this: This, call: *mut Call, frame: *const abi::Frame) -> Status {
    // SAFETY: the host's promises.
    unsafe {
        method(this, call, |simulator: &mut Simulator, _| {
            let mut frame = simulator.frame(frame);
            simulator.env.advance(&mut frame).map(status)
        })
    }
}

unsafe extern "C" fn play(
    this: This,
    call: *mut Call,
    baseline: usize,
    frame: *const abi::Frame,
) -> Status {
    // SAFETY: the host's promises.
    unsafe {
        method(this, call, |simulator: &mut Simulator, _| {
            let mut frame = simulator.frame(frame);
            simulator.env.play(&simulator.spec.baselines[baseline].name, &mut frame).map(status)
        })
    }
}

unsafe extern "C" fn summarize(this: This, call: *mut Call) -> Status {
    let body = |simulator: &mut Simulator, caller: Caller| {
        let mut summary = Summary::default();
        simulator.env.summarize(&mut summary)?;
        caller.report(summary)
    };
    // SAFETY: the host's promises.
    unsafe { method(this, call, body) }
}

unsafe extern "C" fn request(
    this: This,
    call: *mut Call,
    wanted: *const abi::Span,
    count: usize,
) -> Status {
    // SAFETY: the host's promises.
    unsafe {
        let wanted = slice::from_raw_parts(wanted, count);
        method(this, call, |simulator: &mut Simulator, _| {
            let all = simulator.spec.schema.signals().map(|(signal, _)| signal);
            let signals: Vec<_> = all.filter(|&signal| wanted.contains(&signal.into())).collect();
            simulator.env.request(&signals);
            Ok(abi::OK)
        })
    }
}

unsafe extern "C" fn render(this: This, call: *mut Call) -> Status {
    let body = |simulator: &mut Simulator, caller: Caller| {
        Ok(caller.reply(simulator.env.render()?.as_ref().map(String::as_bytes)))
    };
    // SAFETY: the host's promises.
    unsafe { method(this, call, body) }
}

unsafe extern "C" fn fork(this: This, call: *mut Call, copy: *mut This) -> Status {
    // SAFETY: the host's promises.
    unsafe {
        method(this, call, |simulator: &mut Simulator, _| {
            let Some(env) = simulator.env.fork() else { return Ok(abi::NOTHING) };
            *copy = Simulator::new(env, Arc::clone(&simulator.spec)).into_raw();
            Ok(abi::OK)
        })
    }
}

unsafe extern "C" fn suggest(
    this: This,
    call: *mut Call,
    baseline: usize,
    action: *mut f64,
) -> Status {
    // SAFETY: the host's promises.
    unsafe {
        method(this, call, |simulator: &mut Simulator, _| {
            let action = slice::from_raw_parts_mut(action, simulator.action_len);
            let baseline = &simulator.spec.baselines[baseline].name;
            simulator.env.suggest(baseline, action).map(|()| abi::OK)
        })
    }
}

unsafe extern "C" fn simulate(
    this: This,
    call: *mut Call,
    action: *const f64,
    score: *mut f64,
) -> Status {
    // SAFETY: the host's promises.
    unsafe {
        method(this, call, |simulator: &mut Simulator, _| {
            let action = Action::new(slice::from_raw_parts(action, simulator.action_len));
            *score = simulator.env.simulate(action)?;
            Ok(abi::OK)
        })
    }
}
