//! `rlg powerflow`, through the binary.

mod common;

use common::Sandbox;

/// A source behind 1 ohm a phase, a regulator, and a resistive load of 99 ohms a phase.
const FEEDER: &str = "
New Circuit.divider basekv=10 bus1=Head r1=1 x1=0 r0=1 x0=0
New Transformer.Reg buses=[head End] kvs=[10 10] kva=1e5 xhl=1e-6 %loadloss=0 ppm=0
New RegControl.Reg transformer=reg winding=2 vreg=121 band=1 ptratio=(10000 3 sqrt / 120 /)
New Load.R bus1=end kv=10 kw=(1e5 99 /) pf=1 model=2
Set VoltageBases=[10]
CalcVoltageBases
Solve
";

fn sandbox(extra: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("f.dss", format!("{FEEDER}{extra}"));
    sandbox
}

#[test]
fn with_controls_off_a_divider_has_its_textbook_voltage() {
    let runs = [("", "--controls off"), ("Set ControlMode=OFF", "")];
    for (extra, flag) in runs {
        let result = sandbox(extra).json(&format!("powerflow f.dss {flag}"));
        assert_eq!(result["converged"], true);
        assert_eq!(result["voltages_pu"].as_object().unwrap().len(), 6);
        assert!((result["voltages_pu"]["end.2"].as_f64().unwrap() - 0.99).abs() < 1e-6);
    }
}

#[test]
fn a_regulator_ends_in_band_or_at_its_limit_or_is_said_not_to_settle() {
    let result = sandbox("").json("powerflow f.dss");
    assert_eq!(result["controls"][0]["state"], "in_band");
    assert!((120.0 * result["voltages_pu"]["end.1"].as_f64().unwrap() - 121.0).abs() <= 0.5);

    let result = sandbox("RegControl.reg.vreg=150").json("powerflow f.dss");
    assert_eq!(result["controls"][0]["state"], "at_limit");
    assert_eq!(result["controls"][0]["position"], 1.1);

    let hunting = sandbox("RegControl.reg.band=0.001");
    assert_eq!(hunting.json("powerflow f.dss")["controls_settled"], false);
    let (stdout, stderr) = hunting.exits(0, "powerflow f.dss");
    assert!(stdout.contains("did not settle") && stderr.contains("regcontrol.reg"), "{stderr}");
}

#[test]
fn a_builtin_feeder_prints_a_table() {
    let table = Sandbox::new().ok("powerflow ieee13");
    assert!(table.contains("41 nodes converged") && table.contains("regcontrol"), "{table}");
}

#[test]
fn divergence_is_named_and_prints_no_voltages() {
    let overloaded = sandbox("New Load.big bus1=end kv=10 kw=1e6 vminpu=0 vlowpu=0");
    let (stdout, stderr) = overloaded.exits(1, "powerflow f.dss --controls off --json");
    let result: serde_json::Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!(result["converged"], false);
    assert!(result["voltages_pu"].as_object().unwrap().is_empty());
    assert!(stderr.contains("diverged"), "{stderr}");
}

#[test]
fn bad_feeders_are_refused_by_name() {
    Sandbox::new().refuses("powerflow absent.dss", &["absent.dss"]);
    sandbox("Redirect f.dss").refuses("powerflow f.dss", &["f.dss:9", "loop"]);
    sandbox("Redirect loads.dss").refuses("powerflow f.dss", &["f.dss:9", "loads.dss"]);
    sandbox("New Load.far bus1=nowhere").refuses("powerflow f.dss", &["island", "nowhere"]);
    sandbox("New Storage.s bus1=end").refuses("powerflow f.dss", &["f.dss:9", "storage.s"]);
}

#[test]
fn a_bus_that_is_switched_out_is_named() {
    let (_, stderr) = sandbox("Open Transformer.reg 1").exits(0, "powerflow f.dss --controls off");
    assert!(stderr.contains("island") && stderr.contains("`end`"), "{stderr}");
}
