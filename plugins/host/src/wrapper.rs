//! A plugin's wrapper table as a [`Wrapper`].

use std::sync::Arc;

use rlgrid_core::random::{RngExt, Stream};
use rlgrid_core::{
    Error, Kind, Registry, Result, Snapshot, Space, Tick, Transform, Wrapper, WrapperEntry, require,
};
use rlgrid_plugin_sdk::abi;
use serde_json::Value;

use crate::call::{self, Source};
use crate::entry::{Factory, Instance, required};
use crate::shaping::Shape;

pub(crate) fn register(
    registry: &mut Registry,
    factory: Factory,
    table: abi::Wrapper,
) -> Result<()> {
    required(table.observe, "observe").map_err(|error| factory.blame(error))?;
    let entry: WrapperEntry = factory.entry(|factory| {
        Arc::new(move |settings: &Value, input: &Space| -> Result<Box<dyn Wrapper>> {
            let (instance, mut shape): (_, Shape) =
                factory.create(WrapperEntry::SECTION, settings, Source::Observation(input))?;
            let (handicap, transform) = (shape.handicap.take(), shape.transform.take());
            let (inputs, space, failure) = (input.width(), shape.space()?, None);
            Ok(Box::new(PluginWrapper {
                instance,
                table,
                inputs,
                space,
                handicap,
                transform,
                failure,
            }))
        }) as _
    });
    registry.add(entry)
}

struct PluginWrapper {
    instance: Instance,
    table: abi::Wrapper,
    inputs: usize,
    space: Space,
    handicap: Option<String>,
    transform: Option<Transform>,
    /// `repeats` cannot fail, so a panic in it is told by the next call.
    failure: Option<Error>,
}

impl PluginWrapper {
    fn buffers(&mut self, input: &[f32], output: &mut [f32]) -> Result<(*const f32, *mut f32)> {
        self.failure.take().map_or(Ok(()), Err)?;
        let fits = (input.len(), output.len()) == (self.inputs, self.space.width());
        require!(fits, "the buffers have the wrong lengths");
        Ok((input.as_ptr(), output.as_mut_ptr()))
    }
}

impl Wrapper for PluginWrapper {
    fn space(&self) -> Space {
        self.space.clone()
    }

    fn reset(&mut self, mut stream: Stream, input: &[f32], output: &mut [f32]) -> Result<()> {
        let Some(reset) = self.table.reset else { return self.observe(input, output) };
        let (seed, (input, output)) = (stream.random(), self.buffers(input, output)?);
        // SAFETY: these are the arguments that `reset` expects.
        self.instance.run(|this, call| unsafe { reset(this, call, seed, input, output) }).map(drop)
    }

    fn observe(&mut self, input: &[f32], output: &mut [f32]) -> Result<()> {
        let observe = required(self.table.observe, "observe")?;
        let (input, output) = self.buffers(input, output)?;
        // SAFETY: these are the arguments that `observe` expects.
        self.instance.run(|this, call| unsafe { observe(this, call, input, output) }).map(drop)
    }

    fn repeats(&mut self, can_repeat: bool) -> bool {
        let Some(repeats) = self.table.repeats else { return false };
        // SAFETY: these are the arguments that `repeats` expects.
        let status =
            self.instance.run(|this, call| unsafe { repeats(this, call, can_repeat.into()) });
        let tick = status.and_then(call::tick).map_err(|error| self.failure = Some(error));
        tick == Ok(Tick::Wait)
    }

    fn handicap(&self) -> Option<String> {
        self.handicap.clone()
    }

    fn transform(&self) -> Option<Transform> {
        self.transform.clone()
    }

    fn save(&self) -> Result<Snapshot> {
        Ok(self.instance.save(None)?.unwrap_or_default())
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.instance.restore(snapshot)
    }
}
