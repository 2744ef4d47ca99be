//! The user's own feeder, profiles and GPU curves, and what is refused.

use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::common::*;

/// A stiff source, then 1 + j2 Ω on each phase to `town`, a one-phase spur, and an island.
const FEEDER: &str = "\
New Circuit.own basekv=12.47 pu=1.0 r1=0 x1=1e-6 r0=0 x0=1e-6
New Line.main bus1=sourcebus bus2=town r1=1 x1=2 r0=1 x0=2 c1=0 c0=0
New Line.spur bus1=town.2 bus2=farm.2 phases=1 r1=1 x1=1 c1=0
New Line.lost bus1=isle bus2=reef r1=1 x1=1 r0=1 x0=1
Set VoltageBases=[12.47]
CalcVoltageBases
";

const CURVES: &str = "\
model,gpus_per_replica,batch,gpu_power_mean_w,itl_mean_s,deadline_s
tiny,2,4,200,0.01,0.03
tiny,2,8,300,0.02,0.03
tiny,2,16,350,0.05,0.03
";

fn own(site: Value, extra: Value) -> (TempDir, Value) {
    let folder = tempdir().unwrap();
    let idle = json!({ "bus": "town", "models": [{ "model": "Llama-3.1-8B", "replicas": 0 }] });
    let settings = json!({
        "feeder": write(folder.path(), "own.dss", FEEDER), "sites": [merged(idle, site)],
        "episode_seconds": 21, "tolerance_pu": 1e-10,
    });
    (folder, fixed(merged(settings, extra)))
}

#[test]
fn a_site_drops_the_voltage_as_the_two_bus_formula_says() {
    for (connection, power_factor) in [("wye", 0.95), ("delta", 0.95), ("wye", -0.8), ("wye", 1.0)]
    {
        let site =
            json!({ "base_kw": 600, "connection": connection, "power_factor": power_factor });
        let (_folder, settings) = own(site, json!({ "excluded_buses": ["SourceBus", "farm"] }));
        let source = 12_470.0 / 3f64.sqrt();
        let (p, q) = (6e5, 6e5 * f64::acos(power_factor).tan());
        let half = source * source / 2.0 - (p + 2.0 * q);
        let voltage = (half + (half * half - 5.0 * (p * p + q * q)).sqrt()).sqrt() / source;
        assert_close(&signal(&start("grid", settings), "voltage_pu"), &[voltage; 3], 1e-6);
    }
}

#[test]
fn a_regulator_starts_in_its_band_unless_told_otherwise() {
    let (folder, mut settings) =
        own(json!({ "base_kw": 900 }), json!({ "monitored_buses": ["up"] }));
    let regulator = "New Transformer.reg buses=[town up] kvs=[12.47 12.47] kvas=[5000 5000] xhl=0.01\n\
                     New RegControl.reg transformer=reg winding=2 vreg=124 band=2 ptratio=60\nSet V";
    let mut script = |ending: &str| {
        write(folder.path(), "more.dss", &(FEEDER.replace("Set V", regulator) + ending));
        settings["feeder"] = write(folder.path(), "own.dss", "Redirect more.dss\n").into();
        settings.clone()
    };
    let volts = |settings: &Value, extra| {
        let task = start("grid", merged(settings.clone(), extra));
        signal(&task, "voltage_pu")[0] * 12_470.0 / 3f64.sqrt() / 60.0
    };
    let on = script("");
    let neutral = volts(&on, json!({ "settle_controls": false }));
    assert!(neutral < 117.0);
    assert_close(&[volts(&on, json!({}))], &[124.0], 1.0);
    assert_close(&[volts(&on, json!({ "taps": { "Reg": 2 } }))], &[neutral * 1.0125], 1e-3);
    assert!(blueprint("grid", on).unwrap().spec().env.files[1].ends_with("more.dss"));

    let off = script("Set ControlMode=off\n");
    assert_eq!(volts(&off, json!({})), neutral);
    assert_close(&[volts(&off, json!({ "settle_controls": true }))], &[124.0], 1.0);
    let hunting = script(
        "New Capacitor.c bus1=up kvar=100\n\
         New CapControl.c element=Transformer.reg capacitor=c type=kvar on=-1e9 off=1e9\n",
    );
    assert_mentions(&refusal("grid", hunting), &["capcontrol.c", "env.settle_controls"]);
}

#[test]
fn buses_are_monitored_by_pattern_and_by_voltage_level() {
    let buses = |settings| {
        let blueprint = blueprint("grid-ieee13", merged(json!({ "excluded_buses": [] }), settings));
        let mut buses =
            blueprint.unwrap().spec().env.schema.find("voltage_pu").unwrap().1.labels["bus"]
                .clone();
        buses.sort();
        buses.dedup();
        buses
    };
    assert_eq!(
        buses(json!({ "monitored_buses": ["67?", "RG*", 611] })),
        ["611", "670", "671", "675", "rg60"]
    );
    assert_eq!(buses(json!({ "monitored_kv": [0.48, 115] })), ["634", "sourcebus"]);
    let both =
        json!({ "monitored_buses": ["63*"], "monitored_kv": [4.16], "excluded_buses": ["*2"] });
    assert_eq!(buses(both), ["633"]);
    assert_mentions(
        &refusal("grid-ieee13", json!({ "monitored_buses": ["7*"] })),
        &["`7*`", "no bus"],
    );
    assert_mentions(
        &refusal("grid-ieee13", json!({ "monitored_kv": [2.4] })),
        &["[0.48, 4.16, 115.0]"],
    );
}

#[test]
fn own_curves_give_power_latency_and_throughput() {
    let site = json!({ "models": [{ "model": "tiny", "replicas": 400, "initial_batch": 8 }] });
    let (folder, mut settings) =
        own(site, json!({ "batch_levels": [4, 8, 16], "actions": "absolute" }));
    settings["gpu_curves"] = write(folder.path(), "curves.csv", CURVES).into();
    let mut task = start("grid", settings.clone());
    for (level, kw, latency, tokens) in [(0.0, 160.0, 0.01, 160e3), (2.0, 280.0, 0.05, 128e3)] {
        task.step(&[level]).unwrap();
        assert_close(&signal(&task, "site_kw"), &[kw], 0.005 * kw);
        assert_close(&signal(&task, "latency"), &[latency], 1e-12);
        assert_close(&signal(&task, "throughput"), &[tokens], 1e-6);
    }
    assert_close(&[metric(&mut task, "deadline_miss_rate")], &[1.0 / 3.0], 1e-12);

    // OFO follows the slope of the fitted power curve out of an undervoltage.
    let mut task = start("grid", merged(settings, json!({ "voltage_limits": [1.0, 1.1] })));
    finish(&mut task, "ofo");
    assert_eq!(signal(&task, "batch"), [4.0]);
}

#[test]
fn bad_curves_are_refused_with_their_line() {
    let (folder, mut settings) = own(json!({}), json!({}));
    for (from, to, parts) in [
        ("2,8,300", "2,4,300", &["curves.csv", "3", "batch 4"][..]),
        ("2,8,300", "4,8,300", &["gpus_per_replica"]),
        ("300", "-300", &["-300", "gpu_power_mean_w"]),
        ("0.02,", "0,", &["itl_mean_s"]),
        ("deadline_s", "itl_loc", &["itl_sigma1"]),
        ("batch,", "size,", &["no column `batch`"]),
        ("tiny", "Tiny", &["no site serves", "`Tiny`"]),
    ] {
        settings["gpu_curves"] =
            write(folder.path(), "curves.csv", &CURVES.replace(from, to)).into();
        assert_mentions(&refusal("grid", settings.clone()), parts);
    }
}

#[test]
#[ignore = "reads RLG_REFERENCE_DATA"]
fn the_built_in_curves_are_those_of_the_reference_data() {
    let file =
        format!("{}/grid-voltage/gpu-curves.csv", std::env::var("RLG_REFERENCE_DATA").unwrap());
    let [built_in, read] = [json!({}), json!({ "gpu_curves": file })].map(|settings| {
        let mut task = start("grid-ieee13", fixed(settings));
        finish(&mut task, "ofo");
        task.record().unwrap()
    });
    assert_eq!(built_in, read);
}

fn with_profile(text: &str, entry: Value) -> (TempDir, Value) {
    let (folder, mut settings) = own(json!({}), json!({}));
    let csv = write(folder.path(), "load.csv", text);
    settings["loads"] = json!([merged(json!({ "bus": "farm", "csv": csv }), entry)]);
    (folder, settings)
}

#[test]
fn a_profile_reads_the_same_however_it_is_saved() {
    for (text, entry) in [
        ("seconds,kw\n0,10\n12,40\n18,25\n", json!({})),
        (
            "\u{feff}Farm load\r\n\r\nTime (min);P (MW)\r\n0,3;0,025\r\n0,2;0,04\r\n0;0,01\r\n",
            json!({}),
        ),
        ("t,east_w,west_w\n0,1,10000\n12,1,40000\n18,1,25000\n", json!({ "column": "west_w" })),
        ("time,share\n0,0.25\n12,1\n18,0.625\n", json!({ "peak_kw": 40 })),
        (
            "timestamp,kw\n2024-06-01 12:00:00,10\n2024-06-01 12:00:12,40\n2024-06-01 12:00:18,25\n",
            json!({}),
        ),
    ] {
        let (_folder, settings) = with_profile(text, entry);
        let mut task = start("grid", settings);
        let mut powers = Vec::new();
        for _ in 0..20 {
            task.play("none").unwrap();
            powers.push(signal(&task, "load_kw")[0]);
        }
        assert_close(&[3, 11, 13, 19].map(|at| powers[at]), &[20.0, 40.0, 35.0, 25.0], 1e-9);
    }
}

#[test]
fn bad_profiles_are_refused_with_the_cause() {
    for (text, part) in [
        ("seconds,kw\n0,1\n5,2\n", "covers seconds 0 to 5"),
        ("seconds,kw\n3,1\n30,2\n", "covers seconds 3 to 30"),
        ("seconds,kw\n0,1\n0,2\n30,2\n", "same time"),
        ("seconds,kw\n0,1\n30,-2\n", "-2"),
        ("seconds,kw\n0,1\n30,\n", "is empty"),
        ("seconds,a,b\n0,1,1\n30,2,2\n", "`column`"),
        ("seconds,power (kWh)\n0,1\n30,2\n", "kWh"),
        ("seconds,kw\n", "two rows"),
    ] {
        let (_folder, settings) = with_profile(text, json!({}));
        assert_mentions(&refusal("grid", settings), &["env.loads[0].csv", "load.csv", part]);
    }
}

#[test]
fn a_bad_setting_is_named() {
    let served = |model: Value| json!({ "models": [merged(json!({ "model": "Llama-3.1-70B", "replicas": 4 }), model)] });
    let growing = served(json!({ "ramps": [{ "target": 8, "start": 0, "end": 4 }] }));
    let none = || json!({});
    for (site, extra, parts) in [
        (json!({ "bus": "city" }), none(), &["env.sites[0]", "city"][..]),
        (json!({ "bus": "farm" }), none(), &["env.sites[0]", "farm", "phase 1"]),
        (json!({ "bus": "isle" }), none(), &["env.sites[0]", "isle"]),
        (json!({ "bus": "farm", "phases": [2], "connection": "delta" }), none(), &["two or three"]),
        (json!({ "power_factor": 1.5 }), none(), &["env.sites[0].power_factor"]),
        (merged(growing, json!({ "gpus": 24 })), none(), &["32 GPUs", "second 3"]),
        (served(json!({ "model": "llama-3.1-70b" })), none(), &["did you mean `Llama-3.1-70B`"]),
        (served(json!({ "initial_batch": 100 })), none(), &["batch 100"]),
        (none(), json!({ "batch_levels": [8, 9] }), &["lack batch 9"]),
        (none(), json!({ "feeder": "nowhere.dss" }), &["env.feeder", "nowhere.dss"]),
        (none(), json!({ "taps": { "reg9": 1 } }), &["env.taps.reg9"]),
        (none(), json!({ "excluded_buses": [77] }), &["env.excluded_buses", "77"]),
        (none(), json!({ "pv": [{ "bus": "town" }] }), &["env.pv[0]", "peak_kw"]),
        (none(), json!({ "voltage_limits": [1.05, 0.95] }), &["env.voltage_limits"]),
        (none(), json!({ "episode_seconds": 1_000_000 }), &["env.episode_seconds", "86400"]),
        (none(), json!({ "site": "tonw" }), &["env.site", "`town`"]),
        (none(), json!({ "scenarios": { "pv_scale": [2, 1] } }), &["env.scenarios.pv_scale"]),
        (
            none(),
            json!({ "zones": [{ "name": "a", "buses": ["town"] }, { "name": "b", "buses": ["town"] }] }),
            &["also in `a`"],
        ),
    ] {
        let (_folder, settings) = own(site, extra);
        assert_mentions(&refusal("grid", settings), parts);
    }
    assert_mentions(&refusal("grid", none()), &["env.feeder"]);
}
