//! The default observer and reward, which hand on the env's own signals.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Entry, Items, Observer, Registry, Result, Reward, Signal, Signals, Space, Tick, Wiring,
};

pub(crate) const NAME: &str = "passthrough";

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    registry.add(Entry::observer(NAME, "The named signals of any env, end to end", Joined::new))?;
    registry.add(Entry::reward(NAME, "The sum of the named signals of any env", Summed::new))
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct JoinedSettings {
    /// The signals that make up the observation.
    signals: Vec<String>,
}

impl Default for JoinedSettings {
    fn default() -> Self {
        Self { signals: vec!["observation".to_owned()] }
    }
}

struct Joined {
    signals: Vec<Signal>,
    space: Space,
    items: Option<Items>,
}

impl Joined {
    fn new(settings: JoinedSettings, wiring: &mut Wiring) -> Result<Self> {
        let (mut signals, mut low, mut high) = (Vec::new(), Vec::new(), Vec::new());
        for name in &settings.signals {
            let signal = wiring.signal(name)?;
            let bounds = &wiring.spec().schema.find(name)?.1.bounds;
            for element in 0..signal.width() {
                let (least, greatest) = bounds.get(element).copied().unwrap_or_default();
                low.push(least.unwrap_or(f64::NEG_INFINITY) as f32);
                high.push(greatest.unwrap_or(f64::INFINITY) as f32);
            }
            signals.push(signal);
        }
        let is_first = settings.signals.first().is_some_and(|name| name == "observation");
        let items = wiring.spec().items.filter(|_| is_first);
        Ok(Self { signals, space: Space::Box { low, high }, items })
    }
}

impl Observer for Joined {
    fn space(&self) -> Space {
        self.space.clone()
    }

    fn items(&self) -> Option<Items> {
        self.items
    }

    fn observe(&mut self, signals: Signals, _: Tick, mut observation: &mut [f32]) -> Result<()> {
        for &signal in &self.signals {
            let (part, rest) = observation.split_at_mut(signal.width());
            part.iter_mut().zip(&signals[signal]).for_each(|(slot, &value)| *slot = value as f32);
            observation = rest;
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SummedSettings {
    /// The signals that become the reward's terms.
    signals: Vec<String>,
}

impl Default for SummedSettings {
    fn default() -> Self {
        Self { signals: vec!["reward".to_owned()] }
    }
}

struct Summed {
    names: Vec<String>,
    signals: Vec<Signal>,
}

impl Summed {
    fn new(settings: SummedSettings, wiring: &mut Wiring) -> Result<Self> {
        let signals = settings.signals.iter().map(|name| wiring.signal(name));
        Ok(Self { signals: signals.collect::<Result<_>>()?, names: settings.signals })
    }
}

impl Reward for Summed {
    fn terms(&self) -> Vec<String> {
        self.names.clone()
    }

    fn score(&mut self, signals: Signals, _: Tick, terms: &mut [f64]) -> Result<()> {
        for (term, &signal) in terms.iter_mut().zip(&self.signals) {
            *term = signals[signal].iter().sum();
        }
        Ok(())
    }
}
