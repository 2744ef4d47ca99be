//! What reports draw for the grid.

use rlgrid_core::plot::{Figure, Panel, Plot, Reduce, Series, Trace};

use crate::settings::Control;
use crate::system::System;

pub(crate) fn declarations(system: &System) -> Vec<Plot> {
    let line = |source, label| Series::new(source).label(label);
    let envelope = vec![
        line("voltage_pu", "lowest").reduce(Reduce::Min),
        line("voltage_pu", "highest").reduce(Reduce::Max),
    ];
    let voltages = vec![
        Panel::new("voltage (pu)", envelope).guides(system.settings.voltage_limits),
        Panel::new("violation so far (pu·s)", vec![line("violation", "all nodes").cumulative()]),
    ];
    let mut batches = vec![
        Panel::new("batch size (requests)", vec![Series::new("batch")]).log(),
        Panel::new("datacenter power (kW)", vec![Series::new("site_kw")]),
    ];
    for (is_present, title, signal) in [
        (!system.batteries.is_empty(), "battery output (kW)", "battery_kw"),
        (!system.batteries.is_empty(), "battery output (kvar)", "battery_kvar"),
        (system.settings.shifting.control != Control::Off, "replicas", "replicas"),
        (system.controls.is_some(), "tap or bank position (steps)", "control_position"),
    ] {
        batches.extend(is_present.then(|| Panel::new(title, vec![Series::new(signal)])));
    }
    let worst =
        vec![line("max_undervoltage", "below the band"), line("max_overvoltage", "above the band")];
    let dashboard = vec![
        Panel::new("return of an episode", vec![Series::new("return")]),
        Panel::new("reward by term", vec![Series::new("reward/*")]),
        Panel::new("worst deviation (pu)", worst),
        Panel::new("share of nodes outside the band", vec![line("violating_fraction", "mean")]),
    ];
    let integral = || "violation_integral".to_owned();
    let headline = [
        "violation_integral",
        "violation_seconds",
        "throughput",
        "deadline_miss_rate",
        "batch_changes",
    ];
    vec![
        Plot::new(
            "controllers",
            "The controllers compared",
            Figure::Bars(headline.map(String::from).into()),
        ),
        Plot::new(
            "trade-off",
            "Throughput against violation",
            Figure::Scatter { x: integral(), y: "throughput".into() },
        ),
        Plot::new(
            "violation-by-scenario",
            "Violation in each scenario",
            Figure::PerEpisode { metric: integral(), relative_to: None },
        ),
        Plot::new(
            "relative-violation",
            "Violation relative to no control",
            Figure::PerEpisode { metric: integral(), relative_to: Some("none".into()) },
        ),
        Plot::new(
            "violation-distribution",
            "Distribution of violation",
            Figure::Distribution(integral()),
        ),
        Plot::new(
            "voltage-envelope",
            "Voltage envelope",
            Figure::Trace(Trace::new("time (s)", voltages)),
        ),
        Plot::new(
            "batch-sizes",
            "Batch sizes and power",
            Figure::Trace(Trace::new("time (s)", batches)),
        ),
        Plot::new("training", "Training", Figure::Training(dashboard)),
    ]
}
