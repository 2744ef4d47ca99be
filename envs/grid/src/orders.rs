//! What a policy or a rule asks of the plant for the next tick.

use crate::battery::Power;
use crate::settings::Control;
use crate::shifting::{self, Shift};
use crate::simulator::Simulator;

#[derive(Default)]
pub(crate) struct Orders {
    /// For each model.
    pub levels: Vec<usize>,
    /// For each battery.
    pub batteries: Vec<Power>,
    /// For each site; empty if there is no load shifting.
    pub shifts: Vec<Shift>,
}

impl Orders {
    /// Keeps the batch levels, and leaves everything else idle.
    pub fn hold(&mut self, Simulator { system, state, .. }: &Simulator) {
        self.levels.clone_from(&state.levels);
        self.batteries.clear();
        self.batteries.resize(system.batteries.len(), [0.0; 2]);
        self.shifts.clear();
        if system.settings.shifting.control != Control::Off {
            self.shifts.resize(system.sites.len(), Shift::Hold);
        }
    }

    /// Lets the rules decide for whatever is under this `control`. The batch levels come first.
    pub fn follow_rules(&mut self, Simulator { system, state, .. }: &Simulator, control: Control) {
        for (order, battery) in self.batteries.iter_mut().zip(&system.batteries) {
            if battery.control == control {
                *order = battery.rule(&state.local_voltages);
            }
        }
        if system.settings.shifting.control == control {
            for (site, shift) in self.shifts.iter_mut().enumerate() {
                *shift = shifting::rule(system, site, &state.local_voltages, &self.levels);
            }
        }
    }
}
