//! `rlg powerflow --steps`. Each step is printed as it is solved, so a year takes no more memory
//! than an hour.

use rlgrid_core::{Error, Result};
use rlgrid_feeder::{Device, DeviceKind, Simulation};
use serde::{Serialize, Serializer};

use crate::output;

pub(super) fn play(mut day: Simulation, steps: u32, is_json: bool) -> Result<()> {
    let circuit = day.circuit();
    let nodes: Vec<_> = (0..circuit.nodes().len()).map(|node| circuit.node_name(node)).collect();
    let kinds = [DeviceKind::Regulator, DeviceKind::Capacitor, DeviceKind::Battery];
    let devices = kinds.map(|kind| day.devices(kind));
    let mut printed = 0;
    let outcome = (0..steps).try_for_each(|step| {
        let next = day.seconds();
        let converged = day.step().map_err(|cause| {
            Error::input(cause).context(format!("in step {}, after {next} s", step + 1))
        })?;
        if is_json {
            let opening = if step == 0 { "{\"steps\": [\n " } else { "," };
            output::line(format!("{opening}{}", step_json(&day, converged, &nodes, &devices)?))?;
        } else if converged {
            let heading = if step == 0 { "    hour   losses kW  voltages\n" } else { "" };
            let (hour, losses_kw) = (day.seconds() / 3600.0, day.losses_kw());
            let extremes = super::extremes(day.circuit(), day.voltages_pu());
            output::line(format!("{heading}{hour:8.3}  {losses_kw:10.3}  {extremes}"))?;
        }
        printed += 1;
        let diverged = || Error::failure(format!("the power flow diverged at {} s", day.seconds()));
        converged.then_some(()).ok_or_else(diverged)
    });
    if is_json && printed > 0 {
        output::line("]}")?;
    }
    day.circuit().warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    outcome
}

/// A JSON object, in the order given.
struct Pairs<'a, T>(Vec<(&'a str, T)>);

impl<T: Serialize> Serialize for Pairs<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

#[derive(Serialize)]
struct Step<'a> {
    seconds: f64,
    converged: bool,
    voltages_pu: Pairs<'a, f64>,
    taps: Pairs<'a, Option<f64>>,
    capacitors: Pairs<'a, Vec<u8>>,
    storage_kwh: Pairs<'a, f64>,
    losses_kw: Option<f64>,
}

fn by_name<'a, T>(
    day: &'a Simulation,
    devices: &[Device],
    value: impl Fn(Device) -> T,
) -> Pairs<'a, T> {
    Pairs(devices.iter().map(|&device| (day.name(device), value(device))).collect())
}

fn step_json(
    day: &Simulation,
    converged: bool,
    nodes: &[String],
    [regulators, banks, batteries]: &[Vec<Device>; 3],
) -> Result<String> {
    let voltages = nodes.iter().map(String::as_str).zip(day.voltages_pu().iter().copied());
    let step = Step {
        seconds: day.seconds(),
        converged,
        voltages_pu: Pairs(voltages.filter(|_| converged).collect()),
        taps: by_name(day, regulators, |regulator| day.circuit().tap(day.name(regulator)).ok()),
        capacitors: by_name(day, banks, |bank| day.steps_closed(bank).map(u8::from).collect()),
        storage_kwh: by_name(day, batteries, |battery| day.stored_kwh(battery)[0]),
        losses_kw: converged.then(|| day.losses_kw()),
    };
    serde_json::to_string(&step).map_err(Error::failure)
}
