//! The signals and constants that the env publishes.

use rlgrid_core::{Publisher, SignalInfo};
use rlgrid_feeder::DeviceKind::{self, Battery, Capacitor, Pv, Regulator};

use crate::actions::Branch;
use crate::simulator::Simulator;
use crate::system::System;

type Signals = Publisher<Simulator>;

pub(crate) fn publisher(system: &System) -> Signals {
    let mut signals = Signals::new();
    voltages(&mut signals, system);
    devices(&mut signals, system);
    totals(&mut signals);
    constants(&mut signals, system);
    signals
}

fn voltages(signals: &mut Signals, system: &System) {
    let (circuit, monitored) = (system.start.circuit(), &system.monitored);
    let nodes = || monitored.iter().map(|&node| circuit.nodes()[node]);
    let info = SignalInfo::vector("voltage_pu", monitored.len())
        .unit("pu")
        .about("The voltage of each monitored node")
        .labels("name", monitored.iter().map(|&node| circuit.node_name(node)))
        .labels("bus", nodes().map(|node| circuit.buses()[node.bus()].name()))
        .labels("phase", nodes().map(|node| node.phase()));
    signals.whole(info, |s, published| {
        let voltages = s.feeder.voltages_pu();
        published.iter_mut().zip(&s.system.monitored).for_each(|(pu, &node)| *pu = voltages[node]);
    });
}

fn devices(signals: &mut Signals, system: &System) {
    type Read = fn(&Simulator, usize, &Branch) -> f64;
    let mut add = |kind: DeviceKind, name: &str, unit: &str, about: &str, read: Read| {
        let names = || system.branches_of(kind).map(|(_, b)| system.start.name(b.device));
        let info = SignalInfo::vector(name, names().count()).labels("name", names());
        let first = system.branches_of(kind).next().map_or(0, |(k, _)| k);
        signals.vector(info.unit(unit).about(about), move |s, k| {
            read(s, first + k, &s.system.branches[first + k])
        });
    };
    let setpoint: Read = |s, k, _| s.setpoints[k];
    let output: Read = |s, k, _| s.outputs[k];
    let tap: Read = |s, k, regulator| s.setpoints[k] - regulator.position_of(1.0);
    add(Regulator, "taps", "steps", "Each regulator's tap, from the ratio 1", tap);
    add(Capacitor, "capacitors", "steps", "How many of each bank's steps are closed", setpoint);
    add(
        Battery,
        "soc",
        "",
        "Each battery's energy, as a share of its capacity",
        |s, _, battery| share(s.feeder.stored_kwh(battery.device)),
    );
    add(Battery, "battery_kw", "kW", "What each battery gave; negative if it charged", output);
    add(Pv, "inverter_kvar", "kvar", "What each inverter gave; negative if it absorbed", output);
    add(Pv, "inverter_setpoint", "", "What was asked of each inverter, from -1 to 1", setpoint);
}

fn share([kwh, capacity]: [f64; 2]) -> f64 {
    if capacity > 0.0 { kwh / capacity } else { 0.0 }
}

fn totals(signals: &mut Signals) {
    let mut add = |name: &str, unit: &str, about: &str, read: fn(&Simulator) -> f64| {
        signals.scalar(SignalInfo::scalar(name).unit(unit).about(about), read);
    };
    add("seconds", "s", "The time of the last step, since midnight", |s| {
        (s.steps * s.system.settings.step_seconds).into()
    });
    add("load_kw", "kW", "All loads, at rated voltage", |s| s.powers.load_kw);
    add("pv_kw", "kW", "The power available from all PV systems", |s| s.powers.pv_kw);
    add("next_load_kw", "kW", "All loads in the coming step", |s| s.coming.load_kw);
    add("next_pv_kw", "kW", "The PV available in the coming step", |s| s.coming.pv_kw);
    add("source_kw", "kW", "What the source delivers", |s| s.feeder.source_kw());
    add("losses_kw", "kW", "The losses in lines and transformers", |s| s.costs.losses_kw);
    add("lost_kwh", "kWh", "The step's losses, in the network and in batteries", |s| {
        s.costs.lost_kwh
    });
    add("shortfall_kwh", "kWh", "The change in what batteries lack of their first energy", |s| {
        s.costs.shortfall_kwh
    });
    add("violation", "pu·s", "The step's distance outside the band, summed over nodes", |s| {
        s.costs.violation
    });
    add("tap_switches", "", "The steps that taps moved", |s| s.costs.tap_switches);
    add("capacitor_switches", "", "The bank steps that opened or closed", |s| {
        s.costs.capacitor_switches
    });
    add("switches", "", "The sum of those two", |s| s.costs.switches());
    add("diverged_steps", "", "If the flow diverged, the steps that the day lost", |s| {
        s.costs.diverged_steps.into()
    });
}

fn constants(signals: &mut Signals, system: &System) {
    let System { settings, start, batteries, .. } = system;
    let steps = |kind| system.branches_of(kind).map(|(_, branch)| branch.steps);
    signals.constant("step_seconds", [settings.step_seconds.into()]);
    signals.constant("voltage_limits", settings.voltage_limits);
    signals.constant("base_kw", [system.base_kw]);
    signals.constant("pv_peak_kw", system.pv.iter().map(|&pv| start.rated_kw(pv)));
    signals.constant("battery_rated_kw", batteries.iter().map(|&(b, _)| start.rated_kw(b)));
    signals.constant("initial_soc", batteries.iter().map(|&(b, _)| share(start.stored_kwh(b))));
    signals.constant("tap_steps", steps(Regulator));
    signals.constant("capacitor_steps", steps(Capacitor));
    signals.constant("powergym_weights", system.powergym);
}
