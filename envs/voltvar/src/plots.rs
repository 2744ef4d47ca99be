//! What reports draw for Volt-VAR control.

use rlgrid_core::plot::{Figure, Panel, Plot, Reduce, Series, Trace};
use rlgrid_feeder::DeviceKind::{Battery, Capacitor, Pv, Regulator};

use crate::system::System;

/// More devices of a kind than this are drawn as their range.
const MAX_LINES: usize = 8;

pub(crate) fn declarations(system: &System) -> Vec<Plot> {
    let line = |source, label| Series::new(source).label(label);
    let envelope = |source| {
        vec![
            line(source, "lowest").reduce(Reduce::Min),
            line(source, "highest").reduce(Reduce::Max),
        ]
    };
    let voltages = vec![
        Panel::new("voltage (pu)", envelope("voltage_pu")).guides(system.settings.voltage_limits),
        Panel::new("power (kW)", vec![line("load_kw", "load"), line("pv_kw", "PV")]),
        Panel::new("losses (kW)", vec![line("losses_kw", "network")]),
    ];
    let devices = [
        (Regulator, "taps", "tap (steps)"),
        (Capacitor, "capacitors", "bank steps closed"),
        (Battery, "soc", "state of charge"),
        (Pv, "inverter_kvar", "inverter (kvar)"),
    ];
    let devices = devices.into_iter().filter_map(|(kind, source, label)| {
        match system.branches_of(kind).count() {
            0 => None,
            1..=MAX_LINES => Some(Panel::new(label, vec![Series::new(source)])),
            _ => Some(Panel::new(label, envelope(source))),
        }
    });
    let training = vec![
        Panel::new("return of a day", vec![Series::new("return")]),
        Panel::new("reward by term", vec![Series::new("reward/*")]),
    ];
    let time = format!("step of {} s, from midnight", system.settings.step_seconds);
    let day = |panels| Figure::Trace(Trace::new(&time, panels));
    let headline = ["violation_integral", "losses_kwh", "switches"].map(String::from);
    let by_day = Figure::PerEpisode { metric: "return".into(), relative_to: None };
    vec![
        Plot::new("controllers", "The controllers compared", Figure::Bars(headline.into())),
        Plot::new("return-by-day", "Return on each day", by_day),
        Plot::new("voltages", "A day's voltages and powers", day(voltages)),
        Plot::new("devices", "A day's device settings", day(devices.collect())),
        Plot::new("training", "Training", Figure::Training(training)),
    ]
}
