//! Runs a feeder's automatic controls to rest, as OpenDSS's static mode does.
//!
//! After each power flow, the controls that ask to act and have the shortest delay do so. Inverters
//! have none, and so come to rest before any other control acts.

mod capacitor;
mod inverter;
mod protection;
mod regulator;
mod timed;

use std::sync::Arc;

pub use timed::{TimedControls, TimedState};

use super::{DeviceKind, Simulation};
use crate::circuit::{Circuit, Part, split_bus};
use crate::elements::{
    Capacitor, CapacitorControl, ControlMode, InverterControl, Mode, Object, Protection, Regulator,
    SwitchControl, Switching, Transformer,
};
use crate::error::{Error, Result, ensure};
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
    /// Whether no control still asks to act.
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
struct Sample {
    /// The part that it acts on.
    part: usize,
    position: f64,
    reading: f64,
    state: ControlState,
    request: Option<Request>,
    /// What a regulator would request, were it not at its limit.
    blocked: Option<Request>,
}

#[derive(Clone, Copy, Debug)]
struct Request {
    delay: f64,
    action: Action,
}

#[derive(Clone, Copy, Debug)]
enum Action {
    /// `needed` is the signed number of steps to the target, of which `to` may be only a part.
    Tap {
        winding: usize,
        from: f64,
        to: f64,
        needed: f64,
    },
    Step {
        closes: bool,
    },
    Switch,
}

/// What a control has done since the controls began to settle.
#[derive(Clone, Copy, Default)]
struct History {
    /// The delay with which it joined the queue, where it still waits.
    queued_delay: Option<f64>,
    has_raised: Option<bool>,
    reversals: usize,
}

/// The last round of settling.
struct Rest {
    rounds: usize,
    has_converged: bool,
    /// By control.
    samples: Vec<Option<Sample>>,
}

/// Whether a control may act with no delay.
fn is_instant(control: &Object) -> bool {
    let element = &control.element;
    if let Some(regulator) = element.as_a::<Regulator>() {
        regulator.delay <= 0.0
    } else if let Some(settings) = element.as_a::<CapacitorControl>() {
        settings.on_delay.min(settings.off_delay) <= 0.0
    } else if let Some(switch) = element.as_a::<SwitchControl>() {
        switch.delay <= 0.0
    } else {
        element.as_a::<Protection>().is_none_or(Protection::is_instant)
    }
}

impl Circuit {
    /// Whether the script leaves its controls on, as OpenDSS does unless told otherwise. Controls
    /// that wait for the clock are off in a snapshot, where it stands still.
    pub fn has_controls_on(&self) -> bool {
        match self.study.control_mode {
            ControlMode::Off => false,
            ControlMode::Time if self.study.mode == Mode::Snapshot => {
                self.controls.iter().any(is_instant)
            }
            _ => true,
        }
    }

    /// Lets the regulators and the capacitor, switch and inverter controls act until they rest,
    /// with added loads at their typical power. They then stay there: controls never act during a
    /// solve.
    ///
    /// # Errors
    /// For a control that is not supported or that names what the circuit lacks, and for a fuse,
    /// recloser or relay that would operate.
    pub fn settle_controls(&mut self) -> Result<Settling> {
        self.require_snapshot()?;
        if self.controls.is_empty() {
            return Ok(Settling { rounds: 0, controls: Vec::new() });
        }
        let mut simulation = Simulation::new(self.clone())?;
        let settling = simulation.settle_controls()?;
        *self = simulation.into_circuit()?;
        Ok(settling)
    }
}

impl Simulation {
    /// Solves with the feeder's own controls acting until they rest, whether or not they are on.
    ///
    /// # Errors
    /// As [`Circuit::settle_controls`].
    pub fn settle_controls(&mut self) -> Result<Settling> {
        let Rest { rounds, has_converged, samples } = self.come_to_rest()?;
        let report = |(control, sample): (&Object, Option<Sample>)| {
            let Sample { part, position, reading, state, .. } = sample?;
            let state = if has_converged { state } else { ControlState::Unsettled };
            let element = self.circuit.parts[part].object.to_string();
            Some(ControlReport { name: control.to_string(), element, position, reading, state })
        };
        let controls = self.circuit.controls.iter().zip(samples).filter_map(report).collect();
        Ok(Settling { rounds, controls })
    }

    /// Solves with only switch controls and the controls of these `kinds` of device acting, whatever
    /// the script's `ControlMode`. One that hunts stops where it is. Returns whether the power flow
    /// converged.
    ///
    /// # Errors
    /// For such a control that is not supported, or that names what the circuit lacks.
    pub fn settle_only(&mut self, kinds: &[DeviceKind]) -> Result<bool> {
        let acts = |Object { element, .. }: &&Object| {
            element.as_a::<SwitchControl>().is_some()
                || (kinds.contains(&DeviceKind::Regulator) && element.as_a::<Regulator>().is_some())
                || (kinds.contains(&DeviceKind::Capacitor)
                    && element.as_a::<CapacitorControl>().is_some())
        };
        let acting = Arc::new(self.circuit.controls.iter().filter(acts).cloned().collect());
        let controls = std::mem::replace(&mut self.circuit.controls, acting);
        let mode = std::mem::replace(&mut self.circuit.study.control_mode, ControlMode::Static);
        let rest = self.come_to_rest();
        (self.circuit.controls, self.circuit.study.control_mode) = (controls, mode);
        Ok(rest?.has_converged)
    }

    /// Solves, with the controls at rest if they are on. Returns whether the flow converged.
    pub(crate) fn operate(&mut self) -> Result<bool> {
        if !self.controls_on {
            return self.solve();
        }
        let Rest { has_converged, samples, .. } = self.come_to_rest()?;
        match samples.iter().position(|v| v.as_ref().is_some_and(|v| v.request.is_some())) {
            Some(control) if has_converged => {
                let hunting =
                    Error::new("it switches back and forth, so the controls do not settle");
                Err(self.circuit.controls[control].blame(hunting))
            }
            _ => Ok(has_converged),
        }
    }

    fn come_to_rest(&mut self) -> Result<Rest> {
        // A control that has turned back this often is hunting. It stops, so that others can rest.
        const MAX_REVERSALS: usize = 6;
        const WORK_PER_CONTROL: usize = 30;
        let mut histories = vec![History::default(); self.circuit.controls.len()];
        let mut rounds = 0;
        loop {
            rounds += 1;
            self.work += WORK_PER_CONTROL * histories.len();
            // Past a divergence, the voltages with loads as impedances still point the way.
            let has_converged = self.solve()? && self.settle_inverters()?;
            if has_converged {
                self.check_protection()?;
            }
            let samples = self.circuit.controls.iter().map(|control| self.sample(control));
            let samples = samples.collect::<Result<Vec<_>>>()?;
            for (history, sample) in histories.iter_mut().zip(&samples) {
                let request = sample.as_ref().and_then(|sample| sample.request);
                let request = request.filter(|_| history.reversals < MAX_REVERSALS);
                history.queued_delay =
                    request.map(|request| history.queued_delay.unwrap_or(request.delay));
            }
            let soonest =
                histories.iter().filter_map(|history| history.queued_delay).reduce(f64::min);
            if soonest.is_none() || rounds == self.circuit.study.control_rounds {
                return Ok(Rest { rounds, has_converged, samples });
            }
            for (control, (history, sample)) in histories.iter_mut().zip(samples).enumerate() {
                let Some(Sample { part, request: Some(request), .. }) = sample else { continue };
                if history.queued_delay == soonest {
                    let raises = self.act(control, part, request.action)?;
                    history.reversals += usize::from(history.has_raised == Some(!raises));
                    (history.queued_delay, history.has_raised) = (None, Some(raises));
                }
            }
        }
    }

    fn sample(&self, control: &Object) -> Result<Option<Sample>> {
        let element = &control.element;
        let sample = || {
            let sample = if let Some(regulator) = element.as_a::<Regulator>() {
                regulator::sample(regulator, self)?
            } else if let Some(settings) = element.as_a::<CapacitorControl>() {
                capacitor::sample(settings, self)?
            } else if let Some(switch) = element.as_a::<SwitchControl>() {
                let request = Some(Request { delay: switch.delay, action: Action::Switch });
                let state = ControlState::Unsettled;
                let target = self.part_of(switch.target).filter(|_| switch.is_pending());
                target.map(|(part, _)| Sample {
                    part,
                    position: 0.0,
                    reading: 0.0,
                    state,
                    request,
                    blocked: None,
                })
            } else {
                let is_built = element.as_a::<Protection>().is_some()
                    || element.as_a::<InverterControl>().is_some();
                ensure!(
                    is_built,
                    "this class of control is not supported; solve with controls off"
                );
                None
            };
            let is_static = self.circuit.study.control_mode == ControlMode::Static;
            ensure!(
                is_static
                    || sample.as_ref().is_none_or(|v| v.request.is_none())
                    || !self.circuit.has_controls_on(),
                "it would act, and only `ControlMode=static` is supported"
            );
            Ok(sample)
        };
        sample().map_err(|error| control.blame(error))
    }

    /// Returns whether the position went up.
    fn act(&mut self, control: usize, part: usize, action: Action) -> Result<bool> {
        match action {
            Action::Tap { winding, from, to, .. } => {
                if let Some(transformer) = self.element_mut(part).as_a_mut::<Transformer>() {
                    transformer.windings[winding].tap = to;
                }
                self.remodel(part, false)?;
                Ok(to > from)
            }
            Action::Step { closes } => {
                let Some(bank) = self.element_mut(part).as_a_mut::<Capacitor>() else {
                    return Ok(closes);
                };
                bank.switch_step(closes);
                let is_open = !closes && bank.last_step == 0;
                self.remodel(part, false)?;
                self.switch(Switching::whole(self.circuit.parts[part].object.id, 0, is_open))?;
                // Only the opening of a bank with a single step starts its dead time.
                let bank = self.circuit.parts[part].object.element.as_a::<Capacitor>();
                if is_open && bank.is_some_and(|bank| bank.steps.len() == 1) {
                    let element = &mut Arc::make_mut(&mut self.circuit.controls)[control].element;
                    if let Some(settings) = element.as_a_mut::<CapacitorControl>() {
                        settings.opened_at = self.circuit.study.seconds;
                    }
                }
                Ok(closes)
            }
            Action::Switch => {
                let element = &mut Arc::make_mut(&mut self.circuit.controls)[control].element;
                let switching =
                    element.as_a_mut::<SwitchControl>().and_then(SwitchControl::operate);
                switching.map_or(Ok(()), |switching| self.switch(switching))?;
                Ok(true)
            }
        }
    }

    /// The part that an object's id names, and its index. `None` if it is out of service.
    fn part_of(&self, id: Option<usize>) -> Option<(usize, &Part)> {
        self.circuit.part_index(id?).map(|index| (index, &*self.circuit.parts[index]))
    }

    /// The voltage on each conductor of a part, and the current into it.
    fn phasors(&self, index: usize) -> [Vec<Complex>; 2] {
        let mut phasors = Default::default();
        self.flow.measure(index, &self.circuit.parts[index], &mut phasors);
        phasors
    }

    /// The voltages on the first `phases` conductors of a bus such as `671.2`.
    fn read_bus(&self, text: &str, phases: usize) -> Result<Vec<Complex>> {
        let (name, numbers) = split_bus(text)?;
        let phase = |k: usize| numbers.get(k).copied().unwrap_or(k as u16 + 1);
        (0..phases)
            .map(|k| Ok(self.flow.solver.phasor(Some(self.circuit.node(name, phase(k))?))))
            .collect()
    }
}
