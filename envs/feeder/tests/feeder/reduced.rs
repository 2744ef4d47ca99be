//! The reduced solver against the full one, which OpenDSS's voltages hold in place.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rlgrid_feeder::{AddedLoad, Circuit, LoadId, Network, ReducedNetwork, ReducedSolver, Solver};

const TOLERANCE_PU: f64 = 1e-5;

struct Case {
    network: Network,
    reduced: ReducedNetwork,
    loads: Vec<LoadId>,
    nodes: usize,
}

/// A feeder with a load on each phase of some buses, and every node watched.
fn case(feeder: &str, buses: &[&str], typical_kw: f64) -> Case {
    let (mut circuit, mut loads) = (Circuit::builtin(feeder).unwrap(), Vec::new());
    circuit.settle_controls().unwrap();
    for (bus, phase) in buses.iter().flat_map(|bus| [(bus, 1), (bus, 2), (bus, 3)]) {
        let load = AddedLoad::wye(bus, phase, circuit.bus(bus).unwrap().base_kv());
        loads.push(circuit.add_load(load.power_factor(0.95).typical_kw(typical_kw)).unwrap());
    }
    let (network, nodes) = (Network::new(&circuit).unwrap(), circuit.nodes().len());
    let reduced = ReducedNetwork::new(&network, &Vec::from_iter(0..nodes)).unwrap();
    Case { network, reduced, loads, nodes }
}

fn distance(voltages: &[f64], exact: &Solver) -> f64 {
    voltages.iter().zip(exact.voltages_pu()).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

/// The solution at the same powers, coming from powers that differ `by` this many kW.
fn approached(exact: &Solver, loads: &[LoadId], by: f64) -> Solver {
    let mut other = exact.clone();
    for by in [by, 0.0] {
        loads.iter().for_each(|&load| other.set_kw(load, exact.kw(load) + by));
        other.solve(1e-9).unwrap();
    }
    other
}

#[test]
fn every_voltage_stays_within_the_tolerance_through_drifts_and_jumps() {
    let many = ["8", "13", "18", "23", "48", "57", "60", "86", "105"];
    for (feeder, buses, kw, steps) in [
        ("ieee13", &["671", "675"][..], 200.0, 86_400),
        ("ieee34", &["850", "834", "858", "844"], 100.0, 5000),
        ("ieee123", &many, 100.0, 1000),
    ] {
        let Case { network, reduced, loads, nodes } = case(feeder, buses, kw);
        let (mut exact, mut reduced) = (Solver::new(&network), ReducedSolver::new(&reduced));
        let (mut random, mut voltages) = (Xoshiro256PlusPlus::seed_from_u64(1), vec![0.0; nodes]);
        let (mut worst, mut total) = (0.0, 0.0);
        for step in 0..steps {
            for &load in &loads {
                let drifted = exact.kw(load) + kw * random.random_range(-0.03..0.03);
                let jumped = kw * random.random_range(-1.0..2.5);
                exact.set_kw(load, if step % 50 == 0 { jumped } else { drifted });
            }
            assert!(reduced.solve(&exact, TOLERANCE_PU, &mut voltages), "{feeder} {step}");
            exact.solve(1e-9).unwrap();
            let mut error = distance(&voltages, &exact);
            // A CVR load's power jumps at the edge of its band, where there can be two solutions.
            for by in [-0.01 * kw, 0.01 * kw] {
                if error > TOLERANCE_PU / 2.0 {
                    error = error.min(distance(&voltages, &approached(&exact, &loads, by)));
                }
            }
            (worst, total) = (error.max(worst), total + error);
        }
        let mean = total / f64::from(steps);
        println!("{feeder}: worst {worst:.1e}, mean {mean:.1e}");
        assert!(
            worst < TOLERANCE_PU / 2.0 && mean < TOLERANCE_PU / 5.0,
            "{feeder}: {worst} {mean}"
        );
    }
}

#[test]
fn a_restored_solver_repeats_bit_for_bit_and_a_failed_one_starts_afresh() {
    let Case { network, reduced, loads, nodes } = case("ieee34", &["834"], 100.0);
    let mut powers = Solver::new(&network);
    let mut solve = |solver: &mut ReducedSolver, kw| {
        let mut voltages = vec![0.0; nodes];
        powers.set_kw(loads[0], kw);
        solver.solve(&powers, TOLERANCE_PU, &mut voltages).then_some(voltages)
    };
    let [mut first, mut second, mut fresh] = [(); 3].map(|()| ReducedSolver::new(&reduced));
    solve(&mut first, 300.0).unwrap();
    second.restore(&first.state()).unwrap();
    assert_eq!(solve(&mut first, 310.0).unwrap(), solve(&mut second, 310.0).unwrap());
    assert!(second.restore(&[0.0; 16]).is_err());

    assert_eq!(solve(&mut first, 1e6), None);
    assert_eq!(solve(&mut first, 50.0).unwrap(), solve(&mut fresh, 50.0).unwrap());
}
