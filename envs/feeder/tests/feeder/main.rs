//! The reader and the power flow, through the public API.

mod ieee;
mod reduced;
mod scripts;
mod simulation;
mod syntax;
mod variations;

use std::path::{Path, PathBuf};

use rlgrid_feeder::{Circuit, Network, Solver};
use serde_json::Value;

fn scripts_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/feeder/scripts")
}

fn solve(circuit: &Circuit) -> Solver {
    let mut solver = Solver::new(&Network::new(circuit).unwrap());
    solver.solve(1e-9).unwrap();
    solver
}

/// The largest difference from a map of `bus.node` to per-unit voltage, which must name every node.
fn worst_error(circuit: &Circuit, solver: &Solver, expected: &Value) -> f64 {
    assert_eq!(circuit.nodes().len(), expected.as_object().unwrap().len());
    let error = |(node, pu): (usize, &f64)| {
        let name = circuit.node_name(node);
        (pu - expected[&name].as_f64().unwrap_or_else(|| panic!("extra node {name}"))).abs()
    };
    solver.voltages_pu().iter().enumerate().map(error).fold(0.0, f64::max)
}
