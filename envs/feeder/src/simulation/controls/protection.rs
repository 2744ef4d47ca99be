//! Checks that no fuse, recloser or relay operates. What follows when one does is not modelled.

use std::sync::Arc;

use super::Simulation;
use crate::elements::Protection;
use crate::error::{Result, bail, ensure};

impl Simulation {
    pub(super) fn check_protection(&mut self) -> Result<()> {
        for control in 0..self.circuit.controls.len() {
            self.follow_terminal(control);
            let object = &self.circuit.controls[control];
            if let Some(device) = object.element.as_a::<Protection>() {
                self.check_device(device).map_err(|error| object.blame(error))?;
            }
        }
        Ok(())
    }

    /// A device takes the state of its terminal, which commands and other controls change too.
    fn follow_terminal(&mut self, control: usize) {
        let Some(device) = self.circuit.controls[control].element.as_a::<Protection>() else {
            return;
        };
        let Some((_, part)) = self.part_of(device.target) else { return };
        let open_phases = part.object.switches.open_phases(device.terminal, part.model.phases);
        if open_phases != device.open_phases {
            let element = &mut Arc::make_mut(&mut self.circuit.controls)[control].element;
            if let Some(device) = element.as_a_mut::<Protection>() {
                device.open_phases = open_phases;
            }
        }
    }

    fn check_device(&self, device: &Protection) -> Result<()> {
        ensure!(device.monitored.is_some(), "it needs `monitoredobj`");
        let Some((index, part)) = self.part_of(device.monitored) else { return Ok(()) };
        let Some((_, target)) = self.part_of(device.target) else { return Ok(()) };
        let (model, [volts, amps]) = (&part.model, self.phasors(index));
        ensure!(device.monitored_terminal < model.terminals, "{} lacks the terminal", part.object);
        let phases = |terminal: usize| {
            terminal * model.conductors..terminal * model.conductors + model.phases
        };
        let (volts, amps) =
            (&volts[phases(device.monitored_terminal)], &amps[phases(device.current_terminal())]);
        if device.would_operate(volts, amps)? {
            let largest = amps.iter().map(|current| current.norm()).fold(0.0, f64::max);
            bail!(
                "it would switch {} with {largest:.1} A flowing, and protection that operates is not \
                 supported; correct its settings, disable it, or solve with controls off",
                target.object
            );
        }
        Ok(())
    }
}
