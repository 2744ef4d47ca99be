//! A plugin's env table as an [`Env`].

use std::sync::Arc;

use rlgrid_core::{
    Action, Env, EnvEntry, EnvSpec, Episode, Error, Frame, Kind, Registry, Result, Signal,
    Snapshot, Summary, Tick, require,
};
use rlgrid_plugin_sdk::abi::{self, Status, This};
use serde_json::Value;

use crate::call::{Scope, Source, tick};
use crate::entry::{Factory, Instance, MAX_BUFFER_LEN, required};
use crate::reply;

pub(crate) fn register(registry: &mut Registry, factory: Factory, table: abi::Env) -> Result<()> {
    let whole = required(table.reset, "reset").and(required(table.step, "step"));
    whole.map_err(|error| factory.blame(error))?;
    let entry: EnvEntry = factory.entry(|factory| {
        Arc::new(move |settings: &Value| -> Result<Box<dyn Env>> {
            let (instance, spec) = factory.create(EnvEntry::SECTION, settings, Source::Nothing)?;
            check_lengths(&spec)?;
            check_abilities(&spec, &table)?;
            Ok(Box::new(PluginEnv::new(instance, table, Arc::new(spec))))
        }) as _
    });
    registry.add(entry)
}

fn check_lengths(spec: &EnvSpec) -> Result<()> {
    fn fits(mut lengths: impl Iterator<Item = usize>) -> bool {
        lengths.try_fold(MAX_BUFFER_LEN, usize::checked_sub).is_some()
    }
    require!(
        fits(spec.schema.signals().map(|(signal, _)| signal.width()))
            && fits(spec.actions.branches().iter().copied()),
        "it describes more than {MAX_BUFFER_LEN} signal elements or action choices"
    );
    Ok(())
}

fn check_abilities(spec: &EnvSpec, table: &abi::Env) -> Result<()> {
    if let Some(teacher) = spec.baselines.iter().find(|baseline| baseline.teaches) {
        let name = &teacher.name;
        require!(table.suggest.is_some(), "it says that `{name}` teaches, but has no `suggest`");
    }
    require!(
        !spec.lookahead || table.simulate.is_some(),
        "it declares `lookahead`, but has no `simulate`"
    );
    Ok(())
}

struct PluginEnv {
    instance: Instance,
    table: abi::Env,
    spec: Arc<EnvSpec>,
    action_len: usize,
    /// Of the signals and the mask.
    frame_lens: (usize, usize),
    /// From `request`, which has no way to report it.
    pending_error: Option<Error>,
}

impl PluginEnv {
    fn new(instance: Instance, table: abi::Env, spec: Arc<EnvSpec>) -> Self {
        let (action_len, frame_lens) =
            (spec.actions.width(), (spec.schema.width(), spec.mask_len()));
        Self { instance, table, spec, action_len, frame_lens, pending_error: None }
    }

    fn position_of(&self, baseline: &str) -> Result<usize> {
        let names = || self.spec.baselines.iter().map(|known| &known.name);
        let at = names().position(|name| name == baseline);
        at.ok_or_else(|| Error::unknown("baseline", baseline, names()))
    }

    #[inline]
    fn check_action(&self, action: &[f64]) -> Result<()> {
        require!(action.len() == self.action_len, "the action is for another env");
        Ok(())
    }

    /// Runs a plugin function that writes to the frame.
    #[inline]
    fn publish(
        &mut self,
        frame: &mut Frame,
        function: impl FnOnce(This, *mut abi::Call, *const abi::Frame) -> Status,
    ) -> Result<Status> {
        let (signals, mask) = frame.buffers();
        let mask_len = mask.len();
        require!((signals.len(), mask_len) == self.frame_lens, "the frame is for another env");
        let raw = abi::Frame { signals: signals.as_mut_ptr(), mask: mask.as_mut_ptr().cast() };
        self.instance.run(|this, call| {
            let status = function(this, call, &raw);
            // SAFETY: these are the mask's bytes, which must be 0 or 1 again before Rust reads them.
            let bytes = unsafe { std::slice::from_raw_parts_mut(raw.mask, mask_len) };
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
            status
        })
    }
}

impl Env for PluginEnv {
    fn spec(&self) -> EnvSpec {
        EnvSpec::clone(&self.spec)
    }

    fn reset(&mut self, episode: &Episode, frame: &mut Frame) -> Result<()> {
        self.pending_error.take().map_or(Ok(()), Err)?;
        let reset = required(self.table.reset, "reset")?;
        let Episode { seed, index, split, .. } = *episode;
        let episode = abi::Episode { seed, index, split: abi::SPLITS.encode(split) };
        // SAFETY: these are the arguments that `reset` expects.
        self.publish(frame, |this, call, frame| unsafe { reset(this, call, &episode, frame) })?;
        Ok(())
    }

    fn step(&mut self, action: Action, frame: &mut Frame) -> Result<Tick> {
        let step = required(self.table.step, "step")?;
        self.check_action(action.values())?;
        let action = action.values().as_ptr();
        // SAFETY: these are the arguments that `step` expects.
        tick(self.publish(frame, |this, call, frame| unsafe { step(this, call, action, frame) })?)
    }

    fn advance(&mut self, frame: &mut Frame) -> Result<Tick> {
        let advance = required(self.table.advance, "advance")?;
        // SAFETY: these are the arguments that `advance` expects.
        tick(self.publish(frame, |this, call, frame| unsafe { advance(this, call, frame) })?)
    }

    fn play(&mut self, baseline: &str, frame: &mut Frame) -> Result<Tick> {
        let (at, play) = (self.position_of(baseline)?, required(self.table.play, "play")?);
        // SAFETY: these are the arguments that `play` expects.
        tick(self.publish(frame, |this, call, frame| unsafe { play(this, call, at, frame) })?)
    }

    fn suggest(&mut self, baseline: &str, action: &mut [f64]) -> Result<()> {
        let (at, suggest) = (self.position_of(baseline)?, required(self.table.suggest, "suggest")?);
        self.check_action(action)?;
        // SAFETY: these are the arguments that `suggest` expects.
        self.instance.run(|this, call| unsafe { suggest(this, call, at, action.as_mut_ptr()) })?;
        Ok(())
    }

    fn simulate(&mut self, action: Action) -> Result<f64> {
        let simulate = required(self.table.simulate, "simulate")?;
        self.check_action(action.values())?;
        let (action, mut score) = (action.values().as_ptr(), f64::NAN);
        // SAFETY: these are the arguments that `simulate` expects.
        self.instance.run(|this, call| unsafe { simulate(this, call, action, &mut score) })?;
        if score.is_nan() {
            return Err(Error::non_finite("its `simulate` gave no score, or NaN"));
        }
        Ok(score)
    }

    fn summarize(&mut self, summary: &mut Summary) -> Result<()> {
        let Some(summarize) = self.table.summarize else { return Ok(()) };
        let call = self.instance.call(Scope::Summarize(summary));
        // SAFETY: these are the arguments that `summarize` expects.
        let reply = call.ask(|call| unsafe { summarize(self.instance.this, call) })?;
        if let Some(json) = reply.filter(|json| !json.is_empty()) {
            let mut replied: Summary = reply::parse(&json).map_err(|e| e.context("its summary"))?;
            replied.metrics.append(&mut summary.metrics);
            *summary = replied;
        }
        Ok(())
    }

    fn request(&mut self, wanted: &[Signal]) {
        let Some(request) = self.table.request else { return };
        let spans: Vec<abi::Span> = wanted.iter().map(|&signal| signal.into()).collect();
        // SAFETY: these are the arguments that `request` expects.
        let ask = |this, call| unsafe { request(this, call, spans.as_ptr(), spans.len()) };
        self.pending_error = self.instance.run(ask).err();
    }

    fn render(&self) -> Result<Option<String>> {
        let Some(render) = self.table.render else { return Ok(None) };
        let call = self.instance.call(Scope::Plain);
        // SAFETY: these are the arguments that `render` expects.
        let reply = call.ask(|call| unsafe { render(self.instance.this, call) })?;
        Ok(reply.map(|svg| String::from_utf8_lossy(&svg).into_owned()))
    }

    fn fork(&self) -> Option<Box<dyn Env>> {
        let fork = self.table.fork?;
        let mut copy = self.instance.sibling();
        // SAFETY: these are the arguments that `fork` expects.
        let forked = self.instance.run(|this, call| unsafe { fork(this, call, &mut copy.this) });
        let warn = |error: &Error| tracing::warn!("a plugin's `fork` failed: {error}");
        let forked = forked.inspect_err(warn).is_ok_and(|status| status != abi::NOTHING);
        forked.then(|| Box::new(Self::new(copy, self.table, Arc::clone(&self.spec))) as _)
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        self.instance.save(None)
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.instance.restore(snapshot)
    }
}
