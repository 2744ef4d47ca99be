//! Runs a feeder's automatic controls to rest, as OpenDSS's static mode does.
//!
//! After each power flow, the controls that wish to act and have the shortest delay do so.

mod capacitor;
mod regulator;

use std::collections::HashMap;
use std::sync::Arc;

use super::{Circuit, Part};
use crate::elements::{Capacitor, CapacitorControl, Object, Regulator, SwitchControl, Transformer};
use crate::error::{Error, Result};
use crate::flow::{Network, Solver};
use crate::limits;
use crate::matrix::Complex;

/// Where the controls came to rest.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settling {
    /// Power flows solved on the way.
    pub rounds: usize,
    /// One for each regulator and capacitor control in service.
    pub controls: Vec<ControlReport>,
}

impl Settling {
    /// Whether no control still wishes to act.
    pub fn is_settled(&self) -> bool {
        self.controls.iter().all(|control| control.state != ControlState::Unsettled)
    }
}

/// One control, after settling.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ControlReport {
    /// Such as `regcontrol.creg1a`.
    pub name: String,
    /// What it acts on, such as `transformer.reg1a`.
    pub element: String,
    /// A tap ratio, or the number of a bank's steps that are closed.
    pub position: f64,
    /// What it compares with its settings: for a regulator, the compensated voltage.
    pub reading: f64,
    /// Why it stopped there.
    pub state: ControlState,
}

/// Why a control stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ControlState {
    /// Its reading asks for no change.
    InBand,
    /// It has no further to go.
    AtLimit,
    /// It hunts between positions, or the power flow diverged.
    Unsettled,
}

/// What a control makes of a power flow.
struct Verdict {
    report: ControlReport,
    wish: Option<Wish>,
}

struct Wish {
    delay: f64,
    part: usize,
    action: Action,
}

#[derive(Clone, Copy)]
enum Action {
    Tap { winding: usize, from: f64, to: f64 },
    Step { closes: bool },
}

/// A circuit's voltages and currents, as its controls see them.
struct Meters<'a> {
    circuit: &'a Circuit,
    solver: &'a Solver,
    parts: &'a HashMap<String, usize>,
}

impl Meters<'_> {
    /// `None` if it is out of service.
    fn part(&self, name: &str) -> Option<(usize, &Part)> {
        self.parts.get(name).map(|&index| (index, &*self.circuit.parts[index]))
    }

    /// The voltage on each conductor of a part, and the current into it.
    fn read(&self, part: &Part) -> [Vec<Complex>; 2] {
        let voltages: Vec<_> = part.nodes.iter().map(|&node| self.solver.phasor(node)).collect();
        let mut currents = part.model.admittance.times(&voltages);
        currents.resize(voltages.len(), Complex::ZERO);
        currents.iter_mut().zip(&part.model.injection).for_each(|(current, own)| *current -= own);
        [voltages, currents]
    }

    /// The voltages on the first `phases` conductors of a bus such as `671.2`.
    fn read_bus(&self, text: &str, phases: usize) -> Result<Vec<Complex>> {
        let (name, numbers) = super::wiring::split_bus(text)?;
        let phase = |k: usize| numbers.get(k).copied().unwrap_or(k as u16 + 1);
        (0..phases)
            .map(|k| Ok(self.solver.phasor(Some(self.circuit.node(name, phase(k))?))))
            .collect()
    }

    fn judge(&self, control: &Object) -> Result<Option<Verdict>> {
        let verdict = if let Some(regulator) = control.element.as_a::<Regulator>() {
            regulator::judge(control, regulator, self)
        } else if let Some(settings) = control.element.as_a::<CapacitorControl>() {
            capacitor::judge(control, settings, self)
        } else if control.element.as_a::<SwitchControl>().is_some() {
            Ok(None)
        } else {
            Err(Error::new("this class of control is not supported; solve with controls off"))
        };
        verdict.map_err(|error| control.blame(error))
    }
}

impl Circuit {
    /// Whether the script leaves its controls on, as OpenDSS does unless told otherwise.
    pub fn has_controls_on(&self) -> bool {
        self.controls_on
    }

    /// Lets the regulators, capacitor controls and switch controls act until they rest, with added
    /// loads at their typical power. They then stay there: controls never act during a solve.
    ///
    /// # Errors
    /// For a control that is not supported, or that names what the circuit lacks.
    pub fn settle_controls(&mut self) -> Result<Settling> {
        const TOLERANCE_PU: f64 = 1e-6;
        // A control that has turned back this often is hunting. It stops, so that others can rest.
        const MOST_REVERSALS: usize = 6;
        let controls = self.controls.clone();
        if controls.is_empty() {
            return Ok(Settling { rounds: 0, controls: Vec::new() });
        }
        let parts = self.parts.iter().enumerate().map(|(k, part)| (part.object.to_string(), k));
        let parts: HashMap<_, _> = parts.collect();
        self.operate_switches(&parts)?;

        let mut solver = Solver::new(&Network::unsolved(self)?);
        let mut histories = vec![(None, 0); controls.len()];
        let mut rounds = 0;
        loop {
            rounds += 1;
            // Past a divergence, the voltages with loads as impedances still point the way.
            let has_converged = solver.solve(TOLERANCE_PU).is_ok();
            let meters = Meters { circuit: self, solver: &solver, parts: &parts };
            let verdicts = controls.iter().map(|c| meters.judge(c)).collect::<Result<Vec<_>>>()?;
            let wishes =
                verdicts.iter().enumerate().filter(|(k, _)| histories[*k].1 < MOST_REVERSALS);
            let wishes: Vec<_> =
                wishes.filter_map(|(k, v)| Some((k, v.as_ref()?.wish.as_ref()?))).collect();
            if wishes.is_empty() || rounds == limits::CONTROL_ROUNDS {
                let mut controls: Vec<_> =
                    verdicts.into_iter().flatten().map(|v| v.report).collect();
                if !has_converged {
                    controls.iter_mut().for_each(|report| report.state = ControlState::Unsettled);
                }
                return Ok(Settling { rounds, controls });
            }
            let soonest = wishes.iter().map(|(_, wish)| wish.delay).fold(f64::INFINITY, f64::min);
            for (control, wish) in wishes.into_iter().filter(|(_, wish)| wish.delay == soonest) {
                let raises = self.act(wish)?;
                let (raised, reversals) = &mut histories[control];
                *reversals += usize::from(raised.replace(raises) == Some(!raises));
            }
            solver.move_to(&Network::unsolved(self)?);
        }
    }

    /// Returns whether the position went up.
    fn act(&mut self, wish: &Wish) -> Result<bool> {
        match wish.action {
            Action::Tap { winding, from, to } => {
                self.alter(wish.part, |t: &mut Transformer| t.windings[winding].tap = to)?;
                Ok(to > from)
            }
            Action::Step { closes } => {
                let part = &self.parts[wish.part];
                if capacitor::is_switched_out(part) {
                    self.parts[wish.part] = Arc::new(part.switched(&self.study, 0, false)?);
                    self.alter(wish.part, Capacitor::open_all)?;
                }
                self.alter(wish.part, |bank: &mut Capacitor| bank.switch_step(closes))?;
                Ok(closes)
            }
        }
    }

    fn operate_switches(&mut self, parts: &HashMap<String, usize>) -> Result<()> {
        let controls = self.controls.iter().filter_map(|c| c.element.as_a::<SwitchControl>());
        let mut has_moved = false;
        for control in controls {
            if let (Some(opens), Some(&index)) = (control.pending(), parts.get(&control.target)) {
                let part = self.parts[index].switched(&self.study, control.terminal, opens)?;
                has_moved |= part.object.switches != self.parts[index].object.switches;
                self.parts[index] = Arc::new(part);
            }
        }
        if has_moved {
            self.mark_energized(&crate::flow::unloaded_voltages(self)?);
        }
        Ok(())
    }
}
