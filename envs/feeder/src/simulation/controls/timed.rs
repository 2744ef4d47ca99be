//! Regulators and capacitor controls that wait for the clock, as in OpenDSS's time mode.
//!
//! A control that leaves its band queues an action, and withdraws it if it comes back in time. A
//! regulator then moves one tap, and queues the next if it was two or more from its target.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Action, Request, Simulation};
use crate::circuit::Circuit;
use crate::elements::{CapacitorControl, ControlMode, Regulator, Transformer};
use crate::error::{Result, ensure};
use crate::flow::Solver;
use crate::simulation::{DeviceKind, Pending};

/// A feeder whose regulators and capacitor banks follow their own controls, with their delays, while
/// a program varies its added loads. Nothing else in it changes.
///
/// ```
/// use rlgrid_feeder::{Circuit, Network, Solver, TimedControls};
///
/// let circuit = Circuit::builtin("ieee13")?;
/// let powers = Solver::new(&Network::new(&circuit)?);
/// let mut controls = TimedControls::new(&circuit, 1e-6)?;
/// controls.step(&powers, 0.0)?;
/// assert_eq!(controls.changes(), [0, 0]);
/// // After their delay, the three regulators move a tap each.
/// controls.step(&powers, 15.0)?;
/// assert_eq!(controls.changes(), [3, 0]);
/// # Ok::<(), rlgrid_feeder::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TimedControls {
    start: Arc<Start>,
    simulation: Simulation,
    queue: Vec<Queued>,
    /// By control: whether it counts on a queued action.
    armed: Vec<bool>,
    requests: Vec<Option<Request>>,
    positions: Vec<f64>,
    moves: Vec<Move>,
    changes: [usize; 2],
}

#[derive(Debug)]
struct Start {
    simulation: Simulation,
    /// By control: the part that it acts on.
    parts: Vec<usize>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Queued {
    due: f64,
    control: usize,
    /// As in OpenDSS, a control can withdraw only the action that armed it last.
    can_withdraw: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Move {
    at: f64,
    control: usize,
    raises: bool,
}

/// All that [`TimedControls`] remember.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TimedState {
    queue: Vec<Queued>,
    armed: Vec<bool>,
    moves: Vec<Move>,
    solver: Vec<f64>,
}

impl TimedControls {
    /// Starts from the taps and banks of `circuit`, whatever its script's `ControlMode`.
    ///
    /// # Errors
    /// For a regulator or capacitor control that is not supported, or names what the circuit lacks.
    pub fn new(circuit: &Circuit, tolerance_pu: f64) -> Result<Self> {
        circuit.require_snapshot()?;
        let mut simulation = Simulation::new(circuit.clone())?;
        // Controls sample a power flow alike in every mode, and the queue is kept here.
        simulation.circuit.study.control_mode = ControlMode::Static;
        simulation.set_tolerance_pu(tolerance_pu);
        // Restoring refactorises too, and must find the same bits.
        simulation.pending = Pending::Refactorise;
        simulation.solve()?;

        let (mut controls, mut parts) = (Vec::new(), Vec::new());
        for mut control in circuit.controls.iter().cloned() {
            if let Some(settings) = control.element.as_a_mut::<CapacitorControl>() {
                settings.opened_at = f64::NEG_INFINITY;
            } else if control.element.as_a::<Regulator>().is_none() {
                continue;
            }
            if let Some(sample) = simulation.sample(&control)? {
                parts.push(sample.part);
                controls.push(control);
            }
        }
        let count = controls.len();
        simulation.circuit.controls = Arc::new(controls);
        Ok(Self {
            start: Arc::new(Start { simulation: simulation.clone(), parts }),
            simulation,
            queue: Vec::new(),
            armed: vec![false; count],
            requests: vec![None; count],
            positions: vec![0.0; count],
            moves: Vec::new(),
            changes: [0; 2],
        })
    }

    /// What each control acts on: a regulator or a capacitor, and its name.
    pub fn devices(&self) -> impl Iterator<Item = (DeviceKind, &str)> {
        self.start.parts.iter().enumerate().map(|(control, &part)| {
            let kind =
                self.regulator(control).map_or(DeviceKind::Capacitor, |_| DeviceKind::Regulator);
            (kind, self.simulation.circuit.parts[part].object.name.as_str())
        })
    }

    /// For each of the [`devices`](Self::devices) after the last step: a regulator's tap, in steps
    /// from the ratio 1, or the number of a bank's steps that are closed.
    pub fn positions(&self) -> &[f64] {
        &self.positions
    }

    /// How often a tap has moved since the start, and how often a bank has switched.
    pub fn changes(&self) -> [usize; 2] {
        self.changes
    }

    /// The power flow of the last step.
    pub fn solver(&self) -> &Solver {
        &self.simulation.flow.solver
    }

    /// Goes back to the start.
    pub fn reset(&mut self) {
        self.simulation.clone_from(&self.start.simulation);
        self.queue.clear();
        self.armed.fill(false);
        self.moves.clear();
        self.changes = [0; 2];
    }

    /// Solves at this many `seconds` since the start, with the added loads' powers in `powers`, a
    /// solver of the same circuit. Controls whose time has come act, and it solves again. Returns
    /// whether the power flow converged.
    ///
    /// # Errors
    /// If a control meets a case that is not supported, such as reverse mode.
    pub fn step(&mut self, powers: &Solver, seconds: f64) -> Result<bool> {
        self.simulation.circuit.study.seconds = self.start.simulation.seconds() + seconds;
        // Controls with no delay may hunt. They then carry on in the next step.
        for rounds_left in (0..self.simulation.circuit.study.control_rounds).rev() {
            self.simulation.update_matrix()?;
            self.simulation.flow.solver.copy_powers_from(powers);
            if !self.simulation.solve()? {
                return Ok(false);
            }
            self.sample()?;
            if rounds_left == 0 || !self.act_on_queue()? {
                break;
            }
        }
        Ok(true)
    }

    /// Plays the whole seconds before `seconds` at constant `powers`, skipping those in which no
    /// action is due.
    ///
    /// # Errors
    /// As [`step`](Self::step).
    pub fn catch_up(&mut self, powers: &Solver, seconds: f64) -> Result<()> {
        let mut now = 0.0;
        while now < seconds && self.step(powers, now)? {
            let due = self.queue.iter().map(|queued| queued.due).fold(f64::INFINITY, f64::min);
            now = (due - self.start.simulation.seconds()).ceil().max(now + 1.0);
        }
        Ok(())
    }

    fn regulator(&self, control: usize) -> Option<&Regulator> {
        self.simulation.circuit.controls[control].element.as_a()
    }

    /// The ratio of a regulator's tap and the size of one step, or `None` for a bank.
    fn tap(&self, control: usize) -> Option<[f64; 2]> {
        let part = &self.simulation.circuit.parts[self.start.parts[control]];
        let transformer = part.object.element.as_a::<Transformer>()?;
        let winding = &transformer.windings[self.regulator(control)?.tap_winding];
        Some([winding.tap, winding.tap_step()])
    }

    /// Lets each control sample the power flow, and queue or withdraw its action.
    fn sample(&mut self) -> Result<()> {
        for control in 0..self.armed.len() {
            let sample = self.simulation.sample(&self.simulation.circuit.controls[control])?;
            let Some(sample) = sample else { continue };
            let steps = |[ratio, step]: [f64; 2]| ((ratio - 1.0) / step).round();
            self.positions[control] = self.tap(control).map_or(sample.position, steps);
            // A regulator that reaches its limit stays armed, so it turns back without a new delay.
            self.requests[control] = sample.request.or(sample.blocked);
            match (sample.request, self.armed[control]) {
                (Some(Request { delay, .. }), false) => {
                    let own = self.queue.iter_mut().filter(|queued| queued.control == control);
                    own.for_each(|queued| queued.can_withdraw = false);
                    self.enqueue(control, delay, true);
                    self.armed[control] = true;
                }
                (None, true) if sample.blocked.is_none() => {
                    self.queue.retain(|queued| queued.control != control || !queued.can_withdraw);
                    self.armed[control] = false;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn enqueue(&mut self, control: usize, delay: f64, can_withdraw: bool) {
        self.queue.push(Queued { due: self.simulation.seconds() + delay, control, can_withdraw });
    }

    /// Carries out the actions that are due, and returns whether anything moved.
    fn act_on_queue(&mut self) -> Result<bool> {
        let (now, moves_before) = (self.simulation.seconds(), self.moves.len());
        while let Some(at) = self.queue.iter().position(|queued| queued.due <= now) {
            let control = self.queue.remove(at).control;
            let (raises, steps_left) = match &mut self.requests[control] {
                Some(Request { action: Action::Step { closes }, .. }) => (Some(*closes), 0.0),
                Some(Request { action: Action::Tap { needed, .. }, .. }) => {
                    let raises = *needed > 0.0;
                    *needed -= needed.signum();
                    (Some(raises), needed.abs())
                }
                _ => (None, 0.0),
            };
            let has_moved = match raises {
                Some(raises) => self.make(Move { at: now, control, raises })?,
                None => false,
            };
            let tap_delay = self.regulator(control).map_or(0.0, |settings| settings.tap_delay);
            if steps_left > 0.0 && (has_moved || now + tap_delay > now) {
                self.enqueue(control, tap_delay, false);
            } else {
                (self.requests[control], self.armed[control]) = (None, false);
            }
        }
        Ok(self.moves.len() > moves_before)
    }

    /// Moves a tap or switches a bank by one step. Returns `false` if the tap is at its limit.
    fn make(&mut self, next @ Move { at, control, raises }: Move) -> Result<bool> {
        let part = self.start.parts[control];
        let transformer = self.simulation.circuit.parts[part].object.element.as_a::<Transformer>();
        let mut action = Action::Step { closes: raises };
        if let Some((settings, transformer)) = self.regulator(control).zip(transformer) {
            let tapped = &transformer.windings[settings.tap_winding];
            let step = if raises { tapped.tap_step() } else { -tapped.tap_step() };
            let (from, to) = (tapped.tap, tapped.reachable(tapped.tap + step));
            if (to - from).abs() < 1e-9 {
                return Ok(false);
            }
            action = Action::Tap { winding: settings.tap_winding, from, to, needed: 1.0 };
        }
        self.simulation.circuit.study.seconds = at;
        self.simulation.act(control, part, action)?;
        self.changes[usize::from(matches!(action, Action::Step { .. }))] += 1;
        self.moves.push(next);
        Ok(true)
    }

    /// What it remembers, for [`restore`](Self::restore).
    pub fn state(&self) -> TimedState {
        TimedState {
            queue: self.queue.clone(),
            armed: self.armed.clone(),
            moves: self.moves.clone(),
            solver: self.solver().state(),
        }
    }

    /// Returns to a [`state`](Self::state) of the same circuit. Later steps repeat bit for bit.
    ///
    /// # Errors
    /// If the state is of another circuit, or damaged.
    pub fn restore(&mut self, state: &TimedState) -> Result<()> {
        let queued = state.queue.iter().map(|queued| queued.control);
        let mut named = queued.chain(state.moves.iter().map(|made| made.control));
        ensure!(
            state.armed.len() == self.armed.len() && named.all(|at| at < self.armed.len()),
            "the saved controls are of another feeder"
        );
        self.reset();
        for &made in &state.moves {
            self.make(made)?;
            self.simulation.update_matrix()?;
        }
        self.queue.clone_from(&state.queue);
        self.armed.clone_from(&state.armed);
        self.simulation.flow.solver.restore(&state.solver)
    }
}
