//! A feeder in operation: its clock, its controls and its batteries.

mod controls;
mod devices;
mod losses;

use std::sync::Arc;

pub use controls::{ControlReport, ControlState, Settling, TimedControls, TimedState};
pub use devices::{Device, DeviceKind};

use self::losses::Losses;
use crate::circuit::{Circuit, LoadShape, Part};
use crate::elements::{Capacitor, Element, Load, Mode, Regulator, Storage, Switching};
use crate::error::{Result, ensure};
use crate::flow::Tunable;
use crate::matrix::Complex;

/// The work of building the matrix for one element, and of a flow however small, in the units of
/// [`FLOW_WORK`](crate::limits::FLOW_WORK).
const WORK_PER_PART: usize = 1_000;
const WORK_PER_FLOW: usize = 1_000;

/// Plays a feeder through time, as OpenDSS's daily mode does. Taps, banks, inverters and batteries
/// carry over from each step to the next. A clone shares what it leaves alone.
///
/// ```
/// use rlgrid_feeder::{Circuit, DeviceKind, Simulation};
///
/// let mut day = Simulation::daily(&Circuit::builtin("ieee13")?, 900.0)?;
/// // The feeder's own controls act.
/// assert!(day.step()?);
///
/// // Or a program acts in their place.
/// let regulator = day.devices(DeviceKind::Regulator)[0];
/// day.advance()?;
/// day.set(regulator, 1.0125)?;
/// assert!(day.solve()?);
/// day.store_energy()?;
/// assert!(day.losses_kw() > 0.0);
/// # Ok::<(), rlgrid_feeder::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Simulation {
    circuit: Circuit,
    flow: Tunable,
    roles: Arc<Roles>,
    losses: Arc<Losses>,
    /// By part: what it draws at rated voltage by its own shape, and the scale on that.
    demands: Vec<(Complex, f64)>,
    controls_on: bool,
    tolerance_pu: f64,
    /// What the matrix needs before the next flow.
    pending: Pending,
    work: usize,
    rebuilds: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Pending {
    Nothing,
    Refactorise,
    /// Nodes may have come alive or died.
    Rebuild,
}

/// Indices of parts, ascending.
#[derive(Debug)]
struct Roles {
    /// Regulated transformers and capacitor banks.
    tuned: Vec<usize>,
    /// Loads and generators with a shape, and inverters.
    varying: Vec<usize>,
    batteries: Vec<usize>,
    /// Each load, and whether it can be scaled.
    loads: Vec<(usize, bool)>,
    sources: Vec<usize>,
}

impl Roles {
    fn of(circuit: &Circuit) -> Self {
        let those = |test: &dyn Fn(&Part) -> bool| -> Vec<usize> {
            (0..circuit.parts.len()).filter(|&index| test(&circuit.parts[index])).collect()
        };
        let regulators = circuit.controls.iter().filter_map(|c| c.element.as_a::<Regulator>());
        let mut tuned = those(&|part| part.object.element.as_a::<Capacitor>().is_some());
        tuned.extend(regulators.filter_map(|regulator| circuit.part_index(regulator.transformer?)));
        tuned.sort_unstable();
        tuned.dedup();
        let varying = those(&|part| {
            let element = &part.object.element;
            let has_shape =
                element.shapes().is_some_and(|s| s.daily.is_some() || s.yearly.is_some());
            has_shape || element.inverter().is_some()
        });
        let load = |(index, part): (usize, &Arc<Part>)| {
            Some((index, !part.object.element.as_a::<Load>()?.is_fixed()))
        };
        Self {
            tuned,
            varying,
            batteries: those(&|part| part.object.element.as_a::<Storage>().is_some()),
            loads: circuit.parts.iter().enumerate().filter_map(load).collect(),
            sources: those(&|part| !part.model.injection.is_empty()),
        }
    }
}

impl Simulation {
    /// Starts at midnight, before the first step, with controls on if the script left them so. As
    /// in OpenDSS, switches and protective devices return to their normal states, and inverters
    /// stay as the script left them until the first step.
    ///
    /// # Errors
    /// Unless `step_seconds` is positive and finite, and for what a time series does not support.
    pub fn daily(circuit: &Circuit, step_seconds: f64) -> Result<Self> {
        Self::time_series(circuit, Mode::Daily, step_seconds)
    }

    /// As [`daily`](Self::daily), in OpenDSS's yearly mode, where `yearly` shapes come first.
    ///
    /// # Errors
    /// As [`daily`](Self::daily).
    pub fn yearly(circuit: &Circuit, step_seconds: f64) -> Result<Self> {
        Self::time_series(circuit, Mode::Yearly, step_seconds)
    }

    fn time_series(circuit: &Circuit, mode: Mode, step_seconds: f64) -> Result<Self> {
        ensure!(
            step_seconds > 0.0 && step_seconds.is_finite(),
            "a step cannot last {step_seconds} s"
        );
        let mut circuit = circuit.clone();
        circuit.study.set_mode(mode);
        circuit.study.step_seconds = step_seconds;
        // Each element has the chance to refuse this mode. The matrix keeps the declared powers.
        for Part { object, .. } in circuit.parts.iter().map(Arc::as_ref) {
            object.element.model(&circuit.study).map_err(|error| object.blame(error))?;
        }
        let mut simulation = Self::new(circuit)?;
        let controls = Arc::make_mut(&mut simulation.circuit.controls).iter_mut();
        for switching in controls.filter_map(|control| control.element.reset()).collect::<Vec<_>>()
        {
            simulation.switch(switching)?;
        }
        simulation.update_matrix()?;
        (0..simulation.demands.len()).try_for_each(|index| simulation.update_demand(index))?;
        Ok(simulation)
    }

    /// In the circuit's own mode, and at its own time.
    pub(crate) fn new(circuit: Circuit) -> Result<Self> {
        const TOLERANCE_PU: f64 = 1e-8;
        ensure!(
            !(circuit.study.loads_are_admittances && circuit.study.mode.follows_shapes()),
            "a time series is not supported with `LoadModel=admittance`"
        );
        let roles = Roles::of(&circuit);
        Ok(Self {
            flow: Tunable::new(&circuit, &roles.tuned)?,
            losses: Arc::new(Losses::of(&circuit, &roles.tuned)),
            roles: Arc::new(roles),
            demands: vec![(Complex::ZERO, 1.0); circuit.parts.len()],
            controls_on: circuit.has_controls_on(),
            tolerance_pu: TOLERANCE_PU,
            pending: Pending::Nothing,
            work: WORK_PER_PART * circuit.parts.len(),
            rebuilds: 0,
            circuit,
        })
    }

    /// The circuit as the simulation has left it.
    pub(crate) fn into_circuit(mut self) -> Result<Circuit> {
        for &index in &self.roles.varying {
            Arc::make_mut(&mut self.circuit.parts[index]).remodel(&self.circuit.study)?;
        }
        Ok(self.circuit)
    }

    /// Sets whether the feeder's own controls act in [`step`](Self::step).
    pub fn set_controls_on(&mut self, controls_on: bool) {
        self.controls_on = controls_on;
    }

    /// Sets the change of voltage at which a flow counts as converged. The default is 1e-8.
    pub fn set_tolerance_pu(&mut self, tolerance_pu: f64) {
        self.tolerance_pu = tolerance_pu;
    }

    /// The feeder, whose nodes [`voltages_pu`](Self::voltages_pu) follows.
    pub fn circuit(&self) -> &Circuit {
        &self.circuit
    }

    /// The shapes that its loads, generators and PV systems follow, each once.
    pub fn shapes(&self) -> Vec<LoadShape<'_>> {
        self.circuit.shapes()
    }

    /// The time since the start.
    pub fn seconds(&self) -> f64 {
        self.circuit.study.seconds
    }

    /// A whole step: [`advance`](Self::advance), a solution with the controls at rest, and
    /// [`store_energy`](Self::store_energy). Returns whether the power flow converged.
    ///
    /// # Errors
    /// If controls do not settle, a protective device would operate, or a shape is unreadable.
    pub fn step(&mut self) -> Result<bool> {
        self.advance()?;
        let has_converged = self.operate()?;
        if has_converged {
            self.store_energy()?;
        }
        Ok(has_converged)
    }

    /// Moves the clock on by a step, and gives each load, generator and inverter its new power.
    ///
    /// # Errors
    /// If a shape or a curve is unreadable.
    pub fn advance(&mut self) -> Result<()> {
        self.set_seconds(self.seconds() + self.circuit.study.step_seconds)
    }

    /// As [`advance`](Self::advance), but to any time since the start.
    ///
    /// # Errors
    /// As [`advance`](Self::advance).
    pub fn set_seconds(&mut self, seconds: f64) -> Result<()> {
        self.circuit.study.seconds = seconds;
        (0..self.roles.varying.len()).try_for_each(|k| self.dispatch(self.roles.varying[k]))
    }

    /// Scales the irradiance of every PV system, from the next change of the time.
    pub fn set_sunlight(&mut self, scale: f64) {
        self.circuit.study.sunlight = scale;
    }

    /// Scales the kW and kvar of each load from now on, in the order of [`devices`](Self::devices).
    /// A load with `status=fixed` stays as it is. Returns the kW of them all, at rated voltage.
    pub fn scale_loads(&mut self, scales: impl IntoIterator<Item = f64>) -> f64 {
        let mut total_kw = 0.0;
        for (&(index, is_scalable), new_scale) in self.roles.loads.iter().zip(scales) {
            let (kva, scale) = &mut self.demands[index];
            if is_scalable {
                *scale = new_scale;
                self.flow.set_demand(index, &self.circuit.parts[index], *kva * new_scale);
            }
            total_kw += kva.re * *scale;
        }
        total_kw
    }

    /// Solves once, with every device as it is. Returns whether the power flow converged; if not,
    /// the voltages are those of the last one that did.
    ///
    /// # Errors
    /// If a setting has left some bus's voltage undetermined.
    pub fn solve(&mut self) -> Result<bool> {
        self.update_matrix()?;
        let outcome = self.flow.solver.solve(self.tolerance_pu);
        let iterations = outcome.unwrap_or_else(|diverged| diverged.iterations);
        self.work += WORK_PER_FLOW + iterations * self.circuit.parts.len();
        Ok(outcome.is_ok())
    }

    /// Charges and discharges the batteries for a step, at their powers in the last solution.
    ///
    /// # Errors
    /// If an efficiency is out of range.
    pub fn store_energy(&mut self) -> Result<()> {
        let hours = self.circuit.study.step_seconds / 3600.0;
        for &index in &self.roles.batteries {
            let kw = self.absorbed_kw(index);
            let object = &mut Arc::make_mut(&mut self.circuit.parts[index]).object;
            let stored =
                object.element.as_a_mut::<Storage>().map_or(Ok(()), |s| s.store(kw, hours));
            stored.map_err(|error| object.blame(error))?;
        }
        Ok(())
    }

    /// As [`Solver::voltages_pu`](crate::Solver::voltages_pu).
    #[inline]
    pub fn voltages_pu(&self) -> &[f64] {
        self.flow.solver.voltages_pu()
    }

    /// In lines, transformers and other series elements.
    pub fn losses_kw(&self) -> f64 {
        let watts = self.losses.watts(&self.circuit, |node| self.flow.solver.phasor(node));
        watts / 1e3 * self.circuit.study.power_scale()
    }

    /// What the voltage and current sources deliver.
    pub fn source_kw(&self) -> f64 {
        let mut phasors = Default::default();
        let absorbed = self.roles.sources.iter().map(|&index| {
            self.flow.measure(index, &self.circuit.parts[index], &mut phasors);
            phasors[0].iter().zip(&phasors[1]).map(|(v, i)| (v * i.conj()).re).sum::<f64>()
        });
        -absorbed.sum::<f64>() / 1e3 * self.circuit.study.power_scale()
    }

    /// What a load or an inverter takes at the present voltages.
    fn absorbed_kw(&self, index: usize) -> f64 {
        let (model, (kva, scale)) = (&self.circuit.parts[index].model, self.demands[index]);
        if kva.re == 0.0 {
            return 0.0;
        }
        let shares = self.branch_voltages_pu(index).zip(&model.branches);
        let share: f64 = shares.map(|(pu, branch)| branch.law.factors(pu)[0] * pu * pu).sum();
        kva.re * scale * share / model.phases as f64
    }

    /// The voltage across each branch of a load or an inverter, over its rating.
    fn branch_voltages_pu(&self, index: usize) -> impl Iterator<Item = f64> {
        let part = &self.circuit.parts[index];
        part.model.branches.iter().map(move |branch| {
            let [from, to] = branch.ends.map(|end| self.flow.solver.phasor(part.nodes[end]));
            (from - to).norm_sqr().sqrt() / branch.rated_volts
        })
    }

    /// How often the matrix has been built anew. Only switching needs that: a tap or a shunt bank
    /// refactorises it in place.
    pub fn rebuilds(&self) -> usize {
        self.rebuilds
    }

    /// The work done since it was last asked.
    pub(crate) fn take_work(&mut self) -> usize {
        std::mem::take(&mut self.work)
    }

    fn element_mut(&mut self, index: usize) -> &mut dyn Element {
        &mut *Arc::make_mut(&mut self.circuit.parts[index]).object.element
    }

    /// Brings a part's power to the present time.
    fn dispatch(&mut self, index: usize) -> Result<()> {
        if self.circuit.parts[index].object.element.inverter().is_some() {
            let object = &mut Arc::make_mut(&mut self.circuit.parts[index]).object;
            object.element.dispatch(&self.circuit.study).map_err(|error| object.blame(error))?;
        }
        self.update_demand(index)
    }

    fn update_demand(&mut self, index: usize) -> Result<()> {
        let part = &*self.circuit.parts[index];
        let kva = part.object.element.demand_kva(&self.circuit.study);
        let (demand, scale) = &mut self.demands[index];
        *demand = kva.map_err(|error| part.object.blame(error))?;
        self.flow.set_demand(index, part, *demand * *scale);
        Ok(())
    }

    /// Follows a change to the taps, steps or switches of a part.
    fn remodel(&mut self, index: usize, is_switched: bool) -> Result<()> {
        let part = Arc::make_mut(&mut self.circuit.parts[index]);
        part.remodel(&self.circuit.study)?;
        let is_bank = part.object.element.as_a::<Capacitor>().is_some();
        let keeps_nodes = if is_bank { part.model.series.order() == 0 } else { !is_switched };
        let is_in_place = keeps_nodes && self.flow.reaches(part);
        let needed = if is_in_place { Pending::Refactorise } else { Pending::Rebuild };
        if needed > self.pending {
            self.pending = needed;
        }
        Ok(())
    }

    fn switch(&mut self, switching: Switching) -> Result<()> {
        let Some(index) = self.circuit.part_index(switching.target) else { return Ok(()) };
        let before = self.circuit.parts[index].object.switches;
        let mut switches = before;
        switches.apply(switching);
        if switches == before {
            return Ok(());
        }
        Arc::make_mut(&mut self.circuit.parts[index]).object.switches = switches;
        self.remodel(index, true)
    }

    fn update_matrix(&mut self) -> Result<()> {
        let is_current = match self.pending {
            Pending::Nothing => true,
            Pending::Refactorise => self.flow.refactorise(&self.circuit),
            Pending::Rebuild => false,
        };
        if !is_current {
            self.pending = Pending::Rebuild;
            self.work += WORK_PER_PART * self.circuit.parts.len();
            self.circuit.follow_switching()?;
            self.flow = Tunable::new(&self.circuit, &self.roles.tuned)?;
            self.losses = Arc::new(Losses::of(&self.circuit, &self.roles.tuned));
            self.rebuilds += 1;
            (0..self.circuit.parts.len()).try_for_each(|index| self.update_demand(index))?;
        }
        self.pending = Pending::Nothing;
        Ok(())
    }
}
