//! How a regulator chooses its tap.

use super::{Action, ControlReport, ControlState, Meters, Verdict, Wish};
use crate::elements::{Object, Regulator, Transformer};
use crate::error::{Result, ensure};
use crate::matrix::Complex;

/// The share of the correction that is made at once, since other controls act too.
const BOLDNESS: f64 = 0.7;

pub fn judge(control: &Object, settings: &Regulator, meters: &Meters) -> Result<Option<Verdict>> {
    ensure!(!settings.transformer.is_empty(), "it names no transformer");
    let element = format!("transformer.{}", settings.transformer);
    let Some((index, part)) = meters.part(&element) else { return Ok(None) };
    let Some(transformer) = part.object.element.as_a::<Transformer>() else { return Ok(None) };
    let highest = settings.winding.max(settings.tap_winding);
    ensure!(highest < transformer.windings.len(), "{element} has no winding {}", highest + 1);

    let [voltages, currents] = meters.read(part);
    let coils: Vec<_> =
        (0..transformer.phases).map(|p| transformer.coil(settings.winding, p)).collect();
    let across: Vec<_> = coils.iter().map(|&[from, to]| voltages[from] - voltages[to]).collect();
    let backward_watts: f64 =
        coils.iter().map(|&[k, _]| (voltages[k] * currents[k].conj()).re).sum();
    let turns_round = settings.is_reversible || settings.is_cogen;
    ensure!(
        !(turns_round && backward_watts > 1e3 * settings.reverse_kw),
        "power flows backwards, and the reverse mode is not supported; solve with controls off"
    );

    let magnitudes = |phasors: &[Complex]| phasors.iter().map(|v| v.norm()).collect::<Vec<_>>();
    let (phase, local_volts) = settings.sensed.read(&magnitudes(&across));
    let local = local_volts / settings.pt_ratio;
    let reading = if let Some(bus) = &settings.remote_bus {
        let phases = transformer.phases;
        let is_delta = transformer.windings[settings.winding].is_delta;
        let mut remote = meters.read_bus(bus, if is_delta { phases.max(2) } else { phases })?;
        if is_delta {
            let other =
                |p: usize| transformer.coil(settings.winding, p)[1] % (phases + 1) % remote.len();
            remote = (0..phases).map(|p| remote[p] - remote[other(p)]).collect();
        }
        settings.sensed.read(&magnitudes(&remote)).1 / settings.remote_pt_ratio
    } else if settings.drop_magnitude > 0.0 {
        local - settings.drop_magnitude * currents[coils[phase][0]].norm() / settings.ct_amps
    } else if settings.drop != Complex::ZERO {
        let drop = settings.drop * currents[coils[phase][0]] / settings.ct_amps;
        (across[phase] / settings.pt_ratio + drop).norm()
    } else {
        local
    };
    ensure!(reading.is_finite(), "`ctprim` or `ptratio` is too small");

    let is_over_ceiling = settings.ceiling > 0.0 && local > settings.ceiling;
    let boost = if is_over_ceiling { settings.ceiling - local } else { settings.target - reading };
    let winding = &transformer.windings[settings.tap_winding];
    let needed = boost * settings.pt_ratio / transformer.rated_volts(settings.winding);
    let steps = (BOLDNESS * (needed / winding.tap_step()).abs().round_ties_even()).trunc().max(1.0);
    let direction = if settings.tap_winding == settings.winding { 1.0 } else { -1.0 };
    let change = steps.min(settings.most_steps_at_once) * winding.tap_step();
    let to = winding.reachable(winding.tap + change.copysign(direction * boost));

    let state = if !is_over_ceiling && boost.abs() <= settings.band / 2.0 {
        ControlState::InBand
    } else if change.is_finite() && (to - winding.tap) * (direction * boost).signum() > 1e-9 {
        ControlState::Unsettled
    } else {
        ControlState::AtLimit
    };
    let action = Action::Tap { winding: settings.tap_winding, from: winding.tap, to };
    let wish = Wish { delay: settings.delay, part: index, action };
    let name = control.to_string();
    Ok(Some(Verdict {
        report: ControlReport { name, element, position: winding.tap, reading, state },
        wish: Some(wish).filter(|_| state == ControlState::Unsettled),
    }))
}
