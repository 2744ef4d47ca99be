//! How a capacitor control chooses to switch.

use super::{Action, ControlReport, ControlState, Meters, Verdict, Wish};
use crate::circuit::Part;
use crate::elements::{Capacitor, CapacitorControl, Object, Trigger};
use crate::error::{Result, bail, ensure};
use crate::matrix::Complex;

pub fn is_switched_out(bank: &Part) -> bool {
    (0..bank.model.phases).all(|phase| bank.object.switches.is_open(0, phase, bank.model.phases))
}

/// Runs from 0 to 2 as a power factor goes from lagging, through unity, to leading.
fn unfolded(power_factor: f64) -> f64 {
    if power_factor < 0.0 { 2.0 + power_factor } else { power_factor }
}

pub fn judge(
    control: &Object,
    settings: &CapacitorControl,
    meters: &Meters,
) -> Result<Option<Verdict>> {
    ensure!(!settings.capacitor.is_empty(), "it names no capacitor");
    let element = format!("capacitor.{}", settings.capacitor);
    let Some((index, part)) = meters.part(&element) else { return Ok(None) };
    let Some(bank) = part.object.element.as_a::<Capacitor>() else { return Ok(None) };
    if settings.trigger == Trigger::Schedule {
        return Ok(None);
    }
    let Some((_, monitored)) = meters.part(&settings.element) else {
        bail!("the element that it measures, `{}`, is not in service", settings.element);
    };
    let model = &monitored.model;
    ensure!(settings.terminal < model.terminals, "`{}` lacks the terminal", settings.element);
    let can_measure = model.branches.is_empty() || settings.trigger == Trigger::Voltage;
    ensure!(can_measure, "measuring the current of a load is not supported");

    let readings = meters.read(monitored);
    let [voltages, currents] =
        [0, 1].map(|k| &readings[k][settings.terminal * model.conductors..][..model.phases]);
    let kva: Complex = voltages.iter().zip(currents).map(|(v, i)| v * i.conj() / 1e3).sum();
    let sensed_volts = |phasors: &[Complex]| {
        let n = phasors.len();
        let other =
            |p: usize| if bank.is_delta() && n > 1 { phasors[(p + 1) % n] } else { Complex::ZERO };
        let magnitudes: Vec<_> = (0..n).map(|p| (phasors[p] - other(p)).norm()).collect();
        settings.pt_phase.read(&magnitudes).1 / settings.pt_ratio
    };

    let [on, off] = [settings.on.unwrap_or(300.0), settings.off.unwrap_or(200.0)];
    let (reading, mut wants_more, mut wants_less);
    match settings.trigger {
        Trigger::Voltage => {
            reading = sensed_volts(voltages);
            (wants_more, wants_less) = (reading < on, reading > off);
        }
        Trigger::PowerFactor => {
            reading =
                if kva == Complex::ZERO { 1.0 } else { (kva.re / kva.norm()).copysign(kva.im) };
            let is_loaded = kva.im > bank.kvar() * settings.least_percent_kvar / 100.0;
            wants_more = is_loaded && unfolded(reading) < unfolded(settings.on.unwrap_or(0.95));
            wants_less = unfolded(reading) > unfolded(settings.off.unwrap_or(-0.95));
        }
        _ => {
            let amps: Vec<_> = currents.iter().map(|i| i.norm() / settings.ct_ratio).collect();
            let is_kvar = settings.trigger == Trigger::Kvar;
            reading = if is_kvar { kva.im } else { settings.ct_phase.read(&amps).1 };
            (wants_more, wants_less) = (reading > on, reading < off);
        }
    }
    ensure!(reading.is_finite(), "`ctratio` or `ptratio` is too small");

    let closed = if is_switched_out(part) { 0 } else { bank.closed_steps() };
    if settings.voltage_overrides && settings.trigger != Trigger::Voltage {
        let volts = match &settings.override_bus {
            Some(bus) => sensed_volts(&meters.read_bus(bus, part.model.phases)?),
            None => sensed_volts(voltages),
        };
        let [least, most] = settings.voltage_range;
        if volts < least || volts > most {
            (wants_more, wants_less) = (volts < least && (closed == 0 || wants_more), volts > most);
        }
    }

    let closes = if wants_less && closed > 0 {
        Some(false)
    } else {
        Some(true).filter(|_| wants_more && closed < bank.steps.len())
    };
    let state = match closes {
        Some(_) => ControlState::Unsettled,
        None if wants_more || wants_less => ControlState::AtLimit,
        None => ControlState::InBand,
    };
    let wish = closes.map(|closes| Wish {
        delay: if closes { settings.on_delay } else { settings.off_delay },
        part: index,
        action: Action::Step { closes },
    });
    let (name, position) = (control.to_string(), closed as f64);
    Ok(Some(Verdict { report: ControlReport { name, element, position, reading, state }, wish }))
}
