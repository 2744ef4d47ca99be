//! `rlg powerflow`, through the binary.

mod common;

use std::path::Path;
use std::process::Command;

use common::Sandbox;
use serde_json::Value;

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
    let runs = [("", "--controls off"), ("Set ControlMode=OFF\nTransformer.reg.taps=[1 1]", "")];
    for (extra, flag) in runs {
        let result = sandbox(extra).json(&format!("powerflow f.dss {flag}"));
        assert_eq!(result["converged"], true);
        assert_eq!(result["voltages_pu"].as_object().unwrap().len(), 6);
        assert!((result["voltages_pu"]["end.2"].as_f64().unwrap() - 0.99).abs() < 1e-6);
    }
}

#[test]
fn a_regulator_ends_in_band_or_at_its_limit_and_hunting_is_a_failure() {
    let result = sandbox("").json("powerflow f.dss");
    assert_eq!(result["controls"][0]["state"], "in_band");
    assert!((120.0 * result["voltages_pu"]["end.1"].as_f64().unwrap() - 121.0).abs() <= 0.5);

    let result = sandbox("RegControl.reg.vreg=150").json("powerflow f.dss");
    assert_eq!(result["controls"][0]["state"], "at_limit");
    assert_eq!(result["controls"][0]["position"], 1.1);

    let hunting = sandbox(
        "RegControl.reg.enabled=no
         New Capacitor.c bus1=end kv=10 kvar=1000
         New CapControl.c element=Transformer.reg terminal=2 capacitor=c type=kvar on=-1 off=1e9",
    );
    let (stdout, stderr) = hunting.exits(1, "powerflow f.dss --json");
    let result: Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!(result["controls_settled"], false);
    assert!(result["voltages_pu"].as_object().unwrap().is_empty());
    assert!(stderr.contains("settle") && stderr.contains("capcontrol.c"), "{stderr}");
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
    let result: Value = serde_json::from_str(&stdout).unwrap();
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
    sandbox("New VCCS.v bus1=end").refuses("powerflow f.dss", &["f.dss:9", "vccs.v"]);
}

#[test]
fn a_bus_that_is_switched_out_is_named() {
    let (_, stderr) = sandbox("Open Transformer.reg 1").exits(0, "powerflow f.dss --controls off");
    assert!(stderr.contains("island") && stderr.contains("`end`"), "{stderr}");
}

/// Every number in `expected` must be in `found`: within `tolerance` up to 1, and relatively above.
fn assert_holds(expected: &Value, found: &Value, tolerance: f64, at: &str) {
    match expected {
        Value::Object(range) if range.contains_key("min") => {
            let [least, most, found] = [&range["min"], &range["max"], found].map(Value::as_f64);
            assert!(least <= found && found <= most, "{at}: {found:?}");
        }
        Value::Object(fields) => fields.iter().for_each(|(key, expected)| {
            assert_holds(expected, &found[key], tolerance, &format!("{at}/{key}"));
        }),
        Value::Array(items) => {
            assert_eq!(found.as_array().map(Vec::len), Some(items.len()), "{at}");
            for (k, expected) in items.iter().enumerate() {
                assert_holds(expected, &found[k], tolerance, &format!("{at}/{k}"));
            }
        }
        Value::Number(number) => {
            let (expected, found) = (number.as_f64().unwrap(), found.as_f64().unwrap_or(f64::NAN));
            let is_close = (found - expected).abs() <= tolerance * expected.abs().max(1.0);
            assert!(is_close, "{at}: {found}, not {expected}");
        }
        Value::Null => {}
        _ => assert_eq!(found, expected, "{at}"),
    }
}

/// Each folder has a feeder, and a `case.json` with OpenDSS's answer or the words of a refusal.
#[test]
fn snapshots_and_days_match_opendss_or_are_refused_with_the_cause() {
    const REFUSED: [&str; 4] = [
        "capacitor-unequal-steps",
        "fuse-blown-by-load",
        "hunting-capacitor",
        "script-ends-in-daily-mode",
    ];
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/powerflow");
    for folder in std::fs::read_dir(cases).unwrap().map(|entry| entry.unwrap().path()) {
        let (sandbox, name) = (Sandbox::new(), folder.file_name().unwrap().to_str().unwrap());
        for file in std::fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap()) {
            sandbox.write(file.file_name().to_str().unwrap(), std::fs::read(file.path()).unwrap());
        }
        // In a template, `^` stands for a byte that an editor would not keep.
        if let Ok(template) = std::fs::read(sandbox.path("template.dss")) {
            let stray = if name == "nul-byte" { 0 } else { 0xb0 };
            let bytes: Vec<_> =
                template.iter().map(|&b| if b == b'^' { stray } else { b }).collect();
            sandbox.write("feeder.dss", bytes);
        }
        let case: Value = serde_json::from_str(&sandbox.read("case.json")).unwrap();
        let words = |key: &str| -> Vec<&str> {
            case[key].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect()
        };
        if REFUSED.contains(&name) {
            let output = sandbox.command(&words("args").join(" ")).output().unwrap();
            let said = String::from_utf8(output.stderr).unwrap();
            let is_named = words("refusal").iter().all(|w| w.split('|').any(|w| said.contains(w)));
            assert!(matches!(output.status.code(), Some(1 | 2)) && is_named, "{name}: {said}");
        } else {
            let found = serde_json::from_str(&sandbox.ok(&words("args").join(" "))).unwrap();
            assert_holds(&case["expect"], &found, case["tolerance"].as_f64().unwrap(), name);
        }
    }
}

#[test]
fn a_day_prints_a_row_for_each_step_and_stops_where_it_diverges() {
    let shaped = sandbox("Load.r.daily=default");
    assert_eq!(shaped.ok("powerflow f.dss --steps 3").lines().count(), 4);
    shaped.refuses("powerflow f.dss --steps 3 --step-seconds 0", &["0 s"]);
    sandbox("Vsource.source.daily=default").refuses("powerflow f.dss --steps 3", &["shape"]);

    let surge = "New LoadShape.s npts=3 mult=[1 1e6 1]
                 New Load.big bus1=end kv=10 kw=1 vminpu=0 vlowpu=0 daily=s";
    let (stdout, stderr) =
        sandbox(surge).exits(1, "powerflow f.dss --steps 3 --controls off --json");
    let result: Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!(result["steps"].as_array().unwrap().len(), 2);
    assert!(result["steps"][1]["converged"] == false && stderr.contains("7200 s"), "{stderr}");
}

#[test]
#[ignore = "reads RLG_REFERENCE_DATA"]
fn reference_data_epri_circuit_5_matches_opendss() {
    let archive =
        Path::new(&std::env::var("RLG_REFERENCE_DATA").unwrap()).join("public-feeders/ckt5.tar.gz");
    let sandbox = Sandbox::new();
    let unpacked =
        Command::new("tar").arg("-xzf").arg(archive).current_dir(sandbox.path("")).status();
    assert!(unpacked.unwrap().success());
    let expected =
        serde_json::json!({"63634.2": 0.9997229, "39756.2": 0.9710307, "x_28293.3": 0.9968811});
    assert_holds(
        &expected,
        &sandbox.json("powerflow ckt5/Master_ckt5.dss")["voltages_pu"],
        1e-6,
        "ckt5",
    );

    // At 16:00 on the first day of its yearly shapes, with every bank closed.
    let day = sandbox.lines(
        "rollout --env voltvar --set env.feeder=ckt5/Master_ckt5.dss --set env.shapes=yearly \
         --set env.step_seconds=3600 --set env.monitored_buses=[39756] --policy hold",
    );
    let expected = serde_json::json!({"voltage_pu": [1.007523], "losses_kw": 176.1411});
    assert_holds(&expected, &day[16]["signals"], 1e-5, "a day of ckt5");
}
