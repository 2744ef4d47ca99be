//! Any text is refused, or is a feeder whose controls and power flow come to an end.

#![no_main]

use rlgrid_feeder::{Circuit, Network, Simulation, Solver};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(mut circuit) = Circuit::parse(&String::from_utf8_lossy(bytes)) else { return };
    if let Ok(mut day) = Simulation::daily(&circuit, 6.0 * 3600.0) {
        for _ in 0..3 {
            let Ok(true) = day.step() else { break };
            assert!(day.voltages_pu().iter().all(|pu| pu.is_finite()));
        }
    }
    // A control that is refused still leaves a circuit to solve.
    let _ = circuit.settle_controls();
    let Ok(network) = Network::unsolved(&circuit) else { return };
    let mut solver = Solver::new(&network);
    let _ = solver.solve(1e-8);
    assert!(solver.voltages_pu().iter().all(|pu| pu.is_finite()));
});
