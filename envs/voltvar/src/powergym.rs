//! The reward of Siemens's PowerGym.

use std::ops::Range;

use rlgrid_core::{Entry, Error, Registry, Result, Reward, Signal, Signals, Tick, Wiring};
use rlgrid_feeder::envelope;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::simulator::DIVERGED_PU;

/// A system's weights: on losses and on discharge, and in its `_soc` variant on discharge and on
/// the final charge.
pub(crate) type Defaults = [f64; 4];
pub(crate) const IEEE13: Defaults = [10.0, 6.0 / 33.0, 1.0 / 33.0, 20.0 / 33.0];
pub(crate) const IEEE34: Defaults = [1.0, 10.0 / 33.0, 4.0 / 33.0, 500.0 / 33.0];
pub(crate) const IEEE123: Defaults = [10.0, 7.0 / 33.0, 5.0 / 33.0, 500.0 / 33.0];

const TERMS: [&str; 6] = ["voltage", "losses", "capacitor", "regulator", "discharge", "soc"];

pub(crate) fn register(registry: &mut Registry) -> Result<()> {
    let description = "Volt-VAR: PowerGym's reward, with its weights for each system";
    registry.add(Entry::reward("powergym", description, PowerGym::new))
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Weights {
    /// Take the weights of PowerGym's `_soc` variants, which ask for the starting charge back.
    soc_variant: bool,
    /// The cost of the losses as a share of the source's power; if unset, the system's.
    #[schemars(range(min = 0, max = 1e9))]
    losses: Option<f64>,
    /// The cost of opening or closing a step of a bank.
    #[schemars(range(min = 0, max = 1e9))]
    capacitor: f64,
    /// The cost of moving a tap by one step.
    #[schemars(range(min = 0, max = 1e9))]
    regulator: f64,
    /// The cost of a battery that discharges at its rating; if unset, the system's.
    #[schemars(range(min = 0, max = 1e9))]
    discharge: Option<f64>,
    /// The cost of each battery's distance from its starting charge at the day's end; if unset, the
    /// system's.
    #[schemars(range(min = 0, max = 1e9))]
    soc: Option<f64>,
}

impl Default for Weights {
    fn default() -> Self {
        let [capacitor, regulator] = [1.0 / 33.0; 2];
        Self { soc_variant: false, losses: None, capacitor, regulator, discharge: None, soc: None }
    }
}

struct PowerGym {
    /// By term.
    weights: [f64; 6],
    voltages: Signal,
    /// The places of each bus's nodes among the voltages.
    buses: Vec<Range<usize>>,
    band: [f64; 2],
    losses_kw: Signal,
    source_kw: Signal,
    capacitor_switches: Signal,
    tap_switches: Signal,
    battery_kw: Signal,
    rated_kw: Vec<f64>,
    soc: Signal,
    initial_soc: Vec<f64>,
    diverged_steps: Signal,
}

impl PowerGym {
    fn new(own: Weights, wiring: &mut Wiring) -> Result<Self> {
        let defaults = Defaults::try_from(wiring.constant("powergym_weights")?);
        let [losses, discharge, soc_discharge, soc] = defaults.map_err(Error::input)?;
        let [discharge, soc] =
            if own.soc_variant { [soc_discharge, soc] } else { [discharge, 0.0] };
        let buses = wiring.labels("voltage_pu", "bus")?.chunk_by(|a, b| a == b);
        let buses = buses.scan(0, |end, bus| Some(std::mem::replace(end, *end + bus.len())..*end));
        Ok(Self {
            weights: [
                1.0,
                own.losses.unwrap_or(losses),
                own.capacitor,
                own.regulator,
                own.discharge.unwrap_or(discharge),
                own.soc.unwrap_or(soc),
            ],
            voltages: wiring.signal("voltage_pu")?,
            buses: buses.collect(),
            band: wiring.constant("voltage_limits")?.try_into().map_err(Error::input)?,
            losses_kw: wiring.signal("losses_kw")?,
            source_kw: wiring.signal("source_kw")?,
            capacitor_switches: wiring.signal("capacitor_switches")?,
            tap_switches: wiring.signal("tap_switches")?,
            battery_kw: wiring.signal("battery_kw")?,
            rated_kw: wiring.constant("battery_rated_kw")?.to_vec(),
            soc: wiring.signal("soc")?,
            initial_soc: wiring.constant("initial_soc")?.to_vec(),
            diverged_steps: wiring.signal("diverged_steps")?,
        })
    }

    /// The quantity of each term.
    fn amounts(&self, signals: Signals, is_last: bool) -> [f64; 6] {
        let [low, high] = self.band;
        let outside = |bus: &Range<usize>| {
            let [lowest, highest] = envelope(signals[self.voltages][bus.clone()].iter().copied());
            (highest - high).max(0.0) + (low - lowest).max(0.0)
        };
        let discharge = signals[self.battery_kw].iter().zip(&self.rated_kw);
        let charges = signals[self.soc].iter().zip(&self.initial_soc).filter(|_| is_last);
        let mut amounts = [
            self.buses.iter().map(outside).sum(),
            // The size of the source's power, since PowerGym's own term vanishes in an export.
            (signals.get(self.losses_kw) / signals.get(self.source_kw).abs().max(1e-9))
                .clamp(0.0, 1.0),
            signals.get(self.capacitor_switches),
            signals.get(self.tap_switches),
            discharge.map(|(kw, rated_kw)| kw.max(0.0) / rated_kw).sum(),
            charges.map(|(soc, initial)| (soc - initial).abs()).sum(),
        ];
        let diverged_steps = signals.get(self.diverged_steps);
        if diverged_steps > 0.0 {
            amounts[0] = DIVERGED_PU * self.buses.len() as f64 * diverged_steps;
        }
        amounts
    }
}

impl Reward for PowerGym {
    fn terms(&self) -> Vec<String> {
        TERMS.map(String::from).into()
    }

    fn score(&mut self, signals: Signals, tick: Tick, terms: &mut [f64]) -> Result<()> {
        let amounts = self.amounts(signals, matches!(tick, Tick::Terminated | Tick::Truncated));
        for ((term, weight), amount) in terms.iter_mut().zip(self.weights).zip(amounts) {
            *term -= weight * amount;
        }
        Ok(())
    }
}
