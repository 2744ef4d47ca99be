//! Our own scripts, written and random, against voltages that `oracle/opendss.py` recorded.

use rlgrid_feeder::Circuit;
use serde_json::{Map, Value};

use crate::{scripts_folder, solve, worst_error};

const TOLERANCE_PU: f64 = 1e-6;

fn recorded() -> impl Iterator<Item = (String, Circuit, Value)> {
    let all: Map<String, Value> =
        serde_json::from_str(include_str!("references/scripts.json")).unwrap();
    assert!(all.len() >= 15);
    all.into_iter().map(|(name, voltages)| {
        let circuit = Circuit::read_as_declared(scripts_folder().join(&name)).unwrap();
        (name, circuit, voltages)
    })
}

#[test]
fn with_controls_off_every_script_matches_opendss() {
    for (name, circuit, voltages) in recorded() {
        let error = worst_error(&circuit, &solve(&circuit), &voltages["off"]);
        assert!(error < TOLERANCE_PU, "{name} is off by {error:e} pu");
    }
}

#[test]
fn controls_come_to_rest_where_those_of_opendss_do() {
    for (name, mut circuit, voltages) in recorded() {
        assert!(circuit.settle_controls().unwrap().is_settled(), "{name}");
        let expected = voltages.get("on").unwrap_or(&voltages["off"]);
        let error = worst_error(&circuit, &solve(&circuit), expected);
        assert!(error < TOLERANCE_PU, "{name} is off by {error:e} pu");
    }
}
