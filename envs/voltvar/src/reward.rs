//! The default reward. Like a plugin's, it reads nothing but signals.

use rlgrid_core::{Entry, Registry, Result, Reward, Signal, Signals, Tick, Wiring};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) const NAME: &str = "voltvar";
/// Each term, and the signal that it prices.
const TERMS: [(&str, &str); 4] = [
    ("violation", "violation"),
    ("losses", "lost_kwh"),
    ("shortfall", "shortfall_kwh"),
    ("switch", "switches"),
];

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    let description = "Volt-VAR: violation, losses, spent batteries and switching";
    registry.add(Entry::reward(NAME, description, VoltVarReward::new))
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Weights {
    /// The cost of the mean node's distance outside the band, in pu, for an hour.
    #[schemars(range(min = 0, max = 1e9))]
    pub violation: f64,
    /// The cost of losing as much energy as the declared loads take in an hour.
    #[schemars(range(min = 0, max = 1e9))]
    pub losses: f64,
    /// The cost of that much energy taken from batteries below their starting charge. It is paid
    /// back when they recharge.
    #[schemars(range(min = 0, max = 1e9))]
    pub shortfall: f64,
    /// The cost of moving a tap or a bank by one step.
    #[schemars(range(min = 0, max = 1e9))]
    pub switch: f64,
}

impl Default for Weights {
    fn default() -> Self {
        Self { violation: 1000.0, losses: 10.0, shortfall: 10.0, switch: 0.02 }
    }
}

impl Weights {
    /// The cost of a unit of each term's signal.
    pub fn prices(&self, nodes: usize, base_kw: f64) -> [f64; 4] {
        let violation = self.violation / (nodes as f64 * 3600.0);
        [violation, self.losses / base_kw, self.shortfall / base_kw, self.switch]
    }
}

struct VoltVarReward(Vec<(Signal, f64)>);

impl VoltVarReward {
    fn new(weights: Weights, wiring: &mut Wiring) -> Result<Self> {
        let nodes = wiring.spec().schema.find("voltage_pu")?.0.width();
        let prices = weights.prices(nodes, wiring.scalar("base_kw")?);
        let terms = TERMS.iter().zip(prices);
        let terms = terms.map(|((_, signal), price)| Ok((wiring.signal(signal)?, price)));
        terms.collect::<Result<_>>().map(Self)
    }
}

impl Reward for VoltVarReward {
    fn terms(&self) -> Vec<String> {
        TERMS.map(|(term, _)| term.to_owned()).into()
    }

    fn score(&mut self, signals: Signals, _: Tick, terms: &mut [f64]) -> Result<()> {
        for (term, &(signal, price)) in terms.iter_mut().zip(&self.0) {
            *term -= price * signals.get(signal);
        }
        Ok(())
    }
}
