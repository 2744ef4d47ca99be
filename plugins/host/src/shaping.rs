//! A plugin's observer and reward tables as an [`Observer`] and a [`Reward`].

use std::sync::Arc;

use rlgrid_core::{
    Error, Items, Kind, Observer, ObserverEntry, Registry, Result, Reward, RewardEntry, Signals,
    Snapshot, Space, Tick, Transform, Wiring, require,
};
use rlgrid_plugin_sdk::abi;
use serde::Deserialize;
use serde_json::Value;

use crate::call::Source;
use crate::entry::{Factory, Instance, MAX_BUFFER_LEN, required};

pub(crate) fn register_observer(
    registry: &mut Registry,
    factory: Factory,
    table: abi::Observer,
) -> Result<()> {
    required(table.observe, "observe").map_err(|error| factory.blame(error))?;
    let entry: ObserverEntry = factory.entry(|factory| {
        Arc::new(move |settings: &Value, wiring: &mut Wiring| -> Result<Box<dyn Observer>> {
            let signals_len = wiring.spec().schema.width();
            let (instance, shape): (_, Shape) =
                factory.create(ObserverEntry::SECTION, settings, Source::Signals(wiring))?;
            let (items, space) = (shape.items, shape.space()?);
            let lens = Lens(signals_len, space.width());
            Ok(Box::new(PluginObserver { instance, table, space, items, lens }))
        }) as _
    });
    registry.add(entry)
}

pub(crate) fn register_reward(
    registry: &mut Registry,
    factory: Factory,
    table: abi::Reward,
) -> Result<()> {
    required(table.score, "score").map_err(|error| factory.blame(error))?;
    let entry: RewardEntry = factory.entry(|factory| {
        Arc::new(move |settings: &Value, wiring: &mut Wiring| -> Result<Box<dyn Reward>> {
            let signals_len = wiring.spec().schema.width();
            let (instance, Terms { terms }) =
                factory.create(RewardEntry::SECTION, settings, Source::Signals(wiring))?;
            let lens = Lens(signals_len, terms.len());
            Ok(Box::new(PluginReward { instance, table, terms, lens }))
        }) as _
    });
    registry.add(entry)
}

/// An observer's or a wrapper's description.
#[derive(Deserialize)]
pub(crate) struct Shape {
    items: Option<Items>,
    pub handicap: Option<String>,
    pub transform: Option<Transform>,
    len: Option<usize>,
    low: Option<Vec<Option<f32>>>,
    high: Option<Vec<Option<f32>>>,
}

impl Shape {
    pub fn space(self) -> Result<Space> {
        let fill =
            |bounds: Vec<Option<f32>>, null| bounds.iter().map(|b| b.unwrap_or(null)).collect();
        match self {
            Self { len: Some(len @ ..=MAX_BUFFER_LEN), low: None, high: None, .. } => {
                Ok(Space::unbounded(len))
            }
            Self { len: None, low: Some(low), high: Some(high), .. } => Ok(Space::Box {
                low: fill(low, f32::NEG_INFINITY),
                high: fill(high, f32::INFINITY),
            }),
            _ => Err(Error::input(format!(
                "its description needs either a `len` up to {MAX_BUFFER_LEN}, or `low` and `high`"
            ))),
        }
    }
}

/// A reward's description.
#[derive(Deserialize)]
struct Terms {
    terms: Vec<String>,
}

/// How many signal elements the plugin will read, and how many numbers it will write.
struct Lens(usize, usize);

impl Lens {
    #[inline]
    fn signals(&self, signals: Signals) -> Result<*const f64> {
        require!(signals.buffer().len() == self.0, "the signals are another env's");
        Ok(signals.buffer().as_ptr())
    }

    #[inline]
    fn output<T>(&self, output: &mut [T]) -> Result<*mut T> {
        require!(output.len() == self.1, "the output buffer has the wrong length");
        Ok(output.as_mut_ptr())
    }
}

struct PluginObserver {
    instance: Instance,
    table: abi::Observer,
    space: Space,
    items: Option<Items>,
    lens: Lens,
}

impl Observer for PluginObserver {
    fn space(&self) -> Space {
        self.space.clone()
    }

    fn items(&self) -> Option<Items> {
        self.items
    }

    fn observe(&mut self, signals: Signals, tick: Tick, observation: &mut [f32]) -> Result<()> {
        let (observe, tick) = (required(self.table.observe, "observe")?, abi::TICKS.encode(tick));
        let (signals, output) = (self.lens.signals(signals)?, self.lens.output(observation)?);
        // SAFETY: these are the arguments that `observe` expects.
        self.instance.run(|this, call| unsafe { observe(this, call, signals, tick, output) })?;
        Ok(())
    }

    fn reset(&mut self, signals: Signals, observation: &mut [f32]) -> Result<()> {
        let Some(reset) = self.table.reset else {
            return self.observe(signals, Tick::Decide, observation);
        };
        let (signals, output) = (self.lens.signals(signals)?, self.lens.output(observation)?);
        // SAFETY: these are the arguments that `reset` expects.
        self.instance.run(|this, call| unsafe { reset(this, call, signals, output) }).map(drop)
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        self.instance.save(Some(Snapshot::default()))
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.instance.restore(snapshot)
    }
}

struct PluginReward {
    instance: Instance,
    table: abi::Reward,
    terms: Vec<String>,
    lens: Lens,
}

impl Reward for PluginReward {
    fn terms(&self) -> Vec<String> {
        self.terms.clone()
    }

    fn score(&mut self, signals: Signals, tick: Tick, terms: &mut [f64]) -> Result<()> {
        let (score, tick) = (required(self.table.score, "score")?, abi::TICKS.encode(tick));
        let (signals, output) = (self.lens.signals(signals)?, self.lens.output(terms)?);
        // SAFETY: these are the arguments that `score` expects.
        self.instance.run(|this, call| unsafe { score(this, call, signals, tick, output) })?;
        Ok(())
    }

    fn reset(&mut self, signals: Signals) -> Result<()> {
        let Some(reset) = self.table.reset else { return Ok(()) };
        let signals = self.lens.signals(signals)?;
        // SAFETY: these are the arguments that `reset` expects.
        self.instance.run(|this, call| unsafe { reset(this, call, signals) }).map(drop)
    }

    fn save(&self) -> Result<Option<Snapshot>> {
        self.instance.save(Some(Snapshot::default()))
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.instance.restore(snapshot)
    }
}
