//! The feeder's power flow from second to second.

use rlgrid_core::{Error, Result};
use rlgrid_feeder::{ReducedSolver, Solver, TimedControls, TimedState};

use crate::network::{Stage, in_setting};
use crate::system::System;

pub(crate) struct PowerFlow {
    /// It holds the powers, and solves whatever the other two do not.
    pub solver: Solver,
    reduced: Option<ReducedSolver>,
    pub controls: Option<TimedControls>,
}

/// All that a power flow remembers.
pub(crate) struct SavedFlow {
    pub solver: Vec<f64>,
    pub reduced: Option<Vec<f32>>,
    pub controls: Option<TimedState>,
}

impl PowerFlow {
    pub fn new(system: &System) -> Self {
        let Stage { network, reduced, .. } = &system.stages[0];
        Self {
            solver: Solver::new(network),
            reduced: reduced.as_ref().map(ReducedSolver::new),
            controls: system.controls.clone(),
        }
    }

    /// Forgets every earlier solve.
    pub fn reset(&mut self, system: &System) {
        if system.stages.len() > 1 {
            self.switch_to(&system.stages[0]);
        }
        self.solver.reset();
        self.reduced.iter_mut().for_each(ReducedSolver::reset);
        self.controls.iter_mut().for_each(TimedControls::reset);
    }

    pub fn switch_to(&mut self, stage: &Stage) {
        self.solver.switch_to(&stage.network);
        self.reduced = stage.reduced.as_ref().map(ReducedSolver::new);
    }

    /// A solver with the last tick's powers, taps and banks.
    pub fn present(&self) -> &Solver {
        self.controls.as_ref().map_or(&self.solver, TimedControls::solver)
    }

    /// Lets the feeder's controls act as if the present powers had held until `second`.
    pub fn catch_up(&mut self, second: u32) -> Result<()> {
        let Some(controls) = &mut self.controls else { return Ok(()) };
        controls.catch_up(&self.solver, second.into()).map_err(in_setting("env.timed_controls"))
    }

    /// Writes the voltages of [`System::watched`], and returns whether there is a solution.
    pub fn solve(&mut self, system: &System, second: u32, voltages: &mut [f64]) -> Result<bool> {
        let (Self { solver, reduced, controls }, tolerance) =
            (&mut *self, system.settings.tolerance_pu);
        if reduced.as_mut().is_some_and(|reduced| reduced.solve(solver, tolerance, voltages)) {
            return Ok(true);
        }
        let has_converged = match controls {
            Some(controls) => {
                controls.step(solver, second.into()).map_err(in_setting("env.timed_controls"))?
            }
            None => solver.solve(tolerance).is_ok(),
        };
        let all = self.present().voltages_pu();
        voltages.iter_mut().zip(&system.watched).for_each(|(voltage, &node)| *voltage = all[node]);
        Ok(has_converged)
    }

    pub fn save(&self) -> SavedFlow {
        SavedFlow {
            solver: self.solver.state(),
            reduced: self.reduced.as_ref().map(ReducedSolver::state),
            controls: self.controls.as_ref().map(TimedControls::state),
        }
    }

    /// A state with no reduced part starts that afresh, which moves no voltage by the tolerance.
    pub fn restore(&mut self, stage: &Stage, saved: &SavedFlow) -> Result<()> {
        self.switch_to(stage);
        self.solver.restore(&saved.solver).map_err(Error::input)?;
        if let Some((reduced, saved)) = self.reduced.as_mut().zip(saved.reduced.as_ref()) {
            reduced.restore(saved).map_err(Error::input)?;
        }
        if let Some((controls, saved)) = self.controls.as_mut().zip(saved.controls.as_ref()) {
            controls.restore(saved).map_err(Error::input)?;
        }
        Ok(())
    }
}
