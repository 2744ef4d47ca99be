//! The three IEEE feeders against voltages recorded from OpenDSS.

use std::path::Path;

use rlgrid_feeder::{AddedLoad, Circuit, Network, Solver};
use serde_json::Value;

use crate::{solve, worst_error};

const TOLERANCE_PU: f64 = 1e-6;

fn references() -> impl Iterator<Item = (&'static str, Value)> {
    let texts = [
        include_str!("references/ieee13.reference.json"),
        include_str!("references/ieee34.reference.json"),
        include_str!("references/ieee123.reference.json"),
    ];
    Circuit::BUILTIN.into_iter().zip(texts.map(|text| serde_json::from_str(text).unwrap()))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn solve_case(mut circuit: Circuit, case: &Value) -> f64 {
    if let Some(pu) = case["source_pu"].as_f64() {
        circuit.set_source_pu(pu).unwrap();
    }
    for (transformer, ratio) in case["taps"].as_object().unwrap() {
        circuit.set_tap(transformer, number(ratio)).unwrap();
    }
    let mut powers = Vec::new();
    let kinds = [("dc", 1.0, 0.95, 0.95), ("pv", -1.0, 0.999999, 0.85), ("loads", 1.0, 0.96, 0.85)];
    for (kind, sign, power_factor, vmin) in kinds {
        for site in case[kind].as_array().into_iter().flatten() {
            let bus = site["bus"].as_str().unwrap();
            let kv = circuit.bus(bus).unwrap().base_kv();
            let phases: Vec<_> = match kind {
                "dc" => (1..).zip(list(&site["kw"])).collect(),
                _ => (list(&site["phases"]).iter())
                    .map(|phase| (number(phase) as u16, &site["kw_per_phase"]))
                    .collect(),
            };
            for (phase, kw) in phases {
                let load = AddedLoad::wye(bus, phase, kv).power_factor(power_factor).vmin_pu(vmin);
                powers.push((circuit.add_load(load).unwrap(), sign * number(kw)));
            }
        }
    }
    let mut solver = Solver::new(&Network::new(&circuit).unwrap());
    powers.into_iter().for_each(|(load, kw)| solver.set_kw(load, kw));
    solver.solve(1e-9).unwrap();
    worst_error(&circuit, &solver, &case["voltages_pu"])
}

fn check(name: &str, circuit: &Circuit, reference: &Value) {
    let bases = reference["bus_kv_base_ln"].as_object().unwrap();
    assert_eq!(bases.len(), circuit.buses().len());
    for (bus, (expected_name, kv)) in circuit.buses().iter().zip(bases) {
        assert_eq!(bus.name(), expected_name, "{name}: order of the buses");
        assert!((bus.base_kv() - number(kv)).abs() < 1e-8, "{name}: base of {expected_name}");
    }

    let declared = &reference["as_is_controls_off"]["voltages_pu"];
    let mut worst = worst_error(circuit, &solve(circuit), declared);
    for case in list(&reference["cases"]).iter().chain([&reference["as_is"]]) {
        worst = worst.max(solve_case(circuit.clone(), case));
    }
    let mut settled = circuit.clone();
    assert!(settled.settle_controls().unwrap().is_settled());
    worst = worst.max(worst_error(&settled, &solve(&settled), &reference["as_is"]["voltages_pu"]));
    println!("{name}: within {worst:.1e} pu");
    assert!(worst < TOLERANCE_PU, "{name} is off by {worst:e} pu");
}

#[test]
fn builtin_feeders_match_opendss() {
    for (name, reference) in references() {
        check(name, &Circuit::builtin(name).unwrap(), &reference);
    }
}

#[test]
#[ignore = "reads RLG_REFERENCE_DATA"]
fn reference_data_scripts_match_opendss() {
    let folder = Path::new(&std::env::var("RLG_REFERENCE_DATA").unwrap()).join("grid-voltage");
    for (name, reference) in references() {
        let circuit =
            Circuit::read_as_declared(folder.join(reference["master"].as_str().unwrap())).unwrap();
        check(name, &circuit, &reference);
    }
}
