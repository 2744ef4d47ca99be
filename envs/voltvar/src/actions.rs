//! From actions to the setpoints of devices, and back.
//!
//! A setpoint is a tap's position counted from its lowest, the number of a bank's closed steps, or
//! for a battery or an inverter a share of its rating from -1 to 1.

use rlgrid_core::{Result, Space, require};
use rlgrid_feeder::{Device, DeviceKind, Simulation};

use crate::settings::{Actions, Taps, VoltVarSettings};

const MAX_DEVICES: usize = 1_000;
const MAX_TAP_STEPS: usize = 1_000;
/// The steps that one relative action may move a tap.
const MAX_TAP_MOVE: f64 = 2.0;

/// One device, and its part of the action.
#[derive(Clone, Debug)]
pub(crate) struct Branch {
    pub kind: DeviceKind,
    pub device: Device,
    /// Between its least and its greatest discrete setpoint.
    pub steps: f64,
    /// Of its setting in the simulation.
    range: [f64; 2],
    is_relative: bool,
    is_continuous: bool,
}

pub(crate) fn space(branches: &[Branch], actions: Actions) -> Space {
    match actions {
        Actions::Continuous => Space::bounded(branches.len(), -1.0, 1.0),
        Actions::Discrete => {
            Space::MultiDiscrete(branches.iter().map(|b| b.last_choice() as usize + 1).collect())
        }
    }
}

impl Branch {
    pub fn all(feeder: &Simulation, settings: &VoltVarSettings) -> Result<Vec<Self>> {
        use DeviceKind::{Battery, Capacitor, Pv, Regulator};
        let mut branches = Vec::new();
        for kind in [Regulator, Capacitor, Battery, Pv] {
            for device in feeder.devices(kind) {
                let (range, steps) = (feeder.range(device), feeder.step_count(device));
                require!(
                    steps <= MAX_TAP_STEPS,
                    "`env.feeder`: transformer `{}` has {steps} tap steps; the limit is {MAX_TAP_STEPS}",
                    feeder.name(device)
                );
                let (is_controlled, steps) = match kind {
                    Regulator => (steps > 0 && range[0] < range[1], steps as f64),
                    // To open a series capacitor would cut off all that lies beyond it.
                    Capacitor => (!feeder.is_in_series(device), steps as f64),
                    _ => (kind == Battery || settings.inverters, f64::from(settings.levels - 1)),
                };
                let is_relative = kind == Regulator && settings.taps == Taps::Relative;
                let is_continuous = settings.actions == Actions::Continuous;
                let branch = Self { kind, device, steps, range, is_relative, is_continuous };
                branches.extend(is_controlled.then_some(branch));
            }
        }
        require!(
            !branches.is_empty(),
            "`env.feeder` has nothing to control: no transformer with a RegControl, shunt \
             Capacitor, Storage or PVSystem"
        );
        require!(
            branches.len() <= MAX_DEVICES,
            "`env.feeder` has {} devices to control; the limit is {MAX_DEVICES}, and \
             `env.inverters = false` leaves out its PV systems",
            branches.len()
        );
        Ok(branches)
    }

    /// Whether it moves in steps that wear it.
    pub fn is_switched(&self) -> bool {
        matches!(self.kind, DeviceKind::Regulator | DeviceKind::Capacitor)
    }

    fn last_choice(&self) -> f64 {
        if self.is_relative { 2.0 * MAX_TAP_MOVE } else { self.steps }
    }

    /// The setpoint that an action's `value` asks for.
    pub fn decode(&self, value: f64, present: f64) -> f64 {
        let choice = if self.is_continuous {
            let share = value.clamp(-1.0, 1.0);
            if !self.is_switched() {
                return share;
            }
            (self.last_choice() * (share + 1.0) / 2.0).round_ties_even()
        } else {
            value
        };
        if self.is_relative {
            (present + choice - MAX_TAP_MOVE).clamp(0.0, self.steps)
        } else if self.is_switched() {
            choice
        } else {
            2.0 * choice / self.steps - 1.0
        }
    }

    /// The action's value that comes nearest to a setpoint.
    pub fn encode(&self, setpoint: f64, present: f64) -> f64 {
        let share = if self.is_relative {
            (setpoint - present) / MAX_TAP_MOVE
        } else if self.is_switched() {
            2.0 * setpoint / self.steps - 1.0
        } else {
            setpoint
        };
        let share = share.clamp(-1.0, 1.0);
        if self.is_continuous { share } else { (self.last_choice() * (share + 1.0) / 2.0).round() }
    }

    /// The setpoint one step up (1) or down (-1) from `from`, if an action can reach it.
    pub fn neighbour(&self, from: f64, direction: f64, present: f64) -> Option<f64> {
        let step = if self.is_switched() { 1.0 } else { 2.0 / self.steps };
        let reached = self.decode(self.encode(from + direction * step, present), present);
        ((reached - from).abs() > 1e-9).then_some(reached)
    }

    /// The setpoint before the regulators settle.
    pub fn at_reset(&self, feeder: &Simulation) -> f64 {
        if self.kind == DeviceKind::Capacitor { self.steps } else { self.read(feeder) }
    }

    /// Where a tap or a bank stands. For a battery or an inverter, the setpoint at which it rests.
    pub fn read(&self, feeder: &Simulation) -> f64 {
        if self.is_switched() { self.position_of(feeder.setting(self.device)) } else { 0.0 }
    }

    /// The setpoint of a tap or a bank that is nearest to a setting.
    pub fn position_of(&self, setting: f64) -> f64 {
        let [least, most] = self.range;
        ((setting - least) / (most - least) * self.steps).round().clamp(0.0, self.steps)
    }

    pub fn apply(&self, feeder: &mut Simulation, setpoint: f64) -> rlgrid_feeder::Result<()> {
        let [least, most] = self.range;
        let setting = if self.is_switched() {
            least + (most - least) * setpoint / self.steps
        } else {
            (setpoint * most).max(least)
        };
        feeder.set(self.device, setting)
    }
}
