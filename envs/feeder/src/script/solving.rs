//! `Solve` and `Reset`: the commands through which controls and batteries get a history.

use std::collections::HashSet;

use super::Interpreter;
use crate::circuit::Circuit;
use crate::elements::{CLASSES, ControlMode, InverterControl, Mode, Object, Reactor, Storage};
use crate::error::{Result, bail, ensure};
use crate::limits;
use crate::simulation::Simulation;

impl Interpreter {
    /// Does what OpenDSS does to the elements when it builds its matrix.
    pub(super) fn prepare(&mut self) -> Result<()> {
        let (library, study) = (&mut self.script.library, &mut self.script.study);
        for id in 0..library.objects.len() {
            let outcome = library.with_object(id, |element, _, library| {
                element.prepare(library, study);
                if study.mode == Mode::Snapshot { element.dispatch(study) } else { Ok(()) }
            });
            outcome.map_err(|error| library.objects[id].blame(error))?;
        }
        let in_service = library.objects.iter().filter(|object| object.is_enabled);
        let controls = in_service.filter_map(|object| object.element.as_a::<InverterControl>());
        let governed: HashSet<_> =
            controls.flat_map(InverterControl::volt_var_inverters).copied().collect();
        for id in governed {
            if let Some(inverter) = library.objects[id].element.inverter_mut() {
                inverter.keeps_power_factor = false;
            }
        }
        Ok(())
    }

    pub(super) fn reset_controls(&mut self) -> Result<()> {
        self.charge(self.script.library.objects.len())?;
        let library = &mut self.script.library;
        for id in 0..library.objects.len() {
            if library.objects[id].is_enabled {
                let switching = library.objects[id].element.reset();
                library.switch(switching);
            }
        }
        Ok(())
    }

    pub(super) fn solve(&mut self) -> Result<()> {
        self.charge(self.script.library.objects.len())?;
        self.prepare()?;
        self.affect_history(Self::replay)
    }

    /// For a command that runs a part of a solution.
    pub(super) fn solve_in_part(&mut self, command: &str) -> Result<()> {
        self.charge(self.script.library.objects.len())?;
        self.affect_history(|_| bail!("the command `{command}` is not supported"))
    }

    /// Runs `effect`, unless nothing would remember it. What fails is refused only at the end,
    /// since `Clear` may yet discard it.
    fn affect_history(&mut self, effect: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if self.runs_solves && self.refusal.is_none() && self.has_memory() {
            self.refusal = effect(self).err().map(|error| error.at(&self.location));
        }
        Ok(())
    }

    /// Whether a solution in the present mode could leave a trace in a later one.
    fn has_memory(&self) -> bool {
        let study = &self.script.study;
        let is_clocked = matches!(study.control_mode, ControlMode::Time | ControlMode::Event);
        let remembers = |object: &Object| {
            let element = &object.element;
            let over_time = element.as_a::<Storage>().is_some()
                || element.inverter().is_some_and(|i| i.percent_cut_in != i.percent_cut_out)
                || (is_clocked && element.as_a::<Reactor>().is_some_and(Reactor::is_timed));
            (CLASSES[object.class].is_control && study.control_mode != ControlMode::Off)
                || (over_time && study.mode != Mode::Snapshot)
        };
        match study.mode {
            Mode::Other("direct" | "faultstudy" | "harmonic" | "harmonict") => false,
            Mode::Other("autoadd") => true,
            _ => self.script.library.objects.iter().filter(|o| o.is_enabled).any(remembers),
        }
    }

    fn replay(&mut self) -> Result<()> {
        let study = self.script.study;
        if let Mode::Other(mode) = study.mode {
            bail!("a solution in {mode} mode is not supported, and would change the later ones");
        }
        self.charge_flows(0)?;
        let mut simulation = Simulation::new(Circuit::wire_unfinished(&self.script)?)?;
        if study.mode == Mode::Snapshot {
            // As in OpenDSS, controls do not act on a flow that diverges.
            let outcome = simulation
                .solve()
                .and_then(|converged| if converged { simulation.operate() } else { Ok(false) });
            self.charge_flows(simulation.take_work())?;
            outcome?;
        } else {
            for _ in 0..study.steps {
                let outcome = simulation.step();
                self.charge_flows(simulation.take_work())?;
                ensure!(outcome?, "the power flow diverged at {} s", simulation.seconds());
            }
        }
        let circuit = simulation.into_circuit()?;
        self.script.study.seconds = circuit.study.seconds;
        for object in circuit.parts.iter().map(|part| &part.object).chain(circuit.controls.iter()) {
            self.script.library.objects[object.id] = object.clone();
        }
        Ok(())
    }

    fn charge_flows(&mut self, work: usize) -> Result<()> {
        self.flow_work = self.flow_work.saturating_add(work);
        ensure!(
            self.flow_work <= limits::FLOW_WORK,
            "the script's own `Solve` lines take too long; remove some, or solve with controls off"
        );
        Ok(())
    }
}
