//! The power flow: a fixed-point iteration on a factorised nodal admittance matrix.
//!
//! Every load is stamped into the matrix as the admittance that it has at rated voltage. Each
//! iteration injects the difference between that admittance's current and the load's true one.

mod factor;
mod holding;
mod lanes;
mod law;
mod layout;
mod loads;
mod network;
mod reduced;
mod reduction;
mod solver;
mod tunable;

pub(crate) use law::{Curve, Law};
pub(crate) use layout::unloaded_voltages;
pub use network::Network;
pub use reduced::ReducedSolver;
pub use reduction::ReducedNetwork;
pub use solver::{Diverged, Solver};
pub(crate) use tunable::Tunable;
