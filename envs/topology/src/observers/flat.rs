//! Observers of the present state as one vector.

use std::f64::consts::TAU;

use rlgrid_core::{Error, Observer, Result, Signal, Signals, Space, Tick, Wiring};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Tap, busbar_code, positions};
use crate::signals;

/// Maintenance is felt from this many steps ahead.
const MAINTENANCE_HORIZON: f64 = 24.0;

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Part {
    Loading,
    Power,
    Topology,
    Overflow,
    Cooldown,
    Maintenance,
    Time,
    Dispatch,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// What the vector holds, in order: any of `loading`, `power`, `topology`, `overflow`,
    /// `cooldown`, `maintenance`, `time` and `dispatch`.
    parts: Vec<Part>,
}

impl Default for Settings {
    fn default() -> Self {
        use Part::*;
        Self { parts: vec![Loading, Power, Topology, Overflow, Cooldown, Maintenance, Time] }
    }
}

enum Piece {
    /// Copied without a call for each element, as a large grid has thousands.
    Raw(Signal),
    Each(Signal, fn(f64) -> f32),
    Taps(Vec<Tap>),
    /// The sine and cosine of the time of day, from the hour and the minute.
    Clock(Signal, Signal),
}

impl Piece {
    fn width(&self) -> usize {
        match self {
            Self::Raw(signal) | Self::Each(signal, _) => signal.width(),
            Self::Taps(taps) => taps.len(),
            Self::Clock(..) => 2,
        }
    }
}

pub(super) struct Flat(Vec<Piece>);

pub(super) fn scaled(settings: Settings, wiring: &mut Wiring) -> Result<Flat> {
    let timer = |steps: f64| (steps / 3.0).min(4.0) as f32;
    let nearness = |steps: f64| match steps {
        0.0..MAINTENANCE_HORIZON => (1.0 - steps / MAINTENANCE_HORIZON) as f32,
        _ => 0.0,
    };
    let mut pieces = Vec::new();
    for part in settings.parts {
        let mut each = |name, map| wiring.signal(name).map(|signal| Piece::Each(signal, map));
        match part {
            Part::Loading => pieces.push(Piece::Raw(wiring.signal("rho")?)),
            Part::Topology => pieces.push(each("topo_vect", busbar_code)?),
            Part::Overflow => pieces.push(each("timestep_overflow", timer)?),
            Part::Cooldown => {
                pieces.push(each("time_before_cooldown_line", timer)?);
                pieces.push(each("time_before_cooldown_sub", timer)?);
            }
            Part::Maintenance => pieces.push(each("time_next_maintenance", nearness)?),
            Part::Dispatch => {
                let tens = |amount: f64| (amount / 10.0) as f32;
                pieces.push(each("target_dispatch", tens)?);
                pieces.push(each("actual_dispatch", tens)?);
                pieces.push(each("curtailment_limit", |share| share as f32)?);
                pieces.extend(each("storage_charge", tens).ok());
            }
            Part::Power => {
                let distinct = positions(wiring)?.into_iter().filter(|at| !at.is_extremity);
                pieces.push(Piece::Taps(distinct.map(|position| position.power).collect()));
            }
            Part::Time => {
                pieces.push(Piece::Clock(
                    wiring.signal("hour_of_day")?,
                    wiring.signal("minute_of_hour")?,
                ));
            }
        }
    }
    Ok(Flat(pieces))
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct VectorSettings {
    /// The groups of attributes, from 0 to 8; if empty, those of the folder's observation class.
    // Runs that were stored without this setting saw the first group alone.
    #[schemars(extend("stored_default" = [0]))]
    groups: Vec<usize>,
}

pub(super) fn grid2op(
    VectorSettings { mut groups }: VectorSettings,
    wiring: &mut Wiring,
) -> Result<Flat> {
    if groups.is_empty() {
        groups.extend(wiring.constant("observation_groups")?.iter().map(|&group| group as usize));
    }
    // Only a topology env will do, though it lacks the signals of equipment that it does not have.
    wiring.constant("thermal_limit")?;
    let mut pieces = Vec::new();
    for group in groups {
        let unknown = || Error::input(format!("`obs.groups` has {group}, but the last is 8"));
        let names = signals::observed(group).ok_or_else(unknown)?;
        let found = names.into_iter().filter_map(|name| wiring.signal(name).ok());
        pieces.extend(found.map(Piece::Raw));
    }
    Ok(Flat(pieces))
}

impl Observer for Flat {
    fn space(&self) -> Space {
        Space::unbounded(self.0.iter().map(Piece::width).sum())
    }

    fn observe(&mut self, signals: Signals, tick: Tick, mut observation: &mut [f32]) -> Result<()> {
        if tick == Tick::Wait {
            return Ok(());
        }
        for piece in &self.0 {
            let (out, rest) = observation.split_at_mut(piece.width());
            match piece {
                Piece::Raw(signal) => {
                    out.iter_mut().zip(&signals[*signal]).for_each(|(slot, &x)| *slot = x as f32);
                }
                Piece::Each(signal, map) => {
                    out.iter_mut().zip(&signals[*signal]).for_each(|(slot, &x)| *slot = map(x));
                }
                Piece::Taps(taps) => {
                    out.iter_mut().zip(taps).for_each(|(slot, tap)| *slot = tap.read(signals));
                }
                Piece::Clock(hour, minute) => {
                    let angle = TAU * (signals.get(*hour) + signals.get(*minute) / 60.0) / 24.0;
                    out.copy_from_slice(&[angle.sin() as f32, angle.cos() as f32]);
                }
            }
            observation = rest;
        }
        Ok(())
    }
}
