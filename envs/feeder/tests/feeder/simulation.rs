//! A feeder through time, under a program's control.

use rlgrid_feeder::{Circuit, DeviceKind, Simulation};

use crate::solve;

const DAY: &str = "
New Circuit.c basekv=12.47 bus1=a
New Line.l bus1=a bus2=b length=10
New Load.l bus1=b kw=1000 pf=0.9 daily=default
New Capacitor.c bus1=b kvar=600 numsteps=3
New PVSystem.p bus1=b pmpp=400 kva=500 kvarmax=200
New Storage.s bus1=b kwrated=100 kwhrated=100 %stored=50 %idlingkw=0
Set VoltageBases=[12.47]
";

fn assert_close(found: &[f64], expected: &[f64]) {
    let error = found.iter().zip(expected).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
    assert!(found.len() == expected.len() && error < 1e-7, "off by {error:e}");
}

#[test]
fn taps_moved_in_place_give_the_voltages_of_a_new_network() {
    for name in Circuit::BUILTIN {
        let mut circuit = Circuit::builtin(name).unwrap();
        let mut day = Simulation::daily(&circuit, 900.0).unwrap();
        let regulators = day.devices(DeviceKind::Regulator);
        assert!(regulators.len() >= 3);
        for (k, &regulator) in regulators.iter().cycle().take(12).enumerate() {
            let tap = 1.0 + 0.00625 * ((5 * k) % 9) as f64;
            day.set(regulator, tap).unwrap();
            circuit.set_tap(day.name(regulator), tap).unwrap();
            assert!(day.solve().unwrap());
            assert_close(day.voltages_pu(), solve(&circuit).voltages_pu());
        }
        for bank in day.devices(DeviceKind::Capacitor) {
            for steps in [0.0, 1.0] {
                day.set(bank, steps).unwrap();
                assert!(day.solve().unwrap());
            }
        }
        assert_close(day.voltages_pu(), solve(&circuit).voltages_pu());
        assert_eq!(day.rebuilds(), 0);
    }
}

#[test]
fn settings_give_the_voltages_of_a_script_that_declares_them() {
    let mut day = Simulation::daily(&Circuit::parse(DAY).unwrap(), 900.0).unwrap();
    let kinds = [DeviceKind::Capacitor, DeviceKind::Pv, DeviceKind::Battery];
    let [bank, pv, battery] = kinds.map(|kind| day.devices(kind)[0]);
    day.set_sunlight(0.75);
    // The default shape is 1 at this hour.
    day.set_seconds(17.0 * 3600.0).unwrap();
    assert_eq!(day.scale_loads([0.5]), 500.0);
    for (device, setting) in [(bank, 1.0), (pv, -150.0), (battery, 40.0)] {
        day.set(device, setting).unwrap();
        assert!((day.setting(device) - setting).abs() < 1e-9);
        assert!(day.set(device, 1e3).is_err());
    }
    assert!(day.solve().unwrap());
    let edits = "Load.l.kw=500\nCapacitor.c.states=[1 0 0]\nStorage.s.kw=40\n\
                 PVSystem.p.irradiance=0.75 kvar=-150";
    let declared = Circuit::parse(&format!("{DAY}{edits}")).unwrap();
    assert_close(day.voltages_pu(), solve(&declared).voltages_pu());
    assert!((day.source_kw() - (500.0 - 300.0 - 40.0 + day.losses_kw())).abs() < 1e-3);
}

#[test]
fn a_commanded_battery_stops_at_its_reserve_and_at_its_capacity() {
    let mut day = Simulation::daily(&Circuit::parse(DAY).unwrap(), 3600.0).unwrap();
    let battery = day.devices(DeviceKind::Battery)[0];
    for (kw, delivered, kwh) in [(100.0, 30.0 * 0.9, 20.0), (-100.0, -80.0 / 0.9, 100.0)] {
        day.advance().unwrap();
        day.set(battery, kw).unwrap();
        assert!(day.solve().unwrap());
        assert!((day.setting(battery) - delivered).abs() < 1e-9);
        day.store_energy().unwrap();
        assert!((day.stored_kwh(battery)[0] - kwh).abs() < 1e-6);
    }
}

#[test]
fn shapes_read_alike_from_every_kind_of_file_and_are_listed() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().canonicalize().unwrap().join(name);
    let values = [0.25_f32, 0.5, 1.0];
    std::fs::write(path("s.csv"), "0.25\r\n0.5\r\n1\r\n\r\n").unwrap();
    std::fs::write(path("wide.csv"), "hour,kw\n1,0.25\n2,0.5\n3,1\n").unwrap();
    std::fs::write(path("comma.csv"), "0,25\n0,5\n1\n").unwrap();
    std::fs::write(path("semicolon.csv"), "1;0,25\n2;0,5\n3;1,0\n").unwrap();
    std::fs::write(path("tab.csv"), "1\t0,25\n2\t0,5\n3\t1\n").unwrap();
    std::fs::write(path("quoted.csv"), "1,\"0,25\"\n2,\"0,5\"\n3,1\n").unwrap();
    std::fs::write(path("s.sng"), values.map(f32::to_le_bytes).concat()).unwrap();
    std::fs::write(path("s.dbl"), values.map(|v| f64::from(v).to_le_bytes()).concat()).unwrap();
    let read = |shape: &str| {
        let script = format!("{DAY}New LoadShape.s npts=3 {shape}\nLoad.l.daily=s");
        std::fs::write(path("master.dss"), script).unwrap();
        Circuit::read(path("master.dss")).unwrap()
    };
    for (shape, file) in [
        ("mult=(file=S.CSV)", "s.csv"),
        ("csvfile=s.csv", "s.csv"),
        ("mult=(file=wide.csv, col=2, header=yes)", "wide.csv"),
        ("sngfile=s.sng", "s.sng"),
        ("mult=[dblfile=s.dbl]", "s.dbl"),
    ] {
        let circuit = read(shape);
        assert_eq!(circuit.files(), [path("master.dss"), path(file)]);
        let mut day = Simulation::daily(&circuit, 3600.0).unwrap();
        let load = day.devices(DeviceKind::Load)[0];
        for kw in [250.0, 500.0, 1000.0, 250.0] {
            day.advance().unwrap();
            assert_eq!(day.demand_kva(load)[0], kw, "{shape}");
        }
    }
    for (shape, words) in [
        ("csvfile=comma.csv", "comma.csv:1"),
        ("csvfile=absent.csv", "absent.csv"),
        ("mult=(file=semicolon.csv, col=2)", "semicolons"),
        ("mult=(file=tab.csv, col=2)", "decimal comma"),
        ("mult=(file=quoted.csv, col=2)", "decimal comma"),
    ] {
        let error = Simulation::daily(&read(shape), 3600.0).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
