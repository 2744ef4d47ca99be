//! How a capacitor control chooses to switch.

use super::{Action, ControlState, Request, Sample, Simulation};
use crate::elements::{Capacitor, CapacitorControl, Sensed, Trigger};
use crate::error::{Result, bail, ensure};
use crate::matrix::Complex;

/// Runs from 0 to 2 as a power factor goes from lagging, through unity, to leading.
fn unfolded(power_factor: f64) -> f64 {
    if power_factor < 0.0 { 2.0 + power_factor } else { power_factor }
}

/// The hour of the day, and whether it asks to close and to open. As in OpenDSS, a day ends at 24
/// and not at 0, and a period across midnight closes a bank only before midnight.
fn by_the_clock(hour: f64, [on, off]: [f64; 2]) -> (f64, [bool; 2]) {
    let hour = if hour > 0.0 && hour % 24.0 == 0.0 { 24.0 } else { hour % 24.0 };
    let wants = if on < off {
        [(on..off).contains(&hour), !(on..off).contains(&hour)]
    } else {
        [(on..24.0).contains(&hour), (off..on).contains(&hour)]
    };
    (hour, wants)
}

/// What a control sees of the terminal that it monitors.
struct Terminal {
    volts: Vec<Complex>,
    amps: Vec<Complex>,
    first_terminal_amps: Vec<Complex>,
    kva: Complex,
}

fn terminal(settings: &CapacitorControl, simulation: &Simulation) -> Result<Terminal> {
    let Some(id) = settings.element else { bail!("it names no element to measure") };
    let Some((index, part)) = simulation.part_of(Some(id)) else {
        bail!("the element that it measures is not in service");
    };
    let (model, [volts, amps]) = (&part.model, simulation.phasors(index));
    ensure!(settings.terminal < model.terminals, "{} lacks the terminal", part.object);
    let first = settings.terminal * model.conductors;
    let powers =
        volts.iter().zip(&amps).skip(first).take(model.conductors).map(|(v, i)| v * i.conj());
    Ok(Terminal {
        kva: powers.sum::<Complex>() * simulation.circuit.study.power_scale() / 1e3,
        volts: volts[first..][..model.phases].to_vec(),
        amps: amps[first..][..model.phases].to_vec(),
        first_terminal_amps: amps[..model.phases].to_vec(),
    })
}

pub fn sample(settings: &CapacitorControl, simulation: &Simulation) -> Result<Option<Sample>> {
    ensure!(settings.capacitor.is_some(), "it names no capacitor");
    let Some((index, part)) = simulation.part_of(settings.capacitor) else { return Ok(None) };
    let Some(bank) = part.object.element.as_a::<Capacitor>() else { return Ok(None) };
    let (is_open, phases, study) =
        (part.is_switched_out(), part.model.phases, &simulation.circuit.study);

    let sensed_volts = |phasors: &[Complex]| {
        let is_across = bank.is_delta() && matches!(settings.pt_phase, Sensed::Phase(_));
        ensure!(
            !is_across || phases > 1,
            "sensing the voltage of a one-phase delta bank is not supported"
        );
        let other = |p: usize| phasors.get((p + 1) % phases).filter(|_| is_across).copied();
        let across = |(p, volts): (usize, &Complex)| (volts - other(p).unwrap_or_default()).norm();
        let magnitudes: Vec<_> = phasors.iter().enumerate().map(across).collect();
        Ok(settings.pt_phase.read(&magnitudes).1 / settings.pt_ratio)
    };

    let [on, off] = settings.settings;
    let (reading, [mut wants_more, mut wants_less]) = match settings.trigger {
        Trigger::Unsupported(choice) => {
            bail!("`{choice}` is not supported; solve with controls off")
        }
        Trigger::Time => by_the_clock(study.hour(), settings.settings),
        Trigger::Voltage => {
            let volts = sensed_volts(&terminal(settings, simulation)?.volts)?;
            (volts, [volts < on, volts > off])
        }
        Trigger::Kvar => {
            let kvar = terminal(settings, simulation)?.kva.im;
            (kvar, [kvar > on, kvar < off])
        }
        Trigger::Current => {
            let Terminal { amps, first_terminal_amps, .. } = terminal(settings, simulation)?;
            // OpenDSS reads a single phase at the first terminal, whichever is named.
            let is_single = matches!(settings.ct_phase, Sensed::Phase(_));
            let amps = if is_single { first_terminal_amps } else { amps };
            let magnitudes: Vec<_> = amps.iter().take(phases).map(|i| i.norm()).collect();
            let amps = settings.ct_phase.read(&magnitudes).1 / settings.ct_ratio;
            (amps, [amps > on, amps < off])
        }
        Trigger::PowerFactor => {
            let kva = terminal(settings, simulation)?.kva;
            let factor =
                if kva == Complex::ZERO { 1.0 } else { (kva.re / kva.norm()).copysign(kva.im) };
            let least_share = if is_open {
                settings.least_percent_kvar / 100.0
            } else {
                0.5 / bank.steps.len() as f64
            };
            let is_loaded = kva.im > bank.kvar() * least_share;
            let [on, off] = settings.power_factors.map(unfolded);
            (factor, [is_loaded && unfolded(factor) < on, unfolded(factor) > off])
        }
    };
    ensure!(reading.is_finite(), "`ctratio` or `ptratio` is too small");

    if settings.voltage_overrides && settings.trigger != Trigger::Voltage {
        let volts = match &settings.override_bus {
            Some(bus) => sensed_volts(&simulation.read_bus(bus, phases)?)?,
            None => sensed_volts(&terminal(settings, simulation)?.volts)?,
        };
        let [least, most] = settings.voltage_range;
        wants_more |= is_open && volts < least;
        wants_less |= !is_open && volts > most;
    }

    let closes = if wants_less && !is_open {
        Some(false)
    } else {
        Some(true).filter(|_| wants_more && (is_open || bank.last_step < bank.steps.len()))
    };
    let state = match closes {
        Some(_) => ControlState::Unsettled,
        None if wants_more || wants_less => ControlState::AtLimit,
        None => ControlState::InBand,
    };
    let dead_time_left = (settings.opened_at + settings.dead_time - study.seconds).max(0.0);
    let request = closes.map(|closes| Request {
        delay: if closes { settings.on_delay + dead_time_left } else { settings.off_delay },
        action: Action::Step { closes },
    });
    let position = if is_open { 0.0 } else { bank.closed_steps() as f64 };
    Ok(Some(Sample { part: index, position, reading, state, request, blocked: None }))
}
