//! Small changes to one feeder: each gives OpenDSS's voltages, or is refused by name.

use std::path::Path;

use rlgrid_feeder::{Circuit, Network, Result};
use serde_json::{Map, Value};

use crate::{solve, worst_error};

/// The base feeder with `commands`, and its controls at rest if it leaves them on.
fn varied(commands: &str) -> Result<Circuit> {
    let base = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/feeder/variations/base.dss");
    let folder = tempfile::tempdir().unwrap();
    let master = folder.path().join("master.dss");
    let script = format!("Compile \"{}\"\n{}", base.display(), commands.replace(';', "\n"));
    std::fs::write(&master, script).unwrap();
    let mut circuit = Circuit::read(&master)?;
    if circuit.has_controls_on() {
        assert!(circuit.settle_controls()?.is_settled(), "{commands}");
    }
    Network::unsolved(&circuit)?;
    Ok(circuit)
}

#[test]
fn every_variation_matches_opendss() {
    let path =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/feeder/references/variations.json");
    let recorded: Map<String, Value> =
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(recorded.len() > 90);
    let faults: Vec<_> = (recorded.iter())
        .filter_map(|(commands, expected)| match varied(commands) {
            Ok(circuit) => {
                let error = worst_error(&circuit, &solve(&circuit), expected);
                (error > 2e-6).then(|| format!("{commands}: off by {error:.1e} pu"))
            }
            Err(error) => Some(format!("{commands}: {error}")),
        })
        .collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn what_would_differ_from_opendss_is_refused_by_name() {
    let bank = "New Capacitor.c bus1=farm kvar=2400";
    let hunting = format!("{bank};New CapControl.c Line.b 2 c voltage on=120 off=121;Solve");
    for (commands, words) in [
        ("New IndMach012.m bus1=farm", "indmach012.m"),
        ("New VCCS.v bus1=farm", "vccs.v"),
        ("New Capacitor.c bus1=farm numsteps=2 kvar=[100 200]", "unequal kvar"),
        ("New Capacitor.c bus1=farm conn=delta numsteps=2", "in delta"),
        ("New Transformer.t buses=[farm low] xhl=0", "reactance of zero"),
        ("New Vsource.v bus1=farm basekv=12.47 r1=0 x1=1 x0=1e99", "zero-sequence"),
        ("New Generator.g bus1=farm.1 phases=1;New Generator.h like=g bus1=farm.2", "`phases=1`"),
        ("Load.mill.conn=delta;New Load.copy like=mill bus1=farm", "`phases=3`"),
        ("New PVSystem.p bus1=farm kvar=9;New PVSystem.q like=p bus1=farm", "`kvar`"),
        ("Open Load.farm 1", "Disable"),
        ("New Generator.g bus1=farm;Open Generator.g 1", "Disable"),
        ("New Storage.s bus1=farm dispmode=price chargetrigger=9", "dispmode=price"),
        ("New Storage.s bus1=farm;Set LoadModel=admittance", "admittance"),
        ("New GrowthShape.g;Load.farm.growth=g;Set Year=1", "growth"),
        ("New EnergyMeter.m Line.a 1 action=allocate", "allocating"),
        (
            "New LoadShape.s npts=2 mult=(file=absent.csv) useactual=yes;Load.farm.daily=s",
            "absent.csv",
        ),
        ("New LoadShape.s intervall=2", "intervall"),
        ("Set Mode=daily", "daily mode"),
        ("Solve Mode=faultstudy", "faultstudy mode"),
        ("Redirect regulator.dss;Solve Mode=duty;Set Mode=snap", "dutycycle mode"),
        ("Redirect regulator.dss;Set ControlMode=event", "ControlMode=static"),
        ("Redirect regulator.dss;_DoControlActions", "_docontrolactions"),
        (&format!("{bank};New CapControl.c capacitor=c type=follow"), "type=follow"),
        (&format!("{hunting};Set ControlMode=off"), "do not settle"),
        ("New Fault.f bus1=farm ontime=1;Set ControlMode=time hour=1", "comes on"),
        ("New Fuse.f Line.b ratedcurrent=5;Solve;Disable Fuse.f", "fuse.f"),
        ("New Recloser.r Line.b phasetrip=40", "recloser.r"),
        ("New Relay.r Line.b groundcurve=definite groundtrip=10", "relay.r"),
        ("New Relay.r Line.b delay=1 phasetrip=40 groundtrip=900", "relay.r"),
        ("New Relay.r Line.b type=voltage kvbase=14.4 undervoltcurve=uv1547", "relay.r"),
        ("New Relay.r Line.b 2 type=reversepower", "relay.r"),
        ("New Relay.r Line.b 2 type=doc", "relay.r"),
        ("New Relay.r Line.b type=46 46%pickup=5", "relay.r"),
        ("New Relay.r Line.b type=47 kvbase=12.47 47%pickup=.01", "relay.r"),
        ("New Relay.r Line.b type=distance z1mag=900 z0mag=900", "relay.r"),
        ("New PVSystem.p bus1=farm;New InvControl.c combimode=vv_vw", "combimode"),
        ("New PVSystem.p bus1=farm;New InvControl.c mode=wattpf", "mode=wattpf"),
        ("New StorageController.c element=Line.a", "storagecontroller.c"),
    ] {
        let error = varied(commands).err().unwrap_or_else(|| panic!("accepted: {commands}"));
        let error = error.to_string();
        assert!(error.contains(words) && error.contains(".dss:"), "{commands}: {error}");
    }
}
