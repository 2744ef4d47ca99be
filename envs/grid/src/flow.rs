//! The feeder's power flow from second to second.

use rlgrid_core::{Error, Result};
use rlgrid_feeder::{ReducedSolver, Solver};
use serde::{Deserialize, Serialize};

use crate::network::Stage;
use crate::system::System;

pub(crate) struct PowerFlow {
    /// It holds the powers, and solves whatever `reduced` cannot.
    pub solver: Solver,
    reduced: Option<ReducedSolver>,
}

/// All that a power flow remembers.
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedFlow {
    pub solver: Vec<f64>,
    pub reduced: Option<Vec<f32>>,
}

impl PowerFlow {
    pub fn new(system: &System) -> Self {
        let Stage { network, reduced, .. } = &system.stages[0];
        Self { solver: Solver::new(network), reduced: reduced.as_ref().map(ReducedSolver::new) }
    }

    /// Forgets every earlier solve.
    pub fn reset(&mut self, system: &System) {
        if system.stages.len() > 1 {
            self.switch_to(&system.stages[0]);
        }
        self.solver.reset();
        self.reduced.iter_mut().for_each(ReducedSolver::reset);
    }

    pub fn switch_to(&mut self, stage: &Stage) {
        self.solver.switch_to(&stage.network);
        self.reduced = stage.reduced.as_ref().map(ReducedSolver::new);
    }

    /// Writes the voltages of [`System::watched`], and returns whether there is a solution.
    pub fn solve(&mut self, system: &System, voltages: &mut [f64]) -> bool {
        let (Self { solver, reduced }, tolerance) = (self, system.settings.tolerance_pu);
        if reduced.as_mut().is_some_and(|reduced| reduced.solve(solver, tolerance, voltages)) {
            return true;
        }
        let has_converged = solver.solve(tolerance).is_ok();
        for (voltage, &node) in voltages.iter_mut().zip(&system.watched) {
            *voltage = solver.voltages_pu()[node];
        }
        has_converged
    }

    pub fn save(&self) -> SavedFlow {
        let reduced = self.reduced.as_ref().map(ReducedSolver::state);
        SavedFlow { solver: self.solver.state(), reduced }
    }

    /// A state with no reduced part starts that afresh, which moves no voltage by the tolerance.
    pub fn restore(&mut self, stage: &Stage, saved: &SavedFlow) -> Result<()> {
        self.switch_to(stage);
        self.solver.restore(&saved.solver).map_err(Error::input)?;
        if let Some((reduced, saved)) = self.reduced.as_mut().zip(saved.reduced.as_ref()) {
            reduced.restore(saved).map_err(Error::input)?;
        }
        Ok(())
    }
}
