//! An OpenDSS reader and a three-phase unbalanced power flow.
//!
//! A [`Circuit`] is a feeder as declared, and can be edited. A [`Network`] is its factorised
//! admittance matrix, which any number of threads share. A [`Solver`] holds one operating point,
//! and moves to the next without allocating. A [`Simulation`] plays a circuit through a day, with
//! its shapes, controls and batteries.
//!
//! ```
//! use rlgrid_feeder::{AddedLoad, Circuit, Network, Solver};
//!
//! let mut circuit = Circuit::builtin("ieee13")?;
//! let site = circuit.add_load(AddedLoad::wye("671", 1, 2.4).power_factor(0.95))?;
//! let node = circuit.node("671", 1)?;
//!
//! let mut solver = Solver::new(&Network::new(&circuit)?);
//! let before = solver.voltages_pu()[node];
//! solver.set_kw(site, 500.0);
//! solver.solve(1e-6)?;
//! assert!(solver.voltages_pu()[node] < before);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod band;
mod builtin;
mod circuit;
mod elements;
mod error;
mod flow;
mod limits;
mod matrix;
mod monitoring;
mod script;
mod simulation;

pub use band::{Violation, envelope};
pub use circuit::{AddedLoad, Bus, Circuit, LoadId, LoadShape, Node};
pub use error::{Error, Result};
pub use flow::{Diverged, Network, ReducedNetwork, ReducedSolver, Solver};
pub use monitoring::{BusName, Monitoring};
pub use simulation::{
    ControlReport, ControlState, Device, DeviceKind, Settling, Simulation, TimedControls,
    TimedState,
};
